//! What an expression needs an operator for: aggregates, window functions, correlated subqueries and
//! `unnest`. Each is bound as a column, and its operator is added where its clause is.

use bitsift_value::{DataType, Error, Result};
use foldhash::HashMap;

use crate::expr::conjuncts;
use crate::expr::{Expr, Function, zip};
use crate::plan::{
    Aggregate, Arena, ColumnId, ColumnSet, JoinKind, Needed, Plan, Window, WindowFunction,
};
use crate::rewrite::decorrelate;

/// The first so many are searched one by one.
const FEW_AGGREGATES: usize = 16;

#[derive(Default)]
pub(super) struct Pending {
    pub aggregates: Vec<(ColumnId, Aggregate)>,
    /// The calls of `grouping`, with their arguments.
    pub groupings: Vec<(ColumnId, Vec<Expr>)>,
    pub windows: Vec<(Window, Vec<(ColumnId, WindowFunction)>)>,
    pub subqueries: Vec<Correlated>,
    /// The element of `unnest` in the select list, and its list.
    pub unnest: Option<(ColumnId, Expr)>,
    /// If it has several lists, the element of each, and the list. `unnest` then takes them zipped.
    pub zipped: Vec<(ColumnId, Expr)>,
    /// The columns that exist only after grouping: all of those but the subqueries', unless they test one.
    pub late: ColumnSet,
    aggregate_ids: HashMap<Aggregate, ColumnId>,
}

/// A subquery that is joined to the rows of the query around it.
#[derive(Clone)]
pub(super) struct Correlated {
    /// What the join adds.
    pub columns: Vec<ColumnId>,
    pub kind: JoinKind,
    pub plan: Plan,
    pub tested: Vec<Expr>,
}

impl Pending {
    fn late_column(&mut self, data_type: DataType, arena: &Arena) -> ColumnId {
        let id = arena.column(data_type).0;
        self.late.extend([id]);
        id
    }

    pub fn aggregate(&mut self, aggregate: Aggregate, arena: &Arena) -> Expr {
        let known = self.aggregates.iter().take(FEW_AGGREGATES).find(|it| it.1 == aggregate);
        if let Some(&id) = known.map(|it| &it.0).or_else(|| self.aggregate_ids.get(&aggregate)) {
            return arena.expr(id);
        }
        let id = self.late_column(aggregate.data_type(), arena);
        aggregate.picked().into_iter().for_each(|value| arena.note_source(id, value));
        if self.aggregates.len() >= FEW_AGGREGATES {
            self.aggregate_ids.insert(aggregate.clone(), id);
        }
        self.aggregates.push((id, aggregate));
        arena.expr(id)
    }

    pub fn grouping(&mut self, keys: Vec<Expr>, arena: &Arena) -> Expr {
        let known = self.groupings.iter().find(|it| it.1 == keys).map(|it| it.0);
        arena.expr(known.unwrap_or_else(|| {
            let id = self.late_column(DataType::BigInt, arena);
            self.groupings.push_mut((id, keys)).0
        }))
    }

    pub fn window(&mut self, window: &Window, function: WindowFunction, arena: &Arena) -> Expr {
        let at = self.windows.iter().position(|it| it.0 == *window).unwrap_or(self.windows.len());
        self.windows.resize_with(self.windows.len().max(at + 1), || (window.clone(), Vec::new()));
        let known = self.windows[at].1.iter().find(|it| it.1 == function).map(|it| it.0);
        arena.expr(known.unwrap_or_else(|| {
            let id = self.late_column(function.data_type(), arena);
            function.picked().into_iter().for_each(|value| arena.note_source(id, value));
            self.windows[at].1.push_mut((id, function)).0
        }))
    }

    pub fn unnest(&mut self, list: Expr, element: DataType, arena: &Arena) -> Result<Expr> {
        let is_element = |id| self.unnest.iter().chain(&self.zipped).any(|it| it.0 == id);
        if list.reads_any(&is_element) {
            return Err(Error::unsupported("unnest of what another unnest gives"));
        }
        match &self.unnest {
            Some((id, known)) if *known == list => Ok(arena.expr(*id)),
            Some(first) => {
                self.zipped.extend(self.zipped.is_empty().then(|| first.clone()));
                if let Some(known) = self.zipped.iter().find(|it| it.1 == list) {
                    return Ok(arena.expr(known.0));
                }
                let id = self.late_column(element, arena);
                self.zipped.push((id, list));
                let lists = zip::zip(self.zipped.iter().map(|it| it.1.clone()).collect())?;
                self.unnest = Some((self.late_column(DataType::Text, arena), lists));
                Ok(arena.expr(id))
            }
            None => {
                let id = self.late_column(element, arena);
                Ok(arena.expr(self.unnest.insert((id, list)).0))
            }
        }
    }

