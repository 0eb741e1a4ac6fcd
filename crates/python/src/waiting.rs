//! Work without the GIL that Ctrl-C stops. Only Python's main thread learns of a signal.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::Result;

const PATIENCE: Duration = Duration::from_millis(50);

static STOP: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// While this thread is in [`here`], when it last looked for a signal.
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

/// For work that may take microseconds, and that this thread takes part in.
pub fn here<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    LOOKED.set(Some(Instant::now()));
    let result = py.detach(work);
    LOOKED.set(None);
    RAISED.take().map_or(result, |raised| {
        STOP.store(false, Ordering::Relaxed);
        Err(raised.into())
    })
}

/// For work that may leave this thread waiting.
pub fn aside<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    here(py, || {
        std::thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(|| (work(), running).0);
            while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
                && !is_interrupted()
            {}
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
