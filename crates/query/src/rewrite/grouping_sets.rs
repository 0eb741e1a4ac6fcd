//! `ROLLUP`, `CUBE` and `GROUPING SETS` as a union of plain aggregates over rows that are found once.
//!
//! On a stored table, that is the bitmap of its filter, which the scans of all sets share.

use bitsift_value::Result;

use super::estimate::Estimator;
use super::two_steps::TwoSteps;
use crate::expr::Expr;
use crate::plan::{Aggregate, Arena, ColumnId, Plan, Projection, Scan};

/// With more sets, a table's rows are decoded once and held.
const MOST_SETS_ON_A_TABLE: usize = 64;
/// Adding up a group takes as long as grouping so many rows of a table.
const ROWS_A_GROUP: f64 = 4.0;
/// So few groups are added up in no time.
const FEW_GROUPS: f64 = 65_536.0;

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
    let steps =
        TwoSteps::of(&aggregates, arena)?.filter(|it| has_finest && it.more_keys.is_empty());
    let is_volatile = keys.iter().any(|it| it.1.is_volatile())
        || aggregates.iter().flat_map(|it| it.1.exprs()).any(Expr::is_volatile);
    let is_on_table = match filtered_table(&input) {
        Some(table) if sets.len() <= MOST_SETS_ON_A_TABLE && !is_volatile => {
            steps.is_none() || has_many_groups(&table, &keys)?
        }
        _ => false,
    };
    let input = match steps.filter(|_| !is_on_table) {
        Some(steps) => {
            let finest = input.aggregate(keys.clone(), steps.first);
            keys.iter_mut().for_each(|(id, key)| *key = Expr::column(*id, key.data_type));
            (aggregates, results) = (steps.second, steps.results);
            finest
        }
        None => input,
    };
    let input = if is_on_table { input } else { super::decorrelate::share(input, arena) };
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

/// `plan` as one scan, if it is a table whose filter several scans can share.
fn filtered_table(plan: &Plan) -> Option<Plan> {
    let (scan, conditions) = match plan {
        Plan::Scan(scan) => (scan, &[][..]),
        Plan::Filter { input, conditions } if let Plan::Scan(scan) = &**input => {
            (scan, &conditions[..])
        }
        _ => return None,
    };
    let is_own =
        |it: &Expr| !it.is_volatile() && !it.has_subquery() && !it.reads_any(&|id| !scan.has(id));
    let filter = Vec::from_iter(scan.filter.iter().chain(conditions).cloned());
    let rows = Default::default();
    filter.iter().all(is_own).then(|| Plan::Scan(Scan { filter, rows, ..scan.clone() }))
}

/// Whether all `keys` together leave nearly as many groups as `table` has rows.
fn has_many_groups(table: &Plan, keys: &[(ColumnId, Expr)]) -> Result<bool> {
    let Plan::Scan(scan) = table else { return Ok(false) };
    if keys.iter().any(|it| it.1.reads_any(&|id| !scan.has(id))) {
        return Ok(false);
    }
    let estimator = Estimator::new(&[]);
    let groups = keys.iter().map(|it| estimator.values(&it.1, table)).product::<Result<f64>>()?;
    let rows = estimator.rows(table)?;
    Ok(groups.min(rows) > FEW_GROUPS && ROWS_A_GROUP * groups >= rows)
}
