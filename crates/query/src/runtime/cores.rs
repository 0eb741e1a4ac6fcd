//! Counts the threads that work on queries, so that none hands work to a pool that is busy.
//!
//! A thread of a pool needs no count: it takes back the jobs that no other has started. A thread outside
//! would have to wait for them, so it asks only for as many helpers as there are idle cores.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

/// For so long after all cores were taken, more statements are likely to be waiting for one.
const CROWDED_FOR: Duration = Duration::from_millis(50);

static BUSY: AtomicUsize = AtomicUsize::new(0);
/// In [`micros`].
static CROWDED_UNTIL: AtomicU64 = AtomicU64::new(0);

thread_local!(static IS_COUNTED: Cell<bool> = const { Cell::new(false) });

fn micros(moment: Instant) -> u64 {
    static START: OnceBox<Instant> = OnceBox::new();
    moment.duration_since(*START.get_or_init(|| moment.into())).as_micros() as u64
}

/// A core that is in use until this is dropped.
pub(super) struct Core(());

impl Core {
    /// One that is idle.
    pub fn idle() -> Option<Core> {
        let cores = rayon::current_num_threads();
        let more = |busy| (busy < cores).then_some(busy + 1);
        BUSY.fetch_update(Relaxed, Relaxed, more).ok().map(|_| Core(()))
    }

    /// Counts it as the calling thread's.
    pub fn enter(self) -> Turn {
        Turn { _core: self, was_counted: IS_COUNTED.replace(true) }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

/// One thread's use of a core.
pub(super) struct Turn {
    _core: Core,
    was_counted: bool,
}

impl Turn {
    /// That of the calling thread, unless it has one or needs none.
    pub fn take(now: Instant) -> Option<Turn> {
        if is_counted() || rayon::current_thread_index().is_some() {
            return None;
        }
        let others = BUSY.fetch_add(1, Relaxed);
        if others > 0 && others + 1 >= rayon::current_num_threads() {
            CROWDED_UNTIL.store(micros(now) + CROWDED_FOR.as_micros() as u64, Relaxed);
        }
        Some(Core(()).enter())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        IS_COUNTED.set(self.was_counted);
    }
}

/// Whether the calling thread's helpers each need an [idle](Core::idle) core.
pub(super) fn is_counted() -> bool {
    IS_COUNTED.get()
}

/// Whether a helper would probably have to queue for its core.
pub(super) fn are_crowded(now: Instant) -> bool {
    micros(now) < CROWDED_UNTIL.load(Relaxed)
}
