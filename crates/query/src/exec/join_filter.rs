//! The keys of a join's held side, as a filter on the other side. It sinks to the table that has the
//! column, where rows that could find no match are dropped before they are decoded.

use std::sync::Arc;

use bitsift_value::{DataType, Result};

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
    /// About how many they are.
    pub count: usize,
    pub keeps_null: bool,
}

impl JoinFilter {
    /// The same filter on `value`, if that is a column.
    pub fn on(&self, value: &Expr) -> Option<JoinFilter> {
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
            Some((_, value)) => filter.on(value),
            None => keeps_input.then(|| filter.clone()),
        };
        filters.iter().filter_map(below).collect()
    }

    /// Whether it drops enough rows of `scan`: by its number of keys, or by the ranges that they lie in.
    pub fn pays(&self, scan: &Scan) -> Result<bool> {
        let column = self.column - scan.first;
        if (self.count as f64) < MOST_KEPT * leaf::most_values(&scan.table, column)?.max(2.0) {
            return Ok(true);
        }
        let Some(ranges) = self.keys.ranges() else { return Ok(false) };
        let is_within =
            logic::test(Function::Within(ranges.clone()), Expr::column(column, self.data_type))?;
        Ok(leaf::passing_share(&scan.table, vec![is_within])? < MOST_KEPT)
    }

    /// Whether a row is tested without hashing.
    pub fn is_quick(&self) -> bool {
        self.keys.is_dense()
    }

    pub fn condition(&self) -> Result<Expr> {
        let column = Expr::column(self.column, self.data_type);
        let is_among = self.keys.test_known(column.clone())?;
        if self.keeps_null {
            logic::any(vec![is_among, logic::is_null(column)?])
        } else {
            Ok(is_among)
        }
    }
}
