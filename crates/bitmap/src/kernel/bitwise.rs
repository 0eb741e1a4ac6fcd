use std::ops::{BitAnd, BitOr, BitXor, Not};

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::{any_set, dispatch, load, store, stripes, stripes_mut};
use crate::{Block, BlockBytes};

/// A set operation, as a type so that each gets its own loop.
pub trait Operation {
    /// Whether it keeps what only the left side has.
    const KEEPS_LEFT: bool;
    /// Whether it keeps what only the right side has.
    const KEEPS_RIGHT: bool;
    /// Whether it keeps what both have.
    const KEEPS_BOTH: bool;

    /// Applies it to words or vectors.
    fn apply<T>(left: T, right: T) -> T
    where
        T: BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T> + Not<Output = T>;
}

macro_rules! operation {
    ($(#[$doc:meta])* $name:ident, |$left:ident, $right:ident| $result:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Operation for $name {
            const KEEPS_LEFT: bool = { let ($left, $right) = (true, false); $result };
            const KEEPS_RIGHT: bool = { let ($left, $right) = (false, true); $result };
            const KEEPS_BOTH: bool = { let ($left, $right) = (true, true); $result };

            #[inline(always)]
            fn apply<T>($left: T, $right: T) -> T
            where
                T: BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T> + Not<Output = T>,
            {
                $result
            }
        }
    };
}

operation!(
    /// Intersection.
    And, |left, right| left & right
);
operation!(
    /// Union.
    Or, |left, right| left | right
);
operation!(
    /// Symmetric difference.
    Xor, |left, right| left ^ right
);
operation!(
    /// Difference.
    AndNot, |left, right| left & !right
);

/// Replaces `target` with `target O other`, and says whether any of its bits is set.
///
/// # Panics
/// If the lengths differ.
pub fn combine<O: Operation>(target: &mut [u8], other: &[u8]) -> bool {
    assert_eq!(target.len(), other.len());
    dispatch!(simd => combine_with::<_, O>(simd, target, other))
}

#[inline(always)]
fn combine_with<S: Simd, O: Operation>(simd: S, target: &mut [u8], other: &[u8]) -> bool {
    let ((target, target_tail), (other, other_tail)) = (target.as_chunks_mut(), other.as_chunks());
    let mut seen = u64x8::splat(simd, 0);
    for (target, other) in target.iter_mut().zip(other) {
        let bits = O::apply(load(simd, target), load(simd, other));
        store(bits, target);
        seen |= bits;
    }
    let mut seen_in_tail = 0;
    for (target, &other) in target_tail.iter_mut().zip(other_tail) {
        *target = O::apply(*target, other);
        seen_in_tail |= *target;
    }
    any_set(simd, seen) || seen_in_tail != 0
}

/// Applies `O` to `block` and each of `others` in turn, in one pass.
pub(crate) fn combine_four<O: Operation>(block: &mut Block, others: [&BlockBytes; 4]) {
    dispatch!(simd => {
        for (at, target) in stripes_mut(block).iter_mut().enumerate() {
            let mut bits = load(simd, target);
            for other in others {
                bits = O::apply(bits, load(simd, &stripes(other)[at]));
            }
            store(bits, target);
        }
    })
}
