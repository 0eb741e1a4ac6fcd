//! A set of keys, where they are too many to be ranges.

use bitsift_bitmap::{Roaring64, kernel};
use bitsift_io::lines::logged_address;
use bitsift_value::{Cell, Column, DataType, Result};

use super::evaluate::{test, truths};
use super::{Comparison, EqualRange, KeyBitmap, Ranges, STRIP};
use crate::identity::compared_by_identity;
use crate::key_table::{ABSENT, KeyTable, TextIds};

/// The least that a key takes in a hash table.
const BYTES_A_KEY: usize = 32;

pub(crate) enum KeySet {
    Dense(KeyBitmap),
    /// The texts that spell these whole numbers, or else IPv4 addresses.
    Spelled {
        members: Roaring64,
        are_addresses: bool,
    },
    /// The texts that spell an address in one of these.
    Networks(Box<bitsift_tree::Networks>),
    Hashed(Box<KeyTable>),
}

impl KeySet {
    /// One with no keys, for values of this type.
    pub fn new(data_type: DataType) -> KeySet {
        match data_type.has_bytes() || data_type.has_equal_keys() {
            true => KeySet::Hashed(KeyTable::new(vec![data_type], 0).into()),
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
        if let KeySet::Dense(bitmap) = self {
            let Some((min, max)) = KeySet::bounds(values) else { return Ok(()) };
            if bitmap.reach(min, max, most_bytes).is_some() {
                bitmap.insert_all(values);
                return claim(bitmap.memory());
            }
            claim(BYTES_A_KEY * bitmap.len())?;
            let (mut set, mut members) =
                (KeyTable::new(vec![values.data_type], 0), bitmap.members().peekable());
            while members.peek().is_some() {
                let keys = Column::from_keys(
                    values.data_type,
                    members.by_ref().take(STRIP).collect(),
                    Vec::new(),
                );
                set.insert(std::slice::from_ref(&keys), keys.len());
            }
            drop(members);
            *self = KeySet::Hashed(set.into());
        }
        if let KeySet::Hashed(set) = self {
            let known = Vec::from_iter(
                (0..values.len() as u32).filter(|&row| !values.is_null(row as usize)),
            );
            set.insert(&[values.take(&known)], known.len());
            claim(set.memory())?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        match self {
            KeySet::Dense(bitmap) => bitmap.len(),
            KeySet::Spelled { members, .. } => members.len() as usize,
            KeySet::Networks(networks) => networks.len(),
            KeySet::Hashed(set) => set.len(),
        }
    }

    pub fn as_bitmap(&self) -> Option<&KeyBitmap> {
        if let KeySet::Dense(bitmap) = self { Some(bitmap) } else { None }
    }

    /// The same keys as ranges, if at `most` so many have them.
    pub fn ranges(&self, data_type: DataType, most: usize) -> Option<Ranges> {
        match self {
            KeySet::Dense(bitmap) => bitmap.ranges(most),
            KeySet::Hashed(set) if set.len() <= most => {
                let equal = |key: Cell| {
                    Ranges::compared(Comparison::Equal, EqualRange::at(key.into(), data_type))
                };
                Some(Ranges::union(set.to_columns()[0].cells().map(equal)))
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
            KeySet::Networks(networks) => test(input, |cell| {
                logged_address(cell.bytes()).is_some_and(|it| networks.contains(it))
            }),
            KeySet::Hashed(set) => {
                let numbers =
                    set.find(std::slice::from_ref(input), input.len(), &mut TextIds::default());
                truths(numbers.into_iter().map(|number| number != ABSENT), input.nulls().to_vec())
            }
        }
    }
}

compared_by_identity!(KeySet);
