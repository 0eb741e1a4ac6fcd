//! The aggregates of one group whose values do not fit in memory. Each that keeps its values is made
//! from a sort or a grouping of them.

use bitsift_value::{Cell, Column, Datum, Result, sort_key};

use super::buckets::Rows;
use super::groups::{GroupOrder, groups};
use super::quantile::large_quantile;
use super::{column, sort};
use crate::aggregate::{Accumulator, FunnelProgress};
use crate::exec::pipeline::Pipeline;
use crate::expr::cast::to_double;
use crate::expr::{Cached, Expr, logic};
use crate::leaf::Grouping;
use crate::plan::{Aggregate, Measure, SortKey};
use crate::runtime::Runtime;

/// The value of each of `aggregates` over all of `input`, from states in memory.
pub(super) fn aggregate_all(
    input: &Pipeline,
    aggregates: &[Aggregate],
    runtime: &Runtime,
) -> Result<Vec<Column>> {
    let start = || {
        let mut states = Vec::from_iter(aggregates.iter().map(|it| Accumulator::new(it, None)));
        states.iter_mut().for_each(|it| it.grow(1));
        (states, runtime.budget.claim())
    };
    let threads = input.fold(0..input.morsels(), runtime, start, |(states, claim), chunk| {
        for rows in chunk.strips() {
            let (mut strip, group) = (Cached::new(chunk, &rows), vec![0; rows.len()]);
            let mut each = states.iter_mut().zip(aggregates);
            each.try_for_each(|(state, it)| state.add_passing(it, &mut strip, &group))?;
            claim.set(states.iter().map(Accumulator::memory).sum())?;
        }
        Ok(true)
    })?;
    let merged = threads.into_iter().map(|it| it.0).reduce(|mut all, more| {
        all.iter_mut().zip(more).for_each(|(all, more)| all.absorb(more, &[0]));
        all
    });
    merged
        .into_iter()
        .flatten()
        .zip(aggregates)
        .map(|(mut state, it)| state.values(it, &[0]))
        .collect()
}

/// The same for any number of values.
pub(super) fn aggregate_each(
    input: &Pipeline,
    aggregates: &[Aggregate],
    runtime: &Runtime,
) -> Result<Vec<Column>> {
    let small: Vec<Aggregate> =
        aggregates.iter().filter(|it| !it.keeps_values()).cloned().collect();
    let mut small = match small.is_empty() {
        true => Vec::new().into_iter(),
        false => aggregate_all(input, &small, &runtime.apart())?.into_iter(),
    };
    let group = LargeGroup { input, runtime };
    let value = |aggregate: &Aggregate| match aggregate.keeps_values() {
        true => group.aggregate(aggregate),
        false => Ok(small.next().expect("each has a value")),
    };
    aggregates.iter().map(value).collect()
}

struct LargeGroup<'a> {
    input: &'a Pipeline,
    runtime: &'a Runtime,
}

impl<'a> LargeGroup<'a> {
    fn aggregate(&self, aggregate: &Aggregate) -> Result<Column> {
        let (value, runtime) = (aggregate.argument.clone().expect("it keeps values"), self.runtime);
        let one = |value: Datum| Column::repeated(aggregate.data_type(), value.cell(), 1);
        let sole = |input: &Pipeline, aggregate: Aggregate| {
            aggregate_all(input, &[aggregate], &runtime.apart()).map(|mut it| it.remove(0))
        };
        match aggregate.measure {
            _ if aggregate.is_weighted() => sole(self.input, aggregate.clone())
                .map_err(|it| it.in_step("the values that the workers have counted")),
            Measure::Quantile { units, scale, .. } => {
                let rows =
                    Rows { columns: vec![value.clone()], ..self.present(aggregate, &value)? };
                large_quantile(&rows, aggregate, to_double(units, scale), runtime).map(one)
            }
            Measure::Funnel { window } => self.funnel(aggregate, value, window).map(one),
            Measure::List => self.list(aggregate, value),
            Measure::Histogram => sole(self.input, aggregate.clone())
                .map_err(|it| it.in_step("the value of a histogram")),
            Measure::Mode => {
                let counting =
                    Grouping { keys: vec![value.clone()], aggregates: vec![Aggregate::COUNT_ROWS] };
                let counts = groups(
                    self.present(aggregate, &value)?,
                    &counting,
                    GroupOrder::Ranked,
                    runtime,
                )?;
                let (value, number) = (column(0, &value), |at| column(at, &Expr::integer(0)));
                let tie = if aggregate.order.is_empty() { number(2) } else { value.clone() };
                let order = vec![
                    SortKey { descending: true, ..SortKey::ascending(number(1)) },
                    SortKey::ascending(tie),
                ];
                sole(
                    &counts.into_pipeline(),
                    Aggregate { order, ..Aggregate::of(Measure::First, value) },
                )
            }
            measure => {
                let distinct = Grouping { keys: vec![value.clone()], aggregates: Vec::new() };
                let values =
                    groups(self.present(aggregate, &value)?, &distinct, GroupOrder::Any, runtime)?;
                sole(&values.into_pipeline(), Aggregate::of(measure, column(0, &value)))
            }
        }
    }

