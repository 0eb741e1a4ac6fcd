//! One iterator for every kind of set: it asks the set for its next members, a batch at a time.

use std::borrow::Borrow;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::kernel::Member;
use crate::words;

/// A batch starts this small after a seek, which may well be followed by another, and then doubles.
const FIRST_BATCH: usize = 4;
const CACHE: usize = 256;

/// What [`Iter`] needs of a set, and so the bound for code that takes any of them.
pub trait Members {
    /// `u32` or `u64`.
    type Member: Member;

    /// Writes the members from `from` up, as many as fit, and returns how many.
    fn write_ascending(&self, from: Self::Member, output: &mut [Self::Member]) -> usize;
    /// The same from `from` down.
    fn write_descending(&self, from: Self::Member, output: &mut [Self::Member]) -> usize;
    /// The number of members from `first` to `last`.
    fn count_between(&self, first: Self::Member, last: Self::Member) -> u64;
}

/// The members of a set in ascending order, from either end, with seeks and in batches.
///
/// `H` holds the set: a reference to it, or the set itself.
///
/// ```
/// let set = bitsift_bitmap::Roaring::from([1, 5, 9, 70_000, 70_001]);
/// let mut members = set.iter();
/// members.seek(4);
/// assert_eq!(members.next_back(), Some(70_001));
///
/// let mut batch = [0; 100];
/// let count = members.next_batch(&mut batch);
/// assert_eq!(batch[..count], [5, 9, 70_000]);
/// ```
#[derive(Clone)]
pub struct Iter<S: Members, H> {
    set: H,
    /// What is left is the members from `first` to `last`, unless `is_done`.
    first: S::Member,
    last: S::Member,
    is_done: bool,
    /// The next members from each end, which may reach past the other.
    front: Cache<S::Member, CACHE>,
    back: Cache<S::Member, { CACHE / 8 }>,
    kind: PhantomData<fn(&S)>,
}

#[derive(Clone)]
struct Cache<T, const N: usize> {
    members: [T; N],
    taken: usize,
    filled: usize,
}

impl<T: Member, const N: usize> Cache<T, N> {
    fn new() -> Self {
        Cache { members: [T::default(); N], taken: 0, filled: 0 }
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        (self.taken < self.filled).then(|| {
            self.taken += 1;
            self.members[(self.taken - 1) % N]
        })
    }

    fn refill(&mut self, write: impl FnOnce(&mut [T]) -> usize) {
        let size = (2 * self.filled).clamp(FIRST_BATCH, N);
        (self.taken, self.filled) = (0, write(&mut self.members[..size]));
    }

    /// Drops the members that are `passed`. If that is all of them, the next batch is small.
    fn skip(&mut self, passed: impl Fn(&T) -> bool) {
        self.taken += self.members[self.taken..self.filled].partition_point(passed);
        if self.taken == self.filled {
            (self.taken, self.filled) = (0, 0);
        }
    }
}

impl<S: Members, H: Borrow<S>> Iter<S, H> {
    pub(crate) fn new(set: H, range: impl RangeBounds<S::Member>) -> Self {
        let bounds = words::inclusive(range, S::Member::MAX.into());
        let [first, last] = <[u64; 2]>::from(bounds.unwrap_or_default()).map(S::Member::truncated);
        Iter {
            set,
            first,
            last,
            is_done: bounds.is_none(),
            front: Cache::new(),
            back: Cache::new(),
            kind: PhantomData,
        }
    }

    /// Skips the members below `member`.
    pub fn seek(&mut self, member: S::Member) {
        self.first = self.first.max(member);
        self.front.skip(|&next| next < member);
        if self.first > self.last {
            self.finish();
        }
    }

    /// Skips the members above `member`, from the back.
    pub fn seek_back(&mut self, member: S::Member) {
        self.last = self.last.min(member);
        self.back.skip(|&next| next > member);
        if self.first > self.last {
            self.finish();
        }
    }

    /// Takes as many members as fit in `batch`, ascending, and returns how many. The rest of
    /// `batch` may be overwritten. This is the fastest way to read a set.
    pub fn next_batch(&mut self, batch: &mut [S::Member]) -> usize {
        if self.is_done || batch.is_empty() {
            return 0;
        }
        (self.front.taken, self.front.filled) = (0, 0);
        let written = self.set.borrow().write_ascending(self.first, batch);
        match batch[..written].last() {
            Some(&highest) if (self.first..self.last).contains(&highest) => {
                self.first = highest.plus(1);
                written
            }
            _ => {
                self.finish();
                batch[..written].partition_point(|&member| member <= self.last)
            }
        }
    }

