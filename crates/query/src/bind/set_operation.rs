//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`.

use std::sync::Arc;

use bitsift_value::{Batch, Cell, Column, DataType, Error, Result};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::expression::ExprBinder;
use super::scope::Scope;
use super::{Selected, grouping, is_same_name, query, refuse_any, select, shown};
use crate::expr::cast::{cast, unify};
use crate::expr::{Expr, logic};
use crate::plan::{Arena, JoinKind, Plan, Window};
use crate::stack::deeper;

pub(super) fn is_by_name(quantifier: SetQuantifier) -> bool {
    matches!(
        quantifier,
        SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
    )
}

pub(super) fn bind(body: &SetExpr, scope: &Scope) -> Result<Selected> {
    // A chain leans left, and may be thousands long.
    let (mut first, mut operations, arena) = (body, Vec::new(), &scope.binder.arena);
    while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
        operations.push((*op, *set_quantifier, right));
        first = left;
    }
    let mut result = deeper(|| match first {
        SetExpr::Select(select) => select::bind(select, None, (0, None), scope),
        SetExpr::Query(query) => query::bind(query, scope),
        SetExpr::Values(rows) => values(rows, &[], scope),
        other => Err(Error::unsupported(format!("{}, inside a query,", shown(other)))),
    })?;
    operations.reverse();
    for run in operations.chunk_by(|a, b| a.0 == SetOperator::Union && (a.0, a.1) == (b.0, b.1)) {
        let (operator, quantifier, _) = run[0];
        let keeps_repeats = matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
        let mut sides = [Ok(result)]
            .into_iter()
            .chain(run.iter().map(|it| bind(it.2, scope)))
            .collect::<Result<Vec<_>>>()?;
        if is_by_name(quantifier) {
            refuse_any([(operator != SetOperator::Union, "BY NAME, other than after UNION,")])?;
            align_by_name(&mut sides);
        }
        align_types(&mut sides, &operator.to_string())?;
        result = match operator {
            SetOperator::Union if keeps_repeats => union(sides, arena),
            SetOperator::Union => distinct(union(sides, arena), arena)?,
            SetOperator::Intersect => matching(sides, JoinKind::Semi, keeps_repeats, arena)?,
            SetOperator::Except | SetOperator::Minus => {
                matching(sides, JoinKind::Anti, keeps_repeats, arena)?
            }
        };
        scope.binder.check_depth(&result.plan)?;
    }
    Ok(result)
}

pub(super) fn check_widths(left: usize, right: usize, operator: &str) -> Result<()> {
    if left == right {
        Ok(())
    } else {
        Err(Error::query(format!("the sides of {operator} have {left} and {right} columns")))
    }
}

/// Gives each side the columns of all, which are NULL where it lacks them.
fn align_by_name(sides: &mut [Selected]) {
    let mut all: Vec<String> = Vec::new();
    for name in sides.iter().flat_map(|side| bitsift_value::unique_names(&side.names)) {
        all.extend((!all.iter().any(|it| is_same_name(it, &name))).then_some(name));
    }
    for side in sides {
        let names = bitsift_value::unique_names(&side.names);
        let value = |name: &String| {
            names
                .iter()
                .position(|it| is_same_name(it, name))
                .map_or(Expr::null(DataType::Text), |at| side.outputs[at].clone())
        };
        (side.outputs, side.names) = (all.iter().map(value).collect(), all.clone());
    }
}

/// Casts each column to the type of all sides: text, if any has that.
fn align_types(sides: &mut [Selected], operator: &str) -> Result<()> {
    sides
        .iter()
        .try_for_each(|side| check_widths(sides[0].outputs.len(), side.outputs.len(), operator))?;
    for at in 0..sides[0].outputs.len() {
        let values: Vec<Expr> = sides.iter().map(|side| side.outputs[at].clone()).collect();
        let values = match values.iter().any(|it| it.data_type == DataType::Text && !it.is_null()) {
            true => values.into_iter().map(|it| cast(it, DataType::Text)).collect::<Result<_>>()?,
            false => {
                unify(values)
                    .map_err(|error| {
                        error.in_context(format_args!("column {} of {operator}", at + 1))
                    })?
                    .1
            }
        };
        sides.iter_mut().zip(values).for_each(|(side, value)| side.outputs[at] = value);
    }
    Ok(())
}

/// All rows of `sides`, whose columns have the same types.
pub(super) fn union(sides: Vec<Selected>, arena: &Arena) -> Selected {
    let (columns, mut outputs) = arena.define(sides[0].outputs.clone());
    let others = sides[1..].iter().flat_map(|side| columns.iter().zip(&side.outputs));
    others.for_each(|((id, _), value)| arena.note_source(*id, value));
    for (at, output) in outputs
        .iter_mut()
        .enumerate()
        .filter(|(at, _)| sides.iter().all(|side| side.outputs[*at].is_null()))
    {
        *output = sides[0].outputs[at].clone();
    }
    let (names, columns) = (sides[0].names.clone(), columns.into_iter().map(|it| it.0).collect());
    Selected {
        plan: Plan::Union {
            inputs: sides.into_iter().map(Selected::into_projection).collect(),
            columns,
        },
        outputs,
        names,
    }
}

fn distinct(mut rows: Selected, arena: &Arena) -> Result<Selected> {
    rows.plan = grouping::distinct(rows.plan, &mut rows.outputs, &mut [], arena)
        .map_err(|_| Error::unsupported("this DISTINCT"))?;
    Ok(rows)
}

