//! `WHERE`. Each function returns the rows for which an expression has a `wanted` truth value,
//! which is how NOT reaches the leaves and why NULL, being neither value, is never among them.

use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator};

use super::literal::Literal;
use super::scope::{Scope, unsupported, unwrap_parentheses};
use super::{MAX_NESTING, refuse_any, shown, too_deep};
use crate::data::Datum;
use crate::plan::{Comparison, Pattern, Predicate, Ranges, Spot};
use crate::{DataType, Error, Result};

pub(super) fn bind(scope: &Scope, condition: &Expr) -> Result<Predicate> {
    Binder { scope, depth: 0 }.rows_where(condition, true)
}

#[derive(Clone, Copy)]
struct Binder<'a> {
    scope: &'a Scope<'a>,
    depth: usize,
}

/// The left side of a test.
struct Subject<'a> {
    expr: &'a Expr,
    data_type: DataType,
    /// A column, or a constant as in `1 = 1`.
    column: std::result::Result<usize, Datum>,
}

impl Binder<'_> {
    fn rows_where(self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        if self.depth > MAX_NESTING {
            return Err(too_deep());
        }
        let inner = Binder { depth: self.depth + 1, ..self };
        match unwrap_parentheses(expr) {
            chain @ Expr::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or), ..
            } => {
                let parts = operands(chain, op).map(|part| inner.rows_where(part, wanted));
                Ok(Predicate::combine(
                    (*op == BinaryOperator::And) == wanted,
                    parts.collect::<Result<_>>()?,
                ))
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => inner.rows_where(expr, !wanted),
            test => self.test(test, wanted),
        }
    }

    fn test(self, test: &Expr, wanted: bool) -> Result<Predicate> {
        match test {
            Expr::BinaryOp { left, op, right } => {
                let comparison = comparison(op).ok_or_else(|| unsupported(test))?;
                self.compare(left, comparison, right, wanted)
            }
            Expr::Between { expr, negated, low, high } => {
                let inside = wanted != *negated;
                let low = self.compare(expr, Comparison::AtLeast, low, inside)?;
                Ok(Predicate::combine(
                    inside,
                    vec![low, self.compare(expr, Comparison::AtMost, high, inside)?],
                ))
            }
            Expr::In { expr, target, negated, global } => {
                let InTarget::List(items) = target else {
                    return Err(Error::Unsupported("IN with a subquery or table".into()));
                };
                refuse_any([(*global, "GLOBAL IN")])?;
                self.among(expr, items, wanted != *negated)
            }
            Expr::IsNull(expr) => Ok(self.subject(expr)?.null(wanted)),
            Expr::IsNotNull(expr) => Ok(self.subject(expr)?.null(!wanted)),
            Expr::IsTrue(expr) => self.subject(expr)?.is(Literal::Boolean(true), test, wanted),
            Expr::IsNotTrue(expr) => self.subject(expr)?.is(Literal::Boolean(true), test, !wanted),
            Expr::IsFalse(expr) => self.subject(expr)?.is(Literal::Boolean(false), test, wanted),
            Expr::IsNotFalse(expr) => {
                self.subject(expr)?.is(Literal::Boolean(false), test, !wanted)
            }
            Expr::IsNotDistinctFrom(expr, other) => {
                self.subject(expr)?.is(self.literal(other)?, other, wanted)
            }
            Expr::IsDistinctFrom(expr, other) => {
                self.subject(expr)?.is(self.literal(other)?, other, !wanted)
            }
            Expr::Like { negated, any, expr, pattern, escape_char }
            | Expr::ILike { negated, any, expr, pattern, escape_char } => {
                refuse_any([(*any, "LIKE ANY")])?;
                let ignore_case = matches!(test, Expr::ILike { .. });
                self.like(expr, pattern, escape_char.as_deref(), ignore_case, wanted != *negated)
            }
            bare => {
                let subject = self.subject(bare)?;
                if subject.column == Err(Datum::Null) {
                    return Ok(Predicate::Constant(false));
                }
                let zero = Literal::Text("0")
                    .spot(subject.data_type)
                    .filter(|_| subject.data_type != DataType::Text);
                let zero = zero.ok_or_else(|| {
                    subject.mismatch("is no condition; compare it with something")
                })?;
                Ok(subject.within(Ranges::compared(Comparison::Unequal, zero), wanted))
            }
        }
    }

    fn subject(self, expr: &Expr) -> Result<Subject<'_>> {
        if let Some(source) = self.scope.column(expr)? {
            return Ok(Subject { expr, data_type: source.data_type, column: Ok(source.column) });
        }
        let (value, data_type) = self.literal(expr)?.value();
        Ok(Subject { expr, data_type, column: Err(value) })
    }

    fn literal(self, expr: &Expr) -> Result<Literal<'_>> {
        match Literal::parse(expr)? {
            Some(literal) => Ok(literal),
            None if self.scope.column(expr)?.is_some() => Err(Error::Unsupported(format!(
                "comparing one column with another, here {},",
                shown(expr)
            ))),
            None => Err(unsupported(expr)),
        }
    }

    fn compare(
        self,
        left: &Expr,
        comparison: Comparison,
        right: &Expr,
        wanted: bool,
    ) -> Result<Predicate> {
        if Literal::parse(left)?.is_some() && Literal::parse(right)?.is_none() {
            return self.compare(right, comparison.mirrored(), left, wanted);
        }
        let subject = self.subject(left)?;
        Ok(match subject.spot(self.literal(right)?, right)? {
            Some(spot) => subject.within(Ranges::compared(comparison, spot), wanted),
            None => Predicate::Constant(false),
        })
    }

    fn among(self, expr: &Expr, items: &[Expr], wanted: bool) -> Result<Predicate> {
        let subject = self.subject(expr)?;
        let spots = items.iter().map(|item| subject.spot(self.literal(item)?, item));
        let spots = spots.collect::<Result<Vec<Option<Spot>>>>()?;
        // No value is known to differ from NULL.
        if !wanted && spots.iter().any(Option::is_none) {
            return Ok(Predicate::Constant(false));
        }
        let values =
            spots.into_iter().flatten().map(|spot| Ranges::compared(Comparison::Equal, spot));
        Ok(subject.within(Ranges::union(values), wanted))
    }

    fn like(
        self,
        expr: &Expr,
        pattern: &Expr,
        escape: Option<&Expr>,
        ignore_case: bool,
        wanted: bool,
    ) -> Result<Predicate> {
        let subject = self.subject(expr)?;
        if subject.data_type != DataType::Text {
            return Err(subject.mismatch("LIKE needs text"));
        }
        let escape = escape.map_or(Ok(Literal::Text("")), |escape| self.literal(escape))?;
        let Pattern { candidates, test } = match (self.literal(pattern)?, escape) {
            (Literal::Null, _) | (_, Literal::Null) => return Ok(Predicate::Constant(false)),
            (Literal::Text(pattern), Literal::Text(escape)) if escape.chars().count() <= 1 => {
                Pattern::new(pattern, escape.chars().next(), ignore_case)?
            }
            (Literal::Text(_), _) => return Err(Error::Query("ESCAPE takes one character".into())),
            _ => {
                return Err(Error::Query(format!(
                    "the LIKE pattern {} must be in 'quotes'",
                    shown(pattern)
                )));
            }
        };
        Ok(match (test, &subject.column) {
            (None, _) => subject.within(candidates, wanted),
            (Some(test), &Ok(column)) => {
                Predicate::Like { column, candidates, test, negated: !wanted }
            }
            (Some(test), Err(value)) => Predicate::Constant(
                matches!(value, Datum::Text(text) if test.is_match(text) == wanted),
            ),
        })
    }
}

