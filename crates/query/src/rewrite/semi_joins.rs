//! Where repeated rows make no difference, an inner join that shows only one side need find only one
//! match for each of its rows.

use crate::expr::Subquery;
use crate::plan::{Aggregate, JoinKind, Measure, Needed, Plan, Projection};
use crate::stack::deeper;

pub(super) fn find(root: &mut Projection, subplans: &mut [Projection]) {
    // A subplan is read only by later ones, so all its readers have been seen before it is.
    let mut counts_repeats = vec![false; subplans.len()];
    in_projection(root, true, &mut counts_repeats);
    for (at, subplan) in subplans.iter_mut().enumerate().rev() {
        in_projection(subplan, counts_repeats[at], &mut counts_repeats);
    }
}

fn in_projection(projection: &mut Projection, counts_repeats: bool, of_subplans: &mut [bool]) {
    projection.for_each_expr(&mut |expr| {
        expr.for_each_subquery(&mut |subquery| {
            if let Subquery::Scalar(subplan) = *subquery {
                of_subplans[subplan] = true;
            }
        })
    });
    if !matches!(projection.plan, Plan::Scan(_)) {
        let mut finder = Finder { of_subplans, is_volatile: projection.is_volatile() };
        finder.visit(&mut projection.plan, &Needed::by(&projection.outputs), counts_repeats);
    }
}

struct Finder<'a> {
    /// Whether any reader of each counts its repeated rows.
    of_subplans: &'a mut [bool],
    /// Each copy of a row would draw a number of its own.
    is_volatile: bool,
}

impl Finder<'_> {
    fn visit(&mut self, plan: &mut Plan, needed: &Needed, counts_repeats: bool) {
        let counts_repeats = counts_repeats || self.is_volatile;
        let of_inputs = match plan {
            Plan::Scan(_) => return,
            Plan::Shared { subplan, .. } => return self.of_subplans[*subplan] |= counts_repeats,
            Plan::Join(join) => {
                if join.kind == JoinKind::Inner && !counts_repeats {
                    if needed.within(&join.right.columns()).0.is_empty() {
                        join.kind = JoinKind::Semi;
                    } else if needed.within(&join.left.columns()).0.is_empty() {
                        std::mem::swap(&mut join.left, &mut join.right);
                        (join.kind, join.builds_left) = (JoinKind::Semi, !join.builds_left);
                    }
                }
                let of_right = match join.kind {
                    JoinKind::Inner | JoinKind::Left | JoinKind::Full => counts_repeats,
                    JoinKind::Single => true,
                    JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => false,
                };
                [counts_repeats, of_right]
            }
            Plan::Aggregate { aggregates, .. } => {
                let counts = |it: &Aggregate| {
                    !matches!(it.measure, Measure::Min | Measure::Max | Measure::Estimate)
                        && !it.distinct
                };
                [aggregates.iter().any(|it| counts(&it.1)); 2]
            }
            Plan::Filter { .. }
            | Plan::Project { .. }
            | Plan::Unnest { .. }
            | Plan::Union { .. } => [counts_repeats; 2],
            _ => [true; 2],
        };
        let needs = plan.input_needs(needed);
        for (at, input) in plan.inputs_mut().into_iter().enumerate() {
            deeper(|| self.visit(input, &needs, of_inputs[at.min(1)]));
        }
    }
}
