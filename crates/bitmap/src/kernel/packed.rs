//! Numbers of one width, up to 32 bits, that are stored end to end.

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u8x16, u8x64, u32x16, u64x8};

use super::{dispatch, is_avx512, prefetch};
use crate::Block;

/// Up to here a number lies within four bytes, wherever it starts.
pub const MOST_TESTED_BITS: usize = 25;
/// The rows that are tested together, in buffers that stay in the first-level cache.
const TILE: usize = 1024;

/// The number that starts at `bit`. The eight bytes from there must exist, or it is 0.
#[inline(always)]
pub fn packed_at(bytes: &[u8], bit: usize, width: usize) -> u64 {
    let word = bytes.get(bit / 8..bit / 8 + 8).and_then(|word| word.try_into().ok());
    word.map_or(0, u64::from_le_bytes) >> (bit % 8) & ((1 << width) - 1)
}

/// Moves the bytes of the next numbers each into a lane of `LANE` bytes.
struct Spreader<S: Simd, const LANE: usize> {
    /// Below AVX-512 bytes move only within 16, so each such quarter is loaded on its own.
    quarters: [usize; 4],
    order: u8x64<S>,
}

impl<S: Simd, const LANE: usize> Spreader<S, LANE> {
    #[inline(always)]
    fn new(simd: S, width: usize) -> Self {
        let start = |byte: usize| byte / LANE * width / 8;
        let quarters = [0, 16, 32, 48].map(|byte| if is_avx512(simd) { 0 } else { start(byte) });
        let order = std::array::from_fn(|at| (start(at) + at % LANE - quarters[at / 16]) as u8);
        Spreader { quarters, order: u8x64::load_array_ref(simd, &order) }
    }

    #[inline(always)]
    fn spread(&self, simd: S, bytes: &[u8; 64]) -> u8x64<S> {
        if is_avx512(simd) {
            return u8x64::load_array_ref(simd, bytes).swizzle_dyn(self.order);
        }
        let quarter = |at: usize| &bytes[self.quarters[at].min(48)..][..16];
        let low = u8x16::from_slice(simd, quarter(0)).combine(u8x16::from_slice(simd, quarter(1)));
        let high = u8x16::from_slice(simd, quarter(2)).combine(u8x16::from_slice(simd, quarter(3)));
        low.combine(high).swizzle_dyn_within_blocks(self.order)
    }
}

/// Fills `numbers` with those of the rows from `first` on.
pub fn unpack(bytes: &[u8], width: usize, first: usize, numbers: &mut [u64]) {
    let head = (first.next_multiple_of(8) - first).min(numbers.len());
    let aligned = bytes.get((first + head) * width / 8..).unwrap_or_default();
    let done = head + dispatch!(simd => unpack_with(simd, aligned, width, &mut numbers[head..]));
    for at in (0..head).chain(done..numbers.len()) {
        numbers[at] = packed_at(bytes, (first + at) * width, width);
    }
}

/// Returns how many it has done: all but the last few.
#[inline(always)]
fn unpack_with<S: Simd>(simd: S, bytes: &[u8], width: usize, numbers: &mut [u64]) -> usize {
    let spreader = Spreader::<S, 8>::new(simd, width);
    let shifts = u64x8::load_array_ref(simd, &std::array::from_fn(|at| (at * width % 8) as u64));
    let mut done = 0;
    for output in numbers.as_chunks_mut::<8>().0 {
        let Some(next) = bytes.get(done / 8 * width..).and_then(<[u8]>::first_chunk) else { break };
        prefetch(next, super::READ_AHEAD);
        let lanes: u64x8<S> = spreader.spread(simd, next).bitcast();
        ((lanes >> shifts) & ((1u64 << width) - 1)).store_array(output);
        done += 8;
    }
    done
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
    let (set, rows) = (bytemuck::must_cast_slice(set), rows.bytes_mut().as_chunks_mut().0);
    dispatch!(simd => keep_with(simd, bytes, width, set, offset as u32, rows))
}

#[inline(always)]
fn keep_with<S: Simd>(
    simd: S,
    bytes: &[u8],
    width: usize,
    set: &[u32],
    offset: u32,
    rows: &mut [[u8; TILE / 8]],
) {
    const MOST_BYTES: usize = TILE / 8 * MOST_TESTED_BITS + 64;
    let spreader = Spreader::<S, 4>::new(simd, width);
    let shifts = u32x16::load_array_ref(simd, &std::array::from_fn(|at| (at * width % 8) as u32));
    let (end, last_word) = (32 * set.len() as u32, set.len() as u32 - 1);
    let (mut bits, mut words, mut padded) = ([[0; 16]; TILE / 16], [0; TILE + 16], Vec::new());
    for (tile, rows) in rows.iter_mut().enumerate().filter(|it| *it.1 != [0; TILE / 8]) {
        let mut own = bytes.get(tile * TILE / 8 * width..).unwrap_or_default();
        if own.len() < MOST_BYTES {
            own.clone_into(&mut padded);
            padded.resize(MOST_BYTES, 0);
            own = &padded;
        }
        // With AVX-512 the rows that are left are packed together, and only those are looked up.
        let (rows, mut count) = (rows.as_chunks_mut::<2>().0, 0);
        let left = |rows: &[u8; 2]| match is_avx512(simd) {
            true => u16::from_le_bytes(*rows),
            false => u16::MAX,
        };
        for (at, (bits, rows)) in bits.iter_mut().zip(&*rows).enumerate() {
            let Some(next) = own[2 * width * at..].first_chunk() else { break };
            prefetch(next, super::READ_AHEAD);
            let lanes: u32x16<S> = spreader.spread(simd, next).bitcast();
            let places = ((lanes >> shifts) & ((1u32 << width) - 1)) + offset;
            let mut own = (places >> 5).min(last_word);
            if is_avx512(simd) {
                own = own.compress(mask32x16::from_bitmask(simd, left(rows).into()));
            }
            own.store_slice(&mut words[count.min(TILE)..][..16]);
            count += left(rows).count_ones() as usize;
            let (none, one) = (u32x16::splat(simd, 0), u32x16::splat(simd, 1));
            places.simd_lt(end).select(one << (places & 31), none).store_array(bits);
        }
        look_up(set, &mut words[..count]);
        count = 0;
        for (rows, bits) in rows.iter_mut().zip(&bits) {
            let mut own = u32x16::from_slice(simd, &words[count.min(TILE)..][..16]);
            if is_avx512(simd) {
                own = own.expand(mask32x16::from_bitmask(simd, left(rows).into()));
            }
            count += left(rows).count_ones() as usize;
            let missing = (u32x16::load_array_ref(simd, bits) & own).simd_eq(0).to_bitmask() as u16;
            *rows = (u16::from_le_bytes(*rows) & !missing).to_le_bytes();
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
