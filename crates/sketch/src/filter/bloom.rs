use std::io::{self, Write};
use std::marker::PhantomData;

use bitsift_bitmap::kernel::{self, And, Operation, Or};
use bitsift_envelope::Format;

use super::{CACHED_BYTES, Insert, Membership, Native, Scheme, Shareable};
use crate::error::check_filter_rate;
use crate::stored::{self, Part, require};
use crate::{Buffer, Error, Merge, Result, Save};

pub(super) const MOST_PROBES: u32 = 1100;
/// Beyond this size, most probes miss every cache.
const FAR_BYTES: usize = 32 << 20;

/// The classic Bloom filter: each key sets some bits anywhere in it.
///
/// Past its capacity it still takes keys, and its [`error`](Membership::error) passes the promise.
///
/// ```
/// use bitsift_sketch::filter::{Bloom, Insert, Membership};
///
/// let mut seen = Bloom::new(1_000_000, 0.01)?;
/// seen.insert(b"alice")?;
/// assert!(seen.contains(b"alice"));
/// assert_eq!((seen.bit_count() / 100_000, seen.probes()), (96, 7));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bloom<D = Buffer, S = Native> {
    bits: D,
    probes: u32,
    capacity: u64,
    promise: f64,
    scheme: PhantomData<S>,
}

impl Bloom {
    /// The smallest filter whose false-positive rate is at most `error` with `capacity` keys in it.
    pub fn new(capacity: u64, error: f64) -> Result<Bloom> {
        Bloom::with_scheme(capacity, error)
    }

    /// `bits` bits, rounded up to a multiple of 64, of which each key sets `probes`. It promises nothing.
    pub fn with_bits(bits: u64, probes: u32) -> Result<Bloom> {
        Bloom::from_raw(Buffer::zeroed(bits.div_ceil(64) * 8)?, probes, 0, super::NO_PROMISE)
    }
}

impl<S: Scheme> Bloom<Buffer, S> {
    /// As [`new`](Bloom::new), under any scheme.
    pub fn with_scheme(capacity: u64, error: f64) -> Result<Self> {
        check_filter_rate(capacity, error)?;
        let (bits, probes) = S::shape(capacity, error).ok_or(Error::Memory)?;
        Bloom::from_raw(Buffer::zeroed(bits / 8)?, probes, capacity, error)
    }

    /// Keeps what `other` has too. Every key of both stays, with more false positives than a filter
    /// of only those keys would have.
    pub fn intersect(&mut self, other: &Bloom<impl AsRef<[u8]>, S>) -> Result<()> {
        self.combine::<And>(other)
    }

    fn combine<O: Operation>(&mut self, other: &Bloom<impl AsRef<[u8]>, S>) -> Result<()> {
        if (self.bit_count(), self.probes) != (other.bit_count(), other.probes) {
            return Err(Error::Unlike);
        }
        kernel::combine::<O>(self.bits.as_mut(), other.as_bytes());
        Ok(())
    }

    /// Its bits, for loading a filter piece by piece.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.bits.as_mut()
    }
}

impl<'a> Bloom<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        Bloom::from_part(stored::open_part(Self::FORMAT, bytes)?)
    }
}

impl<'a, S: Scheme> Bloom<&'a [u8], S> {
    pub(super) fn from_part(
        ([scheme, probes, capacity, promise, _], bits): Part<'a>,
    ) -> Result<Self> {
        require(scheme == S::ID)?;
        Bloom::from_raw(bits, probes.try_into().unwrap_or(0), capacity, f64::from_bits(promise))
            .or(Err(crate::error::MALFORMED))
    }
}

