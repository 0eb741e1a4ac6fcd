//! Membership filters: a key that was added always tests present, and another seldom does.
//!
//! | Filter | Bits a key at 1% | Adds | Removes | Suits |
//! |---|---|---|---|---|
//! | [`Bloom`] | 9.6 | to its capacity | no | a set of known size; merges |
//! | [`BlockedBloom`] | 10.6 | to its capacity | no | the same, faster; Parquet's filters |
//! | [`ScalableBloom`] | 11 and up | without end | no | a set of unknown size |
//! | [`CountingBloom`] | 38 or 77 | to its capacity | yes | keys that repeat |
//! | [`Cuckoo`] | 10.5 and up | without end | yes | keys that seldom repeat |
//! | [`Fuse`] | 7.9 | no | no | a fixed set |
//!
//! `D` in each is its bytes: owned, or borrowed from what `open` was given, such as a mapped file.

mod blocked;
mod bloom;
mod counting;
mod cuckoo;
mod fuse;
mod parquet;
mod scalable;
mod scheme;
mod shared;

pub use blocked::{BUCKET_BYTES, BlockedBloom, Bucket, bucket_contains, bucket_of};
pub use bloom::Bloom;
pub use counting::CountingBloom;
pub use cuckoo::Cuckoo;
pub use fuse::Fuse;
pub use scalable::ScalableBloom;
pub use scheme::{Native, RedisBloom, Scheme};
pub use shared::{Shareable, Shared};

use crate::Result;

/// The promised error of a filter that was not sized for one, or whose format does not record it.
pub const NO_PROMISE: f64 = 1.0;

/// How many keys ahead a batch call prefetches.
const AHEAD: usize = 16;
/// Up to this size, prefetching costs more than it saves.
const CACHED_BYTES: usize = 1 << 20;

/// What every filter can be asked.
pub trait Membership {
    /// What it makes of a key.
    type Hash: Copy;

    /// Hashes `key` as this filter does.
    fn hash(&self, key: &[u8]) -> Self::Hash;

    /// Whether a key with this hash may have been added.
    fn contains_hash(&self, hash: Self::Hash) -> bool;

    /// Starts loading the memory that this hash leads to.
    fn prefetch(&self, hash: Self::Hash);

    /// The chance, as it now stands, that a key which was never added tests present.
    fn error(&self) -> f64;

    /// Whether `key` may have been added.
    #[inline]
    fn contains(&self, key: &[u8]) -> bool {
        self.contains_hash(self.hash(key))
    }

    /// Appends the answer for each hash. On a large filter this is several times faster.
    fn contains_hashes(&self, hashes: &[Self::Hash], found: &mut Vec<bool>) {
        found.extend(hashes.iter().enumerate().map(|(at, &hash)| {
            hashes.get(at + AHEAD).into_iter().for_each(|&later| self.prefetch(later));
            self.contains_hash(hash)
        }));
    }
}

/// Sets `found` where a hash passes. `load` works out its places and prefetches them, some keys
/// before `test` reads them.
#[inline(always)]
fn test_ahead<P: Copy>(
    hashes: &[u64],
    found: &mut [bool],
    load: impl Fn(u64) -> P,
    test: impl Fn(P) -> bool,
) {
    let Some(&last) = hashes.last() else { return };
    let load = |at: usize| load(*hashes.get(at).unwrap_or(&last));
    let mut places: [P; AHEAD] = std::array::from_fn(load);
    for (at, found) in found.iter_mut().enumerate() {
        *found |= test(std::mem::replace(&mut places[at % AHEAD], load(at + AHEAD)));
    }
}

/// A filter that takes more keys.
pub trait Insert: Membership {
    /// Adds a key with this hash. After an error, the filter is as it was.
    fn insert_hash(&mut self, hash: Self::Hash) -> Result<()>;

    /// Adds `key`.
    #[inline]
    fn insert(&mut self, key: &[u8]) -> Result<()> {
        self.insert_hash(self.hash(key))
    }

    /// Adds each hash, up to the first error. On a large filter this is faster.
    fn insert_hashes(&mut self, hashes: &[Self::Hash]) -> Result<()> {
        hashes.iter().enumerate().try_for_each(|(at, &hash)| {
            hashes.get(at + AHEAD).into_iter().for_each(|&later| self.prefetch(later));
            self.insert_hash(hash)
        })
    }
}

/// A filter that holds a copy for each insertion, and can give one up.
///
/// Remove only keys that were added. Another key that happens to test present would take away a
/// copy of one that was, which might then test absent.
pub trait Remove: Insert {
    /// Takes away one copy, and says whether there seemed to be one. If not, nothing changes.
    fn remove_hash(&mut self, hash: Self::Hash) -> bool;

    /// The same for `key`.
    #[inline]
    fn remove(&mut self, key: &[u8]) -> bool {
        self.remove_hash(self.hash(key))
    }
}

/// One filter's error lies around that of all such filters. Sizes allow for so many deviations.
const DEVIATIONS: f64 = 3.5;

/// The least size up to `most` that `suffices`.
fn least_size(most: u64, suffices: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut too_few, mut enough) = (0, suffices(most).then_some(most)?);
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if suffices(middle) { enough = middle } else { too_few = middle }
    }
    Some(enough)
}
