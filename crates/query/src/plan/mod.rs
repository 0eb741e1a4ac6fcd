//! What a query asks, as a tree of operators. Its leaves are tables, and rows flow to its root.
//!
//! Every column has a [`ColumnId`], so an expression means the same wherever a rewrite moves it. An id may
//! be defined more than once: a copy of a plan repeats its ids, and a rewrite may give its result the ids
//! of what it replaces. So an analysis must follow the tree, or hold for every definition.

mod aggregate;
mod bounds;
mod columns;
mod id_sets;
mod join;
mod lineage;
mod walk;
mod window;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use bitsift_store::Table;
use bitsift_value::{Batch, DataType, Error, Field, Result};

pub(crate) use self::aggregate::{Aggregate, Leaders, ManyGroups, Measure};
pub(crate) use self::columns::{ColumnSet, Needed};
pub(crate) use self::id_sets::{IdSets, SetFormula, SetOperation};
pub(crate) use self::join::{Join, JoinKey, JoinKind};
pub(crate) use self::lineage::Lineage;
pub(crate) use self::window::{Bound, Frame, FrameUnit, Window, WindowFunction};
use crate::expr::{Expr, Uses};

pub(crate) type ColumnId = usize;

const MOST_COPIED: usize = 10_000;

/// A statement that reads, with its names resolved and its types checked.
#[derive(Clone)]
pub struct Query {
    pub(crate) root: Projection,
    /// The names and types of the root's outputs.
    pub(crate) fields: Vec<Field>,
    pub(crate) arena: Arena,
    /// What the user should know about how it was read.
    pub(crate) notices: Vec<String>,
}

/// The rows of a plan, and the values that are wanted of each.
#[derive(Clone, Default)]
pub(crate) struct Projection {
    pub plan: Plan,
    pub outputs: Vec<Expr>,
}

/// Hands out column ids, and holds the *subplans*: those that run at most once, for a subquery or for
/// several readers. A subplan refers only to earlier ones.
#[derive(Clone, Default)]
pub(crate) struct Arena {
    /// Of each column so far.
    types: RefCell<Vec<DataType>>,
    pub subplans: RefCell<Vec<Projection>>,
    /// For a column of text, the values that it hands on. They tell which fields it has.
    sources: RefCell<foldhash::HashMap<ColumnId, Vec<Expr>>>,
    /// How many operators have been made a second time.
    copied: Cell<usize>,
}

#[derive(Clone)]
pub(crate) enum Plan {
    Scan(Scan),
    /// Rows that are known already.
    Values {
        batch: Arc<Batch>,
        columns: Vec<ColumnId>,
    },
    /// From the first argument towards the second, in steps of the third.
    Series {
        column: ColumnId,
        arguments: Vec<Expr>,
        includes_end: bool,
    },
    /// The rows of a subplan. Each column is its output at some position.
    Shared {
        subplan: usize,
        columns: Vec<(ColumnId, usize)>,
    },
    /// Each element of a stored list column, with the number of times that the rows have it.
    TagCounts {
        scan: Scan,
        list: Expr,
        element: ColumnId,
        count: ColumnId,
    },
    Filter {
        input: Box<Plan>,
        conditions: Vec<Expr>,
    },
    /// Computes columns, and hides the input's unless it `keeps_input`.
    Project {
        input: Box<Plan>,
        columns: Vec<(ColumnId, Expr)>,
        keeps_input: bool,
    },
    /// A row for each element of each row's list.
    Unnest {
        input: Box<Plan>,
        list: Expr,
        element: ColumnId,
    },
    /// Adds a number from 0 up to 1 that is drawn for each row.
    Draw {
        input: Box<Plan>,
        column: ColumnId,
        seed: u64,
    },
    Join(Box<Join>),
    /// Without keys all rows are one group, even if there are none.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
        /// If the groups may be many, and need not come in the order of their first rows.
        many: Option<ManyGroups>,
    },
    IdSets(Box<IdSets>),
    Window {
        input: Box<Plan>,
        window: Window,
        functions: Vec<(ColumnId, WindowFunction)>,
    },
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
    },
    Limit {
        input: Box<Plan>,
        offset: u64,
        limit: Option<u64>,
    },
    /// All rows of all inputs.
    Union {
        inputs: Vec<Projection>,
        columns: Vec<ColumnId>,
    },
    /// The rows of `start`, and then those of `step` for as long as it finds any. Its first column's
    /// id names it.
    Recursive {
        start: Box<Projection>,
        step: Box<Projection>,
        columns: Vec<ColumnId>,
        is_distinct: bool,
    },
    /// Inside a step, the rows that the step before found.
    Working {
        recursion: ColumnId,
        columns: Vec<ColumnId>,
    },
}

/// The rows of a table that pass a filter.
#[derive(Clone)]
pub(crate) struct Scan {
    pub table: Table,
    pub name: Arc<str>,
    /// The id of its first column. The others follow, and then `rowid`.
    pub first: ColumnId,
    pub filter: Vec<Expr>,
    /// Further columns, each the [`Function::Ordinal`](crate::expr::Function) of a stored one.
    pub ordinals: Vec<(ColumnId, Expr)>,
    /// How many rows are expected to pass, once that has been estimated.
    pub rows: Cell<Option<f64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(expr: Expr) -> SortKey {
        SortKey { expr, descending: false, nulls_first: false }
    }
}

impl Scan {
    pub fn ids(&self) -> std::ops::Range<ColumnId> {
        self.first..self.first + self.table.fields.len() + 1
    }

