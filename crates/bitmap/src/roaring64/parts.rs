//! The set as the portable format has it: all members in containers, and those in buckets.

use std::convert::Infallible;

use super::{CROWD, Roaring64, by_container, key_of};
use crate::kernel::Or;
use crate::roaring::{Gathered, Part};
use crate::{Container, ContainerKind, ContainerView, Roaring, Store};

/// The members that share a key.
#[derive(Clone, Copy)]
pub(super) enum Group<'a> {
    Loose(&'a [u64]),
    /// With its count.
    Contained(ContainerView<'a>, u32),
}

impl<'a> Group<'a> {
    pub fn count(self) -> u32 {
        match self {
            Group::Loose(members) => members.len() as u32,
            Group::Contained(_, count) => count,
        }
    }

    /// Loose members get the smallest kind of container.
    pub fn to_part(self) -> Part<'a> {
        match self {
            Group::Loose(members) => {
                let mut lows = [0; CROWD];
                let count = lows.iter_mut().zip(members).map(|(low, &it)| *low = it as u16).count();
                Part::Made(Container::from_sorted(&lows[..count], Container::SMALLEST))
            }
            Group::Contained(view, count) => Part::Borrowed(view, count),
        }
    }
}

impl<S: Store> Roaring64<S> {
    /// Each key in use, ascending, with its members.
    pub(super) fn groups(&self) -> impl Iterator<Item = (u64, Group<'_>)> {
        let loose = self.loose.leaves.values().flat_map(|leaf| by_container(leaf));
        let mut loose = loose.map(|alike| (key_of(alike[0]), Group::Loose(alike))).peekable();
        let contained = self.buckets.iter().flat_map(|(&high, bucket)| {
            bucket.counted_containers().map(move |(key, view, count)| {
                (u64::from(high) << 16 | u64::from(key), Group::Contained(view, count))
            })
        });
        let mut contained = contained.peekable();
        std::iter::from_fn(move || match (loose.peek(), contained.peek()) {
            (Some((own, _)), other) if other.is_none_or(|(other, _)| own < other) => loose.next(),
            _ => contained.next(),
        })
    }

    /// Shows `visit` each upper half in use, ascending, with the lower halves of its members.
    pub(super) fn try_for_each_bucket<E>(
        &self,
        mut visit: impl FnMut(u32, &Roaring<Gathered>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut groups, mut bucket) = (self.groups().peekable(), Roaring::gathered());
        while let Some(high) = groups.peek().map(|(key, _)| key >> 16) {
            let own = std::iter::from_fn(|| groups.next_if(|(key, _)| key >> 16 == high));
            bucket.regather(own.map(|(key, group)| (key as u16, group.to_part())));
            visit(high as u32, &bucket)?;
        }
        Ok(())
    }

    pub(super) fn for_each_bucket(&self, mut visit: impl FnMut(u32, &Roaring<Gathered>)) {
        let Ok(()) = self.try_for_each_bucket::<Infallible>(|high, bucket| {
            visit(high, bucket);
            Ok(())
        });
    }

    /// Shows `visit` each container, ascending, with the upper 48 bits of its members.
    pub(crate) fn for_each_container(&self, mut visit: impl FnMut(u64, ContainerView)) {
        self.groups().for_each(|(key, group)| visit(key, group.to_part().view()));
    }

    /// The number of upper halves in use.
    pub(super) fn bucket_count(&self) -> u64 {
        let mut last = None;
        let highs = self.groups().map(|(key, _)| key >> 16);
        highs.filter(|&high| last.replace(high) != Some(high)).count() as u64
    }

    /// The kind of each container that the portable format has for it, ascending.
    pub fn container_kinds(&self) -> impl Iterator<Item = ContainerKind> {
        self.groups().map(|(_, group)| group.to_part().view().kind())
    }
}

impl Roaring64 {
    /// Each upper half in use, ascending, with the lower halves of its members.
    ///
    /// ```
    /// use bitsift_bitmap::{Roaring, Roaring64};
    ///
    /// let buckets: Vec<_> = Roaring64::from([1, 2, 5 << 32 | 9]).into_buckets().collect();
    /// assert_eq!(buckets, [(0, Roaring::from([1, 2])), (5, Roaring::from([9]))]);
    /// ```
    pub fn into_buckets(self) -> impl Iterator<Item = (u32, Roaring)> {
        let mut loose = self.loose.leaves.into_values().flatten().peekable();
        let mut buckets = self.buckets.into_iter().peekable();
        std::iter::from_fn(move || {
            let next = [loose.peek().map(|it| (it >> 32) as u32), buckets.peek().map(|it| it.0)];
            let high = next.into_iter().flatten().min()?;
            let mut bucket = buckets.next_if(|it| it.0 == high).unwrap_or_default().1;
            let members = std::iter::from_fn(|| loose.next_if(|it| it >> 32 == u64::from(high)));
            let members: Vec<u64> = members.collect();
            let mut added = Roaring::gathered();
            added.regather(
                by_container(&members).map(|it| (key_of(it[0]) as u16, Group::Loose(it).to_part())),
            );
            bucket.apply::<Or>(&added);
            Some((high, bucket))
        })
    }
}