    /// The definitions of the elements that were zipped into `row`.
    pub fn unzipped(&self, row: Expr, arena: &Arena) -> Result<Vec<(ColumnId, Expr)>> {
        let element = |(at, &(id, _)): (usize, &(ColumnId, Expr))| {
            Ok((id, zip::element(row.clone(), at, arena.expr(id).data_type)?))
        };
        self.zipped.iter().enumerate().map(element).collect()
    }

    pub fn subquery(&mut self, subquery: Correlated) {
        if subquery.tested.iter().any(|it| self.late.touches(it)) {
            self.late.extend(subquery.columns.iter().copied());
        }
        self.subqueries.push(subquery);
    }

    /// Whether `expr` has no value yet in a `place` that sees single rows. An `unnest` that is a key
    /// is done before grouping.
    pub fn is_late_for(&self, place: &str, expr: &Expr) -> bool {
        let early = self.unnest.as_ref().filter(|_| place == "GROUP BY").map(|it| it.0);
        expr.reads_any(&|id| self.late.contains(id) && Some(id) != early)
    }

    pub fn is_window(&self, id: ColumnId) -> bool {
        self.windows.iter().any(|(_, functions)| functions.iter().any(|it| it.0 == id))
    }

    /// Whether `expr` reads any of them.
    pub fn is_read_by(&self, expr: &Expr) -> bool {
        self.late.touches(expr)
            || self.subqueries.iter().any(|it| it.columns.iter().any(|&id| expr.reads(id)))
    }

    /// Joins to `plan` the subqueries that `exprs` read, and that it does not have yet.
    pub fn join_subqueries<'a>(
        &self,
        mut plan: Plan,
        exprs: impl IntoIterator<Item = &'a Expr>,
        arena: &Arena,
    ) -> Result<Plan> {
        if self.subqueries.is_empty() {
            return Ok(plan);
        }
        let (mut read, offered, mut wanted) = (Needed::by(exprs), plan.columns(), Vec::new());
        for subquery in self.subqueries.iter().rev() {
            if subquery.columns.iter().any(|&id| read.contains(id) && !offered.contains(id)) {
                subquery.tested.iter().for_each(|it| read.add(it));
                wanted.push(subquery.clone());
            }
        }
        for Correlated { kind, plan: right, tested, .. } in wanted.into_iter().rev() {
            plan = decorrelate::join(plan, kind, right, Vec::new(), tested, arena)?;
        }
        Ok(plan)
    }

    /// The rows of `plan` that meet `condition`. Its plain parts go first, so that a subquery sees only
    /// the rows that pass those.
    pub fn filter(&self, plan: Plan, condition: &Expr, arena: &Arena) -> Result<Plan> {
        let is_plain = |part: &Expr| {
            !self.subqueries.iter().any(|it| it.columns.iter().any(|&id| part.reads(id)))
        };
        let (plain, others): (Vec<Expr>, Vec<Expr>) =
            conjuncts(condition).into_iter().partition(is_plain);
        others.into_iter().try_fold(plan.filter(plain), |plan, part| {
            let (mark, is_negated) = match part.as_call() {
                Some((Function::Not, [mark])) => (mark.as_column(), true),
                _ => (part.as_column(), false),
            };
            // Where only the rows with a match are wanted, or only the others, no mark is made.
            match self
                .subqueries
                .iter()
                .find(|it| mark.is_some_and(|mark| it.kind == JoinKind::Mark(mark)))
            {
                Some(Correlated { plan: right, tested, .. })
                    if !is_negated || tested.is_empty() =>
                {
                    let (plan, kind) = (
                        self.join_subqueries(plan, tested, arena)?,
                        if is_negated { JoinKind::Anti } else { JoinKind::Semi },
                    );
                    decorrelate::join(plan, kind, right.clone(), tested.clone(), Vec::new(), arena)
                }
                _ => Ok(self.join_subqueries(plan, [&part], arena)?.filter(vec![part])),
            }
        })
    }
}
