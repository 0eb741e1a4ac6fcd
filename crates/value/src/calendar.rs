//! The Gregorian calendar, extended to any year. Date libraries stop at the year 9999 or soon after.

/// The days in 400 years, after which the calendar repeats.
pub const CYCLE_DAYS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. A year that starts in March has its leap day last.
const MARCH_TO_1970: i64 = 719_468;

/// A day. The year before 1 is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    /// The year.
    pub year: i64,
    /// From 1 to 12.
    pub month: u32,
    /// The day of the month, from 1.
    pub day: u32,
}

impl Date {
    /// `None` if there is no such day.
    #[inline]
    pub fn new(year: i64, month: u32, day: u32) -> Option<Date> {
        ((1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day))
            .then_some(Date { year, month, day })
    }

    /// So many days after 1970-01-01.
    #[inline]
    pub fn of_days(days: i64) -> Date {
        let days = days + MARCH_TO_1970;
        // Counting quarter days makes centuries, and the years in one, equally long.
        let quarters = 4 * days.rem_euclid(CYCLE_DAYS) as u32 + 3;
        let (century, quarters) =
            (quarters / CYCLE_DAYS as u32, (quarters % CYCLE_DAYS as u32) | 3);
        let (year, day) = (100 * century + quarters / 1461, quarters % 1461 / 4);
        // From March on, every five months have 153 days.
        let month = (5 * day + 2) / 153;
        Date {
            year: 400 * days.div_euclid(CYCLE_DAYS) + i64::from(year + u32::from(month >= 10)),
            month: (month + 2) % 12 + 1,
            day: day - (153 * month + 2) / 5 + 1,
        }
    }

    /// Days since 1970-01-01.
    #[inline]
    pub fn days(self) -> i64 {
        let (year, month) = (self.year - i64::from(self.month < 3), (self.month + 9) % 12);
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        365 * year + leap_days + i64::from((153 * month + 2) / 5 + self.day - 1) - MARCH_TO_1970
    }

    /// Months since the start of the year 0.
    #[inline]
    pub fn months(self) -> i64 {
        12 * self.year + i64::from(self.month - 1)
    }

    /// The same day so many months later, or the last day of a shorter month.
    #[inline]
    pub fn plus_months(self, months: i64) -> Date {
        let months = self.months() + months;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u32 + 1);
        Date { year, month, day: self.day.min(days_in_month(year, month)) }
    }

    /// From 1.
    #[inline]
    pub fn day_of_year(self) -> i64 {
        self.days() - Date { month: 1, day: 1, ..self }.days() + 1
    }
}

#[inline]
pub fn days_in_month(year: i64, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// From 0 for Monday.
#[inline]
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The year and week of ISO 8601, where a week belongs to the year of its Thursday.
#[inline]
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = Date::of_days(days - weekday(days) + 3);
    (thursday.year, (thursday.day_of_year() + 6) / 7)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_date_library() {
        let (mut date, epoch) = (jiff::civil::date(-500, 1, 1), jiff::civil::date(1970, 1, 1));
        let first = date.duration_since(epoch).as_hours() / 24;
        for days in first..200_000 {
            let own =
                Date::new(date.year().into(), date.month() as u32, date.day() as u32).unwrap();
            assert_eq!((Date::of_days(days), own.days()), (own, days));
            let week = date.iso_week_date();
            assert_eq!(iso_week(days), (week.year().into(), week.week().into()));
            date = date.tomorrow().unwrap();
        }
    }
}
