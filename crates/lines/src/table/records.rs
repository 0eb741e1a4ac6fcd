//! A partition's keys, in the order in which they were first seen. So first-seen order needs no sort.
//!
//! A record is the key's state, its length, its bytes, and how far its position is past that of the
//! record before. The state and the position are left out where the job has no use for them.

use bitsift_bitmap::kernel::prefetch;

use super::key::{Key, MOST_INLINE};
use crate::memory::Pages;
use crate::plan::{Order, Plan, Tally};
use crate::sink::{Encoding, Record};
use crate::{Keep, Result};

/// A place is a slab's number, and then an offset of so many bits.
const OFFSET_BITS: u32 = 24;
pub const PLACE_BITS: u32 = 36;
/// Well below what a place can name, since a wave may add some more.
const MOST_SLABS: usize = 3000;
const HUGE_PAGE: usize = 2 << 20;
/// The most that a record takes beside its key. It also lets an inline key be read as 16 bytes.
pub const OVERHEAD: usize = 8 + 2 * 9;

pub struct Records {
    slabs: Vec<Slab>,
    state_bytes: usize,
    has_positions: bool,
    last_position: u64,
    first_slab: usize,
    spare: usize,
    bytes: usize,
}

struct Slab {
    pages: Pages<u8>,
    used: usize,
}

/// One byte saturates at 255, so it serves the jobs whose answer is the same for all higher states.
fn state_bytes(plan: Plan) -> usize {
    match (plan.tally, plan.encoding) {
        (Tally::Seen, _) => 0,
        (Tally::InAll(..=255) | Tally::InFirstOnly, _) => 1,
        (Tally::Count(Keep::Once | Keep::Repeated), Encoding::Key { .. }) => 1,
        _ => 8,
    }
}

#[inline(always)]
fn read_state(bytes: &[u8], at: usize, state_bytes: usize) -> u64 {
    match state_bytes {
        0 => 0,
        1 => bytes[at].into(),
        _ => read_word(bytes, at),
    }
}

#[inline(always)]
fn write_state(state: u64, bytes: &mut [u8], at: usize, state_bytes: usize) {
    match state_bytes {
        0 => {}
        1 => bytes[at] = state.min(255) as u8,
        _ => bytes[at..at + 8].copy_from_slice(&state.to_le_bytes()),
    }
}

/// One byte if it is small, as most are. Returns where it ends.
#[inline(always)]
fn write_number(number: u64, bytes: &mut [u8], at: usize) -> usize {
    bytes[at] = number.min(255) as u8;
    if number < 255 {
        return at + 1;
    }
    bytes[at + 1..at + 9].copy_from_slice(&number.to_le_bytes());
    at + 9
}

#[inline(always)]
fn read_number(bytes: &[u8], at: usize) -> (u64, usize) {
    match bytes[at] {
        255 => (read_word(bytes, at + 1), at + 9),
        small => (small.into(), at + 1),
    }
}

#[inline(always)]
fn read_word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[at..at + 8]))
}

#[inline(always)]
fn split(place: u64) -> (usize, usize) {
    ((place >> OFFSET_BITS) as usize, place as usize % (1 << OFFSET_BITS))
}

impl Records {
    /// It starts with a slab of about `first_slab` bytes, and may well leave `spare` bytes unused.
    pub fn new(plan: Plan, first_slab: usize, spare: usize) -> Records {
        Records {
            slabs: Vec::new(),
            state_bytes: state_bytes(plan),
            has_positions: plan.order == Order::FirstSeen && !plan.streams,
            last_position: 0,
            first_slab,
            spare,
            bytes: 0,
        }
    }

    pub fn memory(&self) -> usize {
        self.bytes
    }

    pub fn last_position(&self) -> u64 {
        self.last_position
    }

    pub fn is_full(&self) -> bool {
        self.slabs.len() >= MOST_SLABS
    }

    /// Slabs grow with the records, and soon reach the size of a huge page if memory is ample.
    pub fn next_slab(&self) -> usize {
        let eager = (8 * self.bytes).min(HUGE_PAGE).min(self.spare);
        let wanted = (self.bytes / 8).max(eager).max(self.first_slab);
        wanted.clamp(4 << 10, 1 << OFFSET_BITS).next_power_of_two()
    }

