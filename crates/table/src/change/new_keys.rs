//! Finds the stored rows that have one of some keys, if those fit in memory. A join would number
//! all the stored keys first, which repays only over several queries, and would keep them mapped.

use std::sync::Mutex;

use bitsift_bitmap::sliced::Slicer;
use bitsift_ingest::Context;
use bitsift_query::Answer;
use bitsift_store::{Codes, ColumnReader, Segment, Table};
use bitsift_value::{Cell, Column, DataType, Interner, Result};
use foldhash::HashMap;
use rayon::prelude::*;

/// What one value of a key takes here at most, beside its text.
const VALUE_BYTES: usize = 160;
/// Searching a dictionary for a text takes as long as reading so many.
const TEXTS_A_SEARCH: usize = 128;
const TEXTS_A_TASK: usize = 1 << 14;
const ABSENT: u32 = u32::MAX;

/// Distinct keys, each with a number.
pub(super) struct NewKeys {
    parts: Vec<Part>,
}

/// One column of the keys.
#[derive(Default)]
struct Part {
    column: usize,
    /// Either numbers its values.
    texts: Interner,
    numbers: HashMap<i128, u32>,
    /// The keys of `numbers`, by which blocks are skipped.
    ascending: Vec<i128>,
    sieve: Sieve,
    /// After the first column: from the numbers of a key up to here and of its value, to the next.
    prefixes: HashMap<(u32, u32), u32>,
}

/// A bit for the hash of each number. It stays in cache, and spares most rows the hash table.
#[derive(Default)]
struct Sieve {
    words: Vec<u64>,
    shift: u32,
}

impl Sieve {
    const BITS_A_NUMBER: usize = 16;

    fn of(numbers: &[i128]) -> Sieve {
        let bits = (Self::BITS_A_NUMBER * numbers.len()).next_power_of_two().max(64);
        let mut sieve = Sieve { words: vec![0; bits / 64], shift: 64 - bits.ilog2() };
        for &number in numbers {
            let bit = sieve.bit(number as i64);
            sieve.words[bit / 64] |= 1 << (bit % 64);
        }
        sieve
    }

