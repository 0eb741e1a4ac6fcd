use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::power_of_ten;
use crate::Error;

/// The most digits that a decimal has.
pub const MAX_PRECISION: u8 = 38;

/// The type of a column. Each also holds NULL.
///
/// It prints as its SQL name, and parses from that or a usual synonym.
///
/// ```
/// use bitsift_value::DataType;
///
/// let money: DataType = "DECIMAL(12, 2)".parse()?;
/// assert_eq!(money.to_string(), "decimal(12,2)");
/// # Ok::<(), bitsift_value::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum DataType {
    /// True or false.
    Boolean,
    /// A signed 64-bit integer.
    BigInt,
    /// An unsigned 64-bit integer.
    UBigInt,
    /// An exact number.
    Decimal {
        /// Its digits in all, at most 38.
        precision: u8,
        /// Its digits after the point.
        scale: u8,
    },
    /// A 32-bit float.
    Real,
    /// A 64-bit float.
    Double,
    /// UTF-8 text, ordered by its bytes.
    Text,
    /// A day.
    Date,
    /// A day and a time to the nanosecond, with no time zone.
    Timestamp,
    /// An instant to the nanosecond, shown in UTC.
    TimestampTz,
    /// Months, days and a time to the nanosecond. Only expressions have it.
    Interval,
    /// A list of values of one other type.
    List(Element),
}

/// The type of a list's elements, which is any but a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element(ElementKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ElementKind {
    /// A place in [`PLAIN`].
    Plain(u8),
    Decimal(u8, u8),
}

const PLAIN: [DataType; 10] = {
    use DataType::*;
    [Boolean, BigInt, UBigInt, Real, Double, Text, Date, Timestamp, TimestampTz, Interval]
};

impl Element {
    /// That type.
    #[inline]
    pub fn data_type(self) -> DataType {
        match self.0 {
            ElementKind::Plain(at) => PLAIN[usize::from(at)],
            ElementKind::Decimal(precision, scale) => DataType::Decimal { precision, scale },
        }
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The name.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub data_type: DataType,
}

impl DataType {
    /// The widest exact type with so many decimals.
    pub fn exact(scale: u8) -> DataType {
        DataType::Decimal { precision: MAX_PRECISION, scale }
    }

    /// The type of lists of this one, unless it is a list itself.
    pub fn list(self) -> Option<DataType> {
        Some(DataType::List(Element(match self {
            DataType::Decimal { precision, scale } => ElementKind::Decimal(precision, scale),
            _ => ElementKind::Plain(PLAIN.iter().position(|&plain| plain == self)? as u8),
        })))
    }

    /// The type of its elements, if it is a list.
    #[inline]
    pub fn element(self) -> Option<DataType> {
        if let DataType::List(element) = self { Some(element.data_type()) } else { None }
    }

    /// Whether its values are bytes, and not keys.
    #[inline]
    pub fn has_bytes(self) -> bool {
        matches!(self, DataType::Text | DataType::List(_))
    }

    /// Whether values with different keys can be equal, as 0.0 and -0.0 are, or 1 day and 24 hours.
    #[inline]
    pub fn has_equal_keys(self) -> bool {
        self.is_float() || self == DataType::Interval
    }

    /// Whether it is a date or a timestamp.
    #[inline]
    pub fn is_moment(self) -> bool {
        self == DataType::Date || self.is_timestamp()
    }

    /// The type for the values of both, if they are of one kind.
    pub fn widened(self, other: DataType) -> Option<DataType> {
        let whole_digits = |exact| match exact {
            DataType::Decimal { precision, scale } => precision - scale,
            DataType::UBigInt => 20,
            _ => 19,
        };
        Some(match (self, other) {
            _ if self == other => self,
            (DataType::List(a), DataType::List(b)) => {
                a.data_type().widened(b.data_type())?.list()?
            }
            (DataType::Date, later) | (later, DataType::Date) if later.is_timestamp() => later,
            _ if self.is_timestamp() && other.is_timestamp() => DataType::TimestampTz,
            _ if !self.is_number() || !other.is_number() => return None,
            _ if self.is_float() || other.is_float() => DataType::Double,
            _ => {
                let scale = self.scale().max(other.scale())?;
                let digits = whole_digits(self).max(whole_digits(other)) + scale;
                DataType::Decimal { precision: digits.min(MAX_PRECISION), scale }
            }
        })
    }

