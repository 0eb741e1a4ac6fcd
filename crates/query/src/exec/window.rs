//! Window functions. All rows are held, and sorted by their partition and order.

use std::ops::Range;

use bitsift_value::{Batch, Cell, Column, DataType, Error, Result, float_key};

use super::Executor;
use super::chunk::Chunk;
use super::held::{self, Held};
use super::pipeline::{Pipeline, Source};
use super::sort::sorted_rows;
use super::window_frames::{Layout, Place};
use crate::aggregate::{Accumulator, KeyTable, moving_quantiles};
use crate::expr::{Cached, Expr, STRIP, evaluate, logic};
use crate::plan::{Aggregate, ColumnId, Measure, Needed, SortKey, Window, WindowFunction};
use crate::runtime::{Runtime, Stage, parallel};

/// What a row takes while a function is computed: its frame, and the states of an aggregate.
const WORKING_BYTES: usize = 48;

impl Executor<'_> {
    /// The `columns` of `input` and the `functions`, in the window's order.
    pub(super) fn window(
        &self,
        input: &Pipeline,
        columns: &Needed,
        window: &Window,
        functions: &[(ColumnId, WindowFunction)],
    ) -> Result<Pipeline> {
        let runtime = &*self.runtime;
        let outputs = self.compile_all(columns.exprs().iter().chain(window.exprs()), input)?;
        let mut rows = Held::into_batch(input.collect(&outputs, runtime)?);
        let mut claim = runtime.budget.claim();
        claim.set(held::memory(&rows) + WORKING_BYTES * rows.rows)?;
        let keys = rows.columns.split_off(columns.0.len());
        let (order, layout) =
            runtime.stats.measure(Stage::Sort, || arrange(keys, rows.rows, window, runtime))?;
        let mut rows = held::take(&rows, &order);

        let places = Pipeline::new(Source::Union(Vec::new()), columns.ids());
        let mut compiled: Vec<WindowFunction> = functions.iter().map(|it| it.1.clone()).collect();
        for expr in compiled.iter_mut().flat_map(WindowFunction::exprs_mut) {
            *expr = self.compile(expr, &places)?;
        }
        let sorted = Sorted { rows: &rows, layout, runtime };
        let results = parallel::map(compiled.len(), |at| {
            runtime.stats.measure(Stage::Window, || sorted.compute(&compiled[at]))
        })?;
        rows.columns.extend(results);
        Pipeline::of_batch(
            rows,
            columns.ids().into_iter().chain(functions.iter().map(|it| it.0)),
            runtime,
        )
    }
}

/// The order of so many `rows`, given the `keys` of the partition and then of the order.
fn arrange<'a>(
    mut keys: Vec<Column>,
    rows: usize,
    window: &'a Window,
    runtime: &Runtime,
) -> Result<(Vec<u32>, Layout<'a>)> {
    let (order, all) = (keys.split_off(window.partition.len()), Vec::from_iter(0..rows as u32));
    let mut table = KeyTable::new(
        keys.iter().map(|key| key.data_type).collect(),
        runtime.budget.most_slots(rows as u64),
    );
    let mut numbers = Vec::with_capacity(rows);
    for strip in all.chunks(16 * STRIP) {
        let found =
            table.insert(&keys.iter().map(|key| key.take(strip)).collect::<Vec<_>>(), strip.len());
        numbers.extend(found.into_iter().map(i64::from));
    }
    let mut columns = vec![Column::from_keys(DataType::BigInt, numbers, Vec::new())];
    columns.extend(order);
    let keys: Vec<SortKey> = [SortKey::ascending(Expr::integer(0))]
        .into_iter()
        .chain(window.order.iter().cloned())
        .collect();
    let sorted = match window.exprs().next() {
        Some(_) => sorted_rows(&columns, &keys, rows, 0..u64::MAX, runtime)?,
        None => all,
    };
    let starts = |columns: &[Column]| {
        let differs = |column: &Column, at: usize| {
            let [before, here] =
                [at - 1, at].map(|at| column.cell(sorted[at] as usize).canonical(column.data_type));
            before != here
        };
        let starts =
            (0..rows).filter(|&at| at == 0 || columns.iter().any(|column| differs(column, at)));
        starts.chain([rows]).map(|at| at as u32).collect()
    };
    let layout =
        Layout { order: &window.order, partitions: starts(&columns[..1]), peers: starts(&columns) };
    Ok((sorted, layout))
}

