use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::{BLOCK_BITS, BLOCK_BYTES, Block, BlockBytes, kernel};

/// Consecutive members, stored as in Roaring's portable format and at any alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Run {
    /// The first member.
    pub first: u16,
    /// How many members follow it.
    pub more: u16,
}

impl Run {
    /// The members.
    #[inline]
    pub fn range(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.more) + 1
    }
}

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
#[derive(Clone, Debug)]
pub struct Container(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Array(Vec<u16>),
    Bitset(Box<Block>),
    Runs(Vec<Run>),
}

impl Container {
    /// The `sparse_bytes` that minimises size: Roaring's rule of arrays up to 4,096 members.
    pub const SMALLEST: usize = BLOCK_BYTES;

    /// Stores ascending, distinct `members` as the smaller of an array and runs if that takes at
    /// most `sparse_bytes`, and otherwise as a bitset, which is faster to combine.
    pub fn from_sorted(members: &[u16], sparse_bytes: usize) -> Self {
        let joined = members.windows(2).filter(|pair| pair[0] + 1 == pair[1]).count();
        Container(match choose(members.len(), members.len() - joined, sparse_bytes) {
            ContainerKind::Array => Storage::Array(members.to_vec()),
            ContainerKind::Runs => Storage::Runs(
                members
                    .chunk_by(|&before, &member| before + 1 == member)
                    .map(|run| Run { first: run[0], more: (run.len() - 1) as u16 })
                    .collect(),
            ),
            ContainerKind::Bitset => {
                let mut block = Block::boxed();
                members.iter().for_each(|&member| block.insert(member));
                Storage::Bitset(block)
            }
        })
    }

    /// Stores the set bits of `block`, choosing as [`from_sorted`](Self::from_sorted) does.
    pub fn from_block(block: &Block, sparse_bytes: usize) -> Self {
        let runs = kernel::count_runs(block) as usize;
        Container(match choose(block.count() as usize, runs, sparse_bytes) {
            ContainerKind::Array => {
                let mut members = Vec::new();
                block.members(&mut members);
                Storage::Array(members)
            }
            ContainerKind::Runs => Storage::Runs(runs_of(block)),
            ContainerKind::Bitset => Storage::Bitset(Box::new(*block)),
        })
    }

    /// Borrows it for reading.
    #[inline]
    pub fn view(&self) -> ContainerView<'_> {
        match &self.0 {
            Storage::Array(members) => ContainerView::Array(bytemuck::must_cast_slice(members)),
            Storage::Bitset(block) => ContainerView::Bitset(block.bytes()),
            Storage::Runs(runs) => ContainerView::Runs(runs),
        }
    }
}

fn choose(members: usize, runs: usize, sparse_bytes: usize) -> ContainerKind {
    // The portable format puts a two-byte count before the runs.
    let (as_array, as_runs) = (2 * members, 2 + 4 * runs);
    if as_array.min(as_runs) > sparse_bytes {
        ContainerKind::Bitset
    } else if as_runs < as_array {
        ContainerKind::Runs
    } else {
        ContainerKind::Array
    }
}

fn runs_of(block: &Block) -> Vec<Run> {
    let mut edges = Vec::new();
    let mut carry = 0;
    for (at, &word) in block.words().iter().enumerate() {
        let mut changes = word ^ (word << 1 | carry);
        carry = word >> 63;
        while changes != 0 {
            edges.push(at * 64 + changes.trailing_zeros() as usize);
            changes &= changes - 1;
        }
    }
    edges.push(BLOCK_BITS);
    let runs = edges.as_chunks().0.iter();
    runs.map(|&[first, end]| Run { first: first as u16, more: (end - first - 1) as u16 }).collect()
}

