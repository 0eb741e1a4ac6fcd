//! `+ - * / // %`. Integers and decimals are exact, and a result that its type cannot hold is an error.

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Error, Fault, Result, float_key, float_of_key};

use super::cast::{cast, common_type};
use super::evaluate::either_null;
use super::{Expr, Function, describe_value, time};

/// More would leave a decimal too few whole digits, so such a product is a double.
const MOST_PRODUCT_DECIMALS: u8 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Division, which between whole numbers drops the remainder.
    Quotient,
    Remainder,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        [" + ", " - ", " * ", " / ", " // ", " % "][self as usize]
    }

    /// Whether, with this exact right side, the result never falls as the left side rises.
    pub(super) fn keeps_order(self, right: Option<Cell>) -> bool {
        match self {
            Operator::Add | Operator::Subtract => true,
            Operator::Multiply | Operator::Quotient => right > Some(Cell::Key(0)),
            Operator::Divide | Operator::Remainder => false,
        }
    }
}

pub(crate) fn apply(left: Expr, operator: Operator, right: Expr) -> Result<Expr> {
    let is_time = |it: &Expr| it.data_type.is_moment() || it.data_type == DataType::Interval;
    let type_of = |it: &Expr, other: &Expr| match it.is_untyped() && other.data_type.is_number() {
        true => other.data_type,
        false if it.is_untyped() && it.is_null() => DataType::BigInt,
        false => it.data_type,
    };
    let (a, b) = (type_of(&left, &right), type_of(&right, &left));
    let misuse = || Error::query(format!("there is no {a}{}{b}; CAST may help", operator.symbol()));
    if is_time(&left) || is_time(&right) {
        return time::arithmetic::apply(left, operator, right)?.ok_or_else(misuse);
    }
    let common = common_type(a, b).filter(|_| a.is_number() && b.is_number()).ok_or_else(misuse)?;
    let exact = |scale| if common == DataType::BigInt { common } else { DataType::exact(scale) };
    let (result, sides) = match (operator, common.scale()) {
        (_, None) => (common, [common; 2]),
        (Operator::Divide, _) | (Operator::Quotient, Some(1..)) => {
            (DataType::Double, [DataType::Double; 2])
        }
        (Operator::Multiply, _) => match a.scale().unwrap_or(0) + b.scale().unwrap_or(0) {
            scale @ ..=MOST_PRODUCT_DECIMALS => (exact(scale), [a, b]),
            _ => (DataType::Double, [DataType::Double; 2]),
        },
        (_, Some(scale)) => (
            exact(scale),
            [a, b].map(|own| if own.scale() == Some(scale) { own } else { exact(scale) }),
        ),
    };
    let sides = vec![cast(left, sides[0])?, cast(right, sides[1])?];
    Expr::apply(Function::Arithmetic(operator), result, sides)
}

pub(crate) fn negate(expr: Expr) -> Result<Expr> {
    // Unlike subtracting from 0, this gives a float's zero its sign.
    apply(expr, Operator::Multiply, Expr::integer(-1))
}

pub(super) fn compute(
    operator: Operator,
    data_type: DataType,
    left: &Column,
    right: &Column,
) -> Result<Column> {
    let narrow = left.narrow().zip(right.narrow()).and_then(|(a, b)| match data_type.is_float() {
        true => Some(on_floats(operator, data_type, a, b)),
        false => on_narrow(operator, a, b),
    });
    if let Some(keys) = narrow {
        return Ok(Column::from_keys(data_type, keys, either_null(left, right)));
    }
    let (mut output, range) = (Column::new(data_type, left.len()), data_type.key_range());
    for cells in left.cells().zip(right.cells()) {
        let (Cell::Key(a), Cell::Key(b)) = cells else {
            output.push_null();
            continue;
        };
        let key = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide | Operator::Quotient => a.checked_div(b),
            Operator::Remainder => a.checked_rem(b),
        };
        output.push_key(key.filter(|key| range.contains(key)).ok_or_else(|| {
            let sides =
                [describe_value(cells.0, left.data_type), describe_value(cells.1, right.data_type)];
            let operation = sides.join(operator.symbol());
            Error::query(match b {
                0 => format!("{operation} divides by zero; nullif(divisor, 0) makes it NULL"),
                _ => format!("{operation} overflows {data_type}; CAST a side to a wider type"),
            })
            .because(if b == 0 { Fault::DivisionByZero } else { Fault::Overflow })
        })?);
    }
    Ok(output)
}

