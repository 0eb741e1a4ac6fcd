//! How files are read: as the user says and, for an append, as the index's first files were.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bitsift_value::spelling::{Amount, DateOrder, DecimalMark, is_missing, is_null_marker};
use bitsift_value::{DataType, fold_case, nesting};
use serde::{Deserialize, Serialize};

use super::naming::Renamed;
use super::text::Evidence;
use crate::ReadOptions;

/// What a table's files have shown of how they write values and names. Later files are read alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conventions {
    /// By column, in lower case.
    pub(crate) decimals: BTreeMap<String, DecimalMark>,
    pub(crate) date_orders: BTreeMap<String, DateOrder>,
    /// That of the first delimited file. The marks and orders say nothing of files with another.
    pub(crate) delimiter: Option<u8>,
    /// The currency or percent sign that a column's numbers had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) symbols: BTreeMap<String, String>,
    /// The columns of text that had only placeholders such as `..`, which are NULL once numbers follow.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) placeholders: BTreeSet<String>,
    /// The columns that a typed file or a statement gave as text. In those, `NA` is text for good.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub stated_texts: BTreeSet<String>,
    /// Whether each file's first row is its header and all lines below are rows, as in format version 1.
    #[serde(default = "in_version_1")]
    pub(crate) takes_all_lines: bool,
    /// Whether booleans were `t` and `f`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_letters: bool,
    /// Without this record, a column is taken as renamed if its name looks so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) renamed: Option<Renamed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) spellings: Option<crate::spellings::Spellings>,
    /// Whether a stored field may hold a value otherwise than `->>` reads it from its parent's text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_respelled_fields: bool,
    /// The columns and fields of text in which some file had only arrays.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub arrays: BTreeSet<String>,
}

fn in_version_1() -> bool {
    true
}

impl Conventions {
    /// Tells the stored texts of a column that may become NULL, so that it can take another type.
    pub fn null_test(&self, column: &str) -> fn(&[u8]) -> bool {
        match () {
            // A field has to agree with its object's text.
            () if nesting::is_field(column) => |_| false,
            () if self.stated_texts.contains(&fold_case(column)) => |_| false,
            () if self.placeholders.contains(&fold_case(column)) => is_missing,
            () => is_null_marker,
        }
    }

    pub(crate) fn has_commas(&self) -> bool {
        self.decimals.values().any(|&mark| mark == DecimalMark::Comma)
    }
}

pub(super) struct Rules {
    pub options: ReadOptions,
    pub conventions: Conventions,
    /// By column, in lower case: the types that the index cannot widen. Nothing may be lost in them.
    pub fixed: HashMap<String, DataType>,
    /// And the types that the user gave.
    chosen: HashMap<String, DataType>,
    /// In lower case, the columns that have numbers in the index.
    pub stored_numbers: HashSet<String>,
    /// If it is set, only these columns, in lower case, get a type from their values.
    pub only_typed: Option<Vec<String>>,
}

/// A column's own convention, or else the one that all others share.
fn convention<T: Copy + PartialEq>(by_column: &BTreeMap<String, T>, name: &str) -> Option<T> {
    let shared =
        || by_column.values().next().filter(|first| by_column.values().all(|it| it == *first));
    by_column.get(name).or_else(shared).copied()
}

impl Rules {
    pub fn new(
        options: ReadOptions,
        conventions: Conventions,
        fixed: HashMap<String, DataType>,
    ) -> Rules {
        let chosen = options.types.iter().map(|(name, it)| (fold_case(name), *it)).collect();
        Rules {
            options,
            conventions,
            fixed,
            stored_numbers: HashSet::new(),
            only_typed: None,
            chosen,
        }
    }

    /// What is known of a column before any value is seen. `read_as` gives the type that its values
    /// are read as, given the column's. `is_alike` if the files are saved as the index's were.
    pub fn evidence(
        &self,
        name: &str,
        read_as: fn(DataType) -> DataType,
        is_alike: bool,
    ) -> Evidence {
        let (options, folded) = (&self.options, fold_case(name));
        let chosen = self.chosen.get(&folded).copied();
        let has_tags = options.tags.iter().any(|(name, _)| fold_case(name) == folded);
        let forced = chosen.or(self.fixed.get(&folded).copied());
        let is_text = self.only_typed.as_ref().is_some_and(|names| !names.contains(&folded));
        let forced = forced.or(is_text.then_some(DataType::Text));
        let forced =
            if has_tags { forced.unwrap_or(DataType::Text).list().or(forced) } else { forced };
        let mark = options
            .decimal
            .or(convention(&self.conventions.decimals, &folded).filter(|_| is_alike));
        let order = options
            .date_order
            .or(convention(&self.conventions.date_orders, &folded).filter(|_| is_alike));
        let mut evidence = Evidence::new(forced.map(read_as), chosen.is_some(), mark, order);
        evidence.symbol = self.conventions.symbols.get(&folded).and_then(|it| Amount::symbol(it));
        evidence.has_stored_numbers = chosen.is_none() && self.stored_numbers.contains(&folded);
        evidence.had_percent = evidence.symbol == Some("%");
        evidence.knows_letters = self.conventions.has_letters;
        evidence
    }
}
