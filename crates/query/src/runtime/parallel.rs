//! Shares work among threads, once there proves to be enough of it to pay for waking them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bitsift_value::Result;

/// About what it takes to wake a thread and wait for it again.
const WAKE_TIME: Duration = Duration::from_micros(40);

const LONGEST_STRIDE: usize = 16;

/// Folds the items `0..count` into one state for each thread that takes part, and there is always
/// one. Each thread takes its items in ascending order.
pub(crate) fn fold<S: Send>(
    count: usize,
    start: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    fold_among(usize::MAX, count, start, step)
}

/// The same with at most so many `threads`.
pub(crate) fn fold_among<S: Send>(
    threads: usize,
    count: usize,
    start: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    if count <= 1 {
        let mut state = start();
        return (0..count).try_for_each(|item| step(&mut state, item)).map(|()| vec![state]);
    }
    let (next, threads) = (AtomicUsize::new(0), rayon::current_num_threads().min(threads).max(1));
    let work = |between: &mut dyn FnMut(usize, usize)| {
        let mut state = start();
        loop {
            // Neighbouring blocks of a bitmap are neighbours in memory. The first strides are short so
            // that helpers are woken soon, and the last so that all threads end together.
            let taken = next.load(Ordering::Relaxed).min(count);
            let stride = (taken / 2).min((count - taken) / (4 * threads)).clamp(1, LONGEST_STRIDE);
            let first = next.fetch_add(stride, Ordering::Relaxed);
            if first >= count {
                return Ok(state);
            }
            between(first, (count - first).saturating_sub(stride));
            let done =
                (first..count.min(first + stride)).try_for_each(|item| step(&mut state, item));
            done.inspect_err(|_| next.store(count, Ordering::Relaxed))?;
        }
    };
    let helped = Mutex::new(Vec::new());
    let help = |_: &rayon::Scope| {
        if next.load(Ordering::Relaxed) < count {
            let state = work(&mut |_, _| {});
            helped.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(state);
        }
    };
    let own = rayon::in_place_scope(|scope| {
        let (began, mut alone) = (Instant::now(), true);
        work(&mut |done, left| {
            if alone && done > 0 && began.elapsed() * left as u32 > 2 * WAKE_TIME * done as u32 {
                alone = false;
                (1..threads.min(left + 1)).for_each(|_| scope.spawn(help));
            }
        })
    });
    std::iter::once(own)
        .chain(helped.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()))
        .collect()
}

/// The results of `work` on the items `0..count`, in order.
pub(crate) fn map<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    map_among(usize::MAX, count, work)
}

/// The same with at most so many `threads`.
pub(crate) fn map_among<T: Send>(
    threads: usize,
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let step =
        |results: &mut Vec<(usize, T)>, item| work(item).map(|result| results.push((item, result)));
    let mut results: Vec<(usize, T)> =
        fold_among(threads, count, Vec::new, step)?.into_iter().flatten().collect();
    results.sort_unstable_by_key(|&(item, _)| item);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
