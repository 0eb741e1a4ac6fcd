//! Writes the results that a table holds. They are picked and sorted in place, in its own slots.

use rayon::prelude::*;

use super::partition::{Arena, Partition, Slot, is_empty, key_of};
use crate::Result;
use crate::plan::{Order, Plan};
use crate::runs::{Cursor, merge};
use crate::sink::{Encoding, Record, Sink};

/// How many keys ahead the bytes of a long one are prefetched.
const AHEAD: usize = 12;

pub fn drain<const WORDS: usize>(
    mut partitions: Vec<Partition<WORDS>>,
    plan: Plan,
    sink: &Sink,
) -> Result<()> {
    if plan.encoding == Encoding::Nothing {
        sink.count(partitions.iter().map(|partition| partition.len() as u64).sum());
        return Ok(());
    } else if plan.streams() {
        return Ok(());
    }
    let results =
        partitions.par_iter_mut().with_max_len(1).map(|partition| Results::of(partition, plan));
    match plan.order {
        Order::Any => results.try_for_each(|results| merge(&mut [results], u64::MAX, sink)),
        Order::FirstSeen => merge(&mut results.collect::<Vec<_>>(), u64::MAX, sink),
        Order::Frequency(most) => merge(&mut results.collect::<Vec<_>>(), most, sink),
    }
}

struct Results<'a, const WORDS: usize> {
    slots: &'a [Slot<WORDS>],
    arena: &'a Arena,
}

#[inline]
fn state<const WORDS: usize>(slot: &Slot<WORDS>) -> u64 {
    slot.get(2).copied().unwrap_or(0)
}

/// The first position if that is kept, and otherwise lowest for the most frequent.
#[inline]
fn rank<const WORDS: usize>(slot: &Slot<WORDS>) -> u64 {
    slot.get(3).copied().unwrap_or(!state(slot))
}

impl<'a, const WORDS: usize> Results<'a, WORDS> {
    fn of(Partition { slots, arena, .. }: &'a mut Partition<WORDS>, plan: Plan) -> Self {
        let (slots, mut kept) = (&mut **slots, 0);
        for at in 0..slots.len() {
            slots[kept] = slots[at];
            kept += usize::from(!is_empty(&slots[at]) & plan.tally.keeps(state(&slots[at])));
        }
        let mut slots = &mut slots[..kept];
        let compare = |a: &Slot<WORDS>, b: &Slot<WORDS>| {
            rank(a)
                .cmp(&rank(b))
                .then_with(|| arena.bytes_of(key_of(a)).cmp(arena.bytes_of(key_of(b))))
        };
        match plan.order {
            Order::Any => {}
            Order::FirstSeen => slots.sort_unstable_by_key(rank),
            Order::Frequency(most) => {
                if most < kept as u64 {
                    slots = slots.select_nth_unstable_by(most as usize, compare).0;
                }
                slots.sort_unstable_by(compare);
            }
        }
        Results { slots, arena }
    }
}

impl<const WORDS: usize> Cursor for Results<'_, WORDS> {
    #[inline]
    fn current(&self) -> Option<Record<'_>> {
        self.slots.first().map(|slot| Record {
            rank: rank(slot),
            count: state(slot),
            key: self.arena.bytes_of(key_of(slot)),
        })
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.slots.split_off_first();
        if let Some(later) = self.slots.get(AHEAD).map(key_of).filter(|key| key.is_long()) {
            self.arena.prefetch(later.place());
        }
        Ok(())
    }
}
