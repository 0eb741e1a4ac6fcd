//! Cells of text, drawn in a box.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::terminal::escape;

/// What a column takes beside its text: a blank at each side, and a line.
pub const MARGIN: usize = 3;
/// Ends a line of a cell that goes on in the next.
const GOES_ON: char = '»';

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
}

impl Tone {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Tone::Plain => text.into(),
            Tone::Strong => format!("\x1b[1m{text}\x1b[0m").into(),
            Tone::Faint => format!("\x1b[2m{text}\x1b[0m").into(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Cell {
    /// Escaped.
    pub text: String,
    pub tone: Tone,
    /// Whether a part of it would read as another value, as that of a number or a date does.
    pub is_rigid: bool,
}

impl Cell {
    pub fn new(text: &str, tone: Tone) -> Cell {
        Cell { text: escape(text), tone, is_rigid: false }
    }

    pub fn width(&self) -> usize {
        width(&self.text)
    }

    /// Ends it with an ellipsis, if it is wider than `room`.
    pub fn shorten(&mut self, room: usize) {
        if fitting(&self.text, room).len() < self.text.len() {
            self.text = format!("{}…", start(&self.text, room - 1));
        }
    }

    fn lines(&self, room: usize) -> Vec<Cow<'_, str>> {
        let (mut lines, mut rest) = (Vec::new(), self.text.as_str());
        while fitting(rest, room).len() < rest.len() {
            let line = start(rest, room - 1);
            let blank = line.rfind(' ').filter(|&at| at >= line.len() / 2);
            let length = blank.map_or(line.len(), |at| at + 1).max(rest.ceil_char_boundary(1));
            lines.push(format!("{}{GOES_ON}", &rest[..length]).into());
            rest = &rest[length..];
        }
        lines.push(rest.into());
        lines
    }
}

#[derive(Clone, Copy)]
pub struct Column {
    pub width: usize,
    pub is_right: bool,
}

/// A cell that is wider than its column takes several lines.
pub struct Grid<'a> {
    pub columns: &'a [Column],
    pub has_tones: bool,
}

impl Grid<'_> {
    pub fn draw(
        &self,
        headings: &[Cell],
        rows: &[Vec<Cell>],
        output: &mut dyn Write,
    ) -> io::Result<()> {
        self.rule(["┌", "─", "┬", "┐"], output)?;
        self.row(headings, output)?;
        self.rule(["╞", "═", "╪", "╡"], output)?;
        rows.iter().try_for_each(|row| self.row(row, output))?;
        self.rule(["└", "─", "┴", "┘"], output)
    }

    fn rule(
        &self,
        [left, line, cross, right]: [&str; 4],
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let parts = Vec::from_iter(self.columns.iter().map(|it| line.repeat(it.width + 2)));
        writeln!(output, "{left}{}{right}", parts.join(cross))
    }

    fn row(&self, cells: &[Cell], output: &mut dyn Write) -> io::Result<()> {
        let cells = Vec::from_iter(
            cells.iter().zip(self.columns).map(|(cell, it)| (cell.lines(it.width), cell.tone, it)),
        );
        for line in 0..cells.iter().map(|it| it.0.len()).max().unwrap_or(0) {
            let mut drawn = String::new();
            for (lines, tone, column) in &cells {
                let text = lines.get(line).map_or("", |it| it);
                let blanks = " ".repeat(column.width.saturating_sub(width(text)));
                let text = if self.has_tones { tone.apply(text) } else { text.into() };
                let [first, second]: [&str; 2] =
                    if column.is_right { [&blanks, &text] } else { [&text, &blanks] };
                drawn.extend([if drawn.is_empty() { "│ " } else { "┆ " }, first, second, " "]);
            }
            writeln!(output, "{drawn}│")?;
        }
        Ok(())
    }
}

/// Draws `rows` whole under `headings`, each of which says whether its column aligns to the right.
pub fn grid(headings: &[(&str, bool)], rows: impl Iterator<Item = Vec<String>>) -> String {
    let plain = |text: &str| Cell::new(text, Tone::Plain);
    let names = Vec::from_iter(headings.iter().map(|it| plain(it.0)));
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|it| plain(it)))));
    let column = |(at, &(_, is_right)): (usize, &(&str, bool))| {
        let widths = rows.iter().chain([&names]).map(|row| row[at].width());
        Column { width: widths.fold(1, usize::max), is_right }
    };
    let (columns, mut drawn) =
        (Vec::from_iter(headings.iter().enumerate().map(column)), Vec::new());
    Grid { columns: &columns, has_tones: false }
        .draw(&names, &rows, &mut drawn)
        .expect("memory takes any bytes");
    String::from_utf8_lossy(drawn.trim_ascii_end()).into_owned()
}

/// The places that `text` takes on a terminal.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(str::width).sum() }
}

/// The longest start of `text` that fits `room`. A letter keeps its accents.
fn fitting(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let mut taken = 0;
    let beyond = text.grapheme_indices(true).find(|(_, letter)| {
        taken += letter.width();
        taken > room
    });
    &text[..beyond.map_or(text.len(), |(at, _)| at)]
}

/// The same, but ending before a number in the text rather than inside it.
fn start(text: &str, room: usize) -> &str {
    let (start, rest) = text.split_at(fitting(text, room).len());
    let mut after = rest.trim_start_matches(['.', ',', 'e', '+', '-']).chars();
    let before = start.trim_end_matches(|it: char| it.is_ascii_digit() || ".,+-".contains(it));
    let is_inside = after.next().is_some_and(|it| it.is_ascii_digit());
    if is_inside && !before.is_empty() { before } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_between_letters_and_outside_numbers() {
        let shortened = |text, room| {
            let mut cell = Cell::new(text, Tone::Plain);
            cell.shorten(room);
            cell.text
        };
        assert_eq!(shortened("[1, 23456, 7]", 8), "[1, …");
        assert_eq!(shortened("paid 12.50 today", 8), "paid …");
        assert_eq!(shortened("paid 12 today", 8), "paid 12…");
        assert_eq!(shortened("東京都庁", 6), "東京…");
        assert_eq!(shortened("e\u{301}e\u{301}e\u{301}", 2), "e\u{301}…");
        assert_eq!(shortened("e\u{301}e\u{301}", 2), "e\u{301}e\u{301}");
    }
}
