//! Small letters and capitals.

use std::ops::RangeInclusive;

use bitsift_value::Cell;

/// One character for one, as in DuckDB.
pub(crate) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(crate) fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    match (upper.next(), upper.next()) {
        (Some(only), None) => only,
        _ => (OTHER_CAPITALS.into_iter().flatten().find(|&it| lower(it) == character))
            .unwrap_or(character),
    }
}

/// The capitals that are not what the standard library makes of their small letters.
const OTHER_CAPITALS: [RangeInclusive<char>; 15] = [
    'İ'..='İ',
    'ǅ'..='ǅ',
    'ǈ'..='ǈ',
    'ǋ'..='ǋ',
    'ǲ'..='ǲ',
    'ϴ'..='ϴ',
    'ẞ'..='ẞ',
    'ᾈ'..='ᾏ',
    'ᾘ'..='ᾟ',
    'ᾨ'..='ᾯ',
    'ᾼ'..='ᾼ',
    'ῌ'..='ῌ',
    'ῼ'..='ῼ',
    '\u{2126}'..='\u{2126}',
    '\u{212a}'..='\u{212b}',
];

/// The characters that have the same lower case as `letter`.
pub(super) fn cases_of(letter: char) -> impl Iterator<Item = char> {
    let small = lower(letter);
    let candidates = [small, upper(small)].into_iter().chain(OTHER_CAPITALS.into_iter().flatten());
    candidates.filter(move |&it| lower(it) == small)
}

/// The small letters that are not the lower case of their capitals.
const OTHER_SMALL: [RangeInclusive<char>; 12] = [
    'µ'..='µ',
    'ı'..='ı',
    'ſ'..='ſ',
    '\u{345}'..='\u{345}',
    'ς'..='ς',
    'ϐ'..='ϑ',
    'ϕ'..='ϖ',
    'ϰ'..='ϱ',
    'ϵ'..='ϵ',
    '\u{1c80}'..='\u{1c88}',
    'ẛ'..='ẛ',
    '\u{1fbe}'..='\u{1fbe}',
];

/// The characters whose upper case is `capital`.
pub(super) fn with_upper(capital: char) -> impl Iterator<Item = char> {
    let candidates = cases_of(capital).chain(OTHER_SMALL.into_iter().flatten());
    candidates.filter(move |&it| upper(it) == capital)
}

/// Appends `text` with each character mapped. `ascii` does the same to all ASCII letters at once.
#[inline]
pub(super) fn map_case(
    text: &[u8],
    map: fn(char) -> char,
    ascii: fn(&mut [u8]),
    output: &mut Vec<u8>,
) {
    let start = output.len();
    if text.is_ascii() {
        output.extend_from_slice(text);
    } else {
        for run in text.chunk_by(|a, b| a.is_ascii() == b.is_ascii()) {
            match run[0].is_ascii() {
                true => output.extend_from_slice(run),
                false => (Cell::Text(run).text().chars()).for_each(|it| {
                    output.extend_from_slice(map(it).encode_utf8(&mut [0; 4]).as_bytes())
                }),
            }
        }
    }
    ascii(&mut output[start..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_found_from_its_lower_and_its_upper_case() {
        for character in '\0'..='\u{1ffff}' {
            assert!(cases_of(lower(character)).any(|it| it == character), "{character:?}");
            assert!(with_upper(upper(character)).any(|it| it == character), "{character:?}");
        }
    }
}
