use super::{ContainerKind, Run};
use crate::kernel::{self, Member, Operation};
use crate::{BLOCK_BITS, Block, BlockBytes, words};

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
    #[inline]
    pub fn kind(self) -> ContainerKind {
        match self {
            Self::Array(_) => ContainerKind::Array,
            Self::Bitset(_) => ContainerKind::Bitset,
            Self::Runs(_) => ContainerKind::Runs,
        }
    }

    /// The bytes to store.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Array(members) => members.as_flattened(),
            Self::Bitset(bits) => bits,
            Self::Runs(runs) => bytemuck::must_cast_slice(runs),
        }
    }

    /// The number of members.
    #[inline]
    pub fn count(self) -> u32 {
        match self {
            Self::Array(members) => members.len() as u32,
            Self::Bitset(bits) => kernel::count(bits) as u32,
            Self::Runs(runs) => {
                let more: u64 = runs.iter().map(|run| u64::from(run.more)).sum();
                (more + runs.len() as u64).min(BLOCK_BITS as u64) as u32
            }
        }
    }

    /// Whether members ascend, and runs ascend within the container without touching.
    pub(crate) fn is_ordered(self) -> bool {
        match self {
            Self::Array(members) => kernel::is_ascending(members, u16::from_le_bytes),
            Self::Bitset(_) => true,
            Self::Runs(runs) => {
                let pairs = runs.iter().zip(runs.get(1..).unwrap_or_default());
                pairs.fold(true, |so_far, (a, b)| so_far & (a.range().end < b.range().start))
                    && runs.last().is_none_or(|last| last.range().end <= BLOCK_BITS as u32)
            }
        }
    }

    /// Whether `member` is one.
    #[inline]
    pub fn contains(self, member: u16) -> bool {
        match self {
            Self::Array(members) => super::arrays::contains(members, member),
            Self::Bitset(bits) => bits[usize::from(member / 8)] >> (member % 8) & 1 != 0,
            Self::Runs(runs) => {
                // Below a run, the difference wraps round to more than its length.
                let run = runs.get(super::last_at_most(runs, 1, |run| run.first <= member));
                run.is_some_and(|run| member.wrapping_sub(run.first) <= run.more)
            }
        }
    }

    /// The number of members up to and including `member`.
    pub(crate) fn rank(self, member: u16) -> u32 {
        match self {
            Self::Array(members) => {
                members.partition_point(|&it| u16::from_le_bytes(it) <= member) as u32
            }
            Self::Bitset(bits) => words::count_range(bits, 0..u64::from(member) + 1) as u32,
            Self::Runs(runs) => {
                let started = runs.iter().take_while(|run| run.first <= member);
                started
                    .map(|run| u32::from({ run.more }.min(member - run.first)) + 1)
                    .fold(0, u32::saturating_add)
            }
        }
    }

    /// The member that has `rank` others below it.
    pub(crate) fn select(self, mut rank: u32) -> Option<u16> {
        match self {
            Self::Array(members) => members.get(rank as usize).copied().map(u16::from_le_bytes),
            Self::Bitset(bits) => words::select(bits, rank.into()).map(|member| member as u16),
            Self::Runs(runs) => runs.iter().find_map(|run| {
                let found = run.range().nth(rank as usize);
                rank = rank.saturating_sub(run.range().len() as u32);
                found.map(|member| member as u16)
            }),
        }
    }

    /// Writes `base` plus each member from `from` up, for as long as there is room, and returns
    /// how many it wrote. The rest of `output` is scribbled on.
    #[inline(always)]
    pub(crate) fn write_ascending<T: Member>(self, from: u16, base: T, output: &mut [T]) -> usize {
        match self {
            Self::Array(members) => {
                let skip = if from == 0 {
                    0
                } else {
                    members.partition_point(|&it| u16::from_le_bytes(it) < from)
                };
                let pairs = output.iter_mut().zip(&members[skip..]);
                pairs.map(|(slot, &member)| *slot = base.plus(u16::from_le_bytes(member))).count()
            }
            Self::Bitset(bits) => kernel::write_members(bits, from.into(), base.into(), output),
            Self::Runs(runs) => {
                let skip = if from == 0 {
                    0
                } else {
                    runs.partition_point(|run| run.range().end <= from.into())
                };
                let mut written = 0;
                for run in &runs[skip..] {
                    let first = from.max(run.first);
                    let length = run.range().end.saturating_sub(first.into()) as usize;
                    written += write_run(base.plus(first), length, &mut output[written..]);
                    if written == output.len() {
                        break;
                    }
                }
                written
            }
        }
    }

    /// The same from `from` down.
    pub(crate) fn write_descending<T: Member>(self, from: u16, base: T, output: &mut [T]) -> usize {
        let mut write = |members: &mut dyn Iterator<Item = u16>| {
            output.iter_mut().zip(members).map(|(slot, member)| *slot = base.plus(member)).count()
        };
        match self {
            Self::Array(members) => write(
                &mut members[..self.rank(from) as usize]
                    .iter()
                    .rev()
                    .map(|&it| u16::from_le_bytes(it)),
            ),
            Self::Bitset(bits) => {
                write(&mut words::descending(bits, from.into()).map(|member| member as u16))
            }
            Self::Runs(runs) => {
                let started = runs[..runs.partition_point(|run| run.first <= from)].iter().rev();
                write(&mut started.flat_map(|run| {
                    (run.first..=from.min({ run.first }.saturating_add(run.more))).rev()
                }))
            }
        }
    }

    /// The number of members that `block` has too.
    pub fn count_in(self, block: &Block) -> u32 {
        self.count_shared(ContainerView::Bitset(block.bytes()))
    }

    /// Replaces `block` with `block O self`, where `O` leaves alone what is not a member.
    #[inline]
    pub fn apply_to<O: Operation>(self, block: &mut Block) {
        debug_assert!(O::KEEPS_LEFT);
        match self {
            Self::Array(members) => {
                for &member in members {
                    let member = u16::from_le_bytes(member);
                    let byte = &mut block.bytes_mut()[usize::from(member / 8)];
                    *byte = O::apply(*byte, 1 << (member % 8));
                }
            }
            Self::Bitset(bits) => _ = kernel::combine::<O>(block.bytes_mut(), bits),
            Self::Runs(runs) => runs.iter().for_each(|&run| block.apply_to_run::<O>(run)),
        }
    }

    /// Sets the members' bits in `block`.
    pub fn insert_into(self, block: &mut Block) {
        self.apply_to::<kernel::Or>(block);
    }

    /// Clears the members' bits in `block`.
    pub fn remove_from(self, block: &mut Block) {
        self.apply_to::<kernel::AndNot>(block);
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

    /// The same, where only the bits from `first` to `last` matter. The others are arbitrary.
    pub(crate) fn expand_between<'b>(
        self,
        first: u16,
        last: u16,
        spare: &'b mut Block,
    ) -> &'b BlockBytes
    where
        'a: 'b,
    {
        let part = match self {
            Self::Array(all @ [_, ..]) => {
                let all = &all[all.partition_point(|&it| u16::from_le_bytes(it) < first)..];
                Self::Array(&all[..all.partition_point(|&it| u16::from_le_bytes(it) <= last)])
            }
            Self::Runs(all @ [_, _, ..]) => {
                let all = &all[all.partition_point(|it| it.range().end <= first.into())..];
                Self::Runs(&all[..all.partition_point(|it| it.range().start <= last.into())])
            }
            _ => return self.expand(spare),
        };
        spare.bytes_mut()[usize::from(first / 8)..=usize::from(last / 8)].fill(0);
        part.insert_into(spare);
        spare.bytes()
    }

    /// The members in a new block.
    pub(crate) fn to_block(self) -> Box<Block> {
        if let Self::Bitset(bits) = self {
            return Block::copy_of(bits);
        }
        let mut block = Block::boxed();
        self.insert_into(&mut block);
        block
    }
}

/// Writes `length` numbers from `first` up, as far as there is room, and returns how many.
#[inline(always)]
pub(super) fn write_run<T: Member>(first: T, length: usize, output: &mut [T]) -> usize {
    /// Most runs are shorter, and then take one store and no mispredicted loop.
    const STEP: usize = 16;
    let length = length.min(output.len());
    let mut done = 0;
    while done < length {
        let first = first.plus(done as u16);
        match output[done..].first_chunk_mut::<STEP>() {
            Some(step) => *step = std::array::from_fn(|at| first.plus(at as u16)),
            None => {
                (0..).zip(&mut output[done..length]).for_each(|(at, slot)| *slot = first.plus(at))
            }
        }
        done += STEP;
    }
    length
}
