//! `ORDER BY` and `LIMIT` over any rows.

use std::ops::{Add, AddAssign, Range, Shl};

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Column, DataType, Datum, Result, sort_key};

use super::Executor;
use super::held::{self, Held};
use super::pipeline::{Pipeline, Source};
use super::spilled::{self, Rows, Spool};
use crate::cutoff::rows_that_can_place;
use crate::expr::{Expr, STRIP, evaluate};
use crate::plan::SortKey;
use crate::runtime::{self, Claim, Runtime, Stage};
use crate::sorter::Sorter;

/// False if not even the keys of so many `rows` can be sorted in memory.
pub(super) fn may_fit(rows: u64, runtime: &Runtime) -> bool {
    const LEAST_BYTES_A_ROW: u64 = 32;
    runtime.budget.affords(rows.saturating_mul(LEAST_BYTES_A_ROW) / 4)
}

/// The rows of `columns` from place `places.start` up to `places.end`, in the order of `keys`. Further
/// columns ascend, and ties stay as they are.
pub(super) fn sorted_rows(
    columns: &[Column],
    keys: &[SortKey],
    rows: usize,
    places: Range<u64>,
    runtime: &Runtime,
) -> Result<Vec<u32>> {
    let mut claim = runtime.budget.claim();
    if let Some(packing) = Packing::new(columns, keys, rows) {
        claim.set(rows * if packing.bits <= u64::BITS { 8 } else { 16 })?;
        return match packing.bits {
            ..=u64::BITS => packing.sorted_rows::<u64>(places, runtime),
            _ => packing.sorted_rows::<u128>(places, runtime),
        };
    }
    let (mut sorter, mut key) = (Sorter::default(), Vec::new());
    for row in 0..rows {
        key.clear();
        for (at, column) in columns.iter().enumerate() {
            sort_key::write(
                column.cell(row),
                column.data_type,
                keys.get(at).map(Into::into).unwrap_or_default(),
                &mut key,
            );
        }
        sorter.push(&key, row as u64);
        if row % STRIP == STRIP - 1 {
            runtime.check()?;
            claim.set(sorter.memory())?;
        }
    }
    let sorted = sorter.finish(places.start, places.end, runtime)?;
    Ok(sorted.into_iter().map(|row| row as u32).collect())
}

/// Makes for each row one number that sorts as it does, with the row in its low bits.
struct Packing<'a> {
    columns: &'a [Column],
    keys: &'a [SortKey],
    rows: usize,
    /// The least and the greatest key of each column.
    bounds: Vec<(i64, i64)>,
    bits: u32,
}

/// The bits for keys within `bounds`, with room for NULL at either end.
fn width((least, greatest): (i64, i64)) -> u32 {
    (u128::from(greatest.abs_diff(least)) + 2).ilog2() + 1
}

impl<'a> Packing<'a> {
    /// `None` unless the columns have keys whose ranges fit.
    fn new(columns: &'a [Column], keys: &'a [SortKey], rows: usize) -> Option<Self> {
        let bounds = |column: &Column| {
            kernel::bounds(column.narrow().filter(|_| column.data_type != DataType::Interval)?)
        };
        let bounds = columns.iter().map(bounds).collect::<Option<Vec<_>>>()?;
        let bits =
            usize::BITS - rows.leading_zeros() + bounds.iter().copied().map(width).sum::<u32>();
        (bits <= u128::BITS).then_some(Packing { columns, keys, rows, bounds, bits })
    }

