//! Splits text into rows and fields.
//!
//! The CSV libraries forgive a broken quote and do not tell `""` from an empty field, and both
//! matter here.

use bitsift_bitmap::kernel::{mark_bytes, prefetch};
use bitsift_io::Term;

const QUOTE: u8 = b'"';

#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub delimiter: u8,
    /// LF, which covers CRLF since CR counts as a blank, or CR alone.
    pub line_end: u8,
    pub quotes: bool,
}

impl Syntax {
    /// Whether `byte` is padding when it is at either end of a field.
    #[inline]
    pub fn is_blank(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r') && byte != self.delimiter && byte != self.line_end
    }

    /// Where the last row that `text` holds whole ends. `text` starts at the start of a row.
    pub fn last_row_end(self, text: &[u8]) -> Option<usize> {
        let (mut outside, mut end) = (0, None);
        loop {
            let quote = if self.quotes { memchr::memchr(QUOTE, &text[outside..]) } else { None };
            let stop = quote.map_or(text.len(), |quote| outside + quote);
            let line_end = memchr::memrchr(self.line_end, &text[outside..stop]);
            end = line_end.map(|line_end| outside + line_end + 1).or(end);
            if quote.is_none() {
                return end;
            }
            outside = stop + 1;
            let before = text[..stop].iter().rfind(|&&byte| !self.is_blank(byte));
            if before.is_none_or(|&byte| byte == self.delimiter || byte == self.line_end) {
                let Some(length) = quoted_length(&text[outside..]) else { return end };
                outside += length + 1;
            }
        }
    }
}

/// How far it is to the closing quote.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    loop {
        length += memchr::memchr(QUOTE, &text[length..])?;
        if text.get(length + 1) != Some(&QUOTE) {
            return Some(length);
        }
        length += 2;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Quoting {
    Bare,
    Quoted,
    /// Quoted, with doubled quotes inside.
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
    pub fn content<'a>(self, text: &'a [u8], spare: &'a mut Vec<u8>) -> &'a [u8] {
        let mut raw = &text[self.range()];
        if self.quoting != Quoting::Escaped {
            return raw;
        }
        spare.clear();
        while let Some(quote) = memchr::memchr(QUOTE, raw) {
            spare.extend_from_slice(&raw[..=quote]);
            raw = &raw[quote + 2..];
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
             and {} reads quotes as ordinary text",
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
            if mark != QUOTE {
                field = self.bare(start, end);
            } else if self.bare(start, end).is_absent() {
                (field, end, mark) = self.quoted(end + 1)?;
            } else {
                // A quote in mid-field, as in 5" disk, is just a character.
                while mark == QUOTE {
                    (end, mark) = self.next_mark();
                }
                field = self.bare(start, end);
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
        fields.resize(before + width, FieldSpan { start: 0, end: 0, quoting: Quoting::Bare });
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

    /// The quoted field whose content starts at `start`, and the mark that ends it.
    fn quoted(&mut self, start: usize) -> Result<(FieldSpan, usize, u8), BrokenQuote> {
        let (line, mut quoting) = (self.line, Quoting::Quoted);
        loop {
            let (at, mark) = self.next_mark();
            if at == self.text.len() {
                return Err(BrokenQuote { line, closes: false });
            } else if mark != QUOTE {
                self.line += u64::from(mark == self.syntax.line_end);
                continue;
            }
            let (next, mark) = self.next_mark();
            if mark == QUOTE && next == at + 1 {
                quoting = Quoting::Escaped;
            } else if mark != QUOTE && self.bare(at + 1, next).is_absent() {
                return Ok((
                    FieldSpan { start: start as u32, end: at as u32, quoting },
                    next,
                    mark,
                ));
            } else {
                return Err(BrokenQuote { line, closes: true });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMAS: Syntax = Syntax { delimiter: b',', line_end: b'\n', quotes: true };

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
        let mut rng = fastrand::Rng::with_seed(2);
        let mut sound = 0;
        for _ in 0..20_000 {
            let mut text: Vec<u8> =
                (0..rng.usize(..24)).map(|_| b"a,\n\n\" "[rng.usize(..6)]).collect();
            text.extend(b"\nz");
            let (mut rows, mut ends) = (Rows::new(&text, COMMAS, 1), Vec::new());
            let broken = loop {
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
                    assert_eq!(COMMAS.last_row_end(&text[..cut]), expected, "{text:?}");
                }
            }
        }
        assert!(sound > 5_000);
    }
}
