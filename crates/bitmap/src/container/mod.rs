//! Roaring's unit of storage: a set of 16-bit numbers, as an array, a bitset or runs.

mod arrays;
mod combine;
mod overlap;
mod runs;
mod view;

use std::alloc::Layout;

use smallvec::SmallVec;

pub(crate) use self::overlap::{last_at_most, skip_while};
pub use self::view::ContainerView;
use crate::kernel::{self, MOST_MEMBERS};
use crate::{BLOCK_BITS, BLOCK_BYTES, Block, Run, words};

/// The three ways to store a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerKind {
    /// Ascending 16-bit members.
    Array,
    /// A [`Block`].
    Bitset,
    /// Ascending [`Run`]s.
    Runs,
}

/// A compressed set of 16-bit numbers: Roaring's unit of storage.
///
/// ```
/// use bitsift_bitmap::{Container, ContainerKind};
///
/// let members: Vec<u16> = (1000..9000).collect();
/// let container = Container::from_sorted(&members, Container::SMALLEST);
/// assert_eq!(container.view().kind(), ContainerKind::Runs);
/// assert_eq!(container.view().bytes().len(), 4);
/// ```
#[derive(Debug)]
pub struct Container(Storage);

/// Sparse sets are mostly tiny containers, which fit in the space of a pointer and need no allocation.
type Members = SmallVec<[u16; 8]>;
type Runs = SmallVec<[Run; 4]>;

/// With the number of members, where the length does not tell it.
#[derive(Debug)]
enum Storage {
    Array(Members),
    Bitset(Box<Block>, u32),
    Runs(Runs, u32),
}

impl Default for Container {
    #[inline]
    fn default() -> Self {
        Container(Storage::Array(Members::new()))
    }
}

impl Clone for Container {
    #[inline]
    fn clone(&self) -> Self {
        Container::copy_of(self.view(), self.count())
    }
}

impl Container {
    /// The `sparse_bytes` that minimises size: Roaring's rule of arrays up to 4,096 members.
    pub const SMALLEST: usize = BLOCK_BYTES;

    /// Stores ascending, distinct `members` as the smaller of an array and runs if that takes at
    /// most `sparse_bytes`, and otherwise as a bitset, which is faster to combine.
    pub fn from_sorted(members: &[u16], sparse_bytes: usize) -> Self {
        let is_next = |before: &u16, member: &u16| before.wrapping_add(1) == *member;
        let joined = members
            .iter()
            .zip(members.get(1..).unwrap_or_default())
            .filter(|(a, b)| is_next(a, b))
            .count();
        let count = members.len() as u32;
        Container(match choose(count, members.len() - joined, sparse_bytes) {
            ContainerKind::Array => Storage::Array(Members::from_slice(members)),
            ContainerKind::Runs => {
                let run = |run: &[u16]| Run { first: run[0], more: (run.len() - 1) as u16 };
                Storage::Runs(members.chunk_by(is_next).map(run).collect(), count)
            }
            ContainerKind::Bitset => {
                let mut block = Block::boxed();
                members.iter().for_each(|&member| block.insert(member));
                Storage::Bitset(block, count)
            }
        })
    }

    /// Stores the set bits of `block`, choosing as [`from_sorted`](Self::from_sorted) does.
    pub fn from_block(block: &Block, sparse_bytes: usize) -> Self {
        let count = block.count();
        Container(match choose(count, kernel::count_runs(block) as usize, sparse_bytes) {
            ContainerKind::Array => Storage::Array(arrays::members_of(block, count)),
            ContainerKind::Runs => Storage::Runs(runs_of(block), count),
            ContainerKind::Bitset => Storage::Bitset(Block::copy_of(block.bytes()), count),
        })
    }

    /// The low halves of ascending, distinct `members`, without a search for runs.
    pub(crate) fn from_low_halves<T: kernel::Member>(members: &[T]) -> Self {
        let low_halves = members.iter().map(|&member| member.into() as u16);
        if members.len() <= Members::new().inline_size() {
            return Container(Storage::Array(low_halves.collect()));
        } else if members.len() <= MOST_MEMBERS {
            return Container(Storage::Array(Members::from_vec(low_halves.collect())));
        }
        let mut block = Block::boxed();
        block.insert_ascending(low_halves);
        Container::of_bits(block, members.len() as u32)
    }

    /// Takes `block`, which has `count` bits set, unless an array or one run is smaller.
    #[inline]
    pub(crate) fn of_bits(block: Box<Block>, count: u32) -> Self {
        Container::if_not_bitset(&block, count).unwrap_or(Container(Storage::Bitset(block, count)))
    }

    /// The same, copying `block` if it has to.
    pub(crate) fn copy_of_bits(block: &Block, count: u32) -> Self {
        Container::if_not_bitset(block, count)
            .unwrap_or_else(|| Container::copy_of(ContainerView::Bitset(block.bytes()), count))
    }

    #[inline]
    fn if_not_bitset(block: &Block, count: u32) -> Option<Self> {
        match count as usize {
            ..=MOST_MEMBERS => Some(Container(Storage::Array(arrays::members_of(block, count)))),
            BLOCK_BITS => Some(Container::copy_of(ContainerView::FULL, count)),
            _ => None,
        }
    }

    /// Stores runs that neither touch nor overlap in the smallest way.
    pub(crate) fn of_runs(runs: &[Run]) -> Self {
        let (view, count) = (ContainerView::Runs(runs), ContainerView::Runs(runs).count());
        match choose(count, runs.len(), Container::SMALLEST) {
            ContainerKind::Runs => Container::copy_of(view, count),
            ContainerKind::Array => Container(Storage::Array(arrays::members_of_runs(runs))),
            ContainerKind::Bitset => Container(Storage::Bitset(view.to_block(), count)),
        }
    }