    /// The rows that pass the filter of `aggregate`, and whose `value` is not NULL.
    fn present(&self, aggregate: &Aggregate, value: &Expr) -> Result<Rows<'a>> {
        let is_present = logic::negated_if(true, logic::is_null(value.clone())?)?;
        let filter = logic::all(aggregate.filter.iter().cloned().chain([is_present]).collect())?;
        Ok(Rows { filter: Some(filter), ..Rows::new(self.input, Vec::new()) })
    }

    fn list(&self, aggregate: &Aggregate, value: Expr) -> Result<Column> {
        let rows =
            Rows { filter: aggregate.filter.clone(), ..Rows::new(self.input, vec![value.clone()]) };
        let mut values = sort(rows, &aggregate.order, 0..u64::MAX, self.runtime)?.into_pipeline();
        let value = [column(0, &value)];
        if aggregate.distinct {
            let distinct = Grouping { keys: value.to_vec(), aggregates: Vec::new() };
            let rows = Rows::new(&values, Vec::new());
            values = groups(rows, &distinct, GroupOrder::FirstRows, self.runtime)?.into_pipeline();
        }
        let (mut list, mut claim) =
            (Column::new(aggregate.data_type(), 1), self.runtime.budget.claim());
        let length = list.strings_mut().push_with(|bytes| {
            values.for_each_batch(&value, self.runtime, |batch| {
                batch.columns[0].cells().for_each(|cell| sort_key::write_element(cell, bytes));
                // Whoever reads it makes a copy or two.
                claim
                    .set(2 * bytes.len())
                    .map_err(|it| it.in_step("one value of list or string_agg"))?;
                Ok(true)
            })?;
            Result::Ok(bytes.len())
        })?;
        if length == 0 {
            list.push_null()
        } else {
            list.push_text_id(0)
        }
        Ok(list)
    }

    fn funnel(&self, aggregate: &Aggregate, time: Expr, window: i128) -> Result<Datum> {
        let columns: Vec<Expr> =
            [time.clone()].into_iter().chain(aggregate.second.clone()).collect();
        let outputs = [column(0, &time), column(1, &columns[1])];
        let rows = Rows { columns, ..self.present(aggregate, &time)? };
        let events =
            sort(rows, &[SortKey::ascending(time)], 0..u64::MAX, self.runtime)?.into_pipeline();
        // The last time, and the steps that its events have met so far.
        let (mut progress, mut last) = (FunnelProgress::default(), (0, 0));
        events.for_each_batch(&outputs, self.runtime, |batch| {
            for (time, steps) in
                batch.columns[0].cells().map(Cell::key).zip(batch.columns[1].cells())
            {
                if time != last.0 {
                    progress.meet(last.0, std::mem::take(&mut last.1), window);
                }
                last = (time, last.1 | steps.key() as u32);
            }
            Ok(true)
        })?;
        progress.meet(last.0, last.1, window);
        Ok(Datum::Key(progress.level.into()))
    }
}
