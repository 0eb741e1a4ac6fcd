//! `time_bucket`, which cuts time into stretches of one width.

use bitsift_value::{Cell, DataType, Date, Error, Interval, Result, gcd};

use super::arithmetic::{add_to, out_of_range};
use super::parts::split;
use super::{DAY, finite, timestamp_type};
use crate::clock::Zone;
use crate::expr::cast::cast;
use crate::expr::grain::Grain;
use crate::expr::{Call, Expr, RowFunction};

/// Buckets of months start from 2000-01-01, and all others from the Monday after it.
const FIRST_OF_2000: i128 = 10_957 * DAY;
const FIRST_MONDAY: i128 = FIRST_OF_2000 + 2 * DAY;

/// What a third argument is.
#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    Usual,
    /// An interval by which all buckets are moved.
    Offset,
    /// A moment at which one bucket starts.
    Origin,
    /// The zone of the calendar. As in DuckDB it is otherwise UTC, whatever the statement's is.
    Zone,
}

pub(super) fn call(call: &Call) -> Result<Expr> {
    let own = timestamp_type(call);
    let (anchor, third) = match call.arguments.get(2) {
        None => (Anchor::Usual, own),
        Some(it) if it.data_type == DataType::Interval => (Anchor::Offset, it.data_type),
        Some(it) if it.data_type == DataType::Text && own == DataType::TimestampTz => {
            (Anchor::Zone, it.data_type)
        }
        Some(_) => (Anchor::Origin, own),
    };
    let mut arguments = call.typed(&[DataType::Interval, own, third], 1)?;
    // Only a function of its first argument can be rising.
    arguments.swap(0, 1);
    let constant = arguments.get(2).and_then(Expr::as_constant).filter(|&it| it != Cell::Null);
    let zone =
        constant.filter(|_| anchor == Anchor::Zone).map(|it| Zone::named(it.text())).transpose()?;
    let is_rising = match anchor {
        Anchor::Usual => true,
        Anchor::Offset => constant.is_some_and(|it| Interval::of_key(it.key()).months == 0),
        Anchor::Origin => constant.is_some_and(|it| finite(it.key()).is_some()),
        Anchor::Zone => zone.is_some_and(Zone::keeps_days_in_order),
    };
    let width = arguments[1].as_constant().map(|it| Interval::of_key(it.key()));
    let grain = width.filter(|_| is_rising).and_then(|width| {
        let (origin, zone) = match (anchor, constant.map_or(0, Cell::key), zone) {
            (_, _, Some(zone)) if width.nanos == 0 => (0, zone),
            (_, _, Some(zone)) => (zone.to_instant(FIRST_MONDAY), Zone::UTC),
            (Anchor::Offset, offset, _) => (Interval::of_key(offset).total_nanos(), Zone::UTC),
            (_, origin, _) => (origin, Zone::UTC),
        };
        let unit = [width.nanos, origin].map(i128::unsigned_abs).into_iter().fold(DAY as u128, gcd);
        (unit > 1).then_some(Grain::Counts(unit as i64, zone))
    });
    let bucket = RowFunction::keyed(call.name, move |cells| {
        let (nanos, width) = (cells[0].key(), checked(Interval::of_key(cells[1].key()))?);
        let start = match anchor {
            Anchor::Origin if finite(cells[2].key()).is_none() => return Ok(None),
            _ if finite(nanos).is_none() => return Ok(Some(nanos)),
            Anchor::Usual => Some(start(nanos, width, usual_origin(width))),
            Anchor::Origin => Some(start(nanos, width, cells[2].key())),
            Anchor::Offset => moved_start(nanos, own, width, Interval::of_key(cells[2].key())),
            Anchor::Zone => {
                Some(start_in(zone.map_or_else(|| Zone::named(cells[2].text()), Ok)?, nanos, width))
            }
        };
        start.and_then(finite).map(Some).ok_or_else(out_of_range)
    });
    let usual = width.filter(|&it| anchor == Anchor::Usual && it.months == 0);
    let bucket =
        bucket.with_narrow_step(usual.and_then(|it| narrow_start(it.total_nanos(), FIRST_MONDAY)));
    let bucket = bucket.with_grain(grain).rising_if(is_rising).of(own, arguments)?;
    let is_date = call.type_at(1) == DataType::Date && !call.type_at(2).is_timestamp();
    if is_date { cast(bucket, DataType::Date) } else { Ok(bucket) }
}

/// Gives the start of a key's bucket of so many `nanos`, one of which starts at `origin`.
pub(super) fn narrow_start(
    nanos: i128,
    origin: i128,
) -> Option<impl Fn(i64) -> Option<i64> + use<>> {
    let width = i64::try_from(nanos).ok().filter(|&it| it > 0)?;
    let offset = origin.rem_euclid(nanos) as i64;
    Some(move |key: i64| key.checked_sub(key.checked_sub(offset)?.rem_euclid(width)))
}

fn checked(width: Interval) -> Result<Interval> {
    if width.months != 0 && (width.days, width.nanos) != (0, 0) {
        Err(Error::query("the width of a bucket cannot mix months with days or a time"))
    } else if width.total_nanos() <= 0 {
        Err(Error::query("the width of a bucket must be above zero"))
    } else {
        Ok(width)
    }
}

fn usual_origin(width: Interval) -> i128 {
    if width.months == 0 { FIRST_MONDAY } else { FIRST_OF_2000 }
}

/// For buckets of months, only the month of the `origin` counts.
fn start(nanos: i128, width: Interval, origin: i128) -> i128 {
    if width.months == 0 {
        return nanos - (nanos - origin).rem_euclid(width.total_nanos());
    }
    let [date, origin] = [nanos, origin].map(|it| Date::of_days(split(it).0));
    let excess = (date.months() - origin.months()).rem_euclid(width.months);
    i128::from(Date { day: 1, ..date }.plus_months(-excess).days()) * DAY
}

fn moved_start(nanos: i128, own: DataType, width: Interval, offset: Interval) -> Option<i128> {
    let earlier = add_to(nanos, own, offset.times(-1)?, Zone::UTC)?;
    add_to(start(earlier, width, usual_origin(width)), own, offset, Zone::UTC)
}

/// Days and months follow the zone's calendar, and hours are always equally long.
fn start_in(zone: Zone, instant: i128, width: Interval) -> i128 {
    if width.nanos != 0 {
        return start(instant, width, zone.to_instant(FIRST_MONDAY));
    }
    let local_start = |local| start(local, width, usual_origin(width));
    let first = local_start(zone.to_local(instant));
    // Where midnight comes twice, a bucket starts at the second.
    match zone.to_instant(first) {
        late if late > instant => zone.to_instant(local_start(first - 1)),
        start => start,
    }
}
