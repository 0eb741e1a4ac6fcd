//! `$1`: its value, or where there is none yet, the type that its place asks for.
//!
//! Without values, a placeholder stands for a sample of its type. One of no type is a quoted text. If
//! the expression around it does not bind so, other types are tried until it does. So every function
//! tells what it takes by the checks that it has anyway.

use std::cell::{Cell, RefCell};

use bitsift_value::{DataType, Datum, Error, Fault, Interval, Result, float_key, sort_key};
use sqlparser::ast::BinaryOperator::{Minus, Plus};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget};

use super::expression::ExprBinder;
use super::{aggregate, literal, shown};
use crate::Parameter;
use crate::expr::Expr;
use crate::sql::unwrap_parentheses;

/// As in the Postgres protocol.
const MOST_PARAMETERS: usize = u16::MAX as usize;
/// Each use of a parameter is a copy.
const MOST_BYTES: usize = 128 << 20;
/// Each pair of types is tried for at most so many placeholders of one call.
const MOST_MIXED: usize = 4;
/// Quoted texts that some functions take: a unit of time, a zone and a JSON path.
const TEXTS: [&str; 3] = ["day", "UTC", "$"];

/// What the placeholders of one statement stand for.
pub(crate) enum Placeholders<'a> {
    Values {
        values: &'a [Parameter],
        /// The bytes of those that have been bound, for each of their uses.
        bytes: Cell<usize>,
    },
    Samples {
        samples: RefCell<Vec<Option<Expr>>>,
        /// Once no type has helped, the expressions further out need not try theirs.
        has_failed: Cell<bool>,
    },
}

impl<'a> Placeholders<'a> {
    pub fn of_values(values: &'a [Parameter]) -> Self {
        Placeholders::Values { values, bytes: 0.into() }
    }

    /// For a statement that is only described. A text may still turn out to spell another type.
    pub fn of_types(types: &[Option<DataType>]) -> Self {
        let samples = types.iter().map(|it| it.filter(|&it| it != DataType::Text).map(sample));
        Placeholders::Samples { samples: Vec::from_iter(samples).into(), has_failed: false.into() }
    }

    /// The type of each that has been bound or declared.
    pub fn types(&self) -> Vec<DataType> {
        let Placeholders::Samples { samples, .. } = self else { return Vec::new() };
        samples
            .borrow()
            .iter()
            .map(|it| it.as_ref().map_or(DataType::Text, |it| it.data_type))
            .collect()
    }

    pub(super) fn constant(&self, written: &str) -> Result<Expr> {
        match self {
            Placeholders::Values { values, bytes } => {
                let value = &values[Parameter::position(values, written)?];
                let constant = value.constant(MOST_BYTES)?;
                let own = constant.as_constant().map_or(0, |it| it.bytes().len());
                bytes.update(|it| it + value.bytes().max(own));
                if bytes.get() > MOST_BYTES {
                    let most = MOST_BYTES >> 20;
                    return Err(Error::query(format!(
                        "all uses of the parameters together have over {most} MiB"
                    )));
                }
                Ok(constant)
            }
            Placeholders::Samples { samples, .. } => {
                let at = position(written).ok_or_else(|| {
                    Error::query(format!("there is no parameter {}", shown(&written)))
                        .because(Fault::UnknownParameter)
                        .with_help("write $1, $2 and so on")
                })?;
                let sample = slot(&mut samples.borrow_mut(), at).clone();
                Ok(sample.unwrap_or_else(|| Expr::text(TEXTS[0])))
            }
        }
    }

    /// The parameter that `syntax` is the placeholder of.
    pub(super) fn given(&self, syntax: &ast::Expr) -> Option<&Parameter> {
        let Placeholders::Values { values, .. } = self else { return None };
        values.get(Parameter::position(values, written(syntax)?).ok()?)
    }

    pub(super) fn are_samples(&self) -> bool {
        matches!(self, Placeholders::Samples { .. })
    }

