//! What all operators of one run share: a memory budget, a way to be stopped, and measurements.

mod budget;
pub(crate) mod parallel;
mod removed;
mod stats;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
}

/// glibc gives free memory back to the system once that is twice the largest block that has been freed.
/// Without one such block, the buffers of every strip would be given back and faulted in again.
fn keep_freed_buffers() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Ordering::Relaxed) {
        drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
    }
}

impl Runtime {
    pub fn new(settings: &Settings, is_measured: bool) -> Arc<Runtime> {
        keep_freed_buffers();
        Arc::new(Runtime {
            budget: Budget::new(settings.memory),
            stats: Stats::new(is_measured),
            cancel: settings.cancel.clone(),
        })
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
