//! `to_char`, `to_date` and `to_timestamp`, as the `strftime` or `strptime` that does the same.

use bitsift_value::{DataType, Error, Result, excerpt};

use crate::expr::cast::cast;
use crate::expr::{self, Call, Expr};

/// One that starts another comes after it. Those of digits match in any letter case.
const PATTERNS: &[(&str, &str)] = &[
    ("YYYY", "%Y"),
    ("IYYY", "%G"),
    ("YY", "%y"),
    ("FMMonth", "%B"),
    ("FMDay", "%A"),
    ("FMMM", "%-m"),
    ("FMDD", "%-d"),
    ("Mon", "%b"),
    ("Dy", "%a"),
    ("MM", "%m"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("IW", "%V"),
    ("ID", "%u"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("MS", "%g"),
    ("US", "%f"),
    ("AM", "%p"),
    ("PM", "%p"),
];

/// These start as one of the patterns does, and mean something else.
const OTHERS: &[&str] = &["month", "ssss", "fmddd", "iddd"];

pub(super) fn write(call: &Call) -> Result<Expr> {
    let [moment, _] = call.exactly("a date or timestamp, and a pattern")?;
    if !moment.data_type.is_moment() && !moment.is_null() {
        return Err(Error::unsupported(format!("to_char of a {}", moment.data_type))
            .with_help("printf and format write numbers"));
    }
    expr::call("strftime", vec![moment, Expr::text(&format_of(call)?)])
}

pub(super) fn read(call: &Call, to: DataType) -> Result<Expr> {
    let ([text, _], format) = (call.exactly("a text and a pattern")?, format_of(call)?);
    if format.contains("%y") {
        // The two disagree on its century.
        return Err(Error::unsupported(format!("the pattern YY of {}", call.name)));
    }
    cast(expr::call("strptime", vec![text, Expr::text(&format)])?, to)
}

/// What the pattern that is the second argument stands for.
fn format_of(call: &Call) -> Result<String> {
    if call.arguments[1].is_null() {
        return Err(call.misuse("a pattern that is not NULL"));
    }
    let (mut format, mut rest) = (String::new(), call.quoted(1)?);
    while let Some(next) = rest.chars().next() {
        let starts =
            |word: &str| rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        let found = PATTERNS.iter().find(|(word, field)| {
            match field.ends_with(['a', 'A', 'b', 'B', 'p']) {
                true => rest.starts_with(word),
                false => starts(word),
            }
        });
        let plain;
        (plain, rest) = match found {
            Some((word, field)) if !OTHERS.iter().any(|it| starts(it)) => {
                format += field;
                ("", &rest[word.len()..])
            }
            _ if next == '"' => rest[1..].split_once('"').unwrap_or((&rest[1..], "")),
            _ if next.is_ascii_alphabetic() || next == '\\' => {
                let error =
                    Error::unsupported(format!("the pattern '{}' of {}", excerpt(rest), call.name));
                return Err(error.with_help("strftime and strptime have more"));
            }
            _ => rest.split_at(next.len_utf8()),
        };
        format += &plain.replace('%', "%%");
    }
    Ok(format)
}
