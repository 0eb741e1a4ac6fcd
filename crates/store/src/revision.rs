//! A change to an index: new files, and then the rename of a manifest that names them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use bitsift_io::{Access, Cleanup, Lock, PathContext, remove_drafts, sync_directory, whole_step};
use bitsift_value::Result;

use super::access::access_of_files;
use super::manifest::{BareManifest, ENDINGS, read_manifest};
use super::new_files::UNFINISHED;
use super::{MANIFEST_FILE, Manifest, Metadata, NewFiles, Snapshot};

/// The only writer of an index. However it ends, the files that no version needs are cleared: by
/// its drop, or after a crash by the next one.
pub struct Revision<S, O> {
    path: PathBuf,
    /// The next version, which the writer changes.
    pub manifest: Manifest<S, O>,
    /// The files that it adds.
    pub files: NewFiles,
    _turn: Turn,
}

impl<S: Metadata, O: Metadata> Revision<S, O> {
    /// Starts from the latest version. If another writer has the index, calls `on_wait` and waits.
    pub fn begin(path: &Path, on_wait: impl FnOnce()) -> Result<Self> {
        // What is no index gets no lock.
        read_manifest(path)?;
        let turn = Turn::take(path, &access_of_files(path)?, on_wait)?;
        let manifest = Manifest::parse(&read_manifest(path)?, path)?;
        sweep(path)?;
        let next_number = manifest.segments.iter().map(|entry| entry.number + 1).max().unwrap_or(0);
        // Permissions may have changed during the wait.
        let files = NewFiles::new(path.into(), path.into(), access_of_files(path)?, next_number);
        Ok(Revision { path: path.to_owned(), manifest, files, _turn: turn })
    }

    /// The index as it would be now.
    pub fn view(&self) -> Result<Snapshot<S, O>> {
        Snapshot::of_manifest(&self.path, self.manifest.clone())
    }

    /// Publishes the next version, and opens it.
    pub fn commit(mut self) -> Result<Snapshot<S, O>> {
        self.files.await_sync()?;
        sync_directory(&self.path)?;
        self.manifest.write(&self.path, &self.files.access)?;
        // Here a failure is told, since deleted values would outlast a compaction.
        sweep(&self.path)?;
        Snapshot::open(&self.path)
    }
}

/// The lock of an index, and the sweep that comes before its release.
pub(super) struct Turn {
    _sweep: Cleanup,
    _lock: Lock,
}

impl Turn {
    pub fn take(index: &Path, access: &Access, on_wait: impl FnOnce()) -> Result<Turn> {
        let (lock, index) =
            (Lock::beside(&index.join(MANIFEST_FILE), access, on_wait)?, index.to_owned());
        Ok(Turn { _sweep: Cleanup::new(move || _ = sweep(&index)), _lock: lock })
    }
}

/// Removes the index's own files that its manifest does not name. The caller holds the lock.
pub(super) fn sweep(index: &Path) -> Result<()> {
    // A signal releases the lock, and the files of the next writer must stay.
    whole_step(|| remove_unnamed(index))
}

fn remove_unnamed(index: &Path) -> Result<()> {
    let named: HashSet<String> =
        BareManifest::parse(&read_manifest(index)?, index)?.file_names().collect();
    remove_drafts(&index.join(MANIFEST_FILE))?;
    let mut unwanted = Vec::new();
    for entry in fs::read_dir(index).at("read", index)? {
        let name = entry.at("read", index)?.file_name();
        let is_named = name.to_str().is_some_and(|name| named.contains(name));
        unwanted.extend(
            (name == UNFINISHED || is_numbered(name.as_ref()) && !is_named).then_some(name),
        );
    }
    if !unwanted.is_empty() {
        // A power cut must not bring back a manifest whose files are gone, nor the files themselves.
        sync_directory(index)?;
        unwanted
            .iter()
            .map(|name| index.join(name))
            .try_for_each(|file| fs::remove_file(&file).at("remove", &file))?;
        sync_directory(index)?;
    }
    Ok(())
}

/// Whether it is named as the files of a segment are.
pub(super) fn is_numbered(file: &Path) -> bool {
    let stem = file.file_stem().and_then(OsStr::to_str).and_then(|stem| stem.split_once('-'));
    file.extension().is_some_and(|ending| ENDINGS.iter().any(|it| ending == *it))
        && stem.is_some_and(|(number, hash)| number.parse::<u64>().is_ok() && hash.len() == 16)
}
