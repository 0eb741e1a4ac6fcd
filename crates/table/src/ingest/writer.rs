use std::cmp::Reverse;
use std::sync::Mutex;

use bitsift_store::{EncodedColumn, Layout, MAX_SEGMENT_ROWS, NewFiles, encode, ranks};
use bitsift_value::{Batch, Column, Error, Field, Result};
use rayon::prelude::*;

use super::builder::Observer;
use super::origins::Intake;
use super::schema::{by_column, place_of};
use super::sparse::{SparseBatch, StagedColumn};
use super::{Progress, Recipe};
use crate::Builder;

/// Past this, larger segments no longer make queries faster.
const MOST_STAGED_BYTES: u64 = 320 << 20;
/// The size of the pieces that input is read in, and so what one thread parses at a time.
const LARGEST_CHUNK: u64 = 4 << 20;
/// About what a column takes, beside its values, in each chunk that is being parsed.
const PARSING_BYTES: u64 = 1 << 10;
/// And in all, however few rows there are.
const COLUMN_BYTES: u64 = 4 << 10;
/// Tables with up to so many columns are taken under any budget.
const FEW_COLUMNS: usize = 1000;
/// What a NULL that was not staged takes while its column is encoded.
const GAP_BYTES: u64 = 20;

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
    staged: Vec<StagedColumn>,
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

    /// Refuses a table of so many `columns` that the budget cannot hold a row of it.
    pub fn check_width(&self, columns: usize) -> Result<()> {
        self.check_room(columns, COLUMN_BYTES)
    }

    /// The same for columns that take so many `bytes` each.
    pub fn check_room(&self, columns: usize, bytes: u64) -> Result<()> {
        let needed = columns as u64 * bytes;
        if columns <= FEW_COLUMNS || needed <= self.memory {
            return Ok(());
        }
        Err(Error::Option(format!(
            "{columns} columns need more than {} of memory; raise --memory to {}M",
            bytesize::ByteSize(self.memory),
            needed.div_ceil(1 << 20)
        )))
    }

    /// How many chunks to have in flight. Parsed, a chunk can be several times its size.
    pub fn chunks_at_once(&self, columns: usize) -> usize {
        let affordable = self.memory.min(4 * MOST_STAGED_BYTES) / 32 / self.chunk_bytes() as u64;
        let affordable = affordable.min(self.memory / 6 / (PARSING_BYTES * columns as u64).max(1));
        (affordable as usize).clamp(1, 4 * rayon::current_num_threads())
    }

    /// Begins the table, or begins it again with other types.
    pub fn start(&mut self, fields: &[Field]) -> Result<()> {
        self.layouts = by_column(fields, "--layout", self.named_layouts)?;
        let place = |name: &String| place_of(fields, "--sort-by", name);
        self.order = self.named_order.iter().map(place).collect::<Result<_>>()?;
        self.staged = fields.iter().map(|_| StagedColumn::default()).collect();
        (self.staged_rows, self.staged_bytes, self.unwritten) = (0, 0, None);
        self.fields = fields.to_vec();
        self.intake.restart();
        self.files.restart()
    }

    /// Adds rows of the current source.
    pub(super) fn push(&mut self, batch: SparseBatch) -> Result<()> {
        match self.intake.add(&self.fields, &batch) {
            0 => self.stage(batch),
            skipped => self.stage(batch.slice(skipped..batch.rows)),
        }
    }

    /// Adds rows of a query's answer, whose columns may hold the texts of other rows too.
    pub fn push_fetched(&mut self, Batch { columns, rows }: Batch) -> Result<()> {
        let columns = columns.into_iter().map(Column::without_unused_texts).collect();
        self.stage(Batch { columns, rows }.into())?;
        self.report(0)
    }

    fn stage(&mut self, batch: SparseBatch) -> Result<()> {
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
        let free = self.memory.saturating_sub(self.fields.len() as u64 * COLUMN_BYTES);
        let most_bytes = (free.max(self.memory / 3) / share).min(MOST_STAGED_BYTES);
        // One column with all its NULLs must fit too.
        let most_rows = self.memory / share * 2 / GAP_BYTES;
        let (rows, batch) = (self.staged_rows + batch.rows, batch.compacted());
        if rows > self.segment_rows
            || rows as u64 > most_rows
            || self.staged_bytes + batch.memory() as u64 > most_bytes
        {
            self.flush(true)?;
        }
        for (place, piece) in batch.pieces {
            self.staged_bytes += self.staged[place].add(self.staged_rows, piece) as u64;
        }
        self.staged_rows += batch.rows;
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
        let (rows, fields) = (self.staged_rows, &self.fields);
        let encode = |(at, column): (usize, StagedColumn)| {
            let pieces = column.into_pieces(fields[at].data_type, rows);
            let pieces = match &sorted {
                Some(rows) => vec![Column::concatenate(pieces).take(rows)],
                None => pieces,
            };
            (at, encode(pieces, self.layouts[at]))
        };
        // The slowest go first, so that the threads end together. Many texts are slow.
        let mut columns: Vec<_> = self.staged.iter_mut().map(std::mem::take).enumerate().collect();
        columns.sort_by_cached_key(|(at, column)| {
            Reverse((fields[*at].data_type.has_bytes(), column.memory()))
        });
        // Only as many columns are encoded at once as there is room for their NULLs.
        let gaps = columns.iter().map(|(_, column)| column.gaps(rows)).max().unwrap_or(0);
        let lanes = (self.memory / 3 / (GAP_BYTES * gaps as u64).max(1))
            .clamp(1, rayon::current_num_threads() as u64);
        let queue = Mutex::new(columns.into_iter());
        let next = || queue.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).next();
        let lane = |_| std::iter::from_fn(next).map(encode);
        let (files, before) = (&mut *self.files, self.unwritten.take());
        let (written, mut columns): (_, Vec<_>) = rayon::join(
            || before.map_or(Ok(()), |(rows, columns)| files.add_segment(rows, &columns, true)),
            || (0..lanes as usize).into_par_iter().with_max_len(1).flat_map_iter(lane).collect(),
        );
        written?;
        columns.sort_unstable_by_key(|&(at, _)| at);
        let columns: Vec<EncodedColumn> = columns.into_iter().map(|(_, column)| column).collect();
        (self.staged_rows, self.staged_bytes) = (0, 0);
        if more_follow
            && columns.iter().map(|it| it.blob.end()).sum::<u64>() <= self.memory.min(2 << 30) / 16
        {
            self.unwritten = Some((rows, columns));
            return Ok(());
        }
        self.files.add_segment(rows, &columns, more_follow || rows == self.segment_rows)
    }

    /// The staged rows in the order of `--sort-by`.
    fn sorted_rows(&mut self) -> Vec<u32> {
        let ranks = |&at: &usize| {
            let column = std::mem::take(&mut self.staged[at]);
            let pieces = column.into_pieces(self.fields[at].data_type, self.staged_rows);
            let ranks = ranks(&pieces);
            self.staged[at] = StagedColumn::of_pieces(pieces);
            ranks
        };
        let ranks: Vec<Vec<u64>> = self.order.iter().map(ranks).collect();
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
