//! Operations on two or more bitmaps: bucket by bucket, and then for the loose members.

use std::collections::BTreeMap;

use super::{Roaring64, join, split};
use crate::kernel::{Operation, Or, Xor};
use crate::operators::{counts_and_tests, set_operators};
use crate::{Roaring, Store};

set_operators!([S: Store,] Roaring64<S>, [T: Store] Roaring64<T>, Roaring64);

impl<S: Store> Roaring64<S> {
    fn combine<O: Operation>(&self, other: &Roaring64<impl Store>) -> Roaring64 {
        if !O::KEEPS_LEFT {
            let shared = self.shared(other).map(|(high, own, other)| (high, own & other));
            let mut result = Roaring64::from_buckets(shared);
            result.extend(self.shared_loosely(other));
            return result;
        }
        let own = self.buckets.iter().map(|(&high, bucket)| match other.buckets.get(&high) {
            Some(other) => (high, bucket.combine::<O>(other)),
            None => (high, bucket.to_roaring()),
        });
        let others = (other.buckets.iter().take_while(|_| O::KEEPS_RIGHT))
            .filter(|(high, _)| !self.buckets.contains_key(high))
            .map(|(&high, bucket)| (high, bucket.to_roaring()));
        let mut result = Roaring64::from_buckets(own.chain(others));
        if O::KEEPS_RIGHT {
            result.apply_loose_of::<O>(self);
            result.apply_loose_of::<O>(other);
        } else {
            let mut is_loose_there = other.loose.seeker();
            let is_there =
                |it| other.buckets.get(&split(it).0).is_some_and(|b| b.contains(it as u32));
            result.remove_all(other.loose_in_buckets_of(self));
            result.extend(self.loose.iter().filter(|&it| !is_loose_there(it) && !is_there(it)));
        }
        result
    }

    /// Each upper half that both have a bucket for, with those.
    fn shared<'a, T: Store>(
        &'a self,
        other: &'a Roaring64<T>,
    ) -> impl Iterator<Item = (u32, &'a Roaring<S>, &'a Roaring<T>)> {
        // Each side skips to where the other is, so the smaller one sets the cost.
        let mut next = Some(0);
        std::iter::from_fn(move || {
            loop {
                let (&high, own) = self.buckets.range(next?..).next()?;
                let (&other_high, other) = other.buckets.range(high..).next()?;
                next = other_high.checked_add(u32::from(high == other_high));
                if high == other_high {
                    return Some((high, own, other));
                }
            }
        })
    }

    /// The members of both that are loose in either, in no order.
    fn shared_loosely<'a>(&'a self, other: &'a Roaring64<impl Store>) -> impl Iterator<Item = u64> {
        let mut sides = [&self.loose, &other.loose];
        sides.sort_by_key(|side| side.leaves.len());
        let mut is_in_larger = sides[1].seeker();
        (sides[0].iter().filter(move |&member| is_in_larger(member)))
            .chain(self.loose_in_buckets_of(other))
            .chain(other.loose_in_buckets_of(self))
    }

    fn loose_in_buckets_of<'a>(
        &'a self,
        other: &'a Roaring64<impl Store>,
    ) -> impl Iterator<Item = u64> {
        let mut next = Some(0);
        let by_bucket = std::iter::from_fn(move || {
            let first = self.loose.between(join(next?, 0), u64::MAX).next()?;
            let (&high, bucket) = other.buckets.range(split(first).0..).next()?;
            next = high.checked_add(1);
            Some(self.loose.under(high).filter(move |&member| bucket.contains(member as u32)))
        });
        by_bucket.flatten()
    }

    /// The number of members of `self & other`, without building it.
    pub fn intersection_len<T: Store>(&self, other: &Roaring64<T>) -> u64 {
        self.shared(other).map(|(_, own, other)| own.intersection_len(other)).sum::<u64>()
            + self.shared_loosely(other).count() as u64
    }

    /// Whether they share a member.
    pub fn intersects<T: Store>(&self, other: &Roaring64<T>) -> bool {
        self.shared(other).any(|(_, own, other)| own.intersects(other))
            || self.shared_loosely(other).next().is_some()
    }

    /// Whether `other` has every member of it.
    pub fn is_subset<T: Store>(&self, other: &Roaring64<T>) -> bool {
        let is_covered = |(high, own): (&u32, &Roaring<S>)| {
            let theirs = other.buckets.get(high);
            theirs.is_some_and(|theirs| own.is_subset(theirs)) || {
                let loose = other.loose.under(*high).filter(|&it| own.contains(it as u32)).count();
                loose > 0
                    && loose as u64 + theirs.map_or(0, |it| own.intersection_len(it)) == own.len()
            }
        };
        let mut is_loose_there = other.loose.seeker();
        self.buckets.iter().all(is_covered)
            && self.loose.iter().all(|member| is_loose_there(member) || other.contains(member))
    }

    counts_and_tests!(Roaring64);
}

impl Roaring64 {
    fn apply<O: Operation>(&mut self, other: &Roaring64<impl Store>) {
        if O::KEEPS_LEFT {
            other.buckets.iter().for_each(|(&high, other)| self.apply_bucket::<O>(high, other));
            return self.apply_loose_of::<O>(other);
        }
        let shared: Vec<u64> = self.shared_loosely(other).collect();
        let buckets = std::mem::take(self).buckets.into_iter();
        *self = Roaring64::from_buckets(
            buckets.filter_map(|(high, own)| Some((high, own & other.buckets.get(&high)?))),
        );
        self.extend(shared);
    }

    fn apply_loose_of<O: Operation>(&mut self, other: &Roaring64<impl Store>) {
        other.loose.leaves.values().for_each(|leaf| self.apply_ascending::<O>(leaf));
    }

    /// The members of any of `sets`. This is much faster than `|` on each in turn.
    pub fn union_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        accumulate::<Or, S>(sets, Roaring::union_of)
    }

    /// The members of an odd number of `sets`.
    pub fn symmetric_difference_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        accumulate::<Xor, S>(sets, Roaring::symmetric_difference_of)
    }

    crate::operators::whittling!(Roaring64);
}

/// `combine` applies `O` to the buckets of one upper half.
fn accumulate<'a, O: Operation, S: Store + 'a>(
    sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    combine: impl Fn(Vec<&'a Roaring<S>>) -> Roaring,
) -> Roaring64 {
    let (sets, mut parts) = (Vec::from_iter(sets), BTreeMap::<u32, Vec<_>>::new());
    for (&high, bucket) in sets.iter().copied().flat_map(|set| &set.buckets) {
        parts.entry(high).or_default().push(bucket);
    }
    let mut result =
        Roaring64::from_buckets(parts.into_iter().map(|(high, parts)| (high, combine(parts))));
    sets.into_iter().for_each(|set| result.apply_loose_of::<O>(set));
    result
}

impl<S: Store, T: Store> PartialEq<Roaring64<T>> for Roaring64<S> {
    fn eq(&self, other: &Roaring64<T>) -> bool {
        self.len() == other.len() && self.is_subset(other)
    }
}

impl<S: Store> Eq for Roaring64<S> {}
