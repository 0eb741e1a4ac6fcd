//! The rows of a window in order, and the frame that each of them has.

use std::ops::Range;

use bitsift_value::{Cell, Column, Result};

use crate::plan::{Bound, Frame, FrameUnit, SortKey};

/// Rows are numbered in the window's order.
pub(super) struct Layout<'a> {
    pub order: &'a [SortKey],
    /// Where each partition starts, and last the number of rows.
    pub partitions: Vec<u32>,
    /// The same for runs of peers.
    pub peers: Vec<u32>,
}

/// A row, and what it is in.
#[derive(Clone)]
pub(super) struct Place {
    pub row: u32,
    pub partition: Range<u32>,
    pub peers: Range<u32>,
    /// The number of its run of peers, and those of its partition's runs.
    pub run: usize,
    pub runs: Range<usize>,
}

/// Marks each row of `column` whose value is not that of the row before.
pub(super) fn mark_changes(column: &Column, marks: &mut [bool]) {
    let marks = marks.iter_mut().skip(1);
    match column.narrow().filter(|_| !column.has_nulls() && !column.data_type.has_equal_keys()) {
        Some(keys) => {
            marks.zip(keys.windows(2)).for_each(|(mark, pair)| *mark |= pair[0] != pair[1])
        }
        None => {
            let mut cells = column.cells().map(|it| it.canonical(column.data_type));
            let mut last = cells.next().unwrap_or(Cell::Null);
            marks
                .zip(cells)
                .for_each(|(mark, cell)| *mark |= std::mem::replace(&mut last, cell) != cell);
        }
    }
}

impl Layout<'_> {
    /// The `value` of each row's place.
    #[inline]
    pub fn map<T>(&self, value: impl Fn(Place) -> T) -> Vec<T> {
        let (mut values, mut runs) =
            (Vec::with_capacity(self.peers[self.peers.len() - 1] as usize), 0..0);
        for ends in self.partitions.windows(2) {
            runs = runs.end
                ..runs.end + self.peers[runs.end..].iter().take_while(|&&it| it < ends[1]).count();
            for run in runs.clone() {
                let peers = self.peers[run]..self.peers[run + 1];
                for row in peers.clone() {
                    let (partition, peers, runs) = (ends[0]..ends[1], peers.clone(), runs.clone());
                    values.push(value(Place { row, partition, peers, run, runs }));
                }
            }
        }
        values
    }

    /// Each row's frame. `values` computes an expression for all rows.
    pub fn frames(
        &self,
        frame: &Frame,
        values: &dyn Fn(&crate::expr::Expr) -> Result<Column>,
    ) -> Result<Vec<Range<u32>>> {
        let edges = |bound: &Bound, is_end: bool| -> Result<Vec<u32>> {
            let step = i64::from(is_end);
            Ok(match (bound, frame.unit) {
                (Bound::Unbounded, _) => {
                    self.map(|it| if is_end { it.partition.end } else { it.partition.start })
                }
                (Bound::Offset(offset), FrameUnit::Rows) => {
                    let edge = |it: Place| {
                        offset
                            .saturating_add(i64::from(it.row) + step)
                            .clamp(it.partition.start.into(), it.partition.end.into())
                    };
                    self.map(|it| edge(it) as u32)
                }
                (Bound::Offset(offset), FrameUnit::Peers) => {
                    let run = |it: Place| {
                        offset
                            .saturating_add(it.run as i64 + step)
                            .clamp(it.runs.start as i64, it.runs.end as i64)
                    };
                    self.map(|it| self.peers[run(it) as usize])
                }
                (Bound::Value { key, edge }, _) => {
                    let (keys, edges) = (values(key)?, values(edge)?);
                    self.map(|it| self.reach(&it, &keys, edges.cell(it.row as usize), is_end))
                }
            })
        };
        Ok(edges(&frame.start, false)?
            .into_iter()
            .zip(edges(&frame.end, true)?)
            .map(|(start, end)| start..end.max(start))
            .collect())
    }

    /// The first row of the partition whose key is at `edge` or beyond; or, for an end, beyond.
    fn reach(&self, place: &Place, keys: &Column, edge: Cell, is_end: bool) -> u32 {
        if edge == Cell::Null {
            return if is_end { place.peers.end } else { place.peers.start };
        }
        let (SortKey { descending, nulls_first, .. }, edge) =
            (&self.order[0], edge.canonical(keys.data_type));
        let is_before = |row: u32| match keys.cell(row as usize).canonical(keys.data_type) {
            Cell::Null => *nulls_first,
            key if key == edge => is_end,
            key => (key < edge) != *descending,
        };
        let Range { mut start, mut end } = place.partition;
        while start < end {
            let middle = start.midpoint(end);
            if is_before(middle) { start = middle + 1 } else { end = middle }
        }
        start
    }
}
