//! What a worker computes of each aggregate in a first step, and how a second merges that.

use bitsift_value::{DataType, Result};

use crate::expr::cast::cast;
use crate::expr::{self, Expr, logic};
use crate::plan::{Aggregate, Arena, ColumnId, Measure, Plan, Projection, SortKey};
use crate::rewrite::two_steps::mean;

/// The ids are those of the columns that the second step reads.
#[derive(Default)]
pub(super) struct Partials {
    first: Vec<(ColumnId, Aggregate)>,
    listings: Vec<Listing>,
    second: Vec<(ColumnId, Aggregate)>,
    /// The columns of the aggregates that were split, from those of the second step.
    results: Vec<(ColumnId, Expr)>,
}

/// Each group's distinct values of one expression. They get rows of their own, since the
/// combinations of several could be as many as the table's rows.
struct Listing {
    id: ColumnId,
    value: Expr,
    /// The column of the number of rows that have each, if that is wanted.
    count: Option<ColumnId>,
}

/// Why the results for parts of the rows do not tell that for all.
pub(super) fn obstacle(aggregate: &Aggregate) -> Option<&'static str> {
    match aggregate.measure {
        Measure::List => Some("list and string_agg need every value of a group"),
        Measure::Funnel { .. } => Some("window_funnel needs every event of a group"),
        // '1 month' and '30 days' would be counted as one value.
        Measure::Quantile { .. } if aggregate.argument_type() == DataType::Interval => {
            Some("a quantile of intervals needs every value of a group")
        }
        _ if aggregate.exprs().any(Expr::is_volatile) => {
            Some("random() in an aggregate must be drawn once for each row")
        }
        _ => None,
    }
}

/// The argument, which is NULL in the rows that fail the `FILTER`.
pub(super) fn passing_value(aggregate: &Aggregate) -> Result<Expr> {
    let value = aggregate.argument.clone().unwrap_or(Expr::integer(1));
    match aggregate.filter.clone() {
        Some(filter) => logic::case(vec![(filter, value.clone())], Expr::null(value.data_type)),
        None => Ok(value),
    }
}

/// Whether the first step lists its values.
pub(super) fn is_listed(aggregate: &Aggregate) -> bool {
    use Measure::*;
    aggregate.distinct
        || matches!(
            aggregate.measure,
            Estimate | Quantile { .. } | NearQuantile { .. } | Mode | Histogram
        )
}

impl Partials {
    /// None of `aggregates` has an [`obstacle`].
    pub fn of(aggregates: &[(ColumnId, Aggregate)], arena: &Arena) -> Result<Partials> {
        let mut steps = Partials::default();
        for (id, aggregate) in aggregates {
            let result = steps.split(aggregate, arena)?;
            steps.results.push((*id, result));
        }
        Ok(steps)
    }

    fn split(&mut self, aggregate: &Aggregate, arena: &Arena) -> Result<Expr> {
        use Measure::*;
        if is_listed(aggregate) {
            let merged = self.over_listing(aggregate, arena)?;
            return Ok(add(&mut self.second, merged, arena));
        } else if let First | Last = aggregate.measure {
            let merged = self.over_candidates(aggregate, arena)?;
            return Ok(add(&mut self.second, merged, arena));
        }
        let mut twice = |first, second| {
            let first = Aggregate { measure: first, ..aggregate.clone() };
            let partial = add(&mut self.first, first, arena);
            add(&mut self.second, Aggregate::of(second, partial), arena)
        };
        match aggregate.measure {
            Count => {
                let sum = cast(twice(Count, Sum), DataType::BigInt)?;
                expr::call("coalesce", vec![sum, Expr::integer(0)])
            }
            Avg => mean(twice(Sum, Sum), twice(Count, Sum)),
            Variance { of_sample } | Covariance { of_sample } => {
                Ok(twice(Moments, Pooled { of_sample }))
            }
            measure @ (Sum | Min | Max) => Ok(twice(measure, measure)),
            other => unreachable!("{other:?} has an obstacle"),
        }
    }

