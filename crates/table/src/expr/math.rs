//! Functions of numbers.

use super::arithmetic::{self, Operator};
use super::row_function::RowFunction;
use super::{Call, Expr};
use crate::data::{DataType, MAX_PRECISION, float_key, power_of_ten};
use crate::{Error, Result};

/// With a half rounded away from zero.
pub(super) fn divide_rounding(number: i128, unit: i128) -> i128 {
    let rest = (number % unit).abs();
    number / unit + number.signum() * i128::from(rest >= unit - rest)
}

fn fitting(name: &str, key: Option<i128>, data_type: DataType) -> Result<Option<i128>> {
    let key = key.filter(|key| data_type.key_range().contains(key));
    key.map(Some).ok_or_else(|| Error::Query(format!("{name} overflows {data_type}")))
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
    let digits = arguments.get(1).map_or(Some(0), |digits| Some(digits.as_constant()?.key()));
    let digits =
        digits.ok_or_else(|| call.misuse("a number and a constant"))?.clamp(-999, 999) as i32;
    let Some(scale) = own.scale() else {
        let unit: f64 = format!("1e{}", digits.abs()).parse().unwrap_or(f64::INFINITY);
        let round = RowFunction::keyed("round", move |cells| {
            let number = cells[0].float();
            let rounded = match digits {
                0.. => Some((number * unit).round() / unit)
                    .filter(|it| it.is_finite())
                    .unwrap_or(number),
                _ => {
                    Some((number / unit).round() * unit).filter(|it| it.is_finite()).unwrap_or(0.0)
                }
            };
            Ok(Some(float_key(if own == DataType::Real {
                (rounded as f32).into()
            } else {
                rounded
            })))
        });
        return round.of(own, arguments);
    };
    let result = match own {
        DataType::Decimal { .. } => DataType::exact(digits.clamp(0, scale.into()) as u8),
        whole => whole,
    };
    let (dropped, zeros) = ((i32::from(scale) - digits).max(0) as u32, (-digits).max(0) as u32);
    let round = RowFunction::keyed("round", move |cells| {
        if dropped > MAX_PRECISION.into() {
            return Ok(Some(0));
        }
        let kept = divide_rounding(cells[0].key(), power_of_ten(dropped));
        fitting("round", kept.checked_mul(power_of_ten(zeros)), result)
    });
    round.rising_if(true).of(result, arguments)
}
