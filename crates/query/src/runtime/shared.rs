//! One memory budget for statements that run at the same time.
//!
//! It has three parts, so that no kind of statement waits for another kind: two thirds are for heavy
//! queries, a sixth for light ones, and a sixth for indexing and writing. A query starts with a little that
//! it need not ask for, and takes more as it grows. If there is no more, it drops all that it has, waits,
//! and starts again. So nothing waits while it holds what another query needs.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bitsift_value::{Error, Result};

use super::budget::{ALWAYS_AVAILABLE, HEADROOM};
use super::{Cancel, locked};

/// How often a waiting statement looks whether it is cancelled.
const PAUSE: Duration = Duration::from_millis(20);
/// How long a query waits for open answers alone. Their readers may be waiting for it.
const PATIENCE: Duration = Duration::from_secs(1);
/// What a query has without asking, as a share of all.
const FREE_SHARE: u64 = 128;
/// The most that a light query has.
const LIGHT_SHARE: u64 = 24;
/// The buckets of a query that has spilled take this share of its limit while its answer is read.
const SPILLED_SHARE: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Light,
    Heavy,
    Build,
    /// What open answers hold. It is taken from the heavy part.
    Open,
}

/// A memory budget that statements share. Its clones are the same budget.
#[derive(Clone)]
pub struct SharedMemory(Arc<Pool>);

struct Pool {
    bytes: u64,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// For each [`Part`].
    leased: [u64; 4],
    queues: [VecDeque<u64>; 4],
    tickets: u64,
}

/// Some of a [`SharedMemory`], until it is dropped.
pub struct Lease {
    memory: SharedMemory,
    part: Part,
    bytes: u64,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = locked(&self.memory.0.state);
        state.leased[self.part as usize] -= self.bytes;
        if state.queues.iter().any(|it| !it.is_empty()) {
            self.memory.0.freed.notify_all();
        }
    }
}

impl SharedMemory {
    /// One of so many `bytes`.
    pub fn new(bytes: u64) -> SharedMemory {
        SharedMemory(Arc::new(Pool { bytes, state: Mutex::default(), freed: Condvar::new() }))
    }

    /// The most that one query gets.
    pub fn query_bytes(&self) -> u64 {
        self.0.bytes / 3
    }

    /// What one write gets, or the indexing of one table.
    pub fn build_bytes(&self) -> u64 {
        self.0.bytes / 12
    }

    /// Waits until [`build_bytes`](Self::build_bytes) are free.
    pub fn lease_for_build(&self, cancel: &Cancel) -> Result<Lease> {
        self.wait_for(Part::Build, self.build_bytes(), cancel)
    }

    fn light_bytes(&self) -> u64 {
        self.0.bytes / LIGHT_SHARE
    }

    fn room(&self, state: &State, part: Part) -> u64 {
        let leased = |part: Part| state.leased[part as usize];
        match part {
            Part::Light => (4 * self.light_bytes()).saturating_sub(leased(part)),
            Part::Build => (2 * self.build_bytes()).saturating_sub(leased(part)),
            Part::Heavy | Part::Open => {
                (2 * self.query_bytes()).saturating_sub(leased(Part::Heavy) + leased(Part::Open))
            }
        }
    }

    fn lease(&self, state: &mut State, part: Part, bytes: u64) -> Lease {
        state.leased[part as usize] += bytes;
        Lease { memory: self.clone(), part, bytes }
    }

    /// A lease of `bytes` that is to replace `own`, if there is room and nobody is waiting for it.
    fn take(&self, part: Part, bytes: u64, own: Option<&Lease>) -> Option<Lease> {
        let mut state = locked(&self.0.state);
        let own = own.filter(|it| it.part == part).map_or(0, |it| it.bytes);
        let is_free =
            state.queues[part as usize].is_empty() && bytes <= self.room(&state, part) + own;
        is_free.then(|| self.lease(&mut state, part, bytes))
    }

    /// Those who wait are served in turn. The lease is smaller only if open answers hold the rest.
    fn wait_for(&self, part: Part, bytes: u64, cancel: &Cancel) -> Result<Lease> {
        let mut state = locked(&self.0.state);
        state.tickets += 1;
        let (ticket, mut last_running) = (state.tickets, Instant::now());
        state.queues[part as usize].push_back(ticket);
        let granted = loop {
            let room = self.room(&state, part);
            if let Err(error) = cancel.check() {
                break Err(error);
            } else if state.leased[part as usize] > 0 {
                last_running = Instant::now();
            }
            if state.queues[part as usize].front() == Some(&ticket)
                && (bytes <= room || last_running.elapsed() > PATIENCE)
            {
                break if room >= bytes.min(self.light_bytes()) {
                    Ok(bytes.min(room))
                } else {
                    Err(self.full())
                };
            }
            let waited = self.0.freed.wait_timeout(state, PAUSE);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        };
        state.queues[part as usize].retain(|&it| it != ticket);
        self.0.freed.notify_all();
        Ok(self.lease(&mut state, part, granted?))
    }

