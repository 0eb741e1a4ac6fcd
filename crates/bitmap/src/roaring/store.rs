use std::alloc::Layout;

use smallvec::SmallVec;

use super::sieve::Sieve;
use crate::container::spilled;
use crate::{Container, ContainerView, Roaring};

/// Where a bitmap's containers are: [`Owned`] or [`Stored`](crate::Stored). It cannot be
/// implemented elsewhere.
pub trait Store: sealed::Containers {}

impl<S: sealed::Containers> Store for S {}

pub(super) mod sealed {
    use super::{Container, ContainerView, Owned, Sieve};
    use crate::container::skip_while;

    /// Containers, none of them empty, in the order of their keys.
    pub trait Containers {
        /// What the array that is searched holds for each.
        type Head: Copy;

        fn heads(&self) -> &[Self::Head];
        fn key_of(head: Self::Head) -> u16;
        fn count(&self, at: usize) -> u32;
        fn view(&self, at: usize) -> ContainerView<'_>;

        #[inline]
        fn key(&self, at: usize) -> Option<u16> {
            self.heads().get(at).map(|&head| Self::key_of(head))
        }

        #[inline]
        fn counted(&self, at: usize) -> (ContainerView<'_>, u32) {
            (self.view(at), self.count(at))
        }

        #[inline]
        fn copy(&self, at: usize) -> Container {
            Container::copy_of(self.view(at), self.count(at))
        }

        #[inline]
        fn sieve(&self) -> Sieve {
            Sieve::OPEN
        }

        /// The place of `key`, if it is there.
        #[inline(always)]
        fn look_up(&self, key: u16) -> Option<usize> {
            if self.sieve().may_have(key) { self.search(key) } else { None }
        }

        /// The same without the sieve.
        #[inline(always)]
        fn search(&self, key: u16) -> Option<usize> {
            let heads = self.heads();
            let (first, last) = (Self::key_of(*heads.first()?), Self::key_of(*heads.last()?));
            if usize::from(last.wrapping_sub(first)) == heads.len() - 1 {
                Some(usize::from(key.wrapping_sub(first))).filter(|&at| at < heads.len())
            } else {
                heads.binary_search_by_key(&key, |&head| Self::key_of(head)).ok()
            }
        }

        /// Gives up the containers of `keys` with fewer than `least` members, if it can be changed.
        fn split_sparse(&mut self, _least: u32, _keys: std::ops::RangeInclusive<u16>) -> Owned {
            Owned::default()
        }

        /// The number of containers with lower keys.
        #[inline]
        fn place(&self, key: u16) -> usize {
            let heads = self.heads();
            match heads {
                // No key is missing, so none has to be searched for.
                &[first, .., last]
                    if usize::from(Self::key_of(last).wrapping_sub(Self::key_of(first)))
                        == heads.len() - 1 =>
                {
                    usize::from(key.saturating_sub(Self::key_of(first))).min(heads.len())
                }
                _ => heads.partition_point(|&head| Self::key_of(head) < key),
            }
        }

        #[inline]
        fn find(&self, key: u16) -> Result<usize, usize> {
            let at = self.place(key);
            if self.key(at) == Some(key) { Ok(at) } else { Err(at) }
        }

        /// The same as `place`, for a key that is near and not below the one at `from`.
        #[inline]
        fn advance(&self, from: usize, key: u16) -> usize {
            skip_while(self.heads(), from, |&head| Self::key_of(head) < key)
        }
    }
}

/// Containers on the heap, which can be changed.
#[derive(Default)]
pub struct Owned {
    pub(super) keys: SmallVec<[u16; 8]>,
    pub(super) containers: Vec<Container>,
    /// Of every key that it has had.
    pub(super) sieve: Sieve,
}

impl Clone for Owned {
    fn clone(&self) -> Self {
        Owned {
            keys: SmallVec::from_slice(&self.keys),
            containers: self.containers.clone(),
            sieve: self.sieve,
        }
    }
}

impl Owned {
    pub(super) fn with_capacity(capacity: usize) -> Owned {
        Owned {
            keys: SmallVec::with_capacity(capacity),
            containers: Vec::with_capacity(capacity),
            sieve: Sieve::default(),
        }
    }

