//! What the clients of PostgreSQL look for in a database: its system tables, types and functions.

mod functions;
mod objects;
mod rows;
mod settings;
mod spelling;
mod tables;
mod time_patterns;
mod types;

use bitsift_value::DataType;

pub(crate) use self::functions::{function, is_keyword_function, overload};
pub(crate) use self::objects::{Class, OidAlias, Schema, System};
pub(crate) use self::rows::is_of_one_table;
pub(crate) use self::tables::{Rows, SystemTable};
pub use self::types::PostgresType;

fn texts() -> DataType {
    DataType::Text.list().expect("text is no list")
}
