//! Making a bitmap, and changing its members.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use super::parts::Group;
use super::{CROWD, Loose, Roaring64, by_container, join, key_of, low_range, split, stretches};
use crate::kernel::{AndNot, Operation, Or, Xor};
use crate::roaring::{batches, put_in_order};
use crate::{Container, Roaring, Store, words};

/// How many loose members are gathered before they go into their tree.
const LOOSE_BATCH: usize = 4096;

impl Roaring64 {
    /// An empty set. It allocates nothing.
    pub fn new() -> Roaring64 {
        Roaring64 { buckets: BTreeMap::new(), loose: Loose::default() }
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
        if let Some(container) = self.container_mut(member) {
            return container.insert(member as u16);
        }
        self.loose.insert_in_place(member).unwrap_or_else(|| {
            self.apply_to_loose::<Or>(&[member]);
            true
        })
    }

    /// Takes `member` out, and says whether it was there.
    pub fn remove(&mut self, member: u64) -> bool {
        let Some(container) = self.container_mut(member) else { return self.loose.remove(member) };
        let was_there = container.remove(member as u16);
        if (container.count() as usize) < CROWD {
            self.settle(split(member).0, [key_of(member) as u16]);
        }
        was_there
    }

    #[inline]
    fn container_mut(&mut self, member: u64) -> Option<&mut Container> {
        self.buckets.get_mut(&split(member).0)?.container_mut(key_of(member) as u16)
    }

    /// Takes out all of `members`. [`Extend`] adds many.
    pub fn remove_all(&mut self, members: impl IntoIterator<Item = u64>) {
        batches(members, |batch| self.apply_ascending::<AndNot>(batch));
    }

    /// Replaces it with `self O members`. Here and below, `O` is not AND.
    pub(super) fn apply_ascending<O: Operation>(&mut self, members: &[u64]) {
        let mut loose = Vec::new();
        for under in stretches(members, 32) {
            let high = split(under[0]).0;
            let bucket = self.buckets.get(&high);
            if bucket.is_none() && under.len() < CROWD {
                loose.extend(under);
            } else {
                let contained = Roaring::from_containers(by_container(under).filter_map(|alike| {
                    let key = key_of(alike[0]) as u16;
                    if alike.len() < CROWD && bucket.and_then(|it| it.container(key)).is_none() {
                        loose.extend(alike);
                        return None;
                    }
                    Some((key, Container::from_low_halves(alike)))
                }));
                self.apply_new_bucket::<O>(high, contained);
            }
            if loose.len() >= LOOSE_BATCH {
                self.apply_to_loose::<O>(&loose);
                loose.clear();
            }
        }
        self.apply_to_loose::<O>(&loose);
    }

    /// For ascending `members` that have no containers.
    fn apply_to_loose<O: Operation>(&mut self, members: &[u64]) {
        for under in stretches(&self.loose.apply::<O>(members), 32) {
            self.apply_new_bucket::<Or>(split(under[0]).0, Roaring::from_ascending(under));
        }
    }

    /// For the members that have the upper half `high` and the lower halves `other`.
    pub(super) fn apply_bucket<O: Operation>(&mut self, high: u32, other: &Roaring<impl Store>) {
        let keys = || other.containers().map(|(key, _)| key);
        // Loose members that meet a container get one of their own first.
        let mut met = Vec::new();
        if self.loose.under(high).next().is_some() {
            for first in keys().map(|key| join(high, u32::from(key) << 16)) {
                met.extend(self.loose.between(first, first | 0xffff));
            }
        }
        if met.is_empty() && !O::KEEPS_RIGHT && !self.buckets.contains_key(&high) {
            return;
        }
        let bucket = self.buckets.entry(high).or_default();
        if !met.is_empty() {
            put_in_order(&mut met);
            self.loose.apply::<AndNot>(&met);
            bucket.apply::<Or>(&Roaring::from_ascending(&met));
        }
        bucket.apply::<O>(other);
        self.settle(high, keys());
    }

    /// The same, which moves `other` in if there is nothing to combine it with.
    fn apply_new_bucket<O: Operation>(&mut self, high: u32, other: Roaring) {
        if other.is_empty() {
            return;
        }
        let is_used = self.buckets.contains_key(&high) || self.loose.under(high).next().is_some();
        if is_used {
            self.apply_bucket::<O>(high, &other);
        } else if O::KEEPS_RIGHT {
            let keys: Vec<u16> = other.containers().map(|(key, _)| key).collect();
            self.buckets.insert(high, other);
            self.settle(high, keys);
        }
    }

