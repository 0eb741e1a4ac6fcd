//! `INSERT`, `DELETE` and `UPDATE`.

use bitsift_value::{Error, Result, nesting};
use sqlparser::ast::{
    self, Assignment, AssignmentTarget, FromTable, TableFactor, TableObject, TableWithJoins,
    UpdateTableFromKind,
};

use super::expression::ExprBinder;
use super::scope::Scope;
use super::{Selected, from, is_same_name, query, refuse_any, set_operation, shown};
use crate::expr::{Comparison, Expr, logic};
use crate::plan::{Plan, SortKey, Window};
use crate::sql::locate;
use crate::{Change, Edit, Statement, TableName};

/// Binds the table that is changed, which becomes the scope's first relation.
fn target(table: &[TableWithJoins], scope: &mut Scope) -> Result<(TableName, Plan)> {
    let name = match table {
        [
            TableWithJoins {
                relation: TableFactor::Table { name, alias, args: None, sample: None, .. },
                joins,
            },
        ] if joins.is_empty() && alias.as_ref().is_none_or(|it| it.columns.is_empty()) => {
            from::table_name(scope.binder.user_table(name)?)
        }
        _ => return Err(Error::unsupported("changing anything but one table")),
    };
    match from::bind(table, scope)? {
        plan @ Plan::Scan(_) => Ok((name, plan)),
        _ => Err(Error::unsupported("changing a table of WITH, or a system table,")),
    }
}

/// The rows of the target that meet `selection` beside a row of the `others`, and their `rowid`. Of
/// several such pairs for one row, the first is kept.
fn matched(
    plan: Plan,
    others: &[TableWithJoins],
    selection: Option<&ast::Expr>,
    scope: &mut Scope,
) -> Result<(Plan, Expr)> {
    let (rowid, arena) =
        (scope.relations[0].value(scope.relations[0].fields.len()), &scope.binder.arena);
    let plan = from::add_items(plan, others, scope)?;
    let condition = selection
        .map_or(Ok(Expr::boolean(true)), |it| ExprBinder::new(scope, "WHERE").condition(it))?;
    let plan = scope.pending.borrow().filter(plan, &condition, arena)?;
    if others.is_empty() {
        return Ok((plan, rowid));
    }
    let (plan, number) =
        plan.number_rows(Window { partition: vec![rowid.clone()], order: Vec::new() }, arena);
    Ok((
        plan.filter(vec![logic::compare(number, Comparison::Equal, Expr::integer(1))?])
            .sort(vec![SortKey::ascending(rowid.clone())]),
        rowid,
    ))
}

fn rows(plan: Plan, outputs: Vec<Expr>, scope: &Scope) -> Result<crate::Query> {
    let plan = scope.pending.borrow().join_subqueries(plan, &outputs, &scope.binder.arena)?;
    scope.binder.check_depth(&plan)?;
    scope.binder.finish(Selected { plan, names: vec![String::new(); outputs.len()], outputs })
}

pub(super) fn delete(delete: &ast::Delete, outer: &Scope) -> Result<Statement> {
    let ast::Delete {
        delete_token: _,
        optimizer_hints: _,
        tables,
        from,
        on_cluster,
        using,
        selection,
        returning,
        output,
        order_by,
        limit,
        settings,
    } = delete;
    refuse_any([
        (!tables.is_empty(), "DELETE with a table before FROM"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (!order_by.is_empty() || limit.is_some(), "DELETE with ORDER BY or LIMIT"),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
    ])?;
    let (FromTable::WithFromKeyword(table) | FromTable::WithoutKeyword(table), mut scope) =
        (from, outer.inner());
    let (name, plan) = target(table, &mut scope)?;
    let (plan, rowid) =
        matched(plan, using.as_deref().unwrap_or_default(), selection.as_ref(), &mut scope)?;
    Ok(Statement::Change(name, Change::Delete(rows(plan, vec![rowid], &scope)?)))
}

pub(super) fn update(update: &ast::Update, outer: &Scope) -> Result<Statement> {
    let ast::Update {
        update_token: _,
        optimizer_hints: _,
        table,
        on_cluster,
        assignments,
        from,
        selection,
        returning,
        output,
        or,
        order_by,
        limit,
        settings,
    } = update;
    refuse_any([
        (returning.is_some() || output.is_some(), "RETURNING"),
        (!order_by.is_empty() || limit.is_some(), "UPDATE with ORDER BY or LIMIT"),
        (or.is_some(), "UPDATE OR"),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
    ])?;
    let mut scope = outer.inner();
    let (name, plan) = target(std::slice::from_ref(table), &mut scope)?;
    let others = from.as_ref().map_or(
        &[][..],
        |(UpdateTableFromKind::BeforeSet(it) | UpdateTableFromKind::AfterSet(it))| it,
    );
    let (plan, rowid) = matched(plan, others, selection.as_ref(), &mut scope)?;
    let mut values = Values::new(&scope);
    for Assignment { target, value } in assignments {
        let (names, given) = match (target, value) {
            (AssignmentTarget::ColumnName(name), _) => {
                (std::slice::from_ref(name), std::slice::from_ref(value))
            }
            (AssignmentTarget::Tuple(names), ast::Expr::Tuple(given))
                if names.len() == given.len() =>
            {
                (&names[..], &given[..])
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "SET {} = {}",
                    shown(target),
                    shown(value)
                )));
            }
        };
        for (name, value) in names.iter().zip(given) {
            let name = from::one_word(name).map_err(|_| {
                Error::unsupported(format!("SET {}", shown(name)))
                    .with_help("name a whole column, and give an object its new JSON text")
            })?;
            values.expect(name, value);
            values.set(name, ExprBinder::new(&scope, "SET").bind(value)?)?;
        }
    }
    let outputs = values.or_else(|kept| kept).into_iter().chain([rowid]).collect();
    Ok(Statement::Change(name, Change::Update(Edit(rows(plan, outputs, &scope)?))))
}

