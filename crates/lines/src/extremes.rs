//! `largest` and `smallest`. The nearest double rules out nearly every line; the few others are
//! compared by their digits, so no number is too long or too precise.

use std::fs::File;

use bitsift_io::lines::{Chunk, LineReader, excerpt};
use rayon::prelude::*;

use crate::context::Context;
use crate::runs::merge_files;
use crate::sink::{Record, Sink, write_run};
use crate::{Error, Result};

const MOST_RUNS: usize = 64;

/// A candidate. Its key is the exact sort key, the line's position and then the number as written.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    rank: u64,
    key: Box<[u8]>,
    written_length: u64,
}

impl Entry {
    fn memory(&self) -> usize {
        2 * size_of::<Entry>() + 16 + self.key.len()
    }
}

/// Writes the `count` most extreme keys, and returns the number of lines that lack the field.
pub fn run(
    mut reader: LineReader,
    largest: bool,
    count: u64,
    context: &Context,
    sink: &Sink,
) -> Result<u64> {
    let mut best = Best {
        context,
        count,
        entries: Vec::new(),
        memory: 0,
        bar: None,
        runs: Vec::new(),
        in_runs: 0,
        longest: 0,
    };
    let (mut position, mut skipped) = (0, 0);
    while let Some(wave) = reader.next_wave()? {
        let bar = best.bar.as_ref().map_or(u64::MAX, |bar| bar.rank);
        let scanned: Vec<_> = wave
            .par_iter()
            .with_max_len(1)
            .map(|chunk| scan(chunk, largest, bar, context))
            .collect();
        for (chunk, scanned) in wave.iter().zip(scanned) {
            let (ranks, lacking) = scanned?;
            skipped += lacking;
            let (mut lines, mut taken) = (chunk.lines(), 0);
            for (line, rank) in ranks {
                let key = lines
                    .nth(line - std::mem::replace(&mut taken, line + 1))
                    .and_then(|it| context.rule.key(it));
                best.offer(rank, key.unwrap_or_default(), position + line as u64, largest)?;
            }
            position += chunk.line_count as u64;
        }
    }
    best.finish(sink)?;
    Ok(skipped)
}

/// The lines that may get past `bar`, with their ranks; and how many lack the field.
fn scan(
    chunk: &Chunk,
    largest: bool,
    bar: u64,
    context: &Context,
) -> Result<(Vec<(usize, u64)>, u64)> {
    let (mut ranks, mut lacking) = (Vec::new(), 0);
    for (at, line) in chunk.lines().enumerate() {
        let Some(key) = context.rule.key(line) else {
            lacking += u64::from(!line.trim_ascii().is_empty());
            continue;
        };
        match nearest(key.trim_ascii()) {
            Some(number) => {
                // Adding 0 makes one zero of the two.
                let bits = (if largest { -number } else { number } + 0.0).to_bits();
                let rank = if bits >> 63 == 0 { bits | 1 << 63 } else { !bits };
                ranks.extend((rank <= bar).then_some((at, rank)));
            }
            None if key.trim_ascii().is_empty() => {}
            None => {
                let (path, line) = (chunk.name.to_path_buf(), chunk.first_line + at as u64);
                return Err(Error::NotANumber { path, line, key: excerpt(key) });
            }
        }
    }
    Ok((ranks, lacking))
}

/// Rounding keeps the order of numbers, though it may make two the same.
#[inline]
fn nearest(number: &[u8]) -> Option<f64> {
    if let Some(integer) = bitsift_io::lines::numeric::parse_integer(number) {
        return Some(integer as f64);
    }
    // The standard parser also takes words such as "nan", which do not end in a digit.
    let has_digits = matches!(number, [.., b'0'..=b'9'] | [.., b'0'..=b'9', b'.']);
    let text = str::from_utf8(number).ok().filter(|_| has_digits)?;
    // Larger exponents could not be compared exactly.
    let is_in_range = || {
        text.split_once(['e', 'E'])
            .is_none_or(|(_, power)| power.trim_start_matches(['+', '-', '0']).len() <= 18)
    };
    text.parse().ok().filter(|number: &f64| number.is_normal() || is_in_range())
}

