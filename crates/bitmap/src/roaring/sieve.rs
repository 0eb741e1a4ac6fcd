//! A Bloom filter of two words over a bitmap's keys, so that most absent keys need no search.

/// Each key sets one bit in each word. The first word alone is exact for keys within a span of 64.
#[derive(Clone, Copy, Default)]
pub struct Sieve([u64; 2]);

impl Sieve {
    /// It lets every key pass.
    pub const OPEN: Sieve = Sieve([u64::MAX; 2]);

    #[inline(always)]
    fn places(key: u16) -> [u16; 2] {
        [key % 64, key.wrapping_mul(0x9e37) >> 10]
    }

    #[inline]
    pub fn add(&mut self, key: u16) {
        let [first, second] = Sieve::places(key);
        self.0 = [self.0[0] | 1 << first, self.0[1] | 1 << second];
    }

    #[inline(always)]
    pub fn may_have(self, key: u16) -> bool {
        let [first, second] = Sieve::places(key);
        (self.0[0] >> first) & (self.0[1] >> second) & 1 != 0
    }

    /// Whether they may have a key in common.
    #[inline(always)]
    pub fn may_meet(self, other: Sieve) -> bool {
        (self.0[0] & other.0[0] != 0) & (self.0[1] & other.0[1] != 0)
    }
}