pub(super) fn insert(insert: &ast::Insert, outer: &Scope) -> Result<Statement> {
    let ast::Insert {
        insert_token: _,
        optimizer_hints: _,
        into: _,
        or,
        ignore,
        table,
        table_alias,
        columns,
        by_name,
        overwrite,
        source,
        assignments,
        partitioned,
        after_columns,
        overriding,
        has_table_keyword,
        on,
        returning,
        output,
        replace_into,
        priority,
        insert_alias,
        settings,
        format_clause,
        multi_table_insert_type,
        multi_table_into_clauses,
        multi_table_when_clauses,
        multi_table_else_clause,
    } = insert;
    let has_targets = multi_table_insert_type.is_some()
        || !multi_table_into_clauses.is_empty()
        || !multi_table_when_clauses.is_empty()
        || multi_table_else_clause.is_some();
    refuse_any([
        (
            or.is_some() || *ignore || *replace_into || *overwrite || on.is_some(),
            "INSERT that replaces or ignores rows",
        ),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (table_alias.is_some() || insert_alias.is_some(), "an alias in INSERT"),
        (
            partitioned.is_some() || !after_columns.is_empty() || has_targets,
            "INSERT into partitions or several tables",
        ),
        (
            !assignments.is_empty()
                || overriding.is_some()
                || *has_table_keyword
                || priority.is_some()
                || settings.is_some()
                || format_clause.is_some(),
            "this form of INSERT",
        ),
    ])?;
    let (TableObject::TableName(name), Some(source)) = (table, source) else {
        return Err(Error::unsupported("INSERT without a table and rows"));
    };
    let (name, mut scope) = (from::table_name(outer.binder.user_table(name)?), outer.inner());
    let relation = from::scan(&name, &scope)?.1;
    let fields = scope.relations.push_mut(relation).fields.clone();
    let mut targets: Vec<ast::Ident> = match &columns[..] {
        [] => fields.iter().map(|it| ast::Ident::new(&it.name)).collect(),
        _ => columns.iter().map(|it| from::one_word(it).cloned()).collect::<Result<_>>()?,
    };
    let mut values = Values::new(&scope);
    if let ast::SetExpr::Values(given) = &*source.body {
        let given = given.rows.iter().flat_map(|row| targets.iter().zip(row.iter()));
        given.for_each(|(name, value)| values.expect(name, value));
    }
    let type_of =
        |it: &ast::Ident| Some(fields.get(scope.relations[0].find(&it.value)?)?.data_type);
    let types = Vec::from_iter(targets.iter().filter(|_| !*by_name).map_while(type_of));
    let Selected { plan, outputs, names } = query::bind_for(source, &types, outer)?;
    if columns.is_empty() && *by_name {
        targets = names.into_iter().map(ast::Ident::new).collect();
    }
    set_operation::check_widths(targets.len(), outputs.len(), "INSERT")?;
    targets.iter().zip(outputs).try_for_each(|(name, value)| values.set(name, value))?;
    let outputs = values.or_else(|it| Expr::null(it.data_type));
    Ok(Statement::Change(name, Change::Insert(Edit(rows(plan, outputs, &scope)?))))
}

/// The new value of each column of a scope's first relation.
struct Values<'a> {
    scope: &'a Scope<'a>,
    values: Vec<Option<Expr>>,
}

impl<'a> Values<'a> {
    fn new(scope: &'a Scope<'a>) -> Self {
        Values { scope, values: vec![None; scope.relations[0].fields.len()] }
    }

    /// If `value` is a placeholder, it takes the column's type.
    fn expect(&self, name: &ast::Ident, value: &ast::Expr) {
        let (table, placeholders) = (&self.scope.relations[0], self.scope.binder.placeholders);
        if placeholders.are_samples()
            && let Some(field) = table.find(&name.value).and_then(|at| table.fields.get(at))
        {
            placeholders.expect(value, field.data_type);
        }
    }

    fn set(&mut self, name: &ast::Ident, value: Expr) -> Result<()> {
        let table = &self.scope.relations[0];
        let problem = match table.find(&name.value).and_then(|at| self.values.get_mut(at)) {
            Some(slot @ None) => {
                *slot = Some(value);
                return Ok(());
            }
            Some(_) => format!("{} is set twice", shown(name)),
            None if is_same_name(&name.value, "rowid") => "rowid is no stored column".into(),
            None => bitsift_value::no_such_column(&table.fields, &name.value),
        };
        Err(locate(Error::query(problem), name.span))
    }

    /// A value for each stored column. The fields of an object that is set are NULL, and left to the writer.
    fn or_else(self, otherwise: impl Fn(Expr) -> Expr) -> Vec<Expr> {
        let table = &self.scope.relations[0];
        let value = |(name, old): (&str, Expr)| match table
            .find(nesting::root(name))
            .and_then(|at| self.values.get(at)?.as_ref())
        {
            Some(_) if nesting::is_field(name) => Expr::null(old.data_type),
            Some(new) => new.clone(),
            None => otherwise(old),
        };
        table.stored_columns().map(value).collect()
    }
}
