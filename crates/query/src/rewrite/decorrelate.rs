//! Turns a subquery that reads the row around it into a join, so that it runs once for all rows.
//!
//! The subquery is made to compute its rows for every combination of the outer values, with those as
//! further columns, and is then joined on them. The combinations are the *domain*. Where equalities tie
//! each outer column to an inner one, the inner ones stand in for it and no domain is made.

use bitsift_value::{DataType, Error, Result};

use super::conditions::factored;
use crate::expr::{self, Comparison, Expr, logic};
use crate::plan::{
    Aggregate, Arena, ColumnId, ColumnSet, JoinKey, JoinKind, Needed, Plan, Projection, Window,
};
use crate::stack::deeper;

/// For each outer column, the inner one that has its value.
type Mapping = Vec<(ColumnId, Expr)>;

/// `plan` in a form whose copies all read one run of it.
pub(crate) fn share(plan: Plan, arena: &Arena) -> Plan {
    if !plan.outer_columns().0.is_empty() {
        return plan;
    }
    let ids: Vec<ColumnId> = plan.columns().iter().collect();
    let subplan =
        arena.add(Projection { plan, outputs: ids.iter().map(|&id| arena.expr(id)).collect() });
    Plan::Shared { subplan, columns: ids.into_iter().zip(0..).collect() }
}

/// Joins each row of `left` to the rows that `right` has for it. See [`Join`](crate::plan::Join) for
/// the conditions.
pub(crate) fn join(
    left: Plan,
    kind: JoinKind,
    mut right: Plan,
    mut conditions: Vec<Expr>,
    mut tested: Vec<Expr>,
    arena: &Arena,
) -> Result<Plan> {
    let outer = right.outer_columns().within(&left.columns());
    let ids: ColumnSet = outer.ids().into_iter().collect();
    let (mut above, is_for_each_row) = (Vec::new(), !outer.0.is_empty() && right.is_volatile());
    if !outer.0.is_empty() {
        if kind == JoinKind::Full {
            return Err(Error::unsupported("a FULL JOIN whose right side reads its left side"));
        } else if !is_for_each_row {
            (right, above) = lift_results(right, kind, arena)?;
            right = lift_conditions(right, kind, &ids, &mut conditions, &mut tested)?;
        }
    }
    let (mut outer, mut left) = (right.outer_columns().within(&ids), left);
    if is_for_each_row {
        if !left.outer_columns().0.is_empty() {
            return Err(Error::unsupported("random() in a correlated subquery inside another"));
        }
        // With its number, each row is a combination of its own, and so draws for itself.
        let number;
        (left, number) = left.number_rows(Window::default(), arena);
        outer.add(&number);
    }
    if !outer.0.is_empty() {
        let mut inner = Decorrelator { left, outer, ids, arena, is_shared: false };
        let mapping;
        (right, mapping) = inner.add_domain(right)?;
        conditions.extend(same_values(&inner.outer.exprs(), &mapping)?);
        left = inner.left;
    }
    let mut joined =
        left.join(if above.is_empty() { kind } else { JoinKind::Left }, right, conditions);
    if let Plan::Join(join) = &mut joined {
        join.tested = tested;
    }
    Ok(above.into_iter().fold(joined, Plan::extend))
}

fn same_values(values: &[Expr], mapping: &Mapping) -> Result<Vec<Expr>> {
    values
        .iter()
        .zip(mapping)
        .map(|(value, (_, inner))| logic::is_same(value.clone(), inner.clone()))
        .collect()
}

/// Gives counts new ids, and returns the definitions of the old ones, which are 0 where a group is missing.
fn zero_if_missing(aggregates: &mut [(ColumnId, Aggregate)], arena: &Arena) -> Result<Mapping> {
    let counts = aggregates.iter_mut().filter(|it| it.1.is_count()).map(|(id, _)| {
        let (new, count) = arena.column(DataType::BigInt);
        Ok((std::mem::replace(id, new), expr::call("coalesce", vec![count, Expr::integer(0)])?))
    });
    counts.collect()
}

/// A scalar subquery of aggregates has a row even where nothing matches. So what it computes from them
/// is done after the join, and is returned in that order.
fn lift_results(right: Plan, kind: JoinKind, arena: &Arena) -> Result<(Plan, Vec<Mapping>)> {
    let is_total = |plan: &Plan| matches!(plan, Plan::Aggregate { keys, .. } if keys.is_empty());
    match right {
        Plan::Project { mut input, columns, .. }
            if kind == JoinKind::Single && is_total(&input) =>
        {
            let Plan::Aggregate { keys, aggregates, .. } = &mut *input else {
                unreachable!("it is a total")
            };
            // With a key, it has no row where it has no input.
            keys.push((arena.column(DataType::Boolean).0, Expr::boolean(true)));
            let counts = zero_if_missing(aggregates, arena)?;
            Ok((*input, vec![counts, columns]))
        }
        other => Ok((other, Vec::new())),
    }
}

