//! A set of keys, where they are too many to be ranges.

use bitsift_bitmap::Roaring64;
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Cell, Column, DataType, Datum, Interner, Result};

use super::evaluate::{test, truths};
use super::{Comparison, EqualRange, Ranges};

/// The least that a key takes in a hash table.
const BYTES_A_KEY: usize = 32;

pub(crate) enum KeySet {
    /// A bit for each key from `least` on.
    Dense { least: i64, words: Vec<u64> },
    /// The texts that spell these whole numbers, or else IPv4 addresses.
    Spelled { members: Roaring64, are_addresses: bool },
    /// Texts as they are, and other values by their sort keys.
    Hashed(Interner),
}

/// The set bits of `words`, as keys from `least` on.
fn members(least: i64, words: &[u64]) -> impl Iterator<Item = i128> {
    (0..).zip(words).flat_map(move |(at, &word): (i128, _)| {
        let lowest_first =
            std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)))
                .take_while(|&word| word != 0);
        lowest_first
            .map(move |word| i128::from(least) + 64 * at + i128::from(word.trailing_zeros()))
    })
}

impl KeySet {
    /// One with no keys, for values of this type.
    pub fn new(data_type: DataType) -> KeySet {
        match data_type.has_bytes() || data_type.has_equal_keys() {
            true => KeySet::Hashed(Interner::default()),
            false => KeySet::Dense { least: 0, words: Vec::new() },
        }
    }

    /// The least and the greatest key of `values`.
    pub fn bounds(values: &Column) -> Option<(i128, i128)> {
        if let Some(keys) = values.narrow().filter(|_| !values.has_nulls()) {
            return Some((i128::from(*keys.iter().min()?), i128::from(*keys.iter().max()?)));
        }
        let keys = || values.cells().filter(|&cell| cell != Cell::Null).map(Cell::key);
        keys().min().zip(keys().max())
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
            let Some((min, max)) = KeySet::bounds(values) else { return Ok(()) };
            if reach(least, words, min, max, most_bytes).is_some() {
                let mut set =
                    |key: i64| words[key.wrapping_sub(*least) as usize / 64] |= 1 << (key & 63);
                match values.narrow().filter(|_| !values.has_nulls()) {
                    Some(keys) => keys.iter().for_each(|&key| set(key)),
                    None => cells().for_each(|cell| set(cell.key() as i64)),
                }
                return claim(size_of_val(&words[..]));
            }
            claim(
                BYTES_A_KEY * words.iter().map(|word| word.count_ones() as usize).sum::<usize>(),
            )?;
            let mut set = Interner::default();
            members(*least, words)
                .for_each(|it| _ = set.intern(key_of(Cell::Key(it), values.data_type, &mut key)));
            *self = KeySet::Hashed(set);
        }
        if let KeySet::Hashed(set) = self {
            cells().for_each(|cell| _ = set.intern(key_of(cell, values.data_type, &mut key)));
            claim(set.memory())?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        match self {
            KeySet::Dense { words, .. } => {
                bitsift_bitmap::kernel::count(bytemuck::must_cast_slice(words)) as usize
            }
            KeySet::Spelled { members, .. } => members.len() as usize,
            KeySet::Hashed(set) => set.strings().len(),
        }
    }

    /// Its least and greatest key, if it is dense.
    pub fn ends(&self) -> Option<(i128, i128)> {
        let KeySet::Dense { least, words } = self else { return None };
        let last = words.iter().rposition(|&word| word != 0)?;
        Some((
            members(*least, words).next()?,
            i128::from(*least) + 64 * last as i128 + i128::from(words[last].ilog2()),
        ))
    }

    /// The same keys as ranges, if at `most` so many have them.
    pub fn ranges(&self, data_type: DataType, most: usize) -> Option<Ranges> {
        match self {
            KeySet::Dense { least, words } => {
                // A bit for each key that differs from the one before, which is an edge of a range.
                let (mut edges, mut carry) = (Vec::new(), 0);
                for (at, &word) in words.iter().chain(&[0]).enumerate() {
                    let changes = [word ^ (word << 1 | std::mem::replace(&mut carry, word >> 63))];
                    edges.extend(
                        members(*least, &changes).map(|key| Datum::Key(key + 64 * at as i128)),
                    );
                    (edges.len() <= 2 * most).then_some(())?;
                }
                Some(Ranges::of_edges(edges))
            }
            KeySet::Hashed(set) if set.strings().len() <= most => {
                let value = |mut key: &[u8]| match data_type.has_bytes() {
                    true => Datum::Text(key.into()),
                    false => sort_key::read(&mut key, &mut Vec::new()).into(),
                };
                Some(Ranges::union(set.strings().iter().map(|key| {
                    Ranges::compared(Comparison::Equal, EqualRange::at(value(key), data_type))
                })))
            }
            _ => None,
        }
    }

    /// If it is dense, a test of keys that takes no branch.
    pub fn dense_test(&self) -> Option<impl Fn(i64) -> bool> {
        let KeySet::Dense { least, words } = self else { return None };
        Some(|key: i64| {
            let bit = key.wrapping_sub(*least) as u64;
            words.get((bit / 64) as usize).unwrap_or(&0) >> (bit % 64) & 1 != 0
        })
    }

    /// False only if it has no key from `min` to `max`.
    pub fn may_reach(&self, min: i128, max: i128) -> bool {
        let KeySet::Dense { least, words } = self else { return true };
        let [start, end] = [min, max + 64]
            .map(|key| ((key - i128::from(*least)) >> 6).clamp(0, words.len() as i128) as usize);
        words[start..end].iter().any(|&word| word != 0)
    }

    pub(super) fn test(&self, input: &Column) -> Column {
        match self {
            KeySet::Dense { .. } => {
                let has = self.dense_test().expect("it is dense");
                match input.narrow() {
                    Some(keys) => truths(keys.iter().map(|&key| has(key)), input.nulls().to_vec()),
                    None => test(input, |cell| i64::try_from(cell.key()).is_ok_and(&has)),
                }
            }
            KeySet::Spelled { members, are_addresses } => test(input, |cell| {
                let member = match are_addresses {
                    true => {
                        cell.text().parse().ok().map(|it: std::net::Ipv4Addr| it.to_bits().into())
                    }
                    false => cell
                        .text()
                        .parse()
                        .ok()
                        .filter(|&it: &u64| itoa::Buffer::new().format(it) == cell.text()),
                };
                member.is_some_and(|member| members.contains(member))
            }),
            KeySet::Hashed(set) => {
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

fn key_of<'a>(cell: Cell<'a>, data_type: DataType, key: &'a mut Vec<u8>) -> &'a [u8] {
    if let Cell::Text(bytes) = cell {
        return bytes;
    }
    key.clear();
    sort_key::write(cell, data_type, Direction::default(), key);
    key
}

/// Two sets count as different.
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