    fn sorted_rows<T>(&self, places: Range<u64>, runtime: &Runtime) -> Result<Vec<u32>>
    where
        T: Copy
            + Ord
            + Send
            + From<u64>
            + Into<u128>
            + AddAssign
            + Add<Output = T>
            + Shl<u32, Output = T>,
    {
        let row_bits = usize::BITS - self.rows.leading_zeros();
        let (mut packed, mut shift) =
            (Vec::from_iter((0..self.rows as u64).map(T::from)), row_bits);
        for (at, (column, &ends)) in self.columns.iter().zip(&self.bounds).enumerate().rev() {
            runtime.check()?;
            let direction: sort_key::Direction =
                self.keys.get(at).map(Into::into).unwrap_or_default();
            let of_null = match direction.nulls_first {
                true => T::from(0),
                false => T::from(ends.1.abs_diff(ends.0)) + T::from(2),
            };
            // The key of -0.0 is just below that of 0.0.
            let has_two_zeros = column.data_type.is_float() && ends.1 >= 0;
            for (row, (packed, &key)) in
                packed.iter_mut().zip(column.narrow().unwrap_or_default()).enumerate()
            {
                let key = if has_two_zeros && key == -1 { 0 } else { key };
                let rank =
                    T::from(key.abs_diff(if direction.descending { ends.1 } else { ends.0 }))
                        + T::from(1);
                *packed += if column.is_null(row) { of_null } else { rank } << shift;
            }
            shift += width(ends);
        }
        let end = places.end.min(self.rows as u64) as usize;
        if end < self.rows {
            packed.select_nth_unstable(end);
        }
        runtime::sort(&mut packed[..end], T::cmp, runtime)?;
        let row = |&key: &T| (key.into() & ((1 << row_bits) - 1)) as u32;
        Ok(packed[..end].iter().skip(places.start as usize).map(row).collect())
    }
}

/// One thread's rows that can still place. Their columns are the keys, the position, and the outputs.
struct BestRows {
    batches: Vec<Batch>,
    rows: u64,
    /// The first key of the last row that is within the limit so far.
    cutoff: Option<Datum>,
    claim: Claim,
}

