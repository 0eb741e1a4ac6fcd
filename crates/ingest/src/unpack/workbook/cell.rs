//! A cell's value as a field of delimited text.

use std::fmt::Write;

use bitsift_value::spelling::{DecimalMark, write_date, write_time};
use bitsift_value::{NANOS_PER_DAY, Value};
use calamine::{DataRef, ExcelDateTime};

const MILLIS_PER_DAY: i64 = NANOS_PER_DAY / 1_000_000;
/// Day 0 of each system, in days since 1970.
const START_OF_1900: i64 = -25_569;
const START_OF_1904: i64 = -24_107;
/// Excel counts a 29 February 1900, which never was.
const FALSE_LEAP_DAY: i64 = 60;
/// The day after 9999-12-31, since 1970.
const END_OF_DATES: i64 = 2_932_897;

#[derive(Clone, Copy)]
pub(super) struct Spelling {
    /// That which the reader is told of.
    pub mark: DecimalMark,
    pub is_1904: bool,
}

impl Spelling {
    /// Appends nothing for an empty cell or an error.
    pub fn write(self, value: &DataRef, field: &mut String) {
        match value {
            DataRef::Empty | DataRef::Error(_) => {}
            DataRef::Bool(truth) => Value::Boolean(*truth).write(field),
            DataRef::Int(number) => Value::Integer((*number).into()).write(field),
            DataRef::Float(number) => self.write_number(*number, field),
            DataRef::DateTime(moment) => self.write_moment(moment, field),
            DataRef::SharedString(text) => write_text(text, field),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                write_text(text, field)
            }
        }
    }

    fn write_number(self, number: f64, field: &mut String) {
        if number.fract() == 0.0 && number.abs() < 1e18 {
            // Adding zero drops the sign of -0.
            let _ = write!(field, "{}", number + 0.0);
        } else if self.mark == DecimalMark::Comma {
            write_text(&Value::Double(number).to_string().replace('.', ","), field);
        } else {
            Value::Double(number).write(field);
        }
    }

    /// Excel keeps times to the millisecond, as fractions of a day.
    fn write_moment(self, moment: &ExcelDateTime, field: &mut String) {
        let millis = (moment.as_f64() * MILLIS_PER_DAY as f64).round() as i64;
        let nanos = |millis: i64| i128::from(millis).abs() * 1_000_000;
        let (serial, time) = (millis.div_euclid(MILLIS_PER_DAY), millis.rem_euclid(MILLIS_PER_DAY));
        let days = match self.is_1904 {
            true => START_OF_1904 + serial,
            false => START_OF_1900 + serial + i64::from(serial < FALSE_LEAP_DAY),
        };
        if days >= END_OF_DATES || serial <= -END_OF_DATES || serial < 0 && !moment.is_duration() {
            // Excel shows no date for it either.
            return self.write_number(moment.as_f64(), field);
        } else if moment.is_duration() || serial == 0 {
            field.extend((millis < 0).then_some('-'));
            return write_time(nanos(millis), field);
        } else if serial == FALSE_LEAP_DAY && !self.is_1904 {
            field.push_str("1900-02-29");
        } else {
            write_date(days, field);
        }
        if time > 0 {
            field.push(' ');
            write_time(nanos(time), field);
        }
    }
}

fn write_text(text: &str, field: &mut String) {
    if !text.is_empty() {
        field.push('"');
        text.split_inclusive('"').for_each(|part| {
            field.push_str(part);
            field.extend(part.ends_with('"').then_some('"'));
        });
        field.push('"');
    }
}
