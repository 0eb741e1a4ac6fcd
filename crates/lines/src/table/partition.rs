//! One thread's part of a table: open addressing, with slots prefetched well ahead.

use std::hint::select_unpredictable;

use bitsift_bitmap::kernel::prefetch;

use super::Piece;
use super::key::{Hasher, Key};
use crate::Result;
use crate::memory::Pages;
use crate::plan::Plan;

const BATCH: usize = 2048;
/// How many keys ahead slots are prefetched, and then the bytes of the long keys in them.
const SLOTS_AHEAD: usize = 24;
const BYTES_AHEAD: usize = 10;
const FEWEST_SLOTS: usize = 16;

/// The key's two words, then its state, then the position at which it was first seen.
pub type Slot<const WORDS: usize> = [u64; WORDS];

#[inline]
pub fn key_of<const WORDS: usize>(slot: &Slot<WORDS>) -> &Key {
    bytemuck::from_bytes(bytemuck::cast_slice(&slot[..2]))
}

#[inline]
pub fn is_empty<const WORDS: usize>(slot: &Slot<WORDS>) -> bool {
    slot[1] == 0
}

pub struct Partition<const WORDS: usize> {
    pub slots: Pages<Slot<WORDS>>,
    pub arena: Arena,
    len: usize,
}

/// A hash's slot keeps its order, so growing moves through both tables in sequence.
#[inline]
fn home(hash: u64, slots: usize) -> usize {
    ((u128::from(hash) * slots as u128) >> 64) as usize
}

/// A search seldom goes beyond the next cache line.
#[inline]
fn prefetch_near<const WORDS: usize>(slot: &Slot<WORDS>) {
    prefetch(slot, 0);
    prefetch(slot, 64);
}

