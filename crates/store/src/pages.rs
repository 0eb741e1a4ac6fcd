//! A segment file is data followed by the CRC-32 of each 4 KiB page of it. Every read goes through
//! [`Pages::read`], which checks a page the first time, so no damaged byte reaches a query.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_io::Mapped;
use bitsift_value::{Error, Result};
use serde::{Deserialize, Serialize};

const PAGE: usize = 4096;
/// Aligned writes of this size let the page cache hold, and map, the file in huge pages.
const WRITE_BYTES: usize = 2 << 20;
/// Bitmaps start on cache lines.
pub(super) const ALIGNMENT: usize = 64;

thread_local! {
    static BYTES_READ: Cell<u64> = const { Cell::new(0) };
}

/// A running total, for `EXPLAIN ANALYZE` to take differences of.
pub fn bytes_read_by_this_thread() -> u64 {
    BYTES_READ.get()
}

/// What the manifest knows of a file, which ties the two together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seal {
    /// The length of the data, without the checksums.
    pub data_bytes: u64,
    /// The hash of the checksums.
    pub fingerprint: u64,
}

pub(super) struct PageWriter<W> {
    output: W,
    written: u64,
    /// The data since the last multiple of [`WRITE_BYTES`].
    pending: Vec<u8>,
    checksums: Vec<u8>,
}

impl<W: Write> PageWriter<W> {
    pub fn new(output: W) -> Self {
        PageWriter { output, written: 0, pending: Vec::new(), checksums: Vec::new() }
    }

    /// Writes `bytes` at the next aligned offset, and returns that offset.
    pub fn append(&mut self, mut bytes: &[u8]) -> io::Result<u64> {
        self.pending.resize(self.pending.len().next_multiple_of(ALIGNMENT), 0);
        let offset = self.written + self.pending.len() as u64;
        while let Some(part) = bytes.split_off(..WRITE_BYTES - self.pending.len()) {
            if self.pending.is_empty() { self.write(part) } else { self.write_pending(part) }?;
        }
        self.pending.extend_from_slice(bytes);
        Ok(offset)
    }

    fn write_pending(&mut self, more: &[u8]) -> io::Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(more);
        self.write(&pending)?;
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksums
            .extend(bytes.chunks(PAGE).flat_map(|page| crc32fast::hash(page).to_le_bytes()));
        self.written += bytes.len() as u64;
        self.output.write_all(bytes)
    }

    pub fn finish(mut self) -> io::Result<Seal> {
        self.write_pending(&[])?;
        self.output.write_all(&self.checksums)?;
        Ok(Seal { data_bytes: self.written, fingerprint: bitsift_sketch::hash(&self.checksums) })
    }
}

/// A mapped segment file.
pub(super) struct Pages {
    path: PathBuf,
    file: Mapped,
    data_bytes: usize,
    fingerprint: u64,
    fingerprint_checked: AtomicBool,
    checked: Box<[AtomicBool]>,
}

impl Pages {
    pub fn new(file: Mapped, path: PathBuf, seal: Seal) -> Result<Self> {
        let pages = seal.data_bytes.div_ceil(PAGE as u64);
        let expected = seal.data_bytes.saturating_add(4 * pages);
        if file.len() as u64 != expected {
            let reason = format!("it has {} bytes instead of {expected}", file.len());
            return Err(bitsift_io::Error::damaged(&path, reason).into());
        }
        Ok(Pages {
            path,
            file,
            data_bytes: seal.data_bytes as usize,
            fingerprint: seal.fingerprint,
            fingerprint_checked: AtomicBool::new(false),
            checked: (0..pages).map(|_| AtomicBool::new(false)).collect(),
        })
    }

    pub fn file(&self) -> &[u8] {
        &self.file
    }

    pub fn file_bytes(&self) -> u64 {
        self.file.len() as u64
    }

    pub fn release(&self) {
        self.file.release();
    }

