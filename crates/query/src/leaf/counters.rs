//! Counts rows by a short hash of their keys. No group has more rows than its *counter*, and counting
//! those needs no table of keys and only four bytes a row.
//!
//! Each block's rows are sorted by the top bits of their hashes, which name a *partition*. The counters of
//! one partition are then counted at a time, in cache.

use bitsift_bitmap::kernel::{self, prefetch};
use bitsift_value::Result;

use super::scan::Scan;
use super::subset::Subset;
use crate::expr::{DECODED_ROWS, Expr, evaluate, hashed};
use crate::runtime::{Claim, Stage, parallel};

/// A partition has 2^16 counters, and about so many rows unless the partitions would be too many.
const ROWS_A_PARTITION: u64 = 4096;
const MOST_PARTITION_BITS: u32 = 9;
const BLOCKS_AHEAD: usize = 4;
const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct Counters<'a> {
    scan: &'a Scan,
    shares: Vec<Share>,
    partitions: usize,
}

/// The blocks that one thread has sorted.
struct Share {
    /// For each row, its counter in its partition, above its place in its block.
    entries: Vec<u32>,
    /// Each block's number, where its entries start, and where from there each partition starts.
    blocks: Vec<(usize, usize, Vec<u32>)>,
    claim: Claim,
}

/// How many rows the fullest counters have.
pub(super) struct Fullest {
    /// So many of them as were asked for have at least this many.
    pub rows: u32,
    of_partitions: Vec<u32>,
}

impl<'a> Counters<'a> {
    /// Another `seed` puts other groups together.
    pub fn new(rows: &Subset<'a>, keys: &[Expr], seed: u64) -> Result<Self> {
        let word = |key: &Expr| match key.data_type.has_bytes() || key.data_type.has_equal_keys() {
            true => hashed(key.clone()),
            false => Ok(key.clone()),
        };
        let (scan, words) = (rows.scan, keys.iter().map(word).collect::<Result<Vec<_>>>()?);
        let expected = rows.rows();
        let bits = (expected / ROWS_A_PARTITION).max(1).ilog2().min(MOST_PARTITION_BITS);
        let start = || {
            let (entries, claim) =
                (kernel::vec_in_huge_pages(expected as usize), scan.runtime.budget.claim());
            (Share { entries, blocks: Vec::new(), claim }, None, Vec::new())
        };
        let threads = parallel::fold(scan.tasks.len(), start, |(share, known, counters), at| {
            rows.visit(at, |task, selection, work| {
                known.take_if(|(segment, _)| *segment != task.segment);
                let (_, evaluator) =
                    known.get_or_insert_with(|| (task.segment, scan.evaluator(task)));
                counters.clear();
                for members in selection.members().chunks(DECODED_ROWS) {
                    let mut source = evaluator.rows(task.block, members, &mut work.slicer);
                    let (strip, mut hashes) =
                        (source.all(), vec![seed.wrapping_mul(ODD); members.len()]);
                    for word in &words {
                        let values = evaluate(word, &mut source, &strip)?;
                        let mut words = values.map_keys(|key| key as u64);
                        kernel::fill_marked(&mut words, values.nulls(), ODD);
                        hashes = kernel::map_pairs(&hashes, &words, |a, b| (mix(a ^ b), false)).0;
                    }
                    counters
                        .extend(kernel::map(&hashes, move |it| (mix(it) >> (48 - bits)) as u32));
                }
                share.add(at, counters, selection.members(), 1 << bits)
            })
        })?;
        Ok(Counters {
            scan,
            shares: threads.into_iter().map(|it| it.0).collect(),
            partitions: 1 << bits,
        })
    }

    /// Visits the entries that each block has in `partition`, with that block's number.
    #[inline]
    fn for_each_piece(&self, partition: usize, mut visit: impl FnMut(usize, &[u32])) {
        for Share { entries, blocks, .. } in &self.shares {
            let piece = |(_, first, starts): &(_, usize, Vec<u32>)| {
                &entries[first + starts[partition] as usize..first + starts[partition + 1] as usize]
            };
            for (at, block) in blocks.iter().enumerate() {
                let later = blocks.get(at + BLOCKS_AHEAD).map_or(&[][..], piece);
                (0..size_of_val(later).min(1024)).step_by(64).for_each(|it| prefetch(later, it));
                visit(block.0, piece(block));
            }
        }
    }

