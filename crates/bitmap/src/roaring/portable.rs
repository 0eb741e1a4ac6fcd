//! Roaring's portable format, which every Roaring library reads and writes.

use std::io::{self, Write};

use super::header::{self, Layout, OFFSETS_FROM, Tables};
use super::store::sealed::Containers;
use super::{Roaring, RoaringView, Store};
use crate::{ContainerKind, ContainerView, Error};

/// Containers in borrowed bytes of the portable format.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    bytes: &'a [u8],
    tables: Tables<'a>,
    /// In place of the header's offsets, when there are few containers.
    found_offsets: [u32; OFFSETS_FROM],
}

impl<'a> Stored<'a> {
    /// Reads the header, and returns where the containers should start.
    #[inline]
    fn parse(bytes: &'a [u8]) -> Result<(Stored<'a>, usize), Error> {
        let mut rest = bytes;
        let mut take = |length: usize| rest.split_off(..length).ok_or(Error::Truncated);
        let layout = Layout::read(|| {
            take(4).map(|it| u32::from_le_bytes(bytemuck::pod_read_unaligned(it)))
        })?;
        let tables = layout.tables(take(layout.table_bytes())?);
        let mut stored = Stored { bytes, tables, found_offsets: [0; OFFSETS_FROM] };
        if !layout.has_offsets() {
            stored.found_offsets[0] = layout.size() as u32;
            for at in 0..layout.count {
                stored.found_offsets[at + 1] = stored.locate(at).ok_or(Error::Truncated)?.1 as u32;
            }
        }
        Ok((stored, layout.size()))
    }

    #[inline]
    fn offset(&self, at: usize) -> usize {
        self.tables.offset(at).unwrap_or_else(|| self.found_offsets[at % OFFSETS_FROM]) as usize
    }

    /// A container and where it ends, unless that is outside the bytes.
    #[inline]
    fn locate(&self, at: usize) -> Option<(ContainerView<'a>, usize)> {
        let mut rest = self.bytes.get(self.offset(at)..)?;
        let runs = || rest.split_off(..2).map(bytemuck::pod_read_unaligned).ok_or(());
        let (kind, length) = self.tables.extent(at, runs).ok()?;
        let view = ContainerView::new(kind, rest.split_off(..length)?)?;
        Some((view, self.bytes.len() - rest.len()))
    }
}

impl Containers for Stored<'_> {
    type Head = [u8; 4];

    #[inline]
    fn heads(&self) -> &[[u8; 4]] {
        self.tables.heads
    }

    #[inline]
    fn key_of(head: [u8; 4]) -> u16 {
        header::key_of(head)
    }

    #[inline]
    fn count(&self, at: usize) -> u32 {
        self.tables.count(at)
    }

    #[inline]
    fn view(&self, at: usize) -> ContainerView<'_> {
        self.locate(at).map_or(ContainerView::EMPTY, |(view, _)| view)
    }
}

impl<'a> RoaringView<'a> {
    /// Whether `bytes` begin as this format does, whatever state the rest is in.
    pub fn recognises(bytes: &[u8]) -> bool {
        header::has_cookie(bytes)
    }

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
        let count = stored.heads().len();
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
    /// With few containers, the header with run flags is the shorter even if none is runs.
    fn layout(&self) -> Layout {
        let count = self.0.heads().len();
        let [plain, flagged] = [false, true].map(|has_flags| Layout { count, has_flags });
        let is_shorter = count > 0 && flagged.size() < plain.size();
        if is_shorter || self.containers().any(|(_, view)| is_runs(view)) { flagged } else { plain }
    }

    /// The number of bytes in the portable format.
    pub fn serialized_size(&self) -> usize {
        self.layout().size() + self.containers().map(|(_, view)| stored_size(view)).sum::<usize>()
    }

    /// The portable format. See [`optimize`](Roaring::optimize) for the smallest.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.serialized_size());
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Writes the portable format, in many small pieces: buffer a file.
    pub fn write_to(&self, mut output: impl Write) -> io::Result<()> {
        let layout = self.layout();
        let size = layout.size();
        let mut header = Vec::with_capacity(size);
        layout.write(&mut header);
        if layout.has_flags {
            header.resize(4 + layout.flag_bytes(), 0);
            for (at, (_, view)) in self.containers().enumerate() {
                header[4 + at / 8] |= u8::from(is_runs(view)) << (at % 8);
            }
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
