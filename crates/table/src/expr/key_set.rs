//! The keys of `IN (FROM 'file')`, where they are too many to be ranges.

use bitsift_bitmap::Roaring64;
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Cell, Column, DataType, Interner, Result};

use super::evaluate::{test, truths};

/// A bit for each possible key is taken if that is at most so many bits for each member.
const BITS_A_MEMBER: u128 = 512;
/// The least that a key takes in a hash table.
const BYTES_A_KEY: usize = 32;
const MOST_BITS: u128 = 1 << 31;

pub(crate) enum KeySet {
    /// A bit for each key from `least` on.
    Dense {
        least: i64,
        words: Vec<u64>,
    },
    /// Whole numbers, or else IPv4 addresses that a text spells.
    Bitmap {
        members: Roaring64,
        are_addresses: bool,
    },
    SortKeys(Interner),
}

impl KeySet {
    /// The keys from `least` to `most`, if a bit for each pays.
    pub fn dense(
        least: i128,
        most: i128,
        count: u64,
        keys: impl Iterator<Item = i128>,
    ) -> Option<KeySet> {
        let (span, _fits) = (most.abs_diff(least), i64::try_from(most).ok()?);
        let first = i64::try_from(least)
            .ok()
            .filter(|_| span < MOST_BITS.min(BITS_A_MEMBER * u128::from(count)))?;
        let mut words = vec![0u64; (span / 64 + 1) as usize];
        keys.map(|key| (key - least) as usize).for_each(|bit| words[bit / 64] |= 1 << (bit % 64));
        Some(KeySet::Dense { least: first, words })
    }

    /// One with no keys, for values of this type.
    pub fn new(data_type: DataType) -> KeySet {
        match data_type.has_bytes() || data_type.has_equal_keys() {
            true => KeySet::SortKeys(Interner::default()),
            false => KeySet::Dense { least: 0, words: Vec::new() },
        }
    }

    /// Adds the `values` that are not NULL. It stays dense while that takes up to `most_bytes`.
    /// `claim` is told what it is about to take.
    pub fn extend(
        &mut self,
        values: &Column,
        most_bytes: u64,
        claim: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let (cells, mut key) = (|| values.cells().filter(|&cell| cell != Cell::Null), Vec::new());
        if let KeySet::Dense { least, words } = self {
            let Some((min, max)) = cells().min().zip(cells().max()) else { return Ok(()) };
            if reach(least, words, min.key(), max.key(), most_bytes).is_some() {
                let bits = cells().map(|cell| (cell.key() - i128::from(*least)) as usize);
                bits.for_each(|bit| words[bit / 64] |= 1 << (bit % 64));
                return claim(size_of_val(&words[..]));
            }
            claim(
                BYTES_A_KEY * words.iter().map(|word| word.count_ones() as usize).sum::<usize>(),
            )?;
            let mut set = Interner::default();
            for (at, &word) in (0..).zip(&*words).filter(|(_, word)| **word != 0) {
                for bit in (0..64).filter(|bit| word >> bit & 1 != 0) {
                    let member = Cell::Key(i128::from(*least) + 64 * at + bit);
                    set.intern(key_of(member, values.data_type, &mut key));
                }
            }
            *self = KeySet::SortKeys(set);
        }
        if let KeySet::SortKeys(set) = self {
            cells().for_each(|cell| _ = set.intern(key_of(cell, values.data_type, &mut key)));
            claim(set.memory())?;
        }
        Ok(())
    }

    pub(super) fn test(&self, input: &Column) -> Column {
        match self {
            KeySet::Dense { least, words } => {
                let has = |key: i64| {
                    let bit = key.wrapping_sub(*least) as u64;
                    words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 != 0)
                };
                match input.narrow() {
                    Some(keys) => truths(keys.iter().map(|&key| has(key)), input.nulls().to_vec()),
                    None => test(input, |cell| i64::try_from(cell.key()).is_ok_and(has)),
                }
            }
            KeySet::Bitmap { members, are_addresses } => test(input, |cell| {
                let member = match (input.data_type, are_addresses) {
                    (DataType::Text, true) => {
                        cell.text().parse().ok().map(|it: std::net::Ipv4Addr| it.to_bits().into())
                    }
                    (DataType::Text, false) => cell
                        .text()
                        .parse()
                        .ok()
                        .filter(|&it: &u64| itoa::Buffer::new().format(it) == cell.text()),
                    _ => u64::try_from(cell.key()).ok(),
                };
                member.is_some_and(|member| members.contains(member))
            }),
            KeySet::SortKeys(set) => {
                let mut key = Vec::new();
                test(input, |cell| set.find(key_of(cell, input.data_type, &mut key)).is_some())
            }
        }
    }
}

/// Grows the bits that start at `least` to cover `min` to `max`, unless they would pass `most_bytes`.
fn reach(
    least: &mut i64,
    words: &mut Vec<u64>,
    min: i128,
    max: i128,
    most_bytes: u64,
) -> Option<()> {
    let (min, max) = (i64::try_from(min).ok()? >> 6, i64::try_from(max).ok()? >> 6);
    let start = if words.is_empty() { min } else { *least >> 6 };
    let end = start + words.len() as i64;
    // Half as much again on a side that grows, so that growing costs no more than adding.
    let spare = words.len() as i64 / 2;
    let new_start = if min < start { (min - spare).max(i64::MIN >> 6) } else { start };
    let new_end = if max >= end { (max + spare).min(i64::MAX >> 6) + 1 } else { end };
    if (new_start, new_end) != (start, end) {
        let length =
            Some((new_end - new_start) as usize).filter(|&it| it as u64 <= most_bytes / 8)?;
        let mut grown = vec![0; length];
        grown[(start - new_start) as usize..][..words.len()].copy_from_slice(words);
        (*least, *words) = (new_start << 6, grown);
    }
    Some(())
}

fn key_of<'a>(cell: Cell, data_type: DataType, key: &'a mut Vec<u8>) -> &'a [u8] {
    key.clear();
    sort_key::write(cell, data_type, Direction::default(), key);
    key
}

/// Two readings of a file count as different.
impl PartialEq for KeySet {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for KeySet {}

impl std::hash::Hash for KeySet {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher)
    }
}

impl std::fmt::Debug for KeySet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("KeySet")
    }
}
