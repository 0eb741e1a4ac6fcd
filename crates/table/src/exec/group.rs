//! `GROUP BY` and aggregates. A block's rows are either split into a bitmap for each group, which
//! the aggregates then take whole, or decoded and added one by one, whichever is less work.

use super::accumulator::{Accumulator, Input};
use super::distinct::Numbering;
use super::group_keys::SegmentKeys;
use super::groups::Groups;
use super::refine::refine;
use super::scan::{Scan, Task};
use super::selection::{Selection, Workspace};
use super::share;
use super::stats::Stage;
use crate::plan::{Aggregate, CodeRange, Filter, Function, Grouping, Query, Source};
use crate::{Batch, Layout, Result};

/// Costs in nanoseconds: one pass over a block's bits, and decoding and adding one value.
const PASS_COST: u64 = 200;
const VALUE_COST: u64 = 3;
/// The most values of a key for which splitting is considered.
const MOST_PARTS: u64 = 1024;

pub(super) fn run(scan: &Scan, query: &Query, grouping: &Grouping) -> Result<Batch> {
    let numbering = |aggregate: &Aggregate| {
        let distinct = aggregate.argument.filter(|_| aggregate.function == Function::CountDistinct);
        distinct
            .map(|source| Numbering::new(&scan.index, source, !grouping.keys.is_empty()))
            .transpose()
    };
    let numberings = grouping.aggregates.iter().map(numbering).collect::<Result<Vec<_>>>()?;
    let start = || {
        let accumulators = grouping
            .aggregates
            .iter()
            .zip(&numberings)
            .map(|(&it, &numbering)| Accumulator::new(it, numbering));
        let mut groups = Groups::new(accumulators.collect());
        if grouping.keys.is_empty() {
            groups.find(&[], 0);
            groups.make_room();
        }
        Grouper { scan, grouping, groups, current: None, claimed: 0 }
    };
    let groupers =
        share::fold(scan.tasks.len(), start, |grouper, at| grouper.visit(scan.tasks[at]))?;
    scan.stats.measure(Stage::Aggregate, || {
        let mut partials = groupers.into_iter().map(|grouper| grouper.groups);
        let mut all = partials.next().unwrap_or_else(|| start().groups);
        partials.for_each(|partial| all.absorb(partial));
        all.finish(query, grouping)
    })
}

/// One thread's share of the blocks.
struct Grouper<'a> {
    scan: &'a Scan,
    grouping: &'a Grouping,
    groups: Groups,
    current: Option<InSegment>,
    claimed: usize,
}

/// What a thread keeps while it is in one segment.
struct InSegment {
    segment: usize,
    keys: SegmentKeys,
    /// For each aggregate, its column.
    arguments: Vec<Option<Input>>,
    /// For each code of a sole key, and for NULL, the filter for its rows; made on demand.
    parts: Vec<(Option<u64>, Filter)>,
}

