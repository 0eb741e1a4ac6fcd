//! Numbers for the jobs that need neither order nor counts, in at most two bits each.
//!
//! They are split by their top byte into buckets. A bucket is a plain list until that would be as
//! large as its bitmaps, so few numbers take little memory. Lists spill if the budget is short.

use std::sync::Mutex;

use rayon::prelude::*;

use super::bits::Bits;
use super::list::{List, SpillWriter};
use super::{BUCKETS, Kind, Picked, workers};
use crate::Result;
use crate::context::Context;
use crate::memory::Pages;
use crate::plan::Tally;
use crate::sink::{Encoding, Sink};

const PAGE: usize = 4096;

/// The numbers that share a top byte: as bits, or as a list.
#[derive(Default)]
struct Bucket {
    dense: Option<Bits>,
    list: List<u32>,
}

impl Bucket {
    fn is_empty(&self) -> bool {
        self.dense.is_none() && !self.list.has_spilled() && self.list.len() == 0
    }

    fn memory(&self) -> usize {
        self.dense.as_ref().map_or((4 * self.list.len()).next_multiple_of(PAGE), Bits::memory)
    }

    /// A new list has room for `capacity` numbers.
    fn take(&mut self, input: usize, numbers: &[u32], capacity: usize) -> Result<()> {
        match &mut self.dense {
            _ if numbers.is_empty() => {}
            Some(bits) => bits.add(input, numbers),
            None => {
                if self.list.capacity() == 0 {
                    self.list.move_to(Pages::new(capacity)?);
                }
                assert!(self.list.push(input, numbers).is_empty(), "room was made for the wave");
            }
        }
        Ok(())
    }

    fn make_dense(&mut self, tally: Tally) -> Result<()> {
        let bits = self.dense.insert(Bits::new(tally)?);
        self.list.stretches().for_each(|(input, numbers)| bits.add(input, numbers));
        self.list.release();
        Ok(())
    }
}

pub struct Unordered<'a> {
    tally: Tally,
    context: &'a Context<'a>,
    buckets: Vec<Bucket>,
    file: SpillWriter<'a>,
}

impl<'a> Unordered<'a> {
    pub fn new(tally: Tally, context: &'a Context) -> Self {
        let buckets = (0..BUCKETS).map(|_| Bucket::default()).collect();
        Unordered { tally, context, buckets, file: SpillWriter::new(&context.temporary) }
    }

    fn workers(&self) -> usize {
        workers(Bits::bytes(self.tally), self.context)
    }

    pub fn memory(&self) -> usize {
        self.buckets.iter().map(Bucket::memory).sum::<usize>()
            + self.workers() * Bits::bytes(self.tally)
    }

    /// `others` bytes of the budget are in other hands.
    pub fn take(&mut self, picked: &[Picked], others: usize) -> Result<()> {
        let (tally, bytes) = (self.tally, Bits::bytes(self.tally));
        // The table must be able to go on too, and the lists grow by a wave before they are checked.
        let limit =
            self.context.budget.keys.saturating_sub(others.max(self.context.budget.keys / 64));
        let incoming: usize = picked.iter().map(Picked::len).sum();
        let may_stay =
            if limit >= (BUCKETS + self.workers()) * bytes { BUCKETS } else { limit / 2 / bytes };
        let mut staying = self.buckets.iter().filter(|bucket| bucket.dense.is_some()).count();
        let spills_all = may_stay < BUCKETS && self.memory() + 4 * incoming > limit;
        for (number, bucket) in self.buckets.iter_mut().enumerate() {
            let more: usize = picked.iter().map(|picked| picked.numbers(number).len()).sum();
            let overflows = bucket.dense.is_none() && 4 * (bucket.list.len() + more) > bytes;
            if overflows && staying < may_stay && !bucket.list.has_spilled() {
                bucket.make_dense(tally)?;
                staying += 1;
            } else if overflows || spills_all {
                bucket.list.spill(&self.file)?;
                bucket.list.release();
            }
        }
        let capacity = (bytes / 4).max(incoming);
        self.buckets.par_iter_mut().enumerate().try_for_each(|(number, bucket)| {
            picked.iter().try_for_each(|it| bucket.take(it.input, it.numbers(number), capacity))
        })
    }

    pub fn finish(self, kind: Kind, sink: &Sink) -> Result<()> {
        let (workers, file) = (self.workers(), self.file.finish()?);
        let waiting = Mutex::new((0..).zip(self.buckets).filter(|(_, bucket)| !bucket.is_empty()));
        let next = || waiting.lock().ok()?.next();
        (0..workers).into_par_iter().try_for_each(|_| {
            let mut spare = None;
            sink.batch(|batch| {
                while let Some((number, Bucket { dense, list })) = next() {
                    let mut bits =
                        dense.or(spare.take()).map_or_else(|| Bits::new(self.tally), Ok)?;
                    list.read(&file, |input, numbers| {
                        bits.add(input, numbers);
                        Ok(())
                    })?;
                    match sink.encoding {
                        Encoding::Key { end } => bits.drain(|low| {
                            batch.push_encoded(|_, bytes| {
                                kind.write(number << 24 | low, bytes);
                                bytes.push(end);
                            })
                        })?,
                        _ => sink.count(bits.drain_count()),
                    }
                    spare = Some(bits);
                }
                Ok(())
            })
        })
    }
}
