//! Functions of text. Positions count characters, from 1.

use bitsift_value::{Cell, DataType, Error, Result, count_characters, sort_key};
use md5::{Digest, Md5};
use sha2::Sha256;
use unicode_segmentation::UnicodeSegmentation;

use super::cast::cast;
use super::functions::{ScalarFunction, function};
use super::letter_case::map_case;
pub(crate) use super::letter_case::{lower, upper};
use super::{Call, Expr, Function, Needle, Ranges, RowFunction, lists, logic, pattern};
use crate::Cancel;

const TEXT: DataType = DataType::Text;
const BOOLEAN: DataType = DataType::Boolean;
const INTEGER: DataType = DataType::BigInt;
/// Unicode's space separators, which are what `trim` takes away.
const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\
                      \u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["lower", "lcase"], "text", "In small letters", |call| {
        spelled(call, &[TEXT], |it, output| {
            map_case(it[0].bytes(), lower, <[u8]>::make_ascii_lowercase, output)
        })
    }),
    function(&["upper", "ucase"], "text", "In capitals", |call| {
        spelled(call, &[TEXT], |it, output| {
            map_case(it[0].bytes(), upper, <[u8]>::make_ascii_uppercase, output)
        })
    }),
    function(
        &["length", "len", "char_length", "character_length"],
        "text",
        "The number of characters, or of a list's elements",
        |call| match call.type_at(0).element() {
            Some(_) => lists::length(call),
            None => {
                Expr::apply(Function::Length { in_bytes: false }, INTEGER, call.typed(&[TEXT], 0)?)
            }
        },
    ),
    function(&["strlen"], "text", "The number of bytes", |call| {
        Expr::apply(Function::Length { in_bytes: true }, INTEGER, call.typed(&[TEXT], 0)?)
    }),
    function(
        &["substring", "substr"],
        "text, start [, count]",
        "The characters from `start` on; a negative one counts from the end",
        |call| {
            RowFunction::spelled(call.name, |it, output| output.extend(substring(it)))
                .of(TEXT, call.typed(&[TEXT, INTEGER, INTEGER], 1)?)
        },
    ),
    function(&["left"], "text, count", "The first characters", |call| {
        spelled(call, &[TEXT, INTEGER], |it, output| {
            let (text, count) = (it[0].bytes(), it[1].key());
            output.extend(slice(text, 0, if count < 0 { length(text) + count } else { count }))
        })
    }),
    function(&["right"], "text, count", "The last characters", |call| {
        spelled(call, &[TEXT, INTEGER], |it, output| {
            let (text, count) = (it[0].bytes(), it[1].key());
            let start = if count < 0 { -count } else { length(text) - count };
            output.extend(slice(text, start, i128::MAX))
        })
    }),
    function(
        &["trim"],
        "text [, characters]",
        "Without spaces, or those characters, at both ends",
        |call| trim(call, true, true),
    ),
    function(&["ltrim"], "text [, characters]", "The same at the start", |it| {
        trim(it, true, false)
    }),
    function(&["rtrim"], "text [, characters]", "The same at the end", |it| trim(it, false, true)),
    function(
        &["lpad"],
        "text, length, filling",
        "Filled at the start, or cut, to that length",
        |call| pad(call, true),
    ),
    function(
        &["rpad"],
        "text, length, filling",
        "Filled at the end, or cut, to that length",
        |call| pad(call, false),
    ),
    function(&["repeat"], "text, count", "So many copies in a row", repeat),
    function(&["reverse"], "text", "Backwards, with each accent kept on its letter", |call| {
        spelled(call, &[TEXT], |it, output| match it[0].bytes() {
            ascii if ascii.is_ascii() => output.extend(ascii.iter().rev()),
            _ => output.extend(it[0].text().graphemes(true).rev().flat_map(str::bytes)),
        })
    }),
    function(&["replace"], "text, old, new", "With every `old` replaced", |call| {
        spelled(call, &[TEXT; 3], |it, output| match it[1].text() {
            "" => output.extend(it[0].bytes()),
            old => output.extend(it[0].text().replace(old, it[2].text()).as_bytes()),
        })
    }),
    function(
        &["translate"],
        "text, old, new",
        "With each character of `old` replaced by the one at its place in `new`, or by none",
        |call| spelled(call, &[TEXT; 3], translate),
    ),
    function(&["concat"], "x, ...", "The values as one text, without the NULLs", |call| {
        concatenate(call.arguments.clone(), false)
    }),
    function(&["concat_ws"], "separator, x, ...", "The same with a separator between them", join),
    function(
        &["split_part"],
        "text, separator, number",
        "One of the parts between separators",
        |call| spelled(call, &[TEXT, TEXT, INTEGER], |it, output| output.extend(split_part(it))),
    ),
    function(
        &["string_split", "str_split", "split", "string_to_array"],
        "text, separator",
        "A list of the parts between separators",
        |call| {
            let split = RowFunction::any(call.name, |it, output| {
                let add = |part: &[u8]| sort_key::write_element(Cell::Text(part), output);
                match it[1] {
                    Cell::Null => [it[0].bytes()].into_iter().for_each(add),
                    separator => parts(it[0].bytes(), separator.bytes()).for_each(add),
                }
                Ok((it[0] != Cell::Null).then_some(0))
            });
            split.seeing_nulls().of(lists::list_type(TEXT)?, call.typed(&[TEXT; 2], 0)?)
        },
    ),
    function(
        &["contains"],
        "text, part",
        "Whether the text has that part, or a list that element",
        |call| match call.type_at(0).element() {
            Some(_) => super::list_search::contains(call),
            None => has_part(call, false),
        },
    ),
    function(
        &["starts_with", "prefix"],
        "text, part",
        "Whether it starts with that part",
        starts_with,
    ),
    function(&["ends_with", "suffix"], "text, part", "Whether it ends with that part", |call| {
        has_part(call, true)
    }),
    function(
        &["strpos", "instr", "position"],
        "text, part",
        "Where the part first is, or 0. Also written `position(part IN text)`",
        position,
    ),
    function(
        &["levenshtein", "editdist3"],
        "a, b",
        "How many characters must be added, removed or replaced to make one text of the other",
        edit_distance,
    ),
    function(&["unicode", "ord"], "text", "The code point of the first character, or -1", |call| {
        keyed(call, &[TEXT], INTEGER, |it| first_code_point(it[0]).unwrap_or(-1))
    }),
    function(&["ascii"], "text", "The code point of the first character, or 0", |call| {
        keyed(call, &[TEXT], INTEGER, |it| first_code_point(it[0]).unwrap_or(0))
    }),
    function(&["chr"], "number", "The character with that code point", character),
    function(&["md5"], "text", "The MD5 hash, in hexadecimal", |call| {
        spelled(call, &[TEXT], |it, output| write_hex(&Md5::digest(it[0].bytes()), output))
    }),
    function(&["sha256"], "text", "The SHA-256 hash, in hexadecimal", |call| {
        spelled(call, &[TEXT], |it, output| write_hex(&Sha256::digest(it[0].bytes()), output))
    }),
];

