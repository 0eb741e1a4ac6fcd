use std::hash::BuildHasher;
use std::ops::Range;

use bitsift_bitmap::kernel::{prefetch, resize_in_huge_pages};

use super::Strings;

/// How many strings ahead a batch prefetches.
const AHEAD: usize = 16;

/// Numbers distinct byte strings in the order that they are first seen.
#[derive(Clone, Debug)]
pub struct Interner {
    strings: Strings,
    /// A power of two of them, probed in line, so that a batch can prefetch its slots.
    slots: Vec<Slot>,
    hasher: foldhash::fast::RandomState,
}

/// The tag settles most lookups, and lets the table grow, without a visit to the strings.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
#[repr(C, packed(4))]
struct Slot {
    /// A string of up to seven bytes itself, under its length; or a longer one's hash, under [`LONG`].
    tag: u64,
    /// The string's number plus one; 0 in a free slot.
    ordinal: u32,
}

const LONG: u64 = 0xff << 56;

/// A string within a longer text, and its tag.
pub struct Prepared {
    range: Range<usize>,
    tag: u64,
}

/// The bytes of a string of 8 to 32, which may overlap. Taking them needs no branch on its length.
#[inline(always)]
fn words_of(string: &[u8]) -> Option<[u64; 4]> {
    let last = string.len().checked_sub(8).filter(|&last| last <= 24)?;
    let word =
        |at: usize| string[at.min(last)..].first_chunk().map_or(0, |&it| u64::from_le_bytes(it));
    Some([word(0), word(8), word(16), word(24)])
}

#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match words_of(a).zip(words_of(b)) {
            Some((a, b)) => (0..4).fold(0, |differ, at| differ | a[at] ^ b[at]) == 0,
            None => a == b,
        }
}

impl Default for Interner {
    fn default() -> Self {
        let (strings, hasher) = Default::default();
        Interner { strings, slots: bytemuck::zeroed_vec(16), hasher }
    }
}

impl Interner {
    /// The number of `string`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, string: &[u8]) -> u32 {
        self.intern_tagged(string, self.tag(string))
    }

    /// Appends the number of each string. On a large table this is several times faster.
    pub fn intern_all(&mut self, strings: &Strings, ids: &mut Vec<u32>) {
        let mut tags = [0; AHEAD];
        for at in 0..strings.len() + AHEAD {
            if let Some(due) = at.checked_sub(AHEAD) {
                ids.push(self.intern_tagged(strings.get(due as u32), tags[at % AHEAD]));
            }
            if at < strings.len() {
                tags[at % AHEAD] = self.tag(strings.get(at as u32));
                prefetch(&self.slots[self.home(tags[at % AHEAD])], 0);
            }
        }
    }

    /// Whether its table stays in the CPU's nearest caches, so that loading ahead gains nothing.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.slots.len() <= 1 << 12
    }

    /// Starts to load the slot of `text[range]`, for [`intern_prepared`](Self::intern_prepared).
    #[inline(always)]
    pub fn prepare(&self, text: &[u8], range: Range<usize>) -> Prepared {
        let tag = match (text[range.start..].first_chunk(), range.len() as u64) {
            (Some(&word), length @ ..8) => {
                length << 56 | u64::from_le_bytes(word) & !(u64::MAX << (8 * length))
            }
            _ => {
                let tag = self.tag(&text[range.clone()]);
                prefetch(&self.slots[self.home(tag)], 0);
                tag
            }
        };
        Prepared { range, tag }
    }

    /// The same as [`intern`](Self::intern), for a part of `text` whose hash is known.
    #[inline(always)]
    pub fn intern_prepared(&mut self, text: &[u8], Prepared { range, tag }: &Prepared) -> u32 {
        self.intern_tagged(&text[range.clone()], *tag)
    }

    /// The number of `string`, if it is there.
    #[inline]
    pub fn find(&self, string: &[u8]) -> Option<u32> {
        self.search(string, self.tag(string)).ok()
    }

    #[inline(always)]
    fn tag(&self, string: &[u8]) -> u64 {
        let length = string.len();
        match (string.first_chunk(), string.last_chunk()) {
            _ if length > 7 => {
                LONG | match words_of(string) {
                    Some([a, b, c, d]) => self.hasher.hash_one((a, b, c, d, length)),
                    None => self.hasher.hash_one(string),
                }
            }
            (Some(&head), Some(&tail)) => {
                let [head, tail] = [head, tail].map(|half| u64::from(u32::from_le_bytes(half)));
                (length as u64) << 56 | tail << (8 * (length - 4)) | head
            }
            _ => {
                let byte = |at: usize| string.get(at).map_or(0, |&byte| u64::from(byte));
                (length as u64) << 56 | byte(2) << 16 | byte(1) << 8 | byte(0)
            }
        }
    }

    #[inline]
    fn home(&self, tag: u64) -> usize {
        // The fast hash alone leaves counting numbers in clumps under some seeds.
        let mixed = self.hasher.hash_one(tag).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 31) as usize & (self.slots.len() - 1)
    }

    /// The string's number, or else the free slot for it.
    #[inline(always)]
    fn search(&self, string: &[u8], tag: u64) -> Result<u32, usize> {
        let mut at = self.home(tag);
        loop {
            let slot = self.slots[at];
            let id = slot.ordinal.checked_sub(1).ok_or(at)?;
            if { slot.tag } == tag && (tag < LONG || are_equal(self.strings.get(id), string)) {
                return Ok(id);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn intern_tagged(&mut self, string: &[u8], tag: u64) -> u32 {
        self.search(string, tag).unwrap_or_else(|free| self.add(string, tag, free))
    }

    fn add(&mut self, string: &[u8], tag: u64, free: usize) -> u32 {
        let id = self.strings.push(string);
        self.slots[free] = Slot { tag, ordinal: id + 1 };
        // A small table is kept roomy, since each collision is a mispredicted branch.
        let eighths = if self.slots.len() < 1 << 14 { 1 } else { 5 };
        if self.strings.len() > self.slots.len() / 8 * eighths {
            let mut doubled = Vec::new();
            resize_in_huge_pages(&mut doubled, 2 * self.slots.len(), bytemuck::Zeroable::zeroed());
            for slot in std::mem::replace(&mut self.slots, doubled) {
                if slot.ordinal != 0 {
                    let mut at = self.home(slot.tag);
                    while self.slots[at].ordinal != 0 {
                        at = (at + 1) & (self.slots.len() - 1);
                    }
                    self.slots[at] = slot;
                }
            }
        }
        id
    }

    /// Its strings, by their numbers.
    #[inline]
    pub fn strings(&self) -> &Strings {
        &self.strings
    }

    /// Its strings, without the hash table.
    pub fn into_strings(self) -> Strings {
        self.strings
    }

    /// The bytes that it takes.
    #[inline]
    pub fn memory(&self) -> usize {
        self.strings.memory() + size_of_val(&self.slots[..])
    }
}
