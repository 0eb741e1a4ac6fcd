//! Deals rows to *partitions*, so that each of those can then be worked on alone: in cache, by one
//! thread, and within the budget.

use std::sync::Arc;

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Cell, Column, DataType, Result, Values};

use super::held;
use super::narrowed::Narrowed;
use crate::runtime::encoding::{self, Decoder, Encoder};
use crate::runtime::spill::{Extent, SpillFiles};
use crate::runtime::{Claim, Runtime};

/// More would leave each too few rows of a run.
pub(super) const PARTITIONS: usize = 256;
/// A thread sorts its rows once it has this many, or once they take this much.
const RUN_ROWS: usize = 48 << 10;
const RUN_BYTES: u64 = 4 << 20;

/// Rows that follow each other in the input, in the order of their partitions.
struct Run {
    /// That of its first row in the input.
    position: u64,
    /// Where each partition starts, and the last one ends.
    starts: Vec<u32>,
    columns: Vec<Narrowed>,
}

/// Some rows of one partition, in the input's order. The position is that of their run, so rows that
/// are numbered on from it stay in order among those of the partition.
pub(super) type Piece = (u64, Batch);

impl Run {
    fn piece(&self, partition: usize) -> Option<Piece> {
        let rows = self.starts[partition] as usize..self.starts[partition + 1] as usize;
        let columns = || self.columns.iter().map(|it| it.slice(rows.clone())).collect();
        (!rows.is_empty()).then(|| (self.position, Batch { columns: columns(), rows: rows.len() }))
    }
}

/// One thread's rows.
pub(super) struct Dealer {
    /// Whether each row gets a last column: its place in its run. With the run's position that orders
    /// the rows of all partitions.
    numbers_rows: bool,
    runs: Vec<Run>,
    run_bytes: usize,
    /// The rows that are in no run yet, with the position of the first and the partition of each.
    unsorted: Vec<Batch>,
    unsorted_bytes: usize,
    position: u64,
    partitions: Vec<u8>,
    /// For each partition, where its pieces are on disk.
    spilled: Option<(Arc<SpillFiles>, Vec<Vec<Extent>>)>,
    types: Vec<DataType>,
    claim: Claim,
}

impl Dealer {
    pub fn new(numbers_rows: bool, runtime: &Runtime) -> Dealer {
        let (runs, run_bytes, unsorted, unsorted_bytes, position, partitions, spilled, types) =
            Default::default();
        let claim = runtime.budget.claim();
        Dealer {
            numbers_rows,
            runs,
            run_bytes,
            unsorted,
            unsorted_bytes,
            position,
            partitions,
            spilled,
            types,
            claim,
        }
    }

    /// That of its runs.
    pub fn memory(&self) -> usize {
        self.run_bytes
    }

    /// Adds `rows`, the first of which has this `position`. They must follow those before them in the
    /// input, unless the run has been [ended](Self::end_run).
    pub fn push(
        &mut self,
        rows: Batch,
        position: u64,
        partitions: &[u8],
        runtime: &Runtime,
    ) -> Result<()> {
        if self.unsorted.is_empty() {
            self.position = position;
        }
        self.unsorted_bytes += held::memory(&rows);
        self.unsorted.push(rows);
        self.partitions.extend_from_slice(partitions);
        let is_full = self.partitions.len() >= RUN_ROWS
            || self.unsorted_bytes as u64 > runtime.budget.batch_bytes(4 * RUN_BYTES) / 4;
        if is_full { self.end_run() } else { Ok(()) }
    }

    pub fn end_run(&mut self) -> Result<()> {
        let Some(first) = self.unsorted.first() else { return Ok(()) };
        self.types = first.columns.iter().map(|it| it.data_type).collect();
        let mut batch =
            held::concatenate(std::mem::take(&mut self.unsorted), self.types.iter().copied());
        if self.numbers_rows {
            batch.columns.push(Column::from_keys(
                DataType::BigInt,
                (0..batch.rows as i64).collect(),
                Vec::new(),
            ));
            self.types.push(DataType::BigInt);
        }
        let (starts, order) = order_by::<_, PARTITIONS>(&std::mem::take(&mut self.partitions));
        let columns: Vec<Narrowed> =
            batch.columns.into_iter().map(|it| Narrowed::new(it, order.as_deref())).collect();
        self.run_bytes +=
            size_of_val(&starts[..]) + columns.iter().map(Narrowed::memory).sum::<usize>();
        self.runs.push(Run { position: self.position, starts, columns });
        self.unsorted_bytes = 0;
        self.claim.set(self.run_bytes)
    }

    /// Empties its runs. Each partition's pieces go to `take`, or to the file if that returns false.
    pub fn drain(
        &mut self,
        runtime: &Runtime,
        mut take: impl FnMut(usize, &mut dyn Iterator<Item = Piece>) -> Result<bool>,
    ) -> Result<()> {
        // Threads start at different partitions, so that they seldom meet.
        let (first, mut encoder) = (fastrand::usize(..PARTITIONS), Encoder::default());
        for partition in (first..PARTITIONS).chain(0..first) {
            runtime.check()?;
            let mut pieces = self.runs.iter().filter_map(|run| run.piece(partition)).peekable();
            if pieces.peek().is_none() || take(partition, &mut pieces)? {
                continue;
            }
            let (file, places) = match &mut self.spilled {
                Some(spilled) => spilled,
                none => none.insert((runtime.spill_files()?, vec![Vec::new(); PARTITIONS])),
            };
            while let Some((position, batch)) = pieces.next() {
                encoder.write_number(position);
                encoder.write_batch(&batch);
                if pieces.peek().is_none()
                    || encoder.bytes.len() as u64 > runtime.budget.batch_bytes(RUN_BYTES) / 4
                {
                    places[partition].push(file.append(&encoder.bytes)?);
                    encoder.bytes.clear();
                }
            }
        }
        (self.runs, self.run_bytes) = (Vec::new(), 0);
        self.claim.set(0)
    }
}

