//! From data files to segments: readers turn files into batches, and the writer encodes those.

mod builder;
mod csv;
mod options;
mod parquet;
mod schema;
mod writer;

pub use builder::{Builder, Built, Progress, table_name};
pub use options::ReadOptions;
