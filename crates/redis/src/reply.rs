use std::borrow::Cow;

/// A command's answer, before it is written in RESP2 or RESP3.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// No value.
    Nil,
    /// A simple string.
    Status(&'static str),
    /// An integer in RESP2.
    Bool(bool),
    /// Its decimal text, if it is too large for the protocol.
    Count(u64),
    /// Such as -1.
    Integer(i64),
    /// A bulk string in RESP2.
    Double(f64),
    /// A bulk string.
    Bytes(Vec<u8>),
    /// An array.
    Array(Vec<Reply>),
    /// An array of counts.
    Counts(Vec<u64>),
    /// A flat array in RESP2.
    Map(Vec<(&'static str, Reply)>),
    /// The first in RESP2, and the second in RESP3.
    ByProtocol(Box<[Reply; 2]>),
    /// An error, which may also be an element of an array.
    Error(Error),
}

impl Reply {
    /// Success, with nothing to tell.
    pub const OK: Reply = Reply::Status("OK");

    pub(crate) fn bools(answers: impl IntoIterator<Item = bool>) -> Reply {
        Reply::Array(answers.into_iter().map(Reply::Bool).collect())
    }

    pub(crate) fn text(text: impl Into<String>) -> Reply {
        Reply::Bytes(text.into().into_bytes())
    }
}

/// The whole text of an error reply. It never holds a client's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub Cow<'static, str>);

/// A reply, or the error that is sent in its place.
pub type Result<T = Reply> = std::result::Result<T, Error>;

pub(crate) const fn error(text: &'static str) -> Error {
    Error(Cow::Borrowed(text))
}

pub(crate) const WRONG_TYPE: Error =
    error("WRONGTYPE Operation against a key holding the wrong kind of value");
pub(crate) const NOT_FOUND: Error = error("ERR not found");
pub(crate) const EXISTS: Error = error("ERR item exists");
pub(crate) const SYNTAX: Error = error("ERR syntax error");
pub(crate) const BAD_DATA: Error = error("ERR received bad data");

impl From<String> for Error {
    fn from(text: String) -> Error {
        Error(text.into())
    }
}

impl From<bitsift_sketch::Error> for Error {
    fn from(cause: bitsift_sketch::Error) -> Error {
        format!("ERR {cause}").into()
    }
}

impl From<bitsift_envelope::Error> for Error {
    fn from(cause: bitsift_envelope::Error) -> Error {
        format!("ERR the value {cause}").into()
    }
}

impl From<bitsift_tree::Error> for Error {
    fn from(cause: bitsift_tree::Error) -> Error {
        format!("ERR the value {cause}").into()
    }
}
