//! One thread's part of a table: its records, and an index of them that is probed a cache line at a time.

use std::hint::select_unpredictable;

use bitsift_bitmap::kernel::prefetch;
use bytemuck::{Pod, Zeroable};

use super::Piece;
use super::key::{Hasher, Key};
use super::records::{PLACE_BITS, Records};
use crate::Result;
use crate::memory::Pages;
use crate::plan::Plan;

const BATCH: usize = 1024;
/// How many keys ahead groups are prefetched, and then the records that they point to.
const GROUPS_AHEAD: usize = 32;
const RECORDS_AHEAD: usize = 16;
const SLOTS: usize = 7;
/// About what a slot takes.
pub const SLOT_BYTES: usize = size_of::<Group>().div_ceil(SLOTS);
const PLACE: u64 = (1 << PLACE_BITS) - 1;

/// A cache line of the index. A key is in its home group or, if that is full, in a later one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    /// A byte of each slot's hash, and in the top byte the number of slots in use.
    prints: u64,
    /// The top bits of a hash, so that growing reads no record, and then a record's place.
    slots: [u64; SLOTS],
}

/// It is never 0, which an unused slot has.
#[inline(always)]
fn print(hash: u64) -> u8 {
    (hash >> 28) as u8 | 0x80
}

/// A hash's home keeps its order, so growing moves through both indexes in sequence.
#[inline(always)]
fn home(hash: u64, groups: usize) -> usize {
    (((hash >> PLACE_BITS) * groups as u64) >> (64 - PLACE_BITS)) as usize
}

impl Group {
    #[inline(always)]
    fn len(&self) -> usize {
        (self.prints >> 56) as usize
    }

    /// A bit in the byte of each slot that may have `hash`.
    #[inline(always)]
    fn matches(&self, hash: u64) -> u64 {
        const ONES: u64 = 0x0001_0101_0101_0101;
        let differences = self.prints ^ (ONES * u64::from(print(hash)));
        differences.wrapping_sub(ONES) & !differences & ONES << 7
    }

    /// The first of `matches`, or any slot if there is none.
    #[inline(always)]
    fn first(&self, matches: u64) -> u64 {
        self.slots[(matches.trailing_zeros() as usize / 8).min(SLOTS - 1)]
    }

    #[inline(always)]
    fn push(&mut self, print: u8, slot: u64) {
        let at = self.len();
        self.slots[at] = slot;
        self.prints += u64::from(print) << (8 * at) | 1 << 56;
    }
}

pub struct Partition {
    pub groups: Pages<Group>,
    pub records: Records,
    len: usize,
}

impl Partition {
    pub fn new(slots: usize, records: Records) -> Result<Self> {
        Ok(Partition { groups: Pages::huge((slots / SLOTS).max(2))?, records, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slots(&self) -> usize {
        self.groups.len() * SLOTS
    }

    pub fn memory(&self) -> usize {
        self.groups.bytes() + self.records.memory()
    }

    /// With the slab that the next key may start.
    pub fn memory_soon(&self) -> usize {
        self.memory() + self.records.next_slab()
    }

    pub fn grow(&mut self, slots: usize) -> Result<()> {
        let count = slots / SLOTS;
        if count <= self.groups.len() {
            return Ok(());
        }
        let mut pages = Pages::<Group>::huge(count)?;
        let groups = &mut *pages;
        for old in self.groups.iter() {
            for (&slot, print) in old.slots[..old.len()].iter().zip(old.prints.to_le_bytes()) {
                let mut at = home(slot, count);
                while groups[at].len() == SLOTS {
                    at = if at + 1 == count { 0 } else { at + 1 };
                }
                groups[at].push(print, slot);
            }
        }
        self.groups = pages;
        Ok(())
    }

    /// Takes in the keys of `piece` that belong to partition `number`.
    pub fn take(
        &mut self,
        piece: &Piece,
        number: usize,
        text: &[u8],
        plan: Plan,
        hasher: &Hasher,
        is_frozen: bool,
    ) -> Result<()> {
        let mut keys = Vec::new();
        for batch in piece.partition(number).chunks(BATCH) {
            // Tables grow between waves. Only a small one can fill up within a wave.
            while !is_frozen
                && 8 * (self.len + batch.len()) > 7 * self.slots()
                && piece.may_add(plan.tally)
            {
                self.grow(2 * self.slots())?;
            }
            keys.clear();
            keys.extend(
                batch.iter().map(|&number| piece.key(number)).map(|key| (key, hasher.hash(key))),
            );
            let (groups, records) = (&mut *self.groups, &mut self.records);
            keys.iter().take(GROUPS_AHEAD).for_each(|&key| prefetch_group(groups, key, text));
            keys.iter().take(RECORDS_AHEAD).for_each(|&key| prefetch_record(groups, key, records));
            for (turn, (&(key, hash), &number)) in keys.iter().zip(batch).enumerate() {
                if let Some(&later) = keys.get(turn + GROUPS_AHEAD) {
                    prefetch_group(groups, later, text);
                }
                if let Some(&later) = keys.get(turn + RECORDS_AHEAD) {
                    prefetch_record(groups, later, records);
                }
                let tag = piece.tag(number);
                match find(groups, hash, |place| records.holds(place, key, text)) {
                    Ok(place) => records.update(place, |state| plan.tally.update(state, tag)),
                    Err(at) => {
                        if is_frozen || plan.streams {
                            piece.mark(number);
                        }
                        if !is_frozen && plan.tally.admits(tag) {
                            let state = plan.tally.update(0, tag);
                            let place =
                                records.push(key, text, state, || piece.position(number))?;
                            groups[at].push(print(hash), hash & !PLACE | place);
                            self.len += 1;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// The place of the record that `is_sought`, or else the group that has room for it.
#[inline(always)]
fn find(
    groups: &[Group],
    hash: u64,
    is_sought: impl Fn(u64) -> bool,
) -> std::result::Result<u64, usize> {
    let mut at = home(hash, groups.len());
    loop {
        let group = &groups[at];
        let mut matches = group.matches(hash);
        while matches != 0 {
            let slot = group.first(matches);
            if (slot ^ hash) & !PLACE == 0 && is_sought(slot & PLACE) {
                return Ok(slot & PLACE);
            }
            matches &= matches - 1;
        }
        if group.len() < SLOTS {
            return Err(at);
        }
        at = if at + 1 == groups.len() { 0 } else { at + 1 };
    }
}

/// Also a long key's own bytes, which another core may have read last.
#[inline(always)]
fn prefetch_group(groups: &[Group], (key, hash): (Key, u64), text: &[u8]) {
    prefetch(groups, home(hash, groups.len()) * size_of::<Group>());
    if key.inline().is_none() {
        prefetch(text, key.start());
        prefetch(text, key.start() + key.length());
    }
}

/// Takes no branch on what the group holds, since none could be predicted.
#[inline(always)]
fn prefetch_record(groups: &[Group], (key, hash): (Key, u64), records: &Records) {
    let group = &groups[home(hash, groups.len())];
    let matches = group.matches(hash);
    records.prefetch(
        select_unpredictable(matches != 0, group.first(matches) & PLACE, 0),
        key.length(),
    );
    // The group after a full one is often full too.
    let next = (group.len() + 1) / (SLOTS + 1) * size_of::<Group>();
    prefetch(group, next);
    prefetch(group, 2 * next);
}
