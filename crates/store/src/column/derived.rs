//! What queries make of a column and keep for the next, for as long as the index is open.

use std::any::Any;
use std::sync::{Arc, Mutex};

const MOST_KEPT: usize = 4;

/// The last few things that were kept. Nobody waits for its lock, which a forked process might find
/// held for ever.
#[derive(Default)]
pub struct Derived(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Derived {
    /// One that `is_wanted`, if it is still there.
    pub fn find<T: Any + Send + Sync>(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let mut kept = self.0.try_lock().ok()?;
        let at = kept.iter().position(|it| it.downcast_ref().is_some_and(&is_wanted))?;
        kept[..=at].rotate_right(1);
        kept[0].clone().downcast().ok()
    }

    /// Keeps `made` in place of the one that has been unused for longest.
    pub fn keep<T: Any + Send + Sync>(&self, made: Arc<T>) {
        if let Ok(mut kept) = self.0.try_lock() {
            kept.insert(0, made);
            kept.truncate(MOST_KEPT);
        }
    }
}
