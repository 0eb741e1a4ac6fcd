//! `DELETE` and `UPDATE`, as queries for the rows that they change.

use sqlparser::ast::{self, Assignment, AssignmentTarget, FromTable, TableWithJoins};

use super::expression::Binder;
use super::{from, refuse_any, shown};
use crate::expr::Expr;
use crate::expr::cast::cast;
use crate::plan::{Mode, Predicate, Query};
use crate::store::ROWID;
use crate::{Error, Index, Result};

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
    let (scope, list) = from::bind(index, table)?;
    refuse_any([(list.is_some(), "changing the rows of unnest")])?;
    let condition = selection
        .map_or(Ok(Expr::boolean(true)), |it| Binder::new(&scope, "WHERE").condition(it))?;
    let fields = if assignments.is_empty() { Vec::new() } else { index.fields.to_vec() };
    let mut values = vec![None; fields.len()];
    for Assignment { target, value } in assignments {
        let name = match target {
            AssignmentTarget::ColumnName(name) if let [name] = &name.0[..] => name.as_ident(),
            _ => None,
        };
        let name = name.ok_or_else(|| Error::Unsupported(format!("SET {}", shown(target))))?;
        let column = scope.column(None, name)?;
        let place =
            column.as_column().filter(|&column| column != ROWID).map(|column| &mut values[column]);
        let place = place.filter(|place| place.is_none());
        let place = place.ok_or_else(|| {
            Error::Query(format!("{} is set twice, or is no stored column", shown(name)))
        })?;
        *place = Some(cast(Binder::new(&scope, "SET").bind(value)?, column.data_type)?);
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
