//! Keys as two words, and their hashes.

use std::hash::BuildHasher;

use bitsift_io::lines::numeric::pack;

/// The most bytes of a key that is its own two words.
pub const MOST_INLINE: usize = 15;
/// In place of an inline key's length.
const LONG: u8 = u8::MAX;

/// For each length, ones in the bytes of an inline key that are in use.
static USED: [u128; MOST_INLINE + 1] = {
    let (mut masks, mut length) = ([0; MOST_INLINE + 1], 0);
    while length <= MOST_INLINE {
        masks[length] = u128::MAX >> (8 * (MOST_INLINE - length));
        length += 1;
    }
    masks
};

/// A short key is *inline*: its length and its bytes, as a record has them. So it is hashed and
/// compared with no branch on its length, and no look at its text. A longer one is [`LONG`], a hash of
/// its bytes, and then their start and length in the text.
#[derive(Clone, Copy)]
pub struct Key(u128);

impl Key {
    /// `key` is a part of `text`, which is shorter than 4 GiB.
    #[inline(always)]
    pub fn new(key: &[u8], text: &[u8], hasher: &Hasher) -> Key {
        let (start, length) = (key.as_ptr().addr() - text.as_ptr().addr(), key.len());
        if length > MOST_INLINE {
            let hash = hasher.long.hash_one(key) | u64::from(LONG);
            return Key(u128::from(hash) | (start as u128) << 64 | (length as u128) << 96);
        }
        let bytes =
            text[start..].first_chunk().map_or_else(|| pack(key), |&it| u128::from_le_bytes(it));
        Key((bytes << 8 | length as u128) & USED[length])
    }

    #[inline(always)]
    pub fn inline(self) -> Option<[u8; 16]> {
        (self.0 as u8 != LONG).then_some(self.0.to_le_bytes())
    }

    /// Whether `record` starts with this inline key.
    #[inline(always)]
    pub fn begins(self, record: [u8; 16]) -> bool {
        u128::from_le_bytes(record) & USED[self.0 as usize & MOST_INLINE] == self.0
    }

    /// In the text, of a key that is not inline.
    #[inline(always)]
    pub fn start(self) -> usize {
        (self.0 >> 64) as u32 as usize
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.inline().map_or((self.0 >> 96) as usize, |bytes| bytes[0].into())
    }

    #[inline(always)]
    pub fn bytes<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        let from = match self.inline() {
            Some(_) => &bytemuck::bytes_of(&self.0)[1..],
            None => &text[self.start()..],
        };
        &from[..self.length()]
    }

    /// Whether `other`, which is from the same `text`, has the same bytes.
    #[inline]
    pub fn equals(self, other: Key, text: &[u8]) -> bool {
        let are_alike = self.0 as u64 == other.0 as u64;
        self.0 == other.0 || are_alike && self.bytes(text) == other.bytes(text)
    }
}

/// Seeded at random, so no input is always slow and a spilled file spreads out again.
pub struct Hasher {
    long: foldhash::quality::RandomState,
    seeds: [u64; 3],
    mask: u64,
    pub partitions: usize,
}

impl Hasher {
    /// `partitions` is a power of two, up to 256.
    pub fn new(partitions: usize, mask: u64) -> Hasher {
        let random = std::hash::RandomState::new();
        let seeds = [0, 1, 2].map(|it| random.hash_one(it));
        Hasher { long: Default::default(), seeds, mask, partitions }
    }

    /// Its lowest byte picks the partition, the next the spill file, and the top bits the group.
    #[inline(always)]
    pub fn hash(&self, key: Key) -> u64 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let (first, second) = (key.0 as u64, key.inline().map_or(0, |_| (key.0 >> 64) as u64));
        fold(fold(first ^ self.seeds[0], second ^ self.seeds[1]), self.seeds[2] | 1) & self.mask
    }
}
