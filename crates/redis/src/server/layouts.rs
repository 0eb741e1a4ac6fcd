//! Chooses the layout of a new value.
//!
//! A replayed command that does not [spell](Layout::spell) its layout was first run by RedisBloom or by
//! an earlier release of this module. The stored values that came before it tell which. With none it is
//! taken as this module's, since a full filter in RedisBloom's layout would drop items that ours had taken.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::values::redis_bloom;
use crate::{Layout, Value};

#[derive(Default)]
pub struct Layouts {
    /// By the load argument.
    wanted: Option<Layout>,
    follows_redis_bloom: AtomicBool,
    has_redis_bloom_sketch: AtomicBool,
}

impl Layouts {
    pub fn new(wanted: Option<Layout>) -> Layouts {
        Layouts { wanted, ..Layouts::default() }
    }

    /// Takes note of a value that a key is given.
    pub fn note(&self, value: &Value) {
        if matches!(value, Value::CountMin(_)) && value.layout() == Layout::RedisBloom {
            self.has_redis_bloom_sketch.store(true, Relaxed);
        }
    }

    /// Takes note of a value from a file or a primary, which was stored in the form of `writer`.
    pub fn note_replayed(&self, value: &Value, writer: Layout) {
        if value.type_number() < redis_bloom::TYPES.len() {
            self.follows_redis_bloom.store(writer == Layout::RedisBloom, Relaxed);
        }
    }

    pub fn choose(&self, family: &str, is_replayed: bool) -> Layout {
        let is_redis_bloom = match is_replayed {
            true => self.follows_redis_bloom.load(Relaxed),
            // Only sketches of one layout merge, and RedisBloom's users merge new ones with old.
            false => family == "cms" && self.has_redis_bloom_sketch.load(Relaxed),
        };
        self.wanted.unwrap_or(if is_redis_bloom { Layout::RedisBloom } else { Layout::Bitsift })
    }
}
