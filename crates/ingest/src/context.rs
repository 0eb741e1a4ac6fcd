//! What a pass over the files may take, and who is told how far it has come.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bitsift_io::Term;
use bitsift_value::{Error, Result};

/// A larger budget puts no more chunks in flight.
const MOST_USEFUL_MEMORY: u64 = 1280 << 20;
/// The size of the pieces that input is read in, and so what one thread parses at a time.
const LARGEST_CHUNK: u64 = 4 << 20;
/// About what a column takes, beside its values, in each chunk that is being parsed.
const PARSING_BYTES: u64 = 1 << 10;
/// About what a column takes, beside its values, however few rows there are.
pub const COLUMN_BYTES: u64 = 4 << 10;
/// Tables with up to so many columns are taken under any budget.
const FEW_COLUMNS: usize = 1000;

/// How far a pass over the input has come, as `done` out of `total`. It starts again from 0 if
/// the input has to be read a second time.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The work done.
    pub done: u64,
    /// All the work.
    pub total: u64,
}

/// Is told of progress. If it breaks, the work ends with [`Error::Interrupted`].
pub type Observer<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

/// The memory budget and the progress of one job, which its readers and its sink share.
pub struct Context<'a> {
    memory: u64,
    observer: Option<&'a Observer<'a>>,
    /// The bytes of the files that have been read to their ends, and of all files.
    done: AtomicU64,
    total: AtomicU64,
    /// What the observer was last told is done.
    told: AtomicU64,
}

impl<'a> Context<'a> {
    /// Starts a job that may take so many bytes of `memory`.
    pub fn new(memory: u64, observer: Option<&'a Observer<'a>>) -> Self {
        Context { memory, observer, done: 0.into(), total: 0.into(), told: 0.into() }
    }

    /// The budget in bytes, of which the readers take a small share.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// How much input to make one batch from.
    pub(crate) fn chunk_bytes(&self) -> usize {
        (self.memory / 256).clamp(1 << 16, LARGEST_CHUNK) as usize
    }

    /// How much of a file of columns, decoded, to make one batch from.
    pub(crate) fn batch_bytes(&self) -> usize {
        4 * self.chunk_bytes()
    }

    /// Refuses a table of so many `columns` that the budget cannot hold a row of it.
    pub(crate) fn check_width(&self, columns: usize) -> Result<()> {
        self.check_room(columns, COLUMN_BYTES)
    }

    /// The same for columns that take so many `bytes` each.
    pub(crate) fn check_room(&self, columns: usize, bytes: u64) -> Result<()> {
        let needed = columns as u64 * bytes;
        if columns <= FEW_COLUMNS || needed <= self.memory {
            return Ok(());
        }
        Err(Error::Option(format!(
            "{columns} columns need more than {} of memory; raise {} to {}M",
            bytesize::ByteSize(self.memory),
            Term::Memory,
            needed.div_ceil(1 << 20)
        )))
    }

    /// How many chunks to have in flight. Parsed, a chunk can be several times its size.
    pub(crate) fn chunks_at_once(&self, columns: usize) -> usize {
        let affordable = self.memory.min(MOST_USEFUL_MEMORY) / 32 / self.chunk_bytes() as u64;
        let affordable = affordable.min(self.memory / 6 / (PARSING_BYTES * columns as u64).max(1));
        (affordable as usize).clamp(1, 4 * rayon::current_num_threads())
    }

    /// Begins a pass over files that have so many bytes.
    pub fn expect_bytes(&self, total: u64) {
        self.done.store(0, Relaxed);
        self.told.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    /// Counts a file of so many `bytes` as read.
    pub fn end_file(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }

    /// Tells the observer that so many `bytes` of the current file are read.
    pub fn report(&self, bytes: u64) -> Result<()> {
        let done = self.done.load(Relaxed) + bytes;
        self.told.store(done, Relaxed);
        self.tell(done)
    }

    /// Lets the observer stop work that reads nothing.
    pub fn check(&self) -> Result<()> {
        self.tell(self.told.load(Relaxed))
    }

    fn tell(&self, done: u64) -> Result<()> {
        let progress = Progress { done, total: self.total.load(Relaxed) };
        let stop = self.observer.is_some_and(|observer| observer(progress).is_break());
        if stop { Err(Error::Interrupted) } else { Ok(bitsift_io::check_interrupt()?) }
    }
}
