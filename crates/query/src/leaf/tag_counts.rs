//! Counts for each tag, from the tags' bitmaps: no list is decoded.

use bitsift_bitmap::ContainerView;
use bitsift_bitmap::kernel::prefetch;
use bitsift_value::{Batch, Column, DataType, Result, sort_key};

use super::scan::{Scan, Task};
use super::selection::{Selection, Workspace};
use crate::aggregate::{Accumulator, Groups};
use crate::expr::{Expr, STRIP, evaluate};
use crate::plan::Aggregate;
use crate::runtime::{Claim, Stage, parallel};

/// Decoding one row's list takes as long as looking at so many bitmaps.
const BITMAPS_A_ROW: usize = 8;

/// One thread's counts.
struct Counter<'a> {
    scan: &'a Scan,
    list: &'a Expr,
    element: DataType,
    groups: Groups,
    /// A segment, and the group of each of its tags.
    known: Option<(usize, Vec<u32>)>,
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
    let counters = parallel::fold(scan.tasks.len(), start, |counter, at| {
        let task = scan.tasks[at];
        scan.visit(task, Stage::Aggregate, |selection, work| counter.add(task, selection, work))
    })?;
    let all = Groups::merged(counters.into_iter().map(|it| it.groups));
    let Batch { columns, rows } = all.finish([Aggregate::COUNT_ROWS].iter())?;
    let mut order: Vec<u32> =
        (0..rows as u32).filter(|&row| columns[1].cell(row as usize).key() > 0).collect();
    order.sort_unstable_by_key(|&row| columns[0].cell(row as usize));
    Ok(Batch { columns: columns.iter().map(|it| it.take(&order)).collect(), rows: order.len() })
}

impl Counter<'_> {
    fn add(&mut self, task: Task, selection: &mut Selection, work: &mut Workspace) -> Result<()> {
        let reader = self
            .list
            .as_column()
            .map(|column| self.scan.segment(task).column(column))
            .transpose()?;
        let tags = reader.as_ref().and_then(|reader| reader.tags());
        let Some(tags) = tags.filter(|it| it.count() < selection.count as usize * BITMAPS_A_ROW)
        else {
            return self.add_decoded(task, selection, work);
        };
        let (_, groups) = match &mut self.known {
            Some(known) if known.0 == task.segment => known,
            known => known
                .insert((task.segment, self.groups.find(&[tags.elements(self.element)?], |_| 0))),
        };
        let counts = match selection.is_whole() {
            true => {
                (0..tags.count()).map(|tag| tags.members(tag, task.block)).collect::<Result<_>>()?
            }
            false => {
                let containers = (0..tags.count()).map(|tag| tags.rows(tag, task.block));
                count_each(&containers.collect::<Result<Vec<_>>>()?, selection)
            }
        };
        groups
            .iter()
            .zip(counts)
            .for_each(|(&group, count)| self.groups.add_count(group, count.into()));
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

/// How many selected rows each container has.
fn count_each(containers: &[ContainerView], selection: &Selection) -> Vec<u32> {
    const AHEAD: usize = 4;
    let count = |(at, container): (usize, &ContainerView)| {
        // Each lies with its tag's other blocks, far from the one before.
        let later = containers.get(at + AHEAD).map_or(&[][..], |later| later.bytes());
        (0..later.len().min(2048) + 63).step_by(64).for_each(|line| prefetch(later, line));
        container.count_in(selection.rows())
    };
    containers.iter().enumerate().map(count).collect()
}
