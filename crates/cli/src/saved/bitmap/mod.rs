//! Exact sets of unsigned integers or IPv4 addresses.

mod collector;
mod file;
mod keys;
mod scattered;

pub use bitsift_io::KeyKind;
pub use collector::Collector;
pub use file::{Opened, write};
pub use keys::for_each_wave;
