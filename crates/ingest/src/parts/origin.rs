//! The origin of a file that several tasks write. Its digest takes the rows one after another, so each
//! task leaves a *trail* of its rows' hashes, and the plan follows those.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bitsift_io::PathContext;
use bitsift_value::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::last_row::LastRow;
use crate::origins::OriginTracker;
use crate::sink::Output;
use crate::{Context, Origin, Source};

const READ_BYTES: u64 = 1 << 20;

/// What a task tells of a table, or of a stretch of one, that it has written.
#[derive(Serialize, Deserialize)]
pub(super) struct WrittenTable {
    name: OsString,
    /// As JSON, the only form that it has. With a trail, it has no rows yet.
    origin: String,
    trail: Option<OsString>,
    last_row: Option<LastRow>,
    /// Whether it goes on from an earlier stretch.
    pub is_continued: bool,
    notices: Vec<String>,
}

impl WrittenTable {
    pub fn of(source: &Source, mut output: Output) -> Result<WrittenTable> {
        let origin = serde_json::to_string(&output.origins.take()[0]).map_err(damaged)?;
        let (trail, last_row) = output.trail.map(|it| (it.path.into(), it.last_row)).unzip();
        Ok(WrittenTable {
            name: source.input.name().into(),
            origin,
            trail,
            last_row: last_row.flatten(),
            is_continued: source.share.stretch.as_ref().is_some_and(|it| it.range.start > 0),
            notices: output.notices,
        })
    }
}

fn damaged(cause: serde_json::Error) -> Error {
    Error::Option(format!("a task's report is damaged ({cause})"))
}

/// The origin of the rows of `tables`, and the notices of writing them. Only a file that `is_named`
/// by the user is known by its path.
pub(super) fn follow(
    tables: &[WrittenTable],
    is_named: bool,
    empty: &Source,
    context: &Context,
) -> Result<(Origin, Vec<String>)> {
    let first: Origin = serde_json::from_str(&tables[0].origin).map_err(damaged)?;
    let mut notices: Vec<String> = tables.iter().flat_map(|it| it.notices.clone()).collect();
    if tables[0].trail.is_none() {
        return Ok((first, notices));
    }
    let (path, stamp) = if is_named { (first.path, first.stamp) } else { (None, None) };
    let (mut tracker, mut bytes) = (OriginTracker::default(), Vec::new());
    tracker.begin(&Source { path, stamp, ..empty.clone() }, 0);
    for path in tables.iter().filter_map(|it| it.trail.as_ref()).map(Path::new) {
        let file = File::open(path).at("open", path)?;
        while (&file).take(READ_BYTES).read_to_end(&mut bytes).at("read", path)? > 0 {
            tracker
                .add_hashes(bytes.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)).collect());
            bytes.clear();
            context.check()?;
        }
    }
    let last_row = tables.iter().filter_map(|it| it.last_row.clone()).reduce(LastRow::followed_by);
    notices.extend(last_row.and_then(|it| it.notice(tables[0].name.as_ref())));
    Ok((Origin { tail: first.tail, ..tracker.end().origin }, notices))
}
