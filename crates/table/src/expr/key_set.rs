//! The keys of `IN (FROM 'file')`, where they are too many to be ranges.

use bitsift_bitmap::Roaring64;

use super::evaluate::{test, truths};
use crate::data::sort_key::{self, Direction};
use crate::data::{Cell, Column, DataType, Interner};

/// A bit for each possible key is taken if that is at most so many bits for each member.
const BITS_A_MEMBER: u128 = 512;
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

    pub fn of_values(values: &Column) -> KeySet {
        let cells = || values.cells().filter(|&cell| cell != Cell::Null);
        let keys = || cells().map(Cell::key);
        let is_plain = !values.data_type.has_bytes() && !values.data_type.is_float();
        let bounds = keys().min().zip(keys().max()).filter(|_| is_plain);
        bounds
            .and_then(|(least, most)| KeySet::dense(least, most, values.len() as u64, keys()))
            .unwrap_or_else(|| {
                let (mut set, mut key) = (Interner::default(), Vec::new());
                cells().for_each(|cell| _ = set.intern(key_of(cell, values.data_type, &mut key)));
                KeySet::SortKeys(set)
            })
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

impl std::fmt::Debug for KeySet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("KeySet")
    }
}
