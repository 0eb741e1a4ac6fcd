//! Values as Postgres sends them, in text and in binary.

use std::fmt::Write;

use bitsift_table::{Clock, DataType, Interval, List, PostgresType, Value};
use bitsift_value::spelling::{write_date, write_decimal, write_time};
use bitsift_value::{ENDLESS_DAYS, ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND};
use bytes::{BufMut, BytesMut};

use super::failure::{self, Failure, Result};
use super::wire::with_length;

/// From 1970 to 2000, where Postgres counts from.
pub(super) const EPOCH_DAYS: i64 = 10_957;
pub(super) const EPOCH_NANOS: i128 = EPOCH_DAYS as i128 * NANOS_PER_DAY as i128;
pub(super) const NEGATIVE: u16 = 0x4000;

/// Writes the values of one result.
pub(super) struct Encoder {
    /// It has the session's time zone.
    clock: Clock,
    text: String,
    /// Whether a time has lost its nanoseconds, which Postgres lacks.
    pub has_cut_a_time: bool,
}

impl Encoder {
    pub fn new(clock: Clock) -> Encoder {
        Encoder { clock, text: String::new(), has_cut_a_time: false }
    }

    /// Appends `value` after its length.
    pub fn write(
        &mut self,
        value: Value,
        data_type: DataType,
        is_binary: bool,
        output: &mut BytesMut,
    ) -> Result<()> {
        if value == Value::Null {
            output.put_i32(-1);
            return Ok(());
        }
        with_length(output, 0, |output| {
            match value {
                Value::Text(text) => output.put_slice(text.as_bytes()),
                _ if is_binary => self.binary(value, data_type, output)?,
                _ => {
                    self.text.clear();
                    self.spell(value);
                    output.put_slice(self.text.as_bytes());
                }
            }
            Ok(())
        })
    }

    fn in_micros<'a>(&mut self, value: Value<'a>) -> Value<'a> {
        let cut = match value {
            Value::Timestamp(nanos) => Value::Timestamp(nanos - nanos.rem_euclid(1000)),
            Value::TimestampTz(nanos) => Value::TimestampTz(nanos - nanos.rem_euclid(1000)),
            Value::Interval(it) => {
                Value::Interval(Interval { nanos: it.nanos / 1000 * 1000, ..it })
            }
            _ => return value,
        };
        self.has_cut_a_time |= cut != value;
        cut
    }

    fn spell(&mut self, value: Value) {
        let (value, text) = (self.in_micros(value), &mut self.text);
        match value {
            Value::Boolean(truth) => text.push(if truth { 't' } else { 'f' }),
            Value::Real(number) => spell_float(value, number.into(), 1e6, text),
            Value::Double(number) => spell_float(value, number, 1e15, text),
            Value::Date(days) if days.abs() != ENDLESS_DAYS => spell_day(days, text, |_| {}),
            Value::Timestamp(nanos) if nanos.abs() != ENDLESS_NANOS => {
                spell_moment(nanos, None, text)
            }
            Value::TimestampTz(nanos) if nanos.abs() != ENDLESS_NANOS => {
                spell_moment(nanos, Some(self.clock.offset_at(nanos)), text)
            }
            Value::Interval(interval) => spell_interval(interval, text),
            Value::List(list) => self.spell_list(list),
            _ => value.write(text),
        }
    }

    fn spell_list(&mut self, list: List) {
        let mut separator = "";
        self.text.push('{');
        list.for_each(|element| {
            self.text.push_str(std::mem::replace(&mut separator, ","));
            let start = self.text.len();
            self.spell(element);
            let written = &self.text[start..];
            if element == Value::Null {
                self.text.push_str("NULL");
            } else if written.is_empty()
                || written.eq_ignore_ascii_case("null")
                || written.contains(|it| "\"\\{}, \t\n\r\x0b\x0c".contains(it))
            {
                let quoted = format!("\"{}\"", written.replace('\\', "\\\\").replace('"', "\\\""));
                self.text.replace_range(start.., &quoted);
            }
        });
        self.text.push('}');
    }

    fn binary(&mut self, value: Value, data_type: DataType, output: &mut BytesMut) -> Result<()> {
        let too_far = |_| {
            Failure::new(failure::TIME_OVERFLOW, format!("{value} is out of the range of Postgres"))
        };
        match self.in_micros(value) {
            Value::Null | Value::Text(_) => unreachable!("they are the same in both formats"),
            Value::Boolean(truth) => output.put_u8(truth.into()),
            Value::Integer(whole) if data_type == DataType::BigInt => output.put_i64(whole as i64),
            Value::Integer(units) => self.numeric(units, 0, output),
            Value::Decimal { units, scale } => self.numeric(units, scale, output),
            Value::Real(number) => output.put_f32(number),
            Value::Double(number) => output.put_f64(number),
            Value::Date(days) if days.abs() == ENDLESS_DAYS => {
                output.put_i32(if days > 0 { i32::MAX } else { i32::MIN })
            }
            Value::Date(days) => output.put_i32((days - EPOCH_DAYS).try_into().map_err(too_far)?),
            Value::Timestamp(nanos) | Value::TimestampTz(nanos) => output.put_i64(match nanos {
                ENDLESS_NANOS => i64::MAX,
                _ if nanos == -ENDLESS_NANOS => i64::MIN,
                _ => ((nanos - EPOCH_NANOS) / 1000).try_into().map_err(too_far)?,
            }),
            Value::Interval(Interval { months, days, nanos }) => {
                output.put_i64((nanos / 1000).try_into().map_err(too_far)?);
                output.put_i32(days.try_into().map_err(too_far)?);
                output.put_i32(months.try_into().map_err(too_far)?);
            }
            Value::List(list) => self.array(list, output)?,
        }
        Ok(())
    }

    /// Digits of base 10,000, and the power of that base which the first one has.
    fn numeric(&mut self, units: i128, scale: u8, output: &mut BytesMut) {
        self.text.clear();
        write_decimal(units.abs(), scale, &mut self.text);
        let (whole, fraction) = self.text.split_once('.').unwrap_or((&self.text, ""));
        let number =
            |digits: &[u8]| digits.iter().fold(0, |sum, digit| 10 * sum + i16::from(digit - b'0'));
        let mut digits: Vec<i16> = whole.as_bytes().rchunks(4).rev().map(number).collect();
        let before_point = digits.len() as i16;
        digits.extend(
            fraction.as_bytes().chunks(4).map(|it| number(it) * 10i16.pow(4 - it.len() as u32)),
        );
        let end = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
        let start = digits.iter().position(|&digit| digit != 0).unwrap_or(0);
        output.put_i16((end - start) as i16);
        output.put_i16(if units == 0 { 0 } else { before_point - 1 - start as i16 });
        output.put_u16(if units < 0 { NEGATIVE } else { 0 });
        output.put_u16(scale.into());
        digits[start..end].iter().for_each(|&digit| output.put_i16(digit));
    }

    fn array(&mut self, list: List, output: &mut BytesMut) -> Result<()> {
        let (mut count, mut has_null, mut written) = (0, false, Ok(()));
        list.for_each(|element| {
            (count, has_null) = (count + 1, has_null || element == Value::Null)
        });
        // An empty array has no dimension.
        output.put_i32((count > 0).into());
        output.put_i32(has_null.into());
        output.put_u32(PostgresType::of(list.element_type()).oid);
        if count > 0 {
            output.put_i32(count);
            output.put_i32(1);
        }
        list.for_each(|element| {
            if written.is_ok() {
                written = self.write(element, list.element_type(), true, output);
            }
        });
        written
    }
}

