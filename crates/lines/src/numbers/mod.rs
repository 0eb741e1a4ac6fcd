//! Keys that are 32-bit integers or IPv4 addresses, in at most two bits each.
//!
//! They are split by their top byte into buckets. A bucket is a plain list until that would be as
//! large as its bitmaps, so few numbers take little memory. Lists spill if the budget is short.

mod bits;
mod bucket;

use std::sync::Mutex;

use bitsift_io::lines::{Chunk, numeric};
use rayon::prelude::*;

use self::bits::Bits;
use self::bucket::Bucket;
use crate::Result;
use crate::job::Context;
use crate::plan::Tally;
use crate::sink::{Encoding, Sink};
use crate::temporary::Spool;

const BUCKETS: usize = 256;
const SAMPLE: usize = 1000;

#[derive(Clone, Copy)]
pub enum Kind {
    Integers,
    Addresses,
}

impl Kind {
    #[inline(always)]
    pub fn parse(self, key: &[u8]) -> Option<u32> {
        match self {
            Kind::Integers => numeric::parse_integer(key)?.try_into().ok(),
            Kind::Addresses => numeric::parse_address(key),
        }
    }

    #[inline]
    fn write(self, number: u32, output: &mut Vec<u8>) {
        match self {
            Kind::Integers => numeric::write_integer(number.into(), output),
            Kind::Addresses => numeric::write_address(number, output),
        }
    }
}

/// The numbers of one chunk.
#[derive(Default)]
pub struct Picked {
    input: usize,
    found: Vec<u32>,
    sorted: Vec<u32>,
    /// Where each bucket's end in `sorted`.
    ends: Vec<u32>,
}

impl Picked {
    pub fn start(&mut self, input: usize) {
        self.input = input;
        self.found.clear();
    }

    #[inline]
    pub fn push(&mut self, number: u32) {
        self.found.push(number);
    }

    /// Follows the last `push`.
    pub fn sort(&mut self) {
        crate::grouping::sort(
            self.found.iter().map(|&number| ((number >> 24) as u8, number)),
            &mut self.sorted,
            &mut self.ends,
        );
    }
}

pub struct Numbers<'a> {
    kind: Kind,
    tally: Tally,
    context: &'a Context<'a>,
    buckets: Vec<Bucket>,
    spool: Option<Spool<'a>>,
}

impl<'a> Numbers<'a> {
    /// Only if most of the first keys are numbers of one kind.
    pub fn if_suited(wave: &[Chunk], tally: Tally, context: &'a Context) -> Option<Self> {
        let sample: Vec<&[u8]> =
            wave[0].lines().filter_map(|line| context.rule.key(line)).take(SAMPLE).collect();
        let is_usual = |kind: &Kind| {
            2 * sample.iter().filter_map(|key| kind.parse(key)).count() > sample.len()
        };
        let kind = [Kind::Integers, Kind::Addresses].into_iter().find(is_usual)?;
        let buckets = (0..BUCKETS).map(|_| Bucket::default()).collect();
        Some(Numbers { kind, tally, context, buckets, spool: None })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How many threads can each have a bucket's bitmaps beside the lists.
    fn workers(&self) -> usize {
        (self.context.budget.keys / 4 / Bits::bytes(self.tally))
            .clamp(1, rayon::current_num_threads())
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
        let group =
            |picked: &'_ Picked, bucket: usize| crate::grouping::group(&picked.ends, bucket);
        let incoming: usize = picked.iter().map(|picked| picked.sorted.len()).sum();
        let may_stay =
            if limit >= (BUCKETS + self.workers()) * bytes { BUCKETS } else { limit / 2 / bytes };
        let mut staying = self.buckets.iter().filter(|bucket| bucket.is_dense()).count();
        let spills_all = may_stay < BUCKETS && self.memory() + 4 * incoming > limit;
        for (number, bucket) in self.buckets.iter_mut().enumerate() {
            let overflows =
                bucket.would_overflow(picked.iter().map(|it| group(it, number).len()).sum(), bytes);
            if overflows && staying < may_stay && !bucket.has_spilled() {
                bucket.make_dense(tally)?;
                staying += 1;
            } else if overflows || spills_all {
                let spool = match &mut self.spool {
                    Some(spool) => spool,
                    none => none.insert(self.context.temporary.create()?),
                };
                bucket.spill(spool)?;
            }
        }
        self.buckets.par_iter_mut().enumerate().try_for_each(|(number, bucket)| {
            let capacity = (bytes / 4).max(incoming);
            picked
                .iter()
                .try_for_each(|it| bucket.take(it.input, &it.sorted[group(it, number)], capacity))
        })
    }

    pub fn finish(mut self, sink: &Sink) -> Result<()> {
        let (workers, spilled) =
            (self.workers(), self.spool.take().map(Spool::finish).transpose()?.map(Mutex::new));
        let waiting = Mutex::new((0..).zip(self.buckets).filter(|(_, bucket)| !bucket.is_empty()));
        let next = || waiting.lock().ok()?.next();
        (0..workers).into_par_iter().try_for_each(|_| {
            let mut spare = None;
            sink.batch(|batch| {
                while let Some((number, bucket)) = next() {
                    let mut bits = bucket.into_bits(
                        spare.take(),
                        self.tally,
                        spilled.as_ref(),
                        &self.context.temporary,
                    )?;
                    match sink.encoding {
                        Encoding::Key { end } => bits.drain(|low| {
                            batch.push_encoded(|_, bytes| {
                                self.kind.write(number << 24 | low, bytes);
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
