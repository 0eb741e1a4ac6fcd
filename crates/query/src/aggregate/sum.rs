//! Sums that do not depend on the order of their terms, or for floats hardly do.

use std::ops::RangeInclusive;

use bitsift_bitmap::kernel;
use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{
    Cell, DataType, Error, Result, exact_mean, float_key, float_of_key, power_of_ten,
};

use super::scatter::count_of;
use crate::plan::{Aggregate, Measure};

/// The running sum of a column's values.
pub(super) trait Total: Clone + Default {
    /// Adds the value that has this key.
    fn add(&mut self, key: i128);
    /// Adds each key to the total of its group, which is one of a `few`, or returns false.
    fn add_few(totals: &mut [Self], few: RangeInclusive<u32>, keys: &[i64], groups: &[u32])
    -> bool;
    /// Adds `count` values whose codes sum to `codes`, or returns `None` if it cannot.
    fn add_codes(&mut self, coding: &Coding, count: u32, codes: u128) -> Option<()>;
    fn absorb(&mut self, other: &Self);
    /// The sum, of the type that `sum` has.
    fn sum(&self) -> Result<Cell<'static>>;
    fn average(&self, argument: DataType) -> Cell<'static>;
}

/// The value of `sum` or `avg`.
pub(super) fn finish(total: &impl Total, aggregate: &Aggregate) -> Result<Cell<'static>> {
    if aggregate.measure == Measure::Avg {
        Ok(total.average(aggregate.argument_type()))
    } else {
        total.sum()
    }
}

/// Whether the sum of a column's codes tells the sum of its values.
pub(super) fn is_linear(reader: &ColumnReader, data_type: DataType) -> bool {
    match reader.header.coding {
        Coding::Offset { .. } => !data_type.is_float(),
        Coding::Scaled { .. } => true,
        _ => false,
    }
}

fn linear_sum(base: i128, step: u128, count: u32, codes: u128) -> Option<i128> {
    base.checked_mul(count.into())?.checked_add_unsigned(step.checked_mul(codes)?)
}

/// `low + wraps * 2^128`, so only a final sum can overflow.
#[derive(Clone, Default)]
pub(crate) struct ExactTotal {
    low: i128,
    wraps: i64,
    count: u64,
}

impl ExactTotal {
    #[inline]
    fn add_many(&mut self, sum: i128, count: u64) {
        let wrapped;
        (self.low, wrapped) = self.low.overflowing_add(sum);
        if wrapped {
            self.wraps += sum.signum() as i64;
        }
        self.count += count;
    }
}

impl Total for ExactTotal {
    #[inline]
    fn add(&mut self, key: i128) {
        self.add_many(key, 1);
    }

    fn add_few(
        totals: &mut [Self],
        few: RangeInclusive<u32>,
        keys: &[i64],
        groups: &[u32],
    ) -> bool {
        for group in few {
            let (high, low) = kernel::vectorized(
                #[inline(always)]
                || {
                    // The halves of a strip's keys cannot overflow.
                    let (mut high, mut low) = (0, 0);
                    for (&key, &own) in keys.iter().zip(groups) {
                        let key = key & -i64::from(own == group);
                        (high, low) = (high + (key >> 32), low + (key & 0xffff_ffff));
                    }
                    (high, low)
                },
            );
            let sum = (i128::from(high) << 32) + i128::from(low);
            totals[group as usize].add_many(sum, count_of(group, groups).into());
        }
        true
    }

    fn add_codes(&mut self, coding: &Coding, count: u32, codes: u128) -> Option<()> {
        let Coding::Offset { base, step } = *coding else { return None };
        self.add_many(linear_sum(base, step, count, codes)?, count.into());
        Some(())
    }

    fn absorb(&mut self, other: &Self) {
        self.add_many(other.low, other.count);
        self.wraps += other.wraps;
    }

    fn sum(&self) -> Result<Cell<'static>> {
        if self.wraps != 0 || !DataType::exact(0).key_range().contains(&self.low) {
            return Err(Error::query("a sum overflows 38 digits"));
        }
        Ok(if self.count == 0 { Cell::Null } else { Cell::Key(self.low) })
    }

    fn average(&self, argument: DataType) -> Cell<'static> {
        let sum = self.low as f64 + self.wraps as f64 * 2f64.powi(128);

        if self.count == 0 {
            Cell::Null
        } else {
            Cell::Key(float_key(exact_mean(sum, self.count as f64, argument.scale().unwrap_or(0))))
        }
    }
}

/// Neumaier's compensated sum: `error` gathers what rounding drops from `sum`.
#[derive(Clone, Default)]
pub(crate) struct FloatTotal {
    sum: f64,
    error: f64,
    count: u64,
}

impl FloatTotal {
    #[inline]
    fn add_many(&mut self, term: f64, count: u64) {
        let sum = self.sum + term;
        let term_part = sum - self.sum;
        self.error += (self.sum - (sum - term_part)) + (term - term_part);
        (self.sum, self.count) = (sum, self.count + count);
    }

    fn divided_by(&self, divisor: u64) -> Cell<'static> {
        let sum = if self.error.is_finite() { self.sum + self.error } else { self.sum };
        if self.count == 0 { Cell::Null } else { Cell::Key(float_key(sum / divisor as f64)) }
    }
}

impl Total for FloatTotal {
    #[inline]
    fn add(&mut self, key: i128) {
        self.add_many(float_of_key(key), 1);
    }

    fn add_few(_: &mut [Self], _: RangeInclusive<u32>, _: &[i64], _: &[u32]) -> bool {
        false
    }

    fn add_codes(&mut self, coding: &Coding, count: u32, codes: u128) -> Option<()> {
        let Coding::Scaled { base, step, decimals } = *coding else { return None };
        let units = linear_sum(base.into(), step.into(), count, codes)?;
        self.add_many(units as f64 / power_of_ten(decimals.into()) as f64, count.into());
        Some(())
    }

    fn absorb(&mut self, other: &Self) {
        self.add_many(other.sum, other.count);
        self.error += other.error;
    }

    fn sum(&self) -> Result<Cell<'static>> {
        Ok(self.divided_by(1))
    }

    fn average(&self, _: DataType) -> Cell<'static> {
        self.divided_by(self.count)
    }
}
