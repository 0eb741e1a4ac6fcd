//! The members that are too few to be worth a container, as plain numbers in a B-tree.

use std::collections::BTreeMap;

use super::{CROWD, by_container, join, key_of};
use crate::container::skip_while;
use crate::kernel::{AndNot, Operation};

/// A leaf is cut when it outgrows this.
const FULL_LEAF: usize = 256;
/// A smaller leaf joins the next, unless it is the last.
const LEAST_LEAF: usize = 48;
/// A leaf's room grows by so many members. Doubling would waste too much.
const GROWTH: usize = 16;

/// Fewer than `CROWD` members have any one key, and those are in one leaf.
#[derive(Clone, Default)]
pub(super) struct Loose {
    /// Ascending members, under the highest key that the leaf may take. None is empty.
    pub leaves: BTreeMap<u64, Vec<u64>>,
}

impl Loose {
    pub fn len(&self) -> u64 {
        self.leaves.values().map(|leaf| leaf.len() as u64).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    #[inline]
    pub fn contains(&self, member: u64) -> bool {
        let leaf = self.leaves.range(key_of(member)..).next();
        leaf.is_some_and(|(_, leaf)| leaf.binary_search(&member).is_ok())
    }

    /// Like `contains`, and faster, for members that are asked in ascending order.
    pub fn seeker(&self) -> impl FnMut(u64) -> bool {
        let mut rest = self.slices(0, u64::MAX).next();
        move |member| {
            if rest.is_some_and(|rest| rest.last().is_none_or(|&last| last < member)) {
                rest = self.slices(member, u64::MAX).find(|slice| !slice.is_empty());
            }
            rest.as_mut().is_some_and(|rest| {
                *rest = &rest[skip_while(rest, 0, |&it| it < member)..];
                rest.first() == Some(&member)
            })
        }
    }

    /// The members from `first` to `last`, a leaf at a time. A slice at either end may be empty.
    pub fn slices(&self, first: u64, last: u64) -> impl Iterator<Item = &[u64]> {
        let leaves = self.leaves.range(key_of(first)..).map(|(_, leaf)| &leaf[..]);
        leaves.take_while(move |leaf| leaf[0] <= last).map(move |mut leaf| {
            if leaf[leaf.len() - 1] > last {
                leaf = &leaf[..leaf.partition_point(|&it| it <= last)];
            }
            if leaf[0] < first { &leaf[leaf.partition_point(|&it| it < first)..] } else { leaf }
        })
    }

    pub fn between(&self, first: u64, last: u64) -> impl Iterator<Item = u64> {
        self.slices(first, last).flatten().copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.leaves.values().flatten().copied()
    }

    /// The members whose upper half is `high`.
    pub fn under(&self, high: u32) -> impl Iterator<Item = u64> {
        self.between(join(high, 0), join(high, u32::MAX))
    }

    /// The members from `last` down.
    pub fn descending(&self, last: u64) -> impl Iterator<Item = u64> {
        let leaves = self.leaves.range(key_of(last)..).take(1);
        leaves.chain(self.leaves.range(..key_of(last)).rev()).flat_map(move |(_, leaf)| {
            leaf[..leaf.partition_point(|&it| it <= last)].iter().rev().copied()
        })
    }

    /// Adds `member`, and says whether it was absent; or does nothing, if that would fill a leaf
    /// or make a crowd.
    #[inline]
    pub fn insert_in_place(&mut self, member: u64) -> Option<bool> {
        let (_, leaf) = self.leaves.range_mut(key_of(member)..).next()?;
        let Err(at) = leaf.binary_search(&member) else { return Some(false) };
        let is_alike = |it: &&u64| key_of(**it) == key_of(member);
        let alike = leaf[..at].iter().rev().take_while(is_alike).count()
            + leaf[at..].iter().take_while(is_alike).count();
        (alike + 1 < CROWD && leaf.len() < FULL_LEAF).then(|| {
            if leaf.len() == leaf.capacity() {
                leaf.reserve_exact(GROWTH);
            }
            leaf.insert(at, member);
            true
        })
    }

    /// Takes `member` out, and says whether it was there.
    pub fn remove(&mut self, member: u64) -> bool {
        let Some((_, leaf)) = self.leaves.range_mut(key_of(member)..).next() else { return false };
        let Ok(at) = leaf.binary_search(&member) else { return false };
        if leaf.len() > LEAST_LEAF && leaf.capacity() - leaf.len() < 2 * GROWTH {
            leaf.remove(at);
        } else {
            self.apply::<AndNot>(&[member]);
        }
        true
    }

    pub fn remove_range(&mut self, first: u64, last: u64) {
        loop {
            let Some(member) = self.between(first, last).next() else { return };
            let (bound, mut leaf) = self.take_leaf(key_of(member));
            leaf.retain(|it| !(first..=last).contains(it));
            self.put_leaves(bound, leaf);
        }
    }

    /// Replaces it with `self O members`, where `O` is not AND, and `members` ascend. Those that
    /// then make a crowd are taken out and returned.
    pub fn apply<O: Operation>(&mut self, mut members: &[u64]) -> Vec<u64> {
        let mut crowds = Vec::new();
        while let Some(&first) = members.first() {
            let (bound, leaf) = self.take_leaf(key_of(first));
            let own;
            (own, members) = members.split_at(skip_while(members, 1, |&it| key_of(it) <= bound));
            let mut merged = merge::<O>(&leaf, own);
            if merged.windows(CROWD).any(|it| key_of(it[0]) == key_of(it[CROWD - 1])) {
                let all = std::mem::take(&mut merged);
                for alike in by_container(&all) {
                    let list = if alike.len() < CROWD { &mut merged } else { &mut crowds };
                    list.extend(alike);
                }
            }
            self.put_leaves(bound, merged);
        }
        crowds
    }

    /// Gives spare capacity back.
    pub fn shrink(&mut self) {
        self.leaves.values_mut().for_each(Vec::shrink_to_fit);
    }

    /// Takes out the leaf that `key` belongs in, with the highest key that it may take.
    fn take_leaf(&mut self, key: u64) -> (u64, Vec<u64>) {
        match self.leaves.range(key..).next() {
            Some((&bound, _)) => (bound, self.leaves.remove(&bound).unwrap_or_default()),
            None => (u64::MAX, self.leaves.pop_last().unwrap_or_default().1),
        }
    }

    /// Puts `members` where a leaf was taken, as leaves of even sizes.
    fn put_leaves(&mut self, mut bound: u64, mut members: Vec<u64>) {
        if (1..LEAST_LEAF).contains(&members.len()) && self.leaves.range(bound..).next().is_some() {
            let next;
            (bound, next) = self.take_leaf(bound);
            members.extend(next);
        }
        let mut rest = &members[..];
        while !rest.is_empty() {
            let (size, leaf) = (rest.len() / rest.len().div_ceil(FULL_LEAF), rest);
            let key = key_of(rest[size - 1]);
            let size = skip_while(rest, size, |&it| key_of(it) == key);
            rest = &rest[size..];
            self.leaves.insert(if rest.is_empty() { bound } else { key }, leaf[..size].to_vec());
        }
    }
}

/// `left O right`, where `O` is not AND, without a branch on which member is the lower.
fn merge<O: Operation>(left: &[u64], right: &[u64]) -> Vec<u64> {
    let mut i = right.first().map_or(0, |first| left.partition_point(|it| it < first));
    let (mut merged, mut j, mut written) = (vec![0; left.len() + right.len()], 0, i);
    merged[..i].copy_from_slice(&left[..i]);
    while let (Some(&a), Some(&b)) = (left.get(i), right.get(j)) {
        merged[written] = a.min(b);
        written += usize::from((a < b) | (O::KEEPS_RIGHT & (b < a)) | (O::KEEPS_BOTH & (a == b)));
        (i, j) = (i + usize::from(a <= b), j + usize::from(b <= a));
    }
    merged.truncate(written);
    merged.extend(&left[i..]);
    if O::KEEPS_RIGHT {
        merged.extend(&right[j..]);
    }
    merged
}
