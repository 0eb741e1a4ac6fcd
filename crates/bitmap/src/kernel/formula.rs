//! ANDs of ORs of many blocks, in one pass.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::{Stripe, any_set, dispatch, load, read_ahead, store};
use crate::{BLOCK_BYTES, Block, BlockBytes};

/// Two stripes a turn halve the cost of going through the terms, and still fit the registers.
type Pair = [Stripe; 2];
const PAIRS: usize = BLOCK_BYTES / size_of::<Pair>();

#[derive(Clone, Copy)]
pub(crate) struct PlainTerm<'a> {
    pub bits: &'a BlockBytes,
    /// All ones to negate them, or else 0.
    pub flip: u64,
    /// Whether the next term is an alternative to this one.
    pub or_next: bool,
}

/// Clears the rows that fail any clause of `terms`, and says whether any is left.
pub(crate) fn keep_satisfying(rows: &mut Block, terms: &[PlainTerm]) -> bool {
    dispatch!(simd => keep_with(simd, rows, terms))
}

#[inline(always)]
fn keep_with<S: Simd>(simd: S, rows: &mut Block, terms: &[PlainTerm]) -> bool {
    let rows: &mut [Pair; PAIRS] = bytemuck::must_cast_mut(rows);
    let zero = u64x8::splat(simd, 0);
    let mut seen = zero;
    for (at, pair) in rows.iter_mut().enumerate() {
        let (mut kept, mut clause) = ([load(simd, &pair[0]), load(simd, &pair[1])], [zero; 2]);
        for term in terms {
            let bits: &[Pair; PAIRS] = bytemuck::must_cast_ref(term.bits);
            bits[at].iter().for_each(|stripe| read_ahead(simd, stripe));
            clause[0] |= load(simd, &bits[at][0]) ^ term.flip;
            clause[1] |= load(simd, &bits[at][1]) ^ term.flip;
            if !term.or_next {
                (kept, clause) = ([kept[0] & clause[0], kept[1] & clause[1]], [zero; 2]);
            }
        }
        store(kept[0], &mut pair[0]);
        store(kept[1], &mut pair[1]);
        seen |= kept[0] | kept[1];
    }
    any_set(simd, seen)
}
