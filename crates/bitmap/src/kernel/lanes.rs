//! Plain loops over slices, which the compiler turns into the active level's vector instructions.

use std::ops::Range;

use bytemuck::Zeroable;

use super::dispatch;

/// Runs `work` compiled for the active level. Only what is inlined into it gains, so mark the
/// closure `#[inline(always)]`, and write its loops with `for`.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(_simd => work())
}

/// `step` of each of `input`. It should take what it uses by `move`, which keeps that in registers.
#[inline]
pub fn map<A: Copy, B: Zeroable>(input: &[A], step: impl Fn(A) -> B) -> Vec<B> {
    vectorized(
        #[inline(always)]
        move || {
            let (mut output, step) = (bytemuck::zeroed_vec(input.len()), step);
            for (result, &value) in output.iter_mut().zip(input) {
                *result = step(value);
            }
            output
        },
    )
}

/// The same for a `step` that looks values up. It gets the level's other instructions, but no vectors:
/// their gathers are slower than plain loads on AMD's cores.
#[inline]
pub fn map_lookups<A: Copy, B: Zeroable>(input: &[A], step: impl Fn(A) -> B) -> Vec<B> {
    map(input, move |value| {
        std::hint::black_box(());
        step(value)
    })
}

/// `step` of each pair, and whether it has flagged any of them.
#[inline]
pub fn map_pairs<A: Copy, B: Copy, C: Zeroable>(
    left: &[A],
    right: &[B],
    step: impl Fn(A, B) -> (C, bool),
) -> (Vec<C>, bool) {
    vectorized(
        #[inline(always)]
        move || {
            let (mut output, step, mut any) =
                (bytemuck::zeroed_vec(left.len().min(right.len())), step, false);
            for ((result, &a), &b) in output.iter_mut().zip(left).zip(right) {
                let flag;
                (*result, flag) = step(a, b);
                any |= flag;
            }
            (output, any)
        },
    )
}

/// Puts `filler` in place of each of `values` that is marked. `marks` may end before they do.
#[inline]
pub fn fill_marked<T: Copy>(values: &mut [T], marks: &[bool], filler: T) {
    for (value, &is_marked) in values.iter_mut().zip(marks) {
        *value = if is_marked { filler } else { *value };
    }
}

/// The least and the greatest of `values`.
#[inline]
pub fn bounds<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(vectorized(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = (first, first);
            for &value in values {
                (least, greatest) = (least.min(value), greatest.max(value));
            }
            (least, greatest)
        },
    ))
}

/// The range that `rows` are, if each is one more than the one before.
#[inline]
pub fn as_run<T>(rows: &[T]) -> Option<Range<usize>>
where
    T: Copy + Into<u32>,
{
    let (first, last) = ((*rows.first()?).into() as usize, (*rows.last()?).into() as usize);
    let steps_by_one = || {
        vectorized(
            #[inline(always)]
            || {
                let mut differences = 0;
                for (&row, &next) in rows.iter().zip(&rows[1..]) {
                    differences |= next.into().wrapping_sub(row.into()) ^ 1;
                }
                differences == 0
            },
        )
    };
    (last + 1 == first + rows.len() && (rows.len() == 1 || steps_by_one()))
        .then_some(first..last + 1)
}
