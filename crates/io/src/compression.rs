//! Undoes compression, which is known by its first bytes.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Expansion;

pub(crate) const GZIP: &[u8] = b"\x1f\x8b\x08";
const XZ: &[u8] = b"\xfd7zXZ\0";
/// The second of zstd's is the skippable frame that its parallel tool starts with. Text may start
/// as bzip2 does, so its signatures go on to the mark of a first block, or of the end.
pub(crate) const SIGNATURES: [&[u8]; 15] = [
    GZIP,
    XZ,
    b"\x28\xb5\x2f\xfd",
    b"\x50\x2a\x4d\x18",
    b"BZh11AY&SY",
    b"BZh21AY&SY",
    b"BZh31AY&SY",
    b"BZh41AY&SY",
    b"BZh51AY&SY",
    b"BZh61AY&SY",
    b"BZh71AY&SY",
    b"BZh81AY&SY",
    b"BZh91AY&SY",
    b"BZh1\x17\x72\x45\x38\x50\x90",
    b"BZh9\x17\x72\x45\x38\x50\x90",
];
const ENDINGS: [&str; 4] = ["gz", "zst", "bz2", "xz"];
/// That of `zstd --long=31`, 2 GiB. A window takes memory only as it is filled.
const WINDOW_BITS: u32 = 31;

/// Whether the name of `file` ends as a compressed file's does.
pub fn has_compressed_ending(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

/// Whether a file that starts with `head` is compressed in a way that an [`Input`](crate::Input) undoes.
pub fn is_compressed(head: &[u8]) -> bool {
    SIGNATURES.iter().any(|signature| head.starts_with(signature))
}

/// Undoes gzip, zstd, bzip2 or xz, as far as [`Expansion::ANY`] allows.
pub(crate) fn decompress(stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let (signature, stored) = peek(stored, &SIGNATURES)?;
    let Some(signature) = signature else { return Ok(Box::new(stored)) };
    let taken = Arc::new(AtomicU64::new(0));
    let stored =
        Counted { bytes: BufReader::with_capacity(64 << 10, stored), taken: taken.clone() };
    let content: Box<dyn Read + Send> = match signature {
        GZIP => Box::new(Gzip(Some(flate2::bufread::GzDecoder::new(stored)))),
        XZ => Box::new(lzma_rust2::XzReader::new_mem_limit(stored, true, 1 << (WINDOW_BITS - 10))),
        [b'B', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
        _ => {
            let mut decoder = zstd::Decoder::with_buffer(stored)?;
            decoder.window_log_max(WINDOW_BITS)?;
            Box::new(decoder)
        }
    };
    Ok(Box::new(Limited { content, taken, given: 0 }))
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

/// Counts the bytes that a decoder has used, and not those that are read ahead.
struct Counted<R> {
    bytes: BufReader<R>,
    taken: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&read| _ = self.taken.fetch_add(read as u64, Relaxed))
    }
}

impl<R: Read> BufRead for Counted<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.bytes.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.taken.fetch_add(amount as u64, Relaxed);
        self.bytes.consume(amount);
    }
}

struct Limited {
    content: Box<dyn Read + Send>,
    taken: Arc<AtomicU64>,
    given: u64,
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.content.read(buffer)?;
        self.given += read as u64;
        Expansion::ANY.check(self.taken.load(Relaxed), self.given).map(|()| read)
    }
}

/// Gzip's members, one after another. Zeros may follow any, as on a tape or a block device.
struct Gzip<R>(Option<flate2::bufread::GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let next = skip_zeros(member.get_mut())?;
            if next.is_some_and(|byte| byte != GZIP[0]) {
                return Err(io::Error::new(ErrorKind::InvalidData, "other data follows its gzip"));
            }
            let rest = self.0.take().filter(|_| next.is_some()).map(|it| it.into_inner());
            self.0 = rest.map(flate2::bufread::GzDecoder::new);
        }
        Ok(0)
    }
}

/// Returns the first other byte, which stays unread.
fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        match bytes.fill_buf()? {
            zeros @ [0, ..] => {
                let count = zeros.iter().take_while(|&&byte| byte == 0).count();
                bytes.consume(count);
            }
            other => return Ok(other.first().copied()),
        }
    }
}
