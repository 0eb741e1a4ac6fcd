//! `+ - * /` on dates, timestamps and intervals.

use bitsift_value::spelling::Unit;
use bitsift_value::{Cell, DataType, Error, Interval, Result};

use super::difference::days_and_time;
use super::{DAY, add_interval, finite, zone_of};
use crate::clock::Zone;
use crate::expr::arithmetic::Operator;
use crate::expr::cast::{cast, common_type};
use crate::expr::grain::Grain;
use crate::expr::{self, Expr, RowFunction};

pub(in crate::expr) fn out_of_range() -> Error {
    Error::query("a date or interval is out of range")
}

pub(super) fn in_range(key: Option<i128>) -> Result<Option<i128>> {
    key.map(Some).ok_or_else(out_of_range)
}

/// A function whose result is an interval, or else out of range.
pub(super) fn giving_interval(
    name: impl Into<String>,
    arguments: Vec<Expr>,
    body: impl Fn(&[Cell]) -> Option<Interval> + Send + Sync + 'static,
) -> Result<Expr> {
    RowFunction::keyed(name, move |cells| in_range(body(cells).and_then(Interval::key)))
        .of(DataType::Interval, arguments)
}

/// `INTERVAL (count) unit`. Only seconds and milliseconds keep a fraction.
pub(crate) fn interval_of(count: Expr, unit: Unit) -> Result<Expr> {
    let (length, name) = (unit.length(), format!("{unit:?}s").to_lowercase());
    if count.data_type.scale() != Some(0) && matches!(unit, Unit::Second | Unit::Millisecond) {
        return giving_interval(name, vec![cast(count, DataType::Double)?], move |cells| {
            let micros = whole(cells[0].float() * (length.nanos / 1000) as f64)?;
            Unit::Microsecond.length().times(micros)
        });
    }
    let count = cast(expr::call("trunc", vec![count])?, DataType::BigInt)?;
    giving_interval(name, vec![count], move |cells| length.times(cells[0].key()))
}

pub(super) fn whole(number: f64) -> Option<i128> {
    number.is_finite().then(|| number.round_ties_even() as i128)
}

/// A finite timestamp of this type plus `interval`, whose months and days are those of `zone`.
/// `None` if that is out of range.
#[inline]
pub(in crate::expr) fn add_to(
    nanos: i128,
    data_type: DataType,
    interval: Interval,
    zone: Zone,
) -> Option<i128> {
    let is_any_order_alike = interval.months == 0 || interval.nanos == 0;
    if data_type != DataType::TimestampTz || zone.is_utc() && is_any_order_alike {
        return add_interval(nanos, interval).and_then(finite);
    }
    // As in DuckDB, an instant that goes back takes the interval's time first.
    let goes_back = interval.months < 0 || interval.days < 0 || interval.nanos < 0;
    let (first, last) = if goes_back { (interval.nanos, 0) } else { (0, interval.nanos) };
    let mut instant = finite(nanos + first)?;
    if interval.months != 0 {
        let months = Interval { days: 0, nanos: 0, ..interval };
        instant = zone.to_instant(add_interval(zone.to_local(instant), months)?);
    }
    finite(zone.add_days(instant, interval.days.into()) + last)
}

/// `moment` plus `sign` times an `interval`. Infinity stays what it is.
fn shift(moment: Expr, sign: i128, interval: Expr) -> Result<Expr> {
    let own = if moment.data_type.is_timestamp() { moment.data_type } else { DataType::Timestamp };
    let zone = zone_of(own);
    let shift = RowFunction::keyed(if sign > 0 { "add" } else { "subtract" }, move |cells| {
        let Some(nanos) = finite(cells[0].key()) else { return Ok(Some(cells[0].key())) };
        let interval = Interval::of_key(cells[1].key()).times(sign);
        in_range(interval.and_then(|it| add_to(nanos, own, it, zone)))
    });
    // The last days of a month can all move to one day, and their times then lose their order. So
    // do the times that move into an hour that the clocks skip.
    let constant = interval.as_constant().map(|it| Interval::of_key(it.key()));
    let is_rising = constant.is_some_and(|it| it.months == 0 && (it.days == 0 || zone.is_fixed()));
    let grain =
        constant.filter(|_| is_rising).map(|it| Grain::Adds(sign * it.total_nanos(), Zone::UTC));
    shift
        .with_grain(grain)
        .in_zone(zone)
        .rising_if(is_rising)
        .of(own, vec![cast(moment, own)?, interval])
}

