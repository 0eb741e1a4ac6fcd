//! From data files to segments: readers turn files into batches, and the writer encodes those.

mod builder;
mod csv;
mod destination;
mod json;
mod options;
mod parquet;
mod reading;
mod schema;
mod sources;
mod tags;
mod text;
mod writer;

pub use builder::{Builder, Built, Progress};
pub use options::ReadOptions;
pub use sources::table_name;
pub(crate) use sources::{ending, has_schema};
