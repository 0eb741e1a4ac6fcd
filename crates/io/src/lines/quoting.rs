//! Finds the lines whose key would be another if CSV's quoting were obeyed. Only quotes are looked
//! at, so text with none costs one search.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{Chunk, KeyRule, LineFormat, excerpt};
use crate::{Error, Result};

/// Follows the chunks of one input.
#[derive(Clone)]
pub(super) struct QuoteCheck {
    /// The number of fields before the key.
    skip: usize,
    delimiter: memmem::Finder<'static>,
    line_end: u8,
    /// For each [`Dialect`], the line of an earlier chunk on which a quote opened a field that
    /// none has closed.
    open_since: [Option<u64>; 2],
}

/// How a quoted field holds a quote. A file does not say, so both are tried.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Doubled,
    /// After a backslash, or doubled.
    Escaped,
}

enum Closing {
    /// The quote here ends the field.
    At(usize),
    /// More of the field follows the quote, so the first one was only text.
    Stray,
    Missing,
}

impl QuoteCheck {
    /// `None` where quotes are only text: between spaces they are, as in logs.
    pub fn new(rule: &KeyRule, format: LineFormat) -> Option<QuoteCheck> {
        let is_csv = |it: &&[u8]| !format.raw && *it != b" " && !it.contains(&b'"');
        let delimiter = memmem::Finder::new(rule.delimiter.as_deref().filter(is_csv)?).into_owned();
        Some(QuoteCheck {
            skip: rule.skip?,
            delimiter,
            line_end: format.line_end(),
            open_since: [None; 2],
        })
    }

    pub fn check(&mut self, chunk: &Chunk) -> Result<()> {
        let Some(first) = memchr(b'"', chunk.text()) else { return Ok(()) };
        let has_escapes = !self.delimiter.needle().contains(&b'\\')
            && memmem::find(&chunk.text()[first.saturating_sub(1)..], b"\\\"").is_some();
        let [doubled, escaped] = self.open_since;
        let open_since = self.follow(chunk, Dialect::Doubled, doubled)?;
        self.open_since = match has_escapes {
            true => [open_since, self.follow(chunk, Dialect::Escaped, escaped)?],
            false if escaped == doubled => [open_since; 2],
            false => [open_since, self.follow(chunk, Dialect::Doubled, escaped)?],
        };
        Ok(())
    }

    /// Checks `chunk` in one dialect, and returns what `open_since` is after it.
    fn follow(
        &self,
        chunk: &Chunk,
        dialect: Dialect,
        mut open_since: Option<u64>,
    ) -> Result<Option<u64>> {
        let (text, line_end) = (chunk.text(), self.line_end);
        let line_at = |at| chunk.first_line + memchr_iter(line_end, &text[..at]).count() as u64;
        let fault =
            |line, problem| Err(Error::Quoted { path: chunk.name.to_path_buf(), line, problem });
        let spans_lines = |line| fault(line, "a quoted field goes on in the next line".into());
        if let Some(line) = open_since {
            match self.closing(text, 0, dialect) {
                Closing::At(_) => return spans_lines(line),
                Closing::Stray => open_since = None,
                Closing::Missing => {}
            }
        }
        // Up to `counted`, the line has `before` delimiters.
        let (mut from, mut counted, mut before) = (0, 0, 0);
        while let Some(open) = memchr(b'"', &text[from..]).map(|at| from + at) {
            from = open + 1;
            if !self.starts_field(&text[..open]) {
                continue;
            }
            let close = match self.closing(text, from, dialect) {
                Closing::At(close) => close,
                Closing::Stray => continue,
                Closing::Missing => {
                    open_since.get_or_insert_with(|| line_at(open));
                    continue;
                }
            };
            let field = &text[from..close];
            if memchr(line_end, field).is_some() {
                return spans_lines(line_at(open));
            }
            if let Some(end) = memrchr(line_end, &text[counted..open]) {
                (counted, before) = (counted + end + 1, 0);
            }
            let wanted = (self.skip + 1).saturating_sub(before);
            before += self.delimiter.find_iter(&text[counted..open]).take(wanted).count();
            if before == self.skip {
                return fault(line_at(open), format!("the key {} is quoted", excerpt(field)));
            } else if before < self.skip && self.delimiter.find(field).is_some() {
                let problem = format!("the quoted field {} holds the delimiter", excerpt(field));
                return fault(line_at(open), problem);
            }
            (from, counted) = (close + 1, close + 1);
        }
        Ok(open_since)
    }

    /// Whether a field starts after `text`, but for spaces.
    fn starts_field(&self, mut text: &[u8]) -> bool {
        loop {
            match text {
                _ if text.ends_with(self.delimiter.needle()) => return true,
                [rest @ .., b' '] => text = rest,
                _ => return text.last().is_none_or(|&last| last == self.line_end),
            }
        }
    }

    /// What the first quote from `from` on is, that is not doubled or escaped.
    fn closing(&self, text: &[u8], mut from: usize, dialect: Dialect) -> Closing {
        while let Some(quote) = memchr(b'"', &text[from..]).map(|at| from + at) {
            let mut after = &text[quote + 1..];
            let backslashes = text[from..quote].iter().rev().take_while(|&&byte| byte == b'\\');
            if dialect == Dialect::Escaped && backslashes.count() % 2 == 1 {
                from = quote + 1;
                continue;
            } else if after.starts_with(b"\"") {
                from = quote + 2;
                continue;
            }
            loop {
                match after {
                    _ if after.starts_with(self.delimiter.needle()) => return Closing::At(quote),
                    [b' ' | b'\r', rest @ ..] => after = rest,
                    [end, ..] if *end == self.line_end => return Closing::At(quote),
                    _ => return Closing::Stray,
                }
            }
        }
        Closing::Missing
    }
}
