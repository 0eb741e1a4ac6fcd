//! How many rows a plan will give, from the counts that the indexes store.

use std::cell::RefCell;

use bitsift_value::Result;

use crate::expr::{Comparison, Expr, Function, Subquery};
use crate::leaf;
use crate::plan::{ColumnId, Join, JoinKey, JoinKind, Plan, Projection, Scan};
use crate::stack::deeper;

/// The share of rows that is taken to pass a condition of which nothing is known.
pub(super) const UNKNOWN_SHARE: f64 = 0.3;
/// The rows of a recursion's step, or of a series that is not known yet.
const UNKNOWN_ROWS: f64 = 100.0;
const ELEMENTS_A_LIST: f64 = 4.0;

pub(crate) struct Estimator<'a> {
    subplans: &'a [Projection],
    /// The rows of each, once those have been estimated.
    known: RefCell<foldhash::HashMap<usize, f64>>,
}

/// The values that a column has where it comes from, before any filter.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub values: f64,
    pub rows: f64,
}

/// One side of a join's key.
#[derive(Clone, Copy)]
pub(super) struct KeySide {
    pub origin: Origin,
    /// The most values that can be left after the side's filters.
    pub left_over: f64,
}

/// The share of all pairs of rows that have equal `keys`.
pub(super) fn matching_share(keys: &[[KeySide; 2]]) -> f64 {
    let (mut combinations, mut most_of_one, mut most_rows) = (1.0, 1.0f64, 1.0f64);
    for &[a, b] in keys {
        // The smaller table is taken to hold the key, and the larger to refer to it. What a filter
        // leaves of the former is taken to be among the values that are referred to: people ask
        // about the years that their facts have, however many the calendar holds.
        let keyed = if a.origin.rows <= b.origin.rows { a } else { b };
        let values = a.origin.values.min(b.origin.values).max(keyed.left_over);
        combinations *= values;
        (most_of_one, most_rows) = (most_of_one.max(values), most_rows.max(keyed.origin.rows));
    }
    1.0 / f64::min(combinations, most_rows).max(most_of_one)
}

impl<'a> Estimator<'a> {
    pub fn new(subplans: &'a [Projection]) -> Self {
        Estimator { subplans, known: RefCell::default() }
    }

    fn subplan_rows(&self, subplan: usize) -> Result<f64> {
        if let Some(&rows) = self.known.borrow().get(&subplan) {
            return Ok(rows);
        }
        self.rows(&self.subplans[subplan].plan)
            .inspect(|&rows| _ = self.known.borrow_mut().insert(subplan, rows))
    }

    pub fn rows(&self, plan: &Plan) -> Result<f64> {
        deeper(|| self.rows_of(plan)).map(|rows| rows.clamp(1.0, 1e100))
    }

    fn rows_of(&self, plan: &Plan) -> Result<f64> {
        Ok(match plan {
            Plan::Scan(scan) | Plan::TagCounts { scan, .. } => self.passing_rows(scan)?,
            Plan::Values { batch, .. } => batch.rows as f64,
            Plan::Series { arguments, .. } => match [0, 1, 2].map(|at| arguments[at].as_constant())
            {
                [Some(start), Some(end), Some(step)] if arguments[2].data_type.is_number() => {
                    (end.key() - start.key()).checked_div(step.key()).unwrap_or(0) as f64
                }
                _ => UNKNOWN_ROWS,
            },
            Plan::Working { .. } => UNKNOWN_ROWS,
            Plan::Shared { subplan, .. } => self.subplan_rows(*subplan)?,
            Plan::Filter { input, conditions } => {
                let shares = conditions.iter().map(|it| self.share(it, input));
                self.rows(input)? * shares.product::<Result<f64>>()?
            }
            Plan::Unnest { input, .. } => ELEMENTS_A_LIST * self.rows(input)?,
            Plan::Join(join) => self.joined_rows(join)?,
            Plan::Aggregate { keys, .. } if keys.is_empty() => 1.0,
            Plan::Aggregate { input, keys, .. } => {
                let values = keys.iter().map(|(_, key)| Ok(self.origin(key, input)?.values));
                values.product::<Result<f64>>()?.min(self.rows(input)?)
            }
            Plan::IdSets(sets) => {
                let rows = sets.inputs.iter().map(|input| self.rows(&input.plan));
                rows.sum::<Result<f64>>()?.min(sets.bounds.len() as f64)
            }
            Plan::Limit { input, limit: Some(limit), .. } => self.rows(input)?.min(*limit as f64),
            Plan::Recursive { start, .. } => UNKNOWN_ROWS * self.rows(&start.plan)?,
            _ => plan.inputs().into_iter().map(|input| self.rows(input)).sum::<Result<f64>>()?,
        })
    }

