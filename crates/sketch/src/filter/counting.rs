use std::io::{self, Write};

use bitsift_bitmap::kernel;
use bitsift_envelope::Format;

use super::bloom::{MOST_PROBES, keys_for_share};
use super::{Insert, Membership, Native, Remove, Scheme};
use crate::error::check_filter_rate;
use crate::hash::places;
use crate::stored::{self, require};
use crate::{Buffer, Error, Merge, Result, Save};

/// A Bloom filter with a small counter in place of each bit, so that keys can be removed.
///
/// A counter that reaches its highest value stays there, since it no longer knows its count. So no
/// key is ever lost. It holds up to 14 copies of a key, or 254 with 8-bit counters.
///
/// ```
/// use bitsift_sketch::filter::{CountingBloom, Insert, Membership, Remove};
///
/// let mut online = CountingBloom::new(1000, 0.01, 4)?;
/// online.insert(b"alice")?;
/// online.insert(b"alice")?;
/// assert!(online.remove(b"alice") && online.contains(b"alice"));
/// assert!(online.remove(b"alice") && !online.contains(b"alice"));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CountingBloom<D = Buffer> {
    counters: D,
    /// Of a counter, in bits.
    width: u32,
    probes: u32,
    capacity: u64,
    promise: f64,
}

impl CountingBloom {
    /// For `capacity` distinct keys, with counters of 4 or 8 bits.
    pub fn new(capacity: u64, error: f64, counter_bits: u32) -> Result<Self> {
        check_filter_rate(capacity, error)?;
        if !matches!(counter_bits, 4 | 8) {
            return Err(Error::Size("counters have 4 or 8 bits"));
        }
        let (count, probes) = Native::shape(capacity, error).ok_or(Error::Memory)?;
        let counters = Buffer::zeroed(count / 8 * u64::from(counter_bits))?;
        Ok(CountingBloom { counters, width: counter_bits, probes, capacity, promise: error })
    }

    #[inline]
    fn update(&mut self, counter: u64, update: impl Fn(u8) -> u8) {
        let (old, (byte, shift)) = (self.get(counter), self.locate(counter));
        if old < self.highest() {
            self.counters.as_mut()[byte] ^= (old ^ update(old).min(self.highest())) << shift;
        }
    }
}

impl<'a> CountingBloom<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let ([width, probes, capacity, promise, _], counters) =
            stored::open_part(Self::FORMAT, bytes)?;
        require(
            matches!(width, 4 | 8)
                && (1..=MOST_PROBES.into()).contains(&probes)
                && !counters.is_empty(),
        )?;
        Ok(CountingBloom {
            counters,
            width: width as u32,
            probes: probes as u32,
            capacity,
            promise: f64::from_bits(promise),
        })
    }
}

impl<D: AsRef<[u8]>> CountingBloom<D> {
    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<CountingBloom> {
        let CountingBloom { width, probes, capacity, promise, .. } = *self;
        Ok(CountingBloom {
            counters: Buffer::copy_of(self.counters.as_ref())?,
            width,
            probes,
            capacity,
            promise,
        })
    }

    /// The number of distinct keys that it was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The error that it was sized for.
    pub fn promise(&self) -> f64 {
        self.promise
    }

    /// About how many distinct keys it has, from the share of its counters that are in use.
    pub fn estimated_count(&self) -> f64 {
        keys_for_share(self.share_used(), self.counter_count(), self.probes)
    }

    fn share_used(&self) -> f64 {
        (0..self.counter_count()).filter(|&counter| self.get(counter) > 0).count() as f64
            / self.counter_count() as f64
    }

    #[inline]
    fn counter_count(&self) -> u64 {
        (self.counters.as_ref().len() as u64) << u32::from(self.width == 4)
    }

    #[inline]
    fn highest(&self) -> u8 {
        u8::MAX >> (8 - self.width)
    }

    #[inline]
    fn locate(&self, counter: u64) -> (usize, u64) {
        let bit = counter * u64::from(self.width);
        ((bit / 8) as usize, bit % 8)
    }

    #[inline]
    fn get(&self, counter: u64) -> u8 {
        let (byte, shift) = self.locate(counter);
        self.counters.as_ref()[byte] >> shift & self.highest()
    }

    #[inline]
    fn counters_of(&self, hash: u64) -> impl Iterator<Item = u64> + use<D> {
        places(hash, self.counter_count()).take(self.probes as usize)
    }
}

impl<D: AsRef<[u8]>> Membership for CountingBloom<D> {
    type Hash = u64;

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        crate::hash(key)
    }

    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        self.counters_of(hash).all(|counter| self.get(counter) > 0)
    }

    #[inline]
    fn prefetch(&self, hash: u64) {
        self.counters_of(hash)
            .for_each(|counter| kernel::prefetch(self.counters.as_ref(), self.locate(counter).0));
    }

    fn error(&self) -> f64 {
        self.share_used().powi(self.probes as i32)
    }
}

impl Insert for CountingBloom {
    /// Fails if all of the key's counters would be at their highest, so that it could never be removed.
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        if self.counters_of(hash).all(|counter| self.get(counter) >= self.highest() - 1) {
            return Err(Error::TooManyCopies);
        }
        self.counters_of(hash).for_each(|counter| self.update(counter, |count| count + 1));
        Ok(())
    }
}

impl Remove for CountingBloom {
    #[inline]
    fn remove_hash(&mut self, hash: u64) -> bool {
        let is_present = self.contains_hash(hash);
        if is_present {
            self.counters_of(hash)
                .for_each(|counter| self.update(counter, |count| count.saturating_sub(1)));
        }
        is_present
    }
}

impl<D: AsRef<[u8]>> Merge<CountingBloom<D>> for CountingBloom {
    fn merge(&mut self, other: &CountingBloom<D>) -> Result<()> {
        if (self.counter_count(), self.width, self.probes)
            != (other.counter_count(), other.width, other.probes)
        {
            return Err(Error::Unlike);
        }
        (0..self.counter_count()).for_each(|counter| {
            self.update(counter, |count| count.saturating_add(other.get(counter)))
        });
        Ok(())
    }
}

impl<D: AsRef<[u8]>> Save for CountingBloom<D> {
    const FORMAT: Format = bitsift_envelope::formats::COUNTING;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let numbers =
            [self.width.into(), self.probes.into(), self.capacity, self.promise.to_bits(), 0];
        stored::write(Self::FORMAT, [(numbers, self.counters.as_ref())], output)
    }
}
