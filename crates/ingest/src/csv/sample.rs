//! Some rows of a file as one delimiter splits them, with the kind of each cell.

use std::net::IpAddr;

use bitsift_value::spelling::{Moment, is_missing, is_typed, parse_boolean};

use super::fields::{BrokenQuote, FieldSpan, Quoting, Rows, Syntax};

const SAMPLE_ROWS: usize = 200;
/// A wide table has fewer rows in its sample, down to the least.
const SAMPLE_FIELDS: usize = 50_000;
const LEAST_SAMPLE_ROWS: usize = 8;
/// Comments at the start of a file do not count among those rows.
const MOST_COMMENTS: usize = 20_000;
const MOST_MISQUOTED: usize = 4;
/// What people and programs put in place of a value. They tell nothing of a row's shape.
const EXCUSES: [&str; 10] = [
    "nan", "none", "unknown", "missing", "error", "timeout", "pending", "refused", "tbd", "not set",
];
const COMMENT_SIGNS: [&str; 4] = ["#", "//", "% ", "-- "];

/// What a cell looks like. Only text can be a column's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Missing,
    Number,
    Moment,
    Boolean,
    /// An address of any sort, a UUID, or digits such as `007`.
    Code,
    Text,
}

impl Kind {
    pub fn of(cell: &str) -> Kind {
        let (cell, bytes) = (cell.trim_ascii(), cell.trim_ascii().as_bytes());
        let is_hexadecimal = || bytes.iter().all(|it| it.is_ascii_hexdigit() || *it == b'-');
        let is_email = || cell.split_once('@').is_some_and(|(_, host)| host.contains('.'));
        match () {
            () if cell.is_empty() || is_missing(bytes) => Kind::Missing,
            () if Moment::parse(bytes).is_some() => Kind::Moment,
            // `inf` and `nan` are also names.
            () if bytes.iter().any(u8::is_ascii_digit) && is_typed(cell) => Kind::Number,
            () if EXCUSES.iter().any(|it| cell.eq_ignore_ascii_case(it)) => Kind::Missing,
            () if parse_boolean(bytes, false).is_some() => Kind::Boolean,
            () if cell.contains(' ') => Kind::Text,
            () if bytes.iter().all(u8::is_ascii_digit) => Kind::Number,
            () if cell.len() >= 32 && is_hexadecimal() || cell.parse::<IpAddr>().is_ok() => {
                Kind::Code
            }
            () if cell.contains("://") || is_email() => Kind::Code,
            () => Kind::Text,
        }
    }

    pub fn is_value(self) -> bool {
        !matches!(self, Kind::Missing | Kind::Text)
    }
}

pub(super) struct Row {
    pub fields: Vec<String>,
    pub kinds: Vec<Kind>,
    pub start: usize,
    pub end: usize,
    pub line: u64,
    pub next_line: u64,
    /// Whether a blank line, or a row of only delimiters, is right above it.
    pub follows_gap: bool,
    /// Whether its first field has quotes.
    pub is_quoted: bool,
    /// Whether a blank follows its first delimiter, as it does a comma in a sentence.
    pub is_spaced: bool,
}

impl Row {
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// Its fields up to the last that is not empty.
    pub fn reach(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    /// Whether it is one cell of text, padded with delimiters or not.
    pub fn is_lone(&self) -> bool {
        self.reach() <= 1
    }

    pub fn has_values(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_value())
    }

    pub fn is_comment(&self) -> bool {
        COMMENT_SIGNS.iter().any(|sign| self.fields[0].starts_with(sign))
    }

    /// Whether it is a line that is drawn with dashes, as in `----+---`.
    pub fn is_rule(&self) -> bool {
        self.fields.iter().all(|it| it.bytes().all(|byte| b"-=+:| ".contains(&byte)))
            && self.fields.iter().any(|it| it.contains("---") || it.contains("==="))
    }

    /// Its words, for a message.
    pub fn text(&self) -> String {
        self.fields[..self.reach()].join(" ")
    }
}

pub(super) struct Sample {
    pub syntax: Syntax,
    /// Without blank lines.
    pub rows: Vec<Row>,
    /// What ended it early.
    pub broken: Option<BrokenQuote>,
    /// The rows that were read without quotes, which only a title may be.
    misquoted: Vec<(usize, BrokenQuote)>,
}

