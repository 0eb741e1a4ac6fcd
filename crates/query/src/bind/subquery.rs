//! Subqueries inside expressions. One that reads nothing of the query around it becomes a subplan,
//! which runs once; any other becomes a join.

use bitsift_value::{DataType, Datum, Error, Result, excerpt};
use sqlparser::ast::{self, SelectItem, SetExpr, TableFactor};

use super::expression::ExprBinder;
use super::pending::Correlated;
use super::{Selected, query};
use crate::expr::cast::cast;
use crate::expr::{Comparison, Expr, Function, Subquery, logic};
use crate::plan::{Aggregate, JoinKind, Lineage, Measure, Plan, Projection};

fn check_width(rows: &Selected, wanted: usize, place: &str) -> Result<()> {
    match (rows.outputs.len(), wanted) {
        (has, _) if has == wanted => Ok(()),
        (has, 1) => {
            Err(Error::query(format!("{place} takes one column, and this subquery has {has}"))
                .with_help("name it, as in (SELECT id FROM ...)"))
        }
        (has, _) => Err(Error::query(format!(
            "{place} takes {wanted} columns, and this subquery has {has}"
        ))),
    }
}

/// The path in `(FROM 'path')`, if the subquery is no more than that.
fn bare_path(query: &ast::Query) -> Option<&str> {
    let SetExpr::Select(select) = &*query.body else { return None };
    let ([SelectItem::Wildcard(_)], [only]) = (&select.projection[..], &select.from[..]) else {
        return None;
    };
    let TableFactor::Table { name, alias, .. } = &only.relation else { return None };
    let path = name.0[0].as_ident().filter(|it| it.quote_style == Some('\''))?;
    let bare = format!(
        "SELECT * FROM {name}{}",
        alias.as_ref().map_or(String::new(), |it| format!(" {it}"))
    );
    (query.to_string() == bare).then_some(&path.value)
}

