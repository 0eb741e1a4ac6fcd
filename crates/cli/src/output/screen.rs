//! Results on a terminal, within its width.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use bitsift_table::{Answer, Batch, DataType, Field, Value};
use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use terminal_size::{Height, Width, terminal_size_of};
use unicode_segmentation::UnicodeSegmentation;

use super::grid::{Cell, Column, Grid, MARGIN, Tone, width};
use super::table::PAGE_ROWS;
use crate::report::counted;
use crate::terminal::escape;

/// The most rows that are shown from each end. A result of twice as many is shown whole.
const END_ROWS: usize = 20;
/// The lines that are no rows: the box, the sizes, and the prompts before and after.
const OTHER_LINES: usize = 9;
/// A heading, or a text that is wrapped, is not made narrower than this to let more columns in.
const READABLE_WIDTH: usize = 24;
/// A page of whole rows ends once it has so much text.
const PAGE_BYTES: usize = 4 << 20;
/// How long rows are counted before the count so far is shown.
const PATIENCE: Duration = Duration::from_millis(300);

/// How much of a result a terminal shows.
#[derive(Clone, Copy)]
pub enum Extent {
    /// Its ends, and the columns that fit. `hint` tells how to see the rest.
    Fitted {
        hint: &'static str,
    },
    Whole,
}

pub struct Screen {
    width: usize,
    height: usize,
    has_tones: bool,
}

impl Screen {
    /// As it is now, since a window can be resized.
    pub fn of_standard_output() -> Screen {
        let (Width(width), Height(height)) =
            terminal_size_of(io::stdout()).unwrap_or((Width(80), Height(24)));
        let has_tones = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
            && std::env::var_os("TERM").is_some_and(|it| it != "dumb");
        Screen { width: usize::from(width).max(20), height: height.into(), has_tones }
    }

    pub fn show(&self, answer: Answer, extent: Extent, output: &mut dyn Write) -> Result<()> {
        if answer.is_report() {
            for batch in answer {
                let batch = batch?;
                for row in 0..batch.rows() {
                    writeln!(output, "{}", escape(&batch.value(row, 0).to_string()))?;
                }
            }
            return Ok(());
        }
        // Taken first, so that a time in a zone is still known as a time.
        let fields = answer.fields().to_vec();
        let (answer, output) = (answer.with_local_times()?, &mut Interruptible(output));
        let shown = match extent {
            Extent::Fitted { hint } => self.show_ends(answer, &fields, hint, output),
            Extent::Whole => self.show_whole(answer, &fields, output),
        };
        if shown.is_err() {
            bitsift_io::check_interrupt()?;
        }
        shown
    }

