//! Takes each row to its group's state.

use std::ops::RangeInclusive;

use bitsift_bitmap::kernel::{self, prefetch};

/// A pass in vectors for each of this many groups is quicker than taking each row to its own, which
/// must often wait for the row before.
const FEW_GROUPS: u32 = 8;

/// The range of `groups`, if they are few.
pub(super) fn few(groups: &[u32]) -> Option<RangeInclusive<u32>> {
    let (least, greatest) = kernel::bounds(groups)?;
    (greatest - least < FEW_GROUPS).then_some(least..=greatest)
}

/// How many of `groups` are `group`.
pub(super) fn count_of(group: u32, groups: &[u32]) -> u32 {
    kernel::vectorized(
        #[inline(always)]
        || {
            let mut count = 0;
            for &own in groups {
                count += u32::from(own == group);
            }
            count
        },
    )
}

pub(super) fn count_rows(counts: &mut [u64], groups: &[u32]) {
    match few(groups) {
        Some(few) => few.for_each(|it| counts[it as usize] += u64::from(count_of(it, groups))),
        None => for_each_state(counts, groups, |count, _| *count += 1),
    }
}

/// Visits each row with its group's state, which may be anywhere in memory.
#[inline]
pub(super) fn for_each_state<T>(
    states: &mut [T],
    groups: &[u32],
    mut visit: impl FnMut(&mut T, usize),
) {
    const AHEAD: usize = 24;
    const CACHED_BYTES: usize = 512 << 10;
    if size_of_val(states) <= CACHED_BYTES {
        return (0..).zip(groups).for_each(|(row, &group)| visit(&mut states[group as usize], row));
    }
    for (row, &group) in groups.iter().enumerate() {
        prefetch(
            states,
            groups.get(row + AHEAD).map_or(0, |&later| later as usize * size_of::<T>()),
        );
        visit(&mut states[group as usize], row);
    }
}
