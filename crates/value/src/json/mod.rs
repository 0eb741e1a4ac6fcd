//! JSON text, read in place. Values keep their spelling, so no digit is lost on the way to a type.

mod item;
mod scanner;

pub use item::{Item, Kind};
pub use scanner::{DEEPEST, Fault, Scanner};

#[cfg(test)]
mod tests;
