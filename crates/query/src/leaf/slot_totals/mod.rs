//! Counts and sums for each value of one column, or for each `width_bucket` of it: the bars of a chart.
//!
//! A segment's rows are added up in plain arrays, with a *slot* for each code or run of codes. Only the slots
//! then become groups, so no row's key is decoded or looked up.

mod largest;
mod slots;
mod totals;

use std::sync::Mutex;

use bitsift_value::{Batch, Result};

use self::slots::Slots;
use self::totals::{Inputs, Totals};
use super::scan::Task;
use super::{Grouping, Scan};
use crate::aggregate::{Accumulator, Groups, is_linear};
use crate::expr::width_bucket::Edges;
use crate::expr::{Expr, Function, evaluate_codes};
use crate::plan::{Aggregate, ManyGroups, Measure};
use crate::runtime::{Stage, locked, parallel};

/// The totals of more codes would not stay in cache.
const MOST_CODES: u128 = 1 << 18;
/// So many slots are cleared and read in no time, and more in the time that one row takes otherwise.
const FEW_SLOTS: usize = 4096;
const SLOTS_A_ROW: u64 = 512;
/// A segment's sum of such codes fits 64 bits.
const MOST_SUMMED_BITS: u32 = 32;
/// What a slot takes in a segment's totals, in a thread's, and as a group.
const BYTES_A_SLOT: u64 = 64;

/// The totals of one segment that has rows.
struct Counted<'a> {
    segment: usize,
    inputs: &'a Inputs,
    totals: Totals,
}

/// As [`group`](super::group), or `None` if this is not the way for it. With `many`, groups that are no
/// leaders may be left out, and they are in order only if they have a rank.
pub(crate) fn total_by_slots(
    scan: &Scan,
    grouping: &Grouping,
    many: Option<ManyGroups>,
) -> Result<Option<Batch>> {
    let ([key], Some(measure)) = (&grouping.keys[..], measured_column(&grouping.aggregates)) else {
        return Ok(None);
    };
    let leaders = many.and_then(|it| it.leaders);
    // The first groups are found in the first rows.
    let Some((column, edges)) =
        key_column(key).filter(|_| leaders.is_none_or(|it| it.by_count.is_some()))
    else {
        return Ok(None);
    };
    let is_ordered = many.is_none_or(|it| it.rank.is_some());
    let tasks = Vec::from_iter(scan.tasks.chunk_by(|a, b| a.segment == b.segment));
    let mut inputs = Vec::new();
    for own in &tasks {
        let Some(own) = inputs_of(scan, own[0], (column, edges), measure, is_ordered)? else {
            return Ok(None);
        };
        inputs.push(own);
    }
    let slots: u64 = inputs.iter().map(|it| it.slots.count as u64).sum();
    let budget = &scan.runtime.budget;
    if slots > (FEW_SLOTS * tasks.len()) as u64 + SLOTS_A_ROW * scan.expected_rows()
        || !budget.affords(slots * BYTES_A_SLOT)
    {
        return Ok(None);
    }
    let mut claim = budget.claim();
    claim.set((slots * BYTES_A_SLOT / 4) as usize)?;
    let counted = count(scan, column, &tasks, &inputs)?;
    scan.runtime.stats.measure(Stage::Aggregate, || {
        let by_rows = leaders.filter(|it| {
            it.by_count.is_some_and(|at| grouping.aggregates[at] == Aggregate::COUNT_ROWS)
                && edges.is_none()
                && scan.table.field(column).data_type.has_bytes()
        });
        let wanted = by_rows.map(|it| largest::slots(&counted, it.groups)).transpose()?.flatten();
        groups_of(scan, grouping, &counted, wanted)
    })
}

/// The stored column that `key` is, or has the ordinals or the buckets of.
fn key_column(key: &Expr) -> Option<(usize, Option<&Edges>)> {
    match key.as_call() {
        Some((Function::Ordinal(ordinals), [stored])) if ordinals.is_text() => {
            Some((stored.as_column()?, None))
        }
        Some((Function::Bucket(edges), [stored])) => Some((stored.as_column()?, Some(edges))),
        _ => Some((key.as_column()?, None)),
    }
}

