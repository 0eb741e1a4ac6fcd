//! Sets of ids as bitmaps: one for each input, and AND, OR and AND NOT between them.

use bitsift_bitmap::{BLOCK_BITS, Block};
use bitsift_value::{Batch, Column, DataType, Result};

use super::chunk::{CHUNK_ROWS, place};
use super::join_filter::JoinFilter;
use super::pipeline::{Pipeline, Source, Worker};
use super::{Executor, held};
use crate::bounds::Bounds;
use crate::expr::{Expr, KeyBitmap, evaluate};
use crate::keys::Keys;
use crate::leaf::Grouping;
use crate::plan::{Aggregate, IdSets, Measure, Projection, SetFormula, SetOperation};
use crate::runtime::{Claim, Runtime, Stage, parallel};

/// Testing a row costs half as much as adding it to a set. So one side filters the other only if it
/// has fewer than one in this many ids.
const FILTERS_FROM_ONE_IN: u64 = 16;

const BLOCK_WORDS: usize = BLOCK_BITS / 64;

pub(super) struct IdSet {
    pub bitmap: KeyBitmap,
    pub has_null: bool,
    claim: Claim,
}

impl IdSet {
    fn new(bitmap: KeyBitmap, has_null: bool, runtime: &Runtime) -> Result<IdSet> {
        let mut claim = runtime.budget.claim();
        claim.set(bitmap.memory())?;
        Ok(IdSet { bitmap, has_null, claim })
    }

    fn copy(&self, runtime: &Runtime) -> Result<IdSet> {
        IdSet::new(self.bitmap.clone(), self.has_null, runtime)
    }

    pub fn len(&self) -> usize {
        self.bitmap.len() + usize::from(self.has_null)
    }

    pub fn into_keys(self, data_type: DataType) -> Keys {
        Keys::of_bitmap(self.bitmap, self.has_null, data_type, self.claim)
    }

    fn apply(&mut self, operation: SetOperation, other: &IdSet) {
        match operation {
            SetOperation::And => self.bitmap.and(&other.bitmap),
            SetOperation::Or => self.bitmap.or(&other.bitmap),
            SetOperation::AndNot => self.bitmap.and_not(&other.bitmap),
            SetOperation::NotIn if other.has_null => self.bitmap.clear(),
            SetOperation::NotIn => self.bitmap.and_not(&other.bitmap),
        }
        self.has_null = match operation {
            SetOperation::And => self.has_null && other.has_null,
            SetOperation::Or => self.has_null || other.has_null,
            SetOperation::AndNot => self.has_null && !other.has_null,
            SetOperation::NotIn => self.has_null && other.len() == 0,
        };
    }
}

/// The members of a set as rows, each with whether some other sets have it.
pub(super) struct Members {
    pub set: IdSet,
    pub len: usize,
    flags: Vec<IdSet>,
    data_type: DataType,
}

impl Members {
    /// The words of a morsel: whole blocks of bits, which have about [`CHUNK_ROWS`] / 2 members.
    fn morsel_words(&self) -> usize {
        let blocks = self.set.bitmap.words().len().div_ceil(BLOCK_WORDS);
        BLOCK_WORDS * (blocks * CHUNK_ROWS / 2 / self.len.max(1)).max(1)
    }

    /// The last is for NULL.
    pub fn morsels(&self) -> usize {
        self.set.bitmap.words().len().div_ceil(self.morsel_words()) + 1
    }

    pub fn morsel(&self, morsel: usize) -> Batch {
        let Some(words) = self.set.bitmap.words().chunks(self.morsel_words()).nth(morsel) else {
            return self.with_flags(Vec::new(), self.set.has_null);
        };
        let (mut block, mut members, mut ids) = (Block::boxed(), Vec::new(), Vec::new());
        for (at, words) in words.chunks(BLOCK_WORDS).enumerate() {
            block.clear();
            block.bytes_mut()[..8 * words.len()].copy_from_slice(bytemuck::must_cast_slice(words));
            block.members(&mut members);
            let first = self.set.bitmap.least()
                + (64 * morsel * self.morsel_words() + at * BLOCK_BITS) as i64;
            ids.extend(members.iter().map(|&member| first + i64::from(member)));
        }
        self.with_flags(ids, false)
    }