/// The greatest distance of any of `keys` from 0.
pub(super) fn largest(keys: &[i64]) -> u64 {
    kernel::bounds(keys)
        .map_or(0, |(least, greatest)| least.unsigned_abs().max(greatest.unsigned_abs()))
}

/// `None` if any row, NULL or not, leaves 64 bits.
fn on_narrow(operator: Operator, left: &[i64], right: &[i64]) -> Option<Vec<i64>> {
    fn each(
        left: &[i64],
        right: &[i64],
        step: impl Fn(i64, i64) -> (i64, bool),
    ) -> Option<Vec<i64>> {
        let mut failed = false;
        let note = |(key, fails): (i64, bool)| {
            failed |= fails;
            key
        };
        let keys = left.iter().zip(right).map(|(&a, &b)| step(a, b)).map(note).collect();
        (!failed).then_some(keys)
    }
    let in_vectors = |(keys, failed): (Vec<i64>, bool)| (!failed).then_some(keys);
    let flagged = |key: Option<i64>| (key.unwrap_or(0), key.is_none());
    match operator {
        // Overflow is told from the signs, which vectors can do.
        Operator::Add => in_vectors(kernel::map_pairs(left, right, move |a, b| {
            let sum = a.wrapping_add(b);
            (sum, (a ^ sum) & (b ^ sum) < 0)
        })),
        Operator::Subtract => in_vectors(kernel::map_pairs(left, right, move |a, b| {
            let difference = a.wrapping_sub(b);
            (difference, (a ^ b) & (a ^ difference) < 0)
        })),
        Operator::Multiply
            if largest(left).checked_mul(largest(right)).is_some_and(|it| it < 1 << 63) =>
        {
            in_vectors(kernel::map_pairs(left, right, move |a, b| (a.wrapping_mul(b), false)))
        }
        Operator::Multiply => each(left, right, i64::overflowing_mul),
        _ if largest(left).max(largest(right)) < 1 << 50 => {
            let gives_remainder = operator == Operator::Remainder;
            in_vectors(kernel::map_pairs(left, right, move |a, b| {
                let (quotient, remainder) = divide_small(a, b);
                (if gives_remainder { remainder } else { quotient }, b == 0)
            }))
        }
        Operator::Divide | Operator::Quotient => {
            each(left, right, |a, b| flagged(a.checked_div(b)))
        }
        Operator::Remainder => each(left, right, |a, b| flagged(a.checked_rem(b))),
    }
}

/// The low bits of a float of this size are a whole number, which vectors of any level can convert.
pub(super) const WHOLE: f64 = (3u64 << 51) as f64;

/// The quotient and the remainder of numbers below 2^50, by floats, since vectors cannot divide others.
#[inline(always)]
fn divide_small(a: i64, b: i64) -> (i64, i64) {
    let float = |size: i64| f64::from_bits(WHOLE.to_bits() | size as u64) - WHOLE;
    let (size, unit) = (a.abs(), b.abs());
    let nearest =
        (float(size) / float(unit) + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()) as i64;
    let left = size.wrapping_sub(nearest.wrapping_mul(unit));
    let (quotient, left) = (nearest.wrapping_add(left >> 63), left.wrapping_add(unit & left >> 63));
    (
        if a ^ b < 0 { quotient.wrapping_neg() } else { quotient },
        if a < 0 { left.wrapping_neg() } else { left },
    )
}

fn on_floats(operator: Operator, data_type: DataType, left: &[i64], right: &[i64]) -> Vec<i64> {
    fn each(left: &[i64], right: &[i64], step: impl Fn(f64, f64) -> f64) -> Vec<i64> {
        let of_keys = move |a: i64, b: i64| step(float_of_key(a.into()), float_of_key(b.into()));
        kernel::map_pairs(left, right, move |a, b| (float_key(of_keys(a, b)) as i64, false)).0
    }
    let keys = match operator {
        Operator::Add => each(left, right, |a, b| a + b),
        Operator::Subtract => each(left, right, |a, b| a - b),
        Operator::Multiply => each(left, right, |a, b| a * b),
        Operator::Divide | Operator::Quotient => each(left, right, |a, b| a / b),
        Operator::Remainder => each(left, right, |a, b| a % b),
    };
    let to_real = |key: i64| float_key((float_of_key(key.into()) as f32).into()) as i64;
    if data_type == DataType::Real { kernel::map(&keys, to_real) } else { keys }
}
