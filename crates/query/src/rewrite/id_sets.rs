//! Finds the set of ids that a plan gives as a formula over simpler sets. So `INTERSECT`, `IN`, `EXISTS`
//! and a join that only asks for a match all come to the same bitmaps.

use bitsift_value::Result;

use super::estimate::Estimator;
use super::id_flags;
use crate::bounds::Bounds;
use crate::expr::conjuncts;
use crate::expr::{Expr, Function, Subquery};
use crate::plan::{
    ColumnId, IdSets, Join, JoinKey, JoinKind, Plan, Projection, Scan, SetFormula, SetOperation,
};
use crate::runtime::Budget;
use crate::stack::deeper;

/// A bitmap pays while it has at most this many bits for each row that goes into it, beyond some that
/// are free.
const BITS_A_ROW: f64 = 256.0;
const FREE_BITS: f64 = 65_536.0;

/// The inputs of a formula that is being found.
pub(super) struct SetBuilder<'a> {
    subplans: &'a [Projection],
    pub inputs: Vec<Projection>,
}

/// The definition of `value` among `columns`, if it is one of them.
fn definition<'a>(value: &Expr, columns: &'a [(ColumnId, Expr)]) -> Option<&'a Expr> {
    let id = value.without_plain_cast().as_column()?;
    columns.iter().find(|it| it.0 == id).map(|it| it.1.without_plain_cast())
}

/// The key of a join that has no other condition.
pub(super) fn sole_key(join: &Join) -> Option<JoinKey> {
    let (mut keys, others) = JoinKey::split(&join.conditions, &join.left.columns());
    keys.pop().filter(|_| keys.is_empty() && others.is_empty() && join.tested.is_empty())
}

/// Whether no two rows of `plan` have the same `value`.
pub(super) fn is_distinct(plan: &Plan, value: &Expr) -> bool {
    deeper(|| match plan {
        Plan::Aggregate { keys, .. } => keys.len() == 1 && definition(value, keys).is_some(),
        Plan::Project { input, columns, .. } => {
            is_distinct(input, definition(value, columns).unwrap_or(value))
        }
        Plan::Filter { input, .. } => is_distinct(input, value),
        Plan::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => {
            is_distinct(&join.left, value)
        }
        Plan::Join(join) if join.kind == JoinKind::Inner => sole_key(join).is_some_and(|key| {
            [&key.left, &key.right].contains(&value)
                && is_distinct(&join.left, &key.left)
                && is_distinct(&join.right, &key.right)
        }),
        _ => false,
    })
}

impl<'a> SetBuilder<'a> {
    pub fn new(subplans: &'a [Projection]) -> Self {
        SetBuilder { subplans, inputs: Vec::new() }
    }

    /// The values that `value` has in the rows of `plan`, as they are.
    pub fn input(&mut self, plan: Plan, value: &Expr) -> usize {
        self.inputs.push(Projection { plan, outputs: vec![value.clone()] });
        self.inputs.len() - 1
    }

    /// The same, taken apart as far as it can be.
    pub fn set_of(&mut self, plan: &Plan, value: &Expr) -> Result<SetFormula> {
        let value = value.without_plain_cast();
        let found = match value.as_column() {
            Some(_) => deeper(|| self.take_apart(plan, value))?,
            None => None,
        };
        Ok(found.unwrap_or_else(|| SetFormula::Input(self.input(plan.clone(), value))))
    }

    /// `None` if `plan` is no operation on sets of `value`.
    pub fn take_apart(&mut self, plan: &Plan, value: &Expr) -> Result<Option<SetFormula>> {
        Ok(Some(match plan {
            Plan::Project { input, columns, .. } => {
                self.set_of(input, definition(value, columns).unwrap_or(value))?
            }
            Plan::Aggregate { input, keys, .. } if let Some(key) = definition(value, keys) => {
                self.set_of(input, key)?
            }
            Plan::Union { inputs, columns }
                if let Some(at) = columns.iter().position(|&id| Some(id) == value.as_column()) =>
            {
                inputs.iter().try_fold(SetFormula::Empty, |all, input| {
                    let own = self.set_of(&input.plan, &input.outputs[at]);
                    own.map(|own| all.combine(SetOperation::Or, own))
                })?
            }
            Plan::Join(join) => return self.of_join(join, join.kind, value),
            Plan::Filter { input, conditions } => {
                return match (&**input, &conditions[..]) {
                    (Plan::Join(join), [only]) if keeps_unmatched(join, only) => {
                        self.of_join(join, JoinKind::Anti, value)
                    }
                    (Plan::Aggregate { keys, .. }, _) if definition(value, keys).is_some() => {
                        id_flags::members(self, input, conditions)
                    }
                    _ => Ok(None),
                };
            }
            Plan::Scan(scan) => return self.of_scan(scan, value),
            _ => return Ok(None),
        }))
    }

