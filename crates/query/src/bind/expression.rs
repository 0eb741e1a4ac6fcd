//! From the syntax of a value to an [`Expr`].

use bitsift_value::spelling::{Moment, Unit};
use bitsift_value::{DataType, Error, Fault, Result};
use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Ident, TrimWhereField,
    TypedString, UnaryOperator,
};

use super::scope::Scope;
use super::{arrays, literal, refuse_any, shown};
use crate::expr::arithmetic::{self, Operator};
use crate::expr::time::arithmetic::interval_of;
use crate::expr::{self, Expr, MAX_DEPTH, RowFunction, cast, lists, logic, text};
use crate::postgres::is_keyword_function;
use crate::sql::{locate, unwrap_parentheses};

/// Binds the expressions of one clause.
#[derive(Clone, Copy)]
pub(super) struct ExprBinder<'a> {
    pub scope: &'a Scope<'a>,
    /// The place, if it is one that takes no aggregates; and the same for window functions.
    pub no_aggregates_in: Option<&'static str>,
    pub no_windows_in: Option<&'static str>,
    /// A further `FILTER` for every aggregate.
    pub only_where: Option<&'a Expr>,
    /// After grouping, a name is an alias sooner than a column that is none of these keys.
    keys: Option<&'a [Expr]>,
    depth: u32,
}

pub(super) fn misplaced(what: &impl std::fmt::Display, place: &str) -> Error {
    let error = Error::query(format!(
        "{} is computed from several rows, so it cannot be in {place}",
        shown(what)
    ))
    .because(Fault::Grouping);
    if place == "WHERE" {
        error.with_help("HAVING filters aggregates, and QUALIFY window functions")
    } else {
        error
    }
}

impl<'a> ExprBinder<'a> {
    /// For a `clause` that takes neither aggregates nor window functions.
    pub fn new(scope: &'a Scope<'a>, clause: &'static str) -> Self {
        ExprBinder::after_groups(scope, None).on_rows(clause)
    }

    pub fn after_groups(scope: &'a Scope<'a>, keys: Option<&'a [Expr]>) -> Self {
        ExprBinder {
            scope,
            no_aggregates_in: None,
            no_windows_in: None,
            only_where: None,
            keys,
            depth: 0,
        }
    }

    /// The same for a `place` that sees single rows.
    pub fn on_rows(self, place: &'static str) -> Self {
        ExprBinder { no_aggregates_in: Some(place), keys: None, ..self.without_windows(place) }
    }

    pub fn without_windows(self, place: &'static str) -> Self {
        ExprBinder { no_windows_in: Some(place), ..self }
    }

    pub fn only_where(self, condition: &'a Expr) -> Self {
        ExprBinder { only_where: Some(condition), ..self }
    }

    pub fn bind(self, syntax: &ast::Expr) -> Result<Expr> {
        if self.depth > MAX_DEPTH {
            return Err(expr::too_deep());
        }
        let (inner, syntax) =
            (ExprBinder { depth: self.depth + 1, ..self }, unwrap_parentheses(syntax));
        let bind = || inner.test(syntax)?.map_or_else(|| inner.value(syntax), Ok);
        let is_described = self.scope.binder.placeholders.are_samples();
        crate::stack::deeper(|| if is_described { inner.inferring(syntax, bind) } else { bind() })
    }

