//! State that threads share, and that a forked child can still use.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{RwLock, TryLockError, TryLockResult};
use std::time::{Duration, Instant};

/// Nobody holds the lock for so long, unless a fork has left its thread behind.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

/// A value that is locked only briefly. If the lock seems held for ever, callers do without it.
#[derive(Default)]
pub struct Kept<T> {
    value: RwLock<T>,
    /// Whether waiting has failed, for readers and for writers.
    is_abandoned: [AtomicBool; 2],
}

impl<T> Kept<T> {
    /// What `act` finds in it.
    pub fn read<R>(&self, act: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        act(&*acquire(|| self.value.try_read(), &self.is_abandoned[0])?)
    }

    /// Lets `act` change it. What is slow to drop should be returned, and so dropped without the lock.
    pub fn write<R>(&self, act: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(act(&mut *acquire(|| self.value.try_write(), &self.is_abandoned[1])?))
    }
}

fn acquire<G>(attempt: impl Fn() -> TryLockResult<G>, is_abandoned: &AtomicBool) -> Option<G> {
    let mut began = None;
    let guard = loop {
        match attempt() {
            Ok(guard) => break Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => break Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => {}
        }
        if is_abandoned.load(Relaxed) || began.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        {
            break None;
        }
        std::thread::sleep(PAUSE);
    };
    if is_abandoned.load(Relaxed) != guard.is_none() {
        is_abandoned.store(guard.is_none(), Relaxed);
    }
    guard
}
