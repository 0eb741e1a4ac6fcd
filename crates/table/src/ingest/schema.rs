//! Matches the columns of several files, and of options, to those of the table.

use std::collections::HashMap;

use crate::data::{Cell, Column, find_field, fold_case, no_such_column};
use crate::{Batch, DataType, Error, Field, Result, unique_names};

/// The columns of all files, in the order that they are first seen.
#[derive(Default)]
pub(super) struct Schema {
    /// Typed as text until a reader knows better.
    pub fields: Vec<Field>,
    places: HashMap<String, usize>,
}

impl Schema {
    /// Adds a file's columns, and returns where in the table each one is.
    pub fn add_file(&mut self, names: &[String]) -> Vec<usize> {
        let place = |name: String| {
            *self.places.entry(fold_case(&name)).or_insert_with(|| {
                self.fields.push(Field { name, data_type: DataType::Text });
                self.fields.len() - 1
            })
        };
        unique_names(names).into_iter().map(place).collect()
    }
}

/// A column of a file, with its type unless it has only NULLs.
pub(super) struct Found {
    pub name: String,
    pub data_type: Option<DataType>,
}

/// The column that an `option` names.
pub(super) fn place_of(fields: &[Field], option: &str, name: &str) -> Result<usize> {
    let missing = || Error::Option(format!("{option}: {}", no_such_column(fields, name)));
    find_field(fields, name).ok_or_else(missing)
}

/// For each field, what the `option` says of it by name.
pub(super) fn by_column<T: Clone>(
    fields: &[Field],
    option: &str,
    settings: &[(String, T)],
) -> Result<Vec<Option<T>>> {
    let mut found = vec![None; fields.len()];
    for (name, setting) in settings {
        found[place_of(fields, option, name)?] = Some(setting.clone());
    }
    Ok(found)
}

/// Puts a file's columns in their `places`; the table's other columns are NULL.
pub(super) fn arrange(
    columns: Vec<Column>,
    rows: usize,
    places: &[usize],
    types: impl ExactSizeIterator<Item = DataType>,
) -> Batch {
    let mut arranged = vec![None; types.len()];
    places.iter().zip(columns).for_each(|(&place, column)| arranged[place] = Some(column));
    let nulls = |data_type| Column::repeated(data_type, Cell::Null, rows);
    let columns = arranged
        .into_iter()
        .zip(types)
        .map(|(it, data_type)| it.unwrap_or_else(|| nulls(data_type)));
    Batch { columns: columns.collect(), rows }
}
