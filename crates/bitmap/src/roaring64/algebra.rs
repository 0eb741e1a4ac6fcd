//! Operations on two or more bitmaps, bucket by bucket.

use std::collections::BTreeMap;

use super::Roaring64;
use crate::kernel::Operation;
use crate::operators::{counts_and_tests, set_operators};
use crate::{Roaring, Store};

set_operators!([S: Store,] Roaring64<S>, [T: Store] Roaring64<T>, Roaring64);

impl<S: Store> Roaring64<S> {
    fn combine<O: Operation>(&self, other: &Roaring64<impl Store>) -> Roaring64 {
        let own = self.buckets().filter_map(|(high, bucket)| match other.buckets.get(&high) {
            Some(other) => Some((high, bucket.combine::<O>(other))),
            None => O::KEEPS_LEFT.then(|| (high, bucket.to_roaring())),
        });
        let others = other
            .buckets()
            .take_while(|_| O::KEEPS_RIGHT)
            .filter(|(high, _)| !self.buckets.contains_key(high));
        Roaring64::from_buckets(own.chain(others.map(|(high, bucket)| (high, bucket.to_roaring()))))
    }

    fn shared<'a, T: Store>(
        &'a self,
        other: &'a Roaring64<T>,
    ) -> impl Iterator<Item = (&'a Roaring<S>, &'a Roaring<T>)> {
        // Each side skips to where the other is, so the smaller one sets the cost.
        let mut next = Some(0);
        std::iter::from_fn(move || {
            loop {
                let (&high, own) = self.buckets.range(next?..).next()?;
                let (&other_high, other) = other.buckets.range(high..).next()?;
                next = other_high.checked_add(u32::from(high == other_high));
                if high == other_high {
                    return Some((own, other));
                }
            }
        })
    }

    /// The number of members of `self & other`, without building it.
    pub fn intersection_len<T: Store>(&self, other: &Roaring64<T>) -> u64 {
        self.shared(other).map(|(own, other)| own.intersection_len(other)).sum()
    }

    /// Whether they share a member.
    pub fn intersects<T: Store>(&self, other: &Roaring64<T>) -> bool {
        self.shared(other).any(|(own, other)| own.intersects(other))
    }

    /// Whether `other` has every member of it.
    pub fn is_subset<T: Store>(&self, other: &Roaring64<T>) -> bool {
        self.buckets
            .iter()
            .all(|(high, own)| other.buckets.get(high).is_some_and(|other| own.is_subset(other)))
    }

    counts_and_tests!(Roaring64);
}

impl Roaring64 {
    fn apply<O: Operation>(&mut self, other: &Roaring64<impl Store>) {
        if !O::KEEPS_LEFT {
            self.buckets.retain(|high, _| other.buckets.contains_key(high));
        }
        for (high, other) in other.buckets() {
            if self.change_bucket(high, |bucket| bucket.apply::<O>(other)).is_none()
                && O::KEEPS_RIGHT
            {
                self.buckets.insert(high, other.to_roaring());
            }
        }
    }

    /// The members of any of `sets`. This is much faster than `|` on each in turn.
    pub fn union_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        by_bucket(sets, Roaring::union_of)
    }

    /// The members of an odd number of `sets`.
    pub fn symmetric_difference_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        by_bucket(sets, Roaring::symmetric_difference_of)
    }

    /// The members of all of `sets`; none if there are no sets.
    pub fn intersection_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        let sets: Vec<&Roaring64<S>> = sets.into_iter().collect();
        let in_all = |parts: Vec<_>| {
            if parts.len() == sets.len() { Roaring::intersection_of(parts) } else { Roaring::new() }
        };
        by_bucket(sets.iter().copied(), in_all)
    }

    /// The members of the first of `sets` that are in no other.
    pub fn difference_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    ) -> Roaring64 {
        let sets: Vec<&Roaring64<S>> = sets.into_iter().collect();
        let rest = |high| {
            (high, Roaring::difference_of(sets.iter().filter_map(|set| set.buckets.get(&high))))
        };
        Roaring64::from_buckets(
            sets.iter().take(1).flat_map(|first| first.buckets.keys().copied()).map(rest),
        )
    }
}

fn by_bucket<'a, S: Store + 'a>(
    sets: impl IntoIterator<Item = &'a Roaring64<S>>,
    combine: impl Fn(Vec<&'a Roaring<S>>) -> Roaring,
) -> Roaring64 {
    let mut parts = BTreeMap::<u32, Vec<_>>::new();
    sets.into_iter()
        .flat_map(Roaring64::buckets)
        .for_each(|(high, bucket)| parts.entry(high).or_default().push(bucket));
    Roaring64::from_buckets(parts.into_iter().map(|(high, parts)| (high, combine(parts))))
}

impl<S: Store, T: Store> PartialEq<Roaring64<T>> for Roaring64<S> {
    fn eq(&self, other: &Roaring64<T>) -> bool {
        self.buckets.len() == other.buckets.len()
            && self.buckets().zip(other.buckets()).all(|(a, b)| a.0 == b.0 && a.1 == b.1)
    }
}

impl<S: Store> Eq for Roaring64<S> {}
