use bitsift_bitmap::Level;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32, u32x8};

use crate::Error;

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
const MAX_BUCKETS: u64 = 1 << 32;

/// A Bloom filter that keeps each key's bits in one vector, so a test is one memory access.
///
/// It takes hashes, such as [`hash`](crate::hash) makes. `D` is its bytes: owned, borrowed or mapped.
///
/// ```
/// use bitsift_sketch::{filter::BlockedBloom, hash};
///
/// let mut seen = BlockedBloom::new(1000, 0.01)?;
/// seen.insert_hashes(&[hash(b"alice"), hash(b"bob")]);
///
/// let stored = BlockedBloom::from_bytes(seen.as_bytes())?;
/// assert!(stored.contains_hash(hash(b"alice")));
/// assert!(!stored.contains_hash(hash(b"carol")));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedBloom<D = Vec<u8>> {
    bytes: D,
}

impl BlockedBloom {
    /// The smallest filter whose false-positive rate is at most `error` with `capacity` keys in it.
    pub fn new(capacity: u64, error: f64) -> Result<Self, Error> {
        if !(error > 0.0 && error < 1.0) {
            return Err(Error::Rate(error));
        }
        let suffices = |buckets| false_positive_rate(capacity as f64 / buckets as f64) <= error;
        let too_large = Error::TooLarge { capacity, error };
        if !suffices(MAX_BUCKETS) {
            return Err(too_large);
        }
        let (mut too_few, mut enough) = (0, MAX_BUCKETS);
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if suffices(middle) { enough = middle } else { too_few = middle }
        }
        let length = usize::try_from(enough * BUCKET_BYTES as u64).ok();
        let bytes = length.and_then(|length| bytemuck::try_zeroed_vec(length).ok());
        Ok(BlockedBloom { bytes: bytes.ok_or(too_large)? })
    }

    /// Adds the keys that have these hashes.
    pub fn insert_hashes(&mut self, hashes: &[u64]) {
        let buckets = self.bytes.as_chunks_mut().0;
        dispatch!(Level::active().token(), simd => insert_with(simd, buckets, hashes));
    }
}

impl<D: AsRef<[u8]>> BlockedBloom<D> {
    /// Reads in place what [`as_bytes`](Self::as_bytes) returned.
    pub fn from_bytes(bytes: D) -> Result<Self, Error> {
        let length = bytes.as_ref().len();
        let buckets = (length / BUCKET_BYTES) as u64;
        if !length.is_multiple_of(BUCKET_BYTES) || !(1..=MAX_BUCKETS).contains(&buckets) {
            return Err(Error::Length(length));
        }
        Ok(BlockedBloom { bytes })
    }

    /// The bytes to store.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    /// The buckets, for callers that store several filters side by side.
    pub fn buckets(&self) -> &[Bucket] {
        self.as_bytes().as_chunks().0
    }

    /// Whether a key with this hash may have been added.
    pub fn contains_hash(&self, hash: u64) -> bool {
        let buckets = self.buckets();
        bucket_contains(&buckets[bucket_of(hash, buckets.len())], hash)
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
fn insert_with<S: Simd>(simd: S, buckets: &mut [Bucket], hashes: &[u64]) {
    for &hash in hashes {
        let bucket = &mut buckets[bucket_of(hash, buckets.len())];
        (u8x32::load_array_ref(simd, bucket) | bits_of(simd, hash).to_bytes()).store_array(bucket);
    }
}

/// The rate at `load` keys a bucket on average. The classic formula promises too much, because
/// the keys in a bucket vary, as Poisson's law has it, and full buckets err far more.
fn false_positive_rate(load: f64) -> f64 {
    /// Here nearly every bit is set, and the sum below would underflow soon after.
    const SATURATED: f64 = 500.0;
    if load > SATURATED {
        return 1.0;
    }
    let (mut share_of_buckets, mut bit_clear, mut rate) = ((-load).exp(), 1.0, 0.0);
    for keys in 1..(load + 12.0 * load.sqrt()) as u32 + 30 {
        share_of_buckets *= load / f64::from(keys);
        bit_clear *= 31.0 / 32.0;
        rate += share_of_buckets * f64::powi(1.0 - bit_clear, LANES);
    }
    // Keys whose hashes share a lower half share all their bits.
    rate + load / 2f64.powi(32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash;

    fn hashes(keys: std::ops::Range<u64>) -> Vec<u64> {
        keys.map(|key| hash(&key.to_le_bytes())).collect()
    }

    #[test]
    fn every_level_sets_the_bits_of_a_naive_twin() {
        let hashes = hashes(0..1000);
        for level in Level::supported() {
            let mut filter = BlockedBloom::new(1000, 0.01).unwrap();
            level.run(|| filter.insert_hashes(&hashes));
            let mut twin = vec![0u8; filter.as_bytes().len()];
            for &hash in &hashes {
                let bucket = (hash >> 32) as usize * (twin.len() / 32) / (1 << 32);
                for (lane, salt) in SALTS.into_iter().enumerate() {
                    let bit = lane * 32 + (salt.wrapping_mul(hash as u32) >> 27) as usize;
                    twin[bucket * 32 + bit / 8] |= 1 << (bit % 8);
                }
            }
            assert_eq!(filter.as_bytes(), twin, "{}", level.name());
            assert!(level.run(|| hashes.iter().all(|&hash| filter.contains_hash(hash))));
        }
    }

    #[test]
    fn the_measured_rate_is_the_promised_one() {
        let strangers = hashes(1 << 40..(1 << 40) + 1_000_000);
        for error in [0.1, 0.01, 0.001] {
            let mut filter = BlockedBloom::new(200_000, error).unwrap();
            filter.insert_hashes(&hashes(0..200_000));
            let hits = strangers.iter().filter(|&&hash| filter.contains_hash(hash)).count();
            let measured = hits as f64 / strangers.len() as f64;
            assert!((0.85..1.1).contains(&(measured / error)), "{measured} for {error}");
        }
    }

    #[test]
    fn bad_sizes_are_errors() {
        for error in [0.0, 1.0, -0.5, f64::NAN] {
            assert!(matches!(BlockedBloom::new(10, error), Err(Error::Rate(_))));
        }
        assert!(matches!(BlockedBloom::new(u64::MAX, 0.01), Err(Error::TooLarge { .. })));
        assert_eq!(BlockedBloom::from_bytes(&[0; 33]), Err(Error::Length(33)));
        assert_eq!(BlockedBloom::from_bytes(&[0; 0]), Err(Error::Length(0)));
    }
}
