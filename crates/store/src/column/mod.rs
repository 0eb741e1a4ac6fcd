//! One column of one segment.
//!
//! Its values map to unsigned *codes* that keep their order ([`coding`]). The codes are stored
//! bit-sliced, packed row by row, or both, and a [`Layout`] may add bitmaps that answer conditions from
//! fewer bytes.

mod bitmaps;
mod bloom;
mod coding;
mod counts;
mod decode;
mod dictionary;
mod encode;
mod header;
mod layout;
mod lengths;
mod packed;
mod reader;
mod row_numbers;
mod search;
mod symbols;
mod tags;
mod text_ranks;
mod trigrams;
mod visit;
mod widen;

pub use coding::Coding;
pub use encode::{EncodedColumn, encode, ranks};
pub use header::Zone;
pub use layout::Bin;
pub use layout::Layout;
pub use reader::{Codes, ColumnReader, Decoder};
pub use tags::TagReader;
pub use trigrams::TrigramReader;
