/// Why a structure could not be made, changed or read.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The error asked for is no probability.
    #[error("the error must be between 0 and 1, and {0} is not")]
    Rate(f64),
    /// The error asked for is lower than this structure can promise at its size.
    #[error("an error of {0:e} is lower than this structure can promise at its capacity")]
    TooExact(f64),
    /// A size is out of range; the text says what the range is.
    #[error("{0}")]
    Size(&'static str),
    /// The memory was refused.
    #[error("the structure needs more memory than can be had, at this error and capacity")]
    Memory,
    /// The two structures differ in size, layout or hash.
    #[error("only structures of the same size, layout and hash can be merged")]
    Unlike,
    /// A key that is already there cannot be stored once more.
    #[error("another copy of a repeated key cannot be stored")]
    TooManyCopies,
    /// It never changes, or needs the keys themselves.
    #[error("keys cannot be added to this structure by their hashes")]
    TakesNoHashes,
    /// Stored bytes cannot be used.
    #[error("the structure {0}")]
    Stored(bitsift_envelope::Error),
}

/// The result of making, changing or reading a structure.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) const MALFORMED: Error =
    Error::Stored(bitsift_envelope::Error::Damaged("it is malformed"));

pub(crate) fn check_rate(error: f64) -> Result<()> {
    if error > 0.0 && error < 1.0 { Ok(()) } else { Err(Error::Rate(error)) }
}

/// Below this error, keys with equal 64-bit hashes would be a noticeable part of it.
pub(crate) fn lowest_rate(capacity: u64) -> f64 {
    capacity as f64 / 2f64.powi(56)
}

pub(crate) fn check_filter_rate(capacity: u64, error: f64) -> Result<()> {
    check_rate(error)?;
    if error < lowest_rate(capacity) { Err(Error::TooExact(error)) } else { Ok(()) }
}
