use std::io;
use std::path::{Path, PathBuf};

use crate::Term;
use crate::remote::{Url, hide_secrets};

/// A failure to read or write a file, with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system or a decompressor refused.
    #[error("cannot {action} {}: {cause}", hide_secrets(&path.to_string_lossy()))]
    System {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file it was tried on.
        path: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
    /// An output would replace something, and that was not asked for.
    #[error("{} already exists; pass {} to replace it", .0.display(), Term::Replace)]
    Exists(PathBuf),
    /// An input no longer holds what was read from it.
    #[error("{} changed while it was read; try again once it is written", .0.display())]
    Changed(PathBuf),
    /// A URL, here without its secrets, stands where only a local path will do.
    #[error(
        "{0}: a URL is read only to index or query it; an index, an output and any other file \
         must be on this machine"
    )]
    NotLocal(String),
    /// The host program asked the work to stop.
    #[error("interrupted")]
    Interrupted,
    /// A line is over the limit.
    #[error(
        "{}, line {line}: the line is longer than the limit of {} MiB; is this a text file?",
        path.display(),
        *limit as f64 / f64::from(1 << 20)
    )]
    LongLine {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: u64,
        /// The limit in bytes.
        limit: usize,
    },
    /// Splitting a line on every delimiter would take a quoted field apart, or keep its quotes.
    #[error(
        "{}, line {line}: {problem}, and fields are split with no regard to quoting; name the key's \
         column with {}, or pass {} to split as `cut` does",
        path.display(),
        Term::Column,
        Term::Raw
    )]
    Quoted {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: u64,
        /// What is quoted.
        problem: String,
    },
    /// A table's column could not be read as keys.
    #[error("{0}")]
    Column(ColumnError),
    /// A bitmap's members are read as integers, and would be compared with addresses.
    #[error(
        "{addresses} has IPv4 addresses, but the members of {bitmap} are read as integers, since it does not record \
         which they are; read the output of `bitsift list {bitmap} --addresses` in its place, or of plain \
         `bitsift list` if they are integers"
    )]
    Incomparable {
        /// The bitmap.
        bitmap: PathBuf,
        /// The input that has addresses.
        addresses: PathBuf,
    },
    /// Stored bytes are not the ones that were written.
    #[error("{} is damaged: {reason}; restore it or build it again", path.display())]
    Damaged {
        /// The damaged file.
        path: PathBuf,
        /// What gave the damage away.
        reason: String,
    },
    /// An envelope is damaged, of another kind, or from a later release.
    #[error("{} {cause}", path.display())]
    Stored {
        /// The refused file.
        path: PathBuf,
        /// Which of those.
        cause: bitsift_envelope::Error,
    },
}

impl Error {
    /// Reports that the envelope at `path` cannot be opened.
    pub fn stored(path: &Path, cause: bitsift_envelope::Error) -> Self {
        Error::Stored { path: path.to_owned(), cause }
    }

    /// Reports that the file at `path` is damaged.
    pub fn damaged(path: &Path, reason: impl Into<String>) -> Self {
        Error::Damaged { path: path.to_owned(), reason: reason.into() }
    }
}

/// The result of a file operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Adds the file's name to an [`io::Result`].
pub trait PathContext<T> {
    /// On failure, says that `action` could not be done to `path`.
    fn at(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> PathContext<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| match Url::parse(path) {
            None => Error::System { action, path: path.to_owned(), cause },
            // Whatever knows no URLs has looked for this one on the disk.
            Some(url) if cause.kind() == io::ErrorKind::NotFound => {
                Error::NotLocal(url.to_string())
            }
            Some(url) => Error::System { action, path: url.to_string().into(), cause },
        })
    }
}

/// Why a table's column could not be read.
pub type ColumnError = Box<dyn std::error::Error + Send + Sync>;
