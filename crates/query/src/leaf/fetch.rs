//! Decodes chosen rows into a batch.

use bitsift_value::{Batch, Column, Result};

use super::scan::{Scan, Task};
use super::selection::Workspace;
use crate::expr::{Evaluator, Expr, evaluate};
use crate::runtime::Stage;
use crate::runtime::parallel;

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
    let rows = picked.iter().map(|(_, members)| members.len()).sum();
    let column = |at: usize| {
        let fetch = || Workspace::with(|work| fetch_column(scan, &outputs[at], picked, work));
        scan.runtime.stats.measure(Stage::Fetch, fetch)
    };
    Ok(Batch { columns: parallel::map(outputs.len(), column)?, rows })
}

fn fetch_column(
    scan: &Scan,
    output: &Expr,
    picked: &[Picked],
    work: &mut Workspace,
) -> Result<Column> {
    let mut column = Column::new(output.data_type, 0);
    for in_segment in picked.chunk_by(|a, b| a.0.segment == b.0.segment) {
        let mut evaluator = Evaluator::new(scan.segment(in_segment[0].0));
        let mut own = Column::new(output.data_type, 0);
        for (task, members) in in_segment {
            let mut source = evaluator.rows(task.block, members, &mut work.slicer);
            let rows = source.all();
            own.append(evaluate(output, &mut source, &rows)?);
        }
        column.append(own);
    }
    Ok(column)
}
