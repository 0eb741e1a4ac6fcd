//! Most functions of a timestamp stay the same for a whole minute, hour or day, which is their *grain*.
//! So they are computed once for each grain of a stored column, in whatever order its rows come.

use bitsift_bitmap::kernel;
use bitsift_store::{Codes, Coding, ColumnReader};
use bitsift_value::{Column, DataType, NANOS_PER_DAY, gcd};

use super::arithmetic::WHOLE;
use super::{Expr, Function, evaluate_codes};
use crate::clock::Zone;

/// With more grains in a block, an expression is taken to change there.
const MOST_COMPARED: u64 = 32;

/// How a function depends on its first argument, a timestamp, while the others are constants.
#[derive(Clone, Copy)]
pub(crate) enum Grain {
    /// Only by how many whole units of so many nanoseconds the zone's clocks show, and by their offset.
    Counts(i64, Zone),
    /// It adds so many nanoseconds, and may add or subtract the zone's offset.
    Adds(i128, Zone),
}

/// How an expression depends on a column within each stretch of `grain` nanoseconds from 1970.
struct Dependence {
    /// Zero if the stretch has no end.
    grain: u128,
    /// If it is the column plus a multiple of the grain, how large that can be. Otherwise it is constant.
    reach: Option<i128>,
}

impl Dependence {
    /// For `column` while its keys are between two `ends`.
    fn of(expr: &Expr, column: usize, ends: [i128; 2]) -> Dependence {
        let Some((function, arguments)) = expr.as_call() else {
            return Dependence { grain: 0, reach: (expr.as_column() == Some(column)).then_some(0) };
        };
        let inner: Vec<_> = arguments.iter().map(|it| Dependence::of(it, column, ends)).collect();
        let own = match function {
            _ if arguments.iter().skip(1).any(|it| it.as_constant().is_none()) => None,
            Function::Row(row) => row.grain,
            Function::Cast { .. } if expr.data_type == DataType::Date => {
                Some(Grain::Counts(NANOS_PER_DAY, Zone::UTC))
            }
            Function::Cast { .. } if expr.data_type.is_timestamp() => {
                Some(Grain::Adds(0, Zone::UTC))
            }
            _ => None,
        };
        let (Some(own), Some(&Dependence { grain, reach: Some(reach) })) = (own, inner.first())
        else {
            let grain = inner.iter().map(Dependence::constant_for).fold(0, gcd);
            return Dependence { grain, reach: None };
        };
        let (nanos, zone, is_moved) = match own {
            Grain::Counts(unit, zone) => (unit.into(), zone, false),
            Grain::Adds(nanos, zone) => (nanos.abs(), zone, true),
        };
        // No zone is this far from UTC.
        let reach = reach.saturating_add(nanos).saturating_add(2 * i128::from(NANOS_PER_DAY));
        let of_zone = zone.grain(ends[0].saturating_sub(reach), ends[1].saturating_add(reach));
        Dependence {
            grain: gcd(gcd(grain, nanos as u128), of_zone),
            reach: is_moved.then_some(reach),
        }
    }

    fn constant_for(&self) -> u128 {
        if self.reach.is_some() { 1 } else { self.grain }
    }
}

/// Numbers from 0 the runs of a column's codes within which some expressions stay the same. If nothing
/// better is known, each code is such a grain.
#[derive(Clone, Copy)]
pub(crate) struct Grains {
    pub count: u128,
    /// The codes of each.
    size: u64,
    /// How many of them the first lacks.
    lacking: u64,
    max_code: u64,
}

impl Grains {
    /// For `exprs`, none of which is volatile, as they read the stored `column`.
    pub fn of(exprs: &[Expr], column: usize, reader: &ColumnReader) -> Grains {
        let (count, max_code) = (reader.code_count(), reader.header.max_code);
        Grains::coarse(exprs, column, reader).unwrap_or(Grains {
            count,
            size: 1,
            lacking: 0,
            max_code,
        })
    }

    fn coarse(exprs: &[Expr], column: usize, reader: &ColumnReader) -> Option<Grains> {
        let mut is_timestamp = false;
        for expr in exprs {
            expr.for_each_column(&mut |it, own| is_timestamp |= it == column && own.is_timestamp());
        }
        let (true, Coding::Offset { base, step }) = (is_timestamp, reader.header.coding) else {
            return None;
        };
        let max_code = reader.header.max_code;
        let ends = [base, reader.key(max_code).ok()?];
        let grain =
            exprs.iter().map(|it| Dependence::of(it, column, ends).constant_for()).fold(0, gcd);
        let size = u64::try_from(grain / step).ok().filter(|&it| it > 1 && grain % step == 0)?;
        let lacking = (base.rem_euclid(grain.try_into().ok()?) as u128 / step) as u64;
        // Up to here, the floats of `numbers` are exact.
        let last =
            max_code.checked_add(lacking).filter(|it| it >> size.trailing_zeros() < 1 << 48)?;
        Some(Grains { count: u128::from(last / size) + 1, size, lacking, max_code })
    }

    /// Whether a grain has several codes.
    pub fn are_coarse(self) -> bool {
        self.size > 1
    }

    /// The grain that has `code`.
    pub fn number(self, code: u64) -> u64 {
        (code + self.lacking) / self.size
    }

    pub fn first_code(self, number: u64) -> u64 {
        (number * self.size).saturating_sub(self.lacking)
    }

    pub fn last_code(self, number: u64) -> u64 {
        (number * self.size).saturating_add(self.size - 1 - self.lacking).min(self.max_code)
    }

    /// The grain of each of `rows`, and for NULL their count, which must fit 32 bits.
    pub fn numbers(self, codes: &Codes, rows: &[u32]) -> Vec<u32> {
        let Grains { size, lacking, max_code, .. } = self;
        let mut numbers = if self.are_coarse() {
            // Vectors cannot divide whole numbers.
            let twos = size.trailing_zeros();
            let inverse = 1.0 / (size >> twos) as f64;
            codes.map(rows, move |code| {
                let steps = (code.min(max_code) + lacking) >> twos;
                let steps = f64::from_bits(WHOLE.to_bits() | steps) - WHOLE;
                ((steps + 0.5) * inverse - 0.5 + WHOLE).to_bits() as u32
            })
        } else {
            codes.map(rows, move |code| (code as u32).min(max_code as u32))
        };
        kernel::fill_marked(&mut numbers, &codes.nulls_at(rows), self.count as u32);
        numbers
    }

    /// Whether `expr`, which reads only this column, is known to have one value in all rows of `block`.
    pub fn is_constant_in(self, block: usize, expr: &Expr, reader: &ColumnReader) -> bool {
        let (least, greatest) = (reader.zone(block).min, reader.zone(block).max);
        let [first, last] = [least, greatest].map(|code| self.number(code));
        let telling = match expr.as_call() {
            _ if reader.has_nulls(block) => return false,
            _ if first == last => return true,
            Some(_) if expr.is_rising() => vec![least, greatest],
            Some(_) if self.are_coarse() && last - first < MOST_COMPARED => {
                (first..=last).map(|it| self.first_code(it)).collect()
            }
            _ => return false,
        };
        let are_alike = |all: Column| !all.has_nulls() && all.cells().all(|it| it == all.cell(0));
        evaluate_codes(expr, reader, telling.into_iter().map(Some)).is_ok_and(are_alike)
    }
}
