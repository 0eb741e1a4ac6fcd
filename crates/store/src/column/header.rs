use serde::{Deserialize, Serialize};

use super::bitmaps::Bitmaps;
use super::bloom::Blooms;
use super::tags::Tags;
use super::{Bin, Coding, Layout};
use crate::Span;

/// What is parsed when a column is first used; all else is read in place.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub coding: Coding,
    pub max_code: u64,
    /// One for each block.
    pub zones: Vec<Zone>,
    /// One bitmap, of the rows that are not NULL. It leaves out the blocks that have no NULL.
    pub present: Bitmaps,
    /// A bitmap for each bit of the codes. A NULL row is in none.
    pub slices: Bitmaps,
    /// See [`packed`](super::packed).
    pub packed: Option<Span>,
    pub layout: Layout,
    /// In ascending order; none in the sliced layout.
    pub bins: Vec<Bin>,
    /// A bitmap for each bin: its rows and, in the range layout, those of the bins before it.
    pub bin_bitmaps: Bitmaps,
    pub blooms: Option<Blooms>,
    pub tags: Option<Tags>,
    /// See [`counts`](super::counts).
    pub counts: Option<Span>,
}

/// A summary of the rows of one block that are not NULL.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Zone {
    /// Their number.
    pub present: u32,
    /// Their lowest code.
    pub min: u64,
    /// Their highest code.
    pub max: u64,
    /// The sum of their codes.
    pub total: u128,
}