    fn full(&self) -> Error {
        Error::memory(self.0.bytes).in_step("itself and the cursors that are open")
    }

    /// Calls `start` until it has had the memory that it needs, up to `limit`. Returns with its result
    /// the lease for what that still holds.
    pub(crate) fn run<T>(
        &self,
        limit: u64,
        cancel: &Cancel,
        mut start: impl FnMut(Arc<Grant>) -> Result<T>,
    ) -> Result<(T, Option<Lease>)> {
        let mut grant = Grant::new(self, limit, None);
        loop {
            let result = start(grant.clone());
            let Some(part) = grant.refused() else { return Ok((result?, grant.settle()?)) };
            drop(result);
            locked(&grant.asked).lease = None;
            let bytes = if part == Part::Heavy { limit } else { self.light_bytes() };
            let lease = self.wait_for(part, bytes, cancel)?;
            let limit = if part == Part::Heavy { lease.bytes } else { limit };
            grant = Grant::new(self, limit, Some(lease));
        }
    }
}

/// What one run of a query holds of a [`SharedMemory`], and may hold.
pub(crate) struct Grant {
    memory: SharedMemory,
    /// The query's budget.
    pub limit: u64,
    held: AtomicU64,
    /// What it may need without asking again.
    allowed: AtomicU64,
    has_spilled: AtomicBool,
    asked: Mutex<Asked>,
}

struct Asked {
    lease: Option<Lease>,
    /// The part that had no room. The run then ends.
    refused: Option<Part>,
}

impl Grant {
    fn new(memory: &SharedMemory, limit: u64, lease: Option<Lease>) -> Arc<Grant> {
        let free = ALWAYS_AVAILABLE.min(memory.0.bytes / FREE_SHARE);
        Arc::new(Grant {
            memory: memory.clone(),
            limit,
            held: 0.into(),
            allowed: lease.as_ref().map_or(free, Grant::allowed_by).into(),
            has_spilled: false.into(),
            asked: Asked { lease, refused: None }.into(),
        })
    }

    /// A heavy query is kept to its limit by its own budget.
    fn allowed_by(lease: &Lease) -> u64 {
        if lease.part == Part::Heavy { u64::MAX } else { lease.bytes }
    }

    fn refused(&self) -> Option<Part> {
        locked(&self.asked).refused
    }

    /// Notes that it holds `change` more, which wraps around for less.
    pub(super) fn add(&self, change: u64) -> Result<()> {
        let held = self.held.fetch_add(change, Relaxed).wrapping_add(change);
        if change as i64 > 0 { self.need(held.saturating_mul(HEADROOM)) } else { Ok(()) }
    }

    /// Notes that it works on disk, with buffers that are sized by its limit.
    pub(super) fn spill(&self) -> Result<()> {
        self.has_spilled.store(true, Relaxed);
        self.need(self.limit)
    }

    fn need(&self, bytes: u64) -> Result<()> {
        if bytes <= self.allowed.load(Relaxed) {
            return Ok(());
        }
        let (mut asked, most_light) = (locked(&self.asked), self.memory.light_bytes());
        if asked.refused.is_none() && bytes > self.allowed.load(Relaxed) {
            let (part, bytes) = match bytes <= most_light {
                true => (Part::Light, most_light.min(2 * bytes)),
                false => (Part::Heavy, self.limit),
            };
            match self.memory.take(part, bytes, asked.lease.as_ref()) {
                Some(lease) => {
                    self.allowed.store(Grant::allowed_by(asked.lease.insert(lease)), Relaxed)
                }
                None => asked.refused = Some(part),
            }
        }
        // No operator takes this error as a reason to try another way.
        asked.refused.map_or(Ok(()), |_| Err(Error::Interrupted))
    }

    /// Ends the part of the run that can start again. Rows then stream, and never wait for memory.
    fn settle(&self) -> Result<Option<Lease>> {
        self.allowed.store(u64::MAX, Relaxed);
        let Some(running) = locked(&self.asked).lease.take() else { return Ok(None) };
        let buckets = if self.has_spilled.load(Relaxed) { self.limit / SPILLED_SHARE } else { 0 };
        let bytes = running.bytes.min(self.held.load(Relaxed) + buckets);
        let mut state = locked(&self.memory.0.state);
        // Light queries ask for no room beforehand, so their answers could pile up without end.
        let is_full = state.leased[Part::Open as usize] + bytes
            > 2 * self.memory.query_bytes() + 4 * self.memory.light_bytes();
        let open = (!is_full).then(|| self.memory.lease(&mut state, Part::Open, bytes));
        drop(state);
        open.map(Some).ok_or_else(|| self.memory.full())
    }
}
