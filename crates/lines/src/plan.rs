//! Every set job is one job: keep a state for each key, then pick and order the keys.

use std::path::Path;

use crate::sink::Encoding;
use crate::{Job, Keep, Options};

/// What is kept for each key. An occurrence brings a *tag*: how many lines it stands for or, where
/// inputs are compared, its input's number. Occurrences always arrive in input order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    /// Nothing.
    Seen,
    /// Its count.
    Count(Keep),
    /// How many inputs in a row, from the first, have it; of so many.
    InAll(u64),
    /// Whether any input but the first has it.
    InFirstOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Any,
    FirstSeen,
    /// Only so many.
    Frequency(u64),
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub tally: Tally,
    pub order: Order,
    pub encoding: Encoding,
    /// Whether a key is written when it is first seen.
    pub streams: bool,
    /// Whether an input may be a pipe, whose lines come when they come.
    may_be_live: bool,
}

impl Plan {
    pub fn new(job: Job, inputs: &[impl AsRef<Path>], options: &Options) -> Plan {
        let is_file = |path: &Path| path != "-" && path.is_file();
        let may_be_live = inputs.is_empty() || !inputs.iter().all(|path| is_file(path.as_ref()));
        let end = options.format.line_end();
        let (keys, counted) = (Encoding::Key { end }, Encoding::CountAndKey { end });
        let order = if options.unordered { Order::Any } else { Order::FirstSeen };
        let (tally, order, encoding) = match job {
            Job::Uniq { counts: false, keep: Keep::All } => (Tally::Seen, order, keys),
            Job::Uniq { counts, keep } => {
                (Tally::Count(keep), order, if counts { counted } else { keys })
            }
            Job::Distinct => (Tally::Seen, Order::Any, Encoding::Nothing),
            Job::Top(count) => (Tally::Count(Keep::All), Order::Frequency(count), counted),
            Job::Intersect => (Tally::InAll(inputs.len().max(1) as u64), order, keys),
            Job::Diff => (Tally::InFirstOnly, order, keys),
            Job::Largest(_) | Job::Smallest(_) => (Tally::Seen, order, Encoding::KeySuffix { end }),
        };
        let streams = tally == Tally::Seen && encoding != Encoding::Nothing;
        Plan { tally, order, encoding, streams, may_be_live }
    }

    /// Whether [`numbers`](crate::numbers) can do the job. They come out only at the end, and have no
    /// counts but those of the most frequent.
    pub fn suits_numbers(self) -> bool {
        match (self.order, self.encoding) {
            (Order::Frequency(_), _) => true,
            (_, Encoding::CountAndKey { .. }) => false,
            (Order::Any, _) => true,
            (Order::FirstSeen, _) => !(self.streams && self.may_be_live),
        }
    }
}

impl Tally {
    #[inline]
    pub fn compares_inputs(self) -> bool {
        matches!(self, Tally::InAll(_) | Tally::InFirstOnly)
    }

    /// The tag of one line of input number `input`.
    pub fn tag(self, input: usize) -> u64 {
        if self.compares_inputs() { input as u64 } else { 1 }
    }

    /// Whether an occurrence matters even if its key has not been seen.
    #[inline]
    pub fn admits(self, tag: u64) -> bool {
        !self.compares_inputs() || tag == 0
    }

    /// The state after an occurrence. A new key's starts at 0.
    #[inline]
    pub fn update(self, state: u64, tag: u64) -> u64 {
        match self {
            Tally::Seen | Tally::Count(_) => state + tag,
            Tally::InAll(_) => state + u64::from(state == tag),
            Tally::InFirstOnly => state | tag,
        }
    }

    #[inline]
    pub fn keeps(self, state: u64) -> bool {
        match self {
            Tally::Seen | Tally::Count(Keep::All) => true,
            Tally::Count(Keep::Once) => state == 1,
            Tally::Count(Keep::Repeated) => state > 1,
            Tally::InAll(inputs) => state == inputs,
            Tally::InFirstOnly => state == 0,
        }
    }
}