    /// The same aggregate, of the values that the parts list.
    fn over_listing(&mut self, aggregate: &Aggregate, arena: &Arena) -> Result<Aggregate> {
        let value = passing_value(aggregate)?;
        let at = self.listings.iter().position(|it| it.value == value).unwrap_or_else(|| {
            self.listings.push(Listing { id: arena.column(value.data_type).0, value, count: None });
            self.listings.len() - 1
        });
        let listing = &mut self.listings[at];
        let (value, counts) =
            (arena.expr(listing.id), !aggregate.distinct && aggregate.measure != Measure::Estimate);
        let count = || *listing.count.get_or_insert_with(|| arena.column(DataType::BigInt).0);
        Ok(Aggregate {
            second: counts.then(count).map(|id| arena.expr(id)),
            distinct: aggregate.distinct,
            order: aggregate.order.iter().map(|_| SortKey::ascending(value.clone())).collect(),
            ..Aggregate::of(aggregate.measure, value)
        })
    }

    /// `first` or `last` of those of the parts, by the sort keys of their rows.
    fn over_candidates(&mut self, aggregate: &Aggregate, arena: &Arena) -> Result<Aggregate> {
        let mut of_same_row = |value: &Expr| {
            let own = Aggregate { argument: Some(value.clone()), ..aggregate.clone() };
            add(&mut self.first, own, arena)
        };
        let argument = aggregate.argument.as_ref().map(&mut of_same_row);
        let key = |key: &SortKey| SortKey { expr: of_same_row(&key.expr), ..key.clone() };
        let order = aggregate.order.iter().map(key).collect();
        // A part with no row has NULL, which could also be a row's value.
        let rows = Aggregate { filter: aggregate.filter.clone(), ..Aggregate::COUNT_ROWS };
        let filter = Some(logic::condition(add(&mut self.first, rows, arena))?);
        Ok(Aggregate { argument, order, filter, ..aggregate.clone() })
    }

    /// The first step over `rows`. Its outputs are `keys`, and then its [`columns`](Self::columns).
    pub fn first(&self, rows: &Plan, keys: &[Expr], arena: &Arena) -> Projection {
        let columns = self.columns();
        let grouped = |listed: &[(ColumnId, Expr)], aggregates: &[(ColumnId, Aggregate)]| {
            let values = keys.iter().chain(listed.iter().map(|it| &it.1));
            let (own_keys, mut outputs) = arena.define(values.cloned().collect());
            let (mut own, mut known) = (Vec::new(), outputs.split_off(keys.len()));
            known.extend(aggregates.iter().map(|it| add(&mut own, it.1.clone(), arena)));
            let ids = listed.iter().map(|it| it.0).chain(aggregates.iter().map(|it| it.0));
            let known = Vec::from_iter(ids.zip(known));
            outputs.extend(columns.iter().map(|&id| match known.iter().find(|it| it.0 == id) {
                Some((_, value)) => value.clone(),
                None => Expr::null(arena.expr(id).data_type),
            }));
            Projection { plan: rows.clone().aggregate(own_keys, own), outputs }
        };
        let mut inputs = Vec::new();
        if !self.first.is_empty() || self.listings.is_empty() {
            inputs.push(grouped(&[], &self.first));
        }
        for Listing { id, value, count } in &self.listings {
            let count = Vec::from_iter(count.map(|id| (id, Aggregate::COUNT_ROWS)));
            inputs.push(grouped(&[(*id, value.clone())], &count));
        }
        if inputs.len() == 1 {
            return inputs.remove(0);
        }
        let columns = Vec::from_iter(arena.ids(inputs[0].outputs.iter().map(|it| it.data_type)));
        let outputs = columns.iter().map(|&id| arena.expr(id)).collect();
        Projection { plan: Plan::Union { inputs, columns }, outputs }
    }

    pub fn columns(&self) -> Vec<ColumnId> {
        let listed = self.listings.iter().flat_map(|it| [it.id].into_iter().chain(it.count));
        self.first.iter().map(|it| it.0).chain(listed).collect()
    }

    /// The aggregates that were split, from the `rows` of all first steps.
    pub fn second(self, rows: Plan, keys: Vec<(ColumnId, Expr)>) -> Plan {
        rows.aggregate(keys, self.second).extend(self.results)
    }
}

/// The column of `aggregate`, which `step` gets unless it has it.
fn add(step: &mut Vec<(ColumnId, Aggregate)>, aggregate: Aggregate, arena: &Arena) -> Expr {
    let known = step.iter().find(|it| it.1 == aggregate).map(|it| it.0);
    let new = || step.push_mut((arena.column(aggregate.data_type()).0, aggregate)).0;
    arena.expr(known.unwrap_or_else(new))
}
