//! Functions of numbers.

use bitsift_value::{Cell, DataType, Error, MAX_PRECISION, Result, float_key, power_of_ten};

use super::arithmetic::{self, Operator};
use super::row_function::RowFunction;
use super::{Call, Expr};

/// With a half rounded away from zero.
pub(super) fn divide_rounding(number: i128, unit: i128) -> i128 {
    let rest = (number % unit).abs();
    number / unit + number.signum() * i128::from(rest >= unit - rest)
}

fn fitting(name: &str, key: Option<i128>, data_type: DataType) -> Result<Option<i128>> {
    let key = key.filter(|key| data_type.key_range().contains(key));
    key.map(Some).ok_or_else(|| Error::query(format!("{name} overflows {data_type}")))
}

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    let own = call.first_type(DataType::is_number, DataType::Double);
    let on_float = |data_type: DataType, function: fn(f64) -> f64| {
        RowFunction::keyed(call.name, move |cells| Ok(Some(float_key(function(cells[0].float())))))
            .of(data_type, call.typed(&[data_type], 0)?)
    };
    let to_whole = |float: fn(f64) -> f64, exact: fn(i128, i128) -> i128| match own {
        DataType::Decimal { precision, scale } => {
            let unit = power_of_ten(scale.into());
            RowFunction::keyed(call.name, move |cells| Ok(Some(exact(cells[0].key(), unit))))
                .rising_if(true)
                .of(DataType::Decimal { precision, scale: 0 }, call.typed(&[own], 0)?)
        }
        DataType::Real => on_float(own, float),
        _ => on_float(DataType::Double, float),
    };
    Ok(Some(match call.name {
        "abs" if own.is_float() => on_float(own, f64::abs)?,
        "abs" => {
            RowFunction::keyed("abs", move |it| fitting("abs", it[0].key().checked_abs(), own))
                .of(own, call.typed(&[own], 0)?)?
        }
        "sign" => {
            let sign = |number: f64| i128::from(number > 0.0) - i128::from(number < 0.0);
            RowFunction::keyed("sign", move |cells| Ok(Some(sign(cells[0].float()))))
                .of(DataType::BigInt, call.typed(&[DataType::Double], 0)?)?
        }
        "round" => round(call, own)?,
        "floor" => to_whole(f64::floor, i128::div_euclid)?,
        "ceil" | "ceiling" => to_whole(f64::ceil, |number, unit| -(-number).div_euclid(unit))?,
        "trunc" if own.scale() == Some(0) => call.typed(&[own], 0)?.remove(0),
        "trunc" => to_whole(f64::trunc, |number, unit| number / unit)?,
        "sqrt" => on_float(DataType::Double, f64::sqrt)?,
        "exp" => on_float(DataType::Double, f64::exp)?,
        "ln" => on_float(DataType::Double, f64::ln)?,
        "log" if call.arguments.len() == 2 => RowFunction::keyed("log", |it| {
            Ok(Some(float_key(it[1].float().log10() / it[0].float().log10())))
        })
        .of(DataType::Double, call.typed(&[DataType::Double; 2], 0)?)?,
        "log" | "log10" => on_float(DataType::Double, f64::log10)?,
        "log2" => on_float(DataType::Double, f64::log2)?,
        "pow" | "power" => {
            RowFunction::keyed("pow", |it| Ok(Some(float_key(it[0].float().powf(it[1].float())))))
                .of(DataType::Double, call.typed(&[DataType::Double; 2], 0)?)?
        }
        "mod" => match &call.arguments[..] {
            [left, right] => arithmetic::apply(left.clone(), Operator::Remainder, right.clone())?,
            _ => return Err(call.misuse("two numbers")),
        },
        _ => return Ok(None),
    }))
}

fn round(call: &Call, own: DataType) -> Result<Expr> {
    let arguments = call.typed(&[own, DataType::BigInt], 1)?;
    let digits = |cell: Option<Cell>| cell.map_or(0, |it| it.key().clamp(-999, 999) as i32);
    let Some(scale) = own.scale() else {
        let round = RowFunction::keyed("round", move |cells| {
            let (number, is_real) = (cells[0].float(), own == DataType::Real);
            let rounded = round_float(number, digits(cells.get(1).copied()));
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
    let round = RowFunction::keyed("round", move |cells| {
        let digits = digits(cells.get(1).copied());
        let (dropped, zeros) = ((i32::from(scale) - digits).max(0) as u32, (-digits).max(0) as u32);
        if dropped > MAX_PRECISION.into() {
            return Ok(Some(0));
        }
        let kept = divide_rounding(cells[0].key(), power_of_ten(dropped));
        fitting("round", kept.checked_mul(power_of_ten(zeros)), result)
    });
    round.rising_if(true).of(result, arguments)
}

/// Rounds the exact value of `number`, with a half away from zero. So 2.675, which as a double is a
/// little less, gives 2.67.
fn round_float(number: f64, digits: i32) -> f64 {
    /// Up to here, powers of ten are exact doubles.
    const EXACT_POWERS: u32 = 22;
    /// From here on, a double has no fraction.
    const WHOLE: f64 = (1u64 << 52) as f64;
    if !number.is_finite() {
        return number;
    } else if digits.unsigned_abs() <= EXACT_POWERS {
        let (size, unit) = (number.abs(), power_of_ten(digits.unsigned_abs()) as f64);
        let scaled = if digits >= 0 { size * unit } else { size / unit };
        if scaled < WHOLE {
            // Scaling rounds too, and may land on a half from below. A fused step tells.
            let was_raised = || match digits >= 0 {
                true => size.mul_add(unit, -scaled) < 0.0,
                false => scaled.mul_add(unit, -size) > 0.0,
            };
            let whole = scaled.round();
            let whole = if whole - scaled == 0.5 && was_raised() { whole - 1.0 } else { whole };
            return if digits >= 0 { whole / unit } else { whole * unit }.copysign(number);
        } else if scaled >= 4.0 * WHOLE {
            return number;
        }
    }
    round_in_decimal(number.abs(), digits).map_or(number, |size| size.copysign(number))
}

/// The same, slowly, on all digits of `size`. `None` if that cannot change it.
fn round_in_decimal(size: f64, digits: i32) -> Option<f64> {
    let spelled = format!("{size:.780e}").replace('.', "");
    let (all, power) = spelled.split_once('e')?;
    let Ok(kept) = usize::try_from(power.parse::<i32>().ok()? + 1 + digits) else {
        return Some(0.0);
    };
    let whole: u64 = format!("0{}", all.get(..kept)?).parse().ok()?;
    let is_raised = *all.as_bytes().get(kept)? >= b'5';
    format!("{}e{}", whole.checked_add(is_raised.into())?, -digits).parse().ok()
}
