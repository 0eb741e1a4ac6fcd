//! Functions of regular expressions.

use bitsift_value::{Cell, DataType, Error, Result, sort_key};
use regex_automata::Input;
use regex_automata::util::pool::Pool;

use super::captures::Searcher;
use super::functions::{ScalarFunction, function};
use super::lists::list_type;
use super::re2::{self, Goal, Options};
use super::{Call, Expr, Function, Pattern, RowFunction, logic};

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
    Constant(Searcher),
    Varying(Options, Box<Pool<foldhash::HashMap<Vec<u8>, Searcher>>>),
}

impl Patterns {
    fn of(call: &Call, options_at: usize, goal: Goal) -> Result<Patterns> {
        let options = Options::parse(call.quoted(options_at)?, goal)?;
        Ok(match call.arguments[1].as_constant() {
            Some(pattern) => {
                Patterns::Constant(Searcher::new(re2::compile(pattern.text(), options)?))
            }
            None => Patterns::Varying(options, Box::new(Pool::new(Default::default))),
        })
    }

    /// Runs `search` with one row's `pattern`.
    fn with<T>(&self, pattern: Cell, search: impl FnOnce(&Searcher) -> Result<T>) -> Result<T> {
        let (options, mut kept) = match self {
            Patterns::Constant(searcher) => return search(searcher),
            Patterns::Varying(options, pool) => (*options, pool.get()),
        };
        if let Some(searcher) = kept.get(pattern.bytes()) {
            return search(searcher);
        } else if kept.len() == MOST_KEPT {
            kept.clear();
        }
        let searcher = Searcher::new(re2::compile(pattern.text(), options)?);
        search(kept.entry(pattern.bytes().into()).or_insert(searcher))
    }
}

fn test(call: &Call, goal: Goal) -> Result<Expr> {
    let arguments = call.typed(&[TEXT; 3], 1)?;
    if let Some(pattern) =
        arguments[1].as_constant().filter(|_| !arguments.iter().any(Expr::is_null))
    {
        let (parsed, regex) = re2::compile(pattern.text(), Options::parse(call.quoted(2)?, goal)?)?;
        return logic::test(Function::Like(Pattern::of_regex(parsed, regex)), arguments[0].clone());
    }
    let patterns = Patterns::of(call, 2, goal)?;
    let test = RowFunction::keyed(call.name, move |cells| {
        patterns
            .with(cells[1], |searcher| Ok(Some(searcher.regex.is_match(cells[0].text()).into())))
    });
    test.of(DataType::Boolean, arguments)
}

/// A call with a text, a pattern, and perhaps a group and options.
fn with_group(
    call: &Call,
    result: DataType,
    body: fn(&Searcher, &str, i128, &mut Vec<u8>) -> Result<()>,
) -> Result<Expr> {
    let arguments = call.typed(&[TEXT, TEXT, DataType::BigInt, TEXT], 2)?;
    let patterns = Patterns::of(call, 3, Goal::Places)?;
    let function = RowFunction::any(call.name, move |cells, output| {
        let group = cells.get(2).map_or(0, |group| group.key());
        patterns.with(cells[1], |searcher| body(searcher, cells[0].text(), group, output))?;
        Ok(Some(0))
    });
    function.of(result, arguments)
}

fn extract(call: &Call) -> Result<Expr> {
    with_group(call, TEXT, |searcher, text, group, output| {
        let Some(group) = usize::try_from(group).ok().filter(|&it| it < searcher.groups()) else {
            return Ok(());
        };
        let found = searcher.find(text, 0, group);
        output.extend(found.and_then(|it| it.get(group)).map_or("", |it| &text[it]).as_bytes());
        Ok(())
    })
}

fn extract_all(call: &Call) -> Result<Expr> {
    with_group(call, list_type(TEXT)?, |searcher, text, group, output| {
        let Ok(group) = usize::try_from(group) else { return Ok(()) };
        let mut start = 0;
        while let Some(groups) = searcher.find(text, start, group.min(searcher.groups())) {
            if group >= searcher.groups() {
                return Err(Error::query(format!("the pattern has no group {group}")));
            }
            let (found, part) = (groups.whole(), groups.get(group));
            let part = part.map_or(Cell::Null, |it| Cell::Text(text[it].as_bytes()));
            sort_key::write_element(part, output);
            start = if found.is_empty() { after_character(text, found.end) } else { found.end };
        }
        Ok(())
    })
}

fn after_character(text: &str, start: usize) -> usize {
    start + text[start..].chars().next().map_or(1, char::len_utf8)
}

fn replace(call: &Call) -> Result<Expr> {
    let (arguments, patterns) = (call.typed(&[TEXT; 4], 1)?, Patterns::of(call, 3, Goal::Places)?);
    let replaces_all = call.quoted(3)?.contains('g');
    let constant = match (&patterns, arguments[2].as_constant()) {
        (Patterns::Constant(searcher), Some(new)) => {
            Some(re2::replacement(new.text(), searcher.groups())?)
        }
        _ => None,
    };
    let replace = RowFunction::any(call.name, move |cells, output| {
        patterns.with(cells[1], |searcher| {
            let new = match &constant {
                Some(new) => new,
                None => &re2::replacement(cells[2].text(), searcher.groups())?,
            };
            let (text, mut done, mut start) = (cells[0].text(), None, 0);
            while let Some(groups) = searcher.find(text, start, new.last_group) {
                let found = groups.whole();
                start = if found.is_empty() { after_character(text, found.end) } else { found.end };
                // An empty match that touches the one before does not count.
                if done == Some(found.end) {
                    continue;
                }
                output.extend(&text.as_bytes()[done.replace(found.end).unwrap_or(0)..found.start]);
                for (plain, group) in &new.parts {
                    let part = group.and_then(|it| groups.get(it)).unwrap_or(0..0);
                    [plain, &text[part]].into_iter().for_each(|it| output.extend(it.as_bytes()));
                }
                if !replaces_all {
                    break;
                }
            }
            output.extend(&text.as_bytes()[done.unwrap_or(0)..]);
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
            let (end, next) =
                match patterns.with(cells[1], |searcher| Ok(searcher.regex.find(rest)))? {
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
