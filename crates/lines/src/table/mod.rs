//! A hash table that spills.
//!
//! Keys go into the table until the memory is used up. It is then *frozen*: its own keys are still
//! updated, and all others are written to spill files by their hash. Each file is later a level of
//! its own, with a new hash. So every key in a table was first seen before every key that it
//! spilled, and each level finishes some keys however badly they hash.

mod drain;
mod key;
mod partition;
mod piece;
mod records;
mod spill;

use std::sync::Mutex;

use rayon::prelude::*;

use self::key::Hasher;
use self::partition::{Partition, SLOT_BYTES};
pub use self::piece::Piece;
use self::records::{OVERHEAD, Records};
use self::spill::{Spill, Spilled};
use crate::Result;
use crate::context::Context;
use crate::plan::{Order, Plan};
use crate::runs::merge_files;
use crate::sink::{Sink, write_run};

/// The share of slots in use at which a table grows, in sixteenths.
const FULL: usize = 11;
/// The share at which one that cannot grow is frozen.
const CRAMMED: usize = 13;

/// What a level may use.
#[derive(Clone, Copy)]
struct Share {
    threads: usize,
    memory: usize,
}

impl Share {
    fn all(context: &Context) -> Share {
        Share { threads: rayon::current_num_threads(), memory: context.budget.keys }
    }
}

pub struct Level<'a> {
    plan: Plan,
    context: &'a Context<'a>,
    depth: usize,
    share: Share,
    hasher: Hasher,
    /// Threads work on one each, so none needs a lock.
    partitions: Vec<Partition>,
    /// Once frozen.
    spill: Option<Spill<'a>>,
    longest_key: usize,
}

impl<'a> Level<'a> {
    /// The level that takes the input itself.
    pub fn first(plan: Plan, context: &'a Context) -> Result<Self> {
        Self::new(plan, context, 0, Share::all(context), 0, 0)
    }

    /// Starts with room for about so many `keys` and `bytes` of them, as far as its share allows.
    fn new(
        plan: Plan,
        context: &'a Context,
        depth: usize,
        share: Share,
        keys: u64,
        bytes: u64,
    ) -> Result<Self> {
        let count = if share.threads == 1 && depth > 0 {
            1
        } else {
            (4 * share.threads).next_power_of_two().min(256)
        };
        let slots = (2 * keys).min((share.memory / 3 / SLOT_BYTES) as u64) as usize / count;
        let slab = (bytes / 4).min(share.memory as u64 / 16) as usize / count;
        let records = || Records::new(plan, slab, share.memory / 64 / count);
        let partitions =
            (0..count).map(|_| Partition::new(slots, records())).collect::<Result<_>>()?;
        let hasher = Hasher::new(count, context.budget.hash_mask);
        Ok(Level { plan, context, depth, share, hasher, partitions, spill: None, longest_key: 0 })
    }

    pub fn hasher(&self) -> &Hasher {
        &self.hasher
    }

    pub fn memory(&self) -> usize {
        self.partitions.iter().map(Partition::memory).sum()
    }

    /// Takes in the next pieces, each with the text that its keys are from. `others` bytes of the
    /// budget are in other hands.
    pub fn take(
        &mut self,
        pieces: &mut [Piece],
        texts: &[&[u8]],
        others: usize,
        sink: &Sink,
    ) -> Result<()> {
        if pieces.iter().all(Piece::is_empty) {
            return Ok(());
        }
        self.longest_key =
            pieces.iter().fold(self.longest_key, |longest, piece| longest.max(piece.longest_key));
        let may_add = pieces.iter().any(|piece| piece.may_add(self.plan.tally));
        let incoming: usize =
            pieces.iter().zip(texts).map(|(piece, text)| text.len() + OVERHEAD * piece.len()).sum();
        if self.spill.is_none() && may_add && !self.make_room(others + incoming)? {
            self.spill = Some(Spill::new(
                self.context.budget.fan_out[self.depth.min(1)],
                &self.context.temporary,
            ));
        }

        let (plan, hasher, is_frozen) = (self.plan, &self.hasher, self.spill.is_some());
        self.partitions.par_iter_mut().enumerate().with_max_len(1).try_for_each(
            |(number, partition)| {
                let mut parts = pieces.iter().zip(texts);
                parts.try_for_each(|(piece, text)| {
                    partition.take(piece, number, text, plan, hasher, is_frozen)
                })
            },
        )?;

        let each_piece = pieces.par_iter_mut().zip(texts).with_max_len(1);
        if let Some(spill) = &mut self.spill {
            each_piece.for_each(|(piece, text)| {
                piece.encode_marked_for_spill(text, plan, hasher, spill.fan_out())
            });
            spill.write(pieces)?;
        } else if plan.streams {
            each_piece.for_each(|(piece, text)| piece.encode_marked(text, sink.encoding));
            pieces.iter().try_for_each(|piece| sink.write(piece.encoded()))?;
        }
        pieces.iter_mut().for_each(|piece| piece.trim(self.context.budget.reading.chunk_bytes));
        Ok(())
    }