/// Where the rows of each of `COUNT` partitions start once they are sorted, and the rows in that order
/// unless they are in it.
pub(super) fn order_by<T: Copy + Ord + Into<usize>, const COUNT: usize>(
    partitions: &[T],
) -> (Vec<u32>, Option<Vec<u32>>) {
    if partitions.is_sorted() {
        let start = |at: usize| partitions.partition_point(|&it| it.into() < at) as u32;
        return ((0..=COUNT).map(start).collect(), None);
    }
    let mut next = [0u32; COUNT];
    partitions.iter().for_each(|&partition| next[partition.into()] += 1);
    let mut starts = vec![0];
    for count in &mut next {
        let start = starts[starts.len() - 1];
        starts.push(start + std::mem::replace(count, start));
    }
    let mut order = vec![0; partitions.len()];
    for (row, &partition) in (0..).zip(partitions) {
        order[next[partition.into()] as usize] = row;
        next[partition.into()] += 1;
    }
    (starts, Some(order))
}

/// The rows of all threads.
pub(super) struct Dealt {
    runs: Vec<Run>,
    dealers: Vec<Dealer>,
}

impl Dealt {
    pub fn new(mut dealers: Vec<Dealer>) -> Result<Dealt> {
        dealers.iter_mut().try_for_each(Dealer::end_run)?;
        let mut runs: Vec<Run> =
            dealers.iter_mut().flat_map(|it| std::mem::take(&mut it.runs)).collect();
        runs.sort_by_key(|run| run.position);
        Ok(Dealt { runs, dealers })
    }

    pub fn has_spilled(&self) -> bool {
        self.dealers.iter().any(|it| it.spilled.is_some())
    }

    /// How many rows of a partition are in memory.
    pub fn waiting_rows(&self, partition: usize) -> u64 {
        self.runs.iter().map(|it| u64::from(it.starts[partition + 1] - it.starts[partition])).sum()
    }

    /// Visits the pieces of a partition. They come in the input's order unless some have been spilled.
    pub fn for_each(
        &self,
        partition: usize,
        mut visit: impl FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        for dealer in &self.dealers {
            let Some((file, places)) = &dealer.spilled else { continue };
            for &place in &places[partition] {
                let mut unread = file.read(place, &mut buffer)?;
                while !unread.is_empty() {
                    let (position, mut rows) =
                        (encoding::read_number(&mut unread), Decoder::new(&dealer.types, 0));
                    rows.read_batch(&mut unread);
                    visit((position, rows.finish()))?;
                }
            }
        }
        self.runs.iter().filter_map(|run| run.piece(partition)).try_for_each(visit)
    }
}

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The partition of each of so many `rows` of `keys`.
pub(super) fn by_hash(keys: &[Column], rows: usize) -> Vec<u8> {
    kernel::map(&unmixed_hashes(keys, rows), |hash| (finish_hash(hash) >> 56) as u8)
}

/// Equal keys get the same one, in every run of every query.
pub(super) fn hashes(keys: &[Column], rows: usize) -> Vec<i64> {
    kernel::map(&unmixed_hashes(keys, rows), |hash| finish_hash(hash) as i64)
}

#[inline]
fn finish_hash(hash: u64) -> u64 {
    (hash ^ hash >> 29).wrapping_mul(ODD)
}

fn unmixed_hashes(keys: &[Column], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0u64; rows];
    for column in keys {
        let word = |cell: Cell| match cell.canonical(column.data_type) {
            Cell::Null => 0,
            // The high half counts only as far as it is more than the sign.
            Cell::Key(key) => {
                key as i64
                    ^ (((key - i128::from(key as i64)) >> 64) as i64).wrapping_mul(ODD as i64)
            }
            Cell::Text(text) => bitsift_sketch::hash(text) as i64,
        };
        let words = match &column.values {
            Values::Narrow(keys) if !column.has_nulls() && !column.data_type.has_equal_keys() => {
                keys
            }
            Values::Text { strings, ids } if (1..rows / 2).contains(&strings.len()) => {
                let words = Vec::from_iter(strings.iter().map(|it| word(Cell::Text(it))));
                let mut words = kernel::map_lookups(ids, |id| words[id as usize]);
                kernel::fill_marked(&mut words, column.nulls(), word(Cell::Null));
                &{ words }
            }
            _ => &column.cells().map(word).collect(),
        };
        let mix =
            |hash: u64, word: i64| ((hash.rotate_left(26) ^ word as u64).wrapping_mul(ODD), false);
        hashes = kernel::map_pairs(&hashes, words, mix).0;
    }
    hashes
}
