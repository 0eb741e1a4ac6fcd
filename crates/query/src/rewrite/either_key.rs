//! A join on `a = b OR c = d` has no key, and would test every pair. It becomes a join for each branch.

use bitsift_value::{DataType, Result};

use crate::expr::{self, Expr, logic};
use crate::expr::{conjuncts, disjuncts};
use crate::plan::{Arena, Join, JoinKey, JoinKind, Plan, Projection};

const MOST_BRANCHES: usize = 8;
/// The most operators in all copies of the join.
const MOST_COPIED: usize = 200;

pub(super) fn split(plan: &mut Plan, arena: &Arena) {
    if let Plan::Join(join) = &*plan
        && let Some((branches, others)) = branches(join)
        && branches.len() * plan.size() <= MOST_COPIED
        && !plan.is_volatile()
        && let Ok(Some(split)) = joins(plan, join, &branches, &others, arena)
    {
        *plan = split;
    }
}

/// The branches of an OR that each have a key, and the other conditions, if the join has no key itself.
fn branches(join: &Join) -> Option<(Vec<Expr>, Vec<Expr>)> {
    let left = join.left.columns();
    let has_key = |conditions: &[Expr]| !JoinKey::split(conditions, &left).0.is_empty();
    if has_key(&join.conditions) || !join.tested.is_empty() {
        return None;
    }
    join.conditions.iter().enumerate().find_map(|(at, condition)| {
        let (branches, mut others) = (disjuncts(condition), join.conditions.clone());
        others.remove(at);
        // A later branch is then computed for pairs that an earlier one has settled.
        let are_keyed = branches.iter().all(|it| has_key(&conjuncts(it)) && it.cannot_fail());
        (are_keyed && branches.len() <= MOST_BRANCHES).then_some((branches, others))
    })
}

fn joins(
    plan: &Plan,
    join: &Join,
    branches: &[Expr],
    others: &[Expr],
    arena: &Arena,
) -> Result<Option<Plan>> {
    let joined = |left: Plan, kind: JoinKind, conditions: Vec<Expr>| {
        let conditions = [conditions, others.to_vec()].concat();
        Plan::Join(Box::new(Join { left, kind, conditions, ..join.clone() }))
    };
    Ok(Some(match join.kind {
        JoinKind::Inner => {
            let columns: Vec<_> = plan.columns().iter().collect();
            let mut inputs = Vec::new();
            for (at, branch) in branches.iter().enumerate() {
                // A pair belongs to the first branch that it meets.
                let mut conditions = conjuncts(branch);
                for earlier in &branches[..at] {
                    let holds =
                        expr::call("coalesce", vec![earlier.clone(), Expr::boolean(false)])?;
                    conditions.push(logic::negated_if(true, holds)?);
                }
                let outputs = columns.iter().map(|&id| arena.expr(id)).collect();
                inputs.push(Projection {
                    plan: joined(join.left.clone(), JoinKind::Inner, conditions),
                    outputs,
                });
            }
            Plan::Union { inputs, columns }
        }
        JoinKind::Anti => branches
            .iter()
            .fold(join.left.clone(), |left, it| joined(left, JoinKind::Anti, conjuncts(it))),
        JoinKind::Semi | JoinKind::Mark(_) => {
            let (mut left, mut marks) = (join.left.clone(), Vec::new());
            for branch in branches {
                let (id, mark) = arena.column(DataType::Boolean);
                left = joined(left, JoinKind::Mark(id), conjuncts(branch));
                marks.push(mark);
            }
            match join.kind {
                JoinKind::Mark(id) => left.extend(vec![(id, logic::any(marks)?)]),
                _ => left.filter(vec![logic::any(marks)?]),
            }
        }
        JoinKind::Left | JoinKind::Full | JoinKind::Single => return Ok(None),
    }))
}
