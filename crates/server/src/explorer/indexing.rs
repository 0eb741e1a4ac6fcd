//! How far the indexing of data files is.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use bitsift_table::{Builder, Built, Progress, ReadFiles, Result};

use crate::locked;

/// Carries progress from a database's reader to the page. Its clones are the same one.
///
/// ```
/// use bitsift_server::explorer::Options;
/// use bitsift_table::{Builder, Database};
///
/// let options = Options::default();
/// let indexing = options.indexing.clone();
/// let database =
///     Database::default().with_reader(move |read| indexing.watch(Builder::default(), read));
/// ```
#[derive(Clone, Default)]
pub struct Indexing(Arc<Mutex<BTreeMap<u64, Progress>>>);

/// One table's place in an [`Indexing`], which it leaves even after a panic.
struct Entry<'a>(&'a Indexing, u64);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        locked(&self.0.0).remove(&self.1);
    }
}

impl Indexing {
    /// Calls `read` with `builder`, whose own observer is still told.
    pub fn watch(&self, builder: Builder, read: ReadFiles) -> Result<Built> {
        let (entry, own) = (self.enter(), builder.observer);
        let observer = |progress: Progress| {
            locked(&self.0).insert(entry.1, progress);
            own.map_or(ControlFlow::Continue(()), |own| own(progress))
        };
        read(Builder { observer: Some(&observer), ..builder })
    }

    fn enter(&self) -> Entry<'_> {
        let mut tables = locked(&self.0);
        let id = tables.last_key_value().map_or(0, |(last, _)| last + 1);
        tables.insert(id, Progress { done: 0, total: 0 });
        Entry(self, id)
    }

    /// The sum for the tables that are being indexed, if any is.
    pub(super) fn progress(&self) -> Option<Progress> {
        let add =
            |a: Progress, b: Progress| Progress { done: a.done + b.done, total: a.total + b.total };
        locked(&self.0).values().copied().reduce(add)
    }
}
