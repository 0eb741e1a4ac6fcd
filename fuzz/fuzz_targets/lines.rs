//! Any file, compressed or marked or not, gives the same lines in chunks of any size, or an error.
#![no_main]

use std::io::Write;

use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits, numeric};

fn read(path: &std::path::Path, format: LineFormat, chunk_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let limits = ReadLimits { chunk_bytes, wave_chunks: 2, longest_line: 1 << 20 };
    let (mut reader, mut lines) = (LineReader::with_limits(&[path], format, limits), Vec::new());
    while let Some(wave) = reader.next_wave().ok()? {
        lines.extend(wave.iter().flat_map(|chunk| chunk.lines()).map(<[u8]>::to_vec));
    }
    Some(lines)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choices, content)) = bytes.split_first() else { return };
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    let format = LineFormat { zero: choices & 1 != 0, raw: choices & 2 != 0 };
    let lines = read(file.path(), format, 1 << 16);
    assert_eq!(lines, read(file.path(), format, 64 + usize::from(choices >> 2)));
    for key in lines.iter().flatten().filter_map(|line| KeyRule::field(2, None).key(line)) {
        assert!(numeric::parse_integer(key).is_none() || numeric::parse_address(key).is_none());
    }
});
