//! `PIVOT`: a column of aggregates for each value, by a `FILTER` for each.

use bitsift_value::{Cell, DataType, Error, Result, Value};
use sqlparser::ast::{
    self, ExprWithAlias, PivotValueSource, SelectItem, TableFactor, TableWithJoins,
};

use super::clauses::Clauses;
use super::expression::ExprBinder;
use super::grouping::{self, GroupBy};
use super::relation::Relation;
use super::scope::Scope;
use super::{Selected, from, refuse_any, shown};
use crate::expr::cast::cast;
use crate::expr::{Expr, logic};
use crate::plan::{Needed, Plan, SortKey};
use crate::sql::label;

const MOST_COLUMNS: usize = 10_000;

/// In `PIVOT t ON ... GROUP BY ...`, which arrives as `SELECT * FROM t PIVOT (...) GROUP BY ...`, the
/// groups are the pivot's.
pub(super) fn with_group_by(clauses: &mut Clauses, scope: &mut Scope) -> Result<Option<Plan>> {
    let (
        [TableWithJoins { relation: pivot @ TableFactor::Pivot { alias: None, .. }, joins }],
        [SelectItem::Wildcard(_)],
        Some(groups @ [_, ..]),
    ) = (clauses.from, clauses.projection, clauses.group_by)
    else {
        return Ok(None);
    };
    refuse_any([(!joins.is_empty(), "a join between PIVOT and its GROUP BY")])?;
    let Selected { plan, outputs, names } =
        bind(pivot, Some(groups), scope)?.projected(&scope.binder.arena);
    scope.relations.push(Relation::computed(&names, outputs));
    clauses.group_by = Some(&[]);
    Ok(Some(plan))
}

/// Without `groups`, those are all columns that it does not name.
pub(super) fn bind(
    pivot: &TableFactor,
    groups: Option<&[ast::Expr]>,
    outer: &Scope,
) -> Result<Selected> {
    let TableFactor::Pivot {
        table,
        aggregate_functions,
        value_column,
        value_source,
        default_on_null,
        alias: _,
    } = pivot
    else {
        unreachable!("it is a pivot")
    };
    refuse_any([(default_on_null.is_some(), "DEFAULT ON NULL")])?;
    let mut scope = outer.inner();
    let plan = from::factor(table, &mut scope)?;
    let (scope, on) = (&scope, ExprBinder::new(&scope, "PIVOT's ON").bind_all(value_column)?);
    let combinations = match value_source {
        PivotValueSource::List(values) => {
            values.iter().map(|value| listed(value, on.len(), scope)).collect::<Result<_>>()?
        }
        PivotValueSource::Any(order) if order.is_empty() => found(&plan, &on, scope)?,
        other => return Err(Error::unsupported(format!("PIVOT with IN ({})", shown(other)))),
    };
    if combinations.len() * aggregate_functions.len() > MOST_COLUMNS {
        return Err(Error::query(format!("PIVOT would make over {MOST_COLUMNS} columns")));
    }
    // The aggregates are bound once on their own, to learn which columns they read.
    let (mut named, mut items) = (Needed::by(&on), Vec::new());
    ExprBinder::after_groups(scope, None)
        .bind_all(aggregate_functions.iter().map(|it| &it.expr))?;
    scope.pending.take().aggregates.iter().flat_map(|it| it.1.exprs()).for_each(|it| named.add(it));
    match groups {
        Some(groups) => {
            let name = |group: &ast::Expr| {
                if let ast::Expr::Identifier(name) = group {
                    name.value.clone()
                } else {
                    label(group)
                }
            };
            items.extend(
                ExprBinder::new(scope, "GROUP BY")
                    .bind_all(groups)?
                    .into_iter()
                    .zip(groups.iter().map(name)),
            )
        }
        None => {
            let columns = scope.relations.iter().flat_map(|it| {
                (0..it.fields.len())
                    .filter_map(|at| Some((it.bare_value(at)?, it.column_name(at).to_owned())))
            });
            items.extend(columns.filter(|(value, _)| !value.reads_any(&|id| named.contains(id))))
        }
    }
    let group_by = GroupBy::of(items.iter().map(|it| it.0.clone()).collect());
    for (values, name) in combinations {
        let is_it = logic::all(
            on.iter()
                .zip(values)
                .map(|(on, value)| logic::is_same(on.clone(), value))
                .collect::<Result<_>>()?,
        )?;
        for ExprWithAlias { expr, alias } in aggregate_functions {
            let suffix = alias
                .as_ref()
                .map(|it| it.value.clone())
                .or((aggregate_functions.len() > 1).then(|| label(expr)));
            let value = ExprBinder::after_groups(scope, None).only_where(&is_it).bind(expr)?;
            items.push((value, suffix.map_or(name.clone(), |suffix| format!("{name}_{suffix}"))));
        }
    }
    let (mut outputs, names): (Vec<Expr>, _) = items.into_iter().unzip();
    refuse_any([
        (outputs.is_empty(), "PIVOT with no value and no group"),
        (!scope.pending.borrow().windows.is_empty(), "a window function in PIVOT"),
    ])?;
    let plan = group_by.apply(plan, outputs.iter_mut().collect(), scope)?;
    Ok(Selected {
        plan: scope.pending.borrow().join_subqueries(plan, &outputs, &scope.binder.arena)?,
        outputs,
        names,
    })
}

