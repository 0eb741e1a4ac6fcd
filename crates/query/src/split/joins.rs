//! Joins with a large table. Its segments can be shared out where its rows stream, and every worker
//! then needs the whole of the held side.

use bitsift_value::Result;

use super::cut::{Branch, Cutter, MOST_GATHERED};
use crate::expr::Expr;
use crate::plan::{ColumnId, Join, JoinKind, Needed, Plan};
use crate::rewrite::Order;

/// Whether it only asks which left rows have a match.
pub(super) fn only_tests(join: &Join) -> bool {
    matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_))
}

/// Whether it also gives the held rows that no streamed row of any part matches.
fn keeps_held(join: &Join) -> bool {
    join.kind == JoinKind::Full || join.kind == JoinKind::Left && join.builds_left
}

/// The columns of `side` that decide on a match, if their distinct rows decide the same.
fn compared(join: &Join, side: &Plan) -> Option<Needed> {
    let (all, own) = (|| join.conditions.iter().chain(&join.tested), side.columns());
    // A function can tell 0.0 from -0.0, which a comparison and a group take for one value.
    let tells_apart = |condition: &Expr| {
        let read = Needed::by([condition]).within(&own);
        !condition.cannot_fail() && read.0.values().any(|it| it.has_equal_keys())
    };
    let is_plain = !all().any(|it| it.is_volatile() || tells_apart(it));
    Some(Needed::by(all()).within(&own)).filter(|it| is_plain && !it.0.is_empty())
}

fn renamed(conditions: &[Expr], names: &[(ColumnId, Expr)]) -> Result<Vec<Expr>> {
    conditions.iter().map(|it| it.substitute(names)).collect()
}

/// The rows of `branches` that match one of `other`.
fn matching(branches: Vec<Branch>, other: &Plan, conditions: &[Expr]) -> Vec<Branch> {
    let matched = |plan: Plan| plan.join(JoinKind::Semi, other.clone(), conditions.to_vec());
    branches.into_iter().map(|it| it.map(matched)).collect()
}

impl Cutter<'_> {
    /// See [`flows`](Self::flows).
    pub(super) fn join_flows(&self, join: &Join) -> Result<bool> {
        if !keeps_held(join) {
            return Ok((only_tests(join) || !join.builds_left) && self.flows(&join.left)?);
        }
        let (streamed, held) =
            if join.builds_left { (&join.right, &join.left) } else { (&join.left, &join.right) };
        Ok(compared(join, streamed).is_some()
            && !streamed.is_volatile()
            && (!self.has_large(held) || self.is_few(held)?)
            && self.flows(streamed)?)
    }

    /// The branches of a join that flows. `needed` is asked of it, and `needs` of its sides.
    pub(super) fn joined(
        &mut self,
        mut join: Join,
        needed: &Needed,
        needs: &Needed,
    ) -> Result<Vec<Branch>> {
        if keeps_held(&join) {
            return self.outer_joined(join, needed, needs);
        }
        if self.reduce_right(&mut join, false, needs)? {
            self.broadcast(
                &mut join.right,
                &Needed::by(join.conditions.iter().chain(&join.tested)),
            )?;
        } else {
            self.hold(&mut join.right, needs)?;
        }
        let branches = self.branches(std::mem::take(&mut join.left), needs)?;
        let joined = |left| Plan::Join(Join { left, ..join.clone() }.into());
        Ok(branches.into_iter().map(|it| it.map(joined)).collect())
    }

    /// The pairs, and then the held rows that match no distinct key of the streamed ones.
    fn outer_joined(&mut self, join: Join, needed: &Needed, needs: &Needed) -> Result<Vec<Branch>> {
        let keys = compared(&join, if join.builds_left { &join.right } else { &join.left });
        let Join { left, right, kind, conditions, builds_left, .. } = join;
        let (streamed, mut held) = if builds_left { (right, left) } else { (left, right) };
        let absent = needed.within(&streamed.columns()).0.into_iter();
        let absent = absent.map(|(id, data_type)| (id, Expr::null(data_type))).collect();
        self.hold(&mut held, needs)?;
        let branches = self.branches(streamed, needs)?;
        let matched = matching(branches.clone(), &held, &conditions);
        let (matched, names) = self.distinct(matched, &keys.expect("the join flows"))?;
        let unmatched = held.clone().join(JoinKind::Anti, matched, renamed(&conditions, &names)?);
        let kind = if kind == JoinKind::Full { JoinKind::Left } else { JoinKind::Inner };
        let pairs = |plan: Plan| plan.join(kind, held.clone(), conditions.clone());
        let unmatched = Branch { plan: unmatched.extend(absent), is_shared: false };
        Ok(branches.into_iter().map(|it| it.map(pairs)).chain([unmatched]).collect())
    }

    /// Where only a match is asked for, has the workers find the distinct keys of the right side: all,
    /// or those that match if it is `by_left`. Returns false, and changes nothing, if it cannot.
    pub(super) fn reduce_right(
        &mut self,
        join: &mut Join,
        by_left: bool,
        needs: &Needed,
    ) -> Result<bool> {
        if !only_tests(join) || !self.flows(&join.right)? {
            return Ok(false);
        }
        let Some(keys) = compared(join, &join.right) else { return Ok(false) };
        let all = join.right.clone().aggregate(self.arena.define(keys.exprs()).0, Vec::new());
        if !by_left && self.estimator().rows(&all)? > MOST_GATHERED {
            return Ok(false);
        }
        let mut branches = self.branches(std::mem::take(&mut join.right), &keys)?;
        if by_left {
            self.hold(&mut join.left, needs)?;
            branches = matching(branches, &join.left, &join.conditions);
        }
        let (right, names) = self.distinct(branches, &keys)?;
        join.conditions = renamed(&join.conditions, &names)?;
        (join.right, join.tested) = (right, renamed(&join.tested, &names)?);
        join.builds_left = false;
        Ok(true)
    }

    /// Makes `side` one that every worker can have.
    fn hold(&mut self, side: &mut Plan, needs: &Needed) -> Result<()> {
        self.visit(side, needs, Order::SEEN, false)?;
        self.broadcast(side, needs)
    }

    /// A worker reads a filtered table for itself, and so keeps its codes. Anything more is computed once.
    fn broadcast(&mut self, side: &mut Plan, needs: &Needed) -> Result<()> {
        let (mut has_join, mut is_plain) = (false, !side.is_volatile());
        side.for_each(&mut |plan| match plan {
            Plan::Scan(_) | Plan::Values { .. } | Plan::Shared { .. } | Plan::Series { .. } => {}
            Plan::Filter { .. } | Plan::Project { .. } | Plan::Unnest { .. } => {}
            Plan::Join(_) | Plan::Union { .. } => has_join = true,
            _ => is_plain = false,
        });
        // Many rows are better joined by each worker, which can spill them, than sent.
        if !is_plain || has_join && self.is_few(side)? {
            let whole = Branch { plan: std::mem::take(side), is_shared: false };
            *side = self.rows_of(vec![whole], needs);
        } else if self.has_large(side) {
            self.note_reason(
                "a join holds many rows of a large table, which each worker reads whole",
            );
        }
        Ok(())
    }
}
