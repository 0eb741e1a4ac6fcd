//! Groups that are too many for the cache. Their rows are first dealt to [partitions](super::partitions),
//! and each of those is aggregated on its own, as a morsel of the next pipeline.
//!
//! One dense id needs no hashing: a partition is a range of ids, and an id's state is at its place in an
//! array.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Column, DataType, Result};

use super::chunk::Chunk;
use super::partitions::{self, Dealer, Dealt, PARTITIONS, Piece};
use super::pipeline::{self, Pipeline, Worker};
use super::spilled::Deferred;
use crate::aggregate::{Accumulator, Groups};
use crate::bounds::Bounds;
use crate::expr::{Cached, Expr, Source, logic};
use crate::leaf::Grouping;
use crate::plan::Aggregate;
use crate::runtime::{Claim, Runtime, Stage, locked, parallel};

/// A range of ids has at least 2 to the power of this many.
const LEAST_ID_BITS: u32 = 12;
/// Rows wait for their partitions until they take this much for each id, or this much in all. They are
/// then added to the states, so that memory follows the groups and not the rows.
const WAITING_BYTES_AN_ID: u64 = 128;
const WAITING_BYTES: [u64; 2] = [64 << 20, 512 << 20];
/// The shares of the budget for the rows that wait and for those states. Further rows are spilled.
const WAITING_SHARE: u64 = 12;
const STATES_SHARE: u64 = 8;
/// The share for the states of one partition, while its groups are made.
const PARTITION_SHARE: u64 = 16;

/// The keys and then the aggregates of each group, and if they are *ranked*, a number that orders the
/// groups as their first rows are.
pub(super) struct ManyGroups {
    method: Method,
    rows: Dealt,
    /// For each partition, the states of the rows that did not wait to the end.
    drained: Vec<Option<(States, Claim)>>,
    /// Whether all rows did, so that a partition's pieces come in order.
    are_in_order: bool,
    pub source_rows: u64,
}

struct Method {
    ids: Option<Ids>,
    key_types: Vec<DataType>,
    /// As they read a piece's columns, which start with the keys.
    aggregates: Vec<Aggregate>,
    is_ranked: bool,
}

/// An id's *slot* is its distance from the least, and NULL has the one after the greatest. The low
/// `bits` of a slot are its place in its partition.
#[derive(Clone, Copy)]
struct Ids {
    bounds: Bounds,
    bits: u32,
}

/// Those of one partition.
#[derive(Clone)]
enum States {
    /// `first_rows` is empty unless the groups are ranked.
    ById {
        is_met: Vec<bool>,
        first_rows: Vec<u64>,
        accumulators: Vec<Accumulator>,
    },
    Hashed(Box<Groups>),
}

struct PieceRows<'a> {
    batch: &'a Batch,
    position: u64,
    /// Each row's place in its run, if that is known.
    places: Option<&'a [i64]>,
}

impl Source for PieceRows<'_> {
    fn load(&mut self, column: usize, _: DataType, rows: &[u32]) -> Result<Column> {
        Ok(self.batch.columns[column].take(rows))
    }

    #[inline]
    fn position(&self, row: u32) -> u64 {
        self.position + self.places.map_or(row.into(), |places| places[row as usize] as u64)
    }
}

/// What is dealt of each row: the keys, and what the aggregates read. Also returns the aggregates as they
/// read those.
pub(super) fn inputs(
    Grouping { keys, aggregates }: &Grouping,
) -> Result<(Vec<Expr>, Vec<Aggregate>)> {
    let (mut inputs, mut aggregates) = (keys.clone(), aggregates.clone());
    for aggregate in &mut aggregates {
        let filter = aggregate.filter.clone();
        for expr in aggregate.exprs_mut() {
            // A row that the filter rejects must not fail the aggregate.
            let value = match &filter {
                Some(filter) if filter != expr && !expr.cannot_fail() => {
                    logic::case(vec![(filter.clone(), expr.clone())], Expr::null(expr.data_type))?
                }
                _ => expr.clone(),
            };
            // The column of an id is changed to its slot, so it is not shared.
            let known = (keys.len()..inputs.len()).find(|&at| inputs[at] == value);
            *expr = Expr::column(known.unwrap_or(inputs.len()), expr.data_type);
            inputs.extend(known.is_none().then_some(value));
        }
    }
    Ok((inputs, aggregates))
}

