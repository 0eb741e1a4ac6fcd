//! Groups and their aggregates: the partial result of some blocks, and at last of the query.

use bitsift_bitmap::kernel::resize_in_huge_pages;
use bitsift_value::{Batch, Cell, Column, DataType, Interner, Result, sort_key};
use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::budget::Claim;
use super::group_table::{GroupTable, write_row};
use super::sorter::{Sorter, first_value, is_behind};
use crate::expr::{STRIP, Source, evaluate, rows_where};
use crate::plan::{Grouping, Query};

pub(super) struct Groups {
    keys: GroupTable,
    /// Each group's first row, which orders the result as the file is whatever the threads do.
    first_rows: Vec<u64>,
    pub accumulators: Vec<Accumulator>,
}

impl Groups {
    /// Without keys there is one group from the start. See [`GroupTable::new`] for `most_slots`.
    pub fn new(accumulators: Vec<Accumulator>, keys: &[DataType], most_slots: u64) -> Groups {
        let mut groups = Groups {
            keys: GroupTable::new(keys, most_slots),
            first_rows: Vec::new(),
            accumulators,
        };
        if let (GroupTable::Hashed(table), []) = (&mut groups.keys, keys) {
            table.intern(&[]);
            groups.first_rows.push(0);
            groups.make_room();
        }
        groups
    }

    /// Adds rows to every `count(*)` of a group.
    #[inline]
    pub fn add_count(&mut self, group: u32, count: u64) {
        self.accumulators.iter_mut().for_each(|it| it.add_count(group, count));
    }

    pub fn len(&self) -> usize {
        self.first_rows.len()
    }

    /// The group of each row of `keys`. Rows must come in the order of the table.
    pub fn find(
        &mut self,
        keys: &[Column],
        row_number: impl Fn(usize) -> u64,
        claim: &mut Claim,
    ) -> Result<Vec<u32>> {
        let (others, mut next) = (self.memory() - self.keys.memory(), self.len());
        let found = self.keys.find(keys, keys[0].len(), &mut |bytes| claim.set(others + bytes))?;
        if self.keys.len() > next {
            resize_in_huge_pages(&mut self.first_rows, self.keys.len(), 0);
            for (row, &group) in found.iter().enumerate() {
                if group as usize == next {
                    self.first_rows[next] = row_number(row);
                    next += 1;
                }
            }
            self.make_room();
        }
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
        let places = self.keys.absorb(other.keys);
        resize_in_huge_pages(&mut self.first_rows, self.keys.len(), u64::MAX);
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
        let mut rows: Vec<u32> = (0..self.len() as u32).collect();
        // Otherwise a group's first row can break ties, and only the groups that are shown are sorted.
        let sorts_first =
            query.order.is_empty() || grouping.drops_repeats || grouping.unnest.is_some();
        if sorts_first && !self.first_rows.is_sorted_by(|a, b| a < b) {
            let mut sorted: Vec<(u64, u32)> = self.first_rows.iter().copied().zip(rows).collect();
            // Only the elements of one list share a row.
            sorted.par_sort_unstable_by(|a, b| {
                a.0.cmp(&b.0).then_with(|| self.keys.compare(a.1, b.1))
            });
            rows = sorted.into_iter().map(|(_, group)| group).collect();
        }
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
        Ok(self.groups.keys.load(column, data_type, rows))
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
        let (mut sorter, mut key, mut cutoff) = (Sorter::default(), Vec::new(), None);
        for (start, strip) in (0..).step_by(STRIP).zip(rows.chunks(STRIP)) {
            let columns = query.order.iter().map(|part| evaluate(&part.expr, self, strip));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            for (at, &group) in strip.iter().enumerate() {
                if is_behind(columns[0].cell(at), cutoff.as_ref(), &query.order[0]) {
                    continue;
                }
                key.clear();
                for (column, part) in columns.iter().zip(&query.order) {
                    sort_key::write(column.cell(at), column.data_type, part.into(), &mut key);
                }
                let first_row = Cell::Key(self.groups.first_rows[group as usize].into());
                sort_key::write(first_row, DataType::BigInt, Default::default(), &mut key);
                sorter.push(&key, start + at as u64);
            }
            if sorter.len() as u64 / 2 >= wanted {
                cutoff =
                    sorter.keep_first(wanted).map(|(key, _)| first_value(key, &query.order[0]));
            }
        }
        Ok(sorter
            .finish(query.offset, wanted)
            .into_iter()
            .map(|place| rows[place as usize])
            .collect())
    }
}
