//! From a syntax tree to a plan: resolves names through nested scopes, and checks types. It runs
//! nothing.
//!
//! Every part of the tree is either used or refused by name: structs are taken apart field by field, so
//! the compiler enforces it.

mod addresses;
mod aggregate;
mod arrays;
mod call;
mod change;
mod clauses;
mod condition;
mod describe;
mod expression;
mod field;
mod from;
mod grouping;
mod lists;
mod literal;
mod objects;
mod pending;
mod pivot;
mod placeholders;
mod query;
mod relation;
mod row;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod statement;
mod subquery;
mod system;
mod table_function;
mod wanted_tables;
mod window;

use std::cell::{Cell, RefCell};

use bitsift_value::{Batch, Error, Field, Result, excerpt, fold_case};
use foldhash::HashMap;

pub use self::call::function_names;
pub(crate) use self::placeholders::Placeholders;
use crate::expr::{Expr, Step};
use crate::plan::{Arena, ColumnId, Plan, Projection};
use crate::postgres::System;
use crate::rewrite::stored_fields::read_stored_fields;
use crate::sql::Samples;
use crate::{Catalog, CatalogTable, Query, TableName};

/// The most tables that one `FROM` joins.
const MOST_JOINED: usize = 256;
/// The most operators that a row passes through.
const DEEPEST_PLAN: usize = 1000;

/// What the whole of a statement shares while it is bound.
pub(crate) struct Binder<'a> {
    catalog: &'a dyn Catalog,
    system: System<'a>,
    system_scans: RefCell<Vec<wanted_tables::SystemScan>>,
    /// Whether the statement calls [`system::EXPAND_ARRAY`].
    has_records: Cell<bool>,
    samples: &'a Samples,
    placeholders: &'a Placeholders<'a>,
    arena: Arena,
    /// Each table as it was first found, under the columns that were to be read as text.
    tables: RefCell<HashMap<(TableName, Vec<String>), CatalogTable>>,
    /// The columns of text files that are to keep their spelling just now.
    as_text: RefCell<Vec<(TableName, String)>>,
    /// The scans of such files, by their first column.
    text_scans: RefCell<HashMap<ColumnId, TableName>>,
    /// The table of every scan, with its first column.
    scans: RefCell<Vec<(ColumnId, CatalogTable)>>,
    /// What each step into a JSON text has found, and whether the statement has any.
    found_fields: RefCell<HashMap<(Expr, Step), objects::Found>>,
    has_members: Cell<bool>,
    /// The values of each `PIVOT` so far, how many of those have been used, and the query for the next.
    pivot_values: Vec<Vec<Batch>>,
    pivots: Cell<usize>,
    wanted_values: RefCell<Option<Query>>,
    /// The depth of each subplan that has been measured.
    depths: RefCell<Vec<usize>>,
    expanded_operations: Cell<u32>,
    notices: RefCell<Vec<String>>,
}

/// A bound query: its rows, and the values that it selects with their names.
#[derive(Clone)]
struct Selected {
    plan: Plan,
    outputs: Vec<Expr>,
    names: Vec<String>,
}

impl Selected {
    fn into_projection(self) -> Projection {
        Projection { plan: self.plan, outputs: self.outputs }
    }

    /// The same with a column of its own for each value. A plain NULL stays one, and so takes any type.
    fn projected(self, arena: &Arena) -> Selected {
        let (columns, outputs) = arena.define(self.outputs.clone());
        let outputs = self
            .outputs
            .into_iter()
            .zip(outputs)
            .map(|(old, new)| if old.is_null() && old.is_untyped() { old } else { new });
        Selected { plan: self.plan.project(columns), outputs: outputs.collect(), names: self.names }
    }
}

