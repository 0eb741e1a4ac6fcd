//! From the syntax of a value to an [`Expr`].

use bitsift_value::spelling::{Moment, Unit};
use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, FunctionArguments,
    Ident, Subscript, TrimWhereField, TypedString, UnaryOperator,
};

use super::scope::{Scope, unwrap_parentheses};
use super::{aggregate, literal, refuse_any, shown};
use crate::expr::arithmetic::{self, Operator};
use crate::expr::time::arithmetic::interval_of;
use crate::expr::{self, Expr, MAX_DEPTH, RowFunction, Uses, cast, lists, logic, text};

#[derive(Clone, Copy)]
pub(super) struct Binder<'a> {
    pub scope: &'a Scope<'a>,
    /// The place, if it is one that takes no aggregates.
    pub without_aggregates: Option<&'static str>,
    /// After grouping, a name is an alias sooner than a column that is none of these keys.
    pub keys: Option<&'a [Expr]>,
    depth: u32,
}

impl<'a> Binder<'a> {
    /// For a `clause` that takes no aggregates.
    pub fn new(scope: &'a Scope<'a>, clause: &'static str) -> Self {
        Binder { without_aggregates: Some(clause), ..Binder::with_aggregates(scope, None) }
    }

    pub fn with_aggregates(scope: &'a Scope<'a>, keys: Option<&'a [Expr]>) -> Self {
        Binder { scope, without_aggregates: None, keys, depth: 0 }
    }

    pub fn bind(self, syntax: &ast::Expr) -> Result<Expr> {
        if self.depth > MAX_DEPTH {
            return Err(expr::too_deep());
        }
        let (inner, syntax) =
            (Binder { depth: self.depth + 1, ..self }, unwrap_parentheses(syntax));
        inner.test(syntax)?.map_or_else(|| inner.value(syntax), Ok)
    }

