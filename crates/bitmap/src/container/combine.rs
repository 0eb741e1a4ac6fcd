//! The four set operations, for each pair of kinds.

use super::ContainerView::{Array, Bitset, Runs};
use super::{Container, ContainerView, Storage, arrays, runs};
use crate::kernel::{self, AndNot, MOST_MEMBERS, Operation};
use crate::{BLOCK_BITS, Block};

/// Up to this many members, following the count beats counting the whole block again.
const FEW_MEMBERS: usize = 128;

impl Container {
    /// `left O right`. Each side is a view and its count.
    #[inline]
    pub(crate) fn combine<O: Operation>(
        left: (ContainerView, u32),
        right: (ContainerView, u32),
    ) -> Container {
        let array = |members| Container(Storage::Array(members));
        // AND keeps neither side's own members, AND NOT the left's, and OR and XOR both.
        let (is_and, is_symmetric) = (!O::KEEPS_LEFT, O::KEEPS_LEFT == O::KEEPS_RIGHT);
        match (left.0, right.0) {
            (Array(a), Array(b)) if is_and => array(arrays::intersection(a, b)),
            (Array(a), Array(b)) if !O::KEEPS_RIGHT => array(arrays::difference(a, b)),
            (Array(a), Array(b)) if a.len() + b.len() <= MOST_MEMBERS => array(if O::KEEPS_BOTH {
                arrays::merge::<true>(a, b)
            } else {
                arrays::merge::<false>(a, b)
            }),
            (Array(a), Bitset(b)) if !O::KEEPS_RIGHT => array(arrays::filter_by_bits(a, b, is_and)),
            (Array(a), Runs(b)) if !O::KEEPS_RIGHT => array(arrays::filter_by_runs(a, b, is_and)),
            (Bitset(a), Array(b)) if is_and => array(arrays::filter_by_bits(b, a, true)),
            (Runs(a), Array(b)) if is_and => array(arrays::filter_by_runs(b, a, true)),
            (Runs(a), Runs(b)) if is_and => runs::intersection(a, b),
            (Runs(a), Runs(b)) if !O::KEEPS_RIGHT => runs::difference(a, b),
            (Runs(a), Array(b)) if !O::KEEPS_RIGHT => runs::difference(a, b),
            (Runs(a), Runs(b)) => runs::merge::<O>(a, b),
            (Runs(a), Array(b)) | (Array(b), Runs(a)) => runs::merge::<O>(a, b),
            (Bitset(a), Bitset(b)) => {
                let (block, count) = kernel::combined::<O>(a, b);
                Container::of_bits(block, count)
            }
            (_, Bitset(_)) if is_symmetric => on_bits::<O>(right, left.0),
            _ => on_bits::<O>(left, right.0),
        }
    }

    /// Replaces it with `self O other`, in place if it is a bitset that may stay one.
    #[inline]
    pub(crate) fn apply<O: Operation>(&mut self, other: (ContainerView, u32)) {
        match &mut self.0 {
            Storage::Bitset(block, count) if O::KEEPS_LEFT || !matches!(other.0, Array(_)) => {
                *count = apply_to_bits::<O>(block, *count, other.0);
                self.reconsider();
            }
            _ => *self = Container::combine::<O>((self.view(), self.count()), other),
        }
    }
}

fn on_bits<O: Operation>((left, count): (ContainerView, u32), right: ContainerView) -> Container {
    let mut block = left.to_block();
    let count = apply_to_bits::<O>(&mut block, count, right);
    Container::of_bits(block, count)
}

/// Replaces `block`, which has `count` bits set, with `block O other`, and returns the new count.
fn apply_to_bits<O: Operation>(block: &mut Block, mut count: u32, other: ContainerView) -> u32 {
    match other {
        Bitset(bits) => return kernel::combine_and_count::<O>(block.bytes_mut(), bits) as u32,
        Array(members) if members.len() <= FEW_MEMBERS => {
            for member in members.iter().copied().map(u16::from_le_bytes) {
                let (byte, bit) = (&mut block.bytes_mut()[usize::from(member / 8)], member % 8);
                let before = std::mem::replace(byte, O::apply(*byte, 1 << bit));
                count = (count + u32::from(*byte >> bit & 1))
                    .saturating_sub(u32::from(before >> bit & 1));
            }
            return count;
        }
        Runs(runs) if !O::KEEPS_LEFT => {
            let end = runs.iter().fold(0, |gap_start, run| {
                block.apply_to_range::<AndNot>(gap_start..run.range().start);
                run.range().end
            });
            block.apply_to_range::<AndNot>(end..BLOCK_BITS as u32);
        }
        _ => other.apply_to::<O>(block),
    }
    block.count()
}
