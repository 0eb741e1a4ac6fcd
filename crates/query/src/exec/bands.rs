//! Joins with no equality. The held rows are sorted by one side of an inequality, and each streamed row is
//! paired only with the *band* of them that all the inequalities leave. Those are still tested on each pair.

use std::ops::Range;

use bitsift_value::{Batch, Cell, Column};

use super::chunk::Chunk;
use super::join_filter::JoinFilter;
use crate::expr::conjuncts;
use crate::expr::{Comparison, EqualRange, Expr, Function, Ranges, evaluate};
use crate::keys::Keys;
use crate::runtime::{self, Budget, Runtime};

pub(super) struct Bands {
    /// The held rows that can match.
    pub rows: Vec<u32>,
    pub limits: Vec<Limit>,
}

/// An inequality between the sides.
pub(super) struct Limit {
    pub streamed: Expr,
    /// Whether the held value is the lower.
    is_floor: bool,
    /// For each of the rows, the [`rank`] of the least floor from there on, or of the greatest ceiling up
    /// to there. So they never fall.
    reach: Vec<i64>,
    /// The streamed values that some held row lets pass.
    hull: Ranges,
}

/// A number that never falls as the value rises.
fn rank(cell: Cell, column: &Column) -> i64 {
    cell.canonical(column.data_type).key().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Bands {
    /// For the first `count` of the `held` rows, if `conditions` have inequalities. `place` tells where a
    /// column is in those rows.
    pub fn new(
        conditions: &[Expr],
        (mut held, count): (&Batch, usize),
        place: &dyn Fn(usize) -> Option<usize>,
        runtime: &Runtime,
    ) -> Option<Bands> {
        let (mut rows, mut found) = (Vec::from_iter(0..count as u32), Vec::new());
        for condition in conditions.iter().flat_map(conjuncts).filter(|it| !it.is_volatile()) {
            let Some((&Function::Compare(comparison), [a, b])) = condition.as_call() else {
                continue;
            };
            for (own, comparison, streamed) in [(a, comparison, b), (b, comparison.mirrored(), a)] {
                let is_floor = matches!(comparison, Comparison::Less | Comparison::AtMost);
                let is_across = !own.reads_any(&|id| place(id).is_none())
                    && !streamed.reads_any(&|id| place(id).is_some());
                let is_ordered =
                    is_floor || matches!(comparison, Comparison::Greater | Comparison::AtLeast);
                if !is_across || !is_ordered || own.data_type.has_bytes() || own.has_subquery() {
                    continue;
                }
                // It may fail for a row that another condition rules out.
                let own = own.map_columns(&|id| place(id).unwrap_or_default());
                let values = evaluate(&own, &mut held, &rows).ok();
                found
                    .extend(values.map(|it| (it, is_floor, streamed.without_plain_cast().clone())));
            }
        }
        rows.retain(|&row| found.iter().all(|it| !it.0.is_null(row as usize)));
        let first = &found.first()?.0;
        let mut ranked =
            Vec::from_iter(rows.iter().map(|&row| (rank(first.cell(row as usize), first), row)));
        // The join's next check then fails too.
        runtime::sort(&mut ranked, Ord::cmp, runtime).ok()?;
        rows.iter_mut().zip(ranked).for_each(|(row, ranked)| *row = ranked.1);
        let limit = |(values, is_floor, streamed): (Column, bool, Expr)| {
            let values = values.take(&rows);
            let mut reach: Vec<i64> = values.cells().map(|it| rank(it, &values)).collect();
            let (comparison, furthest) = if is_floor {
                (1..reach.len()).rev().for_each(|at| reach[at - 1] = reach[at - 1].min(reach[at]));
                (Comparison::AtLeast, values.cells().min())
            } else {
                (1..reach.len()).for_each(|at| reach[at] = reach[at].max(reach[at - 1]));
                (Comparison::AtMost, values.cells().max())
            };
            let hull = furthest.map(|it| {
                Ranges::compared(comparison, EqualRange::at(it.into(), values.data_type))
            });
            Limit { streamed, is_floor, reach, hull: hull.unwrap_or_default() }
        };
        Some(Bands { limits: found.into_iter().map(limit).collect(), rows })
    }

    pub fn memory(&self) -> usize {
        self.rows.len() * (size_of::<u32>() + self.limits.len() * size_of::<i64>())
    }

    /// For each streamed column that it limits, the filter that drops the values outside all bands.
    pub fn filters(&self, budget: &Budget) -> Vec<JoinFilter> {
        let filter = |(at, limit): (usize, &Limit)| {
            let is_alike = |other: &&Limit| other.streamed == limit.streamed;
            let column = limit
                .streamed
                .as_column()
                .filter(|_| !self.limits[..at].iter().any(|it| is_alike(&it)))?;
            let hull =
                Ranges::intersection(self.limits.iter().filter(is_alike).map(|it| it.hull.clone()));
            let keys = Keys::of_ranges(hull, self.rows.len(), budget.claim());
            Some(JoinFilter::new(keys, column, limit.streamed.data_type, false))
        };
        self.limits.iter().enumerate().filter_map(filter).collect()
    }

    /// For each row of `chunk`, the places of its band in [`rows`](Self::rows).
    pub fn find(&self, chunk: &mut Chunk) -> Vec<Range<usize>> {
        let (mut bands, all) =
            (vec![0..self.rows.len(); chunk.rows], Vec::from_iter(0..chunk.rows as u32));
        for Limit { streamed, is_floor, reach, .. } in &self.limits {
            // If it fails, the pairs that get as far as its condition will tell.
            let Ok(values) = evaluate(streamed, chunk, &all) else { continue };
            for (band, cell) in bands.iter_mut().zip(values.cells()) {
                let (own, within) = (rank(cell, &values), &reach[band.clone()]);
                match (cell, is_floor) {
                    (Cell::Null, _) => band.end = band.start,
                    (_, true) => band.end = band.start + within.partition_point(|&it| it <= own),
                    (_, false) => band.start += within.partition_point(|&it| it < own),
                }
            }
        }
        bands
    }
}
