//! Shares work among threads, once there proves to be enough of it to pay for waking them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bitsift_value::Result;

use super::cores::{self, Core, Turn};
use super::{Cancel, locked};

/// About what it takes to wake a thread and wait for it again.
const WAKE_TIME: Duration = Duration::from_micros(40);
/// The same while other statements keep all cores busy.
const CROWDED_WAKE_TIME: Duration = Duration::from_millis(10);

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
    share(threads, count, false, start, step)
}

/// With `are_large`, the first item is not timed before helpers are woken.
fn share<S: Send>(
    threads: usize,
    count: usize,
    are_large: bool,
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
    let (helped, returned) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let help = |core: Option<Core>, cancel: Cancel| {
        let _turn = core.map(Core::enter);
        if next.load(Ordering::Relaxed) < count {
            let state = cancel.apply(|| work(&mut |_, _| {}));
            locked(&helped).push(state);
        }
    };
    let began = Instant::now();
    let (_turn, is_counted) = (Turn::take(began), cores::is_counted());
    let own = rayon::in_place_scope(|scope| {
        let mut helpers = 0;
        let own = work(&mut |done, left| {
            let wanted = left.min(threads - 1);
            if helpers >= wanted {
                return;
            }
            let (now, help, returned) = (Instant::now(), &help, &returned);
            let takes_over = |time: Duration| {
                done > 0
                    && (now - began).as_nanos() * left as u128 > 2 * time.as_nanos() * done as u128
            };
            let is_worth_it = match is_counted && cores::are_crowded(now) {
                true => takes_over(CROWDED_WAKE_TIME) && now - began > CROWDED_WAKE_TIME,
                false => are_large || takes_over(WAKE_TIME),
            };
            // A core that is busy now is asked for again before the next items.
            while is_worth_it && helpers < wanted {
                let core = is_counted.then(Core::idle).flatten();
                if is_counted && core.is_none() {
                    break;
                }
                helpers += 1;
                let cancel = Cancel::current().unwrap_or_default();
                scope.spawn(move |_| {
                    help(core, cancel);
                    returned.fetch_add(1, Ordering::Relaxed);
                });
            }
        });
        // Outside a pool the scope would sleep until its helpers end, and waking takes longer than their last items.
        if is_counted && helpers > 0 {
            let waiting = Instant::now();
            while returned.load(Ordering::Relaxed) < helpers && waiting.elapsed() < WAKE_TIME {
                std::hint::spin_loop();
            }
        }
        own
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
    in_order(threads, count, false, work)
}

/// The same for `items` of which each is worth waking a thread for.
pub(crate) fn map_each<I: Send, T: Send>(
    threads: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items: Vec<_> = items.into_iter().map(|it| Mutex::new(Some(it))).collect();
    let take = |at: usize| locked(&items[at]).take().expect("each item is visited once");
    in_order(threads, items.len(), true, |at| work(take(at)))
}

fn in_order<T: Send>(
    threads: usize,
    count: usize,
    are_large: bool,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let step =
        |results: &mut Vec<(usize, T)>, item| work(item).map(|result| results.push((item, result)));
    let mut results: Vec<(usize, T)> =
        share(threads, count, are_large, Vec::new, step)?.into_iter().flatten().collect();
    results.sort_unstable_by_key(|&(item, _)| item);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
