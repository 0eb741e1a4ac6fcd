//! Keys as two words, and their hashes.

use std::hash::BuildHasher;

use bitsift_io::lines::numeric::pack;
use bytemuck::{Pod, Zeroable};

const INLINE: usize = 15;
const LONG: u64 = 0xff << 56;

/// A key of up to 15 bytes is those bytes, and then its length plus one. A longer one is its hash,
/// and then under [`LONG`] where its bytes are. So the second word is never 0.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Key(pub [u64; 2]);

impl Key {
    /// `key` is a part of `text`, which is shorter than 4 GiB.
    #[inline]
    pub fn new(key: &[u8], text: &[u8], hasher: &Hasher) -> Key {
        if key.len() <= INLINE {
            let bytes = pack(key);
            return Key([bytes as u64, (bytes >> 64) as u64 | (key.len() as u64 + 1) << 56]);
        }
        Key([hasher.long.hash_one(key) & hasher.mask, 0])
            .placed((key.as_ptr().addr() - text.as_ptr().addr()) as u64)
    }

    #[inline]
    pub fn is_long(self) -> bool {
        self.0[1] >= LONG
    }

    /// Where a long key's bytes are, in terms that its holder chooses.
    #[inline]
    pub fn place(self) -> u64 {
        self.0[1] & !LONG
    }

    #[inline]
    pub fn placed(self, place: u64) -> Key {
        Key([self.0[0], LONG | place])
    }

    /// The bytes of a key that is not long.
    #[inline]
    pub fn inline(&self) -> &[u8] {
        &bytemuck::bytes_of(self)[..(self.0[1] >> 56) as usize - 1]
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
        Hasher {
            long: Default::default(),
            seeds: [0, 1, 2].map(|it| random.hash_one(it)),
            mask,
            partitions,
        }
    }

    /// Its lowest byte picks the partition, the next the spill file, and the top bits the slot.
    #[inline]
    pub fn hash(&self, key: Key) -> u64 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let second = if key.is_long() { 0 } else { key.0[1] };
        fold(fold(key.0[0] ^ self.seeds[0], second ^ self.seeds[1]), self.seeds[2] | 1) & self.mask
    }
}
