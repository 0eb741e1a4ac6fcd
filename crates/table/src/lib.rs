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
//! Building takes bounded memory whatever the number of rows. A query maps the index and reads only
//! the bitmaps that it needs; only groups, distinct values and sorted rows are held in memory.

mod change;
mod column;
mod data;
mod error;
mod exec;
mod export;
mod expr;
mod index;
mod info;
mod ingest;
mod plan;
mod spelling;
mod sql;
mod store;

pub use change::{Appended, Repeats};
pub use column::Layout;
pub use data::{Batch, DataType, Element, Field, Interval, List, Value, unique_names};
pub use error::{Error, Result};
pub use exec::Answer;
pub use index::Index;
pub use info::{ColumnInfo, Info};
pub use ingest::{Builder, Built, Outline, Progress, ReadOptions, data_files, table_name};
pub use spelling::{DateOrder, DecimalMark};
pub use sql::{Script, files_named, fill_placeholders, is_edit, quote_name};
pub use store::readers_of;
