//! Groups and their aggregates: the partial result of some blocks, and at last of the query.

use super::accumulator::Accumulator;
use super::sort_key::{self, Direction};
use super::sorter::Sorter;
use crate::data::{Column, Interner};
use crate::plan::{Grouping, Query};
use crate::{Batch, Result};

pub(super) struct Groups {
    /// Each group's sort key.
    keys: Interner,
    /// Each group's lowest `rowid`, which orders the result as the file is whatever the threads do.
    first_rows: Vec<u64>,
    pub accumulators: Vec<Accumulator>,
}

impl Groups {
    pub fn new(accumulators: Vec<Accumulator>) -> Groups {
        Groups { keys: Interner::default(), first_rows: Vec::new(), accumulators }
    }

    /// The number of the group with this key, which has the row `row`.
    /// [`make_room`](Self::make_room) must follow before anything is added to it.
    #[inline]
    pub fn find(&mut self, key: &[u8], row: u64) -> u32 {
        let group = self.keys.intern(key);
        match self.first_rows.get_mut(group as usize) {
            Some(first) => *first = row.min(*first),
            None => self.first_rows.push(row),
        }
        group
    }

    pub fn make_room(&mut self) {
        self.accumulators
            .iter_mut()
            .for_each(|accumulator| accumulator.grow(self.first_rows.len()));
    }

    pub fn absorb(&mut self, other: Groups) {
        let keyed = other.keys.strings().iter().zip(other.first_rows);
        let places: Vec<u32> = keyed.map(|(key, row)| self.find(key, row)).collect();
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
        let mut in_file_order: Vec<u32> = (0..self.first_rows.len() as u32).collect();
        in_file_order.sort_by_key(|&group| self.first_rows[group as usize]);

        let mut sorter = Sorter::default();
        let mut key = Vec::new();
        for (place, &group) in (0..).zip(&in_file_order) {
            key.clear();
            for part in &query.order {
                self.with_cell(grouping, group, part.source.column, |cell| {
                    sort_key::write(cell, part.source.data_type, part.into(), &mut key);
                })?;
            }
            sorter.push(&key, place);
            if sorter.len() as u64 / 4 >= query.rows_wanted().max(1024) {
                sorter.keep_first(query.rows_wanted());
            }
        }
        let places = sorter.finish(query.offset, query.rows_wanted());

        let mut columns = Vec::new();
        for output in &query.outputs {
            let mut column = Column::new(output.data_type, places.len());
            for &place in &places {
                self.with_cell(grouping, in_file_order[place as usize], output.column, |cell| {
                    column.push(cell)
                })?;
            }
            columns.push(column);
        }
        Ok(Batch { columns, rows: places.len() })
    }

    /// Shows `visit` a group's key or aggregate, by its place among the keys and then the aggregates.
    fn with_cell(
        &self,
        grouping: &Grouping,
        group: u32,
        place: usize,
        visit: impl FnOnce(crate::data::Cell),
    ) -> Result<()> {
        match place.checked_sub(grouping.keys.len()) {
            Some(at) => {
                visit(self.accumulators[at].value(group as usize, grouping.aggregates[at])?)
            }
            None => {
                let mut key = self.keys.strings().get(group);
                let mut values =
                    std::iter::repeat_with(|| sort_key::read(&mut key, Direction::default()));
                visit(values.nth(place).unwrap_or_default().cell());
            }
        }
        Ok(())
    }
}