    /// Takes in the keys that make up `text`, from where each ends and its count.
    pub fn take_counted(
        &mut self,
        text: &[u8],
        counted: &[(usize, u64)],
        others: usize,
        sink: &Sink,
    ) -> Result<()> {
        let mut piece = Piece::default();
        piece.fill_counted(text, counted, &self.hasher);
        self.take(&mut [piece], &[text], others, sink)
    }

    /// Grows the table if it is due to, and says whether it can go on with `reserved` bytes less.
    fn make_room(&mut self, reserved: usize) -> Result<bool> {
        let sum =
            |measure: fn(&Partition) -> usize| self.partitions.iter().map(measure).sum::<usize>();
        let (keys, slots, memory) =
            (sum(Partition::len), sum(Partition::slots), sum(Partition::memory_soon));
        let limit = self.share.memory.saturating_sub(reserved);
        if self.partitions.iter().any(|partition| partition.records.is_full()) {
            return Ok(false);
        } else if keys == 0 || 16 * keys < FULL * slots {
            return Ok(keys == 0 || memory <= limit);
        }
        // The records will grow with the slots, and each thread has an old partition while it works.
        let old = slots * SLOT_BYTES * self.share.threads.min(self.partitions.len())
            / self.partitions.len();
        let wanted = if slots < 1 << 20 { 4.0 } else { 2.0 };
        let factor = (limit.saturating_sub(old) as f64 / memory as f64).min(wanted);
        if factor < 1.25 {
            return Ok(memory <= limit && 16 * keys < CRAMMED * slots);
        }
        let each = (slots as f64 * factor) as usize / self.partitions.len();
        self.partitions
            .par_iter_mut()
            .with_max_len(1)
            .try_for_each(|partition| partition.grow(each))?;
        Ok(true)
    }

    /// Writes the results of the table, and of all that it spilled. `others` bytes of the budget are
    /// still in other hands.
    pub fn finish(mut self, others: usize, sink: &Sink) -> Result<()> {
        self.share.memory = self.share.memory.saturating_sub(others);
        let Level { plan, context, depth, share, partitions, spill, longest_key, .. } = self;
        let Some(spill) = spill else { return drain::drain(partitions, plan, sink) };
        let (spilled, mut runs, mut limit) = (spill.finish()?, Vec::new(), u64::MAX);
        if let Order::Frequency(most) = plan.order {
            runs.push(write_run(&context.temporary, |run| drain::drain(partitions, plan, run))?);
            limit = most;
        } else {
            drain::drain(partitions, plan, sink)?;
        }
        // Files that surely fit side by side get a thread each, which spares all waiting on others.
        let largest = spilled.iter().map(|file| 2 * file.bytes + 80 * file.admitted).max();
        let need =
            largest.unwrap_or(0) + 4 * (longest_key + context.budget.reading.chunk_bytes) as u64;
        let side_by_side = need.saturating_mul(share.threads as u64) <= share.memory as u64;
        let (workers, each) = match side_by_side {
            true => (share.threads, Share { threads: 1, memory: share.memory / share.threads }),
            false => (1, share),
        };
        let waiting = Mutex::new(spilled.into_iter());
        let work = |_| {
            let mut runs = Vec::new();
            while let Some(file) = waiting.lock().ok().and_then(|mut waiting| waiting.next()) {
                let solve = |sink: &Sink| {
                    Self::from_spilled(file, plan, context, depth + 1, each, sink)?.finish(0, sink)
                };
                if plan.order == Order::Any {
                    solve(sink)?
                } else {
                    runs.push(write_run(&context.temporary, solve)?)
                }
            }
            Ok(runs)
        };
        runs.extend(
            (0..workers)
                .into_par_iter()
                .map(work)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten(),
        );
        merge_files(runs, longest_key, limit, share.memory, &context.temporary, sink)
    }

    fn from_spilled(
        file: Spilled,
        plan: Plan,
        context: &'a Context,
        depth: usize,
        share: Share,
        sink: &Sink,
    ) -> Result<Self> {
        let mut level = Level::new(plan, context, depth, share, file.admitted, file.bytes)?;
        let (reading, mut frames) = (context.budget.reading, file.frames());
        let mut texts = vec![Vec::new(); if share.threads == 1 { 1 } else { reading.wave_chunks }];
        let mut pieces: Vec<Piece> = texts.iter().map(|_| Piece::default()).collect();
        while let count @ 1.. =
            context.temporary.check(frames.read_wave(&mut texts, reading.chunk_bytes))?
        {
            let (pieces, texts) =
                (&mut pieces[..count], Vec::from_iter(texts[..count].iter().map(Vec::as_slice)));
            pieces
                .par_iter_mut()
                .zip(&texts)
                .with_max_len(1)
                .for_each(|(piece, text)| piece.decode(text, plan, &level.hasher));
            level.take(pieces, &texts, 0, sink)?;
        }
        Ok(level)
    }
}
