//! Decodes chosen rows into a batch.

use std::collections::hash_map::Entry;

use super::scan::{Scan, Task};
use super::selection::Workspace;
use super::share;
use super::stats::Stage;
use crate::data::Column;
use crate::plan::Source;
use crate::{Batch, DataType, Result};

/// Some rows of one block, ascending.
pub(super) type Picked = (Task, Vec<u16>);

/// How many rows of these columns make a batch of at most about `bytes`.
pub(super) fn batch_rows(scan: &Scan, sources: &[Source], bytes: u64) -> Result<usize> {
    let mut row_bytes = 0;
    for source in sources {
        let mut widest = 16;
        for segment in scan.index.segments.iter().filter(|_| source.data_type == DataType::Text) {
            widest = widest.max(segment.column(source.column)?.value_bytes());
        }
        row_bytes += widest;
    }
    Ok((scan.budget.batch_bytes(bytes) / row_bytes.max(1)).max(1) as usize)
}

pub(super) fn fetch(scan: &Scan, sources: &[Source], picked: &[Picked]) -> Result<Batch> {
    let rows = picked.iter().map(|(_, members)| members.len()).sum();
    let column = |at: usize| {
        let fetch = || Workspace::with(|work| fetch_column(scan, sources[at], picked, rows, work));
        scan.stats.measure(Stage::Fetch, fetch)
    };
    Ok(Batch { columns: share::map(sources.len(), column)?, rows })
}

fn fetch_column(
    scan: &Scan,
    source: Source,
    picked: &[Picked],
    rows: usize,
    work: &mut Workspace,
) -> Result<Column> {
    let mut column = Column::new(source.data_type, rows);
    for in_segment in picked.chunk_by(|a, b| a.0.segment == b.0.segment) {
        let reader = scan.segment(in_segment[0].0).column(source.column)?;
        let mut decoder = reader.decoder();
        // A text that many rows share is decoded and stored once.
        let mut ids = foldhash::HashMap::default();
        for (task, members) in in_segment {
            reader.gather(task.block, members, &mut work.slicer, &mut work.codes)?;
            for code in work.codes.iter() {
                match code {
                    None => column.push_null(),
                    Some(code) if source.data_type != DataType::Text => {
                        column.push_key(reader.key(code)?)
                    }
                    Some(code) => {
                        let id = match ids.entry(code) {
                            Entry::Occupied(known) => *known.get(),
                            Entry::Vacant(new) => {
                                *new.insert(column.strings_mut().push(decoder.text(code)?))
                            }
                        };
                        column.push_text_id(id);
                    }
                }
            }
        }
    }
    Ok(column)
}
