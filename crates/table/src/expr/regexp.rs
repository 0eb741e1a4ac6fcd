//! Regular expressions, in the syntax of RE2 as DuckDB's are.

use regex::{Regex, RegexBuilder};

use super::row_function::RowFunction;
use super::{Call, Expr};
use crate::data::DataType;
use crate::error::excerpt;
use crate::{Error, Result};

const TEXT: DataType = DataType::Text;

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
                let found = regex.captures(cells[0].text()).and_then(|groups| groups.get(group));
                output.extend(found.map_or("", |found| found.as_str()).as_bytes());
            });
            extract.of(TEXT, arguments)?
        }
        "regexp_replace" => {
            let (arguments, regex) = (call.typed(&[TEXT; 4], 1)?, compile(call, 3)?);
            let (most, new) =
                (usize::from(!call.quoted(3)?.contains('g')), replacement(call.quoted(2)?));
            let replace = RowFunction::spelled(call.name, move |cells, output| {
                output.extend(regex.replacen(cells[0].text(), most, &new).as_bytes())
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
        return Err(Error::Query(format!("there is no regular expression option {unknown:?}")));
    }
    let mut pattern =
        if options.contains('l') { regex::escape(written) } else { translate(written) };
    if call.name == "regexp_full_match" {
        pattern = format!(r"\A(?:{pattern})\z");
    }
    let mut builder = RegexBuilder::new(&pattern);
    builder.case_insensitive(options.rfind('i') > options.rfind('c'));
    builder.dot_matches_new_line(options.rfind('s') > options.rfind(['m', 'n', 'p']));
    builder.build().map_err(|fault| {
        let (written, fault) = (excerpt(written), fault.to_string());
        let fault = fault.rsplit("error: ").next().unwrap_or_default();
        Error::Query(format!("'{written}' is no regular expression: {fault}"))
    })
}

/// In RE2 the short classes are ASCII, and brackets have no set operations.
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

/// From RE2's `\1` to the library's `${1}`.
fn replacement(written: &str) -> String {
    let (mut output, mut characters) = (String::new(), written.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '\\' { characters.next() } else { None }) {
            (_, Some(group @ '0'..='9')) => output.extend(['$', '{', group, '}']),
            ('$', _) | (_, Some('$')) => output.push_str("$$"),
            (plain, None) | (_, Some(plain)) => output.push(plain),
        }
    }
    output
}
