//! `x IN list`, where the list is a value: `[1, 2]`, or a parameter.

use std::sync::Arc;

use bitsift_value::{Batch, Cell, Column, DataType, Result, sort_key};
use sqlparser::ast;

use super::expression::ExprBinder;
use crate::Parameter;
use crate::expr::{self, Expr, Function, Ranges, Subquery, logic};
use crate::plan::{Plan, Projection};

/// More than so many are tested as the rows of a subquery are, with no expression for each.
const MOST_ITEMS: usize = 1024;

/// Those of a list that is a constant.
pub(super) fn elements(list: &Expr) -> Option<Column> {
    let (Cell::Text(bytes), element) = (list.as_constant()?, list.data_type.element()?) else {
        return None;
    };
    let (mut elements, mut spare) = (Column::new(element, 0), Vec::new());
    sort_key::split(bytes).for_each(|it| elements.push_element(it, &mut spare));
    Some(elements)
}

impl ExprBinder<'_> {
    /// As in DuckDB it is `contains(list, subject)`, for which a NULL in the list counts for nothing.
    pub(super) fn in_list(self, subject: &ast::Expr, list: &ast::Expr) -> Result<Expr> {
        let (binder, subject) = (self.scope.binder, self.bind(subject)?);
        if let Some(saved) = binder.placeholders.given(list).and_then(Parameter::as_bitmap) {
            let slot = binder.arena.add(Projection::default());
            return logic::test(Function::Subquery(Subquery::InBitmap { slot, saved }), subject);
        }
        let (written, list) = (list, self.bind(list)?);
        if let Some(mut items) = self.unrounded_items(written, &list)? {
            items.retain(|it| !it.is_null());
            return logic::among(subject, items);
        }
        let Some(mut values) = elements(&list) else {
            return expr::call("contains", vec![list, subject]);
        };
        if values.has_nulls() {
            let known = (0..values.len() as u32).filter(|&row| !values.is_null(row as usize));
            values = values.take(&Vec::from_iter(known));
        }
        match values.is_empty() {
            true => logic::test(Function::Within(Ranges::default()), subject),
            false => self.among_values(subject, values),
        }
    }

    /// The items of a `list` that is a parameter, if one float among them has made floats of all.
    pub(super) fn unrounded_items(
        self,
        written: &ast::Expr,
        list: &Expr,
    ) -> Result<Option<Vec<Expr>>> {
        if !list.data_type.element().is_some_and(DataType::is_float) {
            return Ok(None);
        }
        let given = self.scope.binder.placeholders.given(written);
        let items = given.and_then(Parameter::as_mixed_list).filter(|it| !it.is_empty());
        items.map(|items| items.iter().map(|it| it.constant(0)).collect()).transpose()
    }

    /// `subject IN (values)`.
    pub(super) fn among_values(self, subject: Expr, values: Column) -> Result<Expr> {
        if values.is_empty() {
            return Ok(Expr::boolean(false));
        }
        // A list of nothing but NULLs is one of text only for want of a type.
        let item = |cell: Cell| match cell {
            Cell::Null => Expr::null(DataType::Text),
            _ => Expr::constant(cell.into(), values.data_type),
        };
        // A subquery's floats would round the subject.
        let own = subject.data_type;
        let is_alike =
            own == values.data_type || own.scale().and(values.data_type.scale()).is_some();
        if values.len() <= MOST_ITEMS || !is_alike {
            return logic::among(subject, values.cells().map(item).collect());
        }
        let arena = &self.scope.binder.arena;
        let (column, key) = arena.column(values.data_type);
        let batch = Arc::new(Batch { rows: values.len(), columns: vec![values] });
        let plan = Plan::Values { batch, columns: vec![column] };
        self.among_subplan(subject, arena.add(Projection { plan, outputs: vec![key] }))
    }
}
