//! From data files to an index: the readers of `bitsift_ingest` feed a writer of segments.

mod arrow;
mod builder;
mod files;
mod parts;
mod result;
mod settings;
mod staged;
mod stored;
mod writer;

pub use builder::{Builder, Built};
pub use files::{data_files, readers_of};
pub use parts::{PartSources, PartTask, Parts};
pub(crate) use settings::BuildSettings;
pub(crate) use stored::Stored;
pub(crate) use writer::Writer;
