//! Groups by one dense id, without hashing: an id's state is at its place in an array.
//!
//! Millions of states would miss the cache at every row. So the rows are first sorted into *partitions*
//! of neighbouring ids, and each partition is then aggregated on its own, by one thread.

use std::ops::Range;
use std::sync::Mutex;

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Column, DataType, Result};

use super::chunk::Chunk;
use super::held;
use super::narrowed::Narrowed;
use super::pipeline::Pipeline;
use crate::aggregate::Accumulator;
use crate::expr::{Cached, Expr, Source, evaluate, logic};
use crate::leaf::Grouping;
use crate::plan::{Aggregate, Bounds};
use crate::runtime::{Claim, Runtime, Stage, parallel};

/// More would leave each too few rows of a run.
const MOST_PARTITIONS: u64 = 256;
/// Partitions have at least 2 to the power of this many ids.
const LEAST_ID_BITS: u32 = 12;
/// A thread sorts its rows once it has this many.
const RUN_ROWS: usize = 48 << 10;
/// Rows wait for their partitions until they take this much for each id, or this much in all.
const WAITING_BYTES_AN_ID: u64 = 128;
const ALWAYS_WAITING_BYTES: u64 = 64 << 20;

/// The keys and then the aggregates of each group, in batches whose ids ascend. NULL comes last.
pub(super) fn group(
    input: &Pipeline,
    grouping: &Grouping,
    bounds: Bounds,
    runtime: &Runtime,
) -> Result<(Vec<Batch>, Claim)> {
    let by_id = ById::new(grouping, bounds, runtime)?;
    let wanted = (WAITING_BYTES_AN_ID * bounds.len()).max(ALWAYS_WAITING_BYTES);
    let most_waiting =
        wanted.min(runtime.budget.limit() / 8) as usize / rayon::current_num_threads();
    let start = || Waiting::new(runtime);
    let mut threads = input.fold(0..input.morsels(), runtime, start, |waiting, chunk| {
        by_id.take(chunk, waiting)?;
        if waiting.bytes > most_waiting {
            by_id.drain(waiting)?;
        }
        Ok(true)
    })?;
    threads.iter_mut().try_for_each(|waiting| by_id.sort(waiting))?;
    let mut runs: Vec<&Run> = threads.iter().flat_map(|it| &it.runs).collect();
    // Rows that come in order are the least work for some aggregates.
    runs.sort_by_key(|run| run.position);
    let claim = Mutex::new(runtime.budget.claim());
    let batches = parallel::map(by_id.partitions.len(), |partition| {
        runtime.stats.measure(Stage::Aggregate, || {
            let mut states = locked(&by_id.partitions[partition]).take();
            by_id.add(partition, runs.iter().copied(), &mut states)?;
            let batch = states.map(|states| by_id.finish(partition, states)).transpose()?;
            locked(&claim).add(batch.as_ref().map_or(0, held::memory)).map(|()| batch)
        })
    })?;
    let claim = claim.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    Ok((batches.into_iter().flatten().collect(), claim))
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// An id's *slot* is its distance from the least, and NULL has the one after the greatest.
struct ById<'a> {
    id: &'a Expr,
    bounds: Bounds,
    /// The low bits of a slot are its place in its partition.
    bits: u32,
    /// What the aggregates read of a row, and the aggregates as they read those columns.
    inputs: Vec<Expr>,
    aggregates: Vec<Aggregate>,
    /// Whether the rows' positions are one more column.
    has_positions: bool,
    /// The states of those that rows have been drained into.
    partitions: Vec<Mutex<Option<States>>>,
    runtime: &'a Runtime,
}

/// Rows in the order of their partitions.
struct Run {
    /// That of its first row in the input.
    position: u64,
    /// Where each partition starts, and the last one ends.
    starts: Vec<u32>,
    /// The rows' slots within their partitions.
    places: Places,
    columns: Vec<Narrowed>,
}

enum Places {
    Short(Vec<u16>),
    Long(Vec<u32>),
}

/// One thread's rows that are in no state yet.
struct Waiting {
    runs: Vec<Run>,
    bytes: usize,
    claim: Claim,
    /// Those that are in no run yet either.
    position: u64,
    slots: Vec<u32>,
    pieces: Vec<Batch>,
}

impl Waiting {
    fn new(runtime: &Runtime) -> Waiting {
        let (runs, slots, pieces) = Default::default();
        Waiting { runs, bytes: 0, claim: runtime.budget.claim(), position: 0, slots, pieces }
    }
}

/// Those of one partition.
struct States {
    is_met: Vec<bool>,
    accumulators: Vec<Accumulator>,
    claim: Claim,
}

