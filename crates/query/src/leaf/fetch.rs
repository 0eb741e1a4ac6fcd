//! Decodes chosen rows into a batch.

use std::sync::Mutex;

use bitsift_value::{Batch, Column, Result};

use super::scan::{Scan, Task};
use crate::expr::{Evaluator, Expr, evaluate};
use crate::runtime::{Stage, locked, parallel};
use crate::selection::Workspace;

/// A column of so many rows is worth waking a thread for, with no trial.
const MANY_ROWS: usize = 8192;

/// Some rows of one block, ascending.
pub(super) type Picked = (Task, Vec<u16>);

/// How many rows of these columns make a batch of at most about `bytes`.
pub(super) fn batch_rows(scan: &Scan, outputs: &[Expr], bytes: u64) -> Result<usize> {
    let mut row_bytes = 16 * outputs.len() as u64;
    for output in outputs {
        let mut columns = Vec::new();
        output.list_columns(&mut columns);
        for column in columns.into_iter().filter(|&it| scan.table.field(it).data_type.has_bytes()) {
            let mut widths =
                scan.table.segments.iter().map(|it| Ok(it.column(column)?.text_bytes()));
            row_bytes +=
                widths.try_fold(0, |widest, width: Result<u64>| width.map(|it| it.max(widest)))?;
        }
    }
    Ok((scan.runtime.budget.batch_bytes(bytes) / row_bytes.max(1)).max(1) as usize)
}

pub(super) fn fetch(scan: &Scan, outputs: &[Expr], picked: &[Picked]) -> Result<Batch> {
    Ok(Fetcher::new(outputs.len()).fetch(scan, outputs, &[picked])?.remove(0))
}

/// Keeps what it has learnt of a segment, such as a small dictionary's texts, for later batches.
pub(super) struct Fetcher {
    /// For each output, the evaluators that no thread is using, each with its segment.
    idle: Vec<Mutex<Vec<(usize, Evaluator)>>>,
}

impl Fetcher {
    pub fn new(outputs: usize) -> Fetcher {
        Fetcher { idle: std::iter::repeat_with(Mutex::default).take(outputs).collect() }
    }

    /// Decodes each column of each of `batches` as a job of its own.
    pub fn fetch(
        &self,
        scan: &Scan,
        outputs: &[Expr],
        batches: &[impl AsRef<[Picked]> + Sync],
    ) -> Result<Vec<Batch>> {
        let rows =
            |picked: &[Picked]| picked.iter().map(|(_, members)| members.len()).sum::<usize>();
        let (width, jobs) = (outputs.len(), outputs.len() * batches.len());
        let column = |job: usize| {
            let (picked, at) = (batches[job / width].as_ref(), job % width);
            let fetch = |work: &mut Workspace| self.column(scan, (at, &outputs[at]), picked, work);
            scan.runtime.stats.measure(Stage::Fetch, || Workspace::with(fetch))
        };
        let columns = match batches.len() > 1 || rows(batches[0].as_ref()) >= MANY_ROWS {
            true => parallel::map_each(usize::MAX, 0..jobs, column)?,
            false => parallel::map(jobs, column)?,
        };
        let mut columns = columns.into_iter();
        let batch = |picked: &[Picked]| Batch {
            columns: columns.by_ref().take(width).collect(),
            rows: rows(picked),
        };
        Ok(batches.iter().map(AsRef::as_ref).map(batch).collect())
    }

    fn column(
        &self,
        scan: &Scan,
        (at, output): (usize, &Expr),
        picked: &[Picked],
        work: &mut Workspace,
    ) -> Result<Column> {
        let mut column = Column::new(output.data_type, 0);
        for in_segment in picked.chunk_by(|a, b| a.0.segment == b.0.segment) {
            let first = in_segment[0].0;
            let known = locked(&self.idle[at]).pop().filter(|it| it.0 == first.segment);
            let mut evaluator = known.map_or_else(|| scan.evaluator(first), |it| it.1);
            let mut own = Column::new(output.data_type, 0);
            for (task, members) in in_segment {
                let mut source = evaluator.rows(task.block, members, &mut work.slicer);
                let rows = source.all();
                own.append(evaluate(output, &mut source, &rows)?);
            }
            column.append(own);
            locked(&self.idle[at]).push((first.segment, evaluator));
        }
        Ok(column)
    }
}
