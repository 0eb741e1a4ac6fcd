use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::Range;

use bitsift_envelope::Format;
use hashbrown::HashTable;

use crate::error::check_rate;
use crate::stored::{self, push_entry, require, take_entry};
use crate::{Error, Merge, Result, Save};

const MOST_COUNTERS: u64 = 1 << 30;

/// The most frequent keys of a stream, each with bounds on its count, in a fixed number of counters.
///
/// The bounds are certain. They are at most `error` times the total apart, and every key that is
/// more frequent than that has a counter.
///
/// ```
/// use bitsift_sketch::TopK;
///
/// let mut pages = TopK::new(2, 0.01)?;
/// (0..10_000u32).for_each(|visit| pages.add(&(visit.trailing_zeros() * (visit % 977)).to_le_bytes(), 1));
/// let first = &pages.leaders()[0];
/// assert!(first.key == [0; 4] && first.at_least >= 5_000 && first.at_most - first.at_least <= 100);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TopK {
    k: u64,
    /// So many counters survive each purge, which comes when there are twice as many.
    kept: u64,
    total: u64,
    /// No key without a counter occurred more often.
    floor: u64,
    counters: HashTable<Counter>,
    keys: Vec<u8>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone, Debug)]
struct Counter {
    hash: u64,
    key: Range<usize>,
    /// Since the key got this counter.
    seen: u64,
    /// The most that it can have had before.
    missed: u64,
}

impl Counter {
    fn at_most(&self) -> u64 {
        self.seen.saturating_add(self.missed)
    }
}

/// A key, and the bounds on its count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leader<'a> {
    /// The key.
    pub key: &'a [u8],
    /// It occurred at least so often.
    pub at_least: u64,
    /// And at most so often.
    pub at_most: u64,
}

impl TopK {
    /// For the `k` most frequent keys, with bounds at most `error` times the total apart.
    pub fn new(k: u64, error: f64) -> Result<TopK> {
        check_rate(error)?;
        let (mut top, counters) =
            (TopK::empty(k, ((1.0 / error).ceil() as u64).max(k.saturating_mul(2)))?, 1 << 16);
        top.counters
            .try_reserve((2 * top.kept as usize).min(counters), |counter| counter.hash)
            .map_err(|_| Error::Memory)?;
        Ok(top)
    }

    fn empty(k: u64, kept: u64) -> Result<TopK> {
        if !(1..=MOST_COUNTERS).contains(&kept) {
            return Err(Error::Memory);
        }
        Ok(TopK {
            k,
            kept,
            total: 0,
            floor: 0,
            counters: HashTable::new(),
            keys: Vec::new(),
            hasher: Default::default(),
        })
    }

    /// Reads what [`Save`] wrote.
    pub fn open(bytes: &[u8]) -> Result<TopK> {
        let ([k, kept, total, floor, _], mut entries) = stored::open_part(Self::FORMAT, bytes)?;
        require((1..=MOST_COUNTERS).contains(&kept))?;
        let mut top = TopK { total, floor, ..TopK::empty(k, kept)? };
        while !entries.is_empty() {
            let (key, [seen, missed]) = take_entry(&mut entries)?;
            let counter = top.counter(key);
            (counter.seen, counter.missed) = (seen, missed);
        }
        Ok(top)
    }

    /// The sum of all counts.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The furthest that bounds can be apart, as a share of the total.
    pub fn error(&self) -> f64 {
        1.0 / self.kept as f64
    }

    /// Adds `count` occurrences of `key`.
    #[inline]
    pub fn add(&mut self, key: &[u8], count: u64) {
        self.total = self.total.saturating_add(count);
        let counter = self.counter(key);
        counter.seen = counter.seen.saturating_add(count);
        if self.counters.len() as u64 >= 2 * self.kept {
            self.purge();
        }
    }

    #[inline]
    fn counter(&mut self, key: &[u8]) -> &mut Counter {
        let (hash, keys, missed) = (self.hasher.hash_one(key), &mut self.keys, self.floor);
        let entry = self.counters.entry(
            hash,
            |held| held.hash == hash && keys[held.key.clone()] == *key,
            |held| held.hash,
        );
        let new = || {
            keys.extend_from_slice(key);
            Counter { hash, key: keys.len() - key.len()..keys.len(), seen: 0, missed }
        };
        entry.or_insert_with(new).into_mut()
    }

    /// Drops all but the counters with the highest upper bounds. Doing so in bulk, and not one for
    /// each new key as Space-Saving does, needs no heap.
    #[cold]
    fn purge(&mut self) {
        let mut bounds: Vec<Reverse<u64>> =
            self.counters.iter().map(|counter| Reverse(counter.at_most())).collect();
        if bounds.len() as u64 <= self.kept {
            return;
        }
        self.floor = self.floor.max(bounds.select_nth_unstable(self.kept as usize).1.0);
        let survivors: Vec<Counter> =
            self.counters.drain().filter(|counter| counter.at_most() > self.floor).collect();
        let mut keys = Vec::with_capacity(self.keys.len());
        for counter in survivors {
            keys.extend_from_slice(&self.keys[counter.key.clone()]);
            let moved = Counter { key: keys.len() - counter.key.len()..keys.len(), ..counter };
            self.counters.insert_unique(moved.hash, moved, |held| held.hash);
        }
        self.keys = keys;
    }

    fn ranked(&self) -> Vec<Leader<'_>> {
        let leader = |counter: &Counter| Leader {
            key: &self.keys[counter.key.clone()],
            at_least: counter.seen,
            at_most: counter.at_most(),
        };
        let mut all: Vec<Leader> = self.counters.iter().map(leader).collect();
        all.sort_unstable_by_key(|leader| (Reverse(leader.at_least), leader.key));
        all
    }

    /// The most that a key can have occurred if it is not among the [`leaders`](Self::leaders).
    pub fn most_for_others(&self) -> u64 {
        let others = self.ranked().into_iter().skip(self.k.try_into().unwrap_or(usize::MAX));
        others.map(|other| other.at_most).fold(self.floor, u64::max)
    }

    /// Up to `k` keys, by their lower bounds and then their bytes.
    pub fn leaders(&self) -> Vec<Leader<'_>> {
        self.ranked().into_iter().take(self.k.try_into().unwrap_or(usize::MAX)).collect()
    }
}

impl Merge for TopK {
    fn merge(&mut self, other: &TopK) -> Result<()> {
        if (self.k, self.kept) != (other.k, other.kept) {
            return Err(Error::Unlike);
        }
        // A key that the other has no counter for may have occurred up to its floor there.
        self.counters
            .iter_mut()
            .for_each(|counter| counter.missed = counter.missed.saturating_add(other.floor));
        self.floor = self.floor.saturating_add(other.floor);
        for theirs in &other.counters {
            let own = self.counter(&other.keys[theirs.key.clone()]);
            own.seen = own.seen.saturating_add(theirs.seen);
            own.missed = own.missed.saturating_add(theirs.missed).saturating_sub(other.floor);
        }
        self.total = self.total.saturating_add(other.total);
        if self.counters.len() as u64 >= 2 * self.kept {
            self.purge();
        }
        Ok(())
    }
}

impl Save for TopK {
    const FORMAT: Format = bitsift_envelope::formats::TOP_K;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let mut entries = Vec::new();
        self.ranked().iter().for_each(|it| {
            push_entry(it.key, [it.at_least, it.at_most - it.at_least], &mut entries)
        });
        stored::write(
            Self::FORMAT,
            [([self.k, self.kept, self.total, self.floor, 0], &entries[..])],
            output,
        )
    }
}
