//! An aggregate over each frame of a window's sorted rows.

use std::ops::Range;

use bitsift_value::{Batch, Column, Error, Result};

use super::chunk::Chunk;
use crate::aggregate::{Accumulator, moving_quantiles};
use crate::expr::{Cached, Expr, STRIP, evaluate, logic};
use crate::plan::{Aggregate, Measure};
use crate::runtime::Runtime;

/// The value of `expr`, which reads them as part 1, in each of `rows`.
pub(super) fn values(expr: &Expr, rows: &Batch) -> Result<Column> {
    let mut chunk = Chunk::of_length(rows.rows).with(&rows.columns, None);
    evaluate(expr, &mut chunk, &Vec::from_iter(0..rows.rows as u32))
}

pub(super) fn fresh_states(aggregate: &Aggregate, groups: usize) -> Accumulator {
    let mut states = Accumulator::new(aggregate, None);
    states.grow(groups);
    states
}

/// Adds `some` of `rows` to `states`, each in the group that `group` gives it.
pub(super) fn add_rows(
    (states, aggregate): (&mut Accumulator, &Aggregate),
    rows: &Batch,
    some: Range<u32>,
    group: impl Fn(u32) -> u32,
    runtime: &Runtime,
) -> Result<()> {
    let (mut chunk, mut claim) = (Chunk::of_length(rows.rows).with(&rows.columns, None), None);
    for start in some.clone().step_by(STRIP) {
        runtime.check()?;
        let strip: Vec<u32> = (start..some.end).take(STRIP).collect();
        let groups: Vec<u32> = strip.iter().map(|&row| group(row)).collect();
        states.add_passing(aggregate, &mut Cached::new(&mut chunk, &strip), &groups)?;
        if some.len() > STRIP && aggregate.keeps_values() {
            claim.get_or_insert_with(|| runtime.budget.claim()).set(states.memory())?;
        }
    }
    Ok(())
}

/// The value for each of `frames` of `rows`.
pub(super) fn aggregate_frames(
    aggregate: &Aggregate,
    rows: &Batch,
    mut frames: Vec<Range<u32>>,
    runtime: &Runtime,
) -> Result<Column> {
    let (mut numbers, mut number) = (Vec::with_capacity(frames.len()), 0);
    for run in frames.chunk_by(|a, b| a == b) {
        numbers.resize(numbers.len() + run.len(), number);
        number += 1;
    }
    frames.dedup();
    let values = of_distinct_frames(aggregate, rows, &frames, runtime)?;
    Ok(if frames.len() == numbers.len() { values } else { values.take(&numbers) })
}

fn of_distinct_frames(
    aggregate: &Aggregate,
    batch: &Batch,
    frames: &[Range<u32>],
    runtime: &Runtime,
) -> Result<Column> {
    let fresh = |groups: usize| fresh_states(aggregate, groups);
    let (rows, all) = (batch.rows as u32, Vec::from_iter(0..frames.len() as u32));
    if frames.iter().map(|it| it.len()).sum::<usize>() == rows as usize
        && frames.is_sorted_by(|a, b| a.end == b.start)
    {
        let (mut state, mut groups) = (fresh(frames.len()), Vec::with_capacity(rows as usize));
        all.iter().for_each(|&group| groups.resize(frames[group as usize].end as usize, group));
        add_rows((&mut state, aggregate), batch, 0..rows, |row| groups[row as usize], runtime)?;
        return state.values(aggregate, &all);
    } else if fresh(0).slide(&[]).is_some() {
        let mut each = fresh(rows as usize);
        add_rows((&mut each, aggregate), batch, 0..rows, |row| row, runtime)?;
        return each.slide(frames).unwrap_or(each).values(aggregate, &all);
    } else if let (Measure::Quantile { .. }, Some(value)) = (aggregate.measure, &aggregate.argument)
    {
        let passes = aggregate.filter.clone().unwrap_or(Expr::boolean(true));
        let passing = logic::case(vec![(passes, value.clone())], Expr::null(value.data_type))?;
        return moving_quantiles(&values(&passing, batch)?, frames, aggregate, runtime);
    }
    if let Measure::Funnel { .. } = aggregate.measure {
        return Err(Error::unsupported("window_funnel over a moving frame"));
    }
    // The others cannot let go of a row, and start again whenever the frame's start moves.
    let (mut state, mut added) = (fresh(1), 0..0);
    let (mut results, mut claim) =
        (Column::new(aggregate.data_type(), frames.len()), runtime.budget.claim());
    for frame in frames {
        if frame.start != added.start || frame.end < added.end {
            (state, added) = (fresh(1), frame.start..frame.start);
        }
        add_rows((&mut state, aggregate), batch, added.end..frame.end, |_| 0, runtime)?;
        added.end = frame.end;
        results.push(state.values(aggregate, &[0])?.cell(0));
        claim.set(results.memory() + state.memory())?;
    }
    Ok(results)
}
