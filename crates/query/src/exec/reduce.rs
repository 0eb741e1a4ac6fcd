//! `GROUP BY` and aggregates over any rows.

use bitsift_value::{Batch, Result};

use super::Executor;
use super::join_filter::JoinFilter;
use super::pipeline::Pipeline;
use crate::aggregate::{Accumulator, Groups};
use crate::expr::{Cached, Expr};
use crate::leaf::{self, Grouping};
use crate::plan::{Aggregate, ColumnId, Scan};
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
        leaf::group(&*self.scan(scan, filters)?, &grouping)
    }

    pub(super) fn aggregate(
        &self,
        input: &Pipeline,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
    ) -> Result<Batch> {
        let (Grouping { keys, aggregates }, runtime) =
            (grouping(keys, aggregates, |it| self.compile(it, input))?, &*self.runtime);
        let most_slots = runtime.budget.most_slots(input.source_rows());
        let start = || {
            let accumulators = aggregates.iter().map(|it| Accumulator::new(it, None)).collect();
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
