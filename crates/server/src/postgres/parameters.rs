//! Parameters as Postgres clients send them, in text and in binary.

use bitsift_table::{DataType, Interval, Parameter, PostgresType, Value};
use bitsift_value::{ENDLESS_DAYS, ENDLESS_NANOS, excerpt};
use bytes::Buf;
use pgwire::api::Type;

use super::failure::{self, Failure, Result};
use super::results::{EPOCH_DAYS, EPOCH_NANOS, NEGATIVE};

const MOST_ELEMENTS: usize = 1_000_000;
/// A `numeric` that is farther from 1, in powers of 10,000, is spelled with an exponent.
const FARTHEST_PLAIN: i32 = 10;

/// `None` for any type that bitsift lacks, and for that of a client which leaves the choice to the server.
pub(super) fn data_type(oid: u32) -> Option<DataType> {
    Some(match Type::from_oid(oid)? {
        Type::BOOL => DataType::Boolean,
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => DataType::BigInt,
        Type::NUMERIC => DataType::exact(0),
        Type::FLOAT4 => DataType::Real,
        Type::FLOAT8 => DataType::Double,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::CHAR => DataType::Text,
        Type::JSON | Type::JSONB | Type::UUID => DataType::Text,
        Type::DATE => DataType::Date,
        Type::TIMESTAMP => DataType::Timestamp,
        Type::TIMESTAMPTZ => DataType::TimestampTz,
        Type::INTERVAL => DataType::Interval,
        Type::BOOL_ARRAY => DataType::Boolean.list()?,
        Type::INT2_ARRAY | Type::INT4_ARRAY | Type::INT8_ARRAY | Type::OID_ARRAY => {
            DataType::BigInt.list()?
        }
        Type::NUMERIC_ARRAY => DataType::exact(0).list()?,
        Type::FLOAT4_ARRAY => DataType::Real.list()?,
        Type::FLOAT8_ARRAY => DataType::Double.list()?,
        Type::TEXT_ARRAY | Type::VARCHAR_ARRAY | Type::BPCHAR_ARRAY | Type::NAME_ARRAY => {
            DataType::Text.list()?
        }
        Type::CHAR_ARRAY | Type::UUID_ARRAY => DataType::Text.list()?,
        Type::DATE_ARRAY => DataType::Date.list()?,
        Type::TIMESTAMP_ARRAY => DataType::Timestamp.list()?,
        Type::TIMESTAMPTZ_ARRAY => DataType::TimestampTz.list()?,
        Type::INTERVAL_ARRAY => DataType::Interval.list()?,
        _ => return None,
    })
}

/// Whether a client that declares `oid` leaves the type to the server.
pub(super) fn is_open(oid: u32) -> bool {
    oid == 0 || oid == Type::UNKNOWN.oid()
}

/// A value whose place asks for `data_type`. As a constant may, a text can have more digits than that.
pub(super) fn read_open(
    bytes: Option<&[u8]>,
    data_type: DataType,
    is_binary: bool,
) -> Result<Parameter> {
    match bytes {
        // Another use may need its time of day.
        Some(bytes) if !is_binary && data_type == DataType::Date && bytes.contains(&b':') => {
            Ok(respelled_moment(utf8(bytes)?).as_str().into())
        }
        Some(bytes) if !is_binary => spelled(utf8(bytes)?, data_type),
        _ => read(bytes, PostgresType::of(data_type).oid, is_binary),
    }
}