/// A run's rows of one partition, numbered from 0.
struct Piece<'a> {
    run: &'a Run,
    rows: Range<usize>,
    /// Theirs, if any aggregate depends on those.
    positions: Option<Column>,
}

impl Source for Piece<'_> {
    fn load(&mut self, column: usize, _: DataType, rows: &[u32]) -> Result<Column> {
        let all = self.run.columns[column].slice(self.rows.clone());
        Ok(if kernel::as_run(rows) == Some(0..all.len()) { all } else { all.take(rows) })
    }

    fn position(&self, row: u32) -> u64 {
        self.positions.as_ref().map_or(0, |it| it.cell(row as usize).key() as u64)
    }
}

impl<'a> ById<'a> {
    fn new(grouping: &'a Grouping, bounds: Bounds, runtime: &'a Runtime) -> Result<Self> {
        let (mut inputs, mut aggregates) = (Vec::new(), grouping.aggregates.clone());
        for aggregate in &mut aggregates {
            let filter = aggregate.filter.clone();
            for expr in aggregate.exprs_mut() {
                // A row that the filter rejects must not fail the aggregate.
                let value = match &filter {
                    Some(filter) if filter != expr && !expr.cannot_fail() => logic::case(
                        vec![(filter.clone(), expr.clone())],
                        Expr::null(expr.data_type),
                    )?,
                    _ => expr.clone(),
                };
                let at = inputs.iter().position(|it| *it == value).unwrap_or(inputs.len());
                inputs.extend((at == inputs.len()).then_some(value));
                *expr = Expr::column(at, expr.data_type);
            }
        }
        let slots = bounds.len() + 1;
        let bits = slots.div_ceil(MOST_PARTITIONS).next_power_of_two().ilog2().max(LEAST_ID_BITS);
        Ok(ById {
            id: &grouping.keys[0],
            bounds,
            bits,
            inputs,
            has_positions: aggregates.iter().any(Aggregate::depends_on_order),
            aggregates,
            partitions: (0..slots.div_ceil(1 << bits)).map(|_| Mutex::default()).collect(),
            runtime,
        })
    }

    fn take(&self, chunk: &mut Chunk, waiting: &mut Waiting) -> Result<()> {
        let rows = Vec::from_iter(0..chunk.rows as u32);
        let (ids, of_null) = (evaluate(self.id, chunk, &rows)?, self.bounds.len());
        let least = self.bounds.least;
        let slot = move |key: i64| (key.wrapping_sub(least) as u64).min(of_null) as u32;
        let mut slots = match ids.narrow() {
            Some(keys) => kernel::map(keys, slot),
            None => ids.cells().map(|cell| slot(cell.key() as i64)).collect(),
        };
        let nullable = slots.iter_mut().zip(ids.nulls());
        nullable.for_each(|(slot, &is_null)| *slot = if is_null { of_null as u32 } else { *slot });
        let mut columns = chunk.evaluate_all(&self.inputs, &rows)?;
        if self.has_positions {
            let first = chunk.position;
            let positions = kernel::map(&rows, move |row| (first + u64::from(row)) as i64);
            columns.push(Column::from_keys(DataType::BigInt, positions, Vec::new()));
        }
        waiting.pieces.push(Batch { columns, rows: rows.len() });
        if waiting.slots.is_empty() {
            (waiting.slots, waiting.position) = (slots, chunk.position);
        } else {
            waiting.slots.extend(slots);
        }
        if waiting.slots.len() >= RUN_ROWS { self.sort(waiting) } else { Ok(()) }
    }

    /// Makes a run of the rows that are in none.
    fn sort(&self, waiting: &mut Waiting) -> Result<()> {
        let Some(first) = waiting.pieces.first() else { return Ok(()) };
        let types: Vec<DataType> = first.columns.iter().map(|it| it.data_type).collect();
        let batch = held::concatenate(std::mem::take(&mut waiting.pieces), types.into_iter());
        let (mut slots, bits) = (std::mem::take(&mut waiting.slots), self.bits);
        let partitions = kernel::map(&slots, move |slot| (slot >> bits) as u8);
        let (starts, order) = if partitions.is_sorted() {
            let start = |at: usize| partitions.partition_point(|&it| usize::from(it) < at) as u32;
            ((0..=self.partitions.len()).map(start).collect(), None)
        } else {
            let (starts, order) = order_by(&partitions);
            slots = order.iter().map(|&row| slots[row as usize]).collect();
            (starts, Some(order))
        };
        let place = move |slot: u32| slot & ((1 << bits) - 1);
        let places = match bits {
            ..=16 => Places::Short(kernel::map(&slots, move |slot| place(slot) as u16)),
            _ => Places::Long(kernel::map(&slots, place)),
        };
        let columns: Vec<Narrowed> =
            batch.columns.into_iter().map(|it| Narrowed::new(it, order.as_deref())).collect();
        waiting.bytes += slots.len() * bits.div_ceil(16) as usize * 2 + size_of_val(&starts[..]);
        waiting.bytes += columns.iter().map(Narrowed::memory).sum::<usize>();
        waiting.runs.push(Run { position: waiting.position, starts, places, columns });
        waiting.claim.set(waiting.bytes)
    }

