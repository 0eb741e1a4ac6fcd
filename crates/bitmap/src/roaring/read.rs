//! Questions about one bitmap.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeBounds;

use super::{Owned, Roaring, Store, join, split};
use crate::iter::{self, Members};
use crate::kernel::{Member, dispatch};
use crate::{ContainerView, Iter, words};

impl<S: Store> Roaring<S> {
    /// The number of members. It takes a step for each container.
    pub fn len(&self) -> u64 {
        self.count_containers(0..self.0.heads().len())
    }

    fn count_containers(&self, places: std::ops::Range<usize>) -> u64 {
        places.map(|at| u64::from(self.0.count(at))).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.0.heads().is_empty()
    }

    /// Whether `member` is one.
    #[inline]
    pub fn contains(&self, member: u32) -> bool {
        self.0.sieve().may_have(split(member).0) && self.search(member)
    }

    /// Kept out of line, so that the test before it is small enough to go into each caller's loop.
    #[inline(never)]
    fn search(&self, member: u32) -> bool {
        let (key, low) = split(member);
        self.0.search(key).is_some_and(|at| self.0.view(at).contains(low))
    }

    /// Whether every number in `range` is a member.
    pub fn contains_range(&self, range: impl RangeBounds<u32>) -> bool {
        let bounds = words::inclusive(range, u32::MAX.into());
        bounds.is_none_or(|(first, last)| {
            self.count_between(first as u32, last as u32) > last - first
        })
    }

    /// The number of members in `range`.
    pub fn range_len(&self, range: impl RangeBounds<u32>) -> u64 {
        words::inclusive(range, u32::MAX.into())
            .map_or(0, |(first, last)| self.count_between(first as u32, last as u32))
    }

    /// The number of members up to and including `member`.
    pub fn rank(&self, member: u32) -> u64 {
        self.count_between(0, member)
    }

    /// The member that has `rank` others below it, so the lowest for 0.
    pub fn select(&self, mut rank: u64) -> Option<u32> {
        for at in 0..self.0.heads().len() {
            match rank.checked_sub(self.0.count(at).into()) {
                Some(rest) => rank = rest,
                None => return Some(join(self.0.key(at)?, self.0.view(at).select(rank as u32)?)),
            }
        }
        None
    }

    /// The lowest member.
    pub fn min(&self) -> Option<u32> {
        self.select(0)
    }

    /// The highest member.
    pub fn max(&self) -> Option<u32> {
        let mut highest = [0];
        (self.write_descending(u32::MAX, &mut highest) == 1).then_some(highest[0])
    }

    /// The members, ascending.
    pub fn iter(&self) -> Iter<Self, &Self> {
        Iter::new(self, ..)
    }

    /// The members in `range`, ascending.
    pub fn range(&self, range: impl RangeBounds<u32>) -> Iter<Self, &Self> {
        Iter::new(self, range)
    }

    /// The members, ascending.
    pub fn to_vec(&self) -> Vec<u32> {
        let mut members = vec![0; self.len() as usize];
        let written = self.write_ascending(0, &mut members);
        members.truncate(written);
        members
    }

    /// A copy on the heap, which can be changed.
    pub fn to_roaring(&self) -> Roaring {
        let mut copy = Owned::with_capacity(self.0.heads().len());
        copy.push_copies(&self.0, 0..self.0.heads().len());
        Roaring(copy)
    }

    /// Each container with the upper 16 bits of its members, ascending.
    pub fn containers(
        &self,
    ) -> impl ExactSizeIterator<Item = (u16, ContainerView<'_>)> + DoubleEndedIterator {
        self.0.heads().iter().enumerate().map(|(at, &head)| (S::key_of(head), self.0.view(at)))
    }

    /// The same, with the number of members in each.
    pub(crate) fn counted_containers(&self) -> impl Iterator<Item = (u16, ContainerView<'_>, u32)> {
        self.containers().enumerate().map(|(at, (key, view))| (key, view, self.0.count(at)))
    }

    /// The container of `key`.
    #[inline]
    pub(crate) fn container(&self, key: u16) -> Option<ContainerView<'_>> {
        self.0.look_up(key).map(|at| self.0.view(at))
    }

    /// [`Members::write_ascending`], with `base` added to each member.
    pub(crate) fn write_up<T: Member>(&self, from: u32, base: u64, output: &mut [T]) -> usize {
        dispatch!(_simd => self.write_up_inlined(from, base, output))
    }

    #[inline(always)]
    fn write_up_inlined<T: Member>(&self, from: u32, base: u64, output: &mut [T]) -> usize {
        let (from_key, from_low) = split(from);
        let (mut at, mut written) = (self.0.place(from_key), 0);
        while let Some(key) = self.0.key(at).filter(|_| written < output.len()) {
            let (low, base) = (
                if key == from_key { from_low } else { 0 },
                T::truncated(base + u64::from(join(key, 0))),
            );
            written += self.0.view(at).write_ascending(low, base, &mut output[written..]);
            at += 1;
        }
        written
    }

    /// [`Members::write_descending`], with `base` added to each member.
    pub(crate) fn write_down<T: Member>(&self, from: u32, base: u64, output: &mut [T]) -> usize {
        let ((from_key, from_low), mut written) = (split(from), 0);
        for at in (0..self.0.find(from_key).map_or_else(|beyond| beyond, |at| at + 1)).rev() {
            let Some(key) = self.0.key(at).filter(|_| written < output.len()) else { break };
            let (low, base) = (
                if key == from_key { from_low } else { u16::MAX },
                T::truncated(base + u64::from(join(key, 0))),
            );
            written += self.0.view(at).write_descending(low, base, &mut output[written..]);
        }
        written
    }
}

impl<S: Store> Members for Roaring<S> {
    type Member = u32;

    fn write_ascending(&self, from: u32, output: &mut [u32]) -> usize {
        self.write_up(from, 0, output)
    }

    fn write_descending(&self, from: u32, output: &mut [u32]) -> usize {
        self.write_down(from, 0, output)
    }

    fn count_between(&self, first: u32, last: u32) -> u64 {
        let ((first_key, first_low), (last_key, last_low)) = (split(first), split(last));
        let up_to = |key, low: Option<u16>| match (self.0.find(key), low) {
            (Ok(at), Some(u16::MAX)) => (at, self.0.count(at)),
            (Ok(at), Some(low)) => (at, self.0.view(at).rank(low)),
            (Ok(at) | Err(at), _) => (at, 0),
        };
        let ((start, below), (end, within)) =
            (up_to(first_key, first_low.checked_sub(1)), up_to(last_key, Some(last_low)));
        (self.count_containers(start..end) + u64::from(within)).saturating_sub(below.into())
    }
}

impl<'a, S: Store> IntoIterator for &'a Roaring<S> {
    type Item = u32;
    type IntoIter = Iter<Roaring<S>, &'a Roaring<S>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<S: Store> IntoIterator for Roaring<S> {
    type Item = u32;
    type IntoIter = Iter<Self, Self>;

    fn into_iter(self) -> Self::IntoIter {
        Iter::new(self, ..)
    }
}

impl<S: Store> fmt::Debug for Roaring<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        iter::debug(self, formatter)
    }
}

/// Equal sets hash alike, however their containers are stored. It reads the start of each.
impl<S: Store> Hash for Roaring<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mut members = [0u16; 64];
        for (at, (key, view)) in self.containers().enumerate() {
            let written = view.write_ascending(0, 0, &mut members);
            (key, self.0.count(at), &members[..written]).hash(hasher);
        }
    }
}
