//! Set operations on ascending arrays of 16-bit members, without a branch that depends on them.

use std::hint::{black_box, select_unpredictable};

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x8, u16x16, u32x8};

use super::dispatch;

/// A member as stored: little-endian, at any alignment.
pub(crate) type Packed = [u8; 2];

/// The most members that go into a buffer.
pub(crate) const MOST_MEMBERS: usize = 4096;
/// With room for whole vectors beyond the end.
pub(crate) type Buffer = [u16; MOST_MEMBERS + 32];

/// For each set of eight lanes, the shuffle that moves them to the front.
static PACK: [[u8; 16]; 256] = {
    let (mut table, mut lanes) = ([[0; 16]; 256], 0usize);
    while lanes < 256 {
        let (mut rest, mut at) = (lanes, 0);
        while rest != 0 {
            table[lanes][at] = 2 * rest.trailing_zeros() as u8;
            table[lanes][at + 1] = table[lanes][at] + 1;
            (rest, at) = (rest & (rest - 1), at + 2);
        }
        lanes += 1;
    }
    table
};

/// Appends the chosen `lanes` of `members`.
#[inline(always)]
fn append_16<S: Simd>(
    simd: S,
    members: u16x16<S>,
    lanes: u16,
    output: &mut Buffer,
    written: &mut usize,
) {
    let ([low_lanes, high_lanes], (low, high)) = (lanes.to_le_bytes(), simd.split_u16x16(members));
    let pack = |lanes: u8| u8x16::load_array_ref(simd, &PACK[usize::from(lanes)]);
    let (low, high) = (
        low.swizzle_dyn_within_blocks(pack(low_lanes)),
        high.swizzle_dyn_within_blocks(pack(high_lanes)),
    );
    let room = &mut output[(*written).min(MOST_MEMBERS)..][..16];
    low.store_slice(&mut room[..8]);
    high.store_slice(&mut room[low_lanes.count_ones() as usize..][..8]);
    *written += lanes.count_ones() as usize;
}

/// What [`filter`] does with the members of its left side.
pub(crate) const KEEP_SHARED: u8 = 0;
pub(crate) const KEEP_UNSHARED: u8 = 1;
pub(crate) const COUNT_SHARED: u8 = 2;

/// Returns the number kept or counted. Neither side is empty, and `left` fits a buffer.
pub(crate) fn filter<const MODE: u8>(
    left: &[Packed],
    right: &[Packed],
    output: &mut Buffer,
) -> usize {
    dispatch!(simd => filter_with::<_, MODE>(simd, left, right, output))
}

/// Fills a short side up to a vector by repeating its first member; also returns how often.
#[inline(always)]
fn at_least_16<'a>(members: &'a [Packed], spare: &'a mut [Packed; 16]) -> (&'a [Packed], usize) {
    if members.len() >= 16 {
        return (members, 0);
    }
    let padding = 16 - members.len();
    *spare = [members[0]; 16];
    spare[padding..].copy_from_slice(members);
    (spare, padding)
}

/// Compares 16 members of each side all against all, and moves on where the last is lower.
#[inline(always)]
fn filter_with<S: Simd, const MODE: u8>(
    simd: S,
    left: &[Packed],
    right: &[Packed],
    output: &mut Buffer,
) -> usize {
    let (mut left_spare, mut right_spare) = ([[0; 2]; 16], [[0; 2]; 16]);
    let ((left, mut i), (right, _)) =
        (at_least_16(left, &mut left_spare), at_least_16(right, &mut right_spare));
    let (first, mut j, mut written, mut matched) = (i, 0, 0, 0u32);
    // A last, partial vector overlaps the one before it.
    let vector_at = |i: usize| {
        let from = i.min(left.len() - 16);
        (&left[from..][..16], 0xffff << (i - from) & 0xffff)
    };
    // Writing is left to a second pass: a store whose place depends on the comparison would hold
    // up the next loads on CPUs that do not speculate past it.
    let mut shared = [0u16; MOST_MEMBERS / 16];
    let mut note = |i: usize, found: u32, is_last_of_left: bool| {
        if MODE == COUNT_SHARED {
            written += (found & !matched).count_ones() as usize;
        } else {
            shared[i / 16 % shared.len()] = (matched | found) as u16;
        }
        matched = select_unpredictable(is_last_of_left, 0, matched | found);
    };
    // Each step waits for the last members alone. `black_box` has them loaded by themselves, which
    // takes a third of the time of picking them from the vectors.
    let (lasts, other_lasts) = black_box((&left[15..], &right[15..]));
    let (lasts, other_lasts) = (&lasts[..left.len() - 15], &other_lasts[..right.len() - 15]);
    while let (Some(&last), Some(&other_last)) = (lasts.get(i), other_lasts.get(j)) {
        let (last, other_last) = (u16::from_le_bytes(last), u16::from_le_bytes(other_last));
        note(i, lanes_among(simd, &left[i..i + 16], &right[j..j + 16]), last <= other_last);
        i = select_unpredictable(last <= other_last, i + 16, i);
        j = select_unpredictable(other_last <= last, j + 16, j);
    }
    while i < left.len() && j < right.len() {
        let ((own, lanes), others) = (vector_at(i), &right[j.min(right.len() - 16)..][..16]);
        let (last, other_last) = (u16::from_le_bytes(own[15]), u16::from_le_bytes(others[15]));
        note(i, lanes_among(simd, own, others) & lanes, last <= other_last);
        i += 16 * usize::from(last <= other_last);
        j += 16 * usize::from(other_last <= last);
    }
    for (i, shared) in (first..left.len()).step_by(16).zip(shared).filter(|_| MODE != COUNT_SHARED)
    {
        let (own, lanes) = vector_at(i);
        let kept = if MODE == KEEP_SHARED { shared } else { lanes as u16 & !shared };
        append_16(
            simd,
            u8x32::from_slice(simd, own.as_flattened()).bitcast(),
            kept,
            output,
            &mut written,
        );
    }
    written
}