    /// After a change to the containers of `keys` in a bucket, makes those loose that are no crowds.
    fn settle(&mut self, high: u32, keys: impl IntoIterator<Item = u16>) {
        let Some(bucket) = self.buckets.get_mut(&high) else { return };
        let is_sparse = |container: &mut Container| (container.count() as usize) < CROWD;
        let sparse =
            keys.into_iter().filter(|&key| bucket.container_mut(key).is_some_and(is_sparse));
        let (first, last) = sparse.fold((u16::MAX, 0), |it, key| (key.min(it.0), key.max(it.1)));
        if first <= last {
            let mut members = Vec::new();
            list(high, &bucket.split_sparse(CROWD, first..=last), &mut members);
            add_loose(&mut self.loose, &mut members);
        }
        bucket.trim();
        if bucket.is_empty() {
            self.buckets.remove(&high);
        }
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
            self.apply_new_bucket::<O>(high, Roaring::from_range(low_range(high, first, last)));
        }
    }

    /// Takes out all numbers in `range`, which may have any length.
    pub fn remove_range(&mut self, range: impl RangeBounds<u64>) {
        let Some((first, last)) = words::inclusive(range, u64::MAX) else { return };
        self.loose.remove_range(first, last);
        let is_emptied = |&high: &u32, bucket: &mut Roaring| match low_range(high, first, last) {
            whole if whole == (0..=u32::MAX) => true,
            part => {
                bucket.remove_range(part);
                bucket.is_empty()
            }
        };
        self.buckets.extract_if(split(first).0..=split(last).0, is_emptied).for_each(drop);
        for end in [first, last] {
            self.settle(split(end).0, [key_of(end) as u16]);
        }
    }

    /// Takes out every member.
    pub fn clear(&mut self) {
        *self = Roaring64::new();
    }

    /// Stores each container in the smallest way, as [`Roaring::optimize`] does.
    pub fn optimize(&mut self) {
        self.buckets.values_mut().for_each(Roaring::optimize);
        self.loose.shrink();
    }
}

impl<S: Store> Roaring64<S> {
    /// Takes upper halves that differ, with their lower halves.
    pub(crate) fn from_buckets(buckets: impl Iterator<Item = (u32, Roaring<S>)>) -> Self {
        Self::from_parts(buckets, Loose::default())
    }

    /// The same, with `loose` members that have none of their keys.
    pub(super) fn from_parts(
        buckets: impl Iterator<Item = (u32, Roaring<S>)>,
        mut loose: Loose,
    ) -> Self {
        let mut members = Vec::new();
        let buckets = buckets.filter_map(|(high, mut bucket)| {
            if members.len() >= LOOSE_BATCH {
                add_loose(&mut loose, &mut members);
            }
            if list_if_few(high, &bucket, &mut members) {
                return None;
            }
            list(high, &bucket.split_sparse(CROWD, 0..=u16::MAX), &mut members);
            (!bucket.is_empty()).then_some((high, bucket))
        });
        let buckets = buckets.collect();
        add_loose(&mut loose, &mut members);
        Roaring64 { buckets, loose }
    }
}

/// Appends the members of a bucket.
fn list(high: u32, bucket: &Roaring<impl Store>, members: &mut Vec<u64>) {
    let start = members.len();
    members.resize(start + bucket.len() as usize, 0);
    let written = bucket.write_up(0, join(high, 0), &mut members[start..]);
    members.truncate(start + written);
}

/// The same, if they are no crowd. A view must describe its bytes truly, so the members must also
/// be in the kinds of container that they would be given again.
fn list_if_few(high: u32, bucket: &Roaring<impl Store>, members: &mut Vec<u64>) -> bool {
    if bucket.containers().len() >= CROWD || bucket.len() >= CROWD as u64 {
        return false;
    }
    let start = members.len();
    list(high, bucket, members);
    let kinds = by_container(&members[start..]).map(|it| Group::Loose(it).to_part().view().kind());
    let is_alike = kinds.eq(bucket.containers().map(|(_, view)| view.kind()));
    if !is_alike {
        members.truncate(start);
    }
    is_alike
}

/// Moves in members whose keys are new, and that make no crowd.
fn add_loose(loose: &mut Loose, members: &mut Vec<u64>) {
    put_in_order(members);
    loose.apply::<Or>(members);
    members.clear();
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

    fn try_from(wide: Roaring64) -> Result<Roaring, Roaring64> {
        if wide.max() > Some(u32::MAX.into()) {
            Err(wide)
        } else {
            Ok(wide.into_buckets().next().unwrap_or_default().1)
        }
    }
}

impl Extend<u64> for Roaring64 {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, members: I) {
        batches(members, |batch| self.apply_ascending::<Or>(batch));
    }
}

crate::operators::collections!(Roaring64, u64);
