//! Roaring's portable format, which every Roaring library reads and writes.

use std::io::{self, Write};

use super::store::sealed::Containers;
use super::{Roaring, RoaringView, Store};
use crate::kernel::MOST_MEMBERS;
use crate::{BLOCK_BYTES, ContainerKind, ContainerView, Error};

const COOKIE_WITHOUT_RUNS: u32 = 12346;
const COOKIE_WITH_RUNS: u32 = 12347;
/// Under the second cookie, a bitmap has no offsets below this many containers.
const OFFSETS_FROM: usize = 4;

/// Containers in borrowed bytes of the portable format.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    bytes: &'a [u8],
    /// Each container's key, and its count less one.
    heads: &'a [[u8; 4]],
    /// A bit for each container; empty if none is runs.
    run_flags: &'a [u8],
    offsets: &'a [[u8; 4]],
    /// In their place, when there are few containers.
    found_offsets: [u32; OFFSETS_FROM],
}

impl<'a> Stored<'a> {
    /// Reads the header, and returns where the containers should start.
    #[inline]
    fn parse(bytes: &'a [u8]) -> Result<(Stored<'a>, usize), Error> {
        let mut rest = bytes;
        let mut take = |length: usize| rest.split_off(..length).ok_or(Error::Truncated);
        let number = |bytes: &[u8]| u32::from_le_bytes(bytemuck::pod_read_unaligned(bytes));
        let (count, run_flags) = match number(take(4)?) {
            COOKIE_WITHOUT_RUNS => (number(take(4)?) as usize, &[][..]),
            cookie if cookie & 0xffff == COOKIE_WITH_RUNS => {
                let count = (cookie >> 16) as usize + 1;
                (count, take(count.div_ceil(8))?)
            }
            _ => return Err(Error::Signature),
        };
        if count > 1 << 16 {
            return Err(Error::Count);
        }
        let heads = take(4 * count)?.as_chunks().0;
        let has_offsets = run_flags.is_empty() || count >= OFFSETS_FROM;
        let offsets = take(if has_offsets { 4 * count } else { 0 })?.as_chunks().0;
        let mut stored =
            Stored { bytes, heads, run_flags, offsets, found_offsets: [0; OFFSETS_FROM] };
        let start = bytes.len() - rest.len();
        if !has_offsets {
            stored.found_offsets[0] = start as u32;
            for at in 0..count {
                stored.found_offsets[at + 1] = stored.locate(at).ok_or(Error::Truncated)?.1 as u32;
            }
        }
        Ok((stored, start))
    }

    #[inline]
    fn offset(&self, at: usize) -> usize {
        self.offsets
            .get(at)
            .map_or_else(|| self.found_offsets[at % OFFSETS_FROM], |&it| u32::from_le_bytes(it))
            as usize
    }

    /// A container and where it ends, unless that is outside the bytes.
    #[inline]
    fn locate(&self, at: usize) -> Option<(ContainerView<'a>, usize)> {
        let (mut start, count) = (self.offset(at), self.count(at) as usize);
        let (kind, length) =
            if self.run_flags.get(at / 8).is_some_and(|flags| flags >> (at % 8) & 1 != 0) {
                let runs = u16::from_le_bytes(*self.bytes.get(start..)?.first_chunk()?);
                start += 2;
                (ContainerKind::Runs, 4 * usize::from(runs))
            } else if count <= MOST_MEMBERS {
                (ContainerKind::Array, 2 * count)
            } else {
                (ContainerKind::Bitset, BLOCK_BYTES)
            };
        Some((ContainerView::new(kind, self.bytes.get(start..)?.get(..length)?)?, start + length))
    }
}

impl Containers for Stored<'_> {
    type Head = [u8; 4];

    #[inline]
    fn heads(&self) -> &[[u8; 4]] {
        self.heads
    }

    #[inline]
    fn key_of(head: [u8; 4]) -> u16 {
        u32::from_le_bytes(head) as u16
    }

    #[inline]
    fn count(&self, at: usize) -> u32 {
        (u32::from_le_bytes(self.heads[at]) >> 16) + 1
    }

    #[inline]
    fn view(&self, at: usize) -> ContainerView<'_> {
        self.locate(at).map_or(ContainerView::EMPTY, |(view, _)| view)
    }
}

impl<'a> RoaringView<'a> {
    /// Views `bytes`, which must be exactly one sound bitmap. All of them are checked.
    pub fn open(mut bytes: &'a [u8]) -> Result<Self, Error> {
        let view = Self::open_next(&mut bytes)?;
        if bytes.is_empty() { Ok(view) } else { Err(Error::Trailing) }
    }

