//! The least and the greatest of some keys.

use bitsift_store::{Coding, Table};
use bitsift_value::Result;

/// A range of keys, which is empty if its ends are the wrong way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub least: i64,
    pub greatest: i64,
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds { least: i64::MAX, greatest: i64::MIN };

    /// Those of a stored column, if its keys fit 64 bits and equal values have equal keys.
    pub fn of_column(table: &Table, column: usize) -> Result<Option<Bounds>> {
        let (data_type, mut all) = (table.field(column).data_type, Bounds::EMPTY);
        if data_type.has_bytes() || data_type.has_equal_keys() {
            return Ok(None);
        }
        for segment in table.segments.iter() {
            let reader = segment.column(column)?;
            if reader.nulls() == u64::from(segment.rows()) {
                continue;
            }
            let ends = [reader.key(0)?, reader.key(reader.header.max_code)?].map(i64::try_from);
            let (Coding::Offset { .. }, [Ok(least), Ok(greatest)]) = (reader.header.coding, ends)
            else {
                return Ok(None);
            };
            all = all.with(Bounds { least, greatest });
        }
        Ok(Some(all))
    }

    /// The least that hold both.
    pub fn with(self, other: Bounds) -> Bounds {
        Bounds { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// How many keys they hold, or nearly 2^64.
    pub fn len(self) -> u64 {
        match self.least <= self.greatest {
            true => self.greatest.abs_diff(self.least).saturating_add(1),
            false => 0,
        }
    }
}
