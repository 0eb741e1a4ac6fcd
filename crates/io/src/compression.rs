//! Undoes compression, which is known by its first bytes.

use std::io::{self, Cursor, Read};

pub(crate) const GZIP: &[u8] = b"\x1f\x8b\x08";

/// Undoes gzip or zstd, as the first bytes tell.
pub(crate) fn decompress(stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    // The second of zstd's is the skippable frame that its parallel tool starts with.
    Ok(match peek(stored, &[GZIP, b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"])? {
        (None, stored) => Box::new(stored),
        (Some(GZIP), stored) => Box::new(flate2::read::MultiGzDecoder::new(stored)),
        (Some(_), stored) => Box::new(zstd::Decoder::new(stored)?),
    })
}

/// Which of `signatures` a stream starts with, and the whole stream again. It waits for no more
/// bytes than it takes to tell.
pub(crate) fn peek(
    mut stream: impl Read + Send + 'static,
    signatures: &[&'static [u8]],
) -> io::Result<(Option<&'static [u8]>, impl Read + Send + 'static)> {
    let (mut head, mut length) = ([0; 4096], 0);
    while signatures.iter().any(|it| it.len() > length && it.starts_with(&head[..length])) {
        match stream.read(&mut head[length..])? {
            0 => break,
            read => length += read,
        }
    }
    let found = signatures.iter().copied().find(|signature| head[..length].starts_with(signature));
    Ok((found, Cursor::new(head[..length].to_vec()).chain(stream)))
}
