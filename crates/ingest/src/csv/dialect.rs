//! Works out from a file's first lines how it is delimited and where its header is.

use std::io::Read;

use bitsift_io::{Input, PathContext, Position, Term};
use bitsift_value::spelling::{is_null_marker, is_typed};
use bitsift_value::{Error, Result, excerpt};
use encoding_rs::Encoding;

use super::fields::{BrokenQuote, Rows, Syntax};
use crate::ReadOptions;
use crate::text::{Framing, check_text, find_encoding, open_text};

/// The header and all above it must fit in this.
const HEAD_BYTES: usize = 4 << 20;
const DELIMITERS: [u8; 4] = *b"|;\t,";
const SAMPLE_ROWS: usize = 200;
/// A wide table has fewer rows in its sample, down to the least.
const SAMPLE_FIELDS: usize = 50_000;
const LEAST_SAMPLE_ROWS: usize = 4;
const MOST_TITLE_ROWS: usize = 30;

pub(crate) struct Dialect {
    pub encoding: Option<&'static Encoding>,
    pub(super) syntax: Syntax,
    /// As written, so perhaps empty or repeated.
    pub names: Vec<String>,
    /// Where in the decoded text the data starts, and on which line.
    pub data_offset: usize,
    pub data_line: u64,
}

impl Dialect {
    pub fn framing(&self) -> Framing {
        let Dialect { syntax, encoding, data_offset: offset, data_line: line, .. } = *self;
        let last_end = Box::new(move |text: &[u8]| syntax.last_row_end(text));
        Framing {
            encoding,
            offset,
            line,
            line_end: syntax.line_end,
            delimiter: syntax.delimiter,
            last_end,
        }
    }

    pub fn detect(
        input: &Input,
        rules: &crate::rules::Rules,
        _known: &[&str],
        _previous: Option<&Dialect>,
        notices: &mut Vec<String>,
    ) -> Result<Dialect> {
        let options = &rules.options;
        let (path, encoding) = (input.name(), find_encoding(options)?);
        let mut head = Vec::new();
        let text = open_text(input, encoding, &Position::default())?;
        text.take(HEAD_BYTES as u64).read_to_end(&mut head).at("read", path)?;

        let count = |byte| memchr::memchr_iter(byte, &head).count();
        // CR CR LF, as Python writes on Windows, has twice as many CRs.
        let line_end = if count(b'\r') > 2 * count(b'\n') { b'\r' } else { b'\n' };
        let skipped = options.skip_lines.unwrap_or(0);
        let mut line_starts =
            std::iter::once(0).chain(memchr::memchr_iter(line_end, &head).map(|at| at + 1));
        let start = line_starts.nth(skipped).unwrap_or(head.len());
        let sample_by = |delimiter| {
            let syntax = Syntax { delimiter, line_end, quotes: !options.no_quotes };
            Sample::read(&head, start, skipped as u64 + 1, syntax, options)
        };
        let sample = match options.delimiter {
            Some(delimiter @ (b'"' | b'\n' | b'\r' | 0x80..)) => {
                let shown = delimiter.escape_ascii();
                return Err(Error::Option(format!("{shown} cannot be the delimiter")));
            }
            Some(delimiter) => sample_by(delimiter),
            None => {
                let tables =
                    DELIMITERS.map(sample_by).into_iter().filter(|sample| sample.width() > 1);
                let best = tables.max_by_key(Sample::merit);
                let is_tsv =
                    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("tsv"));
                best.unwrap_or_else(|| sample_by(if is_tsv { b'\t' } else { b',' }))
            }
        };

        let Some(first) = sample.rows.get(sample.header) else {
            return Err(match sample.broken {
                _ if head.len() == HEAD_BYTES => {
                    Error::input(path, "no header ends within the first 4 MiB")
                }
                Some(broken) => Error::at_line(path, broken.line, broken.problem()),
                None => Error::input(path, "the file is empty"),
            });
        };
        check_text(&head[first.start..first.end], encoding, line_end, path, first.line)?;
        if head[first.start..first.end].contains(&0) {
            let problem = format!(
                "this is binary data, or UTF-16 without its mark (then pass {})",
                Term::Encoding("utf-16le")
            );
            return Err(Error::at_line(path, first.line, problem));
        }
        let (name, syntax) = (path.display(), sample.syntax);
        if options.no_header {
            let names = vec![String::new(); first.fields.len()];
            return Ok(Dialect {
                encoding,
                syntax,
                names,
                data_offset: first.start,
                data_line: first.line,
            });
        }
        if let Some(title) = sample.rows[..sample.header].iter().find(|row| row.filled() > 0) {
            let (line, title) = (first.line, excerpt(&title.fields.join(" ")));
            notices.push(format!(
                "{name}: line {line} is taken as the header, and the lines above it, from \"{}\" on, \
                 are skipped as a title; {} sets their number",
title.trim_end(), Term::Skip
            ));
        } else if first.is_lone() && options.skip_lines.is_none() && options.delimiter.is_none() {
            let splits_body = |sample: Sample| {
                sample.usual_width() > 1 && sample.rows.get(1).is_some_and(|row| !row.is_lone())
            };
            if DELIMITERS.into_iter().map(sample_by).any(splits_body) {
                notices.push(format!(
                    "{name}: the first line names one column, and later ones seem to have more; \
                     if it is a title, pass {}",
                    Term::SkipOne
                ));
            }
        }
        if first.fields.iter().all(is_typed) {
            notices.push(format!(
                "{name}: the header looks like data; if it is, pass {}",
                Term::NoHeader
            ));
        }
        let mut names: Vec<String> =
            first.fields.iter().map(|name| name.trim().to_owned()).collect();
        // Some programs end every row but the header with a delimiter.
        let body = &sample.rows[sample.header + 1..];
        let is_trailed = |row: &Row| row.fields.get(names.len()..).is_some_and(|rest| rest == [""]);
        if body.len() > 1 && names.len() > 1 && body.iter().all(is_trailed) {
            names.push(String::new());
        }
        Ok(Dialect { encoding, syntax, names, data_offset: first.end, data_line: first.next_line })
    }
}

