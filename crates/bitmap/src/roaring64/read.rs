//! Questions about one bitmap.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeBounds;

use super::{Roaring64, join, low_range, split};
use crate::iter::{self, Members};
use crate::{Iter, Roaring, Store, words};

impl<S: Store> Roaring64<S> {
    /// The number of members. It takes a step for each container.
    pub fn len(&self) -> u64 {
        self.buckets.values().map(Roaring::len).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// Whether `member` is one.
    #[inline]
    pub fn contains(&self, member: u64) -> bool {
        let (high, low) = split(member);
        self.buckets.get(&high).is_some_and(|bucket| bucket.contains(low))
    }

    /// Whether every number in `range` is a member.
    pub fn contains_range(&self, range: impl RangeBounds<u64>) -> bool {
        words::inclusive(range, u64::MAX)
            .is_none_or(|(first, last)| self.count_between(first, last) > last - first)
    }

    /// The number of members in `range`.
    pub fn range_len(&self, range: impl RangeBounds<u64>) -> u64 {
        words::inclusive(range, u64::MAX).map_or(0, |(first, last)| self.count_between(first, last))
    }

    /// The number of members up to and including `member`.
    pub fn rank(&self, member: u64) -> u64 {
        self.count_between(0, member)
    }

    /// The member that has `rank` others below it, so the lowest for 0.
    pub fn select(&self, mut rank: u64) -> Option<u64> {
        self.buckets.iter().find_map(|(&high, bucket)| {
            let found = bucket.select(rank).map(|low| join(high, low));
            rank = rank.saturating_sub(bucket.len());
            found
        })
    }

    /// The lowest member.
    pub fn min(&self) -> Option<u64> {
        self.buckets.first_key_value().and_then(|(&high, bucket)| Some(join(high, bucket.min()?)))
    }

    /// The highest member.
    pub fn max(&self) -> Option<u64> {
        self.buckets.last_key_value().and_then(|(&high, bucket)| Some(join(high, bucket.max()?)))
    }

    /// The members, ascending.
    pub fn iter(&self) -> Iter<Self, &Self> {
        Iter::new(self, ..)
    }

    /// The members in `range`, ascending.
    pub fn range(&self, range: impl RangeBounds<u64>) -> Iter<Self, &Self> {
        Iter::new(self, range)
    }

    /// The members, ascending.
    pub fn to_vec(&self) -> Vec<u64> {
        self.iter().collect()
    }

    /// A copy on the heap, which can be changed.
    pub fn to_roaring(&self) -> Roaring64 {
        Roaring64 {
            buckets: self.buckets().map(|(high, bucket)| (high, bucket.to_roaring())).collect(),
        }
    }

    /// Each upper half in use, ascending, with the lower halves of its members.
    pub fn buckets(
        &self,
    ) -> impl ExactSizeIterator<Item = (u32, &Roaring<S>)> + DoubleEndedIterator {
        self.buckets.iter().map(|(&high, bucket)| (high, bucket))
    }
}

impl<S: Store> Members for Roaring64<S> {
    type Member = u64;

    fn write_ascending(&self, from: u64, output: &mut [u64]) -> usize {
        let (mut buckets, mut written) = (self.buckets.range(split(from).0..), 0);
        while let Some((&high, bucket)) = buckets.next().filter(|_| written < output.len()) {
            written += bucket.write_up(
                *low_range(high, from, u64::MAX).start(),
                join(high, 0),
                &mut output[written..],
            );
        }
        written
    }

    fn write_descending(&self, from: u64, output: &mut [u64]) -> usize {
        let (mut buckets, mut written) = (self.buckets.range(..=split(from).0), 0);
        while let Some((&high, bucket)) = buckets.next_back().filter(|_| written < output.len()) {
            written += bucket.write_down(
                *low_range(high, 0, from).end(),
                join(high, 0),
                &mut output[written..],
            );
        }
        written
    }

    fn count_between(&self, first: u64, last: u64) -> u64 {
        let buckets = self.buckets.range(split(first).0..=split(last).0);
        buckets.map(|(&high, bucket)| bucket.range_len(low_range(high, first, last))).sum()
    }
}

impl<'a, S: Store> IntoIterator for &'a Roaring64<S> {
    type Item = u64;
    type IntoIter = Iter<Roaring64<S>, &'a Roaring64<S>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<S: Store> IntoIterator for Roaring64<S> {
    type Item = u64;
    type IntoIter = Iter<Self, Self>;

    fn into_iter(self) -> Self::IntoIter {
        Iter::new(self, ..)
    }
}

impl<S: Store> fmt::Debug for Roaring64<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        iter::debug(self, formatter)
    }
}

impl<S: Store> Hash for Roaring64<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.buckets.hash(hasher);
    }
}