impl<D: AsRef<[u8]>, S: Scheme> Bloom<D, S> {
    /// A filter of these `bits`, which are whole words, that promises `error` up to `capacity` keys.
    pub fn from_raw(bits: D, probes: u32, capacity: u64, error: f64) -> Result<Self> {
        if bits.as_ref().is_empty()
            || !bits.as_ref().len().is_multiple_of(8)
            || !(1..=MOST_PROBES).contains(&probes)
        {
            return Err(Error::Size(
                "a Bloom filter has whole words of bits, and from 1 to 1,100 probes",
            ));
        }
        Ok(Bloom { bits, probes, capacity, promise: error, scheme: PhantomData })
    }

    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<Bloom<Buffer, S>> {
        Bloom::from_raw(Buffer::copy_of(self.as_bytes())?, self.probes, self.capacity, self.promise)
    }

    /// Its bits: bit `i` is bit `i % 8` of byte `i / 8`.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.bits.as_ref()
    }

    /// The number of bits.
    #[inline]
    pub fn bit_count(&self) -> u64 {
        8 * self.as_bytes().len() as u64
    }

    /// How many bits a key sets.
    pub fn probes(&self) -> u32 {
        self.probes
    }

    /// The number of keys that it was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The error that it was sized for.
    pub fn promise(&self) -> f64 {
        self.promise
    }

    /// About how many distinct keys it has, from the share of its bits that are set.
    pub fn estimated_count(&self) -> f64 {
        keys_for_share(self.share_set(), self.bit_count(), self.probes)
    }

    #[inline]
    fn words(&self) -> &[[u8; 8]] {
        self.as_bytes().as_chunks().0
    }

    fn share_set(&self) -> f64 {
        kernel::count(self.as_bytes()) as f64 / self.bit_count() as f64
    }

    #[inline]
    fn bits_of(&self, hash: S::Hash) -> impl Iterator<Item = u64> + use<D, S> {
        S::bits(hash, self.bit_count()).take(self.probes as usize)
    }

    /// For a filter that seldom has the key: three probes turn away seven keys in eight.
    #[inline]
    pub(super) fn contains_unlikely(&self, hash: S::Hash) -> bool {
        let first = self.bits_of(hash).take(3);
        first.fold(true, |all, bit| all & is_set(self.words(), bit)) && self.contains_hash(hash)
    }

    /// With one more number of the caller's.
    pub(super) fn part(&self, extra: u64) -> Part<'_> {
        ([S::ID, self.probes.into(), self.capacity, self.promise.to_bits(), extra], self.as_bytes())
    }
}

#[inline]
fn is_set(words: &[[u8; 8]], bit: u64) -> bool {
    u64::from_le_bytes(words[(bit / 64) as usize]) >> (bit % 64) & 1 != 0
}

/// How many keys fill this `share` of so many places, with `probes` each.
pub(super) fn keys_for_share(share: f64, places: u64, probes: u32) -> f64 {
    (-share).ln_1p() / (-1.0 / places as f64).ln_1p() / f64::from(probes)
}

impl<D: AsRef<[u8]>, S: Scheme> Membership for Bloom<D, S> {
    type Hash = S::Hash;

    #[inline]
    fn hash(&self, key: &[u8]) -> S::Hash {
        S::hash(key)
    }

    #[inline]
    fn contains_hash(&self, hash: S::Hash) -> bool {
        let (words, mut bits) = (self.words(), S::bits(hash, self.bit_count()));
        if self.as_bytes().len() > FAR_BYTES {
            // Each probe waits for memory, which costs more than a wrong guess at a branch.
            for _ in 0..self.probes {
                if !is_set(words, bits.next().unwrap_or(0)) {
                    return false;
                }
            }
            return true;
        }
        // Half of all bits are set, so a branch on each would be a toss-up. Eight go without one.
        let mut are_set = |count: u32| {
            (0..count).fold(true, |all, _| all & is_set(words, bits.next().unwrap_or(0)))
        };
        if self.probes <= 8 { are_set(self.probes) } else { are_set(8) && are_set(self.probes - 8) }
    }