    fn show_ends(
        &self,
        answer: Answer,
        fields: &[Field],
        hint: &str,
        output: &mut dyn Write,
    ) -> Result<()> {
        // No column further than this from both sides can be shown.
        let reach = self.width / (1 + MARGIN) + 1;
        let near = Vec::from_iter(
            (0..fields.len()).filter(|at| reach > *at.min(&(fields.len() - 1 - at))),
        );
        // Enough for a line of letters with many accents.
        let most_bytes = 32 * self.width;
        let (mut rows, count) = ends(answer, |batch, row| {
            near.iter().map(|&at| cell(batch.value(row, at), &fields[at], most_bytes)).collect()
        })?;
        let is_long = count > rows.len() as u64;
        let end_rows = (self.height.saturating_sub(OTHER_LINES) / 2).clamp(5, END_ROWS);
        if is_long {
            rows.drain(end_rows..rows.len() - end_rows);
        }
        let shown_rows = rows.len() as u64;
        let mut page = Page::new(near.iter().map(|&at| &fields[at]), rows);
        let mut needs = page.needs((self.width / 5).clamp(12, 20));

        let (left, right) = sides(&needs, self.width);
        let shown_columns = left + right;
        if shown_columns < needs.len() {
            let (gap, mark) = (left..needs.len() - right, Cell::new("…", Tone::Faint));
            for row in page.rows.iter_mut().chain([&mut page.headings]) {
                row.splice(gap.clone(), [mark.clone()]);
            }
            needs.splice(gap, [Need { rigid: 1, least: 1, whole: 1, is_right: false }]);
        }
        let columns = share(&needs, self.width);
        let mut is_cut = is_long || shown_columns < fields.len();
        for row in page.rows.iter_mut().chain([&mut page.headings]) {
            for (cell, column) in row.iter_mut().zip(&columns) {
                is_cut |= cell.width() > column.width;
                cell.shorten(column.width);
            }
        }
        if is_long {
            page.rows.insert(end_rows, vec![Cell::new("⋮", Tone::Faint); columns.len()]);
        }
        self.draw(&columns, &page.headings, &page.rows, output)?;

        let size = |all: u64, shown: u64, noun| match shown < all {
            true => format!("{} ({shown} shown)", counted(all, noun)),
            false => counted(all, noun),
        };
        let rows = size(count, shown_rows, "row") + ",";
        let columns = size(fields.len() as u64, shown_columns as u64, "column");
        match is_cut {
            true => self.footer(&[&rows, &(columns + "."), hint], output),
            false if is_plain_to_see(count) => Ok(()),
            false => self.footer(&[&rows, &columns], output),
        }
    }

    fn show_whole(&self, answer: Answer, fields: &[Field], output: &mut dyn Write) -> Result<()> {
        let (mut rows, mut bytes, mut done) = (Vec::new(), 0, 0);
        for batch in answer {
            let batch = batch?;
            for row in 0..batch.rows() {
                if rows.len() == PAGE_ROWS || bytes > PAGE_BYTES {
                    let page = Page::new(fields.iter(), std::mem::take(&mut rows));
                    (done, bytes) = (done + self.show_page(page, done, output)?, 0);
                }
                let values = batch.row(row).zip(fields);
                let cells = Vec::from_iter(values.map(|(it, field)| cell(it, field, usize::MAX)));
                bytes += cells.iter().map(|it| size_of::<Cell>() + it.text.len()).sum::<usize>();
                rows.push(cells);
            }
        }
        done += self.show_page(Page::new(fields.iter(), rows), done, output)?;
        if is_plain_to_see(done) {
            return Ok(());
        }
        let (rows, columns) = (counted(done, "row") + ",", counted(fields.len() as u64, "column"));
        self.footer(&[&rows, &columns], output)
    }

    /// Wraps long texts. If the columns still do not fit, each row gets a box, with a line for each
    /// column. Returns the number of rows.
    fn show_page(&self, page: Page, rows_before: u64, output: &mut dyn Write) -> Result<u64> {
        let (needs, count) = (page.needs(READABLE_WIDTH), page.rows.len() as u64);
        if sides(&needs, self.width) == (needs.len(), 0) {
            self.draw(&share(&needs, self.width), &page.headings, &page.rows, output)?;
            return Ok(count);
        }
        let title = |row: u64| Cell::new(&format!("row {}", HumanCount(row)), Tone::Strong);
        let names =
            page.headings.iter().chain([&title(rows_before + count)]).map(Cell::width).max();
        let widest = |of: fn(&Need) -> usize| needs.iter().map(of).fold(1, usize::max);
        let values = page.rows.iter().flatten().map(Cell::width).fold(1, usize::max);
        let sides = [(1, names.unwrap_or(1)), (widest(|it| it.rigid), values)];
        let need = |(rigid, whole)| Need { rigid, least: rigid, whole, is_right: false };
        let columns = share(&sides.map(need), self.width);
        let rows = if count == 0 { vec![vec![Cell::default(); needs.len()]] } else { page.rows };
        for (row, number) in rows.into_iter().zip(rows_before + 1..) {
            let line = |(name, mut value): (&Cell, Cell)| {
                if value.is_rigid {
                    value.text.truncate(value.text.trim_end().len());
                }
                vec![Cell { tone: Tone::Plain, ..name.clone() }, value]
            };
            let lines = Vec::from_iter(page.headings.iter().zip(row).map(line));
            let title = if count == 0 { Cell::default() } else { title(number) };
            self.draw(&columns, &[title, Cell::default()], &lines, output)?;
        }
        Ok(count)
    }

