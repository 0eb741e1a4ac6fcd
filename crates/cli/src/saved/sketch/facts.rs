//! What `info` tells of a filter or sketch.

use bitsift_sketch::filter::NO_PROMISE;
use serde_json::{Value, json};

use super::{Opened, Sketch};

impl Opened<'_> {
    /// `error` is the promised one, and `current_error` what a filter has as it stands.
    pub fn facts(&self, bytes: usize) -> Value {
        let current = self.sketch.as_filter().map(|filter| filter.error());
        let (count, error) = (self.sketch.count(), self.sketch.promise());
        let sized = |layout: &str, capacity: u64| json!({ "layout": layout, "count": count, "capacity": capacity, "error": error });
        let own = match &self.sketch {
            Sketch::Bloom(it) => sized("classic", it.capacity()),
            Sketch::Blocked(_) if error == NO_PROMISE => {
                json!({ "layout": "blocked", "count": count, "error": current })
            }
            Sketch::Blocked(it) => sized("blocked", it.capacity()),
            Sketch::Counting(it) => sized("classic", it.capacity()),
            Sketch::Scalable(it) => {
                json!({ "count": count, "layers": it.layers().len(), "error": error })
            }
            Sketch::Cuckoo(_) | Sketch::Fuse(_) => json!({ "count": count, "error": error }),
            Sketch::Hll(it) => {
                json!({ "count": count, "precision": it.precision(), "error": error })
            }
            Sketch::CountMin(it) => {
                json!({ "total": count, "width": it.width(), "depth": it.depth(), "error": error })
            }
            Sketch::TopK(it) => {
                json!({ "count": it.leaders().len(), "total": count, "error": error })
            }
        };
        let first = json!({ "kind": self.sketch.kind(), "format": self.format.name() });
        let last = json!({ "current_error": current, "bytes": bytes });
        let parts = [first, own, last];
        let all = parts.iter().filter_map(Value::as_object).flatten();
        all.filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, value.clone()))
            .collect()
    }
}
