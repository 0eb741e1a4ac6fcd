//! Functions of dates, timestamps and intervals.
//!
//! A `timestamptz` is read in the zone of the statement's [`Clock`], which an expression keeps.

pub(crate) mod arithmetic;
mod bucket;
pub(super) mod construct;
pub(super) mod difference;
mod format;
mod parse;
mod parts;

use std::borrow::Cow;

use bitsift_value::spelling::Unit;
use bitsift_value::{
    Cell, DataType, Date, Datum, Error, Interval, NANOS_PER_DAY, Result, Value, float_key,
};

use self::arithmetic::giving_interval;
use self::format::Format;
pub(crate) use self::parts::add_interval;
use self::parts::{Part, unit_named};
use super::cast::{cast, convert_in_zone, to_double, zone_between};
use super::functions::{ScalarFunction, function};
use super::grain::Grain;
use super::math::fitting;
use super::round::divide_rounding;
use super::{Call, Expr, RowFunction};
pub(super) use crate::clock::finite;
use crate::clock::{Clock, DAY, SECOND, Zone};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["now", "current_timestamp", "get_current_timestamp"],
        "",
        "When the statement began",
        |call| call.typed(&[], 0).map(|_| now()),
    ),
    function(&["today", "current_date"], "", "The date on which it began", |call| {
        call.typed(&[], 0).and_then(|_| cast(now(), DataType::Date))
    }),
    function(&["date"], "x", "`x::DATE`", |call| {
        let own = call.first_type(|it| it == DataType::Text, timestamp_type(call));
        cast(call.typed(&[own], 0)?.remove(0), DataType::Date)
    }),
    function(&["date_part", "datepart"], "part, x", "`extract(part FROM x)`", |call| {
        extract(Part::named(call.quoted(0)?)?, &without_first(call))
    }),
    function(
        &[
            "year",
            "quarter",
            "month",
            "week",
            "day",
            "hour",
            "minute",
            "second",
            "millisecond",
            "microsecond",
            "decade",
            "century",
            "millennium",
            "era",
            "isoyear",
            "yearweek",
            "weekofyear",
            "dayofmonth",
            "dayofweek",
            "weekday",
            "dow",
            "isodow",
            "dayofyear",
            "doy",
            "epoch",
        ],
        "x",
        "The part of that name",
        |call| extract(Part::named(call.name)?, call),
    ),
    function(
        &["epoch_ms"],
        "x",
        "Milliseconds since 1970, or in an interval. Of a number, the timestamp that it stands for",
        |call| match call.type_at(0).is_number() {
            true => construct::since_1970(call, 1_000_000, DataType::Timestamp),
            false => epoch(call, 1_000_000),
        },
    ),
    function(&["epoch_us"], "x", "Microseconds since 1970, or in an interval", |it| {
        epoch(it, 1000)
    }),
    function(&["epoch_ns"], "x", "Nanoseconds since 1970, or in an interval", |it| epoch(it, 1)),
    function(&["dayname"], "x", "Such as `Monday`", |call| name(call, "%A")),
    function(&["monthname"], "x", "Such as `January`", |call| name(call, "%B")),
    function(
        &["date_trunc", "datetrunc"],
        "unit, x [, zone]",
        "The start of the unit that `x` is in",
        truncate,
    ),
    function(
        &["time_bucket"],
        "width, x [, offset, origin or zone]",
        "The start of the bucket that `x` is in",
        bucket::call,
    ),
    function(&["last_day"], "x", "The last day of the month", last_day),
    function(&["date_add"], "x, interval", "`x + interval`", |call| {
        let [moment, step] = call.exactly("a date or timestamp, and an interval")?;
        super::arithmetic::apply(moment, super::arithmetic::Operator::Add, step)
    }),
    function(
        &["timezone"],
        "zone, x",
        "A `timestamptz` as that zone's clocks show it, or the instant at which they show a `timestamp`",
        at_time_zone,
    ),
    function(&["strftime"], "x, format", "As text in that format", strftime),
    function(
        &["strptime"],
        "text, format",
        "The timestamp that the text spells in that format, or in the first of a list that fits",
        |call| parse::call(call, false),
    ),
    function(&["try_strptime"], "text, format", "The same, or NULL if none fits", |call| {
        parse::call(call, true)
    }),
];

