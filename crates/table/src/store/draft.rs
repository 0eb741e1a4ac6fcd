//! An index while it is written, and the rename that publishes it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use bitsift_io::{PathContext, parent_of, sync_directory};

use super::manifest::SEGMENT_ENDING;
use super::{FORMAT, MANIFEST_FILE, Manifest, Segment};
use crate::column::EncodedColumn;
use crate::{Error, Field, Index, Result};

const LOCK_FILE: &str = "lock";

pub(crate) struct Draft {
    /// Where segment files are written.
    directory: PathBuf,
    /// Without one the files have no names, and vanish with the process.
    destination: Option<Destination>,
    segments: Vec<Arc<Segment>>,
    /// The last segment's trip to the disk, which overlaps with reading the next one's rows.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

struct Destination {
    path: PathBuf,
    replace: bool,
    _lock: File,
}

impl Draft {
    /// Starts an index that lasts only as long as it is open.
    pub fn transient(directory: PathBuf) -> Draft {
        Draft { directory, destination: None, segments: Vec::new(), syncing: None }
    }

    /// Starts the index at `path` in a hidden directory beside it, clearing what a crash left there.
    pub fn create(path: &Path, replace: bool) -> Result<Draft> {
        check_destination(path, replace)?;
        let real_path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let name =
            real_path.file_name().ok_or_else(|| Error::input(path, "no index can be here"))?;
        let hidden = OsString::from_iter([OsStr::new("."), name, OsStr::new(".draft")]);
        let directory = parent_of(&real_path).join(hidden);
        match fs::create_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => created.at("create", path)?,
        }
        let lock = File::create(directory.join(LOCK_FILE)).at("create", path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::input(path, "another process is building this index"));
            }
            locked => locked.map_err(io::Error::from).at("lock", path)?,
        }
        let destination = Some(Destination { path: real_path, replace, _lock: lock });
        let mut draft = Draft { directory, destination, segments: Vec::new(), syncing: None };
        draft.restart()?;
        Ok(draft)
    }

    /// Discards the segments written so far.
    pub fn restart(&mut self) -> Result<()> {
        self.await_sync()?;
        self.segments.clear();
        match self.destination {
            Some(_) => remove_files(&self.directory, |file| !file.ends_with(LOCK_FILE)),
            None => Ok(()),
        }
    }

    pub fn add_segment(&mut self, rows: usize, columns: &[EncodedColumn]) -> Result<()> {
        let unfinished = self.directory.join("unfinished");
        let file = match self.destination {
            Some(_) => File::create_new(&unfinished),
            None => tempfile::tempfile_in(&self.directory),
        };
        let file = file.at("write", self.name())?;
        let number = self.segments.len() as u64;
        let entry = Segment::write(&file, number, rows, columns).at("write", self.name())?;
        let path = self.directory.join(entry.file_name());
        let first_row =
            self.segments.last().map_or(0, |last| last.first_row + u64::from(last.rows()));
        let segment = Segment::open(&file, path.clone(), entry, first_row)?;
        self.segments.push(Arc::new(segment));
        if self.destination.is_some() {
            fs::rename(&unfinished, &path).at("write", self.name())?;
            self.await_sync()?;
            let thread = std::thread::Builder::new().spawn(move || file.sync_all());
            self.syncing = Some(thread.at("write", self.name())?);
        }
        Ok(())
    }

    pub fn publish(mut self, table: String, fields: Vec<Field>) -> Result<Index> {
        self.await_sync()?;
        let segments = self.segments.iter().map(|segment| segment.entry).collect();
        let manifest = Manifest { table, fields, segments };
        let Some(Destination { path, replace, .. }) = &self.destination else {
            return Ok(Index::new(manifest, std::mem::take(&mut self.segments)));
        };
        let path = path.clone();
        check_destination(&path, *replace)?;
        if is_index(&path) {
            self.replace_in_place(&manifest, &path)?;
        } else {
            manifest.write(&self.directory)?;
            fs::rename(&self.directory, &path).at("create", &path)?;
            // The hidden directory's name may be another writer's by now, so it is not cleared.
            self.destination = None;
            fs::remove_file(path.join(LOCK_FILE)).at("create", &path)?;
            sync_directory(parent_of(&path))?;
        }
        Index::open(path)
    }

    /// Directories cannot be swapped in one portable step, but manifests can.
    fn replace_in_place(&self, manifest: &Manifest, path: &Path) -> Result<()> {
        let names: Vec<String> = manifest.segments.iter().map(|entry| entry.file_name()).collect();
        for name in &names {
            fs::rename(self.directory.join(name), path.join(name)).at("write", path)?;
        }
        sync_directory(path)?;
        manifest.write(path)?;
        remove_files(path, |file| {
            is_segment(file) && !names.iter().any(|name| file.ends_with(name))
        })
    }

    fn await_sync(&mut self) -> Result<()> {
        let synced = self.syncing.take().map_or(Ok(()), |thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        Ok(synced.at("write", self.name())?)
    }

    /// What messages call the place being written.
    fn name(&self) -> &Path {
        self.destination.as_ref().map_or(&self.directory, |destination| &destination.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.destination.is_some() {
            // What cannot be removed now is cleared by the next build of this index.
            let _ = fs::remove_dir_all(&self.directory);
        }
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
    fs::read(path.join(MANIFEST_FILE)).is_ok_and(|bytes| FORMAT.recognises(&bytes))
        || fs::read_dir(path)
            .is_ok_and(|entries| entries.flatten().any(|it| is_segment(&it.path())))
}

fn is_segment(file: &Path) -> bool {
    let stem = file.file_stem().and_then(OsStr::to_str).and_then(|stem| stem.split_once('-'));
    file.extension() == Some(OsStr::new(SEGMENT_ENDING))
        && stem.is_some_and(|(number, hash)| number.parse::<u64>().is_ok() && hash.len() == 16)
}

fn remove_files(directory: &Path, is_unwanted: impl Fn(&Path) -> bool) -> Result<()> {
    for entry in fs::read_dir(directory).at("read", directory)? {
        let file = entry.at("read", directory)?.path();
        if is_unwanted(&file) {
            fs::remove_file(&file).at("remove", &file)?;
        }
    }
    Ok(())
}
