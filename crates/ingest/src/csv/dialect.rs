//! Works out from a file's first lines how its rows are written, and where they start.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use bitsift_io::{Input, PathContext, Position, Term};
use bitsift_value::{Error, Result, excerpt, fold_case};
use encoding_rs::Encoding;

use super::fields::{Comment, Syntax};
use super::footer::Footer;
use super::log::Log;
use super::sample::{Kind, Row, Sample};
use super::shape::{FirstRow, Shape, usual_width, without_remarks};
use super::title::table_start;
use crate::ReadOptions;
use crate::rules::Rules;
use crate::text::{Framing, LastEnd, check_text, find_encoding, open_text};

/// The header and all above it must fit in this.
const HEAD_BYTES: usize = 4 << 20;
const DELIMITERS: [u8; 4] = *b"|;\t,";

pub(crate) struct Dialect {
    pub encoding: Option<&'static Encoding>,
    pub(super) syntax: Syntax,
    /// What splits a line, if delimiters do not.
    pub(super) log: Option<Log>,
    /// As written, so perhaps empty or repeated.
    pub names: Vec<String>,
    pub(super) has_header: bool,
    pub(super) shape: Shape,
    pub(super) footer: Option<Footer>,
    /// Where in the decoded text the data starts, and on which line.
    pub data_offset: usize,
    pub data_line: u64,
}

/// The start of a file, and what is known before it is read.
struct Head<'a> {
    path: &'a Path,
    text: Vec<u8>,
    /// Where the lines that the user skips end, and the next line's number.
    start: usize,
    line: u64,
    encoding: Option<&'static Encoding>,
    /// All but the delimiter.
    syntax: Syntax,
    options: &'a ReadOptions,
    /// The columns of the table that the file is added to.
    known: &'a [&'a str],
    /// Those, and the previous file's, in lower case.
    earlier_names: HashSet<String>,
    previous: Option<&'a Dialect>,
    takes_all_lines: bool,
}

/// A sample, and where in it the table starts.
struct Table {
    sample: Sample,
    start: usize,
}

impl Dialect {
    pub fn framing(&self) -> Framing {
        let Dialect { syntax, encoding, data_offset: offset, data_line: line, .. } = *self;
        let Syntax { line_end, delimiter, .. } = syntax;
        let last_end: Box<LastEnd> = match self.log {
            Some(_) => Box::new(move |text| memchr::memrchr(line_end, text).map(|at| at + 1)),
            None => Box::new(move |text| syntax.last_row_end(text)),
        };
        Framing { encoding, offset, line, line_end, delimiter, last_end, is_json: false }
    }

    /// The file joins a table with the `known` columns, after a `previous` file.
    pub fn detect(
        input: &Input,
        rules: &Rules,
        known: &[&str],
        previous: Option<&Dialect>,
        notices: &mut Vec<String>,
    ) -> Result<Dialect> {
        let mut head = Head::read(input, rules, known, previous)?;
        let mut dialect = match head.log()? {
            Some(log) => head.log_dialect(log, notices),
            None => {
                let table = head.table()?;
                head.table_dialect(&table, notices)?
            }
        };
        if let Some(count) = rules.options.skip_footer {
            dialect.footer = Some(Footer::Lines(count, dialect.syntax.line_end));
        }
        Ok(dialect)
    }
}

