//! Each structure against a naive twin. One test program links faster than many.

mod hierarchies;
mod networks;
mod radix;
mod words;
