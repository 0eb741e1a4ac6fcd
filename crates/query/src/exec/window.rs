//! Window functions. All rows are held if they fit, and sorted by their partition and order.

use std::ops::Range;

use bitsift_value::{Batch, Cell, Column, DataType, Error, Result, float_key};

use super::held::{self, Held};
use super::pipeline::{Pipeline, Source};
use super::sort::sorted_rows;
use super::window_aggregate::{aggregate_frames, values};
use super::window_frames::{Layout, Place, mark_changes};
use super::{Executor, spilled};
use crate::expr::{Expr, STRIP};
use crate::key_table::KeyTable;
use crate::plan::{ColumnId, Needed, SortKey, Window, WindowFunction};
use crate::runtime::{Runtime, Stage, parallel};

/// What a row takes while a function is computed: its frame, and the states of an aggregate.
pub(super) const WORKING_BYTES: usize = 48;

/// A window's work on rows that have so many `columns`, and then the keys of its partition and order.
pub(super) struct Windowing {
    pub window: Window,
    /// They read those columns as part 1.
    pub functions: Vec<WindowFunction>,
    pub columns: usize,
}

impl Executor<'_> {
    /// The `columns` of `input` and the `functions`.
    pub(super) fn window(
        &self,
        input: &Pipeline,
        columns: &Needed,
        window: &Window,
        functions: &[(ColumnId, WindowFunction)],
    ) -> Result<Pipeline> {
        let runtime = &*self.runtime;
        let inputs = self.compile_all(columns.exprs().iter().chain(window.exprs()), input)?;
        let places = Pipeline::new(Source::Union(Vec::new()), columns.ids());
        let mut compiled: Vec<WindowFunction> = functions.iter().map(|it| it.1.clone()).collect();
        for expr in compiled.iter_mut().flat_map(WindowFunction::exprs_mut) {
            *expr = self.compile(expr, &places)?;
        }
        let windowing =
            Windowing { window: window.clone(), functions: compiled, columns: columns.0.len() };
        let in_memory = || {
            let rows = Held::into_batch(input.collect(&inputs, runtime)?);
            Held::new(windowing.compute(rows, runtime)?, runtime)
        };
        let source = match runtime.attempt(in_memory)? {
            Some(rows) => Source::Held(rows),
            None => Source::Deferred(spilled::window(input, inputs, windowing, runtime)?),
        };
        Ok(Pipeline::new(source, columns.ids().into_iter().chain(functions.iter().map(|it| it.0))))
    }
}

impl Windowing {
    /// The columns of `rows` and then the functions, in the window's order.
    pub fn compute(&self, mut rows: Batch, runtime: &Runtime) -> Result<Batch> {
        let mut claim = runtime.budget.claim();
        claim.set(held::memory(&rows) + WORKING_BYTES * rows.rows)?;
        let keys = rows.columns.split_off(self.columns);
        let (order, layout) = runtime
            .stats
            .measure(Stage::Sort, || arrange(keys, rows.rows, &self.window, runtime))?;
        for column in &mut rows.columns {
            runtime.check()?;
            *column = column.take(&order);
        }
        let sorted = Sorted { rows: &rows, layout, runtime };
        let compute = |at: usize| {
            runtime.check()?;
            runtime.stats.measure(Stage::Window, || sorted.compute(&self.functions[at]))
        };
        let results = match runtime.is_alone {
            true => (0..self.functions.len()).map(compute).collect(),
            false => parallel::map(self.functions.len(), compute),
        }?;
        rows.columns.extend(results);
        Ok(rows)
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
        runtime.check()?;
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
    let mut are_starts = Vec::from_iter((0..rows).map(|row| row == 0));
    let mut starts = |columns: &[Column]| {
        columns.iter().for_each(|it| mark_changes(&it.take(&sorted), &mut are_starts));
        let starts = (0..).zip(&are_starts).filter_map(|(row, &is_start)| is_start.then_some(row));
        starts.chain([rows as u32]).collect()
    };
    let partitions = starts(&columns[..1]);
    let layout = Layout { order: &window.order, partitions, peers: starts(&columns[1..]) };
    Ok((sorted, layout))
}

struct Sorted<'a> {
    rows: &'a Batch,
    layout: Layout<'a>,
    runtime: &'a Runtime,
}

impl Sorted<'_> {
    fn values(&self, expr: &Expr) -> Result<Column> {
        values(expr, self.rows)
    }

    fn compute(&self, function: &WindowFunction) -> Result<Column> {
        let keys = |key: &dyn Fn(Place) -> i64| {
            Column::from_keys(function.data_type(), self.layout.map(key), Vec::new())
        };
        let share = |part: u32, whole: usize| share(part.into(), whole as u64);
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
                let place =
                    |it: Place| ((it.row - it.partition.start).into(), it.partition.len() as u64);
                tiles(&self.values(count)?, self.layout.map(place).into_iter())?
            }
            WindowFunction::Shift { value, rows, otherwise, skips_nulls } => {
                let (picker, offsets) =
                    (Picker::new(self.values(value)?, *skips_nulls), self.values(rows)?);
                let picks = self.layout.map(|it| {
                    let pick = match offsets.cell(it.row as usize) {
                        Cell::Key(0) => Some(it.row),
                        Cell::Key(later @ 1..) => {
                            picker.nth(it.row + 1..it.partition.end, later, false)
                        }
                        Cell::Key(earlier) => {
                            picker.nth(it.partition.start..it.row, -earlier, true)
                        }
                        _ => Some(picker.nobody()),
                    };
                    pick.unwrap_or(picker.nobody() + 1 + it.row)
                });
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
                aggregate_frames(aggregate, self.rows, frames(frame)?, self.runtime)?
            }
        })
    }
}

/// The key of a `part` of a `whole`, as a double.
pub(super) fn share(part: u64, whole: u64) -> i64 {
    float_key(part as f64 / whole.max(1) as f64) as i64
}

/// Which of its count of tiles each row is in, from 1, given its place from 0 among so many rows. The
/// first tiles take the rows that are left over.
pub(super) fn tiles(counts: &Column, places: impl Iterator<Item = (u64, u64)>) -> Result<Column> {
    if counts.cells().any(|count| count != Cell::Null && count.key() < 1) {
        return Err(Error::query("ntile takes a count from 1 up"));
    }
    let tile = |((row, rows), count): ((u64, u64), Cell)| {
        let Cell::Key(count) = count else { return Cell::Null };
        let (size, larger) = (rows / count as u64, rows % count as u64);
        let before =
            if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size };
        Cell::Key((before + 1).into())
    };
    Ok(Column::from_cells(DataType::BigInt, places.zip(counts.cells()).map(tile)))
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
