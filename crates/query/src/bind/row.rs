//! Rows in brackets, such as `(a, b)`. As in DuckDB, a NULL in one equals a NULL and sorts last.

use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{DataType, Error, Result};
use sqlparser::ast;

use super::expression::ExprBinder;
use crate::expr::{Comparison, Expr, RowFunction, logic};
use crate::sql::unwrap_parentheses;

pub(super) fn as_row(syntax: &ast::Expr) -> Option<&[ast::Expr]> {
    if let ast::Expr::Tuple(values) = unwrap_parentheses(syntax) { Some(values) } else { None }
}

impl ExprBinder<'_> {
    pub(super) fn row(self, syntax: &ast::Expr) -> Result<Vec<Expr>> {
        self.bind_all(
            as_row(syntax)
                .ok_or_else(|| Error::query("a row in brackets is compared only with another"))?,
        )
    }
}

pub(super) fn compare(left: &[Expr], comparison: Comparison, right: &[Expr]) -> Result<Expr> {
    use Comparison::*;
    if left.len() != right.len() {
        return Err(Error::query(format!(
            "rows of {} and {} values cannot be compared",
            left.len(),
            right.len()
        )));
    } else if left.iter().chain(right).any(Expr::is_volatile) {
        return Err(Error::unsupported("random() in a row that is compared"));
    }
    let pairs = || left.iter().cloned().zip(right.iter().cloned());
    match comparison {
        Equal => logic::all(pairs().map(|(a, b)| logic::is_same(a, b)).collect::<Result<_>>()?),
        Unequal | AtLeast | AtMost => {
            logic::negated_if(true, compare(left, comparison.opposite(), right)?)
        }
        Greater => compare(right, Less, left),
        Less => {
            let arm = |(a, b): (Expr, Expr)| {
                let is_less = crate::expr::call(
                    "coalesce",
                    vec![logic::compare(a.clone(), Less, b.clone())?, logic::is_null(b.clone())?],
                )?;
                Ok((logic::negated_if(true, logic::is_same(a, b)?)?, is_less))
            };
            logic::case(pairs().map(arm).collect::<Result<_>>()?, Expr::boolean(false))
        }
    }
}

/// A text that is the same just for equal rows.
pub(super) fn identity(values: Vec<Expr>) -> Result<Expr> {
    let types: Vec<DataType> = values.iter().map(|it| it.data_type).collect();
    let identity = RowFunction::spelled("row", move |cells, output| {
        let mut key = Vec::new();
        cells
            .iter()
            .zip(&types)
            .for_each(|(&cell, &it)| sort_key::write(cell, it, Direction::default(), &mut key));
        output.extend(key.escape_ascii());
    });
    identity.seeing_nulls().of(DataType::Text, values)
}
