//! Calls of aggregates. Many are expressions over a few that are accumulated.

use bitsift_value::{
    Cell, DataType, Datum, ENDLESS_NANOS, Error, Interval, Result, power_of_ten, sort_key,
};
use sqlparser::ast::{self, OrderByExpr};

use super::expression::ExprBinder;
use super::select_list::sort_keys;
use super::{refuse_any, row, shown};
use crate::aggregate::Funnel;
use crate::expr::arithmetic::{self, Operator};
use crate::expr::cast::cast;
use crate::expr::{self, Expr, Function, RowFunction, hashed, lists, logic, time};
use crate::plan::{Aggregate, Measure, SortKey};

/// The decimals of a quantile's fraction that count.
const FRACTION_SCALE: u8 = 15;

pub(super) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<&'a ast::Expr>,
    pub distinct: bool,
    /// The `ORDER BY` after its arguments.
    pub order: &'a [OrderByExpr],
    pub within_group: &'a [OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
}

impl Call<'_> {
    pub fn has_modifiers(&self) -> bool {
        self.distinct
            || self.filter.is_some()
            || !self.order.is_empty()
            || !self.within_group.is_empty()
    }
}

type Maker = fn(&Parts) -> Result<Expr>;

/// Each aggregate's names, the least and the most arguments that it takes, and how it is made.
const AGGREGATES: &[(&[&str], usize, usize, Maker)] = &[
    (&["count", "count_star"], 0, 1, count),
    (&["approx_count_distinct"], 1, 1, |it| Ok(it.of(Measure::Estimate, hashed(it.first())?))),
    (&["count_if", "countif"], 1, 1, |it| Ok(it.of(Measure::Sum, logic::condition(it.first())?))),
    (&["sum", "fsum", "kahan_sum"], 1, 1, |it| total(it, Measure::Sum)),
    (&["avg", "mean", "favg"], 1, 1, |it| total(it, Measure::Avg)),
    (&["geomean", "geometric_mean"], 1, 1, |it| {
        expr::call("exp", vec![it.of(Measure::Avg, expr::call("ln", vec![it.double(0)?])?)])
    }),
    (&["min"], 1, 1, |it| Ok(it.of(Measure::Min, it.first()))),
    (&["max"], 1, 1, |it| Ok(it.of(Measure::Max, it.first()))),
    (&["bool_and"], 1, 1, |it| Ok(it.of(Measure::Min, logic::condition(it.first())?))),
    (&["bool_or"], 1, 1, |it| Ok(it.of(Measure::Max, logic::condition(it.first())?))),
    (&["median"], 1, 1, |it| {
        quantiles(it, it.first().data_type.is_number() || has_middle(it.first().data_type))
    }),
    (&["quantile_cont", "percentile_cont"], 2, 2, |it| quantiles(it, true)),
    (&["quantile", "quantile_disc", "percentile_disc", "approx_quantile"], 2, 2, |it| {
        quantiles(it, false)
    }),
    (&["variance", "var_samp"], 1, 1, |it| it.variance(0, true)),
    (&["var_pop"], 1, 1, |it| it.variance(0, false)),
    (&["stddev", "stddev_samp"], 1, 1, |it| expr::call("sqrt", vec![it.variance(0, true)?])),
    (&["stddev_pop"], 1, 1, |it| expr::call("sqrt", vec![it.variance(0, false)?])),
    (&["covar_samp"], 2, 2, |it| it.covariance(true)),
    (&["covar_pop"], 2, 2, |it| it.covariance(false)),
    (&["corr"], 2, 2, |it| correlation(&it.where_known()?)),
    (&["regr_slope"], 2, 2, |it| slope(&it.where_known()?)),
    (&["regr_intercept"], 2, 2, |it| intercept(&it.where_known()?)),
    (&["first", "arbitrary"], 1, 1, |it| Ok(it.of(Measure::First, it.first()))),
    (&["last"], 1, 1, |it| Ok(it.of(Measure::Last, it.first()))),
    (&["any_value"], 1, 1, |it| Ok(it.where_known()?.of(Measure::First, it.first()))),
    (&["arg_min", "argmin", "min_by"], 2, 2, |it| at_extreme(it, false)),
    (&["arg_max", "argmax", "max_by"], 2, 2, |it| at_extreme(it, true)),
    (&["mode"], 1, 1, |it| it.refuse_distinct().map(|()| it.of(Measure::Mode, it.first()))),
    (&["histogram"], 1, 1, |it| {
        it.refuse_distinct().map(|()| it.of(Measure::Histogram, it.first()))
    }),
    (&["list", "array_agg"], 1, 1, list),
    (&["string_agg", "group_concat", "listagg"], 1, 2, string_agg),
    (&["window_funnel", "windowfunnel"], 3, 2 + Funnel::MOST_STEPS, funnel),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    AGGREGATES.iter().flat_map(|it| it.0).copied()
}