impl<'a> Head<'a> {
    fn read(
        input: &'a Input,
        rules: &'a Rules,
        known: &'a [&'a str],
        previous: Option<&'a Dialect>,
    ) -> Result<Self> {
        let (options, takes_all_lines) = (&rules.options, rules.conventions.takes_all_lines);
        let (path, encoding, mut text) = (input.name(), find_encoding(options)?, Vec::new());
        let reader = open_text(input, encoding, &Position::default())?;
        reader.take(HEAD_BYTES as u64).read_to_end(&mut text).at("read", path)?;

        let count = |byte| memchr::memchr_iter(byte, &text).count();
        // CR CR LF, as Python writes on Windows, has twice as many CRs.
        let line_end = if count(b'\r') > 2 * count(b'\n') { b'\r' } else { b'\n' };
        let skipped = options.skip_lines.unwrap_or(0);
        let mut line_starts =
            std::iter::once(0).chain(memchr::memchr_iter(line_end, &text).map(|at| at + 1));
        let (start, line) = (line_starts.nth(skipped).unwrap_or(text.len()), skipped as u64 + 1);

        if let Some(byte @ (b'"' | b'\n' | b'\r' | 0x80..)) = options.delimiter {
            return Err(Error::Option(format!("{} cannot be the delimiter", byte.escape_ascii())));
        }
        let escape = options.escape.filter(|&it| it != b'"');
        if let Some(byte) =
            escape.filter(|&it| !it.is_ascii_graphic() || Some(it) == options.delimiter)
        {
            return Err(Error::Option(format!("{} cannot be the escape", byte.escape_ascii())));
        }
        let syntax = Syntax {
            quotes: !options.no_quotes,
            escape,
            escapes_bare_fields: true,
            comment: Comment::new(options.comment.as_deref())?,
            ..Syntax::new(b',', line_end)
        };
        let names = previous.iter().flat_map(|it| &it.names).map(String::as_str);
        let earlier_names = names.chain(known.iter().copied()).map(fold_case).collect();
        Ok(Head {
            path,
            text,
            start,
            line,
            encoding,
            syntax,
            options,
            known,
            earlier_names,
            previous,
            takes_all_lines,
        })
    }

    /// Whether it has names, and only such as the table or the previous file has.
    fn has_earlier_names(&self, row: &Row) -> bool {
        let is_known =
            |name: &String| name.is_empty() || self.earlier_names.contains(&fold_case(name.trim()));
        row.reach() > 0 && row.fields.iter().all(is_known)
    }

    fn log(&self) -> Result<Option<Log>> {
        if let Some(pattern) = &self.options.pattern {
            return Log::of_pattern(pattern).map(Some);
        } else if self.options.delimiter.is_some() || self.options.no_header || self.takes_all_lines
        {
            return Ok(None);
        }
        let names = self.previous.iter().flat_map(|it| &it.names).map(String::as_str);
        let known: Vec<&str> = names.chain(self.known.iter().copied()).collect();
        Ok(Log::recognise(&self.text[self.start..], self.syntax, &known))
    }

    fn log_dialect(&self, log: Log, notices: &mut Vec<String>) -> Dialect {
        let names = log.names();
        let is_first = self.known.is_empty() && self.previous.is_none_or(|it| it.names != names);
        if is_first && matches!(log, Log::Access([_, true])) {
            notices.push(format!(
                "{}: what its lines have beyond an access log's fields is the column extra; {} can split that",
                self.path.display(),
                Term::Pattern
            ));
        }
        Dialect {
            encoding: self.encoding,
            // Neither is looked for, but a backslash before either is taken off.
            syntax: Syntax { delimiter: b'"', escape: Some(b'\\'), ..self.syntax },
            log: Some(log),
            names,
            has_header: false,
            shape: Shape::default(),
            footer: None,
            data_offset: self.start,
            data_line: self.line,
        }
    }

    /// The first rows, split at the delimiter that suits them best.
    fn table(&mut self) -> Result<Table> {
        let declared = self.declared_delimiter();
        Ok(match self.options.delimiter.or(declared) {
            Some(delimiter) => self.split_at(delimiter),
            None => {
                let tables = DELIMITERS.into_iter().map(|it| self.split_at(it));
                let best = tables.filter(|it| it.width() > 1).max_by_key(Table::merit);
                let is_tsv = crate::ending(self.path).is_some_and(|it| it == "tsv");
                best.unwrap_or_else(|| self.split_at(if is_tsv { b'\t' } else { b',' }))
            }
        })
    }

    /// Passes over a first line such as `sep=;`, which is for Excel.
    fn declared_delimiter(&mut self) -> Option<u8> {
        let rest = &self.text[self.start..];
        let length = memchr::memchr(self.syntax.line_end, rest)? + 1;
        let line = str::from_utf8(&rest[..length]).ok()?.trim_matches(['\r', '\n', '"']);
        let (word, &[delimiter]) = line.as_bytes().split_at_checked(4)? else { return None };
        word.eq_ignore_ascii_case(b"sep=").then(|| {
            (self.start, self.line) = (self.start + length, self.line + 1);
            delimiter
        })
    }

    fn split_at(&self, delimiter: u8) -> Table {
        let is_cut = self.text.len() == HEAD_BYTES;
        let is_told = self.options.skip_lines.is_some() || self.options.no_header;
        let read = |syntax| {
            let mut sample = Sample::first(&self.text, self.start, self.line, syntax, is_cut);
            let found = if is_told { 0 } else { table_start(&sample.rows) };
            let is_header = |row: &Row| {
                row.width() == sample.rows[found].width()
                    && !row.is_lone()
                    && self.has_earlier_names(row)
            };
            let start = sample.rows[..found].iter().position(is_header).unwrap_or(found);
            sample.end_at_broken_quote(start);
            Table { sample, start }
        };
        let table = read(Syntax { delimiter, ..self.syntax });
        if table.sample.broken.is_none() || self.options.escape.is_some() {
            return table;
        }
        let escaped =
            read(Syntax { escape: Some(b'\\'), escapes_bare_fields: false, ..table.sample.syntax });
        if escaped.sample.broken.is_none() { escaped } else { table }
    }

    fn table_dialect(&self, table: &Table, notices: &mut Vec<String>) -> Result<Dialect> {
        let (first, syntax) = (self.first_row(table)?, table.sample.syntax);
        let mut tell = |text: String| notices.push(format!("{}: {text}", self.path.display()));
        let (width, mut body) = (table.width(), table.body());
        let has_header = self.has_header(table, &mut tell);
        self.tell_of_title(table, has_header, &mut tell);
        if syntax.escape != self.syntax.escape {
            tell(format!(
                "\\\" is read as a quote inside a field; {} undoes that",
                Term::DoubledQuotes
            ));
        }

        let (mut names, mut start) =
            (vec![String::new(); first.width()], (first.start, first.line));
        let mut is_ruled = false;
        if has_header {
            names = first.fields.iter().map(|name| name.trim().to_owned()).collect();
            start = (first.end, first.next_line);
            if let Some((rule, rest)) = body.split_first().filter(|it| underlines(it.0, first)) {
                (start, body, is_ruled) = ((rule.end, rule.next_line), rest, true);
            }
            if table.has_row_names() {
                names.insert(0, String::new());
                tell("the header has one name too few, so the first column, of the rows' names, is column0".into());
            }
            names.resize(width, String::new());
        } else if let Some(previous) = self.previous_names(width) {
            names = previous.to_vec();
        }
        let mut shape = Shape::of(body, names.len());
        shape.is_ruled = is_ruled;
        Ok(Dialect {
            encoding: self.encoding,
            syntax,
            log: None,
            names,
            has_header,
            footer: (!self.takes_all_lines).then(|| Footer::Unlike(shape.clone(), syntax)),
            shape,
            data_offset: start.0,
            data_line: start.1,
        })
    }

    fn first_row<'t>(&self, table: &'t Table) -> Result<&'t Row> {
        let (path, text) = (self.path, &self.text);
        let Some(first) = table.sample.rows.get(table.start) else {
            return Err(match table.sample.broken {
                _ if text.len() == HEAD_BYTES => {
                    Error::input(path, "no header ends within the first 4 MiB")
                }
                Some(broken) => Error::at_line(path, broken.line, broken.problem()),
                None => Error::input(path, "the file is empty"),
            });
        };
        let row = &text[first.start..first.end];
        check_text(row, self.encoding, self.syntax.line_end, path, first.line)?;
        if row.contains(&0) {
            let problem = format!(
                "this is binary data, or UTF-16 without its mark (then pass {})",
                Term::Encoding("utf-16le")
            );
            return Err(Error::at_line(path, first.line, problem));
        }
        Ok(first)
    }

    /// The names of the file before, for one that goes on from it without a header.
    fn previous_names(&self, width: usize) -> Option<&[String]> {
        let names = self.previous.filter(|it| it.log.is_none()).map(|it| &it.names[..]);
        names.filter(|it| it.len() == width && it.iter().any(|name| !name.is_empty()))
    }

    /// Where its own rows do not tell, a file is read as those before it.
    fn has_header(&self, table: &Table, tell: &mut impl FnMut(String)) -> bool {
        if self.options.header || self.options.no_header {
            return self.options.header;
        }
        let (first, body) = (&table.sample.rows[table.start], table.body());
        let is_unnamed = |&(at, name): &(usize, &&str)| **name == format!("column{at}");
        let follows_headerless = match self.previous {
            Some(previous) => !previous.has_header && previous.names.len() == first.width(),
            None => self.known.iter().enumerate().take_while(is_unnamed).count() >= first.width(),
        };
        if self.takes_all_lines
            || self.has_earlier_names(first)
            || table.has_row_names()
            || body.first().is_some_and(|row| underlines(row, first))
        {
            return true;
        }
        let shape = Shape::of(body, first.width());
        match shape.first_row(first, body) {
            FirstRow::Names => true,
            _ if follows_headerless => false,
            // A header such as `size,10,25` may have gained a column.
            _ if 2 * first
                .fields
                .iter()
                .filter(|it| self.earlier_names.contains(&fold_case(it)))
                .count()
                > first.width() =>
            {
                true
            }
            FirstRow::Values => {
                let names = match self.previous_names(first.width()) {
                    Some(_) => "those of the file before",
                    None => "column0, column1 and so on",
                };
                tell(format!(
                    "line {} is like the rows below it, so it is taken as data, and the columns are {names}; \
                     {} takes it as their names",
                    first.line,
                    Term::Header
                ));
                false
            }
            verdict => {
                let recurs = |at: usize| {
                    let cell = Some(&first.fields[at]).filter(|_| first.kinds[at] == Kind::Text);
                    body.iter().any(|row| {
                        cell.is_some() && row.fields.get(at) == cell && row.fields != first.fields
                    })
                };
                if verdict == FirstRow::Doubtful || (0..first.width()).any(recurs) {
                    tell(format!("the header looks like data; if it is, pass {}", Term::NoHeader));
                }
                true
            }
        }
    }

    fn tell_of_title(&self, table: &Table, has_header: bool, tell: &mut impl FnMut(String)) {
        let (rows, options) = (&table.sample.rows, self.options);
        let (first, body) = (&rows[table.start], table.body());
        if let Some(title) =
            rows[..table.start].iter().find(|row| row.reach() > 0 && !row.is_rule())
        {
            let role = if has_header { "the header" } else { "the first row" };
            return tell(format!(
                "line {} is taken as {role}, and the lines above it, from \"{}\" on, are skipped as a title; \
                 {} sets their number",
                first.line,
                excerpt(&title.text()),
                Term::Skip
            ));
        } else if options.skip_lines.is_some() || !has_header {
            return;
        }
        let splits_body = |delimiter| {
            let rows = self.split_at(delimiter).sample.rows;
            usual_width(&rows) > 1 && rows.get(1).is_some_and(|row| !row.is_lone())
        };
        let is_header_too = |(second, rest): (&Row, &[Row])| {
            let shape = Shape::of(rest, first.width());
            second.filled() == first.width()
                && shape.first_row(second, rest) == FirstRow::Names
                && shape.named_by(second) > 0
        };
        if table.width() == 1 && crate::ending(self.path).is_some_and(|it| it == "log") {
            tell(format!(
                "it is no access log, and is read as one column under a header; {} finds the fields of any log",
                Term::Pattern
            ));
        } else if first.is_lone()
            && options.delimiter.is_none()
            && DELIMITERS.into_iter().any(splits_body)
        {
            tell(format!(
                "the first line names one column, and later ones seem to have more; if it is a title, pass {}",
                Term::SkipOne
            ));
        } else if body.split_first().is_some_and(is_header_too) {
            tell(format!(
                "line {} could be the header too; if line {} is a title, pass {}",
                body[0].line,
                first.line,
                Term::SkipOne
            ));
        }
    }
}

