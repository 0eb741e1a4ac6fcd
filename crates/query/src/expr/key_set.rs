//! A set of keys, where they are too many to be ranges.

use bitsift_bitmap::{Roaring64, kernel};
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Cell, Column, DataType, Datum, Interner, Result};

use super::evaluate::{test, truths};
use super::{Comparison, EqualRange, KeyBitmap, Ranges};

/// The least that a key takes in a hash table.
const BYTES_A_KEY: usize = 32;

pub(crate) enum KeySet {
    Dense(KeyBitmap),
    /// The texts that spell these whole numbers, or else IPv4 addresses.
    Spelled {
        members: Roaring64,
        are_addresses: bool,
    },
    /// Texts as they are, and other values by their sort keys.
    Hashed(Interner),
}

impl KeySet {
    /// One with no keys, for values of this type.
    pub fn new(data_type: DataType) -> KeySet {
        match data_type.has_bytes() || data_type.has_equal_keys() {
            true => KeySet::Hashed(Interner::default()),
            false => KeySet::Dense(KeyBitmap::default()),
        }
    }

    /// The least and the greatest key of `values`.
    pub fn bounds(values: &Column) -> Option<(i128, i128)> {
        if let Some(keys) = values.narrow().filter(|_| !values.has_nulls()) {
            return kernel::bounds(keys).map(|(min, max)| (min.into(), max.into()));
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
        if let KeySet::Dense(bitmap) = self {
            let Some((min, max)) = KeySet::bounds(values) else { return Ok(()) };
            if bitmap.reach(min, max, most_bytes).is_some() {
                bitmap.insert_all(values);
                return claim(bitmap.memory());
            }
            claim(BYTES_A_KEY * bitmap.len())?;
            let mut set = Interner::default();
            for member in bitmap.members() {
                set.intern(key_of(Cell::Key(member.into()), values.data_type, &mut key));
            }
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
            KeySet::Dense(bitmap) => bitmap.len(),
            KeySet::Spelled { members, .. } => members.len() as usize,
            KeySet::Hashed(set) => set.strings().len(),
        }
    }

    pub fn as_bitmap(&self) -> Option<&KeyBitmap> {
        if let KeySet::Dense(bitmap) = self { Some(bitmap) } else { None }
    }

    /// The same keys as ranges, if at `most` so many have them.
    pub fn ranges(&self, data_type: DataType, most: usize) -> Option<Ranges> {
        match self {
            KeySet::Dense(bitmap) => bitmap.ranges(most),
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

    pub(super) fn test(&self, input: &Column) -> Column {
        match self {
            KeySet::Dense(bitmap) => {
                let has = |key| bitmap.contains(key);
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
