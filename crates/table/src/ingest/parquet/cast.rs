//! `--type` on a column that has a type already: its values are printed and read back, so the
//! result is that of a CSV file with the same values.

use std::path::Path;

use super::convert::spelled;
use crate::data::Column;
use crate::error::excerpt;
use crate::spelling::{Moment, Number, is_null_marker, parse_boolean};
use crate::{DataType, DateOrder, DecimalMark, Error, Field, Result, Value};

/// Gives `column`, which starts after `rows_before` rows of the file at `path`, the type of `field`.
pub(super) fn cast(column: Column, field: &Field, path: &Path, rows_before: u64) -> Result<Column> {
    let target = field.data_type;
    if column.data_type == target {
        return Ok(column);
    }
    let values = (0..column.len()).map(|row| {
        (!column.is_null(row)).then(|| Value::of_cell(column.cell(row), column.data_type))
    });
    if target == DataType::Text {
        return Ok(spelled(values, Value::write));
    }
    let (mut cast, mut printed) = (Column::new(target, column.len()), String::new());
    for (row, value) in (rows_before + 1..).zip(values) {
        printed.clear();
        value.unwrap_or(Value::Null).write(&mut printed);
        let text = printed.trim_ascii().as_bytes();
        if text.is_empty() || is_null_marker(text) {
            cast.push_null();
            continue;
        }
        let key = match target {
            DataType::Boolean => parse_boolean(text, true).map(i128::from),
            _ if target.is_number() => {
                Number::parse(text, DecimalMark::Point).and_then(|it| it.key(target))
            }
            _ => Moment::parse(text)
                .filter(|it| !it.ambiguous)
                .and_then(|it| it.key(target, DateOrder::DayFirst)),
        };
        cast.push_key(key.ok_or_else(|| {
            let (name, text) = (excerpt(&field.name), excerpt(&printed));
            Error::input(path, format!(
                "\"{text}\" in row {row} of column {name} does not fit the type {target}; choose another --type"
            ))
        })?);
    }
    Ok(cast)
}
