//! The parts of a moment, which is given in nanoseconds since 1970, and of an interval.

use bitsift_value::spelling::Unit;
use bitsift_value::{Date, Error, Interval, Result, excerpt, iso_week, weekday};

use super::{DAY, SECOND};
use crate::clock::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Unit(Unit),
    Dow,
    IsoDow,
    Doy,
    IsoYear,
    YearWeek,
    Era,
    Epoch,
}

/// Days since 1970, and nanoseconds since midnight.
pub(super) fn split(nanos: i128) -> (i64, i64) {
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(DAY as i64), nanos.rem_euclid(DAY as i64)),
        Err(_) => (nanos.div_euclid(DAY) as i64, nanos.rem_euclid(DAY) as i64),
    }
}

/// Months are added first, and give the last day of a month that is too short.
pub(crate) fn add_interval(nanos: i128, interval: Interval) -> Option<i128> {
    let mut days = i128::from(interval.days);
    if interval.months != 0 {
        let (start, months) = (split(nanos).0, i32::try_from(interval.months).ok()?);
        days += i128::from(Date::of_days(start).plus_months(months.into()).days() - start);
    }
    (nanos + days * DAY).checked_add(interval.nanos)
}

/// How many units of so many `months` lie between the year 0 and `date`. Decades and longer ones
/// count towards that year from both sides, as in DuckDB.
fn count_of_months(date: Date, months: i64) -> i64 {
    if months > 12 { date.year / (months / 12) } else { date.months().div_euclid(months) }
}

/// The start of the `unit` that `nanos` is in. Weeks start on Monday.
fn start_of(unit: Unit, nanos: i128) -> i128 {
    let ((days, time), length) = (split(nanos), unit.length());
    let first_day = match unit {
        Unit::Week => days - weekday(days),
        Unit::Day => days,
        _ if length.months == 0 => return nanos - i128::from(time % length.nanos as i64),
        _ => {
            let months = count_of_months(Date::of_days(days), length.months) * length.months;
            Date { year: 0, month: 1, day: 1 }.plus_months(months).days()
        }
    };
    i128::from(first_day) * DAY
}

/// The same for an instant in a zone. As in DuckDB, an hour that the clocks show twice starts at
/// the second time, while a minute keeps its offset.
#[inline]
pub(super) fn start_in(zone: Zone, unit: Unit, instant: i128) -> i128 {
    if zone.is_utc() {
        return start_of(unit, instant);
    }
    let local = zone.to_local(instant);
    match unit {
        Unit::Minute | Unit::Second | Unit::Millisecond | Unit::Microsecond => {
            instant - (local - start_of(unit, local))
        }
        _ => zone.to_instant(start_of(unit, local)),
    }
}

/// `interval` without what is smaller than `unit`.
pub(super) fn truncate(unit: Unit, interval: Interval) -> Interval {
    let Interval { months, days, nanos } = interval;
    match unit.length() {
        Interval { months: 0, days: 0, nanos: step } => {
            Interval { nanos: nanos / step * step, ..interval }
        }
        Interval { months: 0, days: step, .. } => {
            Interval { months, days: days / step * step, nanos: 0 }
        }
        Interval { months: step, .. } => {
            Interval { months: months / step * step, days: 0, nanos: 0 }
        }
    }
}

/// How many starts of `unit` lie between two moments; for weeks, how many whole ones.
pub(super) fn crossings(unit: Unit, from: i128, to: i128) -> i128 {
    let length = unit.length();
    let count = |nanos: i128| match length.months {
        0 => nanos.div_euclid(length.total_nanos()),
        months => count_of_months(Date::of_days(split(nanos).0), months).into(),
    };
    if unit == Unit::Week { crossings(Unit::Day, from, to) / 7 } else { count(to) - count(from) }
}

pub(super) fn unit_named(name: &str) -> Result<Unit> {
    match Part::named(name)? {
        Part::Unit(unit) => Ok(unit),
        _ => Err(Error::query(format!(
            "'{}' is no unit of time, as day and month are",
            excerpt(name)
        ))),
    }
}

