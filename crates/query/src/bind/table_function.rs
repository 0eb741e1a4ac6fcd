//! Functions in `FROM`.

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableAlias};

use super::expression::ExprBinder;
use super::relation::Relation;
use super::scope::Scope;
use super::{Selected, describe, from, query, set_operation, shown};
use crate::expr::cast::cast;
use crate::expr::{self, Expr};
use crate::plan::Plan;
use crate::postgres::{self, Schema, SystemTable};
use crate::{ScalarFunction, TableName};

pub(super) fn bind(
    name: &str,
    arguments: &[FunctionArg],
    alias: Option<&TableAlias>,
    outer: &Scope,
) -> Result<(Plan, Relation)> {
    let (name, scope, arena) = (name.to_ascii_lowercase(), outer.inner(), &outer.binder.arena);
    let argument = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref value)) => Ok(value),
        other if name.starts_with("read_") => Err(option_refusal(&name, other)),
        other => Err(Error::unsupported(format!("the argument {} of {name}", shown(other)))),
    };
    let arguments = arguments.iter().map(argument).collect::<Result<Vec<_>>>()?;
    let values = || ExprBinder::new(&scope, "FROM").bind_all(arguments.iter().copied());
    if outer.binder.placeholders.are_samples()
        && matches!(name.as_str(), "generate_series" | "range")
    {
        let likely = || vec![DataType::BigInt, DataType::TimestampTz];
        // What is wrong with the arguments shows below.
        let _ = outer.binder.placeholders.infer(&arguments, likely, || series_arguments(values()?));
    }
    let unnest = |list: Expr, column: &str| {
        let mut plan = Plan::default();
        let value = outer.binder.unnest(list, |list, data_type| {
            let (element, value) = arena.column(data_type);
            let input = scope.pending.borrow().join_subqueries(Plan::default(), [&list], arena)?;
            plan = Plan::Unnest { input: input.into(), list, element };
            Ok(value)
        })?;
        Ok::<_, Error>(Selected { plan, outputs: vec![value], names: vec![column.into()] })
    };
    let Selected { plan, outputs, names } = match (name.as_str(), &arguments[..]) {
        ("unnest", [_]) => unnest(values()?.remove(0), alias.map_or(&name, |it| &it.name.value))?,
        ("generate_series" | "range", [_, ..]) if arguments.len() <= 3 => match values()? {
            ends if ends.iter().any(|it| it.reads_any(&|_| true)) => {
                unnest(expr::call(&name, ends)?, &name)?
            }
            ends => {
                let arguments = series_arguments(ends)?;
                let (column, value) = arena.column(arguments[0].data_type);
                Selected {
                    plan: Plan::Series { column, arguments, includes_end: name != "range" },
                    outputs: vec![value],
                    names: vec![name.clone()],
                }
            }
        },
        (
            "read_csv" | "read_csv_auto" | "read_parquet" | "read_json" | "read_json_auto"
            | "read_ndjson" | "read_xlsx",
            [_, options @ ..],
        ) => {
            if let [option, ..] = options {
                return Err(option_refusal(&name, option));
            }
            let path = values()?.remove(0);
            let path = path
                .as_constant()
                .filter(|_| path.is_untyped())
                .ok_or_else(|| Error::query(format!("{name} takes one path in 'quotes'")))?;
            return from::scan(&TableName::Path(path.text().into()), outer);
        }
        ("describe_query", [ast::Expr::Subquery(rows)]) => {
            describe::describe(&query::bind(rows, outer)?, outer.binder)
        }
        ("summarize_query", [ast::Expr::Subquery(rows)]) => {
            describe::summarize(query::bind(rows, outer)?, arena)?
        }
        ("show_tables", []) => {
            let names = outer.binder.catalog.table_names()?;
            set_operation::constant_rows(
                &[names.iter().map(|it| Expr::text(it)).collect()],
                vec!["name".into()],
                arena,
            )
        }
        ("pg_get_keywords" | "pg_available_extensions", [])
            if let Some(table) = SystemTable::named(Schema::Catalog, &name) =>
        {
            return outer.binder.scan_system(table);
        }
        _ if ScalarFunction::named(&name).is_some() || postgres::function(&name).is_some() => {
            let value = ExprBinder::new(&scope, "FROM").call_on(&name, values()?, &arguments)?;
            let plan = scope.pending.borrow().join_subqueries(Plan::default(), [&value], arena)?;
            Selected { plan, outputs: vec![value], names: vec![name.clone()] }.projected(arena)
        }
        _ => {
            return Err(Error::unsupported(format!(
                "the table function {}, with {} arguments,",
                shown(&name),
                arguments.len()
            )));
        }
    };
    let mut relation = Relation::computed(&names, outputs).named(&name);
    relation.names_its_column = names.len() == 1;
    Ok((plan, relation))
}

fn option_refusal(function: &str, option: &impl std::fmt::Display) -> Error {
    let option = shown(option);
    let help = match option.to_ascii_lowercase().starts_with("sheet") {
        true => format!("{} picks a workbook's sheet", bitsift_io::Term::Sheet),
        false => "index the file with the options that it needs".into(),
    };
    Error::unsupported(format!("the option {option} of {function}")).with_help(help)
}

pub(super) fn element_type(list: &Expr) -> Result<DataType> {
    let problem = || {
        Error::query(format!("unnest takes a list, not a {}", list.data_type)).with_help(format!(
            "string_split makes a list of a text, and so does {} in an index",
            bitsift_io::Term::Tags
        ))
    };
    list.data_type.element().ok_or_else(problem)
}

/// The start, the end and the step, as whole numbers or as timestamps and an interval.
fn series_arguments(mut given: Vec<Expr>) -> Result<Vec<Expr>> {
    if given.len() == 1 {
        given.insert(0, Expr::integer(0));
    }
    let is_in_time = given.get(2).is_some_and(|it| it.data_type == DataType::Interval)
        || given.iter().any(|it| it.data_type.is_moment());
    let moment = given
        .iter()
        .map(|it| it.data_type)
        .find(|&it| it == DataType::TimestampTz)
        .unwrap_or(DataType::Timestamp);
    if !is_in_time {
        given.resize(3, Expr::integer(1));
    }
    if given.len() < 3
        || !is_in_time && given.iter().any(|it| !it.is_untyped() && it.data_type.scale() != Some(0))
    {
        return Err(Error::query(
            "a series takes whole numbers, or two dates or timestamps and an interval",
        ));
    }
    let types =
        if is_in_time { [moment, moment, DataType::Interval] } else { [DataType::BigInt; 3] };
    given.into_iter().zip(types).map(|(value, to)| cast(value, to)).collect()
}
