//! SQL over bitmap-indexed tables. Programs use it through `bitsift-table`.
//!
//! A statement goes through four stages, each a folder here: `sql` parses its text, `bind` resolves
//! names and types into a `plan`, `rewrite` makes that plan cheap, and `exec` runs it. Where an
//! operator stands directly on a table, `leaf` answers it with bit operations.

mod addresses;
mod aggregate;
mod answer;
mod bind;
mod bounds;
mod catalog;
mod change;
mod clock;
mod cutoff;
mod exec;
mod explain;
mod export;
mod expr;
mod identity;
mod key_table;
mod keys;
mod leaf;
mod ordinals;
mod parameter;
mod plan;
mod postgres;
mod rewrite;
mod runtime;
mod selection;
mod sorter;
mod split;
mod sql;
mod stack;
mod statement;

pub use answer::Answer;
pub use bind::function_names;
pub use catalog::{Catalog, CatalogTable, TableName};
pub use change::{Change, Edit};
pub use clock::Clock;
pub use export::{ArrowStream, encode_and_write};
pub use expr::ScalarFunction;
pub use parameter::Parameter;
pub use plan::Query;
pub use postgres::PostgresType;
pub use runtime::{Cancel, Lease, Settings, SharedMemory};
pub use split::Split;
pub use sql::{Script, check_all_used, is_change, pieces, quote_name, statements};
pub use statement::{CopyTo, Description, Effect, Statement, describe, prepare, prepare_count};
