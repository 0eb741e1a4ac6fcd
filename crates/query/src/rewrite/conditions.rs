//! What a condition implies.

use bitsift_value::Result;

use crate::expr::{Expr, Function, logic};
use crate::expr::{conjuncts, disjuncts};
use crate::plan::ColumnSet;

/// As [`conjuncts`], with what all branches of an OR share taken out of it: `(a AND b) OR (a AND c)` gives `a`
/// and `b OR c`. So an equality in every branch becomes a join's key.
pub(crate) fn factored(conditions: &[Expr]) -> Result<Vec<Expr>> {
    let mut factors = Vec::new();
    for condition in conditions.iter().flat_map(conjuncts) {
        let branches: Vec<Vec<Expr>> = disjuncts(&condition).iter().map(conjuncts).collect();
        let is_shared =
            |part: &&Expr| !part.is_volatile() && branches[1..].iter().all(|it| it.contains(part));
        let shared: Vec<Expr> = match &branches[..] {
            [first, _, ..] => {
                first.iter().filter(is_shared).filter(|it| it.cannot_fail()).cloned().collect()
            }
            _ => Vec::new(),
        };
        if shared.is_empty() {
            factors.push(condition);
            continue;
        }
        let rest = |branch: &Vec<Expr>| {
            logic::all(branch.iter().filter(|it| !shared.contains(it)).cloned().collect())
        };
        let rest = logic::any(branches.iter().map(rest).collect::<Result<_>>()?)?;
        factors.extend(shared.into_iter().chain(conjuncts(&rest)));
    }
    Ok(factors)
}

/// What an OR demands of `columns` alone, if each of its branches demands something.
pub(super) fn implied(condition: &Expr, columns: &ColumnSet) -> Result<Option<Expr>> {
    let (branches, mut demands) = (disjuncts(condition), Vec::new());
    if branches.len() < 2 {
        return Ok(None);
    }
    for branch in &branches {
        let mut own = Vec::new();
        for part in conjuncts(branch) {
            own.extend(if columns.covers(&part) && part.cannot_fail() {
                Some(part)
            } else {
                implied(&part, columns)?
            });
        }
        if own.is_empty() {
            return Ok(None);
        }
        demands.push(logic::all(own)?);
    }
    logic::any(demands).map(Some)
}

/// Whether `condition` cannot be true where all of `columns` are NULL.
pub(super) fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match condition.as_call() {
        Some((Function::And, parts)) => parts.iter().any(|it| rejects_nulls(it, columns)),
        Some((Function::Or, parts)) => parts.iter().all(|it| rejects_nulls(it, columns)),
        Some((Function::Not, [inner]))
            if let Some((Function::IsNull, [value])) = inner.as_call() =>
        {
            is_null_with(value, columns)
        }
        _ => is_null_with(condition, columns),
    }
}

fn is_null_with(value: &Expr, columns: &ColumnSet) -> bool {
    use Function::*;
    match value.as_call() {
        Some((Not | Compare(_) | Within(_) | Like(_) | Arithmetic(_) | Cast { .. }, arguments)) => {
            arguments.iter().any(|it| is_null_with(it, columns))
        }
        _ => value.as_column().is_some_and(|id| columns.contains(id)),
    }
}
