//! Operations whose result is, or is part of, an array.

use std::cell::RefCell;

use super::view::write_run;
use super::{Members, Run, last_at_most};
use crate::kernel::{self, Buffer, COUNT_SHARED, KEEP_SHARED, KEEP_UNSHARED, MOST_MEMBERS, Packed};
use crate::{Block, BlockBytes};

/// When one side is this many times longer, searching it beats reading it.
const SKEW: usize = 32;
/// Up to this many members, searching for each beats setting up vectors.
const FEW: usize = 3;

/// Results are made in these and then copied, so that each is allocated once and exactly.
fn with_buffers<T>(work: impl FnOnce(&mut [Buffer; 2]) -> T) -> T {
    thread_local! {
        static BUFFERS: RefCell<[Buffer; 2]> = const { RefCell::new([[0; _]; 2]) };
    }
    BUFFERS.with_borrow_mut(work)
}

/// The first members of the buffer, as many as `fill` says.
#[inline]
fn collect(fill: impl FnOnce(&mut Buffer) -> usize) -> Members {
    with_buffers(|[buffer, _]| {
        let length = fill(buffer).min(MOST_MEMBERS);
        take(buffer, length)
    })
}

#[inline]
fn take(buffer: &Buffer, length: usize) -> Members {
    match buffer.first_chunk() {
        Some(&inline) if length <= Members::new().inline_size() => {
            Members::from_buf_and_len(inline, length)
        }
        _ => Members::from_vec(buffer[..length].to_vec()),
    }
}

#[inline]
pub fn copy(members: &[Packed]) -> Members {
    match bytemuck::try_cast_slice(members) {
        Ok(aligned) => Members::from_slice(aligned),
        Err(_) if members.len() <= Members::new().inline_size() => {
            members.iter().copied().map(u16::from_le_bytes).collect()
        }
        Err(_) => Members::from_vec(members.iter().copied().map(u16::from_le_bytes).collect()),
    }
}

#[inline]
pub fn contains(members: &[Packed], member: u16) -> bool {
    // Halves down to a window that one vector compare settles.
    const WINDOW: usize = 16;
    let Some(last_window) = members.len().checked_sub(WINDOW) else {
        let at = last_at_most(members, 1, |&it| u16::from_le_bytes(it) <= member);
        return members.get(at) == Some(&member.to_le_bytes());
    };
    let start = last_at_most(members, WINDOW, |&it| u16::from_le_bytes(it) <= member);
    let window = &members[start.min(last_window)..][..WINDOW];
    window.iter().fold(false, |found, &it| found | (u16::from_le_bytes(it) == member))
}

pub fn members_of(block: &Block, count: u32) -> Members {
    if count == 0 {
        Members::new()
    } else {
        collect(|buffer| kernel::write_members(block.bytes(), 0, 0, buffer))
    }
}

pub fn members_of_runs(runs: &[Run]) -> Members {
    collect(|buffer| {
        runs.iter().fold(0, |written, run| {
            written + write_run(run.first, run.range().len(), &mut buffer[written..])
        })
    })
}

/// The members for which `test` holds, without a branch on it.
#[inline]
fn keep_where(members: &[Packed], test: impl Fn(u16) -> bool) -> Members {
    collect(|buffer| {
        members.iter().fold(0, |written, &member| {
            let member = u16::from_le_bytes(member);
            buffer[written % MOST_MEMBERS] = member;
            written + usize::from(test(member))
        })
    })
}

#[inline]
fn is_far_shorter(short: &[Packed], long: &[Packed]) -> bool {
    short.len() <= FEW || short.len() * SKEW < long.len()
}

/// Whether either is empty, or all of one is below all of the other.
#[inline]
fn are_apart(left: &[Packed], right: &[Packed]) -> bool {
    let ends = |side: &[Packed]| {
        Some((u16::from_le_bytes(*side.first()?), u16::from_le_bytes(*side.last()?)))
    };
    ends(left).zip(ends(right)).is_none_or(|(left, right)| left.1 < right.0 || right.1 < left.0)
}

#[inline]
fn shorter_first<'a>(left: &'a [Packed], right: &'a [Packed]) -> (&'a [Packed], &'a [Packed]) {
    if left.len() <= right.len() { (left, right) } else { (right, left) }
}