/// The value of the type `oid` that `bytes` stand for.
pub(super) fn read(bytes: Option<&[u8]>, oid: u32, is_binary: bool) -> Result<Parameter> {
    let Some(data_type) = data_type(oid) else {
        let name = Type::from_oid(oid).map_or(oid.to_string(), |it| it.name().into());
        return Err(Failure::unsupported(format!("a parameter of the type {name}"))
            .with_hint("send it as text"));
    };
    match bytes {
        None => Ok(Parameter::null(data_type)),
        Some(bytes) if is_binary && data_type != DataType::Text => binary(bytes, oid, data_type)
            .unwrap_or_else(|| {
                Err(Failure::new(
                    failure::BAD_BINARY,
                    format!("a parameter's bytes are no {data_type}"),
                ))
            }),
        Some([1, json @ ..]) if is_binary && oid == Type::JSONB.oid() => Ok(utf8(json)?.into()),
        Some(bytes) if is_binary && oid == Type::UUID.oid() => uuid(bytes),
        Some(bytes) if data_type == DataType::BigInt => whole(utf8(bytes)?),
        Some(bytes) => spelled(utf8(bytes)?, data_type),
    }
}

fn check_elements(count: usize) -> Result<()> {
    match count {
        ..=MOST_ELEMENTS => Ok(()),
        _ => Err(Failure::new(
            failure::PAST_LIMIT,
            format!("an array has at most {MOST_ELEMENTS} elements"),
        )),
    }
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Failure::new(failure::NOT_UTF8, "a parameter is not UTF-8"))
}

fn whole(text: &str) -> Result<Parameter> {
    let refusal = |_| Failure::new(failure::BAD_TEXT, format!("'{}' is no bigint", excerpt(text)));
    text.trim().parse::<i64>().map(Parameter::from).map_err(refusal)
}

