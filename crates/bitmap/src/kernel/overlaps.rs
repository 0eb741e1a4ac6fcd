//! Where two ascending lists of runs overlap, found eight against eight.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u8x32, u32x8};

use super::dispatch;
use crate::Run;

/// Visits the start and end of each overlap until a side has under eight runs left, and returns the
/// places where the search must go on.
#[inline]
pub(crate) fn overlaps(left: &[Run], right: &[Run], visit: impl FnMut(u32, u32)) -> (usize, usize) {
    dispatch!(simd => overlaps_with(simd, left, right, visit))
}

#[inline(always)]
fn overlaps_with<S: Simd>(
    simd: S,
    left: &[Run],
    right: &[Run],
    mut visit: impl FnMut(u32, u32),
) -> (usize, usize) {
    let (mut i, mut j) = (0, 0);
    while let (Some(own), Some(others)) = (left[i..].first_chunk(), right[j..].first_chunk()) {
        let ((firsts, lasts), (other_firsts, other_lasts)) = (ends(simd, own), ends(simd, others));
        let (mut own_firsts, mut own_lasts, mut apart) = ([0; 8], [0; 8], 0);
        firsts.store_array(&mut own_firsts);
        lasts.store_array(&mut own_lasts);
        for at in 0..8 {
            let lanes = other_firsts.simd_gt(i32x8::splat(simd, own_lasts[at]))
                | i32x8::splat(simd, own_firsts[at]).simd_gt(other_lasts);
            apart |= lanes.to_bitmask() << (8 * at);
        }
        let mut pairs: u64 = !apart;
        while pairs != 0 {
            let pair = pairs.trailing_zeros() as usize;
            let (a, b) = (own[pair / 8].range(), others[pair % 8].range());
            visit(a.start.max(b.start), a.end.min(b.end));
            pairs &= pairs - 1;
        }
        let (end, other_end) = (own[7].range().end, others[7].range().end);
        (i, j) = (i + 8 * usize::from(end <= other_end), j + 8 * usize::from(other_end <= end));
    }
    (i, j)
}

/// The first and the last member of each run.
#[inline(always)]
fn ends<S: Simd>(simd: S, runs: &[Run; 8]) -> (i32x8<S>, i32x8<S>) {
    let runs: u32x8<S> = u8x32::from_slice(simd, bytemuck::must_cast_slice(&runs[..])).bitcast();
    let firsts = runs & u32x8::splat(simd, 0xffff);
    (firsts.bitcast(), (firsts + (runs >> 16)).bitcast())
}
