use std::cmp::Reverse;
use std::sync::Mutex;

use bitsift_ingest::{COLUMN_BYTES, Context, Sink, SparseBatch, by_column, place_of};
use bitsift_io::Term;
use bitsift_store::{EncodedColumn, Layout, MAX_SEGMENT_ROWS, NewFiles, encode, ranks};
use bitsift_value::{Batch, Column, Field, Result};
use rayon::prelude::*;

use super::BuildSettings;
use super::staged::StagedColumn;

/// Past this, larger segments no longer make queries faster.
const MOST_STAGED_BYTES: u64 = 320 << 20;
/// What a NULL that was not staged takes while its column is encoded.
const GAP_BYTES: u64 = 20;

/// Gathers batches into segments.
pub(crate) struct Writer<'a> {
    files: &'a mut NewFiles,
    fields: Vec<Field>,
    context: &'a Context<'a>,
    memory: u64,
    segment_rows: usize,
    named_layouts: &'a [(String, Layout)],
    layouts: Vec<Option<Layout>>,
    named_order: &'a [String],
    order: Vec<usize>,
    key: &'a [usize],
    staged: Vec<StagedColumn>,
    staged_rows: usize,
    staged_bytes: u64,
    /// The rows and columns of a full segment, which is written while the next is encoded.
    unwritten: Option<(usize, Vec<EncodedColumn>)>,
}

impl<'a> Writer<'a> {
    pub fn new(
        files: &'a mut NewFiles,
        context: &'a Context<'a>,
        settings: &'a BuildSettings,
        segment_rows: Option<usize>,
    ) -> Self {
        Writer {
            files,
            fields: Vec::new(),
            context,
            memory: context.memory(),
            segment_rows: segment_rows.unwrap_or(usize::MAX).clamp(1, MAX_SEGMENT_ROWS),
            named_layouts: &settings.layouts,
            layouts: Vec::new(),
            named_order: &settings.sort_by,
            order: Vec::new(),
            key: &[],
            staged: Vec::new(),
            staged_rows: 0,
            staged_bytes: 0,
            unwritten: None,
        }
    }

    /// Of the rows with one `key`, the last to come is then also the last to be stored. For that,
    /// a segment that is sorted leaves out the others.
    pub fn with_key(self, key: &'a [usize]) -> Self {
        Writer { key, ..self }
    }

    /// Adds rows of a query's answer, whose columns may hold the texts of other rows too.
    pub fn push_fetched(&mut self, Batch { columns, rows }: Batch) -> Result<()> {
        let columns = columns.into_iter().map(Column::without_unused_texts).collect();
        self.push(Batch { columns, rows }.into())?;
        self.context.report(0)
    }