    /// What holds the values of two types that have no wider one: text, or a list of it.
    pub fn text_like(self, other: DataType) -> DataType {
        DataType::Text
            .list()
            .filter(|_| self.element().and(other.element()).is_some())
            .unwrap_or(DataType::Text)
    }

    /// What holds the values of two columns, of which one that has only NULLs has no type.
    pub fn holding_both(a: Option<DataType>, b: Option<DataType>) -> Option<DataType> {
        a.zip(b).map(|(a, b)| a.widened(b).unwrap_or(a.text_like(b))).or(a).or(b)
    }

    /// The digits after the point, for the types that hold exact numbers.
    #[inline]
    pub fn scale(self) -> Option<u8> {
        match self {
            DataType::BigInt | DataType::UBigInt => Some(0),
            DataType::Decimal { scale, .. } => Some(scale),
            _ => None,
        }
    }

    /// Whether it is `real` or `double`.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, DataType::Real | DataType::Double)
    }

    /// Whether it holds numbers.
    #[inline]
    pub fn is_number(self) -> bool {
        self.is_float() || self.scale().is_some()
    }

    /// Whether it is a timestamp, with or without a time zone.
    #[inline]
    pub fn is_timestamp(self) -> bool {
        matches!(self, DataType::Timestamp | DataType::TimestampTz)
    }

    /// The keys that an exact number type can hold.
    #[inline]
    pub fn key_range(self) -> RangeInclusive<i128> {
        match self {
            DataType::UBigInt => 0..=u64::MAX.into(),
            DataType::Decimal { precision, .. } => {
                let limit = power_of_ten(precision.into());
                1 - limit..=limit - 1
            }
            _ => i64::MIN.into()..=i64::MAX.into(),
        }
    }

    /// Whether a key means the same value in both types.
    #[inline]
    pub fn shares_keys_with(self, other: DataType) -> bool {
        self == other
            || self.is_timestamp() && other.is_timestamp()
            || self.scale().is_some() && self.scale() == other.scale()
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            DataType::Boolean => "boolean",
            DataType::BigInt => "bigint",
            DataType::UBigInt => "ubigint",
            DataType::Decimal { precision, scale } => {
                return formatter.pad(&format!("decimal({precision},{scale})"));
            }
            DataType::Real => "real",
            DataType::Double => "double",
            DataType::Text => "text",
            DataType::Date => "date",
            DataType::Timestamp => "timestamp",
            DataType::TimestampTz => "timestamptz",
            DataType::Interval => "interval",
            DataType::List(element) => return formatter.pad(&format!("{}[]", element.data_type())),
        })
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some(element) = name.strip_suffix("[]").filter(|element| !element.ends_with(']'))
            && let Some(list) = element.parse::<DataType>()?.list()
        {
            return Ok(list);
        }
        Ok(match name.to_ascii_lowercase().replace(' ', "").as_str() {
            "boolean" | "bool" => DataType::Boolean,
            "bigint" | "integer" | "int" | "int64" => DataType::BigInt,
            "ubigint" | "unsigned" | "uint" | "uint64" => DataType::UBigInt,
            "real" | "float32" => DataType::Real,
            "double" | "float" | "float64" => DataType::Double,
            "text" | "varchar" | "string" => DataType::Text,
            "date" => DataType::Date,
            "timestamp" | "datetime" => DataType::Timestamp,
            "timestamptz" => DataType::TimestampTz,
            other => parse_decimal(other).ok_or_else(|| {
                Error::Option(format!(
                    "there is no type {name}; the types are boolean, bigint, ubigint, \
                     decimal(DIGITS,DECIMALS) with up to 38 digits, real, double, text, date, \
                     timestamp and timestamptz"
                ))
            })?,
        })
    }
}

fn parse_decimal(name: &str) -> Option<DataType> {
    let sizes =
        name.strip_prefix("decimal(").or(name.strip_prefix("numeric("))?.strip_suffix(')')?;
    let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
    let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
    let valid = (1..=MAX_PRECISION).contains(&precision) && scale <= precision;
    valid.then_some(DataType::Decimal { precision, scale })
}

impl From<DataType> for String {
    fn from(data_type: DataType) -> String {
        data_type.to_string()
    }
}

impl TryFrom<String> for DataType {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}
