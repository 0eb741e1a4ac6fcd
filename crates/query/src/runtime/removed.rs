//! For `EXPLAIN ANALYZE`: how many rows each filter has removed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// The filters of one table, or one operator.
pub(crate) struct Removed {
    /// Tells apart two that have the same title.
    owner: u64,
    title: String,
    /// The rows that have come to it.
    seen: AtomicU64,
    /// Each filter's name and count, in the order that they have run.
    filters: Mutex<Vec<(String, u64)>>,
}

impl Removed {
    pub fn add_seen(&self, rows: u64) {
        self.seen.fetch_add(rows, Ordering::Relaxed);
    }

    /// For an operator, which has one filter.
    pub fn add_unnamed(&self, seen: usize, kept: usize) {
        self.add_seen(seen as u64);
        self.add("", (seen - kept) as u64);
    }

    pub fn add(&self, name: &str, rows: u64) {
        let Ok(mut filters) = self.filters.lock() else { return };
        match filters.iter_mut().find(|it| it.0 == name) {
            Some((_, removed)) => *removed += rows,
            None => filters.push((name.into(), rows)),
        }
    }
}

#[derive(Default)]
pub(super) struct AllRemoved(Mutex<Vec<Arc<Removed>>>);

impl AllRemoved {
    /// What is opened again, as in a recursion, adds to the same counts.
    pub fn of(&self, owner: u64, title: String) -> Option<Arc<Removed>> {
        let mut all = self.0.lock().ok()?;
        let known = all.iter().find(|it| it.owner == owner && it.title == title).cloned();
        let (seen, filters) = Default::default();
        known.or_else(|| {
            Some(all.push_mut(Arc::new(Removed { owner, title, seen, filters })).clone())
        })
    }

    pub fn report(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for own in self.0.lock().iter().flat_map(|all| all.iter()) {
            let (title, seen) = (&own.title, own.seen.load(Ordering::Relaxed));
            match &own.filters.lock().map(|it| it.clone()).unwrap_or_default()[..] {
                [] => {}
                [(name, removed)] if name.is_empty() => {
                    lines.push(format!("  {title}: {removed} of {seen}"))
                }
                filters => {
                    let all: u64 = filters.iter().map(|it| it.1).sum();
                    lines.push(format!("  {title}: {all} of {seen}"));
                    lines.extend(filters.iter().map(|(name, rows)| format!("    {name}: {rows}")));
                }
            }
        }
        if !lines.is_empty() {
            lines.insert(0, "rows that each filter removed:".into());
        }
        lines
    }
}
