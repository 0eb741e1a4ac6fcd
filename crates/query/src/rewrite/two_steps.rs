//! Splits aggregates into a step over parts of the rows, and one over the results of that.

use bitsift_value::{DataType, Result, exact_mean, float_key};

use crate::expr::cast::cast;
use crate::expr::{self, Expr, RowFunction, logic};
use crate::plan::{Aggregate, Arena, ColumnId, Measure};

#[derive(Default)]
pub(crate) struct TwoSteps {
    /// More keys for the first step: the values that must count only once.
    pub more_keys: Vec<(ColumnId, Expr)>,
    pub first: Vec<(ColumnId, Aggregate)>,
    pub second: Vec<(ColumnId, Aggregate)>,
    /// The columns of the aggregates that were split, from those of the second step.
    pub results: Vec<(ColumnId, Expr)>,
}

fn counts_once(aggregate: &Aggregate) -> bool {
    aggregate.distinct || aggregate.measure == Measure::Estimate
}

impl TwoSteps {
    /// `None` if one of them needs all its rows at once, as a quantile does.
    pub fn of(aggregates: &[(ColumnId, Aggregate)], arena: &Arena) -> Result<Option<TwoSteps>> {
        use Measure::*;
        let mut steps = TwoSteps::default();
        for (id, aggregate) in aggregates {
            let mut twice = |first, second| {
                let partial =
                    add(&mut steps.first, Aggregate { measure: first, ..aggregate.clone() }, arena);
                add(&mut steps.second, Aggregate::of(second, partial), arena)
            };
            let result = match aggregate.measure {
                Count | Estimate | Sum | Avg if counts_once(aggregate) => {
                    let value = aggregate.argument.clone().unwrap_or(Expr::integer(1));
                    let (key, column) = arena.column(value.data_type);
                    let passes = aggregate.filter.clone().unwrap_or(Expr::boolean(true));
                    steps.more_keys.push((
                        key,
                        logic::case(vec![(passes, value)], Expr::null(column.data_type))?,
                    ));
                    add(
                        &mut steps.second,
                        Aggregate { argument: Some(column), filter: None, ..aggregate.clone() },
                        arena,
                    )
                }
                Count => expr::call(
                    "coalesce",
                    vec![cast(twice(Count, Sum), DataType::BigInt)?, Expr::integer(0)],
                )?,
                Avg => mean(twice(Sum, Sum), twice(Count, Sum))?,
                measure @ (Sum | Min | Max) => twice(measure, measure),
                _ => return Ok(None),
            };
            steps.results.push((*id, result));
        }
        Ok(Some(steps))
    }
}

fn add(step: &mut Vec<(ColumnId, Aggregate)>, aggregate: Aggregate, arena: &Arena) -> Expr {
    let (id, column) = arena.column(aggregate.data_type());
    step.push((id, aggregate));
    column
}

pub(crate) fn mean(sum: Expr, count: Expr) -> Result<Expr> {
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