    pub fn passing_rows(&self, scan: &Scan) -> Result<f64> {
        if let Some(known) = scan.rows.get() {
            return Ok(known);
        }
        let (mut rows, whole) =
            (scan.table.rows() as f64, Plan::Scan(Scan { filter: Vec::new(), ..scan.clone() }));
        let (plain, others): (Vec<_>, Vec<_>) =
            scan.filter.iter().partition(|it| leaf::is_plain(it));
        rows *= leaf::passing_share(
            &scan.table,
            plain.into_iter().map(|it| scan.localize(it)).collect(),
        )?;
        for condition in others {
            let sampled = leaf::sampled_share(&scan.table, &scan.localize(condition))?;
            rows *= sampled.map_or_else(|| self.share(condition, &whole), Ok)?;
        }
        scan.rows.set(Some(rows));
        Ok(rows)
    }

    /// The share of the rows of `input` that pass a `condition`, by its form.
    fn share(&self, condition: &Expr, input: &Plan) -> Result<f64> {
        let one_in = |value: &Expr| Ok(1.0 / self.origin(value, input)?.values);
        match condition.as_call() {
            None if condition.as_constant().is_some() => Ok(0.0),
            Some((Function::Not, [inner])) => {
                Ok((1.0 - self.share(inner, input)?).max(UNKNOWN_SHARE))
            }
            Some((Function::Subquery(Subquery::In(subplan)), [subject])) => {
                one_in(subject).and_then(|one| Ok((one * self.subplan_rows(*subplan)?).min(1.0)))
            }
            Some((Function::Compare(Comparison::Equal), [a, b])) => {
                one_in(a).and_then(|one| Ok(f64::min(one, one_in(b)?)))
            }
            Some((Function::Compare(Comparison::Unequal), _)) => Ok(1.0),
            _ => Ok(UNKNOWN_SHARE),
        }
    }

    fn joined_rows(&self, join: &Join) -> Result<f64> {
        if let Some(known) = join.rows.get() {
            return Ok(known);
        }
        let (left, right) = (self.rows(&join.left)?, self.rows(&join.right)?);
        let (keys, others) = JoinKey::split(&join.conditions, &join.left.columns());
        let sides = |key: &JoinKey| {
            Ok([self.key_side(&key.left, &join.left)?, self.key_side(&key.right, &join.right)?])
        };
        let share = matching_share(&keys.iter().map(sides).collect::<Result<Vec<_>>>()?);
        let pairs = left * right * share * UNKNOWN_SHARE.powi(others.len() as i32);
        let rows = match join.kind {
            JoinKind::Inner => pairs,
            JoinKind::Left => pairs.max(left),
            JoinKind::Full => pairs.max(left).max(right),
            JoinKind::Semi => pairs.min(left),
            JoinKind::Anti | JoinKind::Single | JoinKind::Mark(_) => left,
        };
        join.rows.set(Some(rows));
        Ok(rows)
    }

    /// About how many values `value` has in `input`, before any filter.
    pub fn values(&self, value: &Expr, input: &Plan) -> Result<f64> {
        Ok(self.origin(value, input)?.values)
    }

    pub(super) fn key_side(&self, key: &Expr, input: &Plan) -> Result<KeySide> {
        let origin = self.origin(key, input)?;
        Ok(KeySide { origin, left_over: origin.values.min(self.rows(input)?) })
    }

    /// An expression has at most a value for each combination of its columns' values.
    fn origin(&self, value: &Expr, input: &Plan) -> Result<Origin> {
        let (mut ids, mut all) = (Vec::new(), Origin { values: 1.0, rows: 1.0 });
        value.list_columns(&mut ids);
        for id in ids {
            let own = deeper(|| self.column_origin(id, input))?;
            all = Origin { values: all.values * own.values, rows: all.rows.max(own.rows) };
        }
        if let Some((Function::Bucket(edges), _)) = value.as_call() {
            all.values = all.values.min(edges.cells().len() as f64 + 1.0);
        }
        Ok(Origin { values: all.values.clamp(1.0, all.rows), ..all })
    }

    fn column_origin(&self, id: ColumnId, plan: &Plan) -> Result<Origin> {
        let definition = |columns: &'_ [(ColumnId, Expr)]| {
            columns.iter().find(|it| it.0 == id).map(|it| it.1.clone())
        };
        match plan {
            Plan::Scan(scan) => Ok(Origin {
                values: leaf::most_values(&scan.table, scan.position(id))?,
                rows: scan.table.rows() as f64,
            }),
            Plan::Project { input, columns, .. } | Plan::Aggregate { input, keys: columns, .. }
                if let Some(value) = definition(columns).filter(|it| it.size <= 4) =>
            {
                self.origin(&value, input)
            }
            Plan::Shared { subplan, columns }
                if let Some(&(_, at)) = columns.iter().find(|it| it.0 == id) =>
            {
                let Projection { plan, outputs } = &self.subplans[*subplan];
                self.origin(&outputs[at], plan)
            }
            Plan::Union { inputs, columns }
                if let Some(at) = columns.iter().position(|&it| it == id) =>
            {
                self.origin(&inputs[0].outputs[at], &inputs[0].plan)
            }
            _ => match plan.inputs().into_iter().find(|input| input.columns().contains(id)) {
                Some(input) => self.column_origin(id, input),
                None => self.rows(plan).map(|rows| Origin { values: rows, rows }),
            },
        }
    }
}
