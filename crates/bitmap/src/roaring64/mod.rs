//! Roaring bitmaps of 64-bit numbers.

mod algebra;
mod change;
mod loose;
mod memory;
mod parts;
mod portable;
mod read;

use std::collections::BTreeMap;

use self::loose::Loose;
use crate::{Owned, Roaring, Stored};

/// From so many members a container saves memory, even if it has a bucket to itself.
const CROWD: usize = 16;

/// A compressed set of `u64`s.
///
/// Members that lie close together are in a [`Roaring`] bitmap for their upper half. Scattered ones
/// are plain numbers in a B-tree, at 8 to 12 bytes each as a rule. No shape of set takes 24.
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
    /// By upper half. None is empty, and an owned container has at least `CROWD` members.
    buckets: BTreeMap<u32, Roaring<S>>,
    /// The members that have no container in `buckets`.
    loose: Loose,
}

/// A [`Roaring64`] that is read in place from the portable format, at any alignment.
///
/// The format has no table of its upper halves, so opening makes one. An upper half with under 16
/// members is copied, which takes less memory than its entry would.
pub type Roaring64View<'a> = Roaring64<Stored<'a>>;

impl Roaring64 {
    /// How many members must share all but their lowest 16 bits to get a container. Fewer take less
    /// memory as plain numbers.
    pub const FEWEST_IN_CONTAINER: usize = CROWD;
}

#[inline]
fn split(member: u64) -> (u32, u32) {
    ((member >> 32) as u32, member as u32)
}

#[inline]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// What the members of a container have in common. Its low 16 bits are the key within a bucket.
#[inline]
fn key_of(member: u64) -> u64 {
    member >> 16
}

/// Ascending `members`, a container at a time.
fn by_container(members: &[u64]) -> impl Iterator<Item = &[u64]> {
    stretches(members, 16)
}

/// Ascending `members` in stretches that differ only in so many low `bits`.
fn stretches(mut members: &[u64], bits: u32) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let shared = members.first()? >> bits;
        members.split_off(..crate::container::skip_while(members, 1, |it| it >> bits == shared))
    })
}

/// The part of `first..=last` that has the upper half `high`, which some of it has.
fn low_range(high: u32, first: u64, last: u64) -> std::ops::RangeInclusive<u32> {
    first.max(join(high, 0)) as u32..=last.min(join(high, u32::MAX)) as u32
}