/// A text that is read many times, and is empty once the statement is cancelled.
struct Characters<'a>(&'a str);

impl<'a> IntoIterator for &Characters<'a> {
    type Item = char;
    type IntoIter = std::str::Chars<'a>;

    fn into_iter(self) -> Self::IntoIter {
        if Cancel::check_current().is_ok() { self.0 } else { "" }.chars()
    }
}

/// Its time grows with the product of the lengths, so even one row must be able to stop.
fn edit_distance(call: &Call) -> Result<Expr> {
    let body = |cells: &[Cell]| {
        let (a, b) = (cells[0].text(), cells[1].text());
        let distance = strsim::generic_levenshtein(&Characters(a), &Characters(b));
        Cancel::check_current().map(|()| Some(distance as i128))
    };
    RowFunction::keyed(call.name, body).of(INTEGER, call.typed(&[TEXT; 2], 0)?)
}

fn spelled(call: &Call, types: &[DataType], body: fn(&[Cell], &mut Vec<u8>)) -> Result<Expr> {
    RowFunction::spelled(call.name, body).of(TEXT, call.typed(types, 0)?)
}

fn keyed(call: &Call, types: &[DataType], to: DataType, body: fn(&[Cell]) -> i128) -> Result<Expr> {
    RowFunction::keyed(call.name, move |cells| Ok(Some(body(cells)))).of(to, call.typed(types, 0)?)
}

pub(super) fn length(text: impl AsRef<[u8]>) -> i128 {
    count_characters(text.as_ref()) as i128
}

