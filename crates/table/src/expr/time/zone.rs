//! Time zones, from the database that is compiled in, so that every machine gives one answer.

use bitsift_value::CYCLE_DAYS;
use bitsift_value::spelling::Zone;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{DAY, SECOND};

/// `None` if there is no such zone.
pub(crate) fn find(zone: Zone) -> Option<TimeZone> {
    match zone {
        Zone::Unstated => Some(TimeZone::UTC),
        Zone::Offset(seconds) => Offset::from_seconds(seconds as i32).ok().map(TimeZone::fixed),
        Zone::Named(name) => TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()),
    }
}

/// A moment within the library's years that every zone treats as it does `nanos`.
fn alike(nanos: i128) -> Timestamp {
    let cycle = i128::from(CYCLE_DAYS) * DAY;
    let nanos = if nanos > 2 * cycle { cycle + nanos % cycle } else { nanos.max(-cycle) };
    Timestamp::from_nanosecond(nanos).unwrap_or_default()
}

/// The instant at which the zone's clocks show `local`: the later one if they are turned back then.
pub(crate) fn to_instant(zone: &TimeZone, local: i128) -> i128 {
    let clock = Offset::UTC.to_datetime(alike(local));
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { after: offset, .. }) = zone.to_ambiguous_timestamp(clock).offset();
    local - i128::from(offset.seconds()) * SECOND
}
