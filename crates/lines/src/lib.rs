//! Exact set jobs on lines: each key once, how many keys, the most frequent, the largest, and the
//! keys that files share. They take any bytes, use all cores, and stay within a memory budget by
//! spilling to temporary files.
//!
//! ```
//! use bitsift_lines::{Job, Options};
//!
//! let folder = tempfile::tempdir()?;
//! let log = folder.path().join("log");
//! std::fs::write(&log, "a\nb\nc\na\nc\nc")?;
//!
//! let mut output = Vec::new();
//! Job::Top(2).run(&[log], &Options::default(), &mut output)?;
//! assert_eq!(output, b"3\tc\n2\ta\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Whole keys are compared, never hashes alone. Work runs on rayon's current thread pool.

mod budget;
mod context;
mod error;
mod extremes;
mod grouping;
mod job;
mod leaders;
mod memory;
mod numbers;
mod plan;
mod runs;
mod sets;
mod sink;
mod start;
mod table;
mod temporary;
#[cfg(test)]
mod tests;

pub use budget::LEAST_MEMORY;
pub use error::{Error, Result};
pub use job::{Job, Keep, Options, Summary};
