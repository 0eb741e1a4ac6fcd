//! An index on disk: a manifest that names immutable, checksummed segment files.

mod access;
mod column;
mod deleted;
mod derived;
mod draft;
mod manifest;
mod new_files;
mod packed;
mod pages;
mod revision;
mod segment;
mod snapshot;
mod stamp;
mod table;

pub use access::files_of_index;
pub use column::{
    Bin, Codes, Coding, ColumnReader, Decoder, EncodedColumn, Layout, TagReader, TrigramReader,
    Zone, encode, ranks,
};
pub use derived::Derived;
pub use draft::{Draft, is_index};
pub use manifest::{FORMAT, MANIFEST_FILE, Manifest, Metadata, SegmentEntry};
pub use new_files::NewFiles;
pub use pages::bytes_read_by_this_thread;
use pages::{Blob, Region, Span};
pub use revision::Revision;
pub use segment::{MAX_SEGMENT_ROWS, Segment};
pub use snapshot::Snapshot;
pub use stamp::Stamp;
pub use table::Table;