/// The characters from `start` up to `end`, counted from 0, as far as there are any.
pub(super) fn slice(text: &(impl AsRef<[u8]> + ?Sized), start: i128, end: i128) -> &[u8] {
    let text = text.as_ref();
    let offset = |characters: i128| {
        // No character is shorter than a byte, so each step falls short or arrives.
        let (mut left, mut at) = (characters.clamp(0, text.len() as i128) as usize, 0);
        while left > 0 && at < text.len() {
            let step = &text[at..text.len().min(at + left)];
            (left, at) = (left - count_characters(step), at + step.len());
        }
        at + text[at..].iter().take_while(|&&byte| byte & 0xc0 == 0x80).count()
    };
    text.get(offset(start)..if end >= text.len() as i128 { text.len() } else { offset(end) })
        .unwrap_or_default()
}

fn substring<'a>(cells: &[Cell<'a>]) -> &'a [u8] {
    let (text, from) = (cells[0].bytes(), cells[1].key());
    let start = if from < 0 { length(text) + from } else { from - 1 };
    let end = start + cells.get(2).map_or(i64::MAX.into(), |count| count.key());
    slice(text, start.min(end), start.max(end))
}

/// An empty separator gives each character.
fn parts<'a>(text: &'a [u8], separator: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut unread = Some(text).filter(|_| !text.is_empty() || !separator.is_empty());
    std::iter::from_fn(move || {
        let rest = unread.take()?;
        let end = match *separator {
            [] => Some(slice(rest, 0, 1).len().max(1)).filter(|&end| end < rest.len()),
            [byte] => memchr::memchr(byte, rest),
            _ => memchr::memmem::find(rest, separator),
        };
        unread = end.map(|end| &rest[end + separator.len()..]);
        Some(&rest[..end.unwrap_or(rest.len())])
    })
}

fn split_part<'a>(cells: &[Cell<'a>]) -> &'a [u8] {
    let (text, separator, number) = (cells[0].bytes(), cells[1].bytes(), cells[2].key());
    let parts = || parts(text, separator);
    let at = if number < 0 { parts().count() as i128 + number } else { number - 1 };
    usize::try_from(at).ok().and_then(|at| parts().nth(at)).unwrap_or_default()
}

/// `||` if `strict`; else `concat`, which leaves out NULLs.
pub(crate) fn concatenate(parts: Vec<Expr>, strict: bool) -> Result<Expr> {
    if parts.iter().any(|part| part.data_type.element().is_some()) {
        return lists::concatenate(parts, strict);
    }
    let join = RowFunction::spelled(if strict { "||" } else { "concat" }, |cells, output| {
        cells.iter().for_each(|cell| output.extend_from_slice(cell.bytes()))
    });
    let parts = parts.into_iter().map(|part| cast(part, TEXT)).collect::<Result<_>>()?;
    if strict { join } else { join.seeing_nulls() }.of(TEXT, parts)
}

/// `concat_ws`, where a list stands for its elements.
fn join(call: &Call) -> Result<Expr> {
    let [separator, _, ..] = &call.arguments[..] else {
        return Err(call.misuse("a separator and one or more values"));
    };
    let mut arguments = vec![cast(separator.clone(), TEXT)?];
    for value in call.arguments[1..].iter().cloned() {
        arguments.push(match value.data_type.element() {
            Some(_) => lists::join(value, arguments[0].clone(), false)?,
            None => cast(value, TEXT)?,
        });
    }
    let join = RowFunction::any(call.name, |cells, output| {
        let mut before: &[u8] = &[];
        for value in cells[1..].iter().filter(|&&cell| cell != Cell::Null) {
            output.extend(std::mem::replace(&mut before, cells[0].bytes()));
            output.extend(value.bytes());
        }
        Ok((cells[0] != Cell::Null).then_some(0))
    });
    join.seeing_nulls().of(TEXT, arguments)
}

fn trim(call: &Call, start: bool, end: bool) -> Result<Expr> {
    let trim = RowFunction::spelled(call.name, move |cells, output| {
        let unwanted = cells.get(1).map_or(SPACES, |it| it.text());
        let text = cells[0].text().trim_start_matches(|it| start && unwanted.contains(it));
        output.extend(text.trim_end_matches(|it| end && unwanted.contains(it)).as_bytes());
    });
    trim.of(TEXT, call.typed(&[TEXT, TEXT], 1)?)
}

