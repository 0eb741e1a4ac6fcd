//! Any payload, under sound checksums, is refused or gives a dictionary that can be asked.
#![no_main]

use std::hint::black_box;

use bitsift_tree::{Dictionary, Query};

/// The masked CRC-32C with which a transducer ends.
fn checksum(bytes: &[u8]) -> u32 {
    let shift = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0x82f6_3b78);
    let sum = !bytes.iter().fold(!0, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), shift));
    sum.rotate_right(15).wrapping_add(0xa282_ead8)
}

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let Some(&weights) = payload.first_chunk() else { return };
    let start = (u64::from_le_bytes(weights) as usize).saturating_add(1).saturating_mul(8);
    let mut payload = payload.to_vec();
    if let Some((states, sum)) = payload.get_mut(start..).and_then(<[u8]>::split_last_chunk_mut) {
        *sum = checksum(states).to_le_bytes();
    }
    let sealed = Dictionary::FORMAT.seal(&payload);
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
