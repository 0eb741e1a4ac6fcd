//! The hashes of the rows that one task writes, from which the origin of their file is found later.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use bitsift_io::PathContext;
use bitsift_value::{Field, Result};

use crate::SparseBatch;
use crate::last_row::LastRow;
use crate::row_hash::add_rows;

pub(crate) struct Trail {
    file: File,
    pub path: PathBuf,
    /// If the file is one that may end in a total.
    pub last_row: Option<LastRow>,
}

impl Trail {
    pub fn create(path: PathBuf) -> Result<Trail> {
        Ok(Trail { file: File::create(&path).at("create", &path)?, path, last_row: None })
    }

    pub fn add(&mut self, fields: &[Field], batch: &SparseBatch) -> Result<()> {
        let hashes = add_rows(None, fields, batch, 0..fields.len());
        let bytes: Vec<_> = hashes.into_iter().map(u64::to_le_bytes).collect();
        Ok(self.file.write_all(bytes.as_flattened()).at("write", &self.path)?)
    }
}
