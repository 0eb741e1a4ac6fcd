//! Numbers for the jobs that need order or counts.
//!
//! Each line adds an [entry](super::entry) to the list of its bucket. A list that is full is first
//! *condensed*: it loses the entries that cannot change the answer. Only if that frees too little does it
//! grow, or spill. So memory follows the distinct numbers, and each bucket is worked on in the cache. At the
//! end each list is *settled*, which leaves only the entries of results.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::bits::Bits;
use super::counter::Counter;
use super::entry::{self, INDEX};
use super::list::{List, SpillReader, SpillWriter};
use super::{BUCKETS, Kind, Picked, replay, workers};
use crate::context::Context;
use crate::memory::Pages;
use crate::plan::{Order, Plan, Tally};
use crate::{Result, leaders};

const FIRST_CAPACITY: usize = 64 << 10;
const GROWTH: usize = 4;
/// A thread takes so many buckets at a time.
const BUCKETS_A_TURN: usize = 8;

#[derive(Default)]
struct Bucket {
    list: List<u64>,
    /// For an intersection, how many inputs after the first have been applied to it and dropped.
    applied: usize,
}

/// What a thread condenses and settles lists with.
enum Tool {
    Bits(Box<Bits>),
    /// With how many of the most frequent numbers are wanted.
    Counter(Counter, u64),
}

/// What all threads need to know.
#[derive(Clone, Copy)]
struct Rules {
    plan: Plan,
    kind: Kind,
    first_capacity: usize,
    most_capacity: usize,
}

pub struct Ledger<'a> {
    rules: Rules,
    context: &'a Context<'a>,
    buckets: Vec<Bucket>,
    /// One for each thread that works, made when it is first needed.
    tools: Vec<Option<Tool>>,
    tool_bytes: usize,
    file: SpillWriter<'a>,
}

impl<'a> Ledger<'a> {
    pub fn new(plan: Plan, kind: Kind, context: &'a Context) -> Self {
        let keys = context.budget.keys;
        let (tool_bytes, most_capacity) = if let Order::Frequency(_) = plan.order {
            // A counter must hold a whole list.
            let share = keys / 8 / rayon::current_num_threads() / 16;
            let capacity = 1 << share.clamp(4, 2 << entry::INDEX_BITS).ilog2();
            (16 * capacity, capacity)
        } else {
            (Bits::bytes(plan.tally), usize::MAX)
        };
        let first_capacity = (keys / 3 / BUCKETS / 8).clamp(4, FIRST_CAPACITY.min(most_capacity));
        Ledger {
            rules: Rules { plan, kind, first_capacity, most_capacity },
            context,
            buckets: (0..BUCKETS).map(|_| Bucket::default()).collect(),
            tools: (0..workers(tool_bytes, context)).map(|_| None).collect(),
            tool_bytes,
            file: SpillWriter::new(&context.temporary),
        }
    }

    pub fn counts(&self) -> bool {
        matches!(self.rules.plan.order, Order::Frequency(_))
    }

    pub fn memory(&self) -> usize {
        let capacity = |bucket: &Bucket| bucket.list.capacity().max(self.rules.first_capacity);
        8 * self.buckets.iter().map(capacity).sum::<usize>()
            + (self.tools.len() * self.tool_bytes).max(replay::MEMORY)
    }

    /// `others` bytes of the budget are in other hands.
    pub fn take(&mut self, picked: &[Picked], others: usize) -> Result<()> {
        let (rules, keys) = (self.rules, self.context.budget.keys);
        // The table must be able to go on too.
        let room = AtomicUsize::new(keys.saturating_sub(others.max(keys / 4) + self.memory()));
        each_bucket(&mut self.buckets, &mut self.tools, |number, bucket, tool| {
            for picked in picked {
                let mut rest = bucket.list.push(picked.input, picked.entries(number));
                while !rest.is_empty() {
                    bucket.make_room(rules, tool, &room, &self.file)?;
                    rest = bucket.list.push(picked.input, rest);
                }
            }
            Ok(())
        })
    }

    /// The results of each bucket, which are either all in memory or all in the file.
    pub fn settle(mut self) -> Result<(Vec<List<u64>>, SpillReader<'a>)> {
        for bucket in self.buckets.iter_mut().filter(|bucket| bucket.list.has_spilled()) {
            bucket.list.spill(&self.file)?;
        }
        let (old, new) = (self.file.finish()?, SpillWriter::new(&self.context.temporary));
        each_bucket(&mut self.buckets, &mut self.tools, |number, bucket, tool| {
            let spills = bucket.list.has_spilled();
            if spills || bucket.list.len() > 0 {
                match self.rules.tool(tool)? {
                    Tool::Bits(bits) => {
                        bucket.pick_first(bits, self.rules.plan.tally, &old, &new)?
                    }
                    Tool::Counter(counter, most) => {
                        let kind = self.rules.kind;
                        let text = RefCell::new(Vec::new());
                        let order = |&entry: &u64| {
                            let number = entry::number(entry, number);
                            (
                                Reverse(entry::value(entry)),
                                kind.text_order(number, &mut text.borrow_mut()),
                            )
                        };
                        let pick = |totals: &mut [u64]| leaders::pick(totals, *most, order);
                        bucket.pick_frequent(counter, pick, &old, &new)?
                    }
                }
            }
            if spills { bucket.list.spill(&new) } else { Ok(()) }
        })?;
        Ok((self.buckets.into_iter().map(|bucket| bucket.list).collect(), new.finish()?))
    }
}

