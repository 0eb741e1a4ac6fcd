use std::collections::TryReserveError;
use std::fmt;
use std::ops::{Not, Range, RangeBounds};

use crate::iter::{self, Members};
use crate::kernel::{self, AndNot, Operation, Or, Xor};
use crate::operators::{collections, set_operators};
use crate::{BLOCK_BITS, BLOCK_BYTES, Block, Container, Iter, Roaring64, Store, words};

/// Plain bits, one for each number below its [`len`](Self::len), which may be 2^32 and beyond.
///
/// Setting a bit past the end lengthens it, and bits past the end read as clear. The length matters
/// to `!`, to `==` and to Redis; an operation on two has the greater.
///
/// ```
/// use bitsift_bitmap::Bitset;
///
/// let mut check_ins = Bitset::from([0, 1, 4, 5, 6]);
/// assert_eq!(check_ins.longest_run(), Some(4..7));
///
/// // As an allocator of ids.
/// let id = check_ins.first_clear(0);
/// check_ins.set(id);
/// assert_eq!((id, check_ins.count_range(..4)), (2, 3));
/// assert_eq!(check_ins.to_redis(), [0b1110_1110]);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bitset {
    /// Bits from `len` on are clear.
    words: Vec<u64>,
    len: u64,
}

fn words_for(len: u64) -> usize {
    usize::try_from(len.div_ceil(64)).unwrap_or(usize::MAX)
}

impl Bitset {
    /// No bits.
    pub fn new() -> Bitset {
        Bitset::default()
    }

    /// `len` clear bits. The system gives their memory only as it is written to.
    pub fn with_len(len: u64) -> Bitset {
        Bitset { words: vec![0; words_for(len)], len }
    }

    /// The number of bits, set or clear.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether the length is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Cuts bits off, or adds clear ones.
    pub fn resize(&mut self, len: u64) {
        self.words.resize(words_for(len), 0);
        words::update_range(&mut self.words, len..u64::MAX, AndNot::apply);
        self.len = len;
    }

    /// The same, with an error in place of an abort if the memory cannot be had.
    pub fn try_resize(&mut self, len: u64) -> Result<(), TryReserveError> {
        self.words.try_reserve_exact(words_for(len).saturating_sub(self.words.len()))?;
        self.resize(len);
        Ok(())
    }

    /// The bits: bit `i` is bit `i % 64` of word `i / 64`.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::must_cast_slice(&self.words)
    }

    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::must_cast_slice_mut(&mut self.words)
    }

    /// Whether `bit` is set.
    #[inline]
    pub fn test(&self, bit: u64) -> bool {
        bit < self.len && self.words[(bit / 64) as usize] >> (bit % 64) & 1 != 0
    }

    /// Sets `bit`, and says whether it was clear. Growing allocates as a `Vec` does, so for a bit
    /// from outside call [`try_resize`](Self::try_resize) first.
    #[inline]
    pub fn set(&mut self, bit: u64) -> bool {
        if bit >= self.len {
            self.resize(bit.saturating_add(1));
        }
        let was_clear = !self.test(bit);
        self.words[(bit / 64) as usize] |= 1 << (bit % 64);
        was_clear
    }

    /// Clears `bit`, and says whether it was set.
    #[inline]
    pub fn clear(&mut self, bit: u64) -> bool {
        let was_set = self.test(bit);
        if was_set {
            self.words[(bit / 64) as usize] ^= 1 << (bit % 64);
        }
        was_set
    }

    /// An open end stops at the length.
    fn bounded(&self, range: impl RangeBounds<u64>) -> Range<u64> {
        let is_open = range.end_bound() == std::ops::Bound::Unbounded;
        let Some((first, last)) = words::inclusive(range, u64::MAX) else { return 0..0 };
        first..if is_open { self.len } else { last.saturating_add(1) }
    }

    fn apply_to_range<O: Operation>(&mut self, range: impl RangeBounds<u64>) {
        let range = self.bounded(range);
        if O::KEEPS_RIGHT && !range.is_empty() && range.end > self.len {
            self.resize(range.end);
        }
        words::update_range(&mut self.words, range, O::apply);
    }

    /// Sets the bits in `range`. Here and below, an open end stops at the length.
    pub fn set_range(&mut self, range: impl RangeBounds<u64>) {
        self.apply_to_range::<Or>(range);
    }

    /// Clears the bits in `range`.
    pub fn clear_range(&mut self, range: impl RangeBounds<u64>) {
        self.apply_to_range::<AndNot>(range);
    }

    /// Inverts the bits in `range`.
    pub fn flip_range(&mut self, range: impl RangeBounds<u64>) {
        self.apply_to_range::<Xor>(range);
    }

    /// The number of set bits.
    pub fn count(&self) -> u64 {
        kernel::count(self.bytes())
    }

    /// The number of set bits in `range`.
    pub fn count_range(&self, range: impl RangeBounds<u64>) -> u64 {
        words::count_range(self.bytes(), self.bounded(range))
    }

    /// The lowest set bit from `from` on.
    pub fn first_set(&self, from: u64) -> Option<u64> {
        words::next_bit(self.bytes(), from, true)
    }

    /// The lowest clear bit from `from` on, which may be past the end.
    pub fn first_clear(&self, from: u64) -> u64 {
        words::next_bit(self.bytes(), from, false).unwrap_or(self.len.max(from))
    }

    /// The unbroken runs of set bits, ascending.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let run_from = |from| self.first_set(from).map(|start| start..self.first_clear(start));
        std::iter::successors(run_from(0), move |before| run_from(before.end))
    }

    /// The longest run of set bits; the first, if several are as long.
    pub fn longest_run(&self) -> Option<Range<u64>> {
        self.runs().min_by_key(|run| std::cmp::Reverse(run.end - run.start))
    }

    /// The set bits, ascending.
    pub fn iter(&self) -> Iter<Self, &Self> {
        Iter::new(self, ..)
    }

    /// The set bits in `range`, ascending.
    pub fn range(&self, range: impl RangeBounds<u64>) -> Iter<Self, &Self> {
        Iter::new(self, range)
    }

    /// Reads a Redis bitmap: the string that `SETBIT` changes, with bit 0 highest in its first byte.
    pub fn from_redis(string: &[u8]) -> Bitset {
        let mut bits = Bitset::with_len(string.len() as u64 * 8);
        bits.bytes_mut().iter_mut().zip(string).for_each(|(own, byte)| *own = byte.reverse_bits());
        bits
    }

    /// The string for Redis's `SET`, in whole bytes. Redis takes up to 2^32 bits.
    pub fn to_redis(&self) -> Vec<u8> {
        self.bytes()[..self.len.div_ceil(8) as usize]
            .iter()
            .map(|byte| byte.reverse_bits())
            .collect()
    }

    fn combine<O: Operation>(&self, other: &Bitset) -> Bitset {
        let mut result = self.clone();
        result.apply::<O>(other);
        result
    }

    fn apply<O: Operation>(&mut self, other: &Bitset) {
        self.resize(self.len.max(other.len));
        let (shared, rest) = self.bytes_mut().split_at_mut(other.bytes().len());
        kernel::combine::<O>(shared, other.bytes());
        if !O::KEEPS_LEFT {
            rest.fill(0);
        }
    }
}

