//! What all operators of one run share: a memory budget, a way to be stopped, and measurements.

mod budget;
mod cancel;
mod cores;
pub(crate) mod encoding;
pub(crate) mod parallel;
mod removed;
mod shared;
mod sort;
pub(crate) mod spill;
mod stats;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bitsift_value::{Batch, Error, Result};

pub(crate) use self::budget::{Budget, Claim};
pub use self::cancel::Cancel;
pub(crate) use self::removed::Removed;
use self::shared::Grant;
pub use self::shared::{Lease, SharedMemory};
pub(crate) use self::sort::sort;
use self::spill::SpillFiles;
pub(crate) use self::stats::{Stage, Stats};
use crate::clock::Clock;

/// Rows that are computed as they are asked for.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// What a statement runs under.
#[derive(Clone)]
pub struct Settings {
    /// The memory budget in bytes; by default half of what the machine allows.
    pub memory: Option<u64>,
    /// What it shares with other statements, of which `memory` is the most that it takes.
    pub shared: Option<SharedMemory>,
    /// Where rows go that do not fit that; by default the system's folder for temporary files.
    pub temporary: Option<PathBuf>,
    /// Its moment and its time zone.
    pub clock: Clock,
    /// What stops it.
    pub cancel: Cancel,
}

impl Settings {
    /// One as large as a query gets, to tell what that affords.
    pub(crate) fn budget(&self) -> Budget {
        let share = self.shared.as_ref().map(SharedMemory::query_bytes);
        Budget::new(self.memory.into_iter().chain(share).min())
    }
}

pub(crate) struct Runtime {
    pub budget: Budget,
    pub stats: Arc<Stats>,
    /// Whether its work is to stay on the calling thread, which may be in no pool.
    pub is_alone: bool,
    pub cancel: Cancel,
    /// Where spill files are made, and those that are in use.
    spilling: Arc<(Option<PathBuf>, Mutex<Weak<SpillFiles>>)>,
}

/// A panic under the lock ends the query, so what it has left is never looked at.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// glibc gives free memory back to the system once that is twice the largest block that has been freed.
/// Without one such block, the buffers of every strip would be given back and faulted in again.
fn keep_freed_buffers(memory: Option<u64>) {
    const MOST_COUNTED: u64 = 30 << 20;
    static FREED: AtomicU64 = AtomicU64::new(0);
    let bytes = memory.map_or(MOST_COUNTED, |limit| (limit / 64).min(MOST_COUNTED));
    if FREED.fetch_max(bytes, Ordering::Relaxed) < bytes {
        drop(std::hint::black_box(Vec::<u8>::with_capacity(bytes as usize)));
    }
}

impl Runtime {
    pub fn new(settings: &Settings, is_measured: bool) -> Arc<Runtime> {
        Runtime::with_grant(settings, is_measured, None)
    }

    /// One whose memory is a `grant` of what statements share.
    pub fn with_grant(
        settings: &Settings,
        is_measured: bool,
        grant: Option<Arc<Grant>>,
    ) -> Arc<Runtime> {
        let limit = grant.as_ref().map(|it| it.limit).or(settings.memory);
        keep_freed_buffers(limit);
        Arc::new(Runtime {
            budget: Budget::with_grant(limit, grant),
            stats: Stats::new(is_measured).into(),
            is_alone: false,
            cancel: settings.cancel.clone(),
            spilling: Arc::new((settings.temporary.clone(), Mutex::default())),
        })
    }

    /// For one thread's work whose size is bounded beforehand, and which has its share whatever else is held.
    pub fn apart(&self) -> Runtime {
        let (stats, cancel, spilling) =
            (self.stats.clone(), self.cancel.clone(), self.spilling.clone());
        Runtime { budget: self.budget.apart(), stats, is_alone: true, cancel, spilling }
    }

    /// The result of `work`, or `None` if that needs too much memory and is to be done on disk.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let is_short =
            |result: &Result<T>| matches!(result, Err(Error::Memory(it)) if it.step.is_none());
        let result = self.stats.uncounted_if(is_short, || self.budget.halved(work));
        if is_short(&result) { self.budget.begin_spill().map(|()| None) } else { result.map(Some) }
    }

    /// All operators share them, so that few are open.
    pub fn spill_files(&self) -> Result<Arc<SpillFiles>> {
        self.budget.begin_spill()?;
        let (directory, mut in_use) = (&self.spilling.0, locked(&self.spilling.1));
        if let Some(files) = in_use.upgrade() {
            return Ok(files);
        }
        let directory = directory.clone().unwrap_or_else(std::env::temp_dir);
        let files = Arc::new(SpillFiles::create(&directory, self.stats.clone())?);
        *in_use = Arc::downgrade(&files);
        Ok(files)
    }

    /// Fails if the run is to stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.cancel.check()
    }
}
