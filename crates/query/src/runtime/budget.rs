use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bitsift_value::{Error, Result};

use super::shared::Grant;

/// Growing a table, merging threads' tables and building the result each copy what is held.
pub(super) const HEADROOM: u64 = 2;
/// Any machine has this much, so small queries need not ask how much there is.
pub(super) const ALWAYS_AVAILABLE: u64 = 8 << 20;

/// The buckets that are worked on at once take this share of the budget. Each takes at most the next share,
/// and beyond some bytes the last, so that more threads have room.
const WORKING_SHARE: u64 = 4;
const BUCKET_SHARES: [u64; 2] = [16, 64];
const LARGE_BUCKET_BYTES: u64 = 32 << 20;
const NO_ATTEMPT: u64 = u64::MAX;

/// The memory that all operators of one query may hold together.
#[derive(Clone)]
pub(crate) struct Budget {
    limit: Option<u64>,
    ledger: Arc<Ledger>,
}

struct Ledger {
    held: AtomicU64,
    /// What was held when the running attempt began. All beyond that counts twice.
    before_attempt: AtomicU64,
    /// The query's part of what all statements share, which also counts the budgets apart.
    grant: Option<Arc<Grant>>,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Budget {
        Budget::with_grant(limit, None)
    }

    pub(super) fn with_grant(limit: Option<u64>, grant: Option<Arc<Grant>>) -> Budget {
        let ledger = Ledger { held: 0.into(), before_attempt: NO_ATTEMPT.into(), grant };
        Budget { limit, ledger: ledger.into() }
    }

    /// One of the same size, of which nothing is held.
    pub fn apart(&self) -> Budget {
        Budget::with_grant(self.limit, self.ledger.grant.clone())
    }

    /// Comes before work on disk, whose buffers are not claimed.
    pub(super) fn begin_spill(&self) -> Result<()> {
        self.ledger.grant.as_ref().map_or(Ok(()), |grant| grant.spill())
    }

    /// Lets `work` have only half of what is left, so that the operators after it find some.
    pub(super) fn halved<T>(&self, work: impl FnOnce() -> T) -> T {
        self.since(self.ledger.held.load(Ordering::Relaxed), work)
    }

    /// Lets `work` have all that is left, also within an attempt.
    pub fn in_full<T>(&self, work: impl FnOnce() -> T) -> T {
        self.since(NO_ATTEMPT, work)
    }

    fn since<T>(&self, before_attempt: u64, work: impl FnOnce() -> T) -> T {
        let outer = self.ledger.before_attempt.swap(before_attempt, Ordering::Relaxed);
        let result = work();
        self.ledger.before_attempt.store(outer, Ordering::Relaxed);
        result
    }

    /// The most that one thread may take to work on rows from disk.
    pub fn bucket_bytes(&self) -> u64 {
        let [most, least] = BUCKET_SHARES.map(|share| self.limit() / share);
        LARGE_BUCKET_BYTES.clamp(least, most).max(1)
    }

    /// How many threads may do that at once.
    pub fn workers(&self) -> usize {
        (self.limit() / WORKING_SHARE / self.bucket_bytes()).max(1) as usize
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
        Error::memory(self.limit())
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
        let Ledger { held, before_attempt, grant } = &*budget.ledger;
        let held = held.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        grant.as_ref().map_or(Ok(()), |grant| grant.add(change))?;
        let needed =
            HEADROOM * (held + held.saturating_sub(before_attempt.load(Ordering::Relaxed)));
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
