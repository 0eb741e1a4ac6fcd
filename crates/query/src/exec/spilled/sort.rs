//! `ORDER BY` beyond memory. The buckets are in order, so each is sorted on its own and none is merged.

use std::ops::Range;

use bitsift_value::{Batch, Result};

use super::buckets::{Keying, Rows};
use super::{Deferred, Spool, places_in};
use crate::exec::sort::sorted_rows;
use crate::plan::SortKey;
use crate::runtime::{Runtime, Stage};

/// What a row takes in a sorter, and in its result.
pub(super) const WORKING_BYTES: u64 = 48;

/// Rows that are neighbours in an order, and that fit in memory.
pub(super) struct Stretch {
    pub rows: Spool,
    /// Whether they all tie, and so are in order as they are.
    pub is_sorted: bool,
}

impl Stretch {
    /// Some `columns` of the rows at some `places`. `keys` are those of the first columns.
    pub fn load(
        &self,
        keys: &[SortKey],
        columns: &[usize],
        places: Range<u64>,
        runtime: &Runtime,
    ) -> Result<Batch> {
        runtime.stats.measure(Stage::Sort, || {
            let all = self.rows.load()?;
            let order = match self.is_sorted {
                true => (places.start as u32..places.end.min(all.rows as u64) as u32).collect(),
                false => sorted_rows(&all.columns[..keys.len()], keys, all.rows, places, runtime)?,
            };
            let columns = columns.iter().map(|&at| all.columns[at].take(&order)).collect();
            Ok(Batch { columns, rows: order.len() })
        })
    }
}

/// Cuts `rows` by their first columns, which are those of `keys`.
pub(super) fn stretches(
    rows: &Rows,
    keys: &[SortKey],
    working_bytes: u64,
    runtime: &Runtime,
) -> Result<Vec<Stretch>> {
    let (keying, mut all) = (Keying::in_order(keys.iter().map(Into::into).collect()), Vec::new());
    for bucket in rows.distribute(&keying, working_bytes, runtime)? {
        match bucket.fits() && !keys.is_empty() {
            true => all.push(Stretch { rows: bucket, is_sorted: false }),
            false => all.extend(bucket.slices(2).map(|rows| Stretch { rows, is_sorted: true })),
        }
    }
    Ok(all)
}

/// Those of `rows` that are at some `places` in the order of `keys`, which read their pipeline.
pub(in crate::exec) fn sort(
    rows: Rows,
    keys: &[SortKey],
    places: Range<u64>,
    runtime: &Runtime,
) -> Result<Deferred> {
    let mut columns = keys.iter().map(|key| key.expr.clone()).collect();
    let outputs = places_in(&mut columns, rows.columns);
    let (mut sorted, mut first) = (Deferred::default(), 0);
    for stretch in stretches(&Rows { columns, ..rows }, keys, WORKING_BYTES, runtime)? {
        let count = stretch.rows.rows();
        let [start, end] = [places.start, places.end].map(|it| it.saturating_sub(first).min(count));
        first += count;
        if start < end {
            let (keys, outputs) = (keys.to_vec(), outputs.clone());
            sorted.push_batch(end - start, move |runtime| {
                stretch.load(&keys, &outputs, start..end, runtime)
            });
        }
    }
    Ok(sorted)
}
