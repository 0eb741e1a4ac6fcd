//! What several targets share.

pub mod segments;
pub mod tables;
