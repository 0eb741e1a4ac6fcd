//! Gathers the members of a new bitmap within a budget of memory. Scattered ones are kept apart,
//! where they can spill to disk, and join the rest only as the file is written.

use std::alloc::Layout;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use bitsift_bitmap::{BucketWriter, Roaring, Roaring64};
use bitsift_io::{BitmapFile, KeyKind};

use super::file::{self, too_high_for_redis};
use super::scattered::Scattered;
use crate::saved::Format;

/// About what an allocator adds to each block.
const BLOCK_HEADER_BYTES: usize = 16;
const MOST_SCATTERED_BYTES: u64 = 128 << 20;
const MOST_BATCHED: u64 = 1 << 23;

pub struct Collector {
    /// All members of 32 bits, and the crowds among the others.
    crowded: Roaring64,
    scattered: Scattered,
    memory: u64,
}

impl Collector {
    /// Scattered members spill into `directory`. It is an error if the others outgrow `memory`.
    pub fn new(memory: Option<u64>, directory: PathBuf) -> Collector {
        let memory = memory.unwrap_or(u64::MAX);
        let scattered = Scattered::new((memory / 16).min(MOST_SCATTERED_BYTES) as usize, directory);
        Collector { crowded: Roaring64::new(), scattered, memory }
    }

    /// How many members to add at a time. Each batch costs a pass over the bitmap.
    pub fn batch_size(&self) -> usize {
        (self.memory / 256).min(MOST_BATCHED) as usize
    }

    /// `members` ascend, and may repeat.
    pub fn add_sorted(&mut self, members: &[u64]) -> Result<()> {
        let containers = || members.chunk_by(|a, b| a >> 16 == b >> 16);
        let is_crowd = |members: &&[u64]| {
            members[0] >> 32 == 0
                || members.chunk_by(u64::eq).nth(Roaring64::FEWEST_IN_CONTAINER - 1).is_some()
        };
        self.crowded.extend(containers().filter(is_crowd).flatten());
        let mut others = containers().filter(|members| !is_crowd(members));
        others.try_for_each(|members| self.scattered.add(members))?;
        if self.crowded_bytes() > self.memory / 2 {
            self.crowded.optimize();
        }
        check_room(self.crowded_bytes(), self.memory)
    }

    pub fn write(mut self, kind: KeyKind, format: Format, output: &mut dyn Write) -> Result<()> {
        let Some(sample) = self.scattered.sample() else {
            return file::write(self.crowded, kind, format, 0, output);
        };
        self.crowded.optimize();
        match format {
            Format::Redis => Err(too_high_for_redis(sample)),
            Format::Parquet => file::write(self.crowded, kind, format, 0, output),
            Format::Roaring | Format::Roaring64 => self.write_portable(output),
            Format::Native => Ok(BitmapFile::write_around(kind, output, |payload| {
                self.write_portable(payload)
                    .map_err(|it| it.downcast().unwrap_or_else(io::Error::other))
            })?),
        }
    }

    fn crowded_bytes(&self) -> u64 {
        bytes_of(self.crowded.allocations())
    }

    /// Writes the 64-bit format, which takes a first pass to count the upper halves.
    fn write_portable(&mut self, output: &mut dyn Write) -> Result<()> {
        let (held, memory, batch_size) = (self.crowded_bytes(), self.memory, self.batch_size());
        let crowded: Vec<_> = std::mem::take(&mut self.crowded).into_buckets().collect();
        let highs: Vec<u32> = crowded.iter().map(|(high, _)| *high).collect();
        let (mut count, mut last) = (highs.len() as u64, None);
        self.scattered.for_each(|member| {
            let high = (member >> 32) as u32;
            count +=
                u64::from(last.replace(high) != Some(high) && highs.binary_search(&high).is_err());
            Ok(())
        })?;
        let mut writer = BucketWriter::new(output, count)?;

        let mut crowded = crowded.iter().map(|(high, bucket)| (*high, bucket)).peekable();
        let mut write_up_to = |next: Option<(u32, Roaring)>| -> io::Result<()> {
            let is_due = |high| next.as_ref().is_none_or(|(next, _)| high < *next);
            while let Some((high, bucket)) = crowded.next_if(|&(high, _)| is_due(high)) {
                writer.write(high, bucket)?;
            }
            let Some((high, mut bucket)) = next else { return Ok(()) };
            if let Some((_, more)) = crowded.next_if(|&(other, _)| other == high) {
                bucket |= more;
            }
            bucket.optimize();
            writer.write(high, &bucket)
        };
        let (mut open, mut lows) = (None::<(u32, Roaring)>, Vec::new());
        let settle = |open: &mut Option<(u32, Roaring)>, lows: &mut Vec<u32>| {
            let Some((_, bucket)) = open else { return Ok(()) };
            *bucket |= &Roaring::from_slice(lows);
            lows.clear();
            check_room(held + bytes_of(bucket.allocations()), memory)
        };
        self.scattered.for_each(|member| {
            let high = (member >> 32) as u32;
            if open.as_ref().is_none_or(|(current, _)| *current != high) {
                settle(&mut open, &mut lows)?;
                open.replace((high, Roaring::new()))
                    .map(|done| write_up_to(Some(done)))
                    .transpose()?;
            } else if lows.len() >= batch_size {
                settle(&mut open, &mut lows)?;
            }
            lows.push(member as u32);
            Ok(())
        })?;
        settle(&mut open, &mut lows)?;
        write_up_to(open)?;
        write_up_to(None)?;
        Ok(writer.finish()?)
    }
}

fn bytes_of(blocks: impl Iterator<Item = Layout>) -> u64 {
    blocks.map(|block| (block.size() + BLOCK_HEADER_BYTES) as u64).sum()
}

/// The other half is for batches.
fn check_room(bytes: u64, memory: u64) -> Result<()> {
    if bytes > memory / 2 {
        bail!(bitsift_table::Error::memory(memory));
    }
    Ok(())
}
