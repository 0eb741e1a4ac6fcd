//! How the memory of a job is shared out.

use bitsift_io::lines::ReadLimits;

use crate::{Error, Result};

const MIB: usize = 1 << 20;
/// The smallest memory budget, in bytes.
pub const LEAST_MEMORY: u64 = 64 << 20;

/// Code, the buffers of spill files, and a decompressor's window.
const PROGRAM: usize = 18 * MIB;
/// A thread's stack and output buffer.
const PER_THREAD: usize = 192 << 10;
/// At worst, when empty lines follow numbers, a byte of a wave needs this many in reading and bookkeeping.
const WAVE_EXPANSION: usize = 52;
/// A long line can be in this many buffers at once.
const LINE_COPIES: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub reading: ReadLimits,
    /// What is left for keys: tables, bitmaps, and later the buffers that merge runs.
    pub keys: usize,
    /// How many files the input spills to. A spill file that is still too large makes fewer, so
    /// that 256 descriptors do for any input.
    pub fan_out: [usize; 2],
    /// The bits of a hash that count. Tests clear them, to make every key collide.
    pub hash_mask: u64,
}

impl Budget {
    pub fn new(memory: Option<u64>) -> Result<Budget> {
        let memory = memory.unwrap_or_else(|| bitsift_io::default_memory().max(LEAST_MEMORY));
        if memory < LEAST_MEMORY {
            return Err(Error::Budget);
        }
        let (memory, threads) =
            (usize::try_from(memory).unwrap_or(usize::MAX), rayon::current_num_threads());
        // A wave should stay in the cache between its passes, and have a few chunks a thread.
        let wave = (memory / 256).min(threads.max(2) * MIB);
        let wave_chunks = (wave / (32 << 10)).min(6 * threads.max(2));
        let longest_line = (memory / 64).min(16 * MIB).max(memory / 256).min(1024 * MIB);
        let others = PROGRAM
            + (threads * PER_THREAD).min(memory / 4)
            + WAVE_EXPANSION * wave
            + LINE_COPIES * longest_line;
        Ok(Budget {
            reading: ReadLimits { chunk_bytes: wave / wave_chunks, wave_chunks, longest_line },
            keys: memory - others,
            fan_out: [128, 16],
            hash_mask: u64::MAX,
        })
    }
}
