//! Splits text into rows and fields.
//!
//! The CSV libraries forgive a broken quote and do not tell `""` from an empty field, and both
//! matter here.

use bitsift_bitmap::kernel::{mark_bytes, prefetch};
use bitsift_io::Term;
use bitsift_value::Error;

const QUOTE: u8 = b'"';

#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub delimiter: u8,
    /// LF, which covers CRLF since CR counts as a blank, or CR alone.
    pub line_end: u8,
    pub quotes: bool,
    /// What makes the next quote, delimiter or line end ordinary, inside quotes and perhaps outside.
    pub escape: Option<u8>,
    pub escapes_bare_fields: bool,
    pub comment: Comment,
}

/// What the lines to leave out begin with, if any are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Comment {
    bytes: [u8; 31],
    length: u8,
}

impl Comment {
    pub fn new(text: Option<&str>) -> Result<Comment, Error> {
        let (Some(text), mut comment) = (text, Comment::default()) else {
            return Ok(Comment::default());
        };
        let is_sound = !text.is_empty() && !text.contains(['\r', '\n']);
        let refusal =
            || Error::Option(format!("{} takes 1 to 31 bytes of one line", Term::Comment));
        let room = comment.bytes.get_mut(..text.len()).filter(|_| is_sound).ok_or_else(refusal)?;
        room.copy_from_slice(text.as_bytes());
        Ok(Comment { length: text.len() as u8, ..comment })
    }

    #[inline]
    pub fn begins(&self, line: &[u8]) -> bool {
        self.length > 0 && line.starts_with(&self.bytes[..self.length.into()])
    }
}

impl Syntax {
    /// As RFC 4180 has it.
    pub const fn new(delimiter: u8, line_end: u8) -> Syntax {
        let comment = Comment { bytes: [0; 31], length: 0 };
        Syntax {
            delimiter,
            line_end,
            quotes: true,
            escape: None,
            escapes_bare_fields: false,
            comment,
        }
    }

    /// Whether the byte after `before` is escaped.
    #[inline]
    fn escapes(&self, before: &[u8]) -> bool {
        self.escape.is_some_and(|escape| {
            before.iter().rev().take_while(|&&byte| byte == escape).count() % 2 == 1
        })
    }

    /// The same outside quotes.
    #[inline]
    fn escapes_bare(&self, before: &[u8]) -> bool {
        self.escapes_bare_fields && self.escapes(before)
    }

    /// Whether `byte` is padding when it is at either end of a field.
    #[inline]
    pub fn is_blank(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r') && byte != self.delimiter && byte != self.line_end
    }

