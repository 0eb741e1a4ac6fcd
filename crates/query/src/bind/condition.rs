//! From the syntax of a condition to an [`Expr`].

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{self, BinaryOperator, InTarget, UnaryOperator};

use super::addresses::containment;
use super::expression::{ExprBinder, refuse_bare_date};
use super::row::{self, as_row};
use super::{refuse_any, shown};
use crate::expr::logic::{self, negated_if};
use crate::expr::{self, Comparison, Expr, like};
use crate::sql::unwrap_parentheses;

/// Says which part of the statement a fault of types is in.
fn about<T>(syntax: &ast::Expr, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.in_context(shown(syntax)))
}

impl ExprBinder<'_> {
    pub fn condition(self, syntax: &ast::Expr) -> Result<Expr> {
        self.scope.binder.placeholders.expect(syntax, DataType::Boolean);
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
            Sql::BinaryOp { left, op, right }
                if let Some(comparison) = comparison(op)
                    && as_row(left).is_some() =>
            {
                about(syntax, row::compare(&self.row(left)?, comparison, &self.row(right)?))
            }
            Sql::IsNotDistinctFrom(left, right) | Sql::IsDistinctFrom(left, right)
                if as_row(left).is_some() =>
            {
                let is_same = about(
                    syntax,
                    row::compare(&self.row(left)?, Comparison::Equal, &self.row(right)?),
                )?;
                negated_if(matches!(syntax, Sql::IsDistinctFrom(..)), is_same)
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
            Sql::BinaryOp {
                left,
                op: op @ (BinaryOperator::PGRegexIMatch | BinaryOperator::PGRegexNotIMatch),
                right,
            } => {
                let arguments = vec![self.bind(left)?, self.bind(right)?, Expr::text("i")];
                let matches = expr::call("regexp_matches", arguments)?;
                negated_if(*op == BinaryOperator::PGRegexNotIMatch, matches)
            }
            Sql::BinaryOp { left, op, right } if let Some(test) = containment(op) => {
                self.contained(left, op, test, right)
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
            Sql::Exists { subquery, negated } => negated_if(*negated, self.exists(subquery)?),
            Sql::AnyOp { left, compare_op, right, is_some: _ } => {
                self.quantified(left, compare_op, right, false)
            }
            Sql::AllOp { left, compare_op, right } => {
                self.quantified(left, compare_op, right, true)
            }
            Sql::SimilarTo { negated, expr, pattern, escape_char: None } => negated_if(
                *negated,
                expr::call("regexp_full_match", self.bind_all([&**expr, pattern])?)?,
            ),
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
        match target {
            InTarget::Subquery(query) => self.among_query(syntax, query),
            InTarget::List(items)
                if let [only] = &items[..]
                    && let ast::Expr::Subquery(query) = unwrap_parentheses(only) =>
            {
                self.among_query(syntax, query)
            }
            InTarget::Unnest(list) => about(syntax, self.in_list(syntax, list)),
            InTarget::List(items) if as_row(syntax).is_some() => {
                let subject = self.row(syntax)?;
                logic::any(
                    items
                        .iter()
                        .map(|it| {
                            about(it, row::compare(&subject, Comparison::Equal, &self.row(it)?))
                        })
                        .collect::<Result<_>>()?,
                )
            }
            InTarget::List(items) => {
                let items: Vec<_> =
                    items.iter().map(|item| self.compared(item)).collect::<Result<_>>()?;
                self.tell_of_networks(&items);
                let subject = self.bind(syntax)?;
                let is_list = |it: &Expr| it.data_type.element().is_some();
                let is_slip = matches!(&items[..], [only] if is_list(only) && !is_list(&subject));
                about(syntax, logic::among(subject, items)).map_err(|error| match is_slip {
                    true => {
                        error.with_help("a list stands after IN with no brackets, as in x IN ?")
                    }
                    false => error,
                })
            }
            _ => Err(Error::unsupported("IN with a table")),
        }
    }

    fn among_query(self, syntax: &ast::Expr, query: &ast::Query) -> Result<Expr> {
        let (subjects, name) = match unwrap_parentheses(syntax) {
            ast::Expr::Tuple(subjects) => (self.bind_all(subjects)?, None),
            ast::Expr::Identifier(name) => (self.bind_all([syntax])?, Some(name)),
            ast::Expr::CompoundIdentifier(parts) => (self.bind_all([syntax])?, parts.last()),
            _ => (self.bind_all([syntax])?, None),
        };
        self.among_rows(subjects, name.map(|it| it.value.as_str()), query)
    }

    /// A comparison with `ANY`, or with `ALL`, which holds unless its opposite does for any.
    fn quantified(
        self,
        subject: &ast::Expr,
        operator: &BinaryOperator,
        values: &ast::Expr,
        is_all: bool,
    ) -> Result<Expr> {
        let wanted = comparison(operator)
            .ok_or_else(|| Error::unsupported(format!("{operator} before ANY or ALL")))?;
        let wanted = if is_all { wanted.opposite() } else { wanted };
        let any = match unwrap_parentheses(values) {
            ast::Expr::Subquery(query) if wanted == Comparison::Equal => {
                self.among_query(subject, query)?
            }
            ast::Expr::Subquery(query) => self.against_any(self.bind(subject)?, wanted, query)?,
            ast::Expr::Array(list) => self.bind(subject)?.share(|subject| {
                logic::any(
                    list.elem
                        .iter()
                        .map(|it| logic::compare(subject.clone(), wanted, self.compared(it)?))
                        .collect::<Result<_>>()?,
                )
            })?,
            written => {
                let (subject, list) = (self.bind(subject)?, self.bind(written)?);
                match self.unrounded_items(written, &list)? {
                    Some(items) if wanted == Comparison::Equal => logic::among(subject, items)?,
                    _ => self.against_elements(subject, wanted, list)?,
                }
            }
        };
        negated_if(is_all, any)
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