fn uuid(bytes: &[u8]) -> Result<Parameter> {
    let bytes =
        bytes.try_into().map_err(|_| Failure::new(failure::BAD_BINARY, "a UUID has 16 bytes"))?;
    let mut text = format!("{:032x}", u128::from_be_bytes(bytes));
    [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
    Ok(text.as_str().into())
}

fn spelled(text: &str, data_type: DataType) -> Result<Parameter> {
    Ok(match data_type.element() {
        Some(element) => {
            check_elements(text.matches(',').count())?;
            let no_array = || {
                Failure::new(
                    failure::BAD_TEXT,
                    format!("'{}' is no array of one dimension, such as {{1,2}}", excerpt(text)),
                )
            };
            let read = |it: Option<String>| {
                it.map_or(Ok(Parameter::null(element)), |it| spelled(&it, element))
            };
            let elements = bitsift_value::spelling::parse_array(text).ok_or_else(no_array)?;
            Parameter::list(elements.into_iter().map(read).collect::<Result<_>>()?, element)
        }
        None if data_type.is_moment() => Parameter::spelled(respelled_moment(text), data_type),
        // Postgres puts a plus before a part that follows a negative one.
        None if data_type == DataType::Interval => {
            Parameter::spelled(text.replace(" +", " "), data_type)
        }
        None => Parameter::spelled(text, data_type),
    })
}

/// Postgres has the era last, and takes an offset after a bare date.
fn respelled_moment(text: &str) -> String {
    let era = if text.contains(" BC") { " (BC)" } else { "" };
    let text = text.replace(" BC", "");
    match text.split_once(' ') {
        Some((date, offset)) if offset.starts_with(['+', '-']) => {
            format!("{date}{era} 00:00:00{offset}")
        }
        Some((date, time)) => format!("{date}{era} {time}"),
        None => text + era,
    }
}

/// `None` if `bytes` are malformed.
fn binary(mut bytes: &[u8], oid: u32, data_type: DataType) -> Option<Result<Parameter>> {
    let moment = |micros| match micros {
        i64::MAX => ENDLESS_NANOS,
        i64::MIN => -ENDLESS_NANOS,
        _ => i128::from(micros) * 1000 + EPOCH_NANOS,
    };
    let value = match (data_type, bytes.len()) {
        (DataType::List(element), _) => return array(bytes, element.data_type()),
        (DataType::Decimal { .. }, _) => {
            return Some(Ok(Parameter::spelled(numeric(bytes)?, data_type)));
        }
        (DataType::Boolean, 1) => Value::Boolean(bytes[0] != 0),
        (DataType::BigInt, 4) if oid == Type::OID.oid() => Value::Integer(bytes.get_u32().into()),
        (DataType::BigInt, 2) if oid == Type::INT2.oid() => Value::Integer(bytes.get_i16().into()),
        (DataType::BigInt, 4) if oid == Type::INT4.oid() => Value::Integer(bytes.get_i32().into()),
        (DataType::BigInt, 8) if oid == Type::INT8.oid() => Value::Integer(bytes.get_i64().into()),
        (DataType::Real, 4) => Value::Real(bytes.get_f32()),
        (DataType::Double, 8) => Value::Double(bytes.get_f64()),
        (DataType::Date, 4) => Value::Date(match bytes.get_i32() {
            i32::MAX => ENDLESS_DAYS,
            i32::MIN => -ENDLESS_DAYS,
            days => Some(i64::from(days) + EPOCH_DAYS).filter(|&it| it < ENDLESS_DAYS)?,
        }),
        (DataType::Timestamp, 8) => Value::Timestamp(moment(bytes.get_i64())),
        (DataType::TimestampTz, 8) => Value::TimestampTz(moment(bytes.get_i64())),
        (DataType::Interval, 16) => Value::Interval(Interval {
            nanos: i128::from(bytes.get_i64()) * 1000,
            days: bytes.get_i32().into(),
            months: bytes.get_i32().into(),
        }),
        _ => return None,
    };
    Some(Ok(value.into()))
}

fn numeric(mut bytes: &[u8]) -> Option<String> {
    let (count, weight) =
        (usize::from(bytes.try_get_u16().ok()?), i32::from(bytes.try_get_i16().ok()?));
    let (sign, scale) = (bytes.try_get_u16().ok()?, usize::from(bytes.try_get_u16().ok()?));
    let digits: Vec<u16> = std::iter::from_fn(|| bytes.try_get_u16().ok()).collect();
    let sign = match sign {
        _ if digits.len() != count || digits.iter().any(|&it| it > 9999) => return None,
        0 => "",
        NEGATIVE => "-",
        0xc000 => return Some("NaN".into()),
        0xd000 => return Some("Infinity".into()),
        0xf000 => return Some("-Infinity".into()),
        _ => return None,
    };
    // The digits of these powers of 10,000, of which `weight` is the first one's.
    let spell = |highest: i32, lowest: i32| -> String {
        let digit = |power: i32| usize::try_from(weight - power).ok().and_then(|at| digits.get(at));
        (lowest..=highest).rev().map(|power| format!("{:04}", digit(power).unwrap_or(&0))).collect()
    };
    let lowest = weight + 1 - count as i32;
    if weight.abs().max(scale as i32 / 4 - count as i32) > FARTHEST_PLAIN {
        return Some(format!("{sign}0{}e{}", spell(weight, lowest), 4 * lowest));
    }
    let (whole, fraction) = (spell(weight, 0), spell(-1, -(scale.div_ceil(4) as i32)));
    let point = if scale > 0 { "." } else { "" };
    Some(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), &fraction[..scale]))
}

fn array(mut bytes: &[u8], element: DataType) -> Option<Result<Parameter>> {
    let mut number = || bytes.try_get_i32().ok();
    let (dimensions, _has_null, oid) = (number()?, number()?, number()? as u32);
    let (count, _first_index) = match dimensions {
        0 => (0, 1),
        1 => (number()?, number()?),
        _ => return Some(Err(Failure::unsupported("an array of several dimensions"))),
    };
    data_type(oid).filter(|&it| it == element)?;
    if let Err(failure) = check_elements(count as usize) {
        return Some(Err(failure));
    }
    let mut elements = Vec::new();
    for _ in 0..count {
        let value = match usize::try_from(bytes.try_get_i32().ok()?) {
            Ok(length) => Some(bytes.split_off(..length)?),
            Err(_) => None,
        };
        match read(value, oid, true) {
            Ok(value) => elements.push(value),
            failed => return Some(failed),
        }
    }
    bytes.is_empty().then(|| Ok(Parameter::list(elements, element)))
}
