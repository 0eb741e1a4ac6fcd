//! Groups and their aggregates: the partial result of some rows, and at last of all.

use bitsift_bitmap::kernel::resize_in_huge_pages;
use bitsift_value::{Batch, Column, DataType, Result};

use super::Accumulator;
use crate::key_table::KeyTable;
use crate::plan::Aggregate;

#[derive(Clone)]
pub(crate) struct Groups {
    keys: KeyTable,
    /// The position of each group's first row, which orders the result whatever the threads do.
    first_rows: Vec<u64>,
    /// The groups of each thread's that has been absorbed, with their first rows there.
    absorbed: Vec<(u64, u32)>,
    pub accumulators: Vec<Accumulator>,
}

impl Groups {
    /// Without keys there is one group from the start. See [`KeyTable::new`] for `most_slots`.
    pub fn new(accumulators: Vec<Accumulator>, keys: Vec<DataType>, most_slots: u64) -> Groups {
        let is_total = keys.is_empty();
        let mut groups = Groups {
            keys: KeyTable::new(keys, most_slots),
            first_rows: Vec::new(),
            absorbed: Vec::new(),
            accumulators,
        };
        if is_total {
            groups.find(&[], |_| 0);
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

    /// The group of each row of `keys`. Rows must come in the order of their `position`s.
    pub fn find(&mut self, keys: &[Column], position: impl Fn(usize) -> u64) -> Vec<u32> {
        let (mut next, found) =
            (self.len(), self.keys.insert(keys, keys.first().map_or(1, Column::len)));
        if self.keys.len() > next {
            resize_in_huge_pages(&mut self.first_rows, self.keys.len(), 0);
            for (row, &group) in found.iter().enumerate() {
                if group as usize == next {
                    self.first_rows[next] = position(row);
                    next += 1;
                }
            }
            self.make_room();
        }
        found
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

    /// All of `partials`, of which there is at least one.
    pub fn merged(mut partials: impl Iterator<Item = Groups>) -> Groups {
        let mut all = partials.next().expect("a thread takes part");
        partials.for_each(|partial| all.absorb(partial));
        all
    }

    fn absorb(&mut self, other: Groups) {
        if self.absorbed.is_empty() {
            self.absorbed.extend(self.first_rows.iter().copied().zip(0..));
        }
        let places = self.keys.absorb(other.keys);
        resize_in_huge_pages(&mut self.first_rows, self.keys.len(), u64::MAX);
        for (&group, row) in places.iter().zip(other.first_rows) {
            if row < self.first_rows[group as usize] {
                self.first_rows[group as usize] = row;
                self.absorbed.push((row, group));
            }
        }
        self.make_room();
        self.accumulators
            .iter_mut()
            .zip(other.accumulators)
            .for_each(|(own, other)| own.absorb(other, &places));
    }

    pub fn memory(&self) -> usize {
        let accumulators: usize = self.accumulators.iter().map(Accumulator::memory).sum();
        // The position, and the entry that will order the group.
        self.keys.memory() + self.first_rows.len() * 24 + accumulators
    }

    /// The keys and then the aggregates of each group, in the order of their first rows.
    pub fn finish<'a>(self, aggregates: impl Iterator<Item = &'a Aggregate>) -> Result<Batch> {
        self.finish_with_first_rows(aggregates).map(|(groups, _)| groups)
    }

    /// The same, and the positions of those rows.
    pub fn finish_with_first_rows<'a>(
        mut self,
        aggregates: impl Iterator<Item = &'a Aggregate>,
    ) -> Result<(Batch, Vec<u64>)> {
        match self.absorbed.is_empty() {
            true => self.absorbed.extend(self.first_rows.iter().copied().zip(0..)),
            false => self.absorbed.retain(|&(row, group)| self.first_rows[group as usize] == row),
        }
        // Each thread's groups are nearly in order, and this sort merges such runs.
        self.absorbed.sort_by_key(|&(row, _)| row);
        let (first_rows, order): (Vec<u64>, Vec<u32>) = self.absorbed.into_iter().unzip();
        let mut columns = self.keys.into_columns(&order);
        for (mut accumulator, aggregate) in self.accumulators.into_iter().zip(aggregates) {
            columns.push(accumulator.values(aggregate, &order)?);
        }
        Ok((Batch { columns, rows: order.len() }, first_rows))
    }
}
