//! A statement's tokens, roughly and without copying any, for what must be known before it is parsed.

/// The words, quoted texts and other signs of `sql`. Blanks and comments are left out.
pub fn pieces(mut sql: &str) -> impl Iterator<Item = &str> {
    let is_of_word = |it: char| it.is_alphanumeric() || it == '_' || it == '.';
    std::iter::from_fn(move || {
        loop {
            sql = sql.trim_start();
            let through =
                |end: &str| sql[end.len()..].find(end).map_or(sql.len(), |at| at + 2 * end.len());
            let length = match sql.as_bytes() {
                [] => return None,
                [b'-', b'-', ..] => {
                    sql = sql.split_once('\n').unwrap_or_default().1;
                    continue;
                }
                [b'/', b'*', ..] => {
                    sql = after_comment(sql);
                    continue;
                }
                [b'\'' | b'"', ..] => through(&sql[..1]),
                [b'e' | b'E', b'\'', ..] => 2 + escaped_length(&sql[2..]).unwrap_or(sql.len() - 2),
                [b'$', b'$', ..] => through("$$"),
                _ => sql
                    .find(|it| !is_of_word(it))
                    .unwrap_or(sql.len())
                    .max(sql.ceil_char_boundary(1)),
            };
            let piece;
            (piece, sql) = sql.split_at(length);
            return Some(piece);
        }
    })
}

/// What follows the comment that `text` starts with, which may have others inside.
fn after_comment(text: &str) -> &str {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text.as_bytes().get(at..at + 2) {
            Some(b"/*") => (at + 2, depth + 1),
            Some(b"*/") => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    &text[at..]
}

/// The length of the rest of an `E'text'`, in which a backslash escapes, if it ends in `text`.
pub(super) fn escaped_length(text: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match text.as_bytes().get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => 2,
            [b'\'', ..] => return Some(at + 1),
            _ => 1,
        };
    }
}
