//! What `INTERVAL` spells.

use std::fmt;

use super::parts::Part;
use super::{DAY, SECOND};
use crate::expr::cast::parse_number;
use crate::spelling::write_interval;

/// Months, whose length depends on where they start, and then a fixed time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Period {
    pub months: i128,
    pub nanos: i128,
}

impl Period {
    /// Reads `1 year 2 days`, `1.5 hours`, `90min`, `1 day 02:30:00` or `2 weeks ago`.
    pub fn parse(text: &str) -> Option<Period> {
        const BILLIONTHS: i128 = 1_000_000_000;
        let (mut period, mut words) = (None::<Period>, text.split_whitespace());
        while let Some(word) = words.next() {
            let Period { months, nanos } = period.get_or_insert_default();
            if word.eq_ignore_ascii_case("ago") {
                return period.map(Period::negated).filter(|_| words.next().is_none());
            }
            let billionths = |count: &str| {
                Some(parse_number(count)?.rounded_units(9)).filter(|count| count.abs() < 1 << 72)
            };
            if word.contains(':') {
                let (sign, mut fields) =
                    (if word.starts_with('-') { -1 } else { 1 }, word.split(':'));
                for (seconds, field) in [3600, 60, 1].into_iter().zip(&mut fields) {
                    *nanos += sign * billionths(field)?.abs() * seconds * (SECOND / BILLIONTHS);
                }
                fields.next().is_none().then_some(())?;
                continue;
            }
            let (count, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
            let unit = if unit.is_empty() { words.next()? } else { unit };
            let (count, length) =
                (billionths(count)?, Part::named(unit).ok()?.truncating().ok()?.length());
            *months += count * length.0 / BILLIONTHS;
            *nanos += (count * length.1 + count * length.0 % BILLIONTHS * 30 * DAY) / BILLIONTHS;
        }
        period
    }

    pub fn negated(self) -> Period {
        Period { months: -self.months, nanos: -self.nanos }
    }

    /// Its nanoseconds, unless it has months.
    pub fn duration(self) -> Option<i128> {
        (self.months == 0).then_some(self.nanos)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut time = String::new();
        write_interval(self.nanos, &mut time);
        write!(formatter, "{} months {time}", self.months)
    }
}
