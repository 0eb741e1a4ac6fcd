use std::io::{self, Write};

use bitsift_bitmap::Level;
use bitsift_bitmap::kernel::{self, And, Operation, Or};
use bitsift_envelope::Format;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32, u32x8};

use super::bloom::keys_for_share;
use super::{DEVIATIONS, Insert, Membership, Shareable, least_size};
use crate::error::check_filter_rate;
use crate::stored::{self, require};
use crate::{Buffer, Error, Merge, Result, Save};

/// The size of a [`Bucket`].
pub const BUCKET_BYTES: usize = 32;
/// All the bits of one key: eight 32-bit lanes, with one bit in each.
pub type Bucket = [u8; BUCKET_BYTES];

const LANES: i32 = 8;
/// The multipliers of Parquet's split-block filter, whose bucket layout this is.
const SALTS: [u32; 8] = [
    0x47b6_137b,
    0x4497_4d91,
    0x8824_ad5b,
    0xa2b7_289d,
    0x7054_95c7,
    0x2df1_424b,
    0x9efc_4947,
    0x5c6b_fb31,
];
/// The upper half of a hash picks the bucket.
const MOST_BUCKETS: u64 = 1 << 32;
/// One line a key leaves room for many loads in flight.
const AHEAD: usize = 32;

/// A Bloom filter that keeps each key's bits in one vector, so a test is one memory access.
///
/// It takes more bits than the classic one, and below an error of 0.01% many more.
/// [`for_parquet`](Self::for_parquet) makes it Parquet's split-block filter, byte for byte.
///
/// ```
/// use bitsift_sketch::filter::{BlockedBloom, Insert, Membership};
///
/// let mut seen = BlockedBloom::new(1000, 0.01)?;
/// let hashes = [b"ann", b"bob", b"cyd"].map(|key| seen.hash(key));
/// seen.insert_hashes(&hashes[..2])?;
///
/// let mut found = Vec::new();
/// seen.contains_hashes(&hashes, &mut found);
/// assert_eq!(found, [true, true, false]);
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BlockedBloom<D = Buffer> {
    bytes: D,
    capacity: u64,
    promise: f64,
    /// Whether keys are hashed by XXH64.
    is_parquet: bool,
    level: Level,
}

impl BlockedBloom {
    /// The smallest filter whose false-positive rate is at most `error` with `capacity` keys in it.
    pub fn new(capacity: u64, error: f64) -> Result<Self> {
        Self::from_raw(
            Buffer::zeroed(BUCKET_BYTES as u64 * buckets_for(capacity, error)?)?,
            capacity,
            error,
            false,
        )
    }

    /// Keeps what `other` has too, as [`Bloom::intersect`](super::Bloom::intersect) does.
    pub fn intersect(&mut self, other: &BlockedBloom<impl AsRef<[u8]>>) -> Result<()> {
        self.combine::<And>(other)
    }

    fn combine<O: Operation>(&mut self, other: &BlockedBloom<impl AsRef<[u8]>>) -> Result<()> {
        if (self.buckets().len(), self.is_parquet) != (other.buckets().len(), other.is_parquet) {
            return Err(Error::Unlike);
        }
        kernel::combine::<O>(self.bytes.as_mut(), other.bytes.as_ref());
        Ok(())
    }
}

impl<'a> BlockedBloom<&'a [u8]> {
    /// Reads in place what [`Save`] wrote.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let ([is_parquet, capacity, promise, ..], buckets) =
            stored::open_part(Self::FORMAT, bytes)?;
        Self::from_raw(buckets, capacity, f64::from_bits(promise), is_parquet != 0)
    }
}

impl<D: AsRef<[u8]>> BlockedBloom<D> {
    pub(super) fn from_raw(
        bytes: D,
        capacity: u64,
        promise: f64,
        is_parquet: bool,
    ) -> Result<Self> {
        let (buckets, rest) = bytes.as_ref().as_chunks::<BUCKET_BYTES>();
        require(rest.is_empty() && (1..=MOST_BUCKETS).contains(&(buckets.len() as u64)))?;
        Ok(BlockedBloom { bytes, capacity, promise, is_parquet, level: Level::active() })
    }

