//! Moves each condition as near to the tables as it can go, where bitmaps answer it.

use bitsift_value::{Cell, Result};

use super::conditions::{factored, implied, rejects_nulls};
use super::estimate::Estimator;
use super::join_order;
use crate::expr::Expr;
use crate::expr::conjuncts;
use crate::plan::{ColumnId, ColumnSet, Join, JoinKind, Plan, Scan};
use crate::stack::deeper;

/// A condition is not moved through a computed column if that would make it larger than this.
const MOST_GROWTH: u32 = 256;

/// Most queries only filter, group and sort one table, and need no more than their filter moved into
/// its scan. Returns false, and changes nothing, for any other.
pub(super) fn into_sole_table(plan: &mut Plan) -> bool {
    match plan {
        Plan::Scan(_) => true,
        Plan::Aggregate { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => {
            deeper(|| into_sole_table(input))
        }
        Plan::Filter { input, conditions } if !conditions.iter().any(Expr::is_volatile) => {
            let Plan::Scan(scan) = &**input else { return false };
            *plan = Plan::Scan(Scan { filter: std::mem::take(conditions), ..scan.clone() });
            true
        }
        _ => false,
    }
}

/// `plan` without the rows that fail `conditions`, and with its joins in a good order.
pub(super) fn push(plan: Plan, conditions: Vec<Expr>, estimator: &Estimator) -> Result<Plan> {
    if conditions.iter().any(|it| it.as_constant().is_some_and(|truth| truth != Cell::Key(1))) {
        return Ok(push(plan, Vec::new(), estimator)?.filter(vec![Expr::boolean(false)]));
    }
    deeper(|| push_into(plan, conditions, estimator))
}

fn push_into(mut plan: Plan, conditions: Vec<Expr>, estimator: &Estimator) -> Result<Plan> {
    let (below, above) = match plan {
        Plan::Scan(mut scan) => {
            scan.filter.extend(conditions);
            scan.rows.take();
            return Ok(Plan::Scan(scan));
        }
        Plan::Filter { input, conditions: own } => {
            // What is drawn for each row has to see just the rows that it was written for.
            let (volatile, mut stable): (Vec<_>, Vec<_>) =
                own.iter().flat_map(conjuncts).partition(Expr::is_volatile);
            stable.extend(conditions);
            return Ok(push(*input, stable, estimator)?.filter(volatile));
        }
        Plan::Join(join) => return push_into_join(*join, factored(&conditions)?, estimator),
        Plan::Union { ref mut inputs, ref columns } => {
            let mut above = Vec::new();
            for input in inputs {
                let definitions: Vec<_> =
                    columns.iter().copied().zip(input.outputs.iter().cloned()).collect();
                let (below, left) = through(&conditions, &definitions, |_| true)?;
                input.plan = push(std::mem::take(&mut input.plan), below, estimator)?;
                above.extend(left.into_iter().filter(|it| !above.contains(it)).collect::<Vec<_>>());
            }
            return Ok(plan.filter(above));
        }
        _ if conditions.is_empty() => Default::default(),
        Plan::Project { ref columns, .. } => through(&conditions, columns, |_| true)?,
        Plan::Aggregate { ref keys, .. } if !keys.is_empty() => {
            let ids: ColumnSet =
                keys.iter().filter(|it| !it.1.data_type.has_equal_keys()).map(|it| it.0).collect();
            let mixed = conditions.iter().filter(|it| !ids.covers(it));
            let of_keys =
                mixed.filter_map(|it| implied(it, &ids).transpose()).collect::<Result<Vec<_>>>()?;
            through(&[conditions, of_keys].concat(), keys, |it| ids.covers(it))?
        }
        Plan::Window { ref window, .. } => {
            let plain = window.partition.iter().filter(|it| !it.data_type.has_equal_keys());
            let ids: ColumnSet = plain.filter_map(Expr::as_column).collect();
            conditions.into_iter().partition(|it| ids.covers(it))
        }
        Plan::Unnest { element, .. } => conditions.into_iter().partition(|it| !it.reads(element)),
        Plan::Sort { .. } => (conditions, Vec::new()),
        _ => (Vec::new(), conditions),
    };
    let mut below = Some(below);
    for input in plan.inputs_mut() {
        *input = push(std::mem::take(input), below.take().unwrap_or_default(), estimator)?;
    }
    Ok(onto_table(plan)?.filter(above))
}

/// The conditions that `may_pass` an operator with these `definitions`, as its input spells them, and
/// the others.
fn through(
    conditions: &[Expr],
    definitions: &[(ColumnId, Expr)],
    may_pass: impl Fn(&Expr) -> bool,
) -> Result<(Vec<Expr>, Vec<Expr>)> {
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for condition in conditions {
        let moved = may_pass(condition).then(|| condition.substitute(definitions).ok()).flatten();
        match moved
            .filter(|it| !it.is_volatile() && it.size <= condition.size.saturating_add(MOST_GROWTH))
        {
            Some(moved) => below.extend(conjuncts(&moved)),
            None => above.push(condition.clone()),
        }
    }
    Ok((below, above))
}

/// An aggregate that stands directly on a table works on its codes, so columns that are only renamed
/// or computed between the two are written into the aggregate.
fn onto_table(mut plan: Plan) -> Result<Plan> {
    fn is_on_table(plan: &Plan) -> bool {
        match plan {
            Plan::Project { input, columns, .. } => {
                columns.iter().all(|(_, it)| !it.is_volatile() && it.size <= 16)
                    && matches!(**input, Plan::Scan(_))
            }
            _ => false,
        }
    }
    if let Plan::Aggregate { input, .. } = &mut plan
        && is_on_table(input)
        && let Plan::Project { input: table, columns, .. } = std::mem::take(&mut **input)
    {
        *input = table;
        plan.substitute(&columns)?;
    }
    Ok(plan)
}

fn push_into_join(mut join: Join, conditions: Vec<Expr>, estimator: &Estimator) -> Result<Plan> {
    let (left, right) = (join.left.columns(), join.right.columns());
    let rejects = |side: &ColumnSet| conditions.iter().any(|it| rejects_nulls(it, side));
    // Rows that an outer join makes up do not survive a condition that rejects their NULLs.
    match (join.kind, rejects(&left), rejects(&right)) {
        (JoinKind::Left, _, true) | (JoinKind::Full, true, true) => join.kind = JoinKind::Inner,
        (JoinKind::Full, true, _) => join.kind = JoinKind::Left,
        (JoinKind::Full, _, true) => {
            std::mem::swap(&mut join.left, &mut join.right);
            return push_into_join(join, conditions, estimator);
        }
        _ => {}
    }
    if join.kind == JoinKind::Inner {
        let (mut tables, mut all) = (Vec::new(), Vec::new());
        flatten(Plan::Join(join.into()), &mut tables, &mut all);
        all.extend(conditions);
        let is_inner = |table: &Plan, all: &[Expr]| match table {
            Plan::Join(join) if join.kind == JoinKind::Left => {
                let right = join.right.columns();
                all.iter().any(|it| rejects_nulls(it, &right))
            }
            _ => false,
        };
        while let Some(at) = tables.iter().position(|table| is_inner(table, &all))
            && let Plan::Join(mut join) = tables.remove(at)
        {
            let mut own = Vec::new();
            join.kind = JoinKind::Inner;
            flatten(Plan::Join(join), &mut tables, &mut own);
            all.splice(..0, own);
        }
        return push_into_inner_joins(tables, factored(&all)?, estimator);
    }
    join.rows.take();
    let is_full = join.kind == JoinKind::Full;
    let (mut to_left, above): (Vec<_>, Vec<_>) =
        conditions.into_iter().partition(|it| !is_full && left.covers(it));
    let mut to_right = Vec::new();
    for condition in factored(&std::mem::take(&mut join.conditions))? {
        match join.kind {
            _ if is_full || condition.is_volatile() => join.conditions.push(condition),
            _ if right.covers(&condition) => to_right.push(condition),
            JoinKind::Semi if left.covers(&condition) => to_left.push(condition),
            _ => {
                to_right.extend(implied(&condition, &right)?);
                join.conditions.push(condition)
            }
        }
    }
    join.left = push(join.left, to_left, estimator)?;
    join.right = push(join.right, to_right, estimator)?;
    // Only a streamed left side can tell a second match, or an unknown one.
    let may_build_left = join.kind != JoinKind::Single && join.tested.is_empty();
    join.builds_left =
        may_build_left && 2.0 * estimator.rows(&join.left)? < estimator.rows(&join.right)?;
    Ok(Plan::Join(join.into()).filter(above))
}

/// Takes nested inner joins apart.
fn flatten(plan: Plan, tables: &mut Vec<Plan>, conditions: &mut Vec<Expr>) {
    match plan {
        Plan::Join(join) if join.kind == JoinKind::Inner => {
            let Join { left, right, conditions: own, .. } = *join;
            [left, right].into_iter().for_each(|side| deeper(|| flatten(side, tables, conditions)));
            conditions.extend(own);
        }
        Plan::Filter { input, conditions: own } if !own.iter().any(Expr::is_volatile) => {
            deeper(|| flatten(*input, tables, conditions));
            conditions.extend(own);
        }
        other => tables.push(other),
    }
}

fn push_into_inner_joins(
    tables: Vec<Plan>,
    conditions: Vec<Expr>,
    estimator: &Estimator,
) -> Result<Plan> {
    let (volatile, mut between): (Vec<_>, Vec<_>) =
        conditions.into_iter().partition(Expr::is_volatile);
    let mut filtered = Vec::new();
    for table in tables {
        let columns = table.columns();
        let mut own: Vec<Expr> = between.extract_if(.., |it| columns.covers(it)).collect();
        for condition in between.iter().filter(|it| columns.touches(it)) {
            own.extend(implied(condition, &columns)?);
        }
        filtered.push(push(table, own, estimator)?);
    }
    Ok(join_order::join_all(filtered, between, estimator)?.filter(volatile))
}
