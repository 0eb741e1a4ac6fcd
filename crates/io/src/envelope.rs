//! The wrapper that makes stored bytes versioned and checksummed.
//!
//! An envelope is `bitsift\0`, a four-byte tag, a `u32` version, the payload, and the CRC-32 of
//! all that. Every version keeps this frame, so damage is never mistaken for a newer release.
//!
//! ```
//! use bitsift_io::envelope::Format;
//!
//! const NOTE: Format = Format { name: "note", tag: *b"NOTE", version: 1 };
//! let stored = NOTE.seal(b"hello");
//! assert_eq!(NOTE.open(&stored, "a.note".as_ref())?, b"hello");
//! # Ok::<(), bitsift_io::Error>(())
//! ```

use std::io::{self, Write};
use std::path::Path;

use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"bitsift\0";
const HEADER: usize = 16;

/// Whether `bytes` begin as an envelope of any kind does.
pub fn is_sealed(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// One kind of stored data, at the version that this build writes.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What messages call it.
    pub name: &'static str,
    /// What tells it from other kinds.
    pub tag: [u8; 4],
    /// The version written, and the newest one read.
    pub version: u32,
}

impl Format {
    /// Wraps `payload`.
    pub fn seal(&self, payload: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.seal_to(&mut bytes, |output| output.write_all(payload))
            .expect("a vector takes any bytes");
        bytes
    }

    /// Wraps what `payload` writes, on its way to `output`.
    pub fn seal_to(
        &self,
        output: &mut dyn Write,
        payload: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut summed = flate2::CrcWriter::new(output);
        summed.write_all(&[MAGIC, &self.tag[..], &self.version.to_le_bytes()].concat())?;
        payload(&mut summed)?;
        let checksum = summed.crc().sum();
        summed.write_all(&checksum.to_le_bytes())
    }

    /// Whether `bytes` begin as this kind does, whatever state the rest is in.
    pub fn recognises(&self, bytes: &[u8]) -> bool {
        bytes.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(&self.tag))
    }

    /// Checks `bytes`, which were read from `path`, and returns their payload.
    pub fn open<'a>(&self, bytes: &'a [u8], path: &Path) -> Result<&'a [u8]> {
        let cut_short = || Error::damaged(path, "it is cut short");
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
        let (header, payload) = body.split_first_chunk::<HEADER>().ok_or_else(cut_short)?;
        if !self.recognises(header) {
            return Err(Error::damaged(path, format!("it is not a bitsift {}", self.name)));
        }
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(Error::damaged(path, "its checksum does not match"));
        }
        let [.., a, b, c, d] = *header;
        let found = u32::from_le_bytes([a, b, c, d]);
        if found > self.version {
            let path = path.to_owned();
            return Err(Error::Newer { path, format: self.name, found, newest: self.version });
        }
        Ok(payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: Format = Format { name: "note", tag: *b"NOTE", version: 1 };

    #[test]
    fn every_flip_and_cut_is_damage() {
        let stored = NOTE.seal(b"payload");
        for at in 0..stored.len() {
            let mut flipped = stored.clone();
            flipped[at] ^= 2;
            for bytes in [&flipped[..], &stored[..at]] {
                assert!(matches!(NOTE.open(bytes, "f".as_ref()), Err(Error::Damaged { .. })));
            }
        }
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let stored = Format { version: 7, ..NOTE }.seal(b"");
        let message = NOTE.open(&stored, "f".as_ref()).unwrap_err().to_string();
        assert!(message.contains("note format version 7"), "{message}");
    }
}
