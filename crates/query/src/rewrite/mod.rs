//! Rewrites of a plan, a file for each. None changes its rows, only the work of finding them.
//!
//! The binder calls [`decorrelate`] and [`grouping_sets`], since operators can run nothing else.

mod conditions;
pub(crate) mod decorrelate;
mod estimate;
pub(crate) mod grouping_sets;
mod inline;
mod join_order;
mod prune;
mod push_down;
mod semi_joins;
mod shared_filters;
mod tag_counts;
pub(crate) mod two_steps;

use bitsift_value::Result;

pub(crate) use self::conditions::conjuncts;
use self::estimate::Estimator;
use crate::plan::Query;

/// Makes a bound query ready to run.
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
    prune::prune(&mut query.root, &mut subplans);
    semi_joins::find(&mut query.root, &mut subplans);
    *query.arena.subplans.get_mut() = subplans;
    Ok(query)
}
