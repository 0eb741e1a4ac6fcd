//! Checked bytes give a set that is written back as itself. Unchecked ones never panic.
#![no_main]

use bitsift_bitmap::{Roaring64, Roaring64View};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(view) = Roaring64View::open_either(bytes) {
        assert_eq!(Roaring64::from_bytes(&view.to_bytes()).unwrap(), view);
        assert_eq!(view.max().map_or(0, |max| view.rank(max)), view.len());
        assert!(view.iter().take(1000).is_sorted_by(|a, b| a < b));
    } else if let Ok(view) = Roaring64View::open_unchecked(bytes) {
        let mixed = &view ^ &Roaring64::from([0, 1 << 32, u64::MAX]);
        std::hint::black_box((mixed.to_bytes(), view.iter().nth(1000), view.iter().nth_back(1000)));
    }
});
