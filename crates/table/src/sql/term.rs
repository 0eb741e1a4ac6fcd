//! What `SELECT`, `GROUP BY` and `ORDER BY` list: columns and aggregates.

use sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments,
};

use super::literal::Literal;
use super::scope::{Scope, unsupported, unwrap_parentheses};
use super::{refuse_any, shown};
use crate::plan::{Aggregate, Function, Source};
use crate::{DataType, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Term {
    Column(Source),
    Aggregate(Aggregate),
}

impl Term {
    /// Also returns the name that DuckDB gives it in a result.
    pub fn bind(scope: &Scope, expr: &Expr) -> Result<(Term, String)> {
        if let Some(source) = scope.column(expr)? {
            return Ok((Term::Column(source), scope.name(source).to_owned()));
        }
        match unwrap_parentheses(expr) {
            Expr::Function(call) => {
                aggregate(scope, call, expr).map(|(it, name)| (Term::Aggregate(it), name))
            }
            other => Err(unsupported(other)),
        }
    }

    pub fn column(self) -> Option<Source> {
        match self {
            Term::Column(source) => Some(source),
            Term::Aggregate(_) => None,
        }
    }
}

fn aggregate(scope: &Scope, call: &ast::Function, whole: &Expr) -> Result<(Aggregate, String)> {
    let ast::Function {
        name,
        uses_odbc_syntax: _,
        parameters,
        args,
        within_group,
        filter,
        null_treatment,
        over,
    } = call;
    let name = name.to_string().to_ascii_lowercase();
    let function = match name.as_str() {
        _ if over.is_some() => return Err(unsupported(whole)),
        "count" => Function::Count,
        "sum" => Function::Sum,
        "avg" | "mean" => Function::Avg,
        "min" => Function::Min,
        "max" => Function::Max,
        _ => return Err(unsupported(whole)),
    };
    let FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses }) = args
    else {
        return Err(Error::Unsupported("a subquery".into()));
    };
    let distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct);
    refuse_any([
        (filter.is_some(), "FILTER"),
        (!within_group.is_empty(), "WITHIN GROUP"),
        (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        (
            !clauses.is_empty() || *parameters != FunctionArguments::None,
            "a clause inside an aggregate",
        ),
        (distinct && matches!(function, Function::Sum | Function::Avg), "DISTINCT in sum or avg"),
    ])?;

    let counts_rows = function == Function::Count && !distinct;
    let argument = match args.as_slice() {
        [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if counts_rows => {
            return Ok((Aggregate::COUNT_ROWS, "count_star()".into()));
        }
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] => unwrap_parentheses(argument),
        _ => {
            return Err(Error::Query(format!(
                "{} must have one column as its argument",
                shown(whole)
            )));
        }
    };
    let written = match argument {
        Expr::Identifier(name)
            if name.value.chars().all(|it| it.is_alphanumeric() || it == '_') =>
        {
            name.value.clone()
        }
        other => other.to_string(),
    };
    let label = format!("{name}({}{written})", if distinct { "DISTINCT " } else { "" });
    let Some(source) = scope.column(argument)? else {
        let is_constant = Literal::parse(argument)?.is_some_and(|it| !matches!(it, Literal::Null));
        return if counts_rows && is_constant {
            Ok((Aggregate::COUNT_ROWS, label))
        } else {
            Err(unsupported(argument))
        };
    };
    let can_add = source.data_type.is_number()
        || function == Function::Sum && source.data_type == DataType::Boolean;
    if matches!(function, Function::Sum | Function::Avg) && !can_add {
        let (column, data_type) = (shown(argument), source.data_type);
        return Err(Error::Query(format!("{name} needs numbers, and {column} is {data_type}")));
    }
    let function =
        if distinct && function == Function::Count { Function::CountDistinct } else { function };
    Ok((Aggregate { function, argument: Some(source) }, label))
}
