//! Groups and their aggregates: the partial result of some blocks, and at last of the query.

use super::accumulator::Accumulator;
use super::budget::Claim;
use super::sorter::Sorter;
use crate::data::sort_key::{self, Direction};
use crate::data::{Column, DataType, Interner, Strings};
use crate::expr::{STRIP, Source, evaluate, rows_where};
use crate::plan::{Grouping, Query};
use crate::{Batch, Result};

/// Keys are looked up, and their memory claimed, whenever so many bytes of them are waiting.
const WAITING_BYTES: usize = 1 << 20;

pub(super) struct Groups {
    /// Each group's sort key.
    keys: Interner,
    /// Each group's first row, which orders the result as the file is whatever the threads do.
    first_rows: Vec<u64>,
    pub accumulators: Vec<Accumulator>,
}

fn write_row(columns: &[Column], row: usize, key: &mut Vec<u8>) {
    for column in columns {
        sort_key::write(column.cell(row), column.data_type, Direction::default(), key);
    }
}

impl Groups {
    /// Without keys there is one group from the start.
    pub fn new(accumulators: Vec<Accumulator>, has_keys: bool) -> Groups {
        let mut groups = Groups { keys: Interner::default(), first_rows: Vec::new(), accumulators };
        if !has_keys {
            groups.keys.intern(&[]);
            groups.first_rows.push(0);
            groups.make_room();
        }
        groups
    }

    /// The group of each row of `keys`. Rows must come in the order of the table.
    pub fn find(
        &mut self,
        keys: &[Column],
        row_number: impl Fn(usize) -> u64,
        claim: &mut Claim,
    ) -> Result<Vec<u32>> {
        let (rows, mut waiting, mut found) = (keys[0].len(), Strings::default(), Vec::new());
        for row in 0..rows {
            waiting.push_with(|key| write_row(keys, row, key));
            if row + 1 == rows || waiting.total_length() > WAITING_BYTES {
                self.keys.intern_all(&waiting, &mut found);
                waiting.clear();
                claim.set(self.memory())?;
            }
        }
        for (row, &group) in found.iter().enumerate() {
            if group as usize == self.first_rows.len() {
                self.first_rows.push(row_number(row));
            }
        }
        self.make_room();
        Ok(found)
    }

    /// Notes that `group` has this `row`, where rows do not come in order.
    pub fn lower_first_row(&mut self, group: u32, row: u64) {
        self.first_rows[group as usize] = row.min(self.first_rows[group as usize]);
    }

    fn make_room(&mut self) {
        self.accumulators
            .iter_mut()
            .for_each(|accumulator| accumulator.grow(self.first_rows.len()));
    }

    pub fn absorb(&mut self, other: Groups) {
        let mut places = Vec::new();
        self.keys.intern_all(other.keys.strings(), &mut places);
        self.first_rows.resize(self.keys.strings().len(), u64::MAX);
        places
            .iter()
            .zip(other.first_rows)
            .for_each(|(&group, row)| self.lower_first_row(group, row));
        self.make_room();
        self.accumulators
            .iter_mut()
            .zip(other.accumulators)
            .for_each(|(own, other)| own.absorb(other, &places));
    }

    pub fn memory(&self) -> usize {
        let accumulators: usize = self.accumulators.iter().map(Accumulator::memory).sum();
        // The row number, and the entry that will sort the group.
        self.keys.memory() + self.first_rows.len() * 24 + accumulators
    }

    /// The query's result.
    pub fn finish(self, query: &Query, grouping: &Grouping) -> Result<Batch> {
        let mut rows: Vec<u32> = (0..self.first_rows.len() as u32).collect();
        // Only the elements of one list share a row.
        let by_key = |a, b| self.keys.strings().get(a).cmp(self.keys.strings().get(b));
        let first_row = |group: u32| self.first_rows[group as usize];
        rows.sort_by(|&a, &b| first_row(a).cmp(&first_row(b)).then_with(|| by_key(a, b)));

        let mut source = Finished { groups: self, grouping };
        if let Some(having) = &grouping.having {
            let kept = rows.chunks(STRIP).map(|strip| rows_where(having, &mut source, strip));
            rows = kept.collect::<Result<Vec<_>>>()?.concat();
        }
        if grouping.drops_repeats {
            rows = source.without_repeats(query, &rows)?;
        }
        let rows = source.sorted(query, &rows)?;
        Ok(Batch { columns: source.outputs(query, &rows)?, rows: rows.len() })
    }
}

/// Groups as rows, whose columns are the keys and then the aggregates.
struct Finished<'a> {
    groups: Groups,
    grouping: &'a Grouping,
}

impl Source for Finished<'_> {
    fn load(&mut self, column: usize, data_type: DataType, rows: &[u32]) -> Result<Column> {
        if let Some(at) = column.checked_sub(self.grouping.keys.len()) {
            return self.groups.accumulators[at].values(&self.grouping.aggregates[at], rows);
        }
        let (mut values, mut spare) = (Column::new(data_type, rows.len()), Vec::new());
        for &group in rows {
            let mut key = sort_key::split(self.groups.keys.strings().get(group))
                .nth(column)
                .unwrap_or_default();
            values.push(sort_key::read(&mut key, &mut spare));
        }
        Ok(values)
    }
}

impl Finished<'_> {
    fn outputs(&mut self, query: &Query, rows: &[u32]) -> Result<Vec<Column>> {
        query.outputs.iter().map(|output| evaluate(output, self, rows)).collect()
    }

    fn without_repeats(&mut self, query: &Query, rows: &[u32]) -> Result<Vec<u32>> {
        let (mut seen, mut kept, mut key) = (Interner::default(), Vec::new(), Vec::new());
        for strip in rows.chunks(STRIP) {
            let outputs = self.outputs(query, strip)?;
            for (at, &row) in strip.iter().enumerate() {
                key.clear();
                write_row(&outputs, at, &mut key);
                kept.extend((seen.intern(&key) as usize == kept.len()).then_some(row));
            }
        }
        Ok(kept)
    }

    /// The rows that `OFFSET` and `LIMIT` leave, in order.
    fn sorted(&mut self, query: &Query, rows: &[u32]) -> Result<Vec<u32>> {
        let wanted = query.rows_wanted();
        if query.order.is_empty() {
            return Ok(rows
                .iter()
                .copied()
                .take(wanted as usize)
                .skip(query.offset as usize)
                .collect());
        }
        let (mut sorter, mut key, mut last) = (Sorter::default(), Vec::new(), None);
        for (start, strip) in (0..).step_by(STRIP).zip(rows.chunks(STRIP)) {
            let columns = query.order.iter().map(|part| evaluate(&part.expr, self, strip));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            for at in 0..strip.len() {
                key.clear();
                for (column, part) in columns.iter().zip(&query.order) {
                    sort_key::write(column.cell(at), column.data_type, part.into(), &mut key);
                }
                if last.as_ref().is_none_or(|(last, _)| key < *last) {
                    sorter.push(&key, start + at as u64);
                }
            }
            if sorter.len() as u64 / 2 >= wanted {
                last = sorter.keep_first(wanted);
            }
        }
        Ok(sorter
            .finish(query.offset, wanted)
            .into_iter()
            .map(|place| rows[place as usize])
            .collect())
    }
}