    /// Views the first of several bitmaps, with all checks, and moves `bytes` past it.
    pub fn open_next(bytes: &mut &'a [u8]) -> Result<Self, Error> {
        Self::open_prefix(bytes, true)
    }

    /// Views the bitmap at the start of `bytes` in constant time, for bytes that are known to be
    /// sound, as under a checksum. Damage gives meaningless answers, though never a panic or a
    /// read out of bounds; and offsets forged to overlap make a copy far larger than the bytes.
    #[inline]
    pub fn open_unchecked(mut bytes: &'a [u8]) -> Result<Self, Error> {
        Self::open_prefix(&mut bytes, false)
    }

    /// Views the bitmap at the start of `bytes`, and moves `bytes` past it.
    #[inline]
    pub(crate) fn open_prefix(bytes: &mut &'a [u8], check: bool) -> Result<Self, Error> {
        let (stored, mut end) = Stored::parse(bytes)?;
        let count = stored.heads.len();
        for at in (if check { 0 } else { count.saturating_sub(1) })..count {
            let (view, next) = stored.locate(at).ok_or(Error::Truncated)?;
            if check && (!view.is_ordered() || at > 0 && stored.key(at - 1) >= stored.key(at)) {
                return Err(Error::Order);
            } else if check && (stored.offset(at) != end || view.count() != stored.count(at)) {
                return Err(Error::Count);
            }
            end = next;
        }
        *bytes = &bytes[end..];
        Ok(Roaring(stored))
    }
}

impl Roaring {
    /// Reads the portable format, with the checks of [`RoaringView::open`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Roaring, Error> {
        RoaringView::open(bytes).map(|view| view.to_roaring())
    }
}

impl From<RoaringView<'_>> for Roaring {
    fn from(view: RoaringView) -> Roaring {
        view.to_roaring()
    }
}

fn is_runs(view: ContainerView) -> bool {
    view.kind() == ContainerKind::Runs
}

fn stored_size(view: ContainerView) -> usize {
    view.bytes().len() + 2 * usize::from(is_runs(view))
}

impl<S: Store> Roaring<S> {
    /// Whether the header has run flags, and its size. With few containers that form is the
    /// shorter even if none is runs.
    fn header_shape(&self) -> (bool, usize) {
        let count = self.0.heads().len();
        let plain = 8 + 8 * count;
        let flagged =
            4 + count.div_ceil(8) + 4 * count + if count < OFFSETS_FROM { 0 } else { 4 * count };
        let has_flags =
            count > 0 && flagged < plain || self.containers().any(|(_, view)| is_runs(view));
        (has_flags, if has_flags { flagged } else { plain })
    }

    /// The number of bytes in the portable format.
    pub fn serialized_size(&self) -> usize {
        self.header_shape().1 + self.containers().map(|(_, view)| stored_size(view)).sum::<usize>()
    }

    /// The portable format. See [`optimize`](Roaring::optimize) for the smallest.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.serialized_size());
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Writes the portable format, in many small pieces: buffer a file.
    pub fn write_to(&self, mut output: impl Write) -> io::Result<()> {
        let ((has_flags, size), count) = (self.header_shape(), self.0.heads().len());
        let mut header = Vec::with_capacity(size);
        if has_flags {
            header.extend((COOKIE_WITH_RUNS | (count as u32 - 1) << 16).to_le_bytes());
            header.resize(4 + count.div_ceil(8), 0);
            for (at, (_, view)) in self.containers().enumerate() {
                header[4 + at / 8] |= u8::from(is_runs(view)) << (at % 8);
            }
        } else {
            header.extend([COOKIE_WITHOUT_RUNS, count as u32].map(u32::to_le_bytes).as_flattened());
        }
        for (at, (key, _)) in self.containers().enumerate() {
            header.extend(
                [key, self.0.count(at).wrapping_sub(1) as u16].map(u16::to_le_bytes).as_flattened(),
            );
        }
        let mut offset = size;
        for (_, view) in self.containers().take((size - header.len()) / 4) {
            header.extend((offset as u32).to_le_bytes());
            offset += stored_size(view);
        }
        output.write_all(&header)?;
        for (_, view) in self.containers() {
            if let ContainerView::Runs(runs) = view {
                output.write_all(&(runs.len() as u16).to_le_bytes())?;
            }
            output.write_all(view.bytes())?;
        }
        Ok(())
    }
}
