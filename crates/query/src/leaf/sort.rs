//! `ORDER BY` on rows. Only the sort keys are decoded until the order is known. With a limit,
//! the last row that would place so far becomes a further filter on the blocks still to come.

use std::sync::Arc;

use bitsift_bitmap::BLOCK_BITS;
use bitsift_store::ColumnReader;
use bitsift_value::sort_key;
use bitsift_value::{Batch, Datum, Result};

use super::fetch::{Picked, batch_rows, fetch};
use super::refine::refine;
use super::scan::{Scan, Task};
use super::{Filter, Listing, Predicate};
use crate::cutoff::rows_that_can_place;
use crate::expr::{Comparison, EqualRange, Evaluator, Expr, Ranges, STRIP, Source, evaluate};
use crate::plan::SortKey;
use crate::runtime::Claim;
use crate::runtime::Stage;
use crate::runtime::parallel;
use crate::selection::keep_present;
use crate::selection::{Selection, Workspace};
use crate::sorter::{Sorter, first_value};

/// Sorted rows lie in every block, so each batch reads the whole table: few large ones are best.
const BATCH_BYTES: u64 = 128 << 20;
/// Ranking a block by its slices takes about as long as making this many sort keys.
const ROWS_WORTH_RANKING: u64 = 200;

/// Keys longer than this are claimed one by one, since a block of them could pass any budget.
const LONG_KEY: usize = 64;

pub(super) fn run(
    scan: Arc<Scan>,
    listing: &Listing,
) -> Result<impl Iterator<Item = Result<Batch>> + use<>> {
    let tasks = scan.runtime.stats.measure(Stage::Sort, || most_promising_first(&scan, listing))?;
    let start = || Ranker {
        scan: &scan,
        listing,
        sorter: Sorter::default(),
        cutoff: None,
        evaluator: None,
        claim: scan.runtime.budget.claim(),
    };
    let rankers = parallel::fold(tasks.len(), start, |ranker, at| ranker.visit(tasks[at]))?;
    let rows = scan.runtime.stats.measure(Stage::Sort, || {
        let sorters = rankers.into_iter().map(|ranker| ranker.sorter);
        let all = sorters.reduce(|mut all, more| {
            all.absorb(&more);
            all
        });
        all.unwrap_or_default().finish(listing.offset, listing.rows_wanted(), &scan.runtime)
    })?;
    let few = rows.len() <= BLOCK_BITS;
    let size =
        batch_rows(&scan, &listing.outputs, if few { BATCH_BYTES / 16 } else { BATCH_BYTES })?;
    let outputs = listing.outputs.clone();
    let starts = (0..rows.len()).step_by(size);
    Ok(starts.map(move |start| {
        fetch_in_order(&scan, &outputs, &rows[start..rows.len().min(start + size)])
    }))
}

/// Starting with the blocks that reach furthest tightens the cutoff soonest.
fn most_promising_first(scan: &Scan, listing: &Listing) -> Result<Vec<Task>> {
    let SortKey { ref expr, descending, .. } = listing.order[0];
    let Some(column) =
        expr.as_column().filter(|_| listing.limit.is_some() && !expr.data_type.has_bytes())
    else {
        return Ok(scan.tasks.clone());
    };
    let mut ranked = Vec::with_capacity(scan.tasks.len());
    for in_segment in scan.tasks.chunk_by(|a, b| a.segment == b.segment) {
        let reader = scan.segment(in_segment[0]).column(column)?;
        for &task in in_segment {
            let zone = reader.zone(task.block);
            ranked.push((
                if descending { !reader.key(zone.max)? } else { reader.key(zone.min)? },
                task,
            ));
        }
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    Ok(ranked.into_iter().map(|(_, task)| task).collect())
}

fn fetch_in_order(scan: &Scan, outputs: &[Expr], rows: &[u64]) -> Result<Batch> {
    let mut ascending: Vec<(u64, u32)> = rows.iter().copied().zip(0..).collect();
    ascending.sort_unstable();
    let (mut picked, mut places) = (Vec::<Picked>::new(), vec![0; rows.len()]);
    let (segments, mut segment) = (&scan.table.segments, 0);
    for (fetched_at, (row, wanted_at)) in (0..).zip(ascending) {
        while segments.get(segment + 1).is_some_and(|next| next.first_row <= row) {
            segment += 1;
        }
        let row = (row - segments[segment].first_row) as usize;
        let task = Task { segment, block: row / BLOCK_BITS };
        match picked.last_mut() {
            Some((last, members)) if *last == task => members.push(row as u16),
            _ => picked.push((task, vec![row as u16])),
        }
        places[wanted_at as usize] = fetched_at;
    }
    let Batch { columns, rows } = fetch(scan, outputs, &picked)?;
    Ok(Batch { columns: columns.into_iter().map(|column| column.take(&places)).collect(), rows })
}

/// One thread's share of the rows.
struct Ranker<'a> {
    scan: &'a Scan,
    listing: &'a Listing,
    sorter: Sorter,
    cutoff: Option<Cutoff>,
    /// For the segment of the last block.
    evaluator: Option<(usize, Evaluator)>,
    claim: Claim,
}

/// The last row that is within the limit so far.
struct Cutoff {
    /// Its value under the first sort key.
    value: Datum,
    row: u64,
    /// Made on demand, for a segment and for whether ties can still place.
    filters: foldhash::HashMap<(usize, bool), Filter>,
}

