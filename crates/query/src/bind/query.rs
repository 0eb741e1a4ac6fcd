//! A whole query: `WITH`, its body, `ORDER BY` and `LIMIT`.

use std::cell::Cell;

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{self, LimitClause, OrderBy, SetExpr, SetOperator, SetQuantifier, TableAlias};

use super::expression::ExprBinder;
use super::relation::{Relation, renamed};
use super::scope::Scope;
use super::{Selected, is_same_name, refuse_any, select, select_list, set_operation, shown};
use crate::expr::Expr;
use crate::expr::cast::cast;
use crate::plan::{ColumnId, Plan, Projection};
use crate::stack::deeper;

/// A table that `WITH` defines.
pub(super) struct Cte {
    name: String,
    names: Vec<String>,
    /// Of these only the types count, unless the rows are `Inline`.
    outputs: Vec<Expr>,
    rows: CteRows,
}

enum CteRows {
    Shared(usize),
    /// It reads a query around it, so each reader gets a copy.
    Inline(Box<Plan>),
    /// Inside its own recursive step.
    Working {
        recursion: ColumnId,
        is_read: Cell<bool>,
    },
}

/// `OFFSET` and `LIMIT`.
pub(super) type Page = (u64, Option<u64>);

pub(super) fn bind(query: &ast::Query, outer: &Scope) -> Result<Selected> {
    bind_for(query, &[], outer)
}

/// The same for an `INSERT` into columns of the types `targets`.
pub(super) fn bind_for(
    query: &ast::Query,
    targets: &[DataType],
    outer: &Scope,
) -> Result<Selected> {
    let ast::Query {
        with,
        body,
        order_by,
        limit_clause,
        fetch,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    refuse_any([
        (fetch.as_ref().is_some_and(|it| it.with_ties || it.percent), "FETCH with TIES or PERCENT"),
        (
            fetch.is_some()
                && matches!(limit_clause, Some(LimitClause::LimitOffset { limit: Some(_), .. })),
            "FETCH beside LIMIT",
        ),
        (!locks.is_empty() || for_clause.is_some(), "FOR"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (!pipe_operators.is_empty(), "the pipe operator"),
        (
            order_by.as_ref().is_some_and(|OrderBy { kind: _, interpolate }| interpolate.is_some()),
            "INTERPOLATE",
        ),
    ])?;
    let with = with.as_ref().map(|with| define(with, outer)).transpose()?;
    let (scope, order_by) = (with.as_ref().unwrap_or(outer), order_by.as_ref().map(|it| &it.kind));
    let (offset, mut limit) = page(limit_clause.as_ref(), scope)?;
    if let Some(fetch) = fetch {
        limit = fetch.quantity.as_ref().map_or(Ok(Some(1)), |it| row_count("FETCH", it, scope))?;
    }
    let selected = match &**body {
        SetExpr::Select(select) => {
            deeper(|| select::bind(select, order_by, (offset, limit), scope))?
        }
        body => {
            let rows = match body {
                SetExpr::Values(rows) if !targets.is_empty() && order_by.is_none() => {
                    set_operation::values(rows, targets, scope)?
                }
                _ => set_operation::bind(body, scope)?,
            };
            let Selected { plan, outputs, names } = rows.projected(&scope.binder.arena);
            let mut result = scope.inner();
            result.relations.push(Relation::computed(&names, outputs.clone()));
            let order = select_list::order(
                ExprBinder::new(&result, "this ORDER BY"),
                &outputs,
                &names,
                order_by,
            )?;
            let plan = result.pending.borrow().join_subqueries(
                plan,
                order.iter().map(|key| &key.expr),
                &scope.binder.arena,
            )?;
            Selected { plan: plan.sort(order).limit(offset, limit), outputs, names }
        }
    };
    if !matches!(selected.plan.inputs()[..], [] | [Plan::Scan(_)]) {
        scope.binder.check_depth(&selected.plan)?;
    }
    Ok(selected)
}

fn page(clause: Option<&LimitClause>, scope: &Scope) -> Result<Page> {
    match clause {
        None => Ok((0, None)),
        Some(LimitClause::OffsetCommaLimit { .. }) => {
            Err(Error::unsupported("LIMIT with a comma").with_help("use OFFSET"))
        }
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            refuse_any([(!limit_by.is_empty(), "LIMIT BY")])?;
            let offset =
                offset.as_ref().map_or(Ok(None), |it| row_count("OFFSET", &it.value, scope))?;
            Ok((
                offset.unwrap_or(0),
                limit.as_ref().map_or(Ok(None), |it| row_count("LIMIT", it, scope))?,
            ))
        }
    }
}

/// `None` for NULL.
pub(super) fn row_count(
    clause: &'static str,
    syntax: &ast::Expr,
    scope: &Scope,
) -> Result<Option<u64>> {
    scope.binder.placeholders.expect(syntax, DataType::BigInt);
    let count = ExprBinder::new(&scope.inner(), clause).bind(syntax)?;
    if count.is_null() {
        return Ok(None);
    }
    let whole = count.as_constant().filter(|_| count.data_type.scale() == Some(0));
    let problem =
        || Error::query(format!("{clause} takes a whole number from 0 up, not {}", shown(syntax)));
    whole.and_then(|it| u64::try_from(it.key()).ok()).map(Some).ok_or_else(problem)
}

/// A scope that has the tables of `with`.
pub(super) fn define<'a>(with: &ast::With, outer: &'a Scope) -> Result<Scope<'a>> {
    let (ast::With { with_token: _, recursive, cte_tables }, mut scope) = (with, outer.inner());
    // Whether a table is held or written into its readers is chosen from the plan, and changes no row.
    for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
        refuse_any([(from.is_some() || alias.at.is_some(), "FROM or AT after a table of WITH")])?;
        let name = alias.name.value.clone();
        if scope.ctes.iter().any(|it| is_same_name(&it.name, &name)) {
            return Err(crate::sql::locate(
                Error::query(format!("WITH defines {} twice", shown(&name))),
                alias.name.span,
            ));
        }
        let recursion =
            recursive.then(|| bind_recursion(query, alias, &scope)).transpose()?.flatten();
        let Selected { plan, outputs, names } =
            recursion.map_or_else(|| bind(query, &scope), Ok)?;
        let projection = Projection { plan, outputs: outputs.clone() };
        let rows = match projection.outer_columns().0.is_empty() {
            true => CteRows::Shared(scope.binder.arena.add(projection)),
            false => CteRows::Inline(projection.plan.into()),
        };
        scope.ctes.push(Cte { name, names: renamed(names, &alias.columns)?, outputs, rows });
    }
    Ok(scope)
}

