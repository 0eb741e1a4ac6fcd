//! Matches the columns of several files, and of options, to those of the table.

use std::collections::HashMap;

use bitsift_io::Term;
use bitsift_value::{
    DataType, Error, Field, Result, find_field, fold_case, nesting, no_such_column,
};

/// The columns of all files, in the order that they are first seen.
#[derive(Default)]
pub(super) struct Schema {
    /// Typed as text until a reader knows better.
    pub fields: Vec<Field>,
    places: HashMap<String, usize>,
}

impl Schema {
    /// Adds a file's columns by the table's names for them, and returns where in the table each one is.
    pub fn add_file(&mut self, names: &[String]) -> Vec<usize> {
        let place = |name: String| {
            *self.places.entry(fold_case(&name)).or_insert_with(|| {
                self.fields.push(Field { name, data_type: DataType::Text });
                self.fields.len() - 1
            })
        };
        names.iter().cloned().map(place).collect()
    }
}

/// A column of a file, with its type unless it has only NULLs.
pub(super) struct Found {
    pub name: String,
    pub data_type: Option<DataType>,
}

/// The column that an `option` names.
pub fn place_of(fields: &[Field], option: Term, name: &str) -> Result<usize> {
    let missing = || Error::Option(format!("{option}: {}", no_such_column(fields, name)));
    let nested = || fields.iter().position(|it| nesting::is_meant_by(&it.name, name));
    find_field(fields, name).or_else(nested).ok_or_else(missing)
}

/// For each field, what the `option` says of it by name.
pub fn by_column<T: Clone>(
    fields: &[Field],
    option: Term,
    settings: &[(String, T)],
) -> Result<Vec<Option<T>>> {
    let mut found = vec![None; fields.len()];
    let named = if settings.is_empty() { &[] } else { fields };
    let places: HashMap<&str, usize> = named.iter().map(|it| it.name.as_str()).zip(0..).collect();
    for (name, setting) in settings {
        let place = places.get(name.as_str()).copied();
        found[place.map_or_else(|| place_of(fields, option, name), Ok)?] = Some(setting.clone());
    }
    Ok(found)
}
