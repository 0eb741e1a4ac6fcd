//! Structures for prefixes and trees.
//!
//! | Type | For |
//! |---|---|
//! | [`Radix`] | An ordered map over any bytes, with prefix scans and the longest stored prefix |
//! | [`Words`], [`Dictionary`] | Autocomplete and spelling, in memory and from saved bytes |
//! | [`Networks`] | The longest matching IPv4 or IPv6 prefix |
//! | [`hierarchy`] | Four ways to keep a tree in a table |
//!
//! ```
//! use bitsift_tree::{Dictionary, Query, Words};
//!
//! let mut words = Words::new();
//! for (word, weight) in [("tea", 5.0), ("teal", 9.0), ("coffee", 7.0)] {
//!     words.insert(word.as_bytes(), weight, ());
//! }
//! let saved = words.to_bytes();
//! let found = Dictionary::open(&saved)?.complete(&Query { edits: 1, ..Query::new(b"tia", 10) })?;
//! assert_eq!([&found[0].word[..], &found[1].word[..]], [&b"teal"[..], b"tea"]);
//! # Ok::<(), bitsift_tree::Error>(())
//! ```
//!
//! Nothing here recurses, so keys may be of any length and trees of any depth.

mod error;
pub mod hierarchy;
mod networks;
mod radix;
mod words;

pub use error::{Error, Result};
pub use ipnet::IpNet;
pub use networks::{Networks, parse_networks};
pub use radix::{Entries, Radix};
pub use words::{Completion, Dictionary, HEAVIEST, MOST_EDITS, Query, Words};
