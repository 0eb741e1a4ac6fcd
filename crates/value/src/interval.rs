use super::NANOS_PER_DAY;

const MONTH_BITS: u32 = 19;
const DAY_BITS: u32 = 31;
/// A key is the length in nanoseconds, and below that the days and months that tell equally long
/// intervals apart.
const SHAPE_BITS: u32 = DAY_BITS + MONTH_BITS;
const DAYS_A_MONTH: i128 = 30;

/// A length of time. Months and days are kept apart from the rest, since their lengths vary.
///
/// ```
/// let interval = bitsift_value::Interval { months: 0, days: 1, nanos: 1 };
/// assert_eq!(interval.total_nanos(), 86_400_000_000_001);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    /// Whole months, twelve for a year.
    pub months: i64,
    /// Whole days.
    pub days: i64,
    /// The rest, which may be over a day.
    pub nanos: i128,
}

/// The lowest `bits` of `key` as a signed number, and what is left above them.
fn split_signed(key: i128, bits: u32) -> (i128, i128) {
    let above = key.saturating_add(1 << (bits - 1)) >> bits;
    (key - (above << bits), above)
}

impl Interval {
    /// Its length with 30 days to a month and 24 hours to a day, by which intervals are compared.
    #[inline]
    pub fn total_nanos(self) -> i128 {
        let days = DAYS_A_MONTH * i128::from(self.months) + i128::from(self.days);
        self.nanos.saturating_add(days * i128::from(NANOS_PER_DAY))
    }

    /// Whole days and a rest, as the difference of two timestamps has.
    #[inline]
    pub fn of_nanos(nanos: i128) -> Interval {
        let day = i128::from(NANOS_PER_DAY);
        Interval { months: 0, days: (nanos / day) as i64, nanos: nanos % day }
    }

    /// `None` if it is out of range.
    #[inline]
    pub fn key(self) -> Option<i128> {
        let fits = |part: i128, bits: u32| part.unsigned_abs() < (1 << (bits - 1)) - 1;
        let (months, days, total) = (self.months.into(), self.days.into(), self.total_nanos());
        (fits(months, MONTH_BITS) && fits(days, DAY_BITS) && fits(total, 128 - SHAPE_BITS))
            .then(|| (total << SHAPE_BITS) + (days << MONTH_BITS) + months)
    }

    /// The interval that has this key.
    #[inline]
    pub fn of_key(key: i128) -> Interval {
        let (shape, total) = split_signed(key, SHAPE_BITS);
        let (months, days) = split_signed(shape, MONTH_BITS);
        let whole = Interval { months: months as i64, days: days as i64, nanos: 0 };
        Interval { nanos: total - whole.total_nanos(), ..whole }
    }

    /// The keys of all intervals that are as long as the one with `key`.
    pub fn equal_keys(key: i128) -> std::ops::Range<i128> {
        let (middle, reach) = (Interval::canonical_key(key), 1 << (SHAPE_BITS - 1));
        middle.saturating_sub(reach)..middle.saturating_add(reach)
    }

    /// The one of those keys that has no months and no days.
    #[inline]
    pub fn canonical_key(key: i128) -> i128 {
        split_signed(key, SHAPE_BITS).1 << SHAPE_BITS
    }

    /// The sum, unless it overflows.
    #[inline]
    pub fn plus(self, other: Interval) -> Option<Interval> {
        Some(Interval {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            nanos: self.nanos.checked_add(other.nanos)?,
        })
    }

    /// The interval `count` times over, unless that overflows.
    #[inline]
    pub fn times(self, count: i128) -> Option<Interval> {
        let whole = |part: i64| i64::try_from(count.checked_mul(part.into())?).ok();
        Some(Interval {
            months: whole(self.months)?,
            days: whole(self.days)?,
            nanos: self.nanos.checked_mul(count)?,
        })
    }
}
