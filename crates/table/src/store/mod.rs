//! An index on disk: a manifest that names immutable, checksummed segment files.

mod draft;
mod manifest;
mod pages;
mod segment;

pub(crate) use draft::{Draft, is_index};
pub(crate) use manifest::{FORMAT, MANIFEST_FILE, Manifest, SegmentEntry};
pub(crate) use pages::{Blob, Region, Span, bytes_read_by_this_thread};
pub(crate) use segment::{MAX_SEGMENT_ROWS, ROWID, Segment};
