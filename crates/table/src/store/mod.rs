//! An index on disk: a manifest that names immutable, checksummed segment files.

mod access;
mod deleted;
mod draft;
mod manifest;
mod new_files;
mod pages;
mod revision;
mod segment;

pub use access::readers_of;
pub(crate) use draft::{Draft, is_index};
pub(crate) use manifest::{FORMAT, MANIFEST_FILE, Manifest, SegmentEntry};
pub(crate) use new_files::NewFiles;
pub(crate) use pages::{Blob, Region, Span, bytes_read_by_this_thread};
pub(crate) use revision::Revision;
pub(crate) use segment::{MAX_SEGMENT_ROWS, ROWID, Segment};