/// Makes the outer conditions at the top of `right` conditions of the join, if it then reads none of `outer`.
fn lift_conditions(
    right: Plan,
    kind: JoinKind,
    outer: &ColumnSet,
    conditions: &mut Vec<Expr>,
    tested: &mut [Expr],
) -> Result<Plan> {
    let shows_rows = !matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
    let is_closed = |plan: &Plan| plan.outer_columns().within(outer).0.is_empty();
    let Plan::Project { input, columns, .. } = &right else { return Ok(right) };
    let (rows, own) = match &**input {
        Plan::Filter { input, conditions } => (&**input, factored(conditions)?),
        other => (other, Vec::new()),
    };
    if !is_closed(rows)
        || columns.iter().any(|(_, it)| it.is_volatile() || shows_rows && outer.touches(it))
    {
        return Ok(right);
    }
    let (lifted, kept): (Vec<Expr>, Vec<Expr>) = own.into_iter().partition(|it| outer.touches(it));
    let rows = rows.clone().filter(kept);
    if !shows_rows {
        for expr in conditions.iter_mut().chain(tested) {
            *expr = expr.substitute(columns)?;
        }
    }
    conditions.extend(lifted);
    Ok(if shows_rows { rows.extend(columns.clone()) } else { rows })
}

struct Decorrelator<'a> {
    left: Plan,
    is_shared: bool,
    outer: Needed,
    ids: ColumnSet,
    arena: &'a Arena,
}

