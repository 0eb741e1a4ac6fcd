//! Chooses the operators that need dense ids: bitmaps for sets of them, and arrays for groups by them.
//!
//! Both give their rows in the order of the ids. One table's groups must come in the order of their
//! first rows, so that order is restored wherever it can be seen.

use bitsift_value::{DataType, Result};

use super::estimate::Estimator;
use super::id_flags::{FlagColumns, Flagged};
use super::id_sets::{SetBuilder, is_distinct, sole_key};
use crate::expr::{Expr, Subquery};
use crate::plan::{
    Aggregate, Arena, Bounds, ColumnId, JoinKind, Measure, Needed, Plan, Projection, SetFormula,
    SortKey,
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
/// About what an aggregate's state takes.
const BYTES_A_STATE: u64 = 32;

/// Who can tell in which order an operator gives its rows.
#[derive(Clone)]
enum Order {
    Unseen,
    /// Unless two rows differ in one of these columns, by which they are sorted later.
    Seen(Vec<ColumnId>),
}

impl Order {
    const SEEN: Order = Order::Seen(Vec::new());

    /// Whether it shows in rows that differ in `id`.
    fn shows(&self, id: ColumnId) -> bool {
        matches!(self, Order::Seen(sorted) if !sorted.contains(&id))
    }
}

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
    subplans: &mut [Projection],
    arena: &Arena,
    budget: &Budget,
) -> Result<()> {
    let mut reads = vec![Read::default(); subplans.len()];
    reads.push(Read { is_read: true, in_order: true, as_set: false });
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

/// Whether its rows are one table's, in an order that is promised.
fn is_in_file_order(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(_) | Plan::Shared { .. } | Plan::TagCounts { .. } => true,
        Plan::Join(_) | Plan::Aggregate { .. } | Plan::Window { .. } | Plan::Union { .. } => false,
        _ => plan.inputs().first().is_some_and(|input| deeper(|| is_in_file_order(input))),
    }
}

fn sort_by(plan: &mut Plan, rank: Option<Expr>) {
    *plan = std::mem::take(plan).sort(rank.into_iter().map(SortKey::ascending).collect());
}

