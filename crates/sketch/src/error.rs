/// Why a structure could not be made or read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The error rate asked for is no probability.
    #[error("the error rate must be between 0 and 1, and {0} is not")]
    Rate(f64),
    /// The structure would be larger than it can address, or than memory allows.
    #[error("{capacity} keys at an error rate of {error} need more memory than can be had")]
    TooLarge {
        /// The number of keys asked for.
        capacity: u64,
        /// The error rate asked for.
        error: f64,
    },
    /// Stored bytes have a length that no such structure has.
    #[error("{0} bytes are not a whole number of filter buckets")]
    Length(usize),
}
