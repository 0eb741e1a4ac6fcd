//! Takes each row to its group's state.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bitsift_bitmap::kernel::{self, prefetch};
use bitsift_value::{Column, float_of_key};

/// A pass in vectors for each of this many groups is quicker than taking each row to its own, which
/// must often wait for the row before.
const FEW_GROUPS: u32 = 8;
/// With fewer rows for each, starting and ending those passes takes longer than they save.
const FEWEST_ROWS_A_GROUP: usize = 32;
/// The floats that are added side by side.
const LANES: usize = 8;

/// The range of `groups`, if they are few.
fn few(groups: &[u32]) -> Option<RangeInclusive<u32>> {
    let (least, greatest) = kernel::bounds(groups)?;
    let most = (FEW_GROUPS as usize).min(groups.len() / FEWEST_ROWS_A_GROUP);
    (((greatest - least) as usize) < most).then_some(least..=greatest)
}

/// Rows that are in a few groups.
pub(super) struct FewGroups<'a> {
    /// A row that does not count is in none of those in `range`.
    pub of_rows: Cow<'a, [u32]>,
    pub range: RangeInclusive<u32>,
}

impl<'a> FewGroups<'a> {
    /// `None` if `groups` are more. A row counts unless one of `nulls` marks it.
    pub fn new(groups: &'a [u32], nulls: &[&[bool]]) -> Option<Self> {
        let (range, mut of_rows) = (few(groups)?, Cow::Borrowed(groups));
        for marks in nulls.iter().filter(|it| !it.is_empty()) {
            kernel::fill_marked(of_rows.to_mut(), marks, u32::MAX);
        }
        Some(FewGroups { of_rows, range })
    }

    /// Each group that has rows, with their number.
    pub fn counts(&self) -> impl Iterator<Item = (u32, u32)> {
        let count_of = |group: u32| {
            kernel::vectorized(
                #[inline(always)]
                || {
                    let mut count = 0;
                    for &own in &*self.of_rows {
                        count += u32::from(own == group);
                    }
                    count
                },
            )
        };
        self.range.clone().map(move |group| (group, count_of(group))).filter(|it| it.1 > 0)
    }

    /// Has each group's state `absorb` what its rows come to, which is given their count. If that is not
    /// finite for any, it changes nothing and returns false: a lane can overflow where the rows in order do not.
    pub fn add_finite<S>(
        &self,
        states: &mut [S],
        of_rows: impl Fn(u32, u32) -> Option<S>,
        absorb: impl Fn(&mut S, S),
    ) -> bool {
        let own = self.counts().map(|(group, count)| Some((group, of_rows(group, count)?)));
        let Some(all) = own.collect::<Option<Vec<_>>>() else { return false };
        all.into_iter().for_each(|(group, own)| absorb(&mut states[group as usize], own));
        true
    }

    /// The greatest of the `keys` in the rows of `group`, each XORed with `complement`.
    pub fn greatest(&self, group: u32, keys: &[i64], complement: i64) -> i64 {
        kernel::vectorized(
            #[inline(always)]
            move || {
                let mut greatest = i64::MIN;
                for (&key, &own) in keys.iter().zip(&*self.of_rows) {
                    greatest = greatest.max(if own == group { key ^ complement } else { i64::MIN });
                }
                greatest
            },
        )
    }

    /// Folds the floats that `inputs` have in the rows of `group` into a state for each lane. In place of
    /// other rows come the `neutral` floats, which must change no state.
    #[inline]
    pub fn fold<const INPUTS: usize, const SUMS: usize>(
        &self,
        group: u32,
        inputs: [&[i64]; INPUTS],
        neutral: [f64; INPUTS],
        step: impl Fn([f64; SUMS], [f64; INPUTS]) -> [f64; SUMS],
    ) -> [[f64; LANES]; SUMS] {
        use std::array::from_fn;
        let (whole, rest) = self.of_rows.as_chunks::<LANES>();
        let chunks = inputs.map(|keys| &keys.as_chunks::<LANES>().0[..whole.len()]);
        kernel::vectorized(
            #[inline(always)]
            move || {
                let mut sums = [[0.0; LANES]; SUMS];
                for (at, groups) in whole.iter().enumerate() {
                    for lane in 0..LANES {
                        let numbers = from_fn(|input| {
                            let own = float_of_key(chunks[input][at][lane].into());
                            if groups[lane] == group { own } else { neutral[input] }
                        });
                        let next = step(from_fn(|it| sums[it][lane]), numbers);
                        (0..SUMS).for_each(|it| sums[it][lane] = next[it]);
                    }
                }
                for (lane, _) in rest.iter().enumerate().filter(|it| *it.1 == group) {
                    let numbers =
                        inputs.map(|it| float_of_key(it[LANES * whole.len() + lane].into()));
                    let next = step(from_fn(|it| sums[it][lane]), numbers);
                    (0..SUMS).for_each(|it| sums[it][lane] = next[it]);
                }
                sums
            },
        )
    }
}

/// Counts the rows of each group, but for those that are marked in `nulls`.
pub(super) fn count_rows(counts: &mut [u64], groups: &[u32], nulls: &[bool]) {
    match FewGroups::new(groups, &[nulls]) {
        Some(few) => few.counts().for_each(|(it, rows)| counts[it as usize] += u64::from(rows)),
        None if nulls.is_empty() => for_each_state(counts, groups, |count, _| *count += 1),
        None => for_each_state(counts, groups, |count, row| {
            *count += u64::from(nulls.get(row) != Some(&true))
        }),
    }
}

/// Visits the key of each of `values` that is not NULL with its group's state.
#[inline]
pub(super) fn for_each_key<T>(
    states: &mut [T],
    values: &Column,
    groups: &[u32],
    mut visit: impl FnMut(&mut T, i128),
) {
    match values.narrow() {
        Some(keys) if !values.has_nulls() => {
            for_each_state(states, groups, |state, row| visit(state, keys[row].into()))
        }
        Some(keys) => for_each_state(states, groups, |state, row| {
            if !values.is_null(row) {
                visit(state, keys[row].into());
            }
        }),
        None => for_each_state(states, groups, |state, row| {
            if !values.is_null(row) {
                visit(state, values.cell(row).key());
            }
        }),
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
