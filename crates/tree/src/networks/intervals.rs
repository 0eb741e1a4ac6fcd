//! Nested networks, flattened to intervals that each have one answer, under tables that find an
//! address's interval in a few loads.

use std::ops::{Range, Shr};

pub(super) const NO_MATCH: u32 = IS_ANSWER - 1;
/// A slot leads to at most so many intervals' ends, which are compared without a branch.
const COMPARED: usize = 4;
const IS_TABLE: u32 = 1 << 31;
const IS_ANSWER: u32 = 1 << 30;
/// A table has about 2 to this power of slots at most, a megabyte. A larger one saves fewer loads
/// than it pushes out of cache.
const MOST_SLOT_BITS: u32 = 18;

pub(super) trait Address: Copy + Ord + Into<u128> + Shr<u32, Output = Self> {
    fn of(wide: u128) -> Self;
    fn distance_above(self, base: Self) -> Self;
}

macro_rules! address {
    ($($number:ty)*) => {$(
        impl Address for $number {
            #[inline]
            fn of(wide: u128) -> Self {
                wide as Self
            }

            #[inline]
            fn distance_above(self, base: Self) -> Self {
                self.saturating_sub(base)
            }
        }
    )*};
}
address!(u32 u128);

#[derive(Clone, Debug)]
pub(super) struct Intervals<A> {
    /// Each one's last address, and its network.
    intervals: Vec<(A, u32)>,
    tables: Vec<Table<A>>,
    /// The first interval that may hold a slot's addresses; or their network under [`IS_ANSWER`],
    /// if they are all in one interval; or a finer table under [`IS_TABLE`], if they are in many.
    slots: Vec<u32>,
}

/// Divides the addresses from `base` on evenly. Those outside go to the first or last slot.
#[derive(Clone, Copy, Debug)]
struct Table<A> {
    base: A,
    shift: u32,
    first_slot: u32,
    last: u32,
}

impl<A: Address> Table<A> {
    #[inline]
    fn slot(&self, address: A) -> usize {
        (address.distance_above(self.base) >> self.shift).min(A::of(self.last.into())).into()
            as usize
    }
}

impl<A: Address> Intervals<A> {
    /// `networks` are first and last addresses with a number, each before those within it.
    pub fn new(networks: impl Iterator<Item = (u128, u128, u32)>) -> Self {
        let (mut intervals, mut open) = (Vec::new(), vec![(A::of(u128::MAX), NO_MATCH)]);
        let mut end_at = |last: A, network: u32| {
            if intervals.last().is_none_or(|&(before, _)| before < last) {
                intervals.push((last, network));
            }
        };
        for (first, last, network) in networks {
            while let Some((last, network)) = open.pop_if(|(last, _)| *last < A::of(first)) {
                end_at(last, network);
            }
            first
                .checked_sub(1)
                .into_iter()
                .for_each(|before| end_at(A::of(before), open[open.len() - 1].1));
            open.push((A::of(last), network));
        }
        open.into_iter().rev().for_each(|(last, network)| end_at(last, network));

        let mut all = Intervals { intervals, tables: Vec::new(), slots: Vec::new() };
        // Each table is for the intervals whose ends it tells apart.
        let mut wanted = Vec::from_iter(std::iter::once(0..(all.intervals.len() - 1).max(1)));
        while let Some(ends) = wanted.get(all.tables.len()).cloned() {
            all.add_table(ends, &mut wanted);
        }
        all.intervals.extend([(A::of(u128::MAX), NO_MATCH); COMPARED]);
        all
    }

    fn add_table(&mut self, mut ends: Range<usize>, wanted: &mut Vec<Range<usize>>) {
        let [bottom, top]: [u128; 2] =
            [ends.start, ends.end - 1].map(|at| self.intervals[at].0.into());
        let bits = (ends.len().ilog2() + 1).min(MOST_SLOT_BITS);
        let shift = (u128::BITS - (top - bottom).leading_zeros()).saturating_sub(bits);
        // Aligned as networks are, so that a wide one fills its slots whole.
        let base = bottom >> shift << shift;
        let table = Table {
            base: A::of(base),
            shift,
            first_slot: self.slots.len() as u32,
            last: ((top - base) >> shift) as u32,
        };
        for slot in 0..=table.last as usize {
            let own = self.intervals[ends.clone()]
                .iter()
                .take_while(|it| table.slot(it.0) == slot)
                .count();
            let (last, network) = self.intervals[ends.start];
            // The last slot also has all the addresses beyond the table.
            if slot < table.last as usize && table.slot(A::of(last.into() + 1)) > slot {
                self.slots.push(IS_ANSWER | network);
            } else if own > COMPARED {
                self.slots.push(IS_TABLE | wanted.len() as u32);
                wanted.push(ends.start..ends.start + own);
            } else {
                self.slots.push(ends.start as u32);
            }
            ends.start += own;
        }
        self.tables.push(table);
    }

    /// The number of the longest network that holds `address`, or [`NO_MATCH`].
    #[inline]
    pub fn find(&self, address: A) -> u32 {
        let mut next = self.slots[self.tables[0].slot(address)];
        while next >= IS_TABLE {
            let table = &self.tables[(next - IS_TABLE) as usize];
            next = self.slots[table.first_slot as usize + table.slot(address)];
        }
        if next >= IS_ANSWER {
            return next - IS_ANSWER;
        }
        let near = &self.intervals[next as usize..][..COMPARED + 1];
        near[near[..COMPARED].iter().filter(|&&(last, _)| last < address).count()].1
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.intervals[..])
            + size_of_val(&self.tables[..])
            + size_of_val(&self.slots[..])
    }
}
