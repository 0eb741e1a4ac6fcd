//! Chooses the operators for many ids: bitmaps for sets of them, and partitions for groups by them.

use bitsift_value::{DataType, Result};

use super::estimate::Estimator;
use super::id_flags::{FlagColumns, Flagged};
use super::id_sets::{SetBuilder, is_distinct, sole_key};
use super::row_order::{self, Order};
use crate::bounds::Bounds;
use crate::expr::{Expr, Subquery};
use crate::plan::{
    Aggregate, Arena, JoinKind, ManyGroups, Measure, Needed, Plan, Projection, SetFormula,
};
use crate::runtime::Budget;
use crate::stack::deeper;

/// With fewer groups, a table's own codes and a hash table in cache are as fast.
const MANY_GROUPS: f64 = 16_384.0;
/// From here no thread's hash table stays in cache. Below, arrays pay if groups have few rows.
const VERY_MANY_GROUPS: f64 = 262_144.0;
const FEW_ROWS_A_GROUP: f64 = 64.0;
/// An array pays while it has at most this many places for each row.
const PLACES_A_ROW: f64 = 16.0;
/// The arrays of a few partitions must fit the budget, which needs about this much for each id of all.
const BYTES_AN_ID: f64 = 8.0;
/// Any groups are dealt to partitions if they can be this many, and prove to be.
const PARTITIONED_GROUPS: f64 = 65_536.0;

struct Chooser<'a> {
    subplans: &'a [Projection],
    estimator: Estimator<'a>,
    arena: &'a Arena,
    budget: &'a Budget,
    /// How each of those subplans is read.
    reads: &'a mut [Read],
}

#[derive(Clone, Copy, Default)]
struct Read {
    is_read: bool,
    in_order: bool,
    /// After `IN`.
    as_set: bool,
}

pub(super) fn choose(
    root: &mut Projection,
    in_order: bool,
    subplans: &mut [Projection],
    arena: &Arena,
    budget: &Budget,
) -> Result<()> {
    let mut reads = vec![Read::default(); subplans.len()];
    reads.push(Read { is_read: true, in_order, as_set: false });
    // A subplan is read only by later ones, so all its readers have been seen before it is.
    for at in (0..reads.len()).rev() {
        let ((earlier, rest), read) = (subplans.split_at_mut(at), reads[at]);
        let projection = rest.first_mut().unwrap_or(root);
        let estimator = Estimator::new(earlier);
        let mut chooser =
            Chooser { subplans: earlier, estimator, arena, budget, reads: &mut reads };
        if read.as_set {
            chooser.as_set(&mut projection.plan, &mut projection.outputs[0])?;
        }
        if read.is_read {
            chooser
                .projection(projection, if read.in_order { Order::SEEN } else { Order::Unseen })?;
        }
    }
    Ok(())
}

