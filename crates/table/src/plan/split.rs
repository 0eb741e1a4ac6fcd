//! Splits a query into one for a part of the table, and one over the rows that all parts return.

use bitsift_value::{DataType, Field, Result, exact_mean, float_key};

use super::{Aggregate, Grouping, Measure, Mode, Predicate, Query, SortKey};
use crate::expr::cast::cast;
use crate::expr::{self, Expr, RowFunction, logic};

/// `None` if no part can be answered alone, as for a quantile.
pub(crate) fn split(query: &Query) -> Result<Option<(Query, Query)>> {
    let whole = Query { filter: Predicate::of(&Expr::boolean(true), true)?, ..query.clone() };
    match &query.grouping {
        _ if query.mode != Mode::Run => Ok(None),
        None => Ok(Some(split_rows(query, whole))),
        Some(grouping) if grouping.aggregates.iter().all(merges) => {
            split_groups(query, grouping, whole).map(Some)
        }
        Some(_) => Ok(None),
    }
}

fn merges(aggregate: &Aggregate) -> bool {
    !matches!(aggregate.measure, Measure::Quantile { .. } | Measure::Variance { .. })
}

fn columns(types: impl Iterator<Item = DataType>) -> Vec<Expr> {
    types.enumerate().map(|(at, data_type)| Expr::column(at, data_type)).collect()
}

fn fields(outputs: &[Expr]) -> Vec<Field> {
    outputs
        .iter()
        .enumerate()
        .map(|(at, it)| Field { name: at.to_string(), data_type: it.data_type })
        .collect()
}

/// Each part returns its first rows, with what they are ordered by.
fn split_rows(query: &Query, whole: Query) -> (Query, Query) {
    let outputs: Vec<Expr> =
        query.outputs.iter().chain(query.order.iter().map(|key| &key.expr)).cloned().collect();
    let mut shown = columns(outputs.iter().map(|it| it.data_type));
    let order = query
        .order
        .iter()
        .zip(shown.split_off(query.outputs.len()))
        .map(|(key, expr)| SortKey { expr, ..key.clone() });
    let limit = query.limit.map(|limit| limit.saturating_add(query.offset));
    let part = Query { fields: fields(&outputs), outputs, offset: 0, limit, ..query.clone() };
    (part, Query { order: order.collect(), outputs: shown, ..whole })
}

/// Each part returns its groups, split further by the values that must count only once.
fn split_groups(query: &Query, grouping: &Grouping, whole: Query) -> Result<(Query, Query)> {
    let counts_once = |it: &Aggregate| it.distinct || it.measure == Measure::Estimate;
    let mut part = Grouping {
        keys: grouping.keys.clone(),
        unnest: grouping.unnest.clone(),
        ..Grouping::default()
    };
    for Aggregate { argument, filter, .. } in
        grouping.aggregates.iter().filter(|it| counts_once(it))
    {
        let value = argument.clone().unwrap_or(Expr::integer(1));
        let filtered = filter
            .clone()
            .map(|filter| logic::case(vec![(filter, value.clone())], Expr::null(value.data_type)));
        part.keys.push(filtered.unwrap_or(Ok(value))?);
    }
    let keys = columns(grouping.keys.iter().map(|it| it.data_type));
    let (mut last, mut results) = (
        Grouping {
            keys: keys.clone(),
            drops_repeats: grouping.drops_repeats,
            ..Grouping::default()
        },
        keys,
    );
    let mut finish = |measure, distinct, column: Expr| {
        let place = last.keys.len() + last.aggregates.len();
        Expr::column(
            place,
            last.aggregates
                .push_mut(Aggregate { measure, argument: Some(column), distinct, filter: None })
                .data_type(),
        )
    };
    let mut next_key = grouping.keys.len();
    for aggregate in &grouping.aggregates {
        if counts_once(aggregate) {
            results.push(finish(
                aggregate.measure,
                aggregate.distinct,
                Expr::column(next_key, part.keys[next_key].data_type),
            ));
            next_key += 1;
            continue;
        }
        let mut in_two_steps = |first, second| {
            let place = part.keys.len() + part.aggregates.len();
            let partial =
                part.aggregates.push_mut(Aggregate { measure: first, ..aggregate.clone() });
            finish(second, false, Expr::column(place, partial.data_type()))
        };
        results.push(match aggregate.measure {
            Measure::Count => expr::call(
                "coalesce",
                vec![
                    cast(in_two_steps(Measure::Count, Measure::Sum), DataType::BigInt)?,
                    Expr::integer(0),
                ],
            )?,
            Measure::Avg => mean(
                in_two_steps(Measure::Sum, Measure::Sum),
                in_two_steps(Measure::Count, Measure::Sum),
            )?,
            measure => in_two_steps(measure, measure),
        });
    }
    let rewritten = |expr: &Expr| substitute(expr, &results);
    last.having = grouping.having.as_ref().map(rewritten);
    let order = query
        .order
        .iter()
        .map(|key| SortKey { expr: rewritten(&key.expr), ..key.clone() })
        .collect();
    let outputs = columns(
        part.keys
            .iter()
            .map(|it| it.data_type)
            .chain(part.aggregates.iter().map(Aggregate::data_type)),
    );
    // A table has at least one column.
    let outputs = if outputs.is_empty() { vec![Expr::integer(0)] } else { outputs };
    Ok((
        Query {
            grouping: Some(part),
            fields: fields(&outputs),
            outputs,
            order: Vec::new(),
            offset: 0,
            limit: None,
            ..query.clone()
        },
        Query {
            grouping: Some(last),
            outputs: query.outputs.iter().map(rewritten).collect(),
            order,
            ..whole
        },
    ))
}

fn mean(sum: Expr, count: Expr) -> Result<Expr> {
    let scale = sum.data_type.scale();
    let mean = RowFunction::keyed("mean", move |cells| {
        let (sum, count) = (cells[0], cells[1].key() as f64);
        Ok(Some(float_key(match scale {
            Some(scale) => exact_mean(sum.key() as f64, count, scale),
            None => sum.float() / count,
        })))
    });
    mean.of(DataType::Double, vec![sum, count])
}

fn substitute(expr: &Expr, columns: &[Expr]) -> Expr {
    let Ok(result) = match expr.as_column() {
        Some(at) => Ok(columns[at].clone()),
        None => expr.map_arguments(|argument| {
            Ok::<_, std::convert::Infallible>(substitute(argument, columns))
        }),
    };
    result
}
