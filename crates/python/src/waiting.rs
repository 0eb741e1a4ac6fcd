//! Work without the GIL that Ctrl-C stops. Only Python's main thread learns of a signal.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::errors::Result;
use crate::threads::with_pool;

const PATIENCE: Duration = Duration::from_millis(50);

static STOP: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// While this thread is in [`alone`], when it last looked for a signal.
    static LOOKED: Cell<Option<Instant>> = const { Cell::new(None) };
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn is_interrupted() -> bool {
    if LOOKED.get().is_some_and(|then| then.elapsed() > PATIENCE) {
        LOOKED.set(Some(Instant::now()));
        if let Err(raised) = Python::attach(|py| py.check_signals()) {
            RAISED.set(Some(raised));
            STOP.store(true, Ordering::Relaxed);
        }
    }
    STOP.load(Ordering::Relaxed)
}

/// In a forked child, the call that was being stopped is gone.
#[cfg(unix)]
pub fn forget_interrupt() {
    STOP.store(false, Ordering::Relaxed);
}

/// For work that uses no other thread.
pub fn alone<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // A stream that an outer call pulls may make calls of its own.
    let outer = LOOKED.replace(Some(Instant::now()));
    let result = py.detach(work);
    LOOKED.set(outer);
    RAISED.take().map_or(result, |raised| {
        STOP.store(false, Ordering::Relaxed);
        Err(raised.into())
    })
}

/// For work that may take microseconds, and that this thread takes part in if it can.
pub fn here<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    with_pool(py, |pool| match pool {
        Some(pool) => alone(py, || in_pool(pool, work)),
        None => alone(py, work),
    })
}

/// For work that may leave this thread waiting.
pub fn aside<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    with_pool(py, |pool| match pool {
        Some(pool) => alone(py, || in_pool(pool, work)),
        None => alone(py, || in_thread(work, || {})),
    })
}

/// For work that this thread `serve`s meanwhile. If both fail, the error is that of `serve`.
pub fn beside<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send,
    serve: impl FnOnce() -> Result<()> + Send,
) -> Result<T> {
    with_pool(py, |pool| {
        alone(py, || {
            let mut served = Ok(());
            let work = || match pool {
                Some(pool) => pool.install(work),
                None => work(),
            };
            let result = in_thread(work, || served = serve());
            served.and(result)
        })
    })
}

/// Waits for a message. Returns false once its sender is gone, or on Ctrl-C.
pub fn receive(channel: &mpsc::Receiver<()>) -> bool {
    while !is_interrupted() {
        match channel.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.is_ok(),
        }
    }
    false
}

fn in_thread<T: Send>(work: impl FnOnce() -> T + Send, meanwhile: impl FnOnce()) -> T {
    std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel();
        let worker = scope.spawn(|| (work(), running).0);
        meanwhile();
        watch_until(&ended);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn in_pool<T: Send>(pool: &ThreadPool, work: impl FnOnce() -> T + Send) -> T {
    let mut result = None;
    pool.in_place_scope(|scope| {
        let (running, ended) = mpsc::channel();
        scope.spawn(|_| result = Some((work(), running).0));
        watch_until(&ended);
    });
    result.expect("a scope waits for its work")
}

/// Looks for signals until the channel's sender is dropped.
fn watch_until(ended: &mpsc::Receiver<()>) {
    while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) && !is_interrupted() {}
}
