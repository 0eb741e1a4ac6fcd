//! From data files to segments: readers turn files into batches, and the writer encodes those.

mod builder;
mod csv;
mod destination;
mod json;
mod lakehouse;
mod naming;
mod options;
mod origins;
mod parquet;
mod parts;
mod reading;
mod row_hash;
mod rules;
mod schema;
mod sources;
mod sparse;
mod survey;
mod table_columns;
mod tags;
mod text;
mod writer;

pub use builder::{Builder, Built, Progress};
pub use options::ReadOptions;
pub(crate) use origins::{Origin, changed_files, remember};
pub use parts::Outline;
pub(crate) use reading::{Taken, read_more};
pub(crate) use rules::Recipe;
pub use sources::{data_files, table_name};
pub(crate) use sources::{ending, has_schema};
pub(crate) use writer::Writer;
