use std::ops::Range;
use std::sync::Arc;

use bitsift_value::{DataType, Field, Result};
use once_cell::race::OnceBox;

use crate::Segment;

/// One version of a stored table. It is cheap to clone, and stays whole whatever writers do.
#[derive(Clone)]
pub struct Table {
    /// Its columns.
    pub fields: Arc<[Field]>,
    /// Its rows, in order.
    pub segments: Arc<[Arc<Segment>]>,
}

impl Table {
    /// A column by its position, or `rowid`.
    #[inline]
    pub fn field(&self, column: usize) -> &Field {
        static ROWID: OnceBox<Field> = OnceBox::new();
        let rowid = || Box::new(Field { name: "rowid".into(), data_type: DataType::BigInt });
        self.fields.get(column).unwrap_or_else(|| ROWID.get_or_init(rowid))
    }

    /// Its number of rows, without the deleted ones.
    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.entry.live_rows())).sum()
    }

    /// The rows of some of its segments, if it has those. The rows keep their `rowid`.
    pub fn with_segments(&self, segments: Range<usize>) -> Option<Table> {
        Some(Table { fields: self.fields.clone(), segments: self.segments.get(segments)?.into() })
    }

    /// Whether a `column` of text has no value that another type would not read as NULL.
    pub fn is_untyped(&self, column: usize, is_null: fn(&[u8]) -> bool) -> Result<bool> {
        self.segments
            .iter()
            .try_fold(true, |all, it| Ok(all && it.column(column)?.has_only_markers(is_null)?))
    }

    /// Whether every stored value of `column` can be read, unchanged, as `wider`.
    pub fn can_widen(&self, column: usize, wider: DataType) -> Result<bool> {
        let own = self.fields[column].data_type;
        self.segments.iter().try_fold(true, |all, it| {
            Ok(all && (own == wider || it.column_as(column, wider)?.is_some()))
        })
    }
}
