//! The rows of a join's held side, by their keys.

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, Result};

use crate::bounds::Bounds;
use crate::expr::{KeyBitmap, STRIP};
use crate::key_table::{ABSENT, KeyTable, TextIds};
use crate::plan::JoinKey;
use crate::runtime::{Claim, Runtime};

/// A bitmap is taken while it has at most this many bits for each key, beyond some that are free.
const BITS_A_KEY: u64 = 256;
const FREE_BITS: u64 = 1 << 18;
/// The most bits that get a table of their own, in all and for each key. A lookup is then a single load.
const MOST_LISTED: usize = 1 << 17;
const LISTED_A_KEY: usize = 256;

pub(super) struct JoinTable {
    keys: Numbers,
    /// The number of distinct keys.
    len: usize,
    /// The rows, key by key; none if each key's number is its row.
    rows: Option<Vec<u32>>,
    /// Where those of each key start; empty if each has one.
    starts: Vec<u32>,
    /// If its bitmap is small: what [`find`](Self::find) gives for each of its bits, and then for any other key.
    found: Vec<u32>,
    _claim: Claim,
}

/// What gives each key its number.
enum Numbers {
    Ranks(Ranks),
    Hashed(KeyTable),
}

/// A key's number is its rank in a bitmap of all keys, which needs no hashing and stays in cache.
struct Ranks {
    bitmap: KeyBitmap,
    /// For each word, the keys in the words before it.
    before: Vec<u32>,
}

impl Ranks {
    /// `None` unless `keys` are one column that has no NULL and lies close together.
    fn new(keys: &[Column], runtime: &Runtime) -> Option<Ranks> {
        let [column] = keys else { return None };
        let is_plain = !column.data_type.has_equal_keys() && !column.nulls().contains(&true);
        let (least, greatest) = kernel::bounds(column.narrow().filter(|_| is_plain)?)?;
        let bounds = Bounds { least, greatest };
        let is_dense = bounds.len() <= FREE_BITS + BITS_A_KEY * column.len() as u64;
        (is_dense && runtime.budget.affords(bounds.len() / 8)).then(|| {
            let mut bitmap = KeyBitmap::new(bounds);
            bitmap.insert_all(column);
            let (mut before, mut count) = (kernel::map(bitmap.words(), u64::count_ones), 0);
            before.iter_mut().for_each(|it| count += std::mem::replace(it, count));
            Ranks { bitmap, before }
        })
    }

    fn find(&self, keys: &Column) -> Vec<u32> {
        let (least, words, before) = (self.bitmap.least(), self.bitmap.words(), &self.before[..]);
        let rank = move |key: i64| {
            let bit = key.wrapping_sub(least) as u64;
            let at = (bit / 64).min(words.len() as u64 - 1) as usize;
            // The key's own bit is now the highest, above those of the keys before it.
            let up_to = words[at] << (63 - bit % 64);
            let is_there = (up_to >> 63 != 0) & (at as u64 == bit / 64);
            let rank = (before[at] + up_to.count_ones()).wrapping_sub(1);
            std::hint::select_unpredictable(is_there, rank, ABSENT)
        };
        numbers_of(keys, rank)
    }
}

/// The `number` of each of `keys`, where NULL has none.
fn numbers_of(keys: &Column, number: impl Fn(i64) -> u32) -> Vec<u32> {
    let mut numbers = match keys.narrow() {
        Some(keys) => kernel::map_lookups(keys, number),
        None => {
            keys.cells().map(|it: Cell| i64::try_from(it.key()).map_or(ABSENT, &number)).collect()
        }
    };
    kernel::fill_marked(&mut numbers, keys.nulls(), ABSENT);
    numbers
}

/// Which of so many `rows` can match under `keys`, whose values are the first `columns`; `None` if all can.
pub(super) fn matchable(columns: &[Column], rows: usize, keys: &[JoinKey]) -> Option<Vec<u32>> {
    let mut some = None;
    for (column, _) in
        columns.iter().zip(keys).filter(|(column, key)| !key.nulls_match && column.has_nulls())
    {
        some.get_or_insert_with(|| Vec::from_iter(0..rows as u32))
            .retain(|&row| !column.is_null(row as usize));
    }
    some
}