    /// A copy that can be changed.
    pub fn to_mutable(&self) -> Result<BlockedBloom> {
        BlockedBloom::from_raw(
            Buffer::copy_of(self.bytes.as_ref())?,
            self.capacity,
            self.promise,
            self.is_parquet,
        )
    }

    /// The buckets, for callers that store several filters side by side.
    #[inline]
    pub fn buckets(&self) -> &[Bucket] {
        self.bytes.as_ref().as_chunks().0
    }

    /// The number of keys that it was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The error that it was sized for; [`NO_PROMISE`](super::NO_PROMISE) if that is not known.
    pub fn promise(&self) -> f64 {
        self.promise
    }

    /// Whether it hashes keys as Parquet does.
    pub fn is_parquet(&self) -> bool {
        self.is_parquet
    }

    /// About how many distinct keys it has, from the share of its bits that are set.
    pub fn estimated_count(&self) -> f64 {
        let bits = 8 * self.bytes.as_ref().len() as u64;
        keys_for_share(
            kernel::count(self.bytes.as_ref()) as f64 / bits as f64,
            bits / LANES as u64,
            1,
        )
    }
}

/// Which of a filter's `buckets` holds the key with this hash.
#[inline]
pub fn bucket_of(hash: u64, buckets: usize) -> usize {
    (((hash >> 32) * buckets as u64) >> 32) as usize
}

/// Whether the key with this hash may be in its bucket.
#[inline]
pub fn bucket_contains(bucket: &Bucket, hash: u64) -> bool {
    dispatch!(Level::active().token(), simd => contains_with(simd, bucket, hash))
}

#[inline(always)]
fn bits_of<S: Simd>(simd: S, hash: u64) -> u32x8<S> {
    u32x8::splat(simd, 1) << ((u32x8::load_array(simd, SALTS) * hash as u32) >> 27)
}

#[inline(always)]
fn contains_with<S: Simd>(simd: S, bucket: &Bucket, hash: u64) -> bool {
    let lanes: u32x8<S> = u8x32::load_array_ref(simd, bucket).bitcast();
    (bits_of(simd, hash) & !lanes).simd_eq(0).all_true()
}

#[inline(always)]
fn insert_with<S: Simd>(simd: S, bucket: &mut Bucket, hash: u64) {
    (u8x32::load_array_ref(simd, bucket) | bits_of(simd, hash).to_bytes()).store_array(bucket);
}

#[inline(always)]
fn prefetch_later(buckets: &[Bucket], hashes: &[u64], at: usize) {
    if let Some(&later) = hashes.get(at + AHEAD) {
        kernel::prefetch(buckets, BUCKET_BYTES * bucket_of(later, buckets.len()));
    }
}

impl<D: AsRef<[u8]>> Membership for BlockedBloom<D> {
    type Hash = u64;

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        if self.is_parquet { crate::parquet_hash(key) } else { crate::hash(key) }
    }

    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        let bucket = &self.buckets()[bucket_of(hash, self.buckets().len())];
        // Unlike `dispatch!`, this passes its arguments in registers.
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = self.level.token().as_avx2() {
            return simd.vectorize(
                #[inline(always)]
                move || contains_with(simd, bucket, hash),
            );
        }
        dispatch!(self.level.token(), simd => contains_with(simd, bucket, hash))
    }

    #[inline]
    fn prefetch(&self, hash: u64) {
        kernel::prefetch(self.buckets(), BUCKET_BYTES * bucket_of(hash, self.buckets().len()));
    }

    fn error(&self) -> f64 {
        let share = |lane: &[u8; 4]| f64::from(u32::from_le_bytes(*lane).count_ones()) / 32.0;
        let rate = |bucket: &Bucket| bucket.as_chunks().0.iter().map(share).product::<f64>();
        self.buckets().iter().map(rate).sum::<f64>() / self.buckets().len() as f64
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut Vec<bool>) {
        let (start, buckets) = (found.len(), self.buckets());
        found.resize(start + hashes.len(), false);
        dispatch!(self.level.token(), simd => {
            for (at, (&hash, found)) in hashes.iter().zip(&mut found[start..]).enumerate() {
                prefetch_later(buckets, hashes, at);
                *found = contains_with(simd, &buckets[bucket_of(hash, buckets.len())], hash);
            }
        });
    }
}

