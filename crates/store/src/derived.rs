//! What queries make of an index and keep for the next, for as long as it is open.

use std::any::Any;
use std::sync::{Arc, Mutex};

const MOST_KEPT: usize = 64;

/// The things that were used last, each with its size. Nobody waits for its lock, which a forked process
/// might find held for ever.
#[derive(Default)]
pub struct Derived(Mutex<Vec<(Arc<dyn Any + Send + Sync>, u64)>>);

impl Derived {
    /// One that `is_wanted`, if it is still there.
    pub fn find<T: Any + Send + Sync>(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let mut kept = self.0.try_lock().ok()?;
        let at = kept.iter().position(|it| it.0.downcast_ref().is_some_and(&is_wanted))?;
        kept[..=at].rotate_right(1);
        kept[0].0.clone().downcast().ok()
    }

    /// Keeps `made`, which takes so many `bytes`, and as many of the others as fit `most_bytes` with it.
    pub fn keep<T: Any + Send + Sync>(&self, made: Arc<T>, bytes: u64, most_bytes: u64) {
        let (Ok(mut kept), mut total) = (self.0.try_lock(), 0) else { return };
        kept.insert(0, (made, bytes));
        kept.truncate(MOST_KEPT);
        kept.retain(|&(_, bytes)| {
            total += bytes;
            total <= most_bytes
        });
    }
}
