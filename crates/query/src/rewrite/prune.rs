//! Drops the columns that nothing reads, so that they are neither computed nor held.

use crate::expr::Expr;
use crate::plan::{Arena, ColumnSet, Needed, Plan, Projection};
use crate::stack::deeper;

pub(super) fn prune(root: &mut Projection, subplans: &mut [Projection], arena: &Arena) {
    // For each shared subplan, the positions of the outputs that are read.
    let mut read = vec![None; subplans.len()];
    prune_projection(root, &mut read, arena);
    for (at, subplan) in subplans.iter_mut().enumerate().rev() {
        if let Some(positions) = read[at].take() {
            let unread = subplan
                .outputs
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| !ColumnSet::contains(&positions, *at));
            unread.for_each(|(_, output)| *output = Expr::boolean(false));
        }
        prune_projection(subplan, &mut read, arena);
    }
}

fn prune_projection(projection: &mut Projection, read: &mut [Option<ColumnSet>], arena: &Arena) {
    if !matches!(projection.plan, Plan::Scan(_)) {
        prune_plan(&mut projection.plan, &Needed::by(&projection.outputs), read, arena);
    }
}

fn prune_plan(plan: &mut Plan, needed: &Needed, read: &mut [Option<ColumnSet>], arena: &Arena) {
    if let Plan::Filter { input, conditions } = plan
        && let Plan::Window { functions, .. } = &mut **input
    {
        functions
            .retain(|it| needed.contains(it.0) || conditions.iter().any(|own| own.reads(it.0)));
        // Only here is it known which columns that would take.
        super::first_rows::as_aggregate(plan, needed, arena);
    }
    match plan {
        Plan::Scan(_) => return,
        Plan::Project { columns, .. } => columns.retain(|it| needed.contains(it.0)),
        Plan::Aggregate { keys, aggregates, .. } => {
            if keys.iter().any(|it| it.1.as_constant().is_none()) {
                keys.retain(|it| it.1.as_constant().is_none() || needed.contains(it.0));
            }
            aggregates.retain(|it| needed.contains(it.0))
        }
        Plan::Window { functions, .. } => functions.retain(|it| needed.contains(it.0)),
        Plan::Shared { subplan, columns } => {
            columns.retain(|it| needed.contains(it.0));
            read[*subplan].get_or_insert_default().extend(columns.iter().map(|it| it.1));
        }
        Plan::Union { inputs, columns } => {
            for input in inputs {
                let mut ids = columns.iter();
                input.outputs.retain(|_| ids.next().is_some_and(|&id| needed.contains(id)));
                deeper(|| prune_projection(input, read, arena));
            }
            return columns.retain(|&id| needed.contains(id));
        }
        _ => {}
    }
    let needs = plan.input_needs(needed);
    plan.inputs_mut()
        .into_iter()
        .for_each(|input| deeper(|| prune_plan(input, &needs, read, arena)));
}
