//! `ORDER BY` and `LIMIT` over any rows.

use std::ops::Range;

use bitsift_value::{Batch, Column, DataType, Datum, Result, sort_key};

use super::pipeline::Pipeline;
use super::{Executor, held};
use crate::expr::{Expr, STRIP, evaluate};
use crate::plan::SortKey;
use crate::runtime::{Claim, Runtime, Stage};
use crate::sorter::{Sorter, is_behind};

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
    Ok(sorter.finish(places.start, places.end).into_iter().map(|row| row as u32).collect())
}

/// One thread's rows that can still place. Their columns are the keys, the position, and the outputs.
struct Leaders {
    batches: Vec<Batch>,
    rows: u64,
    /// The first key of the last row that is within the limit so far.
    cutoff: Option<Datum>,
    claim: Claim,
}

impl Executor<'_> {
    pub(super) fn sort(
        &self,
        input: &Pipeline,
        outputs: &[Expr],
        keys: &[SortKey],
        places: Range<u64>,
    ) -> Result<Batch> {
        let exprs = self.compile_all(keys.iter().map(|key| &key.expr).chain(outputs), input)?;
        let mut types: Vec<DataType> = exprs.iter().map(|it| it.data_type).collect();
        types.insert(keys.len(), DataType::BigInt);
        let runtime = &*self.runtime;
        let best = |batches: Vec<Batch>, places: Range<u64>| -> Result<Batch> {
            let all = held::concatenate(batches, types.iter().copied());
            let order = sorted_rows(&all.columns[..=keys.len()], keys, all.rows, places, runtime)?;
            Ok(held::take(&all, &order))
        };
        let start = || Leaders {
            batches: Vec::new(),
            rows: 0,
            cutoff: None,
            claim: runtime.budget.claim(),
        };
        let mut threads = input.fold(0..input.morsels(), runtime, start, |leaders, chunk| {
            for mut rows in chunk.strips() {
                if leaders.cutoff.is_some() {
                    let (first, start) = (evaluate(&exprs[0], chunk, &rows)?, rows[0]);
                    rows.retain(|&row| {
                        !is_behind(
                            first.cell((row - start) as usize),
                            leaders.cutoff.as_ref(),
                            &keys[0],
                        )
                    });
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
                if leaders.rows / 2 > places.end.max(STRIP as u64 / 8) {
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
                let within = |place: u64| place.saturating_sub(seen).min(batch.rows as u64) as u32;
                let rows: Vec<u32> = (within(places.start)..within(places.end)).collect();
                seen += batch.rows as u64;
                if !rows.is_empty() {
                    claim.add(held::memory(kept.push_mut(held::take(&batch, &rows))))?;
                }
            }
        }
        Ok(held::concatenate(kept, outputs.iter().map(|it| it.data_type)))
    }
}
