//! Calls of aggregates.

use bitsift_value::{Cell, DataType, Datum, Error, Result, power_of_ten, sort_key};
use sqlparser::ast::{self, OrderByExpr, OrderByOptions, OrderBySort};

use super::expression::Binder;
use super::{refuse_any, shown};
use crate::expr::cast::cast;
use crate::expr::{self, ELEMENT, Expr, RowFunction, lists, logic, time};
use crate::plan::{Aggregate, Measure};

/// The decimals of a quantile's fraction that count.
const FRACTION_SCALE: u8 = 15;

pub(super) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<&'a ast::Expr>,
    pub distinct: bool,
    pub within_group: &'a [OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
}

pub(super) fn misplaced(aggregate: &impl std::fmt::Display, place: &str) -> Error {
    let hint = if place == "WHERE" { "; HAVING filters groups" } else { "" };
    Error::query(format!("{} is an aggregate, which cannot be in {place}{hint}", shown(aggregate)))
}

/// `None` if the call is of no aggregate.
pub(super) fn bind(binder: Binder, call: &Call) -> Result<Option<Expr>> {
    let quantile = |continuous| Measure::Quantile { units: 5, scale: 1, continuous };
    let measure = match call.name {
        "count" => Measure::Count,
        "approx_count_distinct" => Measure::Estimate,
        "sum" | "count_if" | "countif" => Measure::Sum,
        "avg" | "mean" => Measure::Avg,
        "min" | "bool_and" => Measure::Min,
        "max" | "bool_or" => Measure::Max,
        "median" | "quantile_cont" | "percentile_cont" => quantile(true),
        "quantile" | "quantile_disc" | "percentile_disc" | "approx_quantile" => quantile(false),
        "variance" | "var_samp" | "stddev" | "stddev_samp" => Measure::Variance { of_sample: true },
        "var_pop" | "stddev_pop" => Measure::Variance { of_sample: false },
        _ => return Ok(None),
    };
    if let Some(place) = binder.without_aggregates {
        return Err(misplaced(&call.name, place));
    }
    let mut inner = binder;
    (inner.without_aggregates, inner.keys) = (Some("another aggregate"), None);
    let mut arguments =
        inner.bind_all(ordered_value(call)?.into_iter().chain(call.arguments.iter().copied()))?;
    let takes_fraction = matches!(measure, Measure::Quantile { .. }) && call.name != "median";
    let counts_rows = arguments.is_empty() && measure == Measure::Count && !call.distinct;
    if arguments.len() != 1 + usize::from(takes_fraction) && !counts_rows {
        let expected = if takes_fraction { "a value and a fraction" } else { "one value" };
        return Err(Error::query(format!("{} takes {expected}", call.name)));
    }
    let fractions = takes_fraction.then(|| arguments.remove(1));
    let filter = call.filter.map(|filter| inner.condition(filter)).transpose()?;
    let aggregate = checked(call, measure, arguments.pop(), filter)?;
    Ok(Some(match fractions {
        Some(fractions) => quantiles(aggregate, fractions)?,
        None if matches!(measure, Measure::Sum | Measure::Avg)
            && aggregate.argument_type() == DataType::Interval =>
        {
            total_interval(&aggregate)?
        }
        None if call.name.starts_with("stddev") => {
            expr::call("sqrt", vec![Expr::aggregate(aggregate)])?
        }
        None => Expr::aggregate(aggregate),
    }))
}

/// The sum or mean of intervals, from those of their parts.
fn total_interval(aggregate: &Aggregate) -> Result<Expr> {
    let of =
        |measure, argument| Expr::aggregate(Aggregate { measure, argument, ..aggregate.clone() });
    let addends =
        aggregate.argument.iter().map(|it| time::arithmetic::addends(it, aggregate.distinct));
    let addends = addends.collect::<Result<Vec<_>>>()?.concat();
    let count =
        (aggregate.measure == Measure::Avg).then(|| of(Measure::Count, aggregate.argument.clone()));
    time::arithmetic::of_addends(
        addends.into_iter().map(|it| of(Measure::Sum, Some(it))).collect(),
        count,
    )
}

/// The `x` of `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`.
fn ordered_value<'a>(call: &Call<'a>) -> Result<Option<&'a ast::Expr>> {
    match (call.name.starts_with("percentile"), call.within_group) {
        (false, []) => Ok(None),
        (
            true,
            [
                OrderByExpr {
                    expr,
                    options: OrderByOptions { sort: None | Some(OrderBySort::Asc), nulls_first: _ },
                    with_fill: None,
                },
            ],
        ) => Ok(Some(expr)),
        (true, _) => Err(Error::query(format!(
            "{} takes WITHIN GROUP (ORDER BY value), ascending",
            call.name
        ))),
        (false, _) => Err(Error::unsupported(format!("WITHIN GROUP on {}", call.name))),
    }
}