pub(super) fn is_aggregate(name: &str) -> bool {
    AGGREGATES.iter().any(|it| it.0.contains(&name))
}

/// A call with its parts bound.
#[derive(Clone)]
struct Parts<'a> {
    call: &'a Call<'a>,
    values: Vec<Expr>,
    filter: Option<Expr>,
    order: Vec<SortKey>,
    /// Gives the column of an aggregate, over groups or over a window.
    column: &'a dyn Fn(Aggregate) -> Expr,
}

/// `None` if the call is of no aggregate. `binder` is for its arguments.
pub(super) fn bind(
    binder: ExprBinder,
    call: &Call,
    column: &dyn Fn(Aggregate) -> Expr,
) -> Result<Option<Expr>> {
    let Some(&(_, least, most, make)) = AGGREGATES.iter().find(|it| it.0.contains(&call.name))
    else {
        return Ok(None);
    };
    let mut values = match call.arguments[..] {
        [only]
            if matches!(call.name, "count" | "approx_count_distinct")
                && row::as_row(only).is_some() =>
        {
            vec![row::identity(binder.row(only)?)?]
        }
        _ => binder.bind_all(call.arguments.iter().copied())?,
    };
    let mut order = sort_keys(call.order, |key| binder.bind(key))?;
    order.extend(sort_keys(call.within_group, |key| binder.bind(key))?);
    // In `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`, the value is x.
    if call.name.starts_with("percentile") || call.name == "mode" && values.is_empty() {
        let [SortKey { expr, descending: false, .. }] = &order[..] else {
            return Err(Error::query(format!(
                "{} takes WITHIN GROUP (ORDER BY value), ascending",
                call.name
            )));
        };
        values.insert(0, expr.clone());
    }
    if !(least..=most).contains(&values.len()) || values.is_empty() && call.distinct {
        let expected = ["no value", "one value", "two values"].get(most);
        let expected = expected.unwrap_or(&"a window, a time, and from 1 to 32 conditions");
        return Err(Error::query(format!("{} takes {expected}", call.name)));
    }
    let filters: Vec<Expr> = binder
        .only_where
        .cloned()
        .map(Ok)
        .into_iter()
        .chain(call.filter.map(|it| binder.condition(it)))
        .collect::<Result<_>>()?;
    let filter = (!filters.is_empty()).then(|| logic::all(filters)).transpose()?;
    let is_ordered = |name| {
        [
            "first",
            "arbitrary",
            "last",
            "any_value",
            "list",
            "array_agg",
            "string_agg",
            "group_concat",
            "listagg",
        ]
        .contains(&name)
    };
    refuse_any([(
        !call.order.is_empty()
            && (call.name.starts_with("arg") || call.name.ends_with("_by") || call.name == "mode"),
        "ORDER BY in arg_min, arg_max or mode",
    )])?;
    order.retain(|_| is_ordered(call.name) || call.name == "mode");
    make(&Parts { call, values, filter, order, column }).map(Some)
}

impl Parts<'_> {
    fn first(&self) -> Expr {
        self.values[0].clone()
    }

    fn aggregate(&self, measure: Measure, argument: Option<Expr>) -> Aggregate {
        let distinct = self.call.distinct
            && matches!(measure, Measure::Count | Measure::Sum | Measure::Avg | Measure::List);
        let plain = Aggregate {
            measure,
            argument,
            second: None,
            distinct,
            filter: self.filter.clone(),
            order: self.order.clone(),
        };
        // `sum(CASE WHEN c THEN x END)` is a `FILTER`, which bitmaps can answer.
        match plain.argument.as_ref().and_then(Expr::as_call) {
            Some((Function::Case, [condition, value, otherwise]))
                if otherwise.is_null()
                    && plain.filter.is_none()
                    && matches!(
                        measure,
                        Measure::Count | Measure::Sum | Measure::Avg | Measure::Min | Measure::Max
                    ) =>
            {
                Aggregate {
                    argument: Some(value.clone()),
                    filter: Some(condition.clone()),
                    ..plain
                }
            }
            _ => plain,
        }
    }

    fn of(&self, measure: Measure, argument: Expr) -> Expr {
        (self.column)(self.aggregate(measure, Some(argument)))
    }

    fn refuse_distinct(&self) -> Result<()> {
        if self.call.distinct {
            Err(Error::unsupported(format!("DISTINCT in {}", self.call.name)))
        } else {
            Ok(())
        }
    }

    fn misuse(&self, at: usize) -> Error {
        let written = self.call.arguments.get(at).map_or(String::new(), shown);
        Error::query(format!(
            "{} needs numbers, and {written} is {}",
            self.call.name, self.values[at].data_type
        ))
    }

    fn double(&self, at: usize) -> Result<Expr> {
        let value = &self.values[at];
        if value.data_type.is_number() || value.is_null() {
            cast(value.clone(), DataType::Double)
        } else {
            Err(self.misuse(at))
        }
    }

    /// The same over only the rows in which no value is NULL.
    fn where_known(&self) -> Result<Self> {
        let known =
            self.values.iter().map(|it| logic::negated_if(true, logic::is_null(it.clone())?));
        Ok(Parts {
            filter: Some(logic::all(
                self.filter.clone().map(Ok).into_iter().chain(known).collect::<Result<_>>()?,
            )?),
            ..self.clone()
        })
    }

    fn variance(&self, at: usize, of_sample: bool) -> Result<Expr> {
        self.refuse_distinct()?;
        Ok(self.of(Measure::Variance { of_sample }, self.double(at)?))
    }

    fn covariance(&self, of_sample: bool) -> Result<Expr> {
        self.refuse_distinct()?;
        let aggregate = self.aggregate(Measure::Covariance { of_sample }, Some(self.double(0)?));
        Ok((self.column)(Aggregate { second: Some(self.double(1)?), ..aggregate }))
    }
}

