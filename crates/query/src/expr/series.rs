//! Lists of evenly spaced numbers or timestamps.

use std::cmp::Ordering;

use bitsift_value::{Cell, DataType, Error, Interval, Result, sort_key};

use super::functions::{ScalarFunction, function};
use super::lists::list_type;
use super::time::arithmetic::{add_to, out_of_range};
use super::time::{self, finite};
use super::{Call, Expr, RowFunction};

const MOST_ELEMENTS: usize = 10_000_000;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["generate_series"],
        "[start,] end [, step]",
        "The whole numbers from `start` or 0 up to `end`; or timestamps, with an interval as the step",
        |call| series(call, true),
    ),
    function(&["range"], "[start,] end [, step]", "The same without `end` itself", |call| {
        series(call, false)
    }),
];

fn series(call: &Call, has_end: bool) -> Result<Expr> {
    if call
        .arguments
        .iter()
        .any(|it| it.data_type.is_moment() || it.data_type == DataType::Interval)
    {
        return timestamps(call, has_end);
    }
    let numbers = RowFunction::any(call.name, move |cells, output| {
        let (start, end) = match cells {
            [start, end, ..] => (start.key(), end.key()),
            _ => (0, cells[0].key()),
        };
        let step = cells.get(2).map_or(1, |step| step.key());
        write(start, (end, has_end), step.cmp(&0), |it| Some(it + step), output)
    });
    numbers.of(list_type(DataType::BigInt)?, call.typed(&[DataType::BigInt; 3], 2)?)
}

fn timestamps(call: &Call, has_end: bool) -> Result<Expr> {
    let own = time::timestamp_type(call);
    let zone = time::zone_of(own);
    let series = RowFunction::any(call.name, move |cells, output| {
        let ends = finite(cells[0].key()).zip(finite(cells[1].key()));
        let (start, end) = ends.ok_or_else(|| Error::query("a series cannot reach infinity"))?;
        let step = Interval::of_key(cells[2].key());
        let parts = [step.months.into(), step.days.into(), step.nanos];
        if parts.iter().any(|&it| it < 0) && parts.iter().any(|&it| it > 0) {
            return Err(Error::query("the step of a series goes both forwards and backwards"));
        }
        let next = |moment| add_to(moment, own, step, zone);
        write(start, (end, has_end), step.total_nanos().cmp(&0), next, output)
    });
    series.in_zone(zone).of(list_type(own)?, call.typed(&[own, own, DataType::Interval], 0)?)
}

/// `direction` is how the `next` value compares with the one before it.
fn write(
    mut value: i128,
    (end, has_end): (i128, bool),
    direction: Ordering,
    next: impl Fn(i128) -> Option<i128>,
    output: &mut Vec<u8>,
) -> Result<Option<i128>> {
    for _ in 0..=MOST_ELEMENTS {
        if direction.is_eq() || end.cmp(&value) != direction && !(has_end && value == end) {
            return Ok(Some(0));
        }
        sort_key::write_element(Cell::Key(value), output);
        value = next(value).ok_or_else(out_of_range)?;
    }
    Err(Error::query(format!("a series has over {MOST_ELEMENTS} elements")))
}
