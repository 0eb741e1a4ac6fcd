//! Counts and sums for each value of one column, or for each `width_bucket` of it: the bars of a chart.
//!
//! A segment's rows are added up in plain arrays, with a *slot* for each code or run of codes. Only the slots
//! then become groups, so no row's key is decoded or looked up.

mod count;
mod largest;
mod totals;

use bitsift_value::{Batch, Result};

use self::totals::{Inputs, Totals};
use super::scan::Task;
use super::slots::Slots;
use super::{Grouping, Scan};
use crate::aggregate::{Accumulator, Groups, is_linear};
use crate::expr::width_bucket::Edges;
use crate::expr::{Expr, Function, evaluate_codes};
use crate::plan::{Aggregate, ManyGroups, Measure};
use crate::runtime::{Stage, parallel};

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
    let counted = count::segments(scan, column, &tasks, &inputs)?;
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
