//! Conditions, and the choices between values.

use bitsift_value::{Cell, DataType, Error, Result};

use super::cast::{cast, unify};
use super::functions::{ScalarFunction, function};
use super::row_function::RowFunction;
use super::{Call, Comparison, EqualRange, Expr, Function, Ranges, json, time};

pub(crate) fn test(function: Function, subject: Expr) -> Result<Expr> {
    Expr::apply(function, DataType::Boolean, vec![subject])
}

/// `expr` as a condition. A number holds unless it is 0.
pub(crate) fn condition(expr: Expr) -> Result<Expr> {
    match expr.data_type {
        DataType::Boolean => Ok(expr),
        _ if expr.is_untyped() => cast(expr, DataType::Boolean),
        number if number.is_number() => compare(expr, Comparison::Unequal, Expr::integer(0)),
        other => Err(Error::query(format!("a {other} is no condition; compare it with something"))),
    }
}

pub(crate) fn all(parts: Vec<Expr>) -> Result<Expr> {
    connect(Function::And, parts)
}

pub(crate) fn any(parts: Vec<Expr>) -> Result<Expr> {
    connect(Function::Or, parts)
}

fn connect(connective: Function, mut parts: Vec<Expr>) -> Result<Expr> {
    if parts.len() == 1 {
        Ok(parts.remove(0))
    } else {
        Expr::apply(connective, DataType::Boolean, parts)
    }
}

pub(crate) fn negated_if(negate: bool, condition: Expr) -> Result<Expr> {
    if negate { test(Function::Not, condition) } else { Ok(condition) }
}

pub(crate) fn is_null(expr: Expr) -> Result<Expr> {
    test(Function::IsNull, expr)
}

/// Against a constant this is a set of values, so no side is rounded to the other's type.
pub(crate) fn compare(left: Expr, comparison: Comparison, right: Expr) -> Result<Expr> {
    if left.is_null() || right.is_null() {
        return Ok(Expr::null(DataType::Boolean));
    }
    let is_yielding = |expr: &Expr| (expr.as_constant().is_some(), expr.is_untyped());
    if is_yielding(&left) > is_yielding(&right) {
        return compare(right, comparison.mirrored(), left);
    }
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::Unequal);
    let left = if is_equality { json::as_number_beside(left, &right)? } else { left };
    if right.as_constant().is_some() && has_equal_range(&right, left.data_type) {
        let equal = EqualRange::of(&right, left.data_type)?;
        return test(Function::Within(Ranges::compared(comparison, equal)), left);
    }
    Expr::apply(Function::Compare(comparison), DataType::Boolean, unify(vec![left, right])?.1)
}

/// Whether the values of `data_type` are below, equal to and above `constant` in one run each.
fn has_equal_range(constant: &Expr, data_type: DataType) -> bool {
    data_type.element().is_none() && !time::is_near_clock_change(constant, data_type)
}

pub(crate) fn among(subject: Expr, items: Vec<Expr>) -> Result<Expr> {
    let subject = items.first().into_iter().try_fold(subject, json::as_number_beside)?;
    match items.iter().all(|item| item.as_constant() > Some(Cell::Null)) {
        true => among_each(subject, items),
        false => subject.share(|subject| among_each(subject, items)),
    }
}

fn among_each(subject: Expr, items: Vec<Expr>) -> Result<Expr> {
    let (mut values, mut others) = (Vec::new(), Vec::new());
    for item in items {
        match item.as_constant() {
            Some(Cell::Key(_) | Cell::Text(_))
                if !subject.is_untyped() && has_equal_range(&item, subject.data_type) =>
            {
                values.push(Ranges::compared(
                    Comparison::Equal,
                    EqualRange::of(&item, subject.data_type)?,
                ))
            }
            _ => others.push(compare(subject.clone(), Comparison::Equal, item)?),
        }
    }
    let listed = test(Function::Within(Ranges::union(values.into_iter())), subject)?;
    if others.is_empty() { Ok(listed) } else { any([listed].into_iter().chain(others).collect()) }
}

/// `IS NOT DISTINCT FROM`, which is never NULL.
pub(crate) fn is_same(left: Expr, right: Expr) -> Result<Expr> {
    if left.as_constant().is_none() && right.as_constant().is_none() {
        return Expr::apply(Function::Same, DataType::Boolean, unify(vec![left, right])?.1);
    }
    let (large, small) = if left.as_constant().is_some() { (right, left) } else { (left, right) };
    large.share(|large| is_same_by_parts(large, small))
}

/// Spelled in tests that bitmaps can answer.
fn is_same_by_parts(left: Expr, right: Expr) -> Result<Expr> {
    let nulls = vec![is_null(left.clone())?, is_null(right.clone())?];
    let neither = negated_if(true, any(nulls.clone())?)?;
    any(vec![all(vec![compare(left, Comparison::Equal, right)?, neither])?, all(nulls)?])
}

pub(crate) fn case(arms: Vec<(Expr, Expr)>, otherwise: Expr) -> Result<Expr> {
    let (conditions, mut results): (Vec<Expr>, Vec<Expr>) = arms.into_iter().unzip();
    results.push(otherwise);
    let (data_type, results) = unify(results)?;
    let (mut arguments, mut conditions) = (Vec::new(), conditions.into_iter());
    for result in results {
        arguments.extend(conditions.next().map(condition).transpose()?);
        arguments.push(result);
    }
    Expr::apply(Function::Case, data_type, arguments)
}

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["coalesce"], "x, ...", "The first value that is not NULL", coalesce),
    function(&["ifnull"], "x, other", "`x`, or `other` if `x` is NULL", |call| {
        call.exactly::<2>("two values").and_then(|_| coalesce(call))
    }),
    function(&["nullif"], "x, other", "`x`, or NULL if it equals `other`", |call| {
        let [value, unwanted] = call.exactly("two values")?;
        value.share(|value| {
            let is_unwanted = compare(value.clone(), Comparison::Equal, unwanted)?;
            case(vec![(is_unwanted, Expr::null(value.data_type))], value)
        })
    }),
    function(
        &["if"],
        "condition, a, b",
        "`a` if the condition is true, and otherwise `b`",
        |call| {
            let [condition, then, otherwise] = call.exactly("a condition and two values")?;
            case(vec![(condition, then)], otherwise)
        },
    ),
    function(&["greatest"], "x, ...", "The largest value that is not NULL", |it| pick(it, true)),
    function(&["least"], "x, ...", "The smallest value that is not NULL", |it| pick(it, false)),
];

fn alternatives(call: &Call) -> Result<(DataType, Vec<Expr>)> {
    match call.arguments.is_empty() {
        true => Err(call.misuse("one or more values")),
        false => unify(call.arguments.clone()),
    }
}

fn coalesce(call: &Call) -> Result<Expr> {
    let (data_type, choices) = alternatives(call)?;
    Expr::apply(Function::Coalesce, data_type, choices)
}

fn pick(call: &Call, is_greatest: bool) -> Result<Expr> {
    let (data_type, values) = alternatives(call)?;
    let pick = RowFunction::any(call.name, move |cells, output| {
        let values = cells.iter().copied().filter(|&cell| cell != Cell::Null);
        // Of equal values the first is picked.
        let rank = |a: &Cell<'_>, b: &Cell<'_>| a.canonical(data_type).cmp(&b.canonical(data_type));
        let picked = if is_greatest { values.rev().max_by(rank) } else { values.min_by(rank) };
        RowFunction::result(picked.unwrap_or(Cell::Null), output)
    });
    pick.seeing_nulls().of(data_type, values)
}
