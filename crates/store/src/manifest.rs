use std::io::Write;
use std::path::Path;

use bitsift_envelope::Format;
use bitsift_io::{Access, AtomicFile, PathContext, Term};
use bitsift_value::{DataType, Error, Field, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::MAX_SEGMENT_ROWS;
use super::pages::Seal;

/// Its version covers the manifest and the files that it names.
pub const FORMAT: Format = bitsift_envelope::formats::INDEX;
/// The name of the manifest in an index's directory.
pub const MANIFEST_FILE: &str = "manifest";
pub(super) const ENDINGS: [&str; 3] = ["segment", "deleted", "column"];

/// What the writers of an index keep in its manifest. The store saves it, and never looks inside.
pub trait Metadata: Clone + Serialize + DeserializeOwned {}

impl<T: Clone + Serialize + DeserializeOwned> Metadata for T {}

/// A manifest read without its [`Metadata`].
pub(super) type BareManifest = Manifest<IgnoredAny, IgnoredAny>;

/// One version of an index, and all that opening it reads. `S` and `O` are [`Metadata`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest<S, O> {
    /// The source's stem, which names the table.
    pub table: String,
    /// The table's columns.
    pub fields: Vec<Field>,
    /// The table's segments, in the order of their rows.
    pub segments: Vec<SegmentEntry>,
    /// How later files are read and stored.
    #[serde(rename = "recipe")]
    pub settings: S,
    /// The files that it has taken in.
    pub origins: Vec<O>,
}

/// What a manifest says of one segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentEntry {
    /// The first part of its files' names.
    pub number: u64,
    /// The version of the format that its file has. Version 1 did not store this.
    #[serde(default = "first_version")]
    pub version: u32,
    /// With those that are deleted.
    pub rows: u32,
    /// The table's columns when it was written, and after them any that were dropped for being blank.
    pub columns: u32,
    /// The size and the fingerprint of its file.
    #[serde(flatten)]
    pub seal: Seal,
    /// Whether it ended for want of room, so that merging it would gain nothing.
    pub full: bool,
    /// The columns that it has in an earlier type than the table's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_types: Vec<(usize, DataType)>,
    /// Its deleted rows, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<DeletedEntry>,
    /// The columns that have become text since, each in a file that has the form of a segment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<(usize, Seal)>,
}

fn first_version() -> u32 {
    1
}

/// The file of a segment's deleted rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeletedEntry {
    pub rows: u32,
    /// The hash of the file.
    pub fingerprint: u64,
}

impl SegmentEntry {
    /// Files are named after their content, so a new version's never overwrite an old version's.
    fn name(&self, fingerprint: u64, ending: &str) -> String {
        format!("{:06}-{fingerprint:016x}.{ending}", self.number)
    }

    /// The name of its file.
    pub fn file_name(&self) -> String {
        self.name(self.seal.fingerprint, ENDINGS[0])
    }

    /// The name of the file of its deleted rows, if it has any.
    pub fn deleted_file_name(&self) -> Option<String> {
        self.deleted.map(|deleted| self.name(deleted.fingerprint, ENDINGS[1]))
    }

    /// The name of the file of one of its [`texts`](Self::texts).
    pub fn text_file_name(&self, seal: Seal) -> String {
        self.name(seal.fingerprint, ENDINGS[2])
    }

    /// Its number of rows, without the deleted ones.
    #[inline]
    pub fn live_rows(&self) -> u32 {
        self.rows - self.deleted.map_or(0, |deleted| deleted.rows)
    }

    /// The type that it stores `column` in, if that is not the table's.
    pub fn earlier_type(&self, column: usize) -> Option<DataType> {
        self.earlier_types.iter().find(|&&(at, _)| at == column).map(|&(_, earlier)| earlier)
    }
}

/// The bytes of the manifest of `index`.
pub(super) fn read_manifest(index: &Path) -> Result<Vec<u8>> {
    let path = index.join(MANIFEST_FILE);
    if !path.exists() {
        std::fs::metadata(index).at("open", index)?;
        let problem =
            format!("this is not an index, for it has no manifest; {} makes one", Term::Build);
        return Err(Error::input(index, problem));
    }
    Ok(std::fs::read(&path).at("read", &path)?)
}

impl<S, O> Manifest<S, O> {
    pub(super) fn parse(bytes: &[u8], index: &Path) -> Result<Self>
    where
        Self: DeserializeOwned,
    {
        let path = index.join(MANIFEST_FILE);
        let json = FORMAT.open(bytes).map_err(|cause| bitsift_io::Error::stored(&path, cause))?;
        let manifest = serde_json::from_slice(json).ok().filter(Self::is_sound);
        Ok(manifest.ok_or_else(|| bitsift_io::Error::damaged(&path, "it is malformed"))?)
    }

    fn is_sound(&self) -> bool {
        !self.fields.is_empty()
            && self.segments.iter().all(|entry| {
                (1..=MAX_SEGMENT_ROWS).contains(&(entry.rows as usize))
                    && (1..=FORMAT.version).contains(&entry.version)
                    && entry.number < 1 << 62
                    && u64::from(entry.columns) <= entry.seal.data_bytes
                    && entry.deleted.is_none_or(|deleted| deleted.rows < entry.rows)
            })
    }

    /// Gives the table more columns or wider types. Its segments remember those that they have.
    pub fn set_fields(&mut self, fields: Vec<Field>) {
        for entry in &mut self.segments {
            for (column, field) in fields.iter().enumerate().take(entry.columns as usize) {
                // Past the table's columns a segment has only blank ones, which are text.
                let earlier = self.fields.get(column).map_or(DataType::Text, |it| it.data_type);
                if earlier != field.data_type && entry.earlier_type(column).is_none() {
                    entry.earlier_types.push((column, earlier));
                }
            }
        }
        self.fields = fields;
    }

    /// The names of all files of this version but the manifest.
    pub fn file_names(&self) -> impl Iterator<Item = String> {
        self.segments.iter().flat_map(|entry| {
            let texts = entry.texts.iter().map(|&(_, seal)| entry.text_file_name(seal));
            [entry.file_name()].into_iter().chain(entry.deleted_file_name()).chain(texts)
        })
    }

    pub(super) fn write(&self, index: &Path, access: &Access) -> Result<()>
    where
        Self: Serialize,
    {
        let path = index.join(MANIFEST_FILE);
        let json = serde_json::to_vec(self).map_err(Into::into).at("write", &path)?;
        let mut file = AtomicFile::replacing(&path, access.clone())?;
        file.write_all(&FORMAT.seal(&json)).at("write", &path)?;
        Ok(file.commit()?)
    }
}
