//! Writes the results that a table holds.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::partition::Partition;
use crate::plan::{Order, Plan};
use crate::runs::{Cursor, merge};
use crate::sink::{Encoding, Record, Sink};
use crate::{Result, leaders};

const WINDOW: usize = 2048;

pub fn drain(mut partitions: Vec<Partition>, plan: Plan, sink: &Sink) -> Result<()> {
    if plan.encoding == Encoding::Nothing {
        sink.count(partitions.iter().map(|partition| partition.len() as u64).sum());
        return Ok(());
    } else if plan.streams {
        return Ok(());
    }
    match plan.order {
        Order::Any => partitions.par_iter().with_max_len(1).try_for_each(|partition| {
            sink.batch(|batch| kept(partition, plan).try_for_each(|record| batch.push(record)))
        }),
        Order::FirstSeen if fills_windows(&partitions) => by_windows(&partitions, plan, sink),
        Order::FirstSeen => {
            let each = partitions.iter().map(|partition| Ahead::of(kept(partition, plan)));
            merge(&mut each.collect::<Vec<_>>(), u64::MAX, sink)
        }
        Order::Frequency(most) => {
            let each = partitions.par_iter_mut().with_max_len(1);
            let each = each.map(|partition| Ahead::of(most_frequent(partition, most)));
            merge(&mut each.collect::<Vec<_>>(), most, sink)
        }
    }
}

/// Whether a window has more records than it takes visits to partitions. A spill file's may not.
fn fills_windows(partitions: &[Partition]) -> bool {
    let records: usize = partitions.iter().map(Partition::len).sum();
    let positions = partitions.iter().map(|it| it.records.last_position()).max().unwrap_or(0);
    positions / WINDOW as u64 <= (records / partitions.len()) as u64
}

/// Each partition has its records in first-seen order, and no two have the same position. So a
/// window of positions at a time is filled from all partitions, with no comparison between them.
fn by_windows(partitions: &[Partition], plan: Plan, sink: &Sink) -> Result<()> {
    let mut each: Vec<_> = partitions.iter().map(|it| Ahead::of(all(it))).collect();
    let mut window = vec![Record { rank: 0, count: 0, key: &[] }; WINDOW];
    // A bit for each position of the window whose record is still to be written.
    let mut due = [0u64; WINDOW / 64];
    sink.stream(|bytes, enough| {
        loop {
            for (word, records) in due.iter_mut().zip(window.chunks(64)) {
                while *word != 0 {
                    if bytes.len() >= enough {
                        return Ok(true);
                    }
                    sink.encoding.encode(records[word.trailing_zeros() as usize], bytes);
                    *word &= *word - 1;
                }
            }
            let Some(start) = each.iter().filter_map(|it| Some(it.current?.rank)).min() else {
                return Ok(false);
            };
            for ahead in &mut each {
                // A copy stays in registers.
                let Ahead { mut current, mut rest } = ahead.clone();
                while let Some(record) = current.filter(|it| it.rank - start < WINDOW as u64) {
                    let at = (record.rank - start) as usize;
                    window[at] = record;
                    due[at / 64] |= u64::from(plan.tally.keeps(record.count)) << (at % 64);
                    current = rest.next();
                }
                *ahead = Ahead { current, rest };
            }
        }
    })
}

fn all(partition: &Partition) -> impl Iterator<Item = Record<'_>> + Clone {
    partition.records.iter().map(|(_, record)| record)
}

fn kept(partition: &Partition, plan: Plan) -> impl Iterator<Item = Record<'_>> {
    all(partition).filter(move |record| plan.tally.keeps(record.count))
}

/// They are picked and sorted in the memory of the index, which has a word for each key.
fn most_frequent(partition: &mut Partition, most: u64) -> impl Iterator<Item = Record<'_>> {
    let (count, records) = (partition.len(), &partition.records);
    let places: &mut [u64] = &mut bytemuck::cast_slice_mut(&mut partition.groups)[..count];
    places.iter_mut().zip(records.iter()).for_each(|(word, (place, _))| *word = place);
    let order = |&place: &u64| (Reverse(records.state(place)), records.key(place));
    let count = leaders::pick(places, most, order);
    places[..count].sort_unstable_by_key(order);
    let record =
        move |(Reverse(count), key): (Reverse<u64>, _)| Record { rank: !count, count, key };
    places[..count].iter().map(order).map(record)
}

/// An iterator that has been read one record ahead.
#[derive(Clone)]
struct Ahead<'a, I> {
    current: Option<Record<'a>>,
    rest: I,
}

impl<'a, I: Iterator<Item = Record<'a>>> Ahead<'a, I> {
    fn of(mut rest: I) -> Self {
        Ahead { current: rest.next(), rest }
    }
}

impl<'a, I: Iterator<Item = Record<'a>> + Send> Cursor for Ahead<'a, I> {
    #[inline]
    fn current(&self) -> Option<Record<'_>> {
        self.current
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.current = self.rest.next();
        Ok(())
    }
}
