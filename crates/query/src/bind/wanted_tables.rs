//! Fills the system tables that list columns. A data file has to be indexed for its columns, so a table
//! is left out if the conditions above the scan would drop all its rows.

use std::ops::Range;
use std::sync::Arc;

use bitsift_value::{Batch, Cell, Result, excerpt};

use super::Binder;
use crate::expr::conjuncts;
use crate::expr::{Comparison, Expr, Function, Uses};
use crate::plan::{ColumnId, JoinKind, Plan};
use crate::postgres::{Class, Rows, Schema, SystemTable, is_of_one_table};

/// One use of a system table.
pub(super) struct SystemScan {
    pub table: &'static SystemTable,
    pub ids: Range<ColumnId>,
    /// Its rows as it was bound, which are none if it lists columns.
    pub batch: Arc<Batch>,
}

/// What a column tells of the table that its row is about.
#[derive(Clone, Copy)]
enum Identity {
    Oid,
    Name,
    SchemaOid,
    SchemaName,
}

impl Identity {
    fn of(self, class: &Class) -> Expr {
        match self {
            Identity::Oid => Expr::integer(class.oid.into()),
            Identity::Name => Expr::text(&class.name),
            Identity::SchemaOid => Expr::integer(class.schema as i64),
            Identity::SchemaName => Expr::text(class.schema.name()),
        }
    }
}

impl SystemScan {
    fn identities(&self) -> Vec<(ColumnId, Identity)> {
        let identity = |(id, field): (ColumnId, bitsift_value::Field)| {
            Some(match (self.table.name, field.name.as_str()) {
                ("pg_class", "oid") | (_, "attrelid") => (id, Identity::Oid),
                ("pg_class", "relname") | ("columns", "table_name") => (id, Identity::Name),
                (_, "relnamespace") => (id, Identity::SchemaOid),
                ("columns", "table_schema") => (id, Identity::SchemaName),
                _ => return None,
            })
        };
        self.ids.clone().zip(self.table.fields()).filter_map(identity).collect()
    }
}

