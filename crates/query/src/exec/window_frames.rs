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

impl Layout<'_> {
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let mut next_run = 0;
        self.partitions.windows(2).flat_map(move |ends| {
            let runs = next_run
                ..next_run + self.peers[next_run..].partition_point(|&start| start < ends[1]);
            next_run = runs.end;
            runs.clone().flat_map(move |run| {
                let (peers, runs) = (self.peers[run]..self.peers[run + 1], runs.clone());
                peers.clone().map(move |row| Place {
                    row,
                    partition: ends[0]..ends[1],
                    peers: peers.clone(),
                    run,
                    runs: runs.clone(),
                })
            })
        })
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
                (Bound::Unbounded, _) => self
                    .places()
                    .map(|it| if is_end { it.partition.end } else { it.partition.start })
                    .collect(),
                (Bound::Offset(offset), FrameUnit::Rows) => {
                    let edge = |it: Place| {
                        offset
                            .saturating_add(i64::from(it.row) + step)
                            .clamp(it.partition.start.into(), it.partition.end.into())
                    };
                    self.places().map(|it| edge(it) as u32).collect()
                }
                (Bound::Offset(offset), FrameUnit::Peers) => {
                    let run = |it: Place| {
                        offset
                            .saturating_add(it.run as i64 + step)
                            .clamp(it.runs.start as i64, it.runs.end as i64)
                    };
                    self.places().map(|it| self.peers[run(it) as usize]).collect()
                }
                (Bound::Value { key, edge }, _) => {
                    let (keys, edges) = (values(key)?, values(edge)?);
                    self.places()
                        .map(|it| self.reach(&it, &keys, edges.cell(it.row as usize), is_end))
                        .collect()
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
