//! Rewrites of a plan, a file for each. None changes its rows, only the work of finding them.
//!
//! The binder calls [`decorrelate`] and [`grouping_sets`], since operators can run nothing else, and
//! [`stored_fields`], so that the others see a field as a column.

mod conditional_counts;
mod conditions;
pub(crate) mod decorrelate;
mod dense_ids;
mod either_key;
mod estimate;
mod first_rows;
pub(crate) mod grouping_sets;
mod id_flags;
mod id_sets;
mod inline;
mod join_order;
mod leaders;
mod less_work;
mod ordinal_classes;
mod ordinals;
mod picked_keys;
mod prune;
mod push_down;
mod row_order;
mod semi_joins;
mod shared_filters;
pub(crate) mod stored_fields;
mod tag_counts;
pub(crate) mod two_steps;

use std::sync::Arc;

use bitsift_value::Result;

pub(crate) use self::estimate::Estimator;
pub(crate) use self::row_order::Order;
use crate::ordinals::Ordinals;
use crate::plan::{Plan, Query};
use crate::runtime::Budget;

/// Moves the conditions and orders the joins of a bound query.
pub(crate) fn optimize(mut query: Query) -> Result<Query> {
    if query.arena.subplans.get_mut().is_empty() && push_down::into_sole_table(&mut query.root.plan)
    {
        return Ok(query);
    }
    let mut subplans = query.arena.subplans.take();
    inline::inline(&mut query.root, &mut subplans);
    for at in 0..=subplans.len() {
        let (earlier, rest) = subplans.split_at_mut(at);
        let plan = &mut rest.first_mut().unwrap_or(&mut query.root).plan;
        *plan = push_down::push(std::mem::take(plan), Vec::new(), &Estimator::new(earlier))?;
        plan.rewrite(&mut |plan| tag_counts::count_on_bitmaps(plan, &query.arena));
    }
    shared_filters::push_into_subplans(&query.root, &mut subplans)?;
    for projection in subplans.iter_mut().chain([&mut query.root]) {
        projection.plan.rewrite(&mut |plan| either_key::split(plan, &query.arena));
    }
    prune::prune(&mut query.root, &mut subplans, &query.arena);
    semi_joins::find(&mut query.root, &mut subplans);
    *query.arena.subplans.get_mut() = subplans;
    Ok(query)
}

/// Then chooses how it treats its keys, by the values that the tables have and by the `budget`. Returns
/// the ordinals that must be prepared before it runs.
pub(crate) fn specialize(query: &mut Query, budget: &Budget) -> Result<Vec<Arc<Ordinals>>> {
    specialize_for(query, true, budget)
}

/// The same for one whose rows may come in any order, unless they are wanted `in_order`.
pub(crate) fn specialize_for(
    query: &mut Query,
    in_order: bool,
    budget: &Budget,
) -> Result<Vec<Arc<Ordinals>>> {
    if query.arena.subplans.get_mut().is_empty() && !has_choices(&query.root.plan) {
        return Ok(Vec::new());
    }
    let mut subplans = query.arena.subplans.take();
    for at in 0..=subplans.len() {
        let (earlier, rest) = subplans.split_at_mut(at);
        let plan = &mut rest.first_mut().unwrap_or(&mut query.root).plan;
        plan.try_rewrite(&mut |plan| less_work::simplify(plan, earlier, &query.arena))?;
    }
    let ordinals = ordinals::encode(&mut query.root, &mut subplans, &query.arena, budget)?;
    dense_ids::choose(&mut query.root, in_order, &mut subplans, &query.arena, budget)?;
    for projection in subplans.iter_mut().chain([&mut query.root]) {
        projection.plan.try_rewrite(&mut |plan| conditional_counts::count(plan, &query.arena))?;
        projection.plan.rewrite(&mut leaders::note);
    }
    *query.arena.subplans.get_mut() = subplans;
    Ok(ordinals)
}

/// False only if it only lists one table, or aggregates plain columns of it.
fn has_choices(mut plan: &Plan) -> bool {
    loop {
        plan = match plan {
            Plan::Scan(_) => return false,
            Plan::Sort { input, .. } | Plan::Limit { input, .. } => input,
            Plan::Aggregate { input, keys, aggregates, .. }
                if keys.is_empty()
                    && aggregates.iter().all(|it| {
                        !it.1.distinct && it.1.argument.iter().all(|it| it.size == 1)
                    }) =>
            {
                input
            }
            _ => return true,
        }
    }
}
