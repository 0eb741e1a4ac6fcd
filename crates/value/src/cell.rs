use serde::{Deserialize, Serialize};

use super::{DataType, Interval, float_key, float_of_key};

/// A value without its type. Cells of one type sort as their values do, with NULL first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    /// SQL's NULL.
    Null,
    /// Any value but a text or a list, as a number that sorts as it does.
    Key(i128),
    /// A text, or a list as the [sort keys](super::sort_key) of its elements.
    Text(&'a [u8]),
}

/// A [`Cell`] that owns its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Datum {
    /// SQL's NULL.
    #[default]
    Null,
    /// As [`Cell::Key`].
    Key(i128),
    /// As [`Cell::Text`].
    Text(Vec<u8>),
}

impl Datum {
    /// The same value, borrowed.
    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Datum::Null => Cell::Null,
            Datum::Key(key) => Cell::Key(*key),
            Datum::Text(text) => Cell::Text(text),
        }
    }
}

impl From<Cell<'_>> for Datum {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Datum::Null,
            Cell::Key(key) => Datum::Key(key),
            Cell::Text(text) => Datum::Text(text.to_vec()),
        }
    }
}

impl<'a> Cell<'a> {
    /// Its key, where it is known to have one.
    #[inline]
    pub fn key(self) -> i128 {
        if let Cell::Key(key) = self { key } else { 0 }
    }

    /// Its value, where it is known to be a float.
    #[inline]
    pub fn float(self) -> f64 {
        float_of_key(self.key())
    }

    /// Its bytes, where it is known to be a text or a list.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        if let Cell::Text(bytes) = self { bytes } else { &[] }
    }

    /// Its value, where it is known to be a text.
    #[inline]
    pub fn text(self) -> &'a str {
        // Text is checked on its way into an index, and checksummed there.
        simdutf8::basic::from_utf8(self.bytes()).unwrap_or("\u{fffd}")
    }

    /// The one cell for all that SQL holds equal to this one: 0.0 for -0.0.
    #[inline]
    pub fn canonical(self, data_type: DataType) -> Self {
        match (self, data_type) {
            (Cell::Key(key), DataType::Interval) => Cell::Key(Interval::canonical_key(key)),
            _ if data_type.is_float() && self == Cell::Key(float_key(-0.0)) => Cell::Key(0),
            _ => self,
        }
    }
}