impl Chooser<'_> {
    fn projection(
        &mut self,
        Projection { plan, outputs }: &mut Projection,
        order: Order,
    ) -> Result<()> {
        outputs.iter().for_each(|it| self.note_subqueries(it));
        let rank = self.visit(plan, &Needed::by(&*outputs), order)?;
        rank.into_iter().for_each(|rank| sort_by(plan, Some(rank)));
        Ok(())
    }

    fn note_subqueries(&mut self, expr: &Expr) {
        expr.for_each_subquery(&mut |subquery| match *subquery {
            Subquery::In(at) => {
                self.reads[at] = Read { is_read: true, as_set: true, in_order: false }
            }
            Subquery::Scalar(at) | Subquery::Exists(at) => self.reads[at].is_read = true,
            Subquery::InFile { .. } => {}
        });
    }

    /// Returns the column by which its rows must still be sorted to be in `order`.
    fn visit(&mut self, plan: &mut Plan, needed: &Needed, order: Order) -> Result<Option<Expr>> {
        if let Some(sets) = self.as_id_sets(plan, needed, &order)? {
            *plan = sets;
        }
        self.read_sets(plan)?;
        let mut rank = self.group_by_id(plan, &order)?;
        plan.for_each_expr(&mut |expr| self.note_subqueries(expr));
        let below = match (&*plan, order) {
            (Plan::Shared { subplan, .. }, order) => {
                self.reads[*subplan].is_read = true;
                self.reads[*subplan].in_order |= matches!(order, Order::Seen(_));
                return Ok(None);
            }
            (Plan::Limit { .. }, _) => Order::SEEN,
            (Plan::Aggregate { aggregates, .. }, _)
                if aggregates.iter().any(|it| it.1.depends_on_order()) =>
            {
                Order::SEEN
            }
            (Plan::Sort { keys, .. }, Order::Seen(_)) => {
                Order::Seen(keys.iter().filter_map(|it| it.expr.as_column()).collect())
            }
            (Plan::Project { columns, .. }, Order::Seen(sorted)) => {
                let source = |id| {
                    columns.iter().find(|it| it.0 == id).map_or(Some(id), |it| it.1.as_column())
                };
                Order::Seen(sorted.into_iter().filter_map(source).collect())
            }
            (Plan::Filter { .. } | Plan::Unnest { .. } | Plan::Draw { .. }, order) => order,
            (Plan::Union { .. }, Order::Seen(_)) => Order::SEEN,
            _ => Order::Unseen,
        };
        let (needs, mut ranks) = (plan.input_needs(needed), Vec::new());
        for input in plan.inputs_mut() {
            ranks.push(deeper(|| self.visit(input, &needs, below.clone()))?);
        }
        match (plan, &mut ranks[..]) {
            (Plan::Filter { .. } | Plan::Project { keeps_input: true, .. }, [own]) => {
                rank = own.take()
            }
            (Plan::Project { columns, .. }, [Some(own)]) => {
                let (id, column) = self.arena.column(own.data_type);
                columns.push((id, own.clone()));
                rank = Some(column);
            }
            (Plan::Sort { keys, .. }, [own]) => keys.extend(own.take().map(SortKey::ascending)),
            (plan, _) => {
                let unsorted = plan.inputs_mut().into_iter().zip(ranks).filter(|it| it.1.is_some());
                unsorted.for_each(|(input, rank)| sort_by(input, rank))
            }
        }
        Ok(rank)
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
        let in_order = order.shows(*column) && is_in_file_order(input);
        let is_few =
            matches!(**input, Plan::Scan(_)) && self.estimator.values(key, input)? < MANY_GROUPS;
        if is_few || Bounds::of(key, input, self.subplans)?.is_none() {
            return Ok(None);
        }
        let (members, columns, everyone) = if aggregates.is_empty() && having.is_empty() {
            let members = builder.set_of(input, key)?;
            let everyone = in_order.then(|| builder.input((**input).clone(), key));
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

    /// Lets an aggregate keep its groups in arrays, if that pays. Returns the column that then has the
    /// order of their first rows, where that is wanted.
    fn group_by_id(&self, plan: &mut Plan, order: &Order) -> Result<Option<Expr>> {
        let Plan::Aggregate { input, keys, aggregates, by_id } = plan else { return Ok(None) };
        let [(column, key)] = &keys[..] else { return Ok(None) };
        let Some(bounds) =
            Bounds::of(key, input, self.subplans)?.filter(|it| it.len() as f64 >= MANY_GROUPS)
        else {
            return Ok(None);
        };
        let rows = self.estimator.rows(input)?;
        let groups = self.estimator.values(key, input)?.min(rows);
        let are_many = groups >= VERY_MANY_GROUPS
            || groups >= MANY_GROUPS && rows <= FEW_ROWS_A_GROUP * groups;
        let state_bytes =
            bounds.len().saturating_mul(BYTES_A_STATE * aggregates.len().max(1) as u64);
        let fits = bounds.len() < u32::MAX.into() && state_bytes <= self.budget.limit() / 4;
        if !are_many || !fits || bounds.len() as f64 > PLACES_A_ROW * rows {
            return Ok(None);
        }
        let rank = match &**input {
            _ if !order.shows(*column) || !is_in_file_order(input) => None,
            Plan::Scan(scan) => {
                let (id, rank) = self.arena.column(DataType::BigInt);
                let rowid = Expr::column(scan.ids().end - 1, DataType::BigInt);
                aggregates.push((id, Aggregate::of(Measure::Min, rowid)));
                Some(rank)
            }
            _ => return Ok(None),
        };
        *by_id = Some(bounds);
        Ok(rank)
    }
}