    fn draw(
        &self,
        columns: &[Column],
        headings: &[Cell],
        rows: &[Vec<Cell>],
        output: &mut dyn Write,
    ) -> io::Result<()> {
        Grid { columns, has_tones: self.has_tones }.draw(headings, rows, output)
    }

    /// Puts as many `parts` on each line as fit.
    fn footer(&self, parts: &[&str], output: &mut dyn Write) -> Result<()> {
        let mut lines: Vec<String> = Vec::new();
        for part in parts {
            match lines.last_mut().filter(|line| line.len() + part.len() < self.width) {
                Some(line) => line.extend([" ", part]),
                None => lines.push(part.to_string()),
            }
        }
        let tone = if self.has_tones { Tone::Faint } else { Tone::Plain };
        Ok(lines.iter().try_for_each(|line| writeln!(output, "{}", tone.apply(line)))?)
    }
}

/// Fails after Ctrl-C, so that even one huge cell can be stopped.
struct Interruptible<'a>(&'a mut dyn Write);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bitsift_io::check_interrupt().map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn is_plain_to_see(rows: u64) -> bool {
    (1..10).contains(&rows)
}

/// The first and the last rows, and the number of all. Only those are ever held.
fn ends(
    answer: Answer,
    cells: impl Fn(&Batch, usize) -> Vec<Cell>,
) -> Result<(Vec<Vec<Cell>>, u64)> {
    let (mut first, mut last, mut count) = (Vec::new(), VecDeque::new(), 0);
    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let start = Instant::now();
    for batch in answer {
        let batch = batch?;
        bitsift_io::check_interrupt()?;
        let taken = batch.rows().min(END_ROWS - first.len());
        first.extend((0..taken).map(|row| cells(&batch, row)));
        let tail = taken.max(batch.rows().saturating_sub(END_ROWS))..batch.rows();
        last.extend(tail.map(|row| cells(&batch, row)));
        last.drain(..last.len().saturating_sub(END_ROWS));
        count += batch.rows() as u64;
        if start.elapsed() > PATIENCE {
            progress.set_message(counted(count, "row") + " so far");
            progress.tick();
        }
    }
    first.extend(last);
    Ok((first, count))
}

/// A text that is longer than `most_bytes` ends in an ellipsis.
fn cell(value: Value, field: &Field, most_bytes: usize) -> Cell {
    let printed;
    let text = match value {
        Value::Null => return Cell { is_rigid: true, ..Cell::new("NULL", Tone::Faint) },
        Value::Text(text) if text.trim() == "NULL" => {
            return Cell::new(&format!("\"{text}\""), Tone::Plain);
        }
        Value::Text(text) => text,
        other => {
            printed = other.to_string();
            &printed
        }
    };
    let is_rigid = !matches!(field.data_type, DataType::Text | DataType::List(_))
        || text.len() <= 40 && text.parse::<f64>().is_ok();
    let kept = &text[..text.floor_char_boundary(most_bytes)];
    let mut shown = escape(kept);
    if !shown.is_ascii() {
        // What takes no room would be unseen, or would join the box.
        let seen =
            |it: &str| if width(it) == 0 { it.escape_unicode().collect() } else { it.into() };
        shown = shown.graphemes(true).map::<String, _>(seen).collect();
    }
    shown.extend((kept.len() < text.len()).then_some('…'));
    Cell { text: shown, tone: Tone::Plain, is_rigid }
}

