//! Any Arrow file or stream is a table or an error. The library's decoder takes much for granted,
//! which our checks must establish first.
#![no_main]

use bitsift_fuzz::tables::read;
use bitsift_table::ReadOptions;

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let _ = read("t.arrow", content, ReadOptions::default());
});
