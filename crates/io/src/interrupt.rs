//! Lets a host program, such as Python, stop long work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use crate::{Error, Result};

static CHECK: OnceLock<fn() -> bool> = OnceLock::new();
static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A flag for a signal handler: long work ends for as long as it is set.
pub fn interrupt_flag() -> Arc<AtomicBool> {
    FLAG.clone()
}

/// From now on, long work calls `is_interrupted` often and from any thread, and ends once it is true.
/// Only a process's first call counts.
pub fn set_interrupt_check(is_interrupted: fn() -> bool) {
    CHECK.get_or_init(|| is_interrupted);
}

/// Fails if the host wants the work to stop.
#[inline]
pub fn check_interrupt() -> Result<()> {
    if FLAG.load(Ordering::Relaxed) || CHECK.get().is_some_and(|is_interrupted| is_interrupted()) {
        Err(Error::Interrupted)
    } else {
        Ok(())
    }
}
