//! Window functions over one partition that does not fit in memory.
//!
//! Its rows are sorted into [pages](super::pages), and a first reading sums up each page. A morsel is a few
//! pages. Beside those it reads only the pages in which its frames start or end, and takes the summaries
//! of those between.

use std::ops::Range;
use std::sync::Arc;

use bitsift_value::{Batch, Cell, Column, DataType, Result};

use super::buckets::Rows;
use super::one_group::aggregate_each;
use super::pages::{Ladder, Pages, Reader, Scale};
use super::{Deferred, places_in, sort};
use crate::aggregate::Accumulator;
use crate::exec::chunk::{place, within_part};
use crate::exec::held;
use crate::exec::pipeline::Pipeline;
use crate::exec::window::{WORKING_BYTES, Windowing, share, tiles};
use crate::exec::window_aggregate::{add_rows, aggregate_frames, fresh_states};
use crate::expr::Expr;
use crate::plan::{Aggregate, Bound, Frame, FrameUnit, WindowFunction};
use crate::runtime::{Runtime, Stage, parallel};

/// A morsel has this share of a bucket's rows, since each has several numbers of 128 bits worked out.
const MORSELS_A_BUCKET: u64 = 4;
/// The number of a row that there is not.
const NOWHERE: u64 = u64::MAX;

struct Partition {
    pages: Pages,
    /// The places of the columns that are handed on.
    outputs: Vec<usize>,
    functions: Vec<(WindowFunction, Summary)>,
    ladders: Vec<Ladder>,
}

/// What is known beforehand of an aggregate.
enum Summary {
    Nothing,
    /// Its one value, if each frame is the whole partition.
    Whole(Column),
    /// Its state for each page, if states merge.
    Pages(Accumulator),
}

/// Adds the result of `windowing` to `result`. `inputs` are what it takes of each row of `input`.
pub(super) fn defer(
    input: &Pipeline,
    mut inputs: Vec<Expr>,
    windowing: &Windowing,
    result: &mut Deferred,
    runtime: &Runtime,
) -> Result<()> {
    let order = &windowing.window.order;
    let mut columns = inputs.split_off(inputs.len() - order.len());
    inputs.truncate(windowing.columns);
    let outputs = places_in(&mut columns, inputs);
    let (rows, all) = (Rows::new(input, columns.clone()), Vec::from_iter(0..columns.len()));
    let stretches = sort::stretches(&rows, order, WORKING_BYTES as u64, runtime)?;
    let sorted = parallel::map_among(runtime.budget.workers(), stretches.len(), |at| {
        let (stretch, mut sorted) = (&stretches[at], stretches[at].rows.clone());
        if !stretch.is_sorted {
            sorted.pages.clear();
            sorted.push(&stretch.load(order, &all, 0..u64::MAX, &runtime.apart())?)?;
        }
        Ok(sorted.pages)
    })?;
    let Some(first) = stretches.first() else { return Ok(()) };
    let pages = Pages::new(first.rows.with(sorted.concat()), order.clone());
    let mut functions = windowing.functions.clone();
    for expr in functions.iter_mut().flat_map(WindowFunction::exprs_mut) {
        *expr = expr.map_columns(&|old| place(1, outputs[within_part(old)]));
    }
    let partition = Arc::new(Partition::new(pages, outputs, functions, runtime)?);
    for own in partition.pages.spool.cut(MORSELS_A_BUCKET) {
        let (rows, partition) =
            (partition.pages.spool.slice(own.clone()).rows(), partition.clone());
        result.push_batch(rows, move |runtime| {
            runtime.stats.measure(Stage::Window, || partition.morsel(own.clone(), runtime))
        });
    }
    Ok(())
}

/// The scales by which `function` finds rows.
fn scales(function: &WindowFunction) -> Vec<Scale> {
    use WindowFunction::*;
    let (mut scales, frame) = match function {
        RowNumber | Ntile(_) => (Vec::new(), None),
        Rank | DenseRank | PercentRank | CumeDist => (vec![Scale::Runs], None),
        Shift { value, skips_nulls, .. } => {
            (Vec::from_iter(skips_nulls.then(|| Scale::Present(value.clone()))), None)
        }
        Nth { value, skips_nulls, frame, .. } => {
            (Vec::from_iter(skips_nulls.then(|| Scale::Present(value.clone()))), Some(frame))
        }
        Aggregate(_, frame) => (Vec::new(), Some(frame)),
    };
    for (bound, unit) in frame.into_iter().flat_map(|it| [(&it.start, it.unit), (&it.end, it.unit)])
    {
        match (bound, unit) {
            (Bound::Value { key, .. }, _) => scales.push(Scale::Key(key.clone())),
            (Bound::Offset(_), FrameUnit::Peers) => scales.push(Scale::Runs),
            _ => {}
        }
    }
    scales
}