/// The lanes of 16 `members` that equal any of 16 `others`.
#[inline(always)]
fn lanes_among<S: Simd>(simd: S, members: &[Packed], others: &[Packed]) -> u32 {
    // Broadcasting 32 bits is a plain load, so `others` come in pairs and meet both orders.
    let swap = |lanes: u16x16<S>| -> u16x16<S> {
        let pairs: u32x8<S> = lanes.bitcast();
        (pairs << 16 | pairs >> 16).bitcast()
    };
    let members: u16x16<S> = u8x32::from_slice(simd, members.as_flattened()).bitcast();
    // The least XOR of each lane, which is 0 where it has met its equal.
    let (swapped, most) = (swap(members), u16x16::splat(simd, u16::MAX));
    let (mut straight, mut crossed) = (most, most);
    for &pair in &others.as_flattened().as_chunks().0[..8] {
        let pair: u16x16<S> = u32x8::splat(simd, u32::from_le_bytes(pair)).bitcast();
        straight = straight.min(members ^ pair);
        crossed = crossed.min(swapped ^ pair);
    }
    straight.min(swap(crossed)).simd_eq(0).to_bitmask() as u32
}

/// Writes the union or, unless `KEEP_BOTH`, the symmetric difference, and returns its size.
/// Neither side is empty, and together they fit a buffer.
pub(crate) fn merge<const KEEP_BOTH: bool>(
    left: &[Packed],
    right: &[Packed],
    spare: &mut Buffer,
    output: &mut Buffer,
) -> usize {
    dispatch!(simd => {
        merge_with(simd, left, right, spare);
        drop_repeats::<_, KEEP_BOTH>(simd, spare, left.len() + right.len(), output)
    })
}

/// The first eight members; past the end, the highest value.
#[inline(always)]
fn take_8<S: Simd>(simd: S, members: &mut &[Packed]) -> u16x8<S> {
    let mut padded = [[0xff; 2]; 8];
    let taken = members.split_off(..8).unwrap_or_else(|| {
        padded[..members.len()].copy_from_slice(std::mem::take(members));
        &padded
    });
    u8x16::from_slice(simd, taken.as_flattened()).bitcast()
}

/// Merges, repeats and all, into `output` from its second place on.
#[inline(always)]
fn merge_with<'a, S: Simd>(
    simd: S,
    mut left: &'a [Packed],
    mut right: &'a [Packed],
    output: &mut Buffer,
) {
    let places = (left.len() + right.len()).div_ceil(8);
    let mut output = output[1..].as_chunks_mut::<8>().0[..places].iter_mut();
    let (mut carried, mut next) = (take_8(simd, &mut left), take_8(simd, &mut right));
    for place in &mut output {
        // A bitonic merge: four rounds of compare and interleave sort the 16.
        let (mut low, mut high) = (next.reverse(), carried);
        for _ in 0..4 {
            (low, high) = low.min(high).interleave(low.max(high));
        }
        low.store_array(place);
        carried = high;
        next = if let (Some(own), Some(other)) = (left.first_chunk::<8>(), right.first_chunk::<8>())
        {
            let takes_left = u16::from_le_bytes(own[0]) <= u16::from_le_bytes(other[0]);
            let step = 8 * usize::from(takes_left);
            (left, right) = (&left[step..], &right[8 - step..]);
            u8x16::from_slice(simd, select_unpredictable(takes_left, own, other).as_flattened())
                .bitcast()
        } else {
            let head = |side: &[Packed]| {
                side.first().map_or(u32::MAX, |&it| u16::from_le_bytes(it).into())
            };
            take_8(simd, if head(left) <= head(right) { &mut left } else { &mut right })
        };
    }
}

#[inline(always)]
fn drop_repeats<S: Simd, const KEEP_BOTH: bool>(
    simd: S,
    merged: &mut Buffer,
    length: usize,
    output: &mut Buffer,
) -> usize {
    (merged[0], merged[length + 1]) = (!merged[1], !merged[length]);
    let mut written = 0;
    for at in (0..length).step_by(16) {
        let window = &merged[at..at + 18];
        let members = u16x16::from_slice(simd, &window[1..17]);
        let mut repeats = members.simd_eq(u16x16::from_slice(simd, &window[..16]));
        if !KEEP_BOTH {
            repeats |= members.simd_eq(u16x16::from_slice(simd, &window[2..]));
        }
        let lanes = !repeats.to_bitmask() & ((1 << (length - at).min(16)) - 1);
        append_16(simd, members, lanes as u16, output, &mut written);
    }
    written
}

/// Whether each member's `value` is above that of the one before.
#[inline]
pub(crate) fn is_ascending<T: Copy, V: Ord>(members: &[T], value: impl Fn(T) -> V) -> bool {
    dispatch!(_simd => {
        let pairs = members.iter().zip(members.get(1..).unwrap_or_default());
        pairs.fold(true, |so_far, (&a, &b)| so_far & (value(a) < value(b)))
    })
}
