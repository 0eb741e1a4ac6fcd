//! Finds the objects in JSON Lines, or in a JSON array, and their members.

use std::borrow::Cow;
use std::path::Path;

use bitsift_value::{Error, Result, excerpt};
use once_cell::race::OnceBox;
use regex::{Captures, Regex};
use serde::de::{self, Deserialize};
use serde_json::value::RawValue;

/// An object's members, with their values as written.
pub(super) struct Record<'a>(pub Vec<(Name<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
pub(super) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Deserialize<'a> for Record<'a> {
    fn deserialize<D: de::Deserializer<'a>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Record(Vec::with_capacity(16)))
    }
}

impl<'a> de::Visitor<'a> for Record<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'a>>(
        mut self,
        mut members: A,
    ) -> std::result::Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Where the last whole object ends, in a text that starts outside any.
pub(super) fn last_end(text: &[u8]) -> Option<usize> {
    let (mut depth, mut is_quoted, mut end) = (0usize, false, None);
    for at in memchr::memchr3_iter(b'"', b'{', b'}', text) {
        match text[at] {
            b'"' => {
                is_quoted ^= text[..at].iter().rev().take_while(|&&it| it == b'\\').count() % 2 == 0
            }
            _ if is_quoted => {}
            b'{' => depth += 1,
            _ => {
                depth = depth.saturating_sub(1);
                end = if depth == 0 { Some(at + 1) } else { end };
            }
        }
    }
    end
}

/// Matches a string first, so that what is inside one is passed over.
fn outside_strings(pattern: &str) -> Regex {
    Regex::new(&format!(r#""(?:[^"\\]|\\.)*"|({pattern})"#)).expect("the pattern is sound")
}

/// Python writes `NaN` and `Infinity` bare, which JSON has only as strings.
pub(super) fn with_specials_quoted(text: &str) -> Cow<'_, str> {
    static SPECIALS: OnceBox<Regex> = OnceBox::new();
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let specials = SPECIALS.get_or_init(|| outside_strings("NaN|-?Infinity").into());
    specials.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_) => format!("\"{}\"", &found[0]),
        None => found[0].into(),
    })
}

/// Appends JSON without the blanks between its parts, so that its layout does not matter.
pub(super) fn write_compact(json: &str, output: &mut Vec<u8>) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    output.extend(json.bytes().filter(|&byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_quoted || !byte.is_ascii_whitespace()
    }));
}

/// Visits each object of `text` with its line. Returns how many more arrays it opens than it closes.
pub(super) fn for_each<'a>(
    mut text: &'a str,
    path: &Path,
    mut line: u64,
    mut visit: impl FnMut(Record<'a>, u64) -> Result<()>,
) -> Result<i64> {
    let mut open = 0;
    while let Some(first) = text.bytes().next() {
        let mut length = 1;
        match first {
            b'{' => {
                let mut records = serde_json::Deserializer::from_str(text).into_iter();
                let record = records.next().transpose().map_err(|fault| {
                    let cause = fault.to_string();
                    let cause = cause.split(" at line ").next().unwrap_or_default();
                    Error::at_line(
                        path,
                        line,
                        format!("the object that starts here is not JSON: {cause}"),
                    )
                })?;
                record.map_or(Ok(()), |record| visit(record, line))?;
                length = records.byte_offset();
            }
            b'[' => open += 1,
            b']' => open -= 1,
            b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
            _ => {
                let found = excerpt(text.lines().next().unwrap_or_default());
                return Err(Error::at_line(
                    path,
                    line,
                    format!("a row is a JSON object, in {{braces}}, and here stands {found}"),
                ));
            }
        }
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[..length]).count() as u64;
        text = &text[length..];
    }
    Ok(open)
}
