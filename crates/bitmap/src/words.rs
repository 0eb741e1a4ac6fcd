//! Searches and ranges in plain bits, for blocks and bitsets alike.

use std::ops::{Bound, Range, RangeBounds};

use crate::kernel;

/// Replaces each word that `range` touches by `update` of it and the range's bits in it.
#[inline]
pub fn update_range(words: &mut [u64], range: Range<u64>, update: impl Fn(u64, u64) -> u64) {
    let end = range.end.min(words.len() as u64 * 64);
    if range.start >= end {
        return;
    }
    let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (end - 1) % 64));
    match &mut words[(range.start / 64) as usize..=((end - 1) / 64) as usize] {
        [] => {}
        [only] => *only = update(*only, head & tail),
        [first, middle @ .., last] => {
            *first = update(*first, head);
            middle.iter_mut().for_each(|word| *word = update(*word, u64::MAX));
            *last = update(*last, tail);
        }
    }
}

/// The number of set bits in `range`. `bits` is whole words.
#[inline]
pub fn count_range(bits: &[u8], range: Range<u64>) -> u64 {
    let (words, end) = (bits.as_chunks().0, range.end.min(bits.len() as u64 * 8));
    if range.start >= end {
        return 0;
    }
    let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (end - 1) % 64));
    let ones =
        |word: &[u8; 8], wanted: u64| u64::from((u64::from_le_bytes(*word) & wanted).count_ones());
    match &words[(range.start / 64) as usize..=((end - 1) / 64) as usize] {
        [] => 0,
        [only] => ones(only, head & tail),
        [first, last] => ones(first, head) + ones(last, tail),
        [first, middle @ .., last] => {
            ones(first, head) + kernel::count(middle.as_flattened()) + ones(last, tail)
        }
    }
}

/// The lowest bit from `from` on that is set or, unless `set`, clear.
#[inline]
pub fn next_bit(bits: &[u8], from: u64, set: bool) -> Option<u64> {
    let (flip, mut at) = (if set { 0 } else { u64::MAX }, usize::try_from(from / 64).ok()?);
    let words = bits.as_chunks().0;
    let mut word = (u64::from_le_bytes(*words.get(at)?) ^ flip) & u64::MAX << (from % 64);
    while word == 0 {
        at += 1;
        word = u64::from_le_bytes(*words.get(at)?) ^ flip;
    }
    Some(at as u64 * 64 + u64::from(word.trailing_zeros()))
}

/// The set bits from `from` down.
pub fn descending(bits: &[u8], from: u64) -> impl Iterator<Item = u64> {
    let words = bits.as_chunks().0;
    let mut end = (from / 64 + 1).min(words.len() as u64);
    let mut word = 0u64;
    std::iter::from_fn(move || {
        while word == 0 {
            end = end.checked_sub(1)?;
            let wanted = if end == from / 64 { u64::MAX >> (63 - from % 64) } else { u64::MAX };
            word = u64::from_le_bytes(words[end as usize]) & wanted;
        }
        let bit = word.ilog2();
        word ^= 1 << bit;
        Some(end * 64 + u64::from(bit))
    })
}

/// The set bit that has `rank` set bits below it.
pub fn select(bits: &[u8], mut rank: u64) -> Option<u64> {
    /// Long enough for the vector count to pay.
    const STRETCH: usize = 512;
    let mut start = 0;
    for size in [STRETCH, 8] {
        for part in bits[start..].chunks(size) {
            let ones = if size == 8 { count_range(part, 0..64) } else { kernel::count(part) };
            let Some(rest) = rank.checked_sub(ones) else { break };
            (rank, start) = (rest, start + part.len());
        }
    }
    let word = u64::from_le_bytes(*bits[start..].first_chunk()?);
    Some(
        start as u64 * 8
            + u64::from((0..rank).fold(word, |word, _| word & (word - 1)).trailing_zeros()),
    )
}

/// The first and last number of a range, or `None` if it is empty. No number is above `highest`.
pub fn inclusive<T: Copy + Into<u64>>(
    range: impl RangeBounds<T>,
    highest: u64,
) -> Option<(u64, u64)> {
    let first = match range.start_bound() {
        Bound::Included(&first) => first.into(),
        Bound::Excluded(&before) => before.into().checked_add(1)?,
        Bound::Unbounded => 0,
    };
    let last = match range.end_bound() {
        Bound::Included(&last) => last.into(),
        Bound::Excluded(&end) => end.into().checked_sub(1)?,
        Bound::Unbounded => highest,
    };
    (first <= last).then_some((first, last))
}
