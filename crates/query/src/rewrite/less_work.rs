//! Takes out of an aggregate what can be computed once for each group, and not for each row.

use bitsift_value::{Cell, Result};

use crate::bounds::Bounds;
use crate::expr::arithmetic::{self, Operator};
use crate::expr::{Expr, Function};
use crate::plan::{Aggregate, Arena, ColumnId, Measure, Plan, Projection};

pub(super) fn simplify(plan: &mut Plan, subplans: &[Projection], arena: &Arena) -> Result<()> {
    let Plan::Aggregate { input, keys, aggregates, .. } = plan else { return Ok(()) };
    let mut later = dependent_keys(keys)?;
    let mut kept = Vec::new();
    for (id, aggregate) in std::mem::take(aggregates) {
        let mut column = |aggregate: Aggregate| {
            let known =
                kept.iter().find(|it: &&(ColumnId, Aggregate)| it.1 == aggregate).map(|it| it.0);
            arena.expr(known.unwrap_or_else(|| {
                kept.push_mut((arena.column(aggregate.data_type()).0, aggregate)).0
            }))
        };
        match linear_sum(&aggregate, input, subplans, &mut column)? {
            Some(sum) => later.push((id, sum)),
            None => kept.push((id, aggregate)),
        }
    }
    *aggregates = kept;
    *plan = std::mem::take(plan).extend(later);
    Ok(())
}

/// Takes out the keys that follow from others, as `x + 1` does from `x`, and returns their definitions.
fn dependent_keys(keys: &mut Vec<(ColumnId, Expr)>) -> Result<Vec<(ColumnId, Expr)>> {
    let plain = keys.iter().filter(|it| !it.1.data_type.has_equal_keys());
    let plain: Vec<(ColumnId, Expr)> = plain
        .filter_map(|(id, key)| Some((key.as_column()?, Expr::column(*id, key.data_type))))
        .collect();
    let follows = |(_, key): &mut (ColumnId, Expr)| {
        let reads_other = key.reads_any(&|id| plain.iter().all(|it| it.0 != id));
        !plain.is_empty() && key.as_column().is_none() && !key.is_volatile() && !reads_other
    };
    keys.extract_if(.., follows).map(|(id, key)| Ok((id, key.substitute(&plain)?))).collect()
}

/// `sum(x + c)` from `sum(x)` and `count(x)`, and `sum(x * c)` from the former, if no row can overflow.
fn linear_sum(
    aggregate: &Aggregate,
    input: &Plan,
    subplans: &[Projection],
    column: &mut dyn FnMut(Aggregate) -> Expr,
) -> Result<Option<Expr>> {
    let is_plain_sum = aggregate.measure == Measure::Sum && !aggregate.distinct;
    let Some(term) = aggregate.argument.as_ref().filter(|_| is_plain_sum) else { return Ok(None) };
    let Some((&Function::Arithmetic(operator), sides @ [left, right])) = term.as_call() else {
        return Ok(None);
    };
    let (value, constant) =
        if left.as_constant().is_some() { (right, left) } else { (left, right) };
    let (Some(Cell::Key(fixed)), Some(bounds)) =
        (constant.as_constant(), Bounds::of(value, input, subplans)?)
    else {
        return Ok(None);
    };
    let largest = i128::from(bounds.least.unsigned_abs().max(bounds.greatest.unsigned_abs()));
    let reach = match operator {
        Operator::Add | Operator::Subtract => {
            fixed.checked_abs().and_then(|it| it.checked_add(largest))
        }
        Operator::Multiply => fixed.checked_abs().and_then(|it| it.checked_mul(largest)),
        _ => None,
    };
    if term.data_type.scale().is_none() || reach.is_none_or(|it| it > i64::MAX.into()) {
        return Ok(None);
    }
    let mut of = |measure| {
        column(Aggregate {
            measure,
            argument: Some(value.without_plain_cast().clone()),
            ..aggregate.clone()
        })
    };
    let (sum, mut other) = (of(Measure::Sum), constant.clone());
    if operator != Operator::Multiply {
        let count = crate::expr::cast::cast(of(Measure::Count), bitsift_value::DataType::exact(0))?;
        other = arithmetic::apply(count, Operator::Multiply, other)?;
    }
    let (left, right) = if sides[0] == *value { (sum, other) } else { (other, sum) };
    arithmetic::apply(left, operator, right).map(Some)
}
