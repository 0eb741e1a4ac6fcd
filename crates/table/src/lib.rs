#![doc = include_str!("../README.md")]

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
pub use distributed::{SharedQuery, Worker};
pub use index::Index;
pub use info::{ColumnInfo, Info};
pub use output::{FileFormat, print_row};
pub use {arrow_array, arrow_schema};