impl ExprBinder<'_> {
    /// As a subplan, if it is not correlated.
    fn subplan(self, rows: Projection) -> std::result::Result<usize, Box<Projection>> {
        if rows.outer_columns().0.is_empty() {
            Ok(self.scope.binder.arena.add(rows))
        } else {
            Err(rows.into())
        }
    }

    /// Whether `rows` has one for which all that `tested` makes of its outputs holds.
    fn mark(
        self,
        rows: Projection,
        tested: impl FnOnce(Vec<Expr>) -> Result<Vec<Expr>>,
    ) -> Result<Expr> {
        let arena = &self.scope.binder.arena;
        let ((definitions, outputs), (id, mark)) =
            (arena.define(rows.outputs), arena.column(DataType::Boolean));
        let subquery = Correlated {
            columns: vec![id],
            kind: JoinKind::Mark(id),
            plan: rows.plan.project(definitions),
            tested: tested(outputs)?,
        };
        self.scope.pending.borrow_mut().subquery(subquery);
        Ok(mark)
    }

    /// The outputs of the one row that `rows` has.
    fn single(self, rows: Projection) -> Vec<Expr> {
        let (definitions, outputs) = self.scope.binder.arena.define(rows.outputs);
        let columns = definitions.iter().map(|it| it.0).collect();
        let subquery = Correlated {
            columns,
            kind: JoinKind::Single,
            plan: rows.plan.project(definitions),
            tested: Vec::new(),
        };
        self.scope.pending.borrow_mut().subquery(subquery);
        outputs
    }

    pub(super) fn scalar_subquery(self, query: &ast::Query) -> Result<Expr> {
        let rows = query::bind(query, self.scope)?;
        check_width(&rows, 1, "a value")?;
        self.only_value(rows)
    }

    /// `ARRAY(query)`.
    pub(super) fn array_of(self, query: &ast::Query) -> Result<Expr> {
        let (rows, arena) = (query::bind(query, self.scope)?, &self.scope.binder.arena);
        check_width(&rows, 1, "ARRAY")?;
        let Selected { plan, mut outputs, names } = rows;
        super::refuse_any([(outputs[0].data_type.element().is_some(), "a list of lists")])?;
        let sorted = if let Plan::Limit { input, .. } = &plan { input } else { &plan };
        let order = if let Plan::Sort { keys, .. } = sorted { keys.clone() } else { Vec::new() };
        let list = Aggregate { order, ..Aggregate::of(Measure::List, outputs.remove(0)) };
        let (id, value) = arena.column(list.data_type());
        let empty = Expr::constant(Datum::Text(Vec::new()), value.data_type);
        let plan = plan.aggregate(Vec::new(), vec![(id, list)]);
        let list = self.only_value(Selected { plan, outputs: vec![value], names })?;
        crate::expr::call("coalesce", vec![list, empty])
    }

    fn only_value(self, rows: Selected) -> Result<Expr> {
        let data_type = rows.outputs[0].data_type;
        match self.subplan(rows.into_projection()) {
            Ok(subplan) => {
                Expr::apply(Function::Subquery(Subquery::Scalar(subplan)), data_type, Vec::new())
            }
            Err(rows) => Ok(self.single(*rows).remove(0)),
        }
    }

    pub(super) fn exists(self, query: &ast::Query) -> Result<Expr> {
        let mut plan = query::bind(query, self.scope)?.plan;
        while let Plan::Sort { input, .. } | Plan::Limit { input, offset: 0, limit: Some(1..) } =
            plan
        {
            plan = *input;
        }
        match self.subplan(Projection { plan, outputs: Vec::new() }) {
            Ok(subplan) => Expr::apply(
                Function::Subquery(Subquery::Exists(subplan)),
                DataType::Boolean,
                Vec::new(),
            ),
            Err(rows) => self.mark(*rows, |_| Ok(Vec::new())),
        }
    }

    /// `(a, b, ...) IN (query)`. `column` is the name of a single subject that has one.
    pub(super) fn among_rows(
        self,
        mut subjects: Vec<Expr>,
        column: Option<&str>,
        query: &ast::Query,
    ) -> Result<Expr> {
        let binder = self.scope.binder;
        let is_plain = matches!(&subjects[..], [only] if only.data_type.element().is_none());
        if let Some(path) = bare_path(query)
            .filter(|_| is_plain)
            .map(|it| binder.catalog.key_file(it))
            .transpose()?
            .flatten()
        {
            let file = Subquery::InFile {
                slot: binder.arena.add(Projection::default()),
                path,
                column: column.map(String::from),
            };
            return logic::test(Function::Subquery(file), subjects.remove(0));
        }
        let mut rows = query::bind(query, self.scope)?;
        check_width(&rows, subjects.len(), "IN")?;
        rows = self.keeping_spelling(rows, &subjects, query)?;
        if let Some(outer) =
            rows.outputs[0].as_column().filter(|&id| !rows.plan.columns().contains(id))
        {
            let name = self.scope.name_of(outer);
            binder.notices.borrow_mut().push(format!("the subquery after IN has no column {name} of its own, so that is the one of the query around it"));
        }
        let rows = match is_plain {
            true => self.subplan(rows.into_projection()),
            false => Err(rows.into_projection().into()),
        };
        let subplan = match rows {
            Ok(subplan) => subplan,
            Err(rows) => {
                let equal =
                    |(subject, key): (Expr, Expr)| logic::compare(subject, Comparison::Equal, key);
                return self
                    .mark(*rows, |keys| subjects.into_iter().zip(keys).map(equal).collect());
            }
        };
        self.among_subplan(subjects.remove(0), subplan)
    }

    /// `subject IN` the one column of a subplan.
    pub(super) fn among_subplan(self, subject: Expr, subplan: usize) -> Result<Expr> {
        let binder = self.scope.binder;
        let key = binder.arena.subplans.borrow()[subplan].outputs[0].clone();
        // As with `=`, an exact number is rounded to meet a float, and a moment is read in the zone.
        let is_converted = key.data_type.is_float() && subject.data_type.scale().is_some()
            || key.data_type == DataType::TimestampTz && subject.data_type.is_moment();
        let subject = if subject.is_untyped() || is_converted {
            cast(subject, key.data_type)?
        } else {
            subject
        };
        match (subject.data_type, key.data_type) {
            (DataType::TimestampTz, own) if own.is_moment() => {
                binder.arena.subplans.borrow_mut()[subplan].outputs[0] =
                    cast(key, DataType::TimestampTz)?
            }
            // Only a whole number has one spelling, and text may spell any value.
            (DataType::Text, other) if other.scale() == Some(0) => {}
            (_, DataType::Text) => {}
            _ => drop(logic::compare(
                binder.arena.column(subject.data_type).1,
                Comparison::Equal,
                binder.arena.column(key.data_type).1,
            )?),
        }
        logic::test(Function::Subquery(Subquery::In(subplan)), subject)
    }

    /// Keys from a text file that are compared with text are read as text, so that `1.1` does not
    /// become `1.10`.
    fn keeping_spelling(
        self,
        rows: Selected,
        subjects: &[Expr],
        query: &ast::Query,
    ) -> Result<Selected> {
        let binder = self.scope.binder;
        let keys = subjects
            .iter()
            .zip(&rows.outputs)
            .filter(|(it, _)| it.data_type == DataType::Text && !it.is_untyped());
        let (mut columns, mut padded, mut is_computed) = (Vec::new(), None, false);
        if !binder.text_scans.borrow().is_empty() {
            let subplans = binder.arena.subplans.borrow();
            let shows_spelling = |it: &Expr| {
                it.data_type == DataType::Text
                    || matches!(it.as_call(), Some((Function::Case | Function::Coalesce, _)))
            };
            let lineage = Lineage::of(&rows.plan, &subplans);
            for (scan, column) in keys.flat_map(|(_, key)| lineage.sources(key, &shows_spelling)) {
                let (field, table) = (
                    scan.table.field(column),
                    binder.text_scans.borrow().get(&scan.first).cloned(),
                );
                if let Some(table) = table
                    .filter(|_| column < scan.table.fields.len() && !field.data_type.has_bytes())
                {
                    padded = padded
                        .or((field.data_type.scale() > Some(0)).then(|| excerpt(&field.name)));
                    columns.push((table, field.name.clone()));
                }
            }
            // The least of texts is not that of numbers.
            rows.plan.for_each(&mut |plan| is_computed |= matches!(plan, Plan::Aggregate { aggregates, .. } if aggregates.iter().any(|it| !it.1.is_count())));
        }
        if columns.is_empty() {
            return Ok(rows);
        }
        let before = binder.as_text.replace(columns);
        let as_text = (!is_computed).then(|| query::bind(query, self.scope).ok()).flatten();
        binder.as_text.replace(before);
        match (as_text, padded) {
            (Some(as_text), _) => Ok(as_text),
            (None, Some(name)) => Err(Error::query(format!(
                "{name} is used as a number, which loses the spelling that text is compared by"
            ))),
            (None, None) => Ok(rows),
        }
    }

    /// `subject comparison ANY (list)`.
    pub(super) fn against_elements(
        self,
        subject: Expr,
        comparison: Comparison,
        list: Expr,
    ) -> Result<Expr> {
        let list = match subject.data_type.list() {
            Some(own) if list.is_untyped() => cast(list, own)?,
            _ => list,
        };
        if list.is_null() {
            return Ok(Expr::null(DataType::Boolean));
        } else if self.scope.pending.borrow().is_read_by(&list) {
            return Err(
                Error::unsupported("ANY or ALL over such a list").with_help("use list_contains")
            );
        }
        let element_type = super::table_function::element_type(&list)?;
        if let (Some(elements), Comparison::Equal) = (super::lists::elements(&list), comparison) {
            return self.among_values(subject, elements);
        }
        let (element, value) = self.scope.binder.arena.column(element_type);
        let rows = Projection {
            plan: Plan::Unnest { input: Box::default(), list, element },
            outputs: vec![value],
        };
        self.mark(rows, |mut elements| {
            Ok(vec![logic::compare(subject, comparison, elements.remove(0))?])
        })
    }

    /// `subject comparison ANY (query)`, other than with `=`. Only the least and the greatest value matter.
    pub(super) fn against_any(
        self,
        subject: Expr,
        comparison: Comparison,
        query: &ast::Query,
    ) -> Result<Expr> {
        let (rows, arena) = (query::bind(query, self.scope)?, &self.scope.binder.arena);
        check_width(&rows, 1, "ANY or ALL")?;
        let of = |measure| Aggregate::of(measure, rows.outputs[0].clone());
        let figures =
            [of(Measure::Min), of(Measure::Max), of(Measure::Count), Aggregate::COUNT_ROWS];
        let figures: Vec<_> =
            figures.into_iter().map(|it| (arena.column(it.data_type()).0, it)).collect();
        let outputs = figures.iter().map(|it| arena.expr(it.0)).collect();
        let Ok([min, max, known, all]) = <[Expr; 4]>::try_from(
            self.single(Projection { plan: rows.plan.aggregate(Vec::new(), figures), outputs }),
        ) else {
            unreachable!("there are four figures")
        };
        subject.share(|subject| {
            let tests = [min, max].map(|end| logic::compare(subject.clone(), comparison, end));
            let null_if_any_is = logic::all(vec![
                logic::compare(known, Comparison::Less, all.clone())?,
                Expr::null(DataType::Boolean),
            ])?;
            let holds =
                logic::any(tests.into_iter().chain([Ok(null_if_any_is)]).collect::<Result<_>>()?)?;
            logic::all(vec![logic::condition(all)?, holds])
        })
    }
}