impl Sample {
    /// The first rows of `head` from `start`, which is on `line`. It `is_cut` if the file goes on.
    pub fn first(head: &[u8], start: usize, line: u64, syntax: Syntax, is_cut: bool) -> Sample {
        let mut sample = Sample { syntax, rows: Vec::new(), broken: None, misquoted: Vec::new() };
        let (mut start, mut line, mut misquoted) = (start, line, 0);
        let wants_more = |rows, fields| {
            rows < if fields < SAMPLE_FIELDS { SAMPLE_ROWS } else { LEAST_SAMPLE_ROWS }
        };
        loop {
            let is_comment = sample.rows.len() < MOST_COMMENTS
                && COMMENT_SIGNS.iter().any(|sign| head[start..].starts_with(sign.as_bytes()));
            let line_end = |start| {
                memchr::memchr(syntax.line_end, &head[start..])
                    .map_or(head.len(), |at| start + at + 1)
            };
            // A quote in a comment or a title opens nothing, so such a line is read on its own.
            let text = if is_comment { &head[..line_end(start)] } else { head };
            let read = sample.extend(text, start, line, syntax, is_cut && !is_comment, wants_more);
            match read {
                Ok(()) if !is_comment => break,
                Ok(()) => {}
                Err((broken, ..)) if !is_comment && misquoted == MOST_MISQUOTED => {
                    sample.broken = Some(broken);
                    break;
                }
                Err((broken, row_start, row_line)) => {
                    (start, line, misquoted) =
                        (row_start, row_line, misquoted + usize::from(!is_comment));
                    let (bare, row) = (Syntax { quotes: false, ..syntax }, sample.rows.len());
                    let _ = sample.extend(
                        &head[..line_end(start)],
                        start,
                        line,
                        bare,
                        false,
                        wants_more,
                    );
                    sample.misquoted.push((row, broken));
                }
            }
            (start, line) = (line_end(start), line + 1);
        }
        sample
    }

    /// All rows of `text` from `start`.
    pub fn last(text: &[u8], start: usize, syntax: Syntax) -> Sample {
        let mut sample = Sample { syntax, rows: Vec::new(), broken: None, misquoted: Vec::new() };
        sample.broken =
            sample.extend(text, start, 1, syntax, false, |_, _| true).err().map(|it| it.0);
        sample
    }

    /// Ends it at the first broken quote of a table that has its first row at `start`.
    pub fn end_at_broken_quote(&mut self, start: usize) {
        if let Some(&(row, broken)) = self.misquoted.iter().find(|it| it.0 >= start) {
            self.rows.truncate(row);
            self.broken = Some(broken);
        }
    }

    /// Reads on while it `wants_more` than so many rows and fields. An error has its row's start and line.
    fn extend(
        &mut self,
        head: &[u8],
        start: usize,
        line: u64,
        syntax: Syntax,
        is_cut: bool,
        wants_more: impl Fn(usize, usize) -> bool,
    ) -> Result<(), (BrokenQuote, usize, u64)> {
        let text = &head[start..];
        let (mut reader, mut spans, mut spare) =
            (Rows::new(text, syntax, line), Vec::new(), Vec::new());
        let (before, mut fields, mut follows_gap) = (self.rows.len(), 0, false);
        while wants_more(self.rows.len() - before, fields) {
            reader.skip_comments();
            let (offset, line) = (reader.offset, reader.line);
            spans.clear();
            if !reader.read_row(&mut spans).map_err(|it| (it, start + offset, line))?
                || is_cut && reader.offset == text.len()
            {
                break;
            }
            fields += spans.len();
            if spans.len() > 1 || !spans[0].is_absent() {
                let content = |span: &FieldSpan| {
                    String::from_utf8_lossy(span.content(text, &syntax, &mut spare)).into_owned()
                };
                let fields: Vec<String> = spans.iter().map(content).collect();
                let second = spans.get(1).map(|it| it.range().start - 1);
                self.rows.push(Row {
                    kinds: fields.iter().map(|it| Kind::of(it)).collect(),
                    fields,
                    start: start + offset,
                    end: start + reader.offset,
                    line,
                    next_line: reader.line,
                    follows_gap,
                    is_quoted: spans[0].quoting != Quoting::Bare,
                    is_spaced: second.is_some_and(|before| text[before] == b' '),
                });
            }
            follows_gap = spans.iter().all(|span| span.is_absent());
        }
        Ok(())
    }
}
