//! The least and the greatest key that a value can have, from what the indexes store.

use bitsift_value::Result;

use super::{ColumnId, Measure, Plan, Projection};
use crate::bounds::Bounds;
use crate::expr::{Expr, Function, KeySet};

/// The search gives up after so many operators, since shared subplans could double it at each level.
const MOST_STEPS: u32 = 2000;
/// Fewer given rows are hashed in no time.
const FEWEST_GIVEN: usize = 4096;

impl Bounds {
    /// Those of `value` in the rows of `plan`, if it is a stored column that is only handed on.
    pub fn of(value: &Expr, plan: &Plan, subplans: &[Projection]) -> Result<Option<Bounds>> {
        Search { subplans, steps: 0 }.value(value, plan)
    }
}

struct Search<'a> {
    subplans: &'a [Projection],
    steps: u32,
}

impl Search<'_> {
    fn value(&mut self, value: &Expr, plan: &Plan) -> Result<Option<Bounds>> {
        let value = value.without_plain_cast();
        self.steps += 1;
        match (value.as_column(), value.as_call()) {
            _ if self.steps > MOST_STEPS || value.data_type.has_bytes() => Ok(None),
            (Some(id), _) => crate::stack::deeper(|| self.column(id, plan)),
            (_, Some((Function::Ordinal(ordinals), _))) => Ok(Some(ordinals.bounds())),
            _ => Ok(value.is_null().then_some(Bounds::EMPTY)),
        }
    }

    fn column(&mut self, id: ColumnId, plan: &Plan) -> Result<Option<Bounds>> {
        let defined = |columns: &'_ [(ColumnId, Expr)]| {
            columns.iter().find(|it| it.0 == id).map(|it| it.1.clone())
        };
        match plan {
            Plan::Scan(scan) if let Some(ordinal) = defined(&scan.ordinals) => {
                self.value(&ordinal, plan)
            }
            Plan::Scan(scan) => Bounds::of_column(&scan.table, id - scan.first),
            Plan::Values { batch, columns } if batch.rows >= FEWEST_GIVEN => {
                let own = columns.iter().position(|&it| it == id).map(|at| &batch.columns[at]);
                let ends = own.filter(|it| !it.data_type.has_equal_keys()).and_then(KeySet::bounds);
                Ok(ends.and_then(|(least, greatest)| {
                    Some(Bounds {
                        least: least.try_into().ok()?,
                        greatest: greatest.try_into().ok()?,
                    })
                }))
            }
            Plan::Project { input, columns, .. } | Plan::Aggregate { input, keys: columns, .. }
                if let Some(value) = defined(columns) =>
            {
                self.value(&value, input)
            }
            Plan::Aggregate { input, aggregates, .. } => {
                let picks = |it: &&(ColumnId, super::Aggregate)| {
                    it.0 == id && matches!(it.1.measure, Measure::Min | Measure::Max)
                };
                let argument = aggregates.iter().find(picks).and_then(|it| it.1.argument.as_ref());
                argument.map_or(Ok(None), |it| self.value(it, input))
            }
            Plan::Shared { subplan, columns } => {
                let Projection { plan, outputs } = &self.subplans[*subplan];
                let output = columns.iter().find(|it| it.0 == id).map(|it| &outputs[it.1]);
                output.map_or(Ok(None), |it| self.value(it, plan))
            }
            Plan::Union { inputs, columns } => match columns.iter().position(|&it| it == id) {
                Some(at) => self.of_all(inputs, at),
                None => Ok(None),
            },
            Plan::IdSets(sets) if sets.column == id => self.of_all(&sets.inputs, 0),
            Plan::IdSets(_) | Plan::Recursive { .. } => Ok(None),
            _ => match plan.inputs().into_iter().find(|input| input.columns().contains(id)) {
                Some(input) => crate::stack::deeper(|| self.column(id, input)),
                None => Ok(None),
            },
        }
    }

    fn of_all(&mut self, inputs: &[Projection], output: usize) -> Result<Option<Bounds>> {
        let mut all = Bounds::EMPTY;
        for Projection { plan, outputs } in inputs {
            let Some(own) = self.value(&outputs[output], plan)? else { return Ok(None) };
            all = all.with(own);
        }
        Ok(Some(all))
    }
}
