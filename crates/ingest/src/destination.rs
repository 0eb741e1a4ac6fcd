//! Gives a file's columns the table's types and places. Nothing is rounded unless the user asks for
//! a float.

use std::path::Path;

use bitsift_io::Term;
use bitsift_value::spelling::{DateOrder, DecimalMark, Moment, Number, is_missing, parse_boolean};
use bitsift_value::{
    Cell, Column, DataType, Error, Field, Result, Strings, Value, excerpt, float_key, float_of_key,
    sort_key,
};

use super::sparse::{Piece, SparseBatch};
use super::tags;

/// A column of the table.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Target {
    pub field: Field,
    /// Whether the user chose its type.
    pub is_chosen: bool,
    /// Whether anything but NULLs has shown its type.
    pub is_typed: bool,
    /// What splits a text into tags, if it is a list.
    pub separator: Option<String>,
}

pub(super) struct Destination<'a> {
    pub path: &'a Path,
    pub targets: &'a [Target],
    /// Where each of the file's columns goes, and then each of `constants`.
    pub places: &'a [usize],
    /// Columns of one row, whose values all rows of the file have.
    pub constants: Vec<Column>,
}

impl Destination<'_> {
    /// The table's type for the file's column `at`.
    pub fn data_type(&self, at: usize) -> DataType {
        self.targets[self.places[at]].field.data_type
    }

    /// Converts the file's column `at`, whose first row has so many before it if that is known.
    pub fn conform(
        &self,
        at: usize,
        mut column: Column,
        rows_before: Option<u64>,
    ) -> Result<Column> {
        let target = &self.targets[self.places[at]];
        let wanted = target.field.data_type;
        if wanted.element().is_some() && column.data_type.element().is_none() {
            column = tags::split(&column, target.separator.as_deref());
        }
        if column.data_type == wanted {
            return Ok(column);
        }
        let (mut converted, mut spare) = (Column::new(wanted, column.len()), Strings::default());
        for (row, cell) in (1..).zip(column.cells()) {
            spare.clear();
            converted.push(convert(cell, column.data_type, wanted, target.is_chosen, &mut spare).ok_or_else(|| {
                let (name, text) = (excerpt(&target.field.name), excerpt(&Value::of_cell(cell, column.data_type).to_string()));
                let row = rows_before.map_or(String::new(), |before| format!("row {} of ", before + row));
                Error::input(self.path, format!(
                    "\"{text}\" in {row}column {name} does not fit the type {wanted}; {} chooses that of a new index", Term::Types
                ))
            })?);
        }
        Ok(converted)
    }

    /// Converts all the columns of some rows.
    pub fn conform_all(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        columns.into_iter().enumerate().map(|(at, column)| self.conform(at, column, None)).collect()
    }

    /// Rows of the table, from converted pieces of the file's columns, each after its `at`.
    pub fn arrange(&self, own: impl Iterator<Item = (usize, Piece)>, rows: usize) -> SparseBatch {
        let repeated = |it: &Column| Column::repeated(it.data_type, it.cell(0), rows).into();
        let constants =
            (self.places.len() - self.constants.len()..).zip(self.constants.iter().map(repeated));
        let pieces = own.chain(constants).map(|(at, piece)| (self.places[at], piece));
        SparseBatch { rows, pieces: pieces.collect() }
    }
}

/// A value is printed and read back, so the result is that of a CSV file with the same values.
fn convert<'a>(
    cell: Cell<'a>,
    from: DataType,
    to: DataType,
    is_chosen: bool,
    spare: &'a mut Strings,
) -> Option<Cell<'a>> {
    let holds = |key| to.scale().is_none() || to.key_range().contains(&key);
    if cell == Cell::Null || from.shares_keys_with(to) && holds(cell.key()) {
        return Some(cell);
    } else if let Some((from, to)) = from.element().zip(to.element()) {
        spare.push_with(|list| {
            sort_key::split(cell.bytes()).try_for_each(|mut element| {
                let (mut text, mut spare) = Default::default();
                let element = sort_key::read(&mut element, &mut text);
                convert(element, from, to, is_chosen, &mut spare)
                    .map(|it| sort_key::write_element(it, list))
            })
        })?;
        return Some(Cell::Text(spare.get(0)));
    }
    let printed = Value::of_cell(cell, from).to_string();
    let text = printed.trim_ascii().as_bytes();
    Some(Cell::Key(match to {
        DataType::Text => {
            let id = spare.push(printed.as_bytes());
            return Some(Cell::Text(spare.get(id)));
        }
        _ if text.is_empty() || is_missing(text) => return Some(Cell::Null),
        DataType::Double if from == DataType::Real => float_key(float_of_key(cell.key())),
        DataType::Boolean => parse_boolean(text, is_chosen)?.into(),
        _ if to.is_number() => {
            let number = Number::parse(text, DecimalMark::Point)?;
            let is_lost =
                !is_chosen && (number.is_code || to.is_float() && number.is_too_precise());
            number.key(to).filter(|_| !is_lost)?
        }
        _ if from == DataType::Date && to.is_timestamp() => {
            cell.key() * i128::from(bitsift_value::NANOS_PER_DAY)
        }
        _ => {
            let moment = Moment::parse(text).or(Moment::parse_compact(text).filter(|_| is_chosen));
            moment.filter(|it| !it.ambiguous)?.key(to, DateOrder::DayFirst)?
        }
    }))
}
