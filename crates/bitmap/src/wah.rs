use std::ops::Not;

use crate::kernel::{Operation, Xor};
use crate::operators::set_operators;
use crate::{Bitset, Block, Error, words};

/// The word of a [`Wah`] bitmap: `u8`, `u16`, `u32` or `u64`.
pub trait Word: bytemuck::Pod + Eq + Into<u64> + sealed::Sealed {
    /// Its width.
    const BITS: u32 = 8 * size_of::<Self>() as u32;
}

mod sealed {
    pub trait Sealed {
        fn truncated(number: u64) -> Self;
    }
}

macro_rules! word {
    ($($integer:ty),*) => {$(
        impl Word for $integer {}

        impl sealed::Sealed for $integer {
            #[inline]
            fn truncated(number: u64) -> Self {
                number as Self
            }
        }
    )*};
}
word!(u8, u16, u32, u64);

/// A word-aligned hybrid (WAH) bitmap: run-length coding that operations need not undo.
///
/// Bits go in groups of one less than a word has. A word whose top bit is 0 is one group, with its
/// first bit lowest. A word whose top bit is 1 is a fill: the next bit, repeated for as many groups
/// as the rest counts. Clear bits pad the last group. An operation on two has the greater length.
///
/// ```
/// use bitsift_bitmap::{Bitset, Wah};
///
/// let mut bits = Bitset::with_len(100_000);
/// bits.set_range(20_000..70_000);
/// let run = Wah::<u32>::from(&bits);
/// assert_eq!(run.words().len(), 5);
///
/// let few = Wah::from_sorted([5, 20_000, 99_999], 100_000);
/// assert_eq!((&!&run & &few).iter().collect::<Vec<_>>(), [5, 99_999]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wah<W = u32> {
    /// No literal could be a fill, and only a full fill is followed by a like one.
    words: Vec<W>,
    len: u64,
}

/// Some groups that all have the same bits.
#[derive(Clone, Copy)]
struct Stretch {
    bits: u64,
    groups: u64,
}

impl<W: Word> Wah<W> {
    const GROUP: u64 = W::BITS as u64 - 1;
    const FILL: u64 = 1 << Self::GROUP;
    const ONES: u64 = Self::FILL - 1;
    const FILL_BIT: u64 = Self::FILL >> 1;
    const MOST_GROUPS: u64 = Self::FILL_BIT - 1;

    /// `len` bits of which those at the ascending `positions` are set.
    ///
    /// # Panics
    /// If a position is below the one before it, or not below `len`.
    pub fn from_sorted(positions: impl IntoIterator<Item = u64>, len: u64) -> Self {
        let mut wah = Wah { words: Vec::new(), len };
        let (mut group, mut bits, mut before) = (0, 0, 0);
        for position in positions {
            assert!(
                before <= position && position < len,
                "positions must ascend, below the length"
            );
            if position / Self::GROUP > group {
                wah.push(Stretch { bits, groups: 1 });
                wah.push(Stretch { bits: 0, groups: position / Self::GROUP - group - 1 });
                (group, bits) = (position / Self::GROUP, 0);
            }
            (bits, before) = (bits | 1 << (position % Self::GROUP), position);
        }
        let left = len.div_ceil(Self::GROUP) - group;
        wah.push(Stretch { bits, groups: left.min(1) });
        wah.push(Stretch { bits: 0, groups: left.saturating_sub(1) });
        wah
    }

    /// Reads what [`words`](Self::words) returned, which must cover exactly `len` bits.
    pub fn from_words(words: &[W], len: u64) -> Result<Self, Error> {
        let (mut wah, mut left) = (Wah { words: Vec::new(), len }, len.div_ceil(Self::GROUP));
        let mut last_bits = 0;
        for stretch in
            words.iter().map(|&word| Self::decode(word)).filter(|stretch| stretch.groups > 0)
        {
            (left, last_bits) =
                (left.checked_sub(stretch.groups).ok_or(Error::Trailing)?, stretch.bits);
            wah.push(stretch);
        }
        match len % Self::GROUP {
            _ if left > 0 => Err(Error::Truncated),
            used if used > 0 && last_bits >> used != 0 => Err(Error::Trailing),
            _ => Ok(wah),
        }
    }

    /// The compressed words.
    pub fn words(&self) -> &[W] {
        &self.words
    }

    /// The number of bits, set or clear.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether the length is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of set bits.
    pub fn count(&self) -> u64 {
        self.stretches().map(|stretch| stretch.groups * u64::from(stretch.bits.count_ones())).sum()
    }

    /// Whether `bit` is set. It reads the words up to there.
    pub fn test(&self, bit: u64) -> bool {
        let mut placed = Self::placed(self.words.iter().copied());
        let found = placed.find(|&(start, stretch)| (bit - start) / Self::GROUP < stretch.groups);
        found.is_some_and(|(_, stretch)| stretch.bits >> (bit % Self::GROUP) & 1 != 0)
    }