pub fn count_shared(left: &[Packed], right: &[Packed]) -> u32 {
    let (short, long) = shorter_first(left, right);
    if are_apart(short, long) {
        0
    } else if is_far_shorter(short, long) {
        short.iter().map(|&member| u32::from(contains(long, u16::from_le_bytes(member)))).sum()
    } else {
        with_buffers(|[unused, _]| kernel::filter::<COUNT_SHARED>(short, long, unused)) as u32
    }
}

pub fn intersection(left: &[Packed], right: &[Packed]) -> Members {
    let (short, long) = shorter_first(left, right);
    if are_apart(short, long) {
        Members::new()
    } else if is_far_shorter(short, long) {
        keep_where(short, |member| contains(long, member))
    } else {
        collect(|buffer| kernel::filter::<KEEP_SHARED>(short, long, buffer))
    }
}

pub fn difference(left: &[Packed], right: &[Packed]) -> Members {
    if are_apart(left, right) {
        copy(left)
    } else if is_far_shorter(left, right) {
        keep_where(left, |member| !contains(right, member))
    } else if right.len() * SKEW < left.len() {
        collect(|buffer| splice(left, right, false, false, buffer))
    } else {
        collect(|buffer| kernel::filter::<KEEP_UNSHARED>(left, right, buffer))
    }
}

/// The union or, unless `KEEP_BOTH`, the symmetric difference of sides that together fit an array.
pub fn merge<const KEEP_BOTH: bool>(left: &[Packed], right: &[Packed]) -> Members {
    let (short, long) = shorter_first(left, right);
    if are_apart(short, long) {
        let is_lower = |side: &[Packed]| side.first().copied().map(u16::from_le_bytes);
        let (low, high) =
            if is_lower(short) < is_lower(long) { (short, long) } else { (long, short) };
        collect(|buffer| {
            let written = append(low, buffer, 0);
            append(high, buffer, written)
        })
    } else if is_far_shorter(short, long) {
        collect(|buffer| splice(long, short, true, KEEP_BOTH, buffer))
    } else {
        with_buffers(|[buffer, spare]| {
            let length = kernel::merge::<KEEP_BOTH>(short, long, spare, buffer);
            take(buffer, length)
        })
    }
}

/// Returns the new length.
#[inline]
fn append(members: &[Packed], buffer: &mut Buffer, written: usize) -> usize {
    let end = written + members.len();
    bytemuck::must_cast_slice_mut(&mut buffer[written..end]).copy_from_slice(members);
    end
}

/// Copies `long` in stretches, keeping those of `short` that are new or shared as told.
fn splice(
    mut long: &[Packed],
    short: &[Packed],
    keep_new: bool,
    keep_shared: bool,
    buffer: &mut Buffer,
) -> usize {
    let mut written = 0;
    for &packed in short {
        let (member, below);
        member = u16::from_le_bytes(packed);
        (below, long) = long.split_at(long.partition_point(|&it| u16::from_le_bytes(it) < member));
        written = append(below, buffer, written);
        let is_shared = long.first() == Some(&packed);
        long = &long[usize::from(is_shared)..];
        buffer[written] = member;
        written += usize::from(if is_shared { keep_shared } else { keep_new });
    }
    append(long, buffer, written)
}

/// The members whose bits are set or, unless `inside`, clear.
pub fn filter_by_bits(members: &[Packed], bits: &BlockBytes, inside: bool) -> Members {
    keep_where(members, |member| (bits[usize::from(member / 8)] >> (member % 8) & 1 != 0) == inside)
}

/// The members that are in the runs or, unless `inside`, outside them.
pub fn filter_by_runs(members: &[Packed], runs: &[Run], inside: bool) -> Members {
    collect(|buffer| {
        let (mut written, mut done) = (0, 0);
        super::overlap::for_each_stretch(members, runs, |stretch| {
            written = append(
                &members[if inside { stretch.clone() } else { done..stretch.start }],
                buffer,
                written,
            );
            done = stretch.end;
        });
        if inside { written } else { append(&members[done..], buffer, written) }
    })
}
