//! Calls with `OVER`.

use bitsift_value::{DataType, Error, Result};
use sqlparser::ast::{
    self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::aggregate::{self, Call};
use super::expression::ExprBinder;
use super::select_list::sort_keys;
use super::{is_same_name, query, refuse_any, shown};
use crate::expr::Expr;
use crate::expr::arithmetic::{self, Operator};
use crate::expr::cast::{cast, unify};
use crate::plan::{Bound, Frame, FrameUnit, Window, WindowFunction};

pub(super) const NAMES: [&str; 12] = [
    "row_number",
    "rank",
    "dense_rank",
    "rank_dense",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

pub(super) fn needs_window(name: &str) -> bool {
    NAMES.contains(&name)
}

pub(super) fn bind(
    binder: ExprBinder,
    call: &Call,
    over: &WindowType,
    skips_nulls: bool,
) -> Result<Expr> {
    let (scope, inner) = (binder.scope, binder.without_windows("another window function"));
    let (window, frame) = match over {
        WindowType::WindowSpec(spec) => specified(inner, spec, scope.named_windows.len())?,
        WindowType::NamedWindow(name) => named(inner, name, scope.named_windows.len())?,
    };
    let frame = frame.map_or(
        Ok(Frame { unit: FrameUnit::Peers, start: Bound::Unbounded, end: Bound::Offset(0) }),
        |it| bind_frame(it, &window, inner),
    )?;
    let column =
        |function| scope.pending.borrow_mut().window(&window, function, &scope.binder.arena);
    let is_positional = needs_window(call.name)
        || matches!(call.name, "first" | "last") && call.filter.is_none() && call.order.is_empty();
    if !is_positional {
        refuse_any([(skips_nulls, "IGNORE NULLS in an aggregate")])?;
        let aggregate = aggregate::bind(inner, call, &|aggregate| {
            column(WindowFunction::Aggregate(aggregate, frame.clone()))
        })?;
        return aggregate.ok_or_else(|| {
            Error::unsupported(format!("the window function {}", shown(&call.name)))
        });
    }
    refuse_any([(
        call.has_modifiers(),
        "DISTINCT, FILTER or ORDER BY inside such a window function",
    )])?;
    let whole = |count: &Expr| cast(count.clone(), DataType::BigInt);
    let nth = |value: &Expr, place, from_end| WindowFunction::Nth {
        value: value.clone(),
        place,
        from_end,
        skips_nulls,
        frame: frame.clone(),
    };
    Ok(column(match (call.name, &inner.bind_all(call.arguments.iter().copied())?[..]) {
        ("row_number", []) => WindowFunction::RowNumber,
        ("rank", []) => WindowFunction::Rank,
        ("dense_rank" | "rank_dense", []) => WindowFunction::DenseRank,
        ("percent_rank", []) => WindowFunction::PercentRank,
        ("cume_dist", []) => WindowFunction::CumeDist,
        ("ntile", [count]) => WindowFunction::Ntile(whole(count)?),
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            let rows = rest.first().map_or(Ok(Expr::integer(1)), whole)?;
            let rows = if call.name == "lag" { arithmetic::negate(rows)? } else { rows };
            let otherwise = rest
                .get(1)
                .map_or(Ok(Expr::null(value.data_type)), |it| cast(it.clone(), value.data_type))?;
            WindowFunction::Shift { value: value.clone(), rows, otherwise, skips_nulls }
        }
        ("first_value" | "first", [value]) => nth(value, Expr::integer(1), false),
        ("last_value" | "last", [value]) => nth(value, Expr::integer(1), true),
        ("nth_value", [value, place]) => nth(value, whole(place)?, false),
        (name, arguments) => {
            return Err(Error::query(format!(
                "{name} does not take {} arguments",
                arguments.len()
            )));
        }
    }))
}

type Specified<'a> = (Window, Option<&'a ast::WindowFrame>);

/// A window of the `WINDOW` clause. It may build on those of the first `visible` that come before it.
fn named<'a>(binder: ExprBinder<'a>, name: &ast::Ident, visible: usize) -> Result<Specified<'a>> {
    let defined = &binder.scope.named_windows[..visible];
    let at = defined.iter().position(|it| is_same_name(&it.0.value, &name.value));
    let at = at.ok_or_else(|| {
        crate::sql::locate(Error::query(format!("there is no window {}", shown(name))), name.span)
    })?;
    crate::stack::deeper(|| match &defined[at].1 {
        NamedWindowExpr::NamedWindow(other) => named(binder, other, at),
        NamedWindowExpr::WindowSpec(spec) => specified(binder, spec, at),
    })
}

fn specified<'a>(
    binder: ExprBinder<'a>,
    spec: &'a WindowSpec,
    visible: usize,
) -> Result<Specified<'a>> {
    let WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
    let (mut window, frame) =
        window_name.as_ref().map_or(Ok(Default::default()), |name| named(binder, name, visible))?;
    if !window.partition.is_empty() && !partition_by.is_empty()
        || !window.order.is_empty() && !order_by.is_empty()
        || frame.is_some() && window_frame.is_some()
    {
        return Err(Error::query("a window may only add clauses to the one that it names"));
    }
    window.partition.extend(binder.bind_all(partition_by)?);
    window.order.extend(sort_keys(order_by, |key| binder.bind(key))?);
    Ok((window, window_frame.as_ref().or(frame)))
}

fn bind_frame(
    ast::WindowFrame { units, start_bound, end_bound }: &ast::WindowFrame,
    window: &Window,
    binder: ExprBinder,
) -> Result<Frame> {
    let bound = |syntax: &WindowFrameBound, is_end: bool| {
        let (amount, is_later) = match syntax {
            WindowFrameBound::CurrentRow => return Ok(Bound::Offset(0)),
            WindowFrameBound::Preceding(amount) => (amount, false),
            WindowFrameBound::Following(amount) => (amount, true),
        };
        match (amount, units, &window.order[..]) {
            (None, ..) if is_later == is_end => Ok(Bound::Unbounded),
            (None, ..) => Err(Error::query(format!(
                "a frame cannot {} at {syntax}",
                if is_end { "end" } else { "start" }
            ))),
            (Some(amount), WindowFrameUnits::Range, [key]) => {
                let amount = binder.bind(amount)?;
                let amount = if key.expr.data_type.is_moment() && amount.is_untyped() {
                    cast(amount, DataType::Interval)?
                } else {
                    amount
                };
                if !matches!(amount.as_constant(), Some(bitsift_value::Cell::Key(0..))) {
                    return Err(Error::query("RANGE takes a constant distance from 0 up"));
                }
                let operator =
                    if is_later != key.descending { Operator::Add } else { Operator::Subtract };
                let mut sides = unify(vec![
                    key.expr.clone(),
                    arithmetic::apply(key.expr.clone(), operator, amount)?,
                ])?
                .1;
                Ok(Bound::Value { key: sides.remove(0), edge: sides.remove(0) })
            }
            (_, WindowFrameUnits::Range, _) => {
                Err(Error::query("RANGE with a distance needs one key in ORDER BY"))
            }
            (Some(amount), ..) => {
                let count = query::row_count("a frame", amount, binder.scope)?
                    .ok_or_else(|| Error::query("a frame cannot reach NULL rows"))?;
                let count = count.min(i64::MAX as u64) as i64;
                Ok(Bound::Offset(if is_later { count } else { -count }))
            }
        }
    };
    let unit = if *units == WindowFrameUnits::Rows { FrameUnit::Rows } else { FrameUnit::Peers };
    Ok(Frame {
        unit,
        start: bound(start_bound, false)?,
        end: bound(end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow), true)?,
    })
}
