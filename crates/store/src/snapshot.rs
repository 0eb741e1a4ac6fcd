//! Opens one version of an index: its manifest, and the files that it names.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_io::{Mapped, PathContext};
use bitsift_value::{Field, Result};

use crate::manifest::read_manifest;
use crate::{MANIFEST_FILE, Manifest, Metadata, Segment, Table};

/// One version of an index, open for reading.
pub struct Snapshot<S, O> {
    /// Its columns and rows.
    pub table: Table,
    /// What describes it.
    pub manifest: Manifest<S, O>,
    /// Its directory, unless it is transient.
    pub path: Option<PathBuf>,
    /// Its [`manifest_stamp`], if the manifest was read from a file.
    pub stamp: Option<(u64, u64)>,
}

/// The size and time of the manifest of `index`, which change with each version.
pub fn manifest_stamp(index: &Path) -> Option<(u64, u64)> {
    bitsift_io::stamp(&index.join(MANIFEST_FILE).metadata().ok()?)
}

impl<S: Metadata, O: Metadata> Snapshot<S, O> {
    /// Opens the latest version of the index in the directory `path`. Only its manifest is read.
    pub fn open(path: &Path) -> Result<Self> {
        loop {
            let (stamp, bytes) = (manifest_stamp(path), read_manifest(path)?);
            match Self::of_manifest(path, Manifest::parse(&bytes, path)?) {
                // A writer has published another version, and removed a file of this one.
                Err(_) if (manifest_stamp(path), read_manifest(path)?) != (stamp, bytes) => {}
                opened => return opened.map(|snapshot| Snapshot { stamp, ..snapshot }),
            }
        }
    }

    pub(super) fn of_manifest(path: &Path, manifest: Manifest<S, O>) -> Result<Self> {
        let map = |file: PathBuf| Mapped::new(&File::open(&file).at("open", &file)?, &file);
        let files = manifest.segments.iter().map(|entry| map(path.join(entry.file_name())));
        let files = files.collect::<bitsift_io::Result<_>>()?;
        Self::assemble(Some(path), manifest, files)
    }

    /// A transient index, whose segments are `files`.
    pub(super) fn of_nameless(manifest: Manifest<S, O>, files: Vec<Mapped>) -> Result<Self> {
        Self::assemble(None, manifest, files)
    }

    fn assemble(path: Option<&Path>, manifest: Manifest<S, O>, files: Vec<Mapped>) -> Result<Self> {
        let fields = Arc::<[Field]>::from(&manifest.fields[..]);
        let (directory, mut segments) = (path.unwrap_or("".as_ref()), Vec::<Arc<Segment>>::new());
        for (entry, file) in manifest.segments.iter().zip(files) {
            let before = segments.last().map(|it| &**it);
            let segment = Segment::open(file, directory, entry.clone(), fields.clone(), before)?;
            segments.push(Arc::new(segment));
        }
        let table = Table { fields, segments: segments.into() };
        Ok(Snapshot { table, manifest, path: path.map(Path::to_owned), stamp: None })
    }
}
