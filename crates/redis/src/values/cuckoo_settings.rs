//! The arguments of `CF.RESERVE`.

/// In bitsift's layout, only the capacity and whether the expansion is 0 shape the filter.
#[derive(Clone, Copy)]
pub struct CuckooSettings {
    pub capacity: u64,
    pub bucket_size: u64,
    pub iterations: u64,
    pub expansion: u64,
}

impl CuckooSettings {
    pub const DEFAULT: CuckooSettings =
        CuckooSettings { capacity: 1024, bucket_size: 2, iterations: 20, expansion: 1 };

    /// Of the first layer, in RedisBloom's layout.
    pub fn buckets(self) -> u64 {
        (self.capacity / self.bucket_size).next_power_of_two()
    }
}