    /// Folds each of `partitions`, given the rows of each of its counters, which `step` must leave at 0.
    fn fold<S: Default + Send>(
        &self,
        partitions: &[usize],
        step: impl Fn(&mut S, usize, &mut [u32; 1 << 16]) + Sync,
    ) -> Result<Vec<S>> {
        let (runtime, start) = (&self.scan.runtime, || (S::default(), bytemuck::zeroed_box()));
        let states = parallel::fold(partitions.len(), start, |state, at| {
            let (state, counts): &mut (S, Box<[u32; 1 << 16]>) = state;
            runtime.stats.measure(Stage::Aggregate, || {
                self.for_each_piece(partitions[at], |_, entries| {
                    entries.iter().for_each(|&entry| counts[entry as usize >> 16] += 1)
                });
                step(state, partitions[at], counts);
            });
            runtime.check()
        })?;
        Ok(states.into_iter().map(|it| it.0).collect())
    }

    /// Of the `count` fullest counters.
    pub fn fullest(&self, count: usize) -> Result<Fullest> {
        /// Keeps the `count` greatest, and returns the least of those.
        fn cut(sizes: &mut Vec<u32>, count: usize) -> u32 {
            sizes.sort_unstable_by_key(|&it| !it);
            sizes.resize(count, 0);
            sizes[count - 1]
        }
        type Seen = (Vec<u32>, u32, Vec<(usize, u32)>);
        let threads = self.fold(
            &Vec::from_iter(0..self.partitions),
            |seen: &mut Seen, partition, counts| {
                let ((sizes, cutoff, of_partitions), mut most) = (seen, 0);
                self.for_each_piece(partition, |_, entries| {
                    for &entry in entries {
                        let size = std::mem::take(&mut counts[entry as usize >> 16]);
                        most = size.max(most);
                        if size > *cutoff {
                            sizes.push(size);
                            if sizes.len() > 2 * count {
                                *cutoff = cut(sizes, count);
                            }
                        }
                    }
                });
                of_partitions.push((partition, most));
            },
        )?;
        let (mut all, mut of_partitions) = (Vec::new(), vec![0; self.partitions]);
        for (sizes, _, own) in threads {
            all.extend(sizes);
            own.into_iter().for_each(|(partition, most)| of_partitions[partition] = most);
        }
        Ok(Fullest { rows: cut(&mut all, count), of_partitions })
    }

    /// The rows of the counters that have at `least` so many, and the number of those counters.
    pub fn rows_from(&self, least: u32, fullest: &Fullest) -> Result<(Subset<'a>, u64)> {
        let reaches = |&it: &usize| fullest.of_partitions[it] >= least;
        let (partitions, blocks) =
            (Vec::from_iter((0..self.partitions).filter(reaches)), self.scan.tasks.len());
        let threads = self.fold(
            &partitions,
            |(rows, counters): &mut (Vec<Vec<u16>>, u64), partition, counts| {
                rows.resize(blocks, Vec::new());
                self.for_each_piece(partition, |block, entries| {
                    let kept =
                        kernel::keep(entries, |at| counts[entries[at] as usize >> 16] >= least);
                    rows[block].extend(kept.into_iter().map(|entry| entry as u16));
                });
                self.for_each_piece(partition, |_, entries| {
                    let sizes =
                        entries.iter().map(|&it| std::mem::take(&mut counts[it as usize >> 16]));
                    *counters += sizes.map(|size| u64::from(size >= least)).sum::<u64>();
                });
            },
        )?;
        let (mut all, mut counters) = (vec![Vec::new(); blocks], 0);
        for (rows, own) in threads {
            all.iter_mut().zip(rows).for_each(|(all, rows)| all.extend(rows));
            counters += own;
        }
        Ok((Subset::listed(self.scan, all), counters))
    }
}

#[inline(always)]
fn mix(word: u64) -> u64 {
    (word ^ word >> 32).wrapping_mul(ODD)
}

impl Share {
    /// Adds the `members` of a block, which are in these `counters`.
    fn add(
        &mut self,
        block: usize,
        counters: &[u32],
        members: &[u16],
        partitions: usize,
    ) -> Result<()> {
        const MOST: usize = 1 << MOST_PARTITION_BITS;
        let (mut next, mut starts) = ([0; MOST], vec![0]);
        counters.iter().for_each(|&counter| next[(counter as usize >> 16) % MOST] += 1);
        for (partition, count) in next[..partitions].iter_mut().enumerate() {
            starts.push(starts[partition] + std::mem::replace(count, starts[partition]));
        }
        let first = self.entries.len();
        // As much again is for the rows that are listed.
        self.claim.add(2 * size_of_val(counters) + size_of_val(&starts[..]))?;
        self.entries.resize(first + counters.len(), 0);
        let entries = &mut self.entries[first..];
        for (&counter, &row) in counters.iter().zip(members) {
            let place = &mut next[(counter as usize >> 16) % MOST];
            entries[*place as usize] = counter << 16 | u32::from(row);
            *place += 1;
        }
        self.blocks.push((block, first, starts));
        Ok(())
    }
}
