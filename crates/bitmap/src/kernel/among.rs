//! Tests packed numbers against a set of them.
//!
//! A lookup takes a load for each row, and AVX-512 can spare most of those. The set is folded into a
//! *sieve* that fits the registers, and only rows that are still left after it are looked up.

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u8x64, u32x16};

use super::packed::Spreader;
use super::{READ_AHEAD, dispatch, is_avx512, prefetch};
use crate::Block;

/// Up to here a number lies within four bytes, wherever it starts.
pub const MOST_TESTED_BITS: usize = 25;
/// A set of up to so many bits is its own sieve.
pub const SIEVE_BITS: usize = 4096;
/// The rows that are tested together, in buffers that stay in the first-level cache.
const TILE: usize = 1024;
const MOST_TILE_BYTES: usize = TILE / 8 * MOST_TESTED_BITS + 64;
/// Folding a larger set would take as long as it saves.
const MOST_FOLDED_WORDS: usize = 1 << 17;

type Sieve = [u64; SIEVE_BITS / 64];

/// Whether [`keep_among`] has a sieve at the active level, and looks up only the rows that are left.
pub fn has_sieve() -> bool {
    dispatch!(simd => is_avx512(simd))
}

/// Clears each of `rows` whose number, plus `offset`, is no set bit of `set`.
///
/// # Panics
/// If `width` is over [`MOST_TESTED_BITS`], or the set has over 2^30 bits.
pub fn keep_among(bytes: &[u8], width: usize, set: &[u64], offset: i64, rows: &mut Block) {
    assert!(width <= MOST_TESTED_BITS && set.len() <= 1 << 24);
    if set.is_empty() || offset <= -(1 << width) || offset >= 64 * set.len() as i64 {
        return rows.clear();
    }
    let rows = rows.bytes_mut().as_chunks_mut().0;
    dispatch!(simd => keep_with(simd, bytes, width, set, offset as u32, rows))
}

/// The OR of each stretch of `set`, unless that would pass most rows.
#[inline(always)]
fn fold(set: &[u64]) -> Option<Sieve> {
    let mut sieve = [0; SIEVE_BITS / 64];
    for stretches in set.chunks(16 * sieve.len()) {
        for stretch in stretches.chunks(sieve.len()) {
            for (own, word) in sieve.iter_mut().zip(stretch) {
                *own |= word;
            }
        }
        let passing: u32 = sieve.iter().map(|word| word.count_ones()).sum();
        if set.len() > MOST_FOLDED_WORDS
            || set.len() > sieve.len() && passing as usize > SIEVE_BITS * 2 / 3
        {
            return None;
        }
    }
    Some(sieve)
}

/// The lanes whose `places` pass a sieve.
#[inline(always)]
fn sift<S: Simd>(simd: S, sieve: &[u8x64<S>; 8], places: u32x16<S>) -> u16 {
    // Only the low byte of each lane matters from here on.
    let at: u8x64<S> = ((places >> 3) & 127).bitcast();
    let mut quarters = [places; 4];
    for (quarter, pair) in quarters.iter_mut().zip(sieve.as_chunks::<2>().0) {
        *quarter = pair[0].concat_swizzle_dyn(pair[1], at).bitcast();
    }
    let (is_even, is_low) = ((places & 1024).simd_eq(0), (places & 2048).simd_eq(0));
    let bytes = is_low
        .select(is_even.select(quarters[0], quarters[1]), is_even.select(quarters[2], quarters[3]));
    !(bytes & (u32x16::splat(simd, 1) << (places & 7))).simd_eq(0).to_bitmask() as u16
}

#[inline(always)]
fn keep_with<S: Simd>(
    simd: S,
    bytes: &[u8],
    width: usize,
    set: &[u64],
    offset: u32,
    rows: &mut [[u8; TILE / 8]],
) {
    let spreader = Spreader::<S, 4>::new(simd, width);
    let shifts = u32x16::load_array_ref(simd, &std::array::from_fn(|at| (at * width % 8) as u32));
    let folded = if is_avx512(simd) { fold(set) } else { None };
    let mut sieve = [u8x64::splat(simd, 0); 8];
    for (vector, words) in sieve.iter_mut().zip(folded.iter().flat_map(|it| it.as_chunks::<8>().0))
    {
        *vector = u8x64::load_array_ref(simd, bytemuck::must_cast_ref(words));
    }
    let (end, is_exact) = (64 * set.len() as u32, folded.is_some() && 64 * set.len() <= SIEVE_BITS);
    // With AVX-512 the rows that are left are packed together.
    let looked_up = |left: u16| if is_avx512(simd) { left } else { u16::MAX };
    let (mut bits, mut words, mut padded) = ([[0; 16]; TILE / 16], [0; TILE + 16], Vec::new());
    for (tile, rows) in rows.iter_mut().enumerate().filter(|it| *it.1 != [0; TILE / 8]) {
        let mut own = bytes.get(tile * TILE / 8 * width..).unwrap_or_default();
        if own.len() < MOST_TILE_BYTES {
            own.clone_into(&mut padded);
            padded.resize(MOST_TILE_BYTES, 0);
            own = &padded;
        }
        let (rows, mut count) = (rows.as_chunks_mut::<2>().0, 0);
        for (at, (bits, rows)) in bits.iter_mut().zip(&mut *rows).enumerate() {
            let Some(next) = own[2 * width * at..].first_chunk() else { break };
            prefetch(next, READ_AHEAD);
            let lanes: u32x16<S> = spreader.spread(simd, next).bitcast();
            let places = ((lanes >> shifts) & ((1u32 << width) - 1)) + offset;
            let mut left = u16::from_le_bytes(*rows) & places.simd_lt(end).to_bitmask() as u16;
            if folded.is_some() {
                left &= sift(simd, &sieve, places);
            }
            *rows = left.to_le_bytes();
            if !is_exact {
                let mut own = places.min(end - 1) >> 5;
                if is_avx512(simd) {
                    own = own.compress(mask32x16::from_bitmask(simd, left.into()));
                }
                own.store_slice(&mut words[count.min(TILE)..][..16]);
                count += looked_up(left).count_ones() as usize;
                (u32x16::splat(simd, 1) << (places & 31)).store_array(bits);
            }
        }
        if count == 0 {
            continue;
        }
        look_up(bytemuck::must_cast_slice(set), &mut words[..count]);
        count = 0;
        for (rows, bits) in rows.iter_mut().zip(&bits) {
            let (left, mut own) = (
                u16::from_le_bytes(*rows),
                u32x16::from_slice(simd, &words[count.min(TILE)..][..16]),
            );
            if is_avx512(simd) {
                own = own.expand(mask32x16::from_bitmask(simd, left.into()));
            }
            count += looked_up(left).count_ones() as usize;
            let missing = (u32x16::load_array_ref(simd, bits) & own).simd_eq(0).to_bitmask() as u16;
            *rows = (left & !missing).to_le_bytes();
        }
    }
}

// Apart, so that it stays plain loads: on AMD's cores those are twice as fast as 512-bit gathers.
#[inline(never)]
fn look_up(set: &[u32], places: &mut [u32]) {
    let (eights, rest) = places.as_chunks_mut::<8>();
    for places in eights {
        for place in places {
            *place = set[*place as usize];
        }
    }
    rest.iter_mut().for_each(|place| *place = set[*place as usize]);
}
