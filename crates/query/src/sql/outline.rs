//! A statement's tokens, roughly and without copying any, for what must be known before it is parsed.

use std::borrow::Cow;
use std::ops::Range;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A word, a quoted text, a sign, a comment or some blanks.
pub(super) struct Piece<'a> {
    pub text: &'a str,
    /// Whether it is only blanks or a comment.
    pub is_blank: bool,
    /// What would end it, if the SQL ends first.
    pub lacks: Option<&'a str>,
}

impl Piece<'_> {
    /// Files that are joined have one at each seam.
    pub fn is_byte_order_mark(&self) -> bool {
        self.text.starts_with(BYTE_ORDER_MARK)
    }
}

/// All of `sql`, cut where the parser's tokenizer sees quotes and comments.
pub(super) fn scan(mut sql: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_of_name = |it: char| it.is_alphanumeric() || it == '_';
    std::iter::from_fn(move || {
        let (first, rest) = (sql.chars().next()?, sql);
        let while_it =
            |holds: &dyn Fn(char) -> bool| rest.find(|it| !holds(it)).unwrap_or(rest.len());
        let quoted = |quote: usize| {
            rest[quote..].find(&rest[..quote]).map(|at| at + 2 * quote).ok_or(&rest[..quote])
        };
        let length = match rest.as_bytes() {
            [b'-', b'-', ..] => rest.find(['\n', '\r']).map(|at| at + 1).ok_or("\n"),
            [b'/', b'/', ..] => Ok(2),
            [b'/', b'*', ..] => comment_length(rest).ok_or("*/"),
            [b'\'' | b'"' | b'`', ..] => quoted(1),
            [b'e' | b'E', b'\'', ..] => escaped_length(rest).ok_or("'"),
            [b'$', ..] => match rest[1..].find(|it| !is_of_name(it)) {
                Some(tag) if rest[1 + tag..].starts_with('$') => quoted(tag + 2),
                tag => Ok(tag.map_or(rest.len(), |tag| 1 + tag)),
            },
            [b'0'..=b'9' | b'.', ..] => Ok(while_it(&|it| is_of_name(it) || it == '.')),
            _ if is_of_name(first) => Ok(while_it(&|it| is_of_name(it) || it == '.' || it == '$')),
            _ if first.is_whitespace() => Ok(while_it(&char::is_whitespace)),
            _ => Ok(first.len_utf8()),
        };
        let text;
        (text, sql) = rest.split_at(length.unwrap_or(rest.len()));
        let is_comment = text.starts_with("--") || text.starts_with("/*");
        let is_blank = is_comment || first.is_whitespace() || first == BYTE_ORDER_MARK;
        Some(Piece { text, is_blank, lacks: length.err() })
    })
}

/// The words, quoted texts and other signs of `sql`. Blanks and comments are left out.
pub fn pieces(sql: &str) -> impl Iterator<Item = &str> {
    scan(sql).filter(|it| !it.is_blank).map(|it| it.text)
}

/// Where the statements of `sql` are, without the semicolons, blanks and comments between them.
///
/// ```
/// assert_eq!(Vec::from_iter(bitsift_query::statements("SELECT ';';; FROM t -- a;b")), [0..10, 13..19]);
/// ```
pub fn statements(sql: &str) -> impl Iterator<Item = Range<usize>> {
    // A comment with no end is left for the parser to refuse.
    let mut pieces =
        scan(sql).filter(|it| !it.is_blank || it.lacks == Some("*/")).map(|it| it.text);
    let start = |piece: &str| piece.as_ptr().addr() - sql.as_ptr().addr();
    std::iter::from_fn(move || {
        let first = pieces.find(|&it| it != ";")?;
        let last = pieces.by_ref().take_while(|&it| it != ";").last().unwrap_or(first);
        Some(start(first)..start(last) + last.len())
    })
}

/// A comment ends at a carriage return too, as in DuckDB and Postgres. The tokenizer knows only the line feed.
pub(super) fn with_comments_ended(sql: &str) -> Cow<'_, str> {
    if !sql.match_indices('\r').any(|(at, _)| !sql[at + 1..].starts_with('\n')) {
        return sql.into();
    }
    let ended = scan(sql).flat_map(|piece| match piece.text.strip_suffix('\r') {
        Some(comment) if comment.starts_with("--") => [comment, "\n"],
        _ => [piece.text, ""],
    });
    ended.collect::<String>().into()
}

/// That of the comment which `text` starts with, and which may have others inside.
fn comment_length(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

/// That of the `E'text'` which `text` starts with, in which a backslash escapes.
fn escaped_length(text: &str) -> Option<usize> {
    let mut at = 2;
    loop {
        at += match text.as_bytes().get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => 2,
            [b'\'', ..] => return Some(at + 1),
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    use sqlparser::tokenizer::{Token, Tokenizer};

    use super::super::Script;
    use super::super::dialect::Dialect;
    use super::*;

    #[test]
    fn statements_end_where_the_tokenizer_sees_semicolons() {
        const PARTS: [&str; 22] = [
            ";", ";", " ", "\n", "\r", "'", "'", "\"", "`", " E'", "\\", "$", "$$", "$t$", "$1 ",
            " a", " a$", " 1 ", "--", "/*", "*/", " ü",
        ];
        let tokens = |sql: &str| {
            let mut tokens = Tokenizer::new(&Dialect, &with_comments_ended(sql)).tokenize().ok()?;
            tokens.retain(|it| !matches!(it, Token::Whitespace(_)));
            Some(tokens)
        };
        let (mut random, mut compared) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let sql: String =
                (0..random.usize(..12)).map(|_| PARTS[random.usize(..PARTS.len())]).collect();
            let Some(all) = tokens(&sql) else { continue };
            let expected = all.split(|it| *it == Token::SemiColon).filter(|it| !it.is_empty());
            let expected = Vec::from_iter(expected.map(|it| Some(it.to_vec())));
            assert_eq!(
                Vec::from_iter(statements(&sql).map(|it| tokens(&sql[it]))),
                expected,
                "{sql:?}"
            );
            let mut script = Script::default();
            let mut split =
                Vec::from_iter(sql.split_inclusive('\n').flat_map(|line| script.push(line)));
            split.extend(script.finish());
            assert_eq!(Vec::from_iter(split.iter().map(|it| tokens(it))), expected, "{sql:?}");
            compared += 1;
        }
        assert!(compared > 10_000);
    }
}
