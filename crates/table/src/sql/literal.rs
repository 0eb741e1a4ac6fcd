//! Literals, and where they fall among the values of a column.

use sqlparser::ast::{self, CastKind, Expr, TimezoneInfo, TypedString, UnaryOperator, Value};

use super::scope::unwrap_parentheses;
use super::shown;
use crate::data::{Datum, ENDLESS_NANOS, MAX_PRECISION, NANOS_PER_DAY, float_key};
use crate::plan::Spot;
use crate::spelling::{Form, Moment, Number, parse_boolean};
use crate::{DataType, DateOrder, DecimalMark, Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Literal<'a> {
    Null,
    Boolean(bool),
    Number(Number),
    /// Takes the type of what it is compared with.
    Text(&'a str),
    /// A `DATE` or `TIMESTAMP`, in nanoseconds since 1970.
    Instant(i128),
}

impl<'a> Literal<'a> {
    /// `None` if `expr` is something else.
    pub fn parse(expr: &'a Expr) -> Result<Option<Literal<'a>>> {
        let (mut expr, mut sign) = (unwrap_parentheses(expr), None);
        while let Expr::UnaryOp {
            op: op @ (UnaryOperator::Minus | UnaryOperator::Plus),
            expr: inner,
        } = expr
        {
            sign = Some(sign.unwrap_or(false) ^ (*op == UnaryOperator::Minus));
            expr = unwrap_parentheses(inner);
        }
        let literal = match expr {
            Expr::Value(value) => Self::of_value(&value.value),
            Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                Self::typed(&value.value, data_type, expr)?
            }
            Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr: inner,
                data_type,
                format: None,
            } => match &**inner {
                Expr::Value(value) => Self::typed(&value.value, data_type, expr)?,
                _ => None,
            },
            _ => None,
        };
        Ok(match (literal, sign) {
            (Some(Literal::Number(mut number)), Some(negate)) => {
                number.negative ^= negate;
                Some(Literal::Number(number))
            }
            (literal, None) => literal,
            _ => None,
        })
    }

    fn of_value(value: &'a Value) -> Option<Literal<'a>> {
        match value {
            Value::Null => Some(Literal::Null),
            Value::Boolean(truth) => Some(Literal::Boolean(*truth)),
            Value::Number(digits, false) => {
                Number::parse(digits.replace('_', "").as_bytes(), DecimalMark::Point)
                    .map(Literal::Number)
            }
            Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => {
                Some(Literal::Text(text))
            }
            Value::DollarQuotedString(text) => Some(Literal::Text(&text.value)),
            _ => None,
        }
    }

    fn typed(
        value: &Value,
        data_type: &ast::DataType,
        whole: &Expr,
    ) -> Result<Option<Literal<'a>>> {
        let Some(Literal::Text(text)) = Literal::of_value(value) else { return Ok(None) };
        let moment = |data_type| instant(text, data_type).map(Literal::Instant);
        let literal = match data_type {
            ast::DataType::Date => moment(DataType::Date),
            ast::DataType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                moment(DataType::TimestampTz)
            }
            ast::DataType::Timestamp(None, _) | ast::DataType::Datetime(None) => {
                moment(DataType::Timestamp)
            }
            ast::DataType::Double(_) | ast::DataType::DoublePrecision => {
                number(text).map(|number| Literal::Number(number.as_scientific()))
            }
            _ => return Ok(None),
        };
        literal
            .map(Some)
            .ok_or_else(|| Error::Query(format!("{} is not a valid {data_type}", shown(whole))))
    }

    /// Where it falls among the values of `data_type`; `None` if it is of another kind.
    pub fn spot(self, data_type: DataType) -> Option<Spot> {
        let exactly = |key| Some(Spot::at(Datum::Key(key), data_type));
        match (self, data_type) {
            (Literal::Text(text), DataType::Text) => {
                Some(Spot::at(Datum::Text(text.into()), data_type))
            }
            (Literal::Text(text), DataType::Boolean) => {
                exactly(parse_boolean(text.as_bytes(), true)?.into())
            }
            (Literal::Text(text), DataType::Real) => {
                exactly(float_key(number(text)?.to_float::<f32>().into()))
            }
            (Literal::Text(text), _) if data_type.is_number() => {
                // DuckDB would round '1.5' to fit an integer column, which nobody means.
                let fits = |number: &Number| {
                    data_type.scale().is_none_or(|scale| number.floor_units(scale).1)
                };
                Literal::Number(number(text).filter(fits)?).spot(data_type)
            }
            (Literal::Text(text), _) => Literal::Instant(instant(text, data_type)?).spot(data_type),
            (Literal::Boolean(truth), DataType::Boolean | DataType::BigInt | DataType::UBigInt) => {
                exactly(truth.into())
            }
            (Literal::Number(number), DataType::Real) if number.form == Form::Plain => {
                exactly(float_key(number.to_float::<f32>().into()))
            }
            (Literal::Number(number), DataType::Real | DataType::Double) => {
                exactly(float_key(number.to_double()))
            }
            (Literal::Number(number), _) => {
                let scale = data_type.scale().or((data_type == DataType::Boolean).then_some(0))?;
                let (units, exact) = number.floor_units(scale);
                Some(Spot::at_or_after(units, exact))
            }
            (Literal::Instant(nanos), DataType::Date) => {
                let day = i128::from(NANOS_PER_DAY);
                Some(Spot::at_or_after(nanos.div_euclid(day), nanos % day == 0))
            }
            (Literal::Instant(nanos), DataType::Timestamp | DataType::TimestampTz) => {
                exactly(nanos)
            }
            _ => None,
        }
    }

    /// Its own value and type, for comparing it with another literal.
    pub fn value(self) -> (Datum, DataType) {
        match self {
            Literal::Null => (Datum::Null, DataType::Text),
            Literal::Boolean(truth) => (Datum::Key(truth.into()), DataType::Boolean),
            Literal::Text(text) => (Datum::Text(text.into()), DataType::Text),
            Literal::Instant(nanos) => (Datum::Key(nanos), DataType::Timestamp),
            Literal::Number(number) => {
                let scale = number.scale.min(MAX_PRECISION.into()) as u8;
                let exact = DataType::Decimal { precision: MAX_PRECISION, scale };
                match number.key(exact) {
                    Some(key) => (Datum::Key(key), exact),
                    None => (Datum::Key(float_key(number.to_double())), DataType::Double),
                }
            }
        }
    }

    /// Its value, if that is a whole number and not negative.
    pub fn count(self) -> Option<u64> {
        match self {
            Literal::Number(number) => number.key(DataType::UBigInt).map(|count| count as u64),
            _ => None,
        }
    }
}

/// Without thousands separators, which would make `'1,500'` a guess.
fn number(text: &str) -> Option<Number> {
    Number::parse(text.trim().as_bytes(), DecimalMark::Point).filter(|_| !text.contains(','))
}

/// Reads a year-first date or timestamp as DuckDB casts it: to a date without its time, and to a
/// plain timestamp without its offset.
fn instant(text: &str, data_type: DataType) -> Option<i128> {
    let text = text.trim().as_bytes();
    if text.strip_prefix(b"-").unwrap_or(text).eq_ignore_ascii_case(b"infinity") {
        return Some(if text[0] == b'-' { -ENDLESS_NANOS } else { ENDLESS_NANOS });
    }
    let mut moment = Moment::parse(text).filter(|_| text.iter().take(4).all(u8::is_ascii_digit))?;
    moment.time = moment.time.filter(|_| data_type != DataType::Date);
    moment.offset = moment.offset.filter(|_| data_type == DataType::TimestampTz);
    moment.nanos(DateOrder::DayFirst)
}