impl JoinTable {
    /// For the first `count` rows of `keys`, or for only `some` of those. With no keys, they all match
    /// every row.
    pub fn new(
        keys: &[Column],
        count: usize,
        some: Option<Vec<u32>>,
        runtime: &Runtime,
    ) -> Result<JoinTable> {
        let taken = some.as_ref().map(|rows| Vec::from_iter(keys.iter().map(|it| it.take(rows))));
        let (keys, count) =
            (taken.as_deref().unwrap_or(keys), some.as_ref().map_or(count, Vec::len));
        let mut claim = runtime.budget.claim();
        let (numbering, numbers, len) = match Ranks::new(keys, runtime) {
            Some(ranks) => {
                let len = ranks.bitmap.len();
                let are_in_place = len == count && keys[0].narrow().is_some_and(<[_]>::is_sorted);
                let numbers = (!are_in_place).then(|| ranks.find(&keys[0]));
                claim.set(
                    2 * ranks.bitmap.memory() + numbers.as_ref().map_or(0, |it| 12 * it.len()),
                )?;
                (Numbers::Ranks(ranks), numbers, len)
            }
            None => {
                let (table, numbers) = hashed(keys, count, &mut claim, runtime)?;
                let len = table.len();
                (Numbers::Hashed(table), (len < count).then_some(numbers), len)
            }
        };
        let mut table = JoinTable {
            keys: numbering,
            len,
            rows: some,
            starts: Vec::new(),
            found: Vec::new(),
            _claim: claim,
        };
        if let Some(numbers) = numbers {
            table.sort_rows(&numbers);
        }
        if let Some(bitmap) = table
            .bitmap()
            .filter(|it| 64 * it.words().len() <= MOST_LISTED.min(LISTED_A_KEY * count + 4096))
        {
            let mut found = vec![ABSENT; 64 * bitmap.words().len() + 1];
            for (number, key) in (0..).zip(bitmap.members()) {
                let row = table
                    .rows
                    .as_ref()
                    .filter(|_| table.is_unique())
                    .map(|rows| rows[number as usize]);
                found[key.wrapping_sub(bitmap.least()) as usize] = row.unwrap_or(number);
            }
            table.found = found;
        }
        Ok(table)
    }

    /// Puts the rows in the order of their keys' `numbers`.
    fn sort_rows(&mut self, numbers: &[u32]) {
        let row = |at: usize| self.rows.as_ref().map_or(at as u32, |rows| rows[at]);
        let mut sorted = vec![0; numbers.len()];
        if self.len == numbers.len() {
            numbers.iter().enumerate().for_each(|(at, &number)| sorted[number as usize] = row(at));
        } else {
            let mut starts = vec![0u32; self.len + 1];
            numbers.iter().for_each(|&number| starts[number as usize] += 1);
            (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
            for (at, &number) in numbers.iter().enumerate().rev() {
                starts[number as usize] -= 1;
                sorted[starts[number as usize] as usize] = row(at);
            }
            self.starts = starts;
        }
        self.rows = Some(sorted);
    }

    /// The number of distinct keys.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_unique(&self) -> bool {
        self.starts.is_empty()
    }

    /// Its keys, if it has them as a bitmap.
    pub fn bitmap(&self) -> Option<&KeyBitmap> {
        if let Numbers::Ranks(ranks) = &self.keys { Some(&ranks.bitmap) } else { None }
    }

    /// The number of each row's key, or [`ABSENT`]. If each key has one row, that row is the number.
    pub fn find(&self, keys: &[Column], rows: usize, text_ids: &mut TextIds) -> Vec<u32> {
        let mut numbers = match &self.keys {
            Numbers::Ranks(ranks) if let Some(last) = self.found.len().checked_sub(1) => {
                let (least, found) = (ranks.bitmap.least(), &self.found[..=last]);
                return numbers_of(&keys[0], move |key| {
                    found[(key.wrapping_sub(least) as u64).min(last as u64) as usize]
                });
            }
            Numbers::Ranks(ranks) => ranks.find(&keys[0]),
            Numbers::Hashed(table) => table.find(keys, rows, text_ids),
        };
        if let Some(rows) = self.rows.as_ref().filter(|it| self.is_unique() && !it.is_empty()) {
            for number in &mut numbers {
                let row = rows[(*number as usize).min(rows.len() - 1)];
                *number = std::hint::select_unpredictable(*number == ABSENT, ABSENT, row);
            }
        }
        numbers
    }

    /// The rows that have the key with this `number`.
    #[inline]
    pub fn rows<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        match (*number as usize, &self.rows) {
            _ if *number == ABSENT => &[],
            (at, Some(rows)) if !self.is_unique() => {
                &rows[self.starts[at] as usize..self.starts[at + 1] as usize]
            }
            _ => std::slice::from_ref(number),
        }
    }
}

/// A hash table of the first `count` rows of `keys`, and the number of each one's key.
fn hashed(
    keys: &[Column],
    count: usize,
    claim: &mut Claim,
    runtime: &Runtime,
) -> Result<(KeyTable, Vec<u32>)> {
    let most_slots = runtime.budget.most_slots(count as u64);
    let mut table = KeyTable::new(keys.iter().map(|key| key.data_type).collect(), most_slots);
    let mut numbers = Vec::with_capacity(count);
    for start in (0..count).step_by(16 * STRIP) {
        runtime.check()?;
        let rows = start..count.min(start + 16 * STRIP);
        let strip: Vec<Column> = keys.iter().map(|key| key.slice(rows.clone())).collect();
        numbers.extend(table.insert(&strip, rows.len()));
        claim.set(table.memory() + 12 * numbers.len())?;
    }
    Ok((table, numbers))
}
