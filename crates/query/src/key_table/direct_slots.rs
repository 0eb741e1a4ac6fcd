//! A slot for every combination of words that lie close together, so that a key is found without hashing.

use bitsift_bitmap::kernel::{self, prefetch, resize_in_huge_pages};

use super::{AHEAD, FIRST_PLAIN, NULL, Words};

/// So many stay in the cache.
const KEYS_AT_ONCE: usize = 4096;
/// With several columns most combinations never occur, so their slots must stay in cache.
const MOST_COMBINATIONS: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct DirectSlots {
    axes: Vec<Axis>,
    /// Each has its key's number plus one. The last is for keys that lie outside.
    slots: Vec<u32>,
    most: u64,
}

/// One column's words. NULL has the place after them.
#[derive(Clone, Copy, Default)]
struct Axis {
    least: i64,
    words: u64,
}

impl Axis {
    /// One that also has `words`, with half as much again on a side that grows. `None` if they are over
    /// `most`.
    fn reaching(self, words: &[i64], most: u64) -> Option<Axis> {
        let (min, max) = match kernel::bounds(words) {
            None | Some((_, NULL)) => return Some(self),
            Some((NULL, max)) => (
                kernel::bounds(&kernel::map(words, move |it| if it == NULL { max } else { it }))?.0,
                max,
            ),
            Some(ends) => ends,
        };
        let (min, end, spare) = (i128::from(min), i128::from(max) + 1, i128::from(self.words / 2));
        let (mut start, mut stop) =
            (i128::from(self.least), i128::from(self.least) + i128::from(self.words));
        if self.words == 0 {
            (start, stop) = (min, end);
        }
        start = if min < start { (min - spare).max(i128::from(NULL) + 1) } else { start };
        stop = if end > stop { (end + spare).min(1 << 63) } else { stop };
        // Interned words are as many as their keys, so those always pay.
        let most = if stop <= FIRST_PLAIN.into() { u32::MAX.into() } else { most };
        Some(Axis {
            least: start as i64,
            words: u64::try_from(stop - start).ok().filter(|&it| it <= most)?,
        })
    }
}

impl DirectSlots {
    /// For keys of so many `columns`, while they need at `most` so many slots.
    pub fn new(columns: usize, most: u64) -> DirectSlots {
        DirectSlots { axes: vec![Axis::default(); columns], slots: vec![0; 2], most }
    }

    /// The slot of each of so many `rows`.
    fn places(&self, columns: &[Words], rows: usize) -> Vec<u32> {
        let (mut places, outside) = (vec![0; rows], self.slots.len() as u32 - 1);
        for (&Axis { least, words }, column) in self.axes.iter().zip(columns) {
            // Plain bit operations, which the compiler turns into vectors.
            let place = move |before: u32, word: i64| {
                let (distance, is_null) = (word.wrapping_sub(least) as u64, word == NULL);
                let own = distance.min(words) as u32;
                let is_outside = (before == outside) | !is_null & (distance >= words);
                let place = before.wrapping_mul(words as u32 + 1).wrapping_add(own);
                ((place | u32::from(is_outside).wrapping_neg()).min(outside), false)
            };
            places = kernel::map_pairs(&places, column, place).0;
        }
        places
    }

    /// Makes slots for `columns` beside those of the keys that are `known`, unless they would be too many.
    pub fn reach(&mut self, columns: &[Words], known: &[i64]) -> Option<()> {
        let axes =
            self.axes.iter().zip(columns).map(|(axis, words)| axis.reaching(words, self.most));
        let axes: Vec<Axis> = axes.collect::<Option<_>>()?;
        if axes.iter().zip(&self.axes).all(|(new, old)| new.words == old.words) {
            return Some(());
        }
        let most =
            if axes.len() > 1 { self.most.min(MOST_COMBINATIONS) } else { u64::from(u32::MAX) - 2 };
        let length = axes
            .iter()
            .try_fold(1u64, |all, it| all.checked_mul(it.words + 1))
            .filter(|&it| it <= most)?;
        (self.axes, self.slots) = (axes, Vec::new());
        resize_in_huge_pages(&mut self.slots, length as usize + 1, 0);
        let (width, mut number) = (self.axes.len(), 0);
        for keys in known.chunks(width * KEYS_AT_ONCE) {
            let column = |at: usize| keys[at..].iter().step_by(width).copied().collect();
            for place in self.places(&Vec::from_iter((0..width).map(column)), keys.len() / width) {
                number += 1;
                self.slots[place as usize] = number;
            }
        }
        Some(())
    }

    /// The number of the key in each of so many `rows`, or `ABSENT`.
    pub fn find(&self, columns: &[Words], rows: usize) -> Vec<u32> {
        let mut numbers = self.places(columns, rows);
        numbers.iter_mut().for_each(|it| *it = self.slots[*it as usize].wrapping_sub(1));
        numbers
    }

    /// The same for keys that it [reaches](Self::reach). The words of new ones are added to `known`, of
    /// which there are `count`.
    pub fn insert(
        &mut self,
        columns: &[Words],
        rows: usize,
        known: &mut Vec<i64>,
        count: &mut usize,
    ) -> Vec<u32> {
        let mut numbers = self.places(columns, rows);
        for row in 0..rows {
            prefetch(
                &self.slots[..],
                numbers.get(row + AHEAD).map_or(0, |&later| 4 * later as usize),
            );
            let slot = &mut self.slots[numbers[row] as usize];
            if *slot == 0 {
                known.extend(columns.iter().map(|column| column[row]));
                *count += 1;
                *slot = *count as u32;
            }
            numbers[row] = *slot - 1;
        }
        numbers
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..])
    }
}