impl Binder<'_> {
    /// Gives the scans in `plan` that list columns their rows.
    pub(super) fn list_columns(&self, plan: &mut Plan) -> Result<()> {
        match self.system_scans.borrow().is_empty() || self.placeholders.are_samples() {
            true => Ok(()),
            false => self.fill(plan, &[]),
        }
    }

    /// Only those rows of `plan` matter that meet all the conditions `above`.
    fn fill(&self, plan: &mut Plan, above: &[Expr]) -> Result<()> {
        let with = |more: &[Expr]| {
            Vec::from_iter(above.iter().cloned().chain(more.iter().flat_map(needed)))
        };
        crate::stack::deeper(|| match plan {
            Plan::Filter { input, conditions } => self.fill(input, &with(conditions)),
            Plan::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Left) => {
                let all = with(&join.conditions);
                self.fill(&mut join.left, if join.kind == JoinKind::Inner { &all } else { above })?;
                self.fill(&mut join.right, &all)
            }
            Plan::Join(join) if join.kind != JoinKind::Full => {
                self.fill(&mut join.left, above)?;
                self.fill(&mut join.right, &[])
            }
            Plan::Values { batch, .. } => {
                let scans = self.system_scans.borrow();
                if let Some(scan) = scans.iter().find(|it| Arc::ptr_eq(&it.batch, batch)) {
                    *batch = self.columns_of(scan, &scans, above)?.unwrap_or(batch.clone());
                }
                Ok(())
            }
            other => other.inputs_mut().into_iter().try_for_each(|input| self.fill(input, &[])),
        })
    }

    /// `None` if `scan` lists no columns.
    fn columns_of(
        &self,
        scan: &SystemScan,
        scans: &[SystemScan],
        conditions: &[Expr],
    ) -> Result<Option<Arc<Batch>>> {
        let Rows::OfColumns(row) = scan.table.rows else { return Ok(None) };
        let known = tied_columns(scan, scans, conditions);
        let is_empty = |it: &SystemScan| matches!(it.table.rows, Rows::None);
        let meets_nothing =
            known.iter().any(|(id, _)| scans.iter().any(|it| is_empty(it) && it.ids.contains(id)));
        let holds = |condition: &Expr, value: &dyn Fn(ColumnId, Identity) -> Expr| {
            let values = Vec::from_iter(known.iter().map(|&(id, it)| (id, value(id, it))));
            let result = condition.substitute(&values).and_then(|it| it.folded());
            !result.is_ok_and(|it| it.as_constant() != Some(Cell::Key(1)))
        };
        let is_of_one_scan = |test: &Expr| {
            matches!(test.uses, Uses::Column(_))
                || scans.iter().any(|it| !test.reads_any(&|id| !it.ids.contains(&id)))
        };
        // Under an outer join, a row that is left out becomes NULLs, which must be dropped as well.
        let tests = Vec::from_iter(conditions.iter().filter(|it| {
            !it.has_subquery()
                && !it.is_volatile()
                && !it.reads_any(&|id| known.iter().all(|it| it.0 != id))
                && is_of_one_scan(it)
                && !holds(it, &|id, _| Expr::null(self.arena.expr(id).data_type))
        }));
        let (mut rows, database) = (Vec::new(), self.system.database());
        for class in self.system.classes()?.iter().filter(|_| !meets_nothing) {
            let is_listed = class.schema == Schema::Public || scan.table.schema == Schema::Catalog;
            if !is_listed || !tests.iter().all(|it| holds(it, &|_, identity| identity.of(class))) {
                continue;
            }
            match self.system.fields(class) {
                Ok(fields) => rows.extend(
                    fields.iter().enumerate().map(|(at, it)| row(&database, class, at, it)),
                ),
                Err(error) if is_of_one_table(&error) => {
                    let notice =
                        format!("the columns of {} are not listed: {error}", excerpt(&class.name));
                    self.notices.borrow_mut().push(notice)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Some(scan.table.batch(&rows).into()))
    }
}

/// Conditions that hold wherever `condition` does.
fn needed(condition: &Expr) -> Vec<Expr> {
    let of_part = |part: Expr| match part.as_call() {
        Some((Function::Case, [test, then, otherwise])) if let Some(truth) = test.as_constant() => {
            needed(if truth == Cell::Key(1) { then } else { otherwise })
        }
        _ => vec![part],
    };
    conjuncts(condition).into_iter().flat_map(of_part).collect()
}

/// The columns whose values follow from the table that a row of `scan` is about.
fn tied_columns(
    scan: &SystemScan,
    scans: &[SystemScan],
    conditions: &[Expr],
) -> Vec<(ColumnId, Identity)> {
    let equalities = conditions.iter().filter_map(|it| match it.as_call()? {
        (Function::Compare(Comparison::Equal), [a, b]) => Some((a.as_column()?, b.as_column()?)),
        _ => None,
    });
    let equalities = Vec::from_iter(equalities.flat_map(|(a, b)| [(a, b), (b, a)]));
    let (mut known, mut at) = (scan.identities(), 0);
    while let Some(&(id, identity)) = known.get(at) {
        let mut tied =
            Vec::from_iter(equalities.iter().filter(|it| it.0 == id).map(|it| (it.1, identity)));
        // An oid is the first column of these two, and picks their row.
        match (scans.iter().find(|it| it.ids.start == id), identity) {
            (Some(it), Identity::Oid) if it.table.name == "pg_class" => {
                tied.extend(it.identities())
            }
            (Some(it), Identity::SchemaOid) if it.table.name == "pg_namespace" => {
                tied.push((id + 1, Identity::SchemaName))
            }
            _ => {}
        }
        for column in tied {
            known.extend(known.iter().all(|it| it.0 != column.0).then_some(column));
        }
        at += 1;
    }
    known
}
