//! Writes a ledger's results in input order. Each list is in that order already, so a window of
//! positions at a time is filled from all lists, and then printed by all threads.

use std::ops::Range;

use rayon::prelude::*;

use super::list::{List, SpillReader};
use super::{Kind, entry, print};
use crate::Result;
use crate::sink::{Record, Sink};

const WINDOW: usize = 128 << 10;
/// The positions that a thread prints at a time.
const PART: usize = 16 << 10;
/// The window, and the text of this one and the one before.
pub const MEMORY: usize = WINDOW * (4 + 2 * 18);

pub struct Replay<'a, 's> {
    window: Window<'a>,
    /// The window's positions before this have been printed.
    printed: usize,
    /// Printed and not yet written.
    ready: Vec<Vec<u8>>,
    spare: Vec<Vec<u8>>,
    /// What follows `ready`.
    tail: Vec<u8>,
    sink: &'a Sink<'s>,
}

struct Window<'a> {
    kind: Kind,
    line_end: u8,
    /// Each with how many of its entries in memory have been taken.
    lists: Vec<(List<u64>, usize)>,
    file: SpillReader<'a>,
    start: u64,
    /// The first position after the window that has a result.
    next: Option<u64>,
    numbers: Vec<u32>,
    /// A bit for each position that has a number.
    present: Vec<u64>,
}

impl Window<'_> {
    /// Moves on to `start`.
    fn fill(&mut self, start: u64) -> Result<()> {
        (self.start, self.next) = (start, None);
        let (numbers, present) = (&mut self.numbers[..WINDOW], &mut self.present[..WINDOW / 64]);
        present.fill(0);
        for (bucket, (list, taken)) in self.lists.iter_mut().enumerate() {
            loop {
                let mut count = 0;
                for &entry in &list.items()[*taken..] {
                    let at = entry::value(entry) - start;
                    if at >= WINDOW as u64 {
                        break;
                    }
                    numbers[at as usize] = entry::number(entry, bucket);
                    present[at as usize / 64] |= 1 << (at % 64);
                    count += 1;
                }
                *taken += count;
                if let Some(position) = list.items().get(*taken).copied().map(entry::value) {
                    self.next = Some(self.next.map_or(position, |next| next.min(position)));
                    break;
                } else if !list.load_next(&self.file)? {
                    break;
                }
                *taken = 0;
            }
        }
        Ok(())
    }

    fn print(&self, Range { start, end }: Range<usize>, output: &mut Vec<u8>) {
        let mut text = std::mem::take(output);
        let (mut batch, mut count) = ([0; print::MOST], 0);
        for first in (start / 64 * 64..end).step_by(64) {
            let before_end = u64::MAX >> (first + 64).saturating_sub(end);
            let mut word =
                self.present[first / 64] & before_end & u64::MAX << start.saturating_sub(first);
            if count + word.count_ones() as usize > print::MOST {
                self.kind.write_lines(&batch[..count], self.line_end, &mut text);
                count = 0;
            }
            while word != 0 {
                batch[count] = self.numbers[first + word.trailing_zeros() as usize];
                (count, word) = (count + 1, word & (word - 1));
            }
        }
        self.kind.write_lines(&batch[..count], self.line_end, &mut text);
        *output = text;
    }
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(
        (lists, file): (Vec<List<u64>>, SpillReader<'a>),
        kind: Kind,
        line_end: u8,
        sink: &'a Sink<'s>,
    ) -> Result<Self> {
        let mut window = Window {
            kind,
            line_end,
            lists: lists.into_iter().map(|list| (list, 0)).collect(),
            file,
            start: 0,
            next: None,
            numbers: vec![0; WINDOW],
            present: vec![0; WINDOW / 64],
        };
        window.fill(0)?;
        let parts = || (0..WINDOW / PART).map(|_| Vec::with_capacity(18 * PART)).collect();
        Ok(Replay { window, printed: 0, ready: parts(), spare: parts(), tail: Vec::new(), sink })
    }

    /// Writes a key that is no number, after the numbers that come before its rank.
    pub fn insert(&mut self, record: Record) -> Result<()> {
        while let Some(next) = self.window.next.filter(|&next| next < record.rank) {
            self.leave_window(Some(next))?;
        }
        let end = (record.rank - self.window.start).min(WINDOW as u64) as usize;
        self.window.print(self.printed..end, &mut self.tail);
        self.printed = end;
        self.sink.encoding.encode(record, &mut self.tail);
        if self.tail.len() >= 4 * PART {
            write(&mut self.ready, &mut self.tail, self.sink)?;
        }
        Ok(())
    }

    /// Writes all that is left.
    pub fn finish(mut self) -> Result<()> {
        while let Some(next) = self.window.next {
            self.leave_window(Some(next))?;
        }
        self.leave_window(None)?;
        write(&mut self.ready, &mut self.tail, self.sink)
    }

    /// Prints the rest of the window and fills the `next`, while what came before is written.
    fn leave_window(&mut self, next: Option<u64>) -> Result<()> {
        bitsift_io::check_interrupt()?;
        let printed = std::mem::take(&mut self.printed);
        let (written, filled) = rayon::join(
            || write(&mut self.ready, &mut self.tail, self.sink),
            || {
                self.spare.par_iter_mut().enumerate().with_max_len(1).for_each(|(part, text)| {
                    let end = (part + 1) * PART;
                    self.window.print(printed.clamp(end - PART, end)..end, text)
                });
                next.map_or(Ok(()), |next| self.window.fill(next))
            },
        );
        std::mem::swap(&mut self.ready, &mut self.spare);
        written.and(filled)
    }
}

fn write(parts: &mut [Vec<u8>], tail: &mut Vec<u8>, sink: &Sink) -> Result<()> {
    for text in parts.iter_mut().chain([tail]).filter(|text| !text.is_empty()) {
        sink.write(text)?;
        text.clear();
    }
    Ok(())
}
