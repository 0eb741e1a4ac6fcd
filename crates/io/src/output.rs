use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, PathContext, Result};

/// An output file that appears whole, at [`commit`](Self::commit), or not at all.
///
/// ```
/// use std::io::Write;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("answer.txt");
/// let mut file = bitsift_io::AtomicFile::create(&path, false)?;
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
}

#[derive(Debug)]
enum Target {
    Draft {
        file: NamedTempFile,
        replace: bool,
    },
    /// A device or pipe such as `/dev/null`, which a rename would destroy.
    Stream(File),
}

impl AtomicFile {
    /// Starts the file at `path`. An existing file is an error unless `replace` is set.
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            let stream = File::options().write(true).open(path).at("write", path)?;
            return Ok(AtomicFile { path: path.to_owned(), target: Target::Stream(stream) });
        }
        if existing.is_some() && !replace {
            return Err(Error::Exists(path.to_owned()));
        }
        // Through a symbolic link it is the file behind it that is replaced.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let file = tempfile::Builder::new()
            .prefix(&draft_prefix(&path))
            .make_in(parent_of(&path), |draft| File::create_new(draft))
            .at("write", &path)?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions()).at("write", &path)?;
        }
        Ok(AtomicFile { path, target: Target::Draft { file, replace } })
    }

    /// Where the file is until it is committed, for a signal handler to remove.
    pub fn draft_path(&self) -> Option<&Path> {
        match &self.target {
            Target::Draft { file, .. } => Some(file.path()),
            Target::Stream(_) => None,
        }
    }

    /// Makes the file durable and gives it its name.
    pub fn commit(self) -> Result<()> {
        let Target::Draft { file, replace } = self.target else { return Ok(()) };
        file.as_file().sync_all().at("write", &self.path)?;
        let named = match replace {
            true => fs::rename(file.path(), &self.path).map(|()| drop(file.keep())),
            false => file.persist_noclobber(&self.path).map(drop).map_err(|refused| refused.error),
        };
        named.at("write", &self.path)?;
        sync_directory(parent_of(&self.path))
    }

    fn file(&mut self) -> &mut File {
        match &mut self.target {
            Target::Draft { file, .. } => file.as_file_mut(),
            Target::Stream(file) => file,
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}

/// How the drafts of the file at `path` begin. Its own name may be too long to add to.
fn draft_prefix(path: &Path) -> String {
    format!(
        ".bitsift-{:08x}-",
        crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes())
    )
}

/// Removes the drafts of `path` that crashes have left. The caller must be its only writer.
pub fn remove_drafts(path: &Path) -> Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (prefix, directory) = (draft_prefix(&path), parent_of(&path));
    for entry in fs::read_dir(directory).at("read", directory)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            fs::remove_file(entry.path()).at("remove", &entry.path())?;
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
