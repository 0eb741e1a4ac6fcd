//! Tells many groups of one table when a `LIMIT` keeps only the first few, or those that count the most.

use crate::plan::{Leaders, Measure, Plan};

/// With more, finding them first saves little.
const MOST_LEADERS: u64 = 4096;

pub(super) fn note(plan: &mut Plan) {
    let Plan::Limit { input, offset, limit: Some(limit @ 1..) } = plan else { return };
    let (Plan::Sort { input, keys: order }, groups @ ..=MOST_LEADERS) =
        (&mut **input, limit.saturating_add(*offset))
    else {
        return;
    };
    let mut sorted_by: Vec<_> = order.iter().map(|key| key.expr.as_column()).collect();
    let mut plan = &mut **input;
    while let Plan::Project { input, columns, .. } = plan {
        for id in &mut sorted_by {
            *id = columns.iter().find(|it| Some(it.0) == *id).map_or(*id, |it| it.1.as_column());
        }
        plan = input;
    }
    let is_volatile = plan.is_volatile();
    let Plan::Aggregate { input, aggregates, many: Some(many), .. } = plan else { return };
    let is_rank = |id: &Option<usize>| id.is_some() && *id == many.rank;
    let by_count = aggregates.iter().position(|(id, aggregate)| {
        Some(*id) == sorted_by[0] && order[0].descending && aggregate.measure == Measure::Count
    });
    if matches!(**input, Plan::Scan(_))
        && !is_volatile
        && (by_count.is_some() || is_rank(&sorted_by[0]))
    {
        let has_other_keys = !sorted_by[1..].iter().all(is_rank);
        many.leaders = Some(Leaders { groups: groups as usize, by_count, has_other_keys });
    }
}
