//! Splits a chunk into rows of the table's width, a tile at a time, and deals with those that differ.

use bitsift_io::Term;
use bitsift_value::{Error, Result};

use super::File;
use super::fields::{BrokenQuote, FieldSpan, Rows};
use super::log::{self, Log};
use super::sample::Kind;
use crate::ReadOptions;
use crate::text::{Chunk, Example, check_text};

/// Fields split at a time: few enough to still be cached as each column goes through them.
const TILE_FIELDS: usize = 4096;

const MOST_MISSES: usize = 4;

/// The fields of some rows, and the line of each row.
#[derive(Default)]
pub(super) struct Tile {
    pub spans: Vec<FieldSpan>,
    pub lines: Vec<u64>,
}

/// The rows that deserve a notice.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Irregular {
    /// Those that have only delimiters.
    pub empty_rows: u64,
    /// Those that were left out since they do not fit, and the first.
    pub bad_lines: u64,
    pub first_bad: Option<Example>,
}

impl Irregular {
    pub fn absorb(&mut self, later: Irregular) {
        self.empty_rows += later.empty_rows;
        self.bad_lines += later.bad_lines;
        self.first_bad = self.first_bad.take().or(later.first_bad);
    }
}

pub(super) struct Splitter<'a> {
    file: &'a File<'a>,
    options: &'a ReadOptions,
    chunk: &'a Chunk,
    tile: Tile,
    irregular: Irregular,
}

impl<'a> Splitter<'a> {
    pub fn new(file: &'a File, options: &'a ReadOptions, chunk: &'a Chunk) -> Self {
        Splitter { file, options, chunk, tile: Tile::default(), irregular: Irregular::default() }
    }

    /// Gives `take` each tile.
    pub fn run(mut self, mut take: impl FnMut(&Tile)) -> Result<Irregular> {
        let (dialect, Chunk { text, first_line, .. }) = (&self.file.dialect, self.chunk);
        let encoded = self.check_encoding(text, *first_line);
        match &dialect.log {
            Some(log) if self.options.skip_bad_lines => {
                self.split_log(log, encoded.is_ok(), &mut take)
            }
            Some(log) => encoded.and_then(|()| self.split_log(log, true, &mut take)),
            None => encoded.and_then(|()| self.split_delimited(&mut take)),
        }?;
        take(&self.tile);
        Ok(self.irregular)
    }

    fn check_encoding(&self, text: &[u8], line: u64) -> Result<()> {
        let File { dialect, input, .. } = self.file;
        check_text(text, dialect.encoding, dialect.syntax.line_end, input.name(), line)
    }

    /// Returns whether the tile was full, and is now empty.
    #[inline]
    fn end_row(&mut self, line: u64, take: &mut impl FnMut(&Tile)) -> bool {
        self.tile.lines.push(line);
        let is_full = self.tile.spans.len() >= TILE_FIELDS;
        if is_full {
            take(&self.tile);
            self.tile.spans.clear();
            self.tile.lines.clear();
        }
        is_full
    }

    fn split_log(&mut self, log: &Log, is_sound: bool, take: &mut impl FnMut(&Tile)) -> Result<()> {
        let (text, mut splitter) = (&self.chunk.text, log.splitter());
        for (range, before) in log::lines(text, self.file.dialect.syntax) {
            let (line, row) = (self.chunk.first_line + before, &text[range.clone()]);
            if (is_sound || self.check_encoding(row, line).is_ok())
                && splitter.split(text, range, &mut self.tile.spans)
            {
                self.end_row(line, take);
            } else {
                self.leave_out(line, row, |example| {
                    format!("{}: {}", log.problem(), example.text)
                })?;
            }
        }
        Ok(())
    }

