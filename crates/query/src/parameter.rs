//! The values that a statement's placeholders stand for.

use bitsift_value::spelling::{Form, parse_number};
use bitsift_value::{
    DataType, Datum, Error, Fault, MAX_PRECISION, Result, Value, excerpt, float_key,
};

use crate::expr::cast::cast;
use crate::expr::{Expr, lists};

/// A double's exact value has no more.
const MOST_FLOAT_DECIMALS: u32 = 1074;

/// The value of a placeholder such as `$1`. It is a constant of the statement, and never SQL.
///
/// A text behaves as a quoted constant does, so it can be compared with a date.
///
/// ```
/// use bitsift_query::Parameter;
/// use bitsift_value::DataType;
///
/// let ids = Parameter::list(vec![7.into(), 9.into()], DataType::BigInt);
/// let parameters = ["Oslo".into(), Parameter::spelled("12.50", DataType::exact(2)), ids];
/// ```
#[derive(Clone, Debug)]
pub struct Parameter {
    given: Given,
    /// For a list, that of its elements.
    data_type: DataType,
}

#[derive(Clone, Debug)]
enum Given {
    Value(Datum),
    Spelled(String),
    List(Vec<Parameter>),
}

impl Parameter {
    /// NULL.
    pub fn null(data_type: DataType) -> Parameter {
        Parameter { given: Given::Value(Datum::Null), data_type }
    }

    /// The value of `data_type` that `text` spells, in the statement's time zone. An exact number
    /// keeps all its digits, even if that takes a wider type.
    pub fn spelled(text: impl Into<String>, data_type: DataType) -> Parameter {
        Parameter { given: Given::Spelled(text.into()), data_type }
    }

    /// A list of values of the type `element`.
    pub fn list(elements: Vec<Parameter>, element: DataType) -> Parameter {
        Parameter { given: Given::List(elements), data_type: element }
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Parameter>()
            + match &self.given {
                Given::Value(value) => value.cell().bytes().len(),
                Given::Spelled(text) => text.len(),
                Given::List(elements) => elements.iter().map(Parameter::bytes).sum(),
            }
    }

    pub(crate) fn constant(&self) -> Result<Expr> {
        let data_type = self.data_type;
        match &self.given {
            Given::Value(Datum::Key(key))
                if data_type.scale().is_some() && !data_type.key_range().contains(key) =>
            {
                Err(too_long())
            }
            Given::Value(value) => Ok(Expr::constant(value.clone(), data_type)),
            Given::Spelled(text) if data_type.scale().is_some() => exact_number(text, data_type),
            Given::Spelled(text) => cast(Expr::text(text), data_type),
            Given::List(elements) if elements.is_empty() => {
                let list = data_type.list().ok_or_else(|| Error::unsupported("a list of lists"))?;
                Ok(Expr::constant(Datum::Text(Vec::new()), list))
            }
            Given::List(elements) => {
                lists::list_of(elements.iter().map(Parameter::constant).collect::<Result<_>>()?)
            }
        }
    }
}

fn too_long() -> Error {
    Error::query("a parameter has over 38 digits").because(Fault::Overflow)
}

/// A cast would round 1.5, and so change which rows are below it.
fn exact_number(text: &str, wanted: DataType) -> Result<Expr> {
    let number = parse_number(text).ok_or_else(|| {
        Error::query(format!("'{}' is no number", excerpt(text))).because(Fault::Conversion)
    })?;
    let most = u32::from(MAX_PRECISION);
    let least = if number.form == Form::Plain { number.scale.min(most) } else { 0 };
    let decimals = (least..=most).map(|scale| DataType::exact(scale as u8));
    let whole = Some(wanted).filter(|it| !matches!(it, DataType::Decimal { .. }));
    let is_finite = !matches!(number.form, Form::Infinite | Form::NotANumber);
    let exact = (whole.into_iter().chain(decimals).filter(|_| is_finite))
        .find_map(|data_type| Some((number.key(data_type)?, data_type)));
    // Some drivers spell a float with every digit of its binary value.
    let is_spelled_out = || {
        format!("{:.*}", number.scale.min(MOST_FLOAT_DECIMALS) as usize, number.to_double()) == text
    };
    let is_float = exact.is_none()
        && (number.form != Form::Plain && number.survives_as_double() || is_spelled_out());
    let float = is_float.then(|| number.key(DataType::Double)).flatten();
    let (key, data_type) =
        exact.or(float.map(|key| (key, DataType::Double))).ok_or_else(too_long)?;
    Ok(Expr::constant(Datum::Key(key), narrowed(key, data_type)))
}

/// A decimal with only the digits that it has, which leaves room for those of the other side.
fn narrowed(key: i128, data_type: DataType) -> DataType {
    let DataType::Decimal { scale, .. } = data_type else { return data_type };
    let digits = key.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    DataType::Decimal { precision: digits.max(scale).min(MAX_PRECISION), scale }
}

impl From<Value<'_>> for Parameter {
    fn from(value: Value) -> Parameter {
        let (key, data_type) = match value {
            Value::Null => return Parameter::null(DataType::Text),
            Value::Text(text) => {
                let given = Given::Value(Datum::Text(text.into()));
                return Parameter { given, data_type: DataType::Text };
            }
            Value::List(list) => {
                let mut elements = Vec::new();
                list.for_each(|element| elements.push(element.into()));
                return Parameter::list(elements, list.element_type());
            }
            Value::Interval(interval) => match interval.key() {
                Some(key) => (key, DataType::Interval),
                // Reading it back gives the error.
                None => return Parameter::spelled(value.to_string(), DataType::Interval),
            },
            Value::Boolean(truth) => (truth.into(), DataType::Boolean),
            Value::Integer(whole) if i64::try_from(whole).is_ok() => (whole, DataType::BigInt),
            Value::Integer(whole) => (whole, DataType::exact(0)),
            Value::Decimal { units, scale } => (units, narrowed(units, DataType::exact(scale))),
            Value::Real(number) => (float_key(number.into()), DataType::Real),
            Value::Double(number) => (float_key(number), DataType::Double),
            Value::Date(days) => (days.into(), DataType::Date),
            Value::Timestamp(nanos) => (nanos, DataType::Timestamp),
            Value::TimestampTz(nanos) => (nanos, DataType::TimestampTz),
        };
        Parameter { given: Given::Value(Datum::Key(key)), data_type }
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Parameter {
        Value::Text(text).into()
    }
}

impl From<i64> for Parameter {
    fn from(whole: i64) -> Parameter {
        Value::Integer(whole.into()).into()
    }
}

impl From<f64> for Parameter {
    fn from(number: f64) -> Parameter {
        Value::Double(number).into()
    }
}

impl From<bool> for Parameter {
    fn from(truth: bool) -> Parameter {
        Value::Boolean(truth).into()
    }
}
