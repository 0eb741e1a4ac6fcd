//! Rows on disk, in order.

use std::ops::Range;
use std::sync::Arc;

use bitsift_value::{Batch, DataType, Result, Values};

use super::Deferred;
use crate::exec::held;
use crate::exec::pipeline::MORSEL_ROWS;
use crate::runtime::Runtime;
use crate::runtime::encoding::{Decoder, Encoder};
use crate::runtime::spill::{Extent, SpillFiles};

/// A bucket has room for at least so many pages.
const PAGES_A_BUCKET: u64 = 8;

/// Cloning and slicing it copies no rows.
#[derive(Clone)]
pub(in crate::exec) struct Spool {
    format: Arc<Format>,
    pub pages: Vec<Page>,
}

struct Format {
    files: Arc<SpillFiles>,
    types: Vec<DataType>,
    /// The cost of a row, but for its texts.
    row_cost: u64,
    /// The most that rows may cost which are loaded together.
    capacity: u64,
}

/// Rows that are read together.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Page {
    extent: Extent,
    pub rows: u32,
    /// The memory that they take while they are worked on.
    cost: u64,
}

impl Spool {
    /// For columns of these `types`. Its reader needs a copy of each row, and so many `working_bytes`.
    pub fn new(types: Vec<DataType>, working_bytes: u64, runtime: &Runtime) -> Result<Spool> {
        let format = Format {
            files: runtime.spill_files()?,
            row_cost: (working_bytes + 2 * (size_of::<i64>() * types.len()) as u64).max(1),
            capacity: runtime.budget.bucket_bytes(),
            types,
        };
        Ok(Spool { format: format.into(), pages: Vec::new() })
    }

    /// One for the same columns, with these `pages`.
    pub fn with(&self, pages: Vec<Page>) -> Spool {
        Spool { format: self.format.clone(), pages }
    }

    pub fn slice(&self, pages: Range<usize>) -> Spool {
        self.with(self.pages[pages].to_vec())
    }

    pub fn types(&self) -> &[DataType] {
        &self.format.types
    }

    pub fn rows(&self) -> u64 {
        self.pages.iter().map(|it| u64::from(it.rows)).sum()
    }

    pub fn cost(&self) -> u64 {
        self.pages.iter().map(|it| it.cost).sum()
    }

    /// Whether it may be loaded whole.
    pub fn fits(&self) -> bool {
        self.cost() <= self.format.capacity
    }

    /// The cost of each row of `batch`.
    pub fn costs(&self, batch: &Batch) -> Vec<u64> {
        let mut costs = vec![self.format.row_cost; batch.rows];
        for column in batch.columns.iter().filter(|it| matches!(it.values, Values::Text { .. })) {
            let lengths = column.cells().map(|it| it.bytes().len() as u64);
            costs.iter_mut().zip(lengths).for_each(|(cost, length)| *cost += 2 * length);
        }
        costs
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let rows = Vec::from_iter(0..batch.rows as u32);
        self.push_rows((batch, &self.costs(batch)), &rows, &mut Encoder::default())
    }

    /// Adds some `rows` of a batch, which comes with its [`costs`](Self::costs).
    pub fn push_rows(
        &mut self,
        (batch, costs): (&Batch, &[u64]),
        mut rows: &[u32],
        encoder: &mut Encoder,
    ) -> Result<()> {
        while !rows.is_empty() {
            let (mut count, mut cost) = (0, 0);
            while count < rows.len().min(MORSEL_ROWS)
                && cost < self.format.capacity / PAGES_A_BUCKET
            {
                cost += costs[rows[count] as usize];
                count += 1;
            }
            encoder.bytes.clear();
            encoder.write_batch(&held::take(batch, &rows[..count]));
            let extent = self.format.files.append(&encoder.bytes)?;
            self.pages.push(Page { extent, rows: count as u32, cost });
            rows = &rows[count..];
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Batch> {
        let (mut rows, mut buffer) = (Decoder::new(self.types(), self.rows() as usize), Vec::new());
        for page in &self.pages {
            rows.read_batch(&mut self.format.files.read(page.extent, &mut buffer)?);
        }
        Ok(rows.finish())
    }

    /// Cuts its pages into ranges that each cost at most a `share`th of a bucket, or are one page.
    pub fn cut(&self, share: u64) -> Vec<Range<usize>> {
        let (mut ranges, mut cost) = (Vec::<Range<usize>>::new(), 0);
        for (at, page) in self.pages.iter().enumerate() {
            cost += page.cost;
            match ranges.last_mut() {
                Some(last) if cost <= self.format.capacity / share => last.end += 1,
                _ => {
                    ranges.push(at..at + 1);
                    cost = page.cost;
                }
            }
        }
        ranges
    }

    /// The rows of those ranges.
    pub fn slices(&self, share: u64) -> impl Iterator<Item = Spool> {
        self.cut(share).into_iter().map(|pages| self.slice(pages))
    }

    /// Adds its rows to `source`.
    pub fn defer(&self, source: &mut Deferred) {
        for slice in self.slices(PAGES_A_BUCKET) {
            source.push_batch(slice.rows(), move |_| slice.load());
        }
    }

    pub fn to_source(&self) -> Deferred {
        let mut source = Deferred::default();
        self.defer(&mut source);
        source
    }
}
