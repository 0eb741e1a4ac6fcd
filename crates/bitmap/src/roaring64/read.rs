//! Questions about one bitmap.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeBounds;

use super::{Loose, Roaring64, join, key_of, low_range, split};
use crate::iter::{self, Members};
use crate::{Iter, Roaring, Store, words};

impl<S: Store> Roaring64<S> {
    /// The number of members. It takes a step for each container.
    pub fn len(&self) -> u64 {
        self.buckets.values().map(Roaring::len).sum::<u64>() + self.loose.len()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty() && self.loose.is_empty()
    }

    /// Whether `member` is one.
    #[inline]
    pub fn contains(&self, member: u64) -> bool {
        let bucket = self.buckets.get(&split(member).0);
        match bucket.and_then(|bucket| bucket.container(key_of(member) as u16)) {
            Some(container) => container.contains(member as u16),
            None => !self.loose.is_empty() && self.loose.contains(member),
        }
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
        for (key, group) in self.groups() {
            match rank.checked_sub(group.count().into()) {
                Some(rest) => rank = rest,
                None => {
                    return Some(
                        key << 16 | u64::from(group.to_part().view().select(rank as u32)?),
                    );
                }
            }
        }
        None
    }

    /// The lowest member.
    pub fn min(&self) -> Option<u64> {
        self.select(0)
    }

    /// The highest member.
    pub fn max(&self) -> Option<u64> {
        let last = self.buckets.last_key_value();
        let contained = last.and_then(|(&high, bucket)| Some(join(high, bucket.max()?)));
        contained.max(self.loose.descending(u64::MAX).next())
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
        copy_with(&self.buckets, self.loose.clone())
    }
}

/// A set of copies of `buckets`, and of `loose`, which has none of their keys.
pub(super) fn copy_with(buckets: &BTreeMap<u32, Roaring<impl Store>>, loose: Loose) -> Roaring64 {
    Roaring64::from_parts(buckets.iter().map(|(&high, bucket)| (high, bucket.to_roaring())), loose)
}

/// Merges `loose` with the first `written` members of `output`, as far as there is room, and
/// returns how many it then has. Both are in the order of `precedes`.
fn interleave(
    output: &mut [u64],
    written: usize,
    loose: impl Iterator<Item = u64>,
    precedes: impl Fn(&u64, &u64) -> bool,
) -> usize {
    let mut loose = loose.peekable();
    let Some(first) = loose.peek() else { return written };
    let start = output[..written].partition_point(|member| precedes(member, first));
    let displaced = output[start..written].to_vec();
    let mut contained = displaced.into_iter().peekable();
    let merged = std::iter::from_fn(|| match (loose.peek(), contained.peek()) {
        (Some(own), other) if other.is_none_or(|other| precedes(own, other)) => loose.next(),
        _ => contained.next(),
    });
    start + output[start..].iter_mut().zip(merged).map(|(slot, member)| *slot = member).count()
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
        interleave(output, written, self.loose.between(from, u64::MAX), u64::lt)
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
        interleave(output, written, self.loose.descending(from), u64::gt)
    }

    fn count_between(&self, first: u64, last: u64) -> u64 {
        let buckets = self.buckets.range(split(first).0..=split(last).0);
        let contained =
            buckets.map(|(&high, bucket)| bucket.range_len(low_range(high, first, last)));
        contained.chain(self.loose.slices(first, last).map(|slice| slice.len() as u64)).sum()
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
        self.for_each_bucket(|high, bucket| (high, bucket).hash(hasher));
    }
}
