use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::kernel::{self, And, AndNot, Or};

/// The number of bits in a block.
pub const BLOCK_BITS: usize = 1 << 16;
/// The number of bytes in a block.
pub const BLOCK_BYTES: usize = BLOCK_BITS / 8;
const BLOCK_WORDS: usize = BLOCK_BITS / 64;

/// A block as stored, at any alignment: bit `i` is bit `i % 8` of byte `i / 8`.
pub type BlockBytes = [u8; BLOCK_BYTES];

/// 65,536 plain bits: small enough to stay in the first-level cache while it is worked on.
///
/// ```
/// use bitsift_bitmap::Block;
///
/// let (mut low, mut odd) = (Block::boxed(), Block::boxed());
/// low.insert_range(0..6);
/// (1..100).step_by(2).for_each(|bit| odd.insert(bit));
/// low.and(odd.bytes());
/// let mut members = Vec::new();
/// low.members(&mut members);
/// assert_eq!(members, [1, 3, 5]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block {
    words: [u64; BLOCK_WORDS],
}

impl Block {
    /// The block with no bit set.
    pub const EMPTY: &Block = &Block { words: [0; BLOCK_WORDS] };
    /// The block with every bit set.
    pub const FULL: &Block = &Block { words: [u64::MAX; BLOCK_WORDS] };

    /// An empty block on the heap.
    pub fn boxed() -> Box<Block> {
        bytemuck::zeroed_box()
    }

    /// The bits as stored.
    #[inline]
    pub fn bytes(&self) -> &BlockBytes {
        bytemuck::must_cast_ref(self)
    }

    /// The bits as stored, to change.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut BlockBytes {
        bytemuck::must_cast_mut(self)
    }

    /// The bits as words: bit `i` is bit `i % 64` of word `i / 64`.
    #[inline]
    pub fn words(&self) -> &[u64; BLOCK_WORDS] {
        &self.words
    }

    /// Clears every bit.
    #[inline]
    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// Whether `bit` is set.
    #[inline]
    pub fn contains(&self, bit: u16) -> bool {
        self.words[usize::from(bit / 64)] >> (bit % 64) & 1 != 0
    }

    /// Sets `bit`.
    #[inline]
    pub fn insert(&mut self, bit: u16) {
        // By byte, since neighbouring members then seldom wait for each other's store.
        self.bytes_mut()[usize::from(bit / 8)] |= 1 << (bit % 8);
    }

    /// Clears `bit`.
    #[inline]
    pub fn remove(&mut self, bit: u16) {
        self.bytes_mut()[usize::from(bit / 8)] &= !(1 << (bit % 8));
    }

    /// Sets the bits in `range`, as far as the block reaches.
    #[inline]
    pub fn insert_range(&mut self, range: Range<usize>) {
        self.update_range(range, |word, bits| word | bits);
    }

    /// Clears the bits in `range`, as far as the block reaches.
    #[inline]
    pub fn remove_range(&mut self, range: Range<usize>) {
        self.update_range(range, |word, bits| word & !bits);
    }

    #[inline]
    fn update_range(&mut self, range: Range<usize>, update: impl Fn(u64, u64) -> u64) {
        let end = range.end.min(BLOCK_BITS);
        if range.start >= end {
            return;
        }
        let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (end - 1) % 64));
        match &mut self.words[range.start / 64..=(end - 1) / 64] {
            [] => {}
            [only] => *only = update(*only, head & tail),
            [first, middle @ .., last] => {
                *first = update(*first, head);
                middle.iter_mut().for_each(|word| *word = update(*word, u64::MAX));
                *last = update(*last, tail);
            }
        }
    }

    /// The number of set bits.
    pub fn count(&self) -> u32 {
        kernel::count(self.bytes()) as u32
    }

    /// The lowest set bit.
    pub fn first(&self) -> Option<u16> {
        let at = self.words.iter().position(|&word| word != 0)?;
        Some((at * 64) as u16 + self.words[at].trailing_zeros() as u16)
    }

    /// Replaces the contents of `members` with the set bits, ascending.
    pub fn members(&self, members: &mut Vec<u16>) {
        kernel::members(self.bytes(), members);
    }

    /// Keeps the bits that `other` has too, and says whether any is left.
    pub fn and(&mut self, other: &BlockBytes) -> bool {
        kernel::combine::<And>(self.bytes_mut(), other)
    }

    /// Clears the bits that `other` has, and says whether any is left.
    pub fn and_not(&mut self, other: &BlockBytes) -> bool {
        kernel::combine::<AndNot>(self.bytes_mut(), other)
    }

    /// Sets the bits that `other` has, and says whether any is set.
    pub fn or(&mut self, other: &BlockBytes) -> bool {
        kernel::combine::<Or>(self.bytes_mut(), other)
    }
}