fn count(parts: &Parts) -> Result<Expr> {
    let mut count = parts.aggregate(Measure::Count, parts.values.first().cloned());
    count.argument.take_if(|it| !count.distinct && it.as_constant() > Some(Cell::Null));
    Ok((parts.column)(count))
}

fn total(parts: &Parts, measure: Measure) -> Result<Expr> {
    let value = parts.first();
    match value.data_type {
        own if own.is_number() || own == DataType::Boolean => Ok(parts.of(measure, value)),
        own if own.is_moment() && measure == Measure::Avg => {
            mean_moment(value, &|measure, value| parts.of(measure, value))
        }
        DataType::Interval => {
            let sums = time::arithmetic::addends(&value, parts.call.distinct)?
                .into_iter()
                .map(|it| parts.of(Measure::Sum, it));
            time::arithmetic::of_addends(
                sums.collect(),
                (measure == Measure::Avg).then(|| parts.of(Measure::Count, value)),
            )
        }
        _ => Ok(parts.of(measure, parts.double(0)?)),
    }
}

/// The mean of the finite dates or timestamps, by the aggregates that `of` gives. As in DuckDB, that of
/// dates is rounded to the nanosecond, and that of timestamps to the microsecond.
pub(super) fn mean_moment(value: Expr, of: &dyn Fn(Measure, Expr) -> Expr) -> Result<Expr> {
    let data_type =
        if value.data_type == DataType::Date { DataType::Timestamp } else { value.data_type };
    let unit = if value.data_type == DataType::Date { 1 } else { 1000 };
    let nanos = RowFunction::keyed("nanos", |it| {
        Ok(Some(it[0].key()).filter(|it| it.abs() < ENDLESS_NANOS))
    });
    let nanos = nanos.of(DataType::exact(0), vec![cast(value, data_type)?])?;
    let mean = RowFunction::keyed(format!("mean in {unit} ns"), move |it| {
        let (sum, count) = (it[0].key(), it[1].key());
        Ok(Some((sum + (unit * count - 1) / 2).div_euclid(unit * count) * unit))
    });
    mean.of(data_type, vec![of(Measure::Sum, nanos.clone()), of(Measure::Count, nanos)])
}

fn correlation(parts: &Parts) -> Result<Expr> {
    let [a, b] = [0, 1].map(|at| expr::call("sqrt", vec![parts.variance(at, false)?]));
    arithmetic::apply(
        parts.covariance(false)?,
        Operator::Divide,
        arithmetic::apply(a?, Operator::Multiply, b?)?,
    )
}

/// Of the line that best gives the first value from the second.
fn slope(parts: &Parts) -> Result<Expr> {
    arithmetic::apply(parts.covariance(false)?, Operator::Divide, parts.variance(1, false)?)
}

fn intercept(parts: &Parts) -> Result<Expr> {
    let spread = expr::call("nullif", vec![parts.variance(1, false)?, Expr::integer(0)])?;
    let slope = arithmetic::apply(parts.covariance(false)?, Operator::Divide, spread)?;
    let rise =
        arithmetic::apply(slope, Operator::Multiply, parts.of(Measure::Avg, parts.double(1)?))?;
    arithmetic::apply(parts.of(Measure::Avg, parts.double(0)?), Operator::Subtract, rise)
}

/// The first value in the first row that has the least second value, or the greatest.
fn at_extreme(parts: &Parts, descending: bool) -> Result<Expr> {
    let order = vec![SortKey { expr: parts.values[1].clone(), descending, nulls_first: false }];
    Ok(Parts { order, ..parts.where_known()? }.of(Measure::First, parts.first()))
}

