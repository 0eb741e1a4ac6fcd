//! Regular expressions, in the syntax of RE2 as DuckDB's are.

use bitsift_value::{DataType, Error, Result, excerpt};
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;

use super::row_function::RowFunction;
use super::{Call, Expr, alternatives};

const TEXT: DataType = DataType::Text;
/// A shorter one has too few alternatives for their number to matter.
const LONG_PATTERN: usize = 1000;
/// For the states of one pattern's automaton, which are made as texts reach them. With fewer, a
/// pattern of many alternatives falls back on a search that tries them all at every byte.
pub(super) const MOST_STATE_BYTES: usize = 64 << 20;

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    Ok(Some(match call.name {
        "regexp_matches" | "regexp_full_match" => {
            let (arguments, regex) = (call.typed(&[TEXT; 3], 1)?, compile(call, 2)?);
            RowFunction::keyed(call.name, move |it| Ok(Some(regex.is_match(it[0].text()).into())))
                .of(DataType::Boolean, arguments)?
        }
        "regexp_extract" => {
            let arguments = call.typed(&[TEXT, TEXT, DataType::BigInt, TEXT], 2)?;
            let regex = compile(call, 3)?;
            let extract = RowFunction::spelled(call.name, move |cells, output| {
                let group = cells.get(2).map_or(0, |group| group.key()) as usize;
                let (text, mut groups) = (cells[0].text(), regex.create_captures());
                regex.captures(text, &mut groups);
                output.extend(groups.get_group(group).map_or("", |found| &text[found]).as_bytes());
            });
            extract.of(TEXT, arguments)?
        }
        "regexp_replace" => {
            let (arguments, regex) = (call.typed(&[TEXT; 4], 1)?, compile(call, 3)?);
            let most = if call.quoted(3)?.contains('g') { usize::MAX } else { 1 };
            let new = replacement(call.quoted(2)?, regex.captures_len())?;
            let replace = RowFunction::spelled(call.name, move |cells, output| {
                let (text, mut done) = (cells[0].bytes(), 0);
                for groups in regex.captures_iter(text).take(most) {
                    let Some(found) = groups.get_match() else { break };
                    output.extend(&text[std::mem::replace(&mut done, found.end())..found.start()]);
                    groups.interpolate_bytes_into(text, new.as_bytes(), output);
                }
                output.extend(&text[done..])
            });
            replace.of(TEXT, arguments)?
        }
        _ => return Ok(None),
    }))
}

/// The second argument, under the options at `options_at`.
fn compile(call: &Call, options_at: usize) -> Result<Regex> {
    let (written, options) = (call.quoted(1)?, call.quoted(options_at)?);
    if let Some(unknown) = options.chars().find(|&option| !"cilmnpsg".contains(option)) {
        return Err(Error::query(format!("there is no regular expression option {unknown:?}")));
    }
    let mut pattern =
        if options.contains('l') { regex::escape(written) } else { translate(written) };
    if call.name == "regexp_full_match" {
        pattern = format!(r"\A(?:{pattern})\z");
    }
    let ignores_case = options.rfind('i') > options.rfind('c');
    let dot_is_any = options.rfind('s') > options.rfind(['m', 'n', 'p']);
    let mut parser = ParserBuilder::new();
    parser.octal(true).case_insensitive(ignores_case).dot_matches_new_line(dot_is_any);
    let refusal = |fault: String| {
        let fault = fault.rsplit("error: ").next().unwrap_or_default();
        Error::query(format!("'{}' is no regular expression: {fault}", excerpt(written)))
    };
    let mut parsed = parser.build().parse(&pattern).map_err(|fault| refusal(fault.to_string()))?;
    if pattern.len() > LONG_PATTERN {
        parsed = alternatives::joined(&parsed, call.name.contains("match"));
    }
    let limits = Regex::config()
        .nfa_size_limit(Some(MOST_STATE_BYTES))
        .hybrid_cache_capacity(MOST_STATE_BYTES);
    Regex::builder()
        .configure(limits)
        .build_from_hir(&parsed)
        .map_err(|_| refusal("it is too large".into()))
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

/// From RE2's `\1` to the library's `${1}`, for a pattern with so many `groups`.
fn replacement(written: &str, groups: usize) -> Result<String> {
    let (mut output, mut characters) = (String::new(), written.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '\\' { characters.next() } else { None }) {
            (_, Some(group)) if group.to_digit(10).is_some_and(|it| (it as usize) < groups) => {
                output.extend(['$', '{', group, '}'])
            }
            (_, Some('\\')) => output.push('\\'),
            ('\\', _) => {
                return Err(Error::query(format!(
                    "in the replacement '{}', \\ must be followed by \\ or the number of a group",
                    excerpt(written)
                )));
            }
            ('$', _) => output.push_str("$$"),
            (plain, _) => output.push(plain),
        }
    }
    Ok(output)
}
