//! Threads for a forked process, in which those of rayon's global pool are gone.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::{Result, failure};

const MOST_IDLE_POOLS: usize = 4;

/// How many forks lie between this process and the one that loaded the module.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// The pools that no call is using, and the [`FORKS`] of their process. It is locked only with the
/// GIL, which a thread that forks holds, so no child finds it locked.
static IDLE: Mutex<(usize, Vec<ThreadPool>)> = Mutex::new((0, Vec::new()));

#[allow(unsafe_code)]
pub fn prepare_for_forks() -> std::io::Result<()> {
    // A child would wait for ever for a value that another thread was computing at the fork.
    bitsift_io::default_memory();
    bitsift_bitmap::Level::active();
    #[cfg(unix)]
    {
        use std::any::Any;
        use std::cell::Cell;

        thread_local!(static PAUSE: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) });
        extern "C" fn before() {
            PAUSE.set(Some(Box::new(bitsift_io::pause_for_fork())));
        }
        extern "C" fn resume() {
            PAUSE.set(None);
        }
        extern "C" fn in_child() {
            resume();
            FORKS.fetch_add(1, Ordering::Relaxed);
            crate::waiting::forget_interrupt();
        }
        // SAFETY: the handlers take no arguments and wait only for brief locks, and Python never
        // unloads a module.
        let code = unsafe { libc::pthread_atfork(Some(before), Some(resume), Some(in_child)) };
        if code != 0 {
            return Err(std::io::Error::from_raw_os_error(code));
        }
    }
    Ok(())
}

/// Runs `call` with a pool of its own in a forked process, and with none in any other. A shared
/// pool would stall once calls that wait for a pipe or a lock had taken its threads.
pub fn with_pool<T>(py: Python, call: impl FnOnce(Option<&ThreadPool>) -> Result<T>) -> Result<T> {
    let forks = FORKS.load(Ordering::Relaxed);
    if forks == 0 {
        return call(None);
    }
    let pool = with_idle(py, forks, Vec::pop).map_or_else(|| ThreadPoolBuilder::new().build(), Ok);
    let pool = pool.map_err(failure)?;
    let result = call(Some(&pool));
    with_idle(py, forks, |idle| idle.extend((idle.len() < MOST_IDLE_POOLS).then_some(pool)));
    result
}

fn with_idle<T>(_: Python, forks: usize, change: impl FnOnce(&mut Vec<ThreadPool>) -> T) -> T {
    let mut idle = IDLE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if idle.0 != forks {
        // Dropping the parent's pools would take locks that their threads may have held.
        std::mem::forget(std::mem::replace(&mut *idle, (forks, Vec::new())));
    }
    change(&mut idle.1)
}
