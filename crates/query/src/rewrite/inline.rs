//! Writes a shared subplan into its readers where each then does less than its share of it.

use crate::plan::{Plan, Projection};

/// The most operators in all copies of a subplan.
const MOST_COPIED: usize = 400;

pub(super) fn inline(root: &mut Projection, subplans: &mut [Projection]) {
    if subplans.is_empty() {
        return;
    }
    let mut readers = vec![0; subplans.len()];
    for projection in subplans.iter().chain([&*root]) {
        projection.plan.for_each(&mut |plan| {
            if let Plan::Shared { subplan, .. } = plan {
                readers[*subplan] += 1;
            }
        });
    }
    let mut is_inlined = Vec::new();
    for at in 0..=subplans.len() {
        let (earlier, rest) = subplans.split_at_mut(at);
        let projection = rest.first_mut().unwrap_or(root);
        projection.plan.rewrite(&mut |plan| {
            if let Plan::Shared { subplan, columns } = plan
                && is_inlined[*subplan]
            {
                readers[*subplan] -= 1;
                let source = &mut earlier[*subplan];
                let copy =
                    if readers[*subplan] == 0 { std::mem::take(source) } else { source.clone() };
                *plan = copy.plan.project(
                    columns.iter().map(|&(id, at)| (id, copy.outputs[at].clone())).collect(),
                );
            }
        });
        is_inlined.push(
            readers.get(at).is_some_and(|&count| count == 1 || is_worth_copying(projection, count)),
        );
    }
}

/// Reading a table again costs less than holding its rows, and a reader of a union often wants only
/// one of its branches.
fn is_worth_copying(subplan: &Projection, readers: usize) -> bool {
    let mut plan = &subplan.plan;
    while let Plan::Filter { input, .. } | Plan::Project { input, .. } = plan {
        plan = input;
    }
    let has_labels = |inputs: &[Projection]| {
        inputs.iter().all(|it| it.outputs.iter().any(|it| it.as_constant().is_some()))
    };
    let is_cheap = match plan {
        Plan::Scan(_) | Plan::Shared { .. } => true,
        Plan::Union { inputs, .. } => has_labels(inputs),
        _ => false,
    };
    is_cheap && !subplan.is_volatile() && readers * subplan.plan.size() <= MOST_COPIED
}
