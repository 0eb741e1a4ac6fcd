//! The names of the columns that hold the fields of objects.
//!
//! A field is an ordinary column, named after its parent, a separator and its key. It is stored only while
//! it agrees with its parent's JSON text in every row. One that no longer does is *retired*: it keeps its
//! place, and its name ends in a separator.

use std::borrow::Cow;

use crate::{DataType, Field, excerpt, fold_case};

/// One of the characters that Unicode keeps for a program's own use. No other name has it.
pub const SEPARATOR: char = '\u{fdd0}';

/// An object with more keys is a map: they are data, and get no columns.
pub const MOST_KEYS: usize = 200;

/// Whether a column is a field, and so not in `SELECT *`.
#[inline]
pub fn is_field(name: &str) -> bool {
    !name.is_ascii() && name.contains(SEPARATOR)
}

/// Whether a field's values are no longer kept up.
pub fn is_retired(name: &str) -> bool {
    name.ends_with(SEPARATOR)
}

/// The column for a `key` of `parent`.
///
/// ```
/// use bitsift_value::nesting::{child, dotted, split};
///
/// let name = child("http", "status");
/// assert_eq!((split(&name), &*dotted(&name)), (Some(("http", "status")), "http.status"));
/// ```
pub fn child(parent: &str, key: &str) -> String {
    format!("{parent}{SEPARATOR}{key}")
}

/// Whether a field with this key can have a column.
pub fn is_storable(key: &str) -> bool {
    !key.is_empty() && !is_field(key)
}

/// What a field is called once it is retired.
pub fn retired(name: &str) -> String {
    child(name, "")
}

/// Tells the user that a field is retired because new values do not fit its `data_type`.
pub fn retirement_notice(name: &str, data_type: DataType) -> String {
    format!(
        "column {} was {data_type}, and cannot hold the new values; it is now read from its JSON text, which is slower",
        excerpt(name)
    )
}

/// A retired field that only says that `parent` has keys without a column.
pub fn marker(parent: &str) -> String {
    retired(&child(parent, ""))
}

/// A field's parent and key, retired or not.
pub fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(SEPARATOR).unwrap_or(name).rsplit_once(SEPARATOR)
}

/// The top-level column that a field is in.
pub fn root(name: &str) -> &str {
    name.split(SEPARATOR).next().unwrap_or(name)
}

/// A name as users write it.
pub fn dotted(name: &str) -> Cow<'_, str> {
    match is_field(name) {
        true => name.strip_suffix(SEPARATOR).unwrap_or(name).replace(SEPARATOR, ".").into(),
        false => name.into(),
    }
}

/// Whether an option that names `written` means the field `name`.
pub fn is_meant_by(name: &str, written: &str) -> bool {
    is_field(name) && fold_case(&dotted(name)) == fold_case(&dotted(written))
}

/// A name from outside, made such that it cannot pass for a field.
pub fn top_level(name: &str) -> String {
    name.replace(SEPARATOR, "\u{fffd}")
}

/// The fields that are directly in `parent` and not retired, each with its position and its key.
pub fn children<'a>(
    columns: &'a [Field],
    parent: &'a str,
) -> impl Iterator<Item = (usize, &'a str)> + Clone {
    columns.iter().enumerate().filter_map(move |(at, Field { name, .. })| {
        let key = name.strip_prefix(parent)?.strip_prefix(SEPARATOR)?;
        is_storable(key).then_some((at, key))
    })
}

/// Whether `parent` is known to have no keys but those of its [`children`].
pub fn is_complete(columns: &[Field], parent: &str) -> bool {
    let is_gap =
        |it: &Field| is_retired(&it.name) && split(&it.name).is_some_and(|it| it.0 == parent);
    children(columns, parent).next().is_some() && !columns.iter().any(is_gap)
}
