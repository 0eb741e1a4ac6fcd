//! `GROUP BY` and aggregates over any rows.

use bitsift_value::{Batch, Result};

use super::join_filter::JoinFilter;
use super::pipeline::{Pipeline, Source};
use super::{Executor, by_id};
use crate::aggregate::{Accumulator, Groups, Numbering};
use crate::expr::{Cached, Expr};
use crate::leaf::{self, Grouping};
use crate::plan::{Aggregate, Bounds, ColumnId, Plan, Scan};
use crate::runtime::Stage;

fn grouping(
    keys: &[(ColumnId, Expr)],
    aggregates: &[(ColumnId, Aggregate)],
    compile: impl Fn(&Expr) -> Result<Expr>,
) -> Result<Grouping> {
    let mut aggregates: Vec<Aggregate> = aggregates.iter().map(|it| it.1.clone()).collect();
    for expr in aggregates.iter_mut().flat_map(Aggregate::exprs_mut) {
        *expr = compile(expr)?;
    }
    Ok(Grouping { keys: keys.iter().map(|it| compile(&it.1)).collect::<Result<_>>()?, aggregates })
}

impl Executor<'_> {
    /// The leaf that groups one table's rows on its bitmaps and codes.
    pub(super) fn aggregate_table(
        &self,
        scan: &Scan,
        filters: &[JoinFilter],
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
    ) -> Result<Batch> {
        let grouping = grouping(keys, aggregates, |it| Ok(scan.localize(&self.resolve(it)?)))?;
        leaf::group(&self.scan(scan, filters)?.0, &grouping)
    }

    /// See [`by_id`]. The one key is within `bounds`.
    pub(super) fn aggregate_by_id(
        &self,
        input: &Pipeline,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        bounds: Bounds,
    ) -> Result<Source> {
        let grouping = grouping(keys, aggregates, |it| self.compile(it, input))?;
        let (batches, claim) = by_id::group(input, &grouping, bounds, &self.runtime)?;
        Ok(Source::Batches(batches, claim))
    }

    /// `input` has the rows of `plan`.
    pub(super) fn aggregate(
        &self,
        plan: &Plan,
        input: &Pipeline,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
    ) -> Result<Batch> {
        let (grouping, runtime) =
            (grouping(keys, aggregates, |it| self.compile(it, input))?, &*self.runtime);
        match input.bare_source() {
            // Its filter has done all joins.
            Some(Source::Table(scan)) => return leaf::group(scan, &grouping),
            Some(Source::Members(members)) if let Some(counts) = members.counts(&grouping) => {
                return Ok(counts);
            }
            _ => {}
        }
        let numbering = |(_, aggregate): &(_, Aggregate)| {
            let bounds = aggregate
                .counted_once()
                .map(|it| Bounds::of(it, plan, self.subplans))
                .transpose()?;
            Ok(bounds.map(|it| Numbering::new(it, None, !keys.is_empty(), &runtime.budget)))
        };
        let numberings = aggregates.iter().map(numbering).collect::<Result<Vec<_>>>()?;
        let Grouping { keys, aggregates } = grouping;
        let most_slots = runtime.budget.most_slots(input.source_rows());
        let start = || {
            let accumulators = aggregates
                .iter()
                .zip(&numberings)
                .map(|(it, &own)| Accumulator::new(it, own))
                .collect();
            (
                Groups::new(
                    accumulators,
                    keys.iter().map(|key| key.data_type).collect(),
                    most_slots,
                ),
                runtime.budget.claim(),
            )
        };
        let partials =
            input.fold(0..input.morsels(), runtime, start, |(groups, claim), chunk| {
                for rows in chunk.strips() {
                    let first = chunk.position + u64::from(rows[0]);
                    let found = match keys.is_empty() {
                        true => vec![0; rows.len()],
                        false => {
                            groups.find(&chunk.evaluate_all(&keys, &rows)?, |at| first + at as u64)
                        }
                    };
                    let mut strip = Cached::new(chunk, &rows);
                    for (accumulator, aggregate) in groups.accumulators.iter_mut().zip(&aggregates)
                    {
                        accumulator.add_passing(aggregate, &mut strip, &found)?;
                    }
                    claim.set(groups.memory())?;
                }
                Ok(true)
            })?;
        runtime.stats.measure(Stage::Aggregate, || {
            Groups::merged(partials.into_iter().map(|(groups, _)| groups)).finish(aggregates.iter())
        })
    }
}
