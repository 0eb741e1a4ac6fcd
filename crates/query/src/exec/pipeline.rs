//! A source of rows and the steps after it. The source is cut into *morsels*, and a thread takes one
//! morsel at a time through all steps.

use std::ops::Range;
use std::sync::Arc;

use bitsift_value::{Batch, Cell, Column, DataType, Result, float_key, sort_key};
use foldhash::HashMap;

use super::chunk::{CHUNK_ROWS, Chunk, place};
use super::held::{self, Held};
use super::id_sets::Members;
use super::many_groups::ManyGroups;
use super::partitions::PARTITIONS;
use super::probe::Probe;
use super::series::Series;
use super::spilled::Deferred;
use crate::expr::{DECODED_ROWS, Evaluator, Expr, STRIP, evaluate};
use crate::key_table::TextIds;
use crate::keys::Keys;
use crate::leaf::Scan;
use crate::plan::{self, ColumnId, Needed};
use crate::runtime::{Claim, Removed, Runtime, Stage, parallel};

/// The rows of a morsel that is in memory.
pub(super) const MORSEL_ROWS: usize = 2 * STRIP;
/// A table's chunks have fewer rows where their texts would take more than this.
const CHUNK_BYTES: u64 = 2 << 20;
/// A position has its morsel's number above so many bits.
const POSITION_BITS: u32 = 38;

pub(super) struct Pipeline {
    source: Source,
    steps: Vec<Step>,
    /// The ids of the stored table's columns.
    stored: Range<ColumnId>,
    /// The positions of those that are read and have texts.
    texts: Vec<usize>,
    /// Its [`ordinals`](plan::Scan::ordinals), which are found where they are read.
    ordinals: Vec<(ColumnId, Expr)>,
    /// The keys of the joins that the table's filter has done in full.
    joined: Vec<Arc<Keys>>,
    /// The [`place`] of each other column.
    places: HashMap<ColumnId, usize>,
    parts: usize,
}

pub(super) enum Source {
    Table(Arc<Scan>),
    Held(Arc<Held>),
    /// Each is a morsel.
    Batches(Vec<Batch>, #[expect(dead_code, reason = "it is held for their memory")] Claim),
    Groups(Box<ManyGroups>),
    Deferred(Deferred),
    Members(Members),
    Series(Series),
    /// The outputs of several pipelines, one after another.
    Union(Vec<(Pipeline, Vec<Expr>)>),
}

/// Each but a filter and some probes adds a part to the chunk.
pub(super) enum Step {
    Filter(Expr, Option<Arc<Removed>>),
    Compute(Vec<Expr>),
    Unnest(Expr),
    Draw { seed: u64 },
    Probe(Box<Probe>),
}

/// What one thread keeps from morsel to morsel.
#[derive(Default)]
pub(super) struct Worker {
    /// For the segment of the last block.
    evaluator: Option<(usize, Evaluator)>,
    steps: Vec<StepState>,
    /// For each input of a union.
    inputs: Vec<Worker>,
}

#[derive(Default)]
pub(super) struct StepState {
    pub text_ids: [TextIds; 3],
    /// The position of the next row.
    position: u64,
}

/// Takes a chunk, and returns whether it wants more of the morsel.
pub(super) type Sink<'a> = dyn FnMut(&mut Chunk) -> Result<bool> + 'a;

impl Pipeline {
    /// Unless the source is a table, its columns are `ids`.
    pub fn new(source: Source, ids: impl IntoIterator<Item = ColumnId>) -> Pipeline {
        let places = ids.into_iter().enumerate().map(|(at, id)| (id, place(1, at))).collect();
        let (steps, stored, texts, ordinals, joined) = Default::default();
        Pipeline { source, steps, stored, texts, ordinals, joined, places, parts: 1 }
    }

    /// The rows of `table`, of which the `needed` columns are read. See [`Pipeline::joined`].
    pub fn of_table(
        table: &plan::Scan,
        needed: &Needed,
        rows: Arc<Scan>,
        joined: Vec<Arc<Keys>>,
    ) -> Pipeline {
        let (stored, ordinals) = (table.ids(), table.ordinals.clone());
        let texts = needed.0.range(stored.clone()).filter(|it| it.1.has_bytes());
        let texts = texts.map(|(id, _)| id - table.first).collect();
        Pipeline {
            stored,
            texts,
            ordinals,
            joined,
            parts: 0,
            ..Pipeline::new(Source::Table(rows), [])
        }
    }

    /// Whether all its rows are known to pass the filter that has these `keys`.
    pub fn has_joined(&self, keys: &Arc<Keys>) -> bool {
        self.joined.iter().any(|it| Arc::ptr_eq(it, keys))
    }

