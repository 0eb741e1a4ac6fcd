//! A saved bitmap as lines. It is read a container at a time, so it may be of any size, compressed
//! or piped.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use bitsift_bitmap::{BLOCK_BYTES, RoaringView};

use crate::bitmap_file::KINDS;
use crate::{BitmapFormat, KeyKind};

pub(super) const COOKIE: [u8; 4] = 12346u32.to_le_bytes();
pub(super) const COOKIE_WITH_RUNS: [u8; 2] = 12347u16.to_le_bytes();
/// The envelope's header, and the kind of the keys.
const NATIVE_HEADER: usize = 17;
const LARGEST_ARRAY: usize = 4096;
const TEXT_AT_ONCE: usize = 64 << 10;

pub(super) struct Members<R> {
    stored: BufReader<R>,
    checksum: crc32fast::Hasher,
    format: BitmapFormat,
    kind: KeyKind,
    line_end: u8,
    /// Of a 32-bit bitmap: the upper half that its members share, and how many more such follow.
    high: Option<u32>,
    buckets_left: u64,
    /// Its containers that are still to come, the next one last: key and count, and whether it is runs.
    heads: Vec<([u8; 4], bool)>,
    has_ended: bool,
    container: Vec<u8>,
    text: Cursor<Vec<u8>>,
}

fn damaged(reason: impl std::fmt::Display) -> io::Error {
    let problem = format!("it is a damaged bitmap: {reason}; restore it or build it again");
    io::Error::new(ErrorKind::InvalidData, problem)
}

impl<R: Read> Members<R> {
    pub fn open(stored: R, format: BitmapFormat, line_end: u8) -> io::Result<Members<R>> {
        let mut members = Members {
            stored: BufReader::new(stored),
            checksum: crc32fast::Hasher::new(),
            format,
            kind: KeyKind::Either,
            line_end,
            high: None,
            buckets_left: 1,
            heads: Vec::new(),
            has_ended: false,
            container: Vec::new(),
            text: Cursor::default(),
        };
        if format == BitmapFormat::Native {
            let [.., kind] = members.field::<NATIVE_HEADER>()?;
            let kind = KINDS.get(usize::from(kind));
            members.kind = *kind.ok_or_else(|| damaged("its keys are of no known kind"))?;
        }
        if format != BitmapFormat::Roaring {
            members.buckets_left = u64::from_le_bytes(members.field()?);
        }
        Ok(members)
    }

    /// Checks the next container, and says whether there was one.
    pub fn skip_container(&mut self) -> io::Result<bool> {
        self.next_container(false)
    }

    fn next_container(&mut self, as_text: bool) -> io::Result<bool> {
        let (head, is_runs) = loop {
            match self.heads.pop() {
                Some(next) => break next,
                None if self.buckets_left > 0 => self.next_bucket()?,
                None => return self.end().map(|()| false),
            }
        };
        // It is given the header of a bitmap of one container, which the library checks and reads.
        let mut bytes = std::mem::take(&mut self.container);
        bytes.clear();
        bytes.extend(COOKIE_WITH_RUNS.into_iter().chain([0, 0, is_runs.into()]).chain(head));
        let length = match usize::from(u16::from_le_bytes([head[2], head[3]])) + 1 {
            _ if is_runs => {
                let runs = self.field()?;
                bytes.extend(runs);
                4 * usize::from(u16::from_le_bytes(runs))
            }
            count @ ..=LARGEST_ARRAY => 2 * count,
            _ => BLOCK_BYTES,
        };
        let start = bytes.len();
        bytes.resize(start + length, 0);
        self.fill(&mut bytes[start..])?;
        let lows = RoaringView::open(&bytes).map_err(damaged)?;
        if as_text {
            let (high, text) = (u64::from(self.high.unwrap_or(0)) << 32, self.text.get_mut());
            lows.iter().for_each(|low| {
                self.kind.write(high | u64::from(low), text);
                text.push(self.line_end);
            });
        }
        self.container = bytes;
        Ok(true)
    }

    fn next_bucket(&mut self) -> io::Result<()> {
        let out_of_order = || Err(damaged(bitsift_bitmap::Error::Order));
        self.buckets_left -= 1;
        if self.format != BitmapFormat::Roaring {
            let high = Some(u32::from_le_bytes(self.field()?));
            if std::mem::replace(&mut self.high, high) >= high {
                return out_of_order();
            }
        }
        let (count, has_flags) = match self.field()? {
            COOKIE => (u32::from_le_bytes(self.field()?) as usize, false),
            [a, b, c, d] if [a, b] == COOKIE_WITH_RUNS => {
                (usize::from(u16::from_le_bytes([c, d])) + 1, true)
            }
            _ => return Err(damaged(bitsift_bitmap::Error::Signature)),
        };
        if count > 1 << 16 {
            return Err(damaged(bitsift_bitmap::Error::Count));
        }
        let flag_bytes = if has_flags { count.div_ceil(8) } else { 0 };
        let offset_bytes = if has_flags && count < 4 { 0 } else { 4 * count };
        let mut header = vec![0; flag_bytes + 4 * count + offset_bytes];
        self.fill(&mut header)?;
        let (flags, rest) = header.split_at(flag_bytes);
        let (heads, offsets) = rest.as_chunks::<4>().0.split_at(count);
        let start = header.len() + if has_flags { 4 } else { 8 };
        if !heads.is_sorted_by(|a, b| [a[1], a[0]] < [b[1], b[0]]) {
            return out_of_order();
        } else if offsets.first().is_some_and(|&first| u32::from_le_bytes(first) as usize != start)
        {
            return Err(damaged(bitsift_bitmap::Error::Count));
        }
        let is_runs = |at: usize| flags.get(at / 8).is_some_and(|flags| flags >> (at % 8) & 1 != 0);
        self.heads.extend((0..count).rev().map(|at| (heads[at], is_runs(at))));
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(());
        }
        let sum = self.checksum.clone().finalize().to_le_bytes();
        if self.format == BitmapFormat::Native && self.field()? != sum {
            return Err(damaged("its checksum does not match"));
        }
        match self.stored.read(&mut [0])? {
            0 => Ok(()),
            _ => Err(damaged(bitsift_bitmap::Error::Trailing)),
        }
    }

    fn field<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.stored.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => damaged(bitsift_bitmap::Error::Truncated),
            _ => error,
        })?;
        if self.format == BitmapFormat::Native {
            self.checksum.update(bytes);
        }
        Ok(())
    }
}

impl<R: Read> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.text.set_position(0);
            self.text.get_mut().clear();
            while self.text.get_ref().len() < TEXT_AT_ONCE && self.next_container(true)? {}
        }
        self.text.read(buffer)
    }
}