/// The type that a call's moments are taken in: `timestamptz` if any is one, and else `timestamp`.
pub(super) fn timestamp_type(call: &Call) -> DataType {
    let mut types = call.arguments.iter().map(|it| it.data_type);
    types.find(|&it| it == DataType::TimestampTz).unwrap_or(DataType::Timestamp)
}

/// The zone in which values of this type have their days and hours. Only instants have one.
pub(super) fn zone_of(data_type: DataType) -> Zone {
    if data_type == DataType::TimestampTz { Zone::current() } else { Zone::UTC }
}

/// A `constant` that is to be compared with values of `data_type`: as an instant if they are
/// instants, and as a local time if they are local.
pub(super) fn on_same_clock(constant: &Expr, data_type: DataType) -> Result<Cow<'_, Expr>> {
    let own = constant.data_type;
    let to = if data_type == DataType::Date { DataType::Timestamp } else { data_type };
    match zone_between(own, to).filter(|_| own.is_moment() && to.is_moment()) {
        Some(_) => cast(constant.clone(), to).map(Cow::Owned),
        None => Ok(Cow::Borrowed(constant)),
    }
}

/// Whether `constant` is an instant around which local values of `data_type` are out of order, so
/// that only their own instants can be compared with it.
pub(super) fn is_near_clock_change(constant: &Expr, data_type: DataType) -> bool {
    constant.data_type == DataType::TimestampTz
        && matches!(data_type, DataType::Date | DataType::Timestamp)
        && constant.as_constant().is_some_and(|it| Zone::current().changes_near(it.key()))
}

fn now() -> Expr {
    Expr::constant(Datum::Key(Clock::current().nanos()), DataType::TimestampTz)
}

/// A call without its unit or part.
fn without_first<'a>(call: &Call<'a>) -> Call<'a> {
    Call { name: call.name, arguments: call.arguments.iter().skip(1).cloned().collect() }
}

/// The type in which the one argument is taken, if it may also be an interval.
fn interval_or_timestamp(call: &Call) -> DataType {
    call.first_type(|it| it == DataType::Interval, timestamp_type(call))
}

fn extract(part: Part, call: &Call) -> Result<Expr> {
    let own = interval_or_timestamp(call);
    let (arguments, is_interval) = (call.typed(&[own], 0)?, own == DataType::Interval);
    if is_interval && part.of_interval(Interval::default()).is_none() {
        return Err(Error::query(format!("an interval has no {}", part.name())));
    }
    let zone = if part == Part::Epoch { Zone::UTC } else { zone_of(own) };
    let extract = RowFunction::keyed(part.name(), move |cells| {
        let value = match is_interval {
            true => part.of_interval(Interval::of_key(cells[0].key())),
            false => finite(cells[0].key()).map(|nanos| part.of(zone.to_local(nanos))),
        };
        Ok(value.map(|it| if part == Part::Epoch { float_key(to_double(it, 6)) } else { it }))
    });
    let result = if part == Part::Epoch { DataType::Double } else { DataType::BigInt };
    let is_rising = !is_interval && matches!(part, Part::Unit(Unit::Year) | Part::Epoch);
    let grain = part.grain().filter(|_| !is_interval).map(|it| Grain::Counts(it, zone));
    let of_time = match part {
        Part::Unit(unit) if unit.length().nanos > 0 && !is_interval && zone.is_utc() => {
            Some(move |key: i64| Some(parts::of_time(unit, key.rem_euclid(NANOS_PER_DAY))))
        }
        _ => None,
    };
    extract
        .with_narrow_step(of_time)
        .with_grain(grain)
        .in_zone(zone)
        .rising_if(is_rising && zone.keeps_days_in_order())
        .of(result, arguments)
}

/// In units of so many nanoseconds.
fn epoch(call: &Call, unit: i128) -> Result<Expr> {
    let (own, name) = (interval_or_timestamp(call), call.name.to_owned());
    let epoch = RowFunction::keyed(call.name, move |cells| {
        let count = if own == DataType::Interval {
            let interval = Interval::of_key(cells[0].key());
            (interval.total_nanos() - interval.nanos) / unit + interval.nanos / unit
        } else if let Some(nanos) = finite(cells[0].key()) {
            divide_rounding(nanos, unit)
        } else {
            return Ok(None);
        };
        fitting(&name, Some(count), DataType::BigInt)
    });
    epoch.rising_if(own != DataType::Interval).of(DataType::BigInt, call.typed(&[own], 0)?)
}

