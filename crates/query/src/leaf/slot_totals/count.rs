//! Each segment's totals: from its rows, from its stored counts, or from those less the rows that fail.

use std::sync::Mutex;

use bitsift_bitmap::Block;
use bitsift_value::Result;

use super::totals::{Inputs, Totals};
use super::{Counted, FEW_SLOTS};
use crate::leaf::scan::Task;
use crate::leaf::slots::Finder;
use crate::leaf::{CodeRange, Scan};
use crate::runtime::{Stage, locked, parallel};
use crate::selection::{Selection, Workspace};

/// If more of the rows pass, the others are counted.
const MOST_PASSING: f64 = 0.55;

/// The rows that are read.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Passing,
    /// With the deleted ones. They are taken from the stored counts.
    Failing,
    Nothing,
}

/// `tasks` and `inputs` have an entry for each segment that may have rows. `column` is the key's.
pub(super) fn segments<'a>(
    scan: &Scan,
    column: usize,
    tasks: &[&[Task]],
    inputs: &'a [Inputs],
) -> Result<Vec<Counted<'a>>> {
    let start = |at: usize| stored_totals(scan, column, tasks[at][0], &inputs[at]);
    let (readings, all): (Vec<_>, Vec<_>) =
        parallel::map(tasks.len(), start)?.into_iter().map(|it| (it.0, Mutex::new(it.1))).unzip();
    let open = (0..tasks.len()).filter(|&at| readings[at] != Reading::Nothing);
    let open = Vec::from_iter(open.flat_map(|at| tasks[at].iter().map(move |&task| (at, task))));
    let hand_in = |own: Option<(usize, Totals)>| {
        let Some((at, own)) = own else { return };
        match &mut *locked(&all[at]) {
            Some(stored) if readings[at] == Reading::Failing => stored.remove(&own),
            Some(others) => others.absorb(&own),
            none => *none = Some(own),
        }
    };
    let step = |own: &mut Option<(usize, Totals)>, item: usize| {
        let (at, task) = open[item];
        let add = |selection: &mut Selection, work: &mut Workspace| {
            hand_in(own.take_if(|it| it.0 != at));
            let (_, totals) = own.get_or_insert_with(|| (at, Totals::new(&inputs[at])));
            totals.add(&inputs[at], selection, work)
        };
        match readings[at] {
            Reading::Failing => visit_failing(scan, task, add),
            _ => scan.visit(task, Stage::Aggregate, add),
        }
    };
    parallel::fold(open.len(), || None, step)?.into_iter().for_each(hand_in);
    let finish = |at: usize| {
        let Some(mut totals) = locked(&all[at]).take() else { return Ok(None) };
        if readings[at] != Reading::Passing && inputs[at].is_ordered {
            totals.first_rows = first_rows(scan, tasks[at], &inputs[at], &totals.rows)?;
        }
        Ok(Some(Counted { segment: tasks[at][0].segment, inputs: &inputs[at], totals }))
    };
    let counted = scan.runtime.stats.uncounted(|| parallel::map(tasks.len(), finish))?;
    for (counted, _) in counted.iter().zip(&readings).filter(|it| *it.1 == Reading::Nothing) {
        let rows = counted.iter().flat_map(|it| &it.totals.rows);
        scan.runtime.stats.add_rows(rows.sum::<u32>().into());
    }
    Ok(counted.into_iter().flatten().collect())
}

/// What must be read of the segment of `task`, and unless that is the rows that pass, its stored counts.
fn stored_totals(
    scan: &Scan,
    column: usize,
    task: Task,
    inputs: &Inputs,
) -> Result<(Reading, Option<Totals>)> {
    let (segment, filter) = (scan.segment(task), &scan.filters[task.segment]);
    let (Inputs { key, slots, .. }, has_all_rows) = (inputs, segment.entry.deleted.is_none());
    let are_usable = key.header.counts.is_some()
        && inputs.measure.is_none()
        && (!inputs.is_ordered || slots.count <= FEW_SLOTS);
    let live_share = f64::from(segment.entry.live_rows()) / f64::from(segment.rows());
    let (reading, test) = match filter.sole_test(segment) {
        _ if !are_usable => return Ok((Reading::Passing, None)),
        _ if has_all_rows && filter.surely == segment.all_blocks() => (Reading::Nothing, None),
        Some(test) if has_all_rows && test.column == column => (Reading::Nothing, Some(test)),
        _ if filter.maybe == segment.all_blocks() && filter.share * live_share > MOST_PASSING => {
            (Reading::Failing, None)
        }
        _ => return Ok((Reading::Passing, None)),
    };
    let all = [CodeRange { first: 0, last: key.header.max_code }];
    let mut totals = Totals::new(inputs);
    for &CodeRange { first, last } in test.map_or(&all[..], |it| &it.ranges) {
        let stored = key.stored_rows_of_each(first..=last)?;
        if let Finder::Code = slots.finder {
            totals.rows[first as usize..]
                .iter_mut()
                .zip(stored)
                .for_each(|(own, rows)| *own = rows);
        } else {
            (first..).zip(stored).for_each(|(code, rows)| totals.rows[slots.of(code)] += rows);
        }
    }
    totals.rows[slots.count] = if test.is_some() { 0 } else { key.nulls() as u32 };
    Ok((reading, Some(totals)))
}

fn visit_failing(
    scan: &Scan,
    task: Task,
    mut add: impl FnMut(&mut Selection, &mut Workspace) -> Result<()>,
) -> Result<()> {
    let mut add_others = |passing: &mut Selection, work: &mut Workspace| {
        passing.invert();
        if passing.count == 0 { Ok(()) } else { add(passing, work) }
    };
    let mut any_passes = false;
    scan.visit(task, Stage::Aggregate, |passing, work| {
        any_passes = true;
        add_others(passing, work)
    })?;
    if any_passes {
        return Ok(());
    }
    Workspace::with(|work| {
        work.with_selection(|none, work| {
            none.reset(scan.segment(task), task.block, Some(|_: &mut Block| Ok(false)))?;
            add_others(none, work)
        })
    })
}

/// Those of the slots that have `rows`. The first block or two usually show them all.
fn first_rows(scan: &Scan, tasks: &[Task], inputs: &Inputs, rows: &[u32]) -> Result<Vec<u32>> {
    let mut seen = Totals::new(inputs);
    for &task in tasks {
        if seen.rows.iter().zip(rows).all(|(&seen, &all)| seen > 0 || all == 0) {
            break;
        }
        scan.visit(task, Stage::Aggregate, |passing, work| seen.add(inputs, passing, work))?;
    }
    Ok(seen.first_rows)
}