struct Sorted<'a> {
    rows: &'a Batch,
    layout: Layout<'a>,
    runtime: &'a Runtime,
}

impl Sorted<'_> {
    fn chunk(&self) -> Chunk<'_> {
        Chunk::of_length(self.rows.rows).with(&self.rows.columns, None)
    }

    fn values(&self, expr: &Expr) -> Result<Column> {
        evaluate(expr, &mut self.chunk(), &Vec::from_iter(0..self.rows.rows as u32))
    }

    fn compute(&self, function: &WindowFunction) -> Result<Column> {
        let keys = |key: &dyn Fn(Place) -> i64| {
            Column::from_keys(
                function.data_type(),
                self.layout.places().map(key).collect(),
                Vec::new(),
            )
        };
        let share =
            |part: u32, whole: usize| float_key(f64::from(part) / whole.max(1) as f64) as i64;
        let frames = |frame| self.layout.frames(frame, &|expr| self.values(expr));
        Ok(match function {
            WindowFunction::RowNumber => keys(&|it| (it.row - it.partition.start + 1).into()),
            WindowFunction::Rank => keys(&|it| (it.peers.start - it.partition.start + 1).into()),
            WindowFunction::DenseRank => keys(&|it| (it.run - it.runs.start + 1) as i64),
            WindowFunction::PercentRank => {
                keys(&|it| share(it.peers.start - it.partition.start, it.partition.len() - 1))
            }
            WindowFunction::CumeDist => {
                keys(&|it| share(it.peers.end - it.partition.start, it.partition.len()))
            }
            WindowFunction::Ntile(count) => {
                let counts = self.values(count)?;
                if counts.cells().any(|count| count != Cell::Null && count.key() < 1) {
                    return Err(Error::query("ntile takes a count from 1 up"));
                }
                let tiles =
                    self.layout.places().zip(counts.cells()).map(|(place, count)| match count {
                        Cell::Key(count) => Cell::Key(tile(&place, count)),
                        null => null,
                    });
                Column::from_cells(DataType::BigInt, tiles)
            }
            WindowFunction::Shift { value, rows, otherwise, skips_nulls } => {
                let (picker, offsets) =
                    (Picker::new(self.values(value)?, *skips_nulls), self.values(rows)?);
                let picks =
                    self.layout.places().zip(offsets.cells()).map(|(it, offset)| match offset {
                        Cell::Key(0) => Some(it.row),
                        Cell::Key(later @ 1..) => {
                            picker.nth(it.row + 1..it.partition.end, later, false)
                        }
                        Cell::Key(earlier) => {
                            picker.nth(it.partition.start..it.row, -earlier, true)
                        }
                        _ => Some(picker.nobody()),
                    });
                let picks: Vec<u32> = (picker.nobody() + 1..)
                    .zip(picks)
                    .map(|(default, pick)| pick.unwrap_or(default))
                    .collect();
                picker.take(&picks, Some(self.values(otherwise)?))
            }
            WindowFunction::Nth { value, place, from_end, skips_nulls, frame } => {
                let (picker, places) =
                    (Picker::new(self.values(value)?, *skips_nulls), self.values(place)?);
                let pick = |(frame, place): (Range<u32>, Cell)| {
                    picker.nth(frame, place.key(), *from_end).unwrap_or(picker.nobody())
                };
                let picks: Vec<u32> =
                    frames(frame)?.into_iter().zip(places.cells()).map(pick).collect();
                picker.take(&picks, None)
            }
            WindowFunction::Aggregate(aggregate, frame) => {
                let mut frames = frames(frame)?;
                let (mut numbers, mut number) = (Vec::with_capacity(frames.len()), 0);
                for run in frames.chunk_by(|a, b| a == b) {
                    numbers.resize(numbers.len() + run.len(), number);
                    number += 1;
                }
                frames.dedup();
                self.aggregate(aggregate, &frames)?.take(&numbers)
            }
        })
    }

    /// Adds `rows` to `state`, each in the group that `group` gives it.
    fn add(
        &self,
        state: &mut Accumulator,
        aggregate: &Aggregate,
        rows: Range<u32>,
        group: impl Fn(u32) -> u32,
    ) -> Result<()> {
        for start in rows.clone().step_by(STRIP) {
            self.runtime.check()?;
            let strip: Vec<u32> = (start..rows.end).take(STRIP).collect();
            let groups: Vec<u32> = strip.iter().map(|&row| group(row)).collect();
            state.add_passing(aggregate, &mut Cached::new(&mut self.chunk(), &strip), &groups)?;
        }
        Ok(())
    }

    /// The value for each of `frames`.
    fn aggregate(&self, aggregate: &Aggregate, frames: &[Range<u32>]) -> Result<Column> {
        let fresh = |groups: usize| {
            let mut state = Accumulator::new(aggregate, None);
            state.grow(groups);
            state
        };
        let (rows, all) = (self.rows.rows as u32, Vec::from_iter(0..frames.len() as u32));
        if frames.iter().map(|it| it.len()).sum::<usize>() == rows as usize
            && frames.is_sorted_by(|a, b| a.end == b.start)
        {
            let (mut state, mut groups) = (fresh(frames.len()), Vec::with_capacity(rows as usize));
            all.iter().for_each(|&group| groups.resize(frames[group as usize].end as usize, group));
            self.add(&mut state, aggregate, 0..rows, |row| groups[row as usize])?;
            return state.values(aggregate, &all);
        } else if fresh(0).slide(&[]).is_some() {
            let mut each = fresh(rows as usize);
            self.add(&mut each, aggregate, 0..rows, |row| row)?;
            return each.slide(frames).unwrap_or(each).values(aggregate, &all);
        } else if let (Measure::Quantile { .. }, Some(value)) =
            (aggregate.measure, &aggregate.argument)
        {
            let passes = aggregate.filter.clone().unwrap_or(Expr::boolean(true));
            let values = self.values(&logic::case(
                vec![(passes, value.clone())],
                Expr::null(value.data_type),
            )?)?;
            return Ok(moving_quantiles(&values, frames, aggregate));
        }
        if let Measure::Funnel { .. } = aggregate.measure {
            return Err(bitsift_value::Error::unsupported("window_funnel over a moving frame"));
        }
        // The others cannot let go of a row, and start again whenever the frame's start moves.
        let (mut state, mut added) = (fresh(1), 0..0);
        let (mut results, mut claim) =
            (Column::new(aggregate.data_type(), frames.len()), self.runtime.budget.claim());
        for frame in frames {
            if frame.start != added.start || frame.end < added.end {
                (state, added) = (fresh(1), frame.start..frame.start);
            }
            self.add(&mut state, aggregate, added.end..frame.end, |_| 0)?;
            added.end = frame.end;
            results.push(state.values(aggregate, &[0])?.cell(0));
            claim.set(results.memory() + state.memory())?;
        }
        Ok(results)
    }
}

