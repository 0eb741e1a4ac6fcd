//! How files are read: as the user says and, for an append, as the index's first files were.

use std::collections::{BTreeMap, HashMap};

use bitsift_store::Layout;
use bitsift_value::spelling::{DateOrder, DecimalMark};
use bitsift_value::{DataType, fold_case};
use serde::{Deserialize, Serialize};

use super::naming::Renamed;
use super::text::Evidence;
use crate::ReadOptions;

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
    /// Without this record, a column is taken as renamed if its name looks so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed: Option<Renamed>,
}

impl Recipe {
    /// Keeps what a later reading has settled for its columns. Its other options were its own.
    pub fn learn(&mut self, later: Recipe) {
        (self.read.types, self.read.tags) = (later.read.types, later.read.tags);
        (self.layouts, self.sort_by) = (later.layouts, later.sort_by);
        (self.decimals, self.date_orders) = (later.decimals, later.date_orders);
        (self.delimiter, self.renamed) = (later.delimiter, later.renamed);
    }
}

pub(super) struct Rules {
    pub recipe: Recipe,
    /// By column, in lower case: the types that the index cannot widen. Nothing may be lost in them.
    pub fixed: HashMap<String, DataType>,
    /// And the types that the user gave.
    chosen: HashMap<String, DataType>,
}

/// A column's own convention, or else the one that all others share.
fn convention<T: Copy + PartialEq>(by_column: &BTreeMap<String, T>, name: &str) -> Option<T> {
    let shared =
        || by_column.values().next().filter(|first| by_column.values().all(|it| it == *first));
    by_column.get(name).or_else(shared).copied()
}

impl Rules {
    pub fn new(recipe: Recipe, fixed: HashMap<String, DataType>) -> Rules {
        let chosen = recipe.read.types.iter().map(|(name, it)| (fold_case(name), *it)).collect();
        Rules { recipe, fixed, chosen }
    }

    pub fn options(&self) -> &ReadOptions {
        &self.recipe.read
    }

    /// What is known of a column before any value is seen. `reading` is the type that its values
    /// are read as, given the column's. `is_alike` if the files are saved as the index's were.
    pub fn evidence(
        &self,
        name: &str,
        reading: fn(DataType) -> DataType,
        is_alike: bool,
    ) -> Evidence {
        let (options, folded) = (self.options(), fold_case(name));
        let chosen = self.chosen.get(&folded).copied();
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
