//! Adds up the counts of one bucket's entries, in a hash table that is small enough for the cache.

use std::hash::BuildHasher;
use std::ops::Range;

use super::entry::INDEX;
use crate::Result;
use crate::memory::Pages;

pub struct Counter {
    /// Entries, or 0.
    slots: Pages<u64>,
    /// How many of the slots are in use for now: a power of two.
    size: usize,
    len: usize,
    seed: u64,
}

impl Counter {
    /// It can hold half as many numbers as it has `slots`, which is a power of two.
    pub fn new(slots: usize) -> Result<Counter> {
        let seed = std::hash::RandomState::new().hash_one(0);
        Ok(Counter { slots: Pages::huge(slots)?, size: 0, len: 0, seed })
    }

    /// Starts again, for so many entries.
    pub fn start(&mut self, entries: usize) {
        (self.size, self.len) = ((2 * entries).next_power_of_two().clamp(2, self.slots.len()), 0);
        self.slots[..self.size].fill(0);
    }

    pub fn has_overflowed(&self) -> bool {
        2 * self.len > self.size
    }

    /// Adds those of `entries` that are among `indexes`, until it overflows.
    pub fn add(&mut self, entries: &[u64], indexes: &Range<u64>) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let (slots, shift) = (&mut self.slots[..self.size], 64 - self.size.ilog2());
        let (mut len, seed) = (self.len, self.seed);
        for &entry in entries.iter().filter(|&entry| indexes.contains(&(entry & INDEX))) {
            if 2 * len > slots.len() {
                break;
            }
            let mixed = (entry & INDEX ^ seed).wrapping_mul(ODD);
            let mut at = ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> shift) as usize;
            // One test for a slot that is empty or the entry's own, since which cannot be predicted.
            while slots[at].min((slots[at] ^ entry) & INDEX) != 0 {
                at = (at + 1) & (slots.len() - 1);
            }
            len += usize::from(slots[at] == 0);
            slots[at] = (slots[at] & !INDEX) + entry;
        }
        self.len = len;
    }

    /// An entry for each number. Only `start` may follow.
    pub fn totals(&mut self) -> &mut [u64] {
        let (slots, mut count) = (&mut self.slots[..self.size], 0);
        for at in 0..slots.len() {
            let entry = slots[at];
            slots[count] = entry;
            count += usize::from(entry != 0);
        }
        &mut slots[..count]
    }
}
