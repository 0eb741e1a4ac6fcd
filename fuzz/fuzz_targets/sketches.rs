//! Any payload, under a sound checksum, is refused or gives a structure that can be asked.
#![no_main]

use std::hint::black_box;

use bitsift_sketch::filter::*;
use bitsift_sketch::{CountMin, HeavyKeeper, HyperLogLog, Save, TopK};

fn ask(filter: impl Membership) {
    black_box((filter.contains(b"a"), filter.contains(b"another"), filter.error()));
}

fn count(mut sketch: HyperLogLog) {
    sketch.insert(b"a");
    assert_eq!(HyperLogLog::open(&sketch.to_bytes()).unwrap().estimate(), sketch.estimate());
}

fn sealed<T: Save>(payload: &[u8]) -> Vec<u8> {
    T::FORMAT.seal(payload)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Bloom::open(&sealed::<Bloom>(bytes)).map(ask);
    let _ = BlockedBloom::open(&sealed::<BlockedBloom>(bytes)).map(ask);
    let _ = BlockedBloom::open_parquet(bytes).map(ask);
    let _ = CountingBloom::open(&sealed::<CountingBloom>(bytes)).map(ask);
    let _ = ScalableBloom::<_, Native>::open(&sealed::<ScalableBloom>(bytes)).map(ask);
    let _ = Cuckoo::open(&sealed::<Cuckoo>(bytes)).map(ask);
    let _ = Fuse::open(&sealed::<Fuse>(bytes)).map(ask);
    let _ = HyperLogLog::open(&sealed::<HyperLogLog>(bytes)).map(count);
    let _ = HyperLogLog::from_redis(bytes).map(count);
    let _ = CountMin::open(&sealed::<CountMin>(bytes)).map(|it| black_box(it.estimate(b"a")));
    let _ = TopK::open(&sealed::<TopK>(bytes)).map(|mut it| it.add(b"a", 1));
    let _ = HeavyKeeper::open(&sealed::<HeavyKeeper>(bytes)).map(|mut it| it.add(b"a", 1));
});