/// About the most that a row adds to the states of its group, but for its texts.
pub(super) fn row_bytes(keys: usize, aggregates: &[Aggregate]) -> u64 {
    let is_large = |it: &Aggregate| it.keeps_values() || it.depends_on_order();
    let states = aggregates.iter().map(|it| if is_large(it) { 128 } else { 32 });
    48 + 16 * keys as u64 + states.sum::<u64>()
}

impl ManyGroups {
    /// Deals the rows of `input`. `ids` are the bounds of the one key, if it is dense.
    pub fn new(
        input: &Pipeline,
        grouping: &Grouping,
        ids: Option<Bounds>,
        is_ranked: bool,
        runtime: &Runtime,
    ) -> Result<ManyGroups> {
        let (inputs, aggregates) = inputs(grouping)?;
        let bits = |bounds: Bounds| {
            (bounds.len() + 1).div_ceil(PARTITIONS as u64).next_power_of_two().ilog2()
        };
        let method = Method {
            ids: ids.map(|bounds| Ids { bounds, bits: bits(bounds).max(LEAST_ID_BITS) }),
            key_types: grouping.keys.iter().map(|key| key.data_type).collect(),
            aggregates,
            is_ranked,
        };
        let wanted = ids
            .map_or(WAITING_BYTES[1], |it| (WAITING_BYTES_AN_ID * it.len()).max(WAITING_BYTES[0]));
        let limit = runtime.budget.limit();
        let most_waiting =
            wanted.min(limit / WAITING_SHARE) as usize / rayon::current_num_threads();
        let drained: Vec<Mutex<Option<(States, Claim)>>> =
            (0..PARTITIONS).map(|_| Mutex::default()).collect();
        let (state_bytes, has_drained) = (AtomicUsize::new(0), AtomicBool::new(false));
        let drain = |partition: usize, pieces: &mut dyn Iterator<Item = Piece>| {
            has_drained.store(true, Ordering::Relaxed);
            if state_bytes.load(Ordering::Relaxed) as u64 > limit / STATES_SHARE {
                // One group's values could outgrow a partition, and buckets have room for any.
                return if method.keeps_values() {
                    Err(runtime.budget.exceeded())
                } else {
                    Ok(false)
                };
            }
            let mut own = locked(&drained[partition]);
            let before = own.as_ref().map_or(0, |it| it.0.memory());
            let (states, claim) =
                own.get_or_insert_with(|| (method.fresh_states(), runtime.budget.claim()));
            for piece in pieces {
                method.add(&piece, states, false)?;
                claim.set(states.memory())?;
            }
            state_bytes.fetch_add(states.memory().saturating_sub(before), Ordering::Relaxed);
            Ok(true)
        };
        let start = || (Dealer::new(is_ranked, runtime), Worker::default(), 0);
        let threads = parallel::fold_among(
            input.threads(runtime),
            input.morsels(),
            start,
            |(dealer, worker, next), morsel| {
                if std::mem::replace(next, morsel + 1) != morsel {
                    dealer.end_run()?;
                }
                input.run(morsel, worker, runtime, &mut |chunk| {
                    method.deal(&inputs, chunk, dealer, runtime)?;
                    if dealer.memory() > most_waiting {
                        dealer.drain(runtime, drain)?;
                    }
                    Ok(true)
                })
            },
        )?;
        Ok(ManyGroups {
            rows: Dealt::new(threads.into_iter().map(|it| it.0).collect())?,
            drained: drained.iter().map(|it| locked(it).take()).collect(),
            are_in_order: !has_drained.load(Ordering::Relaxed),
            source_rows: ids.map_or(u64::MAX, Bounds::len).min(input.source_rows()),
            method,
        })
    }