    /// Its source, if no step follows that.
    pub fn bare_source(&self) -> Option<&Source> {
        self.steps.is_empty().then_some(&self.source)
    }

    pub fn of_batch(
        batch: Batch,
        ids: impl IntoIterator<Item = ColumnId>,
        runtime: &Runtime,
    ) -> Result<Pipeline> {
        Ok(Pipeline::new(Source::Held(Held::new(batch, runtime)?), ids))
    }

    pub fn empty(columns: &Needed, runtime: &Runtime) -> Result<Pipeline> {
        Pipeline::of_batch(
            held::concatenate(Vec::new(), columns.0.values().copied()),
            columns.ids(),
            runtime,
        )
    }

    /// Adds a step that adds no part.
    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Notes that the next step adds a part with these columns.
    pub fn add_part(&mut self, ids: impl IntoIterator<Item = ColumnId>) {
        self.parts += 1;
        self.places.extend(ids.into_iter().enumerate().map(|(at, id)| (id, place(self.parts, at))));
    }

    /// Forgets the last part, which its step only looks at.
    pub fn drop_part(&mut self) {
        self.parts -= 1;
    }

    pub fn alias(&mut self, id: ColumnId, place: usize) {
        self.places.insert(id, place);
    }

    /// If `other` is one of the table's ordinals, lets `id` be the same.
    pub fn alias_ordinal(&mut self, id: ColumnId, other: ColumnId) -> bool {
        let known = self.ordinals.iter().find(|it| it.0 == other).map(|it| (id, it.1.clone()));
        known.map(|it| self.ordinals.push(it)).is_some()
    }

    /// `expr` as it reads this pipeline's chunks.
    pub fn place(&self, expr: &Expr) -> Expr {
        expr.inlining(&self.ordinals).map_columns(&|id| match self.places.get(&id) {
            Some(&place) => place,
            None if self.stored.contains(&id) => id - self.stored.start,
            None => unreachable!("no operator below offers column {id}"),
        })
    }

    pub fn morsels(&self) -> usize {
        match &self.source {
            Source::Table(scan) => scan.tasks.len(),
            Source::Held(held) => held.batch.rows.div_ceil(MORSEL_ROWS),
            Source::Batches(batches, _) => batches.len(),
            Source::Groups(_) => PARTITIONS,
            Source::Deferred(rows) => rows.morsels(),
            Source::Members(members) => members.morsels(),
            Source::Series(series) => series.rows.div_ceil(MORSEL_ROWS as u64) as usize,
            Source::Union(inputs) => inputs.iter().map(|(input, _)| input.morsels()).sum(),
        }
    }

    /// About how many rows its source has.
    pub fn source_rows(&self) -> u64 {
        match &self.source {
            Source::Table(scan) => scan.expected_rows(),
            Source::Held(held) => held.batch.rows as u64,
            Source::Batches(batches, _) => batches.iter().map(|it| it.rows as u64).sum(),
            Source::Groups(groups) => groups.source_rows,
            Source::Deferred(rows) => rows.rows,
            Source::Members(members) => members.len as u64,
            Source::Series(series) => series.rows,
            Source::Union(inputs) => inputs.iter().map(|(input, _)| input.source_rows()).sum(),
        }
    }

    /// Whether some of its morsels are made from disk. Each of those takes much memory.
    pub fn is_spilled(&self) -> bool {
        match &self.source {
            Source::Union(inputs) => inputs.iter().any(|(input, _)| input.is_spilled()),
            source => matches!(source, Source::Deferred(_)),
        }
    }

    /// How many threads may run its morsels at once.
    pub fn threads(&self, runtime: &Runtime) -> usize {
        let most = if self.is_spilled() { runtime.budget.workers() } else { usize::MAX };
        most.min(rayon::current_num_threads())
    }

