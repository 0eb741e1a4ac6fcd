//! From the syntax of a condition to an [`Expr`].

use bitsift_value::{Error, Result};
use sqlparser::ast::{self, BinaryOperator, InTarget, UnaryOperator};

use super::expression::{Binder, refuse_bare_date};
use super::scope::unwrap_parentheses;
use super::{key_file, refuse_any, shown};
use crate::expr::logic::{self, negated_if};
use crate::expr::{self, Comparison, Expr, like};

/// Says which part of the statement a fault of types is in.
fn about<T>(syntax: &ast::Expr, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.in_context(shown(syntax)))
}

impl Binder<'_> {
    pub fn condition(self, syntax: &ast::Expr) -> Result<Expr> {
        about(syntax, logic::condition(self.bind(syntax)?))
    }

    /// `None` if `syntax` is no test.
    pub(super) fn test(self, syntax: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr as Sql;
        let is = |subject: &Sql, truth: bool, negated: bool| {
            negated_if(negated, logic::is_same(self.condition(subject)?, Expr::boolean(truth))?)
        };
        let test = match syntax {
            Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let parts =
                    operands(syntax, op).map(|part| self.condition(part)).collect::<Result<_>>()?;
                if *op == BinaryOperator::And { logic::all(parts) } else { logic::any(parts) }
            }
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => {
                negated_if(true, self.condition(expr)?)
            }
            Sql::BinaryOp { left, op, right } if let Some(comparison) = comparison(op) => about(
                syntax,
                logic::compare(self.compared(left)?, comparison, self.compared(right)?),
            ),
            Sql::BinaryOp {
                left,
                op: op @ (BinaryOperator::PGRegexMatch | BinaryOperator::PGRegexNotMatch),
                right,
            } => {
                let matches = expr::call("regexp_matches", self.bind_all([&**left, right])?)?;
                negated_if(*op == BinaryOperator::PGRegexNotMatch, matches)
            }
            Sql::Between { expr, negated, low, high } => {
                let is_between = self.bind(expr)?.share(|subject| {
                    let end = |comparison, end| {
                        about(
                            syntax,
                            logic::compare(subject.clone(), comparison, self.compared(end)?),
                        )
                    };
                    logic::all(vec![end(Comparison::AtLeast, low)?, end(Comparison::AtMost, high)?])
                });
                negated_if(*negated, is_between?)
            }
            Sql::In { expr, target, negated, global } => {
                refuse_any([(*global, "GLOBAL IN")])?;
                negated_if(*negated, self.among(expr, target)?)
            }
            Sql::IsNull(expr) => logic::is_null(self.bind(expr)?),
            Sql::IsNotNull(expr) => negated_if(true, logic::is_null(self.bind(expr)?)?),
            Sql::IsUnknown(expr) => logic::is_null(self.condition(expr)?),
            Sql::IsNotUnknown(expr) => negated_if(true, logic::is_null(self.condition(expr)?)?),
            Sql::IsTrue(expr) => is(expr, true, false),
            Sql::IsNotTrue(expr) => is(expr, true, true),
            Sql::IsFalse(expr) => is(expr, false, false),
            Sql::IsNotFalse(expr) => is(expr, false, true),
            Sql::IsNotDistinctFrom(left, right) | Sql::IsDistinctFrom(left, right) => {
                let is_same =
                    about(syntax, logic::is_same(self.compared(left)?, self.compared(right)?))?;
                negated_if(matches!(syntax, Sql::IsDistinctFrom(..)), is_same)
            }
            Sql::Like { negated, any, expr, pattern, escape_char }
            | Sql::ILike { negated, any, expr, pattern, escape_char } => {
                refuse_any([(*any, "LIKE ANY")])?;
                let arguments =
                    self.bind_all([&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
                negated_if(
                    *negated,
                    about(syntax, like(arguments, matches!(syntax, Sql::ILike { .. })))?,
                )
            }
            _ => return Ok(None),
        };
        test.map(Some)
    }

    /// A side of a comparison.
    fn compared(self, syntax: &ast::Expr) -> Result<Expr> {
        refuse_bare_date(syntax)?;
        self.bind(syntax)
    }

    fn among(self, syntax: &ast::Expr, target: &InTarget) -> Result<Expr> {
        let subject = self.bind(syntax)?;
        match target {
            InTarget::List(items) => {
                let items = items.iter().map(|item| self.compared(item)).collect::<Result<_>>()?;
                about(syntax, logic::among(subject, items))
            }
            InTarget::Subquery(query) => key_file::among(self.scope, subject, query),
            _ => Err(Error::unsupported("IN with a table")),
        }
    }
}

/// The operands of a chain of one operator, left to right and without recursion.
fn operands<'a>(
    chain: &'a ast::Expr,
    operator: &'a BinaryOperator,
) -> impl Iterator<Item = &'a ast::Expr> {
    let mut pending = vec![chain];
    std::iter::from_fn(move || {
        loop {
            match unwrap_parentheses(pending.pop()?) {
                ast::Expr::BinaryOp { left, op, right } if op == operator => {
                    pending.extend([&**right, &**left])
                }
                operand => return Some(operand),
            }
        }
    })
}

fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::AtMost,
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::Unequal,
        BinaryOperator::GtEq => Comparison::AtLeast,
        BinaryOperator::Gt => Comparison::Greater,
        _ => return None,
    })
}
