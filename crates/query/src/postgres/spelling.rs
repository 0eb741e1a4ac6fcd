//! Names and sizes as PostgreSQL writes them.

use crate::sql::quote_name;

/// The words that PostgreSQL takes as a name only in quotes.
pub(super) const RESERVED: &str = "all analyse analyze and any array as asc asymmetric both case \
    cast check collate column constraint create current_catalog current_date current_role \
    current_time current_timestamp current_user default deferrable desc distinct do else end except \
    false fetch for foreign from grant group having in initially intersect into lateral leading \
    limit localtime localtimestamp not null offset on only or order placing primary references \
    returning select session_user some symmetric table then to trailing true union unique user \
    using variadic when where window with";

pub(super) fn quote_ident(name: &str) -> String {
    let is_plain = name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    match is_plain && !RESERVED.split(' ').any(|it| it == name) {
        true => quote_name(name),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// The parts of a name such as `public."My table"`. Those without quotes come in lower case.
pub(super) fn parse_ident(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut rest) = (Vec::new(), text.trim());
    loop {
        let mut part = String::new();
        if !rest.starts_with('"') {
            let is_of_word = |it: char| it.is_alphanumeric() || it == '_' || it == '$';
            let (word, after) =
                rest.split_at(rest.find(|it| !is_of_word(it)).unwrap_or(rest.len()));
            (part, rest) = (word.to_ascii_lowercase(), after);
        } else {
            while let Some(inside) = rest.strip_prefix('"') {
                let (piece, after) = inside.split_once('"')?;
                part.extend([piece, if after.starts_with('"') { "\"" } else { "" }]);
                rest = after;
            }
        }
        parts.push(Some(part).filter(|it| !it.is_empty())?);
        if rest.is_empty() {
            return Some(parts);
        }
        rest = rest.trim_start().strip_prefix('.')?.trim_start();
    }
}

/// In the largest unit of which it is at least ten.
pub(super) fn pretty_size(bytes: i128) -> String {
    let units = ["bytes", "kB", "MB", "GB", "TB", "PB"];
    let rounded = |at: usize| (bytes.abs() + (1 << (10 * at)) / 2) >> (10 * at);
    let at = (0..5).find(|&at| rounded(at) < 10 << 10).unwrap_or(5);
    format!("{} {}", bytes.signum() * rounded(at), units[at])
}