    pub fn bind_all<'s>(self, list: impl IntoIterator<Item = &'s ast::Expr>) -> Result<Vec<Expr>> {
        list.into_iter().map(|syntax| self.bind(syntax)).collect()
    }

    fn constant(self, ast::ValueWithSpan { value, span }: &ast::ValueWithSpan) -> Result<Expr> {
        match value {
            ast::Value::Placeholder(written) => {
                self.scope.binder.placeholders.constant(written).map_err(|it| locate(it, *span))
            }
            _ => literal::constant(value),
        }
    }

    fn value(self, syntax: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        let call = |name, arguments: &[Option<&Sql>]| {
            expr::call(name, self.bind_all(arguments.iter().flatten().copied())?)
        };
        const PLAIN: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match syntax {
            Sql::Identifier(name) => self.name(name),
            Sql::CompoundIdentifier(parts) => self.dotted(&Vec::from_iter(parts)),
            Sql::Value(value) => self.constant(value),
            Sql::TypedString(TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                cast::cast(self.constant(value)?, literal::data_type(data_type)?)
            }
            Sql::Cast { kind, expr, data_type, format: None } => {
                self.cast(expr, data_type, !matches!(kind, CastKind::Cast | CastKind::DoubleColon))
            }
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
            Sql::CompoundFieldAccess { root, access_chain } => self.accessed(root, access_chain),
            Sql::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => call("~", &[Some(expr)]),
            Sql::AtTimeZone { timestamp, time_zone } => {
                call("timezone", &[Some(time_zone), Some(timestamp)])
            }
            Sql::Interval(interval) => self.interval(interval),
            Sql::Subquery(query) => self.scalar_subquery(query),
            _ => Err(Error::unsupported(format!("the expression {}", shown(syntax)))),
        }
    }

    fn cast(self, written: &ast::Expr, to: &ast::DataType, lenient: bool) -> Result<Expr> {
        let value = self.bind(written)?;
        if let Some(cast) = self.scope.binder.cast_oid(written, to, &value, lenient)? {
            return Ok(cast);
        } else if !lenient {
            return cast::cast(value, literal::data_type(to)?);
        }
        let value = cast::convert(value, literal::data_type(to)?, true)?;
        let Some(range) = literal::narrow_range(to) else { return Ok(value) };
        let within = RowFunction::keyed(format!("within {range:?}"), move |it| {
            Ok(Some(it[0].key()).filter(|key| range.contains(key)))
        });
        within.of(value.data_type, vec![value])
    }

    pub(super) fn name(self, name: &Ident) -> Result<Expr> {
        let is_usable = |column: &Expr| self.keys.is_none_or(|keys| keys.contains(column));
        match (self.scope.own_column(&name.value), self.scope.alias(name)) {
            (Ok(Some((column, _))), alias) if alias.is_none() || is_usable(&column) => Ok(column),
            (Err(ambiguous), alias) if alias.is_none() || self.keys.is_none() => {
                Err(locate(ambiguous, name.span))
            }
            (_, Some(alias)) => {
                let pending = self.scope.pending.borrow();
                let place = self.no_aggregates_in.filter(|place| pending.is_late_for(place, alias));
                let place = place.or(self
                    .no_windows_in
                    .filter(|_| alias.reads_any(&|id| pending.is_window(id))));
                place.map_or_else(
                    || self.scope.expand(alias),
                    |place| Err(locate(misplaced(name, place), name.span)),
                )
            }
            _ => {
                self.scope.column(None, name).map(|(column, _)| column).or_else(
                    |unknown| match name.value.to_lowercase().as_str() {
                        clock @ ("current_date" | "current_timestamp") => {
                            expr::call(clock, Vec::new())
                        }
                        word if name.quote_style.is_none() && is_keyword_function(word) => {
                            self.call_on(word, Vec::new(), &[])
                        }
                        "default" if name.quote_style.is_none() => {
                            Err(Error::unsupported("DEFAULT").with_help("write NULL"))
                        }
                        _ => Err(unknown),
                    },
                )
            }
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
                let parts = self.bind_all([left, right])?;
                if parts
                    .iter()
                    .zip([left, right])
                    .any(|(it, written)| self.is_array(it, Some(written)))
                {
                    return Err(arrays::refusal("||"));
                }
                return text::concatenate(parts, true);
            }
            BinaryOperator::Arrow => {
                return expr::call("json_extract", self.bind_all([left, right])?);
            }
            BinaryOperator::LongArrow => {
                return self
                    .extracted(expr::call("json_extract_string", self.bind_all([left, right])?)?);
            }
            BinaryOperator::BitwiseXor => return expr::call("pow", self.bind_all([left, right])?),
            BinaryOperator::BitwiseAnd | BinaryOperator::BitwiseOr => {
                return expr::call(&symbol.to_string(), self.bind_all([left, right])?);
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