    pub fn bind_all<'s>(self, list: impl IntoIterator<Item = &'s ast::Expr>) -> Result<Vec<Expr>> {
        list.into_iter().map(|syntax| self.bind(syntax)).collect()
    }

    fn value(self, syntax: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        let call = |name, arguments: &[Option<&Sql>]| {
            expr::call(name, self.bind_all(arguments.iter().flatten().copied())?)
        };
        const PLAIN: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match syntax {
            Sql::Identifier(name) => self.name(name),
            Sql::CompoundIdentifier(parts) if parts.len() == 2 => {
                self.scope.column(Some(&parts[0]), &parts[1])
            }
            Sql::Value(value) => literal::constant(&value.value),
            Sql::TypedString(TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                cast::cast(literal::constant(&value.value)?, literal::data_type(data_type)?)
            }
            Sql::Cast { kind, expr, data_type, format: None } => match kind {
                CastKind::Cast | CastKind::DoubleColon => {
                    cast::cast(self.bind(expr)?, literal::data_type(data_type)?)
                }
                _ => {
                    let value =
                        cast::convert(self.bind(expr)?, literal::data_type(data_type)?, true)?;
                    let Some(range) = literal::narrow_range(data_type) else { return Ok(value) };
                    let within = RowFunction::keyed(format!("within {range:?}"), move |it| {
                        Ok(Some(it[0].key()).filter(|key| range.contains(key)))
                    });
                    within.of(value.data_type, vec![value])
                }
            },
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => arithmetic::negate(self.bind(expr)?),
            Sql::UnaryOp { op: UnaryOperator::Plus, expr } => {
                arithmetic::apply(self.bind(expr)?, Operator::Multiply, Expr::integer(1))
            }
            Sql::BinaryOp { left, op, right } => self.operation(left, op, right),
            Sql::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let case = |operand: Option<Expr>| {
                    let arm = |ast::CaseWhen { condition, result }: &ast::CaseWhen| {
                        let condition = match &operand {
                            Some(operand) => {
                                logic::among(operand.clone(), vec![self.bind(condition)?])?
                            }
                            None => self.condition(condition)?,
                        };
                        Ok((condition, self.bind(result)?))
                    };
                    let otherwise = else_result
                        .as_ref()
                        .map_or(Ok(Expr::null(DataType::Text)), |it| self.bind(it))?;
                    logic::case(conditions.iter().map(arm).collect::<Result<_>>()?, otherwise)
                };
                match operand {
                    Some(operand) => self.bind(operand)?.share(|operand| case(Some(operand))),
                    None => case(None),
                }
            }
            Sql::Function(function) => self.function(function),
            Sql::Extract { field, syntax: _, expr } => {
                let part = field.to_string();
                expr::call("date_part", vec![Expr::text(part.trim_matches('\'')), self.bind(expr)?])
            }
            Sql::Ceil { expr, field } if *field == PLAIN => call("ceil", &[Some(expr)]),
            Sql::Floor { expr, field } if *field == PLAIN => call("floor", &[Some(expr)]),
            Sql::Position { expr, r#in } => call("strpos", &[Some(r#in), Some(expr)]),
            Sql::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let from =
                    substring_from.as_ref().map_or(Ok(Expr::integer(1)), |it| self.bind(it))?;
                let arguments =
                    [vec![self.bind(expr)?, from], self.bind_all(substring_for.as_deref())?];
                expr::call("substring", arguments.concat())
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                expr::call(name, self.bind_all([&**expr].into_iter().chain(characters))?)
            }
            Sql::Array(ast::Array { elem, named: _ }) => lists::list_of(self.bind_all(elem)?),
            Sql::CompoundFieldAccess { root, access_chain }
                if let [AccessExpr::Subscript(Subscript::Index { index })] = &access_chain[..] =>
            {
                call("list_extract", &[Some(root), Some(index)])
            }
            Sql::Interval(interval) => self.interval(interval),
            Sql::Subquery(_) | Sql::Exists { .. } => Err(Error::unsupported("a subquery")),
            _ => Err(Error::unsupported(format!("the expression {}", shown(syntax)))),
        }
    }

    fn name(self, name: &Ident) -> Result<Expr> {
        let column = self.scope.find_column(&name.value).map(|column| self.scope.expr(column));
        let is_usable = |column: &Expr| self.keys.is_none_or(|keys| keys.contains(column));
        match (column, self.scope.alias(name), self.without_aggregates) {
            (Some(column), alias, _) if alias.is_none() || is_usable(&column) => Ok(column),
            (_, Some(alias), Some(place)) if alias.uses == Uses::Aggregates => {
                Err(aggregate::misplaced(name, place))
            }
            (_, Some(alias), _) => self.scope.expand(alias),
            _ => match name.value.to_lowercase().as_str() {
                clock @ ("current_date" | "current_timestamp") => expr::call(clock, Vec::new()),
                _ => self.scope.column(None, name),
            },
        }
    }

    fn operation(
        self,
        left: &ast::Expr,
        symbol: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr> {
        let operator = match symbol {
            BinaryOperator::Plus => Operator::Add,
            BinaryOperator::Minus => Operator::Subtract,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::DuckIntegerDivide => Operator::Quotient,
            BinaryOperator::Modulo => Operator::Remainder,
            BinaryOperator::StringConcat => {
                return text::concatenate(self.bind_all([left, right])?, true);
            }
            _ => return Err(Error::unsupported(format!("the operator {symbol}"))),
        };
        arithmetic::apply(self.bind(left)?, operator, self.bind(right)?)
    }

    fn interval(self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        // TPC-H writes `INTERVAL '90' DAY (3)`, where 3 only limits the digits.
        let _ = leading_precision;
        refuse_any([(
            last_field.is_some() || fractional_seconds_precision.is_some(),
            "INTERVAL with TO",
        )])?;
        let value = self.bind(value)?;
        let problem = || {
            Error::query(format!(
                "{} is no interval; write INTERVAL 3 DAY or INTERVAL '1 year 2 days'",
                shown(interval)
            ))
        };
        match leading_field {
            Some(unit) => interval_of(value, Unit::named(&unit.to_string()).ok_or_else(problem)?),
            None if value.is_untyped() => {
                cast::cast(value, DataType::Interval).map_err(|_| problem())
            }
            None => Err(problem()),
        }
    }

    fn function(self, function: &ast::Function) -> Result<Expr> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        let name = name.to_string().to_ascii_lowercase();
        let (distinct, arguments, clauses) = match args {
            FunctionArguments::None => (false, &[][..], &[][..]),
            FunctionArguments::Subquery(_) => return Err(Error::unsupported("a subquery")),
            FunctionArguments::List(ast::FunctionArgumentList {
                duplicate_treatment,
                args,
                clauses,
            }) => (
                *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
                &args[..],
                &clauses[..],
            ),
        };
        refuse_any([
            (over.is_some(), "a window function (OVER)"),
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (
                !clauses.is_empty() || *parameters != FunctionArguments::None,
                "a clause inside a call",
            ),
        ])?;
        let argument = |argument| match argument {
            &ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(ref expr)) => Some(Ok(expr)),
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Wildcard)
                if name == "count" && arguments.len() == 1 =>
            {
                None
            }
            other => {
                Some(Err(Error::unsupported(format!("the argument {} of {name}", shown(other)))))
            }
        };
        let arguments = arguments.iter().filter_map(argument).collect::<Result<Vec<_>>>()?;
        let call = aggregate::Call {
            name: &name,
            arguments,
            distinct,
            within_group,
            filter: filter.as_deref(),
        };
        if let Some(aggregate) = aggregate::bind(self, &call)? {
            return Ok(aggregate);
        } else if name == "unnest" {
            return Err(Error::query(format!(
                "unnest goes in FROM, as in {}",
                super::from::HOW_TO_UNNEST
            )));
        }
        let scalar = expr::call(&name, self.bind_all(call.arguments)?)?;
        if distinct || filter.is_some() || !within_group.is_empty() {
            return Err(Error::query(format!(
                "{name} is no aggregate, so it takes no DISTINCT, FILTER or WITHIN GROUP"
            )));
        }
        Ok(scalar)
    }
}

/// `2025-03-04` without quotes is a subtraction, which nobody means.
pub(super) fn refuse_bare_date(syntax: &ast::Expr) -> Result<()> {
    if let ast::Expr::BinaryOp { left, op: BinaryOperator::Minus | BinaryOperator::Divide, right } =
        syntax
        && let ast::Expr::BinaryOp { left: first, .. } = &**left
        && literal::count(first).and(literal::count(right)).is_some()
        && let written = shown(syntax).replace(' ', "")
        && Moment::parse(written.as_bytes()).is_some_and(|moment| !moment.short_year)
    {
        return Err(Error::query(format!("a date goes in quotes, as in '{written}'")));
    }
    Ok(())
}
