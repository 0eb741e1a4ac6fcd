//! `DELETE` and `UPDATE`, as queries for the rows that they change.

use bitsift_store::ROWID;
use bitsift_value::{DataType, Error, Result, fold_case};
use sqlparser::ast::{self, Assignment, AssignmentTarget, FromTable, TableWithJoins};

use super::expression::Binder;
use super::scope::Scope;
use super::{from, refuse_any, shown};
use crate::expr::cast::cast;
use crate::expr::{Comparison, Expr, logic};
use crate::plan::{Mode, Predicate, Query};
use crate::{Index, exec};

pub(super) fn bind_delete(index: &Index, delete: &ast::Delete) -> Result<Query> {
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
        (!tables.is_empty() || using.is_some(), "DELETE with another table"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (!order_by.is_empty() || limit.is_some(), "DELETE with ORDER BY or LIMIT"),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
    ])?;
    let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = from;
    bind(index, from, selection.as_ref(), &[])
}

pub(super) fn bind_update(index: &Index, update: &ast::Update) -> Result<Query> {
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
        (from.is_some(), "UPDATE with FROM"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (!order_by.is_empty() || limit.is_some(), "UPDATE with ORDER BY or LIMIT"),
        (or.is_some(), "UPDATE OR"),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
    ])?;
    bind(index, std::slice::from_ref(table), selection.as_ref(), assignments)
}

/// Its outputs are the updated rows; a deletion has none.
fn bind(
    index: &Index,
    table: &[TableWithJoins],
    selection: Option<&ast::Expr>,
    assignments: &[Assignment],
) -> Result<Query> {
    let (scope, list) = from::bind(Scope::new(index, None), table)?;
    refuse_any([(list.is_some(), "changing the rows of unnest")])?;
    let condition = selection
        .map_or(Ok(Expr::boolean(true)), |it| Binder::new(&scope, "WHERE").condition(it))?;
    let mut fields = if assignments.is_empty() { Vec::new() } else { index.fields.to_vec() };
    let mut values = vec![None; fields.len()];
    for Assignment { target, value } in assignments {
        let name = match target {
            AssignmentTarget::ColumnName(name) if let [name] = &name.0[..] => name.as_ident(),
            _ => None,
        };
        let name = name.ok_or_else(|| Error::unsupported(format!("SET {}", shown(target))))?;
        let column = scope.column(None, name)?;
        let at = column.as_column().filter(|&column| column != ROWID);
        let at = at.ok_or_else(|| Error::query(format!("{} is no stored column", shown(name))))?;
        let value = Binder::new(&scope, "SET").bind(value)?;
        fields[at].data_type = type_to_hold(&scope, at, &value, &condition)?;
        if values[at].replace(cast(value, fields[at].data_type)?).is_some() {
            return Err(Error::query(format!("{} is set twice", shown(name))));
        }
    }
    Ok(Query {
        mode: Mode::Edit,
        filter: Predicate::of(&condition, true)?,
        grouping: None,
        outputs: values
            .into_iter()
            .enumerate()
            .map(|(column, it)| it.unwrap_or_else(|| scope.expr(column)))
            .collect(),
        order: Vec::new(),
        offset: 0,
        limit: None,
        fields,
        notices: scope.notices.take(),
    })
}

/// A decimal column whose scale the user never chose widens, as in an append, and does not round.
fn type_to_hold(scope: &Scope, column: usize, value: &Expr, condition: &Expr) -> Result<DataType> {
    let (index, field) = (scope.index, scope.field(column));
    let is_chosen = index
        .manifest
        .settings
        .read
        .types
        .iter()
        .any(|it| fold_case(&it.0) == fold_case(&field.name));
    let (name, own) = (crate::quote_name(&field.name), field.data_type);
    let Some(scale @ 1..) = own.scale().filter(|_| !is_chosen) else { return Ok(own) };
    let value = if value.data_type == DataType::Text {
        cast(value.clone(), DataType::Double)?
    } else {
        value.clone()
    };
    let Some(wider) = own.widened(value.data_type).filter(|it| it.scale() != Some(scale)) else {
        return Ok(own);
    };
    let is_rounded = logic::compare(cast(value.clone(), own)?, Comparison::Unequal, value)?;
    let is_rounded = logic::case(vec![(condition.clone(), is_rounded)], Expr::boolean(false))?;
    let mut rounded = exec::run(index, || Query::count(&is_rounded))?;
    if rounded
        .next()
        .transpose()?
        .is_some_and(|count| count.value(0, 0) == crate::Value::Integer(0))
    {
        return Ok(own);
    } else if !index.can_widen(column, wider)? {
        return Err(Error::query(format!(
            "{name} is {own}, and cannot become {wider}; write round(value, {scale})"
        )));
    }
    scope.notices.borrow_mut().push(format!(
        "column {name} was {own}, and is now {wider}; round(value, {scale}) would have kept its type"
    ));
    Ok(wider)
}
