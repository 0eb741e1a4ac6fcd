use bitsift_ingest::{Conventions, ExistingTable, Origin};
use bitsift_store::Table;
use bitsift_value::{DataType, Field, Result};

use crate::index::Manifest;

/// An index, as the readers of more files see it.
pub(crate) struct Stored<'a> {
    pub table: &'a Table,
    pub manifest: &'a Manifest,
    pub key: &'a [usize],
}

impl ExistingTable for Stored<'_> {
    fn fields(&self) -> &[Field] {
        &self.table.fields
    }

    fn conventions(&self) -> &Conventions {
        &self.manifest.settings.conventions
    }

    fn origins(&self) -> &[Origin] {
        &self.manifest.origins
    }

    fn key(&self) -> &[usize] {
        self.key
    }

    fn is_untyped(&self, column: usize) -> Result<bool> {
        self.table.is_untyped(column, self.conventions().null_test(&self.fields()[column].name))
    }

    fn can_widen(&self, column: usize, wider: DataType) -> Result<bool> {
        self.table.can_widen(column, wider)
    }
}
