//! Numbers as keys, which are compared by their bytes.

use std::fmt::Write;

use bitsift_value::Value;
use bitsift_value::spelling::{DecimalMark, Number};

/// Floats of these sizes may equal a value of an exact type, and so get no exponent.
const PLAIN_FLOATS: std::ops::Range<f64> = 1e-38..1e38;
/// Whole floats below this have all their digits, as the integers that they equal do.
const EXACT_FLOATS: f64 = u64::MAX as f64;

/// Appends `value` as it is printed, but a number in one spelling for all types: `3`, `1.5`.
pub(crate) fn write_key(value: Value, key: &mut String) {
    let float = match value {
        Value::Real(number) => f64::from(number),
        Value::Double(number) => number,
        Value::Decimal { .. } => {
            value.write(key);
            return key.truncate(key.trim_end_matches('0').trim_end_matches('.').len());
        }
        _ => return value.write(key),
    };
    let _ = match value {
        _ if float.fract() == 0.0 && float.abs() < EXACT_FLOATS => write!(key, "{}", float as i128),
        _ if !PLAIN_FLOATS.contains(&float.abs()) => return value.write(key),
        Value::Real(number) => write!(key, "{number}"),
        _ => write!(key, "{float}"),
    };
}

/// Watches keys that stay as they are written for numbers in another spelling.
#[derive(Default)]
pub(crate) struct Spellings {
    keys: u64,
    numbers: u64,
    first_other: Option<String>,
}

impl Spellings {
    pub fn observe(&mut self, key: &str) {
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
        let unsigned = key.strip_prefix('-').unwrap_or(key);
        let is_plain = match unsigned.split_once('.') {
            Some((whole, rest)) => is_digits(whole) && is_digits(rest) && !rest.ends_with('0'),
            None => is_digits(unsigned),
        };
        let is_number = |mark| Number::parse(key.as_bytes(), mark).is_some();
        let is_other = !is_plain
            && (is_number(DecimalMark::Point) || is_number(DecimalMark::Comma))
            && key.bytes().any(|it| it.is_ascii_digit());
        self.keys += 1;
        self.numbers += u64::from(is_plain || is_other);
        if is_other && self.first_other.is_none() {
            self.first_other = Some(key.into());
        }
    }

    /// One such number, if most keys are numbers. Among codes, `1e5` is there by chance.
    pub fn example(&self) -> Option<&str> {
        self.first_other.as_deref().filter(|_| self.numbers > self.keys / 2)
    }
}
