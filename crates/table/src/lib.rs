//! A bitmap index over a CSV, JSON Lines or Parquet table that answers SQL with bit operations.
//!
//! ```
//! use bitsift_table::{Builder, Index, Value};
//!
//! let folder = tempfile::tempdir()?;
//! let (csv, sift) = (folder.path().join("pets.csv"), folder.path().join("pets.sift"));
//! std::fs::write(&csv, "kind,age\ncat,3\ndog,7\ncat,11\n")?;
//! Builder::default().build(&[csv], &sift)?;
//!
//! let index = Index::open(&sift)?;
//! assert_eq!(index.count("kind = 'cat' AND age < 10")?, 1);
//! for batch in index.query("SELECT kind, max(age) FROM pets GROUP BY kind ORDER BY kind")? {
//!     assert_eq!(batch?.row(0).collect::<Vec<_>>(), [Value::Text("cat"), Value::Integer(11)]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Database`] joins several indexes and data files.
//!
//! Building takes bounded memory whatever the number of rows. A query maps the index and reads only
//! the bitmaps that it needs; only groups, distinct values and sorted rows are held in memory.

mod build;
mod change;
mod column_keys;
mod database;
mod distributed;
mod index;
mod info;
mod number_keys;
mod output;
mod session;

pub use bitsift_ingest::{ArrowRows, Progress, ReadOptions, Repeats, table_name};
pub use bitsift_query::PostgresType;
pub use bitsift_query::{
    Answer, ArrowStream, Cancel, Clock, Description, Effect, Parameter, ScalarFunction, Script,
    check_all_used, function_names, is_change, pieces, quote_name, statements,
};
pub use bitsift_store::Layout;
pub use bitsift_value::spelling::{DateOrder, DecimalMark};
pub use bitsift_value::{
    Batch, DataType, Diagnostic, Element, Error, Fault, Field, Interval, List, Place, Result,
    Shortage, Value, unique_names,
};
pub use build::{Builder, Built, PartSources, PartTask, Parts, data_files, readers_of};
pub use change::{Appended, Upserted};
pub use column_keys::ColumnKeys;
pub use database::{Database, ReadFiles};
pub use index::Index;
pub use info::{ColumnInfo, Info};
pub use output::{FileFormat, print_row};
pub use {arrow_array, arrow_schema};
