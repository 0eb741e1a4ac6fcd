//! Logs: a row on each line, whose fields a known format or the user's pattern finds.

use std::ops::Range;

use bitsift_io::Term;
use bitsift_value::spelling::LogTimeReader;
use bitsift_value::{DataType, Error, Result};
use regex::bytes::{CaptureLocations, Regex};

use super::access_log::{self, COLUMNS, OPTIONAL};
use super::fields::{FieldSpan, Quoting, Syntax};

const SAMPLE_LINES: usize = 200;

#[derive(Clone)]
pub(super) enum Log {
    /// With whether it has each of the optional columns.
    Access([bool; OPTIONAL.len()]),
    /// With the number of each named group.
    Pattern(Regex, Vec<usize>),
}

impl Log {
    pub fn of_pattern(pattern: &str) -> Result<Log> {
        let regex = Regex::new(pattern)
            .map_err(|fault| Error::Option(format!("{}: {fault}", Term::Pattern)))?;
        let groups: Vec<usize> =
            regex.capture_names().enumerate().filter_map(|(at, name)| name.map(|_| at)).collect();
        if groups.is_empty() {
            return Err(Error::Option(format!(
                "{} has no named group; each column is one, as in (?<level>\\w+)",
                Term::Pattern
            )));
        }
        Ok(Log::Pattern(regex, groups))
    }

    /// An access log, if half of the first lines of `head` fit. One line is enough, or having none,
    /// for a table whose `known` columns are those of one.
    pub fn recognise(head: &[u8], syntax: Syntax, known: &[&str]) -> Option<Log> {
        let sample = lines(head, syntax).take(SAMPLE_LINES);
        let rows: Vec<_> = sample
            .map(|(line, _)| access_log::split(head, line, &mut Default::default()))
            .collect();
        let fitting = rows.iter().flatten().count();
        let is_expected = COLUMNS.iter().all(|(name, _)| known.contains(name));
        let is_log = match is_expected {
            true => fitting > 0 || rows.is_empty(),
            false => fitting > 0 && 2 * fitting >= rows.len(),
        };
        let has = std::array::from_fn(|at| {
            is_expected && known.contains(&OPTIONAL[at])
                || rows.iter().flatten().any(|fields| !fields[COLUMNS.len() + at].is_absent())
        });
        is_log.then_some(Log::Access(has))
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Log::Access(has) => {
                let optional = OPTIONAL.into_iter().zip(has).filter(|it| *it.1).map(|it| it.0);
                let names = COLUMNS.iter().map(|it| it.0).chain(optional);
                names.map(String::from).collect()
            }
            Log::Pattern(regex, _) => regex.capture_names().flatten().map(String::from).collect(),
        }
    }

    /// The type that the format gives its column `at`.
    pub fn data_type(&self, at: usize) -> Option<DataType> {
        let known = COLUMNS.get(at).map_or(DataType::Text, |it| it.1);
        matches!(self, Log::Access(_)).then_some(known)
    }

    /// What a line that does not fit is not.
    pub fn problem(&self) -> String {
        match self {
            Log::Access(_) => format!(
                "this line is not in the format of the access log's first lines ({} describes another)",
                Term::Pattern
            ),
            Log::Pattern(..) => format!("this line does not fit {}", Term::Pattern),
        }
    }

    /// For one thread, since threads that share a regular expression wait for its caches.
    pub fn splitter(&self) -> Splitter {
        match self {
            Log::Access(has) => Splitter::Access(*has, Default::default()),
            Log::Pattern(regex, groups) => {
                Splitter::Pattern(regex.clone(), regex.capture_locations(), groups.clone())
            }
        }
    }
}

pub(super) enum Splitter {
    Access([bool; OPTIONAL.len()], LogTimeReader),
    Pattern(Regex, CaptureLocations, Vec<usize>),
}

impl Splitter {
    /// Appends the fields of the `line` of `text`, if it fits.
    #[inline]
    pub fn split(&mut self, text: &[u8], line: Range<usize>, spans: &mut Vec<FieldSpan>) -> bool {
        match self {
            Splitter::Access(has, times) => {
                let Some(fields) = access_log::split(text, line, times) else { return false };
                let (fixed, optional) = fields.split_at(COLUMNS.len());
                let fits = optional.iter().zip(*has).all(|(field, has)| has || field.is_absent());
                if fits {
                    spans.extend_from_slice(fixed);
                    spans.extend(optional.iter().zip(*has).filter(|it| it.1).map(|it| *it.0));
                }
                fits
            }
            Splitter::Pattern(regex, found, groups) => {
                if regex.captures_read(found, &text[line.clone()]).is_none() {
                    return false;
                }
                let fields = groups.iter().map(|&group| {
                    let (start, end) = found.get(group).unwrap_or_default();
                    line.start + start..line.start + end
                });
                // With `(?-u)`, a group can end inside a character.
                let is_inside = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
                let fits = !fields.clone().any(|it| is_inside(it.start) || is_inside(it.end));
                let span = |it: Range<usize>| match it.is_empty() {
                    true => FieldSpan::ABSENT,
                    false => FieldSpan::new(it, Quoting::Quoted),
                };
                spans.extend(fields.filter(|_| fits).map(span));
                fits
            }
        }
    }
}

/// The lines of `text` that are neither blank nor comments, each with the number of those before it.
pub(super) fn lines(text: &[u8], syntax: Syntax) -> impl Iterator<Item = (Range<usize>, u64)> {
    let mut next = 0;
    let ends = memchr::memchr_iter(syntax.line_end, text).chain([text.len()]);
    ends.zip(0..).filter_map(move |(end, before)| {
        let start = std::mem::replace(&mut next, end + 1);
        let line = &text[start..end];
        let length = line.iter().rposition(|&byte| byte != b'\r')? + 1;
        let is_row = !line.trim_ascii_start().is_empty() && !syntax.comment.begins(line);
        is_row.then_some((start..start + length, before))
    })
}
