//! Splits a query on one table into one for any of its segments, and one over the rows of all those.

use std::ops::Range;
use std::sync::Arc;

use bitsift_store::Table;
use bitsift_value::{Batch, Field, Result};

use crate::exec::concatenate;
use crate::expr::Expr;
use crate::plan::{ColumnId, Needed, Plan, Projection};
use crate::rewrite::{self, two_steps::TwoSteps};
use crate::runtime::Runtime;
use crate::{Answer, Query, Settings};

/// A query in two steps, so that machines can share the first.
pub struct Split {
    part: Query,
    /// Its one leaf stands for the rows of the parts, which have these columns.
    whole: Query,
    columns: Vec<ColumnId>,
}

/// The operator at the end of a chain.
fn leaf(mut plan: &mut Plan) -> &mut Plan {
    while !plan.inputs().is_empty() {
        plan = plan.inputs_mut().remove(0);
    }
    plan
}

/// Whether each row goes through it alone.
fn is_row_by_row(plan: &Plan) -> bool {
    match plan {
        Plan::Filter { input, .. } | Plan::Project { input, .. } | Plan::Unnest { input, .. } => {
            is_row_by_row(input)
        }
        _ => matches!(plan, Plan::Scan(_) | Plan::TagCounts { .. }),
    }
}

impl Split {
    /// `None` unless `query` reads `table` once, with no join, and its first step leaves little to do.
    pub fn of(query: Query, table: &Table, settings: &Settings) -> Result<Option<Split>> {
        let (mut whole, mut is_chain) = (settings.clock.apply(|| rewrite::optimize(query))?, true);
        whole.root.plan.for_each(&mut |plan| {
            is_chain &= match plan {
                Plan::Scan(scan) | Plan::TagCounts { scan, .. } => {
                    Arc::ptr_eq(&scan.table.segments, &table.segments)
                }
                Plan::Union { .. } => false,
                _ => plan.inputs().len() == 1,
            }
        });
        let needed = Needed::by(&whole.root.outputs);
        let cut = is_chain
            .then(|| cut(&mut whole.root.plan, &needed, &whole.arena))
            .transpose()?
            .flatten();
        Ok(cut.map(|(plan, needed)| {
            // A batch has its rows' number, but the parts are sent as columns.
            let outputs: Vec<Expr> =
                needed.exprs().into_iter().chain([Expr::boolean(true)]).collect();
            let fields = outputs
                .iter()
                .map(|it| Field { name: String::new(), data_type: it.data_type })
                .collect();
            let part = Query { root: Projection { plan, outputs }, fields, ..whole.clone() };
            Split { part, whole, columns: needed.ids() }
        }))
    }

    /// The columns of a part's rows.
    pub fn part_fields(&self) -> &[Field] {
        &self.part.fields
    }

    /// What some `segments` of the table add. `None` if it has no such segments.
    pub fn run_part(
        mut self,
        segments: Range<usize>,
        settings: &Settings,
    ) -> Option<Result<Answer>> {
        let (Plan::Scan(scan) | Plan::TagCounts { scan, .. }) = leaf(&mut self.part.root.plan)
        else {
            return None;
        };
        scan.table = scan.table.with_segments(segments)?;
        Some(settings.clock.apply(|| self.part.start(Runtime::new(settings, false))))
    }

    /// The answer, from the rows of parts that cover all segments in their order.
    pub fn merge(mut self, parts: Vec<Batch>, settings: &Settings) -> Result<Answer> {
        let batch = Arc::new(concatenate(parts, self.part.fields.iter().map(|it| it.data_type)));
        *leaf(&mut self.whole.root.plan) = Plan::Values { batch, columns: self.columns };
        settings.clock.apply(|| self.whole.start(Runtime::new(settings, false)))
    }
}

/// Takes from the end of a chain what a part can do alone. Returns that, with the columns that the
/// rest reads of it.
fn cut(
    plan: &mut Plan,
    needed: &Needed,
    arena: &crate::plan::Arena,
) -> Result<Option<(Plan, Needed)>> {
    let (needs, part) = (plan.input_needs(needed), plan.clone());
    let with_needs = |part: Plan, needs: &Needed| {
        let needs = needs.within(&part.columns());
        Ok(Some((part, needs)))
    };
    match plan {
        _ if is_row_by_row(plan) => with_needs(std::mem::take(plan), needed),
        Plan::Aggregate { input, keys, aggregates, .. } if is_row_by_row(input) => {
            let Some(steps) = TwoSteps::of(aggregates, arena)? else { return Ok(None) };
            let part = std::mem::take(&mut **input)
                .aggregate([keys.clone(), steps.more_keys].concat(), steps.first);
            let keys = keys.iter().map(|&(id, _)| (id, arena.expr(id))).collect();
            let merged = Plan::default().aggregate(keys, steps.second);
            let needs = merged.input_needs(needed);
            *plan = merged.extend(steps.results);
            with_needs(part, &needs)
        }
        // Each part gives its own first rows.
        Plan::Limit { input, offset, limit } => {
            let (needs, rows) = match &mut **input {
                sort @ Plan::Sort { .. } => (sort.input_needs(&needs), sort.inputs_mut().remove(0)),
                rows => (needs, rows),
            };
            let Plan::Limit { input: first, .. } = part else { unreachable!("it is a copy") };
            if !is_row_by_row(rows) {
                return cut(input, needed, arena);
            }
            *rows = Plan::default();
            with_needs(first.limit(0, limit.map(|limit| limit.saturating_add(*offset))), &needs)
        }
        Plan::Window { input, .. } | Plan::Draw { input, .. } if is_row_by_row(input) => Ok(None),
        _ => cut(plan.inputs_mut().remove(0), &needs, arena),
    }
}
