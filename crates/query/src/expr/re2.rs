//! Patterns and replacements in the syntax of RE2, as DuckDB's are.

use bitsift_value::{Error, Result, excerpt};
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

use super::alternatives;

/// A shorter one has too few alternatives for their number to matter.
const LONG_PATTERN: usize = 1000;
/// For the states of one pattern's automaton, which are made as texts reach them. With fewer, a
/// pattern of many alternatives falls back on a search that tries them all at every byte.
const MOST_STATE_BYTES: usize = 64 << 20;

/// How a pattern is read.
#[derive(Clone, Copy)]
pub(super) struct Options {
    is_plain_text: bool,
    ignores_case: bool,
    dot_is_any: bool,
    goal: Goal,
}

/// What a search has to tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    AnyMatch,
    WholeMatch,
    Places,
}

impl Options {
    pub fn parse(letters: &str, goal: Goal) -> Result<Options> {
        if let Some(unknown) = letters.chars().find(|&option| !"cilmnpsg".contains(option)) {
            return Err(Error::query(format!("there is no regular expression option {unknown:?}")));
        }
        Ok(Options {
            is_plain_text: letters.contains('l'),
            ignores_case: letters.rfind('i') > letters.rfind('c'),
            dot_is_any: letters.rfind('s') > letters.rfind(['m', 'n', 'p']),
            goal,
        })
    }
}

/// The pattern as it is parsed, and compiled.
pub(super) fn compile(written: &str, options: Options) -> Result<(Hir, Regex)> {
    let Options { is_plain_text, ignores_case, dot_is_any, goal } = options;
    let mut pattern = if is_plain_text { regex::escape(written) } else { translate(written) };
    if goal == Goal::WholeMatch {
        pattern = format!(r"\A(?:{pattern})\z");
    }
    let mut parser = ParserBuilder::new();
    parser.octal(true).case_insensitive(ignores_case).dot_matches_new_line(dot_is_any);
    let refusal = |fault: String| {
        let fault = fault.rsplit("error: ").next().unwrap_or_default();
        Error::query(format!("'{}' is no regular expression: {fault}", excerpt(written)))
    };
    let parsed = parser.build().parse(&pattern).map_err(|fault| refusal(fault.to_string()))?;
    let regex = match pattern.len() > LONG_PATTERN {
        true => build(&alternatives::joined(&parsed, goal != Goal::Places)),
        false => build(&parsed),
    };
    Ok((parsed, regex.ok_or_else(|| refusal("it is too large".into()))?))
}

/// `None` if it is too large.
pub(super) fn build(parsed: &Hir) -> Option<Regex> {
    let limits = Regex::config()
        .nfa_size_limit(Some(MOST_STATE_BYTES))
        .hybrid_cache_capacity(MOST_STATE_BYTES);
    Regex::builder().configure(limits).build_from_hir(parsed).ok()
}

/// Such as `2}`, `2,}` or `2,5}`.
fn starts_with_count(text: &str) -> bool {
    let is_digit = |it: char| it.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    rest.len() < text.len()
        && rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_digit).starts_with('}')
}

/// In RE2 the short classes are ASCII, brackets have no set operations, and a brace that starts no
/// count is plain.
fn translate(pattern: &str) -> String {
    let (mut output, mut rest, mut in_brackets) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let second = rest[first.len_utf8()..].chars().next();
        let (length, replacement) = match (first, second) {
            ('\\', Some('d')) => (2, Some("[0-9]")),
            ('\\', Some('D')) => (2, Some("[^0-9]")),
            ('\\', Some('w')) => (2, Some("[[:word:]]")),
            ('\\', Some('W')) => (2, Some("[^[:word:]]")),
            ('\\', Some('s')) => (2, Some(r"[\t\n\f\r ]")),
            ('\\', Some('S')) => (2, Some(r"[^\t\n\f\r ]")),
            ('\\', Some('b')) => (2, Some(r"(?-u:\b)")),
            ('\\', Some('B')) => (2, Some(r"(?-u:\B)")),
            ('\\', Some('Q')) => {
                let (plain, after) = rest[2..].split_once(r"\E").unwrap_or((&rest[2..], ""));
                output.push_str(&regex::escape(plain));
                (rest.len() - after.len(), Some(""))
            }
            ('\\', Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => {
                (rest.find('}').map_or(2, |end| end + 1), None)
            }
            ('{', _) if !in_brackets && !starts_with_count(&rest[1..]) => (1, Some(r"\{")),
            ('-', Some('-')) if in_brackets => (2, Some(r"-\-")),
            ('\\', Some('<')) => (2, Some("<")),
            ('\\', Some('>')) => (2, Some(">")),
            ('\\', Some(escaped)) => (1 + escaped.len_utf8(), None),
            ('[', Some(':')) if in_brackets && rest.contains(":]") => {
                (rest.find(":]").map_or(1, |end| end + 2), None)
            }
            ('[' | '&' | '~', _) if in_brackets => {
                output.push('\\');
                (1, None)
            }
            ('[', _) => {
                in_brackets = true;
                let opening = 1 + usize::from(second == Some('^'));
                (opening + usize::from(rest[opening..].starts_with(']')), None)
            }
            _ => {
                in_brackets &= first != ']';
                (first.len_utf8(), None)
            }
        };
        output.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    output
}

/// What a match is replaced with.
pub(super) struct Replacement {
    /// Plain texts, each with the group that follows it.
    pub parts: Vec<(String, Option<usize>)>,
    pub last_group: usize,
}

/// For a pattern with so many `groups`, which are written as `\1`.
pub(super) fn replacement(written: &str, groups: usize) -> Result<Replacement> {
    let (mut parts, mut output, mut characters) = (Vec::new(), String::new(), written.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '\\' { characters.next() } else { None }) {
            (_, Some(digit))
                if let Some(group) = digit.to_digit(10).filter(|&it| (it as usize) < groups) =>
            {
                parts.push((std::mem::take(&mut output), Some(group as usize)))
            }
            (_, Some('\\')) => output.push('\\'),
            ('\\', _) => {
                return Err(Error::query(format!(
                    "in the replacement '{}', \\ must be followed by \\ or the number of a group",
                    excerpt(written)
                )));
            }
            (plain, _) => output.push(plain),
        }
    }
    parts.push((output, None));
    Ok(Replacement { last_group: parts.iter().filter_map(|it| it.1).max().unwrap_or(0), parts })
}
