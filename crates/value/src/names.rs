//! Column names, which match in any letter case.

use std::collections::HashMap;

use super::Field;
use crate::excerpt;

/// The form in which names are compared without regard to letter case.
pub fn fold_case(name: &str) -> String {
    name.to_lowercase()
}

/// The column with exactly this name, or else the first that differs only in letter case.
pub fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name == name).or_else(|| {
        let folded = fold_case(name);
        fields.iter().position(|field| fold_case(&field.name) == folded)
    })
}

/// The message for a name that [`find_field`] did not find, with the nearest one that exists.
pub fn no_such_column(fields: &[Field], name: &str) -> String {
    let shown = excerpt(name);
    match nearest_name(fields, name) {
        Some(nearest) => format!("there is no column \"{shown}\"; did you mean \"{nearest}\"?"),
        None => format!("there is no column \"{shown}\""),
    }
}

/// The name among `fields` that is most like `name`, as a message shows it.
pub fn nearest_name(fields: &[Field], name: &str) -> Option<String> {
    let folded = fold_case(&excerpt(name));
    let likeness = |field: &Field| {
        let other = fold_case(&excerpt(&field.name));
        strsim::normalized_damerau_levenshtein(&folded, &other)
            + strsim::jaro_winkler(&folded, &other)
    };
    let nearest = fields.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|it| excerpt(&it.name))
}

/// Makes names distinct in any letter case: a repeat gains `_1`, `_2` and so on, and an empty name
/// becomes `column` and its position from 0. A name that is already distinct never changes.
///
/// ```
/// assert_eq!(bitsift_value::unique_names(&["a", "A", "", "a_1"]), ["a", "A_2", "column2", "a_1"]);
/// ```
pub fn unique_names(names: &[impl AsRef<str>]) -> Vec<String> {
    let mut owners = HashMap::new();
    for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.as_ref().is_empty()) {
        owners.entry(fold_case(name.as_ref())).or_insert(at);
    }
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let unique = |(at, name): (usize, &str)| {
        let stem = if name.is_empty() { format!("column{at}") } else { name.to_owned() };
        let mut name = stem.clone();
        while *owners.entry(fold_case(&name)).or_insert(at) != at {
            let count = repeats.entry(fold_case(&stem)).or_default();
            *count += 1;
            name = format!("{stem}_{count}");
        }
        name
    };
    names.iter().map(AsRef::as_ref).enumerate().map(unique).collect()
}
