//! A set of keys that lie close together, with a bit for each.

use bitsift_bitmap::kernel::{self, And, AndNot, Or};
use bitsift_value::{Cell, Column, Datum};

use super::Ranges;
use crate::bounds::Bounds;

#[derive(Clone, Default)]
pub(crate) struct KeyBitmap {
    /// The key of the first bit, and a multiple of 64.
    least: i64,
    words: Vec<u64>,
}

/// The positions of the set bits.
fn ones(word: u64) -> impl Iterator<Item = u32> {
    let lowest_first = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
    lowest_first.take_while(|&word| word != 0).map(u64::trailing_zeros)
}

impl KeyBitmap {
    /// An empty one with room for the keys in `bounds`.
    pub fn new(bounds: Bounds) -> KeyBitmap {
        if bounds.len() == 0 {
            return KeyBitmap::default();
        }
        let words = (bounds.greatest >> 6) - (bounds.least >> 6) + 1;
        KeyBitmap { least: bounds.least & !63, words: vec![0; words as usize] }
    }

    pub fn least(&self) -> i64 {
        self.least
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// Makes room for the keys from `min` to `max`, unless that would pass `most_bytes`.
    pub fn reach(&mut self, min: i128, max: i128, most_bytes: u64) -> Option<()> {
        let (min, max) = (i64::try_from(min).ok()? >> 6, i64::try_from(max).ok()? >> 6);
        let start = if self.words.is_empty() { min } else { self.least >> 6 };
        let end = start + self.words.len() as i64;
        // Half as much again on a side that grows, so that growing costs no more than adding.
        let spare = self.words.len() as i64 / 2;
        let new_start = if min < start { (min - spare).max(i64::MIN >> 6) } else { start };
        let new_end = if max >= end { (max + spare).min(i64::MAX >> 6) + 1 } else { end };
        if (new_start, new_end) != (start, end) {
            let length =
                Some((new_end - new_start) as usize).filter(|&it| it as u64 <= most_bytes / 8)?;
            let mut grown = vec![0; length];
            grown[(start - new_start) as usize..][..self.words.len()].copy_from_slice(&self.words);
            (self.least, self.words) = (new_start << 6, grown);
        }
        Some(())
    }

    /// Adds the `values` that are not NULL. It must have room for them.
    pub fn insert_all(&mut self, values: &Column) {
        let (least, words) = (self.least, &mut self.words[..]);
        let mut insert = |key: i64| {
            if let Some(word) = words.get_mut(key.wrapping_sub(least) as usize / 64) {
                *word |= 1 << (key & 63);
            }
        };
        match values.narrow().filter(|_| !values.has_nulls()) {
            Some(keys) => keys.iter().for_each(|&key| insert(key)),
            None => values
                .cells()
                .filter(|&cell| cell != Cell::Null)
                .for_each(|cell| insert(cell.key() as i64)),
        }
    }

    /// Takes no branch that depends on the bits.
    #[inline]
    pub fn contains(&self, key: i64) -> bool {
        let bit = key.wrapping_sub(self.least) as u64;
        self.words.get((bit / 64) as usize).unwrap_or(&0) >> (bit % 64) & 1 != 0
    }

    /// Takes `key` out, and returns whether it was there.
    #[inline]
    pub fn remove(&mut self, key: i64) -> bool {
        let was_there = self.contains(key);
        if let Some(word) = self.words.get_mut(key.wrapping_sub(self.least) as usize / 64) {
            *word &= !(1 << (key & 63));
        }
        was_there
    }

    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// Here and in the next two, `other` must have been made for the same bounds.
    pub fn and(&mut self, other: &KeyBitmap) {
        kernel::combine::<And>(self.bytes_mut(), other.bytes());
    }

    pub fn or(&mut self, other: &KeyBitmap) {
        kernel::combine::<Or>(self.bytes_mut(), other.bytes());
    }

    pub fn and_not(&mut self, other: &KeyBitmap) {
        kernel::combine::<AndNot>(self.bytes_mut(), other.bytes());
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::must_cast_slice(&self.words)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::must_cast_slice_mut(&mut self.words)
    }

    pub fn len(&self) -> usize {
        kernel::count(self.bytes()) as usize
    }

    /// In ascending order.
    pub fn members(&self) -> impl Iterator<Item = i64> {
        self.words.iter().enumerate().flat_map(move |(at, &word)| {
            ones(word).map(move |bit| self.least + 64 * at as i64 + i64::from(bit))
        })
    }

    /// Its least and greatest key.
    pub fn ends(&self) -> Option<(i128, i128)> {
        let last = self.words.iter().rposition(|&word| word != 0)?;
        let greatest = self.least + 64 * last as i64 + i64::from(self.words[last].ilog2());
        Some((self.members().next()?.into(), greatest.into()))
    }

    /// The same keys as ranges, if at `most` so many have them.
    pub fn ranges(&self, most: usize) -> Option<Ranges> {
        let (mut edges, mut carry) = (Vec::new(), 0);
        for (first, &word) in
            (i128::from(self.least)..).step_by(64).zip(self.words.iter().chain(&[0]))
        {
            // A bit for each key that differs from the one before, which is an edge of a range.
            let changes = word ^ (word << 1 | std::mem::replace(&mut carry, word >> 63));
            if changes != 0 {
                edges.extend(ones(changes).map(|bit| Datum::Key(first + i128::from(bit))));
                (edges.len() <= 2 * most).then_some(())?;
            }
        }
        Some(Ranges::of_edges(edges))
    }
}