impl Cutoff {
    fn filter(&mut self, scan: &Scan, order: &[SortKey], task: Task) -> Result<&Filter> {
        let segment = scan.segment(task);
        let ties_place =
            order.len() > 1 || segment.first_row + ((task.block * BLOCK_BITS) as u64) < self.row;
        if !self.filters.contains_key(&(task.segment, ties_place)) {
            let filter = Filter::new(&ahead_of(&self.value, &order[0], ties_place), segment)?;
            self.filters.insert((task.segment, ties_place), filter);
        }
        Ok(&self.filters[&(task.segment, ties_place)])
    }
}

/// The rows that sort before `value` and, if `or_level`, with it.
fn ahead_of(value: &Datum, key: &SortKey, or_level: bool) -> Predicate {
    let SortKey { ref expr, descending, nulls_first } = *key;
    let Some(column) = expr.as_column() else { return Predicate::Constant(true) };
    let (values, nulls) = if *value == Datum::Null {
        (Ranges::default().inverted_if(!nulls_first), or_level)
    } else {
        let comparison = if or_level { Comparison::AtMost } else { Comparison::Less };
        let comparison = if descending { comparison.mirrored() } else { comparison };
        (Ranges::compared(comparison, EqualRange::at(value.clone(), expr.data_type)), nulls_first)
    };
    let nulls = if nulls { Predicate::Null { column } } else { Predicate::Constant(false) };
    Predicate::combine(false, vec![Predicate::In { column, values }, nulls])
}

impl Ranker<'_> {
    fn visit(&mut self, task: Task) -> Result<()> {
        let (scan, order, wanted) = (self.scan, &self.listing.order, self.listing.rows_wanted());
        let mut cutoff = self.cutoff.take();
        let cutoff_value = cutoff.as_ref().map(|cutoff| cutoff.value.clone());
        let filter = cutoff.as_mut().map(|cutoff| cutoff.filter(scan, order, task)).transpose()?;
        let mut added = false;
        if filter.is_none_or(|filter| filter.maybe >> task.block & 1 != 0) {
            scan.visit(task, Stage::Sort, |selection, work| {
                if let Some(filter) = filter {
                    selection.narrow(|rows| refine(filter, task.block, rows, work))?;
                }
                added = selection.count > 0;
                if added { self.add(task, cutoff_value.as_ref(), selection, work) } else { Ok(()) }
            })?;
        }
        // Waiting for half as many rows again keeps the cost of cutting in step with that of adding.
        let due = if cutoff.is_some() { wanted.saturating_add(wanted / 2) } else { wanted };
        if added
            && self.sorter.len() as u64 >= due
            && let Some((key, row)) = self.sorter.keep_first(wanted)
        {
            let value = first_value(key, &order[0]);
            cutoff = Some(Cutoff { value, row, filters: Default::default() });
        }
        self.cutoff = cutoff;
        Ok(())
    }

    fn add(
        &mut self,
        task: Task,
        cutoff: Option<&Datum>,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (segment, order) = (self.scan.segment(task), &self.listing.order);
        let wanted = self.listing.rows_wanted();
        if let Some(column) = order[0].expr.as_column()
            && u64::from(selection.count) > wanted.saturating_add(ROWS_WORTH_RANKING)
        {
            keep_best(&*segment.column(column)?, &order[0], wanted as u32, selection, work)?;
        }
        self.evaluator.take_if(|(number, _)| *number != task.segment);
        let (_, evaluator) =
            self.evaluator.get_or_insert_with(|| (task.segment, self.scan.evaluator(task)));
        let mut source = evaluator.rows(task.block, selection.members(), &mut work.slicer);
        let mut key = Vec::new();
        for strip in source.all().chunks(STRIP) {
            let columns = order.iter().map(|part| evaluate(&part.expr, &mut source, strip));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            for row in rows_that_can_place((strip, &columns[0]), &order[0], cutoff, wanted) {
                let at = (row - strip[0]) as usize;
                key.clear();
                for (column, part) in columns.iter().zip(order) {
                    sort_key::write(column.cell(at), column.data_type, part.into(), &mut key);
                }
                self.sorter.push(&key, source.position(row));
                // Ties under the first key can bring a whole block here.
                if self.sorter.len() as u64 / 4 > wanted.max(ROWS_WORTH_RANKING) {
                    self.sorter.keep_first(wanted);
                }
                if key.len() > LONG_KEY {
                    self.claim.set(self.sorter.memory())?;
                }
            }
        }
        self.claim.set(self.sorter.memory())
    }
}

/// Drops rows that `count` others of the block beat under `key` alone, without decoding any.
fn keep_best(
    reader: &ColumnReader,
    key: &SortKey,
    count: u32,
    selection: &mut Selection,
    work: &mut Workspace,
) -> Result<()> {
    let block = selection.block;
    selection.narrow(|rows| {
        work.with_block(|best, work| {
            *best = *rows;
            if !keep_present(reader, block, best, work)? || best.count() <= count {
                return Ok(true);
            }
            let last = reader.nth(block, best, (count - 1, key.descending), &mut work.slicer)?;
            // The neighbouring code may be the other zero, which ties.
            let slack = u64::from(key.expr.data_type.is_float());
            let placing = if key.descending {
                last.saturating_sub(slack)..=u64::MAX
            } else {
                0..=last.saturating_add(slack)
            };
            if key.nulls_first {
                rows.and_not(best.bytes());
            } else {
                rows.clear();
            }
            reader.keep_between(block, placing, best, &mut work.slicer)?;
            Ok(rows.or(best.bytes()))
        })
    })
}
