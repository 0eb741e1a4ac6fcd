//! Numbers as SQL's casts read them.

use super::{DecimalMark, Number};

/// `text` without its underscores, if each stands between two digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |character: char| character.is_digit(radix);
    let are_between = text
        .match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit));
    are_between.then(|| text.replace('_', ""))
}

fn trim(text: &str) -> &str {
    text.trim_matches(|it: char| it.is_ascii_whitespace() || it == '\u{b}')
}

/// With no thousands separators but `_`, since others would make `'1,500'` a guess.
pub fn parse_number(text: &str) -> Option<Number> {
    let (text, read) = (trim(text), |it: &str| Number::parse(it.as_bytes(), DecimalMark::Point));
    let number = read(text).or_else(|| read(&without_underscores(text, 10)?));
    number.filter(|number| !number.is_grouped && text.is_ascii())
}

/// The same, or such as `0x1F` and `0b101`.
pub fn parse_whole_number(text: &str) -> Option<Number> {
    let (radix, digits) = match trim(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => return parse_number(text),
    };
    let digits = without_underscores(digits, radix).filter(|it| !it.starts_with('+'))?;
    parse_number(itoa::Buffer::new().format(u128::from_str_radix(&digits, radix).ok()?))
}
