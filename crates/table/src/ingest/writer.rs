use std::cmp::Reverse;

use rayon::prelude::*;

use super::builder::Observer;
use super::origins::Intake;
use super::schema::{by_column, place_of};
use super::{Progress, Recipe};
use crate::column::{EncodedColumn, encode, ranks};
use crate::data::Column;
use crate::store::{MAX_SEGMENT_ROWS, NewFiles};
use crate::{Batch, Builder, Error, Field, Layout, Result};

/// Past this, larger segments no longer make queries faster.
const MOST_STAGED_BYTES: u64 = 320 << 20;
/// The size of the pieces that input is read in, and so what one thread parses at a time.
const LARGEST_CHUNK: u64 = 4 << 20;

/// Gathers batches into segments. Readers take their share of the memory budget from it.
pub(crate) struct Writer<'a> {
    files: &'a mut NewFiles,
    fields: Vec<Field>,
    pub(super) intake: Intake,
    memory: u64,
    segment_rows: usize,
    named_layouts: &'a [(String, Layout)],
    layouts: Vec<Option<Layout>>,
    named_order: &'a [String],
    order: Vec<usize>,
    observer: Option<&'a Observer<'a>>,
    /// For each column, its piece of each batch that is not yet in a segment.
    staged: Vec<Vec<Column>>,
    staged_rows: usize,
    staged_bytes: u64,
    /// The rows and columns of a full segment, which is written while the next is encoded.
    unwritten: Option<(usize, Vec<EncodedColumn>)>,
    /// Of the files that have been read to their ends.
    progress: Progress,
}

impl<'a> Writer<'a> {
    pub fn new(files: &'a mut NewFiles, builder: &'a Builder<'a>, recipe: &'a Recipe) -> Self {
        Writer {
            files,
            fields: Vec::new(),
            intake: Intake::default(),
            memory: builder.memory.unwrap_or_else(bitsift_io::default_memory),
            segment_rows: builder.segment_rows.unwrap_or(usize::MAX).clamp(1, MAX_SEGMENT_ROWS),
            named_layouts: &recipe.layouts,
            layouts: Vec::new(),
            named_order: &recipe.sort_by,
            order: Vec::new(),
            observer: builder.observer,
            staged: Vec::new(),
            staged_rows: 0,
            staged_bytes: 0,
            unwritten: None,
            progress: Progress { done: 0, total: 0 },
        }
    }

    /// How much input to make one batch from.
    pub fn chunk_bytes(&self) -> usize {
        (self.memory / 256).clamp(1 << 16, LARGEST_CHUNK) as usize
    }

    /// How many chunks to have in flight. Parsed, a chunk can be several times its size.
    pub fn chunks_at_once(&self) -> usize {
        let affordable = self.memory.min(4 * MOST_STAGED_BYTES) / 32 / self.chunk_bytes() as u64;
        (affordable as usize).clamp(1, 4 * rayon::current_num_threads())
    }

    /// Begins the table, or begins it again with other types.
    pub fn start(&mut self, fields: &[Field]) -> Result<()> {
        self.layouts = by_column(fields, "--layout", self.named_layouts)?;
        let place = |name: &String| place_of(fields, "--sort-by", name);
        self.order = self.named_order.iter().map(place).collect::<Result<_>>()?;
        self.staged = vec![Vec::new(); fields.len()];
        (self.staged_rows, self.staged_bytes, self.unwritten) = (0, 0, None);
        self.fields = fields.to_vec();
        self.intake.restart();
        self.files.restart()
    }

