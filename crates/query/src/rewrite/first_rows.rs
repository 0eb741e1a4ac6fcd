//! `row_number() OVER (PARTITION BY id ORDER BY ts) = 1`, which `DISTINCT ON` is too, keeps one row for
//! each id. As an aggregate it needs a state for each id, and not all rows sorted.

use bitsift_value::{Cell, Datum};

use crate::expr::{Expr, Function};
use crate::plan::{Aggregate, Arena, Measure, Needed, Plan, WindowFunction};

/// Each column is an aggregate of its own.
const MOST_COLUMNS: usize = 8;

/// Changes `plan` if it is such a filter, and only the `needed` columns are read of it.
pub(super) fn as_aggregate(plan: &mut Plan, needed: &Needed, arena: &Arena) {
    if let Some(aggregate) = aggregated(plan, needed, arena) {
        *plan = aggregate;
    }
}

fn keeps_only_first(condition: &Expr, number: usize) -> bool {
    let Some((Function::Within(values), [subject])) = condition.as_call() else { return false };
    subject.as_column() == Some(number)
        && values.contains(Cell::Key(1))
        && !values.contains(Cell::Key(2))
        && values.is_uniform_from(2)
}

fn aggregated(plan: &Plan, needed: &Needed, arena: &Arena) -> Option<Plan> {
    let Plan::Filter { input, conditions } = plan else { return None };
    let Plan::Window { input: rows, window, functions } = &**input else { return None };
    let [(number, WindowFunction::RowNumber)] = functions[..] else { return None };
    let mut conditions = conditions.clone();
    conditions.remove(conditions.iter().position(|it| keeps_only_first(it, number))?);
    let mut read = needed.clone();
    conditions.iter().for_each(|it| read.add(it));
    let read = read.within(&rows.columns()).exprs();
    if window.partition.is_empty() || read.len() > MOST_COLUMNS || input.is_volatile() {
        return None;
    }
    let (keys, key_columns) = arena.define(window.partition.clone());
    let (mut aggregates, mut columns) =
        (Vec::new(), vec![(number, Expr::constant(Datum::Key(1), arena.expr(number).data_type))]);
    for value in read {
        let key = window
            .partition
            .iter()
            .position(|it| *it == value && !value.data_type.has_equal_keys());
        let own = key.map(|at| key_columns[at].clone()).unwrap_or_else(|| {
            let (id, column) = arena.column(value.data_type);
            aggregates.push((
                id,
                Aggregate {
                    order: window.order.clone(),
                    ..Aggregate::of(Measure::First, value.clone())
                },
            ));
            column
        });
        columns.push((value.as_column()?, own));
    }
    Some((**rows).clone().aggregate(keys, aggregates).project(columns).filter(conditions))
}