/// The fewest digits that read back as `number`, with an exponent from `large` on.
fn spell_float(value: Value, number: f64, large: f64, text: &mut String) {
    if number.is_nan() {
        text.push_str("NaN");
    } else if number.is_infinite() {
        text.push_str(if number > 0.0 { "Infinity" } else { "-Infinity" });
    } else if number.abs() < large {
        value.write(text);
        text.truncate(text.strip_suffix(".0").unwrap_or(text).len());
    } else {
        let spelled = match value {
            Value::Real(number) => format!("{number:e}"),
            _ => format!("{number:e}"),
        };
        let (digits, exponent) = spelled.split_once('e').unwrap_or_default();
        let _ = write!(text, "{digits}e+{exponent:0>2}");
    }
}

/// The era comes last, after the `rest`.
fn spell_day(days: i64, text: &mut String, rest: impl FnOnce(&mut String)) {
    write_date(days, text);
    let before_era = text.strip_suffix(" (BC)").map(str::len);
    text.truncate(before_era.unwrap_or(text.len()));
    rest(text);
    text.extend(before_era.map(|_| " BC"));
}

fn spell_moment(nanos: i128, offset: Option<i64>, text: &mut String) {
    let local = nanos + i128::from(offset.unwrap_or(0) * NANOS_PER_SECOND);
    let days = local.div_euclid(NANOS_PER_DAY.into());
    spell_day(days as i64, text, |text| {
        text.push(' ');
        write_time(local - days * i128::from(NANOS_PER_DAY), text);
        offset.into_iter().for_each(|seconds| bitsift_value::spelling::write_offset(seconds, text));
    });
}

/// As in `-1 years -2 mons +3 days -04:05:06.7`.
fn spell_interval(Interval { months, days, nanos }: Interval, text: &mut String) {
    let (start, mut follows_negative) = (text.len(), false);
    let mut lead = |is_negative: bool, text: &mut String| {
        text.extend((text.len() > start).then_some(' '));
        text.extend(if is_negative { Some('-') } else { follows_negative.then_some('+') });
        follows_negative = is_negative;
    };
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            lead(count < 0, text);
            let _ = write!(text, "{} {unit}{}", count.abs(), if count == 1 { "" } else { "s" });
        }
    }
    if nanos != 0 || text.len() == start {
        lead(nanos < 0, text);
        write_time(nanos.abs(), text);
    }
}
