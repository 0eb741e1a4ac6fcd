use std::io;
use std::path::PathBuf;

use bitsift_io::Term;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input could not be read, or has a line over the limit.
    #[error(transparent)]
    Input(#[from] bitsift_io::Error),
    /// The output could not be written.
    #[error("cannot write the output")]
    Output(#[source] io::Error),
    /// A temporary file could not be made, written or read.
    #[error("cannot use a temporary file in {}: {cause}; give {} a folder that exists and has room", directory.display(), Term::Temporary)]
    Temporary {
        /// Where it was to be.
        directory: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
    /// The system refused memory that the budget allows.
    #[error("the system refused memory ({0}); pass a lower {budget}", budget = Term::Memory)]
    Memory(io::Error),
    /// The budget is below [`LEAST_MEMORY`](crate::LEAST_MEMORY).
    #[error("{} must be at least 64M", Term::Memory)]
    Budget,
    /// `largest` or `smallest` met a key that is no number.
    #[error("{}, line {line}: {key} is not a number", path.display())]
    NotANumber {
        /// The input.
        path: PathBuf,
        /// The line, from 1.
        line: u64,
        /// The start of the key, in quotes.
        key: String,
    },
}

/// The result of a job.
pub type Result<T> = std::result::Result<T, Error>;
