//! `GROUP BY` beyond memory. A bucket has whole groups, or is [one group](super::one_group).

use std::sync::Arc;

use bitsift_value::{Batch, Column, DataType, Result};

use super::buckets::{Keying, Rows};
use super::one_group::{aggregate_all, aggregate_each};
use super::{Deferred, Spool, column, sort};
use crate::aggregate::{Accumulator, Groups};
use crate::exec::chunk::{Chunk, place};
use crate::exec::many_groups;
use crate::expr::{Cached, Expr};
use crate::leaf::Grouping;
use crate::plan::{Aggregate, SortKey};
use crate::runtime::{Runtime, Stage};

/// The order in which groups are given.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::exec) enum GroupOrder {
    Any,
    /// Any, with one more column that orders them as their first rows are.
    Ranked,
    FirstRows,
}

/// The aggregates of all `rows`, which have no columns so far. They are read several times, and so are written
/// down first if they are `volatile`.
pub(in crate::exec) fn total(
    rows: Rows,
    grouping: &Grouping,
    is_volatile: bool,
    runtime: &Runtime,
) -> Result<Deferred> {
    let columns = if is_volatile {
        let (columns, aggregates) = inputs(grouping)?;
        let written = Rows { columns, ..rows }.write(runtime)?.to_source().into_pipeline();
        aggregate_each(&written, &aggregates, runtime)?
    } else {
        aggregate_each(rows.pipeline, &grouping.aggregates, runtime)?
    };
    let (mut groups, total) = (Deferred::default(), Batch { columns, rows: 1 });
    groups.push(1, move |_, emit| emit(&total).map(drop));
    Ok(groups)
}

/// What is written of each row, and the aggregates as they read that.
fn inputs(grouping: &Grouping) -> Result<(Vec<Expr>, Vec<Aggregate>)> {
    let (columns, mut aggregates) = many_groups::inputs(grouping)?;
    for expr in aggregates.iter_mut().flat_map(Aggregate::exprs_mut) {
        *expr = expr.map_columns(&|at| place(1, at));
    }
    Ok((columns, aggregates))
}

/// The keys, of which there is one at least, and then the aggregates of each group of such `rows`.
pub(in crate::exec) fn groups(
    rows: Rows,
    grouping: &Grouping,
    order: GroupOrder,
    runtime: &Runtime,
) -> Result<Deferred> {
    let (mut groups, keys) = (Deferred::default(), grouping.keys.len());
    let mut types: Vec<DataType> = grouping.keys.iter().map(|it| it.data_type).collect();
    types.extend(grouping.aggregates.iter().map(Aggregate::data_type));
    let (columns, aggregates) = inputs(grouping)?;
    let (is_ranked, aggregates) = (order != GroupOrder::Any, Arc::<[Aggregate]>::from(aggregates));
    let rows = Rows { columns, has_positions: is_ranked, ..rows };
    types.extend(is_ranked.then_some(DataType::BigInt));
    let mut large = Spool::new(types, 0, runtime)?;
    for bucket in rows.distribute(
        &Keying::by_equality(keys),
        many_groups::row_bytes(keys, &aggregates),
        runtime,
    )? {
        if bucket.fits() {
            let aggregates = aggregates.clone();
            groups.push_batch(bucket.rows(), move |runtime| {
                runtime.stats.measure(Stage::Aggregate, || {
                    group(&bucket.load()?, keys, &aggregates, is_ranked)
                })
            });
            continue;
        }
        let (first, pipeline) =
            (bucket.slice(0..1).load()?.columns, bucket.to_source().into_pipeline());
        let mut columns: Vec<Column> = first[..keys].iter().map(|it| it.slice(0..1)).collect();
        columns.extend(
            match runtime.attempt(|| aggregate_all(&pipeline, &aggregates, runtime))? {
                Some(values) => values,
                None => aggregate_each(&pipeline, &aggregates, runtime)?,
            },
        );
        columns.extend(first.last().filter(|_| is_ranked).map(|it| it.slice(0..1)));
        large.push(&Batch { columns, rows: 1 })?;
    }
    large.defer(&mut groups);
    if order != GroupOrder::FirstRows {
        return Ok(groups);
    }
    let pipeline = groups.into_pipeline();
    let mut rows = Rows::of_spool(&pipeline, &large);
    let rank = column(rows.columns.len() - 1, &Expr::integer(0));
    rows.columns.pop();
    sort(rows, &[SortKey::ascending(rank)], 0..u64::MAX, runtime)
}

/// The groups of `rows` by their first so many `keys`. If they are ranked, the last column has positions.
fn group(rows: &Batch, keys: usize, aggregates: &[Aggregate], is_ranked: bool) -> Result<Batch> {
    let (keys, mut chunk) =
        (&rows.columns[..keys], Chunk::of_length(rows.rows).with(&rows.columns, None));
    let accumulators = aggregates.iter().map(|it| Accumulator::new(it, None)).collect();
    let mut groups = Groups::new(accumulators, keys.iter().map(|it| it.data_type).collect(), 0);
    for strip in chunk.strips() {
        let own: Vec<Column> = keys.iter().map(|it| it.take(&strip)).collect();
        let found = groups.find(&own, |at| strip[at].into());
        let mut strip = Cached::new(&mut chunk, &strip);
        for (accumulator, aggregate) in groups.accumulators.iter_mut().zip(aggregates) {
            accumulator.add_passing(aggregate, &mut strip, &found)?;
        }
    }
    let (mut batch, first_rows) = groups.finish_with_first_rows(aggregates.iter())?;
    if let Some(positions) = rows.columns.last().filter(|_| is_ranked) {
        batch.columns.push(positions.take(&Vec::from_iter(first_rows.iter().map(|&it| it as u32))));
    }
    Ok(batch)
}
