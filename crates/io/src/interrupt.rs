//! Lets a host program, such as Python, stop long work.

use std::sync::OnceLock;

use crate::{Error, Result};

static CHECK: OnceLock<fn() -> bool> = OnceLock::new();

/// From now on, long work calls `is_interrupted` often and from any thread, and ends once it is true.
/// Only a process's first call counts.
pub fn set_interrupt_check(is_interrupted: fn() -> bool) {
    CHECK.get_or_init(|| is_interrupted);
}

/// Fails if the host wants the work to stop.
#[inline]
pub fn check_interrupt() -> Result<()> {
    if CHECK.get().is_some_and(|is_interrupted| is_interrupted()) {
        Err(Error::Interrupted)
    } else {
        Ok(())
    }
}
