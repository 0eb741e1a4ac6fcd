//! Any words, at every width, are refused or behave.
#![no_main]

use bitsift_bitmap::{Block, Wah, Word};

fn exercise<W: Word + std::fmt::Debug>(bytes: &[u8], len: u64) {
    let mut block = Block::boxed();
    Wah::<W>::insert_stored(bytes, &mut block);
    let words: Vec<W> =
        bytes.chunks_exact(size_of::<W>()).map(bytemuck::pod_read_unaligned).collect();
    if let Ok(wah) = Wah::from_words(&words, len) {
        assert_eq!(wah.count() + (!&wah).count(), len);
        assert_eq!(!!&wah, wah);
        assert!(
            wah.iter()
                .take(100)
                .all(|bit| wah.test(bit) && (bit >> 16 > 0 || block.contains(bit as u16)))
        );
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&len, bytes)) = bytes.split_first_chunk() else { return };
    let len = u64::from_le_bytes(len);
    exercise::<u8>(bytes, len);
    exercise::<u16>(bytes, len);
    exercise::<u32>(bytes, len);
    exercise::<u64>(bytes, len);
});
