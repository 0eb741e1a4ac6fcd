/// Why bytes are not the bitmap that they were read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// They do not start as the format does.
    #[error("it does not start as a Roaring bitmap does")]
    Signature,
    /// They end too soon.
    #[error("it is cut short")]
    Truncated,
    /// They go on after the bitmap's end.
    #[error("it has bytes after its end")]
    Trailing,
    /// Keys, members or runs repeat, touch or descend.
    #[error("its members are out of order")]
    Order,
    /// A stored count or offset is not the true one.
    #[error("a stored count or offset is wrong")]
    Count,
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, error)
    }
}
