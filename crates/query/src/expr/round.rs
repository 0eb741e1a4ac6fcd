//! Rounding numbers.

use bitsift_value::{Cell, DataType, MAX_PRECISION, Result, float_key, power_of_ten};

use super::functions::{ScalarFunction, function};
use super::math::{fitting, number_type, on_double, on_float};
use super::{Call, Expr, RowFunction};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["round"], "x [, digits]", "Rounded, with a half away from zero", |call| {
        to_digits(call, divide_rounding, |number, digits| round_float(number, digits, false))
    }),
    function(
        &["round_even", "roundbankers"],
        "x [, digits]",
        "Rounded, with a half to the even side",
        |call| to_digits(call, divide_to_even, |number, digits| round_float(number, digits, true)),
    ),
    function(&["trunc"], "x [, digits]", "Rounded towards zero", |call| {
        match call.arguments.len() {
            1 if call.type_at(0).scale() == Some(0) => Ok(call.arguments[0].clone()),
            1 => to_whole(call, |number, unit| number / unit, f64::trunc),
            _ => to_digits(call, |number, unit| number / unit, truncate_float),
        }
    }),
    function(&["floor"], "x", "Rounded down", |call| to_whole(call, i128::div_euclid, f64::floor)),
    function(&["ceil", "ceiling"], "x", "Rounded up", |call| {
        to_whole(call, |number, unit| -(-number).div_euclid(unit), f64::ceil)
    }),
];

/// A division of an exact number by a power of ten, which rounds in some way.
type Division = fn(i128, i128) -> i128;

/// With a half rounded away from zero.
pub(super) fn divide_rounding(number: i128, unit: i128) -> i128 {
    let rest = (number % unit).abs();
    number / unit + number.signum() * i128::from(rest >= unit - rest)
}

fn divide_to_even(number: i128, unit: i128) -> i128 {
    let (rest, rounded) = ((number % unit).abs(), divide_rounding(number, unit));
    if rest == unit - rest { rounded - rounded % 2 } else { rounded }
}

fn to_whole(call: &Call, exact: Division, float: fn(f64) -> f64) -> Result<Expr> {
    match number_type(call) {
        own @ DataType::Decimal { precision, scale } => {
            let unit = power_of_ten(scale.into());
            RowFunction::keyed(call.name, move |cells| Ok(Some(exact(cells[0].key(), unit))))
                .rising_if(true)
                .of(DataType::Decimal { precision, scale: 0 }, call.typed(&[own], 0)?)
        }
        DataType::Real => on_float(call, DataType::Real, float),
        _ => on_double(call, float),
    }
}

fn to_digits(call: &Call, exact: Division, float: fn(f64, i32) -> f64) -> Result<Expr> {
    let own = number_type(call);
    let arguments = call.typed(&[own, DataType::BigInt], 1)?;
    let digits = |cell: Option<Cell>| cell.map_or(0, |it| it.key().clamp(-999, 999) as i32);
    let Some(scale) = own.scale() else {
        let round = RowFunction::keyed(call.name, move |cells| {
            let (number, is_real) = (cells[0].float(), own == DataType::Real);
            let rounded = float(number, digits(cells.get(1).copied()));
            let rounded = if is_real { (rounded as f32).into() } else { rounded };
            Ok(Some(float_key(if rounded.is_finite() { rounded } else { number })))
        });
        return round.of(own, arguments);
    };
    let result = match (own, arguments.get(1).map(Expr::as_constant)) {
        (DataType::Decimal { scale: 1.., .. }, Some(None)) => {
            return Err(call.misuse("a decimal and a constant, or a double and any digits"));
        }
        (DataType::Decimal { .. }, given) => {
            DataType::exact(digits(given.flatten()).clamp(0, scale.into()) as u8)
        }
        (whole, _) => whole,
    };
    let round = RowFunction::keyed(call.name, move |cells| {
        let digits = digits(cells.get(1).copied());
        let (dropped, zeros) = ((i32::from(scale) - digits).max(0) as u32, (-digits).max(0) as u32);
        if dropped > MAX_PRECISION.into() {
            return Ok(Some(0));
        }
        let kept = exact(cells[0].key(), power_of_ten(dropped));
        fitting("rounding", kept.checked_mul(power_of_ten(zeros)), result)
    });
    round.rising_if(true).of(result, arguments)
}

/// Where a step leaves the range of doubles, the result is not finite.
fn truncate_float(number: f64, digits: i32) -> f64 {
    let unit = 10f64.powf(digits.abs().into());
    match digits >= 0 {
        true => (number * unit).trunc() / unit,
        false if unit.is_infinite() => 0.0 * number,
        false => (number / unit).trunc() * unit,
    }
}

/// Rounds the exact value of `number`. So 2.675, which as a double is a little less, gives 2.67.
fn round_float(number: f64, digits: i32, to_even: bool) -> f64 {
    /// Up to here, powers of ten are exact doubles.
    const EXACT_POWERS: u32 = 22;
    const POWERS: [f64; EXACT_POWERS as usize + 1] = {
        let (mut powers, mut at) = ([1.0; _], 1);
        while at < powers.len() {
            (powers[at], at) = (10.0 * powers[at - 1], at + 1);
        }
        powers
    };
    /// From here on, a double has no fraction.
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    if !number.is_finite() {
        return number;
    } else if digits.unsigned_abs() <= EXACT_POWERS {
        let (size, unit) = (number.abs(), POWERS[digits.unsigned_abs() as usize]);
        let scaled = if digits >= 0 { size * unit } else { size / unit };
        if scaled < NO_FRACTION {
            // Scaling rounds too, and may land on a half from either side. A fused step tells.
            let lost = || match digits >= 0 {
                true => size.mul_add(unit, -scaled),
                false => -scaled.mul_add(unit, -size),
            };
            let whole = scaled.round();
            let goes_down = whole - scaled == 0.5
                && (lost() < 0.0 || to_even && lost() == 0.0 && whole % 2.0 == 1.0);
            let whole = if goes_down { whole - 1.0 } else { whole };
            return if digits >= 0 { whole / unit } else { whole * unit }.copysign(number);
        } else if scaled >= 4.0 * NO_FRACTION {
            return number;
        }
    }
    round_in_decimal(number.abs(), digits, to_even).map_or(number, |size| size.copysign(number))
}

/// The same, slowly, on all digits of `size`. `None` if that cannot change it.
fn round_in_decimal(size: f64, digits: i32, to_even: bool) -> Option<f64> {
    let spelled = format!("{size:.780e}").replace('.', "");
    let (all, power) = spelled.split_once('e')?;
    let Ok(kept) = usize::try_from(power.parse::<i32>().ok()? + 1 + digits) else {
        return Some(0.0);
    };
    let whole: u64 = format!("0{}", all.get(..kept)?).parse().ok()?;
    let dropped = all.get(kept..)?.trim_end_matches('0');
    let is_raised = dropped > "5" || dropped == "5" && !(to_even && whole.is_multiple_of(2));
    format!("{}e{}", whole.checked_add(is_raised.into())?, -digits).parse().ok()
}
