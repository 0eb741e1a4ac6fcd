//! A counting sort into 256 groups, which is how work is dealt out.

use std::ops::Range;

/// Puts the values of `items` into `sorted` by group, keeping their order within each, and where
/// each group ends into `ends`.
#[inline]
pub fn sort<T: Copy + Default>(
    items: impl Iterator<Item = (u8, T)> + Clone,
    sorted: &mut Vec<T>,
    ends: &mut Vec<u32>,
) {
    let mut next = [0u32; 256];
    items.clone().for_each(|(group, _)| next[usize::from(group)] += 1);
    let total = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    // Clearing makes `resize` write all of `sorted` in sequence. That takes its cache lines back from
    // the core that read them last, far sooner than scattered writes do.
    sorted.clear();
    sorted.resize(total as usize, T::default());
    let sorted = &mut sorted[..];
    for (group, value) in items {
        sorted[next[usize::from(group)] as usize] = value;
        next[usize::from(group)] += 1;
    }
    ends.clear();
    ends.extend(next);
}

/// Where a group is among the sorted values.
#[inline]
pub fn group(ends: &[u32], group: usize) -> Range<usize> {
    group.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[group] as usize
}
