use std::path::{Path, PathBuf};

/// Why a table could not be indexed or a query answered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written, or an index is damaged.
    #[error(transparent)]
    File(Box<bitsift_io::Error>),
    /// A data file, or a place given for an index, is not what it has to be.
    #[error("{}{}: {problem}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    Input {
        /// The file.
        path: Box<Path>,
        /// The line, from 1, if one is to blame.
        line: Option<u64>,
        /// The cause, and what to do.
        problem: Box<str>,
    },
    /// An option has a value that cannot be used.
    #[error("{0}")]
    Option(String),
    /// A query is malformed, does not fit the table, or has no answer.
    #[error("{0}")]
    Query(String),
    /// A query uses SQL that bitsift does not have; the text names the construct.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A query needs more than its memory budget, given here in bytes.
    #[error(
        "this query needs more than {} of memory; narrow it, or raise --memory",
        bytesize::ByteSize(*.0)
    )]
    Memory(u64),
    /// The progress callback asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn input(path: impl Into<PathBuf>, problem: impl Into<Box<str>>) -> Self {
        Error::Input { path: path.into().into(), line: None, problem: problem.into() }
    }

    pub(crate) fn at_line(path: &Path, line: u64, problem: impl Into<Box<str>>) -> Self {
        Error::Input { path: path.into(), line: Some(line), problem: problem.into() }
    }
}

impl From<bitsift_io::Error> for Error {
    fn from(error: bitsift_io::Error) -> Self {
        Error::File(Box::new(error))
    }
}

/// The result of indexing or querying.
pub type Result<T> = std::result::Result<T, Error>;

/// Users' text as it may stand in a message: short, on one line, and with no control character.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::new();
    for (at, character) in text.chars().enumerate() {
        if at == LONGEST {
            return shown + "...";
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
