//! The keys of a join's held side, as a filter on the other side. It sinks to the table that has the
//! column, where rows that could find no match are dropped before they are decoded.

use std::sync::Arc;

use bitsift_value::{DataType, Result};

use super::id_sets::IdSet;
use crate::expr::{Expr, Function, logic};
use crate::keys::Keys;
use crate::leaf;
use crate::plan::{ColumnId, Scan};

/// A filter that keeps more than this share of a column's values costs more than it saves.
const MOST_KEPT: f64 = 0.7;

#[derive(Clone)]
pub(super) struct JoinFilter {
    pub column: ColumnId,
    pub data_type: DataType,
    pub keys: Arc<Keys>,
    /// Whether it keeps the values that are not among the keys.
    pub is_negated: bool,
    pub keeps_null: bool,
    /// Whether the join has nothing more to do if a table applies it. Then it always pays.
    pub is_whole_join: bool,
}

impl JoinFilter {
    pub fn new(keys: Keys, column: ColumnId, data_type: DataType, keeps_null: bool) -> JoinFilter {
        let keys = Arc::new(keys);
        JoinFilter { column, data_type, keys, is_negated: false, keeps_null, is_whole_join: false }
    }

    /// The one that keeps the members of `set`.
    pub fn of_set(set: IdSet, column: ColumnId, data_type: DataType) -> JoinFilter {
        let has_null = set.has_null;
        JoinFilter::new(set.into_keys(data_type), column, data_type, has_null)
    }

    /// The same filter on `value`, which is equal to its column, if that is a column too.
    pub fn on(&self, value: &Expr) -> Option<JoinFilter> {
        Some(JoinFilter { is_whole_join: false, ..self.renamed(value)? })
    }

    fn renamed(&self, value: &Expr) -> Option<JoinFilter> {
        let value = value.without_plain_cast();
        Some(JoinFilter { column: value.as_column()?, data_type: value.data_type, ..self.clone() })
    }

    /// `filters` for the input of an operator that defines `columns`.
    pub fn through(
        filters: &[JoinFilter],
        columns: &[(ColumnId, Expr)],
        keeps_input: bool,
    ) -> Vec<JoinFilter> {
        let below = |filter: &JoinFilter| match columns.iter().find(|it| it.0 == filter.column) {
            Some((_, value)) => filter.renamed(value),
            None => keeps_input.then(|| filter.clone()),
        };
        filters.iter().filter_map(below).collect()
    }

    /// Whether it drops enough rows of `scan`: by its number of keys or by the ranges that they lie in.
    pub fn pays(&self, scan: &Scan) -> Result<bool> {
        if self.is_whole_join {
            return Ok(true);
        }
        let values = leaf::most_values(&scan.table, scan.position(self.column))?;
        let share = self.keys.len() as f64 / values.max(2.0);
        let is_few = if self.is_negated { 1.0 - share } else { share } < MOST_KEPT;
        let ranges =
            self.keys.ranges().filter(|_| scan.ids().contains(&self.column) && !self.is_negated);
        let Some(ranges) = ranges else { return Ok(is_few) };
        let column = Expr::column(self.column - scan.first, self.data_type);
        let is_within = logic::test(Function::Within(ranges.clone()), column)?;
        // The table's counts tell best, but only of the ranges, which may have more than the keys.
        Ok(is_few && !self.keys.are_ranges()
            || leaf::passing_share(&scan.table, vec![is_within])? < MOST_KEPT)
    }

    pub fn condition(&self) -> Result<Expr> {
        self.test(Expr::column(self.column, self.data_type))
    }

    /// The same for any `subject`.
    pub fn test(&self, subject: Expr) -> Result<Expr> {
        let is_kept = logic::negated_if(self.is_negated, self.keys.test_known(subject.clone())?)?;
        if self.keeps_null {
            logic::any(vec![is_kept, logic::is_null(subject)?])
        } else {
            Ok(is_kept)
        }
    }
}