/// The left side's rows that the right has, or lacks. With repeats, the nth copy of a row on the left
/// goes with the nth on the right.
fn matching(
    sides: Vec<Selected>,
    kind: JoinKind,
    keeps_repeats: bool,
    arena: &Arena,
) -> Result<Selected> {
    let numbered = |side: Selected| {
        let (columns, mut keys) = arena.define(side.outputs);
        let (mut plan, outputs) = (side.plan.project(columns), keys.clone());
        if keeps_repeats {
            let number;
            (plan, number) =
                plan.number_rows(Window { partition: keys.clone(), order: Vec::new() }, arena);
            keys.push(number);
        }
        (Selected { plan, outputs, names: side.names }, keys)
    };
    let mut sides = sides.into_iter().map(numbered);
    let (Some((left, left_keys)), Some((right, right_keys))) = (sides.next(), sides.next()) else {
        unreachable!("it has two sides")
    };
    let left = if keeps_repeats { left } else { distinct(left, arena)? };
    let left_keys = if keeps_repeats { left_keys } else { left.outputs.clone() };
    let conditions = left_keys
        .into_iter()
        .zip(right_keys)
        .map(|(a, b)| logic::is_same(a, b))
        .collect::<Result<_>>()?;
    Ok(Selected { plan: left.plan.join(kind, right.plan, conditions), ..left })
}

/// `targets` are the types of the columns that an `INSERT` puts them in.
pub(super) fn values(
    ast::Values { explicit_row: _, value_keyword: _, rows }: &ast::Values,
    targets: &[DataType],
    scope: &Scope,
) -> Result<Selected> {
    let (scope, arena) = (scope.inner(), &scope.binder.arena);
    let mut columns = vec![Vec::with_capacity(rows.len()); rows.first().map_or(0, |row| row.len())];
    for row in rows {
        if row.len() != columns.len() || row.is_empty() {
            return Err(Error::query(format!(
                "the rows of VALUES have {} and {} values",
                columns.len(),
                row.len()
            )));
        }
        for (column, value) in columns.iter_mut().zip(row.iter()) {
            column.push(ExprBinder::new(&scope, "VALUES").bind(value)?);
        }
    }
    let columns = columns
        .into_iter()
        .enumerate()
        .map(|(at, it)| Ok(unify(for_target(it, targets.get(at))?)?.1))
        .collect::<Result<Vec<Vec<Expr>>>>()?;
    let names: Vec<String> = (0..columns.len()).map(|at| format!("col{at}")).collect();
    if columns.iter().flatten().all(|it| it.as_constant().is_some()) {
        return Ok(constant_rows(&columns, names, arena));
    }
    let row = |at: usize| {
        let outputs: Vec<Expr> = columns.iter().map(|column| column[at].clone()).collect();
        Ok(Selected {
            plan: scope.pending.borrow().join_subqueries(Plan::default(), &outputs, arena)?,
            outputs,
            names: names.clone(),
        })
    };
    Ok(union((0..rows.len()).map(row).collect::<Result<_>>()?, arena))
}

/// Values of several types each go straight to the `target`, since their common type would make
/// '007' beside 8 a 7. Numbers stay as they are for a decimal column, which may widen for them.
fn for_target(values: Vec<Expr>, target: Option<&DataType>) -> Result<Vec<Expr>> {
    let mut types = values.iter().filter(|it| !it.is_null()).map(|it| it.data_type);
    let is_mixed = types.next().is_some_and(|first| types.any(|it| it != first));
    let Some(&target) = target.filter(|_| is_mixed) else { return Ok(values) };
    let is_long = |it: &Expr| {
        it.data_type.scale().is_some()
            && matches!(it.as_constant(), Some(Cell::Key(key)) if key.abs() >= 10_i128.pow(15))
    };
    // Beside a float, a long number would lose digits.
    let takes_floats = !values.iter().any(is_long);
    let stays = |it: &Expr| {
        target.scale().unwrap_or(0) > 0
            && (it.data_type.scale().is_some() || takes_floats && it.data_type.is_float())
    };
    values.into_iter().map(|it| if stays(&it) { Ok(it) } else { cast(it, target) }).collect()
}

/// A table of `columns` of constants, each of one type. Without rows they are text.
pub(super) fn constant_rows(columns: &[Vec<Expr>], names: Vec<String>, arena: &Arena) -> Selected {
    let type_of = |column: &Vec<Expr>| column.first().map_or(DataType::Text, |it| it.data_type);
    let cells = columns.iter().map(|column| {
        Column::from_cells(type_of(column), column.iter().filter_map(Expr::as_constant))
    });
    let (batch, ids) = (
        Arc::new(Batch { columns: cells.collect(), rows: columns[0].len() }),
        arena.ids(columns.iter().map(type_of)),
    );
    let output = |(id, column): (usize, &Vec<Expr>)| {
        column
            .first()
            .filter(|_| column.iter().all(Expr::is_null))
            .cloned()
            .unwrap_or(arena.expr(id))
    };
    for (id, column) in ids.clone().zip(columns) {
        column.iter().for_each(|value| arena.note_source(id, value));
    }
    let outputs = ids.clone().zip(columns).map(output).collect();
    Selected { plan: Plan::Values { batch, columns: ids.collect() }, outputs, names }
}
