//! What queries make of an index and keep for the next, for as long as it is open.

use std::any::Any;
use std::sync::Arc;

use bitsift_io::Kept;

const MOST_KEPT: usize = 64;

/// The things that were used last, each with its size.
#[derive(Default)]
pub struct Derived(Kept<Vec<(Arc<dyn Any + Send + Sync>, u64)>>);

impl Derived {
    /// One that `is_wanted`, if it is still there.
    pub fn find<T: Any + Send + Sync>(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        self.0.write(|kept| {
            let at = kept.iter().position(|it| it.0.downcast_ref().is_some_and(&is_wanted))?;
            kept[..=at].rotate_right(1);
            kept[0].0.clone().downcast().ok()
        })?
    }

    /// Keeps `made`, which takes so many `bytes`, and as many of the others as fit `most_bytes` with it.
    pub fn keep<T: Any + Send + Sync>(&self, made: Arc<T>, bytes: u64, most_bytes: u64) {
        self.0.write(|kept| {
            kept.insert(0, (made, bytes));
            let totals = kept.iter().take(MOST_KEPT).scan(0, |total, (_, bytes)| {
                *total += bytes;
                Some(*total)
            });
            kept.split_off(totals.take_while(|&total| total <= most_bytes).count())
        });
    }
}
