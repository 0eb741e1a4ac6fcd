//! Which fields of the files' objects the table stores as columns.
//!
//! A stored field agrees with its parent's JSON text in every row. So none is added to an object whose
//! earlier rows may have it unrecorded, and one that the new rows cannot fill is retired. Queries read all
//! others from the text.

use std::collections::{HashMap, HashSet};

use bitsift_value::{DataType, Field, excerpt, fold_case, nesting};

use crate::destination::Destination;
use crate::rules::Rules;

/// The most fields that a table stores. Each costs time for every row, however few have it.
pub(crate) const MOST_FIELDS: usize = 1000;

/// What a file's reader makes of its objects. By default it takes none apart.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Nesting {
    /// For each of its columns, whether `fields` has all that its objects hold.
    pub are_split: Vec<bool>,
    /// And whether it has only arrays.
    pub are_arrays: Vec<bool>,
    /// Each after its parent.
    pub fields: Vec<Nested>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Nested {
    /// The file's column that it is in.
    pub root: usize,
    /// Its name after that column's.
    pub path: String,
    /// Unless it has only NULLs.
    pub data_type: Option<DataType>,
    pub is_split: bool,
    pub is_array: bool,
    /// Whether it has a JSON number that can be spelled in several ways.
    pub has_fractions: bool,
}

/// Where a file's fields go.
pub(crate) struct FieldsOut<'a> {
    /// Those that are stored, by their places in its [`Nesting`]. They are the destination's columns.
    pub kept: &'a [usize],
    pub destination: Destination<'a>,
}

/// What the files have, by the table's names.
#[derive(Default)]
pub(crate) struct Offer {
    /// In the order that they are first seen, with the type that holds the values of all files.
    fields: Vec<(String, Option<DataType>)>,
    places: HashMap<String, usize>,
    /// The columns and fields that may hold objects which some file does not take apart.
    pub opaque: HashSet<String>,
}

/// What becomes of a table's fields.
#[derive(Default)]
pub(crate) struct Choice {
    /// Those that the files fill, old or new.
    pub kept: HashSet<String>,
    /// The table's columns that are retired, by their positions.
    pub retired: Vec<usize>,
    /// The objects that need a [marker](nesting::marker).
    pub incomplete: Vec<String>,
}

impl Offer {
    pub fn add(&mut self, name: String, data_type: Option<DataType>) {
        let new = || self.fields.len();
        let place = *self.places.entry(name.clone()).or_insert_with(new);
        self.fields.extend((place == self.fields.len()).then_some((name, None)));
        self.fields[place].1 = DataType::holding_both(self.fields[place].1, data_type);
    }

    /// For a table that has the `stored` columns, which have these `types` unless they have only NULLs.
    pub fn choose(
        &self,
        stored: &[Field],
        types: &[Option<DataType>],
        rules: &Rules,
        notices: &mut Vec<String>,
    ) -> Choice {
        let retired = self.unfit(stored, types, rules, notices);
        let mut choice = Choice { retired, ..Choice::default() };
        let (mut with_fields, mut with_gaps, mut taken) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        let mut given_up = HashSet::new();
        for (at, Field { name, .. }) in stored.iter().enumerate() {
            let Some((parent, key)) = nesting::split(name) else { continue };
            if key.is_empty() {
                with_gaps.insert(parent);
            } else if nesting::is_retired(name) || choice.retired.binary_search(&at).is_ok() {
                given_up.insert(nesting::child(parent, key));
            } else {
                with_fields.insert(parent);
                choice.kept.insert(name.clone());
            }
            taken.insert(fold_case(&nesting::child(parent, key)));
        }
        let has_texts = stored.iter().zip(types).filter(|it| *it.1 == Some(DataType::Text));
        let unsplit: HashSet<&str> =
            has_texts.map(|it| &*it.0.name).filter(|it| !with_fields.contains(it)).collect();
        let mut left_out = Vec::new();
        for (name, _) in &self.fields {
            let Some((parent, key)) = nesting::split(name).filter(|_| !choice.kept.contains(name))
            else {
                continue;
            };
            if given_up.contains(name) || nesting::is_field(parent) && !choice.kept.contains(parent)
            {
                continue;
            }
            let is_closed = self.opaque.contains(parent)
                || unsplit.contains(parent)
                || with_gaps.contains(parent)
                || identifies_someone(key);
            // Of keys that differ only in letter case, the first is stored.
            if !is_closed && choice.kept.len() < MOST_FIELDS && taken.insert(fold_case(name)) {
                choice.kept.insert(name.clone());
                with_fields.insert(parent);
            } else {
                left_out.push(parent);
            }
        }
        left_out.retain(|it| with_fields.contains(it) && with_gaps.insert(it));
        choice.incomplete = left_out.into_iter().map(String::from).collect();
        choice
    }

    /// The stored fields that the files cannot fill, ascending.
    fn unfit(
        &self,
        stored: &[Field],
        types: &[Option<DataType>],
        rules: &Rules,
        notices: &mut Vec<String>,
    ) -> Vec<usize> {
        let (mut unfit, mut told) = (Vec::new(), HashSet::new());
        for (at, (Field { name, .. }, &own)) in stored.iter().zip(types).enumerate() {
            let parents = std::iter::successors(nesting::split(name), |it| nesting::split(it.0));
            if !nesting::is_field(name) || nesting::is_retired(name) {
                continue;
            } else if let Some(parent) =
                parents.map(|it| it.0).filter(|it| self.opaque.contains(*it)).last()
            {
                unfit.push(at);
                notices.extend(told.insert(parent).then(|| format!(
                    "the fields of {} are now read from its JSON text, which is slower, because the new rows have it as text or as a map",
                    excerpt(parent)
                )));
                continue;
            }
            let offered = self.places.get(name).and_then(|&place| self.fields[place].1);
            let (Some(own), Some(needed)) = (own, DataType::holding_both(own, offered)) else {
                continue;
            };
            // Only these can print as `->>` reads them.
            let has_one_spelling = matches!(
                own,
                DataType::BigInt | DataType::UBigInt | DataType::Boolean | DataType::Date
            );
            let widens = !rules.fixed.contains_key(&fold_case(name))
                && (!needed.has_bytes() || needed == DataType::Text && has_one_spelling);
            let is_chosen = rules.options.types.iter().any(|it| nesting::is_meant_by(name, &it.0))
                || own.element().is_some()
                    && rules.options.tags.iter().any(|it| nesting::is_meant_by(name, &it.0));
            if needed != own && !widens && !is_chosen {
                unfit.push(at);
                notices.push(nesting::retirement_notice(name, own));
            }
        }
        unfit
    }
}

/// An address or an id, by which a map is keyed. A column's name would outlast the erasure of its rows.
fn identifies_someone(key: &str) -> bool {
    key.find('@').is_some_and(|at| at > 0)
        || key.bytes().filter(u8::is_ascii_digit).count() >= 5
        || key.parse::<std::net::IpAddr>().is_ok()
}
