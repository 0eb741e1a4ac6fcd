//! Any bytes are a Redis bitmap, and come back from the other forms as they were.
#![no_main]

use bitsift_bitmap::{Bitset, Roaring64};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let bits = Bitset::from_redis(bytes);
    let mut through_roaring = Bitset::from(&Roaring64::from(&bits));
    through_roaring.resize(bits.len());
    assert_eq!(through_roaring.to_redis(), bytes);
    assert_eq!(bits.runs().map(|run| run.end - run.start).sum::<u64>(), bits.count());
});
