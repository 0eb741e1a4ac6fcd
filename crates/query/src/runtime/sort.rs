//! A sort that shares its work as all else does, and that can be stopped.

use std::cmp::Ordering;

use bitsift_value::Result;

use super::{Runtime, parallel};

/// A piece is sorted in one go. Below the first size a second thread gains nothing, and above the
/// second a cancellation would wait too long.
const PIECE_ITEMS: [usize; 2] = [1 << 12, 1 << 18];
const SAMPLE: usize = 127;
/// Only pivots that are bad again and again leave a large piece after so many rounds.
const MOST_ROUNDS: usize = 48;

/// Sorts `items`, of which no two are equal.
pub(crate) fn sort<T: Copy + Send>(
    items: &mut [T],
    order: impl Fn(&T, &T) -> Ordering + Sync,
    runtime: &Runtime,
) -> Result<()> {
    if items.len() <= PIECE_ITEMS[0] {
        items.sort_unstable_by(order);
        return Ok(());
    } else if items.is_sorted_by(|a, b| order(a, b).is_le()) {
        return Ok(());
    } else if items.is_sorted_by(|a, b| order(a, b).is_ge()) {
        items.reverse();
        return Ok(());
    }
    let threads = if runtime.is_alone { 1 } else { rayon::current_num_threads() };
    let most = (items.len() / (4 * threads)).clamp(PIECE_ITEMS[0], PIECE_ITEMS[1]);
    let (mut large, mut small) = (vec![items], Vec::new());
    for _ in 0..MOST_ROUNDS {
        let halves = parallel::map_each(threads, large, |piece| split(piece, &order, runtime))?;
        let (still, done): (_, Vec<_>) =
            halves.into_iter().flatten().partition(|piece| piece.len() > most);
        small.extend(done);
        large = still;
        if large.is_empty() {
            break;
        }
    }
    small.extend(large);
    let finish = |piece: &mut [T]| runtime.check().map(|()| piece.sort_unstable_by(&order));
    parallel::map_each(threads, small, finish).map(drop)
}

/// Moves the lesser half of `items` before the greater.
fn split<'a, T: Copy>(
    items: &'a mut [T],
    order: &impl Fn(&T, &T) -> Ordering,
    runtime: &Runtime,
) -> Result<[&'a mut [T]; 2]> {
    let mut sample: [T; SAMPLE] = std::array::from_fn(|at| items[at * (items.len() / SAMPLE)]);
    let pivot = *sample.select_nth_unstable_by(SAMPLE / 2, order).1;
    let mut lesser = 0;
    for first in (0..items.len()).step_by(PIECE_ITEMS[1]) {
        runtime.check()?;
        // Every item is swapped, since a branch here could not be predicted.
        for at in first..items.len().min(first + PIECE_ITEMS[1]) {
            let is_lesser = order(&items[at], &pivot).is_lt();
            items.swap(at, lesser);
            lesser += usize::from(is_lesser);
        }
    }
    Ok(items.split_at_mut(lesser).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Clock, Settings};

    #[test]
    fn it_sorts_as_the_standard_library_does_until_it_is_cancelled() {
        let (cancel, clock) = (Cancel::default(), Clock::now());
        let settings = Settings { memory: None, shared: None, temporary: None, clock, cancel };
        let (runtime, mut random) = (Runtime::new(&settings, false), fastrand::Rng::with_seed(1));
        for length in [0, 100, PIECE_ITEMS[0] + 1, 50_000] {
            let mut shapes: [&mut dyn FnMut(usize) -> usize; 5] = [
                &mut |at| at,
                &mut |at| length - at,
                &mut |at| at.min(length - at),
                &mut |at| at % (length / SAMPLE + 1),
                &mut |_| random.usize(..),
            ];
            for shape in &mut shapes {
                let mut items = Vec::from_iter((0..length).map(|at| (shape(at), at)));
                let mut expected = items.clone();
                expected.sort();
                sort(&mut items, Ord::cmp, &runtime).unwrap();
                assert!(items == expected);
            }
        }
        settings.cancel.cancel();
        let mut items = Vec::from_iter((0..50_000).map(|at| (at % 7, at)));
        assert!(sort(&mut items, Ord::cmp, &runtime).is_err());
    }
}