/// `None` if `query` does not read itself.
fn bind_recursion(
    query: &ast::Query,
    alias: &TableAlias,
    scope: &Scope,
) -> Result<Option<Selected>> {
    let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } =
        &*query.body
    else {
        return Ok(None);
    };
    let with = query.with.as_ref().map(|with| define(with, scope)).transpose()?;
    let (scope, arena) = (with.as_ref().unwrap_or(scope), &scope.binder.arena);
    let start = set_operation::bind(left, scope)?;
    let types: Vec<DataType> = start.outputs.iter().map(|it| it.data_type).collect();
    let columns: Vec<ColumnId> = arena.ids(types.iter().copied()).collect();
    let (mut own, outputs): (_, Vec<Expr>) =
        (scope.inner(), columns.iter().map(|&id| arena.expr(id)).collect());
    let rows = CteRows::Working { recursion: columns[0], is_read: Cell::new(false) };
    own.ctes.push(Cte {
        name: alias.name.value.clone(),
        names: renamed(start.names.clone(), &alias.columns)?,
        outputs: outputs.clone(),
        rows,
    });
    let mut step = set_operation::bind(right, &own)?.into_projection();
    if !matches!(&own.ctes[0].rows, CteRows::Working { is_read, .. } if is_read.get()) {
        // It will be bound again.
        return arena.note_copy(&start.plan).and(arena.note_copy(&step.plan)).map(|()| None);
    }
    refuse_any([
        (
            query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some(),
            "ORDER BY or LIMIT on a recursive table",
        ),
        (set_operation::is_by_name(*set_quantifier), "BY NAME in a recursive table"),
    ])?;
    set_operation::check_widths(types.len(), step.outputs.len(), "UNION")?;
    step.outputs = step
        .outputs
        .into_iter()
        .zip(types)
        .map(|(value, to)| cast(value, to))
        .collect::<Result<_>>()?;
    let (names, is_distinct) = (start.names.clone(), *set_quantifier != SetQuantifier::All);
    Ok(Some(Selected {
        plan: Plan::Recursive {
            start: start.into_projection().into(),
            step: step.into(),
            columns,
            is_distinct,
        },
        outputs,
        names,
    }))
}

impl Scope<'_> {
    /// The rows of the table that a `WITH` around this scope calls `name`.
    pub(super) fn cte(&self, name: &str) -> Result<Option<(Plan, Relation)>> {
        let cte = self
            .enclosing()
            .find_map(|scope| scope.ctes.iter().find(|it| is_same_name(&it.name, name)));
        let Some(cte) = cte else { return Ok(None) };
        let (definitions, mut values) = self.binder.arena.define(cte.outputs.clone());
        let ids = definitions.iter().map(|it| it.0);
        let plan = match &cte.rows {
            &CteRows::Shared(subplan) => Plan::Shared { subplan, columns: ids.zip(0..).collect() },
            CteRows::Inline(plan) => self.binder.arena.copy(plan)?.project(definitions),
            CteRows::Working { recursion, is_read } => {
                is_read.set(true);
                Plan::Working { recursion: *recursion, columns: ids.collect() }
            }
        };
        values
            .iter_mut()
            .zip(&cte.outputs)
            .filter(|(_, it)| it.is_null())
            .for_each(|(value, null)| *value = null.clone());
        Ok(Some((plan, Relation::computed(&cte.names, values).named(name))))
    }
}
