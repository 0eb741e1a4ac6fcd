//! Numbers distinct keys in the order that they are first seen: for groups, joins and partitions.

mod direct_slots;

use std::borrow::Cow;
use std::sync::Arc;

use bitsift_bitmap::kernel::{self, prefetch, resize_in_huge_pages};
use bitsift_value::{Cell, Column, DataType, Interner, Strings, Values};

use self::direct_slots::DirectSlots;

/// The number of a key that the table lacks.
pub(crate) const ABSENT: u32 = u32::MAX;
/// How many rows ahead a slot is prefetched.
const AHEAD: usize = 16;

const TEXTS_A_ROW: usize = 64;
const CACHED_SLOTS: usize = 1 << 14;

/// Each value is one *word*: a key itself, if it is one of 64 bits from `FIRST_PLAIN` on. The words
/// below that stand for NULL, and for the texts and other keys that a column's interner has numbered.
const NULL: i64 = i64::MIN;
const FIRST_INTERNED: i64 = NULL + 1;
const UNKNOWN: i64 = FIRST_INTERNED + u32::MAX as i64;
const FIRST_PLAIN: i64 = UNKNOWN + 1;

/// Those of one column.
type Words<'a> = Cow<'a, [i64]>;

#[derive(Clone)]
pub(crate) struct KeyTable {
    types: Vec<DataType>,
    interners: Vec<Interner>,
    /// The words of each key.
    words: Vec<i64>,
    len: usize,
    slots: Slots,
    text_ids: TextIds,
    seed: u64,
}

#[derive(Clone)]
enum Slots {
    Direct(DirectSlots),
    /// A power of two of them, probed in line: the top half of a hash, and the number plus one.
    Hashed(Vec<u64>),
}

/// For each column, the word of each text in the strings that it last had, or 0. Many rows share
/// those, so each text is hashed once.
#[derive(Clone, Default)]
pub(crate) struct TextIds(Vec<(Arc<Strings>, Vec<i64>)>);

fn words_of<'a>(
    column: &'a Column,
    at: usize,
    known: &mut TextIds,
    mut intern: impl FnMut(&[u8]) -> Option<u32>,
) -> Words<'a> {
    let mut word_of =
        |bytes: &[u8]| intern(bytes).map_or(UNKNOWN, |id| FIRST_INTERNED + i64::from(id));
    let mut words: Vec<i64> = match &column.values {
        Values::Text { strings, .. } if strings.is_empty() => vec![NULL; column.len()],
        // A few rows of a large dictionary do not pay for a table of its texts.
        Values::Text { strings, ids }
            if strings.len() > TEXTS_A_ROW * ids.len()
                && known.0.get(at).is_none_or(|it| !Arc::ptr_eq(&it.0, strings)) =>
        {
            let word = |(row, &id): (usize, &u32)| {
                if column.is_null(row) { NULL } else { word_of(strings.get(id)) }
            };
            ids.iter().enumerate().map(word).collect()
        }
        Values::Text { strings, ids } => {
            known.0.resize_with(known.0.len().max(at + 1), Default::default);
            let (last, words) = &mut known.0[at];
            if !Arc::ptr_eq(last, strings) {
                (*last, *words) = (strings.clone(), vec![0; strings.len()]);
            }
            let word = |(row, &id): (usize, &u32)| match words[id as usize] {
                0 if !column.is_null(row) => {
                    words[id as usize] = word_of(strings.get(id));
                    words[id as usize]
                }
                word => word,
            };
            ids.iter().enumerate().map(word).collect()
        }
        Values::Narrow(keys)
            if !column.data_type.has_equal_keys()
                && kernel::bounds(keys).is_none_or(|(least, _)| least >= FIRST_PLAIN) =>
        {
            if !column.has_nulls() {
                return keys.into();
            }
            keys.clone()
        }
        _ => {
            let word = |cell: Cell| match cell.canonical(column.data_type).key() {
                key if let Ok(word @ FIRST_PLAIN..) = i64::try_from(key) => word,
                key => word_of(&key.to_le_bytes()),
            };
            column.cells().map(word).collect()
        }
    };
    kernel::fill_marked(&mut words, column.nulls(), NULL);
    words.into()
}