    pub fn data_bytes(&self) -> u64 {
        self.data_bytes as u64
    }

    #[cold]
    pub fn damaged(&self, reason: &str) -> Error {
        bitsift_io::Error::damaged(&self.path, reason).into()
    }

    #[inline]
    pub fn read(&self, offset: u64, length: u64) -> Result<&[u8]> {
        let end = offset.saturating_add(length);
        if end > self.data_bytes as u64 {
            return Err(self.damaged("a part of it lies outside the file"));
        }
        let (start, end) = (offset as usize, end as usize);
        for page in start / PAGE..end.div_ceil(PAGE) {
            if !self.checked[page].load(Ordering::Relaxed) {
                self.check(page)?;
            }
        }
        BYTES_READ.set(BYTES_READ.get() + length);
        Ok(&self.file[start..end])
    }

    #[cold]
    fn check(&self, page: usize) -> Result<()> {
        let (data, checksums) = self.file.split_at(self.data_bytes);
        if !self.fingerprint_checked.load(Ordering::Relaxed) {
            if bitsift_sketch::hash(checksums) != self.fingerprint {
                return Err(self.damaged("its checksums are not the ones in the manifest"));
            }
            self.fingerprint_checked.store(true, Ordering::Relaxed);
        }
        let bytes = &data[page * PAGE..data.len().min((page + 1) * PAGE)];
        if crc32fast::hash(bytes).to_le_bytes() != checksums.as_chunks().0[page] {
            return Err(
                self.damaged(&format!("the page at byte {} fails its checksum", page * PAGE))
            );
        }
        self.checked[page].store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// Where some bytes are within a column's [`Blob`] or [`Region`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
}

/// A column's bytes while they are being written.
#[derive(Default)]
pub struct Blob(Vec<u8>);

impl Blob {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn end(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn shrunk(mut self) -> Blob {
        self.0.shrink_to_fit();
        self
    }

    pub fn align(&mut self) {
        self.0.resize(self.0.len().next_multiple_of(ALIGNMENT), 0);
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Span {
        let offset = self.end();
        self.0.extend_from_slice(bytes);
        self.since(offset)
    }

    /// Appends `length` zeros, after `write` has changed them.
    pub fn append_with(&mut self, length: usize, write: impl FnOnce(&mut [u8])) -> Span {
        let offset = self.0.len();
        self.0.resize(offset + length, 0);
        write(&mut self.0[offset..]);
        self.since(offset as u64)
    }

    /// All that was appended from `offset` on.
    pub fn since(&self, offset: u64) -> Span {
        Span { offset, length: self.end() - offset }
    }
}

/// A column's bytes in a mapped file.
pub struct Region {
    pub(super) pages: Arc<Pages>,
    pub(super) start: u64,
}

impl Region {
    /// `length` bytes from `offset` within `span`.
    #[inline]
    pub fn read(&self, span: Span, offset: u64, length: u64) -> Result<&[u8]> {
        if offset.saturating_add(length) > span.length {
            return Err(self.damaged("an entry lies outside its table"));
        }
        self.pages.read(self.start.saturating_add(span.offset).saturating_add(offset), length)
    }

    /// Starts loading the byte at `offset` within `span`. It is not checked until it is read.
    #[inline]
    pub fn prefetch(&self, span: Span, offset: u64) {
        let place = self.start.wrapping_add(span.offset).wrapping_add(offset);
        bitsift_bitmap::kernel::prefetch(&self.pages.file[..], place as usize);
    }

    /// Entry number `at` of the table in `span`.
    #[inline]
    pub fn entry<T: bytemuck::Pod>(&self, span: Span, at: u64) -> Result<T> {
        let size = size_of::<T>() as u64;
        self.read(span, at.saturating_mul(size), size).map(bytemuck::pod_read_unaligned)
    }

    pub fn damaged(&self, reason: &str) -> Error {
        self.pages.damaged(reason)
    }
}
