//! Aggregates that only tell whether an id has a row of some kind, such as `bool_or(c)` or
//! `count(*) FILTER (WHERE c) > 0`. Each kind of row is a set of ids, a *flag* tells whether an id is in
//! one, and a `HAVING` over flags is a formula over those sets.

use bitsift_value::{Batch, Cell, Column, DataType, Result};

use super::id_sets::SetBuilder;
use crate::expr::cast::cast;
use crate::expr::conjuncts;
use crate::expr::{Expr, Function, logic, rows_where};
use crate::plan::{
    Aggregate, Arena, ColumnId, Measure, Needed, Plan, Scan, SetFormula, SetOperation,
};

/// A formula is found from its value for every combination of flags.
const MOST_FLAGS: usize = 10;
/// Until flags get columns of their own they are numbered from here, beyond any real column.
const FIRST_FLAG: ColumnId = usize::MAX / 2;

/// The groups of one table by an id, in terms of flags.
pub(super) struct Flagged<'a> {
    scan: &'a Scan,
    id: &'a Expr,
    /// For each flag, the conditions that make a row count for it, and its input once it has one.
    kinds: Vec<(Vec<Expr>, Option<usize>)>,
    /// The input of all ids.
    everyone: Option<usize>,
    stand_ins: Vec<StandIn>,
}

#[derive(Default)]
pub(super) struct FlagColumns {
    /// The definitions of the aggregates that are read.
    pub aggregates: Vec<(ColumnId, Expr)>,
    /// The flags that those read, each with its input.
    pub flags: Vec<(ColumnId, usize)>,
}

/// What an aggregate is, from flags.
struct StandIn {
    column: ColumnId,
    value: Expr,
    /// For a count or a sum: it is only known to be at least its value, if that is this key or more.
    grows_from: Option<i128>,
}

/// The ids of `groups` that meet `having`, if both come down to flags.
pub(super) fn members(
    builder: &mut SetBuilder,
    groups: &Plan,
    having: &[Expr],
) -> Result<Option<SetFormula>> {
    let Some(mut flagged) = Flagged::of(groups, &Needed::by(having))? else { return Ok(None) };
    flagged.members(having, builder)
}

/// A constant, and the conditions under which a value is that.
type Outcome = (Expr, Vec<Expr>);

/// The outcomes of `value`, if it has only a few. Rows that meet none are NULL.
fn outcomes(value: &Expr) -> Result<Option<Vec<Outcome>>> {
    let not = |condition: &Expr| logic::negated_if(true, condition.clone());
    Ok(match value.as_call() {
        None if value.as_constant().is_some() => Some(vec![(value.clone(), Vec::new())]),
        Some((Function::Case, [condition, then, otherwise]))
            if then.as_constant().and(otherwise.as_constant()).is_some() =>
        {
            let fails = logic::any(vec![not(condition)?, logic::is_null(condition.clone())?])?;
            Some(vec![(then.clone(), vec![condition.clone()]), (otherwise.clone(), vec![fails])])
        }
        _ if value.data_type == DataType::Boolean => Some(vec![
            (Expr::boolean(true), vec![value.clone()]),
            (Expr::boolean(false), vec![not(value)?]),
        ]),
        Some((Function::Cast { .. }, [inner])) if let Some(mut all) = outcomes(inner)? => {
            for (own, _) in &mut all {
                *own = value.map_arguments(|_| Result::Ok(own.clone()))?;
                *own = own.folded().unwrap_or_else(|_| own.clone());
            }
            Some(all).filter(|all| all.iter().all(|it| it.0.as_constant().is_some()))
        }
        _ => None,
    })
}

