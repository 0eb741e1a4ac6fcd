use std::sync::atomic::{AtomicU64, Ordering};

use bitsift_value::{Error, Result};

/// Growing a table, merging threads' tables and building the result each copy what is held.
const HEADROOM: u64 = 2;
/// Any machine has this much, so small queries need not ask how much there is.
const TRIFLE: u64 = 8 << 20;

/// Keys longer than this are claimed one by one, since a block of them could pass any budget.
pub(super) const LONG_KEY: usize = 64;

/// The memory that one query may hold in groups, sets and sorted rows.
pub(crate) struct Budget {
    limit: Option<u64>,
    held: AtomicU64,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Budget {
        Budget { limit, held: AtomicU64::new(0) }
    }

    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or_else(bitsift_io::default_memory)
    }

    /// The size for a batch of results, of which a few forms exist at once.
    pub fn batch_bytes(&self, most: u64) -> u64 {
        if self.limit.is_none() && most <= TRIFLE { most } else { most.min(self.limit() / 16) }
    }

    /// A share of it that starts empty.
    pub fn holder(&self) -> Claim<'_> {
        Claim { budget: self, bytes: 0 }
    }
}

/// What one thread holds.
pub(crate) struct Claim<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Claim<'_> {
    /// Notes that it now has `bytes`.
    pub fn set(&mut self, bytes: usize) -> Result<()> {
        let budget = self.budget;
        let change = (bytes as u64).wrapping_sub(std::mem::replace(&mut self.bytes, bytes) as u64);
        if change == 0 {
            return Ok(());
        }
        let needed =
            HEADROOM * budget.held.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        if (needed > TRIFLE || budget.limit.is_some()) && needed > budget.limit() {
            return Err(Error::Memory(budget.limit()));
        }
        Ok(())
    }
}
