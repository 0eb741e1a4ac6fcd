use std::io::Write;
use std::path::Path;

use bitsift_envelope::Format;
use bitsift_io::{AtomicFile, PathContext};
use serde::{Deserialize, Serialize};

use super::MAX_SEGMENT_ROWS;
use super::pages::Seal;
use crate::{Error, Field, Result};

/// Its version covers the manifest and the segments that it names.
pub(crate) const FORMAT: Format = Format { name: "index", tag: *b"INDX", version: 1 };
pub(crate) const MANIFEST_FILE: &str = "manifest";
pub(super) const SEGMENT_ENDING: &str = "segment";

/// All that opening an index reads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The source's stem, which names the table.
    pub table: String,
    pub fields: Vec<Field>,
    pub segments: Vec<SegmentEntry>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SegmentEntry {
    pub number: u64,
    pub rows: u32,
    /// The table's columns, and after them any that were dropped for being blank.
    pub columns: u32,
    #[serde(flatten)]
    pub seal: Seal,
}

impl SegmentEntry {
    /// Named after its content, so a new version's files never overwrite an old version's.
    pub fn file_name(&self) -> String {
        format!("{:06}-{:016x}.{SEGMENT_ENDING}", self.number, self.seal.fingerprint)
    }
}

impl Manifest {
    /// Also returns the size of the file.
    pub fn read(index: &Path) -> Result<(Manifest, u64)> {
        let path = index.join(MANIFEST_FILE);
        if !path.exists() {
            std::fs::metadata(index).at("open", index)?;
            let problem = "this is not an index, for it has no manifest; `bitsift index` makes one";
            return Err(Error::input(index, problem));
        }
        let bytes = std::fs::read(&path).at("read", &path)?;
        let manifest = serde_json::from_slice::<Manifest>(
            FORMAT.open(&bytes).map_err(|cause| bitsift_io::Error::stored(&path, cause))?,
        )
        .ok();
        let manifest = manifest.filter(Manifest::is_sound);
        let manifest =
            manifest.ok_or_else(|| bitsift_io::Error::damaged(&path, "it is malformed"))?;
        Ok((manifest, bytes.len() as u64))
    }

    fn is_sound(&self) -> bool {
        self.segments.iter().all(|entry| {
            (1..=MAX_SEGMENT_ROWS).contains(&(entry.rows as usize))
                && entry.columns as usize >= self.fields.len()
                && u64::from(entry.columns) <= entry.seal.data_bytes
        })
    }

    pub fn write(&self, index: &Path) -> Result<()> {
        let path = index.join(MANIFEST_FILE);
        let json = serde_json::to_vec(self).map_err(Into::into).at("write", &path)?;
        let mut file = AtomicFile::create(&path, true)?;
        file.write_all(&FORMAT.seal(&json)).at("write", &path)?;
        Ok(file.commit()?)
    }
}
