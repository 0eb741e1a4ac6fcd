//! Sums that do not depend on the order of their terms, or for floats hardly do.

use bitsift_bitmap::kernel;
use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{
    Cell, Column, DataType, Error, Fault, Result, exact_mean, float_key, float_of_key, power_of_ten,
};

use super::scatter::{FewGroups, for_each_key, for_each_state};
use crate::plan::{Aggregate, Measure};

/// The running sum of a column's values.
pub(super) trait Total: Clone + Default {
    /// Adds the value that has this key.
    fn add(&mut self, key: i128) {
        self.add_if(key, true)
    }
    /// The same if it `counts`. Otherwise the key is 0.
    fn add_if(&mut self, key: i128, counts: bool);
    /// Adds each key to the total of its group, or returns false.
    fn add_few(totals: &mut [Self], few: &FewGroups, keys: &[i64]) -> bool;
    /// Adds `count` values whose codes sum to `codes`, or returns `None` if it cannot.
    fn add_codes(&mut self, coding: &Coding, count: u32, codes: u128) -> Option<()>;
    fn absorb(&mut self, other: &Self);
    /// The sum, of the type that `sum` has.
    fn sum(&self) -> Result<Cell<'static>>;
    fn average(&self, argument: DataType) -> Cell<'static>;
}

/// Adds each of `values` to the total of its group.
pub(super) fn add_each(totals: &mut [impl Total], values: &Column, groups: &[u32]) {
    match (values.narrow(), FewGroups::new(groups, &[values.nulls()])) {
        (Some(keys), Some(few)) if Total::add_few(totals, &few, keys) => {}
        // A branch for NULL would often be mispredicted.
        (Some(keys), _) if values.has_nulls() => for_each_state(totals, groups, |total, row| {
            let counts = !values.is_null(row);
            total.add_if((keys[row] & -i64::from(counts)).into(), counts)
        }),
        _ => for_each_key(totals, values, groups, Total::add),
    }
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
pub(crate) fn is_linear(reader: &ColumnReader, data_type: DataType) -> bool {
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
    fn add_if(&mut self, key: i128, counts: bool) {
        self.add_many(key, counts.into());
    }

    fn add_few(totals: &mut [Self], few: &FewGroups, keys: &[i64]) -> bool {
        let mut sums = Vec::new();
        for first in few.range.clone().step_by(4) {
            let (four, sizes) = kernel::vectorized(
                #[inline(always)]
                || {
                    let (mut four, mut sizes) = ([0i64; 4], 0);
                    for (&key, &own) in keys.iter().zip(&*few.of_rows) {
                        for (group, sum) in (first..).zip(&mut four) {
                            *sum = sum.wrapping_add(if own == group { key } else { 0 });
                        }
                        sizes |= key ^ key >> 63;
                    }
                    (four, sizes)
                },
            );
            if sizes.saturating_add(1).checked_mul(keys.len() as i64).is_none() {
                return false;
            }
            sums.extend(four);
        }
        for (group, count) in few.counts() {
            let sum = sums[(group - few.range.start()) as usize];
            totals[group as usize].add_many(sum.into(), count.into());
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
            return Err(Error::query("a sum overflows 38 digits").because(Fault::Overflow));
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

#[inline(always)]
fn compensated([before, error]: [f64; 2], [term]: [f64; 1]) -> [f64; 2] {
    let sum = before + term;
    let term_part = sum - before;
    [sum, error + ((before - (sum - term_part)) + (term - term_part))]
}

impl FloatTotal {
    #[inline]
    fn add_many(&mut self, term: f64, count: u64) {
        [self.sum, self.error] = compensated([self.sum, self.error], [term]);
        self.count += count;
    }

    fn divided_by(&self, divisor: u64) -> Cell<'static> {
        let sum = if self.error.is_finite() { self.sum + self.error } else { self.sum };
        if self.count == 0 { Cell::Null } else { Cell::Key(float_key(sum / divisor as f64)) }
    }
}

impl Total for FloatTotal {
    #[inline]
    fn add_if(&mut self, key: i128, counts: bool) {
        self.add_many(float_of_key(key), counts.into());
    }

    fn add_few(totals: &mut [Self], few: &FewGroups, keys: &[i64]) -> bool {
        let total = |group: u32, count: u32| {
            let mut total = FloatTotal { sum: 0.0, error: 0.0, count: count.into() };
            let [sums, errors] = few.fold(group, [keys], [0.0], compensated);
            for (sum, error) in sums.into_iter().zip(errors) {
                total.absorb(&FloatTotal { sum, error, count: 0 });
            }
            total.sum.is_finite().then_some(total)
        };
        few.add_finite(totals, total, |all, own| all.absorb(&own))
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
