use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::kernel::{self, And, AndNot, Operation, Or};
use crate::{Run, words};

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

    /// A copy of stored bits on the heap.
    pub fn copy_of(bits: &BlockBytes) -> Box<Block> {
        Box::new(bytemuck::must_cast(*bits))
    }

    #[inline]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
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

    /// Sets the bits of ascending `members`.
    #[inline]
    pub(crate) fn insert_ascending(&mut self, members: impl Iterator<Item = u16>) {
        // Gathering each word in a register spares neighbours the wait for each other's store.
        let (mut current, mut word) = (0, 0u64);
        for member in members {
            word = std::hint::select_unpredictable(member / 64 == current, word, 0)
                | 1 << (member % 64);
            current = member / 64;
            self.words[usize::from(current)] = word;
        }
    }

    /// Sets the bits in `range`, as far as the block reaches.
    #[inline]
    pub fn insert_range(&mut self, range: Range<usize>) {
        words::update_range(&mut self.words, range.start as u64..range.end as u64, Or::apply);
    }

    /// Clears the bits in `range`, as far as the block reaches.
    #[inline]
    pub fn remove_range(&mut self, range: Range<usize>) {
        words::update_range(&mut self.words, range.start as u64..range.end as u64, AndNot::apply);
    }

    /// Applies `O` to the bits in `range`, with set bits as its right side.
    #[inline]
    pub(crate) fn apply_to_range<O: Operation>(&mut self, range: Range<u32>) {
        words::update_range(&mut self.words, range.start.into()..range.end.into(), O::apply);
    }

    /// The same for a run, where `O` leaves other bits alone.
    #[inline]
    pub(crate) fn apply_to_run<O: Operation>(&mut self, run: Run) {
        if run.more >= 64 {
            return self.apply_to_range::<O>(run.range());
        }
        // Always changing two words costs less than guessing whether it reaches the second.
        let (bits, at, shift) =
            (u64::MAX >> (63 - run.more), usize::from(run.first / 64), run.first % 64);
        let next = (at + 1) % BLOCK_WORDS;
        self.words[at] = O::apply(self.words[at], bits << shift);
        self.words[next] = O::apply(self.words[next], bits >> 1 >> (63 - shift));
    }

    /// The number of set bits.
    pub fn count(&self) -> u32 {
        kernel::count(self.bytes()) as u32
    }

    /// Whether no bit is set.
    pub fn is_empty(&self) -> bool {
        self.words
            .as_chunks::<32>()
            .0
            .iter()
            .all(|words| words.iter().fold(0, |all, word| all | word) == 0)
    }

    /// The lowest set bit.
    pub fn first(&self) -> Option<u16> {
        words::next_bit(self.bytes(), 0, true).map(|bit| bit as u16)
    }

    /// Replaces the contents of `members` with the set bits, ascending.
    pub fn members(&self, members: &mut Vec<u16>) {
        kernel::members(self.bytes(), members);
    }

    /// Makes its bits those of `members` whose place in that list `is_kept`.
    #[inline]
    pub fn keep_members(&mut self, members: &[u16], is_kept: impl Fn(usize) -> bool) {
        const PART: usize = 256;
        self.clear();
        for (part, members) in members.chunks(PART).enumerate() {
            let (mut kept, mut count) = ([0; PART], 0);
            for (at, &member) in members.iter().enumerate() {
                kept[count % PART] = member;
                count += usize::from(is_kept(part * PART + at));
            }
            kept[..count].iter().for_each(|&member| self.insert(member));
        }
    }

    /// Clears those of `members`, which ascend, whose mark is false.
    pub fn keep_marked(&mut self, members: &[u16], marks: &[bool]) {
        let mut done = 0;
        if let Some(run) = kernel::as_run(members).filter(|run| run.start % 8 == 0) {
            let eights = bytemuck::must_cast_slice::<bool, u8>(marks).as_chunks().0;
            for (byte, &eight) in
                self.bytes_mut()[run.start / 8..run.end / 8].iter_mut().zip(eights)
            {
                // The product has the low bit of each byte in its top byte.
                *byte &=
                    (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
                done += 8;
            }
        }
        for (&member, &mark) in members.iter().zip(marks).skip(done) {
            self.bytes_mut()[usize::from(member / 8)] &= !(u8::from(!mark) << (member % 8));
        }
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