impl Executor<'_> {
    /// The `outputs` of the rows that are at `places` in the order of `keys`.
    pub(super) fn sort(
        &self,
        input: &Pipeline,
        outputs: &[Expr],
        keys: &[SortKey],
        places: Range<u64>,
    ) -> Result<Source> {
        let (runtime, outputs) = (&*self.runtime, self.compile_all(outputs, input)?);
        let compile = |key: &SortKey| Ok(SortKey { expr: self.compile(&key.expr, input)?, ..*key });
        let keys = keys.iter().map(compile).collect::<Result<Vec<_>>>()?;
        let sort =
            || Held::new(self.sort_in_memory(input, &outputs, &keys, places.clone())?, runtime);
        match runtime.attempt(sort)? {
            Some(sorted) => Ok(Source::Held(sorted)),
            None => spilled::sort(Rows::new(input, outputs), &keys, places, runtime)
                .map(Source::Deferred),
        }
    }

    fn sort_in_memory(
        &self,
        input: &Pipeline,
        outputs: &[Expr],
        keys: &[SortKey],
        places: Range<u64>,
    ) -> Result<Batch> {
        let exprs: Vec<Expr> = keys.iter().map(|key| &key.expr).chain(outputs).cloned().collect();
        let mut types: Vec<DataType> = exprs.iter().map(|it| it.data_type).collect();
        types.insert(keys.len(), DataType::BigInt);
        let runtime = &*self.runtime;
        let best = |batches: Vec<Batch>, places: Range<u64>| -> Result<Batch> {
            let all = held::concatenate(batches, types.iter().copied());
            let order = sorted_rows(&all.columns[..=keys.len()], keys, all.rows, places, runtime)?;
            Ok(held::take(&all, &order))
        };
        let start = || BestRows {
            batches: Vec::new(),
            rows: 0,
            cutoff: None,
            claim: runtime.budget.claim(),
        };
        let mut threads = input.fold(0..input.morsels(), runtime, start, |leaders, chunk| {
            for mut rows in chunk.strips() {
                if leaders.cutoff.is_some() || places.end < STRIP as u64 && !exprs[0].is_volatile()
                {
                    let (first, cutoff) =
                        (evaluate(&exprs[0], chunk, &rows)?, leaders.cutoff.as_ref());
                    rows = rows_that_can_place((&rows, &first), &keys[0], cutoff, places.end);
                    if rows.is_empty() {
                        continue;
                    }
                }
                let mut batch =
                    Batch { columns: chunk.evaluate_all(&exprs, &rows)?, rows: rows.len() };
                let positions = rows.iter().map(|&row| (chunk.position + u64::from(row)) as i64);
                batch.columns.insert(
                    keys.len(),
                    Column::from_keys(DataType::BigInt, positions.collect(), Vec::new()),
                );
                leaders.claim.add(held::memory(&batch))?;
                leaders.rows += batch.rows as u64;
                leaders.batches.push(batch);
                let is_due = leaders.rows > STRIP as u64 / 4 || leaders.batches.len() > 2;
                if is_due && leaders.rows / 2 > places.end {
                    let kept = best(std::mem::take(&mut leaders.batches), 0..places.end)?;
                    leaders.cutoff =
                        Some(kept.columns[0].cell(kept.rows - 1).canonical(types[0]).into());
                    leaders.claim.set(held::memory(&kept))?;
                    (leaders.rows, leaders.batches) = (kept.rows as u64, vec![kept]);
                }
            }
            Ok(true)
        })?;
        let batches =
            threads.iter_mut().flat_map(|leaders| std::mem::take(&mut leaders.batches)).collect();
        let mut sorted = runtime.stats.measure(Stage::Sort, || best(batches, places))?;
        Ok(Batch { columns: sorted.columns.split_off(keys.len() + 1), rows: sorted.rows })
    }

    /// The rows at `places`, from as few morsels as will do.
    pub(super) fn first_rows(
        &self,
        input: &Pipeline,
        outputs: &[Expr],
        places: Range<u64>,
    ) -> Result<Batch> {
        let (mut kept, mut claim) = (Vec::new(), self.runtime.budget.claim());
        let (mut seen, mut next, mut wave) = (0, 0, 1);
        while seen < places.end && next < input.morsels() {
            let morsels = next..input.morsels().min(next + wave);
            (next, wave) = (morsels.end, (2 * wave).min(8 * rayon::current_num_threads()));
            for (_, batch) in input.batches(morsels, outputs, places.end - seen, &self.runtime)? {
                let own = rows_at(&places, &batch, &mut seen);
                if own.rows > 0 {
                    claim.add(held::memory(kept.push_mut(own)))?;
                }
            }
        }
        Ok(held::concatenate(kept, outputs.iter().map(|it| it.data_type)))
    }

    /// The same for any number of them.
    pub(super) fn limit(
        &self,
        input: &Pipeline,
        outputs: &[Expr],
        places: Range<u64>,
    ) -> Result<Source> {
        let (runtime, outputs) = (&*self.runtime, self.compile_all(outputs, input)?);
        let hold = || Held::new(self.first_rows(input, &outputs, places.clone())?, runtime);
        if let Some(rows) = runtime.attempt(hold)? {
            return Ok(Source::Held(rows));
        }
        let mut rows = Spool::new(outputs.iter().map(|it| it.data_type).collect(), 0, runtime)?;
        let mut seen = 0;
        input.for_each_batch(&outputs, runtime, |batch| {
            rows.push(&rows_at(&places, &batch, &mut seen)).map(|()| seen < places.end)
        })?;
        Ok(Source::Deferred(rows.to_source()))
    }
}

/// The rows of `batch` that are at `places`, given how many were `seen` before it.
fn rows_at(places: &Range<u64>, batch: &Batch, seen: &mut u64) -> Batch {
    let [start, end] =
        [places.start, places.end].map(|it| it.saturating_sub(*seen).min(batch.rows as u64) as u32);
    *seen += batch.rows as u64;
    held::take(batch, &Vec::from_iter(start..end))
}
