//! Tells the kinds of statement apart.

use std::time::Instant;

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{self, CopyOption, CopySource, CopyTarget, DescribeAlias, SetExpr};

use super::expression::ExprBinder;
use super::scope::Scope;
use super::{Binder, Selected, change, from, query, refuse_any, shown};
use crate::plan::Aggregate;
use crate::{CopyTo, Query, Statement, TableName};

impl Binder<'_> {
    /// It was `started` before it was parsed.
    pub fn statement(&self, syntax: &ast::Statement, started: Instant) -> Result<Statement> {
        let scope = Scope::new(self, None);
        let ast::Statement::Explain {
            describe_alias: DescribeAlias::Explain,
            analyze,
            verbose,
            query_plan,
            estimate,
            statement,
            format,
            options,
        } = syntax
        else {
            return bind(syntax, &scope);
        };
        let has_options =
            *verbose || *query_plan || *estimate || format.is_some() || options.is_some();
        refuse_any([(has_options, "EXPLAIN with options other than ANALYZE")])?;
        match bind(statement, &scope)? {
            Statement::Query(query) => {
                Ok(Statement::Explain { query, started: analyze.then_some(started) })
            }
            _ => Err(Error::unsupported("EXPLAIN of DELETE, UPDATE or any statement but a query")),
        }
    }

    /// The number of rows of `t` that meet `condition`.
    pub fn count(&self, condition: &ast::Expr) -> Result<Query> {
        let mut scope = Scope::new(self, None);
        let (plan, mut relation) = from::scan(&TableName::Plain("t".into()), &scope)?;
        // The condition spells no name for it, so a subquery's `t` is its own.
        relation.name = None;
        scope.relations.push(relation);
        let condition = ExprBinder::new(&scope, "WHERE").condition(condition)?;
        let (id, count) = self.arena.column(DataType::BigInt);
        let plan = scope
            .pending
            .borrow()
            .filter(plan, &condition, &self.arena)?
            .aggregate(Vec::new(), vec![(id, Aggregate::COUNT_ROWS)]);
        self.check_depth(&plan)?;
        self.finish(Selected { plan, outputs: vec![count], names: vec!["count".into()] })
    }
}

fn bind(syntax: &ast::Statement, scope: &Scope) -> Result<Statement> {
    use ast::Statement as Sql;
    match syntax {
        Sql::Query(query) => match (&query.with, &*query.body) {
            (
                Some(with),
                SetExpr::Insert(inner) | SetExpr::Update(inner) | SetExpr::Delete(inner),
            ) => {
                refuse_any([(
                    query.order_by.is_some() || query.limit_clause.is_some(),
                    "a change with ORDER BY or LIMIT",
                )])?;
                bind(inner, &query::define(with, scope)?)
            }
            _ => Ok(Statement::Query(scope.binder.finish(query::bind(query, scope)?)?)),
        },
        Sql::Insert(insert) => change::insert(insert, scope),
        Sql::Delete(delete) => change::delete(delete, scope),
        Sql::Update(update) => change::update(update, scope),
        Sql::Copy { .. } if !scope.binder.catalog.has_paths() => Err(Error::Forbidden(
            "COPY is not allowed here; select the rows, and save them on your side".into(),
        )),
        Sql::Copy {
            source,
            to: true,
            target: CopyTarget::File { filename },
            options,
            legacy_options,
            payload: _,
        } => {
            refuse_any([(!legacy_options.is_empty(), "an option of COPY outside brackets")])?;
            Ok(Statement::Copy(
                scope.binder.finish(copied(source, scope)?)?,
                destination(filename, options)?,
            ))
        }
        Sql::Copy { to: false, .. } => {
            Err(Error::unsupported("COPY FROM").with_help("use INSERT INTO t FROM 'file'"))
        }
        Sql::Set(ast::Set::SetTimeZone { local: false, value }) => time_zone(value, scope),
        Sql::Set(ast::Set::SingleAssignment { scope: _, hivevar: false, variable, values })
            if let ([value], "timezone") =
                (&values[..], variable.to_string().to_lowercase().trim_matches('"')) =>
        {
            time_zone(value, scope)
        }
        Sql::Set(_) => Err(Error::unsupported("SET of anything but TimeZone")),
        other => Err(Error::unsupported(format!(
            "the statement {}",
            shown(other).split(' ').next().unwrap_or_default()
        ))),
    }
}

fn time_zone(syntax: &ast::Expr, scope: &Scope) -> Result<Statement> {
    if let ast::Expr::Identifier(name) = syntax {
        return Ok(Statement::SetTimeZone(name.value.clone()));
    }
    let zone = ExprBinder::new(scope, "SET").bind(syntax)?;
    let name = zone.as_constant().filter(|_| zone.is_untyped()).map(|it| it.text().to_owned());
    name.map(Statement::SetTimeZone)
        .ok_or_else(|| Error::query("a time zone goes in quotes, as 'Europe/Oslo'"))
}

fn copied(source: &CopySource, outer: &Scope) -> Result<Selected> {
    let (name, columns) = match source {
        CopySource::Query(query) => return query::bind(query, outer),
        CopySource::Table { table_name, columns } => {
            (from::table_name(outer.binder.user_table(table_name)?), columns)
        }
    };
    let mut scope = outer.inner();
    let (plan, table) = from::scan(&name, &scope)?;
    let all: Vec<ast::Ident> = table.fields.iter().map(|it| ast::Ident::new(&it.name)).collect();
    scope.relations.push(table);
    let columns = if columns.is_empty() { &all } else { columns }
        .iter()
        .map(|name| scope.column(None, name).map(|(value, name)| (value, name.to_owned())));
    let (outputs, names) = columns.collect::<Result<_>>()?;
    Ok(Selected { plan, outputs, names })
}

fn destination(path: &str, options: &[CopyOption]) -> Result<CopyTo> {
    let mut to = CopyTo { path: path.into(), format: None, delimiter: None, has_header: true };
    for option in options {
        match option {
            CopyOption::Format(name) => to.format = Some(name.value.to_lowercase()),
            CopyOption::Delimiter(sign) if sign.is_ascii() && !"\"\r\n".contains(*sign) => {
                to.delimiter = Some(*sign as u8)
            }
            CopyOption::Header(has_header) => to.has_header = *has_header,
            other => {
                return Err(Error::unsupported(format!("the option {} of COPY", shown(other))));
            }
        }
    }
    Ok(to)
}
