//! Writes runs of segments again, as few and without their deleted rows.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bitsift_ingest::Sink;
use bitsift_store::{FORMAT, SegmentEntry, Table};
use bitsift_value::{Field, Result};

use crate::build::Writer;
use crate::index::Revision;
use crate::{Builder, Index};

/// A segment is merged with those after it once they have so many times its rows. So each row is
/// rewritten a few times in all, and a few segments of each size are left.
const GROWTH: u64 = 3;

impl Builder<'_> {
    /// Merges the small segments of the index at `path`, and drops its deleted rows, whose values
    /// are then in none of its files. Segments of an earlier format are written in the latest.
    pub fn compact(&self, path: impl AsRef<Path>) -> Result<Index> {
        let mut revision = Revision::begin(path.as_ref(), || self.tell_of_waiting())?;
        let is_stale = |it: &SegmentEntry| {
            it.deleted.is_some() || !it.texts.is_empty() || it.version < FORMAT.version
        };
        let is_done = |entry: &SegmentEntry| entry.full && !is_stale(entry);
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in revision.manifest.segments.chunk_by(|a, b| !is_done(a) && !is_done(b)) {
            runs.extend((run.len() > 1 || is_stale(&run[0])).then_some(start..start + run.len()));
            start += run.len();
        }
        if runs.is_empty() {
            return Index::open(path);
        }
        runs.into_iter().rev().try_for_each(|run| rewrite(self, &mut revision, run))?;
        revision.commit().map(Index::new)
    }
}

/// Merges the last segments, if enough small ones have gathered there.
pub(super) fn tidy(builder: &Builder, revision: &mut Revision) -> Result<()> {
    let (segments, mut later, mut start) = (&revision.manifest.segments, 0, None);
    for (at, entry) in segments.iter().enumerate().rev().take_while(|(_, entry)| !entry.full) {
        let rows = u64::from(entry.live_rows());
        if rows * GROWTH <= later && segments.len() - at > GROWTH as usize {
            start = Some(at);
        }
        later += rows;
    }
    let end = segments.len();
    start.map_or(Ok(()), |start| rewrite(builder, revision, start..end))
}

fn rewrite(builder: &Builder, revision: &mut Revision, run: Range<usize>) -> Result<()> {
    let whole = Index::new(revision.view()?);
    let (context, settings) = (builder.context(), &revision.manifest.settings);
    let mut writer = Writer::new(&mut revision.files, &context, settings, builder.segment_rows);
    writer.start(&whole.table.fields)?;
    context.expect_bytes(whole.table.segments[run.clone()].iter().map(|it| it.file_bytes()).sum());
    // Under these names the fields of objects are in `*` too.
    let number = |(at, it): (usize, &Field)| Field { name: at.to_string(), ..*it };
    let numbered: Arc<[Field]> = whole.table.fields.iter().enumerate().map(number).collect();
    for segment in &whole.table.segments[run.clone()] {
        let table = Table { fields: numbered.clone(), segments: [segment.clone()].into() };
        let part = Index { table, ..whole.clone() }.with_budget(builder.memory);
        for batch in part.query("FROM t")? {
            writer.push_fetched(batch?)?;
        }
        segment.release();
        context.end_file(segment.file_bytes());
    }
    writer.finish()?;
    revision.manifest.segments.splice(run, revision.files.take());
    Ok(())
}
