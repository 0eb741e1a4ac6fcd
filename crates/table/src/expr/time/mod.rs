//! Functions of dates, timestamps and intervals, in UTC.

mod parts;
mod period;

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, Datelike};

use self::parts::{Part, add_months};
pub(crate) use self::period::Period;
use super::arithmetic::Operator;
use super::cast::{cast, common_type};
use super::row_function::RowFunction;
use super::{Call, Expr};
use crate::data::{DataType, Datum, ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND, float_key};
use crate::error::excerpt;
use crate::{Error, Result};

const DAY: i128 = NANOS_PER_DAY as i128;
const SECOND: i128 = NANOS_PER_SECOND as i128;

fn finite(nanos: i128) -> Option<i128> {
    (nanos.abs() < ENDLESS_NANOS).then_some(nanos)
}

fn in_range(nanos: Option<i128>) -> Result<i128> {
    nanos.and_then(finite).ok_or_else(|| Error::Query("a date or interval is out of range".into()))
}

fn timestamp_type(moment: DataType) -> DataType {
    if moment.is_timestamp() { moment } else { DataType::Timestamp }
}

/// `moment` plus `count` times `period`. Infinity stays what it is.
pub(crate) fn shift(moment: Expr, period: Period, count: Expr) -> Result<Expr> {
    let data_type = timestamp_type(moment.data_type);
    let shift = RowFunction::keyed(format!("add {period}"), move |cells| {
        let (Some(nanos), count) = (finite(cells[0].key()), cells[1].key()) else {
            return Ok(Some(cells[0].key()));
        };
        let moved = || {
            add_months(nanos, count.checked_mul(period.months)?)?
                .checked_add(count.checked_mul(period.nanos)?)
        };
        in_range(moved()).map(Some)
    });
    // The last days of a month can all move to one day, and their times then lose their order.
    shift.rising_if(period.months == 0).of(data_type, vec![cast(moment, data_type)?, count])
}

/// `count` times `period`, with a month as 30 days.
pub(crate) fn interval(period: Period, count: Expr) -> Result<Expr> {
    let nanos =
        in_range(Period { months: 0, nanos: period.nanos + period.months * 30 * DAY }.duration())?;
    RowFunction::keyed(format!("{period} times"), move |it| {
        in_range(it[0].key().checked_mul(nanos)).map(Some)
    })
    .of(DataType::Interval, vec![count])
}

/// `None` if there is no such operation.
pub(super) fn arithmetic(left: Expr, operator: Operator, right: Expr) -> Result<Option<Expr>> {
    use DataType::{Date, Interval};
    let sign = if operator == Operator::Subtract { -1 } else { 1 };
    let difference = |sides: DataType, result| {
        let subtract = RowFunction::keyed(format!("difference {sign}"), move |it| {
            in_range(Some(it[0].key() + sign * it[1].key())).map(Some)
        });
        subtract.of(result, vec![cast(left.clone(), sides)?, cast(right.clone(), sides)?])
    };
    let scaled = |divides: bool| {
        let scale = RowFunction::keyed(if divides { "divide" } else { "multiply" }, move |it| {
            let (micros, by) = (it[0].key() as f64 / 1e3, it[1].float());
            let micros = if divides { (micros / by).trunc() } else { (micros * by).round() };
            in_range((micros as i128).checked_mul(1000).filter(|_| !micros.is_nan())).map(Some)
        });
        scale.of(Interval, vec![left.clone(), cast(right.clone(), DataType::Double)?])
    };
    let (a, b) = (left.data_type, right.data_type);
    Ok(Some(match (a, operator, b) {
        _ if left.is_null() || right.is_null() => Expr::null(if left.is_null() { b } else { a }),
        (_, Operator::Add, _) if b.is_moment() && !a.is_moment() => {
            return arithmetic(right, operator, left);
        }
        (_, Operator::Multiply, Interval) if a.is_number() => {
            return arithmetic(right, operator, left);
        }
        (_, Operator::Subtract, _) if right.is_untyped() => {
            return arithmetic(left, operator, cast(right, a)?);
        }
        (_, Operator::Subtract, _) if left.is_untyped() => {
            return arithmetic(cast(left, b)?, operator, right);
        }
        (Date, Operator::Add | Operator::Subtract, _) if b.scale() == Some(0) => {
            cast(shift(left, Period { months: 0, nanos: sign * DAY }, right)?, Date)?
        }
        (_, Operator::Add | Operator::Subtract, Interval) if a.is_moment() => {
            shift(left, Period { months: 0, nanos: sign }, right)?
        }
        (Date, Operator::Subtract, Date) => difference(Date, DataType::BigInt)?,
        (_, Operator::Subtract, _) if a.is_moment() && b.is_moment() => {
            difference(common_type(a, b).unwrap_or(a), Interval)?
        }
        (Interval, Operator::Add | Operator::Subtract, Interval) => difference(Interval, Interval)?,
        (Interval, Operator::Multiply, _) if b.is_number() => scaled(false)?,
        (Interval, Operator::Divide, _) if b.is_number() => scaled(true)?,
        _ => return Ok(None),
    }))
}

