//! A new index while it is written, and the rename that publishes it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bitsift_io::{PathContext, lock_for_update, parent_of, sync_directory};

use super::revision::{is_numbered, sweep};
use super::{FORMAT, MANIFEST_FILE, Manifest, NewFiles};
use crate::{Error, Index, Result};

pub(crate) struct Draft {
    pub files: NewFiles,
    /// Without one the index lasts only as long as it is open.
    destination: Option<Destination>,
}

struct Destination {
    path: PathBuf,
    /// The hidden directory, while it is this draft's.
    hidden: Option<PathBuf>,
    replace: bool,
    _lock: File,
}

impl Draft {
    pub fn transient(directory: PathBuf) -> Draft {
        Draft { files: NewFiles::new(directory, None, 0), destination: None }
    }

    /// Starts the index at `path` in a hidden directory beside it, clearing what a crash left there.
    /// If another process is building it, calls `on_wait` and waits.
    pub fn create(path: &Path, replace: bool, on_wait: &dyn Fn()) -> Result<Draft> {
        if path == "-" {
            return Err(Error::Option(
                "an index is a directory, and cannot go to standard output".into(),
            ));
        }
        let real_path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let name =
            real_path.file_name().ok_or_else(|| Error::input(path, "no index can be here"))?;
        let hidden = OsString::from_iter([OsStr::new("."), name, OsStr::new(".draft")]);
        let hidden = parent_of(&real_path).join(hidden);
        let lock = loop {
            check_destination(path, replace)?;
            match fs::create_dir(&hidden) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => created.at("create", path)?,
            }
            match lock_for_update(&hidden, on_wait) {
                // The writer before has published or cleared it.
                Err(bitsift_io::Error::System { cause, .. })
                    if cause.kind() == io::ErrorKind::NotFound && !hidden.is_symlink() => {}
                lock => break lock?,
            }
        };
        for entry in fs::read_dir(&hidden).at("read", &hidden)? {
            entry.and_then(|entry| fs::remove_file(entry.path())).at("clear", &hidden)?;
        }
        let files = NewFiles::new(hidden.clone(), Some(real_path.clone()), 0);
        let destination =
            Destination { path: real_path, hidden: Some(hidden), replace, _lock: lock };
        Ok(Draft { files, destination: Some(destination) })
    }

    /// `manifest` gets the segments that have been written.
    pub fn publish(mut self, mut manifest: Manifest, on_wait: &dyn Fn()) -> Result<Index> {
        let Some(Destination { path, hidden: held @ Some(_), replace, .. }) = &mut self.destination
        else {
            let bytes;
            (manifest.segments, bytes) = self.files.take_nameless();
            return Index::of_nameless(manifest, bytes);
        };
        let hidden = held.clone().unwrap_or_default();
        self.files.await_sync()?;
        manifest.segments = self.files.take();
        check_destination(path, *replace)?;
        if !is_index(path) {
            manifest.write(&hidden)?;
            fs::rename(&hidden, &path).at("create", path)?;
            // The hidden directory's name may be another writer's by now, so it is not cleared.
            *held = None;
            sync_directory(parent_of(path))?;
            return Index::open(path);
        }
        // Directories cannot be swapped in one portable step, but manifests can.
        let _lock = lock_for_update(path, on_wait)?;
        let moved = manifest
            .file_names()
            .try_for_each(|name| fs::rename(hidden.join(&name), path.join(&name)));
        let replaced =
            moved.at("write", path).and_then(|()| sync_directory(path)).map_err(Error::from);
        replaced.and_then(|()| manifest.write(path)).and(sweep(path))?;
        Index::open(path)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // What cannot be removed now is cleared by the next build of this index.
        let _ = self.hidden.as_ref().map(fs::remove_dir_all);
    }
}

fn check_destination(path: &Path, replace: bool) -> Result<()> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(());
    }
    let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if !is_empty && !is_index(path) {
        return Err(Error::input(
            path,
            "this exists and is not an index, so it is never replaced; choose another name with -o",
        ));
    }
    if replace { Ok(()) } else { Err(bitsift_io::Error::Exists(path.to_owned()).into()) }
}

/// A damaged index is an index too, so that it can be rebuilt in place.
pub(crate) fn is_index(path: &Path) -> bool {
    if path == "-" {
        // That is standard input, whatever the directory holds.
        return false;
    }
    fs::read(path.join(MANIFEST_FILE)).is_ok_and(|bytes| FORMAT.recognises(&bytes))
        || fs::read_dir(path)
            .is_ok_and(|entries| entries.flatten().any(|it| is_numbered(&it.path())))
}
