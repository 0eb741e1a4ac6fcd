//! One `SELECT`. Its expressions are bound first, and then its operators stacked in the order of SQL:
//! `FROM`, `WHERE`, groups, `HAVING`, windows, `QUALIFY`, `DISTINCT`, `ORDER BY` and `LIMIT`.

use bitsift_value::{Error, Result};
use sqlparser::ast::{self, OrderByKind};

use super::clauses::Clauses;
use super::expression::ExprBinder;
use super::grouping::{self, GroupBy};
use super::query::Page;
use super::scope::Scope;
use super::{Selected, from, pivot, refuse_any, select_list};
use crate::expr::{Comparison, Expr, logic};
use crate::plan::{Plan, Window};

pub(super) fn bind(
    select: &ast::Select,
    order_by: Option<&OrderByKind>,
    (offset, limit): Page,
    outer: &Scope,
) -> Result<Selected> {
    let (mut clauses, mut scope, arena) =
        (Clauses::of(select)?, outer.inner(), &outer.binder.arena);
    scope.named_windows = clauses.named_windows;
    let mut plan = match pivot::with_group_by(&mut clauses, &mut scope)? {
        Some(plan) => plan,
        None => from::bind(clauses.from, &mut scope)?,
    };
    if let Some((_, sample)) = scope.binder.samples.iter().find(|it| it.0 == Some(clauses.start)) {
        plan = from::sample(plan, sample, arena)?;
    }
    let (mut outputs, names) = select_list::bind(&mut scope, clauses.projection)?;
    let scope = &scope;
    if let Some(condition) = clauses.selection {
        let condition = ExprBinder::new(scope, "WHERE").condition(condition)?;
        plan = scope.pending.borrow().filter(plan, &condition, arena)?;
    }
    scope.binder.list_columns(&mut plan)?;

    let group_by = GroupBy::bind(clauses.group_by, &outputs, scope)?;
    let is_grouped = |scope: &Scope| {
        group_by.is_given
            || clauses.having.is_some()
            || !scope.pending.borrow().aggregates.is_empty()
    };
    let after_groups =
        ExprBinder::after_groups(scope, is_grouped(scope).then_some(&group_by.keys[..]));
    let mut having = clauses
        .having
        .map(|it| after_groups.without_windows("HAVING").condition(it))
        .transpose()?;
    let mut qualify = clauses.qualify.map(|it| after_groups.condition(it)).transpose()?;
    let mut order = select_list::order(after_groups, &outputs, &names, order_by)?;
    let listed =
        |key| select_list::listed_or_bound(after_groups, "DISTINCT ON", &outputs, &names, key);
    let mut distinct_on = clauses.distinct_on.iter().map(listed).collect::<Result<Vec<_>>>()?;
    if is_grouped(scope) || !scope.pending.borrow().groupings.is_empty() {
        let has_several = !scope.pending.borrow().zipped.is_empty();
        refuse_any([(has_several, "unnest of several lists in one select list, with groups,")])?;
        let ordered = order.iter_mut().map(|key| &mut key.expr);
        let later = outputs
            .iter_mut()
            .chain(&mut having)
            .chain(&mut qualify)
            .chain(ordered)
            .chain(&mut distinct_on);
        plan = group_by.apply(plan, later.collect(), scope)?;
    }

    let mut pending = scope.pending.take();
    if let Some(having) = &having {
        plan = pending.filter(plan, having, arena)?;
    }
    if qualify.is_some() && pending.windows.is_empty() {
        return Err(Error::query("QUALIFY needs a window function")
            .with_help("WHERE and HAVING filter other values"));
    }
    for (window, functions) in std::mem::take(&mut pending.windows) {
        let read = window.exprs().chain(functions.iter().flat_map(|it| it.1.exprs()));
        plan = Plan::Window {
            input: pending.join_subqueries(plan, read, arena)?.into(),
            window,
            functions,
        };
    }
    if let Some(qualify) = &qualify {
        plan = pending.filter(plan, qualify, arena)?;
    }
    if let Some((element, list)) = pending.unnest.take() {
        plan = Plan::Unnest {
            input: pending.join_subqueries(plan, [&list], arena)?.into(),
            list,
            element,
        };
        plan = plan.extend(pending.unzipped(arena.expr(element), arena)?);
    }
    plan = pending.join_subqueries(
        plan,
        outputs.iter().chain(order.iter().map(|key| &key.expr)).chain(&distinct_on),
        arena,
    )?;

    // A value that is drawn for each row is drawn once, for all clauses that name it.
    let (drawn, columns) =
        arena.define(outputs.iter().filter(|it| it.is_volatile()).cloned().collect());
    for ((_, value), column) in drawn.iter().zip(columns) {
        let uses = outputs
            .iter_mut()
            .chain(order.iter_mut().map(|key| &mut key.expr))
            .chain(&mut distinct_on);
        uses.filter(|it| **it == *value).for_each(|it| *it = column.clone());
    }
    plan = plan.extend(drawn);
    if clauses.distinct {
        plan = grouping::distinct(plan, &mut outputs, &mut order, arena).map_err(|id| {
            let name = if pending.late.contains(id) {
                "what ORDER BY names".into()
            } else {
                format!("the column {}", scope.name_of(id))
            };
            Error::query(format!("{name} must be in SELECT DISTINCT's list"))
        })?;
    } else if !distinct_on.is_empty() {
        let (numbered, number) =
            plan.number_rows(Window { partition: distinct_on, order: order.clone() }, arena);
        plan = numbered.filter(vec![logic::compare(number, Comparison::Equal, Expr::integer(1))?]);
    }
    Ok(Selected { plan: plan.sort(order).limit(offset, limit), outputs, names })
}