    /// Hands the rows of one morsel to `sink`.
    pub fn run(
        &self,
        morsel: usize,
        worker: &mut Worker,
        runtime: &Runtime,
        sink: &mut Sink,
    ) -> Result<()> {
        runtime.check()?;
        let mut position = (morsel as u64) << POSITION_BITS;
        worker.steps.resize_with(self.steps.len(), StepState::default);
        worker.steps.iter_mut().for_each(|state| state.position = position);
        let Worker { evaluator, steps: states, inputs: workers } = worker;
        let mut start = |chunk: &mut Chunk| {
            advance(&self.steps, states, chunk, runtime, &mut |chunk| {
                chunk.position = position;
                position += chunk.rows as u64;
                sink(chunk)
            })
        };
        match &self.source {
            Source::Table(scan) => {
                let task = scan.tasks[morsel];
                evaluator.take_if(|(segment, _)| *segment != task.segment);
                let (_, evaluator) =
                    evaluator.get_or_insert_with(|| (task.segment, scan.evaluator(task)));
                let widths =
                    self.texts.iter().map(|&it| Ok(scan.segment(task).column(it)?.text_bytes()));
                let width = widths.sum::<Result<u64>>()?.max(1);
                let rows = (runtime.budget.batch_bytes(4 * CHUNK_BYTES) / 4 / width) as usize;
                scan.visit(task, Stage::Operators, |selection, work| {
                    for members in selection.members().chunks(rows.clamp(1, DECODED_ROWS)) {
                        if !start(&mut Chunk::of_block(evaluator.rows(
                            task.block,
                            members,
                            &mut work.slicer,
                        )))? {
                            break;
                        }
                    }
                    Ok(())
                })
            }
            Source::Held(held) => {
                let rows = morsel * MORSEL_ROWS..held.batch.rows.min((morsel + 1) * MORSEL_ROWS);
                hand_on(&held.batch, rows, runtime, &mut start)
            }
            Source::Batches(batches, _) => {
                hand_on(&batches[morsel], 0..batches[morsel].rows, runtime, &mut start)
            }
            Source::Groups(groups) => {
                let batch = groups.morsel(morsel, &runtime.apart())?;
                hand_on(&batch, 0..batch.rows, runtime, &mut start)
            }
            Source::Deferred(rows) => rows.run(morsel, runtime, &mut |batch| {
                let mut wants_more = true;
                hand_on(batch, 0..batch.rows, runtime, &mut |chunk| {
                    chunk.mark_fleeting();
                    start(chunk).inspect(|&it| wants_more = it)
                })?;
                Ok(wants_more)
            }),
            Source::Members(members) => {
                let batch = members.morsel(morsel);
                hand_on(&batch, 0..batch.rows, runtime, &mut start)
            }
            Source::Series(series) => {
                let values = [series.morsel(morsel)?];
                start(&mut Chunk::of_length(values[0].len()).with(&values, None)).map(drop)
            }
            Source::Union(inputs) => {
                workers.resize_with(inputs.len(), Worker::default);
                let mut morsel = morsel;
                for ((input, outputs), worker) in inputs.iter().zip(workers) {
                    if morsel < input.morsels() {
                        return input.run(morsel, worker, runtime, &mut |chunk| {
                            let columns = chunk
                                .evaluate_all(outputs, &Vec::from_iter(0..chunk.rows as u32))?;
                            start(&mut Chunk::of_length(chunk.rows).with(&columns, None))
                        });
                    }
                    morsel -= input.morsels();
                }
                Ok(())
            }
        }
    }