/// Whether `row` is a line of dashes under `header`.
fn underlines(row: &Row, header: &Row) -> bool {
    let is_as_long =
        |(dashes, name): (&String, &String)| *dashes == "-".repeat(name.chars().count());
    row.is_rule()
        || row.width() == header.width()
            && row.fields.iter().zip(&header.fields).all(is_as_long)
            && row.fields.iter().any(|it| it.len() > 1)
}

impl Table {
    fn body(&self) -> &[Row] {
        self.sample.rows.get(self.start + 1..).unwrap_or_default()
    }

    /// Whether it has rows, and each has one field more than the header and passes `test`.
    fn is_one_wider(&self, test: impl Fn(&Row) -> bool) -> bool {
        let (header, body) = (self.sample.rows.get(self.start), without_remarks(self.body()));
        header.is_some_and(|header| {
            !body.is_empty()
                && body.iter().all(|row| row.width() == header.width() + 1 && test(row))
        })
    }

    /// Some programs end every row but the header with a delimiter.
    fn is_trailed(&self) -> bool {
        self.body().len() > 1
            && self.sample.rows[self.start].width() > 1
            && self.is_one_wider(|row| row.reach() < row.width())
    }

    /// R writes each row's name first, and no name for those. Rows would look alike if each had a
    /// stray delimiter, but a value seldom has a tab, and never has one beside quoted texts.
    fn has_row_names(&self) -> bool {
        let is_tabbed = self.sample.syntax.delimiter == b'\t';
        let Some(header) = self.sample.rows.get(self.start) else { return false };
        let names = || self.body().iter().map(|row| &row.fields[0]).collect::<HashSet<_>>();
        !self.is_trailed()
            && self.is_one_wider(|row| {
                header.is_quoted && row.is_quoted || is_tabbed && header.width() > 1
            })
            && names().len() == self.body().len()
    }

    fn width(&self) -> usize {
        let header = self.sample.rows.get(self.start).map_or(0, Row::width);
        header + usize::from(self.is_trailed() || self.has_row_names())
    }

    /// The right delimiter gives rows of one width, from the first line on. Of those that do, it is
    /// more likely a tab or semicolon, since commas are common in values, and else the most frequent.
    fn merit(&self) -> (usize, bool, usize) {
        let (Sample { rows, broken, syntax, .. }, width) = (&self.sample, self.width());
        let title = rows[..self.start].iter().filter(|row| !row.is_comment() && !row.is_rule());
        let body = || self.body().iter().filter(|row| !row.is_rule());
        let widths = rows[self.start].reach()..=width;
        let regular = body().filter(|row| row.width() > 1 && widths.contains(&row.width())).count();
        let misquoted = broken.is_some_and(|broken| broken.closes);
        let all = title.count() + 1 + body().count() + usize::from(misquoted);
        (1000 * (1 + regular) / all, b";\t".contains(&syntax.delimiter), width)
    }
}