impl Grouper<'_> {
    fn visit(&mut self, task: Task) -> Result<()> {
        let scan = self.scan;
        scan.visit(task, Stage::Aggregate, |selection, work| {
            let mut current = match self.current.take() {
                Some(current) if current.segment == task.segment => current,
                _ => self.enter(task)?,
            };
            if self.grouping.keys.is_empty() {
                self.add_block(0, &current.arguments, selection, work)?;
            } else if self.has_stored_counts(&current, selection) {
                self.add_stored_counts(&mut current, selection, work)?;
            } else if self.splitting_pays(&current, selection) {
                self.add_parts(task, &mut current, selection, work)?;
            } else {
                let mut claim =
                    |groups: &Groups| scan.budget.claim(&mut self.claimed, groups.memory());
                let groups =
                    current.keys.groups_of_rows(selection, &mut self.groups, work, &mut claim)?;
                for (accumulator, argument) in
                    self.groups.accumulators.iter_mut().zip(&current.arguments)
                {
                    accumulator.add_rows(
                        groups.iter().map(|&group| group as usize),
                        argument.as_ref(),
                        selection,
                        work,
                    )?;
                }
            }
            let memory = self.groups.memory() + self.current.insert(current).keys.memory();
            scan.budget.claim(&mut self.claimed, memory)
        })
    }

    fn enter(&self, task: Task) -> Result<InSegment> {
        let input = |source: Source| -> Result<Input> {
            Ok(Input {
                source,
                segment: task.segment,
                reader: self.scan.segment(task).column(source.column)?,
            })
        };
        let arguments = self
            .grouping
            .aggregates
            .iter()
            .map(|aggregate| aggregate.argument.map(input).transpose());
        Ok(InSegment {
            segment: task.segment,
            keys: SegmentKeys::new(
                self.grouping.keys.iter().copied().map(input).collect::<Result<_>>()?,
            ),
            arguments: arguments.collect::<Result<_>>()?,
            parts: Vec::new(),
        })
    }

    fn add_block(
        &mut self,
        group: u32,
        arguments: &[Option<Input>],
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let mut aggregates = self.groups.accumulators.iter_mut().zip(arguments);
        aggregates.try_for_each(|(it, argument)| {
            it.add_block(group as usize, argument.as_ref(), selection, work)
        })
    }

    /// Whether the sizes of a sole key's equality bitmaps are all that the block has to tell.
    fn has_stored_counts(&self, current: &InSegment, selection: &Selection) -> bool {
        selection.is_whole()
            && current.arguments.iter().all(Option::is_none)
            && current.keys.sole().is_some_and(|key| {
                let header = &key.reader.header;
                matches!(header.layout, Layout::Equality | Layout::Wah)
                    && header.bins.len() as u64 <= MOST_PARTS
            })
    }

    fn add_stored_counts(
        &mut self,
        current: &mut InSegment,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let Some(reader) = current.keys.sole().map(|key| key.reader.clone()) else { return Ok(()) };
        let block = selection.block;
        let bins = reader.header.bins.iter().enumerate().map(Some).chain([None]);
        for bin in bins {
            let count = match bin {
                Some((at, _)) => reader.bin_members(at, block)?,
                None => selection.count.saturating_sub(reader.zone(block).present),
            };
            if count == 0 {
                continue;
            }
            let first_row = || {
                work.with_block(|rows, _| {
                    rows.clear();
                    match bin {
                        Some((at, _)) => reader.insert_bins(&[at], block, rows)?,
                        None => {
                            *rows = *selection.rows();
                            reader.present(block)?.inspect(|present| present.remove_from(rows));
                        }
                    }
                    Ok(selection.first_row + u64::from(rows.first().unwrap_or(0)))
                })
            };
            let group = current.keys.group_of_code(
                bin.map(|(_, bin)| bin.first),
                &mut self.groups,
                first_row,
            )?;
            for accumulator in &mut self.groups.accumulators {
                if let Accumulator::Count(counts) = accumulator {
                    counts[group as usize] += u64::from(count);
                }
            }
        }
        Ok(())
    }

    fn splitting_pays(&self, current: &InSegment, selection: &Selection) -> bool {
        let Some(key) = current.keys.sole().filter(|key| key.reader.header.max_code < MOST_PARTS)
        else {
            return false;
        };
        let zone = key.reader.zone(selection.block);
        let to_split = if key.reader.header.bins.is_empty() { 3 + key.reader.width() } else { 4 };
        let to_add: u32 =
            current.arguments.iter().flatten().map(|argument| argument.reader.width()).sum();
        let decodes_anyway =
            self.grouping.aggregates.iter().any(|it| it.function == Function::CountDistinct);
        let values = u64::from(selection.count) * (1 + current.arguments.len() as u64);
        !decodes_anyway
            && (zone.max - zone.min + 1) * u64::from(to_split + to_add) * PASS_COST
                < values * VALUE_COST
    }

    fn add_parts(
        &mut self,
        task: Task,
        current: &mut InSegment,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let InSegment { keys, arguments, parts, .. } = current;
        if let Some(Input { source, reader, .. }) = keys.sole().filter(|_| parts.is_empty()) {
            let segment = self.scan.segment(task);
            parts.push((None, Filter::null(source.column, segment)?));
            for code in 0..=reader.header.max_code {
                let filter = Filter::codes(
                    source.column,
                    vec![CodeRange::single(code)],
                    reader.clone(),
                    segment,
                )?;
                parts.push((Some(code), filter));
            }
        }
        work.with_selection(|part, work| {
            for (code, filter) in
                parts.iter().filter(|(_, filter)| filter.maybe >> task.block & 1 != 0)
            {
                part.copy_from(selection);
                part.narrow(|rows| refine(filter, task.block, rows, work))?;
                if part.count > 0 {
                    let first_row =
                        || Ok(part.first_row + u64::from(part.rows().first().unwrap_or(0)));
                    let group = keys.group_of_code(*code, &mut self.groups, first_row)?;
                    self.add_block(group, arguments, part, work)?;
                }
            }
            Ok(())
        })
    }
}