fn pad(call: &Call, at_start: bool) -> Result<Expr> {
    let name = if at_start { "lpad" } else { "rpad" };
    let pad = RowFunction::any(name, move |cells, output| {
        let (text, wanted, filling) = (cells[0].text(), cells[1].key(), cells[2].text());
        let (kept, missing) = (slice(text, 0, wanted), (wanted - length(text)).max(0));
        if missing > 0 && filling.is_empty() {
            return Err(Error::query(format!("{name} cannot fill with an empty text")));
        }
        let period = length(filling).max(1);
        RowFunction::check_room(name, output, missing / period * filling.len() as i128)?;
        output.extend(if at_start { &[] } else { kept });
        (0..missing / period).for_each(|_| output.extend(filling.as_bytes()));
        output.extend(slice(filling, 0, missing % period));
        output.extend(if at_start { kept } else { &[] });
        Ok(Some(0))
    });
    pad.of(TEXT, call.typed(&[TEXT, INTEGER, TEXT], 0)?)
}

fn repeat(call: &Call) -> Result<Expr> {
    let repeat = RowFunction::any(call.name, |cells, output| {
        let text = cells[0].bytes();
        let count = if text.is_empty() { 0 } else { cells[1].key() };
        RowFunction::check_room("repeat", output, count * text.len() as i128)?;
        (0..count).for_each(|_| output.extend(text));
        Ok(Some(0))
    });
    repeat.of(TEXT, call.typed(&[TEXT, INTEGER], 0)?)
}

fn translate(cells: &[Cell], output: &mut Vec<u8>) {
    let (old, new) = (cells[1].text(), cells[2].text());
    let replace = |character| match old.chars().position(|it| it == character) {
        Some(at) => new.chars().nth(at),
        None => Some(character),
    };
    output.extend(cells[0].text().chars().filter_map(replace).collect::<String>().as_bytes());
}

fn starts_with(call: &Call) -> Result<Expr> {
    match &call.typed(&[TEXT; 2], 0)?[..] {
        [text, prefix] if let Some(prefix @ Cell::Text(_)) = prefix.as_constant() => {
            logic::test(Function::Within(Ranges::prefixed(prefix.text())), text.clone())
        }
        _ => keyed(call, &[TEXT; 2], BOOLEAN, |it| it[0].bytes().starts_with(it[1].bytes()).into()),
    }
}

fn has_part(call: &Call, at_end: bool) -> Result<Expr> {
    match &call.typed(&[TEXT; 2], 0)?[..] {
        [text, part] if let Some(part @ Cell::Text(_)) = part.as_constant() => {
            pattern::has_part(text.clone(), part.text(), at_end)
        }
        _ if at_end => {
            keyed(call, &[TEXT; 2], BOOLEAN, |it| it[0].bytes().ends_with(it[1].bytes()).into())
        }
        _ => keyed(call, &[TEXT; 2], BOOLEAN, |it| it[0].text().contains(it[1].text()).into()),
    }
}

fn position(call: &Call) -> Result<Expr> {
    let arguments = call.typed(&[TEXT; 2], 0)?;
    let mut function = RowFunction::keyed(call.name, |it| {
        let text = it[0].text();
        Ok(Some(text.find(it[1].text()).map_or(0, |offset| length(&text[..offset]) + 1)))
    });
    if let Some(part @ Cell::Text(_)) = arguments[1].as_constant() {
        function.needle = Some(Needle::of_text(part.text()).into());
    }
    function.of(INTEGER, arguments)
}

fn first_code_point(text: Cell) -> Option<i128> {
    text.text().chars().next().map(|first| u32::from(first).into())
}

fn character(call: &Call) -> Result<Expr> {
    let character = RowFunction::any(call.name, |cells, output| {
        let number = cells[0].key();
        let character = (u32::try_from(number).ok().and_then(char::from_u32))
            .ok_or_else(|| Error::query(format!("no character has the code point {number}")))?;
        RowFunction::result(Cell::Text(character.encode_utf8(&mut [0; 4]).as_bytes()), output)
    });
    character.of(TEXT, call.typed(&[INTEGER], 0)?)
}

fn write_hex(bytes: &[u8], output: &mut Vec<u8>) {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    output.extend(digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]));
}
