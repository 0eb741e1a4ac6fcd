//! One JSON value as it is written, and what it is as text or in a type.

use std::io::Write;

use super::{Fault, Scanner};
use crate::spelling::{DateOrder, DecimalMark, Moment, Number, parse_boolean};
use crate::{Cell, DataType, sort_key};

/// What a JSON value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean,
    /// A number with no point and no exponent.
    Integer,
    /// Any other number.
    Fraction,
    /// Bare `NaN`, `Infinity` or `-Infinity`.
    Special,
    /// A string with no escape.
    String,
    /// Any other string.
    Escaped,
    /// An array of single values.
    List,
    /// Any other array.
    Array,
    /// An object.
    Object,
}

/// A value that a [`Scanner`] has found sound.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// Its bytes, with their quotes or brackets.
    pub written: &'a [u8],
    /// What it is.
    pub kind: Kind,
}

impl<'a> Item<'a> {
    /// The one value that `text` is.
    ///
    /// ```
    /// use bitsift_value::json::Item;
    ///
    /// let item = Item::parse(br#" "caf\u00e9" "#).unwrap();
    /// assert_eq!(item.text(&mut Vec::new()), "café".as_bytes());
    /// ```
    pub fn parse(text: &'a [u8]) -> Result<Item<'a>, Fault> {
        let mut scanner = Scanner::new(text);
        let item = scanner.value(0)?;
        scanner.end().map(|()| item)
    }

    /// Whether it is an object or an array.
    #[inline]
    pub fn is_nested(self) -> bool {
        matches!(self.kind, Kind::List | Kind::Array | Kind::Object)
    }

    /// Whether it is in quotes.
    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self.kind, Kind::String | Kind::Escaped)
    }

    /// Visits its elements, if it is an array.
    #[inline]
    pub fn for_each_element(self, visit: impl FnMut(Item<'a>)) {
        if matches!(self.kind, Kind::List | Kind::Array) {
            let _ = Scanner::new(self.written).elements(0, visit);
        }
    }

    /// Visits its names and values, if it is an object.
    #[inline]
    pub fn for_each_member(self, visit: impl FnMut(Item<'a>, Item<'a>)) {
        if self.kind == Kind::Object {
            let _ = Scanner::new(self.written).members(0, visit);
        }
    }

    /// What a column of text holds for it: a string's content, and anything else as compact JSON.
    #[inline]
    pub fn text<'s>(self, spare: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        match self.kind {
            Kind::String => &self.written[1..self.written.len() - 1],
            Kind::Escaped | Kind::List | Kind::Array | Kind::Object => {
                spare.clear();
                match self.kind {
                    Kind::Escaped => unescape(&self.written[1..self.written.len() - 1], spare),
                    _ => self.write_compact(spare),
                }
                spare
            }
            _ => self.written,
        }
    }

    /// Appends it without blanks between its parts, and with quotes around a bare `NaN` or `Infinity`.
    pub fn write_compact(self, output: &mut Vec<u8>) {
        let mut scanner = Scanner::new(self.written);
        loop {
            match scanner.peek() {
                0 => return,
                first @ (b'{' | b'}' | b'[' | b']' | b',' | b':') => {
                    output.push(first);
                    scanner.at += 1;
                }
                _ => match scanner.value(0) {
                    Ok(Item { written, kind: Kind::Special }) => {
                        output.extend([b"\"", written, b"\""].into_iter().flatten())
                    }
                    Ok(item) => output.extend_from_slice(item.written),
                    Err(_) => return,
                },
            }
        }
    }

    /// Appends it as JSON, with a fraction as DuckDB spells its nearest double: `1.50` is `1.5`.
    pub fn write_json(self, output: &mut Vec<u8>) {
        let number = (self.kind == Kind::Fraction).then(|| Cell::Text(self.written).text().parse());
        let _ = match number.and_then(Result::ok).filter(|it: &f64| it.is_finite()) {
            None => return self.write_compact(output),
            Some(number) if number != 0.0 && !(1e-6..1e21).contains(&number.abs()) => {
                write!(output, "{number:e}")
            }
            Some(number) => {
                write!(output, "{number}{}", if number.fract() == 0.0 { ".0" } else { "" })
            }
        };
    }

    /// Its value in `data_type`, unless that would change it. If `is_lenient`, as for a type that the user
    /// chose, a string may spell a number, and the empty one is NULL.
    pub fn cell<'s>(
        self,
        data_type: DataType,
        is_lenient: bool,
        spare: &'s mut Vec<u8>,
    ) -> Option<Cell<'s>>
    where
        'a: 's,
    {
        if self.kind == Kind::Null {
            return Some(Cell::Null);
        } else if let Some(element) = data_type.element() {
            let (mut fits, mut own) = (self.kind == Kind::List, Vec::new());
            spare.clear();
            self.for_each_element(|it| match it.cell(element, is_lenient, &mut own) {
                Some(cell) => sort_key::write_element(cell, spare),
                None => fits = false,
            });
            return fits.then_some(Cell::Text(spare));
        }
        let text = self.text(spare);
        Some(Cell::Key(match data_type {
            DataType::Text => return Some(Cell::Text(text)),
            _ if text.is_empty() => return is_lenient.then_some(Cell::Null),
            _ if data_type.is_moment() => {
                let moment = Moment::parse(text).filter(|it| !it.ambiguous && !it.short_year)?;
                let is_kept = moment.offset.is_none() || data_type == DataType::TimestampTz;
                moment.key(data_type, DateOrder::DayFirst).filter(|_| is_kept || is_lenient)?
            }
            _ if self.is_string() && !is_lenient && !Item::is_special(text) => return None,
            DataType::Boolean => parse_boolean(text, is_lenient)?.into(),
            _ => {
                let number = Number::parse(text, DecimalMark::Point)?;
                let is_lost = data_type.is_float() && number.is_too_precise();
                number.key(data_type).filter(|_| is_lenient || !is_lost)?
            }
        }))
    }

    /// Whether a string spells one of the floats that JSON has no number for.
    #[inline]
    pub fn is_special(text: &[u8]) -> bool {
        let words = ["nan", "inf", "-inf", "infinity", "-infinity"];
        words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// Half of a surrogate pair, as a text that was cut in the middle of an emoji has, becomes U+FFFD.
fn unescape(mut escaped: &[u8], output: &mut Vec<u8>) {
    let unit = |text: &[u8]| {
        let digits = std::str::from_utf8(text.strip_prefix(b"\\u")?.get(..4)?).ok()?;
        u16::from_str_radix(digits, 16).ok()
    };
    while let Some(at) = escaped.iter().position(|&byte| byte == b'\\') {
        output.extend_from_slice(&escaped[..at]);
        escaped = &escaped[at..];
        let (character, length) = match (unit(escaped), escaped[1]) {
            (Some(first), _) => {
                let units = [first].into_iter().chain(unit(&escaped[6..]));
                let character = char::decode_utf16(units).next().and_then(Result::ok);
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                (character, 6 * character.len_utf16())
            }
            (_, b'b') => ('\x08', 2),
            (_, b'f') => ('\x0c', 2),
            (_, b'n') => ('\n', 2),
            (_, b'r') => ('\r', 2),
            (_, b't') => ('\t', 2),
            (_, itself) => (itself.into(), 2),
        };
        output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        escaped = &escaped[length..];
    }
    output.extend_from_slice(escaped);
}
