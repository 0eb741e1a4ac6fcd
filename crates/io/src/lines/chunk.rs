use std::path::Path;
use std::sync::Arc;

use bitsift_bitmap::kernel::mark_bytes;

use super::LineFormat;

/// Whole lines of one input.
#[derive(Debug)]
pub struct Chunk {
    /// Reused, and so longer than the text.
    pub(super) buffer: Vec<u8>,
    /// Of the text, whose last byte is a line end.
    pub(super) length: usize,
    pub(super) format: LineFormat,
    /// Whether its input is a bitmap that does not say what its members stand for.
    pub(super) is_untyped: bool,
    /// What messages call its input.
    pub name: Arc<Path>,
    /// Which of the inputs that is, from 0.
    pub input: usize,
    /// The number of its first line there, from 1.
    pub first_line: u64,
    /// How many lines it has.
    pub line_count: usize,
}

impl Chunk {
    /// Its bytes, with the line ends.
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    /// Its lines, without their ends.
    pub fn lines(&self) -> Lines<'_> {
        Lines {
            text: self.text(),
            line_end: self.format.line_end(),
            drops_return: !self.format.raw && !self.format.zero,
            start: 0,
            marks: [0; _],
            word: 0,
            words_taken: 0,
        }
    }
}

/// The lines of a [`Chunk`]. Their ends are found a page at a time, by vector compares.
pub struct Lines<'a> {
    text: &'a [u8],
    line_end: u8,
    drops_return: bool,
    start: usize,
    marks: [u64; 64],
    /// The line ends still ahead in the last word taken.
    word: u64,
    words_taken: usize,
}

impl<'a> Lines<'a> {
    #[inline(always)]
    fn trimmed(&self, line: &'a [u8]) -> &'a [u8] {
        if self.drops_return { line.strip_suffix(b"\r").unwrap_or(line) } else { line }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        while self.word == 0 {
            let rest = self.text.get(64 * self.words_taken..).filter(|rest| !rest.is_empty())?;
            if self.words_taken.is_multiple_of(self.marks.len()) {
                mark_bytes(
                    &rest[..rest.len().min(64 * self.marks.len())],
                    [self.line_end],
                    &mut self.marks,
                );
            }
            self.word = self.marks[self.words_taken % self.marks.len()];
            self.words_taken += 1;
        }
        let end = 64 * (self.words_taken - 1) + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        let line = &self.text[std::mem::replace(&mut self.start, end + 1)..end];
        Some(self.trimmed(line))
    }

    /// Keeps its place in registers, so this and `for_each` are faster than a loop.
    #[inline(always)]
    fn fold<B, F: FnMut(B, &'a [u8]) -> B>(self, mut state: B, mut step: F) -> B {
        let (text, mut start, mut marks) = (self.text, self.start, [0; 64]);
        for (base, page) in
            (start..).step_by(64 * marks.len()).zip(text[start..].chunks(64 * marks.len()))
        {
            mark_bytes(page, [self.line_end], &mut marks);
            for (base, mut word) in (base..base + page.len()).step_by(64).zip(marks) {
                while word != 0 {
                    let end = base + word.trailing_zeros() as usize;
                    state = step(state, self.trimmed(&text[start..end]));
                    (start, word) = (end + 1, word & (word - 1));
                }
            }
        }
        state
    }
}
