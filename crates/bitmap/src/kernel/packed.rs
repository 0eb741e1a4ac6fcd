//! Numbers of one width, up to 32 bits, that are stored end to end.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u8x16, u8x64, u32x16, u64x8};

use super::{READ_AHEAD, dispatch, is_avx512, prefetch};
use crate::Block;

/// Up to here a number lies within four bytes, wherever it starts.
pub const MOST_TESTED_BITS: usize = 25;
/// The rows that are tested together, in buffers that stay in the first-level cache.
pub(super) const TILE: usize = 1024;

type TileBytes = [u8; TILE / 8 * MOST_TESTED_BITS + 64];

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

/// Reads numbers of up to [`MOST_TESTED_BITS`] into vectors, a tile at a time.
pub(super) struct Tiles<'a, S: Simd> {
    bytes: &'a [u8],
    width: usize,
    spreader: Spreader<S, 4>,
    shifts: u32x16<S>,
}

impl<'a, S: Simd> Tiles<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, bytes: &'a [u8], width: usize) -> Self {
        assert!(width <= MOST_TESTED_BITS);
        let shifts = std::array::from_fn(|at| (at * width % 8) as u32);
        let shifts = u32x16::load_array_ref(simd, &shifts);
        Tiles { bytes, width, spreader: Spreader::new(simd, width), shifts }
    }

    /// Those of a tile. The last ones are copied to `padded`, so that whole vectors can be loaded.
    #[inline(always)]
    pub fn bytes<'b>(&'b self, tile: usize, padded: &'b mut Vec<u8>) -> &'b TileBytes {
        let rest = self.bytes.get(tile * TILE / 8 * self.width..).unwrap_or_default();
        if rest.len() < size_of::<TileBytes>() {
            rest.clone_into(padded);
            padded.resize(size_of::<TileBytes>(), 0);
        }
        rest.first_chunk().or(padded.first_chunk()).unwrap_or(&[0; _])
    }

    /// Those of the 16 rows of `tile` from `16 * at` on.
    #[inline(always)]
    pub fn numbers(&self, simd: S, tile: &TileBytes, at: usize) -> u32x16<S> {
        let start = (2 * self.width * at).min(tile.len() - 64);
        let next = tile[start..].first_chunk().unwrap_or(&[0; 64]);
        prefetch(next, READ_AHEAD);
        let lanes: u32x16<S> = self.spreader.spread(simd, next).bitcast();
        (lanes >> self.shifts) & ((1u32 << self.width) - 1)
    }
}

/// Clears each of `rows` whose number is outside `wanted`.
///
/// # Panics
/// If `width` is over [`MOST_TESTED_BITS`].
pub fn keep_packed_between(
    bytes: &[u8],
    width: usize,
    wanted: RangeInclusive<u32>,
    rows: &mut Block,
) {
    let Some(span) = wanted.end().checked_sub(*wanted.start()) else { return rows.clear() };
    let (least, rows) = (*wanted.start(), rows.bytes_mut().as_chunks_mut::<{ TILE / 8 }>().0);
    dispatch!(simd => {
        let (tiles, mut padded) = (Tiles::new(simd, bytes, width), Vec::new());
        for (tile, rows) in rows.iter_mut().enumerate().filter(|it| *it.1 != [0; TILE / 8]) {
            let tile = tiles.bytes(tile, &mut padded);
            for (word, rows) in rows.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let mut passing = 0;
                for at in 0..4 {
                    let above = tiles.numbers(simd, tile, 4 * word + at) - least;
                    passing |= above.simd_le(span).to_bitmask() << (16 * at);
                }
                *rows = (u64::from_le_bytes(*rows) & passing).to_le_bytes();
            }
        }
    })
}

/// The sum of the numbers of `rows`.
///
/// # Panics
/// If `width` is over [`MOST_TESTED_BITS`].
pub fn sum_packed(bytes: &[u8], width: usize, rows: &Block) -> u64 {
    let rows = rows.bytes().as_chunks::<{ TILE / 8 }>().0;
    dispatch!(simd => {
        let (tiles, mut padded, mut sum) = (Tiles::new(simd, bytes, width), Vec::new(), 0);
        for (tile, rows) in rows.iter().enumerate().filter(|it| *it.1 != [0; TILE / 8]) {
            // A lane takes 64 numbers of a tile, which cannot overflow it.
            let (tile, mut lanes) = (tiles.bytes(tile, &mut padded), u32x16::splat(simd, 0));
            for (at, &rows) in rows.as_chunks::<2>().0.iter().enumerate() {
                let chosen = mask32x16::from_bitmask(simd, u16::from_le_bytes(rows).into());
                lanes = chosen.select(lanes + tiles.numbers(simd, tile, at), lanes);
            }
            let mut parts = [0; 16];
            lanes.store_array(&mut parts);
            sum += parts.into_iter().map(u64::from).sum::<u64>();
        }
        sum
    })
}

/// Calls `visit` with each of the ascending `rows` and its number, or `most` if that is less. All numbers
/// are unpacked, so it is for when many rows are wanted.
///
/// # Panics
/// If `width` is over [`MOST_TESTED_BITS`].
#[inline(always)]
pub fn for_each_packed(
    bytes: &[u8],
    width: usize,
    most: u32,
    mut rows: &[u16],
    mut visit: impl FnMut(u16, u32),
) {
    const TILES: usize = 4;
    let mut numbers = [0; TILES * TILE];
    while let Some(&first) = rows.first() {
        let part = usize::from(first) / numbers.len();
        unpack_tiles(bytes, width, most, TILES * part, &mut numbers);
        let reach = &rows[..rows.len().min(numbers.len())];
        let count = reach.partition_point(|&row| usize::from(row) / numbers.len() <= part).max(1);
        let (eights, rest) = rows[..count].as_chunks::<8>();
        if count == numbers.len() {
            for (eight, numbers) in eights.iter().zip(numbers.as_chunks::<8>().0) {
                for at in 0..8 {
                    visit(eight[at], numbers[at]);
                }
            }
        } else {
            for eight in eights {
                // Loads that come before the visits' stores need not wait for those.
                let own = eight.map(|row| numbers[usize::from(row) % numbers.len()]);
                for at in 0..8 {
                    visit(eight[at], own[at]);
                }
            }
            for &row in rest {
                visit(row, numbers[usize::from(row) % numbers.len()]);
            }
        }
        rows = &rows[count..];
    }
}

/// Fills `numbers` with those of whole tiles from the `first` on, each lowered to `most`.
#[inline(never)]
fn unpack_tiles(bytes: &[u8], width: usize, most: u32, first: usize, numbers: &mut [u32]) {
    dispatch!(simd => {
        let (tiles, mut padded) = (Tiles::new(simd, bytes, width), Vec::new());
        let most = u32x16::splat(simd, most);
        for (tile, output) in (first..).zip(numbers.as_chunks_mut::<TILE>().0) {
            let tile = tiles.bytes(tile, &mut padded);
            for (at, output) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                simd.min_u32x16(tiles.numbers(simd, tile, at), most).store_array(output);
            }
        }
    })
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
        prefetch(next, READ_AHEAD);
        let lanes: u64x8<S> = spreader.spread(simd, next).bitcast();
        ((lanes >> shifts) & ((1u64 << width) - 1)).store_array(output);
        done += 8;
    }
    done
}