/// Checks the argument's type, and gives it the one that the measure adds up.
fn checked(
    call: &Call,
    mut measure: Measure,
    mut argument: Option<Expr>,
    mut filter: Option<Expr>,
) -> Result<Aggregate> {
    let distinct = call.distinct && matches!(measure, Measure::Count | Measure::Sum | Measure::Avg);
    let is_spread = matches!(measure, Measure::Quantile { .. } | Measure::Variance { .. });
    refuse_any([(call.distinct && is_spread, "DISTINCT in a quantile or a variance")])?;
    // The rows that `unnest` makes are in no bitmap.
    if let Some(condition) = filter.take_if(|filter| filter.reads(ELEMENT)) {
        let value = argument.unwrap_or(Expr::integer(1));
        argument =
            Some(logic::case(vec![(condition, value.clone())], Expr::null(value.data_type))?);
    }
    let is_row =
        |it: &Expr| measure == Measure::Count && !distinct && it.as_constant() > Some(Cell::Null);
    let Some(value) = argument.filter(|argument| !is_row(argument)) else {
        return Ok(Aggregate { filter, ..Aggregate::COUNT_ROWS });
    };
    let own = value.data_type;
    let is_amount = own.is_number() || own == DataType::Interval;
    let value = match &mut measure {
        _ if call.name.starts_with("bool_") || call.name.ends_with("if") => {
            logic::condition(value)?
        }
        Measure::Count
        | Measure::Min
        | Measure::Max
        | Measure::Quantile { continuous: false, .. } => value,
        Measure::Estimate => hashed(value)?,
        _ if value.is_null() && value.is_untyped() => Expr::null(DataType::Double),
        Measure::Variance { .. } if own.is_number() => cast(value, DataType::Double)?,
        Measure::Sum if own == DataType::Boolean => value,
        Measure::Sum | Measure::Avg | Measure::Quantile { .. } if is_amount => value,
        Measure::Quantile { .. } if own.is_timestamp() => value,
        Measure::Quantile { .. } if own == DataType::Date => cast(value, DataType::Timestamp)?,
        Measure::Quantile { continuous, .. } if call.name == "median" => {
            *continuous = false;
            value
        }
        _ => {
            let written = call.arguments.first().map_or(String::new(), shown);
            return Err(Error::query(format!(
                "{} needs numbers, and {written} is {own}",
                call.name
            )));
        }
    };
    Ok(Aggregate { measure, argument: Some(value), distinct, filter })
}

fn hashed(value: Expr) -> Result<Expr> {
    let (has_bytes, data_type) = (value.data_type.has_bytes(), value.data_type);
    let hash = RowFunction::keyed("hash", move |cells| {
        let key = cells[0].canonical(data_type).key().to_le_bytes();
        Ok(Some(
            (bitsift_sketch::hash(if has_bytes { cells[0].bytes() } else { &key }) as i64).into(),
        ))
    });
    hash.of(DataType::BigInt, vec![value])
}

/// For a list of fractions, a list of quantiles.
fn quantiles(median: Aggregate, fractions: Expr) -> Result<Expr> {
    let at = |fraction: Expr| -> Result<Expr> {
        let (scale, whole) = (FRACTION_SCALE, power_of_ten(FRACTION_SCALE.into()));
        match (cast(fraction, DataType::exact(scale))?.as_constant(), median.measure) {
            (Some(Cell::Key(units)), Measure::Quantile { continuous, .. })
                if (0..=whole).contains(&units) =>
            {
                let measure = Measure::Quantile { units, scale, continuous };
                Ok(Expr::aggregate(Aggregate { measure, ..median.clone() }))
            }
            _ => Err(Error::query("a quantile's fraction is a constant from 0 to 1")),
        }
    };
    let Some((element, list)) = fractions.data_type.element().zip(fractions.as_constant()) else {
        return at(fractions);
    };
    let fraction =
        |mut key| Expr::constant(Datum::from(sort_key::read(&mut key, &mut Vec::new())), element);
    let list = lists::list_of(
        sort_key::split(list.bytes()).map(fraction).map(at).collect::<Result<_>>()?,
    )?;
    let count = Aggregate { measure: Measure::Count, ..median.clone() };
    logic::case(vec![(Expr::aggregate(count), list.clone())], Expr::null(list.data_type))
}
