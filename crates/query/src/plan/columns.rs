//! Which columns a plan offers, and which it needs.

use std::collections::BTreeMap;

use bitsift_value::DataType;

use super::{ColumnId, JoinKind, Plan};
use crate::expr::Expr;
use crate::stack::deeper;

#[derive(Clone, Default)]
pub(crate) struct ColumnSet(Vec<u64>);

impl ColumnSet {
    pub fn contains(&self, id: ColumnId) -> bool {
        self.0.get(id / 64).is_some_and(|word| word >> (id % 64) & 1 != 0)
    }

    pub fn remove(&mut self, ids: &[ColumnId]) {
        ids.iter().for_each(|id| {
            self.0.get_mut(id / 64).into_iter().for_each(|word| *word &= !(1 << (id % 64)))
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = ColumnId> {
        (0..64 * self.0.len()).filter(|&id| self.contains(id))
    }

    /// Whether it has every column that `expr` reads.
    pub fn covers(&self, expr: &Expr) -> bool {
        !expr.reads_any(&|id| !self.contains(id))
    }

    /// Whether it has any of them.
    pub fn touches(&self, expr: &Expr) -> bool {
        expr.reads_any(&|id| self.contains(id))
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, ids: I) {
        for id in ids {
            self.0.resize(self.0.len().max(id / 64 + 1), 0);
            self.0[id / 64] |= 1 << (id % 64);
        }
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(ids: I) -> Self {
        let mut set = ColumnSet::default();
        set.extend(ids);
        set
    }
}

/// Columns with their types.
#[derive(Clone, Default)]
pub(crate) struct Needed(pub BTreeMap<ColumnId, DataType>);

impl Needed {
    pub fn by<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Needed {
        let mut needed = Needed::default();
        exprs.into_iter().for_each(|expr| needed.add(expr));
        needed
    }

    pub fn add(&mut self, expr: &Expr) {
        expr.for_each_column(&mut |id, data_type| _ = self.0.insert(id, data_type));
    }

    pub fn contains(&self, id: ColumnId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn within(&self, set: &ColumnSet) -> Needed {
        Needed(self.0.iter().filter(|it| set.contains(*it.0)).map(|(&id, &it)| (id, it)).collect())
    }

    pub fn ids(&self) -> Vec<ColumnId> {
        self.0.keys().copied().collect()
    }

    pub fn exprs(&self) -> Vec<Expr> {
        self.0.iter().map(|(&id, &data_type)| Expr::column(id, data_type)).collect()
    }
}

impl Plan {
    /// The columns that its rows have.
    pub fn columns(&self) -> ColumnSet {
        let mut set = ColumnSet::default();
        self.add_columns(&mut set);
        set
    }

    fn add_columns(&self, set: &mut ColumnSet) {
        match self {
            Plan::Scan(scan) => set.extend(scan.ids().chain(scan.ordinals.iter().map(|it| it.0))),
            Plan::IdSets(sets) => set.extend(sets.flags.iter().map(|it| it.0).chain([sets.column])),
            Plan::Values { columns, .. }
            | Plan::Union { columns, .. }
            | Plan::Recursive { columns, .. }
            | Plan::Working { columns, .. } => set.extend(columns.iter().copied()),
            Plan::Series { column, .. }
            | Plan::Draw { column, .. }
            | Plan::Unnest { element: column, .. } => set.extend([*column]),
            Plan::Shared { columns, .. } => set.extend(columns.iter().map(|it| it.0)),
            Plan::TagCounts { element, count, .. } => set.extend([*element, *count]),
            Plan::Project { columns, .. } => set.extend(columns.iter().map(|it| it.0)),
            Plan::Aggregate { keys, aggregates, many, .. } => {
                set.extend(many.and_then(|it| it.rank));
                set.extend(keys.iter().map(|it| it.0).chain(aggregates.iter().map(|it| it.0)))
            }
            Plan::Window { functions, .. } => set.extend(functions.iter().map(|it| it.0)),
            Plan::Join(join) => match join.kind {
                JoinKind::Mark(mark) => set.extend([mark]),
                JoinKind::Semi | JoinKind::Anti => {}
                _ => deeper(|| join.right.add_columns(set)),
            },
            Plan::Filter { .. } | Plan::Sort { .. } | Plan::Limit { .. } => {}
        }
        if let (true, Some(first)) = (self.keeps_input(), self.inputs().first()) {
            deeper(|| first.add_columns(set));
        }
    }

    /// Whether the columns of its first input are among its own.
    fn keeps_input(&self) -> bool {
        !matches!(
            self,
            Plan::Project { keeps_input: false, .. }
                | Plan::Aggregate { .. }
                | Plan::IdSets(_)
                | Plan::Union { .. }
                | Plan::Recursive { .. }
        )
    }

    /// What its inputs must offer for it to offer `needed`. Columns that they lack are to be ignored.
    pub fn input_needs(&self, needed: &Needed) -> Needed {
        let mut needs = if self.keeps_input() { needed.clone() } else { Needed::default() };
        self.for_each_expr(&mut |expr| needs.add(expr));
        needs
    }

    /// The columns that it reads from a query around it.
    pub fn outer_columns(&self) -> Needed {
        let (mut outer, mut offered) = (self.input_needs(&Needed::default()), ColumnSet::default());
        match self {
            Plan::Scan(scan) | Plan::TagCounts { scan, .. } => offered.extend(scan.ids()),
            _ => self.inputs().into_iter().for_each(|input| input.add_columns(&mut offered)),
        }
        outer.0.retain(|&id, _| !offered.contains(id));
        self.inputs()
            .into_iter()
            .for_each(|input| outer.0.extend(deeper(|| input.outer_columns()).0));
        outer
    }
}
