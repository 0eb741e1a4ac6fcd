//! A key that is a text column in some rows and a constant in the others, such as `coalesce(url, 'none')`, is
//! grouped as a number: the text's ordinal, or one below 0 for a constant that no row has. So only the groups that
//! are shown have their texts decoded.

use std::sync::Arc;

use bitsift_value::{Cell, DataType, Result};

use super::ordinals::ordinal_in;
use crate::expr::{Comparison, Expr, Function, logic};
use crate::ordinals::{Ordinals, Place};
use crate::plan::{Arena, ColumnId, Plan, Projection};

/// The arguments of a `CASE` or a `coalesce` of texts, each with whether it is a result.
fn arguments(key: &Expr) -> impl Iterator<Item = (&Expr, bool)> {
    let (all, is_case) = match key.as_call().filter(|_| key.data_type == DataType::Text) {
        Some((Function::Case, all)) => (all, true),
        Some((Function::Coalesce, all)) => (all, false),
        _ => (&[][..], false),
    };
    all.iter().enumerate().map(move |(at, it)| (it, !is_case || at % 2 == 1 || at + 1 == all.len()))
}

/// The one result of `key` that is no constant.
fn picked(key: &Expr) -> Option<&Expr> {
    let mut results =
        arguments(key).filter(|it| it.1 && it.0.as_constant().is_none()).map(|it| it.0);
    results.next().filter(|first| results.all(|other| other == *first))
}

/// The columns that the keys of a query's last aggregate pick, and do not test.
pub(super) fn columns(plan: &Plan) -> Vec<ColumnId> {
    match plan {
        Plan::Sort { input, .. } | Plan::Limit { input, .. } | Plan::Filter { input, .. } => {
            columns(input)
        }
        Plan::Aggregate { keys, .. } => {
            let column = |key| {
                let id = picked(key)?.as_column()?;
                arguments(key).all(|(it, is_result)| is_result || !it.reads(id)).then_some(id)
            };
            keys.iter().filter_map(|it| column(&it.1)).collect()
        }
        _ => Vec::new(),
    }
}

/// For a query whose columns have become ordinals.
pub(super) fn number(root: &mut Projection, arena: &Arena) -> Result<()> {
    let texts = number_in(&mut root.plan, arena)?;
    root.outputs.iter_mut().try_for_each(|it| it.substitute(&texts).map(|new| *it = new))
}

/// Returns the keys that it has replaced, each as it is computed from its number.
fn number_in(plan: &mut Plan, arena: &Arena) -> Result<Vec<(ColumnId, Expr)>> {
    let mut texts = Vec::new();
    match plan {
        Plan::Sort { input, .. } | Plan::Limit { input, .. } | Plan::Filter { input, .. } => {
            texts = number_in(input, arena)?;
            let mut outcome = Ok(());
            plan.for_each_expr_mut(&mut |expr| match expr.substitute(&texts) {
                Ok(new) => *expr = new,
                Err(error) => outcome = Err(error),
            });
            outcome?
        }
        Plan::Aggregate { keys, .. } => {
            for (id, key) in keys {
                let Some((ordinals, _)) = picked(key).and_then(ordinal_in) else { continue };
                let (new_id, column) = arena.column(DataType::BigInt);
                if let Some((number, text)) = as_number(key, ordinals, column)? {
                    texts.push((std::mem::replace(id, new_id), text));
                    *key = number;
                }
            }
        }
        _ => {}
    }
    Ok(texts)
}

/// The number for `key`, and its text once that number is in `column`.
fn as_number(key: &Expr, ordinals: &Arc<Ordinals>, column: Expr) -> Result<Option<(Expr, Expr)>> {
    let (mut absent, mut numbers) = (Vec::<&Expr>::new(), Vec::new());
    for (argument, is_result) in arguments(key) {
        numbers.push(match (argument.as_constant(), ordinal_in(argument)) {
            _ if !is_result => argument.clone(),
            (_, Some((_, ordinal))) => ordinal.clone(),
            (Some(Cell::Null) | None, _) => Expr::null(DataType::BigInt),
            (Some(text), _) => match ordinals.place_of(text)? {
                Place::Unknown => return Ok(None),
                Place::At(ordinal) => Expr::integer(ordinal as i64),
                Place::Absent => {
                    let known =
                        absent.iter().position(|it| *it == argument).unwrap_or(absent.len());
                    absent.extend((known == absent.len()).then_some(argument));
                    Expr::integer(!(known as i64))
                }
            },
        });
    }
    let arm = |(at, text): (i64, &Expr)| {
        Ok((logic::compare(column.clone(), Comparison::Equal, Expr::integer(!at))?, text.clone()))
    };
    let arms = (0..).zip(absent).map(arm).collect::<Result<Vec<_>>>()?;
    let stored = Expr::apply(Function::ValueOf(ordinals.clone()), DataType::Text, vec![column])?;
    let text = if arms.is_empty() { stored } else { logic::case(arms, stored)? };
    let Some((function, _)) = key.as_call() else { return Ok(None) };
    Ok(Some((Expr::apply(function.clone(), DataType::BigInt, numbers)?, text)))
}