impl Chooser<'_> {
    fn projection(
        &mut self,
        Projection { plan, outputs }: &mut Projection,
        order: Order,
    ) -> Result<()> {
        outputs.iter().for_each(|it| self.note_subqueries(it));
        let rank = self.visit(plan, &Needed::by(&*outputs), order)?;
        row_order::sort_by(plan, rank);
        Ok(())
    }

    fn note_subqueries(&mut self, expr: &Expr) {
        expr.for_each_subquery(&mut |subquery| match *subquery {
            Subquery::In(at) => {
                self.reads[at] = Read { is_read: true, as_set: true, in_order: false }
            }
            Subquery::Scalar(at) | Subquery::Exists(at) => self.reads[at].is_read = true,
            Subquery::InFile { .. } | Subquery::InBitmap { .. } => {}
        });
    }

    /// Returns the column by which its rows must still be sorted to be in `order`.
    fn visit(&mut self, plan: &mut Plan, needed: &Needed, order: Order) -> Result<Option<Expr>> {
        if let Some(sets) = self.as_id_sets(plan, needed, &order)? {
            *plan = sets;
        }
        self.read_sets(plan)?;
        let rank = self.many_groups(plan, &order)?;
        plan.for_each_expr(&mut |expr| self.note_subqueries(expr));
        if let Plan::Shared { subplan, .. } = plan {
            self.reads[*subplan].is_read = true;
            self.reads[*subplan].in_order |= matches!(order, Order::Seen(_));
        }
        let (needs, below, mut ranks) = (plan.input_needs(needed), order.below(plan), Vec::new());
        for input in plan.inputs_mut() {
            ranks.push(deeper(|| self.visit(input, &needs, below.clone()))?);
        }
        Ok(row_order::carry(plan, ranks, self.arena).or(rank))
    }

    /// The same rows from bitmaps, if `plan` gives each id of a set once.
    fn as_id_sets(&self, plan: &Plan, needed: &Needed, order: &Order) -> Result<Option<Plan>> {
        match plan {
            Plan::Aggregate { .. } => self.groups_as_sets(plan, &[], needed, order),
            Plan::Filter { input, conditions } => {
                self.groups_as_sets(input, conditions, needed, order)
            }
            Plan::Join(join) if let Some(key) = sole_key(join) => {
                let read = needed.within(&plan.columns()).exprs();
                let id = match &read[..] {
                    [] => &key.left,
                    [only] => only,
                    _ => return Ok(None),
                };
                let mut builder = SetBuilder::new(self.subplans);
                let members = is_distinct(plan, id).then(|| builder.take_apart(plan, id));
                match members.transpose()?.flatten() {
                    Some(members) => self.finish(builder, members, id),
                    None => Ok(None),
                }
            }
            _ => Ok(None),
        }
    }

    fn finish(&self, builder: SetBuilder, members: SetFormula, id: &Expr) -> Result<Option<Plan>> {
        let sets = builder.finish(members, id, &self.estimator, self.budget)?;
        Ok(sets.map(|it| Plan::IdSets(it.into())))
    }

    /// The `groups` that meet `having`.
    fn groups_as_sets(
        &self,
        groups: &Plan,
        having: &[Expr],
        needed: &Needed,
        order: &Order,
    ) -> Result<Option<Plan>> {
        let Plan::Aggregate { input, keys, aggregates, .. } = groups else { return Ok(None) };
        let [(column, key)] = &keys[..] else { return Ok(None) };
        let (id, mut builder) =
            (Expr::column(*column, key.data_type), SetBuilder::new(self.subplans));
        let in_order = order.is_promised(keys, input);
        let is_few =
            matches!(**input, Plan::Scan(_)) && self.estimator.values(key, input)? < MANY_GROUPS;
        if is_few || Bounds::of(key, input, self.subplans)?.is_none() {
            return Ok(None);
        }
        let (members, columns, everyone) = if aggregates.is_empty() && having.is_empty() {
            let members = builder.set_of(input, key)?;
            let everyone = in_order.then(|| builder.input(without_lists(input, key), key));
            (members, FlagColumns::default(), everyone)
        } else {
            let mut read = needed.clone();
            having.iter().for_each(|it| read.add(it));
            let Some(mut flagged) = Flagged::of(groups, &read)? else { return Ok(None) };
            let Some(members) = flagged.members(having, &mut builder)? else { return Ok(None) };
            let Some(columns) = flagged.columns(needed, &mut builder, self.arena) else {
                return Ok(None);
            };
            (members, columns, in_order.then(|| flagged.input(None, &mut builder)))
        };
        let Some(mut sets) = builder.finish(members, &id, &self.estimator, self.budget)? else {
            return Ok(None);
        };
        (sets.flags, sets.order) = (columns.flags, everyone);
        Ok(Some(Plan::IdSets(sets.into()).extend(columns.aggregates)))
    }

    /// Makes a set of the rows that `plan` reads only for which values they have.
    fn read_sets(&self, plan: &mut Plan) -> Result<()> {
        match plan {
            Plan::Join(join)
                if matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_))
                    && let Some(key) = sole_key(join) =>
            {
                let mut id = key.right.clone();
                if let Some(old) = id.as_column()
                    && self.as_set(&mut join.right, &mut id)?
                {
                    join.conditions = vec![join.conditions[0].substitute(&[(old, id)])?];
                }
            }
            Plan::Aggregate { input, keys, aggregates, .. } if keys.is_empty() => {
                // A table counts the distinct values of its own rows as fast.
                let is_plain =
                    matches!(&**input, Plan::Scan(it) if !it.filter.iter().any(Expr::has_subquery));
                if let [(_, count)] = &mut aggregates[..]
                    && !is_plain
                    && count.filter.is_none()
                    && let Some(mut id) = count.counted_once().cloned()
                    && self.as_set(input, &mut id)?
                {
                    *count = Aggregate::of(Measure::Count, id);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// If it can, makes `plan` give each `value` once, from bitmaps.
    fn as_set(&self, plan: &mut Plan, value: &mut Expr) -> Result<bool> {
        if Bounds::of(value, plan, self.subplans)?.is_none() {
            return Ok(false);
        }
        let mut builder = SetBuilder::new(self.subplans);
        let (members, id) = (builder.set_of(plan, value)?, self.arena.column(value.data_type).1);
        let Some(sets) = self.finish(builder, members, &id)? else { return Ok(false) };
        (*plan, *value) = (sets, id);
        Ok(true)
    }

    /// Lets an aggregate deal its groups to partitions, if they may be many. Returns the column that then
    /// has the order of their first rows, where that is promised.
    fn many_groups(&self, plan: &mut Plan, order: &Order) -> Result<Option<Expr>> {
        let Plan::Aggregate { input, keys, many, .. } = plan else { return Ok(None) };
        let values =
            keys.iter().map(|it| self.estimator.values(&it.1, input)).product::<Result<f64>>()?;
        if values < MANY_GROUPS {
            return Ok(None);
        }
        let rows = self.estimator.rows(input)?;
        let groups = values.min(rows);
        let are_many = groups >= VERY_MANY_GROUPS
            || groups >= MANY_GROUPS && rows <= FEW_ROWS_A_GROUP * groups;
        let ids = match &keys[..] {
            [(_, key)] if are_many => Bounds::of(key, input, self.subplans)?,
            _ => None,
        };
        let most_ids = (PLACES_A_ROW * rows)
            .min(self.budget.limit() as f64 / BYTES_AN_ID)
            .min(u32::MAX.into());
        let ids = ids.filter(|it| (MANY_GROUPS..most_ids).contains(&(it.len() as f64)));
        if ids.is_none() && values < PARTITIONED_GROUPS {
            return Ok(None);
        }
        let rank = order.is_promised(keys, input).then(|| self.arena.column(DataType::BigInt));
        *many = Some(ManyGroups { ids, rank: rank.as_ref().map(|it| it.0), leaders: None });
        Ok(rank.map(|it| it.1))
    }
}

/// The rows of `plan`, perhaps with more ids: a table's tests of `id` against subqueries are left out.
fn without_lists(plan: &Plan, id: &Expr) -> Plan {
    let mut plan = plan.clone();
    if let (Plan::Scan(scan), Some(id)) = (&mut plan, id.as_column()) {
        let is_list = |it: &Expr| {
            it.has_subquery() && !it.is_volatile() && !it.reads_any(&|other| other != id)
        };
        let rest: Vec<Expr> =
            scan.filter.iter().flat_map(crate::expr::conjuncts).filter(|it| !is_list(it)).collect();
        if rest.iter().all(Expr::cannot_fail) {
            scan.filter = rest;
        }
    }
    plan
}