impl<'a> Binder<'a> {
    pub fn new(
        catalog: &'a dyn Catalog,
        samples: &'a Samples,
        placeholders: &'a Placeholders<'a>,
    ) -> Self {
        let (arena, tables, as_text, text_scans, pivot_values, pivots) = Default::default();
        let (wanted_values, depths, expanded_operations, notices) = Default::default();
        let (scans, found_fields, has_members) = Default::default();
        Binder {
            catalog,
            system: System::new(catalog, placeholders.are_samples()),
            system_scans: RefCell::default(),
            has_records: Cell::default(),
            samples,
            placeholders,
            arena,
            tables,
            as_text,
            text_scans,
            scans,
            found_fields,
            has_members,
            pivot_values,
            pivots,
            wanted_values,
            depths,
            expanded_operations,
            notices,
        }
    }

    /// If binding stopped at a `PIVOT`, the query for its values.
    pub fn wanted_values(&self) -> Option<Query> {
        self.wanted_values.take()
    }

    /// One that starts again, and has those values.
    pub fn again_with(mut self, values: Vec<Batch>) -> Self {
        self.pivot_values.push(values);
        Binder {
            tables: self.tables,
            pivot_values: self.pivot_values,
            ..Binder::new(self.catalog, self.samples, self.placeholders)
        }
    }

    fn table(&self, name: &TableName) -> Result<CatalogTable> {
        let folded = if let TableName::Plain(plain) = name {
            TableName::Plain(fold_case(plain))
        } else {
            name.clone()
        };
        let as_text = self
            .as_text
            .borrow()
            .iter()
            .filter(|it| it.0 == *name)
            .map(|it| it.1.clone())
            .collect();
        let mut tables = self.tables.borrow_mut();
        Ok(match tables.entry((folded, as_text)) {
            std::collections::hash_map::Entry::Occupied(known) => known.get().clone(),
            std::collections::hash_map::Entry::Vacant(new) => {
                let found = self.catalog.table(name, &new.key().1)?;
                new.insert(found).clone()
            }
        })
    }

    /// The table that has the column `id`, and its position there.
    fn stored_column(&self, id: ColumnId) -> Option<(CatalogTable, usize)> {
        let scans = self.scans.borrow();
        let (first, found) = scans.iter().rfind(|it| it.0 <= id)?;
        (id - first < found.table.fields.len()).then(|| (found.clone(), id - first))
    }

    /// Takes all that has been bound.
    fn finish(&self, Selected { plan, outputs, names }: Selected) -> Result<Query> {
        let fields = names
            .into_iter()
            .zip(&outputs)
            .map(|(name, it)| Field { name, data_type: it.data_type })
            .collect();
        let mut root = Projection { plan, outputs };
        self.list_columns(&mut root.plan)?;
        for subplan in self.arena.subplans.borrow_mut().iter_mut() {
            self.list_columns(&mut subplan.plan)?;
        }
        if self.has_members.get() {
            read_stored_fields(&mut root, &self.arena)?;
        }
        Ok(Query { root, fields, arena: self.arena.take(), notices: self.notices.take() })
    }

    /// Refuses a plan that is too deep to work on.
    fn check_depth(&self, plan: &Plan) -> Result<()> {
        let (subplans, mut depths) = (self.arena.subplans.borrow(), self.depths.borrow_mut());
        while let Some(subplan) = subplans.get(depths.len()) {
            let depth = subplan.plan.depth(&depths);
            depths.push(depth);
        }
        match plan.depth(&depths) {
            ..=DEEPEST_PLAN => Ok(()),
            _ => Err(Error::query(format!(
                "the query is over {DEEPEST_PLAN} joins, subqueries and other steps deep"
            ))),
        }
    }
}

fn shown(syntax: &impl std::fmt::Display) -> String {
    excerpt(&syntax.to_string())
}

/// Refuses the first of the named constructs that is present.
fn refuse_any<const N: usize>(constructs: [(bool, &str); N]) -> Result<()> {
    let present = constructs.into_iter().find(|&(is_present, _)| is_present);
    present.map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

fn is_same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || !(a.is_ascii() && b.is_ascii()) && fold_case(a) == fold_case(b)
}