    /// Adds a thread's runs to the states, which bounds the memory of the rows that wait.
    fn drain(&self, waiting: &mut Waiting) -> Result<()> {
        // Threads start at different partitions, so that they seldom meet.
        let count = self.partitions.len();
        let first = fastrand::usize(..count);
        for partition in (first..count).chain(0..first) {
            self.add(partition, waiting.runs.iter(), &mut locked(&self.partitions[partition]))?;
        }
        (waiting.runs, waiting.bytes) = (Vec::new(), 0);
        waiting.claim.set(0)
    }

    fn add<'r>(
        &self,
        partition: usize,
        runs: impl Iterator<Item = &'r Run>,
        states: &mut Option<States>,
    ) -> Result<()> {
        self.runtime.check()?;
        let mut rows = Vec::new();
        for run in runs {
            let own = run.starts[partition] as usize..run.starts[partition + 1] as usize;
            if own.is_empty() {
                continue;
            }
            let states = states.get_or_insert_with(|| self.fresh_states());
            let groups = &match &run.places {
                Places::Short(places) => kernel::map(&places[own.clone()], u32::from),
                Places::Long(places) => places[own.clone()].to_vec(),
            };
            groups.iter().for_each(|&group| states.is_met[group as usize] = true);
            rows.extend(rows.len() as u32..own.len() as u32);
            let positions =
                run.columns.last().filter(|_| self.has_positions).map(|it| it.slice(own.clone()));
            let mut piece = Piece { run, rows: own, positions };
            let mut strip = Cached::new(&mut piece, &rows[..groups.len()]);
            for (accumulator, aggregate) in states.accumulators.iter_mut().zip(&self.aggregates) {
                accumulator.add_passing(aggregate, &mut strip, groups)?;
            }
        }
        let Some(States { is_met, accumulators, claim }) = states else { return Ok(()) };
        claim.set(is_met.len() + accumulators.iter().map(Accumulator::memory).sum::<usize>())
    }

    fn fresh_states(&self) -> States {
        let mut accumulators: Vec<Accumulator> =
            self.aggregates.iter().map(|it| Accumulator::new(it, None)).collect();
        accumulators.iter_mut().for_each(|it| it.grow(1 << self.bits));
        let claim = self.runtime.budget.claim();
        States { is_met: vec![false; 1 << self.bits], accumulators, claim }
    }

    fn finish(&self, partition: usize, mut states: States) -> Result<Batch> {
        let (mut groups, mut rows) = (vec![0; states.is_met.len()], 0);
        for (group, &is_met) in (0..).zip(&states.is_met) {
            groups[rows] = group;
            rows += usize::from(is_met);
        }
        groups.truncate(rows);
        let first = (partition as u64) << self.bits;
        let first_id = self.bounds.least.wrapping_add_unsigned(first);
        let id = move |group: u32| first_id.wrapping_add(group.into());
        let has_null = groups.last().is_some_and(|&it| first + u64::from(it) == self.bounds.len());
        let known = kernel::map(&groups[..rows - usize::from(has_null)], id);
        let mut columns = vec![Column::from_keys(self.id.data_type, known, Vec::new())];
        if has_null {
            columns[0].push_null();
        }
        for (accumulator, aggregate) in states.accumulators.iter_mut().zip(&self.aggregates) {
            columns.push(accumulator.values(aggregate, &groups)?);
        }
        Ok(Batch { columns, rows })
    }
}

/// Where the rows of each partition start once they are sorted, and the rows in that order.
fn order_by(partitions: &[u8]) -> (Vec<u32>, Vec<u32>) {
    let mut next = [0u32; MOST_PARTITIONS as usize];
    partitions.iter().for_each(|&partition| next[usize::from(partition)] += 1);
    let mut starts = vec![0];
    for count in &mut next {
        let start = starts[starts.len() - 1];
        starts.push(start + std::mem::replace(count, start));
    }
    let mut order = vec![0; partitions.len()];
    for (row, &partition) in (0..).zip(partitions) {
        order[next[usize::from(partition)] as usize] = row;
        next[usize::from(partition)] += 1;
    }
    (starts, order)
}
