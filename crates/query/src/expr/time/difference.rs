//! The time between two moments.

use bitsift_value::spelling::Unit;
use bitsift_value::{DataType, Date, Interval, Result};

use super::arithmetic::in_range;
use super::parts::{self, Part, split, unit_named};
use super::{DAY, add_interval, finite, now, timestamp_type, without_first, zone_of};
use crate::clock::Zone;
use crate::expr::arithmetic::{self, Operator};
use crate::expr::cast::cast;
use crate::expr::functions::{ScalarFunction, function};
use crate::expr::grain::Grain;
use crate::expr::{Call, Expr, RowFunction};

pub(in crate::expr) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["date_diff", "datediff"],
        "unit, from, to",
        "How many starts of the unit lie between them",
        date_diff,
    ),
    function(
        &["date_sub", "datesub"],
        "unit, from, to",
        "How many whole units lie between them",
        // As in DuckDB, instants are counted from `from`, and other moments from the earlier one.
        |call| match timestamp_type(call) {
            DataType::TimestampTz => count(call, "wholly between", whole_units),
            _ => count(call, "wholly between", |zone, unit, from, to| {
                (to - from).signum() * whole_units(zone, unit, from.min(to), from.max(to))
            }),
        },
    ),
    function(
        &["age"],
        "[to,] from",
        "The years, months, days and time between them; `to` is today unless it is given",
        age,
    ),
];

/// In UTC it is a difference of two counts. Each reads one column, and so is computed for few rows.
fn date_diff(call: &Call) -> Result<Expr> {
    let (unit, own) = (unit_named(call.quoted(0)?)?, timestamp_type(call));
    let grain = Part::Unit(unit).grain().filter(|_| unit != Unit::Week && zone_of(own).is_utc());
    if grain.is_none() {
        return count(call, "between", crossings);
    }
    let since = RowFunction::keyed(format!("{unit:?}s since 1970"), move |it| {
        Ok(finite(it[0].key()).map(|nanos| parts::crossings(unit, 0, nanos)))
    });
    let (since, mut ends) = (
        since.with_grain(grain.map(|it| Grain::Counts(it, Zone::UTC))).rising_if(true),
        without_first(call).typed(&[own; 2], 0)?,
    );
    let [from, to] = [(); 2].map(|()| since.clone().of(DataType::BigInt, vec![ends.remove(0)]));
    arithmetic::apply(to?, Operator::Subtract, from?)
}

fn count(call: &Call, name: &str, body: fn(Zone, Unit, i128, i128) -> i128) -> Result<Expr> {
    let (unit, own) = (unit_named(call.quoted(0)?)?, timestamp_type(call));
    let zone = zone_of(own);
    let count = RowFunction::keyed(format!("{unit:?}s {name}"), move |it| {
        let ends = finite(it[0].key()).zip(finite(it[1].key()));
        Ok(ends.map(|(from, to)| body(zone, unit, from, to)))
    });
    count.in_zone(zone).of(DataType::BigInt, without_first(call).typed(&[own; 2], 0)?)
}

fn crossings(zone: Zone, unit: Unit, from: i128, to: i128) -> i128 {
    match unit.length().nanos {
        0 => parts::crossings(unit, zone.to_local(from), zone.to_local(to)),
        _ if zone.is_utc() => parts::crossings(unit, from, to),
        length => (parts::start_in(zone, unit, to) - parts::start_in(zone, unit, from)) / length,
    }
}

fn whole_units(zone: Zone, unit: Unit, from: i128, to: i128) -> i128 {
    match unit.length() {
        Interval { months: 0, days: 0, nanos } => (to - from) / nanos,
        Interval { months: 0, days, .. } => whole_days(zone, from, to) / i128::from(days),
        Interval { months, .. } => whole_months(zone, from, to) / i128::from(months),
    }
}

/// The most steps from `from` that do not pass `to`; negative if they go back. The `guess` is at most
/// one step short.
fn most_steps(from: i128, to: i128, guess: i128, after: impl Fn(i128) -> i128) -> i128 {
    let sign = (to - from).signum();
    let mut steps = (1..=guess.abs() + 1).rev().map(|count| sign * count);
    steps.find(|&steps| sign * (to - after(steps)) >= 0).unwrap_or(0)
}

fn whole_days(zone: Zone, from: i128, to: i128) -> i128 {
    match (to - from) / DAY {
        days if zone.is_fixed() => days,
        guess => most_steps(from, to, guess, |days| zone.add_days(from, days)),
    }
}

fn whole_months(zone: Zone, from: i128, to: i128) -> i128 {
    let start = zone.to_local(from);
    most_steps(from, to, parts::crossings(Unit::Month, start, zone.to_local(to)), |months| {
        let months = Interval { months: months as i64, ..Interval::default() };
        add_interval(start, months).map_or(to, |local| zone.to_instant(local))
    })
}

/// `to - from`, as whole days of the zone's calendar and a rest.
#[inline]
pub(super) fn days_and_time(zone: Zone, from: i128, to: i128) -> Option<Interval> {
    if zone.is_fixed() {
        return Some(Interval::of_nanos(to - from));
    }
    let (start, end) = (from.min(to), from.max(to));
    let days = whole_days(zone, start, end);
    let rest = end - zone.add_days(start, days);
    Interval { months: 0, days: days as i64, nanos: rest }.times((to - from).signum())
}

fn age(call: &Call) -> Result<Expr> {
    let own = timestamp_type(call);
    let mut ends = call.typed(&[own; 2], 1)?;
    if ends.len() == 1 {
        ends.insert(0, cast(now(), DataType::Date)?);
    }
    let ends = ends.into_iter().map(|end| cast(end, DataType::Timestamp)).collect::<Result<_>>()?;
    let age =
        RowFunction::keyed(call.name, |it| match finite(it[1].key()).zip(finite(it[0].key())) {
            Some((from, to)) => in_range(by_fields(from, to).and_then(Interval::key)),
            None => Ok(None),
        });
    age.of(DataType::Interval, ends)
}

/// Subtracts field by field. A month that is borrowed has the days of the earlier moment's.
fn by_fields(from: i128, to: i128) -> Option<Interval> {
    if from > to {
        return by_fields(to, from)?.times(-1);
    }
    let [(start, start_time), (end, end_time)] =
        [from, to].map(split).map(|(days, time)| (Date::of_days(days), time));
    let nanos = i128::from(end_time - start_time);
    let days = i64::from(end.day) - i64::from(start.day) - i64::from(nanos < 0);
    let first = Date { day: 1, ..start };
    Some(Interval {
        months: end.months() - start.months() - i64::from(days < 0),
        days: if days < 0 { days + first.plus_months(1).days() - first.days() } else { days },
        nanos: nanos.rem_euclid(DAY),
    })
}
