//! Filters and sketches: small structures that answer approximately, with a stated error.
//!
//! [`filter::BlockedBloom`] answers "is it in there" with no false negative.

mod error;
pub mod filter;
mod hash;

pub use error::Error;
pub use hash::hash;