impl Decorrelator<'_> {
    fn is_correlated(&self, plan: &Plan) -> bool {
        !plan.outer_columns().within(&self.ids).0.is_empty()
    }

    /// New columns for `values`, which are in the order of the outer columns: their definitions, and
    /// the mapping to them.
    fn renamed(&self, values: impl IntoIterator<Item = Expr>) -> (Mapping, Mapping) {
        let rename = |(outer, value): (ColumnId, Expr)| {
            let (id, column) = self.arena.column(value.data_type);
            ((id, value), (outer, column))
        };
        self.outer.ids().into_iter().zip(values).map(rename).unzip()
    }

    fn domain(&mut self) -> Result<(Plan, Mapping)> {
        if self.outer.0.values().any(|&it| it == DataType::Interval) {
            // A month and 30 days would be one combination.
            return Err(Error::unsupported(
                "a subquery that computes with an interval of the query around it",
            ));
        } else if !std::mem::replace(&mut self.is_shared, true) {
            self.left = share(std::mem::take(&mut self.left), self.arena);
        }
        let (keys, mapping) = self.renamed(self.outer.exprs());
        Ok((self.arena.copy(&self.left)?.aggregate(keys, Vec::new()), mapping))
    }

    /// The rows of `plan` for every combination of outer values.
    fn add_domain(&mut self, plan: Plan) -> Result<(Plan, Mapping)> {
        if self.is_correlated(&plan) {
            return deeper(|| self.add_domain_below(plan));
        }
        let (domain, mapping) = self.domain()?;
        Ok((plan.join(JoinKind::Inner, domain, Vec::new()), mapping))
    }

    fn add_domain_below(&mut self, mut plan: Plan) -> Result<(Plan, Mapping)> {
        match plan {
            Plan::Filter { ref input, ref conditions }
                if !self.is_correlated(input)
                    && let Some(tied) = self.tie(input, &factored(conditions)?)? =>
            {
                return Ok(tied);
            }
            Plan::Join(_) => return self.add_domain_to_join(plan),
            Plan::Union { ref mut inputs, ref mut columns } => {
                for input in inputs {
                    let mapping;
                    (input.plan, mapping) = self.add_domain(std::mem::take(&mut input.plan))?;
                    let outputs = input.outputs.iter().map(|it| it.substitute(&mapping));
                    input.outputs =
                        outputs.chain(values(&mapping).map(Ok)).collect::<Result<_>>()?;
                }
                let (added, mapping) = self.renamed(self.outer.exprs());
                columns.extend(added.iter().map(|it| it.0));
                return Ok((plan, mapping));
            }
            Plan::Limit { input, offset, limit } => return self.limit_each(*input, offset, limit),
            Plan::Recursive { .. } => {
                return Err(Error::unsupported("WITH RECURSIVE that reads the query around it"));
            }
            Plan::Series { .. } => {
                return Err(Error::unsupported(
                    "a series whose ends are columns, for which there is unnest(generate_series(...)),",
                ));
            }
            _ => {}
        }
        let input = plan.inputs_mut().pop().expect("no other leaf reads outer columns");
        let mut mapping;
        (*input, mapping) = self.add_domain(std::mem::take(input))?;
        plan.substitute(&mapping)?;
        match &mut plan {
            Plan::Project { columns, keeps_input: false, .. } => {
                let added;
                (added, mapping) = self.renamed(values(&mapping));
                columns.extend(added);
            }
            Plan::Window { window, .. } => window.partition.extend(values(&mapping)),
            Plan::Aggregate { keys, aggregates, .. } => {
                let counts =
                    keys.is_empty().then(|| zero_if_missing(aggregates, self.arena)).transpose()?;
                let added;
                (added, mapping) = self.renamed(values(&mapping));
                keys.extend(added);
                if let Some(counts) = counts {
                    let (domain, every) = self.domain()?;
                    let same = same_values(&values(&every).collect::<Vec<_>>(), &mapping)?;
                    return Ok((domain.join(JoinKind::Left, plan, same).extend(counts), every));
                }
            }
            _ => {}
        }
        Ok((plan, mapping))
    }

    /// `input` under `conditions`, if those make each outer column equal to a value of its own.
    fn tie(&self, input: &Plan, conditions: &[Expr]) -> Result<Option<(Plan, Mapping)>> {
        let (mut others, mut tied, own) = (conditions.to_vec(), Vec::new(), input.columns());
        for outer in self.outer.exprs() {
            let inner = |condition: &Expr| {
                let key = JoinKey::of(condition).filter(|it| !it.nulls_match)?;
                let key = if key.left == outer { key } else { key.flipped() };
                let is_alike =
                    key.right.data_type == outer.data_type && !outer.data_type.has_equal_keys();
                (key.left == outer && is_alike && own.touches(&key.right) && own.covers(&key.right))
                    .then_some(key.right)
            };
            let Some((at, value)) =
                others.iter().enumerate().find_map(|(at, it)| Some((at, inner(it)?)))
            else {
                return Ok(None);
            };
            others[at] = logic::negated_if(true, logic::is_null(value.clone())?)?;
            tied.push((self.outer.ids()[tied.len()], value));
        }
        let others = others.iter().map(|it| it.substitute(&tied)).collect::<Result<_>>()?;
        let (added, mapping) = self.renamed(values(&tied));
        Ok(Some((input.clone().filter(others).extend(added), mapping)))
    }

    fn add_domain_to_join(&mut self, mut plan: Plan) -> Result<(Plan, Mapping)> {
        let Plan::Join(join) = &mut plan else { unreachable!("it is a join") };
        if join.kind == JoinKind::Full {
            return Err(Error::unsupported("a FULL JOIN that reads the query around it"));
        } else if join.kind == JoinKind::Inner && !self.is_correlated(&join.left) {
            std::mem::swap(&mut join.left, &mut join.right);
        }
        let mapping;
        (join.left, mapping) = self.add_domain(std::mem::take(&mut join.left))?;
        if self.is_correlated(&join.right) {
            let theirs;
            (join.right, theirs) = self.add_domain(std::mem::take(&mut join.right))?;
            join.conditions.extend(same_values(&values(&mapping).collect::<Vec<_>>(), &theirs)?);
        }
        plan.substitute(&mapping)?;
        Ok((plan, mapping))
    }

    /// `LIMIT` and `OFFSET` count the rows of each combination apart.
    fn limit_each(
        &mut self,
        input: Plan,
        offset: u64,
        limit: Option<u64>,
    ) -> Result<(Plan, Mapping)> {
        let (rows, mapping) = self.add_domain(input)?;
        let (rows, order) = match rows {
            Plan::Sort { input, keys } => (*input, keys),
            other => (other, Vec::new()),
        };
        let (rows, number) =
            rows.number_rows(Window { partition: values(&mapping).collect(), order }, self.arena);
        let bound = |comparison, count: u64| {
            logic::compare(
                number.clone(),
                comparison,
                Expr::integer(count.min(i64::MAX as u64) as i64),
            )
        };
        let end = limit.map_or(u64::MAX, |limit| limit.saturating_add(offset));
        Ok((
            rows.filter(vec![bound(Comparison::Greater, offset)?, bound(Comparison::AtMost, end)?]),
            mapping,
        ))
    }
}

fn values(mapping: &Mapping) -> impl Iterator<Item = Expr> {
    mapping.iter().map(|it| it.1.clone())
}
