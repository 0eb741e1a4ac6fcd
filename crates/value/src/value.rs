use std::fmt;

use super::{Cell, DataType, Interval, List};
use crate::spelling;

/// The nanoseconds in a second.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// The nanoseconds in 24 hours.
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;
/// The keys of `infinity`, as DuckDB writes it in Parquet; those of `-infinity` are their negatives.
pub const ENDLESS_DAYS: i64 = i32::MAX as i64;
/// The key of the timestamp `infinity`.
pub const ENDLESS_NANOS: i128 = ENDLESS_DAYS as i128 * NANOS_PER_DAY as i128;

/// One value of a result. It prints as DuckDB prints it, and NULL as nothing.
///
/// ```
/// use bitsift_value::Value;
///
/// assert_eq!(Value::Decimal { units: -5, scale: 2 }.to_string(), "-0.05");
/// assert_eq!(Value::Date(-1).to_string(), "1969-12-31");
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number, of any exact type.
    Integer(i128),
    /// The exact number `units / 10^scale`, with a `scale` above 0.
    Decimal {
        /// Its digits.
        units: i128,
        /// How many of them are after the point.
        scale: u8,
    },
    /// A 32-bit float.
    Real(f32),
    /// A 64-bit float.
    Double(f64),
    /// Text.
    Text(&'a str),
    /// Days since 1970-01-01.
    Date(i64),
    /// Nanoseconds since 1970-01-01 00:00:00, with no time zone.
    Timestamp(i128),
    /// Nanoseconds since 1970-01-01 00:00:00 UTC.
    TimestampTz(i128),
    /// A length of time.
    Interval(Interval),
    /// A list.
    List(List<'a>),
}

impl<'a> Value<'a> {
    /// The value that `cell` stands for in a column of `data_type`.
    #[inline]
    pub fn of_cell(cell: Cell<'a>, data_type: DataType) -> Self {
        let key = match cell {
            Cell::Null => return Value::Null,
            Cell::Text(elements) => match data_type {
                DataType::List(element) => return Value::List(List { elements, element }),
                _ => return Value::Text(cell.text()),
            },
            Cell::Key(key) => key,
        };
        match data_type {
            DataType::Boolean => Value::Boolean(key != 0),
            DataType::Decimal { scale: scale @ 1.., .. } => Value::Decimal { units: key, scale },
            DataType::Real => Value::Real(float_of_key(key) as f32),
            DataType::Double => Value::Double(float_of_key(key)),
            DataType::Date => Value::Date(key as i64),
            DataType::Timestamp => Value::Timestamp(key),
            DataType::TimestampTz => Value::TimestampTz(key),
            DataType::Interval => Value::Interval(Interval::of_key(key)),
            _ => Value::Integer(key),
        }
    }

    /// Appends the printed form to `output`.
    pub fn write(self, output: &mut String) {
        match self {
            Value::Null => {}
            Value::Boolean(truth) => output.push_str(if truth { "true" } else { "false" }),
            Value::Integer(units) => spelling::write_decimal(units, 0, output),
            Value::Decimal { units, scale } => spelling::write_decimal(units, scale, output),
            Value::Real(number) if number.is_nan() => output.push_str("nan"),
            Value::Real(number) => {
                spelling::write_float(zmij::Buffer::new().format(number), output)
            }
            Value::Double(number) if number.is_nan() => output.push_str("nan"),
            Value::Double(number) => {
                spelling::write_float(zmij::Buffer::new().format(number), output)
            }
            Value::Text(text) => output.push_str(text),
            Value::Date(ENDLESS_DAYS)
            | Value::Timestamp(ENDLESS_NANOS)
            | Value::TimestampTz(ENDLESS_NANOS) => output.push_str("infinity"),
            Value::Date(days) if days == -ENDLESS_DAYS => output.push_str("-infinity"),
            Value::Timestamp(nanos) | Value::TimestampTz(nanos) if nanos == -ENDLESS_NANOS => {
                output.push_str("-infinity")
            }
            Value::Date(days) => spelling::write_date(days, output),
            Value::Timestamp(nanos) => spelling::write_timestamp(nanos, output),
            Value::TimestampTz(nanos) => {
                spelling::write_timestamp(nanos, output);
                output.push_str("+00");
            }
            Value::Interval(interval) => spelling::write_interval(interval, output),
            Value::List(list) => list.write(output),
        }
    }

    /// Appends it as JSON. Numbers keep all their digits; NaN and the infinities, which JSON lacks,
    /// are strings.
    pub fn write_json(self, output: &mut String) {
        match self {
            Value::Null => output.push_str("null"),
            Value::Text(text) => {
                output.push_str(&serde_json::to_string(text).expect("any text is a JSON string"))
            }
            Value::List(list) => list.write_with(",", output, |it, output| it.write_json(output)),
            Value::Boolean(_) | Value::Integer(_) | Value::Decimal { .. } => self.write(output),
            Value::Real(number) if number.is_finite() => self.write(output),
            Value::Double(number) if number.is_finite() => self.write(output),
            _ => {
                output.push('"');
                self.write(output);
                output.push('"');
            }
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        formatter.pad(&text)
    }
}

/// The mean of decimals whose keys have this `sum`. One machine and many must round it alike.
pub fn exact_mean(sum: f64, count: f64, scale: u8) -> f64 {
    sum / (count * power_of_ten(scale.into()) as f64)
}

/// The key of a float. Every NaN has the one highest key, and -0.0 has -1, just below 0.0's 0.
#[inline]
pub fn float_key(number: f64) -> i128 {
    const NAN: i64 = 0x7ff8 << 48;
    flip_negatives(if number.is_nan() { NAN } else { number.to_bits() as i64 }).into()
}

/// The inverse of [`float_key`].
#[inline]
pub fn float_of_key(key: i128) -> f64 {
    f64::from_bits(flip_negatives(key as i64) as u64)
}

#[inline]
fn flip_negatives(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The greatest common divisor.
#[inline]
pub fn gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Ten to the power of `exponent`, which is at most 38.
#[inline]
pub fn power_of_ten(exponent: u32) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut at) = ([1; 39], 1);
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS[exponent as usize]
}
