//! A segment of version 2 with changed bytes, under sound checksums, never panics a query.
#![no_main]

use std::sync::LazyLock;

use bitsift_fuzz::segments::{Segment, damage_and_query, pinned};

static SEGMENTS: LazyLock<Vec<Segment>> = LazyLock::new(|| pinned("2-large", 2));

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SEGMENTS), |input: &[u8]| {
    damage_and_query(&SEGMENTS, input);
});
