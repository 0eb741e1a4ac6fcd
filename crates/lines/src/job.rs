use std::path::PathBuf;

use bitsift_io::lines::{KeyRule, LineFormat};

/// What to find out about the keys of some inputs. See the [crate](crate) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Each key once, in first-seen order. On several inputs this is their union.
    Uniq {
        /// Whether each key follows its count and a tab.
        counts: bool,
        /// Which keys.
        keep: Keep,
    },
    /// The number of distinct keys, which is in the [`Summary`]. Nothing is written.
    Distinct,
    /// So many of the most frequent keys, each after its count and a tab; ties by their bytes.
    Top(u64),
    /// So many of the keys with the highest values as decimal numbers; ties in input order.
    Largest(u64),
    /// The same for the lowest.
    Smallest(u64),
    /// The keys that every input has, in first-seen order.
    Intersect,
    /// The keys that the first input has and no other, in first-seen order.
    Diff,
}

/// Which keys [`Job::Uniq`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    /// All.
    #[default]
    All,
    /// Those that occur exactly once.
    Once,
    /// Those that occur more than once.
    Repeated,
}

/// How to read the inputs, and what a job may use.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What ends a line, in the inputs and the output.
    pub format: LineFormat,
    /// Which part of a line is its key.
    pub rule: KeyRule,
    /// The most resident memory in bytes, with a few MiB left for the program itself; by default
    /// half of what the machine allows.
    pub memory: Option<u64>,
    /// Where to spill; by default the system's temporary directory. The files have no names.
    pub temporary: Option<PathBuf>,
    /// Any order will do in place of first-seen order, which is faster.
    pub unordered: bool,
}

/// What a job found beside its output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// For [`Job::Distinct`], its answer; otherwise 0.
    pub distinct: u64,
    /// Lines that were skipped for lacking the key's field.
    pub skipped: u64,
    /// Bytes written to temporary files.
    pub spilled: u64,
}
