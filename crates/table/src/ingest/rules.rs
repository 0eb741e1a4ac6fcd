//! How files are read: as the user says and, for an append, as the index's first files were.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::text::Evidence;
use crate::data::fold_case;
use crate::{DataType, DateOrder, DecimalMark, Layout, ReadOptions};

/// What an index keeps of how it was made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub read: ReadOptions,
    pub layouts: Vec<(String, Layout)>,
    pub sort_by: Vec<String>,
    /// By column, in lower case: what its values showed of their spelling.
    pub decimals: BTreeMap<String, DecimalMark>,
    pub date_orders: BTreeMap<String, DateOrder>,
    /// That of the first delimited file. Those spellings say nothing of files with another.
    pub delimiter: Option<u8>,
}

impl Recipe {
    /// Keeps what a later reading has settled for its columns. Its other options were its own.
    pub fn learn(&mut self, later: Recipe) {
        (self.read.types, self.read.tags) = (later.read.types, later.read.tags);
        (self.layouts, self.sort_by) = (later.layouts, later.sort_by);
        (self.decimals, self.date_orders) = (later.decimals, later.date_orders);
        self.delimiter = later.delimiter;
    }
}

pub(super) struct Rules {
    pub recipe: Recipe,
    /// By column, in lower case: the types that the index cannot widen. Nothing may be lost in them.
    pub fixed: HashMap<String, DataType>,
}

/// A column's own convention, or else the one that all others share.
fn convention<T: Copy + PartialEq>(by_column: &BTreeMap<String, T>, name: &str) -> Option<T> {
    let shared =
        by_column.values().next().filter(|first| by_column.values().all(|it| it == *first));
    by_column.get(name).or(shared).copied()
}

impl Rules {
    pub fn options(&self) -> &ReadOptions {
        &self.recipe.read
    }

    /// The type that the user gave a column.
    pub fn chosen_type(&self, name: &str) -> Option<DataType> {
        let folded = fold_case(name);
        self.options().types.iter().rfind(|(name, _)| fold_case(name) == folded).map(|&(_, it)| it)
    }

    /// What is known of a column before any value is seen. `reading` is the type that its values
    /// are read as, given the column's. `is_alike` if the files are saved as the index's were.
    pub fn evidence(
        &self,
        name: &str,
        reading: fn(DataType) -> DataType,
        is_alike: bool,
    ) -> Evidence {
        let (options, folded, chosen) = (self.options(), fold_case(name), self.chosen_type(name));
        let has_tags = options.tags.iter().any(|(name, _)| fold_case(name) == folded);
        let forced = chosen.or(self.fixed.get(&folded).copied());
        let forced =
            if has_tags { forced.unwrap_or(DataType::Text).list().or(forced) } else { forced };
        let mark =
            options.decimal.or(convention(&self.recipe.decimals, &folded).filter(|_| is_alike));
        let order = options
            .date_order
            .or(convention(&self.recipe.date_orders, &folded).filter(|_| is_alike));
        Evidence::new(forced.map(reading), chosen.is_some(), mark, order)
    }
}
