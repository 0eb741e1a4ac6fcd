//! Making a bitmap, and changing its members.

use std::ops::RangeBounds;

use super::store::sealed::Containers;
use super::{Owned, Roaring, Store, split};
use crate::container::skip_while;
use crate::kernel::{self, AndNot, Member, Operation, Or, Xor};
use crate::{BLOCK_BITS, Container, Run, words};

impl Roaring {
    /// An empty set. It allocates nothing.
    pub fn new() -> Roaring {
        Roaring(Owned::default())
    }

    /// The set of `members`, which may repeat and have any order. Ascending ones are fastest.
    pub fn from_slice(members: &[u32]) -> Roaring {
        if kernel::is_ascending(members, |member| member) {
            return Roaring::from_ascending(members);
        }
        let mut sorted = members.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        Roaring::from_ascending(&sorted)
    }

    /// The low 32 bits of ascending, distinct numbers that agree in the others.
    pub(crate) fn from_ascending<T: Member>(mut members: &[T]) -> Roaring {
        let key_of = |member: &T| (*member).into() >> 16;
        let span = members
            .last()
            .zip(members.first())
            .map_or(0, |(last, first)| key_of(last) - key_of(first) + 1);
        let mut store = Owned::with_capacity(members.len().min(span as usize));
        while let Some(key) = members.first().map(key_of) {
            let alike;
            (alike, members) =
                members.split_at(skip_while(members, 1, |member| key_of(member) == key));
            store.push(key as u16, Container::from_low_halves(alike));
        }
        Roaring(store)
    }

    /// The set of all numbers in `range`.
    pub fn from_range(range: impl RangeBounds<u32>) -> Roaring {
        let Some((first, last)) = words::inclusive(range, u32::MAX.into()) else {
            return Roaring::new();
        };
        Roaring::range_at(first >> 16..=last >> 16, first, last)
    }

    /// The numbers from `first` to `last` that have one of `keys`, all of which some have.
    fn range_at(keys: impl Iterator<Item = u64>, first: u64, last: u64) -> Roaring {
        let containers = keys.map(|key| {
            let base = key << 16;
            let run = Run::between(
                first.saturating_sub(base) as u32,
                (last + 1 - base).min(BLOCK_BITS as u64) as u32,
            );
            (key as u16, Container::of_runs(&[run]))
        });
        Roaring::from_containers(containers)
    }

    /// Takes containers in the order of their keys.
    pub(crate) fn from_containers(containers: impl Iterator<Item = (u16, Container)>) -> Roaring {
        let mut store = Owned::with_capacity(containers.size_hint().0);
        containers.for_each(|(key, container)| store.push(key, container));
        Roaring(store)
    }

    /// Adds `member`, and says whether it was absent.
    #[inline]
    pub fn insert(&mut self, member: u32) -> bool {
        let (key, low) = split(member);
        let at = self.0.find(key).unwrap_or_else(|at| {
            self.0.sieve.add(key);
            self.0.keys.insert(at, key);
            self.0.containers.insert(at, Container::default());
            at
        });
        self.0.containers[at].insert(low)
    }

    /// Takes `member` out, and says whether it was there.
    pub fn remove(&mut self, member: u32) -> bool {
        let (key, low) = split(member);
        let Ok(at) = self.0.find(key) else { return false };
        let was_there = self.0.containers[at].remove(low);
        if self.0.count(at) == 0 {
            self.0.keys.remove(at);
            self.0.containers.remove(at);
        }
        was_there
    }

    /// The container of `key`, which must not be left empty.
    #[inline]
    pub(crate) fn container_mut(&mut self, key: u16) -> Option<&mut Container> {
        self.0.look_up(key).map(|at| &mut self.0.containers[at])
    }

    /// Gives the spare room for containers back, if that is most of it.
    pub(crate) fn trim(&mut self) {
        self.0.trim();
    }

    /// Takes out all of `members`. [`Extend`] adds many.
    pub fn remove_all(&mut self, members: impl IntoIterator<Item = u32>) {
        self.apply_all::<AndNot>(members);
    }

    fn apply_all<O: Operation>(&mut self, members: impl IntoIterator<Item = u32>) {
        batches(members, |batch| {
            let batch = Roaring::from_ascending(batch);
            if O::KEEPS_RIGHT && self.is_empty() { *self = batch } else { self.apply::<O>(&batch) }
        });
    }

    /// Adds all numbers in `range`.
    pub fn insert_range(&mut self, range: impl RangeBounds<u32>) {
        self.apply::<Or>(&Roaring::from_range(range));
    }

    /// Takes out all numbers in `range`.
    pub fn remove_range(&mut self, range: impl RangeBounds<u32>) {
        let Some((first, last)) = words::inclusive(range, u32::MAX.into()) else { return };
        let reached =
            self.0.keys[self.0.place((first >> 16) as u16)..].iter().map(|&key| u64::from(key));
        let gone = Roaring::range_at(reached.take_while(|&key| key <= last >> 16), first, last);
        self.apply::<AndNot>(&gone);
    }

    /// Makes the members in `range` absent, and the other numbers in it members.
    pub fn flip(&mut self, range: impl RangeBounds<u32>) {
        self.apply::<Xor>(&Roaring::from_range(range));
    }

    /// Takes out every member.
    pub fn clear(&mut self) {
        *self = Roaring::new();
    }

    /// Stores each container in the smallest way. Adding members one by one or in bulk does not
    /// look for runs, so call this on a set that has some, before saving it or using it often.
    pub fn optimize(&mut self) {
        self.0.containers.iter_mut().for_each(Container::optimize);
        self.0.containers.shrink_to_fit();
        self.0.keys.shrink_to_fit();
    }
}

impl<S: Store> Roaring<S> {
    /// Gives up the containers of `keys` with fewer than `least` members, unless it is a view.
    pub(crate) fn split_sparse(
        &mut self,
        least: usize,
        keys: std::ops::RangeInclusive<u16>,
    ) -> Roaring {
        Roaring(self.0.split_sparse(least as u32, keys))
    }
}

/// Shows `take` the members in batches that ascend without repeats. Batches grow, so that the
/// number of passes over a set stays small.
pub(crate) fn batches<T: Member>(members: impl IntoIterator<Item = T>, mut take: impl FnMut(&[T])) {
    const LARGEST: usize = 1 << 23;
    let (mut members, mut batch, mut size) = (members.into_iter(), Vec::new(), LARGEST / 32);
    loop {
        batch.extend(members.by_ref().take(size));
        let is_last = batch.len() < size;
        put_in_order(&mut batch);
        take(&batch);
        if is_last {
            return;
        }
        batch.clear();
        size = LARGEST.min(2 * size);
    }
}

/// Makes `members` ascend without repeats.
pub(crate) fn put_in_order<T: Member>(members: &mut Vec<T>) {
    if !kernel::is_ascending(members, |member| member) {
        members.sort_unstable();
        members.dedup();
    }
}

impl Default for Roaring {
    fn default() -> Self {
        Roaring::new()
    }
}

impl Extend<u32> for Roaring {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, members: I) {
        self.apply_all::<Or>(members);
    }
}

crate::operators::collections!(Roaring, u32);
