//! Numbers the distinct keys of a grouping, in the order that they are first seen.

use bitsift_bitmap::kernel::{prefetch, resize_in_huge_pages};
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Cell, Column, DataType, Interner, Result, Strings};

/// Keys are looked up, and their memory claimed, whenever so many bytes of them are waiting.
const WAITING_BYTES: usize = 1 << 20;
/// How many rows ahead a slot is prefetched.
const AHEAD: usize = 24;

pub(super) enum GroupTable {
    /// One key, while its values lie close enough together for each to have a slot.
    Direct(Direct),
    /// By sort key.
    Hashed(Interner),
}

pub(super) struct Direct {
    /// Each group's key.
    keys: Column,
    /// For each key from `least` on, and for NULL, its group plus one.
    slots: Vec<u32>,
    of_null: u32,
    least: i64,
    most_slots: u64,
}

pub(super) fn write_row(columns: &[Column], row: usize, key: &mut Vec<u8>) {
    for column in columns {
        sort_key::write(column.cell(row), column.data_type, Direction::default(), key);
    }
}

impl Direct {
    /// Makes slots for `keys`, unless those would be too many.
    fn reach(&mut self, keys: &Column) -> Option<()> {
        let present = keys.narrow()?.iter().enumerate().filter(|&(row, _)| !keys.is_null(row));
        let ends = present
            .fold((i64::MAX, i64::MIN), |(min, max), (_, &key)| (min.min(key), max.max(key)));
        let (start, end) =
            (i128::from(self.least), i128::from(self.least) + self.slots.len() as i128);
        let (min, max) = (i128::from(ends.0), i128::from(ends.1));
        if min > max || start <= min && max < end {
            return Some(());
        }
        let (start, end) =
            if start == end { (min, max + 1) } else { (start.min(min), end.max(max + 1)) };
        // Half as much again, on the side that grew.
        let spare = (end - start) / 2;
        let least = i64::try_from(if start < self.least.into() && !self.slots.is_empty() {
            start - spare
        } else {
            start
        })
        .ok()?;
        let length =
            u64::try_from(end - start + spare).ok().filter(|&length| length <= self.most_slots)?;
        let mut slots = Vec::new();
        resize_in_huge_pages(&mut slots, length as usize, 0);
        if !self.slots.is_empty() {
            slots[self.least.abs_diff(least) as usize..][..self.slots.len()]
                .copy_from_slice(&self.slots);
        }
        (self.slots, self.least) = (slots, least);
        Some(())
    }

    fn find(&mut self, column: &Column, groups: &mut Vec<u32>) {
        let (keys, least) = (column.narrow().unwrap_or_default(), self.least);
        let slot_of = |key: i64| key.wrapping_sub(least) as usize;
        groups.extend(keys.iter().enumerate().map(|(row, &key)| {
            prefetch(
                &self.slots[..],
                keys.get(row + AHEAD).map_or(0, |&later| slot_of(later).wrapping_mul(4)),
            );
            let slot =
                if column.is_null(row) { &mut self.of_null } else { &mut self.slots[slot_of(key)] };
            if *slot == 0 {
                self.keys.push(column.cell(row));
                *slot = self.keys.len() as u32;
            }
            *slot - 1
        }));
    }
}

impl GroupTable {
    /// For keys of these `types`. A table of up to `most_slots` is worth its memory.
    pub fn new(types: &[DataType], most_slots: u64) -> GroupTable {
        match *types {
            [only] if !only.has_bytes() && !only.has_equal_keys() => GroupTable::Direct(Direct {
                keys: Column::new(only, 0),
                slots: Vec::new(),
                of_null: 0,
                least: 0,
                most_slots,
            }),
            _ => GroupTable::Hashed(Interner::default()),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            GroupTable::Direct(direct) => direct.keys.len(),
            GroupTable::Hashed(keys) => keys.strings().len(),
        }
    }

    /// The group of each of so many `rows` of `keys`. `claim` is told of its memory as that grows.
    pub fn find(
        &mut self,
        keys: &[Column],
        rows: usize,
        claim: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let mut groups = Vec::with_capacity(rows);
        if let GroupTable::Direct(direct) = self
            && direct.reach(&keys[0]).is_some()
        {
            direct.find(&keys[0], &mut groups);
            return Ok(groups);
        }
        let (known, mut waiting) = (self.hashed(), Strings::default());
        for row in 0..rows {
            waiting.push_with(|key| write_row(keys, row, key));
            if row + 1 == rows || waiting.total_length() > WAITING_BYTES {
                known.intern_all(&waiting, &mut groups);
                waiting.clear();
                claim(known.memory())?;
            }
        }
        Ok(groups)
    }

    fn hashed(&mut self) -> &mut Interner {
        if let GroupTable::Direct(Direct { keys, .. }) = self {
            let (mut hashed, mut all) = (Interner::default(), Strings::default());
            (0..keys.len()).for_each(|row| {
                all.push_with(|key| write_row(std::slice::from_ref(keys), row, key))
            });
            hashed.intern_all(&all, &mut Vec::new());
            *self = GroupTable::Hashed(hashed);
        }
        let GroupTable::Hashed(keys) = self else { unreachable!("it has just been hashed") };
        keys
    }

    /// Returns the group here of each group of `other`.
    pub fn absorb(&mut self, mut other: GroupTable) -> Vec<u32> {
        let mut groups = Vec::with_capacity(other.len());
        if let (GroupTable::Direct(own), GroupTable::Direct(other)) = (&mut *self, &other)
            && own.reach(&other.keys).is_some()
        {
            own.find(&other.keys, &mut groups);
        } else {
            self.hashed().intern_all(other.hashed().strings(), &mut groups);
        }
        groups
    }

    /// The keys of these groups in one `column`.
    pub fn load(&self, column: usize, data_type: DataType, groups: &[u32]) -> Column {
        let keys = match self {
            GroupTable::Direct(direct) => return direct.keys.take(groups),
            GroupTable::Hashed(keys) => keys.strings(),
        };
        let (mut values, mut spare) = (Column::new(data_type, groups.len()), Vec::new());
        for &group in groups {
            let key = sort_key::split(keys.get(group)).nth(column);
            values.push(key.map_or(Cell::Null, |mut key| sort_key::read(&mut key, &mut spare)));
        }
        values
    }

    /// How the keys of two groups are ordered, with NULL last.
    pub fn compare(&self, a: u32, b: u32) -> std::cmp::Ordering {
        match self {
            GroupTable::Direct(Direct { keys, .. }) => {
                let rank = |group: u32| (keys.is_null(group as usize), keys.cell(group as usize));
                rank(a).cmp(&rank(b))
            }
            GroupTable::Hashed(keys) => keys.strings().get(a).cmp(keys.strings().get(b)),
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            GroupTable::Direct(direct) => direct.keys.memory() + size_of_val(&direct.slots[..]),
            GroupTable::Hashed(keys) => keys.memory(),
        }
    }
}
