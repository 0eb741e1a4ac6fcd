//! The parts of a moment, which is given in nanoseconds since 1970.

use chrono::{Datelike, Months};

use super::{DAY, SECOND};
use crate::error::excerpt;
use crate::spelling::civil_date;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Dow,
    IsoDow,
    Doy,
    IsoYear,
    Epoch,
}

/// Days since 1970, and nanoseconds since midnight.
fn split(nanos: i128) -> (i64, i64) {
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(DAY as i64), nanos.rem_euclid(DAY as i64)),
        Err(_) => (nanos.div_euclid(DAY) as i64, nanos.rem_euclid(DAY) as i64),
    }
}

/// Months since the start of the year 0.
fn month_number(nanos: i128) -> i128 {
    let (date, more_years) = civil_date(split(nanos).0);
    (12 * (i64::from(date.year()) + more_years) + i64::from(date.month0())).into()
}

/// The same day and time, or the last day of a shorter month.
pub(super) fn add_months(nanos: i128, months: i128) -> Option<i128> {
    if months == 0 {
        return Some(nanos);
    }
    let (date, (cycles, months)) =
        (civil_date(split(nanos).0).0, (months.div_euclid(4800), months.rem_euclid(4800)));
    let days = (date.checked_add_months(Months::new(months as u32))? - date).num_days();
    cycles.checked_mul(146_097 * DAY)?.checked_add(nanos + i128::from(days) * DAY)
}

impl Part {
    pub fn named(name: &str) -> Result<Part> {
        let name = name.to_ascii_lowercase();
        Ok(match name.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&name) {
            "decade" => Part::Decade,
            "year" | "yr" | "y" => Part::Year,
            "quarter" => Part::Quarter,
            "month" | "mon" => Part::Month,
            "week" | "weekofyear" | "w" => Part::Week,
            "day" | "dayofmonth" | "d" => Part::Day,
            "hour" | "hr" | "h" => Part::Hour,
            "minute" | "min" | "m" => Part::Minute,
            "second" | "sec" | "s" => Part::Second,
            "millisecond" | "ms" => Part::Millisecond,
            "microsecond" | "us" => Part::Microsecond,
            "dow" | "dayofweek" | "weekday" => Part::Dow,
            "isodow" => Part::IsoDow,
            "doy" | "dayofyear" => Part::Doy,
            "isoyear" => Part::IsoYear,
            "epoch" => Part::Epoch,
            _ => return Err(Error::Unsupported(format!("the date part '{}'", excerpt(&name)))),
        })
    }

    /// Its length in months, or else in nanoseconds; nothing if it is no unit.
    pub fn length(self) -> (i128, i128) {
        match self {
            Part::Decade => (120, 0),
            Part::Year => (12, 0),
            Part::Quarter => (3, 0),
            Part::Month => (1, 0),
            Part::Week => (0, 7 * DAY),
            Part::Day => (0, DAY),
            Part::Hour => (0, 3600 * SECOND),
            Part::Minute => (0, 60 * SECOND),
            Part::Second => (0, SECOND),
            Part::Millisecond => (0, 1_000_000),
            Part::Microsecond => (0, 1000),
            _ => (0, 0),
        }
    }

    /// Itself, if it is a unit.
    pub fn truncating(self) -> Result<Part> {
        let problem = || Error::Query(format!("{self:?} is no unit of time, as day and month are"));
        (self.length() != (0, 0)).then_some(self).ok_or_else(problem)
    }

    /// The start of the unit that `nanos` is in. Weeks start on Monday.
    pub fn start(self, nanos: i128) -> i128 {
        let (days, time) = split(nanos);
        match self.length() {
            _ if self == Part::Week => i128::from(days - (days + 3).rem_euclid(7)) * DAY,
            (0, unit) => nanos - i128::from(time % unit as i64),
            (months, _) => {
                let first = i128::from(days - i64::from(civil_date(days).0.day0())) * DAY;
                let earlier = if months == 1 { 0 } else { month_number(nanos).rem_euclid(months) };
                add_months(first, -earlier).unwrap_or(first)
            }
        }
    }

    /// How many starts of the unit lie between; for weeks, how many whole ones.
    pub fn crossings(self, from: i128, to: i128) -> i128 {
        match self.length() {
            _ if self == Part::Week => Part::Day.crossings(from, to) / 7,
            (0, unit) => to.div_euclid(unit) - from.div_euclid(unit),
            (months, _) => {
                month_number(to).div_euclid(months) - month_number(from).div_euclid(months)
            }
        }
    }

    pub fn of(self, nanos: i128) -> i128 {
        let (days, time) = split(nanos);
        let date = || civil_date(days).0;
        match self {
            Part::Decade => Part::Year.of(nanos) / 10,
            Part::Year => month_number(nanos).div_euclid(12),
            Part::IsoYear => (i64::from(date().iso_week().year()) + civil_date(days).1).into(),
            Part::Quarter => date().quarter().into(),
            Part::Month => date().month().into(),
            Part::Week => date().iso_week().week().into(),
            Part::Day => date().day().into(),
            Part::Doy => date().ordinal().into(),
            Part::Dow => (days + 4).rem_euclid(7).into(),
            Part::IsoDow => ((days + 3).rem_euclid(7) + 1).into(),
            _ => self.of_time(time).into(),
        }
    }

    fn of_time(self, time: i64) -> i64 {
        let (second, minute) = (SECOND as i64, 60 * SECOND as i64);
        match self {
            Part::Hour => time / (60 * minute),
            Part::Minute => time / minute % 60,
            Part::Second => time % minute / second,
            Part::Millisecond => time % minute / 1_000_000,
            _ => time % minute / 1000,
        }
    }

    /// `None` if an interval has no such part.
    pub fn of_interval(self, nanos: i128) -> Option<i128> {
        match self {
            Part::Day => Some(nanos / DAY),
            Part::Epoch => Some(nanos / SECOND),
            _ => (1..DAY)
                .contains(&self.length().1)
                .then(|| self.of_time((nanos % DAY) as i64).into()),
        }
    }
}
