//! Where a chunk of JSON Lines, or of a JSON array, can end.

use bitsift_value::json::DEEPEST;

use super::MOST_COLUMNS;

/// So many of the last lines are tried as the start of a row.
const LINES_TRIED: usize = 4;

/// Where the last whole object ends, in a text that starts outside any. A row that is already past a
/// limit ends at once, so that it is refused before all of it is read.
pub(super) fn last_end(text: &[u8]) -> Option<usize> {
    // No value has `}`, a line end and `{` in a row, so JSON Lines need no scan.
    let parts_rows = |&at: &usize| {
        text.get(at + 1) == Some(&b'{') && text[..at].trim_ascii_end().ends_with(b"}")
    };
    let line_end = memchr::memrchr_iter(b'\n', text).take(LINES_TRIED).find(parts_rows);
    line_end.or_else(|| last_closing_brace(text)).or_else(|| is_endless(text))
}

fn last_closing_brace(text: &[u8]) -> Option<usize> {
    let (mut depth, mut is_quoted, mut end) = (0usize, false, None);
    for at in memchr::memchr3_iter(b'"', b'{', b'}', text) {
        match text[at] {
            b'"' => {
                is_quoted ^= text[..at].iter().rev().take_while(|&&it| it == b'\\').count() % 2 == 0
            }
            _ if is_quoted => {}
            b'{' => depth += 1,
            _ => {
                depth = depth.saturating_sub(1);
                end = if depth == 0 { Some(at + 1) } else { end };
            }
        }
    }
    end
}

/// Where an unfinished row has too many names or levels.
fn is_endless(text: &[u8]) -> Option<usize> {
    let (mut depth, mut row_depth, mut names) = (0usize, None, 0);
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = text.iter().position(|&byte| {
        match byte {
            b'"' => is_quoted ^= !is_escaped,
            _ if is_quoted => {}
            b'{' | b'[' => {
                depth += 1;
                row_depth = row_depth.or((byte == b'{').then_some(depth));
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b':' => names += usize::from(Some(depth) == row_depth),
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
        depth > row_depth.unwrap_or(0) + DEEPEST || names > MOST_COLUMNS
    });
    end.map(|at| at + 1)
}
