//! Tables in memory: types, values, and batches of rows.
//!
//! Inside the engine every value but text is a *key*: an `i128` that sorts as the value does.

mod batch;
mod names;
mod strings;
mod types;
mod value;

pub use batch::Batch;
pub(crate) use batch::{Cell, Column, Datum, Values};
pub use names::unique_names;
pub(crate) use names::{find_field, fold_case, no_such_column};
pub(crate) use strings::{Interner, Strings};
pub(crate) use types::MAX_PRECISION;
pub use types::{DataType, Field};
pub use value::Value;
pub(crate) use value::{
    ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND, float_key, float_of_key, power_of_ten,
};