    /// Takes a group of keys a probe at a time, so that only the bits that matter are loaded.
    fn contains_hashes(&self, hashes: &[S::Hash], found: &mut Vec<bool>) {
        if self.as_bytes().len() <= CACHED_BYTES {
            return found.extend(hashes.iter().map(|&hash| self.contains_hash(hash)));
        }
        let (words, mut alive) = (self.words(), Vec::new());
        let load = |bit: u64| kernel::prefetch(words, (bit / 8) as usize);
        for group in hashes.chunks(256) {
            alive.extend((found.len()..).zip(group).map(|(at, &hash)| {
                let mut later = S::bits(hash, self.bit_count());
                let bit = later.next().unwrap_or(0);
                load(bit);
                (at, bit, later)
            }));
            for left in (0..self.probes).rev() {
                let mut kept = 0;
                for place in 0..alive.len() {
                    let (at, bit, mut later) = alive[place].clone();
                    let (passes, next) = (is_set(words, bit), later.next().unwrap_or(0));
                    load(std::hint::select_unpredictable(passes & (left > 0), next, bit));
                    alive[kept] = (at, next, later);
                    kept += usize::from(passes);
                }
                alive.truncate(kept);
            }
            found.resize(found.len() + group.len(), false);
            alive.drain(..).for_each(|(at, ..)| found[at] = true);
        }
    }

    #[inline]
    fn prefetch(&self, hash: S::Hash) {
        self.bits_of(hash).for_each(|bit| kernel::prefetch(self.as_bytes(), (bit / 8) as usize));
    }

    fn error(&self) -> f64 {
        self.share_set().powi(self.probes as i32)
    }
}

impl<S: Scheme> Insert for Bloom<Buffer, S> {
    #[inline(always)]
    fn insert_hash(&mut self, hash: S::Hash) -> Result<()> {
        S::set_bits(hash, self.probes, self.bits.words_mut());
        Ok(())
    }

    /// Works out each bit once, and sets it when its line has had time to load.
    fn insert_hashes(&mut self, hashes: &[S::Hash]) -> Result<()> {
        const PENDING: usize = 64;
        if self.as_bytes().len() <= CACHED_BYTES {
            return hashes.iter().try_for_each(|&hash| self.insert_hash(hash));
        }
        let Some(first) = hashes.first().and_then(|&hash| self.bits_of(hash).next()) else {
            return Ok(());
        };
        let (count, probes) = (self.bit_count(), self.probes as usize);
        let (bytes, mut pending, mut at) = (self.bits.as_mut(), [first; PENDING], 0);
        for &hash in hashes {
            for later in S::bits(hash, count).take(probes) {
                kernel::prefetch(bytes, (later / 8) as usize);
                let bit = std::mem::replace(&mut pending[at % PENDING], later);
                bytes[(bit / 8) as usize] |= 1 << (bit % 8);
                at += 1;
            }
        }
        pending.iter().for_each(|bit| bytes[(bit / 8) as usize] |= 1 << (bit % 8));
        Ok(())
    }
}

impl<S: Scheme> Shareable for Bloom<Buffer, S> {
    fn bits_mut(&mut self) -> &mut [u8] {
        self.bits.as_mut()
    }

    #[inline]
    fn words_of(&self, hash: S::Hash) -> impl Iterator<Item = (usize, u64)> {
        self.bits_of(hash).map(|bit| ((bit / 64) as usize, 1 << (bit % 64)))
    }
}

impl<D: AsRef<[u8]>, S: Scheme> Merge<Bloom<D, S>> for Bloom<Buffer, S> {
    fn merge(&mut self, other: &Bloom<D, S>) -> Result<()> {
        self.combine::<Or>(other)
    }
}

impl<D: AsRef<[u8]>> Save for Bloom<D> {
    const FORMAT: Format = bitsift_envelope::formats::BLOOM;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        stored::write(Self::FORMAT, [self.part(0)], output)
    }
}