    /// The same from the back, descending.
    pub fn next_batch_back(&mut self, batch: &mut [S::Member]) -> usize {
        batch.iter_mut().zip(self.rev()).map(|(slot, member)| *slot = member).count()
    }

    fn finish(&mut self) {
        (self.is_done, self.front.taken, self.back.taken) =
            (true, self.front.filled, self.back.filled);
    }

    fn left(&self) -> u64 {
        if self.is_done { 0 } else { self.set.borrow().count_between(self.first, self.last) }
    }

    #[cold]
    fn refill_front(&mut self) -> Option<S::Member> {
        if !self.is_done {
            self.front.refill(|batch| self.set.borrow().write_ascending(self.first, batch));
        }
        self.front.pop()
    }

    #[cold]
    fn refill_back(&mut self) -> Option<S::Member> {
        if !self.is_done {
            self.back.refill(|batch| self.set.borrow().write_descending(self.last, batch));
        }
        self.back.pop()
    }

    /// Ends with `member` if it is the one that is left. Disorder in unchecked bytes ends it too.
    #[cold]
    fn end_at(&mut self, member: Option<S::Member>) -> Option<S::Member> {
        self.finish();
        member.filter(|member| (self.first..=self.last).contains(member))
    }
}

impl<S: Members, H: Borrow<S>> Iterator for Iter<S, H> {
    type Item = S::Member;

    #[inline]
    fn next(&mut self) -> Option<S::Member> {
        match self.front.pop().or_else(|| self.refill_front()) {
            Some(member) if self.first <= member && member < self.last => {
                self.first = member.plus(1);
                Some(member)
            }
            other => self.end_at(other),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = usize::try_from(self.left()).ok();
        (left.unwrap_or(usize::MAX), left)
    }

    fn count(self) -> usize {
        self.size_hint().0
    }

    fn min(mut self) -> Option<S::Member> {
        self.next()
    }

    fn max(mut self) -> Option<S::Member> {
        self.next_back()
    }

    fn nth(&mut self, mut skip: usize) -> Option<S::Member> {
        // A long way is found by halving, since a set counts far faster than it lists.
        if skip > 64 * CACHE && !self.is_done {
            let (mut low, mut high) = (self.first.into(), self.last.into());
            while low < high {
                let middle = S::Member::truncated(low.midpoint(high));
                match usize::try_from(
                    self.set.borrow().count_between(S::Member::truncated(low), middle),
                ) {
                    Ok(passed) if passed <= skip => {
                        (low, skip) = (middle.into() + 1, skip - passed)
                    }
                    _ => high = middle.into(),
                }
            }
            self.seek(S::Member::truncated(low));
        }
        (0..skip).try_for_each(|_| self.next().map(drop))?;
        self.next()
    }

    fn last(mut self) -> Option<S::Member> {
        self.next_back()
    }

    #[inline]
    fn fold<B, F: FnMut(B, S::Member) -> B>(mut self, mut state: B, mut step: F) -> B {
        let mut batch = [S::Member::default(); 4 * CACHE];
        while let count @ 1.. = self.next_batch(&mut batch) {
            state = batch[..count].iter().copied().fold(state, &mut step);
        }
        state
    }
}

impl<S: Members, H: Borrow<S>> DoubleEndedIterator for Iter<S, H> {
    #[inline]
    fn next_back(&mut self) -> Option<S::Member> {
        match self.back.pop().or_else(|| self.refill_back()) {
            Some(member) if self.first < member && member <= self.last => {
                self.last = S::Member::truncated(member.into() - 1);
                Some(member)
            }
            other => self.end_at(other),
        }
    }
}

#[cfg(target_pointer_width = "64")]
impl<S: Members, H: Borrow<S>> ExactSizeIterator for Iter<S, H> {}

impl<S: Members, H: Borrow<S>> FusedIterator for Iter<S, H> {}

impl<S: Members, H: Borrow<S>> std::fmt::Debug for Iter<S, H> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Iter").field("left", &self.left()).finish_non_exhaustive()
    }
}

/// Shows the first members of a set.
pub(crate) fn debug<S: Members>(set: &S, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
    let (mut members, mut shown) = (Iter::<S, _>::new(set, ..), formatter.debug_set());
    shown.entries(members.by_ref().take(16));
    if members.next().is_some() { shown.finish_non_exhaustive() } else { shown.finish() }
}
