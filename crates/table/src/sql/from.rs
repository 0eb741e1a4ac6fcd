//! `FROM`: the table, and perhaps the elements of one of its lists.

use bitsift_value::{Error, Field, Result, excerpt, find_field};
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, Join, JoinOperator, ObjectName, TableAlias, TableFactor,
    TableWithJoins,
};

use super::expression::Binder;
use super::scope::Scope;
use super::{refuse_any, shown};
use crate::expr::Expr;

pub(super) const HOW_TO_UNNEST: &str =
    "SELECT tag, count(*) FROM t, unnest(tags) AS u(tag) GROUP BY tag";

/// Also returns the list that is unnested.
pub(super) fn bind<'a>(
    mut scope: Scope<'a>,
    from: &[TableWithJoins],
) -> Result<(Scope<'a>, Option<Expr>)> {
    let (table, joined) = match from {
        [] => {
            scope.has_table = false;
            return Ok((scope, None));
        }
        [TableWithJoins { relation, joins }] => match &joins[..] {
            [] => (relation, None),
            [
                Join {
                    relation: joined,
                    global: false,
                    join_operator: JoinOperator::CrossJoin(ast::JoinConstraint::None),
                },
            ] => (relation, Some(joined)),
            _ => return Err(no_joins()),
        },
        [first, second] if first.joins.is_empty() && second.joins.is_empty() => {
            (&first.relation, Some(&second.relation))
        }
        _ => return Err(no_joins()),
    };
    let unnested = joined.map(|joined| unnested(joined).ok_or_else(no_joins)).transpose()?;
    let (name, alias) = plain_table(table)?;
    let written = match &name.0[..] {
        [only] => only.as_ident().filter(|name| scope.is_usual_name(name)),
        _ => None,
    };
    let written = written.ok_or_else(|| scope.no_such_table(name))?;
    // A subquery's file is known by its stem.
    let is_file = scope.outer.is_some() && written.quote_style == Some('\'');
    scope.has_usual_names = alias.is_none() && !is_file;
    scope.written_names.push(alias.unwrap_or_else(|| match is_file {
        true => crate::table_name(written.value.as_ref()),
        false => written.value.clone(),
    }));
    let list = unnested.map(|(list, alias)| unnest(&mut scope, list, alias)).transpose()?;
    Ok((scope, list))
}

fn no_joins() -> Error {
    Error::query(
        "JOIN is not supported: a query reads one table. To keep the rows whose key is in a file, \
         write WHERE user_id IN (FROM 'ids.txt')",
    )
}

/// A table's name, and its alias.
pub(super) fn plain_table(relation: &TableFactor) -> Result<(&ObjectName, Option<String>)> {
    let TableFactor::Table {
        name,
        alias,
        args,
        with_hints,
        version,
        with_ordinality,
        partitions,
        json_path,
        sample,
        index_directives,
        inheritance,
    } = relation
    else {
        return Err(match relation {
            TableFactor::Derived { .. }
                if relation.to_string().to_lowercase().contains("unnest") =>
            {
                Error::query(format!(
                    "a subquery is not supported; count tags with {HOW_TO_UNNEST}"
                ))
            }
            TableFactor::Derived { .. } => Error::unsupported("a subquery"),
            _ => Error::unsupported(format!("FROM {}", shown(relation))),
        });
    };
    let has_hints = !with_hints.is_empty() || !index_directives.is_empty() || inheritance.is_some();
    let renames = |TableAlias { explicit: _, name: _, columns, at }: &TableAlias| {
        !columns.is_empty() || at.is_some()
    };
    refuse_any([
        (args.is_some(), "a table function"),
        (sample.is_some(), "TABLESAMPLE"),
        (*with_ordinality, "WITH ORDINALITY"),
        (!partitions.is_empty(), "PARTITION"),
        (has_hints || version.is_some() || json_path.is_some(), "a table hint"),
        (alias.as_ref().is_some_and(renames), "renaming columns in FROM"),
    ])?;
    Ok((name, alias.as_ref().map(|alias| alias.name.value.clone())))
}

/// The list and the alias of `unnest(list) AS alias`, if that is all there is.
fn unnested(joined: &TableFactor) -> Option<(&ast::Expr, &Option<TableAlias>)> {
    let TableFactor::Table {
        name,
        alias,
        args: Some(arguments),
        with_ordinality: false,
        sample: None,
        ..
    } = joined
    else {
        return None;
    };
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(list))] = &arguments.args[..] else {
        return None;
    };
    name.to_string().eq_ignore_ascii_case("unnest").then_some((list, alias))
}

fn unnest(scope: &mut Scope, list: &ast::Expr, alias: &Option<TableAlias>) -> Result<Expr> {
    let columns = alias.as_ref().map_or(&[][..], |alias| &alias.columns);
    refuse_any([(columns.len() > 1, "unnest with several columns")])?;
    let list = Binder::new(scope, "FROM").bind(list)?;
    let data_type = list.data_type.element().ok_or_else(|| {
        Error::query(format!(
            "unnest takes a list, not a {}; `bitsift index --tags` makes lists of text",
            list.data_type
        ))
    })?;
    let name =
        columns.first().map(|column| &column.name).or(alias.as_ref().map(|alias| &alias.name));
    let name = name.map_or("unnest".into(), |name| name.value.clone());
    if find_field(&scope.index.fields, &name).is_some() {
        return Err(Error::query(format!(
            "the table has a column {} too; give the elements another name",
            excerpt(&name)
        )));
    }
    scope.written_names.extend(alias.as_ref().map(|alias| alias.name.value.clone()));
    scope.element = Some(Field { name, data_type });
    Ok(list)
}
