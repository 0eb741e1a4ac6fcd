//! `CAST`, which rounds as DuckDB's does, and the common type of several values.

use bitsift_bitmap::kernel;
use bitsift_value::spelling::{
    self, CastMoment, parse_boolean, parse_interval, parse_number, parse_whole_number,
};
use bitsift_value::{
    Cell, Column, DataType, Error, Fault, NANOS_PER_DAY, Result, Strings, Value, float_key,
    float_of_key, power_of_ten, sort_key,
};

use super::functions::{ScalarFunction, function};
use super::grain::Grain;
use super::round::divide_rounding;
use super::{Expr, Function, RowFunction, describe_value};
use crate::clock::Zone;

pub(super) const FUNCTIONS: &[ScalarFunction] =
    &[function(&["typeof"], "x", "The name of the type, such as `BIGINT` or `VARCHAR`", |call| {
        let [value] = call.exactly("one value")?;
        let is_bare_null = value.is_untyped() && value.is_null();
        let name = if is_bare_null { "\"NULL\"".into() } else { standard_name(value.data_type) };
        // Not a constant, which would drop an aggregate in the argument and so change the rows.
        let name = RowFunction::spelled(call.name, move |_, output| output.extend(name.bytes()));
        name.seeing_nulls().of(DataType::Text, vec![value])
    })];

/// As DuckDB names it.
fn standard_name(data_type: DataType) -> String {
    match data_type {
        DataType::List(element) => standard_name(element.data_type()) + "[]",
        DataType::Text => "VARCHAR".into(),
        DataType::Real => "FLOAT".into(),
        DataType::TimestampTz => "TIMESTAMP WITH TIME ZONE".into(),
        other => other.to_string().to_uppercase(),
    }
}

/// A constant that does not convert is an error at once.
pub(crate) fn cast(expr: Expr, to: DataType) -> Result<Expr> {
    let is_constant = expr.as_constant().is_some();
    let cast = convert(expr, to, false)?;
    if is_constant { cast.folded() } else { Ok(cast) }
}

pub(crate) fn convert(expr: Expr, to: DataType, lenient: bool) -> Result<Expr> {
    let from = expr.data_type;
    if from == to {
        Ok(expr)
    } else if expr.is_null() {
        Ok(Expr::null(to))
    } else if let Some(text) = expr.as_constant().filter(|_| expr.is_untyped())
        && to.element().is_some()
        && text.bytes().starts_with(b"{")
    {
        super::lists::array_constant(text.text(), to)
    } else if !converts(from, to) {
        Err(Error::query(format!("a {from} cannot be cast to {to}")))
    } else if let Some(zone) = zone_between(from, to) {
        convert_in_zone(expr, to, lenient, zone)
    } else {
        Expr::apply(Function::Cast { lenient }, to, vec![expr])
    }
}

/// The statement's zone, if it is not UTC and a conversion between these types depends on it.
pub(super) fn zone_between(from: DataType, to: DataType) -> Option<Zone> {
    let is_instant = |it: DataType| it.element().unwrap_or(it) == DataType::TimestampTz;
    Some(Zone::current()).filter(|zone| !zone.is_utc() && is_instant(from) != is_instant(to))
}

/// [`Function::Cast`] has no zone, so this is a function that carries one.
pub(super) fn convert_in_zone(expr: Expr, to: DataType, lenient: bool, zone: Zone) -> Result<Expr> {
    let from = expr.data_type;
    let name = format!("{} to {to}", if lenient { "try_cast" } else { "cast" });
    let convert = RowFunction::any(name, move |cells, output| {
        match convert_cell_in(zone, cells[0], from, to, lenient, &mut Strings::default()) {
            Some(converted) => RowFunction::result(converted, output),
            None if lenient => Ok(None),
            None => Err(refusal(cells[0], from, to)),
        }
    });
    let has_date = from == DataType::Date || to == DataType::Date;
    let keeps_order = if has_date { zone.keeps_days_in_order() } else { zone.is_fixed() };
    let is_rising = from.is_moment() && to.is_moment() && keeps_order;
    let grain = match to {
        _ if !from.is_timestamp() => None,
        DataType::Date => Some(Grain::Counts(NANOS_PER_DAY, zone)),
        _ => to.is_timestamp().then_some(Grain::Adds(0, zone)),
    };
    convert.with_grain(grain).in_zone(zone).rising_if(is_rising).of(to, vec![expr])
}

fn refusal(cell: Cell, from: DataType, to: DataType) -> Error {
    Error::query(format!("{} cannot be cast to {to}", describe_value(cell, from)))
        .with_help("TRY_CAST gives NULL for such values")
        .because(Fault::Conversion)
}