    fn flush(&mut self, more_follow: bool) -> Result<()> {
        if self.staged_rows == 0 {
            debug_assert!(self.unwritten.is_none(), "rows follow a segment that waits");
            return Ok(());
        }
        let sorted = (!self.order.is_empty()).then(|| self.sorted_rows());
        let (staged_rows, fields) = (self.staged_rows, &self.fields);
        let rows = sorted.as_ref().map_or(staged_rows, Vec::len);
        let encode = |(at, column): (usize, StagedColumn)| {
            let pieces = column.into_pieces(fields[at].data_type, staged_rows);
            let pieces = match &sorted {
                Some(rows) if rows.len() < staged_rows => {
                    vec![Column::concatenate(pieces).take(rows).without_unused_texts()]
                }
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
        let gaps = columns.iter().map(|(_, column)| column.gaps(staged_rows)).max().unwrap_or(0);
        let lanes = (self.memory / 3 / (GAP_BYTES * gaps as u64).max(1))
            .clamp(1, rayon::current_num_threads() as u64);
        let queue = Mutex::new(columns.into_iter());
        let next = || queue.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).next();
        let context = self.context;
        let lane = |_| std::iter::from_fn(next).map(|it| context.check().map(|()| encode(it)));
        let (files, before) = (&mut *self.files, self.unwritten.take());
        let (written, columns): (_, Result<Vec<_>>) = rayon::join(
            || before.map_or(Ok(()), |(rows, columns)| files.add_segment(rows, &columns, true)),
            || (0..lanes as usize).into_par_iter().with_max_len(1).flat_map_iter(lane).collect(),
        );
        let mut columns = written.and(columns)?;
        columns.sort_unstable_by_key(|&(at, _)| at);
        let columns: Vec<EncodedColumn> = columns.into_iter().map(|(_, column)| column).collect();
        (self.staged_rows, self.staged_bytes) = (0, 0);
        if more_follow
            && columns.iter().map(|it| it.blob.end()).sum::<u64>() <= self.memory.min(2 << 30) / 16
        {
            self.unwritten = Some((rows, columns));
            return Ok(());
        }
        self.files.add_segment(rows, &columns, more_follow || staged_rows == self.segment_rows)
    }

    /// The staged rows in the order that the user asked for.
    fn sorted_rows(&mut self) -> Vec<u32> {
        let mut rows: Vec<(u64, u32)> = (0..self.staged_rows as u32).map(|row| (0, row)).collect();
        if !self.key.is_empty() {
            let keys: Vec<Vec<u64>> = self.key.iter().map(|&at| self.ranks(at)).collect();
            rows.reverse();
            sort_by_ranks(&mut rows, &keys);
            rows.dedup_by(|a, b| keys.iter().all(|it| it[a.1 as usize] == it[b.1 as usize]));
            rows.par_sort_unstable_by_key(|&(_, row)| row);
        }
        let ranks: Vec<Vec<u64>> = self.order.clone().iter().map(|&at| self.ranks(at)).collect();
        sort_by_ranks(&mut rows, &ranks);
        rows.into_iter().map(|(_, row)| row).collect()
    }

    /// A number for each staged row that sorts as its value in the column `at` does.
    fn ranks(&mut self, at: usize) -> Vec<u64> {
        let data_type = self.fields[at].data_type;
        let pieces = std::mem::take(&mut self.staged[at]).into_pieces(data_type, self.staged_rows);
        // 0.0 and -0.0 are one key.
        let ranks = if data_type.has_equal_keys() && self.key.contains(&at) {
            let cells = pieces.iter().flat_map(Column::cells).map(|it| it.canonical(data_type));
            ranks(&[Column::from_cells(data_type, cells)])
        } else {
            ranks(&pieces)
        };
        self.staged[at] = StagedColumn::of_pieces(pieces);
        ranks
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush(false)?;
        self.context.report(0)
    }
}

/// A stable sort for each column, from the last. Each row comes after a place for its rank.
fn sort_by_ranks(rows: &mut [(u64, u32)], columns: &[Vec<u64>]) {
    for ranks in columns.iter().rev() {
        rows.iter_mut().for_each(|(rank, row)| *rank = ranks[*row as usize]);
        rows.par_sort_by_key(|&(rank, _)| rank);
    }
}

impl Sink for Writer<'_> {
    fn start(&mut self, fields: &[Field]) -> Result<()> {
        self.layouts = by_column(fields, Term::Layouts, self.named_layouts)?;
        let place = |name: &String| place_of(fields, Term::SortBy, name);
        self.order = self.named_order.iter().map(place).collect::<Result<_>>()?;
        self.staged = fields.iter().map(|_| StagedColumn::default()).collect();
        (self.staged_rows, self.staged_bytes, self.unwritten) = (0, 0, None);
        self.fields = fields.to_vec();
        self.files.restart()
    }

    fn add_columns(&mut self, more: &[Field]) -> bool {
        self.fields.extend_from_slice(more);
        self.layouts.resize(self.fields.len(), None);
        self.staged.resize_with(self.fields.len(), StagedColumn::default);
        true
    }

    fn push(&mut self, batch: SparseBatch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        } else if batch.rows > self.segment_rows {
            let (rows, step) = (batch.rows, self.segment_rows);
            return (0..rows)
                .step_by(step)
                .try_for_each(|start| self.push(batch.slice(start..rows.min(start + step))));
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
}