    /// The set bits, ascending.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        let filled =
            Self::placed(self.words.iter().copied()).filter(|(_, stretch)| stretch.bits != 0);
        filled.flat_map(|(start, Stretch { bits, groups })| {
            let offsets = (0..groups * Self::GROUP)
                .filter(move |offset| bits >> (offset % Self::GROUP) & 1 != 0);
            offsets.map(move |offset| start + offset)
        })
    }

    /// Sets in `block` the first 65,536 bits that little-endian `stored` words have set. They may
    /// have any alignment, and no bytes make this panic.
    pub fn insert_stored(stored: &[u8], block: &mut Block) {
        Self::insert_words(
            stored.chunks_exact(size_of::<W>()).map(bytemuck::pod_read_unaligned),
            block.words_mut(),
        );
    }

    fn insert_words(words: impl Iterator<Item = W>, plain: &mut [u64]) {
        let end = plain.len() as u64 * 64;
        for (start, Stretch { bits, groups }) in
            Self::placed(words).take_while(|&(start, _)| start < end)
        {
            if bits == Self::ONES {
                let run = start..start.saturating_add(groups.saturating_mul(Self::GROUP));
                words::update_range(plain, run, |word, run| word | run);
            } else {
                let shifted = u128::from(bits) << (start % 64);
                let halves = [shifted as u64, (shifted >> 64) as u64];
                plain[(start / 64) as usize..]
                    .iter_mut()
                    .zip(halves)
                    .for_each(|(word, half)| *word |= half);
            }
        }
    }

    #[inline]
    fn decode(word: W) -> Stretch {
        let word: u64 = word.into();
        if word & Self::FILL == 0 {
            return Stretch { bits: word, groups: 1 };
        }
        Stretch {
            bits: if word & Self::FILL_BIT == 0 { 0 } else { Self::ONES },
            groups: word & Self::MOST_GROUPS,
        }
    }

    fn stretches(&self) -> impl Iterator<Item = Stretch> {
        self.words.iter().map(|&word| Self::decode(word))
    }

    /// Each stretch with the position of its first bit.
    fn placed(words: impl Iterator<Item = W>) -> impl Iterator<Item = (u64, Stretch)> {
        words.map(Self::decode).scan(0u64, |next, stretch| {
            let end = next.saturating_add(stretch.groups.saturating_mul(Self::GROUP));
            Some((std::mem::replace(next, end), stretch))
        })
    }

    /// Appends a stretch. Only one of all zeros or all ones may have several groups.
    #[inline]
    fn push(&mut self, Stretch { bits, mut groups }: Stretch) {
        if bits != 0 && bits != Self::ONES {
            return self.words.push(W::truncated(bits));
        }
        let fill = Self::FILL | bits & Self::FILL_BIT;
        if let Some(last) =
            self.words.last_mut().filter(|last| (**last).into() & !Self::MOST_GROUPS == fill)
        {
            let added = groups.min(Self::MOST_GROUPS - Self::decode(*last).groups);
            (*last, groups) = (W::truncated((*last).into() + added), groups - added);
        }
        while groups > 0 {
            self.words.push(W::truncated(fill | groups.min(Self::MOST_GROUPS)));
            groups = groups.saturating_sub(Self::MOST_GROUPS);
        }
    }

    fn combine<O: Operation>(&self, other: &Self) -> Self {
        let len = self.len.max(other.len);
        let mut result =
            Wah { words: Vec::with_capacity(self.words.len().max(other.words.len())), len };
        let (mut lefts, mut rights) = (self.stretches(), other.stretches());
        let (mut left, mut right) =
            (Stretch { bits: 0, groups: 0 }, Stretch { bits: 0, groups: 0 });
        let mut remaining = len.div_ceil(Self::GROUP);
        while remaining > 0 {
            let padding = Stretch { bits: 0, groups: remaining };
            if left.groups == 0 {
                left = lefts.next().unwrap_or(padding);
            }
            if right.groups == 0 {
                right = rights.next().unwrap_or(padding);
            }
            let groups = left.groups.min(right.groups);
            result.push(Stretch { bits: O::apply(left.bits, right.bits), groups });
            (left.groups, right.groups, remaining) =
                (left.groups - groups, right.groups - groups, remaining - groups);
        }
        result
    }

    fn apply<O: Operation>(&mut self, other: &Self) {
        *self = self.combine::<O>(other);
    }
}

set_operators!([] Wah<W>, [W: Word] Wah<W>, Wah<W>);

impl<W: Word> Not for &Wah<W> {
    type Output = Wah<W>;

    fn not(self) -> Wah<W> {
        let (mut ones, rest) =
            (Wah { words: Vec::new(), len: self.len }, self.len % Wah::<W>::GROUP);
        ones.push(Stretch { bits: Wah::<W>::ONES, groups: self.len / Wah::<W>::GROUP });
        ones.push(Stretch { bits: (1 << rest) - 1, groups: rest.min(1) });
        self.combine::<Xor>(&ones)
    }
}

impl<W: Word> Not for Wah<W> {
    type Output = Wah<W>;

    fn not(self) -> Wah<W> {
        !&self
    }
}

impl<'a, W: Word> IntoIterator for &'a Wah<W> {
    type Item = u64;
    type IntoIter = Box<dyn Iterator<Item = u64> + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}

impl<W> Default for Wah<W> {
    fn default() -> Self {
        Wah { words: Vec::new(), len: 0 }
    }
}

impl<W: Word> From<&Bitset> for Wah<W> {
    fn from(bits: &Bitset) -> Self {
        let mut wah = Wah { words: Vec::new(), len: bits.len() };
        let word = |at: u64| u128::from(bits.words().get(at as usize).copied().unwrap_or(0));
        for start in (0..bits.len()).step_by(Self::GROUP as usize) {
            let pair = word(start / 64 + 1) << 64 | word(start / 64);
            wah.push(Stretch { bits: (pair >> (start % 64)) as u64 & Self::ONES, groups: 1 });
        }
        wah
    }
}

impl<W: Word> From<&Wah<W>> for Bitset {
    fn from(wah: &Wah<W>) -> Bitset {
        let mut bits = Bitset::with_len(wah.len);
        Wah::<W>::insert_words(wah.words.iter().copied(), bits.words_mut());
        bits
    }
}
