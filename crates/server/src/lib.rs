//! Serves a [`Database`](bitsift_table::Database) to other programs over the Postgres protocol, and
//! to a browser as the explorer.
//!
//! SQL from a client reaches only the database's own tables, and never a path or a URL.

pub mod explorer;
pub mod postgres;
mod secret;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use secret::random_secret;

/// How often time limits are checked, and the flag that stops a server.
const PATROL: Duration = Duration::from_millis(25);
/// For a thread that runs statements: as much as a program's first thread has.
const STACK_BYTES: usize = 8 << 20;

/// A panic fails one request, and leaves what the others share usable.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
