//! Keys by their place in a text, and their hashes.

use std::hash::BuildHasher;

use bitsift_io::lines::numeric::pack;

#[derive(Clone, Copy)]
pub struct Key {
    /// Its lowest byte picks the partition, the next the spill file, and the top bits the group.
    pub hash: u64,
    start: u32,
    length: u32,
}

impl Key {
    /// `key` is a part of `text`, which is shorter than 4 GiB.
    #[inline(always)]
    pub fn new(key: &[u8], text: &[u8], hasher: &Hasher) -> Key {
        Key {
            hash: hasher.state.hash_one(key) & hasher.mask,
            start: (key.as_ptr().addr() - text.as_ptr().addr()) as u32,
            length: key.len() as u32,
        }
    }

    #[inline]
    pub fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub fn length(self) -> usize {
        self.length as usize
    }

    #[inline]
    pub fn bytes(self, text: &[u8]) -> &[u8] {
        &text[self.start()..][..self.length()]
    }
}

/// `a == b`, without a call for short keys.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && if a.len() <= 16 { pack(a) == pack(b) } else { a == b }
}

/// Seeded at random, so no input is always slow and a spilled file spreads out again.
pub struct Hasher {
    state: foldhash::quality::RandomState,
    mask: u64,
    pub partitions: usize,
}

impl Hasher {
    /// `partitions` is a power of two, up to 256.
    pub fn new(partitions: usize, mask: u64) -> Hasher {
        Hasher { state: Default::default(), mask, partitions }
    }
}