    /// Copies a view that has `count` members.
    #[inline]
    pub(crate) fn copy_of(view: ContainerView, count: u32) -> Self {
        Container(match view {
            ContainerView::Array(members) => Storage::Array(arrays::copy(members)),
            ContainerView::Bitset(bits) => Storage::Bitset(Block::copy_of(bits), count),
            ContainerView::Runs(runs) => Storage::Runs(Runs::from_slice(runs), count),
        })
    }

    /// Borrows it for reading.
    #[inline]
    pub fn view(&self) -> ContainerView<'_> {
        match &self.0 {
            Storage::Array(members) => ContainerView::Array(bytemuck::must_cast_slice(members)),
            Storage::Bitset(block, _) => ContainerView::Bitset(block.bytes()),
            Storage::Runs(runs, _) => ContainerView::Runs(runs),
        }
    }

    /// The number of members.
    #[inline]
    pub fn count(&self) -> u32 {
        match &self.0 {
            Storage::Array(members) => members.len() as u32,
            Storage::Bitset(_, count) | Storage::Runs(_, count) => *count,
        }
    }

    /// What it has on the heap, if anything.
    pub(crate) fn allocation(&self) -> Option<Layout> {
        match &self.0 {
            Storage::Array(members) => spilled(members),
            Storage::Bitset(..) => Some(Layout::new::<Block>()),
            Storage::Runs(runs, _) => spilled(runs),
        }
    }

    /// Adds `member`, and says whether it was absent.
    #[inline]
    pub(crate) fn insert(&mut self, member: u16) -> bool {
        match &mut self.0 {
            Storage::Array(members) => {
                let is_last = members.last().is_none_or(|&last| last < member);
                let Err(at) =
                    (if is_last { Err(members.len()) } else { members.binary_search(&member) })
                else {
                    return false;
                };
                members.insert(at, member);
                if members.len() > MOST_MEMBERS {
                    *self = Container(Storage::Bitset(self.view().to_block(), self.count()));
                }
            }
            Storage::Bitset(block, count) => {
                if block.contains(member) {
                    return false;
                }
                block.insert(member);
                *count += 1;
            }
            Storage::Runs(runs, count) => {
                if !runs::insert(runs, member) {
                    return false;
                }
                *count += 1;
                self.reconsider();
            }
        }
        true
    }

    /// Takes `member` out, and says whether it was there.
    pub(crate) fn remove(&mut self, member: u16) -> bool {
        match &mut self.0 {
            Storage::Array(members) => {
                let Ok(at) = members.binary_search(&member) else { return false };
                members.remove(at);
                trim(members);
            }
            Storage::Bitset(block, count) if block.contains(member) => {
                block.remove(member);
                *count = count.saturating_sub(1);
            }
            Storage::Bitset(..) => return false,
            Storage::Runs(runs, count) => {
                if !runs::remove(runs, member) {
                    return false;
                }
                *count = count.saturating_sub(1);
                trim(runs);
            }
        }
        self.reconsider();
        true
    }

    /// Changes the kind, if a change of members has made it the wrong one.
    fn reconsider(&mut self) {
        let better = match &self.0 {
            Storage::Bitset(block, count) => Container::if_not_bitset(block, *count),
            Storage::Runs(runs, count)
                if choose(*count, runs.len(), Container::SMALLEST) != ContainerKind::Runs =>
            {
                Some(Container::of_runs(runs))
            }
            _ => None,
        };
        if let Some(better) = better {
            *self = better;
        }
    }

    /// Stores it in the smallest way, and gives spare capacity back.
    pub(crate) fn optimize(&mut self) {
        *self = match &self.0 {
            Storage::Array(members) => Container::from_sorted(members, Container::SMALLEST),
            Storage::Bitset(block, _) => Container::from_block(block, Container::SMALLEST),
            Storage::Runs(runs, _) => Container::of_runs(runs),
        };
    }
}

/// Gives spare capacity back once removals have left two thirds of it unused.
#[inline]
fn trim<A: smallvec::Array>(list: &mut SmallVec<A>) {
    if list.capacity() > 3 * list.len() {
        list.shrink_to_fit();
    }
}

/// What `list` has on the heap, if anything.
pub(crate) fn spilled<A: smallvec::Array>(list: &SmallVec<A>) -> Option<Layout> {
    Layout::array::<A::Item>(list.capacity()).ok().filter(|_| list.spilled())
}

#[inline]
fn choose(members: u32, runs: usize, sparse_bytes: usize) -> ContainerKind {
    // The portable format puts a two-byte count before the runs.
    let (as_array, as_runs) = (2 * members as usize, 2 + 4 * runs);
    if as_array.min(as_runs) > sparse_bytes.min(Container::SMALLEST) {
        ContainerKind::Bitset
    } else if as_runs < as_array {
        ContainerKind::Runs
    } else {
        ContainerKind::Array
    }
}

fn runs_of(block: &Block) -> Runs {
    let (mut runs, mut end) = (Runs::new(), 0);
    while let Some(start) = words::next_bit(block.bytes(), end, true) {
        end = words::next_bit(block.bytes(), start, false).unwrap_or(BLOCK_BITS as u64);
        runs.push(Run::between(start as u32, end as u32));
    }
    runs
}
