//! What two containers share, found without building it.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::{ContainerView, Run, arrays};
use crate::kernel::{self, Packed};
use crate::{BLOCK_BYTES, BlockBytes, words};

impl ContainerView<'_> {
    /// The number of members that both have.
    #[inline]
    pub fn count_shared(self, other: ContainerView) -> u32 {
        use ContainerView::{Array, Bitset, Runs};
        match (self, other) {
            (Array(left), Array(right)) => arrays::count_shared(left, right),
            (Bitset(left), Bitset(right)) => kernel::count_and(right, left) as u32,
            (Array(members), Bitset(bits)) | (Bitset(bits), Array(members)) => {
                count_set(members, bits)
            }
            (Runs(runs), Bitset(bits)) | (Bitset(bits), Runs(runs)) => {
                let count = |run: &Run| {
                    words::count_range(bits, run.range().start.into()..run.range().end.into())
                };
                runs.iter().map(count).sum::<u64>() as u32
            }
            (Array(few), many @ Runs(runs)) | (many @ Runs(runs), Array(few))
                if 16 * few.len() <= runs.len() =>
            {
                few.iter().map(|&member| u32::from(many.contains(u16::from_le_bytes(member)))).sum()
            }
            (Array(members), Runs(runs)) | (Runs(runs), Array(members)) => {
                let mut count = 0;
                for_each_stretch(members, runs, |stretch| count += stretch.len() as u32);
                count
            }
            (Runs(left), Runs(right)) => {
                let mut count = 0u32;
                for_each_overlap(left, right, |start, end| count = count.wrapping_add(end - start));
                count
            }
        }
    }
}

/// How many of `members` are set in `bits`.
#[inline]
fn count_set(members: &[Packed], bits: &BlockBytes) -> u32 {
    let words: &[[u8; 4]; BLOCK_BYTES / 4] = bytemuck::must_cast_ref(bits);
    let has = move |member: &Packed| {
        let member = u16::from_le_bytes(*member);
        u32::from_le_bytes(words[usize::from(member / 32)]) >> (member % 32) & 1
    };
    // Plain loads are quicker here than vectors, from which `black_box` keeps the compiler.
    let ((fours, rest), mut counts) = (members.as_chunks::<4>(), [0, 0]);
    for [a, b, c, d] in fours {
        black_box(());
        counts = [counts[0] + has(a), counts[1] + has(b)];
        black_box(());
        counts = [counts[0] + has(c), counts[1] + has(d)];
    }
    for member in rest {
        black_box(());
        counts[0] += has(member);
    }
    counts[0] + counts[1]
}

/// The start of a `window` that holds the last item that `is_at_most` what is sought, or else 0. It
/// takes no branch on the items.
#[inline(always)]
pub(crate) fn last_at_most<T>(
    items: &[T],
    window: usize,
    is_at_most: impl Fn(&T) -> bool,
) -> usize {
    let (mut start, mut length) = (0, items.len());
    while length > window {
        let middle = start + length / 2;
        start = select_unpredictable(is_at_most(&items[middle]), middle, start);
        length -= length / 2;
    }
    start
}

/// The first place from `from` on whose item is not `below`: a few steps, and then doubling ones.
#[inline(always)]
pub(crate) fn skip_while<T>(items: &[T], mut from: usize, below: impl Fn(&T) -> bool) -> usize {
    const SHORT: usize = 16;
    for _ in 0..SHORT {
        if !items.get(from).is_some_and(&below) {
            return from;
        }
        from += 1;
    }
    let mut step = SHORT;
    while items.get(from + step - 1).is_some_and(&below) {
        (from, step) = (from + step, 2 * step);
    }
    from + items[from..items.len().min(from + step)].partition_point(below)
}

/// Visits the places of each stretch of `members` that lies within a run.
#[inline(always)]
pub(super) fn for_each_stretch(
    members: &[Packed],
    runs: &[Run],
    mut visit: impl FnMut(Range<usize>),
) {
    let value = |member: &Packed| u32::from(u16::from_le_bytes(*member));
    let (mut at, mut run) = (0, 0);
    while let Some(member) = members.get(at).map(value) {
        run = skip_while(runs, run, |run| run.range().end <= member);
        let Some(Range { start, end }) = runs.get(run).map(|run| run.range()) else { break };
        if member < start {
            at = skip_while(members, at + 1, |member| value(member) < start);
        } else {
            let first = at;
            at = skip_while(members, at + 1, |member| value(member) < end);
            visit(first..at);
        }
    }
}

/// Visits the start and end of each stretch that is in a run of both sides.
#[inline(always)]
pub(super) fn for_each_overlap(left: &[Run], right: &[Run], mut visit: impl FnMut(u32, u32)) {
    let (few, many) = (left.len().min(right.len()), left.len().max(right.len()));
    let is_worth_vectors = few >= 8 && many < 32 * few;
    let (mut i, mut j) =
        if is_worth_vectors { kernel::overlaps(left, right, &mut visit) } else { (0, 0) };
    while let (Some(a), Some(b)) =
        (left.get(i).map(|run| run.range()), right.get(j).map(|run| run.range()))
    {
        if a.end <= b.start {
            i = skip_while(left, i + 1, |run| run.range().end <= b.start);
        } else if b.end <= a.start {
            j = skip_while(right, j + 1, |run| run.range().end <= a.start);
        } else {
            visit(a.start.max(b.start), a.end.min(b.end));
            (i, j) = (i + usize::from(a.end <= b.end), j + usize::from(b.end <= a.end));
        }
    }
}
