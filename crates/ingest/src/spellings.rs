//! Which columns print every value just as its file wrote it. Only those can become text without a
//! change to any value: `1.5` would else turn into `1.50`, and `1,200` into `1200`.

use std::collections::BTreeMap;

use bitsift_value::spelling::{
    DateOrder, DecimalMark, Moment, Number, is_null_marker, parse_boolean,
};
use bitsift_value::{Cell, Column, DataType, Field, fold_case};
use serde::{Deserialize, Serialize};

use crate::Piece;

/// Both are by column, in lower case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spellings {
    /// The type in which a column prints as it was written, if there is one.
    pub as_written: BTreeMap<String, DataType>,
    /// The type that a column had before it became text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub former_types: BTreeMap<String, DataType>,
}

impl Spellings {
    pub fn is_as_written(&self, Field { name, data_type }: &Field) -> bool {
        let prints_alike = |it: &DataType| {
            it == data_type || it.scale().is_some() && it.scale() == data_type.scale()
        };
        self.as_written.get(&fold_case(name)).is_some_and(prints_alike)
    }
}

/// A `piece` of text as the values of its `former` type, and the other texts. Hashed so, rows are
/// still known as those that were taken in under that type.
pub(crate) fn as_formerly(piece: &Piece, former: DataType) -> [Piece; 2] {
    let key = |text: &[u8]| match former {
        DataType::Boolean => parse_boolean(text, false).map(i128::from),
        _ if former.is_number() => Number::parse(text, DecimalMark::Point)?.key(former),
        _ => Moment::parse(text)?.key(former, DateOrder::DayFirst),
    };
    let (mut keys, mut is_typed) = (Column::new(former, piece.values.len()), Vec::new());
    for cell in piece.values.cells() {
        let is_missing = cell.bytes().is_empty() || is_null_marker(cell.bytes());
        let key = if is_missing { None } else { key(cell.bytes()) };
        keys.push(key.map_or(Cell::Null, Cell::Key));
        is_typed.push(is_missing || key.is_some());
    }
    let others = piece.values.clone().with_nulls(is_typed);
    [keys, others].map(|values| Piece { values, rows: piece.rows.clone() })
}