impl Part {
    pub fn named(name: &str) -> Result<Part> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "dow" | "dayofweek" | "weekday" => Part::Dow,
            "isodow" => Part::IsoDow,
            "doy" | "dayofyear" => Part::Doy,
            "isoyear" => Part::IsoYear,
            "yearweek" => Part::YearWeek,
            "era" => Part::Era,
            "epoch" => Part::Epoch,
            _ if let Some(unit) = Unit::named(name) => Part::Unit(unit),
            _ => return Err(Error::unsupported(format!("the date part '{}'", excerpt(name)))),
        })
    }

    /// Its name as a function.
    pub fn name(self) -> String {
        if let Part::Unit(unit) = self { format!("{unit:?}") } else { format!("{self:?}") }
            .to_lowercase()
    }

    /// The nanoseconds within which it stays the same, if they are a second or more.
    pub fn grain(self) -> Option<i64> {
        match self {
            Part::Epoch => None,
            Part::Unit(unit) if unit.length().nanos > 0 => {
                Some(unit.length().nanos).filter(|&it| it >= SECOND).map(|it| it as i64)
            }
            _ => Some(DAY as i64),
        }
    }

    /// For the epoch, in microseconds.
    pub fn of(self, nanos: i128) -> i128 {
        let (days, time) = split(nanos);
        let date = || Date::of_days(days);
        // The first century starts with the year 1, and the one before it is -1.
        let ordinal = |years: i64| match date().year {
            year @ 1.. => (year - 1) / years + 1,
            year => year / years - 1,
        };
        i128::from(match self {
            Part::Unit(Unit::Millennium) => ordinal(1000),
            Part::Unit(Unit::Century) => ordinal(100),
            Part::Unit(Unit::Decade) => date().year / 10,
            Part::Unit(Unit::Year) => date().year,
            Part::Unit(Unit::Quarter) => date().month.div_ceil(3).into(),
            Part::Unit(Unit::Month) => date().month.into(),
            Part::Unit(Unit::Week) => iso_week(days).1,
            Part::Unit(Unit::Day) => date().day.into(),
            Part::Unit(unit) => of_time(unit, time),
            Part::Doy => date().day_of_year(),
            Part::Dow => (weekday(days) + 1) % 7,
            Part::IsoDow => weekday(days) + 1,
            Part::IsoYear => iso_week(days).0,
            Part::YearWeek => match iso_week(days) {
                (year @ 1.., week) => 100 * year + week,
                (year, week) => 100 * year - week,
            },
            Part::Era => (date().year > 0).into(),
            Part::Epoch => return nanos / 1000,
        })
    }

    /// `None` if an interval has no such part.
    pub fn of_interval(self, interval: Interval) -> Option<i128> {
        let (Interval { months, days, nanos }, hour) = (interval, 3600 * SECOND);
        Some(i128::from(match self {
            // Here a year has 365.25 days.
            Part::Epoch => {
                return Some(
                    (interval.total_nanos() + i128::from(months / 12) * 126 * hour) / 1000,
                );
            }
            Part::Unit(Unit::Quarter) => months % 12 / 3 + 1,
            Part::Unit(Unit::Month) => months % 12,
            Part::Unit(Unit::Day) => days,
            Part::Unit(Unit::Hour) => return Some(nanos / hour),
            Part::Unit(unit) if unit.length().months > 0 => months / unit.length().months,
            Part::Unit(unit) if unit != Unit::Week => of_time(unit, (nanos % hour) as i64),
            _ => return None,
        }))
    }
}

#[inline(always)]
pub(super) fn of_time(unit: Unit, time: i64) -> i64 {
    let (second, minute) = (SECOND as i64, 60 * SECOND as i64);
    match unit {
        Unit::Hour => time / (60 * minute),
        Unit::Minute => time / minute % 60,
        Unit::Second => time % minute / second,
        Unit::Millisecond => time % minute / 1_000_000,
        _ => time % minute / 1000,
    }
}