impl Partition {
    fn new(
        pages: Pages,
        outputs: Vec<usize>,
        functions: Vec<WindowFunction>,
        runtime: &Runtime,
    ) -> Result<Partition> {
        let (count, mut summarized, mut needed) = (pages.spool.pages.len(), Vec::new(), Vec::new());
        for function in functions {
            let all_are_peers =
                |frame: &Frame| frame.unit == FrameUnit::Peers && pages.order.is_empty();
            let is_whole = |frame: &Frame| {
                [&frame.start, &frame.end].iter().all(|&it| {
                    *it == Bound::Unbounded || *it == Bound::Offset(0) && all_are_peers(frame)
                })
            };
            let summary = match &function {
                WindowFunction::Aggregate(aggregate, frame) if is_whole(frame) => {
                    let rows = pages.spool.to_source().into_pipeline();
                    Summary::Whole(
                        aggregate_each(&rows, std::slice::from_ref(aggregate), runtime)?.remove(0),
                    )
                }
                WindowFunction::Aggregate(aggregate, _)
                    if fresh_states(aggregate, 0).slide(&[]).is_some() =>
                {
                    Summary::Pages(fresh_states(aggregate, count))
                }
                _ => Summary::Nothing,
            };
            for scale in
                scales(&function).into_iter().filter(|_| !matches!(summary, Summary::Whole(_)))
            {
                needed.extend((!needed.contains(&scale)).then_some(scale));
            }
            summarized.push((function, summary));
        }
        let merging = Vec::from_iter(summarized.iter().filter_map(|it| match it {
            (WindowFunction::Aggregate(aggregate, _), Summary::Pages(_)) => Some(aggregate),
            _ => None,
        }));
        let read = if needed.is_empty() && merging.is_empty() { 0 } else { count };
        let found = parallel::map_among(runtime.budget.workers(), read, |page| {
            let rows = pages.spool.slice(page..page + 1).load()?;
            let state = |&aggregate: &&Aggregate| {
                let mut state = fresh_states(aggregate, 1);
                add_rows((&mut state, aggregate), &rows, 0..rows.rows as u32, |_| 0, runtime)
                    .map(|()| state)
            };
            let rungs =
                needed.iter().map(|it| pages.rung(it, &rows)).collect::<Result<Vec<_>>>()?;
            Ok((
                rungs.into_iter(),
                merging.iter().map(state).collect::<Result<Vec<_>>>()?.into_iter(),
            ))
        })?;
        let (mut rungs, mut states): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        for (_, summary) in &mut summarized {
            if let Summary::Pages(all) = summary {
                let each = (0..).zip(states.iter_mut().flat_map(Iterator::next));
                each.for_each(|(page, state)| all.absorb(state, &[page]));
            }
        }
        let ladder = |scale| Ladder::new(scale, rungs.iter_mut().flat_map(Iterator::next));
        let ladders = needed.into_iter().map(ladder).collect();
        Ok(Partition { pages, outputs, functions: summarized, ladders })
    }

    fn ladder(&self, scale: &Scale) -> &Ladder {
        self.ladders
            .iter()
            .find(|it| it.scale == *scale)
            .expect("each scale of a function has a ladder")
    }

    fn morsel(&self, own: Range<usize>, runtime: &Runtime) -> Result<Batch> {
        let reader = Reader::new(&self.pages, own)?;
        let mut morsel = Morsel {
            partition: self,
            rows: reader.own_rows().collect(),
            runs: None,
            reader,
            runtime,
        };
        let results =
            self.functions.iter().map(|(function, summary)| morsel.compute(function, summary));
        let results = results.collect::<Result<Vec<_>>>()?;
        let all = held::concatenate(morsel.reader.own, self.pages.spool.types().iter().copied());
        let columns = self.outputs.iter().map(|&at| all.columns[at].clone()).chain(results);
        Ok(Batch { columns: columns.collect(), rows: all.rows })
    }
}

struct Morsel<'a> {
    partition: &'a Partition,
    reader: Reader<'a>,
    /// The numbers of its rows, and on demand those of their runs of peers.
    rows: Vec<u64>,
    runs: Option<Vec<i128>>,
    runtime: &'a Runtime,
}