/// The one column, if any, that `aggregates` sum or count. `None` if they do more.
fn measured_column(aggregates: &[Aggregate]) -> Option<Option<usize>> {
    let mut measured = None;
    for aggregate in aggregates.iter().filter(|it| **it != Aggregate::COUNT_ROWS) {
        let column = aggregate.argument.as_ref()?.as_column()?;
        let is_plain = matches!(aggregate.measure, Measure::Count | Measure::Sum | Measure::Avg)
            && !aggregate.distinct
            && aggregate.filter.is_none();
        if !is_plain || *measured.get_or_insert(column) != column {
            return None;
        }
    }
    (!aggregates.is_empty()).then_some(measured)
}

/// For the segment of `task`, if its columns allow it.
fn inputs_of(
    scan: &Scan,
    task: Task,
    (column, edges): (usize, Option<&Edges>),
    measure: Option<usize>,
    is_ordered: bool,
) -> Result<Option<Inputs>> {
    let segment = scan.segment(task);
    let key = segment.column(column)?;
    let rows = scan.filters[task.segment].share * f64::from(segment.rows());
    let slots = match edges {
        Some(edges) => Slots::of_buckets(&key, edges, rows as u64)?,
        None if key.code_count() <= MOST_CODES => Slots::of_codes(&key),
        None => return Ok(None),
    };
    let measure = match measure.map(|it| (segment.column(it), scan.table.field(it).data_type)) {
        Some((reader, data_type)) => match reader? {
            it if is_linear(&it, data_type) && it.width() <= MOST_SUMMED_BITS => Some(it),
            _ => return Ok(None),
        },
        None => None,
    };
    Ok(Some(Inputs { key, slots, measure, is_ordered }))
}

/// `tasks` and `inputs` have an entry for each segment that may have rows.
fn count<'a>(
    scan: &Scan,
    column: usize,
    tasks: &[&[Task]],
    inputs: &'a [Inputs],
) -> Result<Vec<Counted<'a>>> {
    let stored =
        parallel::map(tasks.len(), |at| stored_totals(scan, column, tasks[at], &inputs[at]))?;
    let open = (0..tasks.len()).filter(|&at| stored[at].is_none());
    let open = Vec::from_iter(open.flat_map(|at| tasks[at].iter().map(move |&task| (at, task))));
    let all = Vec::from_iter(stored.into_iter().map(Mutex::new));
    let hand_in = |own: Option<(usize, Totals)>| {
        let Some((at, own)) = own else { return };
        match &mut *locked(&all[at]) {
            Some(others) => others.absorb(&own),
            none => *none = Some(own),
        }
    };
    let step = |own: &mut Option<(usize, Totals)>, item: usize| {
        let (at, task) = open[item];
        scan.visit(task, Stage::Aggregate, |selection, work| {
            hand_in(own.take_if(|it| it.0 != at));
            let (_, totals) = own.get_or_insert_with(|| (at, Totals::new(&inputs[at])));
            totals.add(&inputs[at], selection, work)
        })
    };
    parallel::fold(open.len(), || None, step)?.into_iter().for_each(hand_in);
    let counted = |at: usize| {
        let totals = locked(&all[at]).take()?;
        Some(Counted { segment: tasks[at][0].segment, inputs: &inputs[at], totals })
    };
    Ok((0..tasks.len()).filter_map(counted).collect())
}