fn now() -> Expr {
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    Expr::constant(Datum::Key(micros as i128 * 1000), DataType::TimestampTz)
}

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    let moment =
        call.arguments.last().map_or(DataType::Timestamp, |it| timestamp_type(it.data_type));
    let part = || Part::named(call.quoted(0)?);
    let without_part =
        || Call { name: call.name, arguments: call.arguments.iter().skip(1).cloned().collect() };
    Ok(Some(match call.name {
        "now" | "current_timestamp" => call.typed(&[], 0).map(|_| now())?,
        "today" | "current_date" => call.typed(&[], 0).and_then(|_| cast(now(), DataType::Date))?,
        "date" => cast(call.typed(&[moment], 0)?.remove(0), DataType::Date)?,
        "date_trunc" | "datetrunc" => {
            let part = part()?.truncating()?;
            RowFunction::keyed(format!("start of {part:?}"), move |it| {
                Ok(Some(finite(it[0].key()).map_or(it[0].key(), |nanos| part.start(nanos))))
            })
            .rising_if(true)
            .of(moment, without_part().typed(&[moment], 0)?)?
        }
        "date_part" | "datepart" => extract(part()?, &without_part(), moment)?,
        "date_diff" | "datediff" => {
            let part = part()?.truncating()?;
            RowFunction::keyed(format!("{part:?}s between"), move |it| {
                Ok(finite(it[0].key())
                    .zip(finite(it[1].key()))
                    .map(|(from, to)| part.crossings(from, to)))
            })
            .of(DataType::BigInt, without_part().typed(&[moment; 2], 0)?)?
        }
        "strftime" => {
            let arguments = call.typed(
                &[call.first_type(DataType::is_timestamp, DataType::Timestamp), DataType::Text],
                0,
            )?;
            format(arguments[0].clone(), call.quoted(1)?)?
        }
        "dayname" => format(call.typed(&[moment], 0)?.remove(0), "%A")?,
        "monthname" => format(call.typed(&[moment], 0)?.remove(0), "%B")?,
        name if name.len() > 2
            && let Ok(part) = Part::named(name) =>
        {
            extract(part, call, moment)?
        }
        _ => return Ok(None),
    }))
}

fn extract(part: Part, call: &Call, moment: DataType) -> Result<Expr> {
    let is_interval = call.arguments.first().is_some_and(|it| it.data_type == DataType::Interval);
    let arguments = call.typed(&[if is_interval { DataType::Interval } else { moment }], 0)?;
    if is_interval && part.of_interval(0).is_none() {
        return Err(Error::Query(
            "an interval has only days, hours and shorter parts, and an epoch".into(),
        ));
    }
    let extract = RowFunction::keyed(format!("{part:?}").to_lowercase(), move |cells| {
        Ok(finite(cells[0].key()).and_then(|nanos| match part {
            Part::Epoch => Some(float_key(super::cast::to_double(nanos / 1000, 6))),
            _ if is_interval => part.of_interval(nanos),
            _ => Some(part.of(nanos)),
        }))
    });
    let result = if part == Part::Epoch { DataType::Double } else { DataType::BigInt };
    extract.rising_if(matches!(part, Part::Year | Part::Epoch)).of(result, arguments)
}

fn format(moment: Expr, written: &str) -> Result<Expr> {
    let mut specifiers = written.split("%%").flat_map(|piece| piece.split('%').skip(1));
    let is_known = |rest: &str| {
        rest.starts_with(|it| "aAbBdfGHIjmMpSuUVwWyY".contains(it))
            || rest
                .strip_prefix('-')
                .is_some_and(|rest| rest.starts_with(|it| "dHIjmMSy".contains(it)))
    };
    if let Some(unknown) = specifiers.find(|rest| !is_known(rest)) {
        return Err(Error::Unsupported(format!("the format %{}", excerpt(unknown))));
    }
    let pieces: Vec<String> = written.split("%%").map(|piece| piece.replace("%f", "%6f")).collect();
    let items: Vec<Item> =
        StrftimeItems::new(&pieces.join("%%")).parse_to_owned().unwrap_or_default();
    let format = RowFunction::any(format!("strftime {written}"), move |cells, output| {
        let nanos = cells[0].key();
        let moment = DateTime::from_timestamp(
            nanos.div_euclid(SECOND) as i64,
            nanos.rem_euclid(SECOND) as u32,
        )
        .filter(|moment| (0..10_000).contains(&moment.year()))
        .ok_or_else(|| Error::Query("strftime takes the years from 0 to 9999".into()))?;
        let mut text = String::new();
        let _ = write!(text, "{}", moment.format_with_items(items.iter()));
        output.extend(text.as_bytes());
        Ok(Some(0))
    });
    format.of(DataType::Text, vec![moment])
}
