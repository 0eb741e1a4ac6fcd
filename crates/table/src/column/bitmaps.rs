//! Numbered Roaring bitmaps over the rows of a segment, read one container at a time.

use bitsift_bitmap::{Container, ContainerKind, ContainerView};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{Blob, Region, Span};

/// A container stays an array or runs only up to this size, a quarter of Roaring's own limit:
/// past it, setting its bits one by one takes longer than reading a whole bitset.
pub(super) const SPARSE_BYTES: usize = 2048;

const KINDS: [ContainerKind; 3] =
    [ContainerKind::Array, ContainerKind::Bitset, ContainerKind::Runs];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bitmaps {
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
        let Some(slot) = self.slot(region, bitmap, block)? else { return Ok(ContainerView::EMPTY) };
        let bytes = region.read(self.containers, slot.offset.into(), slot.length.into())?;
        let view =
            KINDS.get(usize::from(slot.kind)).and_then(|&kind| ContainerView::new(kind, bytes));
        view.ok_or_else(|| region.damaged("a container is malformed"))
    }

    /// Their number, without reading them.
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
        let mut head = Head { blocks: 0, first_slot: self.slots.len() as u32 };
        for (block, container) in containers {
            let view = container.borrow().view();
            let members = view.count();
            if members == 0 {
                continue;
            }
            if view.kind() == ContainerKind::Bitset {
                self.blob.align();
            }
            let span = self.blob.append(view.bytes());
            head.blocks |= 1 << block;
            self.slots.push(Slot {
                offset: (span.offset - self.start) as u32,
                members,
                length: span.length as u16,
                kind: KINDS.iter().take_while(|&&kind| kind != view.kind()).count() as u16,
            });
        }
        self.heads.push(head);
    }

    pub fn finish(self) -> Bitmaps {
        Bitmaps {
            containers: self.blob.since(self.start),
            heads: self.blob.append(bytemuck::cast_slice(&self.heads)),
            slots: self.blob.append(bytemuck::cast_slice(&self.slots)),
        }
    }
}
