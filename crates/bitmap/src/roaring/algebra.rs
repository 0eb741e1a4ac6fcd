//! Operations on two bitmaps.

use super::store::sealed::Containers;
use super::{Owned, Roaring, Store};
use crate::Container;
use crate::container::skip_while;
use crate::kernel::Operation;
use crate::operators::{counts_and_tests, set_operators};

set_operators!([S: Store,] Roaring<S>, [T: Store] Roaring<T>, Roaring);

/// Each key that both have, with its place in each.
#[inline]
fn shared_keys<S: Store, T: Store>(
    left: &S,
    right: &T,
) -> impl Iterator<Item = (u16, usize, usize)> {
    let (left, right, mut i, mut j) = (left.heads(), right.heads(), 0, 0);
    let ends = left.last().zip(right.last()).map(|(&a, &b)| S::key_of(a).min(T::key_of(b)));
    std::iter::from_fn(move || {
        loop {
            let (own, other) = (S::key_of(*left.get(i)?), T::key_of(*right.get(j)?));
            if own.max(other) > ends? {
                return None;
            } else if own < other {
                i = skip_while(left, i + 1, |&head| S::key_of(head) < other);
            } else if other < own {
                j = skip_while(right, j + 1, |&head| T::key_of(head) < own);
            } else {
                (i, j) = (i + 1, j + 1);
                return Some((own, i - 1, j - 1));
            }
        }
    })
}

impl<S: Store> Roaring<S> {
    pub(crate) fn combine<O: Operation>(&self, other: &Roaring<impl Store>) -> Roaring {
        let (left, right) = (&self.0, &other.0);
        let sizes = (left.heads().len(), right.heads().len());
        let combined = |i, j| Container::combine::<O>(left.counted(i), right.counted(j));
        let mut result = Owned::with_capacity(
            sizes.0 * usize::from(O::KEEPS_LEFT) + sizes.1 * usize::from(O::KEEPS_RIGHT),
        );
        if !O::KEEPS_LEFT {
            shared_keys(left, right).for_each(|(key, i, j)| result.push(key, combined(i, j)));
            return Roaring(result);
        }
        let (mut i, mut j) = (0, 0);
        while let (Some(own), Some(other)) = (left.key(i), right.key(j)) {
            if own < other {
                result.push(own, left.copy(i));
                i += 1;
            } else if other < own && O::KEEPS_RIGHT {
                result.push(other, right.copy(j));
                j += 1;
            } else if other < own {
                j = right.advance(j + 1, own);
            } else {
                result.push(own, combined(i, j));
                (i, j) = (i + 1, j + 1);
            }
        }
        result.push_copies(left, i..sizes.0);
        if O::KEEPS_RIGHT {
            result.push_copies(right, j..sizes.1);
        }
        Roaring(result)
    }

    /// The number of members of `self & other`, without building it.
    #[inline]
    pub fn intersection_len<T: Store>(&self, other: &Roaring<T>) -> u64 {
        if self.0.sieve().may_meet(other.0.sieve()) { self.count_shared(other) } else { 0 }
    }

    fn count_shared(&self, other: &Roaring<impl Store>) -> u64 {
        /// From this ratio of sizes, looking each key up beats walking both lists.
        const SKEW: usize = 4;
        fn by_look_ups<S: Store>(few: &S, many: &impl Store) -> u64 {
            let shared = |(i, &head): (usize, &S::Head)| {
                let j = many.look_up(S::key_of(head))?;
                Some(u64::from(few.view(i).count_shared(many.view(j))))
            };
            few.heads().iter().enumerate().filter_map(shared).sum()
        }
        let (own, others) = (self.0.heads().len(), other.0.heads().len());
        if SKEW * own <= others {
            by_look_ups(&self.0, &other.0)
        } else if SKEW * others <= own {
            by_look_ups(&other.0, &self.0)
        } else {
            self.shared_counts(other).map(u64::from).sum()
        }
    }

    /// Whether they share a member.
    pub fn intersects<T: Store>(&self, other: &Roaring<T>) -> bool {
        self.shared_counts(other).any(|count| count > 0)
    }

    #[inline]
    fn shared_counts(&self, other: &Roaring<impl Store>) -> impl Iterator<Item = u32> {
        shared_keys(&self.0, &other.0).map(|(_, i, j)| self.0.view(i).count_shared(other.0.view(j)))
    }

    /// Whether `other` has every member of it.
    pub fn is_subset<T: Store>(&self, other: &Roaring<T>) -> bool {
        self.containers().enumerate().all(|(at, (key, own))| {
            let count = self.0.count(at);
            other.0.find(key).is_ok_and(|j| {
                count <= other.0.count(j) && own.count_shared(other.0.view(j)) == count
            })
        })
    }

    counts_and_tests!(Roaring);
}

impl Roaring {
    /// Containers that `other` has no key for are not touched, unless they must go.
    pub(crate) fn apply<O: Operation>(&mut self, other: &Roaring<impl Store>) {
        let (own, other) = (&mut self.0, &other.0);
        let (mut i, mut j, mut has_emptied, mut added) = (0, 0, !O::KEEPS_LEFT, Owned::default());
        while let Some(key) = other.key(j) {
            let next = own.advance(i, key);
            if !O::KEEPS_LEFT {
                own.containers[i..next].fill_with(Container::default);
            }
            i = next;
            match own.key(i) {
                Some(found) if found == key => {
                    own.containers[i].apply::<O>(other.counted(j));
                    has_emptied |= own.count(i) == 0;
                    (i, j) = (i + 1, j + 1);
                }
                _ if O::KEEPS_RIGHT => {
                    added.push(key, other.copy(j));
                    j += 1;
                }
                Some(higher) => j = other.advance(j + 1, higher),
                None => break,
            }
        }
        if !O::KEEPS_LEFT {
            own.keys.truncate(i);
            own.containers.truncate(i);
        }
        if has_emptied {
            own.drop_empty();
        }
        own.interleave(added);
    }
}

impl<S: Store, T: Store> PartialEq<Roaring<T>> for Roaring<S> {
    fn eq(&self, other: &Roaring<T>) -> bool {
        self.0.heads().len() == other.0.heads().len()
            && self.len() == other.len()
            && self.is_subset(other)
    }
}

impl<S: Store> Eq for Roaring<S> {}