/// Each part is scaled, and hands its fraction down to the next, to a millionth as in DuckDB.
fn scale(interval: Interval, scale: impl Fn(f64) -> f64) -> Option<Interval> {
    let to_millionths = |number: f64| (number * 1e6).round_ties_even() / 1e6;
    let (months, days) = (scale(interval.months as f64), scale(interval.days as f64));
    let more_days = to_millionths(months.fract() * 30.0);
    let seconds = to_millionths((days.fract() + more_days.fract()) * 86_400.0);
    let micros = scale((interval.nanos / 1000) as f64) + seconds % 86_400.0 * 1e6;
    Some(Interval {
        months: whole(months.trunc())?.try_into().ok()?,
        days: whole(days.trunc() + more_days.trunc() + (seconds / 86_400.0).trunc())?
            .try_into()
            .ok()?,
        nanos: whole(micros)?.checked_mul(1000)?,
    })
}

/// `None` if there is no such operation.
pub(in crate::expr) fn apply(left: Expr, operator: Operator, right: Expr) -> Result<Option<Expr>> {
    use DataType::{Date, Double, Interval as Span};
    use Operator::{Add, Divide, Multiply, Subtract};
    let sign = if operator == Subtract { -1 } else { 1 };
    let span = |cell: Cell| Interval::of_key(cell.key());
    let (a, b) = (left.data_type, right.data_type);
    let is_unknown = |side: &Expr| side.is_untyped() && side.is_null();
    Ok(Some(match (a, operator, b) {
        _ if is_unknown(&left) => Expr::null(b),
        _ if is_unknown(&right) => Expr::null(a),
        (_, Add, _) if b.is_moment() && !a.is_moment() => return apply(right, operator, left),
        (_, Multiply, Span) if a.is_number() => return apply(right, operator, left),
        (_, Add | Subtract, Span) if left.is_untyped() => shift(left, sign, right)?,
        (_, Subtract, _) if right.is_untyped() => return apply(left, operator, cast(right, a)?),
        (_, Subtract, _) if left.is_untyped() => return apply(cast(left, b)?, operator, right),
        (Date, Add | Subtract, _) if b.scale() == Some(0) => {
            cast(shift(left, sign, interval_of(right, Unit::Day)?)?, Date)?
        }
        (_, Add | Subtract, Span) if a.is_moment() => shift(left, sign, right)?,
        (Date, Subtract, Date) => {
            RowFunction::keyed("days between", |it| Ok(Some(it[0].key() - it[1].key())))
                .of(DataType::BigInt, vec![left, right])?
        }
        (_, Subtract, _) if a.is_moment() && b.is_moment() => {
            let common = common_type(a, b).unwrap_or(a);
            let zone = zone_of(common);
            let difference = RowFunction::keyed("difference", move |it| {
                let between = || days_and_time(zone, finite(it[1].key())?, finite(it[0].key())?);
                in_range(between().and_then(Interval::key))
            });
            difference.in_zone(zone).of(Span, vec![cast(left, common)?, cast(right, common)?])?
        }
        (Span, Add | Subtract, Span) => {
            giving_interval(operator.symbol().trim(), vec![left, right], move |it| {
                span(it[0]).plus(span(it[1]).times(sign)?)
            })?
        }
        (Span, Multiply, _) if b.scale() == Some(0) => {
            giving_interval("multiply", vec![left, right], move |it| {
                span(it[0]).times(it[1].key())
            })?
        }
        (Span, Multiply | Divide, _) if b.is_number() => giving_interval(
            operator.symbol().trim(),
            vec![left, cast(right, Double)?],
            move |it| {
                let by = it[1].float();
                scale(span(it[0]), |part| if operator == Divide { part / by } else { part * by })
            },
        )?,
        _ => return Ok(None),
    }))
}

/// An interval as the exact numbers that add up: its months, days and nanoseconds. If it is to be
/// told from others only by its `length`, that is all in the last.
pub(crate) fn addends(interval: &Expr, by_length: bool) -> Result<Vec<Expr>> {
    let addend = |at: usize| {
        let part = RowFunction::keyed(format!("addend {at} {by_length}"), move |cells| {
            let it = Interval::of_key(cells[0].key());
            let parts = [it.months.into(), it.days.into(), it.nanos];
            Ok(Some(if by_length { [0, 0, it.total_nanos()][at] } else { parts[at] }))
        });
        part.of(DataType::exact(0), vec![interval.clone()])
    };
    (0..3).map(addend).collect()
}

/// The interval from the `sums` of [`addends`]; or their mean, to the microsecond.
pub(crate) fn of_addends(mut sums: Vec<Expr>, count: Option<Expr>) -> Result<Expr> {
    sums.extend(count);
    giving_interval("interval", sums, |cells| {
        let count = cells.get(3).map_or(1, |count| count.key());
        let days = cells[1].key() + cells[0].key() % count * 30;
        let nanos = cells[2].key() + days % count * DAY;
        Some(Interval {
            months: (cells[0].key() / count).try_into().ok()?,
            days: (days / count).try_into().ok()?,
            nanos: if count == 1 { nanos } else { nanos / count / 1000 * 1000 },
        })
    })
}