impl<'a> Flagged<'a> {
    /// `None` unless `groups` are those of a table by one key, and its `needed` aggregates are flags.
    pub fn of(groups: &'a Plan, needed: &Needed) -> Result<Option<Flagged<'a>>> {
        let Plan::Aggregate { input, keys, aggregates, .. } = groups else { return Ok(None) };
        let (Plan::Scan(scan), [(_, id)]) = (&**input, &keys[..]) else { return Ok(None) };
        let (kinds, everyone, stand_ins) = Default::default();
        let mut flagged = Flagged { scan, id, kinds, everyone, stand_ins };
        for (column, aggregate) in aggregates.iter().filter(|it| needed.contains(it.0)) {
            let Some(stand_in) = flagged.stand_in(*column, aggregate)? else { return Ok(None) };
            flagged.stand_ins.push(stand_in);
        }
        Ok((flagged.kinds.len() <= MOST_FLAGS).then_some(flagged))
    }

    /// Whether an id has a row that meets `conditions`.
    fn flag(&mut self, conditions: Vec<Expr>) -> Expr {
        if conditions.is_empty() {
            return Expr::boolean(true);
        }
        let at = self.kinds.iter().position(|it| it.0 == conditions).unwrap_or(self.kinds.len());
        self.kinds.extend((at == self.kinds.len()).then_some((conditions, None)));
        Expr::column(FIRST_FLAG + at, DataType::Boolean)
    }

    fn is_never_null(&self, value: &Expr) -> Result<bool> {
        use Function::*;
        match value.as_call() {
            Some((IsNull | Same, _)) => Ok(true),
            Some((Case, [_, then, otherwise])) => {
                Ok(self.is_never_null(then)? && self.is_never_null(otherwise)?)
            }
            Some((
                And | Or | Not | Compare(_) | Within(_) | Like(_) | Cast { lenient: false },
                parts,
            )) => parts.iter().try_fold(true, |all, it| Ok(all && self.is_never_null(it)?)),
            None if let Some(id) = value.as_column() => {
                let (column, mut segments) =
                    (self.scan.position(id), self.scan.table.segments.iter());
                segments.try_fold(true, |all, it| Ok(all && it.column(column)?.nulls() == 0))
            }
            _ => Ok(value.as_constant() > Some(Cell::Null)),
        }
    }

    fn stand_in(&mut self, column: ColumnId, aggregate: &Aggregate) -> Result<Option<StandIn>> {
        let (filter, data_type) = (Vec::from_iter(aggregate.filter.clone()), aggregate.data_type());
        let argument = aggregate.argument.clone().unwrap_or(Expr::integer(1));
        let is_total = self.is_never_null(&argument)?;
        if aggregate.exprs().any(Expr::is_volatile) {
            return Ok(None);
        } else if aggregate.measure == Measure::Count {
            let is_known = logic::negated_if(true, logic::is_null(argument)?)?;
            let any =
                self.flag(filter.into_iter().chain((!is_total).then_some(is_known)).collect());
            let value = logic::case(vec![(any, Expr::integer(1))], Expr::integer(0))?;
            return Ok(Some(StandIn { column, value, grows_from: Some(1) }));
        }
        let is_exact = !argument.data_type.has_bytes() && !argument.data_type.has_equal_keys();
        let Some(mut outcomes) = outcomes(&argument)?.filter(|_| is_exact) else { return Ok(None) };
        let key = |outcome: &(Expr, _)| outcome.0.as_constant().map_or(0, Cell::key);
        outcomes.retain(|it| !it.0.is_null());
        outcomes.sort_by_key(key);
        let grows_from = match aggregate.measure {
            Measure::Min | Measure::Max => None,
            Measure::Sum if outcomes.iter().all(|it| key(it) >= 0) => {
                outcomes.iter().map(key).find(|&it| it > 0)
            }
            _ => return Ok(None),
        };
        if aggregate.measure != Measure::Min {
            outcomes.reverse();
        }
        // Where no row is NULL, those that have no other outcome have the last.
        outcomes.last_mut().filter(|_| is_total).into_iter().for_each(|last| last.1.clear());
        let mut arms = Vec::new();
        for (value, conditions) in outcomes {
            arms.push((self.flag([filter.clone(), conditions].concat()), cast(value, data_type)?));
        }
        let otherwise =
            arms.pop_if(|it| it.0 == Expr::boolean(true)).map_or(Expr::null(data_type), |it| it.1);
        let value = match &arms[..] {
            [(flag, then)] if *then == Expr::boolean(true) && otherwise == Expr::boolean(false) => {
                flag.clone()
            }
            _ => logic::case(arms, otherwise)?,
        };
        Ok(Some(StandIn { column, value, grows_from }))
    }

    /// `expr` from flags, unless it needs to know more of a count or a sum than whether it is 0.
    fn in_flags(&self, expr: &Expr) -> Result<Option<Expr>> {
        let stand_in = |value: &Expr| {
            self.stand_ins
                .iter()
                .find(|it| Some(it.column) == value.without_plain_cast().as_column())
        };
        let mut is_enough = true;
        let replaced = expr.transform(&mut |part| {
            let Some((Function::Within(values), [subject])) = part.as_call() else {
                let own = stand_in(part).filter(|_| part.as_column().is_some());
                is_enough &= own.is_none_or(|it| it.grows_from.is_none());
                return Ok(own.map(|it| it.value.clone()));
            };
            let own = match subject.as_call() {
                Some((Function::Coalesce, [first, other])) if other.as_constant().is_some() => {
                    stand_in(first)
                }
                _ => stand_in(subject),
            };
            own.filter(|it| it.grows_from.is_some_and(|least| values.is_uniform_from(least)))
                .map(|it| part.substitute(&[(it.column, it.value.clone())]))
                .transpose()
        })?;
        Ok(is_enough.then_some(replaced))
    }

    /// The input of the ids that have the flag `at`, or with `None` of all ids.
    pub fn input(&mut self, at: Option<usize>, builder: &mut SetBuilder) -> usize {
        let (conditions, input) = match at {
            Some(at) => {
                let (conditions, input) = &mut self.kinds[at];
                (&conditions[..], input)
            }
            None => (&[][..], &mut self.everyone),
        };
        *input.get_or_insert_with(|| {
            let own =
                conditions.iter().flat_map(conjuncts).map(|it| it.with_stored(&self.scan.ordinals));
            let filter = self.scan.filter.iter().cloned().chain(own).collect();
            let rows = Scan { filter, rows: Default::default(), ..self.scan.clone() };
            builder.input(Plan::Scan(rows), self.id)
        })
    }

    /// The ids that meet all of `having`, if that reads only flags.
    pub fn members(
        &mut self,
        having: &[Expr],
        builder: &mut SetBuilder,
    ) -> Result<Option<SetFormula>> {
        let Some(having) = self.in_flags(&logic::all(having.to_vec())?)? else { return Ok(None) };
        if having.reads_any(&|id| id < FIRST_FLAG) || having.has_subquery() || having.is_volatile()
        {
            return Ok(None);
        }
        let combinations = Vec::from_iter(0..1u32 << self.kinds.len());
        let flag = |at: usize| {
            let truths = combinations.iter().map(|&it| i64::from(it >> at & 1)).collect();
            Column::from_keys(DataType::Boolean, truths, Vec::new())
        };
        let table =
            Batch { columns: (0..self.kinds.len()).map(flag).collect(), rows: combinations.len() };
        // It may fail for a combination that no id has.
        let Ok(passing) =
            rows_where(&having.map_columns(&|id| id - FIRST_FLAG), &mut &table, &combinations)
        else {
            return Ok(None);
        };
        Ok(Some(self.expand(&passing, None, builder)))
    }

    /// The ids of `within`, or else of all, whose combination of flags is one of `passing`. Those ascend.
    fn expand(
        &mut self,
        passing: &[u32],
        within: Option<SetFormula>,
        builder: &mut SetBuilder,
    ) -> SetFormula {
        // The combinations that pass if a flag is taken to be set, or to be clear.
        let given = |at: usize, is_set: bool| {
            let own = passing.iter().filter(|&it| (it >> at & 1 != 0) == is_set);
            let mut all: Vec<u32> = own.flat_map(|&it| [it, it ^ 1 << at]).collect();
            all.sort_unstable();
            all
        };
        let splits = (0..self.kinds.len()).map(|at| (at, given(at, true), given(at, false)));
        // A flag that must be set comes first, and spares the set of all ids.
        let split = splits.filter(|(_, set, clear)| set != clear).min_by_key(|(_, set, clear)| {
            (!clear.is_empty(), !set.is_empty(), clear.len() > set.len())
        });
        let mut or_everyone = |this: &mut Self, within: Option<SetFormula>| {
            within.unwrap_or_else(|| SetFormula::Input(this.input(None, builder)))
        };
        let Some((at, if_set, if_clear)) = split else {
            return if passing.is_empty() { SetFormula::Empty } else { or_everyone(self, within) };
        };
        let only_helps = if_clear.iter().all(|it| if_set.binary_search(it).is_ok());
        let others =
            if only_helps { within.clone() } else { Some(or_everyone(self, within.clone())) };
        let own = SetFormula::Input(self.input(Some(at), builder));
        let with = within.map_or(own.clone(), |it| it.combine(SetOperation::And, own.clone()));
        let without =
            others.map(|it| if only_helps { it } else { it.combine(SetOperation::AndNot, own) });
        let with = self.expand(&if_set, Some(with), builder);
        with.combine(SetOperation::Or, self.expand(&if_clear, without, builder))
    }

    /// `None` if one of the `needed` aggregates is a count or a sum.
    pub fn columns(
        &mut self,
        needed: &Needed,
        builder: &mut SetBuilder,
        arena: &Arena,
    ) -> Option<FlagColumns> {
        let shown = self.stand_ins.iter().filter(|it| needed.contains(it.column));
        let shown = shown.map(|it| it.grows_from.is_none().then(|| (it.column, it.value.clone())));
        let shown = shown.collect::<Option<Vec<_>>>()?;
        let first = arena.ids(self.kinds.iter().map(|_| DataType::Boolean)).start;
        let read =
            Needed::by(shown.iter().map(|it| &it.1)).ids().into_iter().map(|id| id - FIRST_FLAG);
        let flags = read.map(|at| (first + at, self.input(Some(at), builder))).collect();
        let renumbered =
            |(id, value): (_, Expr)| (id, value.map_columns(&|it| it - FIRST_FLAG + first));
        Some(FlagColumns { aggregates: shown.into_iter().map(renumbered).collect(), flags })
    }
}
