//! Functions of regular expressions.

use bitsift_value::{Cell, DataType, Error, Result, sort_key};
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::util::pool::Pool;

use super::functions::{ScalarFunction, function};
use super::lists::list_type;
use super::re2::{self, Goal, Options};
use super::{Call, Expr, RowFunction};

const TEXT: DataType = DataType::Text;
/// So many compiled patterns of a column are kept by each thread.
const MOST_KEPT: usize = 256;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["regexp_matches"],
        "text, pattern [, options]",
        "Whether any part matches",
        |call| test(call, Goal::AnyMatch),
    ),
    function(
        &["regexp_full_match"],
        "text, pattern [, options]",
        "Whether the whole text matches",
        |call| test(call, Goal::WholeMatch),
    ),
    function(
        &["regexp_extract"],
        "text, pattern [, group [, options]]",
        "The first match or a group of it; empty if there is none",
        extract,
    ),
    function(
        &["regexp_extract_all"],
        "text, pattern [, group [, options]]",
        "A list of all matches, or of a group of each",
        extract_all,
    ),
    function(
        &["regexp_replace"],
        "text, pattern, new [, options]",
        "With the first match replaced, or all under the option `g`. `\\1` in `new` is a group",
        replace,
    ),
    function(
        &["regexp_split_to_array", "string_split_regex", "str_split_regex"],
        "text, pattern [, options]",
        "A list of the parts between matches",
        split,
    ),
];

/// The second argument of a call.
enum Patterns {
    Constant(Regex),
    Varying(Options, Box<Pool<foldhash::HashMap<Vec<u8>, Regex>>>),
}

impl Patterns {
    fn of(call: &Call, options_at: usize, goal: Goal) -> Result<Patterns> {
        let options = Options::parse(call.quoted(options_at)?, goal)?;
        Ok(match call.arguments[1].as_constant() {
            Some(pattern) => Patterns::Constant(re2::compile(pattern.text(), options)?),
            None => Patterns::Varying(options, Box::new(Pool::new(Default::default))),
        })
    }

    /// Runs `search` with one row's `pattern`.
    fn with<T>(&self, pattern: Cell, search: impl FnOnce(&Regex) -> Result<T>) -> Result<T> {
        let (options, mut kept) = match self {
            Patterns::Constant(regex) => return search(regex),
            Patterns::Varying(options, pool) => (*options, pool.get()),
        };
        if let Some(regex) = kept.get(pattern.bytes()) {
            return search(regex);
        } else if kept.len() == MOST_KEPT {
            kept.clear();
        }
        let regex = re2::compile(pattern.text(), options)?;
        search(kept.entry(pattern.bytes().into()).or_insert(regex))
    }
}

fn test(call: &Call, goal: Goal) -> Result<Expr> {
    let (arguments, patterns) = (call.typed(&[TEXT; 3], 1)?, Patterns::of(call, 2, goal)?);
    let test = RowFunction::keyed(call.name, move |cells| {
        patterns.with(cells[1], |regex| Ok(Some(regex.is_match(cells[0].text()).into())))
    });
    test.of(DataType::Boolean, arguments)
}

/// A call with a text, a pattern, and perhaps a group and options.
fn with_group(
    call: &Call,
    result: DataType,
    body: fn(&Regex, &str, i128, &mut Vec<u8>) -> Result<()>,
) -> Result<Expr> {
    let arguments = call.typed(&[TEXT, TEXT, DataType::BigInt, TEXT], 2)?;
    let patterns = Patterns::of(call, 3, Goal::Places)?;
    let function = RowFunction::any(call.name, move |cells, output| {
        let group = cells.get(2).map_or(0, |group| group.key());
        patterns.with(cells[1], |regex| body(regex, cells[0].text(), group, output))?;
        Ok(Some(0))
    });
    function.of(result, arguments)
}

fn extract(call: &Call) -> Result<Expr> {
    with_group(call, TEXT, |regex, text, group, output| {
        let mut groups = regex.create_captures();
        regex.captures(text, &mut groups);
        output.extend(groups.get_group(group as usize).map_or("", |found| &text[found]).as_bytes());
        Ok(())
    })
}

fn extract_all(call: &Call) -> Result<Expr> {
    with_group(call, list_type(TEXT)?, |regex, text, group, output| {
        let Ok(group) = usize::try_from(group) else { return Ok(()) };
        let (mut groups, mut start) = (regex.create_captures(), 0);
        while start <= text.len() {
            regex.search_captures(&Input::new(text).range(start..), &mut groups);
            let Some(found) = groups.get_match() else { break };
            if group >= regex.captures_len() {
                return Err(Error::query(format!("the pattern has no group {group}")));
            }
            let part = groups.get_group(group).map(|it| Cell::Text(text[it].as_bytes()));
            sort_key::write_element(part.unwrap_or(Cell::Null), output);
            start = if found.is_empty() { after_character(text, found.end()) } else { found.end() };
        }
        Ok(())
    })
}

fn after_character(text: &str, start: usize) -> usize {
    start + text[start..].chars().next().map_or(1, char::len_utf8)
}

fn replace(call: &Call) -> Result<Expr> {
    let (arguments, patterns) = (call.typed(&[TEXT; 4], 1)?, Patterns::of(call, 3, Goal::Places)?);
    let most = if call.quoted(3)?.contains('g') { usize::MAX } else { 1 };
    let constant = match (&patterns, arguments[2].as_constant()) {
        (Patterns::Constant(regex), Some(new)) => {
            Some(re2::replacement(new.text(), regex.captures_len())?)
        }
        _ => None,
    };
    let replace = RowFunction::any(call.name, move |cells, output| {
        patterns.with(cells[1], |regex| {
            let new = match &constant {
                Some(new) => new,
                None => &re2::replacement(cells[2].text(), regex.captures_len())?,
            };
            let (text, mut done) = (cells[0].bytes(), 0);
            for groups in regex.captures_iter(text).take(most) {
                let Some(found) = groups.get_match() else { break };
                output.extend(&text[std::mem::replace(&mut done, found.end())..found.start()]);
                groups.interpolate_bytes_into(text, new.as_bytes(), output);
            }
            output.extend(&text[done..]);
            Ok(Some(0))
        })
    });
    replace.of(TEXT, arguments)
}

fn split(call: &Call) -> Result<Expr> {
    let (arguments, patterns) = (call.typed(&[TEXT; 3], 1)?, Patterns::of(call, 2, Goal::Places)?);
    let split = RowFunction::any(call.name, move |cells, output| {
        let (text, mut start) = (cells[0].text(), 0);
        let mut add = |part: &str| sort_key::write_element(Cell::Text(part.as_bytes()), output);
        while cells[1] != Cell::Null && start < text.len() {
            let rest = Input::new(text).range(start..);
            let (end, next) = match patterns.with(cells[1], |regex| Ok(regex.find(rest)))? {
                None => break,
                Some(found) if found.end() > start => (found.start(), found.end()),
                // An empty match here would make no progress, so one character is a part.
                Some(_) => match after_character(text, start) {
                    end if end == text.len() => break,
                    end => (end, end),
                },
            };
            add(&text[std::mem::replace(&mut start, next)..end]);
        }
        // An empty pattern gives each character, and an empty text has none.
        if !text.is_empty() || cells[1] != Cell::Text(&[]) {
            add(&text[start..]);
        }
        Ok((cells[0] != Cell::Null).then_some(0))
    });
    split.seeing_nulls().of(list_type(TEXT)?, arguments)
}
