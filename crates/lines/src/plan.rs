//! Every set job is one job: keep a state for each key, then pick and order the keys.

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
}

impl Plan {
    pub fn new(job: Job, inputs: u64, options: &Options) -> Plan {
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
            Job::Intersect => (Tally::InAll(inputs), order, keys),
            Job::Diff => (Tally::InFirstOnly, order, keys),
            Job::Largest(_) | Job::Smallest(_) => (Tally::Seen, order, Encoding::KeySuffix { end }),
        };
        Plan { tally, order, encoding }
    }

    /// Whether a key can be written when it is first seen.
    pub fn streams(self) -> bool {
        self.tally == Tally::Seen && self.encoding != Encoding::Nothing
    }

    /// The words of a slot: two for the key, then the state and the first position if needed.
    pub fn slot_words(self) -> usize {
        if self.tally == Tally::Seen { 2 } else { 3 + usize::from(self.order == Order::FirstSeen) }
    }

    /// Whether two bits a key can do the job.
    pub fn suits_bitmaps(self) -> bool {
        self.order == Order::Any && !matches!(self.encoding, Encoding::CountAndKey { .. })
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