/// Those of the segment of `tasks`, if the counts that `column` stores tell them.
fn stored_totals(
    scan: &Scan,
    column: usize,
    tasks: &[Task],
    inputs: &Inputs,
) -> Result<Option<Totals>> {
    let (segment, Inputs { key, slots, .. }) = (scan.segment(tasks[0]), inputs);
    let filter = &scan.filters[tasks[0].segment];
    let (ranges, nulls) = match filter.sole_test(segment) {
        _ if inputs.measure.is_some() || segment.entry.deleted.is_some() => return Ok(None),
        _ if key.header.counts.is_none() || inputs.is_ordered && slots.count > FEW_SLOTS => {
            return Ok(None);
        }
        _ if filter.surely == segment.all_blocks() => (vec![0..=key.header.max_code], key.nulls()),
        Some(test) if test.column == column => {
            (test.ranges.iter().map(|it| it.first..=it.last).collect(), 0)
        }
        _ => return Ok(None),
    };
    let mut totals = Totals::new(inputs);
    for range in ranges {
        for (code, rows) in range.clone().zip(key.stored_rows_of_each(range)?) {
            totals.rows[slots.of(code)] += rows;
        }
    }
    totals.rows[slots.count] = nulls as u32;
    let mut unread = u64::from(totals.rows.iter().sum::<u32>());
    if inputs.is_ordered {
        // The first block or two usually have a row of each slot.
        let mut seen = Totals::new(inputs);
        for &task in tasks {
            if seen.rows.iter().zip(&totals.rows).all(|(&seen, &all)| seen > 0 || all == 0) {
                break;
            }
            scan.visit(task, Stage::Aggregate, |rows, work| seen.add(inputs, rows, work))?;
        }
        unread = unread.saturating_sub(seen.rows.iter().sum::<u32>().into());
        totals.first_rows = seen.first_rows;
    }
    scan.runtime.stats.add_rows(unread);
    Ok(Some(totals))
}

/// Of the `wanted` slots of each segment, or else of all. `None` if a sum is too large for this way.
fn groups_of(
    scan: &Scan,
    Grouping { keys, aggregates }: &Grouping,
    segments: &[Counted],
    wanted: Option<Vec<Vec<usize>>>,
) -> Result<Option<Batch>> {
    let keyed = parallel::map(segments.len(), |at| {
        let Counted { inputs: Inputs { key, slots, .. }, totals, .. } = &segments[at];
        let has_rows = |slot: &usize| totals.rows[*slot] > 0;
        let mut used: Vec<usize> = match &wanted {
            Some(wanted) => wanted[at].iter().copied().filter(has_rows).collect(),
            None => (0..=slots.count).filter(has_rows).collect(),
        };
        let code = |&slot: &usize| (slot < slots.count).then(|| *slots.codes(slot).start());
        let mut values = evaluate_codes(&keys[0], key, used.iter().map(code))?;
        if !totals.first_rows.is_empty() {
            let mut order = Vec::from_iter(0..used.len() as u32);
            order.sort_unstable_by_key(|&it| totals.first_rows[used[it as usize]]);
            (values, used) =
                (values.take(&order), order.iter().map(|&it| used[it as usize]).collect());
        }
        Ok((used, values))
    })?;
    let (budget, slots) = (&scan.runtime.budget, keyed.iter().map(|it| it.0.len() as u64).sum());
    let accumulators = aggregates.iter().map(|it| Accumulator::new(it, None)).collect();
    let mut groups = Groups::new(accumulators, vec![keys[0].data_type], budget.most_slots(slots));
    let (mut claim, texts) = (budget.claim(), keyed.iter().map(|it| it.1.memory()).sum::<usize>());
    for (Counted { segment, inputs, totals }, (used, values)) in segments.iter().zip(keyed) {
        scan.runtime.check()?;
        if used.is_empty() {
            continue;
        }
        let start = scan.table.segments[*segment].first_row;
        let first_row =
            |at: usize| totals.first_rows.get(used[at]).map_or(at as u64, |&it| it.into());
        let found = groups.find(&[values], |at| start + first_row(at));
        claim.set(texts + groups.memory())?;
        for (accumulator, aggregate) in groups.accumulators.iter_mut().zip(aggregates) {
            let measure = inputs.measure.as_ref().filter(|_| aggregate.argument.is_some());
            for (&slot, &group) in used.iter().zip(&found) {
                let Some(measure) = measure else {
                    accumulator.add_count(group, totals.rows[slot].into());
                    continue;
                };
                let values = totals.rows[slot] - totals.nulls.get(slot).unwrap_or(&0);
                if !accumulator.add_codes(group, &measure.header.coding, values, totals.sums[slot])
                {
                    return Ok(None);
                }
            }
        }
    }
    groups.finish(aggregates.iter()).map(Some)
}
