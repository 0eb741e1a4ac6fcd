//! Constants, and the names of types.

use bitsift_value::spelling::{DecimalMark, Form, Number};
use bitsift_value::{DataType, Datum, Error, MAX_PRECISION, Result, float_key};
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo, Value};

use super::shown;
use crate::expr::Expr;
use crate::sql::unwrap_parentheses;

fn number(digits: &str) -> Option<Number> {
    Number::parse(digits.replace('_', "").as_bytes(), DecimalMark::Point)
}

/// The value of a whole number that is not negative.
pub(super) fn count(expr: &ast::Expr) -> Option<u64> {
    let ast::Expr::Value(value) = unwrap_parentheses(expr) else { return None };
    let Value::Number(digits, false) = &value.value else { return None };
    number(digits)?.key(DataType::UBigInt).map(|count| count as u64)
}

pub(super) fn constant(value: &Value) -> Result<Expr> {
    Ok(match value {
        Value::Null => Expr::null(DataType::Text),
        Value::Boolean(truth) => Expr::boolean(*truth),
        Value::Number(digits, false) if let Some(number) = number(digits) => {
            let precision =
                (number.whole_digits + number.scale).clamp(1, MAX_PRECISION.into()) as u8;
            let decimal =
                DataType::Decimal { precision, scale: number.scale.min(precision.into()) as u8 };
            let types = [DataType::BigInt, decimal].into_iter().skip(usize::from(number.has_mark));
            let mut exact = types.filter_map(|data_type| Some((number.key(data_type)?, data_type)));
            let (key, data_type) = exact
                .next()
                .filter(|_| number.form == Form::Plain)
                .unwrap_or_else(|| (float_key(number.to_double()), DataType::Double));
            Expr::constant(Datum::Key(key), data_type)
        }
        Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => Expr::text(text),
        Value::DollarQuotedString(text) => Expr::text(&text.value),
        other => return Err(Error::unsupported(format!("the constant {}", shown(other)))),
    })
}

/// The parser knows no such type.
fn is_uinteger(written: &ast::DataType) -> bool {
    matches!(written, ast::DataType::Custom(..))
        && written.to_string().eq_ignore_ascii_case("uinteger")
}

/// The name in lower case of a type that the parser does not know.
pub(super) fn custom_name(written: &ast::DataType) -> Option<String> {
    match written {
        ast::DataType::Custom(name, sizes) if sizes.is_empty() && name.0.len() == 1 => {
            Some(name.0[0].as_ident()?.value.to_ascii_lowercase())
        }
        _ => None,
    }
}

/// The values of an integer type of under 64 bits.
pub(super) fn narrow_range(written: &ast::DataType) -> Option<std::ops::Range<i128>> {
    use ast::DataType as Sql;
    Some(match written {
        Sql::TinyInt(_) => -(1 << 7)..1 << 7,
        Sql::SmallInt(_) | Sql::Int2(_) => -(1 << 15)..1 << 15,
        Sql::Int(_) | Sql::Integer(_) | Sql::Int4(_) | Sql::Int32 | Sql::Signed => {
            -(1 << 31)..1 << 31
        }
        Sql::UTinyInt => 0..1 << 8,
        Sql::USmallInt => 0..1 << 16,
        _ if is_uinteger(written) => 0..1 << 32,
        _ => return None,
    })
}

/// Integers of every width are `bigint`.
pub(super) fn data_type(written: &ast::DataType) -> Result<DataType> {
    use ast::DataType as Sql;
    let known = match written {
        Sql::Bool | Sql::Boolean => Some(DataType::Boolean),
        Sql::TinyInt(None)
        | Sql::SmallInt(None)
        | Sql::Int(None)
        | Sql::Integer(None)
        | Sql::BigInt(None) => Some(DataType::BigInt),
        Sql::Int2(None)
        | Sql::Int4(None)
        | Sql::Int8(None)
        | Sql::Int32
        | Sql::Int64
        | Sql::Signed => Some(DataType::BigInt),
        Sql::UTinyInt | Sql::USmallInt | Sql::UBigInt | Sql::UInt64 => Some(DataType::UBigInt),
        _ if is_uinteger(written) => Some(DataType::UBigInt),
        Sql::HugeInt => Some(DataType::exact(0)),
        Sql::Decimal(sizes) | Sql::Numeric(sizes) | Sql::Dec(sizes) => match sizes {
            ExactNumberInfo::None => Some(DataType::Decimal { precision: 18, scale: 3 }),
            sizes => Some(format!("decimal{sizes}").parse()?),
        },
        Sql::Real | Sql::Float4 | Sql::Float(ExactNumberInfo::None) => Some(DataType::Real),
        Sql::Double(ExactNumberInfo::None) | Sql::DoublePrecision | Sql::Float8 => {
            Some(DataType::Double)
        }
        Sql::Text
        | Sql::JSON
        | Sql::Varchar(_)
        | Sql::String(None)
        | Sql::Char(_)
        | Sql::CharacterVarying(_) => Some(DataType::Text),
        Sql::Date => Some(DataType::Date),
        Sql::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
            Some(DataType::TimestampTz)
        }
        Sql::Timestamp(None, _) | Sql::Datetime(None) => Some(DataType::Timestamp),
        Sql::Interval { fields: None, precision: None } => Some(DataType::Interval),
        Sql::Array(ArrayElemTypeDef::SquareBracket(element, None))
            if !matches!(**element, Sql::Array(_)) =>
        {
            data_type(element)?.list()
        }
        _ => match custom_name(written).as_deref() {
            Some("oid") => Some(DataType::BigInt),
            Some("name" | "char" | "bpchar") => Some(DataType::Text),
            _ => None,
        },
    };
    known.ok_or_else(|| match Error::unsupported(format!("the type {}", shown(written))) {
        refusal if *written == ast::DataType::Uuid => refusal.with_help("a UUID is kept as text"),
        refusal => refusal,
    })
}