    fn of_join(&mut self, join: &Join, kind: JoinKind, value: &Expr) -> Result<Option<SetFormula>> {
        let Some(key) = sole_key(join) else { return Ok(None) };
        let operation = match kind {
            JoinKind::Inner if key.right == *value => SetOperation::And,
            JoinKind::Inner | JoinKind::Semi if key.left == *value => SetOperation::And,
            JoinKind::Anti if key.left == *value => SetOperation::AndNot,
            _ => return Ok(None),
        };
        let left = self.set_of(&join.left, &key.left)?;
        let right = self.set_of(&join.right, &key.right)?;
        let right = if key.nulls_match { right } else { right.without_null() };
        // The smaller side comes first, so that it can filter the other.
        let starts_right = operation == SetOperation::And && !join.builds_left;
        Ok(Some(match starts_right {
            true => right.combine(operation, left),
            false => left.combine(operation, right),
        }))
    }

    /// A table whose filter has `value [NOT] IN (subquery)`.
    fn of_scan(&mut self, scan: &Scan, value: &Expr) -> Result<Option<SetFormula>> {
        let subplans = self.subplans;
        let list_in = |condition: &Expr| {
            let (is_negated, call) = match condition.as_call() {
                Some((Function::Not, [inner])) => (true, inner.as_call()),
                call => (false, call),
            };
            let (Function::Subquery(Subquery::In(subplan)), [subject]) = call? else { return None };
            let list = &subplans[*subplan];
            let is_alike = list.outputs[0].data_type.shares_keys_with(subject.data_type);
            (subject == value && is_alike && !list.is_volatile()).then_some((is_negated, list))
        };
        let mut filter: Vec<Expr> = scan.filter.iter().flat_map(conjuncts).collect();
        let lists: Vec<_> = filter.iter().filter_map(list_in).collect();
        filter.retain(|it| list_in(it).is_none());
        // Without the lists, another condition might fail on a row that those were to keep from it.
        if lists.is_empty() || !filter.iter().all(Expr::cannot_fail) {
            return Ok(None);
        }
        let rows = Plan::Scan(Scan { filter, rows: Default::default(), ..scan.clone() });
        let mut set = SetFormula::Input(self.input(rows, value));
        for (is_negated, list) in lists {
            let keys = self.set_of(&list.plan, &list.outputs[0])?;
            set = match is_negated {
                true => set.combine(SetOperation::NotIn, keys),
                false => keys.without_null().combine(SetOperation::And, set),
            };
        }
        Ok(Some(set))
    }

    /// The rows of `members` as the column `id`, unless the ids are too scattered for bitmaps.
    pub fn finish(
        self,
        members: SetFormula,
        id: &Expr,
        estimator: &Estimator,
        budget: &Budget,
    ) -> Result<Option<IdSets>> {
        let (mut bounds, mut rows) = (Bounds::EMPTY, 0.0);
        for input @ Projection { plan, outputs } in &self.inputs {
            let own = Bounds::of(&outputs[0], plan, self.subplans)?;
            let Some(own) = own.filter(|_| !input.is_volatile()) else { return Ok(None) };
            (bounds, rows) = (bounds.with(own), rows + estimator.rows(plan)?);
        }
        let pays = bounds.len() as f64 <= FREE_BITS + BITS_A_ROW * rows / self.inputs.len() as f64;
        // A few are held at once.
        let fits = bounds.len() < 1 << 30
            && budget.affords(bounds.len() / 8 * self.inputs.len().min(3) as u64);
        Ok(id.as_column().filter(|_| pays && fits).map(|column| IdSets {
            inputs: self.inputs,
            bounds,
            members,
            column,
            data_type: id.data_type,
            flags: Vec::new(),
            order: None,
        }))
    }
}

/// Whether `condition` keeps just the rows of a left join that have no match.
fn keeps_unmatched(join: &Join, condition: &Expr) -> bool {
    let Some((Function::IsNull, [value])) = condition.as_call() else { return false };
    join.kind == JoinKind::Left
        && sole_key(join).is_some_and(|key| !key.nulls_match && key.right == *value)
}