    fn split_delimited(&mut self, take: &mut impl FnMut(&Tile)) -> Result<()> {
        let (text, dialect) = (&self.chunk.text, &self.file.dialect);
        let (syntax, width) = (dialect.syntax, dialect.names.len());
        // Only the header may end in delimiters.
        let named = dialect.names.iter().rposition(|name| !name.is_empty());
        let least_width = named.map_or(width, |last| (last + 1).max(2).min(width));
        let (mut rows, mut misses) = (Rows::new(text, syntax, self.chunk.first_line), 0);
        let is_plain = syntax.escape.is_none() || !syntax.escapes_bare_fields;
        loop {
            rows.skip_comments();
            let spans = &mut self.tile.spans;
            let (start, offset, line) = (spans.len(), rows.offset, rows.line);
            // A file that quotes or pads its fields soon stops trying.
            let is_read = misses < MOST_MISSES && is_plain && rows.read_plain_row(width, spans);
            misses = if is_read { 0 } else { misses + 1 };
            let broken =
                |it: BrokenQuote| Error::at_line(self.file.input.name(), it.line, it.problem());
            if !is_read && !rows.read_row(spans).map_err(broken)? {
                return Ok(());
            }
            let fields = spans.len() - start;
            if width > 1 && spans[start..].iter().all(|span| span.is_absent()) {
                self.irregular.empty_rows += u64::from(fields == width);
                if fields != width || self.options.skip_empty_rows {
                    spans.truncate(start);
                    continue;
                }
            } else if !is_read {
                let row = &text[offset..rows.offset];
                if !(least_width..=width).contains(&fields) {
                    spans.truncate(start);
                    let (file, row) = (self.file, row.trim_ascii_end());
                    self.leave_out(line, row, |_| ragged(file, row, fields))?;
                    continue;
                }
                spans.resize(start + width, FieldSpan::ABSENT);
                if rows.line > line + 1 && self.options.escape.is_none() {
                    self.check_quotes(row, line)?;
                }
            }
            if self.end_row(line, take) {
                misses = 0;
            }
        }
    }

    #[cold]
    fn leave_out(
        &mut self,
        line: u64,
        row: &[u8],
        problem: impl Fn(&Example) -> String,
    ) -> Result<()> {
        let example = || Example::new(self.file.input.name(), line, row);
        if !self.options.skip_bad_lines {
            let (example, option) = (example(), Term::SkipBadLines);
            return Err(
                example.error(format!("{}; {option} leaves out such lines", problem(&example)))
            );
        }
        self.irregular.bad_lines += 1;
        self.irregular.first_bad.get_or_insert_with(example);
        Ok(())
    }

    /// A stray quote that a later one happens to close would make one row of several.
    #[cold]
    fn check_quotes(&self, row: &[u8], line: u64) -> Result<()> {
        let (syntax, kinds) = (self.file.dialect.syntax, &self.file.dialect.shape.kinds);
        let is_row = |line: &[u8]| {
            let cells = || line.split(|&byte| byte == syntax.delimiter);
            let fits = |(cell, kind): (&[u8], &Kind)| {
                let own = Kind::of(&String::from_utf8_lossy(cell));
                !kind.is_value() || own == *kind || own == Kind::Missing
            };
            cells().count() == kinds.len() && cells().zip(kinds).all(fits)
        };
        let lines =
            || row.split(|&byte| byte == syntax.line_end).filter(|it| !it.trim_ascii().is_empty());
        // A text has commas by chance, but hardly as many as a row on each of several lines.
        let is_telling = !b",;".contains(&syntax.delimiter)
            || kinds.iter().any(|kind| kind.is_value())
            || kinds.len() > 2 && lines().count() > 2;
        if kinds.len() < 2 || !is_telling || !lines().all(is_row) {
            return Ok(());
        }
        let problem = format!(
            "a quoted field that starts here runs over {} lines, each of which looks like a row; \
             pass {} if the quotes are ordinary text, or {} if it is one field",
            lines().count(),
            Term::NoQuotes,
            Term::DoubledQuotes
        );
        Err(Error::at_line(self.file.input.name(), line, problem))
    }
}

fn ragged(file: &File, row: &[u8], fields: usize) -> String {
    let dialect = &file.dialect;
    let (width, delimiter) = (dialect.names.len(), dialect.syntax.delimiter.escape_ascii());
    let first = if dialect.has_header { "the header" } else { "the first row" };
    let plural = if fields == 1 { "" } else { "s" };
    let remedy = match row {
        [b'#', ..] => format!("{} for comments", Term::Comment),
        _ if row.windows(2).any(|it| it == [b'\\', dialect.syntax.delimiter]) => {
            format!("{} for a backslash", Term::Escape)
        }
        _ => format!("{} or {} for lines around the table", Term::Skip, Term::SkipFooter),
    };
    format!(
        "this row has {fields} field{plural} where {first} has {width}, split at '{delimiter}'; \
         mend the row, or set {}, or {remedy}",
        Term::Delimiter
    )
}
