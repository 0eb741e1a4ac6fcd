//! For `EXPLAIN ANALYZE`: how many rows each filter has removed.

use std::sync::{Arc, Mutex};

use super::locked;

/// The filters of one table, or one operator.
pub(crate) struct Removed {
    /// Tells apart two that have the same title.
    owner: u64,
    title: String,
    counts: Mutex<Counts>,
}

#[derive(Clone, Default)]
pub(super) struct Counts {
    /// The rows that have come to it.
    seen: u64,
    /// Each filter's name and count, in the order that they have run.
    filters: Vec<(String, u64)>,
}

impl Removed {
    pub fn add_seen(&self, rows: u64) {
        locked(&self.counts).seen += rows;
    }

    /// For an operator, which has one filter.
    pub fn add_unnamed(&self, seen: usize, kept: usize) {
        self.add_seen(seen as u64);
        self.add("", (seen - kept) as u64);
    }

    pub fn add(&self, name: &str, rows: u64) {
        let filters = &mut locked(&self.counts).filters;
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
    pub fn of(&self, owner: u64, title: String) -> Arc<Removed> {
        let mut all = locked(&self.0);
        let known = all.iter().find(|it| it.owner == owner && it.title == title).cloned();
        known.unwrap_or_else(|| {
            all.push_mut(Arc::new(Removed { owner, title, counts: Mutex::default() })).clone()
        })
    }

    pub fn counts(&self) -> Vec<Counts> {
        locked(&self.0).iter().map(|it| locked(&it.counts).clone()).collect()
    }

    pub fn restore(&self, counts: Vec<Counts>) {
        locked(&self.0).iter().zip(counts).for_each(|(own, counts)| *locked(&own.counts) = counts);
    }

    pub fn report(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for own in locked(&self.0).iter() {
            let Counts { seen, filters } = &*locked(&own.counts);
            let all: u64 = filters.iter().map(|it| it.1).sum();
            lines
                .extend((!filters.is_empty()).then(|| format!("  {}: {all} of {seen}", own.title)));
            let named = filters.iter().filter(|it| !it.0.is_empty());
            lines.extend(named.map(|(name, rows)| format!("    {name}: {rows}")));
        }
        if !lines.is_empty() {
            lines.insert(0, "rows that each filter removed:".into());
        }
        lines
    }
}
