//! What opens is what was sealed.
#![no_main]

use bitsift_envelope::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let format = Format { name: "bitmap", tag: *b"BMAP", version: 1 };
    if let Ok(payload) = format.open(bytes) {
        assert_eq!(payload.len() + format.seal(b"").len(), bytes.len());
    }
    assert_eq!(format.open(&format.seal(bytes)).unwrap(), bytes);
});
