//! Aggregates over rows that the workers share.
//!
//! A quantile of many values takes a round more. That counts the rows in some thousand *spans* of
//! values. The next lists only the values of the spans around the quantile, and lets one value stand
//! for all those of any other span, which changes no rank.

use bitsift_value::{DataType, Result, float_key};

use super::Place;
use super::cut::{Branch, Cutter};
use super::partials::{Partials, is_listed, obstacle, passing_value};
use crate::bounds::Bounds;
use crate::expr::{Expr, Function, RowFunction, Subquery, logic};
use crate::plan::{Aggregate, ColumnId, Measure, Needed, Plan, Projection};

/// So many values are listed sooner than another round is made.
const MOST_LISTED: f64 = 65_536.0;
/// The values of a span agree in so many leading bits.
const SPAN_BITS: u32 = 11;

/// Why a step over parts of `rows` would not help `aggregates`.
pub(super) fn obstacle_of(
    rows: &Plan,
    keys: &[(ColumnId, Expr)],
    aggregates: &[(ColumnId, Aggregate)],
) -> Option<&'static str> {
    let reads_again = aggregates.iter().any(|it| is_listed(&it.1));
    if reads_again && (rows.is_volatile() || keys.iter().any(|it| it.1.is_volatile())) {
        return Some("random() below an aggregate must be drawn once for each row");
    }
    aggregates.iter().find_map(|it| obstacle(&it.1))
}

impl Cutter<'_> {
    /// The groups of all `branches`, which come in the order of their first rows if they are to be `in_order`.
    pub(super) fn grouped(
        &mut self,
        branches: Vec<Branch>,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: &[(ColumnId, Aggregate)],
        in_order: bool,
    ) -> Result<Plan> {
        let (arena, steps) = (self.arena, Partials::of(aggregates, self.arena)?);
        let values = Vec::from_iter(keys.iter().map(|it| it.1.clone()));
        let ids = arena.ids(values.iter().map(|it| it.data_type));
        let in_order = in_order || aggregates.iter().any(|it| it.1.measure == Measure::Mode);
        let first = |it: Branch| (steps.first(&it.plan, &values, arena), it.place(in_order));
        let parts = branches.into_iter().map(first).collect();
        let rows = self.gather(parts, ids.clone().chain(steps.columns()).collect());
        let keys = keys.iter().zip(ids).map(|(key, id)| (key.0, arena.expr(id))).collect();
        Ok(steps.second(rows, keys))
    }

    /// The distinct rows of some `columns`, under new ids, and each column as it reads those.
    pub(super) fn distinct(
        &mut self,
        branches: Vec<Branch>,
        columns: &Needed,
    ) -> Result<(Plan, Vec<(ColumnId, Expr)>)> {
        let (keys, values) = self.arena.define(columns.exprs());
        let renamed = columns.ids().into_iter().zip(values).collect();
        Ok((self.grouped(branches, keys, &[], false)?, renamed))
    }

    /// Gives each quantile of many values an argument with few, and the same result.
    pub(super) fn narrow_quantiles(
        &mut self,
        branches: &[Branch],
        keys: &[(ColumnId, Expr)],
        aggregates: &mut [(ColumnId, Aggregate)],
    ) -> Result<()> {
        let [Branch { plan: rows, .. }] = branches else { return Ok(()) };
        let keys = Vec::from_iter(keys.iter().map(|it| it.1.clone()));
        let mut by_value = Vec::<(Expr, Vec<&mut Aggregate>)>::new();
        for (_, aggregate) in aggregates {
            if let Measure::Quantile { .. } = aggregate.measure {
                let value = passing_value(aggregate)?;
                match by_value.iter().position(|it| it.0 == value) {
                    Some(at) => by_value[at].1.push(aggregate),
                    None => by_value.push((value, vec![aggregate])),
                }
            }
        }
        for (value, quantiles) in by_value {
            if !self.has_many_values(&value, rows, &keys)? {
                continue;
            }
            let bounds = Bounds::of(&value, rows, &self.subplans)?.filter(|it| it.len() > 0);
            let span = span_of(value.clone(), bounds.map_or(0, |it| it.least.into()))?;
            let mut near = Vec::new();
            for quantile in &quantiles {
                let Measure::Quantile { units, scale, .. } = quantile.measure else { continue };
                near.extend([-1, 0, 1].map(|step| {
                    let measure = Measure::NearQuantile { units, scale, step };
                    (self.arena.column(span.data_type).0, Aggregate::of(measure, span.clone()))
                }));
            }
            let own_keys = self.arena.define(keys.clone()).0;
            let found = self.grouped(branches.to_vec(), own_keys, &near, false)?;
            let spans = self.one_column(found, near.iter().map(|it| it.0).collect());
            let is_near = logic::test(Function::Subquery(Subquery::In(spans)), span.clone())?;
            let narrowed = logic::case(vec![(is_near, value)], span)?;
            for quantile in quantiles {
                *quantile = Aggregate::of(quantile.measure, narrowed.clone());
            }
        }
        Ok(())
    }

    /// Whether listing each group's values would take many more rows than counting its spans.
    fn has_many_values(&self, value: &Expr, rows: &Plan, keys: &[Expr]) -> Result<bool> {
        let estimator = self.estimator();
        let groups = keys.iter().map(|it| estimator.values(it, rows)).product::<Result<f64>>()?;
        let listed = estimator.values(value, rows)?.min(estimator.rows(rows)? / groups);
        Ok(!value.data_type.has_bytes() && listed > MOST_LISTED)
    }

    /// A step whose one column has the values of all `columns` of `rows`.
    fn one_column(&mut self, rows: Plan, columns: Vec<ColumnId>) -> usize {
        let outputs = Vec::from_iter(columns.iter().map(|&id| self.arena.expr(id)));
        let ((id, value), count) = (self.arena.column(outputs[0].data_type), outputs.len());
        let subplan = self.add_step(Projection { plan: rows, outputs }, Place::Caller);
        let input = |at| {
            let (id, own) = self.arena.column(value.data_type);
            Projection {
                plan: Plan::Shared { subplan, columns: vec![(id, at)] },
                outputs: vec![own],
            }
        };
        let plan = Plan::Union { inputs: (0..count).map(input).collect(), columns: vec![id] };
        self.add_step(Projection { plan, outputs: vec![value] }, Place::Caller)
    }
}

/// The value that stands for the span of `value`: that with only the leading bits of a float, or else
/// of the distance from `origin`.
fn span_of(value: Expr, origin: i128) -> Result<Expr> {
    let data_type: DataType = value.data_type;
    let span = RowFunction::keyed(format!("span from {origin}"), move |cells| {
        if data_type.is_float() {
            let kept = u64::MAX << (f64::MANTISSA_DIGITS - SPAN_BITS);
            return Ok(Some(float_key(f64::from_bits(cells[0].float().to_bits() & kept))));
        }
        let distance = cells[0].key() - origin;
        let dropped = (i128::BITS - distance.abs().leading_zeros()).saturating_sub(SPAN_BITS);
        Ok(Some(origin + distance.signum() * (distance.abs() >> dropped << dropped)))
    });
    span.of(data_type, vec![value])
}
