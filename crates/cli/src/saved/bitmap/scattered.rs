//! Numbers that are too far apart for a bitmap to hold well, sorted within a memory budget.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rayon::prelude::*;

pub struct Scattered {
    held: Vec<u64>,
    most_held: usize,
    directory: PathBuf,
    /// A file with no name, and where its sorted runs are.
    spill: Option<(File, Vec<Range<u64>>)>,
}

impl Scattered {
    /// Beyond `bytes` of memory it spills into `directory`.
    pub fn new(bytes: usize, directory: PathBuf) -> Scattered {
        Scattered { held: Vec::new(), most_held: bytes / 8, directory, spill: None }
    }

    /// Any one of the numbers.
    pub fn sample(&self) -> Option<u64> {
        self.held.last().copied()
    }

    pub fn add(&mut self, numbers: &[u64]) -> Result<()> {
        if self.held.len() + numbers.len() > self.most_held {
            self.spill().with_context(|| self.failure())?;
        }
        self.held.extend_from_slice(numbers);
        Ok(())
    }

    /// Shows `visit` the numbers in ascending order, some perhaps more than once.
    pub fn for_each(&mut self, mut visit: impl FnMut(u64) -> Result<()>) -> Result<()> {
        if self.spill.is_none() {
            self.held.par_sort_unstable();
            return self.held.iter().copied().try_for_each(visit);
        }
        self.spill().with_context(|| self.failure())?;
        self.held = Vec::new();
        let Some((file, runs)) = &self.spill else { return Ok(()) };
        let piece = (self.most_held / runs.len()).clamp(64, 1 << 13) as u64 * 8;
        let mut readers: Vec<_> =
            runs.iter().map(|run| Run { unread: run.clone(), piece, ahead: Vec::new() }).collect();
        let mut next = |at: usize| readers[at].next(file).with_context(|| self.failure());
        let mut heads = BinaryHeap::new();
        for at in 0..runs.len() {
            heads.extend(next(at)?.map(|number| Reverse((number, at))));
        }
        while let Some(mut least) = heads.peek_mut() {
            let Reverse((number, at)) = *least;
            visit(number)?;
            match next(at)? {
                Some(number) => *least = Reverse((number, at)),
                None => _ = PeekMut::pop(least),
            }
        }
        Ok(())
    }

    fn spill(&mut self) -> std::io::Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        self.held.par_sort_unstable();
        self.held.dedup();
        let (file, runs) = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert((tempfile::tempfile_in(&self.directory)?, Vec::new())),
        };
        let start = file.seek(SeekFrom::End(0))?;
        runs.push(start..start + 8 * self.held.len() as u64);
        let mut output = BufWriter::with_capacity(1 << 16, file);
        self.held.drain(..).try_for_each(|number| output.write_all(&number.to_le_bytes()))?;
        output.flush()
    }

    fn failure(&self) -> String {
        format!("cannot use a temporary file in {}", self.directory.display())
    }
}

struct Run {
    unread: Range<u64>,
    /// The bytes to read at a time.
    piece: u64,
    /// Those read and not yet taken, the next one last.
    ahead: Vec<u64>,
}

impl Run {
    fn next(&mut self, mut file: &File) -> std::io::Result<Option<u64>> {
        if self.ahead.is_empty() {
            let mut bytes = vec![0; self.piece.min(self.unread.end - self.unread.start) as usize];
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut bytes)?;
            self.unread.start += bytes.len() as u64;
            self.ahead.extend(bytes.as_chunks().0.iter().rev().map(|&it| u64::from_le_bytes(it)));
        }
        Ok(self.ahead.pop())
    }
}
