//! From set bits to their positions.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64, u16x8, u16x32};

use super::{count, dispatch, is_avx512, load};
use crate::BlockBytes;

/// An integer that positions are written as.
pub trait Member: Copy + Ord + Default + Into<u64> + std::fmt::Debug + 'static {
    /// The highest one.
    const MAX: Self;
    /// The low bits of `number`.
    fn truncated(number: u64) -> Self;
    /// The sum, wrapping round.
    fn plus(self, offset: u16) -> Self;
}

macro_rules! member {
    ($($integer:ty),*) => {$(
        impl Member for $integer {
            const MAX: Self = <$integer>::MAX;

            #[inline(always)]
            fn truncated(number: u64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn plus(self, offset: u16) -> Self {
                self.wrapping_add(offset.into())
            }
        }
    )*};
}
member!(u16, u32, u64);

/// Members written per step whether or not the word has that many: a branch per member would be
/// mispredicted about once a word, which costs more than the wasted stores.
const STEP: usize = 4;
/// The room that one word may write in.
const WORD_ROOM: usize = 64 + 8;

/// Up to here, most words of a block are empty, and are best passed over.
const FEW_MEMBERS: usize = 200;

/// The positions of the set bits of each byte.
static POSITIONS: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0usize);
    while byte < 256 {
        let (mut rest, mut at) = (byte, 0);
        while rest != 0 {
            table[byte][at] = rest.trailing_zeros() as u16;
            (rest, at) = (rest & (rest - 1), at + 1);
        }
        byte += 1;
    }
    table
};

/// Replaces the contents of `members` with the positions of the set bits, ascending.
pub fn members(bits: &BlockBytes, members: &mut Vec<u16>) {
    let count = count(bits) as usize;
    members.resize(count + WORD_ROOM, 0);
    if count <= FEW_MEMBERS {
        write_members(bits, 0, 0, members);
    } else {
        dispatch!(simd => match is_avx512(simd) {
            true => pack_block(simd, bits, members),
            false => write_block(simd, bits, members),
        });
    }
    members.truncate(count);
}

/// Takes each word as a mask that picks among the positions 0 to 63.
#[inline(always)]
fn pack_block<S: Simd>(simd: S, bits: &BlockBytes, members: &mut [u16]) {
    let positions = u8x64::load_array_ref(simd, &std::array::from_fn(|at| at as u8));
    let (mut first, mut written) = (u16x32::splat(simd, 0), 0);
    for &word in bits.as_chunks().0 {
        let word = u64::from_le_bytes(word);
        let (low, high) = positions.compress(mask8x64::from_bitmask(simd, word)).widen();
        let room = members[written..written + 64].as_chunks_mut().0;
        (low + first).store_array(&mut room[0]);
        if word.count_ones() > 32 {
            (high + first).store_array(&mut room[1]);
        }
        written += word.count_ones() as usize;
        first += 64;
    }
}

/// Lists the bytes that have a member, and then their members. No branch depends on the bits.
#[inline(always)]
fn write_block<S: Simd>(simd: S, bits: &BlockBytes, members: &mut [u16]) {
    const PART: usize = 2048;
    let (mut occupied, mut written) = ([0; PART + 8], 0);
    let mut first_byte = u16x8::splat(simd, 0);
    for part in bits.as_chunks::<PART>().0 {
        let mut length = 0;
        for stripe in part.as_chunks().0 {
            let mask = !u8x64::load_array_ref(simd, stripe).simd_eq(0).to_bitmask();
            for byte in mask.to_le_bytes() {
                append(simd, &mut occupied, &mut length, first_byte, byte);
                first_byte += 8;
            }
        }
        for &at in &occupied[..length] {
            let byte = bits[usize::from(at) % bits.len()];
            append(simd, members, &mut written, u16x8::splat(simd, at) << 3, byte);
        }
    }
}

#[inline(always)]
fn append<S: Simd>(simd: S, list: &mut [u16], length: &mut usize, first: u16x8<S>, byte: u8) {
    if let Some(room) = list.get_mut(*length..*length + 8).and_then(|it| it.first_chunk_mut()) {
        (u16x8::load_array_ref(simd, &POSITIONS[usize::from(byte)]) + first).store_array(room);
    }
    *length += byte.count_ones() as usize;
}

/// Writes `base` plus each set bit's position, from position `from` on and for as long as there is
/// room, and returns how many it wrote. The rest of `output` is scribbled on. `bits` is whole words.
pub(crate) fn write_members<T: Member>(
    bits: &[u8],
    from: u64,
    base: u64,
    output: &mut [T],
) -> usize {
    dispatch!(simd => write_with(simd, bits, from, base, output))
}

#[inline(always)]
fn write_with<S: Simd, T: Member>(
    simd: S,
    bits: &[u8],
    from: u64,
    base: u64,
    output: &mut [T],
) -> usize {
    let (mut written, mut start, mut wanted) = (0, from / 64 * 64, u64::MAX << (from % 64));
    let rest =
        usize::try_from(start / 8).ok().and_then(|skip| bits.get(skip..)).unwrap_or_default();
    for group in rest.chunks(512) {
        let (stripes, tail) = group.as_chunks();
        let mut occupied = ((1u64 << (tail.len() / 8)) - 1).wrapping_shl(8 * stripes.len() as u32);
        for (at, stripe) in stripes.iter().enumerate() {
            occupied |= (!load(simd, stripe).simd_eq(0).to_bitmask() & 0xff) << (8 * at);
        }
        // When no word is empty, most have more members than a step writes.
        let (is_dense, words) = (occupied == u64::MAX, group.as_chunks().0);
        while occupied != 0 {
            let at = occupied.trailing_zeros() as usize;
            occupied &= occupied - 1;
            let mut word = u64::from_le_bytes(words[at]) & if at == 0 { wanted } else { u64::MAX };
            let first = T::truncated(base.wrapping_add(start + 64 * at as u64));
            if let Some(room) = output[written..].first_chunk_mut() {
                written += word.count_ones() as usize;
                if is_dense {
                    write_by_bytes(word, first, room)
                } else {
                    write_by_steps(word, first, room)
                }
                continue;
            }
            while word != 0 {
                let Some(slot) = output.get_mut(written) else { return written };
                *slot = first.plus(word.trailing_zeros() as u16);
                (word, written) = (word & (word - 1), written + 1);
            }
        }
        (start, wanted) = (start + 4096, u64::MAX);
    }
    written
}

#[inline(always)]
fn write_by_steps<T: Member>(mut word: u64, first: T, room: &mut [T; WORD_ROOM]) {
    for step in room.as_chunks_mut::<STEP>().0 {
        for slot in step {
            *slot = first.plus(word.trailing_zeros() as u16);
            word &= word.wrapping_sub(1);
        }
        if word == 0 {
            break;
        }
    }
}

#[inline(always)]
fn write_by_bytes<T: Member>(word: u64, first: T, room: &mut [T; WORD_ROOM]) {
    let mut written = 0;
    for (at, byte) in (0..).step_by(8).zip(word.to_le_bytes()) {
        let (first, positions) = (first.plus(at), &POSITIONS[usize::from(byte)]);
        for (slot, &position) in room[written % 64..][..8].iter_mut().zip(positions) {
            *slot = first.plus(position);
        }
        written += byte.count_ones() as usize;
    }
}