/// Appends bytes that sort as the number does, which [`nearest`] has accepted.
fn write_sort_key(number: &[u8], descending: bool, key: &mut Vec<u8>) {
    let mut parts = number.splitn(2, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let (mantissa, power) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(b"0"));
    let digits_of =
        |text: &[u8]| text.iter().copied().filter(u8::is_ascii_digit).collect::<Vec<u8>>();
    let size = digits_of(power)
        .iter()
        .fold(0i64, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
    let whole = mantissa
        .iter()
        .take_while(|&&byte| byte != b'.')
        .filter(|byte| byte.is_ascii_digit())
        .count();
    let digits = digits_of(mantissa);
    let Some(first) = digits.iter().position(|&digit| digit != b'0') else { return key.push(0x80) };
    let last = digits.iter().rposition(|&digit| digit != b'0').unwrap_or(first);

    let exponent =
        (if power[0] == b'-' { -size } else { size }).saturating_add(whole as i64 - first as i64);
    let start = key.len();
    key.push(0xff);
    key.extend((exponent as u64 ^ 1 << 63).to_be_bytes());
    key.extend_from_slice(&digits[first..=last]);
    key.push(0);
    if (mantissa[0] == b'-') != descending {
        key[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// The best `count` so far, and some more. They spill if even those are too many.
struct Best<'a> {
    context: &'a Context<'a>,
    count: u64,
    entries: Vec<Entry>,
    memory: usize,
    /// What a candidate has to beat.
    bar: Option<Entry>,
    runs: Vec<File>,
    /// The number of entries in the runs.
    in_runs: u64,
    longest: usize,
}

impl Best<'_> {
    fn offer(&mut self, rank: u64, written: &[u8], position: u64, largest: bool) -> Result<()> {
        if self.bar.as_ref().is_some_and(|bar| {
            rank > bar.rank
                || bar.key.ends_with(written) && bar.written_length == written.len() as u64
        }) {
            return Ok(());
        }
        let mut key = Vec::with_capacity(2 * written.len() + 18);
        write_sort_key(written.trim_ascii(), largest, &mut key);
        key.extend(position.to_be_bytes());
        key.extend_from_slice(written);
        let entry = Entry { rank, key: key.into(), written_length: written.len() as u64 };
        if self.bar.as_ref().is_some_and(|bar| entry > *bar) {
            return Ok(());
        }
        (self.memory, self.longest) =
            (self.memory + entry.memory(), self.longest.max(entry.key.len()));
        self.entries.push(entry);
        if self.entries.len() as u64 / 2 > self.count.max(512) {
            self.cut();
        }
        if self.memory > self.context.budget.keys / 2 {
            self.cut();
            if self.memory > self.context.budget.keys / 4 {
                self.spill()?;
            }
        }
        Ok(())
    }

    fn cut(&mut self) {
        if self.count < self.entries.len() as u64 {
            self.entries.select_nth_unstable(self.count as usize);
            self.bar = self.entries.drain(self.count as usize..).next();
            self.memory = self.entries.iter().map(Entry::memory).sum();
        }
    }

    fn write_entries(&mut self, sink: &Sink) -> Result<()> {
        self.cut();
        self.entries.par_sort_unstable();
        self.memory = 0;
        sink.batch(|batch| {
            self.entries.drain(..).try_for_each(|entry| {
                batch.push(Record {
                    rank: entry.rank,
                    count: entry.written_length,
                    key: &entry.key,
                })
            })
        })
    }

    fn spill(&mut self) -> Result<()> {
        let temporary = &self.context.temporary;
        self.in_runs += self.count.min(self.entries.len() as u64);
        let run = write_run(temporary, |run| self.write_entries(run))?;
        self.runs.push(run);
        if self.runs.len() == MOST_RUNS || self.in_runs / 2 > self.count {
            self.in_runs = self.in_runs.min(self.count);
            let runs = std::mem::take(&mut self.runs);
            self.runs.push(write_run(temporary, |run| {
                merge_files(
                    runs,
                    self.longest,
                    self.count,
                    self.context.budget.keys,
                    temporary,
                    run,
                )
            })?);
        }
        Ok(())
    }

    fn finish(mut self, sink: &Sink) -> Result<()> {
        if self.runs.is_empty() {
            return self.write_entries(sink);
        }
        self.spill()?;
        drop(self.entries);
        let Context { budget, temporary, .. } = self.context;
        merge_files(self.runs, self.longest, self.count, budget.keys, temporary, sink)
    }
}
