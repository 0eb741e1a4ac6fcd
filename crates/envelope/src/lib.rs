//! The wrapper that makes stored bytes versioned and checksummed.
//!
//! An envelope is `bitsift\0`, a four-byte tag, a `u32` version, the payload, and the CRC-32 of
//! all that. Every version keeps this frame, so damage is never mistaken for a newer release.
//!
//! ```
//! use bitsift_envelope::Format;
//!
//! const NOTE: Format = Format { name: "note", tag: *b"NOTE", version: 1 };
//! let stored = NOTE.seal(b"hello");
//! assert_eq!(NOTE.open(&stored)?, b"hello");
//! # Ok::<(), bitsift_envelope::Error>(())
//! ```

pub mod formats;
pub mod varint;

use std::io::{self, Write};

const MAGIC: &[u8; 8] = b"bitsift\0";
const HEADER: usize = 16;

/// Why stored bytes cannot be used. Its text follows the name of what holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// They are not the ones that were written.
    #[error("is damaged: {0}; restore it or build it again")]
    Damaged(&'static str),
    /// They are sound, and something else.
    #[error("is not a bitsift {0}")]
    OtherKind(&'static str),
    /// They come from a later release.
    #[error("has {} format version {found}, and this bitsift reads up to version {}; upgrade bitsift", known.name, known.version)]
    Newer {
        /// The newest format that this build reads.
        known: Format,
        /// Their version.
        found: u32,
    },
}

/// Whether `bytes` begin as an envelope of any kind does.
pub fn is_sealed(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// One kind of stored data, at the version that this build writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let mut summed = Summed(output, crc32fast::Hasher::new());
        summed.write_all(&[MAGIC, &self.tag[..], &self.version.to_le_bytes()].concat())?;
        payload(&mut summed)?;
        summed.0.write_all(&summed.1.finalize().to_le_bytes())
    }

    /// Whether `bytes` begin as this kind does, whatever state the rest is in.
    pub fn recognises(&self, bytes: &[u8]) -> bool {
        bytes.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(&self.tag))
    }

    /// Checks `bytes`, and returns their payload.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
        let cut_short = Error::Damaged("it is cut short");
        let (body, checksum) = bytes.split_last_chunk().ok_or(cut_short)?;
        let (header, payload) = body.split_first_chunk::<HEADER>().ok_or(cut_short)?;
        let [.., a, b, c, d] = *header;
        match u32::from_le_bytes([a, b, c, d]) {
            _ if crc32fast::hash(body) != u32::from_le_bytes(*checksum) => {
                Err(Error::Damaged("its checksum does not match"))
            }
            _ if !self.recognises(header) => Err(Error::OtherKind(self.name)),
            found if found > self.version => Err(Error::Newer { known: *self, found }),
            _ => Ok(payload),
        }
    }
}

struct Summed<'a>(&'a mut dyn Write, crc32fast::Hasher);

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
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
                assert!(matches!(NOTE.open(bytes), Err(Error::Damaged(_))));
            }
        }
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let message = NOTE.open(&Format { version: 7, ..NOTE }.seal(b"")).unwrap_err().to_string();
        assert!(message.contains("note format version 7"), "{message}");
    }
}
