//! Plain loops over slices, which the compiler turns into the active level's vector instructions.

#![allow(unsafe_code)]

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
pub fn map<A: Copy, B>(input: &[A], step: impl Fn(A) -> B) -> Vec<B> {
    vectorized(
        #[inline(always)]
        move || {
            let (mut output, step) = (Vec::with_capacity(input.len()), step);
            for (result, &value) in output.spare_capacity_mut().iter_mut().zip(input) {
                result.write(step(value));
            }
            // SAFETY: so many have just been written. Zeroing them first takes a tenth of some queries.
            unsafe { output.set_len(input.len()) };
            output
        },
    )
}

/// The same for a `step` that looks values up. It gets the level's other instructions, but no vectors:
/// their gathers are slower than plain loads on AMD's cores.
#[inline]
pub fn map_lookups<A: Copy, B>(input: &[A], step: impl Fn(A) -> B) -> Vec<B> {
    map(input, move |value| {
        std::hint::black_box(());
        step(value)
    })
}

/// The entry of `table` at each of `places`.
///
/// # Panics
/// If it has none there.
#[inline]
pub fn look_up<T: Copy + Zeroable>(table: &[T], places: &[u32]) -> Vec<T> {
    /// So many neighbouring entries are chosen among in vectors sooner than each is loaded.
    const NEAR: usize = 8;
    let Some((least, greatest)) = bounds(places) else { return Vec::new() };
    let reached = &table[least as usize..=greatest as usize];
    if size_of::<T>() == size_of::<u32>() && reached.len() <= NEAR {
        let near: [T; NEAR] = std::array::from_fn(|at| reached[at % reached.len()]);
        return map(places, move |place| {
            let mut entry = near[0];
            for (at, &own) in (0..).zip(&near) {
                entry = std::hint::select_unpredictable(place - least == at, own, entry);
            }
            entry
        });
    }
    let mut entries = bytemuck::zeroed_vec(places.len());
    let ((eights, rest), (own, last)) = (entries.as_chunks_mut::<8>(), places.as_chunks::<8>());
    for (entries, places) in eights.iter_mut().zip(own) {
        entries.iter_mut().zip(places).for_each(|(entry, &place)| *entry = table[place as usize]);
    }
    rest.iter_mut().zip(last).for_each(|(entry, &place)| *entry = table[place as usize]);
    entries
}

/// Those of `values` whose place `is_kept`, found without a branch.
#[inline]
pub fn keep<T: Copy + Zeroable>(values: &[T], is_kept: impl Fn(usize) -> bool) -> Vec<T> {
    let (mut kept, mut count) = (bytemuck::zeroed_vec(values.len()), 0);
    for (place, &value) in values.iter().enumerate() {
        kept[count] = value;
        count += usize::from(is_kept(place));
    }
    kept.truncate(count);
    kept
}

/// `step` of each pair, and whether it has flagged any of them.
#[inline]
pub fn map_pairs<A: Copy, B: Copy, C>(
    left: &[A],
    right: &[B],
    step: impl Fn(A, B) -> (C, bool),
) -> (Vec<C>, bool) {
    vectorized(
        #[inline(always)]
        move || {
            let length = left.len().min(right.len());
            let (mut output, step, mut any) = (Vec::with_capacity(length), step, false);
            for ((result, &a), &b) in output.spare_capacity_mut().iter_mut().zip(left).zip(right) {
                let (value, flag) = step(a, b);
                result.write(value);
                any |= flag;
            }
            // SAFETY: as in `map`.
            unsafe { output.set_len(length) };
            (output, any)
        },
    )
}

/// Puts `filler` in place of each of `values` that is marked. `marks` may end before they do.
#[inline]
pub fn fill_marked<T: Copy>(values: &mut [T], marks: &[bool], filler: T) {
    vectorized(
        #[inline(always)]
        move || {
            for (value, &is_marked) in values.iter_mut().zip(marks) {
                *value = if is_marked { filler } else { *value };
            }
        },
    )
}

/// Whether each of the first `count` of `bits` is set.
pub fn spread_bits(bits: &[u8], count: usize) -> Vec<bool> {
    // Each byte of the word gets all eight bits, and keeps its own.
    let spread =
        |byte: u8| ((u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201).to_le();
    let words = map(&bits[..count.div_ceil(8)], spread);
    map(&bytemuck::must_cast_slice::<u64, u8>(&words)[..count], |byte| byte != 0)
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