/// The first rows, as one delimiter splits them.
struct Sample {
    syntax: Syntax,
    /// Without blank lines.
    rows: Vec<Row>,
    broken: Option<BrokenQuote>,
    header: usize,
}

struct Row {
    fields: Vec<String>,
    start: usize,
    end: usize,
    line: u64,
    next_line: u64,
}

impl Row {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    /// Whether it is one cell of text, padded with delimiters or not.
    fn is_lone(&self) -> bool {
        self.fields[1..].iter().all(String::is_empty)
    }
}

impl Sample {
    fn read(head: &[u8], start: usize, line: u64, syntax: Syntax, options: &ReadOptions) -> Sample {
        let text = &head[start..];
        let mut reader = Rows::new(text, syntax, line);
        let mut sample = Sample { syntax, rows: Vec::new(), broken: None, header: 0 };
        let (mut spans, mut spare) = (Vec::new(), Vec::new());
        let mut fields = 0;
        while sample.rows.len()
            < if fields < SAMPLE_FIELDS { SAMPLE_ROWS } else { LEAST_SAMPLE_ROWS }
        {
            let (offset, line) = (reader.offset, reader.line);
            spans.clear();
            let read = reader.read_row(&mut spans);
            sample.broken = read.err();
            let is_cut_off = head.len() == HEAD_BYTES && reader.offset == text.len();
            if !read.unwrap_or(false) || is_cut_off {
                break;
            }
            fields += spans.len();
            if spans.len() > 1 || !spans[0].is_absent() {
                let content = |span: &super::fields::FieldSpan| {
                    String::from_utf8_lossy(span.content(text, &mut spare)).into_owned()
                };
                let (fields, end) = (spans.iter().map(content).collect(), start + reader.offset);
                sample.rows.push(Row {
                    fields,
                    start: start + offset,
                    end,
                    line,
                    next_line: reader.line,
                });
            }
        }
        if options.skip_lines.is_none() && !options.no_header {
            sample.header = sample.header_below_title().unwrap_or(0);
        }
        sample
    }

    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, |header| header.fields.len())
    }

    /// The right delimiter gives rows of one width, from the first line on. Of those that do, it is
    /// more likely a tab or semicolon, since commas are common in values, and else the most frequent.
    fn merit(&self) -> (usize, bool, usize) {
        let table = self.rows[self.header..].iter();
        let regular = table.filter(|row| row.fields.len() == self.width()).count();
        let misquoted = self.broken.is_some_and(|broken| broken.closes);
        let share = 1000 * regular / (self.rows.len() + usize::from(misquoted));
        (share, b";\t".contains(&self.syntax.delimiter), self.width())
    }

    /// The width of most rows.
    fn usual_width(&self) -> usize {
        let widths = || self.rows.iter().map(|row| row.fields.len());
        widths()
            .max_by_key(|&width| (widths().filter(|&it| it == width).count(), width))
            .unwrap_or(0)
    }

    /// The header's row, if the rows above it are plainly no part of the table.
    fn header_below_title(&self) -> Option<usize> {
        let width = self.usual_width();
        (1..self.rows.len().min(MOST_TITLE_ROWS)).find(|&at| {
            let (title, header, body) = (&self.rows[..at], &self.rows[at], &self.rows[at + 1..]);
            let follows_gap = title[at - 1].next_line < header.line || title[at - 1].filled() == 0;
            let is_remark = |row: &Row| {
                row.fields[0] == "sep="
                    || row.fields[0].starts_with('#') && row.fields.len() != width
            };
            let is_caption = |row: &Row| row.is_lone() || is_remark(row);
            let is_sparse = |row: &Row| row.fields.len() < width || 2 * row.filled() <= width;
            let is_padded = |row: &Row| row.is_lone() && row.fields.len() > 2;
            // A name above a column of numbers or dates is the one sure sign of a header.
            let names_values = |column: usize| {
                let cells = body.iter().filter_map(|row| row.fields.get(column));
                let mut values =
                    cells.filter(|it| !it.is_empty() && !is_null_marker(it.as_bytes())).peekable();
                !is_typed(&header.fields[column]) && values.peek().is_some() && values.all(is_typed)
            };
            if header.fields.len() != width
                || header.is_lone()
                || 2 * header.filled() <= width
                || is_typed(&header.fields[0])
            {
                false
            } else if (0..width).any(names_values) {
                let is_apart = |row: &Row| {
                    follows_gap || row.fields.len() == width && header.filled() == width
                };
                title.iter().all(|row| is_caption(row) || is_apart(row) && is_sparse(row))
            } else {
                title
                    .iter()
                    .all(|row| follows_gap && is_caption(row) || is_remark(row) || is_padded(row))
            }
        })
    }
}
