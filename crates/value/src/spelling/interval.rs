//! Intervals as text.

use std::fmt::Write;

use super::cast_time::parse_clock;
use super::{parse_number, write_time};
use crate::{Interval, NANOS_PER_DAY, NANOS_PER_SECOND};

/// A unit that time is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// 1,000 years.
    Millennium,
    /// 100 years.
    Century,
    /// 10 years.
    Decade,
    /// 12 months.
    Year,
    /// 3 months.
    Quarter,
    /// A month of the calendar.
    Month,
    /// 7 days.
    Week,
    /// A day of the calendar.
    Day,
    /// 60 minutes.
    Hour,
    /// 60 seconds.
    Minute,
    /// 1,000 milliseconds.
    Second,
    /// 1,000 microseconds.
    Millisecond,
    /// 1,000 nanoseconds.
    Microsecond,
}

impl Unit {
    /// By its name in any letter case, its plural or a usual short form.
    pub fn named(name: &str) -> Option<Unit> {
        let name = name.to_ascii_lowercase();
        Some(match name.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&name) {
            "millennium" | "millennia" | "millenium" | "mil" => Unit::Millennium,
            "century" | "centurie" | "cent" | "c" => Unit::Century,
            "decade" | "dec" => Unit::Decade,
            "year" | "yr" | "y" => Unit::Year,
            "quarter" => Unit::Quarter,
            "month" | "mon" => Unit::Month,
            "week" | "weekofyear" | "w" => Unit::Week,
            "day" | "dayofmonth" | "d" => Unit::Day,
            "hour" | "hr" | "h" => Unit::Hour,
            "minute" | "min" | "m" => Unit::Minute,
            "second" | "sec" | "s" => Unit::Second,
            "millisecond" | "msecond" | "msec" | "ms" => Unit::Millisecond,
            "microsecond" | "usecond" | "usec" | "us" => Unit::Microsecond,
            _ => return None,
        })
    }

    /// One of it, as an interval.
    pub fn length(self) -> Interval {
        let second = i128::from(NANOS_PER_SECOND);
        let (months, days, nanos) = match self {
            Unit::Millennium => (12_000, 0, 0),
            Unit::Century => (1200, 0, 0),
            Unit::Decade => (120, 0, 0),
            Unit::Year => (12, 0, 0),
            Unit::Quarter => (3, 0, 0),
            Unit::Month => (1, 0, 0),
            Unit::Week => (0, 7, 0),
            Unit::Day => (0, 1, 0),
            Unit::Hour => (0, 0, 3600 * second),
            Unit::Minute => (0, 0, 60 * second),
            Unit::Second => (0, 0, second),
            Unit::Millisecond => (0, 0, 1_000_000),
            Unit::Microsecond => (0, 0, 1000),
        };
        Interval { months, days, nanos }
    }

    /// So many of it. A fraction goes to smaller units, but as in DuckDB one of years only to
    /// months, and one of quarters only to days.
    fn counted(self, count: &str) -> Option<Interval> {
        const ONE: i128 = 1_000_000_000_000;
        count
            .strip_prefix('-')
            .unwrap_or(count)
            .starts_with(|it: char| it.is_ascii_digit())
            .then_some(())?;
        let count =
            Some(parse_number(count)?.rounded_units(12)).filter(|it| it.abs() < 1 << 100)?;
        let rounded = |parts: i128| (parts + parts.signum() * (ONE / 2)) / ONE;
        let (length, fraction) = (self.length(), count % ONE);
        let months = fraction * i128::from(length.months);
        let days = fraction * i128::from(length.days) + 30 * (months % ONE);
        let nanos = fraction * length.nanos + i128::from(NANOS_PER_DAY) * (days % ONE);
        let (months, days, nanos) = match self {
            _ if length.months >= 12 => (rounded(months), 0, 0),
            Unit::Quarter => (months / ONE, rounded(days), 0),
            Unit::Microsecond => (0, 0, 0),
            _ => (months / ONE, days / ONE, rounded(nanos / 1000) * 1000),
        };
        length.times(count / ONE)?.plus(Interval {
            months: months as i64,
            days: days as i64,
            nanos,
        })
    }
}

/// Reads `1 year 2 days`, `1.5 hours`, `90min`, `1 day 02:30:00`, `2 weeks ago`, or seconds.
pub fn parse_interval(text: &str) -> Option<Interval> {
    let mut words = text.trim_start().trim_start_matches('@').split_whitespace().peekable();
    let mut total = None::<Interval>;
    while let Some(word) = words.next() {
        let (count, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
        let part = if word.eq_ignore_ascii_case("ago") && words.peek().is_none() {
            return total?.times(-1);
        } else if word.contains(':') {
            let (sign, clock) = word.strip_prefix('-').map_or((1, word), |clock| (-1, clock));
            Interval { nanos: sign * parse_clock(clock)?, ..Interval::default() }
        } else if count.contains('_') {
            return None;
        } else if !unit.is_empty() {
            Unit::named(unit)?.counted(count)?
        } else {
            Unit::named(words.next().or(total.is_none().then_some("seconds"))?)?.counted(count)?
        };
        total = Some(total.unwrap_or_default().plus(part)?);
    }
    total
}

/// Appends `1 year 2 months 3 days 36:00:00`.
pub fn write_interval(Interval { months, days, nanos }: Interval, output: &mut String) {
    let mut gap = "";
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            let _ =
                write!(output, "{gap}{count} {unit}{}", if count.abs() == 1 { "" } else { "s" });
            gap = " ";
        }
    }
    if gap.is_empty() || nanos != 0 {
        output.extend([gap, if nanos < 0 { "-" } else { "" }]);
        write_time(nanos.abs(), output);
    }
}