impl Insert for BlockedBloom {
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        let buckets = self.bytes.as_mut().as_chunks_mut().0;
        let bucket = &mut buckets[bucket_of(hash, buckets.len())];
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = self.level.token().as_avx2() {
            simd.vectorize(
                #[inline(always)]
                move || insert_with(simd, bucket, hash),
            );
            return Ok(());
        }
        dispatch!(self.level.token(), simd => insert_with(simd, bucket, hash));
        Ok(())
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        let buckets = self.bytes.as_mut().as_chunks_mut().0;
        dispatch!(self.level.token(), simd => {
            for (at, &hash) in hashes.iter().enumerate() {
                prefetch_later(buckets, hashes, at);
                insert_with(simd, &mut buckets[bucket_of(hash, buckets.len())], hash);
            }
        });
        Ok(())
    }
}

impl Shareable for BlockedBloom {
    fn bits_mut(&mut self) -> &mut [u8] {
        self.bytes.as_mut()
    }

    #[inline]
    fn words_of(&self, hash: u64) -> impl Iterator<Item = (usize, u64)> {
        let (first, bit) = (4 * bucket_of(hash, self.buckets().len()), move |salt: u32| {
            1u64 << (salt.wrapping_mul(hash as u32) >> 27)
        });
        (first..)
            .zip(SALTS.as_chunks().0.iter().map(move |&[low, high]| bit(low) | bit(high) << 32))
    }
}

impl<D: AsRef<[u8]>> Merge<BlockedBloom<D>> for BlockedBloom {
    fn merge(&mut self, other: &BlockedBloom<D>) -> Result<()> {
        self.combine::<Or>(other)
    }
}

impl<D: AsRef<[u8]>> Save for BlockedBloom<D> {
    const FORMAT: Format = bitsift_envelope::formats::BLOCKED_BLOOM;

    fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let numbers = [self.is_parquet.into(), self.capacity, self.promise.to_bits(), 0, 0];
        stored::write(Self::FORMAT, [(numbers, self.bytes.as_ref())], output)
    }
}

/// The classic formula promises too much here, because the keys in a bucket vary, as Poisson's law
/// has it, and full buckets err far more.
pub(super) fn buckets_for(capacity: u64, error: f64) -> Result<u64> {
    /// Here nearly every bit is set, and the sums below would underflow soon after.
    const SATURATED: f64 = 500.0;
    check_filter_rate(capacity, error)?;
    let suffices = |buckets: u64| {
        let load = capacity as f64 / buckets as f64;
        let (mut share_of_buckets, mut bit_clear, mut rate, mut square) =
            ((-load).exp(), 1.0, 0.0, 0.0);
        for keys in 1..(load.min(SATURATED) + 12.0 * load.min(SATURATED).sqrt()) as u32 + 30 {
            share_of_buckets *= load / f64::from(keys);
            bit_clear *= 31.0 / 32.0;
            let own = f64::powi(1.0 - bit_clear, LANES);
            (rate, square) = (rate + share_of_buckets * own, square + share_of_buckets * own * own);
        }
        let deviation = ((square - rate * rate).max(0.0) / buckets as f64).sqrt();
        // Keys whose hashes share a lower half share all their bits.
        load <= SATURATED && rate + DEVIATIONS * deviation + load / 2f64.powi(32) <= error
    };
    least_size(MOST_BUCKETS, suffices).ok_or(Error::Memory)
}
