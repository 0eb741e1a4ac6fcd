//! One step of comparing bit-sliced numbers with two bounds, from the top bit down.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::{
    STRIPES_PER_BLOCK, any_set, dispatch, load, prefetch, read_ahead, store, stripes, stripes_mut,
};
use crate::{Block, BlockBytes};

/// Slices compared per pass: more saves traffic on the ties, fewer stops reading sooner.
pub(crate) const SLICES_PER_PASS: usize = 4;

/// How many stripes ahead a pass prefetches.
const TURNS_AHEAD: usize = 8;

/// A bound's part in one pass.
#[derive(Clone, Copy)]
pub(crate) struct Bound {
    /// Its bit for each slice of the pass.
    pub bits: [bool; SLICES_PER_PASS],
    /// Whether a later pass can still reject rows that tie with it.
    pub continues: bool,
}

/// The rows whose bits so far equal a bound's, and the stripes that have any.
pub(crate) struct Ties {
    low: Box<Block>,
    high: Box<Block>,
    open: [u8; STRIPES_PER_BLOCK],
    open_count: usize,
    /// Before the first pass every selected row ties, and `low` and `high` are not yet written.
    fresh: bool,
}

impl Ties {
    pub fn new() -> Self {
        let open = [0; STRIPES_PER_BLOCK];
        Ties { low: Block::boxed(), high: Block::boxed(), open, open_count: 0, fresh: true }
    }

    /// Opens the stripes that have any of `rows`.
    pub fn restart(&mut self, rows: &Block) {
        self.fresh = true;
        self.open_count = dispatch!(simd => list_occupied(simd, rows, &mut self.open));
    }

    pub fn settled(&self) -> bool {
        self.open_count == 0
    }
}

#[inline(always)]
fn list_occupied<S: Simd>(simd: S, rows: &Block, list: &mut [u8; STRIPES_PER_BLOCK]) -> usize {
    let mut count = 0;
    for (at, stripe) in stripes(rows.bytes()).iter().enumerate() {
        list[count % STRIPES_PER_BLOCK] = at as u8;
        count += usize::from(any_set(simd, load(simd, stripe)));
    }
    count
}

/// Clears the rows of `rows` that these slices, highest first, put below `low` or above `high`.
/// Stripes without ties are not read.
pub(crate) fn compare_pass(
    slices: [&BlockBytes; SLICES_PER_PASS],
    low: Option<Bound>,
    high: Option<Bound>,
    rows: &mut Block,
    ties: &mut Ties,
) {
    match (low, high) {
        (Some(low), Some(high)) => {
            dispatch!(simd => pass::<_, true, true>(simd, slices, low, high, rows, ties));
        }
        (Some(low), None) => {
            dispatch!(simd => pass::<_, true, false>(simd, slices, low, low, rows, ties));
        }
        (None, Some(high)) => {
            dispatch!(simd => pass::<_, false, true>(simd, slices, high, high, rows, ties));
        }
        (None, None) => ties.open_count = 0,
    }
    ties.fresh = false;
}

#[inline(always)]
fn pass<S: Simd, const LOW: bool, const HIGH: bool>(
    simd: S,
    slices: [&BlockBytes; SLICES_PER_PASS],
    low: Bound,
    high: Bound,
    rows: &mut Block,
    ties: &mut Ties,
) {
    let (rows, low_ties, high_ties) =
        (stripes_mut(rows), stripes_mut(&mut ties.low), stripes_mut(&mut ties.high));
    let zero = u64x8::splat(simd, 0);
    let (mut still_open, has_gaps) = (0, ties.open_count < STRIPES_PER_BLOCK * 7 / 8);
    for turn in 0..ties.open_count {
        let stripe = usize::from(ties.open[turn]) % STRIPES_PER_BLOCK;
        if !has_gaps {
            slices.iter().for_each(|slice| read_ahead(simd, &stripes(slice)[stripe]));
        } else if let Some(&later) = ties.open[..ties.open_count].get(turn + TURNS_AHEAD) {
            slices.iter().for_each(|slice| prefetch(*slice, 64 * usize::from(later)));
        }
        let selected = load(simd, &rows[stripe]);
        let (mut rejected, mut undecided) = (zero, zero);
        if LOW {
            let mut tied = if ties.fresh { selected } else { load(simd, &low_ties[stripe]) };
            for (slice, bit) in slices.into_iter().zip(low.bits) {
                let ones = load(simd, &stripes(slice)[stripe]);
                if bit {
                    rejected |= tied & !ones;
                    tied &= ones;
                } else {
                    tied &= !ones;
                }
            }
            if low.continues {
                store(tied, &mut low_ties[stripe]);
                undecided = tied;
            }
        }
        if HIGH {
            let mut tied = if ties.fresh { selected } else { load(simd, &high_ties[stripe]) };
            for (slice, bit) in slices.into_iter().zip(high.bits) {
                let ones = load(simd, &stripes(slice)[stripe]);
                if bit {
                    tied &= ones;
                } else {
                    rejected |= tied & ones;
                    tied &= !ones;
                }
            }
            if high.continues {
                store(tied, &mut high_ties[stripe]);
                undecided |= tied;
            }
        }
        store(selected & !rejected, &mut rows[stripe]);
        ties.open[still_open % STRIPES_PER_BLOCK] = stripe as u8;
        still_open += usize::from(any_set(simd, undecided));
    }
    ties.open_count = still_open;
}
