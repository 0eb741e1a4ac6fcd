//! Cuts out of a plan what the workers can do for some segments each.

use std::sync::Arc;

use bitsift_store::Table;
use bitsift_value::Result;

use super::Place;
use super::groups::obstacle_of;
use super::joins::only_tests;
use crate::expr::Expr;
use crate::plan::{Arena, ColumnId, Needed, Plan, Projection, SortKey};
use crate::rewrite::{Estimator, Order};
use crate::stack::deeper;

/// Rows that are not the result are gathered if they are this share of the largest table, and no more
/// than the most, or else as few as the least. The caller reads more of them sooner by itself.
const GATHERED_SHARE: f64 = 0.1;
const LEAST_GATHERED: f64 = 100_000.0;
pub(super) const MOST_GATHERED: f64 = 16e6;

pub(super) struct Cutter<'a> {
    pub arena: &'a Arena,
    /// The query's own, and then the steps that have been cut out.
    pub subplans: Vec<Projection>,
    pub places: Vec<Place>,
    /// The tables whose segments are shared out.
    pub large: Vec<Table>,
    /// Why some of the work is not shared.
    pub reasons: Vec<String>,
}

/// Some consecutive rows of a plan.
#[derive(Clone)]
pub(super) struct Branch {
    pub plan: Plan,
    /// Whether they are those for each segment, in turn, of the table at its left end.
    pub is_shared: bool,
}

impl Branch {
    pub fn map(self, step: impl FnOnce(Plan) -> Plan) -> Branch {
        Branch { plan: step(self.plan), ..self }
    }

    pub fn place(&self, in_order: bool) -> Place {
        if self.is_shared { Place::Workers { in_order } } else { Place::Caller }
    }
}