/// Which of `count` tiles a row is in, from 1. The first tiles take the rows that are left over.
fn tile(place: &Place, count: i128) -> i128 {
    let (row, rows) =
        (i128::from(place.row - place.partition.start), place.partition.len() as i128);
    let (size, larger) = (rows / count, rows % count);
    1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
}

/// Picks values by their place in a range of rows.
struct Picker {
    values: Column,
    /// If NULLs are skipped: the other rows, and how many of those are before each row.
    present: Option<(Vec<u32>, Vec<u32>)>,
}

impl Picker {
    fn new(values: Column, skips_nulls: bool) -> Picker {
        let present = skips_nulls.then(|| {
            let (mut rows, mut before) = (Vec::new(), vec![0]);
            for row in 0..values.len() {
                rows.extend((!values.is_null(row)).then_some(row as u32));
                before.push(rows.len() as u32);
            }
            (rows, before)
        });
        Picker { values, present }
    }

    /// The pick that stands for NULL.
    fn nobody(&self) -> u32 {
        self.values.len() as u32
    }

    /// The row at `place` in `rows`, from 1.
    fn nth(&self, rows: Range<u32>, place: i128, from_end: bool) -> Option<u32> {
        let mut rows = self.present.as_ref().map_or(rows.clone(), |(_, before)| {
            before[rows.start as usize]..before[rows.end as usize]
        });
        let skipped = usize::try_from(place - 1).ok()?;
        let at = if from_end { rows.nth_back(skipped) } else { rows.nth(skipped) }?;
        Some(self.present.as_ref().map_or(at, |(rows, _)| rows[at as usize]))
    }

    /// After [`nobody`](Self::nobody) come the picks of `more`.
    fn take(mut self, picks: &[u32], more: Option<Column>) -> Column {
        self.values.push_null();
        more.into_iter().for_each(|more| self.values.append(more));
        self.values.take(picks)
    }
}
