//! Tables in memory: types, values, and batches of rows.
//!
//! Inside the engine every value but a text or a list is a *key*: an `i128` that sorts as the value does.

mod batch;
mod calendar;
mod cell;
mod column;
mod interner;
mod interval;
mod list;
mod names;
pub(crate) mod sort_key;
mod strings;
mod types;
mod value;

pub use batch::Batch;
pub(crate) use calendar::{CYCLE_DAYS, Date, iso_week, weekday};
pub(crate) use cell::{Cell, Datum};
pub(crate) use column::{Column, Values};
pub(crate) use interner::{Interner, Prepared};
pub use interval::Interval;
pub use list::List;
pub use names::unique_names;
pub(crate) use names::{find_field, fold_case, no_such_column};
pub(crate) use strings::Strings;
pub(crate) use types::MAX_PRECISION;
pub use types::{DataType, Element, Field};
pub use value::Value;
pub(crate) use value::{
    ENDLESS_DAYS, ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND, exact_mean, float_key,
    float_of_key, power_of_ten,
};
