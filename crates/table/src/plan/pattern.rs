use regex::bytes::{Regex, RegexBuilder};

use super::{Comparison, Ranges, Spot};
use crate::data::Datum;
use crate::error::excerpt;
use crate::{DataType, Error, Result};

/// A `LIKE` pattern: a range of texts and, unless that says it all, a test for those in it.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub candidates: Ranges,
    pub test: Option<Regex>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Character(char),
    AnyOne,
    AnyNumber,
}

impl Pattern {
    pub fn new(pattern: &str, escape: Option<char>, ignore_case: bool) -> Result<Pattern> {
        let refuse =
            |fault| Error::Query(format!("the LIKE pattern '{}' {fault}", excerpt(pattern)));
        let (mut parts, mut characters) = (Vec::new(), pattern.chars());
        while let Some(character) = characters.next() {
            parts.push(match character {
                _ if Some(character) == escape => Part::Character(
                    characters.next().ok_or_else(|| refuse("ends with its escape character"))?,
                ),
                '_' => Part::AnyOne,
                '%' => Part::AnyNumber,
                _ => Part::Character(character),
            });
        }
        let fixed = |part: &Part| match *part {
            Part::Character(character) if !ignore_case => Some(character),
            _ => None,
        };
        let prefix: String = parts.iter().map_while(fixed).collect();
        let rest = &parts[prefix.chars().count()..];
        if rest.is_empty() {
            let spot = Spot::at(Datum::Text(prefix.into()), DataType::Text);
            return Ok(Pattern {
                candidates: Ranges::compared(Comparison::Equal, spot),
                test: None,
            });
        }
        let is_prefix_only = rest.iter().all(|&part| part == Part::AnyNumber);
        let test = (!is_prefix_only).then(|| compile(&parts, ignore_case)).transpose();
        Ok(Pattern {
            candidates: Ranges::prefixed(&prefix),
            test: test.map_err(|_| refuse("is too long"))?,
        })
    }
}

fn compile(mut parts: &[Part], ignore_case: bool) -> std::result::Result<Regex, regex::Error> {
    // Leaving an end unanchored, where a % is, lets the library search for the literal parts.
    let start = if parts.first() == Some(&Part::AnyNumber) { "" } else { r"\A" };
    let end = if parts.last() == Some(&Part::AnyNumber) { "" } else { r"\z" };
    while let [Part::AnyNumber, rest @ ..] | [rest @ .., Part::AnyNumber] = parts {
        parts = rest;
    }
    let translate = |part: &Part| match part {
        Part::Character(character) => regex::escape(character.encode_utf8(&mut [0; 4])),
        Part::AnyOne => ".".into(),
        Part::AnyNumber => ".*".into(),
    };
    let body: String = parts.iter().map(translate).collect();
    RegexBuilder::new(&format!("{start}{body}{end}"))
        .dot_matches_new_line(true)
        .case_insensitive(ignore_case)
        .build()
}