    /// Adds rows of the current source.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        match self.intake.add(&self.fields, &batch) {
            0 => self.stage(batch),
            skipped => self.stage(batch.slice(skipped..batch.rows)),
        }
    }

    /// Adds rows of a query's answer, whose columns may hold the texts of other rows too.
    pub fn push_fetched(&mut self, Batch { columns, rows }: Batch) -> Result<()> {
        self.stage(Batch {
            columns: columns.into_iter().map(Column::without_unused_texts).collect(),
            rows,
        })?;
        self.report(0)
    }

    fn stage(&mut self, batch: Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        } else if batch.rows > self.segment_rows {
            let (rows, step) = (batch.rows, self.segment_rows);
            return (0..rows)
                .step_by(step)
                .try_for_each(|start| self.stage(batch.slice(start..rows.min(start + step))));
        }
        // Encoding takes up to several times the staged bytes again.
        let share = if self.order.is_empty() { 6 } else { 12 };
        let most_bytes = (self.memory / share).min(MOST_STAGED_BYTES);
        let bytes = batch.memory() as u64;
        if self.staged_rows + batch.rows > self.segment_rows
            || self.staged_bytes + bytes > most_bytes
        {
            self.flush(true)?;
        }
        self.staged_rows += batch.rows;
        self.staged_bytes += bytes;
        self.staged.iter_mut().zip(batch.columns).for_each(|(pieces, piece)| pieces.push(piece));
        Ok(())
    }

    /// Begins a reading of files that have so many bytes.
    pub fn expect_bytes(&mut self, total: u64) {
        self.progress = Progress { done: 0, total };
    }

    pub fn end_file(&mut self, bytes: u64) {
        self.progress.done += bytes;
    }

    /// Tells the observer that so many `bytes` of the current file are read.
    pub fn report(&self, bytes: u64) -> Result<()> {
        let progress = Progress { done: self.progress.done + bytes, ..self.progress };
        let stop = self.observer.is_some_and(|observer| observer(progress).is_break());
        if stop { Err(Error::Interrupted) } else { Ok(bitsift_io::check_interrupt()?) }
    }

    fn flush(&mut self, more_follow: bool) -> Result<()> {
        if self.staged_rows == 0 {
            debug_assert!(self.unwritten.is_none(), "rows follow a segment that waits");
            return Ok(());
        }
        let sorted = (!self.order.is_empty()).then(|| self.sorted_rows());
        let encode = |(at, pieces): (usize, Vec<Column>)| match &sorted {
            Some(rows) => {
                (at, encode(vec![Column::concatenate(pieces).take(rows)], self.layouts[at]))
            }
            None => (at, encode(pieces, self.layouts[at])),
        };
        // The slowest go first, so that the threads end together. Many texts are slow.
        let mut columns: Vec<_> = self.staged.iter_mut().map(std::mem::take).enumerate().collect();
        columns.sort_by_cached_key(|(_, pieces)| {
            Reverse((
                pieces[0].data_type.has_bytes(),
                pieces.iter().map(Column::memory).sum::<usize>(),
            ))
        });
        let (files, before) = (&mut *self.files, self.unwritten.take());
        let (written, mut columns): (_, Vec<_>) = rayon::join(
            || before.map_or(Ok(()), |(rows, columns)| files.add_segment(rows, &columns, true)),
            || columns.into_iter().par_bridge().map(encode).collect(),
        );
        written?;
        columns.sort_unstable_by_key(|&(at, _)| at);
        let columns: Vec<EncodedColumn> = columns.into_iter().map(|(_, column)| column).collect();
        self.staged_bytes = 0;
        let rows = std::mem::take(&mut self.staged_rows);
        if more_follow
            && columns.iter().map(|it| it.blob.end()).sum::<u64>() <= self.memory.min(2 << 30) / 16
        {
            self.unwritten = Some((rows, columns));
            return Ok(());
        }
        self.files.add_segment(rows, &columns, more_follow || rows == self.segment_rows)
    }

    /// The staged rows in the order of `--sort-by`.
    fn sorted_rows(&self) -> Vec<u32> {
        let ranks: Vec<Vec<u64>> = self.order.iter().map(|&at| ranks(&self.staged[at])).collect();
        let mut rows: Vec<(u64, u32)> = (0..self.staged_rows as u32).map(|row| (0, row)).collect();
        // A stable sort for each column, from the last.
        for ranks in ranks.iter().rev() {
            rows.iter_mut().for_each(|(rank, row)| *rank = ranks[*row as usize]);
            rows.par_sort_by_key(|&(rank, _)| rank);
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush(false)?;
        self.report(0)
    }
}