    fn bit(&self, number: i64) -> usize {
        ((number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize
    }

    /// The rows of `values` that may have one of its numbers.
    fn passing(&self, values: &Column) -> Vec<u32> {
        let Some(numbers) = values.narrow() else { return (0..values.len() as u32).collect() };
        let (mut rows, mut count) = (vec![0; numbers.len()], 0);
        // With no branch, which would often be mispredicted.
        for (row, &number) in (0..).zip(numbers) {
            let bit = self.bit(number);
            rows[count] = row;
            count += (self.words[bit / 64] >> (bit % 64) & 1) as usize;
        }
        rows.truncate(count);
        rows
    }
}

/// A [`Part`] in one segment.
struct Stored<'a> {
    part: &'a Part,
    data_type: DataType,
    reader: ColumnReader,
    /// For text, the number of each code.
    numbers: Vec<u32>,
}

fn number_of<K: std::hash::Hash + Eq>(numbers: &mut HashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

impl NewKeys {
    /// Takes `rows` of values, none NULL, for the columns `key` of `table`. `None` if they do not fit
    /// in `memory`, if equal values may differ in their bits, or if a join is quicker.
    pub fn new(rows: Answer, table: &Table, key: &[usize], memory: u64) -> Result<Option<NewKeys>> {
        let types = || key.iter().map(|&column| table.fields[column].data_type);
        // A join filters by a bitmap for each column of numbers, which is quicker than their pairs here.
        let is_for_join = key.len() > 1 && !types().any(DataType::has_bytes);
        if is_for_join || types().any(DataType::has_equal_keys) {
            return Ok(None);
        }
        let most_codes = table.segments.iter().map(|it| it.rows() as usize).max().unwrap_or(0);
        let mut needed =
            types().filter(|it| it.has_bytes()).count() * most_codes * size_of::<u32>();
        let mut parts =
            Vec::from_iter(key.iter().map(|&column| Part { column, ..Part::default() }));
        for batch in rows {
            let batch = batch?;
            let bytes = |it: &Column| VALUE_BYTES * it.len() + 2 * it.unshared_bytes();
            needed += batch.columns.iter().map(bytes).sum::<usize>();
            if needed as u64 > (memory / 2).min(u32::MAX.into()) {
                return Ok(None);
            }
            for row in 0..batch.rows {
                let mut prefix = None;
                for (part, values) in parts.iter_mut().zip(&batch.columns) {
                    let own = match values.cell(row) {
                        Cell::Text(text) => part.texts.intern(text),
                        other => number_of(&mut part.numbers, other.key()),
                    };
                    prefix =
                        Some(prefix.map_or(own, |it| number_of(&mut part.prefixes, (it, own))));
                }
            }
        }
        for part in &mut parts {
            part.ascending.extend(part.numbers.keys());
            part.ascending.par_sort_unstable();
            part.sieve = Sieve::of(&part.ascending);
        }
        Ok(Some(NewKeys { parts }))
    }

    /// Tells `found` the `rowid`s of the rows of `table` that have a key, and the numbers of those keys.
    pub fn find(
        &self,
        table: &Table,
        context: &Context,
        found: impl FnMut(&Column, &mut dyn Iterator<Item = u64>) + Send,
    ) -> Result<()> {
        let found = Mutex::new(found);
        for segment in table.segments.iter() {
            let parts = self.parts.iter().map(|part| Stored::new(part, table, segment));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let rowids = segment.open_column(table.fields.len())?;
            let search = |(slicer, codes): &mut (Slicer, Codes), block| -> Result<()> {
                let (rows, numbers) = in_block(&parts, segment, block, slicer, codes)?;
                if !rows.is_empty() {
                    rowids.gather(block, &rows, slicer, codes)?;
                    let rowids = rowids.decode(DataType::BigInt, codes, &places(&rows))?;
                    let mut found = found.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                    found(&rowids, &mut numbers.into_iter().map(u64::from));
                }
                Ok(())
            };
            let buffers = || (Slicer::new(), Codes::default());
            (0..segment.blocks()).into_par_iter().try_for_each_init(buffers, search)?;
            segment.release();
            context.report(0)?;
        }
        Ok(())
    }
}

fn places(rows: &[u16]) -> Vec<u32> {
    (0..rows.len() as u32).collect()
}

/// The live rows of `block` that have a key, and the number of each one's.
fn in_block(
    parts: &[Stored],
    segment: &Segment,
    block: usize,
    slicer: &mut Slicer,
    codes: &mut Codes,
) -> Result<(Vec<u16>, Vec<u32>)> {
    for part in parts {
        if !part.may_be_in(block)? {
            return Ok(Default::default());
        }
    }
    let mut rows = Vec::from_iter((0..segment.block_rows(block)).map(|row| row as u16));
    let (mut prefixes, deleted) = (Vec::new(), segment.deleted_in(block)?);
    for Stored { part, data_type, reader, numbers } in parts {
        reader.gather(block, &rows, slicer, codes)?;
        let mut kept = (Vec::new(), Vec::new());
        let mut keep = |at: usize, own: u32| {
            let number = match prefixes.get(at) {
                Some(&prefix) => part.prefixes.get(&(prefix, own)).copied(),
                None => (!deleted.contains(rows[at])).then_some(own),
            };
            kept.extend(number.map(|number| (rows[at], number)));
        };
        if data_type.has_bytes() {
            for at in 0..rows.len() {
                let own = codes.get(at).and_then(|code| numbers.get(code as usize));
                own.filter(|&&own| own != ABSENT).inspect(|&&own| keep(at, own));
            }
        } else {
            let values = reader.decode(*data_type, codes, &places(&rows))?;
            for at in part.sieve.passing(&values).into_iter().map(|at| at as usize) {
                if let Cell::Key(key) = values.cell(at)
                    && let Some(&own) = part.numbers.get(&key)
                {
                    keep(at, own);
                }
            }
        }
        (rows, prefixes) = kept;
        if rows.is_empty() {
            break;
        }
    }
    Ok((rows, prefixes))
}

impl<'a> Stored<'a> {
    fn new(part: &'a Part, table: &Table, segment: &Segment) -> Result<Self> {
        let data_type = table.fields[part.column].data_type;
        let (reader, wanted) = (segment.open_column(part.column)?, part.texts.strings());
        let texts = if data_type.has_bytes() { reader.code_count() as usize } else { 0 };
        let mut numbers = vec![ABSENT; texts];
        if wanted.len() * TEXTS_A_SEARCH < numbers.len() {
            let mut decoder = reader.decoder();
            for (number, text) in (0..).zip(wanted.iter()) {
                let code = decoder.rank(Cell::Text(text))? as usize;
                if code < numbers.len() && decoder.text(code as u64)? == text {
                    numbers[code] = number;
                }
            }
        } else {
            numbers.par_chunks_mut(TEXTS_A_TASK).enumerate().try_for_each(|(task, numbers)| {
                let mut decoder = reader.decoder();
                for (code, number) in ((task * TEXTS_A_TASK) as u64..).zip(numbers) {
                    *number = part.texts.find(decoder.text(code)?).unwrap_or(ABSENT);
                }
                Result::Ok(())
            })?;
        }
        Ok(Stored { part, data_type, reader, numbers })
    }

    fn may_be_in(&self, block: usize) -> Result<bool> {
        let (zone, wanted) = (self.reader.zone(block), &self.part.ascending);
        if zone.present == 0 || self.data_type.has_bytes() {
            return Ok(zone.present > 0);
        }
        let (least, greatest) = (self.reader.key(zone.min)?, self.reader.key(zone.max)?);
        Ok(wanted.get(wanted.partition_point(|&it| it < least)).is_some_and(|&it| it <= greatest))
    }
}