    /// The one row of `grouping` over them, if it only counts them. That is a popcount.
    pub fn counts(&self, grouping: &Grouping) -> Option<Batch> {
        let id = Expr::column(place(1, 0), self.data_type);
        let count =
            |aggregate: &Aggregate| match aggregate {
                Aggregate { measure: Measure::Count, filter: None, argument: None, .. } => {
                    Some(self.len)
                }
                Aggregate {
                    measure: Measure::Count, filter: None, argument: Some(own), ..
                } if *own == id => Some(self.set.bitmap.len()),
                _ => None,
            };
        let column =
            |count: usize| Column::from_keys(DataType::BigInt, vec![count as i64], Vec::new());
        let columns = grouping.aggregates.iter().map(|it| count(it).map(column));
        Some(Batch {
            columns: grouping.keys.is_empty().then_some(columns)?.collect::<Option<_>>()?,
            rows: 1,
        })
    }

    /// The rows of `ids`, and then of NULL if it is `with_null`.
    fn with_flags(&self, ids: Vec<i64>, with_null: bool) -> Batch {
        let flag = |set: &IdSet| {
            let truths = ids.iter().map(|&id| set.bitmap.contains(id));
            let truths = truths.chain(with_null.then_some(set.has_null)).map(i64::from);
            Column::from_keys(DataType::Boolean, truths.collect(), Vec::new())
        };
        let mut columns: Vec<Column> = self.flags.iter().map(flag).collect();
        columns.insert(0, Column::from_keys(self.data_type, ids, Vec::new()));
        if with_null {
            columns[0].push_null();
        }
        Batch { rows: columns[0].len(), columns }
    }
}

/// One run of an [`IdSets`].
struct Algebra<'a> {
    executor: &'a Executor<'a>,
    sets: &'a IdSets,
    bounds: Bounds,
    /// For each input, how many of its uses are left, and its set if it is used again.
    inputs: Vec<(usize, Option<IdSet>)>,
    /// Those of the operators above, which hold for every input.
    filters: Vec<JoinFilter>,
}

impl Executor<'_> {
    /// The members, perhaps without those that fail `filters`, and the sets of the flags.
    pub(super) fn members(&self, sets: &IdSets, filters: &[JoinFilter]) -> Result<Members> {
        let mut bounds = Bounds::EMPTY;
        for Projection { plan, outputs } in &sets.inputs {
            let own = Bounds::of(&outputs[0], plan, self.subplans)?;
            bounds = bounds.with(own.unwrap_or(sets.bounds));
        }
        let mut algebra = Algebra {
            executor: self,
            sets,
            bounds,
            inputs: sets.uses().into_iter().map(|uses| (uses, None)).collect(),
            filters: filters.iter().filter(|it| it.column == sets.column).cloned().collect(),
        };
        let set = algebra.solve(&sets.members, Wanted::Filtered(None))?;
        let flag = |&(_, input): &(_, usize)| algebra.input(input, Wanted::Filtered(None));
        let flags = sets.flags.iter().map(flag).collect::<Result<_>>()?;
        Ok(Members { len: set.len(), set, flags, data_type: sets.data_type })
    }

    pub(super) fn open_id_sets(&self, sets: &IdSets, filters: &[JoinFilter]) -> Result<Pipeline> {
        let members = self.members(sets, filters)?;
        let ids = std::iter::once(sets.column).chain(sets.flags.iter().map(|it| it.0));
        let source = match sets.order {
            Some(input) => self.by_first_rows(members, sets, &sets.inputs[input])?,
            None => Source::Members(members),
        };
        Ok(Pipeline::new(source, ids))
    }

    /// The members in the order in which `input` first has them.
    fn by_first_rows(&self, members: Members, sets: &IdSets, input: &Projection) -> Result<Source> {
        let runtime = &*self.runtime;
        let filter = JoinFilter::of_set(members.set.copy(runtime)?, sets.column, sets.data_type);
        let filters = Vec::from_iter(filter.on(&input.outputs[0]));
        let (pipeline, outputs) = self.open_projection(input, &filters)?;
        let (mut left, mut count) = (members.set.copy(runtime)?, members.len);
        let (mut batches, mut claim) = (Vec::new(), runtime.budget.claim());
        let wave = 8 * rayon::current_num_threads();
        for first in (0..pipeline.morsels()).step_by(wave) {
            if count == 0 {
                break;
            }
            let morsels = first..pipeline.morsels().min(first + wave);
            for (_, rows) in pipeline.batches(morsels, &outputs, u64::MAX, runtime)? {
                for (ids, with_null) in take_new(&rows.columns[0], &mut left) {
                    let batch = batches.push_mut(members.with_flags(ids, with_null));
                    count -= batch.rows;
                    claim.add(held::memory(batch))?;
                }
            }
        }
        Ok(Source::Batches(batches, claim))
    }
}