/// A container read in place from bytes at any alignment, such as a mapped file's.
///
/// No bytes make an operation panic, though members out of order make its result meaningless.
#[derive(Clone, Copy, Debug)]
pub enum ContainerView<'a> {
    /// Ascending little-endian members.
    Array(&'a [[u8; 2]]),
    /// Plain bits.
    Bitset(&'a BlockBytes),
    /// Ascending runs.
    Runs(&'a [Run]),
}

impl<'a> ContainerView<'a> {
    /// The container with no members.
    pub const EMPTY: Self = ContainerView::Array(&[]);
    /// The container with all 65,536 members.
    pub const FULL: Self = ContainerView::Runs(&[Run { first: 0, more: u16::MAX }]);

    /// Views what [`bytes`](Self::bytes) returned; `None` if no such container has this length.
    #[inline]
    pub fn new(kind: ContainerKind, bytes: &'a [u8]) -> Option<Self> {
        match kind {
            ContainerKind::Array => bytemuck::try_cast_slice(bytes).ok().map(Self::Array),
            ContainerKind::Bitset => bytes.try_into().ok().map(Self::Bitset),
            ContainerKind::Runs => bytemuck::try_cast_slice(bytes).ok().map(Self::Runs),
        }
    }

    /// How it is stored.
    pub fn kind(self) -> ContainerKind {
        match self {
            Self::Array(_) => ContainerKind::Array,
            Self::Bitset(_) => ContainerKind::Bitset,
            Self::Runs(_) => ContainerKind::Runs,
        }
    }

    /// The bytes to store.
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Array(members) => members.as_flattened(),
            Self::Bitset(bits) => bits,
            Self::Runs(runs) => bytemuck::must_cast_slice(runs),
        }
    }

    /// The number of members.
    pub fn count(self) -> u32 {
        match self {
            Self::Array(members) => members.len() as u32,
            Self::Bitset(bits) => kernel::count(bits) as u32,
            Self::Runs(runs) => runs.iter().map(|run| run.range().len()).sum::<usize>() as u32,
        }
    }

    /// Whether `member` is one.
    #[inline]
    pub fn contains(self, member: u16) -> bool {
        match self {
            Self::Array(members) => {
                members.binary_search_by_key(&member, |&found| u16::from_le_bytes(found)).is_ok()
            }
            Self::Bitset(bits) => bits[usize::from(member / 8)] >> (member % 8) & 1 != 0,
            Self::Runs(runs) => {
                let started = &runs[..runs.partition_point(|run| run.first <= member)];
                started.last().is_some_and(|run| run.range().contains(&member.into()))
            }
        }
    }

    /// The number of members that `block` has too.
    pub fn count_in(self, block: &Block) -> u32 {
        match self {
            Self::Array(members) => {
                members.iter().map(|&at| u32::from(block.contains(u16::from_le_bytes(at)))).sum()
            }
            Self::Bitset(bits) => kernel::count_and(block.bytes(), bits) as u32,
            Self::Runs(_) => {
                let mut spare = *Block::EMPTY;
                kernel::count_and(block.bytes(), self.expand(&mut spare)) as u32
            }
        }
    }

    /// Sets the members' bits in `block`.
    pub fn insert_into(self, block: &mut Block) {
        match self {
            Self::Array(members) => {
                members.iter().for_each(|&member| block.insert(u16::from_le_bytes(member)));
            }
            Self::Bitset(bits) => drop(block.or(bits)),
            Self::Runs(runs) => runs.iter().for_each(|run| block.insert_range(run.range())),
        }
    }

    /// Clears the members' bits in `block`.
    pub fn remove_from(self, block: &mut Block) {
        match self {
            Self::Array(members) => {
                members.iter().for_each(|&member| block.remove(u16::from_le_bytes(member)));
            }
            Self::Bitset(bits) => drop(block.and_not(bits)),
            Self::Runs(runs) => runs.iter().for_each(|run| block.remove_range(run.range())),
        }
    }

    /// The members as plain bits, written into `spare` only if they are not stored that way.
    #[inline]
    pub fn expand<'b>(self, spare: &'b mut Block) -> &'b BlockBytes
    where
        'a: 'b,
    {
        match self {
            Self::Bitset(bits) => bits,
            Self::Array([]) => Block::EMPTY.bytes(),
            Self::Runs([Run { first: 0, more: u16::MAX }]) => Block::FULL.bytes(),
            _ => {
                spare.clear();
                self.insert_into(spare);
                spare.bytes()
            }
        }
    }
}
