//! Tells by the first sort key alone that most rows cannot be among the first few.

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Datum};

use crate::plan::SortKey;

/// A *word* for each of `values`. One that sorts before another under `key`, or with it, has no greater word.
pub(crate) fn words(values: &Column, key: &SortKey) -> Option<Vec<i64>> {
    let keys = values.narrow().filter(|_| values.data_type != DataType::Interval)?;
    // The key of -0.0 is just below that of 0.0, with which it ties.
    let flip = -i64::from(key.descending);
    let mut words = kernel::map(keys, move |key| (key + i64::from(key == -1)) ^ flip);
    let of_null = if key.nulls_first { i64::MIN } else { i64::MAX };
    kernel::fill_marked(&mut words, values.nulls(), of_null);
    Some(words)
}

/// Those of `rows`, which have these `values` under `key`, that may be among the first `wanted` and are not
/// behind `cutoff`.
pub(crate) fn rows_that_can_place(
    (rows, values): (&[u32], &Column),
    key: &SortKey,
    cutoff: Option<&Datum>,
    wanted: u64,
) -> Vec<u32> {
    let Some(own) = words(values, key) else {
        return kernel::keep(rows, |at| !is_behind(values.cell(at), cutoff, key));
    };
    let cutoff =
        cutoff.and_then(|it| words(&Column::repeated(values.data_type, it.cell(), 1), key));
    let mut last = cutoff.map_or(i64::MAX, |it| it[0]);
    if kernel::bounds(&own).is_none_or(|(least, _)| least > last) {
        return Vec::new();
    }
    if wanted < rows.len() as u64 / 4 {
        let mut ahead = kernel::keep(&own, |at| own[at] <= last);
        if ahead.len() as u64 > wanted {
            last = *ahead.select_nth_unstable(wanted.saturating_sub(1) as usize).1;
        }
    }
    kernel::keep(rows, |at| own[at] <= last)
}

/// Whether `value` sorts after `cutoff`.
#[inline]
fn is_behind(value: Cell, cutoff: Option<&Datum>, key: &SortKey) -> bool {
    match (value.canonical(key.expr.data_type), cutoff.map(Datum::cell)) {
        (_, None) | (Cell::Null, Some(Cell::Null)) => false,
        (Cell::Null, _) => !key.nulls_first,
        (_, Some(Cell::Null)) => key.nulls_first,
        (value, Some(cutoff)) if key.descending => value < cutoff,
        (value, Some(cutoff)) => value > cutoff,
    }
}
