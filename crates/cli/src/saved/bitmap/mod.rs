//! Exact sets of unsigned integers or IPv4 addresses.

mod file;
mod keys;

pub use file::{Opened, write};
pub use keys::{KeyKind, for_each_wave};
