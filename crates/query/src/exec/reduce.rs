//! `GROUP BY` and aggregates over any rows.

use bitsift_value::{Batch, Column, DataType, Error, Result};

use super::Executor;
use super::held::Held;
use super::many_groups;
use super::pipeline::{Pipeline, Source, Worker};
use crate::aggregate::{Accumulator, Groups, Numbering};
use crate::bounds::Bounds;
use crate::expr::{Cached, Expr};
use crate::key_table::KeyTable;
use crate::leaf::{self, Grouping};
use crate::plan::{Aggregate, ColumnId, ManyGroups, Plan, Scan};
use crate::runtime::Stage;

/// With fewer rows, the groups are few whatever their keys.
const MANY_ROWS: u64 = 100_000;
/// The rows whose keys are tried, and the share of all morsels that they may take.
const TRIED_ROWS: usize = 24 << 10;
const TRIED_MORSELS_ONE_IN: usize = 16;
/// Groups are many if the later half of those rows still brings a new one in so many.
const NEW_GROUP_ONE_IN: usize = 5;

pub(super) fn grouping(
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
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
    ) -> Result<Batch> {
        let grouping = grouping(keys, aggregates, |it| Ok(scan.localize(&self.resolve(it)?)))?;
        leaf::group(&self.scan(scan, &[])?.0, &grouping)
    }

    /// `input` has the rows of `plan`. See [`Plan::Aggregate`] for the rest.
    pub(super) fn aggregate(
        &self,
        (plan, input): (&Plan, &Pipeline),
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        many: Option<ManyGroups>,
    ) -> Result<Source> {
        let (grouping, runtime) =
            (grouping(keys, aggregates, |it| self.compile(it, input))?, &*self.runtime);
        let in_partitions = |ids: Option<Bounds>| {
            let is_ranked = many.is_some_and(|it| it.rank.is_some());
            many_groups::ManyGroups::new(input, &grouping, ids, is_ranked, runtime)
                .map(|it| Source::Groups(it.into()))
        };
        let hold = |mut groups: Batch| {
            let ranks = many.and_then(|it| it.rank).map(|_| (0..groups.rows as i64).collect());
            groups
                .columns
                .extend(ranks.map(|it| Column::from_keys(DataType::BigInt, it, Vec::new())));
            Held::new(groups, runtime)
        };
        if let (Some(_), Some(Source::Table(scan))) = (many, input.bare_source()) {
            let held =
                leaf::total_by_slots(scan, &grouping, many).and_then(|it| it.map(hold).transpose());
            match held {
                Ok(Some(groups)) => return Ok(Source::Held(groups)),
                Ok(None) | Err(Error::Memory(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(ManyGroups { ids, leaders, .. }) = many
            && (ids.is_some()
                || runtime.stats.uncounted(|| self.are_many(input, &grouping.keys))?)
        {
            if let (Some(leaders), Some(Source::Table(scan))) = (leaders, input.bare_source()) {
                match leaf::leading_groups(scan, &grouping, leaders) {
                    Ok(Some(groups)) => return hold(groups).map(Source::Held),
                    Ok(None) | Err(Error::Memory(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let exact = ids.map(|_| Bounds::of(&keys[0].1, plan, self.subplans)).transpose()?;
            return in_partitions(exact.flatten().or(ids));
        }
        match self.in_one_table(plan, input, &grouping, aggregates).and_then(hold) {
            Err(Error::Memory(_)) if many.is_some() => in_partitions(None),
            held => held.map(Source::Held),
        }
    }

    /// Whether `keys` have too many values for a table in cache, by some rows from all over `input`. Those
    /// are the same whatever the threads do.
    fn are_many(&self, input: &Pipeline, keys: &[Expr]) -> Result<bool> {
        if input.source_rows() < MANY_ROWS || keys.iter().any(Expr::is_volatile) {
            return Ok(false);
        } else if let Some(Source::Table(scan)) = input.bare_source()
            && leaf::have_few_grains(&scan.table, keys)?
        {
            return Ok(false);
        }
        let (mut table, mut worker) =
            (KeyTable::new(keys.iter().map(|it| it.data_type).collect(), 0), Worker::default());
        // The rows and the groups after each strip.
        let (mut counts, mut tried) = (vec![(0, 0)], 0);
        for morsel in (0..input.morsels()).step_by(TRIED_MORSELS_ONE_IN) {
            tried += 1;
            input.run(morsel, &mut worker, &self.runtime, &mut |chunk| {
                for rows in chunk.strips() {
                    table.insert(&chunk.evaluate_all(keys, &rows)?, rows.len());
                    counts.push((counts[counts.len() - 1].0 + rows.len(), table.len()));
                }
                Ok(counts[counts.len() - 1].0 < TRIED_ROWS)
            })?;
            if counts[counts.len() - 1].0 >= TRIED_ROWS {
                break;
            }
        }
        let (rows, groups) = counts[counts.len() - 1];
        let (half_rows, half_groups) = counts[(counts.len() - 1) / 2];
        let are_enough = rows >= TRIED_ROWS || (rows * input.morsels()) as u64 >= MANY_ROWS * tried;
        Ok(are_enough && NEW_GROUP_ONE_IN * (groups - half_groups) > rows - half_rows)
    }

    /// Each thread has a table of groups, and those are merged. `written` are the aggregates as they read
    /// `plan`.
    fn in_one_table(
        &self,
        plan: &Plan,
        input: &Pipeline,
        grouping @ Grouping { keys, aggregates }: &Grouping,
        written: &[(ColumnId, Aggregate)],
    ) -> Result<Batch> {
        let runtime = &*self.runtime;
        match input.bare_source() {
            // If there were joins, its filter has done them.
            Some(Source::Table(scan)) => return leaf::group(scan, grouping),
            Some(Source::Members(members)) if let Some(counts) = members.counts(grouping) => {
                return Ok(counts);
            }
            _ => {}
        }
        let numbering = |(_, aggregate): &(_, Aggregate)| {
            let bounds = aggregate
                .counted_once()
                .map(|it| Bounds::of(it, plan, self.subplans))
                .transpose()?;
            Ok(bounds.map(|it| Numbering::new(it, None, !keys.is_empty())))
        };
        let numberings = written.iter().map(numbering).collect::<Result<Vec<_>>>()?;
        let most_slots = runtime.budget.most_slots(input.source_rows());
        let start = || {
            let accumulators =
                aggregates.iter().zip(&numberings).map(|(it, &own)| Accumulator::new(it, own));
            let types = keys.iter().map(|key| key.data_type).collect();
            (Groups::new(accumulators.collect(), types, most_slots), runtime.budget.claim())
        };
        let partials =
            input.fold(0..input.morsels(), runtime, start, |(groups, claim), chunk| {
                for rows in chunk.strips() {
                    let first = chunk.position + u64::from(rows[0]);
                    let found = match keys.is_empty() {
                        true => vec![0; rows.len()],
                        false => {
                            groups.find(&chunk.evaluate_all(keys, &rows)?, |at| first + at as u64)
                        }
                    };
                    let mut strip = Cached::new(chunk, &rows);
                    for (accumulator, aggregate) in groups.accumulators.iter_mut().zip(aggregates) {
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
