use bitsift_bitmap::BLOCK_BITS;
use bitsift_bitmap::kernel::MOST_TESTED_BITS;
use bitsift_value::DataType;
use serde::{Deserialize, Serialize};

use super::bitmaps::Bitmaps;
use super::bloom::Blooms;
use super::counts::ALWAYS_COUNTED;
use super::lengths::Lengths;
use super::tags::Tags;
use super::trigrams::Trigrams;
use super::{Bin, Coding, Layout, packed};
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
    /// A bitmap for each bit of the codes. A NULL row is in none. Packed codes may stand for them.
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
    /// What the dictionary is compressed with. See [`symbols`](super::symbols).
    pub symbols: Option<Span>,
    pub trigrams: Option<Trigrams>,
    pub lengths: Option<Lengths>,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Option<Header> {
        // One of version 1 ends before the last three fields, and a zero says that one is absent.
        postcard::from_bytes(&[bytes, &[0; 3]].concat()).ok()
    }

    /// Whether its parts agree. Readers hold stored codes to `max_code`, and then index by them.
    pub(super) fn is_sound(&self, rows: u32, data_type: DataType) -> bool {
        let most_packed =
            if self.slices.bytes() > 0 { packed::MOST_BITS } else { MOST_TESTED_BITS as u32 };
        let has_values = self.max_code > 0 || self.zones.iter().any(|zone| zone.present > 0);
        let suits_coding = match self.coding {
            Coding::Text(dictionary) => {
                data_type.has_bytes() && (self.max_code < dictionary.texts || !has_values)
            }
            _ => !data_type.has_bytes(),
        };
        self.coding.is_sound()
            && suits_coding
            && (self.counts.is_none() || self.max_code < rows.max(ALWAYS_COUNTED as u32).into())
            && (self.packed.is_none() || (1..1 << most_packed).contains(&self.max_code))
            && self.zones.len() == (rows as usize).div_ceil(BLOCK_BITS)
            && self.zones.iter().all(|zone| zone.min <= zone.max && zone.max <= self.max_code)
    }

    /// The size of all that it names.
    pub fn bytes(&self) -> u64 {
        let bitmaps = [self.present, self.slices, self.bin_bitmaps].map(|it| it.bytes());
        let spans = [self.packed, self.counts, self.symbols].map(|it| it.map_or(0, |it| it.length));
        let others = [
            self.coding.bytes(),
            self.blooms.map_or(0, |it| it.bytes()),
            self.tags.map_or(0, |it| it.bytes()),
            self.lengths.map_or(0, |it| it.bytes()),
            self.trigrams.map_or(0, |it| it.bytes()),
        ];
        bitmaps.into_iter().chain(spans).chain(others).fold(0, u64::saturating_add)
    }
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

#[cfg(test)]
mod tests {
    use super::super::dictionary::Dictionary;
    use super::*;

    #[test]
    fn a_text_column_has_a_text_for_each_code() {
        let is_sound = |max_code, texts, present| {
            let mut dictionary = Dictionary::default();
            dictionary.texts = texts;
            let (coding, zones) =
                (Coding::Text(dictionary), vec![Zone { present, ..Zone::default() }]);
            Header { coding, max_code, zones, ..Header::default() }.is_sound(9, DataType::Text)
        };
        assert!(is_sound(3, 4, 9) && is_sound(0, 0, 0));
        assert!(!is_sound(4, 4, 9) && !is_sound(1, 0, 0) && !is_sound(0, 0, 9));
    }
}
