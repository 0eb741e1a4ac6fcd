//! What all operators of one run share: a memory budget, a way to be stopped, and measurements.

mod budget;
pub(crate) mod parallel;
mod removed;
pub(crate) mod spill;
mod stats;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use bitsift_value::{Batch, Error, Result};

pub(crate) use self::budget::{Budget, Claim};
pub(crate) use self::removed::Removed;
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
    pub stats: Stats,
    cancel: Cancel,
    temporary: Option<PathBuf>,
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
            stats: Stats::new(is_measured),
            cancel: settings.cancel.clone(),
            temporary: settings.temporary.clone(),
        })
    }

    pub fn spill_file(&self) -> Result<spill::SpillFile> {
        spill::SpillFile::create(&self.temporary.clone().unwrap_or_else(std::env::temp_dir))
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
