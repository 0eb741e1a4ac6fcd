//! Numbers of one width, up to 32 bits, that are stored end to end.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64, u64x8};

use super::{dispatch, is_avx512, prefetch};

/// The number that starts at `bit`. The eight bytes from there must exist, or it is 0.
#[inline(always)]
pub fn packed_at(bytes: &[u8], bit: usize, width: usize) -> u64 {
    let word = bytes.get(bit / 8..bit / 8 + 8).and_then(|word| word.try_into().ok());
    word.map_or(0, u64::from_le_bytes) >> (bit % 8) & ((1 << width) - 1)
}

/// Moves the bytes of the next numbers each into a lane of `LANE` bytes.
pub(super) struct Spreader<S: Simd, const LANE: usize> {
    /// Below AVX-512 bytes move only within 16, so each such quarter is loaded on its own.
    quarters: [usize; 4],
    order: u8x64<S>,
}

impl<S: Simd, const LANE: usize> Spreader<S, LANE> {
    #[inline(always)]
    pub fn new(simd: S, width: usize) -> Self {
        let start = |byte: usize| byte / LANE * width / 8;
        let quarters = [0, 16, 32, 48].map(|byte| if is_avx512(simd) { 0 } else { start(byte) });
        let order = std::array::from_fn(|at| (start(at) + at % LANE - quarters[at / 16]) as u8);
        Spreader { quarters, order: u8x64::load_array_ref(simd, &order) }
    }

    #[inline(always)]
    pub fn spread(&self, simd: S, bytes: &[u8; 64]) -> u8x64<S> {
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
