//! The length of each text of a compressed dictionary, which would otherwise have to be expanded for it.

use bitsift_value::{Column, DataType, Result, count_characters};
use serde::{Deserialize, Serialize};

use super::dictionary::Entry;
use super::{Codes, ColumnReader};
use crate::{Blob, Span};

/// Stands for this length and any greater one.
const LONG: u8 = u8::MAX;

/// Two tables with a byte for each text. If all texts are ASCII, they are one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lengths {
    in_bytes: Span,
    in_characters: Span,
}

impl Lengths {
    pub(super) fn write(entries: &[Entry], blob: &mut Blob) -> Lengths {
        let table = |length: fn(&[u8]) -> usize| -> Vec<u8> {
            entries.iter().map(|it| length(it.text).try_into().unwrap_or(LONG)).collect()
        };
        let (bytes, characters) = (table(<[u8]>::len), table(count_characters));
        let in_bytes = blob.append(&bytes);
        Lengths {
            in_bytes,
            in_characters: if characters == bytes { in_bytes } else { blob.append(&characters) },
        }
    }

    pub fn bytes(&self) -> u64 {
        let tables = if self.in_bytes.offset == self.in_characters.offset { 1 } else { 2 };
        self.in_bytes.length.saturating_mul(tables)
    }
}

impl ColumnReader {
    /// The lengths of the texts of those `codes` that are at `rows`, if the column stores lengths.
    pub fn text_lengths(
        &self,
        codes: &Codes,
        rows: &[u32],
        in_bytes: bool,
    ) -> Result<Option<Column>> {
        let Some(stored) = self.header.lengths else { return Ok(None) };
        let table = if in_bytes { stored.in_bytes } else { stored.in_characters };
        let table = self.region.read(table, 0, table.length)?;
        let mut lengths =
            codes.map(rows, |code| table.get(code as usize).map_or(LONG, |&it| it).into());
        let mut decoder = self.decoder();
        for (length, &row) in lengths.iter_mut().zip(rows).filter(|it| *it.0 == i64::from(LONG)) {
            let text = codes.get(row as usize).map_or(Ok(&[][..]), |code| decoder.text(code))?;
            *length = if in_bytes { text.len() } else { count_characters(text) } as i64;
        }
        Ok(Some(Column::from_keys(DataType::BigInt, lengths, codes.nulls_at(rows))))
    }
}
