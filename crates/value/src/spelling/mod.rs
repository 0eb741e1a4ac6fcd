//! Values as text: reading the ways that people spell them, and writing one way.

mod amount;
mod array;
mod cast_number;
mod cast_time;
mod interval;
mod number;
mod short_number;
mod time;

pub use amount::Amount;
pub use array::parse_array;
pub use cast_number::{parse_number, parse_whole_number};
pub use cast_time::{CastMoment, Zone};
pub use interval::{Unit, parse_interval, write_interval};
pub use number::DecimalMark;
pub use number::{Form, Number, write_decimal, write_float};
pub use short_number::ShortNumber;
pub use time::DateOrder;
pub use time::{
    IsoReader, LogTimeReader, MONTH_NAMES, Moment, WEEKDAY_NAMES, write_date, write_offset,
    write_time, write_timestamp,
};

/// `true` or `false` in any letter case and, if `lenient`, the other words that SQL casts.
#[inline]
pub fn parse_boolean(text: &[u8], lenient: bool) -> Option<bool> {
    let known = if lenient { 5 } else { 1 };
    let is_among = |words: [&str; 5]| {
        words[..known].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    };
    if is_among(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is_among(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

/// Whether `text` could be a number, an amount or a date, under any convention.
pub fn is_typed(text: impl AsRef<[u8]>) -> bool {
    let is_number = |mark| {
        let amount = || Amount::split(text.as_ref())?.number(mark);
        Number::parse(text.as_ref(), mark).or_else(amount).is_some_and(|it| !it.is_code)
    };
    is_number(DecimalMark::Point)
        || is_number(DecimalMark::Comma)
        || Moment::parse(text.as_ref()).is_some()
}

/// Whether `text` is one of the usual ways to write a missing value.
#[inline]
pub fn is_null_marker(text: &[u8]) -> bool {
    const MARKERS: [&[u8]; 5] = [b"NA", b"N/A", b"NULL", b"\\N", b"#N/A"];
    // Comparisons of the first byte would be branches, which varied texts mispredict.
    const STARTS_ONE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(byte as u8, b'N' | b'n' | b'\\' | b'#');
            byte += 1;
        }
        table
    };
    text.first().is_some_and(|&first| STARTS_ONE[usize::from(first)])
        && MARKERS.iter().any(|marker| text.eq_ignore_ascii_case(marker))
}

/// Whether `text` is a few signs in place of a value, such as `-`, `..` or `?`.
#[inline]
pub fn is_placeholder(text: &[u8]) -> bool {
    match text {
        [b'-' | b'.' | b'?' | b':' | b'*', rest @ ..] => {
            rest.len() < 3 && rest.iter().all(|byte| *byte == text[0])
        }
        // An en dash, an em dash and an ellipsis.
        _ => matches!(text, [0xe2, 0x80, 0x93 | 0x94 | 0xa6]),
    }
}

/// Whether `text` is NULL among numbers, dates or booleans.
#[inline]
pub fn is_missing(text: &[u8]) -> bool {
    is_null_marker(text) || is_placeholder(text)
}
