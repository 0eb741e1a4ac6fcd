//! Keeps a batch from blocking the server.
//!
//! A value's *pace* is the most nanoseconds that one item takes. It comes from the value's shape and
//! no clock, so that a command which passes once passes on any machine, under any load.

/// What a batch may take for each of its items, and for how many at least.
const ALLOWED_PACE: u64 = 3000;
const LEAST_ITEMS: u64 = 100_000;
const CACHED_BYTES: u64 = 1 << 20;

/// The nanoseconds that a batch of so many items may take.
pub fn allowance(items: usize) -> u64 {
    ALLOWED_PACE * LEAST_ITEMS.max(items as u64)
}

/// Of one read among so many bytes, beside other such reads.
pub fn of_access(bytes: u64) -> u64 {
    if bytes <= CACHED_BYTES { 4 } else { 16 }
}

/// Of one that must wait for the one before.
pub fn of_dependent_access(bytes: u64) -> u64 {
    if bytes <= CACHED_BYTES { 12 } else { 120 }
}