    /// Returns the record's place.
    #[inline(always)]
    pub fn push(
        &mut self,
        key: Key,
        text: &[u8],
        state: u64,
        position: impl FnOnce() -> u64,
    ) -> Result<u64> {
        let most = OVERHEAD + key.length();
        if self.slabs.last().is_none_or(|slab| slab.used + most > slab.pages.bytes()) {
            self.add_slab(most)?;
        }
        let number = self.slabs.len() - 1;
        let Slab { pages, used } = &mut self.slabs[number];
        let (place, bytes) = ((number as u64) << OFFSET_BITS | *used as u64, &mut pages[*used..]);
        write_state(state, bytes, 0, self.state_bytes);
        let mut end = self.state_bytes;
        if let Some(inline) = key.inline() {
            bytes[end..end + 16].copy_from_slice(&inline);
            end += 1;
        } else {
            end = write_number(key.length() as u64, bytes, end);
            bytes[end..][..key.length()].copy_from_slice(key.bytes(text));
        }
        end += key.length();
        if self.has_positions {
            let position = position();
            end = write_number(position - self.last_position, bytes, end);
            self.last_position = position;
        }
        *used += end;
        Ok(place)
    }

    /// A slab that is too large for an offset has room for only the record that it is made for.
    #[cold]
    fn add_slab(&mut self, least: usize) -> Result<()> {
        let size = least.max(self.next_slab());
        self.slabs.push(Slab { pages: Pages::huge(size)?, used: 0 });
        self.bytes += size;
        Ok(())
    }

    /// Whether the record is that of `key`, which is from `text`.
    #[inline(always)]
    pub fn holds(&self, place: u64, key: Key, text: &[u8]) -> bool {
        if key.inline().is_none() {
            return self.key(place) == key.bytes(text);
        }
        let (slab, offset) = split(place);
        let record = self.slabs[slab].pages[offset + self.state_bytes..].first_chunk();
        record.is_some_and(|&record| key.begins(record))
    }

    #[inline(always)]
    pub fn key(&self, place: u64) -> &[u8] {
        let (slab, offset) = split(place);
        let bytes = &*self.slabs[slab].pages;
        let (length, start) = read_number(bytes, offset + self.state_bytes);
        &bytes[start..][..length as usize]
    }

    #[inline(always)]
    pub fn state(&self, place: u64) -> u64 {
        let (slab, offset) = split(place);
        read_state(&self.slabs[slab].pages, offset, self.state_bytes)
    }

    #[inline(always)]
    pub fn update(&mut self, place: u64, update: impl FnOnce(u64) -> u64) {
        if self.state_bytes > 0 {
            let ((slab, offset), state) = (split(place), update(self.state(place)));
            write_state(state, &mut self.slabs[slab].pages, offset, self.state_bytes);
        }
    }

    /// Both ends of what is read of the record, if its key has `length` bytes.
    #[inline(always)]
    pub fn prefetch(&self, place: u64, length: usize) {
        let (slab, offset) = split(place);
        if let Some(slab) = self.slabs.get(slab) {
            prefetch(&*slab.pages, offset);
            prefetch(&*slab.pages, offset + self.state_bytes + length.max(MOST_INLINE));
        }
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter { records: self, bytes: &[], slabs_taken: 0, offset: 0, position: 0 }
    }
}

/// Each record's place, and the record with its position as its rank.
#[derive(Clone)]
pub struct Iter<'a> {
    records: &'a Records,
    /// Of the last slab taken.
    bytes: &'a [u8],
    slabs_taken: usize,
    offset: usize,
    position: u64,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (u64, Record<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Records { slabs, state_bytes, has_positions, .. } = self.records;
        if self.offset == self.bytes.len() {
            let slab = slabs.get(self.slabs_taken)?;
            (self.bytes, self.offset) = (&slab.pages[..slab.used], 0);
            self.slabs_taken += 1;
        }
        let (bytes, offset) = (self.bytes, self.offset);
        prefetch(bytes, offset + 1024);
        let count = read_state(bytes, offset, *state_bytes);
        let (length, start) = read_number(bytes, offset + state_bytes);
        let key = &bytes[start..][..length as usize];
        self.offset = start + key.len();
        if *has_positions {
            let (step, end) = read_number(bytes, self.offset);
            (self.position, self.offset) = (self.position + step, end);
        }
        let place = (self.slabs_taken as u64 - 1) << OFFSET_BITS | offset as u64;
        Some((place, Record { rank: self.position, count, key }))
    }
}