    /// Gives `syntax` this type, if it is a placeholder that has none.
    pub(super) fn expect(&self, syntax: &ast::Expr, data_type: DataType) {
        if let Some(at) = self.untyped(syntax).filter(|_| data_type != DataType::Text) {
            self.set(at, Some(sample(data_type)));
        }
    }

    fn untyped(&self, syntax: &ast::Expr) -> Option<usize> {
        let Placeholders::Samples { samples, .. } = self else { return None };
        position(written(syntax)?).filter(|&at| slot(&mut samples.borrow_mut(), at).is_none())
    }

    fn set(&self, at: usize, sample: Option<Expr>) {
        if let Placeholders::Samples { samples, .. } = self {
            *slot(&mut samples.borrow_mut(), at) = sample;
        }
    }

    /// Runs `bind` with types for the placeholders among `operands` that let it succeed. The
    /// `likely` ones are tried first.
    pub(super) fn infer<T>(
        &self,
        operands: &[&ast::Expr],
        likely: impl FnOnce() -> Vec<DataType>,
        bind: impl Fn() -> Result<T>,
    ) -> Result<T> {
        use DataType::*;
        let untyped: Vec<usize> = operands.iter().filter_map(|it| self.untyped(it)).collect();
        let (error, has_failed) = match (bind(), self) {
            (Err(error), Placeholders::Samples { has_failed, .. })
                if !untyped.is_empty() && !has_failed.get() =>
            {
                (error, has_failed)
            }
            (result, _) => return result,
        };
        let mut types = likely();
        // A number with a fraction comes first, since a place that takes it takes whole ones too.
        types.extend([DataType::exact(1), Double, BigInt, Timestamp, Interval, Boolean, Text]);
        let lists = types.iter().filter_map(|it| it.list());
        let samples = types.iter().copied().chain(lists).map(sample);
        let mut samples: Vec<Expr> =
            samples.chain(TEXTS[1..].iter().map(|it| Expr::text(it))).collect();
        samples.dedup();
        let alike = samples.iter().map(|it| (it, it, 0));
        // As in `time_bucket($1, ts, $2)`: one of them has a type of its own.
        let mixed = (0..untyped.len()).filter(|_| (2..=MOST_MIXED).contains(&untyped.len()));
        let pairs = || samples.iter().flat_map(|own| samples.iter().map(move |rest| (own, rest)));
        let mixed = mixed.flat_map(|odd| pairs().map(move |(own, rest)| (own, rest, odd)));
        for (own, rest, odd) in alike.chain(mixed).take_while(|_| !has_failed.get()) {
            for (place, &at) in untyped.iter().enumerate() {
                self.set(at, Some(if place == odd { own } else { rest }.clone()));
            }
            if let Ok(bound) = bind() {
                return Ok(bound);
            }
        }
        untyped.iter().for_each(|&at| self.set(at, None));
        has_failed.set(true);
        Err(error)
    }
}

impl ExprBinder<'_> {
    /// Runs `bind`, which binds `syntax`, with types for the placeholders that are its operands.
    pub(super) fn inferring(
        self,
        syntax: &ast::Expr,
        bind: impl Fn() -> Result<Expr>,
    ) -> Result<Expr> {
        let (placeholders, operands) = (self.scope.binder.placeholders, operands(syntax));
        let likely = || {
            let named = match syntax {
                ast::Expr::Cast { data_type, .. } => literal::data_type(data_type).ok(),
                // A quantile's fraction is no whole number, though 1 would bind.
                ast::Expr::Function(call) => {
                    let name = call.name.to_string().to_lowercase();
                    aggregate::is_aggregate(&name).then_some(DataType::Double)
                }
                ast::Expr::BinaryOp { left, op: Plus | Minus, right }
                    if placeholders.untyped(left).is_some()
                        && matches!(unwrap_parentheses(right), ast::Expr::Interval(_)) =>
                {
                    Some(DataType::TimestampTz)
                }
                _ => None,
            };
            let others = operands.iter().filter(|it| placeholders.untyped(it).is_none());
            let others = others.take(MOST_MIXED).filter_map(|it| self.bind(it).ok());
            let others = others.flat_map(|it| [Some(it.data_type), it.data_type.element()]);
            named.into_iter().chain(others.flatten()).collect()
        };
        placeholders.infer(&operands, likely, bind)
    }
}