/// The cells that are drawn together.
struct Page {
    headings: Vec<Cell>,
    rows: Vec<Vec<Cell>>,
    are_numbers: Vec<bool>,
}

impl Page {
    fn new<'a>(fields: impl Iterator<Item = &'a Field>, rows: Vec<Vec<Cell>>) -> Page {
        let mut page = Page { headings: Vec::new(), rows, are_numbers: Vec::new() };
        for (at, Field { name, data_type }) in fields.enumerate() {
            page.headings.push(Cell::new(name, Tone::Strong));
            page.are_numbers.push(data_type.is_number());
            if matches!(data_type, DataType::Real | DataType::Double) {
                page.align_points(at);
            }
        }
        page
    }

    /// Pads floats at the right, so that their points are under each other.
    fn align_points(&mut self, column: usize) {
        let fraction = |cell: &Cell| cell.text.find('.').map(|at| cell.text.len() - at);
        let longest = self.rows.iter().filter_map(|row| fraction(&row[column])).max();
        for cell in self.rows.iter_mut().map(|row| &mut row[column]) {
            let lacking = longest.zip(fraction(cell)).map_or(0, |(longest, own)| longest - own);
            cell.text.extend(std::iter::repeat_n(' ', lacking));
        }
    }

    /// Texts are worth showing from a width of `readable`.
    fn needs(&self, readable: usize) -> Vec<Need> {
        let need = |(at, heading): (usize, &Cell)| {
            let cells = || self.rows.iter().map(|row| &row[at]);
            let rigid = cells().filter(|it| it.is_rigid).map(Cell::width).fold(1, usize::max);
            let widest = cells().map(Cell::width).fold(1, usize::max);
            let least = rigid.max(widest.min(readable)).max(heading.width().min(READABLE_WIDTH));
            Need {
                rigid,
                least,
                whole: widest.max(heading.width()),
                is_right: self.are_numbers[at],
            }
        };
        self.headings.iter().enumerate().map(need).collect()
    }
}

/// The widths of a column.
struct Need {
    /// That of its values which cannot be cut.
    rigid: usize,
    /// Below this it is better left out.
    least: usize,
    whole: usize,
    is_right: bool,
}

/// How many columns from the left and from the right fit `room`. The first is always shown.
fn sides(needs: &[Need], room: usize) -> (usize, usize) {
    let cost = |need: &Need| need.least + MARGIN;
    if needs.len() < 2 || needs.iter().map(cost).sum::<usize>() < room {
        return (needs.len(), 0);
    }
    // The box's last line, and the column that marks the gap.
    let mut room = room.saturating_sub(1 + (1 + MARGIN) + cost(&needs[0]));
    let (mut left, mut right) = (1, 0);
    loop {
        let mut turns = [(needs.len() - 1 - right, &mut right), (left, &mut left)];
        turns.sort_by_key(|(_, taken)| **taken);
        let Some((at, taken)) = turns.into_iter().find(|it| cost(&needs[it.0]) <= room) else {
            return (left, right);
        };
        (room, *taken) = (room - cost(&needs[at]), *taken + 1);
    }
}

/// Gives each column its least width, and what is left of `room` to the narrowest that want more.
/// Only a value that cannot be cut makes them wider than `room`.
fn share(needs: &[Need], room: usize) -> Vec<Column> {
    let room = room.saturating_sub(1 + MARGIN * needs.len());
    let is_tight = needs.iter().map(|it| it.least).sum::<usize>() > room;
    let column = |need: &Need| Column {
        width: if is_tight { need.rigid } else { need.least },
        is_right: need.is_right,
    };
    let mut columns = Vec::from_iter(needs.iter().map(column));
    for _ in columns.iter().map(|it| it.width).sum()..room {
        let wanting = columns.iter_mut().zip(needs).filter(|(it, need)| it.width < need.whole);
        let Some((narrowest, _)) = wanting.min_by_key(|(it, _)| it.width) else { break };
        narrowest.width += 1;
    }
    columns
}