fn name_of(values: &[Expr]) -> String {
    let name = |it: &Expr| match it.as_constant() {
        Some(Cell::Null) | None => "NULL".into(),
        Some(cell) => Value::of_cell(cell, it.data_type).to_string(),
    };
    values.iter().map(name).collect::<Vec<_>>().join("_")
}

/// One item after `IN`, with a value for each of so many columns. A bare word is a text.
fn listed(
    ExprWithAlias { expr, alias }: &ExprWithAlias,
    columns: usize,
    scope: &Scope,
) -> Result<(Vec<Expr>, String)> {
    let value = |syntax: &ast::Expr| match syntax {
        ast::Expr::Identifier(word) => Ok(Expr::text(&word.value)),
        _ => ExprBinder::new(scope, "PIVOT's IN").bind(syntax),
    };
    let values =
        if let ast::Expr::Tuple(values) = expr { &values[..] } else { std::slice::from_ref(expr) };
    let values = values.iter().map(value).collect::<Result<Vec<_>>>()?;
    if values.len() != columns || values.iter().any(|it| it.as_constant().is_none()) {
        return Err(Error::query(format!(
            "PIVOT's IN takes a constant for each column of ON, not {}",
            shown(expr)
        )));
    }
    let name = alias.as_ref().map_or_else(|| name_of(&values), |alias| alias.value.clone());
    Ok((values, name))
}

/// All combinations of the values that the rows have in `on`, in the order of their texts.
fn found(plan: &Plan, on: &[Expr], scope: &Scope) -> Result<Vec<(Vec<Expr>, String)>> {
    let (binder, mut combinations) = (scope.binder, vec![Vec::new()]);
    for column in on {
        let Some(batches) = binder.pivot_values.get(binder.pivots.replace(binder.pivots.get() + 1))
        else {
            let present = logic::negated_if(true, logic::is_null(column.clone())?)?;
            let (rows, mut outputs) = (
                scope.pending.borrow().filter(plan.clone(), &present, &binder.arena)?,
                vec![column.clone()],
            );
            refuse_any([(
                !rows.outer_columns().0.is_empty(),
                "PIVOT without IN, in a correlated subquery,",
            )])?;
            let rows =
                grouping::distinct(rows, &mut outputs, &mut [], &binder.arena).unwrap_or_default();
            let plan = rows
                .sort(vec![SortKey::ascending(cast(outputs[0].clone(), DataType::Text)?)])
                .limit(0, Some(MOST_COLUMNS as u64 + 1));
            binder.wanted_values.replace(Some(binder.finish(Selected {
                plan,
                outputs,
                names: vec![String::new()],
            })?));
            return Err(Error::query("the values of PIVOT are not known yet"));
        };
        let cells = batches.iter().flat_map(|batch| batch.columns[0].cells());
        let values: Vec<Expr> =
            cells.map(|cell| Expr::constant(cell.into(), column.data_type)).collect();
        let longer = combinations.iter().flat_map(|before: &Vec<Expr>| {
            values.iter().map(move |value| [before.clone(), vec![value.clone()]].concat())
        });
        combinations = longer.take(MOST_COLUMNS + 1).collect();
    }
    Ok(combinations.into_iter().map(|values| (values.clone(), name_of(&values))).collect())
}