impl<const WORDS: usize> Partition<WORDS> {
    /// Long keys will start in a slab of about `slab` bytes.
    pub fn new(slots: usize, slab: usize) -> Result<Self> {
        Ok(Partition {
            slots: Pages::huge(slots.max(FEWEST_SLOTS))?,
            arena: Arena { first_slab: slab, ..Arena::default() },
            len: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    pub fn memory(&self) -> usize {
        self.slots.bytes() + self.arena.bytes
    }

    /// With the slab that the next long key may start.
    pub fn memory_soon(&self) -> usize {
        self.memory() + if self.arena.bytes > 0 { self.arena.next_slab() } else { 0 }
    }

    pub fn grow(&mut self, count: usize, hasher: &Hasher) -> Result<()> {
        if count <= self.slots() {
            return Ok(());
        }
        let mut pages = Pages::<Slot<WORDS>>::huge(count)?;
        let slots = &mut *pages;
        for slot in self.slots.iter().filter(|slot| !is_empty(slot)) {
            let mut at = home(hasher.hash(*key_of(slot)), count);
            while !is_empty(&slots[at]) {
                at = if at + 1 == count { 0 } else { at + 1 };
            }
            slots[at] = *slot;
        }
        self.slots = pages;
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
        let (tally, marks_new, has_long_keys) = (plan.tally, plan.streams(), piece.has_long_keys());
        let mut homes = Vec::new();
        for batch in piece.partition(number).chunks(BATCH) {
            // Tables grow between waves. Only a small one can fill up within a wave.
            while !is_frozen
                && 8 * (self.len + batch.len()) > 7 * self.slots()
                && piece.may_add(tally)
            {
                self.grow(2 * self.slots(), hasher)?;
            }
            let slots = &mut *self.slots;
            homes.clear();
            homes.extend(
                batch.iter().map(|&number| home(hasher.hash(piece.key(number)), slots.len())),
            );
            homes.iter().take(SLOTS_AHEAD).for_each(|&home| prefetch_near(&slots[home]));
            for (turn, (&home, &number)) in homes.iter().zip(batch).enumerate() {
                homes
                    .get(turn + SLOTS_AHEAD)
                    .into_iter()
                    .for_each(|&later| prefetch_near(&slots[later]));
                if has_long_keys && let Some(&later) = batch.get(turn + BYTES_AHEAD) {
                    let (wanted, near) =
                        (piece.key(later).0[0], slots[homes[turn + BYTES_AHEAD]..].iter().take(4));
                    // The slot with the same hash, if any, found without a branch on each.
                    let held = near.map(key_of).fold(Key([0; 2]), |found, &held| {
                        select_unpredictable(held.0[0] == wanted, held, found)
                    });
                    if held.is_long() {
                        self.arena.prefetch(held.place());
                    }
                    prefetch(piece.bytes(later, text), 0);
                    prefetch(piece.bytes(later, text), 48);
                }
                let (key, mut at) = (piece.key(number), home);
                let is_match = |held: Key| match key.is_long() {
                    false => held == key,
                    true => {
                        held.0[0] == key.0[0]
                            && held.is_long()
                            && self.arena.get(held.place()) == piece.bytes(number, text)
                    }
                };
                while !is_match(*key_of(&slots[at])) && !is_empty(&slots[at]) {
                    at = if at + 1 == slots.len() { 0 } else { at + 1 };
                }
                let slot = &mut slots[at];
                if is_empty(slot) {
                    if is_frozen || marks_new {
                        piece.mark(number);
                    }
                    if is_frozen || !tally.admits(piece.tag(number)) {
                        continue;
                    }
                    let kept = if key.is_long() {
                        key.placed(self.arena.push(piece.bytes(number, text))?)
                    } else {
                        key
                    };
                    slot[..2].copy_from_slice(&kept.0);
                    slot.get_mut(3).into_iter().for_each(|first| *first = piece.position(number));
                    self.len += 1;
                }
                slot.get_mut(2)
                    .into_iter()
                    .for_each(|state| *state = tally.update(*state, piece.tag(number)));
            }
        }
        Ok(())
    }
}

/// The bytes of long keys, each after its length. A place is a slab's number and an offset.
#[derive(Default)]
pub struct Arena {
    slabs: Vec<Pages<u8>>,
    first_slab: usize,
    used: usize,
    bytes: usize,
}

impl Arena {
    /// Slabs grow with the arena, so little is ever spare.
    fn next_slab(&self) -> usize {
        (self.bytes / 8).max(self.first_slab).clamp(4 << 10, 16 << 20).next_power_of_two()
    }

    #[inline]
    fn push(&mut self, key: &[u8]) -> Result<u64> {
        let size = 4 + key.len();
        if self.slabs.last().is_none_or(|slab| self.used + size > slab.bytes()) {
            self.add_slab(size)?;
        }
        let (slab, offset) = (self.slabs.len() - 1, self.used);
        let (length, bytes) = self.slabs[slab][offset..][..size].split_at_mut(4);
        length.copy_from_slice(&(key.len() as u32).to_le_bytes());
        bytes.copy_from_slice(key);
        self.used += size;
        Ok((slab as u64) << 32 | offset as u64)
    }

    #[cold]
    fn add_slab(&mut self, least: usize) -> Result<()> {
        let size = least.max(self.next_slab());
        self.slabs.push(Pages::huge(size)?);
        (self.used, self.bytes) = (0, self.bytes + size);
        Ok(())
    }

    #[inline]
    fn get(&self, place: u64) -> &[u8] {
        let (length, rest) =
            self.slabs[(place >> 32) as usize][place as u32 as usize..].split_at(4);
        &rest[..u32::from_le_bytes(bytemuck::pod_read_unaligned(length)) as usize]
    }

    #[inline]
    pub fn prefetch(&self, place: u64) {
        let slab = &*self.slabs[(place >> 32) as usize];
        prefetch(slab, place as u32 as usize);
        prefetch(slab, place as u32 as usize + 56);
    }

    /// The bytes of a key of this partition.
    #[inline]
    pub fn bytes_of<'a>(&'a self, key: &'a Key) -> &'a [u8] {
        if key.is_long() { self.get(key.place()) } else { key.inline() }
    }
}
