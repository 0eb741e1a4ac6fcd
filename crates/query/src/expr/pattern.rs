//! `LIKE` and `ILIKE`.

use bitsift_value::{Cell, DataType, Datum, Error, Result, excerpt};
use regex::bytes::{Regex, RegexBuilder};

use super::letter_case::{cases_of, lower};
use super::row_function::RowFunction;
use super::{Call, Comparison, EqualRange, Expr, Function, Ranges, logic};

/// A pattern that is more than a prefix: a range of texts, and a test for those in it.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub candidates: Ranges,
    pub test: Regex,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.test.as_str() == other.test.as_str()
    }
}

impl Eq for Pattern {}

impl std::hash::Hash for Pattern {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.test.as_str().hash(hasher)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Character(char),
    AnyOne,
    AnyNumber,
}

impl Pattern {
    pub(super) fn matches(&self, text: Cell) -> bool {
        self.test.is_match(text.bytes())
    }
}

/// The arguments are the text, the pattern and perhaps the escape character.
pub(crate) fn like(arguments: Vec<Expr>, ignores_case: bool) -> Result<Expr> {
    let call = Call { name: if ignores_case { "ILIKE" } else { "LIKE" }, arguments };
    let (arguments, mut escapes) = (call.typed(&[DataType::Text; 3], 1)?, call.quoted(2)?.chars());
    let escape = escapes.next();
    if escapes.next().is_some() {
        return Err(Error::query("ESCAPE takes one character"));
    } else if arguments.iter().any(Expr::is_null) {
        return Ok(Expr::null(DataType::Boolean));
    }
    let Some(pattern) = arguments[1].as_constant().map(Cell::text) else {
        let fold = move |character| if ignores_case { lower(character) } else { character };
        let test = RowFunction::keyed(call.name, move |cells| {
            let text: Vec<char> = cells[0].text().chars().map(fold).collect();
            Ok(Some(fits(&text, &parse(cells[1].text(), escape)?, fold).into()))
        });
        return test.of(DataType::Boolean, arguments);
    };
    let parts = parse(pattern, escape)?;
    let fixed = |part: &Part| match *part {
        Part::Character(character) if !ignores_case => Some(character),
        _ => None,
    };
    let prefix: String = parts.iter().map_while(fixed).collect();
    let function = match &parts[prefix.chars().count()..] {
        [] => {
            let equal = EqualRange::at(Datum::Text(prefix.into()), DataType::Text);
            Function::Within(Ranges::compared(Comparison::Equal, equal))
        }
        rest if rest.iter().all(|&part| part == Part::AnyNumber) => {
            Function::Within(Ranges::prefixed(&prefix))
        }
        _ => {
            let test =
                compile(&parts, ignores_case).map_err(|_| refusal(pattern, "is too long"))?;
            Function::Like(Pattern { candidates: Ranges::prefixed(&prefix), test })
        }
    };
    logic::test(function, arguments[0].clone())
}

fn refusal(pattern: &str, fault: &str) -> Error {
    Error::query(format!("the LIKE pattern '{}' {fault}", excerpt(pattern)))
}

fn parse(pattern: &str, escape: Option<char>) -> Result<Vec<Part>> {
    let (mut parts, mut characters) = (Vec::new(), pattern.chars());
    while let Some(character) = characters.next() {
        parts.push(match character {
            _ if Some(character) == escape => Part::Character(
                characters
                    .next()
                    .ok_or_else(|| refusal(pattern, "ends with its escape character"))?,
            ),
            '_' => Part::AnyOne,
            '%' => Part::AnyNumber,
            _ => Part::Character(character),
        });
    }
    Ok(parts)
}

/// For a pattern that differs from row to row, and so is not worth compiling. Each stretch between
/// two `%` is taken at its first place.
fn fits(mut text: &[char], pattern: &[Part], fold: impl Fn(char) -> char) -> bool {
    let agrees = |text: &[char], stretch: &[Part]| {
        text.iter()
            .zip(stretch)
            .all(|(&seen, part)| !matches!(*part, Part::Character(it) if fold(it) != seen))
    };
    let mut stretches = pattern.split(|&part| part == Part::AnyNumber);
    let first = stretches.next().unwrap_or_default();
    if !text.split_off(..first.len()).is_some_and(|start| agrees(start, first)) {
        return false;
    }
    let Some(last) = stretches.next_back() else { return text.is_empty() };
    let end = text.len().checked_sub(last.len()).and_then(|start| text.split_off(start..));
    end.is_some_and(|end| agrees(end, last))
        && stretches.filter(|stretch| !stretch.is_empty()).all(|stretch| {
            let found = text.windows(stretch.len()).position(|window| agrees(window, stretch));
            found.inspect(|at| text = &text[at + stretch.len()..]).is_some()
        })
}

fn compile(mut parts: &[Part], ignore_case: bool) -> std::result::Result<Regex, regex::Error> {
    // Leaving an end unanchored, where a % is, lets the library search for the literal parts.
    let start = if parts.first() == Some(&Part::AnyNumber) { "" } else { r"\A" };
    let end = if parts.last() == Some(&Part::AnyNumber) { "" } else { r"\z" };
    while let [Part::AnyNumber, rest @ ..] | [rest @ .., Part::AnyNumber] = parts {
        parts = rest;
    }
    let translate = |part: &Part| match part {
        // The library's own folding joins more letters than having one lower case does.
        Part::Character(letter) if ignore_case => {
            format!("[{}]", regex::escape(&cases_of(*letter).collect::<String>()))
        }
        Part::Character(character) => regex::escape(character.encode_utf8(&mut [0; 4])),
        Part::AnyOne => ".".into(),
        Part::AnyNumber => ".*".into(),
    };
    let body: String = parts.iter().map(translate).collect();
    RegexBuilder::new(&format!("{start}{body}{end}"))
        .dot_matches_new_line(true)
        .dfa_size_limit(super::re2::MOST_STATE_BYTES)
        .build()
}
