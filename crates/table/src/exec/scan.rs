use std::sync::Arc;

use bitsift_bitmap::{BLOCK_BITS, Roaring};
use bitsift_store::Segment;
use bitsift_value::Result;

use super::budget::Budget;
use super::refine::refine;
use super::selection::{Selection, Workspace};
use super::share;
use super::stats::{Stage, Stats};
use crate::Index;
use crate::plan::{Filter, Predicate};

/// One block of one segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub segment: usize,
    pub block: usize,
}

/// A condition made ready to run, and what all stages of its query share.
pub(super) struct Scan {
    pub index: Index,
    /// One for each segment.
    pub filters: Vec<Filter>,
    /// The blocks that may have a row that passes, in order.
    pub tasks: Vec<Task>,
    pub budget: Budget,
    pub stats: Stats,
}

impl Scan {
    pub fn new(index: &Index, predicate: &Predicate, stats: Stats) -> Result<Scan> {
        let lower =
            |at: usize| stats.measure(Stage::Skip, || Filter::new(predicate, &index.segments[at]));
        let filters = share::map(index.segments.len(), lower)?;
        let mut tasks = Vec::new();
        for (segment, filter) in filters.iter().enumerate() {
            tasks.extend(
                (0..64)
                    .filter(|block| filter.maybe >> block & 1 != 0)
                    .map(|block| Task { segment, block }),
            );
        }
        Ok(Scan { index: index.clone(), filters, tasks, budget: Budget::new(index.memory), stats })
    }

    /// About how many rows will pass.
    pub fn expected_rows(&self) -> u64 {
        self.filters
            .iter()
            .zip(self.index.segments.iter())
            .map(|(filter, it)| (filter.share * f64::from(it.rows())) as u64)
            .sum()
    }

    /// How many rows pass in the segments whose stored counts tell, and the tasks of the others.
    pub fn known_count(&self) -> Result<(u64, Vec<Task>)> {
        let (mut known, mut others) = (0, Vec::new());
        for tasks in self.tasks.chunk_by(|a, b| a.segment == b.segment) {
            let count = || self.filters[tasks[0].segment].known_count(self.segment(tasks[0]));
            match self.stats.measure(Stage::Aggregate, count)? {
                Some(count) => known += count,
                None => others.extend_from_slice(tasks),
            }
        }
        self.stats.add_rows(known);
        Ok((known, others))
    }

    pub fn segment(&self, task: Task) -> &Arc<Segment> {
        &self.index.segments[task.segment]
    }

    /// Filters a block and, if any row passes, hands the rows to `consume` as part of `stage`.
    pub fn visit(
        &self,
        task: Task,
        stage: Stage,
        consume: impl FnOnce(&mut Selection, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        bitsift_io::check_interrupt()?;
        let filter = &self.filters[task.segment];
        Workspace::with(|work| {
            work.with_selection(|selection, work| {
                self.stats.measure(Stage::Filter, || {
                    let narrow = (filter.surely >> task.block & 1 == 0)
                        .then_some(|rows: &mut _| refine(filter, task.block, rows, work));
                    selection.reset(self.segment(task), task.block, narrow)
                })?;
                self.stats.add_block(selection.count);
                if selection.count == 0 {
                    return Ok(());
                }
                self.stats.measure(stage, || consume(selection, work))
            })
        })
    }

    /// For each segment, the rows that pass.
    pub fn passing_rows(&self) -> Result<Vec<Roaring>> {
        let mut passing = vec![Roaring::new(); self.filters.len()];
        for wave in self.tasks.chunks(64) {
            let found = share::map(wave.len(), |at| {
                let mut rows = Vec::new();
                self.visit(wave[at], Stage::List, |selection, _| {
                    let start = (selection.block * BLOCK_BITS) as u32;
                    rows.extend(selection.members().iter().map(|&row| start + u32::from(row)));
                    Ok(())
                })?;
                Ok(Roaring::from_slice(&rows))
            })?;
            wave.iter().zip(found).for_each(|(task, rows)| passing[task.segment] |= &rows);
        }
        Ok(passing)
    }

    /// The line of a plan that says how many blocks need no bit operation.
    pub fn skipping(&self) -> String {
        let count = |set: fn(&Filter) -> u64| {
            self.filters.iter().map(|it| set(it).count_ones() as usize).sum::<usize>()
        };
        let blocks: usize = self.index.segments.iter().map(|segment| segment.blocks()).sum();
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
