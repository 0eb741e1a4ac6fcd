//! Counts for each tag, from the tags' bitmaps: no list is decoded.

use bitsift_bitmap::kernel::prefetch;
use bitsift_bitmap::{Block, ContainerView};
use bitsift_store::TagReader;
use bitsift_value::{Batch, Cell, Column, DataType, Result, sort_key};

use super::scan::{Scan, Task};
use crate::aggregate::{Accumulator, Groups};
use crate::expr::{Expr, STRIP, evaluate, lists};
use crate::plan::Aggregate;
use crate::runtime::{Claim, Stage, parallel};
use crate::selection::{Selection, Workspace};

/// Decoding one row's list takes as long as looking at so many bitmaps.
const BITMAPS_A_ROW: usize = 8;
/// A tag's containers lie together, so those of so many blocks are fetched at a time.
const BLOCKS_TOGETHER: usize = 8;
/// Those of so many tags are then counted block by block, whose selected rows so stay in the nearest cache.
const TAGS_TOGETHER: usize = 32;
/// Up to so many bytes of a container are prefetched.
const BYTES_AHEAD: usize = 1024;

/// One thread's counts.
struct Counter<'a> {
    scan: &'a Scan,
    list: &'a Expr,
    element: DataType,
    groups: Groups,
    /// A segment, and the group of each of its bitmaps that counts.
    known: Option<(usize, Vec<Option<u32>>)>,
    claim: Claim,
}

/// The elements of a stored `list` column in order, and how often the rows that pass have each.
pub(crate) fn count_tags(scan: &Scan, list: &Expr) -> Result<Batch> {
    let element = list.data_type.element().unwrap_or(DataType::Text);
    let start = || {
        let groups = Groups::new(
            vec![Accumulator::new(&Aggregate::COUNT_ROWS, None)],
            vec![element],
            1 << 16,
        );
        Counter { scan, list, element, groups, known: None, claim: scan.runtime.budget.claim() }
    };
    let together = |a: &Task, b: &Task| {
        (a.segment, a.block / BLOCKS_TOGETHER) == (b.segment, b.block / BLOCKS_TOGETHER)
    };
    let tasks: Vec<&[Task]> = scan.tasks.chunk_by(together).collect();
    let counters = parallel::fold(tasks.len(), start, |counter, at| counter.add(tasks[at]))?;
    let all = Groups::merged(counters.into_iter().map(|it| it.groups));
    let Batch { columns, rows } = all.finish([Aggregate::COUNT_ROWS].iter())?;
    let mut order: Vec<u32> =
        (0..rows as u32).filter(|&row| columns[1].cell(row as usize).key() > 0).collect();
    order.sort_unstable_by_key(|&row| columns[0].cell(row as usize));
    Ok(Batch { columns: columns.iter().map(|it| it.take(&order)).collect(), rows: order.len() })
}

impl Counter<'_> {
    /// Counts some neighbouring blocks.
    fn add(&mut self, tasks: &[Task]) -> Result<()> {
        let (scan, segment) = (self.scan, tasks[0].segment);
        let (column, is_distinct) = lists::tagged_column(self.list).unzip();
        let reader = column.map(|it| scan.segment(tasks[0]).column(it)).transpose()?;
        let tags = reader.as_ref().and_then(|reader| reader.tags());
        let (mut counts, mut blocks) = (Vec::new(), 0);
        let mut selected: Box<[Block; BLOCKS_TOGETHER]> = bytemuck::zeroed_box();
        for &task in tasks {
            scan.visit(task, Stage::Aggregate, |selection, work| {
                let Some(tags) =
                    tags.filter(|it| it.count() < selection.count as usize * BITMAPS_A_ROW)
                else {
                    return self.add_decoded(task, selection, work);
                };
                counts.resize(tags.count(), 0);
                if !selection.is_whole() {
                    selected[task.block % BLOCKS_TOGETHER] = *selection.rows();
                    blocks |= 1 << task.block;
                    return Ok(());
                }
                let mut all = counts.iter_mut().enumerate();
                all.try_for_each(|(tag, count)| {
                    tags.members(tag, task.block).map(|it| *count += it)
                })
            })?;
        }
        let Some(tags) = tags.filter(|_| !counts.is_empty()) else { return Ok(()) };
        if blocks != 0 {
            let count = || count_each(tags, blocks, &selected, &mut counts);
            scan.runtime.stats.measure(Stage::Aggregate, count)?;
        }
        let (_, groups) = match &mut self.known {
            Some(known) if known.0 == segment => known,
            known => {
                let elements = tags.elements(self.element)?;
                // The bitmaps of a tag's further copies follow its first.
                let is_first = |at: usize| at == 0 || elements.cell(at) != elements.cell(at - 1);
                let counts = |at| {
                    is_distinct != Some(true) || is_first(at) && elements.cell(at) != Cell::Null
                };
                let groups = self
                    .groups
                    .find(std::slice::from_ref(&elements), |_| 0)
                    .into_iter()
                    .enumerate();
                known.insert((segment, groups.map(|(at, it)| counts(at).then_some(it)).collect()))
            }
        };
        let counted = groups.iter().zip(counts).filter_map(|(&it, count)| Some((it?, count)));
        counted.for_each(|(group, count)| self.groups.add_count(group, count.into()));
        self.claim.set(self.groups.memory())
    }

    fn add_decoded(
        &mut self,
        task: Task,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (mut evaluator, mut spare) = (self.scan.evaluator(task), Vec::new());
        let mut source = evaluator.rows(task.block, selection.members(), &mut work.slicer);
        for strip in source.all().chunks(STRIP) {
            let (lists, mut elements) =
                (evaluate(self.list, &mut source, strip)?, Column::new(self.element, 0));
            lists
                .cells()
                .flat_map(|list| sort_key::split(list.bytes()))
                .for_each(|it| elements.push_element(it, &mut spare));
            self.groups
                .find(&[elements], |_| 0)
                .into_iter()
                .for_each(|group| self.groups.add_count(group, 1));
            self.claim.set(self.groups.memory())?;
        }
        Ok(())
    }
}

/// Adds to each tag's count how many of the `selected` rows it has in a set of `blocks`.
fn count_each(
    tags: TagReader,
    blocks: u64,
    selected: &[Block; BLOCKS_TOGETHER],
    counts: &mut [u32],
) -> Result<()> {
    let fetch = |first: usize| {
        let mut fetched: [Vec<(usize, ContainerView)>; BLOCKS_TOGETHER] =
            std::array::from_fn(|_| Vec::with_capacity(TAGS_TOGETHER));
        for tag in first..tags.count().min(first + TAGS_TOGETHER) {
            tags.for_each_container(tag, blocks, |block, rows| {
                fetched[block % BLOCKS_TOGETHER].push((tag, rows))
            })?;
        }
        Result::Ok(fetched)
    };
    let mut next = fetch(0)?;
    for first in (0..tags.count()).step_by(TAGS_TOGETHER) {
        let own = std::mem::replace(&mut next, fetch(first + TAGS_TOGETHER)?);
        for ((own, next), selected) in own.iter().zip(&next).zip(selected) {
            for (at, &(tag, rows)) in own.iter().enumerate() {
                let later = next.get(at).map_or(&[][..], |it| it.1.bytes());
                (0..later.len().min(BYTES_AHEAD)).step_by(64).for_each(|it| prefetch(later, it));
                counts[tag] += rows.count_in(selected);
            }
        }
    }
    Ok(())
}