impl Cutter<'_> {
    pub fn estimator(&self) -> Estimator<'_> {
        Estimator::new(&self.subplans)
    }

    pub fn note_reason(&mut self, reason: &str) {
        if !self.reasons.iter().any(|it| it == reason) {
            self.reasons.push(reason.into());
        }
    }

    fn is_large(&self, table: &Table) -> bool {
        self.large.iter().any(|it| Arc::ptr_eq(&it.segments, &table.segments))
    }

    pub fn has_large(&self, plan: &Plan) -> bool {
        let mut has_large = false;
        plan.for_each(&mut |plan| {
            if let Plan::Scan(scan) | Plan::TagCounts { scan, .. } = plan {
                has_large |= self.is_large(&scan.table);
            }
        });
        has_large
    }

    pub fn is_few(&self, plan: &Plan) -> Result<bool> {
        let largest = self.large.iter().map(Table::rows).max().unwrap_or(0) as f64;
        let few = (GATHERED_SHARE * largest).clamp(LEAST_GATHERED, MOST_GATHERED);
        Ok(self.estimator().rows(plan)? <= few)
    }

    /// Whether some of its [`branches`](Self::branches) are shared.
    pub fn flows(&self, plan: &Plan) -> Result<bool> {
        deeper(|| match plan {
            Plan::Scan(scan) | Plan::TagCounts { scan, .. } => Ok(self.is_large(&scan.table)),
            Plan::Filter { input, .. }
            | Plan::Project { input, .. }
            | Plan::Unnest { input, .. } => self.flows(input),
            Plan::Union { inputs, .. } => {
                inputs.iter().try_fold(false, |any, it| Ok(any || self.flows(&it.plan)?))
            }
            Plan::Join(join) => self.join_flows(join),
            _ => Ok(false),
        })
    }

    /// Plans with the `needed` columns of `plan`, whose rows are its own, one plan after the other.
    pub fn branches(&mut self, mut plan: Plan, needed: &Needed) -> Result<Vec<Branch>> {
        if !self.flows(&plan)? {
            self.visit(&mut plan, needed, Order::SEEN, false)?;
            return Ok(vec![Branch { plan, is_shared: false }]);
        }
        let needs = plan.input_needs(needed);
        deeper(|| match plan {
            Plan::Scan(_) | Plan::TagCounts { .. } => Ok(vec![Branch { plan, is_shared: true }]),
            Plan::Join(join) => self.joined(*join, needed, &needs),
            Plan::Union { inputs, columns } => {
                let mut all = Vec::new();
                for Projection { plan, outputs } in inputs {
                    let branches = self.branches(plan, &Needed::by(&outputs))?;
                    let columns = Vec::from_iter(columns.iter().copied().zip(outputs));
                    let named = |it: Branch| it.map(|plan| plan.project(columns.clone()));
                    all.extend(branches.into_iter().map(named));
                }
                Ok(all)
            }
            _ => {
                let branches = self.branches(std::mem::take(plan.inputs_mut()[0]), &needs)?;
                let above = |input: Plan| {
                    let mut copy = plan.clone();
                    *copy.inputs_mut()[0] = input;
                    copy
                };
                Ok(branches.into_iter().map(|it| it.map(above)).collect())
            }
        })
    }

    /// Leaves of `plan` what the caller must do. It `is_result` if the user gets as many rows as it has.
    pub fn visit(
        &mut self,
        plan: &mut Plan,
        needed: &Needed,
        order: Order,
        is_result: bool,
    ) -> Result<()> {
        if !self.has_large(plan) {
            return Ok(());
        } else if self.flows(plan)? && (is_result || self.is_few(plan)?) {
            let branches = self.branches(std::mem::take(plan), needed)?;
            *plan = self.rows_of(branches, needed);
            return Ok(());
        }
        let mut needs = plan.input_needs(needed);
        match plan {
            Plan::Aggregate { input, keys, aggregates, .. } if self.flows(input)? => {
                if let Some(obstacle) = obstacle_of(input, keys, aggregates) {
                    self.note_reason(obstacle);
                } else {
                    let in_order = order.is_promised(keys, input);
                    let branches = self.branches(std::mem::take(&mut **input), &needs)?;
                    self.narrow_quantiles(&branches, keys, aggregates)?;
                    *plan = self.grouped(branches, keys.clone(), aggregates, in_order)?;
                    return Ok(());
                }
            }
            Plan::Limit { input, offset, limit: Some(limit) } => {
                let (end, mut unsorted) = (limit.saturating_add(*offset), Vec::new());
                let (rows, keys) = match &mut **input {
                    Plan::Sort { input, keys } => (&mut **input, keys),
                    rows => (rows, &mut unsorted),
                };
                if self.flows(rows)? {
                    return self.first_rows(rows, keys, end, needs);
                }
            }
            Plan::Join(join) if only_tests(join) && !self.flows(&join.left)? => {
                let by_left = join.tested.is_empty() && !self.has_large(&join.left);
                self.reduce_right(join, by_left, &needs)?;
                needs = plan.input_needs(needed);
            }
            Plan::Draw { .. } => {
                self.note_reason("a sample is drawn by the places of all rows");
                return Ok(());
            }
            Plan::Recursive { .. } => {
                self.note_reason("each step of WITH RECURSIVE needs all rows of the one before");
                return Ok(());
            }
            Plan::Window { .. } => {
                self.note_reason("a window function needs all rows of a partition")
            }
            Plan::Scan(_) | Plan::TagCounts { .. } => self.note_reason(
                "what needs many rows of a large table at once reads them from the index itself",
            ),
            _ => {}
        }
        let is_result = is_result
            && matches!(
                plan,
                Plan::Sort { .. }
                    | Plan::Project { .. }
                    | Plan::Union { .. }
                    | Plan::Limit { limit: None, .. }
            );
        let below = order.below(plan);
        let visit =
            |input: &mut Plan| deeper(|| self.visit(input, &needs, below.clone(), is_result));
        plan.inputs_mut().into_iter().try_for_each(visit)
    }

    /// Leaves of `rows` those that are among the first `count` of some part, by `keys`.
    fn first_rows(
        &mut self,
        rows: &mut Plan,
        keys: &mut [SortKey],
        count: u64,
        mut needs: Needed,
    ) -> Result<()> {
        // The caller must sort by the numbers that the workers drew.
        for key in keys.iter_mut().filter(|it| it.expr.is_volatile()) {
            let (id, drawn) = self.arena.column(key.expr.data_type);
            *rows =
                std::mem::take(rows).extend(vec![(id, std::mem::replace(&mut key.expr, drawn))]);
        }
        keys.iter().for_each(|key| needs.add(&key.expr));
        let first = |plan: Plan| plan.sort(keys.to_vec()).limit(0, Some(count));
        let branches = self.branches(std::mem::take(rows), &needs)?;
        *rows = self.rows_of(branches.into_iter().map(|it| it.map(first)).collect(), &needs);
        Ok(())
    }

    /// The `needed` columns of all `branches`.
    pub fn rows_of(&mut self, branches: Vec<Branch>, needed: &Needed) -> Plan {
        let columns = needed.within(&branches[0].plan.columns());
        let part = |it: Branch| {
            let place = it.place(true);
            (Projection { plan: it.plan, outputs: columns.exprs() }, place)
        };
        self.gather(branches.into_iter().map(part).collect(), columns.ids())
    }

    /// Makes a step of each of `parts`, and returns all their rows, as these `columns`.
    pub fn gather(&mut self, parts: Vec<(Projection, Place)>, columns: Vec<ColumnId>) -> Plan {
        let steps = Vec::from_iter(parts.into_iter().map(|(it, place)| self.add_step(it, place)));
        let read = |subplan, ids: &[ColumnId]| Plan::Shared {
            subplan,
            columns: ids.iter().copied().zip(0..).collect(),
        };
        if let [only] = steps[..] {
            return read(only, &columns);
        }
        let arena = self.arena;
        let input = |step| {
            let types = Vec::from_iter(columns.iter().map(|&id| arena.expr(id).data_type));
            let ids = Vec::from_iter(arena.ids(types));
            let outputs: Vec<Expr> = ids.iter().map(|&id| arena.expr(id)).collect();
            Projection { plan: read(step, &ids), outputs }
        };
        Plan::Union { inputs: steps.into_iter().map(input).collect(), columns }
    }

    /// Returns its number.
    pub fn add_step(&mut self, step: Projection, place: Place) -> usize {
        self.subplans.push(step);
        self.places.push(place);
        self.subplans.len() - 1
    }
}
