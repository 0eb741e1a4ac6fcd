//! Adds Arrow's record batches to an index.

use std::path::Path;

use bitsift_ingest::{ArrowRows, Repeats, Source};
use bitsift_value::Result;

use super::{Appended, Upserted};
use crate::Builder;

impl Builder<'_> {
    /// Like [`append`](Self::append), for the rows that [`build_from_arrow`](Self::build_from_arrow)
    /// takes. Unless they are [held](ArrowRows::held), they are first copied to a temporary file.
    pub fn append_from_arrow(
        &self,
        rows: impl Into<ArrowRows>,
        path: impl AsRef<Path>,
        repeats: Repeats,
    ) -> Result<Appended> {
        let source = self.more_rows(rows.into(), path.as_ref())?;
        self.append_sources(&[source], path.as_ref(), repeats, Vec::new())
    }

    /// Like [`upsert`](Self::upsert), for the rows that
    /// [`append_from_arrow`](Self::append_from_arrow) takes.
    pub fn upsert_from_arrow(
        &self,
        rows: impl Into<ArrowRows>,
        path: impl AsRef<Path>,
        key: &[impl AsRef<str>],
        repeats: Repeats,
    ) -> Result<Upserted> {
        let source = self.more_rows(rows.into(), path.as_ref())?;
        self.upsert_sources(&[source], path.as_ref(), key, repeats, Vec::new())
    }

    /// A slow stream is waited for before the lock is taken, and is not spent on a wrong path.
    fn more_rows(&self, rows: ArrowRows, path: &Path) -> Result<Source> {
        bitsift_io::remote::require_local(path)?;
        crate::Index::open(path)?;
        rows.into_lasting_source(&self.temporary_directory(), &self.context())
    }
}
