//! Takes an `INSERT` apart, so that `executemany` can repeat its `VALUES`.

use bitsift_table::pieces;
use pyo3::prelude::*;

/// For an `INSERT` of `VALUES` that read no table: its text up to their rows, and the rows' texts
/// and placeholders by turns.
#[pyfunction]
pub fn insert_parts(sql: &str) -> Option<(&str, Vec<&str>)> {
    let all = Vec::from_iter(pieces(sql));
    let all = all.strip_suffix(&[";"]).unwrap_or(&all);
    let is = |piece: &str, word: &str| piece.eq_ignore_ascii_case(word);
    let is_placeholder = |piece: &str| piece == "?" || piece.rfind('$') == Some(0);
    let start = |piece: &str| piece.as_ptr().addr() - sql.as_ptr().addr();
    let end = |piece: &str| start(piece) + piece.len();
    let (head, rows) = all.split_at(all.iter().position(|it| is(it, "VALUES"))? + 1);
    if !is(head[0], "INSERT")
        || head.iter().any(|it| is_placeholder(it))
        || all.iter().any(|it| is(it, "SELECT") || is(it, "FROM"))
    {
        return None;
    }
    let (mut parts, mut from, mut depth) = (Vec::new(), start(rows.first()?), 0_usize);
    for &piece in rows {
        match piece {
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            _ if depth == 0 && piece != "," => return None,
            "?" if sql[end(piece)..].starts_with(|it: char| it.is_ascii_digit()) => return None,
            _ if is_placeholder(piece) => {
                parts.extend([&sql[from..start(piece)], piece]);
                from = end(piece);
            }
            _ => {}
        }
    }
    let last = rows.last().filter(|&&it| it == ")" && depth == 0)?;
    parts.push(&sql[from..end(last)]);
    Some((&sql[..start(rows[0])], parts))
}
