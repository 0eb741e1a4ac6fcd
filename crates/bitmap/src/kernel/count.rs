use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u64x4, u64x8};

use super::{
    And, Operation, READ_AHEAD, Stripe, dispatch, is_avx512, load, prefetch, read_ahead, store,
    stripes,
};
use crate::{BLOCK_BYTES, Block, BlockBytes};

/// The number of set bits.
pub fn count(bits: &[u8]) -> u64 {
    // The compiler sees that `x & x` is `x`, and loads once.
    dispatch!(simd => count_with::<_, true>(simd, bits, bits))
}

/// The number of bits set in both.
///
/// # Panics
/// If the lengths differ.
pub fn count_and(left: &[u8], right: &[u8]) -> u64 {
    assert_eq!(left.len(), right.len());
    dispatch!(simd => count_with::<_, false>(simd, left, right))
}

/// Replaces `target` with `target O other`, and returns the number of its set bits.
///
/// # Panics
/// If the lengths differ.
pub fn combine_and_count<O: Operation>(target: &mut [u8], other: &[u8]) -> u64 {
    if super::combine::<O>(target, other) { count(target) } else { 0 }
}

/// `left O right` in a new block, and the number of its set bits.
pub(crate) fn combined<O: Operation>(left: &BlockBytes, right: &BlockBytes) -> (Box<Block>, u32) {
    let in_one_pass = dispatch!(simd => match is_avx512(simd) {
        true => None,
        false => Some(combined_with::<_, O>(simd, left, right)),
    });
    in_one_pass.unwrap_or_else(|| {
        let mut block = Block::copy_of(left);
        let count = combine_and_count::<O>(block.bytes_mut(), right);
        (block, count as u32)
    })
}

/// A vector of these can become a block, so no byte of that is written twice.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct AlignedRound(Round);

/// Counts each round while it is still in registers.
#[inline(always)]
fn combined_with<S: Simd, O: Operation>(
    simd: S,
    left: &BlockBytes,
    right: &BlockBytes,
) -> (Box<Block>, u32) {
    let (left, right): (&[Round], &[Round]) = (left.as_chunks().0, right.as_chunks().0);
    let (mut rounds, mut counter) = (Vec::with_capacity(left.len()), Adders::new(simd));
    for (left, right) in left.iter().zip(right) {
        let (left, right): (&[Stripe], &[Stripe]) = (left.as_chunks().0, right.as_chunks().0);
        let mut round = [[0; 64]; 4];
        for at in 0..4 {
            store(O::apply(load(simd, &left[at]), load(simd, &right[at])), &mut round[at]);
        }
        let round: Round = bytemuck::must_cast(round);
        rounds.push(AlignedRound(round));
        counter.add::<And>(simd, &round, &round);
    }
    let rounds: Box<[AlignedRound; BLOCK_BYTES / size_of::<Round>()]> =
        rounds.try_into().unwrap_or_else(|_| unreachable!("a block has so many rounds"));
    (bytemuck::cast_box(rounds), counter.total() as u32)
}

/// The number of unbroken runs of set bits.
pub fn count_runs(block: &Block) -> u32 {
    dispatch!(_simd => count_run_starts(block.words()))
}

#[inline(always)]
fn count_run_starts(words: &[u64]) -> u32 {
    let mut starts = (words[0] & !(words[0] << 1)).count_ones();
    for (before, word) in words.iter().zip(&words[1..]) {
        starts += (word & !(word << 1 | before >> 63)).count_ones();
    }
    starts
}

#[inline(always)]
fn count_with<S: Simd, const IS_ONE_STREAM: bool>(
    simd: S,
    mut left: &[u8],
    mut right: &[u8],
) -> u64 {
    let mut total = 0;
    if !is_avx512(simd) {
        let ((left_rounds, left_rest), (right_rounds, right_rest)) =
            (left.as_chunks(), right.as_chunks());
        total += count_by_adders::<S, IS_ONE_STREAM>(simd, left_rounds, right_rounds);
        (left, right) = (left_rest, right_rest);
    }
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks(), right.as_chunks());
    let mut counts = u64x8::splat(simd, 0);
    for (left, right) in left.iter().zip(right) {
        prefetch(right, READ_AHEAD);
        counts += (load(simd, left) & load(simd, right)).count_ones();
    }
    for (&left, &right) in left_tail.iter().zip(right_tail) {
        total += u64::from((left & right).count_ones());
    }
    total + counts.reduce_sum()
}