/// Those of `ids` that are still `left`, which then no longer are: in one list, or in two if NULL is
/// among them and follows the first.
fn take_new(ids: &Column, left: &mut IdSet) -> Vec<(Vec<i64>, bool)> {
    let null = ids.nulls().iter().position(|&is_null| is_null).filter(|_| left.has_null);
    left.has_null &= null.is_none();
    let mut take = |rows: std::ops::Range<usize>| {
        let (mut new, mut count) = (vec![0; rows.len()], 0);
        for row in rows.filter(|&row| !ids.is_null(row)) {
            new[count] = ids.narrow().map_or_else(|| ids.cell(row).key() as i64, |it| it[row]);
            count += usize::from(left.bitmap.remove(new[count]));
        }
        new[..count].to_vec()
    };
    match null {
        Some(null) => vec![(take(0..null), true), (take(null..ids.len()), false)],
        None => vec![(take(0..ids.len()), false)],
    }
}

/// Which of a set's members matter.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    /// Those that pass the filters of the operators above, and this one.
    Filtered(Option<&'a JoinFilter>),
    /// All: `NOT IN` must know if there is any.
    All,
}

impl Algebra<'_> {
    fn solve(&mut self, formula: &SetFormula, wanted: Wanted) -> Result<IdSet> {
        let runtime = &*self.executor.runtime;
        crate::stack::deeper(|| match formula {
            SetFormula::Empty => IdSet::new(KeyBitmap::new(self.bounds), false, runtime),
            SetFormula::Input(input) => self.input(*input, wanted),
            SetFormula::WithoutNull(inner) => {
                self.solve(inner, wanted).map(|set| IdSet { has_null: false, ..set })
            }
            SetFormula::Combined(operation, sides) => {
                let mut set = self.solve(&sides[0], wanted)?;
                let filter;
                let wanted = match (operation, wanted) {
                    (SetOperation::NotIn, _) => Wanted::All,
                    (SetOperation::And | SetOperation::AndNot, Wanted::Filtered(_))
                        if set.len() as u64 <= self.bounds.len() / FILTERS_FROM_ONE_IN =>
                    {
                        let IdSets { column, data_type, .. } = *self.sets;
                        filter = JoinFilter::of_set(set.copy(runtime)?, column, data_type);
                        Wanted::Filtered(Some(&filter))
                    }
                    _ => wanted,
                };
                let other = self.solve(&sides[1], wanted)?;
                runtime.stats.measure(Stage::Sets, || set.apply(*operation, &other));
                Ok(set)
            }
        })
    }

    fn input(&mut self, input: usize, wanted: Wanted) -> Result<IdSet> {
        let (uses, known) = &mut self.inputs[input];
        *uses -= 1;
        let (set, is_used_again) = (known.take(), *uses > 0);
        let set = match set {
            Some(set) => set,
            None => {
                let filters = match wanted {
                    Wanted::All => Vec::new(),
                    Wanted::Filtered(own) => {
                        self.filters.iter().chain(own).filter(|_| !is_used_again).collect()
                    }
                };
                self.collect(input, &filters)?
            }
        };
        if is_used_again {
            self.inputs[input].1 = Some(set.copy(&self.executor.runtime)?);
        }
        Ok(set)
    }

    fn collect(&self, input: usize, filters: &[&JoinFilter]) -> Result<IdSet> {
        let (executor, rows) = (self.executor, &self.sets.inputs[input]);
        let filters: Vec<_> = filters.iter().filter_map(|it| it.on(&rows.outputs[0])).collect();
        let (pipeline, outputs) = executor.open_projection(rows, &filters)?;
        let (runtime, bounds) = (&*executor.runtime, self.bounds);
        let start = || (KeyBitmap::new(bounds), false, runtime.budget.claim(), Worker::default());
        // Each thread has a bitmap of its own.
        let most_threads =
            (runtime.budget.batch_bytes(u64::MAX) / (bounds.len() / 8).max(1)) as usize;
        let threads =
            parallel::fold_among(most_threads, pipeline.morsels(), start, |state, morsel| {
                let (bitmap, has_null, claim, worker) = state;
                claim.set(bitmap.memory())?;
                pipeline.run(morsel, worker, runtime, &mut |chunk| {
                    for strip in chunk.strips() {
                        let ids = evaluate(&outputs[0], chunk, &strip)?;
                        *has_null |= ids.nulls().contains(&true);
                        bitmap.insert_all(&ids);
                    }
                    Ok(true)
                })
            })?;
        let merge = |(mut all, any_null): (KeyBitmap, bool), (own, has_null): (KeyBitmap, bool)| {
            all.or(&own);
            (all, any_null || has_null)
        };
        let merged =
            threads.into_iter().map(|(bitmap, has_null, ..)| (bitmap, has_null)).reduce(merge);
        let (bitmap, has_null) = merged.expect("a thread takes part");
        IdSet::new(bitmap, has_null, runtime)
    }
}
