//! Functions of dates, timestamps and intervals, in UTC.

pub(crate) mod arithmetic;
mod format;
mod parts;
pub(crate) mod zone;

use self::arithmetic::giving_interval;
use self::format::Format;
use self::parts::{Part, unit_named};
use bitsift_value::spelling::Unit;
use bitsift_value::{
    DataType, Datum, ENDLESS_NANOS, Error, Interval, NANOS_PER_DAY, NANOS_PER_SECOND, Result,
    Value, float_key,
};

use super::cast::{cast, to_double};
use super::row_function::RowFunction;
use super::{Call, Expr};

const DAY: i128 = NANOS_PER_DAY as i128;
const SECOND: i128 = NANOS_PER_SECOND as i128;

fn finite(nanos: i128) -> Option<i128> {
    (nanos.abs() < ENDLESS_NANOS).then_some(nanos)
}

fn timestamp_type(moment: DataType) -> DataType {
    if moment.is_timestamp() { moment } else { DataType::Timestamp }
}

fn now() -> Expr {
    let micros = crate::sql::Setting::micros();
    Expr::constant(Datum::Key(micros as i128 * 1000), DataType::TimestampTz)
}

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    let last = call.arguments.last().map_or(DataType::Timestamp, |it| it.data_type);
    let moment = timestamp_type(last);
    let unit = || unit_named(call.quoted(0)?);
    let without_part =
        || Call { name: call.name, arguments: call.arguments.iter().skip(1).cloned().collect() };
    Ok(Some(match call.name {
        "now" | "current_timestamp" => call.typed(&[], 0).map(|_| now())?,
        "today" | "current_date" => call.typed(&[], 0).and_then(|_| cast(now(), DataType::Date))?,
        "date" if last == DataType::Text => {
            cast(call.typed(&[last], 0)?.remove(0), DataType::Date)?
        }
        "date" => cast(call.typed(&[moment], 0)?.remove(0), DataType::Date)?,
        "date_trunc" | "datetrunc" if last == DataType::Interval => {
            let unit = unit()?;
            giving_interval(
                format!("whole {unit:?}s"),
                without_part().typed(&[last], 0)?,
                move |it| Some(parts::truncate(unit, Interval::of_key(it[0].key()))),
            )?
        }
        "date_trunc" | "datetrunc" => {
            let unit = unit()?;
            RowFunction::keyed(format!("start of {unit:?}"), move |it| {
                Ok(Some(finite(it[0].key()).map_or(it[0].key(), |it| parts::start_of(unit, it))))
            })
            .rising_if(true)
            .of(moment, without_part().typed(&[moment], 0)?)?
        }
        "date_part" | "datepart" => extract(Part::named(call.quoted(0)?)?, &without_part(), last)?,
        "date_diff" | "datediff" => {
            let unit = unit()?;
            RowFunction::keyed(format!("{unit:?}s between"), move |it| {
                let ends = finite(it[0].key()).zip(finite(it[1].key()));
                Ok(ends.map(|(from, to)| parts::crossings(unit, from, to)))
            })
            .of(DataType::BigInt, without_part().typed(&[moment; 2], 0)?)?
        }
        "strftime" if last.is_moment() => {
            format(call.typed(&[DataType::Text, moment], 0)?.remove(1), call.quoted(0)?, true)?
        }
        "strftime" => {
            let moment = call.first_type(DataType::is_timestamp, DataType::Timestamp);
            match &call.typed(&[moment, DataType::Text], 0)?[..] {
                [_, written] if written.is_null() => written.clone(),
                arguments => format(arguments[0].clone(), call.quoted(1)?, true)?,
            }
        }
        "dayname" => format(call.typed(&[moment], 0)?.remove(0), "%A", false)?,
        "monthname" => format(call.typed(&[moment], 0)?.remove(0), "%B", false)?,
        name if name.len() > 2
            && let Ok(part) = Part::named(name) =>
        {
            extract(part, call, last)?
        }
        _ => return Ok(None),
    }))
}

fn extract(part: Part, call: &Call, subject: DataType) -> Result<Expr> {
    let is_interval = subject == DataType::Interval;
    let arguments =
        call.typed(&[if is_interval { subject } else { timestamp_type(subject) }], 0)?;
    if is_interval && part.of_interval(Interval::default()).is_none() {
        return Err(Error::query(format!("an interval has no {}", part.name())));
    }
    let extract = RowFunction::keyed(part.name(), move |cells| {
        let value = match is_interval {
            true => part.of_interval(Interval::of_key(cells[0].key())),
            false => finite(cells[0].key()).map(|nanos| part.of(nanos)),
        };
        Ok(value.map(|it| if part == Part::Epoch { float_key(to_double(it, 6)) } else { it }))
    });
    let result = if part == Part::Epoch { DataType::Double } else { DataType::BigInt };
    let is_rising = !is_interval && matches!(part, Part::Unit(Unit::Year) | Part::Epoch);
    extract.rising_if(is_rising).of(result, arguments)
}

/// Infinity is spelled out if `spells_infinity`, and NULL otherwise.
fn format(moment: Expr, written: &str, spells_infinity: bool) -> Result<Expr> {
    let format = Format::parse(written)?;
    let zone = if moment.data_type == DataType::TimestampTz { "UTC" } else { "" };
    let name = if spells_infinity { "strftime" } else { "name" };
    let format = RowFunction::any(format!("{name} {written}"), move |cells, output| {
        match finite(cells[0].key()) {
            Some(nanos) => format.write(nanos, zone, output),
            None if spells_infinity => {
                output.extend(Value::Timestamp(cells[0].key()).to_string().bytes())
            }
            None => return Ok(None),
        }
        Ok(Some(0))
    });
    format.of(DataType::Text, vec![moment])
}