/// The placeholder that `syntax` is.
fn written(syntax: &ast::Expr) -> Option<&str> {
    let ast::Expr::Value(value) = unwrap_parentheses(syntax) else { return None };
    if let ast::Value::Placeholder(written) = &value.value { Some(written) } else { None }
}

fn position(written: &str) -> Option<usize> {
    let number: usize = written.strip_prefix('$')?.parse().ok()?;
    (1..=MOST_PARAMETERS).contains(&number).then(|| number - 1)
}

fn slot(samples: &mut Vec<Option<Expr>>, at: usize) -> &mut Option<Expr> {
    samples.resize(samples.len().max(at + 1), None);
    &mut samples[at]
}

/// A value that nearly every function takes. NULL would pass for any type.
fn sample(data_type: DataType) -> Expr {
    let value = match data_type {
        DataType::Text => return Expr::text(TEXTS[0]),
        DataType::List(element) => {
            let (element, mut list) = (sample(element.data_type()), Vec::new());
            element.as_constant().into_iter().for_each(|it| sort_key::write_element(it, &mut list));
            Datum::Text(list)
        }
        DataType::Interval => {
            Datum::Key(Interval { days: 1, ..Interval::default() }.key().unwrap_or_default())
        }
        _ if data_type.is_float() => Datum::Key(float_key(1.0)),
        _ => Datum::Key(1),
    };
    Expr::constant(value, data_type)
}

/// The values that `syntax` makes agree in type, with those of rows and lists among them.
fn operands(syntax: &ast::Expr) -> Vec<&ast::Expr> {
    use ast::Expr as Sql;
    let direct: Vec<&Sql> = match syntax {
        Sql::BinaryOp { left, right, .. }
        | Sql::IsDistinctFrom(left, right)
        | Sql::IsNotDistinctFrom(left, right)
        | Sql::AnyOp { left, right, .. }
        | Sql::AllOp { left, right, .. }
        | Sql::AtTimeZone { timestamp: left, time_zone: right } => vec![left, right],
        Sql::Between { expr, low, high, .. } => vec![expr, low, high],
        Sql::In { expr, target, .. } => match target {
            InTarget::List(items) => [&**expr].into_iter().chain(items).collect(),
            InTarget::Unnest(list) => vec![expr, list],
            _ => vec![expr],
        },
        Sql::Cast { expr, .. } | Sql::UnaryOp { expr, .. } | Sql::Extract { expr, .. } => {
            vec![expr]
        }
        Sql::Ceil { expr, .. } | Sql::Floor { expr, .. } => vec![expr],
        Sql::Interval(interval) => vec![&interval.value],
        Sql::Substring { substring_from, substring_for, .. } => {
            substring_from.iter().chain(substring_for).map(|it| &**it).collect()
        }
        Sql::Case { conditions, else_result, .. } => {
            conditions.iter().map(|it| &it.result).chain(else_result.as_deref()).collect()
        }
        Sql::Function(ast::Function { args: FunctionArguments::List(list), .. }) => {
            let values = list.args.iter().filter_map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
                _ => None,
            });
            values.collect()
        }
        _ => Vec::new(),
    };
    let parts = |operand| match unwrap_parentheses(operand) {
        Sql::Tuple(parts) | Sql::Array(ast::Array { elem: parts, .. }) => &parts[..],
        whole => std::slice::from_ref(whole),
    };
    direct.into_iter().flat_map(parts).collect()
}
