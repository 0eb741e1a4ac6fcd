//! A segment of version 1 with changed bytes, under sound checksums, never panics a query.
#![no_main]

use std::sync::LazyLock;

use bitsift_fuzz::segments::{Segment, damage_and_query, pinned};

static SEGMENTS: LazyLock<Vec<Segment>> =
    LazyLock::new(|| ["1", "1-large"].into_iter().flat_map(|name| pinned(name, 1)).collect());

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SEGMENTS), |input: &[u8]| {
    damage_and_query(&SEGMENTS, input);
});