    /// Adds a container with a key above the others, unless it is empty.
    #[inline]
    pub(super) fn push(&mut self, key: u16, container: Container) {
        if container.count() > 0 {
            self.sieve.add(key);
            self.keys.push(key);
            self.containers.push(container);
        }
    }

    /// Adds copies of the containers of `other` that are at `places`.
    #[inline]
    pub(super) fn push_copies<S: Store>(&mut self, other: &S, places: std::ops::Range<usize>) {
        let keys = other.heads()[places.clone()].iter().map(|&head| S::key_of(head));
        keys.clone().for_each(|key| self.sieve.add(key));
        self.keys.extend(keys);
        self.containers.extend(places.map(|at| other.copy(at)));
    }

    /// Adds the containers of `other`, whose keys are not here yet.
    pub(super) fn interleave(&mut self, other: Owned) {
        let (mut unmoved, total) = (self.keys.len(), self.keys.len() + other.keys.len());
        other.keys.iter().for_each(|&key| self.sieve.add(key));
        self.keys.resize(total, 0);
        self.containers.resize_with(total, Container::default);
        let mut free = total;
        for (&key, container) in other.keys.iter().zip(other.containers).rev() {
            while unmoved > 0 && self.keys[unmoved - 1] > key {
                (unmoved, free) = (unmoved - 1, free - 1);
                self.keys[free] = self.keys[unmoved];
                self.containers.swap(unmoved, free);
            }
            free -= 1;
            (self.keys[free], self.containers[free]) = (key, container);
        }
    }

    /// Gives spare capacity back, if that is most of it.
    pub(super) fn trim(&mut self) {
        if self.containers.capacity() > 2 * self.containers.len() {
            self.containers.shrink_to_fit();
            self.keys.shrink_to_fit();
        }
    }

    pub(super) fn drop_empty(&mut self) {
        let mut counts = self.containers.iter().map(Container::count);
        self.keys.retain(|_| counts.next() != Some(0));
        self.containers.retain(|container| container.count() > 0);
    }
}

impl Roaring {
    /// Each block that it has on the heap, with its spare capacity, for counting memory.
    ///
    /// ```
    /// let evens: bitsift_bitmap::Roaring = (0..1 << 16).step_by(2).collect();
    /// assert_eq!(evens.allocations().map(|block| block.size()).max(), Some(8192));
    /// assert_eq!(bitsift_bitmap::Roaring::new().allocations().count(), 0);
    /// ```
    pub fn allocations(&self) -> impl Iterator<Item = Layout> {
        let Owned { keys, containers, .. } = &self.0;
        let list = Layout::array::<Container>(containers.capacity()).ok();
        let lists = spilled(keys).into_iter().chain(list.filter(|list| list.size() > 0));
        lists.chain(containers.iter().filter_map(Container::allocation))
    }
}

impl sealed::Containers for Owned {
    type Head = u16;

    #[inline]
    fn heads(&self) -> &[u16] {
        &self.keys
    }

    #[inline]
    fn key_of(head: u16) -> u16 {
        head
    }

    #[inline]
    fn count(&self, at: usize) -> u32 {
        self.containers[at].count()
    }

    #[inline]
    fn view(&self, at: usize) -> ContainerView<'_> {
        self.containers[at].view()
    }

    #[inline]
    fn sieve(&self) -> Sieve {
        self.sieve
    }

    fn split_sparse(&mut self, least: u32, keys: std::ops::RangeInclusive<u16>) -> Owned {
        let (mut sparse, start) = (Owned::default(), self.place(*keys.start()));
        let (mut kept, end) = (start, self.keys.partition_point(|key| key <= keys.end()));
        for at in start..end {
            if self.count(at) < least {
                sparse.push(self.keys[at], std::mem::take(&mut self.containers[at]));
            } else {
                self.keys[kept] = self.keys[at];
                self.containers.swap(kept, at);
                kept += 1;
            }
        }
        self.keys.drain(kept..end);
        self.containers.drain(kept..end);
        self.trim();
        sparse
    }
}
