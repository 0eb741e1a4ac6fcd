//! Dates, timestamps and intervals from numbers.

use bitsift_value::spelling::Unit;
use bitsift_value::{Cell, DataType, Date, ENDLESS_DAYS, Error, Result};

use super::arithmetic::{in_range, interval_of, whole};
use super::{DAY, SECOND, finite};
use crate::clock::Zone;
use crate::expr::functions::{ScalarFunction, function};
use crate::expr::{Call, Expr, RowFunction};

const INTEGER: DataType = DataType::BigInt;
/// From the year to the seconds, and a zone.
const FIELDS: [DataType; 7] =
    [INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, DataType::Double, DataType::Text];

pub(in crate::expr) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["make_date"],
        "year, month, day",
        "That date. One number is days since 1970",
        |call| {
            if call.arguments.len() == 1 {
                return since_1970(call, DAY, DataType::Date);
            }
            RowFunction::keyed(call.name, |it| {
                Ok(Some(days(it[0].key(), it[1].key(), it[2].key())?))
            })
            .of(DataType::Date, call.typed(&FIELDS[..3], 0)?)
        },
    ),
    function(
        &["make_timestamp"],
        "year, month, day, hour, minute, seconds",
        "That timestamp. One number is microseconds since 1970",
        |call| match call.arguments.len() {
            1 => since_1970(call, 1000, DataType::Timestamp),
            _ => RowFunction::keyed(call.name, |it| Ok(Some(local(it[0].key(), &it[1..])?)))
                .of(DataType::Timestamp, call.typed(&FIELDS[..6], 0)?),
        },
    ),
    function(
        &["make_timestamptz"],
        "year, month, day, hour, minute, seconds [, zone]",
        "The same as an instant",
        instant,
    ),
    function(
        &["to_timestamp"],
        "seconds",
        "The instant so many seconds after the start of 1970",
        |call| {
            let instant = RowFunction::keyed(call.name, |cells| {
                let micros = whole(cells[0].float() * 1e6);
                in_range(micros.and_then(|it| it.checked_mul(1000)).and_then(finite))
            });
            instant.rising_if(true).of(DataType::TimestampTz, call.typed(&[DataType::Double], 0)?)
        },
    ),
    function(
        &[
            "to_days",
            "to_hours",
            "to_minutes",
            "to_seconds",
            "to_milliseconds",
            "to_microseconds",
            "to_weeks",
            "to_months",
            "to_quarters",
            "to_years",
            "to_decades",
            "to_centuries",
            "to_millennia",
        ],
        "count",
        "An interval of so many of that unit",
        |call| {
            let unit = super::unit_named(&call.name["to_".len()..])?;
            let has_fraction = matches!(unit, Unit::Second | Unit::Millisecond)
                && call.type_at(0).scale() != Some(0);
            let own = if has_fraction { DataType::Double } else { INTEGER };
            interval_of(call.typed(&[own], 0)?.remove(0), unit)
        },
    ),
];

/// The moment that is so many units, each of so many nanoseconds, after the start of 1970.
pub(super) fn since_1970(call: &Call, unit: i128, to: DataType) -> Result<Expr> {
    let moment = RowFunction::keyed(call.name, move |cells| {
        let nanos = finite(cells[0].key() * unit);
        in_range(nanos.map(|nanos| if to == DataType::Date { cells[0].key() } else { nanos }))
    });
    moment.rising_if(true).of(to, call.typed(&[INTEGER], 0)?)
}

fn instant(call: &Call) -> Result<Expr> {
    if call.arguments.len() == 1 {
        return since_1970(call, 1000, DataType::TimestampTz);
    }
    let usual = Zone::current();
    let instant = RowFunction::keyed(call.name, move |cells| {
        let zone = cells.get(6).map_or(Ok(usual), |name| Zone::named(name.text()))?;
        // Only here, DuckDB takes -1 for the year before 1.
        let year = cells[0].key() + i128::from(cells[0].key() < 0);
        Ok(Some(zone.to_instant(local(year, &cells[1..])?)))
    });
    instant.in_zone(usual).of(DataType::TimestampTz, call.typed(&FIELDS, 1)?)
}

/// Since 1970.
fn days(year: i128, month: i128, day: i128) -> Result<i128> {
    let date = || {
        let year = i32::try_from(year).ok()?.into();
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?)
    };
    let days = date().map(Date::days).filter(|days| days.abs() < ENDLESS_DAYS - 2);
    days.map(i128::from)
        .ok_or_else(|| Error::query(format!("there is no date {year}-{month}-{day}")))
}

/// The `fields` go from the month to the seconds. A minute may have a leap second,
/// and a day may end at 24:00.
fn local(year: i128, fields: &[Cell]) -> Result<i128> {
    let (hour, minute, seconds) = (fields[2].key(), fields[3].key(), fields[4].float());
    let is_in_range = hour >= 0 && (0..60).contains(&minute) && (0.0..61.0).contains(&seconds);
    let time = is_in_range.then(|| {
        let micros = seconds.trunc() * 1e6 + (seconds.fract() * 1e6).round();
        (hour * 60 + minute) * 60 * SECOND + micros as i128 * 1000
    });
    let time = (time.filter(|&time| time <= DAY))
        .ok_or_else(|| Error::query(format!("there is no time {hour}:{minute}:{seconds}")))?;
    Ok(days(year, fields[0].key(), fields[1].key())? * DAY + time)
}
