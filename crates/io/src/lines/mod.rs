//! Inputs as lines of bytes, in chunks that threads can take, and the keys in those lines.
//!
//! ```
//! use bitsift_io::lines::{KeyRule, LineFormat, LineReader};
//!
//! let folder = tempfile::tempdir()?;
//! let log = folder.path().join("access.log");
//! std::fs::write(&log, "GET /a\r\nPUT   /b")?;
//!
//! let rule = KeyRule::field(2, None);
//! let (mut reader, mut keys) = (LineReader::open(&[log], LineFormat::default()), Vec::new());
//! while let Some(wave) = reader.next_wave()? {
//!     let lines = wave.iter().flat_map(|chunk| chunk.lines());
//!     keys.extend(lines.filter_map(|line| rule.key(line)).map(<[u8]>::to_vec));
//! }
//! assert_eq!(keys, [b"/a", b"/b"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod chunk;
mod column;
mod key;
mod members;
mod notation;
pub mod numeric;
mod quoting;
mod reader;
mod source;
mod stored;
mod utf16;
mod zipped;

pub use crate::error::ColumnError;
pub use address::logged_address;
pub use chunk::{Chunk, Lines};
pub use column::KeyColumn;
pub use key::{KeyRule, excerpt};
pub use notation::check_comparable;
pub use reader::{LineFormat, LineReader, ReadLimits};