    /// Fails for memory if a partition has too much, which is found by trying those that may.
    pub fn into_source(self, runtime: &Runtime) -> Result<pipeline::Source> {
        let (most, has_spilled) =
            (runtime.budget.limit() / PARTITION_SHARE, self.rows.has_spilled());
        let row_bytes = row_bytes(self.method.key_types.len(), &self.method.aggregates);
        let may_be_large = |&partition: &usize| match self.method.keeps_values() {
            true => {
                let drained = self.drained[partition].as_ref().map_or(0, |it| it.0.memory());
                drained as u64 + row_bytes * self.rows.waiting_rows(partition) > most
            }
            // Each has about as many groups.
            false => has_spilled && partition == 0,
        };
        for partition in (0..PARTITIONS).filter(may_be_large) {
            let fits = |states: &States| {
                if states.memory() as u64 > most { Err(runtime.budget.exceeded()) } else { Ok(()) }
            };
            self.drained[partition].iter().try_for_each(|it| fits(&it.0))?;
            self.states(partition, fits)?;
        }
        if !has_spilled {
            return Ok(pipeline::Source::Groups(self.into()));
        }
        let (groups, mut source) = (Arc::new(self), Deferred::default());
        for partition in 0..PARTITIONS {
            let (rows, groups) = (groups.source_rows / PARTITIONS as u64, groups.clone());
            source.push_batch(rows, move |runtime| groups.morsel(partition, runtime));
        }
        Ok(pipeline::Source::Deferred(source))
    }

    /// The groups of one partition: by id, or else as their first rows come. It can be asked again.
    pub fn morsel(&self, partition: usize, runtime: &Runtime) -> Result<Batch> {
        runtime.stats.measure(Stage::Aggregate, || {
            let mut claim = runtime.budget.claim();
            let states =
                self.states(partition, |it| runtime.check().and_then(|()| claim.set(it.memory())))?;
            states.map_or(Ok(Batch { columns: Vec::new(), rows: 0 }), |it| {
                self.method.finish(partition, it)
            })
        })
    }

    /// Those of a partition, if it has rows. They are shown to `watch` as they grow.
    fn states(
        &self,
        partition: usize,
        mut watch: impl FnMut(&States) -> Result<()>,
    ) -> Result<Option<States>> {
        let mut states = self.drained[partition].as_ref().map(|it| it.0.clone());
        self.rows.for_each(partition, |piece| {
            let states = states.get_or_insert_with(|| self.method.fresh_states());
            self.method.add(&piece, states, self.are_in_order)?;
            watch(states)
        })?;
        Ok(states)
    }
}

impl States {
    fn memory(&self) -> usize {
        match self {
            States::Hashed(groups) => groups.memory(),
            States::ById { is_met, first_rows, accumulators } => {
                is_met.len()
                    + size_of_val(&first_rows[..])
                    + accumulators.iter().map(Accumulator::memory).sum::<usize>()
            }
        }
    }
}

impl Method {
    fn keeps_values(&self) -> bool {
        self.aggregates.iter().any(Aggregate::keeps_values)
    }

    fn deal(
        &self,
        inputs: &[Expr],
        chunk: &mut Chunk,
        dealer: &mut Dealer,
        runtime: &Runtime,
    ) -> Result<()> {
        for rows in chunk.strips() {
            let mut columns = chunk.evaluate_all(inputs, &rows)?;
            let partitions = match self.ids {
                Some(ids) => ids.split(&mut columns[0]),
                None => partitions::by_hash(&columns[..self.key_types.len()], rows.len()),
            };
            let position = chunk.position + u64::from(rows[0]);
            dealer.push(Batch { columns, rows: rows.len() }, position, &partitions, runtime)?;
        }
        Ok(())
    }

    fn fresh_states(&self) -> States {
        let mut accumulators: Vec<Accumulator> =
            self.aggregates.iter().map(|it| Accumulator::new(it, None)).collect();
        let Some(Ids { bits, .. }) = self.ids else {
            return States::Hashed(Groups::new(accumulators, self.key_types.clone(), 0).into());
        };
        accumulators.iter_mut().for_each(|it| it.grow(1 << bits));
        let first_rows = vec![u64::MAX; usize::from(self.is_ranked) << bits];
        States::ById { is_met: vec![false; 1 << bits], first_rows, accumulators }
    }

