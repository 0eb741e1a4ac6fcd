//! What all operators of one run share: a memory budget, a way to be stopped, and measurements.

mod budget;
pub(crate) mod encoding;
pub(crate) mod parallel;
mod removed;
pub(crate) mod spill;
mod stats;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bitsift_value::{Batch, Error, Result};

pub(crate) use self::budget::{Budget, Claim};
pub(crate) use self::removed::Removed;
use self::spill::SpillFiles;
pub(crate) use self::stats::{Stage, Stats};
use crate::Clock;

/// Rows that are computed as they are asked for.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// What a statement runs under.
#[derive(Clone)]
pub struct Settings {
    /// The memory budget in bytes; by default half of what the machine allows.
    pub memory: Option<u64>,
    /// Where rows go that do not fit that; by default the system's folder for temporary files.
    pub temporary: Option<PathBuf>,
    /// Its moment and its time zone.
    pub clock: Clock,
    /// What stops it.
    pub cancel: Cancel,
}

/// Stops a statement from any thread, which then fails with [`Error::Interrupted`].
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops the statements that have this handle, now and later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(crate) struct Runtime {
    pub budget: Budget,
    pub stats: Arc<Stats>,
    /// Whether its work is to stay on the calling thread, which may be in no pool.
    pub is_alone: bool,
    cancel: Cancel,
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
        keep_freed_buffers(settings.memory);
        Arc::new(Runtime {
            budget: Budget::new(settings.memory),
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
        if is_short(&result) { Ok(None) } else { result.map(Some) }
    }

    /// All operators share them, so that few are open.
    pub fn spill_files(&self) -> Result<Arc<SpillFiles>> {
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
        if self.cancel.0.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(bitsift_io::check_interrupt()?)
        }
    }
}
