//! Any payload, under a sound checksum, is refused or gives a dictionary that can be asked.
#![no_main]

use std::hint::black_box;

use bitsift_tree::{Dictionary, Query};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let sealed = Dictionary::FORMAT.seal(payload);
    let Ok(dictionary) = Dictionary::open(&sealed) else { return };
    for (edits, text) in [(0, &b""[..]), (0, b"te"), (2, b"tea")] {
        let _ = black_box(dictionary.complete(&Query { edits, ..Query::new(text, 5) }));
    }
    // A few states can spell very many words.
    let mut listed = 0;
    let _ = dictionary.try_for_each(|word, _| {
        listed += 1;
        assert!(dictionary.get(word).is_some());
        if listed < 1000 { Ok(()) } else { Err(()) }
    });
});
