//! `LIKE` and `ILIKE`, and the other tests of a text against a constant pattern.

use std::sync::Arc;

use bitsift_value::{Cell, DataType, Datum, Error, Result, excerpt};
use memchr::memmem::Finder;
use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Dot, Hir, Look, Repetition};

use super::letter_case::{cases_of, lower};
use super::row_function::RowFunction;
use super::{Call, Comparison, EqualRange, Expr, Function, Needle, Ranges, logic, re2};

/// A pattern that is more than a prefix: a range of texts, and a test for those in it.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    parsed: Hir,
    candidates: Ranges,
    needle: Needle,
    test: Test,
}

#[derive(Clone, Debug)]
pub(crate) enum Test {
    /// A start and an end, and between them some parts in order.
    Parts {
        start: Vec<u8>,
        middle: Vec<Finder<'static>>,
        end: Vec<u8>,
    },
    Regex(Regex),
}

impl Test {
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        match self {
            Test::Regex(regex) => regex.is_match(text),
            Test::Parts { start, middle, end } => {
                let find =
                    |rest: &[u8], part: &Finder| Some(part.find(rest)? + part.needle().len());
                has_parts(text, [start, end], middle, find)
            }
        }
    }
}

/// Whether `text` has these `ends`, and between them the `middle` parts in order. `find` tells where one ends.
#[inline]
fn has_parts<P>(
    text: &[u8],
    [start, end]: [&[u8]; 2],
    middle: impl IntoIterator<Item = P>,
    find: impl Fn(&[u8], P) -> Option<usize>,
) -> bool {
    // The C library is very slow to compare no bytes at an address that is not mapped.
    let rest = if start.is_empty() { Some(text) } else { text.strip_prefix(start) };
    let rest = rest.and_then(|it| if end.is_empty() { Some(it) } else { it.strip_suffix(end) });
    let after = |rest, part| find(rest, part).and_then(|end| <[u8]>::get(rest, end..));
    rest.and_then(|rest| middle.into_iter().try_fold(rest, after)).is_some()
}

/// The test for a `pattern` that has a `%`, and no other special character.
fn matches_plainly(text: &[u8], pattern: &[u8]) -> Option<bool> {
    let mut parts = (!pattern.contains(&b'_')).then(|| pattern.split(|&it| it == b'%'))?;
    let find = |rest: &[u8], part: &[u8]| Some(memchr::memmem::find(rest, part)? + part.len());
    Some(has_parts(text, [parts.next()?, parts.next_back()?], parts, find))
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.parsed == other.0.parsed
    }
}

impl Eq for Pattern {}

impl std::hash::Hash for Pattern {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.parsed.to_string().hash(hasher)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Character(char),
    AnyOne,
    AnyNumber,
}

impl Pattern {
    fn new(parsed: Hir, prefix: &str, test: Test) -> Pattern {
        let (candidates, needle) = (Ranges::prefixed(prefix), Needle::of_pattern(&parsed));
        Pattern(Arc::new(Compiled { parsed, candidates, needle, test }))
    }

    pub(super) fn of_regex(parsed: Hir, regex: Regex) -> Pattern {
        Pattern::new(parsed, "", Test::Regex(regex))
    }

    /// The texts that have its prefix.
    pub fn candidates(&self) -> &Ranges {
        &self.0.candidates
    }

    pub(super) fn needle(&self) -> &Needle {
        &self.0.needle
    }

    /// A copy has its own scratch space, which threads would otherwise contend for.
    pub fn test(&self) -> &Test {
        &self.0.test
    }
}

/// Whether `subject` has `part` at its end or, unless `at_end`, anywhere.
pub(super) fn has_part(subject: Expr, part: &str, at_end: bool) -> Result<Expr> {
    let characters = part.chars().map(Part::Character);
    let parts =
        [Part::AnyNumber].into_iter().chain(characters).chain((!at_end).then_some(Part::AnyNumber));
    logic::test(
        test_of(&parts.collect::<Vec<_>>(), false).ok_or_else(|| refusal(part, "is too long"))?,
        subject,
    )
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
            let is_plain = !ignores_case && escape.is_none();
            if is_plain && let Some(matches) = matches_plainly(cells[0].bytes(), cells[1].bytes()) {
                return Ok(Some(matches.into()));
            }
            let text: Vec<char> = cells[0].text().chars().map(fold).collect();
            Ok(Some(fits(&text, &parse(cells[1].text(), escape)?, fold).into()))
        });
        return test.of(DataType::Boolean, arguments);
    };
    let test = test_of(&parse(pattern, escape)?, ignores_case);
    logic::test(test.ok_or_else(|| refusal(pattern, "is too long"))?, arguments[0].clone())
}

/// `None` if the pattern is too long.
fn test_of(parts: &[Part], ignores_case: bool) -> Option<Function> {
    let fixed = |part: &Part| match *part {
        Part::Character(character) if !ignores_case => Some(character),
        _ => None,
    };
    let prefix: String = parts.iter().map_while(fixed).collect();
    Some(match &parts[prefix.chars().count()..] {
        [] => {
            let equal = EqualRange::at(Datum::Text(prefix.into()), DataType::Text);
            Function::Within(Ranges::compared(Comparison::Equal, equal))
        }
        rest if rest.iter().all(|&part| part == Part::AnyNumber) => {
            Function::Within(Ranges::prefixed(&prefix))
        }
        _ => {
            let parsed = translate(parts, ignores_case);
            let stretches = parts.split(|&part| part == Part::AnyNumber);
            let plain = stretches.map(|it| it.iter().map(fixed).collect::<Option<String>>());
            let test = match plain.collect::<Option<Vec<_>>>().as_deref() {
                Some([start, middle @ .., end]) => Test::Parts {
                    start: start.clone().into(),
                    middle: middle.iter().map(|it| Finder::new(it).into_owned()).collect(),
                    end: end.clone().into(),
                },
                _ => Test::Regex(re2::build(&parsed)?),
            };
            Function::Like(Pattern::new(parsed, &prefix, test))
        }
    })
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

fn translate(mut parts: &[Part], ignores_case: bool) -> Hir {
    // Leaving an end unanchored, where a % is, lets the library search for the literal parts.
    let start = (parts.first() != Some(&Part::AnyNumber)).then(|| Hir::look(Look::Start));
    let end = (parts.last() != Some(&Part::AnyNumber)).then(|| Hir::look(Look::End));
    while let [Part::AnyNumber, rest @ ..] | [rest @ .., Part::AnyNumber] = parts {
        parts = rest;
    }
    let any = || Hir::dot(Dot::AnyChar);
    let translate = |part: &Part| match *part {
        // The library's own folding joins more letters than having one lower case does.
        Part::Character(letter) if ignores_case => {
            let cases = cases_of(letter).map(|it| ClassUnicodeRange::new(it, it));
            Hir::class(Class::Unicode(ClassUnicode::new(cases)))
        }
        Part::Character(character) => Hir::literal(character.to_string().into_bytes()),
        Part::AnyOne => any(),
        Part::AnyNumber => {
            Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: any().into() })
        }
    };
    Hir::concat(start.into_iter().chain(parts.iter().map(translate)).chain(end).collect())
}