    pub fn has(&self, id: ColumnId) -> bool {
        self.ids().contains(&id) || self.ordinals.iter().any(|it| it.0 == id)
    }

    /// The position of the stored column that `id` is, or has the ordinals of.
    pub fn position(&self, id: ColumnId) -> usize {
        match self.ordinals.iter().find(|it| it.0 == id).map(|it| it.1.uses) {
            Some(Uses::Column(stored)) => stored - self.first,
            _ => id - self.first,
        }
    }

    /// `expr` as it reads the table's columns by their positions.
    pub fn localize(&self, expr: &Expr) -> Expr {
        let expr = expr.inlining(&self.ordinals);
        if self.first == 0 { expr } else { expr.map_columns(&|id| id - self.first) }
    }
}

impl Arena {
    /// New ids for columns of these `types`.
    pub fn ids(&self, types: impl IntoIterator<Item = DataType>) -> std::ops::Range<ColumnId> {
        let mut all = self.types.borrow_mut();
        let first = all.len();
        all.extend(types);
        first..all.len()
    }

    /// A new id, and the expression that reads it.
    pub fn column(&self, data_type: DataType) -> (ColumnId, Expr) {
        let id = self.ids([data_type]).start;
        (id, Expr::column(id, data_type))
    }

    pub fn expr(&self, id: ColumnId) -> Expr {
        Expr::column(id, self.types.borrow()[id])
    }

    /// A new column for each of `values`.
    pub fn define(&self, values: Vec<Expr>) -> (Vec<(ColumnId, Expr)>, Vec<Expr>) {
        let ids = self.ids(values.iter().map(|it| it.data_type));
        ids.clone().zip(&values).for_each(|(id, value)| self.note_source(id, value));
        (ids.clone().zip(values).collect(), ids.map(|id| self.expr(id)).collect())
    }

    /// Records that the column `id` takes its values, or some of them, from `value`.
    pub fn note_source(&self, id: ColumnId, value: &Expr) {
        if value.data_type == DataType::Text {
            self.sources.borrow_mut().entry(id).or_default().push(value.clone());
        }
    }

    pub fn sources_of(&self, id: ColumnId) -> Vec<Expr> {
        self.sources.borrow().get(&id).cloned().unwrap_or_default()
    }

    /// A copy that gives the same rows.
    pub fn copy(&self, plan: &Plan) -> Result<Plan> {
        if plan.is_volatile() {
            return Err(Error::unsupported(
                "random() in a part of a correlated subquery that is read twice",
            ));
        }
        self.note_copy(plan).map(|()| plan.clone())
    }

    /// Copies of copies double a plan at each level, so their size is limited.
    pub fn note_copy(&self, plan: &Plan) -> Result<()> {
        self.copied.update(|copied| copied + plan.size());
        if self.copied.get() > MOST_COPIED {
            return Err(Error::query(format!(
                "the nested subqueries stand for over {MOST_COPIED} operations"
            )));
        }
        Ok(())
    }

    /// Leaves it empty.
    pub fn take(&self) -> Arena {
        Arena {
            types: self.types.take().into(),
            subplans: self.subplans.take().into(),
            ..Arena::default()
        }
    }

    /// Returns its number.
    pub fn add(&self, subplan: Projection) -> usize {
        let mut subplans = self.subplans.borrow_mut();
        subplans.push(subplan);
        subplans.len() - 1
    }
}

/// One row with no columns, as a query without `FROM` has.
impl Default for Plan {
    fn default() -> Plan {
        Plan::Values {
            batch: Arc::new(Batch { columns: Vec::new(), rows: 1 }),
            columns: Vec::new(),
        }
    }
}

impl Plan {
    pub fn filter(self, conditions: Vec<Expr>) -> Plan {
        if conditions.is_empty() { self } else { Plan::Filter { input: self.into(), conditions } }
    }

    /// Adds computed columns.
    pub fn extend(self, columns: Vec<(ColumnId, Expr)>) -> Plan {
        if columns.is_empty() {
            self
        } else {
            Plan::Project { input: self.into(), columns, keeps_input: true }
        }
    }

    /// Replaces its columns.
    pub fn project(self, columns: Vec<(ColumnId, Expr)>) -> Plan {
        Plan::Project { input: self.into(), columns, keeps_input: false }
    }

    pub fn aggregate(
        self,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    ) -> Plan {
        Plan::Aggregate { input: self.into(), keys, aggregates, many: None }
    }

    pub fn sort(self, keys: Vec<SortKey>) -> Plan {
        if keys.is_empty() { self } else { Plan::Sort { input: self.into(), keys } }
    }

    pub fn limit(self, offset: u64, limit: Option<u64>) -> Plan {
        if offset == 0 && limit.is_none() {
            self
        } else {
            Plan::Limit { input: self.into(), offset, limit }
        }
    }

    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Plan {
        let (tested, rows) = Default::default();
        Plan::Join(Box::new(Join {
            left: self,
            right,
            kind,
            conditions,
            tested,
            builds_left: false,
            rows,
        }))
    }

    /// Adds a column that numbers the rows of each partition from 1, and returns it.
    pub fn number_rows(self, window: Window, arena: &Arena) -> (Plan, Expr) {
        let (id, number) = arena.column(DataType::BigInt);
        (
            Plan::Window {
                input: self.into(),
                window,
                functions: vec![(id, WindowFunction::RowNumber)],
            },
            number,
        )
    }
}

impl Query {
    /// The columns of its result.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}
