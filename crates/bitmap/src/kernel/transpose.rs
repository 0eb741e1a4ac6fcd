//! Turns eight bit slices into one byte per row, and back.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u64x4};

use super::{as_run, dispatch, prefetch};
use crate::{BLOCK_BITS, BLOCK_BYTES, Block, BlockBytes};

/// One byte per row of a block, in the order that [`plane_index`] gives.
pub(crate) type Plane = [u8; BLOCK_BITS];

/// Eight half stripes fit the registers of every level; eight whole ones would not.
type HalfStripe = [u8; 32];
const HALF_STRIPES: usize = BLOCK_BYTES / 32;

/// Where a row's byte is in a [`Plane`]: where the transposition wants it.
#[inline(always)]
pub(crate) fn plane_index(row: u16) -> usize {
    usize::from(row & 0xff00 | u16::from((row as u8).rotate_right(3)))
}

/// Up to this many rows, testing each row's bits beats transposing whole slices.
const FEW_ROWS: usize = 256;
/// So many rows are transposed at a time, into a buffer that stays in the first-level cache.
const TILE_ROWS: usize = 4096;

/// ORs into each of `numbers` its row's bits in `slices`, the first of them at bit `shift`.
/// `rows` ascend.
pub(crate) fn add_bytes(slices: [&BlockBytes; 8], rows: &[u16], shift: u32, numbers: &mut [u64]) {
    dispatch!(simd => add_with(simd, slices, rows, shift, numbers));
}

/// Makes each row's bit in `slices[i]` bit `i` of its byte.
pub(crate) fn split_plane(plane: &Plane, slices: &mut [Block; 8]) {
    dispatch!(simd => split_with(simd, plane, slices));
}

#[inline(always)]
fn add_with<S: Simd>(
    simd: S,
    slices: [&BlockBytes; 8],
    mut rows: &[u16],
    shift: u32,
    mut numbers: &mut [u64],
) {
    if rows.len() <= FEW_ROWS {
        for (number, &row) in numbers.iter_mut().zip(rows) {
            let bytes = u64::from_le_bytes(slices.map(|slice| slice[usize::from(row / 8)]));
            // The product has the low bit of each byte in its top byte.
            let low_bits = bytes >> (row % 8) & 0x0101_0101_0101_0101;
            *number |= low_bits.wrapping_mul(0x0102_0408_1020_4080) >> 56 << shift;
        }
        return;
    }
    let mut tile = [[[0; 32]; 8]; TILE_ROWS / 256];
    while let Some(&first) = rows.first() {
        let number = usize::from(first) / TILE_ROWS;
        for (at, output) in (number * TILE_ROWS / 256..).zip(&mut tile) {
            let mut vectors = [u64x4::splat(simd, 0); 8];
            for (vector, slice) in vectors.iter_mut().zip(slices) {
                prefetch(slice, 32 * at + TILE_ROWS / 8);
                *vector = u8x32::load_array_ref(simd, &slice.as_chunks().0[at]).bitcast();
            }
            transpose(&mut vectors);
            for (vector, output) in in_row_order(simd, &vectors).iter().zip(output) {
                vector.store_array(output);
            }
        }
        let count = rows.partition_point(|&row| usize::from(row) / TILE_ROWS <= number).max(1);
        let (own, bytes): (_, &[u8; TILE_ROWS]) = (&rows[..count], bytemuck::must_cast_ref(&tile));
        if let Some(run) = as_run(own) {
            for (number, &byte) in numbers.iter_mut().zip(&bytes[run.start % TILE_ROWS..][..count])
            {
                *number |= u64::from(byte) << shift;
            }
        } else {
            for (number, &row) in numbers.iter_mut().zip(own) {
                *number |= u64::from(bytes[usize::from(row) % TILE_ROWS]) << shift;
            }
        }
        (rows, numbers) = (&rows[count..], &mut numbers[count..]);
    }
}

/// Byte `i` of vector `j` becomes byte `8 * i + j` of them all.
#[inline(always)]
fn in_row_order<S: Simd>(simd: S, vectors: &[u64x4<S>; 8]) -> [u8x32<S>; 8] {
    let mut bytes = [u8x32::splat(simd, 0); 8];
    for (bytes, vector) in bytes.iter_mut().zip(vectors) {
        *bytes = vector.to_bytes();
    }
    for _ in 0..3 {
        let before = bytes;
        for at in 0..4 {
            (bytes[2 * at], bytes[2 * at + 1]) = before[at].interleave(before[at + 4]);
        }
    }
    bytes
}

#[inline(always)]
fn split_with<S: Simd>(simd: S, plane: &Plane, slices: &mut [Block; 8]) {
    let plane: &[[HalfStripe; 8]; HALF_STRIPES] = bytemuck::must_cast_ref(plane);
    for (at, input) in plane.iter().enumerate() {
        let mut vectors = [u64x4::splat(simd, 0); 8];
        for (vector, input) in vectors.iter_mut().zip(input) {
            *vector = u8x32::load_array_ref(simd, input).bitcast();
        }
        transpose(&mut vectors);
        for (vector, slice) in vectors.iter().zip(&mut *slices) {
            vector.to_bytes().store_array(&mut slice.bytes_mut().as_chunks_mut().0[at]);
        }
    }
}

/// Within each byte position, swaps bit `j` of vector `i` with bit `i` of vector `j`.
#[inline(always)]
fn transpose<S: Simd>(vectors: &mut [u64x4<S>; 8]) {
    swap_corners(vectors, [0, 1, 2, 3], 4, 0x0f0f_0f0f_0f0f_0f0f);
    swap_corners(vectors, [0, 1, 4, 5], 2, 0x3333_3333_3333_3333);
    swap_corners(vectors, [0, 2, 4, 6], 1, 0x5555_5555_5555_5555);
}

#[inline(always)]
fn swap_corners<S: Simd>(vectors: &mut [u64x4<S>; 8], upper: [usize; 4], size: u32, low: u64) {
    for upper in upper {
        let lower = upper + size as usize;
        let differ = ((vectors[upper] >> size) ^ vectors[lower]) & low;
        vectors[lower] ^= differ;
        vectors[upper] ^= differ << size;
    }
}
