//! Numbered bitmaps over the rows of a segment, read one container at a time.

use bitsift_bitmap::kernel::prefetch;
use bitsift_bitmap::{Block, Container, ContainerKind, ContainerView, Wah};
use bitsift_value::Result;
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::{Blob, Region, Span};

/// A container stays an array or runs only up to this size, a quarter of Roaring's own limit:
/// past it, setting its bits one by one takes longer than reading a whole bitset.
pub(super) const SPARSE_BYTES: usize = 2048;

/// Large bitmaps are read side by side. Were they whole pages apart, they would compete for the
/// same sets of the cache.
const STAGGER: usize = 5 * 64;
const STAGGERED_FROM: u64 = 64 << 10;

/// How far ahead slots are prefetched, where bitmaps are read one after another.
const BITMAPS_AHEAD: usize = 4;

const KINDS: [ContainerKind; 3] =
    [ContainerKind::Array, ContainerKind::Bitset, ContainerKind::Runs];

/// The kind, after those of Roaring, of a block stored as 32-bit WAH words.
const WAH: u16 = KINDS.len() as u16;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bitmaps {
    /// The containers. Those of one bitmap lie together, so a scan of it is sequential.
    containers: Span,
    heads: Span,
    slots: Span,
}

/// One for each bitmap.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Head {
    /// The blocks in which it has a container.
    blocks: u64,
    first_slot: u32,
}

/// One for each container.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    offset: u32,
    members: u32,
    length: u16,
    kind: u16,
}

impl Bitmaps {
    /// The rows of `block` that are in `bitmap`.
    #[inline]
    pub fn container<'a>(
        &self,
        region: &'a Region,
        bitmap: usize,
        block: usize,
    ) -> Result<ContainerView<'a>> {
        self.slot(region, bitmap, block)?
            .map_or(Ok(ContainerView::EMPTY), |slot| self.view_of(region, slot))
    }

    /// Visits the containers that `bitmap` has in a set of `blocks`, each with its block.
    #[inline]
    pub fn for_each_container<'a>(
        &self,
        region: &'a Region,
        (bitmap, blocks): (usize, u64),
        mut visit: impl FnMut(usize, ContainerView<'a>),
    ) -> Result<()> {
        let head: Head = region.entry(self.heads, bitmap as u64)?;
        let size = size_of::<Slot>() as u64;
        let slots = region.read(
            self.slots,
            size * u64::from(head.first_slot),
            size * u64::from(head.blocks.count_ones()),
        )?;
        let (slots, mut left) =
            (slots.as_chunks::<{ size_of::<Slot>() }>().0, head.blocks & blocks);
        while left != 0 {
            let block = left.trailing_zeros() as usize;
            let before = (head.blocks & ((1 << block) - 1)).count_ones();
            // The next bitmaps are likely to be asked for the same blocks.
            prefetch(slots, size_of::<Slot>() * (BITMAPS_AHEAD * slots.len() + before as usize));
            visit(block, self.view_of(region, bytemuck::must_cast(slots[before as usize]))?);
            left &= left - 1;
        }
        Ok(())
    }

    /// Sets those rows in `rows`. This also reads WAH, which has no view.
    pub fn insert_into(
        &self,
        region: &Region,
        bitmap: usize,
        block: usize,
        rows: &mut Block,
    ) -> Result<()> {
        match self.slot(region, bitmap, block)? {
            Some(slot) if slot.kind == WAH => {
                Wah::<u32>::insert_stored(self.bytes_of(region, slot)?, rows)
            }
            Some(slot) => self.view_of(region, slot)?.insert_into(rows),
            None => {}
        }
        Ok(())
    }

    #[inline]
    fn bytes_of<'a>(&self, region: &'a Region, slot: Slot) -> Result<&'a [u8]> {
        region.read(self.containers, slot.offset.into(), slot.length.into())
    }

    #[inline]
    fn view_of<'a>(&self, region: &'a Region, slot: Slot) -> Result<ContainerView<'a>> {
        let bytes = self.bytes_of(region, slot)?;
        let view =
            KINDS.get(usize::from(slot.kind)).and_then(|&kind| ContainerView::new(kind, bytes));
        view.ok_or_else(|| region.damaged("a container is malformed"))
    }

    /// Their number, without reading them.
    #[inline]
    pub fn members(&self, region: &Region, bitmap: usize, block: usize) -> Result<u32> {
        Ok(self.slot(region, bitmap, block)?.map_or(0, |slot| slot.members))
    }

    #[inline]
    fn slot(&self, region: &Region, bitmap: usize, block: usize) -> Result<Option<Slot>> {
        let head: Head = region.entry(self.heads, bitmap as u64)?;
        if head.blocks >> block & 1 == 0 {
            return Ok(None);
        }
        let before = (head.blocks & ((1 << block) - 1)).count_ones();
        region.entry(self.slots, u64::from(head.first_slot) + u64::from(before)).map(Some)
    }

    pub fn bytes(&self) -> u64 {
        self.containers.length.saturating_add(self.heads.length).saturating_add(self.slots.length)
    }
}

pub(super) struct BitmapsWriter<'a> {
    blob: &'a mut Blob,
    start: u64,
    heads: Vec<Head>,
    slots: Vec<Slot>,
}

impl<'a> BitmapsWriter<'a> {
    pub fn new(blob: &'a mut Blob) -> Self {
        BitmapsWriter { start: blob.end(), blob, heads: Vec::new(), slots: Vec::new() }
    }

    /// Adds the next bitmap, given its containers with their ascending block numbers.
    pub fn add<C: std::borrow::Borrow<Container>>(
        &mut self,
        containers: impl Iterator<Item = (usize, C)>,
    ) {
        self.heads.push(Head { blocks: 0, first_slot: self.slots.len() as u32 });
        let start = self.blob.end();
        for (block, container) in containers {
            let (view, members) = (container.borrow().view(), container.borrow().count());
            if view.kind() == ContainerKind::Bitset {
                self.blob.align();
            }
            let kind = KINDS.iter().take_while(|&&kind| kind != view.kind()).count() as u16;
            self.add_block(block, kind, members, view.bytes());
        }
        if self.blob.since(start).length >= STAGGERED_FROM {
            self.blob.append(&[0; STAGGER]);
        }
    }

    /// The same for WAH.
    pub fn add_wah(&mut self, blocks: impl Iterator<Item = (usize, Wah<u32>)>) {
        self.heads.push(Head { blocks: 0, first_slot: self.slots.len() as u32 });
        for (block, wah) in blocks {
            self.add_block(block, WAH, wah.count() as u32, bytemuck::must_cast_slice(wah.words()));
        }
    }

    fn add_block(&mut self, block: usize, kind: u16, members: u32, bytes: &[u8]) {
        if let Some(head) = self.heads.last_mut().filter(|_| members > 0) {
            head.blocks |= 1 << block;
            let offset = (self.blob.append(bytes).offset - self.start) as u32;
            self.slots.push(Slot { offset, members, length: bytes.len() as u16, kind });
        }
    }

    pub fn finish(self) -> Bitmaps {
        Bitmaps {
            containers: self.blob.since(self.start),
            heads: self.blob.append(bytemuck::cast_slice(&self.heads)),
            slots: self.blob.append(bytemuck::cast_slice(&self.slots)),
        }
    }
}
