//! Points at a fault in the text of a query.

use unicode_width::UnicodeWidthStr;

/// A line is shown with at most so many characters before the start of the place, and from it on.
const REACH: usize = 60;

/// A stretch of SQL text, measured in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Its line, from 1.
    pub line: u64,
    /// Its start in that line, from 1.
    pub column: u64,
    /// Its number of characters.
    pub length: u64,
}

impl Place {
    /// Two lines: its line of `sql`, and carets under it. There are none if `sql` has no such place.
    pub(crate) fn underline(self, sql: &str) -> Option<String> {
        let from_zero = |number: u64| usize::try_from(number.checked_sub(1)?).ok();
        let sql = bitsift_io::remote::hide_secrets(sql);
        let line = sql.lines().nth(from_zero(self.line)?)?;
        let (start, end) = (from_zero(self.column)?, line.chars().count());
        // A place may be just after the last character, where something is missing.
        if start > end {
            return None;
        }
        let shown = |from: usize, to: usize| printable(line.chars().take(to).skip(from));
        let cut = |is_cut: bool| if is_cut { "..." } else { "" };
        let before = format!(
            "LINE {}: {}{}",
            self.line,
            cut(start > REACH),
            shown(start.saturating_sub(REACH), start)
        );
        let after = shown(start, start + REACH) + cut(end > start + REACH);
        let marked = shown(start, start + self.length.min(REACH as u64) as usize);
        let (indent, carets) = (" ".repeat(before.width()), "^".repeat(marked.width().max(1)));
        Some(format!("{before}{after}\n{indent}{carets}"))
    }
}

/// A tab becomes a space, and any other control character its escape.
fn printable(characters: impl Iterator<Item = char>) -> String {
    let mut shown = String::new();
    for character in characters {
        match character {
            '\t' => shown.push(' '),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn underline(sql: &str, line: u64, column: u64, length: u64) -> Vec<String> {
        let shown = Place { line, column, length }.underline(sql).unwrap_or_default();
        shown.lines().map(String::from).collect()
    }

    #[test]
    fn carets_stand_under_the_place() {
        let sql = "SELECT a\r\n\tFROM nowhere\r\nWHERE b";
        assert_eq!(underline(sql, 2, 7, 7), ["LINE 2:  FROM nowhere", "              ^^^^^^^"]);
        assert_eq!(underline(sql, 3, 7, 99), ["LINE 3: WHERE b", "              ^"]);
        assert_eq!(underline(sql, 3, 8, 0), ["LINE 3: WHERE b", "               ^"]);
    }

    #[test]
    fn wide_and_control_characters_do_not_shift_the_carets() {
        assert_eq!(underline("'東京' 名", 1, 6, 1), ["LINE 1: '東京' 名", "               ^^"]);
        assert_eq!(underline("\x1b[m x", 1, 5, 1), [r"LINE 1: \u{1b}[m x", "                 ^"]);
    }

    #[test]
    fn a_long_line_is_cut_around_the_place() {
        let sql = format!("{}bad{}", "é".repeat(5000), "z".repeat(5000));
        let line = format!("LINE 1: ...{}bad{}...", "é".repeat(60), "z".repeat(57));
        assert_eq!(underline(&sql, 1, 5001, 3), [line, " ".repeat(71) + "^^^"]);
    }

    #[test]
    fn a_place_outside_the_text_is_not_shown() {
        for (line, column) in [(0, 1), (1, 0), (2, 1), (1, 5), (u64::MAX, 1), (1, u64::MAX)] {
            assert_eq!(underline("abc", line, column, u64::MAX), [""; 0]);
        }
    }
}
