//! Making a bitmap, and changing its members.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeBounds;

use super::{Roaring64, low_range, split};
use crate::kernel::{AndNot, Operation, Or, Xor};
use crate::roaring::batches;
use crate::{Roaring, Store, words};

impl Roaring64 {
    /// An empty set. It allocates nothing.
    pub fn new() -> Roaring64 {
        Roaring64 { buckets: BTreeMap::new() }
    }

    /// The set of `members`, which may repeat and have any order. Ascending ones are fastest.
    pub fn from_slice(members: &[u64]) -> Roaring64 {
        members.iter().collect()
    }

    /// The set of all numbers in `range`; see [`insert_range`](Self::insert_range).
    pub fn from_range(range: impl RangeBounds<u64>) -> Roaring64 {
        let mut set = Roaring64::new();
        set.insert_range(range);
        set
    }

    /// Adds `member`, and says whether it was absent.
    #[inline]
    pub fn insert(&mut self, member: u64) -> bool {
        let (high, low) = split(member);
        self.buckets.entry(high).or_default().insert(low)
    }

    /// Takes `member` out, and says whether it was there.
    pub fn remove(&mut self, member: u64) -> bool {
        let (high, low) = split(member);
        self.change_bucket(high, |bucket| bucket.remove(low)).unwrap_or(false)
    }

    /// Changes a bucket if it exists, and drops it if that empties it.
    pub(super) fn change_bucket<T>(
        &mut self,
        high: u32,
        change: impl FnOnce(&mut Roaring) -> T,
    ) -> Option<T> {
        let Entry::Occupied(mut bucket) = self.buckets.entry(high) else { return None };
        let result = change(bucket.get_mut());
        if bucket.get().is_empty() {
            bucket.remove();
        }
        Some(result)
    }

    /// Replaces one bucket with `bucket O other`, where `O` is not AND.
    fn apply_to_bucket<O: Operation>(&mut self, high: u32, other: Roaring) {
        if self.change_bucket(high, |bucket| bucket.apply::<O>(&other)).is_none() && O::KEEPS_RIGHT
        {
            self.buckets.insert(high, other);
        }
    }

    /// Takes out all of `members`. [`Extend`] adds many.
    pub fn remove_all(&mut self, members: impl IntoIterator<Item = u64>) {
        self.apply_all::<AndNot>(members);
    }

    fn apply_all<O: Operation>(&mut self, members: impl IntoIterator<Item = u64>) {
        batches(members, |batch| {
            for alike in batch.chunk_by(|&a, &b| split(a).0 == split(b).0) {
                self.apply_to_bucket::<O>(split(alike[0]).0, Roaring::from_ascending(alike));
            }
        });
    }

    /// Adds all numbers in `range`. Each 2^32 of them take 2 MiB, which bounds how long it can be.
    pub fn insert_range(&mut self, range: impl RangeBounds<u64>) {
        self.apply_range::<Or>(range);
    }

    /// Makes the members in `range` absent, and the other numbers in it members, at the cost of
    /// [`insert_range`](Self::insert_range).
    pub fn flip(&mut self, range: impl RangeBounds<u64>) {
        self.apply_range::<Xor>(range);
    }

    fn apply_range<O: Operation>(&mut self, range: impl RangeBounds<u64>) {
        let Some((first, last)) = words::inclusive(range, u64::MAX) else { return };
        for high in split(first).0..=split(last).0 {
            self.apply_to_bucket::<O>(high, Roaring::from_range(low_range(high, first, last)));
        }
    }

    /// Takes out all numbers in `range`, which may have any length.
    pub fn remove_range(&mut self, range: impl RangeBounds<u64>) {
        let Some((first, last)) = words::inclusive(range, u64::MAX) else { return };
        let is_emptied = |&high: &u32, bucket: &mut Roaring| match low_range(high, first, last) {
            whole if whole == (0..=u32::MAX) => true,
            part => {
                bucket.remove_range(part);
                bucket.is_empty()
            }
        };
        self.buckets.extract_if(split(first).0..=split(last).0, is_emptied).for_each(drop);
    }

    /// Takes out every member.
    pub fn clear(&mut self) {
        self.buckets.clear();
    }

    /// Stores each container in the smallest way, as [`Roaring::optimize`] does.
    pub fn optimize(&mut self) {
        self.buckets.values_mut().for_each(Roaring::optimize);
    }
}

impl<S: Store> Roaring64<S> {
    /// Takes upper halves that differ, with their lower halves.
    pub(crate) fn from_buckets(buckets: impl Iterator<Item = (u32, Roaring<S>)>) -> Self {
        Roaring64 { buckets: buckets.filter(|(_, bucket)| !bucket.is_empty()).collect() }
    }
}

impl Default for Roaring64 {
    fn default() -> Self {
        Roaring64::new()
    }
}

impl<S: Store> From<Roaring<S>> for Roaring64<S> {
    fn from(narrow: Roaring<S>) -> Self {
        Roaring64::from_buckets(std::iter::once((0, narrow)))
    }
}

/// Gives the set back if a member needs more than 32 bits.
impl TryFrom<Roaring64> for Roaring {
    type Error = Roaring64;

    fn try_from(mut wide: Roaring64) -> Result<Roaring, Roaring64> {
        if wide.buckets.range(1..).next().is_some() {
            Err(wide)
        } else {
            Ok(wide.buckets.remove(&0).unwrap_or_default())
        }
    }
}

impl Extend<u64> for Roaring64 {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, members: I) {
        self.apply_all::<Or>(members);
    }
}

crate::operators::collections!(Roaring64, u64);