fn converts(from: DataType, to: DataType) -> bool {
    let is_numeric = |it: DataType| it.is_number() || it == DataType::Boolean;
    match (from.element(), to.element()) {
        (Some(from), Some(to)) => converts(from, to),
        (None, Some(_)) => false,
        _ => {
            from == to
                || from == DataType::Text
                || to == DataType::Text
                || is_numeric(from) && is_numeric(to)
                || from.is_moment() && to.is_moment()
        }
    }
}

/// The type that values of both are compared or combined in.
pub(crate) fn common_type(a: DataType, b: DataType) -> Option<DataType> {
    match (a, b) {
        (DataType::Real, other) | (other, DataType::Real) if other.scale().is_some() => {
            Some(DataType::Real)
        }
        (DataType::Boolean, other) | (other, DataType::Boolean) if other.scale() == Some(0) => {
            Some(other)
        }
        _ => a.widened(b),
    }
}

/// The common type of `values`, and all of them in it.
pub(crate) fn unify(values: Vec<Expr>) -> Result<(DataType, Vec<Expr>)> {
    let mut types = values.iter().filter(|it| !it.is_untyped()).map(|it| it.data_type);
    let quoted =
        || values.iter().find(|it| !it.is_null()).or(values.first()).map(|it| it.data_type);
    let first = types.next().or_else(quoted).unwrap_or(DataType::Text);
    let common = types.try_fold(first, |a, b| {
        common_type(a, b).ok_or_else(|| {
            Error::query(format!(
                "a {a} and a {b} do not go together; CAST one to the other's type"
            ))
        })
    })?;
    Ok((common, values.into_iter().map(|value| cast(value, common)).collect::<Result<_>>()?))
}

pub(super) fn compute(input: &Column, to: DataType, lenient: bool) -> Result<Column> {
    let from = input.data_type;
    if let Some(keys) = input.narrow().and_then(|keys| convert_all(keys, from, to)) {
        return Ok(Column::from_keys(to, keys, input.nulls().to_vec()));
    }
    let (mut output, mut spare) = (Column::new(to, input.len()), Strings::default());
    for cell in input.cells() {
        spare.clear();
        match convert_cell(cell, from, to, lenient, &mut spare) {
            Some(converted) => output.push(converted),
            None if lenient => output.push_null(),
            None => return Err(refusal(cell, from, to)),
        }
    }
    Ok(output)
}

/// The casts that arithmetic makes, and those between dates and timestamps, in tight loops.
fn convert_all(keys: &[i64], from: DataType, to: DataType) -> Option<Vec<i64>> {
    let largest = super::arithmetic::largest(keys);
    let factor = match (from, to) {
        (DataType::Timestamp, DataType::Date) => {
            return Some(kernel::map(keys, move |key| key.div_euclid(NANOS_PER_DAY)));
        }
        (DataType::Date, DataType::Timestamp) => NANOS_PER_DAY,
        (DataType::Boolean, DataType::BigInt) => 1,
        (_, DataType::Double) if largest < 1 << 53 => {
            return Some(match power_of_ten(from.scale()?.into()) as f64 {
                1.0 => kernel::map(keys, move |key| float_key(key as f64) as i64),
                unit => kernel::map(keys, move |key| float_key(key as f64 / unit) as i64),
            });
        }
        _ => i64::try_from(power_of_ten(to.scale()?.checked_sub(from.scale()?)?.into())).ok()?,
    };
    let reach = i64::try_from(largest).ok()?.checked_mul(factor)?;
    to.key_range().contains(&-i128::from(reach)).then(|| kernel::map(keys, move |key| key * factor))
}

/// `None` if it does not convert; if `lenient`, such an element of a list is NULL. New bytes go into
/// `spare`, which must be empty. The zone is UTC.
pub(crate) fn convert_cell<'a>(
    cell: Cell<'a>,
    from: DataType,
    to: DataType,
    lenient: bool,
    spare: &'a mut Strings,
) -> Option<Cell<'a>> {
    convert_cell_in(Zone::UTC, cell, from, to, lenient, spare)
}

