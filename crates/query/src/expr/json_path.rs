//! Paths into JSON text.

use std::fmt;

use bitsift_value::json::{Fault, Item, Kind, Scanner};
use bitsift_value::{Cell, Error, Result, excerpt};

/// From an object or an array to one of its values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Key(String),
    /// From 0, or from the end if it is negative.
    Index(i64),
    /// In a JSON pointer, a number is either.
    Either(i64),
    /// To any element of an array. An operator or a function picks it, so the text is that element already.
    Element,
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::Key(key) => write!(formatter, "[{key:?}]"),
            Step::Index(at) => write!(formatter, "[{at}]"),
            Step::Either(at) => write!(formatter, "/{at}"),
            Step::Element => write!(formatter, "[*]"),
        }
    }
}

impl Step {
    /// What it finds in the value that `scanner` is at, which is checked to its end. Of a repeated key
    /// the first counts. `None` if the value is of another kind.
    fn take<'a>(
        &self,
        scanner: &mut Scanner<'a>,
    ) -> Option<std::result::Result<Option<Item<'a>>, Fault>> {
        let (mut found, mut spare) = (None, Vec::new());
        let mut member = |scanner: &mut Scanner<'a>, key: &str| {
            scanner.members(0, |name, value| {
                if found.is_none() && name.text(&mut spare) == key.as_bytes() {
                    found = Some(value);
                }
            })
        };
        let checked = match (self, scanner.peek()) {
            (Step::Key(key), b'{') => member(scanner, key),
            (Step::Either(key), b'{') => member(scanner, &key.to_string()),
            (&(Step::Index(at) | Step::Either(at)), b'[') => {
                let mut all = Vec::new();
                let checked = scanner.elements(0, |it| all.push(it));
                let at = usize::try_from(if at < 0 { at + all.len() as i64 } else { at });
                found = at.ok().and_then(|at| all.get(at).copied());
                checked
            }
            (Step::Element, _) => scanner.value(0).map(|it| found = Some(it)),
            _ => return None,
        };
        Some(checked.and_then(|()| scanner.end()).map(|()| found))
    }
}

/// `$.a[0]`, `/a/0`, or else one key.
pub(super) fn parse(path: &str) -> Result<Vec<Step>> {
    if let Some(pointer) = path.strip_prefix('/') {
        let step = |part: &str| match part.parse::<i64>() {
            Ok(at @ 0..) if at.to_string() == part => Step::Either(at),
            _ => Step::Key(part.replace("~1", "/").replace("~0", "~")),
        };
        return Ok(pointer.split('/').map(step).collect());
    }
    let Some(mut rest) = path.strip_prefix('$') else {
        return Ok(Vec::from_iter((!path.is_empty()).then(|| Step::Key(path.into()))));
    };
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if rest.starts_with(".*") || rest.starts_with("[*") {
            return Err(Error::unsupported("* in a JSON path"));
        }
        let step;
        (step, rest) = first_step(rest).ok_or_else(|| {
            Error::query(format!("'{}' is no JSON path", excerpt(path)))
                .with_help("write one such as '$.a.b[0]'")
        })?;
        steps.push(step);
    }
    Ok(steps)
}

fn first_step(path: &str) -> Option<(Step, &str)> {
    if let Some(quoted) = path.strip_prefix(".\"") {
        let (mut key, mut characters) = (String::new(), quoted.chars());
        loop {
            key.push(match characters.next()? {
                '"' => return Some((Step::Key(key), characters.as_str())),
                '\\' => characters.next()?,
                plain => plain,
            });
        }
    } else if let Some(bare) = path.strip_prefix('.') {
        let (key, rest) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
        return (!key.is_empty()).then(|| (Step::Key(key.into()), rest));
    }
    let (at, rest) = path.strip_prefix('[')?.split_once(']')?;
    let at = at.strip_prefix('#').filter(|it| it.starts_with('-')).unwrap_or(at);
    Some((Step::Index(at.parse().ok()?), rest))
}

/// The value at `path` in `text`. A column may mix objects with bare strings, in which no path finds
/// anything. So only a text that starts as the path expects has to be JSON.
pub(super) fn find<'a>(text: &'a [u8], path: &[Step]) -> Result<Option<Item<'a>>> {
    let malformed = |fault| {
        Error::query(format!("'{}' is not JSON: {fault}", excerpt(Cell::Text(text).text())))
            .with_help("json_valid(text) tells which are")
    };
    if path.is_empty() {
        return Item::parse(text).map(Some).map_err(malformed);
    }
    let mut found = Item { written: text, kind: Kind::Null };
    for step in path {
        match step.take(&mut Scanner::new(found.written)).transpose().map_err(malformed)? {
            Some(Some(inner)) => found = inner,
            _ => return Ok(None),
        }
    }
    Ok(Some(found))
}
