use std::sync::Arc;

use bitsift_bitmap::Block;
use bitsift_store::{Segment, Table};
use bitsift_value::Result;

use super::explain::{column_name, first_few};
use super::refine::refine;
use super::{Filter, Predicate, SharedFilters, Step};
use crate::expr::{CodeTables, Evaluator, Expr};
use crate::runtime::{Removed, Runtime, Stage, parallel};
use crate::selection::{Selection, Workspace};

/// One block of one segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    pub segment: usize,
    pub block: usize,
}

/// A condition made ready to run on each segment of a table.
pub(crate) struct Scan {
    pub table: Table,
    /// One for each segment.
    pub filters: Vec<Filter>,
    /// The blocks that may have a row that passes, in order.
    pub tasks: Vec<Task>,
    pub runtime: Arc<Runtime>,
    code_tables: Arc<CodeTables>,
    /// For `EXPLAIN ANALYZE`.
    counts: Option<Counts>,
}

struct Counts {
    removed: Arc<Removed>,
    /// The columns that joins filter, each with its number of keys.
    joined: Vec<(usize, usize)>,
}

impl Scan {
    pub fn new(table: &Table, predicate: &Predicate, runtime: Arc<Runtime>) -> Result<Scan> {
        Scan::of_filters(table, |at| Filter::new(predicate, &table.segments[at]), runtime)
    }

    /// For `conditions`, if one of the `shared` filters does some of them.
    pub fn sharing(
        table: &Table,
        conditions: &[Expr],
        shared: &SharedFilters,
        runtime: &Arc<Runtime>,
    ) -> Result<Option<Scan>> {
        let Some((shared, rest)) = shared.find(table, conditions) else { return Ok(None) };
        let rows = runtime.stats.measure(Stage::Skip, || shared.segments())?;
        let rest = Predicate::of_all(&rest)?;
        let filter = |at: usize| Filter::after(&rows[at], &rest, &table.segments[at]);
        Scan::of_filters(table, filter, runtime.clone()).map(Some)
    }

    fn of_filters(
        table: &Table,
        filter: impl Fn(usize) -> Result<Filter> + Sync,
        runtime: Arc<Runtime>,
    ) -> Result<Scan> {
        let lower = |at: usize| runtime.stats.measure(Stage::Skip, || filter(at));
        let filters = parallel::map(table.segments.len(), lower)?;
        let mut tasks =
            Vec::with_capacity(filters.iter().map(|it| it.maybe.count_ones() as usize).sum());
        for (segment, filter) in filters.iter().enumerate() {
            let mut blocks = filter.maybe;
            tasks.extend((0..blocks.count_ones()).map(|_| {
                let block = blocks.trailing_zeros() as usize;
                blocks &= blocks - 1;
                Task { segment, block }
            }));
        }
        let code_tables = Arc::new(CodeTables::within(&runtime.budget));
        Ok(Scan { table: table.clone(), filters, tasks, runtime, code_tables, counts: None })
    }

    /// Lets it count the rows that each part of its filter removes. See [`Counts`] for `joined`.
    pub fn count_into(&mut self, removed: Arc<Removed>, joined: Vec<(usize, usize)>) -> Result<()> {
        let mut skipped = self.table.rows();
        for &task in &self.tasks {
            let segment = self.segment(task);
            skipped -=
                u64::from(segment.block_rows(task.block) - segment.deleted_in(task.block)?.count());
        }
        removed.add_seen(self.table.rows());
        if skipped > 0 {
            removed.add("in blocks that were skipped", skipped);
        }
        self.counts = Some(Counts { removed, joined });
        Ok(())
    }

    /// As [`refine`], with one part at a time.
    fn refine_counting(
        &self,
        counts: &Counts,
        task: Task,
        rows: &mut Block,
        work: &mut Workspace,
    ) -> Result<bool> {
        let (filter, mut left) = (&self.filters[task.segment], rows.count());
        for part in
            if let Step::All(parts) = &filter.step { parts } else { std::slice::from_ref(filter) }
        {
            let before = left;
            left = if left > 0 && refine(part, task.block, rows, work)? { rows.count() } else { 0 };
            let mut columns = Vec::new();
            part.list_columns(&mut columns);
            let name = |&column: &usize| match counts.joined.iter().find(|it| it.0 == column) {
                Some((_, keys)) => {
                    format!("{}, by {keys} keys of a join", column_name(&self.table, column))
                }
                None => column_name(&self.table, column),
            };
            counts
                .removed
                .add(&first_few(columns.iter().map(name), " and "), (before - left).into());
        }
        Ok(left > 0)
    }