fn convert_cell_in<'a>(
    zone: Zone,
    cell: Cell<'a>,
    from: DataType,
    to: DataType,
    lenient: bool,
    spare: &'a mut Strings,
) -> Option<Cell<'a>> {
    match (from.element(), to.element()) {
        _ if cell == Cell::Null || from == to => return Some(cell),
        _ if from == DataType::TimestampTz && to == DataType::Text => {
            spare.push(zone.spell(cell.key()).as_bytes());
        }
        (Some(DataType::TimestampTz), None) => {
            let (texts, mut spelled) = (to.list()?, Strings::default());
            let spelled = convert_cell_in(zone, cell, from, texts, false, &mut spelled)?;
            spare.push(Value::of_cell(spelled, texts).to_string().as_bytes());
        }
        _ if to == DataType::Text => {
            spare.push(Value::of_cell(cell, from).to_string().as_bytes());
        }
        (Some(from), Some(to)) => spare.push_with(|list| {
            let (mut elements, mut text) = (cell.bytes(), Vec::new());
            while !elements.is_empty() {
                let (element, mut spare) =
                    (sort_key::read(&mut elements, &mut text), Strings::default());
                let element = convert_cell_in(zone, element, from, to, false, &mut spare);
                sort_key::write_element(element.or(lenient.then_some(Cell::Null))?, list);
            }
            Some(())
        })?,
        _ if from == DataType::Text && to.is_moment() => {
            return moment_key(CastMoment::parse(cell.text())?, to, zone).map(Cell::Key);
        }
        _ if from == DataType::Text => return parse(cell.text(), to).map(Cell::Key),
        _ if from.is_moment() => {
            return Some(Cell::Key(convert_moment(cell.key(), from, to, zone)));
        }
        _ => return convert_key(cell.key(), from, to).map(Cell::Key),
    }
    Some(Cell::Text(spare.get(0)))
}

#[inline]
fn convert_moment(key: i128, from: DataType, to: DataType, zone: Zone) -> i128 {
    let day = i128::from(NANOS_PER_DAY);
    let local = match from {
        DataType::Date => key * day,
        DataType::TimestampTz => zone.to_local(key),
        _ => key,
    };
    match to {
        DataType::Date => local.div_euclid(day),
        DataType::TimestampTz => zone.to_instant(local),
        _ => local,
    }
}

fn convert_key(key: i128, from: DataType, to: DataType) -> Option<i128> {
    let own_scale = from.scale().unwrap_or(0);
    let float = || if from.is_float() { float_of_key(key) } else { to_double(key, own_scale) };
    let units = match (to, to.scale()) {
        (DataType::Boolean, _) => return Some((float() != 0.0).into()),
        (DataType::Real, _) => {
            let real = float() as f32;
            return (real.is_finite() == float().is_finite()).then(|| float_key(real.into()));
        }
        (_, None) => return Some(float_key(float())),
        _ if from.is_float() && !float().is_finite() => return None,
        (DataType::Decimal { scale, .. }, _) if from.is_float() => {
            (float() * power_of_ten(scale.into()) as f64).round() as i128
        }
        _ if from.is_float() => float().round_ties_even() as i128,
        (_, Some(scale)) => match scale.checked_sub(own_scale) {
            Some(more) => key.checked_mul(power_of_ten(more.into()))?,
            None => divide_rounding(key, power_of_ten((own_scale - scale).into())),
        },
    };
    to.key_range().contains(&units).then_some(units)
}

pub(crate) fn to_double(units: i128, scale: u8) -> f64 {
    let unit = power_of_ten(scale.into());
    match units.unsigned_abs() < 1 << 53 {
        true => units as f64 / unit as f64,
        false => (units / unit) as f64 + (units % unit) as f64 / unit as f64,
    }
}

/// The key of a quoted value, in the zone UTC.
pub(crate) fn parse(text: &str, to: DataType) -> Option<i128> {
    match to {
        DataType::Boolean => parse_boolean(text.as_bytes(), true).map(i128::from),
        DataType::Interval => parse_interval(text)?.key(),
        _ if to.is_moment() => moment_key(CastMoment::parse(text)?, to, Zone::UTC),
        DataType::Real => Some(float_key(parse_number(text)?.to_float::<f32>().into())),
        DataType::Double => Some(float_key(parse_number(text)?.to_double())),
        _ => {
            let number =
                if to.scale()? == 0 { parse_whole_number(text) } else { parse_number(text) };
            Some(number?.rounded_units(to.scale()?)).filter(|units| to.key_range().contains(units))
        }
    }
}

/// As in DuckDB, a date loses the time, and a plain timestamp the zone. An instant that states no
/// zone is in the `usual` one.
pub(super) fn moment_key(moment: CastMoment, to: DataType, usual: Zone) -> Option<i128> {
    let local = moment.local_nanos();
    Some(match (to, moment.zone) {
        (DataType::Date, _) => moment.days.into(),
        (DataType::Timestamp, _) => local,
        (_, spelling::Zone::Unstated) => usual.to_instant(local),
        (_, spelling::Zone::Offset(seconds)) => Zone::Fixed(seconds).to_instant(local),
        (_, spelling::Zone::Named(name)) => Zone::find(name)?.to_instant(local),
    })
}