fn truncate(call: &Call) -> Result<Expr> {
    let (unit, call) = (unit_named(call.quoted(0)?)?, without_first(call));
    let has_zone = call.arguments.len() > 1;
    let own = if has_zone { DataType::TimestampTz } else { interval_or_timestamp(&call) };
    let mut arguments = call.typed(&[own, DataType::Text], 1)?;
    arguments.truncate(1);
    let zone = if has_zone { Zone::named(call.quoted(1)?)? } else { zone_of(own) };
    if own == DataType::Interval {
        return giving_interval(format!("whole {unit:?}s"), arguments, move |it| {
            Some(parts::truncate(unit, Interval::of_key(it[0].key())))
        });
    }
    let start = RowFunction::keyed(format!("start of {unit:?}"), move |it| {
        Ok(Some(finite(it[0].key()).map_or(it[0].key(), |it| parts::start_in(zone, unit, it))))
    });
    let is_rising = match unit {
        Unit::Hour => zone.keeps_hours_in_order(),
        Unit::Minute => zone.is_fixed(),
        _ => unit.length().nanos > 0 || zone.keeps_days_in_order(),
    };
    let grain = Part::Unit(unit).grain().map(|it| Grain::Counts(it, zone));
    let width = Some(unit.length().nanos).filter(|_| zone.is_utc());
    let start = start.with_narrow_step(width.and_then(|it| bucket::narrow_start(it, 0)));
    start.with_grain(grain).in_zone(zone).rising_if(is_rising).of(own, arguments)
}

fn last_day(call: &Call) -> Result<Expr> {
    let local = cast(call.typed(&[timestamp_type(call)], 0)?.remove(0), DataType::Date)?;
    let last = RowFunction::keyed(call.name, |cells| {
        let date = finite(cells[0].key() * DAY).map(|_| Date::of_days(cells[0].key() as i64));
        Ok(date.map(|date| (Date { day: 1, ..date }.plus_months(1).days() - 1).into()))
    });
    last.rising_if(true).of(DataType::Date, vec![local])
}

fn at_time_zone(call: &Call) -> Result<Expr> {
    let from = timestamp_type(call);
    let is_instant = from == DataType::TimestampTz;
    let to = if is_instant { DataType::Timestamp } else { DataType::TimestampTz };
    let arguments = call.typed(&[DataType::Text, from], 0)?;
    if let Some(name @ Cell::Text(_)) = arguments[0].as_constant() {
        return convert_in_zone(arguments[1].clone(), to, false, Zone::named(name.text())?);
    }
    let convert = RowFunction::keyed(call.name, move |cells| {
        let (zone, nanos) = (Zone::named(cells[0].text())?, cells[1].key());
        Ok(Some(if is_instant { zone.to_local(nanos) } else { zone.to_instant(nanos) }))
    });
    convert.of(to, arguments)
}

fn name(call: &Call, written: &str) -> Result<Expr> {
    format(call.typed(&[timestamp_type(call)], 0)?.remove(0), written, false)
}

fn strftime(call: &Call) -> Result<Expr> {
    // As in SQLite, the format may come first.
    let (mut types, at) = ([DataType::Text; 2], usize::from(call.type_at(1).is_moment()));
    types[at] = timestamp_type(call);
    let arguments = call.typed(&types, 0)?;
    match arguments[1 - at].is_null() {
        true => Ok(Expr::null(DataType::Text)),
        false => format(arguments[at].clone(), call.quoted(1 - at)?, true),
    }
}

/// Infinity is spelled out if `spells_infinity`, and NULL otherwise.
fn format(moment: Expr, written: &str, spells_infinity: bool) -> Result<Expr> {
    let (format, zone) = (Format::parse(written)?, zone_of(moment.data_type));
    let zone_name =
        if moment.data_type == DataType::TimestampTz { zone.to_string() } else { String::new() };
    let grain = format.grain().map(|it| Grain::Counts(it, zone));
    let name = if spells_infinity { "strftime" } else { "name" };
    let format = RowFunction::any(format!("{name} {written:?}"), move |cells, output| {
        match finite(cells[0].key()) {
            Some(nanos) => format.write(nanos, zone.offset(nanos), &zone_name, output),
            None if spells_infinity => {
                output.extend(Value::Timestamp(cells[0].key()).to_string().bytes())
            }
            None => return Ok(None),
        }
        Ok(Some(0))
    });
    format.with_grain(grain).in_zone(zone).of(DataType::Text, vec![moment])
}
