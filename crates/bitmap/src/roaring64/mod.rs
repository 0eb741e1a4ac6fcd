//! Roaring bitmaps of 64-bit numbers.

mod algebra;
mod change;
mod portable;
mod read;

use std::collections::BTreeMap;

use crate::{Owned, Roaring, Stored};

/// A compressed set of `u64`s: a [`Roaring`] bitmap for each upper half in use.
///
/// It has the methods of [`Roaring`]. `S` is where the containers are, as there.
///
/// ```
/// use bitsift_bitmap::{Roaring64, Roaring64View};
///
/// let mut ids = Roaring64::from([7, u64::MAX]);
/// ids.insert_range(1 << 40..(1 << 40) + 5_000_000_000);
/// assert_eq!(ids.len(), 5_000_000_002);
///
/// ids.remove_range((1 << 40) + 1..u64::MAX);
/// let bytes = ids.to_bytes();
/// assert_eq!(Roaring64View::open(&bytes)?.to_vec(), [7, 1 << 40, u64::MAX]);
/// # Ok::<(), bitsift_bitmap::Error>(())
/// ```
#[derive(Clone)]
pub struct Roaring64<S = Owned> {
    /// None is empty.
    buckets: BTreeMap<u32, Roaring<S>>,
}

/// A [`Roaring64`] that is read in place from the portable format, at any alignment.
///
/// The format has no table of its upper halves, so opening makes one; no container is copied.
pub type Roaring64View<'a> = Roaring64<Stored<'a>>;

#[inline]
fn split(member: u64) -> (u32, u32) {
    ((member >> 32) as u32, member as u32)
}

#[inline]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The part of `first..=last` that has the upper half `high`, which some of it has.
fn low_range(high: u32, first: u64, last: u64) -> std::ops::RangeInclusive<u32> {
    first.max(join(high, 0)) as u32..=last.min(join(high, u32::MAX)) as u32
}
