/// Why a structure cannot be read, built or changed. Ids are quoted, and cut short.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Saved bytes are damaged, of another kind, or from a later release.
    #[error(transparent)]
    Stored(#[from] bitsift_envelope::Error),
    /// A search asks for more than [`MOST_EDITS`](crate::MOST_EDITS).
    #[error("a search allows at most {} edits", crate::MOST_EDITS)]
    TooManyEdits,
    /// A weight, or a sum of weights, is not from 0 to [`HEAVIEST`](crate::HEAVIEST).
    #[error("a word's weights must each be at least 0, and add up to at most 2^53")]
    Weight,
    /// A text is no address, CIDR or range; this says why.
    #[error("{0}")]
    Network(&'static str),
    /// An id is given twice.
    #[error("the id {0} is there twice")]
    RepeatedId(String),
    /// An id is not in the hierarchy.
    #[error("there is no id {0}")]
    NoSuchId(String),
    /// A node's parent is not in the hierarchy.
    #[error("{id} has the parent {parent}, which is no id")]
    MissingParent {
        /// The node.
        id: String,
        /// Its parent.
        parent: String,
    },
    /// These nodes are, or would be, their own ancestors.
    #[error("a cycle is no tree: {0}")]
    Cycle(String),
    /// An encoding would be past its limit.
    #[error(
        "the tree is too deep for this encoding, which would have {size} {unit}; the limit is {limit}, and a nested set has none"
    )]
    TooLarge {
        /// What it would have.
        size: u64,
        /// What it may have.
        limit: u64,
        /// Of both.
        unit: &'static str,
    },
}

/// The result of reading, building or changing a structure.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) const MALFORMED: Error =
    Error::Stored(bitsift_envelope::Error::Damaged("it is malformed"));
