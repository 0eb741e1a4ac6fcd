//! Cuts a file into chunks of whole rows, which threads can parse on their own.

use std::io::{self, Read};

use bitsift_io::{Input, PathContext, Position};
use bitsift_value::{Error, Result};
use encoding_rs::Encoding;
use rayon::prelude::*;

use super::{Example, open_text};
use crate::share::Share;

const LONGEST_ROW: usize = 128 << 20;

pub(crate) struct Chunk {
    pub text: Vec<u8>,
    pub first_line: u64,
    /// The number of line ends in it.
    pub lines: u64,
}

/// Where a file's rows start and end.
pub(crate) struct Framing {
    pub encoding: Option<&'static Encoding>,
    /// Where in the decoded text the rows start, and on which line.
    pub offset: usize,
    pub line: u64,
    pub line_end: u8,
    /// Never counts as a blank.
    pub delimiter: u8,
    /// Where the last row ends that a text, which starts with a row, holds whole.
    pub last_end: Box<LastEnd>,
    /// A parser of JSON itself fails if its text ends within a row.
    pub is_json: bool,
}

pub(crate) type LastEnd = dyn Fn(&[u8]) -> Option<usize> + Send;

/// Finds the lines below a file's last row, in a text that starts with a row.
pub(crate) trait Ending: Send {
    /// No byte before this belongs to them, however the file goes on.
    fn earliest_start(&self, text: &[u8]) -> usize;

    /// Where they start, if the file ends with `text`.
    fn start(&self, text: &[u8]) -> usize;
}

/// Parses some chunks on all threads while the next are read.
pub(crate) struct Waves<'a> {
    chunks: Chunks<'a>,
    at_once: usize,
    wave: Vec<Chunk>,
    spent: Vec<Chunk>,
}

impl<'a> Waves<'a> {
    pub fn new(mut chunks: Chunks<'a>, at_once: usize) -> Result<Self> {
        Ok(Waves {
            wave: chunks.next_wave(at_once, Vec::new())?,
            chunks,
            at_once,
            spent: Vec::new(),
        })
    }

    /// What `parse` makes of each chunk of the next wave, in order; `None` at the end.
    pub fn next<T: Send>(
        &mut self,
        parse: impl Fn(&Chunk) -> Result<T> + Sync,
    ) -> Result<Option<Vec<T>>> {
        if self.wave.is_empty() {
            return Ok(None);
        }
        let (next, parsed): (_, Vec<Result<T>>) = rayon::join(
            || self.chunks.next_wave(self.at_once, std::mem::take(&mut self.spent)),
            || self.wave.par_iter().with_max_len(1).map(&parse).collect(),
        );
        let parsed = parsed.into_iter().collect::<Result<_>>()?;
        self.spent = std::mem::replace(&mut self.wave, next?);
        Ok(Some(parsed))
    }

    /// Makes the waves that are not yet read so many chunks.
    pub fn resize(&mut self, at_once: usize) {
        self.at_once = at_once;
    }

    /// The first of the lines below the last row, once all rows are read.
    pub fn footer(&self) -> Option<&Example> {
        self.chunks.footer.as_ref()
    }

    /// The number of the line after those that have been read.
    pub fn line(&self) -> u64 {
        self.chunks.line
    }

    /// How many of the file's stored bytes have been read.
    pub fn position(&self) -> u64 {
        self.chunks.position.get()
    }
}

pub(crate) struct Chunks<'a> {
    input: &'a Input,
    reader: Box<dyn Read + Send>,
    framing: Framing,
    position: Position,
    size: usize,
    /// What was read beyond the last chunk's end.
    pending: Vec<u8>,
    line: u64,
    ending: Option<Box<dyn Ending>>,
    footer: Option<Example>,
    /// Whether more of the file follows the stretch that is read.
    is_cut_short: bool,
    /// Whether a stretch has still to show a row, and so that no header or footer reaches across it.
    awaits_row: bool,
}

impl<'a> Chunks<'a> {
    /// Starts at the first row of data, or of the share's stretch.
    pub fn open(input: &'a Input, share: &Share, framing: Framing, size: usize) -> Result<Self> {
        let stretch = share.stretch.as_ref();
        // A small file would be over before large buffers had paid for their page faults.
        let (position, size) =
            (Position::default(), size.min((input.size() as usize / 64).max(256 << 10)));
        let own = input.up_to(stretch.map_or(u64::MAX, |it| it.range.end));
        let (reader, line): (Box<dyn Read + Send>, _) = match stretch {
            Some(it) if it.range.start > 0 => {
                (Box::new(own.stored(it.range.start)?), it.before + 1)
            }
            _ => {
                let mut reader = open_text(&own, framing.encoding, &position)?;
                let mut above = reader.by_ref().take(framing.offset as u64);
                io::copy(&mut above, &mut io::sink()).at("read", input.name())?;
                (Box::new(reader), framing.line)
            }
        };
        Ok(Chunks {
            input,
            reader,
            line,
            framing,
            position,
            size,
            pending: Vec::new(),
            ending: None,
            footer: None,
            is_cut_short: stretch.is_some_and(|it| !it.is_last),
            awaits_row: stretch.is_some(),
        })
    }

