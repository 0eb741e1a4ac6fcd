//! Tests packed numbers against a set of them.
//!
//! A lookup takes a load for each row, and AVX-512 can spare most of those. The set is folded into a
//! *sieve* that fits the registers, and only rows that are still left after it are looked up.

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u8x64, u32x16};

use super::packed::{MOST_TESTED_BITS, TILE, Tiles};
use super::{dispatch, is_avx512};
use crate::Block;

/// A set of up to so many bits is its own sieve.
pub const SIEVE_BITS: usize = 4096;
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
fn sift<S: Simd>(simd: S, sieve: &[u8x64<S>; 8], places: u32x16<S>) -> u64 {
    // Only the low byte of each lane matters from here on.
    let at: u8x64<S> = ((places >> 3) & 127).bitcast();
    let first: u32x16<S> = sieve[0].concat_swizzle_dyn(sieve[1], at).bitcast();
    let second: u32x16<S> = sieve[2].concat_swizzle_dyn(sieve[3], at).bitcast();
    let third: u32x16<S> = sieve[4].concat_swizzle_dyn(sieve[5], at).bitcast();
    let fourth: u32x16<S> = sieve[6].concat_swizzle_dyn(sieve[7], at).bitcast();
    let (is_even, is_low) = ((places & 1024).simd_eq(0), (places & 2048).simd_eq(0));
    let bytes = is_low.select(is_even.select(first, second), is_even.select(third, fourth));
    (bytes & (u32x16::splat(simd, 1) << (places & 7))).simd_ne(0).to_bitmask()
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
    let tiles = Tiles::new(simd, bytes, width);
    let (folded, end) = (if is_avx512(simd) { fold(set) } else { None }, 64 * set.len() as u32);
    let (mut places, mut words, mut padded) = ([[0; 16]; TILE / 16], [0; TILE + 16], Vec::new());
    for (tile, rows) in rows.iter_mut().enumerate().filter(|it| *it.1 != [0; TILE / 8]) {
        let tile = tiles.bytes(tile, &mut padded);
        let rows = rows.as_chunks_mut::<2>().0;
        if let Some(folded) = &folded {
            let vectors: &[[u8; 64]; 8] = bytemuck::must_cast_ref(folded);
            let mut sieve = [u8x64::splat(simd, 0); 8];
            for (vector, bytes) in sieve.iter_mut().zip(vectors) {
                *vector = u8x64::load_array_ref(simd, bytes);
            }
            for (at, (places, rows)) in places.iter_mut().zip(&mut *rows).enumerate() {
                let own = tiles.numbers(simd, tile, at) + offset;
                let passing = sift(simd, &sieve, own) & own.simd_lt(end).to_bitmask();
                *rows = (u16::from_le_bytes(*rows) & passing as u16).to_le_bytes();
                own.store_array(places);
            }
            if end as usize <= SIEVE_BITS {
                continue;
            }
        } else {
            for (at, places) in places.iter_mut().enumerate() {
                (tiles.numbers(simd, tile, at) + offset).store_array(places);
            }
        }
        keep_found(simd, set, &places, &mut words, rows);
    }
}

/// Clears the `rows` whose `places` are not in `set`. `words` is a buffer.
#[inline(always)]
fn keep_found<S: Simd>(
    simd: S,
    set: &[u64],
    places: &[[u32; 16]],
    words: &mut [u32; TILE + 16],
    rows: &mut [[u8; 2]],
) {
    // With AVX-512 the rows that are left are packed together.
    let looked_up =
        |rows: &[u8; 2]| if is_avx512(simd) { u16::from_le_bytes(*rows) } else { u16::MAX };
    let (end, mut count) = (64 * set.len() as u32, 0);
    for (places, rows) in places.iter().zip(&*rows) {
        let mut own = u32x16::load_array_ref(simd, places).min(end - 1) >> 5;
        if is_avx512(simd) {
            own = own.compress(mask32x16::from_bitmask(simd, looked_up(rows).into()));
        }
        own.store_slice(&mut words[count % TILE..][..16]);
        count += looked_up(rows).count_ones() as usize;
    }
    look_up(bytemuck::must_cast_slice(set), &mut words[..count]);
    count = 0;
    for (places, rows) in places.iter().zip(rows) {
        let (places, mut own) = (
            u32x16::load_array_ref(simd, places),
            u32x16::from_slice(simd, &words[count % TILE..][..16]),
        );
        if is_avx512(simd) {
            own = own.expand(mask32x16::from_bitmask(simd, looked_up(rows).into()));
        }
        count += looked_up(rows).count_ones() as usize;
        let found = ((own >> (places & 31)) & 1).simd_ne(0) & places.simd_lt(end);
        *rows = (u16::from_le_bytes(*rows) & found.to_bitmask() as u16).to_le_bytes();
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
