//! Stops a statement.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_value::{Error, Result};

use super::Batches;

thread_local! {
    /// That of the statement which this thread is working on.
    static CURRENT: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// Stops a statement from any thread, which then fails with [`Error::Interrupted`].
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops the statements that have this handle, now and later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails if it is cancelled, or if the host program wants all work to stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            Err(Error::Interrupted)
        } else {
            Ok(bitsift_io::check_interrupt()?)
        }
    }

    /// Lets it end the waits of `work` for other writers.
    pub fn ending_waits<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        use bitsift_io::{Error::Interrupted, Lock};
        match Lock::waiting_until(self.0.clone(), work) {
            Err(Error::File(cause)) if matches!(*cause, Interrupted) && self.is_cancelled() => {
                Err(Error::Interrupted)
            }
            result => result,
        }
    }

    /// Runs `work` with this as the [current](Self::check_current) one. Some callers take a failed
    /// expression for no value, so once it is cancelled no result is trusted.
    pub(crate) fn apply<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        /// Puts the outer one back, also after a panic.
        struct Outer(Option<Cancel>);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        let result = work();
        if self.is_cancelled() { Err(Error::Interrupted) } else { result }
    }

    /// The same for computing each of `batches`.
    pub(crate) fn apply_to(self, mut batches: Batches) -> Batches {
        Box::new(std::iter::from_fn(move || self.apply(|| batches.next().transpose()).transpose()))
    }

    pub(super) fn current() -> Option<Cancel> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Fails if the one that is [applied](Self::apply) is cancelled. It is for expressions, which
    /// know no runtime.
    #[inline]
    pub(crate) fn check_current() -> Result<()> {
        match CURRENT.with_borrow(|it| it.as_ref().is_some_and(Cancel::is_cancelled)) {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }
}
