//! Opens one version of an index: its manifest, and the files that it names.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_io::{Mapped, PathContext};
use bitsift_value::{Field, Result};

use crate::manifest::read_manifest;
use crate::{Manifest, Metadata, Segment, Stamp, Table};

/// One version of an index, open for reading.
pub struct Snapshot<S, O> {
    /// Its columns and rows.
    pub table: Table,
    /// What describes it.
    pub manifest: Manifest<S, O>,
    /// Its directory, unless it is transient.
    pub path: Option<PathBuf>,
    /// Its manifest's file, if it was read from one.
    pub stamp: Option<Stamp>,
}

impl<S: Metadata, O: Metadata> Snapshot<S, O> {
    /// Opens the latest version of the index in the directory `path`. Only its manifest is read.
    pub fn open(path: &Path) -> Result<Self> {
        loop {
            let (stamp, bytes) = (Stamp::of(path), read_manifest(path)?);
            let is_replaced = || stamp.as_ref().is_some_and(|it| it.is_latest(path) == Some(false));
            match Self::of_manifest(path, Manifest::parse(&bytes, path)?) {
                // A writer has published another version, and removed a file of this one.
                Err(_) if is_replaced() || read_manifest(path)? != bytes => {}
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