set_operators!([] Bitset, [] Bitset, Bitset);
collections!(Bitset, u64);

impl Not for Bitset {
    type Output = Bitset;

    fn not(mut self) -> Bitset {
        self.flip_range(..);
        self
    }
}

impl Not for &Bitset {
    type Output = Bitset;

    fn not(self) -> Bitset {
        !self.clone()
    }
}

impl Extend<u64> for Bitset {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, bits: I) {
        bits.into_iter().for_each(|bit| _ = self.set(bit));
    }
}

impl Members for Bitset {
    type Member = u64;

    fn write_ascending(&self, from: u64, output: &mut [u64]) -> usize {
        kernel::write_members(self.bytes(), from, 0, output)
    }

    fn write_descending(&self, from: u64, output: &mut [u64]) -> usize {
        output
            .iter_mut()
            .zip(words::descending(self.bytes(), from))
            .map(|(slot, bit)| *slot = bit)
            .count()
    }

    fn count_between(&self, first: u64, last: u64) -> u64 {
        self.count_range(first..=last)
    }
}

impl<'a> IntoIterator for &'a Bitset {
    type Item = u64;
    type IntoIter = Iter<Bitset, &'a Bitset>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Bitset {
    type Item = u64;
    type IntoIter = Iter<Self, Self>;

    fn into_iter(self) -> Self::IntoIter {
        Iter::new(self, ..)
    }
}

impl fmt::Debug for Bitset {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        iter::debug(self, formatter)?;
        write!(formatter, " of {} bits", self.len)
    }
}

/// Ends with the highest member.
impl<S: Store> From<&Roaring64<S>> for Bitset {
    fn from(set: &Roaring64<S>) -> Bitset {
        let (mut bits, mut spare) =
            (Bitset::with_len(set.max().map_or(0, |max| max.saturating_add(1))), Block::boxed());
        set.for_each_container(|key, container| {
            let block = usize::try_from(key).unwrap_or(usize::MAX);
            if let Some(place) = bits.bytes_mut().chunks_mut(BLOCK_BYTES).nth(block) {
                place.copy_from_slice(&container.expand(&mut spare)[..place.len()]);
            }
        });
        bits
    }
}

impl From<&Bitset> for Roaring64 {
    fn from(bits: &Bitset) -> Roaring64 {
        let mut block = Block::boxed();
        let bucket = |words: &[u64]| {
            let parts = bytemuck::must_cast_slice::<u64, u8>(words).chunks(BLOCK_BYTES);
            crate::Roaring::from_containers((0..=u16::MAX).zip(parts).map(|(key, part)| {
                let (filled, rest) = block.bytes_mut().split_at_mut(part.len());
                filled.copy_from_slice(part);
                rest.fill(0);
                (key, Container::from_block(&block, Container::SMALLEST))
            }))
        };
        Roaring64::from_buckets((0..).zip(bits.words.chunks((BLOCK_BITS / 64) << 16).map(bucket)))
    }
}
