use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::access::create_private;
use crate::{Access, Cleanup, Error, Lock, PathContext, Readers, Result, whole_step};

/// An output file that appears whole, at [`commit`](Self::commit), or not at all. Until then
/// only its owner can read it.
///
/// ```
/// use std::io::Write;
/// use bitsift_io::{AtomicFile, Readers};
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("answer.txt");
/// let mut file = AtomicFile::create(&path, false, &Readers::default(), || {})?;
/// file.write_all(b"42")?;
/// assert!(!path.exists());
/// file.commit()?;
/// assert_eq!(std::fs::read(&path)?, b"42");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    target: Target,
    /// Of the file that it replaces. It is released after the draft is gone.
    _lock: Option<Lock>,
}

#[derive(Debug)]
enum Target {
    Draft(Draft),
    /// A device or pipe such as `/dev/null`, which a rename would destroy.
    Stream(File),
}

#[derive(Debug)]
struct Draft {
    file: NamedTempFile,
    removal: Cleanup,
    access: Access,
    replace: bool,
    /// How many of its bytes are on their way to the disk, and how many follow those.
    sent: u64,
    unsent: u64,
}

impl Draft {
    /// Has the disk start on what is written, so that the sync at the end finds little left.
    fn write_behind(&mut self, written: usize) {
        self.unsent += written as u64;
        if self.unsent >= 4 << 20 {
            // Linux starts to write the pages, and keeps those that are not yet written.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fadvise(
                self.file.as_file(),
                self.sent,
                self.unsent.try_into().ok(),
                rustix::fs::Advice::DontNeed,
            );
            self.sent += std::mem::take(&mut self.unsent);
        }
    }
}

impl AtomicFile {
    /// Starts the file at `path`, which only those among `readers` will be able to read.
    ///
    /// An existing file is an error unless `replace` is set, and then hands on its owner, group
    /// and permissions. If that has another writer, this calls `on_wait` and waits.
    pub fn create(
        path: &Path,
        replace: bool,
        readers: &Readers,
        on_wait: impl FnOnce(),
    ) -> Result<Self> {
        let (path, lock) = match fs::metadata(path) {
            Ok(found) if !found.is_file() => {
                let target =
                    Target::Stream(File::options().write(true).open(path).at("write", path)?);
                return Ok(AtomicFile { path: path.to_owned(), target, _lock: None });
            }
            Ok(_) if !replace => return Err(Error::Exists(path.to_owned())),
            Ok(_) => take_turn(path, on_wait).map(|(real, lock)| (real, Some(lock)))?,
            Err(_) => (path.to_owned(), None),
        };
        let mut access = Access::replacing(&path);
        access.limit_to(readers);
        AtomicFile::draft(&path, access, replace, lock)
    }

    /// Starts the next version of the file at `path`, with the same owner, group and permissions.
    /// If that has another writer, this calls `on_wait` and waits, so read the file only afterwards.
    pub fn revise(path: &Path, on_wait: impl FnOnce()) -> Result<Self> {
        let (real, lock) = take_turn(path, on_wait)?;
        AtomicFile::draft(&real, Access::keeping(&real)?, true, Some(lock))
    }

    /// Starts a file with `access` that takes the name `path`, even from a symbolic link. The
    /// caller keeps other writers off.
    pub fn replacing(path: &Path, access: Access) -> Result<Self> {
        AtomicFile::draft(path, access, true, None)
    }

    fn draft(path: &Path, access: Access, replace: bool, lock: Option<Lock>) -> Result<Self> {
        whole_step(|| {
            let file = tempfile::Builder::new()
                .prefix(&draft_prefix(path))
                .disable_cleanup(true)
                .make_in(parent_of(path), create_private)
                .at("write", path)?;
            let hidden = file.path().to_owned();
            let removal = Cleanup::new(move || _ = fs::remove_file(&hidden));
            let target =
                Target::Draft(Draft { file, removal, access, replace, sent: 0, unsent: 0 });
            Ok(AtomicFile { path: path.to_owned(), target, _lock: lock })
        })
    }

    /// Shuts out all but `readers` too, for a source that comes to light while it is written.
    pub fn limit_to(&mut self, readers: &Readers) {
        if let Target::Draft(draft) = &mut self.target {
            draft.access.limit_to(readers);
        }
    }

    /// Runs `write`, and takes back what it wrote if it fails. A pipe keeps that.
    pub fn all_or_nothing<E: From<Error>>(
        &mut self,
        write: impl FnOnce(&mut Self) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        if matches!(self.target, Target::Stream(_)) {
            return write(self);
        }
        let start = self.file().stream_position().at("write", &self.path)?;
        write(self).or_else(|error| {
            let file = self.file();
            let cut = file.set_len(start).and_then(|()| file.seek(SeekFrom::Start(start)));
            cut.at("write", &self.path)?;
            Err(error)
        })
    }

    /// Makes the file durable and gives it its name.
    pub fn commit(self) -> Result<()> {
        let Target::Draft(Draft { file, removal, access, replace, .. }) = self.target else {
            return Ok(());
        };
        access.give(file.as_file(), &self.path).at("write", &self.path)?;
        file.as_file().sync_all().at("write", &self.path)?;
        whole_step(|| {
            let named = match replace {
                true => fs::rename(file.path(), &self.path),
                false => file.persist_noclobber(&self.path).map(drop).map_err(|it| it.error),
            };
            named.at("write", &self.path)?;
            removal.dismiss();
            sync_directory(parent_of(&self.path))
        })
    }

    fn file(&mut self) -> &mut File {
        match &mut self.target {
            Target::Draft(draft) => draft.file.as_file_mut(),
            Target::Stream(file) => file,
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file().write(bytes)?;
        if let Target::Draft(draft) = &mut self.target {
            draft.write_behind(written);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}

/// Becomes the only writer of the file at `path`, or of the one that it links to, and returns that.
fn take_turn(path: &Path, on_wait: impl FnOnce()) -> Result<(PathBuf, Lock)> {
    let real = fs::canonicalize(path).at("open", path)?;
    let lock = Lock::beside(&real, &Access::replacing(&real), on_wait)?;
    remove_drafts(&real)?;
    Ok((real, lock))
}

/// How the hidden files that go with `path` begin. Its own name may be too long to add to.
pub(crate) fn hidden_stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    format!(".bitsift-{:08x}", crc32fast::hash(name.as_encoded_bytes()))
}

fn draft_prefix(path: &Path) -> String {
    hidden_stem(path) + "-"
}

/// Removes the drafts of `path` that crashes have left. The caller must be its only writer.
pub fn remove_drafts(path: &Path) -> Result<()> {
    let (prefix, directory) = (draft_prefix(path), parent_of(path));
    for entry in fs::read_dir(directory).at("read", directory)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            whole_step(|| fs::remove_file(entry.path())).at("remove", &entry.path())?;
        }
    }
    Ok(())
}

/// The directory that holds `path`; `.` for a bare name.
pub fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the names in `directory` durable.
pub fn sync_directory(directory: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(directory).and_then(|handle| handle.sync_all()).at("sync", directory)?;
    }
    Ok(())
}
