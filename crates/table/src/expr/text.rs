//! Functions of text. Positions count characters, from 1.

use std::ops::RangeInclusive;

use bitsift_value::{Cell, DataType, Result};

use super::cast::cast;
use super::row_function::RowFunction;
use super::{Call, Expr, Function, Ranges, logic};

const TEXT: DataType = DataType::Text;
const INTEGER: DataType = DataType::BigInt;
/// Unicode's space separators, which are what `trim` takes away.
const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\
                      \u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";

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

fn map_case(text: &str, map: fn(char) -> char, ascii: fn(&u8) -> u8, output: &mut Vec<u8>) {
    match text.is_ascii() {
        true => output.extend(text.as_bytes().iter().map(ascii)),
        false => output.extend(text.chars().map(map).collect::<String>().as_bytes()),
    }
}

fn length(text: &str) -> i128 {
    text.chars().count() as i128
}

/// The characters from `start` up to `end`, counted from 0, as far as there are any.
fn slice(text: &str, start: i128, end: i128) -> &[u8] {
    let offset = |characters: i128| {
        let characters = characters.clamp(0, text.len() as i128) as usize;
        text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
    };
    text.as_bytes().get(offset(start)..offset(end)).unwrap_or_default()
}

fn substring<'a>(cells: &[Cell<'a>]) -> &'a [u8] {
    let (text, from) = (cells[0].text(), cells[1].key());
    let start = if from < 0 { length(text) + from } else { from - 1 };
    let end = start + cells.get(2).map_or(i64::MAX.into(), |count| count.key());
    slice(text, start.min(end), start.max(end))
}

fn split_part<'a>(cells: &[Cell<'a>]) -> &'a [u8] {
    let (text, separator, number) = (cells[0].text(), cells[1].text(), cells[2].key());
    let parts = || text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    let at = if number < 0 { parts().count() as i128 + number } else { number - 1 };
    usize::try_from(at).ok().and_then(|at| parts().nth(at)).unwrap_or_default().as_bytes()
}

/// `||` if `strict`; else `concat`, which leaves out NULLs.
pub(crate) fn concatenate(parts: Vec<Expr>, strict: bool) -> Result<Expr> {
    if parts.iter().any(|part| part.data_type.element().is_some()) {
        return Err(crate::Error::unsupported("joining lists"));
    }
    let join = RowFunction::spelled(if strict { "||" } else { "concat" }, |cells, output| {
        cells.iter().for_each(|cell| output.extend_from_slice(cell.bytes()))
    });
    let parts = parts.into_iter().map(|part| cast(part, TEXT)).collect::<Result<_>>()?;
    if strict { join } else { join.seeing_nulls() }.of(TEXT, parts)
}

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    let spelled = |types: &[DataType], optional, body: fn(&[Cell], &mut Vec<u8>)| {
        RowFunction::spelled(call.name, body).of(TEXT, call.typed(types, optional)?)
    };
    let keyed = |types: &[DataType], result, body: fn(&[Cell]) -> i128| {
        RowFunction::keyed(call.name, move |cells| Ok(Some(body(cells))))
            .of(result, call.typed(types, 0)?)
    };
    let trimmed = |start: bool, end: bool| {
        let trim = RowFunction::spelled(call.name, move |cells, output| {
            let (mut text, unwanted) =
                (cells[0].text(), cells.get(1).map_or(SPACES, |it| it.text()));
            text = text.trim_start_matches(|it| start && unwanted.contains(it));
            output.extend(text.trim_end_matches(|it| end && unwanted.contains(it)).as_bytes());
        });
        trim.of(TEXT, call.typed(&[TEXT, TEXT], 1)?)
    };
    Ok(Some(match call.name {
        "lower" | "lcase" => spelled(&[TEXT], 0, |it, output| {
            map_case(it[0].text(), lower, u8::to_ascii_lowercase, output)
        })?,
        "upper" | "ucase" => spelled(&[TEXT], 0, |it, output| {
            map_case(it[0].text(), upper, u8::to_ascii_uppercase, output)
        })?,
        "length" | "len" | "char_length" => keyed(&[TEXT], INTEGER, |it| length(it[0].text()))?,
        "substring" | "substr" => {
            spelled(&[TEXT, INTEGER, INTEGER], 1, |it, output| output.extend(substring(it)))?
        }
        "left" => spelled(&[TEXT, INTEGER], 0, |it, output| {
            let (text, count) = (it[0].text(), it[1].key());
            output.extend(slice(text, 0, if count < 0 { length(text) + count } else { count }))
        })?,
        "right" => spelled(&[TEXT, INTEGER], 0, |it, output| {
            let (text, count) = (it[0].text(), it[1].key());
            output.extend(slice(
                text,
                if count < 0 { -count } else { length(text) - count },
                i128::MAX,
            ))
        })?,
        "trim" => trimmed(true, true)?,
        "ltrim" => trimmed(true, false)?,
        "rtrim" => trimmed(false, true)?,
        "replace" => spelled(&[TEXT; 3], 0, |it, output| match it[1].text() {
            "" => output.extend(it[0].bytes()),
            old => output.extend(it[0].text().replace(old, it[2].text()).as_bytes()),
        })?,
        "split_part" => {
            spelled(&[TEXT, TEXT, INTEGER], 0, |it, output| output.extend(split_part(it)))?
        }
        "concat" => concatenate(call.arguments.clone(), false)?,
        "contains" => {
            keyed(&[TEXT; 2], DataType::Boolean, |it| it[0].text().contains(it[1].text()).into())?
        }
        "starts_with" | "prefix" => match &call.typed(&[TEXT; 2], 0)?[..] {
            [text, prefix] if let Some(prefix @ Cell::Text(_)) = prefix.as_constant() => {
                logic::test(Function::Within(Ranges::prefixed(prefix.text())), text.clone())?
            }
            _ => keyed(&[TEXT; 2], DataType::Boolean, |it| {
                it[0].bytes().starts_with(it[1].bytes()).into()
            })?,
        },
        "ends_with" | "suffix" => keyed(&[TEXT; 2], DataType::Boolean, |it| {
            it[0].bytes().ends_with(it[1].bytes()).into()
        })?,
        "strpos" | "instr" => keyed(&[TEXT; 2], INTEGER, |it| {
            let text = it[0].text();
            text.find(it[1].text()).map_or(0, |offset| length(&text[..offset]) + 1)
        })?,
        _ => return Ok(None),
    }))
}
