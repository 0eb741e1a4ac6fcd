//! Exact sets of unsigned integers or IPv4 addresses.

mod file;
mod keys;

pub use bitsift_io::KeyKind;
pub use file::{Opened, write};
pub use keys::for_each_wave;