impl Morsel<'_> {
    fn runs(&mut self) -> Result<&[i128]> {
        if self.runs.is_none() {
            self.runs =
                Some(self.reader.levels_at(self.partition.ladder(&Scale::Runs), &self.rows)?);
        }
        Ok(self.runs.as_deref().unwrap_or_default())
    }

    /// For each row, the first row of the run that is so many `later` than its own.
    fn run_starts(&mut self, later: i128) -> Result<Vec<u64>> {
        let wanted = Vec::from_iter(self.runs()?.iter().map(|run| run + later));
        self.reader.rows_at(self.partition.ladder(&Scale::Runs), &wanted)
    }

    fn edges(&mut self, bound: &Bound, unit: FrameUnit, is_end: bool) -> Result<Vec<u64>> {
        let (step, count) = (i128::from(is_end), self.reader.pages.rows());
        match (bound, unit) {
            (Bound::Unbounded, _) => Ok(vec![if is_end { count } else { 0 }; self.rows.len()]),
            (&Bound::Offset(offset), FrameUnit::Rows) => {
                let edge = |&row: &u64| {
                    (i128::from(row) + i128::from(offset) + step).clamp(0, count.into())
                };
                Ok(self.rows.iter().map(|row| edge(row) as u64).collect())
            }
            (&Bound::Offset(offset), FrameUnit::Peers) => {
                self.run_starts(i128::from(offset) + step)
            }
            (Bound::Value { key, edge }, _) => {
                let mut levels = self.reader.pages.key_levels(&self.reader.own_values(edge)?);
                levels.iter_mut().for_each(|level| *level += step);
                self.reader.rows_at(self.partition.ladder(&Scale::Key(key.clone())), &levels)
            }
        }
    }

    fn frames(&mut self, frame: &Frame) -> Result<Vec<Range<u64>>> {
        let starts = self.edges(&frame.start, frame.unit, false)?.into_iter();
        let ends = self.edges(&frame.end, frame.unit, true)?;
        Ok(starts.zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// For each of `frames`, the row that has the value at a place: from 1, or from -1 at the end.
    fn picks(
        &self,
        value: &Expr,
        skips_nulls: bool,
        frames: &[Range<u64>],
        places: &[i128],
    ) -> Result<Vec<u64>> {
        let ladder = skips_nulls.then(|| self.partition.ladder(&Scale::Present(value.clone())));
        let counted = |rows: Vec<u64>| match ladder {
            Some(ladder) => self.reader.levels_at(ladder, &rows),
            None => Ok(rows.into_iter().map(i128::from).collect()),
        };
        let starts = counted(frames.iter().map(|it| it.start).collect())?;
        let ends = counted(frames.iter().map(|it| it.end).collect())?;
        let pick = |at: usize| {
            let pick =
                if places[at] < 0 { ends[at] + places[at] } else { starts[at] + places[at] - 1 };
            (starts[at]..ends[at]).contains(&pick).then_some(pick)
        };
        let picks: Vec<Option<i128>> = (0..frames.len()).map(pick).collect();
        let Some(ladder) = ladder else {
            return Ok(picks.iter().map(|it| it.map_or(NOWHERE, |row| row as u64)).collect());
        };
        // The row after a value is the first that has one more before it.
        let after = Vec::from_iter(picks.iter().map(|it| it.map_or(i128::MAX, |pick| pick + 1)));
        let after = self.reader.rows_at(ladder, &after)?;
        Ok(picks
            .iter()
            .zip(after)
            .map(|(pick, after)| pick.map_or(NOWHERE, |_| after - 1))
            .collect())
    }

    fn compute(&mut self, function: &WindowFunction, summary: &Summary) -> Result<Column> {
        let (count, data_type) = (self.reader.pages.rows(), function.data_type());
        let keys = |rows: &[u64], key: &dyn Fn(u64) -> i64| {
            Column::from_keys(data_type, rows.iter().map(|&row| key(row)).collect(), Vec::new())
        };
        Ok(match function {
            WindowFunction::RowNumber => keys(&self.rows, &|row| row as i64 + 1),
            WindowFunction::Rank => keys(&self.run_starts(0)?, &|row| row as i64 + 1),
            WindowFunction::DenseRank => Column::from_cells(
                DataType::BigInt,
                self.runs()?.iter().map(|run| Cell::Key(run + 1)),
            ),
            WindowFunction::PercentRank => keys(&self.run_starts(0)?, &|row| share(row, count - 1)),
            WindowFunction::CumeDist => keys(&self.run_starts(1)?, &|row| share(row, count)),
            WindowFunction::Ntile(tile_count) => tiles(
                &self.reader.own_values(tile_count)?,
                self.rows.iter().map(|&row| (row, count)),
            )?,
            WindowFunction::Shift { value, rows, otherwise, skips_nulls } => {
                let offsets = self.reader.own_values(rows)?;
                let places = Vec::from_iter(offsets.cells().map(Cell::key));
                let side =
                    |(&row, &place): (&u64, &i128)| if place < 0 { 0..row } else { row + 1..count };
                let frames = Vec::from_iter(self.rows.iter().zip(&places).map(side));
                let mut picks = self.picks(value, *skips_nulls, &frames, &places)?;
                (0..picks.len())
                    .filter(|&at| places[at] == 0)
                    .for_each(|at| picks[at] = self.rows[at]);
                let values =
                    self.reader.values_at(value, &picks, self.reader.own_values(otherwise)?)?;
                let nulls = (0..values.nulls().len().max(offsets.nulls().len()))
                    .map(|at| values.is_null(at) || offsets.is_null(at));
                let nulls = nulls.collect();
                values.with_nulls(nulls)
            }
            WindowFunction::Nth { value, place, from_end, skips_nulls, frame } => {
                let sign = if *from_end { -1 } else { 1 };
                let places = Vec::from_iter(
                    self.reader.own_values(place)?.cells().map(|it| it.key().max(0) * sign),
                );
                let frames = self.frames(frame)?;
                let picks = self.picks(value, *skips_nulls, &frames, &places)?;
                self.reader.values_at(
                    value,
                    &picks,
                    Column::repeated(data_type, Cell::Null, picks.len()),
                )?
            }
            WindowFunction::Aggregate(aggregate, frame) => match summary {
                Summary::Whole(value) => value.take(&vec![0; self.rows.len()]),
                Summary::Pages(states) => {
                    let frames = self.frames(frame)?;
                    self.merge_frames(aggregate, &frames, states)?
                }
                Summary::Nothing => {
                    let frames = self.frames(frame)?;
                    self.read_frames(aggregate, &frames)?
                }
            },
        })
    }

    /// The frames' edges cut the rows into segments, and each frame merges the states of some of those.
    /// `of_pages` has the state of each page.
    fn merge_frames(
        &self,
        aggregate: &Aggregate,
        frames: &[Range<u64>],
        of_pages: &Accumulator,
    ) -> Result<Column> {
        let pages = self.reader.pages;
        let mut cuts =
            Vec::from_iter(frames.iter().map(|it| it.start).chain(frames.iter().map(|it| it.end)));
        cuts.sort();
        cuts.dedup();
        let mut states = fresh_states(aggregate, cuts.len());
        // The ranges of pages that lie within one segment, and those segments.
        let (mut whole, mut segments) = (Vec::new(), Vec::new());
        let (mut row, mut segment) = (cuts[0], 0);
        while let Some(&next) = cuts.get(segment + 1) {
            let (page, beyond) = (pages.page_of(row), pages.page_of(next));
            if row == pages.starts[page] && page < beyond {
                whole.push(page as u32..beyond as u32);
                segments.push(segment as u32);
                row = pages.starts[beyond];
                segment += usize::from(row == next);
                continue;
            }
            let (start, end) =
                (pages.starts[page], pages.starts[page + 1].min(cuts[cuts.len() - 1]));
            let own = (row - start) as u32..(end - start) as u32;
            let mut groups = vec![0; own.end as usize];
            for at in own.clone() {
                groups[at as usize] = segment as u32;
                segment += usize::from(start + u64::from(at) + 1 == cuts[segment + 1]);
            }
            add_rows(
                (&mut states, aggregate),
                &*self.reader.page(page)?,
                own,
                |at| groups[at as usize],
                self.runtime,
            )?;
            row = end;
        }
        states.absorb(of_pages.slide(&whole).expect("its states merge"), &segments);
        // Frames move on little by little, so each edge is looked for from the last.
        let mut last = [0, 0];
        let mut place = |side: usize, edge: u64| {
            while cuts[last[side]] != edge {
                last[side] = if cuts[last[side]] < edge { last[side] + 1 } else { last[side] - 1 };
            }
            last[side] as u32
        };
        let frames = Vec::from_iter(frames.iter().map(|it| place(0, it.start)..place(1, it.end)));
        let all = Vec::from_iter(0..frames.len() as u32);
        states.slide(&frames).expect("its states merge").values(aggregate, &all)
    }

    /// For an aggregate that needs all the rows of a frame at once.
    fn read_frames(&self, aggregate: &Aggregate, frames: &[Range<u64>]) -> Result<Column> {
        let pages = self.reader.pages;
        let start = frames.iter().map(|it| it.start).min().unwrap_or(0);
        let end = frames.iter().map(|it| it.end).max().unwrap_or(0);
        let covering = pages.page_of(start)..pages.starts.partition_point(|&it| it < end);
        let (first, rows) = (pages.starts[covering.start], pages.spool.slice(covering));
        let (mut claim, step) = (self.runtime.budget.claim(), "a window's frame");
        claim
            .set(rows.cost() as usize * self.runtime.budget.workers())
            .map_err(|it| it.in_step(step))?;
        drop(claim);
        let frames = frames.iter().map(|it| (it.start - first) as u32..(it.end - first) as u32);
        aggregate_frames(aggregate, &rows.load()?, frames.collect(), self.runtime)
            .map_err(|it| it.in_step(step))
    }
}
