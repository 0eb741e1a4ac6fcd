use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bitsift_store::bytes_read_by_this_thread;

use super::removed::{AllRemoved, Removed};

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Parse,
    Skip,
    Filter,
    Aggregate,
    Sort,
    List,
    Fetch,
    Operators,
    Join,
    Window,
    Ordinals,
    Sets,
}

const STAGES: [&str; 12] = [
    "parse",
    "plan and skip blocks",
    "bit operations",
    "aggregate",
    "sort",
    "row numbers",
    "fetch rows",
    "compute and probe",
    "join tables",
    "window functions",
    "number ids",
    "combine sets",
];

/// What `EXPLAIN ANALYZE` measures. Otherwise it is off, and costs a branch.
#[derive(Default)]
pub(crate) struct Stats {
    enabled: bool,
    nanos: [AtomicU64; STAGES.len()],
    bytes: [AtomicU64; STAGES.len()],
    blocks: AtomicU64,
    rows: AtomicU64,
    spilled: AtomicU64,
    removed: AllRemoved,
}

impl Stats {
    pub fn new(enabled: bool) -> Stats {
        Stats { enabled, ..Stats::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Where the filters of a table or an operator count the rows that they remove.
    pub fn removed(&self, owner: u64, title: String) -> Option<Arc<Removed>> {
        self.enabled.then(|| self.removed.of(owner, title))
    }

    /// Leaves out of the counts of rows and blocks what `work` reads, which is read again later.
    pub fn uncounted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.uncounted_if(|_| true, work)
    }

    /// The same if its result `is_repeated`.
    pub fn uncounted_if<T>(&self, is_repeated: impl Fn(&T) -> bool, work: impl FnOnce() -> T) -> T {
        let (counters, removed) = ([&self.blocks, &self.rows], self.removed.counts());
        let before = counters.map(|it| it.load(Ordering::Relaxed));
        let result = work();
        if is_repeated(&result) {
            counters
                .iter()
                .zip(before)
                .for_each(|(counter, count)| counter.store(count, Ordering::Relaxed));
            self.removed.restore(removed);
        }
        result
    }

    pub fn add_spilled(&self, bytes: usize) {
        self.spilled.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Charges this thread's time and reads during `work` to `stage`.
    #[inline]
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let before = self.enabled.then(|| (Instant::now(), bytes_read_by_this_thread()));
        let result = work();
        if let Some((start, bytes)) = before {
            self.add_time(stage, start);
            self.bytes[stage as usize]
                .fetch_add(bytes_read_by_this_thread() - bytes, Ordering::Relaxed);
        }
        result
    }

    pub fn add_time(&self, stage: Stage, start: Instant) {
        self.nanos[stage as usize].fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
    }

    #[inline]
    pub fn add_block(&self, passing_rows: u32) {
        if self.enabled {
            self.blocks.fetch_add(1, Ordering::Relaxed);
            self.add_rows(passing_rows.into());
        }
    }

    pub fn add_rows(&self, passing: u64) {
        self.rows.fetch_add(passing, Ordering::Relaxed);
    }

    pub fn report(&self, returned: u64, elapsed: Duration) -> Vec<String> {
        let get = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        let mut lines = self.removed.report();
        lines.extend([
            format!(
                "blocks visited: {}; rows passed: {}; rows returned: {returned}",
                get(&self.blocks),
                get(&self.rows)
            ),
            "time per stage, summed over threads:".into(),
        ]);
        for ((name, nanos), bytes) in
            STAGES.iter().zip(&self.nanos).zip(&self.bytes).filter(|it| get(it.0.1) > 0)
        {
            lines.push(format!(
                "  {name:<21}{:>10.3} ms{:>13} bytes read",
                get(nanos) as f64 / 1e6,
                get(bytes)
            ));
        }
        let spilled = get(&self.spilled);
        lines.extend((spilled > 0).then(|| format!("bytes spilled to disk: {spilled}")));
        let bytes: u64 = self.bytes.iter().map(get).sum();
        lines.push(format!("elapsed: {:.3} ms; bytes read: {bytes}", elapsed.as_secs_f64() * 1e3));
        lines
    }
}
