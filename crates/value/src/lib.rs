//! Tables in memory: types, values, and batches of rows.
//!
//! Inside the engine every value but a text or a list is a *key*: an `i128` that sorts as the value does.

mod arrow;
mod batch;
mod calendar;
mod cell;
mod column;
mod error;
mod interner;
mod interval;
pub mod json;
mod list;
mod names;
pub mod nesting;
mod place;
pub mod sort_key;
pub mod spelling;
mod strings;
mod types;
mod value;

pub use batch::Batch;
pub use calendar::{CYCLE_DAYS, Date, iso_week, weekday};
pub use cell::{Cell, Datum};
pub use column::{Column, Values};
pub use error::{Diagnostic, Error, Fault, Result, Shortage, describe_value, excerpt};
pub use interner::{Interner, Prepared};
pub use interval::Interval;
pub use list::List;
pub use names::unique_names;
pub use names::{find_field, fold_case, nearest_name, no_such_column};
pub use place::Place;
pub use strings::{Strings, count_characters};
pub use types::MAX_PRECISION;
pub use types::{DataType, Element, Field};
pub use value::Value;
pub use value::{
    ENDLESS_DAYS, ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND, exact_mean, float_key,
    float_of_key, gcd, power_of_ten,
};