    /// Where the last row that `text` holds whole ends. `text` starts at the start of a row.
    pub fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        let (mut outside, mut end) = (0, None);
        loop {
            let quote = if self.quotes { memchr::memchr(QUOTE, &text[outside..]) } else { None };
            let stop = quote.map_or(text.len(), |quote| outside + quote);
            let line_ends = memchr::memrchr_iter(self.line_end, &text[outside..stop]);
            let line_end =
                line_ends.map(|at| outside + at).find(|&at| !self.escapes_bare(&text[..at]));
            end = line_end.map(|line_end| line_end + 1).or(end);
            if quote.is_none() {
                return end;
            }
            outside = stop + 1;
            let before = text[..stop].iter().rposition(|&byte| !self.is_blank(byte));
            let ends_field = |at: usize| {
                [self.delimiter, self.line_end].contains(&text[at])
                    && !self.escapes_bare(&text[..at])
            };
            if before.is_none_or(ends_field) && !self.comment.begins(&text[end.unwrap_or(0)..]) {
                let Some(length) = self.quoted_length(&text[outside..]) else { return end };
                outside += length + 1;
            }
        }
    }

    /// How far it is to the closing quote.
    fn quoted_length(&self, text: &[u8]) -> Option<usize> {
        let mut length = 0;
        loop {
            length += memchr::memchr(QUOTE, &text[length..])?;
            length += match text.get(length + 1) {
                _ if self.escapes(&text[..length]) => 1,
                Some(&QUOTE) => 2,
                _ => return Some(length),
            };
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Quoting {
    Bare,
    Quoted,
    /// With doubled quotes or escapes inside.
    Escaped,
}

/// Where a field's content is, without its padding or quotes.
#[derive(Clone, Copy, Debug)]
pub(super) struct FieldSpan {
    start: u32,
    end: u32,
    pub quoting: Quoting,
}

impl FieldSpan {
    pub const ABSENT: FieldSpan = FieldSpan { start: 0, end: 0, quoting: Quoting::Bare };

    #[inline]
    pub fn new(range: std::ops::Range<usize>, quoting: Quoting) -> FieldSpan {
        FieldSpan { start: range.start as u32, end: range.end as u32, quoting }
    }

    /// Whether nothing at all was written, not even quotes.
    #[inline]
    pub fn is_absent(self) -> bool {
        self.start == self.end && self.quoting == Quoting::Bare
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Its content, which is put in `spare` if it has to be unescaped.
    #[inline]
    pub fn content<'a>(self, text: &'a [u8], syntax: &Syntax, spare: &'a mut Vec<u8>) -> &'a [u8] {
        let mut raw = &text[self.range()];
        if self.quoting != Quoting::Escaped {
            return raw;
        }
        spare.clear();
        let escape = syntax.escape.unwrap_or(QUOTE);
        let is_quoted = text[..self.start as usize].ends_with(&[QUOTE]);
        while let Some(at) = memchr::memchr2(QUOTE, escape, raw) {
            let is_pair = match raw[at..] {
                [QUOTE, next, ..] => next == QUOTE && is_quoted,
                [_, next, ..] => [QUOTE, escape, syntax.delimiter, syntax.line_end].contains(&next),
                _ => false,
            };
            let kept = at + usize::from(is_pair);
            spare.extend_from_slice(&raw[..at]);
            spare.push(raw[kept]);
            raw = &raw[kept + 1..];
        }
        spare.extend_from_slice(raw);
        spare
    }
}

/// A quote that does not close, or closes in mid-field.
#[derive(Clone, Copy, Debug)]
pub(super) struct BrokenQuote {
    /// Where it opens, counted as [`Rows::line`] is.
    pub line: u64,
    pub closes: bool,
}

impl BrokenQuote {
    pub fn problem(self) -> String {
        let fault =
            if self.closes { "has more text after its closing quote" } else { "is never closed" };
        format!(
            "a quoted field that starts here {fault}; a quote inside a field is written \"\", \
             or after what {} names, and {} reads quotes as ordinary text",
            Term::Escape,
            Term::NoQuotes
        )
    }
}

/// Reads the rows of a text shorter than 4 GiB.
pub(super) struct Rows<'a> {
    text: &'a [u8],
    syntax: Syntax,
    /// A bit for each delimiter, line end and quote.
    marks: Vec<u64>,
    word_at: usize,
    /// The marks of that word that are still ahead.
    word: u64,
    /// Where the next row starts.
    pub offset: usize,
    /// The line that the next row starts on.
    pub line: u64,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], syntax: Syntax, line: u64) -> Self {
        let mut marks = vec![0; text.len().div_ceil(64)];
        let quote = if syntax.quotes { QUOTE } else { syntax.delimiter };
        mark_bytes(text, [syntax.delimiter, syntax.line_end, quote], &mut marks);
        let word = marks.first().copied().unwrap_or(0);
        Rows { text, syntax, marks, word_at: 0, word, offset: 0, line }
    }

    /// The next mark and its byte. The text's end counts as a line end.
    #[inline]
    fn next_mark(&mut self) -> (usize, u8) {
        while self.word == 0 {
            let Some(&word) = self.marks.get(self.word_at + 1) else {
                return (self.text.len(), self.syntax.line_end);
            };
            (self.word_at, self.word) = (self.word_at + 1, word);
            prefetch(self.text, 64 * self.word_at + 1024);
        }
        let at = self.word_at * 64 + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        (at, self.text[at])
    }

    /// Moves on to the next line that is no comment.
    #[inline]
    pub fn skip_comments(&mut self) {
        while self.syntax.comment.begins(&self.text[self.offset..]) {
            let end = loop {
                if let (end, mark) = self.next_mark()
                    && mark == self.syntax.line_end
                    && (end == self.text.len() || !self.syntax.escapes_bare(&self.text[..end]))
                {
                    break end;
                }
            };
            (self.offset, self.line) = ((end + 1).min(self.text.len()), self.line + 1);
        }
    }

    /// Appends the fields of the next row, and says whether there was one.
    #[inline]
    pub fn read_row(&mut self, fields: &mut Vec<FieldSpan>) -> Result<bool, BrokenQuote> {
        if self.offset >= self.text.len() {
            return Ok(false);
        }
        let mut start = self.offset;
        loop {
            let (mut end, mut mark) = self.next_mark();
            let field;
            if mark == QUOTE && self.bare(start, end).is_absent() {
                (field, end, mark) = self.quoted(end + 1)?;
            } else {
                // A quote in mid-field, as in 5" disk, is just a character.
                while mark == QUOTE
                    || end < self.text.len() && self.syntax.escapes_bare(&self.text[start..end])
                {
                    (end, mark) = self.next_mark();
                }
                field = self.marked(self.bare(start, end), self.syntax.escapes_bare_fields);
            }
            fields.push(field);
            start = end + 1;
            if mark == self.syntax.line_end {
                (self.offset, self.line) = (start.min(self.text.len()), self.line + 1);
                return Ok(true);
            }
        }
    }

    /// Appends the fields of the next row if it has `width`, and neither a quote nor padding, as
    /// nearly all rows do. Otherwise it reads nothing.
    #[inline]
    pub fn read_plain_row(&mut self, width: usize, fields: &mut Vec<FieldSpan>) -> bool {
        let (text, Syntax { delimiter, line_end, .. }, before) =
            (self.text, self.syntax, fields.len());
        let (mut start, mut word_at, mut word) = (self.offset, self.word_at, self.word);
        fields.resize(before + width, FieldSpan::ABSENT);
        let mut read = |field: &mut FieldSpan, expected: u8| {
            while word == 0 {
                (word_at, word) = (word_at + 1, *self.marks.get(word_at + 1)?);
                prefetch(text, 64 * word_at + 1024);
            }
            let mark = word_at * 64 + word.trailing_zeros() as usize;
            let (first, &[mut last, found]) = (*text.get(start)?, text.get(..=mark)?.last_chunk()?);
            let mut end = mark;
            if expected == b'\n' && last == b'\r' && start < end {
                (end, last) = (end - 1, *text.get(end.wrapping_sub(2))?);
            }
            (field.start, field.end) = (start as u32, end as u32);
            let is_plain = (found == expected) & ((first > b' ') & (last > b' ') | (start == end));
            (start, word) = (mark + 1, word & (word - 1));
            is_plain.then_some(())
        };
        let is_read = fields[before..].split_last_mut().and_then(|(last, others)| {
            others.iter_mut().try_for_each(|field| read(field, delimiter))?;
            read(last, line_end)
        });
        match is_read {
            Some(()) => {
                (self.offset, self.word_at, self.word, self.line) =
                    (start, word_at, word, self.line + 1)
            }
            None => fields.truncate(before),
        }
        is_read.is_some()
    }

    #[inline]
    fn bare(&self, mut start: usize, mut end: usize) -> FieldSpan {
        let is_padding = |byte: u8| byte <= b' ' && self.syntax.is_blank(byte);
        while start < end && is_padding(self.text[start]) {
            start += 1;
        }
        while start < end && is_padding(self.text[end - 1]) {
            end -= 1;
        }
        FieldSpan { start: start as u32, end: end as u32, quoting: Quoting::Bare }
    }

    /// Notes whether `field` has an escape, if it `can`.
    #[inline]
    fn marked(&self, field: FieldSpan, can: bool) -> FieldSpan {
        match self.syntax.escape {
            Some(escape) if can && self.text[field.range()].contains(&escape) => {
                FieldSpan { quoting: Quoting::Escaped, ..field }
            }
            _ => field,
        }
    }

    /// The quoted field whose content starts at `start`, and the mark that ends it.
    fn quoted(&mut self, start: usize) -> Result<(FieldSpan, usize, u8), BrokenQuote> {
        let (line, mut quoting) = (self.line, Quoting::Quoted);
        loop {
            let (at, mark) = self.next_mark();
            if at == self.text.len() {
                return Err(BrokenQuote { line, closes: false });
            } else if mark != QUOTE || self.syntax.escapes(&self.text[start..at]) {
                self.line += u64::from(mark == self.syntax.line_end);
                continue;
            }
            let (next, mark) = self.next_mark();
            if mark == QUOTE && next == at + 1 {
                quoting = Quoting::Escaped;
            } else if mark != QUOTE && self.bare(at + 1, next).is_absent() {
                return Ok((self.marked(FieldSpan::new(start..at, quoting), true), next, mark));
            } else {
                return Err(BrokenQuote { line, closes: true });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMAS: Syntax = Syntax::new(b',', b'\n');

    #[test]
    fn plain_rows_read_as_any_other() {
        let (mut rng, mut plain) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let text: Vec<u8> = (0..rng.usize(..150))
                .map(|_| b"aaaaaaaaaaa,,,,\n\n\n\r\r\" "[rng.usize(..22)])
                .collect();
            let (mut quick, mut general) =
                (Rows::new(&text, COMMAS, 1), Rows::new(&text, COMMAS, 1));
            let (mut found, mut expected) = (Vec::new(), Vec::new());
            while let Ok(true) = general.read_row(&mut expected) {
                match quick.read_plain_row(2, &mut found) {
                    true => plain += 1,
                    false => assert!(quick.read_row(&mut found).unwrap()),
                }
                let read = |spans: &[FieldSpan]| {
                    spans.iter().map(|it| (&text[it.range()], it.quoting)).collect::<Vec<_>>()
                };
                assert_eq!(
                    (read(&found), quick.offset, quick.line),
                    (read(&expected), general.offset, general.line)
                );
            }
        }
        assert!(plain > 5_000);
    }

    /// The chunker and the row reader must agree on where rows end, whatever the quotes.
    #[test]
    fn both_readers_find_the_same_row_ends() {
        let (mut rng, mut sound) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..40_000 {
            let (escape, escapes_bare_fields) = (rng.bool().then_some(b'\\'), rng.bool());
            let comment = Comment::new(rng.bool().then_some("#")).unwrap();
            let syntax = Syntax { escape, escapes_bare_fields, comment, ..COMMAS };
            let mut text: Vec<u8> =
                (0..rng.usize(..24)).map(|_| b"a,\n\n\" \\#"[rng.usize(..8)]).collect();
            text.extend(b"a\nz");
            let (mut rows, mut ends) = (Rows::new(&text, syntax, 1), Vec::new());
            let broken = loop {
                let start = rows.offset;
                rows.skip_comments();
                let comments = memchr::memchr_iter(b'\n', &text[start..rows.offset]);
                let comments = comments.filter(|at| !syntax.escapes_bare(&text[..start + at]));
                ends.extend(comments.map(|at| start + at + 1));
                match rows.read_row(&mut Vec::new()) {
                    Ok(true) => ends.push(rows.offset),
                    other => break other.is_err(),
                }
            };
            if !broken {
                sound += 1;
                ends.pop();
                for cut in 0..=text.len() {
                    let expected = ends.iter().copied().rfind(|&end| end <= cut);
                    let shown = text.escape_ascii();
                    assert_eq!(syntax.last_row_end(&text[..cut]), expected, "{shown} {syntax:?}");
                }
            }
        }
        assert!(sound > 10_000);
    }
}
