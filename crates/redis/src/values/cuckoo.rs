//! A cuckoo filter of either layout.

use super::cuckoo_settings::CuckooSettings;
use super::own_cuckoo::OwnCuckoo;
use super::redis_bloom::cuckoo::Cuckoo;
use crate::{Keyspace, Layout, Result, pace};

pub enum CuckooValue {
    Own(OwnCuckoo),
    RedisBloom(Cuckoo),
}

macro_rules! either {
    ($value:expr, $filter:ident => $body:expr) => {
        match $value {
            CuckooValue::Own($filter) => $body,
            CuckooValue::RedisBloom($filter) => $body,
        }
    };
}

impl CuckooValue {
    pub fn new(settings: CuckooSettings, layout: Layout, keys: &dyn Keyspace) -> Result<Self> {
        Ok(match layout {
            Layout::Bitsift => {
                keys.reserve(settings.capacity * 3 / 2)?;
                CuckooValue::Own(OwnCuckoo::new(settings)?)
            }
            Layout::RedisBloom => {
                keys.reserve(settings.buckets() * settings.bucket_size)?;
                CuckooValue::RedisBloom(Cuckoo::new(settings)?)
            }
        })
    }

    pub fn settings(&self) -> CuckooSettings {
        either!(self, it => it.settings)
    }

    pub fn items(&self) -> u64 {
        match self {
            CuckooValue::Own(it) => it.items(),
            CuckooValue::RedisBloom(it) => it.items,
        }
    }

    pub fn deleted(&self) -> u64 {
        either!(self, it => it.deleted)
    }

    pub fn layers(&self) -> u64 {
        either!(self, it => it.layers())
    }

    /// In bytes, and the same on every replica.
    pub fn size(&self) -> usize {
        either!(self, it => it.size())
    }

    pub fn memory(&self) -> usize {
        either!(self, it => it.memory())
    }

    /// The most nanoseconds for looking at one item's buckets. Bitsift's layers double, so are few.
    pub fn pace(&self) -> u64 {
        let CuckooValue::RedisBloom(it) = self else { return 0 };
        let access = pace::of_access(it.layers() * it.last_size() as u64);
        it.layers() * (2 * access + it.settings.bucket_size)
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        match self {
            CuckooValue::Own(it) => it.contains(item),
            CuckooValue::RedisBloom(it) => it.copies(item) > 0,
        }
    }

    pub fn copies(&self, item: &[u8]) -> u64 {
        either!(self, it => it.copies(item))
    }

    /// Whether `item` could be stored without moving another.
    pub fn add_if_room(&mut self, item: &[u8]) -> bool {
        either!(self, it => it.add_if_room(item))
    }

    /// If not, whether moving others made room, and about how many nanoseconds that took.
    pub fn add_by_kicks(&mut self, item: &[u8]) -> (bool, u64) {
        const OWN_FAILURE: u64 = 50_000;
        match self {
            CuckooValue::Own(it) => match it.add_by_kicks(item) {
                true => (true, 0),
                false => (false, OWN_FAILURE),
            },
            CuckooValue::RedisBloom(it) => {
                let (is_stored, moves) = it.add_by_kicks(item);
                let access = pace::of_dependent_access(it.last_size() as u64);
                (is_stored, moves * (access + it.settings.bucket_size / 2))
            }
        }
    }

    /// About the bytes that [`add_growing`](Self::add_growing) allocates.
    pub fn growth(&self) -> u64 {
        match self {
            CuckooValue::Own(it) => 2 * it.size() as u64,
            CuckooValue::RedisBloom(it) => it.growth().unwrap_or(u64::MAX),
        }
    }

    pub fn add_growing(&mut self, item: &[u8]) -> Result<()> {
        either!(self, it => it.add_growing(item))
    }

    pub fn remove(&mut self, item: &[u8]) -> bool {
        either!(self, it => it.remove(item))
    }

    /// In bitsift's layout, moving a fingerprint to an older layer would shorten it and raise the error.
    pub fn compact(&mut self) {
        if let CuckooValue::RedisBloom(it) = self {
            it.compact(true);
        }
    }
}
