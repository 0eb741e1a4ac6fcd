//! Which columns print every value just as its file wrote it. Only those can become text without a
//! change to any value: `1.5` would else turn into `1.50`, and `1,200` into `1200`.

use std::collections::{BTreeMap, HashSet};

use bitsift_value::spelling::{
    DateOrder, DecimalMark, Moment, Number, is_null_marker, parse_boolean,
};
use bitsift_value::{Cell, Column, DataType, Field, Result, fold_case};
use serde::{Deserialize, Serialize};

use crate::survey::Survey;
use crate::text::Evidence;
use crate::{ExistingTable, Piece};

/// Both are by column, in lower case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spellings {
    /// The type in which a column prints as it was written, if there is one.
    as_written: BTreeMap<String, DataType>,
    /// The type that a column had before it became text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub former_types: BTreeMap<String, DataType>,
}

impl Spellings {
    pub fn of(table: &dyn ExistingTable) -> Spellings {
        let (conventions, fields) = (table.conventions(), table.fields());
        conventions.spellings.clone().unwrap_or_else(|| {
            // An index with no record may show that it has seen no delimited text. JSON has one way to
            // write a whole number or a truth.
            let is_strict = conventions.delimiter.is_none() && fields.len() > 1;
            let has_one_way = |it: DataType| it == DataType::Boolean || it.scale() == Some(0);
            let known = fields.iter().filter(|it| is_strict && has_one_way(it.data_type));
            let as_written = known.map(|it| (fold_case(&it.name), it.data_type)).collect();
            Spellings { as_written, ..Spellings::default() }
        })
    }

    pub fn is_as_written(&self, Field { name, data_type }: &Field) -> bool {
        let prints_alike = |it: &DataType| {
            it == data_type || it.scale().is_some() && it.scale() == data_type.scale()
        };
        self.as_written.get(&fold_case(name)).is_some_and(prints_alike)
    }

    /// Takes in the files of `survey`, which are added to `table` if there is one.
    pub fn with_files(self, survey: &Survey, table: Option<&dyn ExistingTable>) -> Result<Self> {
        let mut as_written = BTreeMap::new();
        for (column, field) in survey.fields().iter().enumerate() {
            if field.data_type.has_bytes() {
                continue;
            }
            let is_new = match table.map(|it| (it, it.fields().get(column))) {
                Some((table, Some(old))) => {
                    old.data_type.has_bytes() && table.is_untyped(column)?
                }
                _ => true,
            };
            if is_new || self.is_as_written(field) {
                as_written.insert(fold_case(&field.name), field.data_type);
            }
        }
        let is_respelled = |(name, evidence): &(String, &Evidence)| {
            as_written.get(name).is_some_and(|&own| !prints_as_written(evidence, own))
        };
        let columns = survey.evidence().map(|(name, it)| (fold_case(name), it));
        let respelled: HashSet<String> = columns.filter(is_respelled).map(|it| it.0).collect();
        as_written.retain(|name, _| !respelled.contains(name));
        Ok(Spellings { as_written, ..self })
    }
}

/// Floats and times have too many spellings to be worth following.
fn prints_as_written(evidence: &Evidence, data_type: DataType) -> bool {
    let is_plain = match data_type.scale() {
        Some(scale) => evidence.point.scales == 1 << scale && !evidence.point.negative_zero,
        None => matches!(data_type, DataType::Boolean | DataType::Date) && !evidence.has_time,
    };
    evidence.markers + evidence.placeholders == 0
        && (evidence.values == 0 || is_plain && !evidence.is_respelled)
}

/// Whether a `text` that is a truth, a number or a date is in the form in which those print.
pub(crate) fn is_printed_form(text: &[u8]) -> bool {
    let are_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    if let [year @ .., b'-', m, n, b'-', d, e] = text {
        return year.len() == 4 && are_digits(year) && are_digits(&[*m, *n, *d, *e]);
    }
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let is_negative_zero = size.len() < text.len() && size.iter().all(|it| b"0.".contains(it));
    let is_padded = matches!(size, [b'0', b'0'..=b'9', ..]);
    matches!(text, b"true" | b"false")
        || size.splitn(2, |&it| it == b'.').all(are_digits) && !is_negative_zero && !is_padded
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_prints_is_in_printed_form() {
        for text in ["0", "-7", "10", "0.50", "-0.05", "true", "2025-03-04"] {
            assert!(is_printed_form(text.as_bytes()), "{text}");
        }
        for text in
            ["-0", "-0.0", "+7", "07", ".5", "5.", "1,200", "1.2.3", "1e3", "TRUE", "25-03-04", ""]
        {
            assert!(!is_printed_form(text.as_bytes()), "{text}");
        }
    }
}
