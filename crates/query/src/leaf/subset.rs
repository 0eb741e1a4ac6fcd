//! The rows that pass a scan's filter, or a list of some of them.

use std::sync::atomic::{AtomicU64, Ordering};

use bitsift_bitmap::{Block, kernel};
use bitsift_value::Result;

use super::refine::refine;
use super::scan::{Scan, Task};
use super::{Filter, Predicate};
use crate::runtime::{Stage, parallel};
use crate::selection::{Selection, Workspace};

/// Its blocks are numbered as the scan's tasks are.
#[derive(Clone)]
pub(super) struct Subset<'a> {
    pub scan: &'a Scan,
    /// The rows of each block, in any order; `None` for all that pass.
    listed: Option<Vec<Vec<u16>>>,
}

impl<'a> Subset<'a> {
    pub fn all(scan: &'a Scan) -> Self {
        Subset { scan, listed: None }
    }

    pub fn listed(scan: &'a Scan, rows: Vec<Vec<u16>>) -> Self {
        Subset { scan, listed: Some(rows) }
    }

    /// Those that also meet `predicate`, unless they are more than `most`.
    pub fn meeting(scan: &'a Scan, predicate: &Predicate, most: u64) -> Result<Option<Self>> {
        let filters = scan.table.segments.iter().map(|it| Filter::new(predicate, it));
        let (filters, count) = (filters.collect::<Result<Vec<_>>>()?, AtomicU64::new(0));
        let rows = parallel::map(scan.tasks.len(), |at| {
            let (task, mut rows) = (scan.tasks[at], Vec::new());
            scan.visit(task, Stage::Filter, |selection, work| {
                selection.narrow(|rows| refine(&filters[task.segment], task.block, rows, work))?;
                let before = count.fetch_add(selection.count.into(), Ordering::Relaxed);
                if selection.count > 0 && before <= most {
                    rows = selection.members().to_vec();
                }
                Ok(())
            })
            .map(|()| rows)
        })?;
        Ok((count.into_inner() <= most).then(|| Subset::listed(scan, rows)))
    }

    /// The same, and the first `count` of the scan's other rows.
    pub fn with_first(mut self, mut count: usize) -> Result<Self> {
        for (&task, own) in self.scan.tasks.iter().zip(self.listed.iter_mut().flatten()) {
            if count == 0 {
                break;
            }
            self.scan.visit(task, Stage::Filter, |selection, _| {
                let (mut known, members) = (Block::boxed(), selection.members());
                own.iter().for_each(|&row| known.insert(row));
                let others = kernel::keep(members, |at| !known.contains(members[at]));
                own.extend(others.iter().take(count));
                count = count.saturating_sub(others.len());
                Ok(())
            })?;
        }
        Ok(self)
    }

    /// Exactly if they are listed, and otherwise roughly.
    pub fn rows(&self) -> u64 {
        match &self.listed {
            Some(rows) => rows.iter().map(|it| it.len() as u64).sum(),
            None => self.scan.expected_rows(),
        }
    }

    /// Hands `consume` the rows of a block, if it has any.
    pub fn visit(
        &self,
        at: usize,
        consume: impl FnOnce(Task, &mut Selection, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (scan, task) = (self.scan, self.scan.tasks[at]);
        let consume =
            |selection: &mut Selection, work: &mut Workspace| consume(task, selection, work);
        let members = match &self.listed {
            None => return scan.visit(task, Stage::Aggregate, consume),
            Some(rows) if rows[at].is_empty() => return Ok(()),
            Some(rows) => &rows[at],
        };
        let list = |rows: &mut Block| {
            rows.clear();
            members.iter().for_each(|&row| rows.insert(row));
            Ok(true)
        };
        scan.runtime.check()?;
        Workspace::with(|work| {
            work.with_selection(|selection, work| {
                selection.reset(scan.segment(task), task.block, Some(list))?;
                scan.runtime.stats.measure(Stage::Aggregate, || consume(selection, work))
            })
        })
    }
}
