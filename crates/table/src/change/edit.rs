//! `DELETE` and `UPDATE`. An update deletes rows, and adds their new forms at the end.

use std::path::Path;

use bitsift_ingest::Sink;
use bitsift_value::Result;

use super::compact::tidy;
use crate::build::Writer;
use crate::index::Revision;
use crate::{Answer, Builder, Index, exec, sql};

/// Runs `statement` on the latest version of the index at `path`, and returns the version after it.
pub(crate) fn edit(builder: &Builder, path: &Path, statement: &str) -> Result<(Index, Answer)> {
    let mut revision = Revision::begin(path, || builder.tell_of_waiting())?;
    let index = Index { memory: builder.memory, ..Index::new(revision.view()?) };
    let (matched, updated) = exec::run_edit(&index, sql::bind_statement(&index, statement)?)?;
    let (count, notices) =
        (matched.iter().map(|rows| rows.len()).sum(), updated.notices().to_vec());
    if count == 0 {
        return Ok((Index::open(path)?, Answer::changed(&index, 0, notices)));
    }
    let mut kept = Vec::new();
    for (segment, rows) in index.segments.iter().zip(matched) {
        let mut entry = segment.entry.clone();
        if rows.len() < entry.live_rows().into() {
            if !rows.is_empty() {
                revision.files.set_deleted(&mut entry, &rows | &segment.deleted_rows()?)?;
            }
            kept.push(entry);
        }
    }
    revision.manifest.segments = kept;
    if !updated.fields().is_empty() {
        revision.manifest.set_fields(updated.fields().to_vec());
        let (context, settings) = (builder.context(), &revision.manifest.settings);
        let mut writer = Writer::new(&mut revision.files, &context, settings, builder.segment_rows);
        writer.start(updated.fields())?;
        updated.into_iter().try_for_each(|batch| writer.push_fetched(batch?))?;
        writer.finish()?;
        revision.manifest.segments.extend(revision.files.take());
        tidy(builder, &mut revision)?;
    }
    Ok((Index::new(revision.commit()?), Answer::changed(&index, count, notices)))
}
