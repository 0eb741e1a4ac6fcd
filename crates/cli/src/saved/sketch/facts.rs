//! What `info` tells of a filter or sketch.

use serde_json::{Value, json};

use super::{Opened, Sketch};

impl Opened<'_> {
    /// `error` is the promised one, and `current_error` what a filter has as it stands.
    pub fn facts(&self, bytes: usize) -> Value {
        let current = self.sketch.as_filter().map(|filter| filter.error());
        let sized = |layout: &str, count: f64, capacity: u64, error: f64| json!({ "layout": layout, "count": count.round() as u64, "capacity": capacity, "error": error });
        let own = match &self.sketch {
            Sketch::Bloom(it) => {
                sized("classic", it.estimated_count(), it.capacity(), it.promise())
            }
            Sketch::Blocked(it) if it.promise() == 1.0 => {
                json!({ "layout": "blocked", "count": it.estimated_count().round() as u64, "error": current })
            }
            Sketch::Blocked(it) => {
                sized("blocked", it.estimated_count(), it.capacity(), it.promise())
            }
            Sketch::Counting(it) => {
                sized("classic", it.estimated_count(), it.capacity(), it.promise())
            }
            Sketch::Scalable(it) => {
                json!({ "count": it.count(), "layers": it.layers().len(), "error": it.promise() })
            }
            Sketch::Cuckoo(it) => json!({ "count": it.count(), "error": it.promise() }),
            Sketch::Fuse(it) => json!({ "count": it.count(), "error": current }),
            Sketch::Hll(it) => {
                json!({ "count": it.estimate().round() as u64, "precision": it.precision(), "error": it.standard_error() })
            }
            Sketch::CountMin(it) => {
                json!({ "total": it.total(), "width": it.width(), "depth": it.depth(), "error": it.error() })
            }
            Sketch::TopK(it) => {
                json!({ "count": it.leaders().len(), "total": it.total(), "error": it.error() })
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