fn each_bucket(
    buckets: &mut [Bucket],
    tools: &mut [Option<Tool>],
    work: impl Fn(usize, &mut Bucket, &mut Option<Tool>) -> Result<()> + Sync,
) -> Result<()> {
    let waiting = Mutex::new((0..).step_by(BUCKETS_A_TURN).zip(buckets.chunks_mut(BUCKETS_A_TURN)));
    let next = || waiting.lock().ok()?.next();
    tools.par_iter_mut().try_for_each(|tool| {
        while let Some((first, buckets)) = next() {
            (first..).zip(buckets).try_for_each(|(number, bucket)| work(number, bucket, tool))?;
        }
        Ok(())
    })
}

impl Rules {
    fn tool(self, tool: &mut Option<Tool>) -> Result<&mut Tool> {
        Ok(match (tool, self.plan.order) {
            (Some(tool), _) => tool,
            (none, Order::Frequency(most)) => {
                none.insert(Tool::Counter(Counter::new(2 * self.most_capacity)?, most))
            }
            (none, _) => none.insert(Tool::Bits(Bits::new(self.plan.tally)?.into())),
        })
    }
}

impl Bucket {
    /// Its list may grow by as many bytes as it can take from `room`.
    fn make_room(
        &mut self,
        rules: Rules,
        tool: &mut Option<Tool>,
        room: &AtomicUsize,
        file: &SpillWriter,
    ) -> Result<()> {
        let capacity = self.list.capacity();
        if capacity == 0 {
            self.list.move_to(Pages::new(rules.first_capacity)?);
            return Ok(());
        }
        match rules.tool(tool)? {
            Tool::Bits(bits) => self.drop_repeats(bits, rules.plan.tally),
            Tool::Counter(counter, _) => self.add_up(counter, |totals| totals.len()),
        }
        if 2 * self.list.len() <= capacity {
            return Ok(());
        }
        let larger = (GROWTH * capacity).min(rules.most_capacity);
        let claim = || room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(8 * larger));
        if larger > capacity && claim().is_ok() {
            self.list.move_to(Pages::huge(larger)?);
            return Ok(());
        }
        self.list.spill(file)
    }

    /// Keeps only the entries that change a bit.
    fn drop_repeats(&mut self, bits: &mut Bits, tally: Tally) {
        let (is_whole, last) = (!self.list.has_spilled(), self.list.last_input());
        // What a later input's number means depends on all of the first input.
        self.list.retain(|input, entries| match input {
            1.. if !is_whole => entries.len(),
            _ => bits.add_and_keep_changes(input.saturating_sub(self.applied), entries),
        });
        if is_whole && matches!(tally, Tally::InAll(_)) && last > self.applied + 1 {
            bits.advance_to(last - self.applied);
            self.list.retain(|input, entries| match input {
                0 => bits.keep_candidates(entries),
                _ if input == last => entries.len(),
                _ => 0,
            });
            self.applied = last - 1;
        }
        bits.clear(self.list.items());
    }

    /// Keeps the first entry of each number that is a result.
    fn pick_first(
        &mut self,
        bits: &mut Bits,
        tally: Tally,
        old: &SpillReader,
        new: &SpillWriter,
    ) -> Result<()> {
        self.list.read(old, |input, entries| {
            bits.add(input.saturating_sub(self.applied), entries);
            Ok(())
        })?;
        if let Tally::InAll(inputs) = tally {
            bits.advance_to(inputs as usize - self.applied);
        }
        let (spilled, mut buffer) = (self.list.take_spilled(), Vec::new());
        self.list.retain(|input, entries| if input == 0 { bits.take_results(entries) } else { 0 });
        spilled.read(old, |input, entries| {
            buffer.clear();
            buffer.extend_from_slice(if input == 0 { entries } else { &[] });
            let count = bits.take_results(&mut buffer);
            self.push_results(&buffer[..count], new)
        })?;
        bits.clear(&[]);
        Ok(())
    }

    /// Leaves one entry for each number in memory, or those that `pick` moves to the front and counts.
    fn add_up(&mut self, counter: &mut Counter, pick: impl Fn(&mut [u64]) -> usize) {
        self.list.retain(|_, entries| {
            counter.start(entries.len());
            counter.add(entries, &(0..INDEX + 1));
            let totals = counter.totals();
            let count = pick(totals);
            entries[..count].copy_from_slice(&totals[..count]);
            count
        });
    }

    /// The same for the whole list. If its numbers are too many to count at once, it takes a range at a time.
    fn pick_frequent(
        &mut self,
        counter: &mut Counter,
        pick: impl Fn(&mut [u64]) -> usize,
        old: &SpillReader,
        new: &SpillWriter,
    ) -> Result<()> {
        self.add_up(counter, &pick);
        let spilled = self.list.take_spilled();
        let mut ranges = Vec::from_iter(spilled.has_spilled().then_some(0..INDEX + 1));
        while let Some(indexes) = ranges.pop() {
            counter.start(spilled.spilled_len());
            spilled.read(old, |_, entries| {
                counter.add(entries, &indexes);
                Ok(())
            })?;
            if counter.has_overflowed() {
                let middle = indexes.start.midpoint(indexes.end);
                ranges.extend([indexes.start..middle, middle..indexes.end]);
            } else {
                let totals = counter.totals();
                let count = pick(totals);
                self.push_results(&totals[..count], new)?;
            }
        }
        Ok(())
    }

    fn push_results(&mut self, entries: &[u64], file: &SpillWriter) -> Result<()> {
        let mut rest = self.list.push(0, entries);
        while !rest.is_empty() {
            self.list.spill(file)?;
            rest = self.list.push(0, rest);
        }
        Ok(())
    }
}