#[inline]
fn mix(hash: u64, word: i64) -> u64 {
    let product = u128::from(hash ^ word as u64) * 0x9e37_79b9_7f4a_7c15;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// Slots are in the order of their hashes' top bits, so that a table grows without hashing again.
#[inline]
fn home(hash: u64, slots: usize) -> usize {
    (hash >> (64 - slots.trailing_zeros())) as usize
}

fn place(slots: &mut [u64], slot: u64) {
    let mut at = home(slot, slots.len());
    while slots[at] != 0 {
        at = (at + 1) & (slots.len() - 1);
    }
    slots[at] = slot;
}

/// The number of the key that `columns` have in `row`, or else the free slot for it.
#[inline(always)]
fn search(
    slots: &[u64],
    words: &[i64],
    columns: &[Words],
    row: usize,
    hash: u64,
) -> Result<u32, usize> {
    let mut at = home(hash, slots.len());
    loop {
        let number = (slots[at] as u32).checked_sub(1).ok_or(at)?;
        if (slots[at] ^ hash) >> 32 == 0 {
            let key = &words[number as usize * columns.len()..];
            if columns.iter().zip(key).all(|(column, &word)| column[row] == word) {
                return Ok(number);
            }
        }
        at = (at + 1) & (slots.len() - 1);
    }
}

/// In a table too large for the cache, starts to load the slot of a later row, and the key in the slot of
/// one half as far ahead.
#[inline(always)]
fn look_ahead(slots: &[u64], words: &[i64], width: usize, hashes: &[u64], row: usize) {
    if let Some(&later) = hashes.get(row + 2 * AHEAD).filter(|_| slots.len() > CACHED_SLOTS) {
        prefetch(slots, 8 * home(later, slots.len()));
        let number = (slots[home(hashes[row + AHEAD], slots.len())] as u32).saturating_sub(1);
        prefetch(words, 8 * width * number as usize);
    }
}

impl KeyTable {
    /// For keys of these `types`. A plain table of up to `most_slots` is worth its memory.
    pub fn new(types: Vec<DataType>, most_slots: u64) -> KeyTable {
        let slots = match types.len() {
            0 => Slots::Hashed(vec![0; 16]),
            columns => Slots::Direct(DirectSlots::new(columns, most_slots)),
        };
        // A seed that the data cannot know keeps it from being made to collide.
        let seed = std::hash::BuildHasher::hash_one(&foldhash::fast::RandomState::default(), 0);
        let interners = types.iter().map(|_| Interner::default()).collect();
        KeyTable {
            types,
            interners,
            words: Vec::new(),
            len: 0,
            slots,
            text_ids: TextIds::default(),
            seed,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn hashes(&self, columns: &[Words], rows: usize) -> Vec<u64> {
        let mut hashes = vec![self.seed; rows];
        for column in columns {
            hashes.iter_mut().zip(&**column).for_each(|(hash, &word)| *hash = mix(*hash, word));
        }
        hashes
    }

    /// The number of the key in each of so many `rows` of `keys`. New ones are added.
    pub fn insert(&mut self, keys: &[Column], rows: usize) -> Vec<u32> {
        let mut columns = Vec::with_capacity(keys.len());
        for (at, (column, interner)) in keys.iter().zip(&mut self.interners).enumerate() {
            columns.push(words_of(column, at, &mut self.text_ids, |bytes| {
                Some(interner.intern(bytes))
            }));
        }
        self.insert_words(&columns, rows)
    }

    fn insert_words(&mut self, columns: &[Words], rows: usize) -> Vec<u32> {
        if let Slots::Direct(direct) = &mut self.slots {
            if direct.reach(columns, &self.words).is_some() {
                return direct.insert(columns, rows, &mut self.words, &mut self.len);
            }
            let mut slots = vec![0; (2 * self.len + 1).next_power_of_two().max(16)];
            for (number, key) in (1..).zip(self.words.chunks(columns.len())) {
                let hash = key.iter().fold(self.seed, |hash, &word| mix(hash, word));
                place(&mut slots, hash >> 32 << 32 | number);
            }
            self.slots = Slots::Hashed(slots);
        }
        let hashes = self.hashes(columns, rows);
        let Slots::Hashed(slots) = &mut self.slots else { unreachable!("it is not direct") };
        let mut numbers = Vec::with_capacity(rows);
        for (row, &hash) in hashes.iter().enumerate() {
            look_ahead(slots, &self.words, columns.len(), &hashes, row);
            numbers.push(search(slots, &self.words, columns, row, hash).unwrap_or_else(|free| {
                self.words.extend(columns.iter().map(|column| column[row]));
                self.len += 1;
                slots[free] = hash >> 32 << 32 | self.len as u64;
                // A small table is kept roomy, since each collision is a mispredicted branch.
                if self.len > slots.len() / if slots.len() < 1 << 14 { 8 } else { 2 } {
                    let mut doubled = Vec::new();
                    resize_in_huge_pages(&mut doubled, 2 * slots.len(), 0);
                    slots
                        .iter()
                        .filter(|&&slot| slot != 0)
                        .for_each(|&slot| place(&mut doubled, slot));
                    *slots = doubled;
                }
                self.len as u32 - 1
            }));
        }
        numbers
    }

    /// The number of the key in each of so many `rows` of `keys`, or [`ABSENT`].
    pub fn find(&self, keys: &[Column], rows: usize, text_ids: &mut TextIds) -> Vec<u32> {
        let words =
            |at: usize| words_of(&keys[at], at, text_ids, |bytes| self.interners[at].find(bytes));
        let columns: Vec<Words> = (0..keys.len()).map(words).collect();
        match &self.slots {
            Slots::Direct(direct) => direct.find(&columns, rows),
            Slots::Hashed(slots) => {
                let hashes = self.hashes(&columns, rows);
                let number = |(row, &hash): (usize, &u64)| {
                    look_ahead(slots, &self.words, columns.len(), &hashes, row);
                    search(slots, &self.words, &columns, row, hash).unwrap_or(ABSENT)
                };
                hashes.iter().enumerate().map(number).collect()
            }
        }
    }

    /// Adds the keys of `other`, and returns the number that each has here.
    pub fn absorb(&mut self, other: KeyTable) -> Vec<u32> {
        let renumber = |(own, theirs): (&mut Interner, &Interner)| {
            let mut ids = Vec::new();
            own.intern_all(theirs.strings(), &mut ids);
            ids
        };
        let ids: Vec<Vec<u32>> =
            self.interners.iter_mut().zip(&other.interners).map(renumber).collect();
        let (mut numbers, width) = (Vec::with_capacity(other.len), ids.len());
        for start in (0..other.len).step_by(4096) {
            let rows = start..other.len.min(start + 4096);
            let column = |at: usize| {
                let word = |row: usize| match other.words[row * width + at] {
                    word @ FIRST_INTERNED..FIRST_PLAIN => {
                        FIRST_INTERNED + i64::from(ids[at][(word - FIRST_INTERNED) as usize])
                    }
                    word => word,
                };
                rows.clone().map(word).collect()
            };
            numbers
                .extend(self.insert_words(&(0..width).map(column).collect::<Vec<_>>(), rows.len()));
        }
        numbers
    }

    /// The columns of all keys, which is for a small table.
    pub fn to_columns(&self) -> Vec<Column> {
        self.columns(
            self.interners.iter().map(|it| it.strings().clone()),
            &Vec::from_iter(0..self.len as u32),
        )
    }

    /// The columns of the keys with these `numbers`.
    pub fn into_columns(mut self, numbers: &[u32]) -> Vec<Column> {
        let interners = std::mem::take(&mut self.interners);
        self.columns(interners.into_iter().map(Interner::into_strings), numbers)
    }

    fn columns(&self, interned: impl Iterator<Item = Strings>, numbers: &[u32]) -> Vec<Column> {
        let width = self.types.len();
        let column = |(at, (data_type, strings)): (usize, (DataType, Strings))| {
            let words: Vec<i64> =
                numbers.iter().map(|&number| self.words[number as usize * width + at]).collect();
            let nulls = if words.contains(&NULL) {
                words.iter().map(|&word| word == NULL).collect()
            } else {
                Vec::new()
            };
            let id = |word: i64| word.saturating_sub(FIRST_INTERNED).max(0) as u32;
            if data_type.has_bytes() {
                return Column::from_texts(
                    data_type,
                    strings,
                    words.into_iter().map(id).collect(),
                    nulls,
                );
            } else if strings.is_empty() {
                return Column::from_keys(
                    data_type,
                    words.into_iter().map(|it| if it == NULL { 0 } else { it }).collect(),
                    nulls,
                );
            }
            let cell = |word: i64| match word {
                NULL => Cell::Null,
                FIRST_PLAIN.. => Cell::Key(word.into()),
                _ => Cell::Key(bytemuck::pod_read_unaligned(strings.get(id(word)))),
            };
            Column::from_cells(data_type, words.into_iter().map(cell))
        };
        self.types.iter().copied().zip(interned).enumerate().map(column).collect()
    }

    pub fn memory(&self) -> usize {
        let slots = match &self.slots {
            Slots::Direct(direct) => direct.memory(),
            Slots::Hashed(slots) => size_of_val(&slots[..]),
        };
        slots
            + size_of_val(&self.words[..])
            + self.interners.iter().map(Interner::memory).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use bitsift_value::Datum;

    use super::*;

    #[test]
    fn numbers_keys_as_a_list_of_them_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let types: Vec<_> = (0..round % 4)
                .map(|_| [DataType::exact(0), DataType::Text][rng.usize(..2)])
                .collect();
            let spread = [0, 1 << 20, i128::from(i64::MAX), 1 << 100][rng.usize(..4)];
            let mut rows = |count: usize| -> Vec<Vec<Datum>> {
                let mut value = |data_type: &DataType| match rng.u8(..10) {
                    0 => Datum::Null,
                    _ if data_type.has_bytes() => Datum::Text(vec![b'a'; rng.usize(..12)]),
                    _ => Datum::Key(rng.i128(-9..9) + spread * rng.i128(-1..2)),
                };
                (0..count).map(|_| types.iter().map(&mut value).collect()).collect()
            };
            let columns = |rows: &[Vec<Datum>]| -> Vec<Column> {
                (0..types.len())
                    .map(|at| Column::from_cells(types[at], rows.iter().map(|row| row[at].cell())))
                    .collect()
            };
            let (mut tables, mut seen) =
                ([0, 1].map(|_| KeyTable::new(types.clone(), 1000)), Vec::new());
            for table in &mut tables {
                for count in [1, 3, 60] {
                    let rows = rows(count);
                    table.insert(&columns(&rows), count);
                    rows.into_iter()
                        .for_each(|row| seen.extend((!seen.contains(&row)).then_some(row)));
                }
            }
            let ([mut table, other], asked) = (tables, rows(100));
            table.absorb(other);
            let expected = asked
                .iter()
                .map(|row| seen.iter().position(|it| it == row).map_or(ABSENT, |at| at as u32));
            assert_eq!(
                table.find(&columns(&asked), 100, &mut TextIds::default()),
                expected.collect::<Vec<_>>()
            );
            for (at, column) in
                table.into_columns(&(0..seen.len() as u32).collect::<Vec<_>>()).iter().enumerate()
            {
                assert!(column.cells().eq(seen.iter().map(|row| row[at].cell())));
            }
        }
    }
}
