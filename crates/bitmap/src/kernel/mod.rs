//! The inner loops. Each is written once over a 512-bit vector and compiled for every
//! [`Level`](crate::Level). A few take a shorter way where the level is AVX-512.
//!
//! Memory delivers three or more streams half again as fast as one, so kernels take several at once
//! where they can.
//!
//! Bits are passed as bytes, which need no alignment: bit `i` is bit `i % 8` of byte `i / 8`.

mod among;
mod bitwise;
mod compare;
mod count;
mod formula;
mod huge_pages;
mod lanes;
mod members;
mod overlaps;
mod packed;
mod prefetch;
mod search;
mod sorted;
mod transpose;

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u64x8};

pub use among::{SIEVE_BITS, has_sieve, keep_among};
pub(crate) use bitwise::combine_four;
pub use bitwise::{And, AndNot, Operation, Or, Xor, combine};
pub(crate) use compare::{Bound, SLICES_PER_PASS, Ties, compare_pass};
pub use count::{combine_and_count, count, count_and, count_runs};
pub(crate) use count::{combined, count_in_each};
pub(crate) use formula::{PlainTerm, keep_satisfying};
pub use huge_pages::{prefer_huge_pages, resize_in_huge_pages, vec_in_huge_pages};
pub use lanes::{
    as_run, bounds, fill_marked, keep, look_up, map, map_lookups, map_pairs, spread_bits,
    vectorized,
};
pub(crate) use members::write_members;
pub use members::{Member, members};
pub(crate) use overlaps::overlaps;
pub use packed::{
    MOST_TESTED_BITS, for_each_packed, keep_packed_between, packed_at, sum_packed, unpack,
};
pub use prefetch::prefetch;
pub use search::mark_bytes;
pub(crate) use sorted::{
    Buffer, COUNT_SHARED, KEEP_SHARED, KEEP_UNSHARED, MOST_MEMBERS, Packed, filter, is_ascending,
    merge,
};
pub(crate) use transpose::{Plane, add_bytes, plane_index, split_plane};

/// Runs a kernel at the active level.
macro_rules! dispatch {
    ($simd:ident => $call:expr) => {
        fearless_simd::dispatch!($crate::Level::active().token(), $simd => $call)
    };
}
pub(crate) use dispatch;

/// How far ahead of its reads a kernel prefetches. The CPU's own prefetcher stops at each page.
const READ_AHEAD: usize = 2048;

/// One cache line of bits, and the unit that kernels work in.
type Stripe = [u8; 64];
const STRIPES_PER_BLOCK: usize = crate::BLOCK_BYTES / 64;

/// Such a level counts a vector's bits, and packs its chosen lanes, in one instruction.
#[inline(always)]
fn is_avx512<S: Simd>(_: S) -> bool {
    S::u8s::LEN == 64
}

/// For one of several blocks that are read side by side; the next block of a stored bitmap follows
/// it in memory. This saves a fifth on Zen 5, while Zen 3 follows such streams better by itself.
#[inline(always)]
fn read_ahead<S: Simd>(simd: S, stripe: &Stripe) {
    if is_avx512(simd) {
        prefetch(stripe, READ_AHEAD);
    }
}

#[inline(always)]
fn stripes(block: &crate::BlockBytes) -> &[Stripe; STRIPES_PER_BLOCK] {
    bytemuck::must_cast_ref(block)
}

#[inline(always)]
fn stripes_mut(block: &mut crate::Block) -> &mut [Stripe; STRIPES_PER_BLOCK] {
    bytemuck::must_cast_mut(block)
}

#[inline(always)]
fn load<S: Simd>(simd: S, stripe: &Stripe) -> u64x8<S> {
    u8x64::load_array_ref(simd, stripe).bitcast()
}

#[inline(always)]
fn store<S: Simd>(bits: u64x8<S>, stripe: &mut Stripe) {
    bits.to_bytes().store_array(stripe);
}

#[inline(always)]
fn any_set<S: Simd>(simd: S, bits: u64x8<S>) -> bool {
    let (low, high) = simd.split_u64x8(bits);
    (low | high).simd_eq(0).any_false()
}