    /// `is_in_order` if the piece follows all that have been added.
    fn add(&self, (position, batch): &Piece, states: &mut States, is_in_order: bool) -> Result<()> {
        let places = batch.columns.last().filter(|_| self.is_ranked).and_then(Column::narrow);
        let mut piece = PieceRows { batch, position: *position, places };
        let (groups, accumulators) = match states {
            States::ById { is_met, first_rows, accumulators } => {
                let groups = kernel::map(batch.columns[0].narrow().unwrap_or_default(), |place| {
                    place as u32
                });
                groups.iter().for_each(|&group| is_met[group as usize] = true);
                for (row, &group) in (0..).zip(&groups).take_while(|_| self.is_ranked) {
                    first_rows[group as usize] =
                        first_rows[group as usize].min(piece.position(row));
                }
                (groups, accumulators)
            }
            States::Hashed(all) => {
                let groups = all
                    .find(&batch.columns[..self.key_types.len()], |row| piece.position(row as u32));
                for (row, &group) in (0..).zip(&groups).take_while(|_| !is_in_order) {
                    all.lower_first_row(group, piece.position(row));
                }
                (groups, &mut all.accumulators)
            }
        };
        let rows = Vec::from_iter(0..batch.rows as u32);
        let mut strip = Cached::new(&mut piece, &rows);
        let mut all = accumulators.iter_mut().zip(&self.aggregates);
        all.try_for_each(|(accumulator, aggregate)| {
            accumulator.add_passing(aggregate, &mut strip, &groups)
        })
    }

    fn finish(&self, partition: usize, states: States) -> Result<Batch> {
        let (mut batch, first_rows) = match (states, self.ids) {
            (States::ById { is_met, first_rows, mut accumulators }, Some(ids)) => {
                let (mut groups, mut rows) = (vec![0; is_met.len()], 0);
                for (group, &is_met) in (0..).zip(&is_met) {
                    groups[rows] = group;
                    rows += usize::from(is_met);
                }
                groups.truncate(rows);
                let mut columns = vec![ids.joined(partition, &groups, self.key_types[0])];
                for (accumulator, aggregate) in accumulators.iter_mut().zip(&self.aggregates) {
                    columns.push(accumulator.values(aggregate, &groups)?);
                }
                let ranked = if self.is_ranked { &groups[..] } else { &[] };
                (
                    Batch { columns, rows },
                    ranked.iter().map(|&group| first_rows[group as usize]).collect(),
                )
            }
            (States::Hashed(groups), _) => groups.finish_with_first_rows(self.aggregates.iter())?,
            (States::ById { .. }, None) => unreachable!("only ids have arrays"),
        };
        let ranks = self.is_ranked.then(|| kernel::map(&first_rows, |row| row as i64));
        batch
            .columns
            .extend(ranks.map(|ranks| Column::from_keys(DataType::BigInt, ranks, Vec::new())));
        Ok(batch)
    }
}

impl Ids {
    /// Returns the partition of each of `ids`, and leaves in their place their places there.
    fn split(self, ids: &mut Column) -> Vec<u8> {
        let (least, of_null, bits) = (self.bounds.least, self.bounds.len(), self.bits);
        let slot = move |key: i64| (key.wrapping_sub(least) as u64).min(of_null) as u32;
        let mut slots = ids.map_keys(slot);
        kernel::fill_marked(&mut slots, ids.nulls(), of_null as u32);
        let places = kernel::map(&slots, move |slot| i64::from(slot & ((1 << bits) - 1)));
        *ids = Column::from_keys(DataType::BigInt, places, Vec::new());
        kernel::map(&slots, move |slot| (slot >> bits) as u8)
    }

    /// The ids at some `places` of a partition, which ascend.
    fn joined(self, partition: usize, places: &[u32], data_type: DataType) -> Column {
        let first = (partition as u64) << self.bits;
        let first_id = self.bounds.least.wrapping_add_unsigned(first);
        let has_null = places.last().is_some_and(|&it| first + u64::from(it) == self.bounds.len());
        let known = &places[..places.len() - usize::from(has_null)];
        let ids = kernel::map(known, move |place| first_id.wrapping_add(place.into()));
        let mut column = Column::from_keys(data_type, ids, Vec::new());
        if has_null {
            column.push_null();
        }
        column
    }
}
