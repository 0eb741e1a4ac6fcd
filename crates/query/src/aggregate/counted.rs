//! The values of a quantile, where a stored column has far fewer than rows: each with its count. A row then
//! takes one increment, and is neither decoded nor kept.

use bitsift_bitmap::kernel;
use bitsift_store::Codes;

use super::accumulator::StoredColumn;

/// The most counters for all groups and codes, which should stay in cache.
const MOST_COUNTERS: u128 = 1 << 21;
/// Counting starts once there has been a row for so many of them.
const COUNTERS_A_ROW: u128 = 8;

#[derive(Clone, Default)]
pub(super) struct Counted {
    /// The segment that is being counted, and the key of each of its codes, unless one is wide.
    segment: Option<(usize, Vec<i64>)>,
    /// For each group, one for each of those codes and then one for NULL.
    counters: Vec<u32>,
    groups: Vec<Counts>,
    rows: u128,
    bytes: usize,
}

/// Keys with their counts.
#[derive(Clone, Default)]
pub(super) struct Counts {
    entries: Vec<(i64, u64)>,
    /// The first so many ascend, and have no key twice.
    sorted: usize,
}

impl Counts {
    pub fn extend(&mut self, more: impl Iterator<Item = (i64, u64)>) {
        self.entries.extend(more);
        if self.entries.len() > 2 * self.sorted {
            self.sorted();
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn sorted(&mut self) -> &[(i64, u64)] {
        if self.sorted < self.entries.len() {
            // This sort merges the runs that are there.
            self.entries.sort_by_key(|&(key, _)| key);
            self.entries.dedup_by(|next, last| {
                last.1 += if next.0 == last.0 { next.1 } else { 0 };
                next.0 == last.0
            });
            self.sorted = self.entries.len();
        }
        &self.entries
    }
}

impl Counted {
    /// Counts each of `rows` in its group, of which there are `count`, or returns false.
    pub fn add(
        &mut self,
        input: &StoredColumn,
        codes: &Codes,
        (rows, groups): (&[u32], &[u32]),
        count: usize,
    ) -> bool {
        let (reader, width) = (&*input.reader, input.reader.code_count() + 1);
        let counters = width * count as u128;
        self.rows += rows.len() as u128;
        if input.data_type.has_bytes() || counters > MOST_COUNTERS.min(self.rows * COUNTERS_A_ROW) {
            return false;
        } else if self.segment.as_ref().is_none_or(|it| it.0 != input.segment) {
            self.settle();
            let key = |code| reader.key(code).ok()?.try_into().ok();
            let keys: Option<Vec<i64>> = (0..width as u64 - 1).map(key).collect();
            self.segment = Some((input.segment, keys.unwrap_or_default()));
        }
        if self.segment.as_ref().is_some_and(|it| it.1.is_empty()) {
            return false;
        }
        self.counters.resize(counters as usize, 0);
        let of_null = width as u32 - 1;
        let mut own = codes.map(rows, move |code| (code as u32).min(of_null));
        kernel::fill_marked(&mut own, &codes.nulls_at(rows), of_null);
        for (code, group) in own.into_iter().zip(groups) {
            self.counters[(group * (of_null + 1) + code) as usize] += 1;
        }
        true
    }

    /// Turns its segment's counters into counts of keys.
    fn settle(&mut self) {
        let Some((_, keys)) = self.segment.take() else { return };
        for (group, counters) in
            std::mem::take(&mut self.counters).chunks(keys.len() + 1).enumerate()
        {
            let counts = keys.iter().zip(counters).filter(|it| *it.1 > 0);
            self.add_counts(group, counts.map(|(&key, &count)| (key, count.into())));
        }
    }

    fn add_counts(&mut self, group: usize, counts: impl Iterator<Item = (i64, u64)>) {
        self.groups.resize_with(self.groups.len().max(group + 1), Counts::default);
        let own = &mut self.groups[group];
        self.bytes -= size_of_val(&own.entries[..]);
        own.extend(counts);
        self.bytes += size_of_val(&own.entries[..]);
    }

    pub fn absorb(&mut self, mut other: Counted, places: &[u32]) {
        other.settle();
        for (&place, counts) in places.iter().zip(other.groups) {
            self.add_counts(place as usize, counts.entries.into_iter());
        }
    }

    /// Those of a group, if it has any.
    pub fn take(&mut self, group: usize) -> Option<Counts> {
        self.settle();
        self.groups.get_mut(group).filter(|it| it.len() > 0).map(std::mem::take)
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.counters[..]) + size_of_val(&self.groups[..]) + self.bytes
    }
}
