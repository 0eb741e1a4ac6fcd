use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bitsift_value::{Error, Result};

/// Growing a table, merging threads' tables and building the result each copy what is held.
const HEADROOM: u64 = 2;
/// Any machine has this much, so small queries need not ask how much there is.
const ALWAYS_AVAILABLE: u64 = 8 << 20;

/// The memory that all operators of one query may hold together.
#[derive(Clone)]
pub(crate) struct Budget {
    limit: Option<u64>,
    held: Arc<AtomicU64>,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Budget {
        Budget { limit, held: Arc::default() }
    }

    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or_else(bitsift_io::default_memory)
    }

    /// The size for a batch of results, of which a few forms exist at once.
    pub fn batch_bytes(&self, most: u64) -> u64 {
        if self.limit.is_none() && most <= ALWAYS_AVAILABLE {
            most
        } else {
            most.min(self.limit() / 16)
        }
    }

    /// Whether `bytes` are a small enough share for something that only saves time.
    pub fn affords(&self, bytes: u64) -> bool {
        self.batch_bytes(bytes) == bytes
    }

    /// How long a plain table of 32-bit slots may be, in place of a hash table for so many `rows`.
    pub fn most_slots(&self, rows: u64) -> u64 {
        self.batch_bytes(rows.saturating_mul(64).saturating_add(1 << 20).min(1 << 30)) / 4
    }

    /// A share of it that starts empty.
    pub fn claim(&self) -> Claim {
        Claim { budget: self.clone(), bytes: 0 }
    }

    pub fn exceeded(&self) -> Error {
        Error::Memory(self.limit())
    }
}

/// What one holder has. Dropping it gives that back.
pub(crate) struct Claim {
    budget: Budget,
    bytes: usize,
}

impl Claim {
    /// Notes that it now has `bytes`.
    pub fn set(&mut self, bytes: usize) -> Result<()> {
        let (before, budget) = (std::mem::replace(&mut self.bytes, bytes), &self.budget);
        let change = (bytes as u64).wrapping_sub(before as u64);
        if change == 0 {
            return Ok(());
        }
        let needed =
            HEADROOM * budget.held.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        if bytes > before
            && (needed > ALWAYS_AVAILABLE || budget.limit.is_some())
            && needed > budget.limit()
        {
            return Err(budget.exceeded());
        }
        Ok(())
    }

    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.set(self.bytes + bytes)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.set(0);
    }
}