    /// Folds the chunks of some `morsels` into a state for each thread that takes part.
    pub fn fold<S: Send>(
        &self,
        morsels: Range<usize>,
        runtime: &Runtime,
        start: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, &mut Chunk) -> Result<bool> + Sync,
    ) -> Result<Vec<S>> {
        let step = |(state, worker): &mut (S, Worker), at: usize| {
            self.run(morsels.start + at, worker, runtime, &mut |chunk| add(state, chunk))
        };
        let states = parallel::fold_among(
            self.threads(runtime),
            morsels.len(),
            || (start(), Worker::default()),
            step,
        )?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// The `outputs` of some `morsels` in order, with at least the first `most` rows of each, and
    /// the number of each batch's morsel.
    pub fn batches(
        &self,
        morsels: Range<usize>,
        outputs: &[Expr],
        most: u64,
        runtime: &Runtime,
    ) -> Result<Vec<(usize, Batch)>> {
        let start = || (Vec::new(), runtime.budget.claim());
        let states = self.fold(morsels, runtime, start, |(batches, claim), chunk| {
            let wanted = most.saturating_sub(chunk.position & ((1 << POSITION_BITS) - 1));
            let rows: Vec<u32> = (0..wanted.min(chunk.rows as u64) as u32).collect();
            let batch = Batch { columns: chunk.evaluate_all(outputs, &rows)?, rows: rows.len() };
            claim.add(held::memory(&batch) + size_of::<(u64, Batch)>())?;
            batches.push((chunk.position, batch));
            Ok(wanted > chunk.rows as u64)
        })?;
        let mut batches: Vec<(u64, Batch)> =
            states.into_iter().flat_map(|(batches, _)| batches).collect();
        batches.sort_by_key(|&(position, _)| position);
        Ok(batches
            .into_iter()
            .map(|(position, batch)| ((position >> POSITION_BITS) as usize, batch))
            .collect())
    }

    /// Visits the `outputs` of its rows in order and on this thread, for as long as `visit` wants more.
    pub fn for_each_batch(
        &self,
        outputs: &[Expr],
        runtime: &Runtime,
        mut visit: impl FnMut(Batch) -> Result<bool>,
    ) -> Result<()> {
        let (mut worker, mut morsel, mut wants_more) = (Worker::default(), 0, true);
        while wants_more && morsel < self.morsels() {
            self.run(morsel, &mut worker, runtime, &mut |chunk| {
                let columns = chunk.evaluate_all(outputs, &Vec::from_iter(0..chunk.rows as u32))?;
                visit(Batch { columns, rows: chunk.rows }).inspect(|&it| wants_more = it)
            })?;
            morsel += 1;
        }
        Ok(())
    }

    /// The `outputs` of all its rows.
    pub fn collect(&self, outputs: &[Expr], runtime: &Runtime) -> Result<Arc<Held>> {
        let batches: Vec<Batch> = self
            .batches(0..self.morsels(), outputs, u64::MAX, runtime)?
            .into_iter()
            .map(|it| it.1)
            .collect();
        if batches.iter().map(|batch| batch.rows).sum::<usize>() >= u32::MAX as usize {
            return Err(runtime.budget.exceeded());
        }
        Held::new(held::concatenate(batches, outputs.iter().map(|it| it.data_type)), runtime)
    }
}

/// Hands some `rows` of a batch to `sink`.
fn hand_on(batch: &Batch, rows: Range<usize>, runtime: &Runtime, sink: &mut Sink) -> Result<()> {
    runtime.stats.measure(Stage::Operators, || {
        for start in rows.clone().step_by(MORSEL_ROWS) {
            let own = Vec::from_iter(start as u32..rows.end.min(start + MORSEL_ROWS) as u32);
            if !sink(&mut Chunk::of_length(own.len()).with(&batch.columns, Some(&own)))? {
                break;
            }
        }
        Ok(())
    })
}

/// Takes a chunk through `steps`.
fn advance(
    steps: &[Step],
    states: &mut [StepState],
    chunk: &mut Chunk,
    runtime: &Runtime,
    sink: &mut Sink,
) -> Result<bool> {
    let Some(((step, steps), (state, states))) =
        steps.split_first().zip(states.split_first_mut()).filter(|_| chunk.rows > 0)
    else {
        return if chunk.rows > 0 { sink(chunk) } else { Ok(true) };
    };
    let mut next =
        |chunk: &mut Chunk| crate::stack::deeper(|| advance(steps, states, chunk, runtime, sink));
    let all = || Vec::from_iter(0..chunk.rows as u32);
    match step {
        Step::Filter(condition, removed) => {
            let passing = chunk.passing(condition)?;
            removed.iter().for_each(|it| it.add_unnamed(chunk.rows, passing.len()));
            next(&mut chunk.select(&passing))
        }
        Step::Compute(exprs) => {
            let columns = chunk.evaluate_all(exprs, &all())?;
            next(&mut chunk.again().with(&columns, None))
        }
        Step::Draw { seed } => {
            let start = state.position;
            state.position += chunk.rows as u64;
            let draw =
                |position: u64| bitsift_sketch::hash(bytemuck::bytes_of(&[*seed, position])) >> 11;
            let keys = (start..state.position)
                .map(|it| float_key(draw(it) as f64 / (1u64 << 53) as f64) as i64);
            next(
                &mut chunk
                    .again()
                    .with(&[Column::from_keys(DataType::Double, keys.collect(), Vec::new())], None),
            )
        }
        Step::Unnest(list) => {
            let (rows, mut spare) = (all(), Vec::new());
            let lists = evaluate(list, chunk, &rows)?;
            let each = (0..).zip(lists.cells()).flat_map(|(row, list): (u32, Cell)| {
                sort_key::split(list.bytes()).map(move |it| (row, it))
            });
            let mut each = each.peekable();
            while each.peek().is_some() {
                let mut elements =
                    Column::new(list.data_type.element().unwrap_or(DataType::Text), 0);
                let take = |(row, element)| {
                    elements.push_element(element, &mut spare);
                    row
                };
                let rows: Vec<u32> = each.by_ref().take(CHUNK_ROWS).map(take).collect();
                if !next(&mut chunk.select(&rows).with(&[elements], None))? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        Step::Probe(probe) => probe.run(chunk, state, runtime, &mut next),
    }
}
