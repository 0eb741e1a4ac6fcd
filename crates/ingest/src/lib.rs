//! Reads CSV, JSON Lines and Parquet files, and Arrow's record batches, as one table of typed batches.
//!
//! A first pass, the *survey*, finds the columns and their types. A second pass converts the values
//! and gives them to a [`Sink`]. CSV and JSON usually need only one pass.
//!
//! ```
//! use bitsift_ingest::{Context, ReadOptions, Sink, SparseBatch, load, open_sources};
//! use bitsift_value::{DataType, Field, Result};
//!
//! struct RowCount(usize);
//!
//! impl Sink for RowCount {
//!     fn start(&mut self, _: &[Field]) -> Result<()> {
//!         self.0 = 0;
//!         Ok(())
//!     }
//!
//!     fn push(&mut self, batch: SparseBatch) -> Result<()> {
//!         self.0 += batch.rows;
//!         Ok(())
//!     }
//! }
//!
//! let folder = tempfile::tempdir()?;
//! let csv = folder.path().join("pets.csv");
//! std::fs::write(&csv, "kind,age\ncat,3\ndog,7\n")?;
//! let (sources, mut count) = (open_sources(&[csv], folder.path())?, RowCount(0));
//! let (options, context) = (ReadOptions::default(), Context::new(64 << 20, None));
//! let loaded = load(&sources, options, &context, &mut count, &mut Vec::new())?;
//! assert_eq!((count.0, loaded.fields[1].data_type), (2, DataType::BigInt));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrow;
mod buckets;
mod context;
mod csv;
mod destination;
mod downloads;
mod json;
mod keys;
mod lakehouse;
mod last_row;
mod load;
mod naming;
mod nested_fields;
mod one_column;
mod options;
mod origins;
mod parquet;
mod parts;
mod remarks;
mod repeats;
mod rotation;
mod row_hash;
mod rules;
mod schema;
mod share;
mod signature;
mod sink;
mod sources;
mod sparse;
mod spellings;
mod strays;
mod survey;
mod table_columns;
mod tags;
mod text;
mod trail;
mod unfinished;
mod unpack;

pub use arrow::ArrowRows;
pub use context::{COLUMN_BYTES, Context, Observer, Progress};
pub use downloads::{StampedUrl, list_url, objects_in, open_urls};
pub use json::type_of_json;
pub use load::{ExistingTable, Loaded, Repeats, load, load_more};
pub use one_column::OneColumn;
pub use options::ReadOptions;
pub use origins::{Origin, add_origins, changed_files};
pub use parts::{Plan, Report, Sharing, Task};
pub use rotation::is_rotated;
pub use rules::Conventions;
pub use schema::{by_column, place_of};
pub use sink::Sink;
pub use sources::{
    Source, data_files, ending, has_data_ending, has_schema, open_sources, table_name,
};
pub use sparse::{Piece, SparseBatch};