    /// Where in the decoded text the file's rows start.
    pub fn first_offset(&self) -> usize {
        self.framing.offset
    }

    /// Whether a `text` that starts with a row can end a stretch.
    pub fn ends_with_row(&self, text: &[u8]) -> bool {
        self.framing.is_json
            || (self.framing.last_end)(text) == Some(text.len())
                && self.end_of_content(text) == text.len()
    }

    fn miscut(&self) -> Error {
        Error::at_line(self.input.name(), self.line, "it cannot be cut into whole rows near here")
    }

    /// Leaves out the lines that `ending` finds.
    pub fn with_ending(self, ending: Option<impl Ending + 'static>) -> Self {
        let ending = ending.filter(|_| !self.is_cut_short);
        Chunks { ending: ending.map(|it| Box::new(it) as _), ..self }
    }

    /// Up to `count` chunks, in the buffers of `spent` ones.
    fn next_wave(&mut self, count: usize, mut spent: Vec<Chunk>) -> Result<Vec<Chunk>> {
        let (mut wave, mut bytes) = (Vec::new(), 0);
        while wave.len() < count && bytes < count * self.size {
            let buffer = spent.pop().map(|chunk| chunk.text).unwrap_or_default();
            let Some(chunk) = self.next_in(buffer)? else { break };
            bytes += chunk.text.len();
            wave.push(chunk);
        }
        Ok(wave)
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        self.next_in(Vec::new())
    }

    fn next_in(&mut self, mut text: Vec<u8>) -> Result<Option<Chunk>> {
        text.resize(text.len().max(self.pending.len()), 0);
        text[..self.pending.len()].copy_from_slice(&self.pending);
        let mut filled = self.pending.len();
        let mut wanted = self.size.max(2 * filled);
        let end = loop {
            text.resize(wanted, 0);
            filled += self.fill(&mut text[filled..])?;
            if filled < wanted && self.is_cut_short {
                if filled > 0 && !self.ends_with_row(&text[..filled]) {
                    return Err(self.miscut());
                }
                break filled;
            } else if filled < wanted {
                // DOS programs end a file with Ctrl-Z.
                filled -= usize::from(text[..filled].ends_with(b"\x1a"));
                filled = self.without_footer(&text[..filled]);
                break self.end_of_content(&text[..filled]);
            }
            // Blank lines wait for the next chunk: only a row after them makes them count.
            let rows = self.ending.as_ref().map_or(wanted, |it| it.earliest_start(&text));
            let whole = (self.framing.last_end)(&text[..rows]).unwrap_or(0);
            match self.end_of_content(&text[..whole]) {
                0 if wanted > LONGEST_ROW => {
                    let problem =
                        "the row that starts here is over 128 MiB long; is a quote left open?";
                    return Err(Error::at_line(self.input.name(), self.line, problem));
                }
                0 => wanted = (2 * wanted).min(LONGEST_ROW + 2),
                end => break end,
            }
        };
        if std::mem::take(&mut self.awaits_row) && end == 0 {
            return Err(self.miscut());
        }
        self.pending.clear();
        self.pending.extend_from_slice(&text[end..filled]);
        text.truncate(end);
        let lines = memchr::memchr_iter(self.framing.line_end, &text).count() as u64;
        self.line += lines;
        Ok((end > 0).then_some(Chunk { text, first_line: self.line - lines, lines }))
    }

    /// The length of the rest of a file without its footer.
    fn without_footer(&mut self, text: &[u8]) -> usize {
        let Some(ending) = self.ending.take() else { return text.len() };
        let (start, line_end) = (ending.start(text), self.framing.line_end);
        let above = memchr::memchr_iter(line_end, &text[..start]).count() as u64;
        let mut lines = (self.line + above..).zip(text[start..].split(|&byte| byte == line_end));
        let first = lines
            .find(|(_, it)| it.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()));
        self.footer =
            first.map(|(line, it)| Example::new(self.input.name(), line, it.trim_ascii()));
        start
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.reader.read(&mut buffer[filled..]).at("read", self.input.name())? {
                0 => break,
                read => filled += read,
            }
        }
        Ok(filled)
    }

    /// Where the last line that is not blank ends.
    fn end_of_content(&self, text: &[u8]) -> usize {
        let line_end = self.framing.line_end;
        let last = text.iter().rposition(|&byte| {
            byte == self.framing.delimiter || !b" \t\r".contains(&byte) && byte != line_end
        });
        last.map_or(0, |last| {
            memchr::memchr(line_end, &text[last..]).map_or(text.len(), |at| last + at + 1)
        })
    }
}
