//! The moment and the time zone of a statement.

mod zone;

use std::cell::RefCell;
use std::time::{SystemTime, UNIX_EPOCH};

use bitsift_value::{ENDLESS_NANOS, NANOS_PER_DAY, NANOS_PER_SECOND, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::zone::Zone;

pub(crate) const DAY: i128 = NANOS_PER_DAY as i128;
pub(crate) const SECOND: i128 = NANOS_PER_SECOND as i128;

/// `None` for an infinite moment.
pub(crate) fn finite(nanos: i128) -> Option<i128> {
    (nanos.unsigned_abs() < ENDLESS_NANOS as u128).then_some(nanos)
}

thread_local! {
    /// That of the statement which this thread is binding.
    static CURRENT: RefCell<Option<Clock>> = const { RefCell::new(None) };
}

/// What `now()` is in a statement, and the time zone in which it reads a `timestamptz`.
///
/// ```
/// let clock = bitsift_query::Clock::now().in_zone("europe/oslo")?;
/// assert_eq!(clock.zone_name(), "Europe/Oslo");
/// # Ok::<(), bitsift_value::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clock {
    /// Since 1970.
    micros: u64,
    zone: Zone,
}

impl Clock {
    /// The present moment, in UTC.
    pub fn now() -> Clock {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Clock { micros: now.as_micros() as u64, zone: Zone::UTC }
    }

    /// The same moment in a zone such as `Europe/Oslo` or `UTC+2`, in any letter case.
    pub fn in_zone(&self, name: &str) -> Result<Clock> {
        Ok(Clock { zone: Zone::named(name)?, ..*self })
    }

    /// The name of its zone.
    pub fn zone_name(&self) -> String {
        self.zone.to_string()
    }

    /// Runs `bind` with this as the clock of the statements that this thread binds. They keep it
    /// when they are run later, or on other threads.
    pub fn apply<T>(&self, bind: impl FnOnce() -> T) -> T {
        /// Puts the outer clock back, also after a panic.
        struct Outer(Option<Clock>);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        bind()
    }

    /// The one that is applied, or else [`Clock::now`].
    pub fn current() -> Clock {
        CURRENT.with_borrow(Clone::clone).unwrap_or_else(Clock::now)
    }

    /// How many seconds its zone is ahead of UTC, so many nanoseconds after 1970.
    pub fn offset_at(&self, instant: i128) -> i64 {
        self.zone.offset(instant)
    }

    pub(crate) fn is_utc(&self) -> bool {
        self.zone.is_utc()
    }

    pub(crate) fn nanos(&self) -> i128 {
        i128::from(self.micros) * 1000
    }
}

impl Zone {
    /// That of the statement which is being bound. Ask while an expression is built, and never
    /// while it is computed.
    pub fn current() -> Zone {
        CURRENT.with_borrow(|clock| clock.as_ref().map_or(Zone::UTC, |clock| clock.zone))
    }
}
