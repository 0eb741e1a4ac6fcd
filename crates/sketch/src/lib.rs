//! Filters and sketches: small structures that answer approximately, within a stated error.
//!
//! | Question | Types |
//! |---|---|
//! | Is it in there? | the [`filter`]s, which never miss a key that was added |
//! | How many distinct keys? | [`HyperLogLog`] |
//! | How often did this key occur? | [`CountMin`] |
//! | Which keys are most frequent? | [`TopK`], and [`HeavyKeeper`] as Redis has it |
//!
//! ```
//! use bitsift_sketch::filter::{Bloom, Insert, Membership};
//! use bitsift_sketch::Save;
//!
//! let mut seen = Bloom::new(1_000, 0.01)?;
//! seen.insert(b"alice")?;
//!
//! // The bytes have a version and a checksum. A filter answers from them in place.
//! let bytes = seen.to_bytes();
//! let stored = Bloom::open(&bytes)?;
//! assert!(stored.contains(b"alice") && !stored.contains(b"bob"));
//! # Ok::<(), bitsift_sketch::Error>(())
//! ```
//!
//! A key is bytes, and its [`hash`] never changes, so what one process, version or CPU saves, any
//! other can read. Memory that is refused is an error, not an abort.

mod any;
mod buffer;
mod count_min;
mod error;
pub mod filter;
mod hash;
mod heavy_keeper;
mod hll;
mod stored;
mod top_k;

pub use any::Sketch;
pub use buffer::Buffer;
pub use count_min::CountMin;
pub use error::{Error, Result};
pub use hash::{hash, murmur32, murmur64, parquet_hash, redis_hash};
pub use heavy_keeper::HeavyKeeper;
pub use hll::HyperLogLog;
pub use stored::Save;
pub use top_k::{Leader, TopK};

/// A structure that can take in another, as if it had been given the other's keys.
pub trait Merge<Other = Self> {
    /// Changes nothing if the two are not alike.
    fn merge(&mut self, other: &Other) -> Result<()>;
}