    /// About how many rows will pass.
    pub fn expected_rows(&self) -> u64 {
        self.filters
            .iter()
            .zip(self.table.segments.iter())
            .map(|(filter, it)| (filter.share * f64::from(it.rows())) as u64)
            .sum()
    }

    /// How many rows pass in the segments whose stored counts tell, and the numbers of the others' tasks.
    pub fn known_count(&self) -> Result<(u64, Vec<usize>)> {
        let (mut known, mut others, mut first) = (0, Vec::new(), 0);
        for tasks in self.tasks.chunk_by(|a, b| a.segment == b.segment) {
            let count = || self.filters[tasks[0].segment].known_count(self.segment(tasks[0]));
            match self.runtime.stats.measure(Stage::Aggregate, count)? {
                Some(count) => known += count,
                None => others.extend(first..first + tasks.len()),
            }
            first += tasks.len();
        }
        self.runtime.stats.add_rows(known);
        Ok((known, others))
    }

    pub fn segment(&self, task: Task) -> &Arc<Segment> {
        &self.table.segments[task.segment]
    }

    /// What one thread computes expressions with, while it is in the segment of `task`.
    pub fn evaluator(&self, task: Task) -> Evaluator {
        Evaluator::new(self.segment(task), &self.code_tables)
    }

    /// Filters a block and, if any row passes, hands the rows to `consume` as part of `stage`.
    pub fn visit(
        &self,
        task: Task,
        stage: Stage,
        consume: impl FnOnce(&mut Selection, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        self.runtime.check()?;
        let filter = &self.filters[task.segment];
        Workspace::with(|work| {
            work.with_selection(|selection, work| {
                self.runtime.stats.measure(Stage::Filter, || {
                    if let (Step::Shared { rows, rest, is_rest_first: false }, None) =
                        (&filter.step, &self.counts)
                        && let Some(kept) = rows.kept(task.block, work)?
                    {
                        selection.restore(self.segment(task), task.block, kept);
                        if selection.count == 0 || rest.surely >> task.block & 1 != 0 {
                            return Ok(());
                        }
                        return selection.narrow(|rows| refine(rest, task.block, rows, work));
                    }
                    let narrow = (filter.surely >> task.block & 1 == 0).then_some(
                        |rows: &mut _| match &self.counts {
                            Some(counts) => self.refine_counting(counts, task, rows, work),
                            None => refine(filter, task.block, rows, work),
                        },
                    );
                    selection.reset(self.segment(task), task.block, narrow)
                })?;
                self.runtime.stats.add_block(selection.count);
                if selection.count == 0 {
                    return Ok(());
                }
                self.runtime.stats.measure(stage, || consume(selection, work))
            })
        })
    }

    /// Whether the rows that pass can be counted without a bit operation.
    pub fn has_stored_counts(&self) -> bool {
        self.filters
            .iter()
            .zip(self.table.segments.iter())
            .all(|(it, segment)| it.has_stored_count(segment))
    }

    pub(super) fn has_rows(&self) -> Result<bool> {
        let (mut tasks, mut any) = (self.tasks.iter(), false);
        while !any && let Some(&task) = tasks.next() {
            self.visit(task, Stage::Skip, |_, _| {
                any = true;
                Ok(())
            })?;
        }
        Ok(any)
    }

    /// The line of a plan that says how many blocks need no bit operation.
    pub fn skipping(&self) -> String {
        let count = |set: fn(&Filter) -> u64| {
            self.filters.iter().map(|it| set(it).count_ones() as usize).sum::<usize>()
        };
        let blocks: usize = self.table.segments.iter().map(|segment| segment.blocks()).sum();
        let (in_range, maybe, surely) =
            (count(|it| it.in_range), count(|it| it.maybe), count(|it| it.surely));
        format!(
            "blocks skipped: {} of {blocks} ({} by minimum and maximum, {} by Bloom filter); passed whole: {surely}",
            blocks - maybe,
            blocks - in_range,
            in_range - maybe
        )
    }
}
