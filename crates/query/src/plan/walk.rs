//! Visits the inputs and the expressions of any operator.

use bitsift_value::Result;

use super::{ColumnId, Plan, Projection};
use crate::expr::Expr;
use crate::stack::deeper;

/// One body for `&` and for `&mut`.
macro_rules! inputs {
    ($plan:expr, $iter:ident, $($borrow:tt)*) => {
        match $plan {
            Plan::Scan(_) | Plan::Values { .. } | Plan::Series { .. } | Plan::Shared { .. }
            | Plan::TagCounts { .. } | Plan::Working { .. } => Vec::new(),
            Plan::Filter { input, .. } | Plan::Project { input, .. } | Plan::Unnest { input, .. }
            | Plan::Draw { input, .. } | Plan::Aggregate { input, .. } | Plan::Window { input, .. }
            | Plan::Sort { input, .. } | Plan::Limit { input, .. } => vec![$($borrow)* **input],
            Plan::Join(join) => vec![$($borrow)* join.left, $($borrow)* join.right],
            Plan::Union { inputs, .. } => inputs.$iter().map(|it| $($borrow)* it.plan).collect(),
            Plan::IdSets(sets) => sets.inputs.$iter().map(|it| $($borrow)* it.plan).collect(),
            Plan::Recursive { start, step, .. } => vec![$($borrow)* start.plan, $($borrow)* step.plan],
        }
    };
}

macro_rules! for_each_expr {
    ($plan:expr, $visit:ident, $iter:ident, $exprs:ident, $($borrow:tt)*) => {
        match $plan {
            Plan::Scan(scan) => scan.filter.$iter().for_each($visit),
            Plan::TagCounts { scan, list, .. } => scan.filter.$iter().chain([list]).for_each($visit),
            Plan::Series { arguments: exprs, .. } | Plan::Filter { conditions: exprs, .. } => {
                exprs.$iter().for_each($visit)
            }
            Plan::Project { columns, .. } => columns.$iter().for_each(|(_, it)| $visit(it)),
            Plan::Unnest { list, .. } => $visit(list),
            Plan::Join(join) => join.conditions.$iter().chain($($borrow)* join.tested).for_each($visit),
            Plan::Aggregate { keys, aggregates, .. } => {
                keys.$iter().for_each(|(_, it)| $visit(it));
                aggregates.$iter().flat_map(|(_, it)| it.$exprs()).for_each($visit)
            }
            Plan::Window { window, functions, .. } => {
                window.$exprs().chain(functions.$iter().flat_map(|(_, it)| it.$exprs())).for_each($visit)
            }
            Plan::Sort { keys, .. } => keys.$iter().for_each(|it| $visit($($borrow)* it.expr)),
            Plan::Union { inputs, .. } => inputs.$iter().flat_map(|it| $($borrow)* it.outputs).for_each($visit),
            Plan::IdSets(sets) => sets.inputs.$iter().flat_map(|it| $($borrow)* it.outputs).for_each($visit),
            Plan::Recursive { start, step, .. } => {
                start.outputs.$iter().chain($($borrow)* step.outputs).for_each($visit)
            }
            Plan::Values { .. } | Plan::Shared { .. } | Plan::Working { .. } | Plan::Draw { .. }
            | Plan::Limit { .. } => {}
        }
    };
}

impl Plan {
    pub fn inputs(&self) -> Vec<&Plan> {
        inputs!(self, iter, &)
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        inputs!(self, iter_mut, &mut)
    }

    /// Those of this operator alone.
    pub fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        for_each_expr!(self, visit, iter, exprs, &)
    }

    pub fn for_each_expr_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        for_each_expr!(self, visit, iter_mut, exprs_mut, &mut)
    }

    /// Visits it and every operator below it.
    pub fn for_each<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            visit(plan);
            pending.extend(plan.inputs().into_iter().rev());
        }
    }

    /// Changes every operator, inputs first.
    pub fn rewrite(&mut self, change: &mut dyn FnMut(&mut Plan)) {
        self.inputs_mut().into_iter().for_each(|input| deeper(|| input.rewrite(change)));
        change(self)
    }

    /// The same for a `change` that can fail.
    pub fn try_rewrite(&mut self, change: &mut dyn FnMut(&mut Plan) -> Result<()>) -> Result<()> {
        self.inputs_mut().into_iter().try_for_each(|input| deeper(|| input.try_rewrite(change)))?;
        change(self)
    }

    /// The most operators that a row passes through, given that number for each subplan.
    pub fn depth(&self, of_subplans: &[usize]) -> usize {
        let shared =
            if let Plan::Shared { subplan, .. } = self { of_subplans[*subplan] } else { 0 };
        1 + self
            .inputs()
            .into_iter()
            .map(|input| deeper(|| input.depth(of_subplans)))
            .fold(shared, usize::max)
    }

    /// Its number of operators.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.for_each(&mut |_| size += 1);
        size
    }
}

impl Projection {
    pub fn is_volatile(&self) -> bool {
        self.outputs.iter().any(Expr::is_volatile) || self.plan.is_volatile()
    }

    /// Visits the expressions of its outputs and of all its operators.
    pub fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        self.outputs.iter().for_each(&mut *visit);
        self.plan.for_each(&mut |plan| plan.for_each_expr(visit));
    }

    /// The columns that it reads from a query around it.
    pub fn outer_columns(&self) -> super::Needed {
        let (mut outer, offered) = (super::Needed::by(&self.outputs), self.plan.columns());
        outer.0.retain(|&id, _| !offered.contains(id));
        outer.0.extend(self.plan.outer_columns().0);
        outer
    }
}

impl Plan {
    /// Whether it may give other rows each time that it is run.
    pub fn is_volatile(&self) -> bool {
        let mut is_volatile = false;
        self.for_each(&mut |plan| {
            plan.for_each_expr(&mut |expr| is_volatile |= expr.is_volatile())
        });
        is_volatile
    }

    /// Replaces columns by their `definitions` in this operator's own expressions.
    pub fn substitute(&mut self, definitions: &[(ColumnId, Expr)]) -> Result<()> {
        let mut outcome = Ok(());
        self.for_each_expr_mut(&mut |expr| match expr.substitute(definitions) {
            Ok(new) => *expr = new,
            Err(error) => outcome = Err(error),
        });
        outcome
    }
}