/// How many of `rows` each of up to eight `blocks` has.
pub(crate) fn count_in_each(rows: &Block, blocks: &[&BlockBytes]) -> [u32; 8] {
    dispatch!(simd => match is_avx512(simd) {
        true => count_each_by_lanes(simd, rows.bytes(), blocks),
        false => count_each_by_adders(simd, rows.bytes(), blocks),
    })
}

#[inline(always)]
fn count_each_by_lanes<S: Simd>(simd: S, rows: &BlockBytes, blocks: &[&BlockBytes]) -> [u32; 8] {
    let mut counters = [u64x8::splat(simd, 0); 8];
    for (at, rows) in stripes(rows).iter().enumerate() {
        let rows = load(simd, rows);
        for (counter, block) in counters.iter_mut().zip(blocks) {
            read_ahead(simd, &stripes(block)[at]);
            *counter += (rows & load(simd, &stripes(block)[at])).count_ones();
        }
    }
    let mut counts = [0; 8];
    for (count, counter) in counts.iter_mut().zip(counters) {
        *count = counter.reduce_sum() as u32;
    }
    counts
}

#[inline(always)]
fn count_each_by_adders<S: Simd>(simd: S, rows: &BlockBytes, blocks: &[&BlockBytes]) -> [u32; 8] {
    let mut counters = [Adders::new(simd); 8];
    for (at, rows) in rows.as_chunks().0.iter().enumerate() {
        for (counter, block) in counters.iter_mut().zip(blocks) {
            counter.add::<And>(simd, rows, &block.as_chunks().0[at]);
        }
    }
    let mut counts = [0; 8];
    for (count, counter) in counts.iter_mut().zip(&counters[..blocks.len()]) {
        *count = counter.total() as u32;
    }
    counts
}

#[inline(always)]
fn count_by_adders<S: Simd, const IS_ONE_STREAM: bool>(
    simd: S,
    left: &[Round],
    right: &[Round],
) -> u64 {
    let mut counter = Adders::new(simd);
    for (left, right) in left.iter().zip(right) {
        if IS_ONE_STREAM {
            (0..4).for_each(|line| prefetch(right, READ_AHEAD + 64 * line));
        }
        counter.add::<And>(simd, left, right);
    }
    counter.total()
}

type Round = [u8; 256];

/// Harley and Seal's method: carry-save adders fold eight vectors into one population count.
#[derive(Clone, Copy)]
struct Adders<S: Simd> {
    ones: u64x4<S>,
    twos: u64x4<S>,
    fours: u64x4<S>,
    /// Counts, where the others are bits.
    eights: u64x4<S>,
}

impl<S: Simd> Adders<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = u64x4::splat(simd, 0);
        Adders { ones: zero, twos: zero, fours: zero, eights: zero }
    }

    #[inline(always)]
    fn add<O: Operation>(&mut self, simd: S, left: &Round, right: &Round) {
        let Adders { ones, twos, fours, eights } = self;
        let (left, right) = (left.as_chunks().0, right.as_chunks().0);
        let mut input = [*ones; 8];
        for at in 0..8 {
            let left: u64x4<S> = u8x32::load_array_ref(simd, &left[at]).bitcast();
            input[at] = O::apply(left, u8x32::load_array_ref(simd, &right[at]).bitcast());
        }
        let (a, b) = (add(ones, input[0], input[1]), add(ones, input[2], input[3]));
        let low = add(twos, a, b);
        let (a, b) = (add(ones, input[4], input[5]), add(ones, input[6], input[7]));
        let high = add(twos, a, b);
        *eights += add(fours, low, high).count_ones();
    }

    #[inline(always)]
    fn total(&self) -> u64 {
        let upper = (self.eights << 3) + (self.fours.count_ones() << 2);
        (upper + (self.twos.count_ones() << 1) + self.ones.count_ones()).reduce_sum()
    }
}

/// Adds two bits to `sum` in every position, and returns the carries.
#[inline(always)]
fn add<S: Simd>(sum: &mut u64x4<S>, a: u64x4<S>, b: u64x4<S>) -> u64x4<S> {
    let differ = a ^ b;
    let carry = (a & b) | (differ & *sum);
    *sum ^= differ;
    carry
}
