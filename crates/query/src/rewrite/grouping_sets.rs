//! `ROLLUP`, `CUBE` and `GROUPING SETS` as a union of plain aggregates over rows that are found once.

use bitsift_value::Result;

use super::two_steps::TwoSteps;
use crate::expr::Expr;
use crate::plan::{Aggregate, Arena, ColumnId, Plan, Projection};

/// Groups `input` by each of `sets`, which have positions in `keys`. Each of `groupings` is a column
/// with a bit for each of some keys, which is set where a set lacks the key.
pub(crate) fn expand(
    input: Plan,
    mut keys: Vec<(ColumnId, Expr)>,
    mut aggregates: Vec<(ColumnId, Aggregate)>,
    sets: &[Vec<usize>],
    groupings: &[(ColumnId, Vec<usize>)],
    arena: &Arena,
) -> Result<Plan> {
    let mut results: Vec<_> =
        aggregates.iter().map(|(id, it)| (*id, Expr::column(*id, it.data_type()))).collect();
    // If one set has all keys, the others can add up its groups instead of the rows.
    let has_finest =
        sets.len() > 1 && sets.iter().any(|set| set.len() == keys.len()) && !keys.is_empty();
    let input = match TwoSteps::of(&aggregates, arena)?
        .filter(|it| has_finest && it.more_keys.is_empty())
    {
        Some(steps) => {
            let finest = input.aggregate(keys.clone(), steps.first);
            keys.iter_mut().for_each(|(id, key)| *key = Expr::column(*id, key.data_type));
            (aggregates, results) = (steps.second, steps.results);
            finest
        }
        None => input,
    };
    let input = super::decorrelate::share(input, arena);
    (1..sets.len())
        .filter(|_| !matches!(input, Plan::Shared { .. }))
        .try_for_each(|_| arena.copy(&input).map(drop))?;
    let branch = |set: &Vec<usize>| {
        let key = |(at, (id, key)): (usize, &(ColumnId, Expr))| match set.contains(&at) {
            true => Expr::column(*id, key.data_type),
            false => Expr::null(key.data_type),
        };
        let bits = |(_, asked): &(ColumnId, Vec<usize>)| {
            Expr::integer(asked.iter().fold(0, |bits, at| bits << 1 | i64::from(!set.contains(at))))
        };
        let outputs = keys.iter().enumerate().map(key).chain(results.iter().map(|it| it.1.clone()));
        Projection {
            plan: input
                .clone()
                .aggregate(set.iter().map(|&at| keys[at].clone()).collect(), aggregates.clone()),
            outputs: outputs.chain(groupings.iter().map(bits)).collect(),
        }
    };
    let columns = keys.iter().chain(&results).map(|it| it.0).chain(groupings.iter().map(|it| it.0));
    Ok(Plan::Union { columns: columns.collect(), inputs: sets.iter().map(branch).collect() })
}
