//! Merges the states of single rows into those of frames that slide over them.

use std::ops::Range;

/// The state of each of `frames`, in constant time for each while neither of their ends moves back.
///
/// A frame is cut at a pivot. The rows before it are merged from the right once, for all frames that
/// start among them, and the rows after it are added as the end reaches them.
pub(super) fn slide<T: Clone>(
    rows: &[T],
    frames: &[Range<u32>],
    empty: T,
    merge: impl Fn(&mut T, &T),
) -> Vec<T> {
    let (mut before, mut after) = (Vec::<T>::new(), empty.clone());
    let (mut pivot, mut reached) = (0, 0);
    let state = |frame: &Range<u32>| {
        let (start, end) = (frame.start as usize, frame.end as usize);
        if start >= end {
            return empty.clone();
        } else if start > pivot || pivot - start > before.len() || end < reached {
            before.clear();
            let mut merged = empty.clone();
            for row in rows[start..end].iter().rev() {
                merge(&mut merged, row);
                before.push(merged.clone());
            }
            (pivot, reached, after) = (end, end, empty.clone());
        }
        rows[reached..end].iter().for_each(|row| merge(&mut after, row));
        reached = end;
        let mut state = (pivot - start).checked_sub(1).map_or(&empty, |at| &before[at]).clone();
        merge(&mut state, &after);
        state
    };
    frames.iter().map(state).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_adding_up_each_frame() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let rows: Vec<u64> = (0..30).map(|_| rng.u64(..1000)).collect();
            let mut ends = [0, 1].map(|_| (0..40).map(|_| rng.u32(..=30)).collect::<Vec<_>>());
            ends.iter_mut().filter(|_| round % 2 == 0).for_each(|it| it.sort());
            let frames: Vec<_> =
                ends[0].iter().zip(&ends[1]).map(|(&start, &end)| start..end).collect();
            let sums = frames.iter().map(|frame| frame.clone().map(|row| rows[row as usize]).sum());
            assert_eq!(
                super::slide(&rows, &frames, 0, |sum, row| *sum += row),
                sums.collect::<Vec<u64>>()
            );
        }
    }
}
