//! Turns eight bit slices into one byte per row, and back.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u64x4};

use super::{READ_AHEAD, dispatch, prefetch};
use crate::{BLOCK_BITS, BLOCK_BYTES, Block, BlockBytes};

/// One byte per row of a block, in the order that [`plane_index`] gives.
pub(crate) type Plane = [u8; BLOCK_BITS];

/// Eight half stripes fit the registers of every level; eight whole ones would not.
type HalfStripe = [u8; 32];
const HALF_STRIPES: usize = BLOCK_BYTES / 32;

/// Where a row's byte is in a [`Plane`]. Putting the bytes in row order would double the work of
/// the transposition, and readers index by row anyway.
#[inline(always)]
pub(crate) fn plane_index(row: u16) -> usize {
    usize::from(row & 0xff00 | u16::from((row as u8).rotate_right(3)))
}

/// Makes bit `i` of each row's byte that row's bit in `slices[i]`.
pub(crate) fn join_slices(slices: [&BlockBytes; 8], plane: &mut Plane) {
    dispatch!(simd => join_with(simd, slices, plane));
}

/// The inverse of [`join_slices`].
pub(crate) fn split_plane(plane: &Plane, slices: &mut [Block; 8]) {
    dispatch!(simd => split_with(simd, plane, slices));
}

#[inline(always)]
fn join_with<S: Simd>(simd: S, slices: [&BlockBytes; 8], plane: &mut Plane) {
    let plane: &mut [[HalfStripe; 8]; HALF_STRIPES] = bytemuck::must_cast_mut(plane);
    for (at, output) in plane.iter_mut().enumerate() {
        let mut vectors = [u64x4::splat(simd, 0); 8];
        for (vector, slice) in vectors.iter_mut().zip(slices) {
            prefetch(slice, 32 * at + READ_AHEAD / 4);
            *vector = u8x32::load_array_ref(simd, &slice.as_chunks().0[at]).bitcast();
        }
        transpose(&mut vectors);
        for (vector, output) in vectors.iter().zip(output) {
            vector.to_bytes().store_array(output);
        }
    }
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
