//! A new index while it is written, and the rename that publishes it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bitsift_io::{
    Access, Cleanup, Lock, PathContext, Readers, Term, parent_of, sync_directory, whole_step,
};
use bitsift_value::{Error, Result};

use super::access::access_in_place_of;
use super::revision::{Turn, is_numbered, sweep};
use super::{FORMAT, MANIFEST_FILE, Manifest, Metadata, NewFiles, Snapshot};

/// A new index that no reader sees until it is published.
pub struct Draft {
    /// Its segments so far.
    pub files: NewFiles,
    /// Without one the index lasts only as long as it is open.
    destination: Option<Destination>,
}

struct Destination {
    path: PathBuf,
    hidden: PathBuf,
    /// Of the directory.
    access: Access,
    replace: bool,
    /// Of the hidden directory, before the lock is released.
    removal: Cleanup,
    _lock: Lock,
}

impl Draft {
    /// Starts an index whose files are in `directory`, have no names, and go when it is dropped.
    pub fn transient(directory: PathBuf) -> Draft {
        Draft { files: NewFiles::nameless(directory), destination: None }
    }

    /// Starts the index at `path` in a hidden directory beside it, clearing what a crash left there.
    /// Only `readers` will be able to read it. If another process is building it, calls `on_wait`
    /// and waits.
    pub fn create(
        path: &Path,
        replace: bool,
        readers: &Readers,
        on_wait: &dyn Fn(),
    ) -> Result<Draft> {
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
        let limited = |mut access: Access| {
            access.limit_to(readers);
            access
        };
        check_destination(path, replace)?;
        let lock = Lock::beside(&hidden, &limited(access_in_place_of(path)), on_wait)?;
        // The writer before may have published it.
        check_destination(path, replace)?;
        let access = limited(Access::replacing(path));
        let removal = whole_step(|| {
            // Of a symbolic link this removes the link, and nothing behind it.
            match fs::remove_dir_all(&hidden) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                cleared => cleared.at("clear", &hidden)?,
            }
            // What cannot be removed is cleared by the next build of this index.
            let leftover = hidden.clone();
            let removal = Cleanup::new(move || _ = fs::remove_dir_all(&leftover));
            access.create_folder(&hidden).at("create", path).map(|()| removal)
        })?;
        let files =
            NewFiles::new(hidden.clone(), real_path.clone(), limited(access_in_place_of(path)), 0);
        let destination =
            Destination { path: real_path, hidden, access, replace, removal, _lock: lock };
        Ok(Draft { files, destination: Some(destination) })
    }

    /// `manifest` gets the segments that have been written.
    pub fn publish<S: Metadata, O: Metadata>(
        mut self,
        mut manifest: Manifest<S, O>,
        on_wait: &dyn Fn(),
    ) -> Result<Snapshot<S, O>> {
        let Some(Destination { path, hidden, access, replace, removal, .. }) = &self.destination
        else {
            let bytes;
            (manifest.segments, bytes) = self.files.take_nameless();
            return Snapshot::of_nameless(manifest, bytes);
        };
        self.files.await_sync()?;
        manifest.segments = self.files.take();
        check_destination(path, *replace)?;
        if !is_index(path) {
            manifest.write(hidden, &self.files.access)?;
            whole_step(|| fs::rename(hidden, path).map(|()| removal.dismiss()))
                .at("create", path)?;
            sync_directory(parent_of(path))?;
            return Snapshot::open(path);
        }
        // Directories cannot be swapped in one portable step, but manifests can.
        let _turn = Turn::take(path, &self.files.access, on_wait)?;
        let mut names = manifest.file_names();
        whole_step(|| names.try_for_each(|name| fs::rename(hidden.join(&name), path.join(&name))))
            .at("write", path)?;
        sync_directory(path)?;
        manifest.write(path, &self.files.access)?;
        sweep(path)?;
        // The directory may be another user's, and its files are private without this.
        let _ = access.give_to(path);
        Snapshot::open(path)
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
            format!(
                "this exists and is not an index, so it is never replaced; choose another name with {}",
                Term::IndexPath
            ),
        ));
    }
    if replace { Ok(()) } else { Err(bitsift_io::Error::Exists(path.to_owned()).into()) }
}

/// A damaged index is an index too, so that it can be rebuilt in place.
pub fn is_index(path: &Path) -> bool {
    if path == "-" {
        // That is standard input, whatever the directory holds.
        return false;
    }
    fs::read(path.join(MANIFEST_FILE)).is_ok_and(|bytes| FORMAT.recognises(&bytes))
        || fs::read_dir(path)
            .is_ok_and(|entries| entries.flatten().any(|it| is_numbered(&it.path())))
}
