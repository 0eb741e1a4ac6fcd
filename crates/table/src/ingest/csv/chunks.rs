//! Cuts a file into chunks of whole rows, which threads can parse on their own.

use std::io::{self, BufReader, Read};

use bitsift_io::{Input, PathContext, Position};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::dialect::Dialect;
use super::fields::Syntax;
use crate::{Error, Result};

const LONGEST_ROW: usize = 128 << 20;

pub(super) struct Chunk {
    pub text: Vec<u8>,
    pub first_line: u64,
    /// The number of line ends in it.
    pub lines: u64,
}

/// The text of `input` as UTF-8, without a byte-order mark.
pub(super) fn open_text(
    input: &Input,
    encoding: Option<&'static Encoding>,
    position: &Position,
) -> Result<impl Read + Send + 'static> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    // Asked for fewer bytes than its last character has, the decoder loses some.
    Ok(BufReader::new(decoder.build(input.decompressed(position)?)))
}

pub(super) struct Chunks<'a> {
    input: &'a Input,
    reader: Box<dyn Read + Send>,
    syntax: Syntax,
    size: usize,
    /// What was read beyond the last chunk's end.
    pending: Vec<u8>,
    line: u64,
}

impl<'a> Chunks<'a> {
    /// Starts at the first row of data.
    pub fn open(
        input: &'a Input,
        dialect: &Dialect,
        size: usize,
        position: &Position,
    ) -> Result<Self> {
        let mut reader = Box::new(open_text(input, dialect.encoding, position)?);
        let mut above = reader.by_ref().take(dialect.data_offset as u64);
        io::copy(&mut above, &mut io::sink()).at("read", input.name())?;
        Ok(Chunks {
            input,
            reader,
            syntax: dialect.syntax,
            size,
            pending: Vec::new(),
            line: dialect.data_line,
        })
    }

    /// Up to `count` chunks, in the buffers of `spent` ones.
    pub fn next_wave(&mut self, count: usize, mut spent: Vec<Chunk>) -> Result<Vec<Chunk>> {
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
            if filled < wanted {
                break self.end_of_content(&text[..filled]);
            }
            // Blank lines wait for the next chunk: only a row after them makes them count.
            let whole = self.syntax.last_row_end(&text).unwrap_or(0);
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
        self.pending.clear();
        self.pending.extend_from_slice(&text[end..filled]);
        text.truncate(end);
        let lines = memchr::memchr_iter(self.syntax.line_end, &text).count() as u64;
        self.line += lines;
        Ok((end > 0).then_some(Chunk { text, first_line: self.line - lines, lines }))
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
        let line_end = self.syntax.line_end;
        let last = text.iter().rposition(|&byte| byte != line_end && !self.syntax.is_blank(byte));
        last.map_or(0, |last| {
            memchr::memchr(line_end, &text[last..]).map_or(text.len(), |at| last + at + 1)
        })
    }
}