impl Subject<'_> {
    /// `None` if either side is NULL.
    fn spot(&self, literal: Literal, written: &Expr) -> Result<Option<Spot>> {
        if matches!(literal, Literal::Null) || self.column == Err(Datum::Null) {
            return Ok(None);
        }
        literal.spot(self.data_type).map(Some).ok_or_else(|| {
            let remedy = match self.data_type {
                DataType::Text => "; put the value in 'quotes', or index the column with --type",
                DataType::Date | DataType::Timestamp | DataType::TimestampTz => {
                    "; write it as '2025-03-04' or '2025-03-04 15:06:00'"
                }
                _ => "",
            };
            self.mismatch(&format!("cannot be compared with {}{remedy}", shown(written)))
        })
    }

    fn mismatch(&self, problem: &str) -> Error {
        Error::Query(format!("{} is {}, and {problem}", shown(self.expr), self.data_type))
    }

    fn within(&self, values: Ranges, wanted: bool) -> Predicate {
        let values = values.inverted_if(!wanted);
        match &self.column {
            &Ok(column) => Predicate::In { column, values },
            Err(value) => {
                Predicate::Constant(*value != Datum::Null && values.contains(value.cell()))
            }
        }
    }

    fn null(&self, wanted: bool) -> Predicate {
        match &self.column {
            &Ok(column) if wanted => Predicate::Null { column },
            &Ok(column) => Predicate::not_null(column),
            Err(value) => Predicate::Constant((*value == Datum::Null) == wanted),
        }
    }

    /// `IS NOT DISTINCT FROM`, which is never NULL.
    fn is(&self, literal: Literal, written: &Expr, wanted: bool) -> Result<Predicate> {
        if matches!(
            written,
            Expr::IsTrue(_) | Expr::IsNotTrue(_) | Expr::IsFalse(_) | Expr::IsNotFalse(_)
        ) && self.data_type != DataType::Boolean
        {
            return Err(self.mismatch("IS TRUE and IS FALSE need a boolean"));
        }
        Ok(match self.spot(literal, written)? {
            None if matches!(literal, Literal::Null) => self.null(wanted),
            None => Predicate::Constant(!wanted),
            Some(spot) => {
                let compared = self.within(Ranges::compared(Comparison::Equal, spot), wanted);
                if wanted {
                    compared
                } else {
                    Predicate::combine(false, vec![compared, self.null(true)])
                }
            }
        })
    }
}

/// The operands of a chain of one operator, left to right and without recursion.
fn operands<'a>(chain: &'a Expr, operator: &'a BinaryOperator) -> impl Iterator<Item = &'a Expr> {
    let mut pending = vec![chain];
    std::iter::from_fn(move || {
        loop {
            match unwrap_parentheses(pending.pop()?) {
                Expr::BinaryOp { left, op, right } if op == operator => {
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