fn list(parts: &Parts) -> Result<Expr> {
    refuse_any([(parts.first().data_type.element().is_some(), "a list of lists")])?;
    Ok(parts.of(Measure::List, parts.first()))
}

fn string_agg(parts: &Parts) -> Result<Expr> {
    let separator = parts.values.get(1).cloned().unwrap_or(Expr::text(","));
    if !separator.is_untyped() {
        return Err(Error::query(format!("{} takes a separator in 'quotes'", parts.call.name)));
    }
    let texts = Parts { values: vec![cast(parts.first(), DataType::Text)?], ..parts.clone() }
        .where_known()?;
    let join = RowFunction::spelled("string_agg", |cells, output| {
        let mut spare = Vec::new();
        for (at, mut text) in sort_key::split(cells[0].bytes()).enumerate() {
            output.extend(if at > 0 { cells[1].bytes() } else { &[] });
            output.extend(sort_key::read(&mut text, &mut spare).bytes());
        }
    });
    join.of(DataType::Text, vec![texts.of(Measure::List, texts.first()), separator])
}

/// The time is a date or a timestamp and the window an interval, or both are whole numbers.
fn funnel(parts: &Parts) -> Result<Expr> {
    parts.refuse_distinct()?;
    let (window, time) = (parts.first(), parts.values[1].clone());
    let types = (window.data_type, time.data_type);
    let misuse = || {
        Error::query(format!("window_funnel starts with a constant interval and a time, or with two whole numbers, and not with a {} and a {}", types.0, types.1))
            .with_help("as in window_funnel(INTERVAL 7 DAY, ts, event = 'view', event = 'buy')")
    };
    let (window, time) = match time.data_type {
        own if own.is_moment()
            && (window.data_type == DataType::Interval || window.is_untyped()) =>
        {
            let window = cast(window, DataType::Interval)?;
            let Some(Cell::Key(key)) = window.as_constant() else { return Err(misuse()) };
            if Interval::of_key(key).months != 0 {
                return Err(Error::query(
                    "the window of a funnel cannot have months, which differ in length",
                )
                .with_help("give it in days"));
            }
            let time = if own == DataType::Date { cast(time, DataType::Timestamp)? } else { time };
            (Interval::of_key(key).total_nanos(), time)
        }
        own => match (own.scale(), window.data_type.scale(), window.as_constant()) {
            (Some(0), Some(0), Some(Cell::Key(window))) => (window, time),
            _ => return Err(misuse()),
        },
    };
    if window < 0 {
        return Err(Error::query("the window of a funnel cannot be negative"));
    }
    let steps = parts.values[2..].iter().cloned().map(logic::condition).collect::<Result<_>>()?;
    let second = Some(Expr::apply(Function::Flags, DataType::BigInt, steps)?);
    Ok((parts.column)(Aggregate {
        second,
        ..parts.aggregate(Measure::Funnel { window }, Some(time))
    }))
}

/// Whether there is a value between any two, though they are no numbers.
fn has_middle(data_type: DataType) -> bool {
    data_type.is_moment() || data_type == DataType::Interval
}

/// For a list of fractions, a list of quantiles. Without any, the median.
fn quantiles(parts: &Parts, continuous: bool) -> Result<Expr> {
    parts.refuse_distinct()?;
    let value = match parts.first().data_type {
        DataType::Date if continuous => cast(parts.first(), DataType::Timestamp)?,
        own if !continuous || own.is_number() || has_middle(own) => parts.first(),
        _ => parts.double(0)?,
    };
    let at = |fraction: Expr| match cast(fraction, DataType::exact(FRACTION_SCALE))?.as_constant() {
        Some(Cell::Key(units)) if (0..=power_of_ten(FRACTION_SCALE.into())).contains(&units) => {
            Ok(parts
                .of(Measure::Quantile { units, scale: FRACTION_SCALE, continuous }, value.clone()))
        }
        _ => Err(Error::query("a quantile's fraction is a constant from 0 to 1")),
    };
    let fractions = parts.values.get(1).cloned().unwrap_or(Expr::text("0.5"));
    let Some((element, list)) = fractions.data_type.element().zip(fractions.as_constant()) else {
        return at(fractions);
    };
    let fraction =
        |mut key| Expr::constant(Datum::from(sort_key::read(&mut key, &mut Vec::new())), element);
    let list = lists::list_of(
        sort_key::split(list.bytes()).map(fraction).map(at).collect::<Result<_>>()?,
    )?;
    logic::case(
        vec![(parts.of(Measure::Count, value.clone()), list.clone())],
        Expr::null(list.data_type),
    )
}
