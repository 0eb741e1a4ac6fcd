//! The deleted rows of a segment: a portable Roaring bitmap in a file of its own.

use std::fs::File;
use std::path::PathBuf;

use bitsift_bitmap::{BLOCK_BITS, Block, Container, ContainerView, Roaring};
use bitsift_io::{Mapped, PathContext};
use bitsift_value::Result;
use once_cell::race::OnceBox;

use super::manifest::DeletedEntry;

/// Past this size, clearing a container's rows one by one is slower than a pass over its bits.
const SPARSE_BYTES: usize = 1024;

pub(super) struct Deleted {
    path: PathBuf,
    file: Mapped,
    entry: DeletedEntry,
    segment_rows: u32,
    /// A container for each block, made when first asked for.
    blocks: OnceBox<Option<Vec<Container>>>,
}

impl Deleted {
    /// Maps the file, and reads none of it.
    pub fn open(path: PathBuf, entry: DeletedEntry, segment_rows: u32) -> Result<Deleted> {
        let file = Mapped::new(&File::open(&path).at("open", &path)?, &path)?;
        Ok(Deleted { path, file, entry, segment_rows, blocks: OnceBox::new() })
    }

    pub fn file_bytes(&self) -> u64 {
        self.file.len() as u64
    }

    pub fn rows(&self) -> Result<Roaring> {
        let is_sound = |rows: &Roaring| {
            rows.len() == u64::from(self.entry.rows) && rows.max() < Some(self.segment_rows)
        };
        let is_intact = bitsift_sketch::hash(&self.file) == self.entry.fingerprint;
        let rows = is_intact.then(|| Roaring::from_bytes(&self.file).ok()).flatten();
        rows.filter(is_sound).ok_or_else(|| self.damaged())
    }

    pub fn in_block(&self, block: usize) -> Result<ContainerView<'_>> {
        let by_block = |rows: Roaring| {
            let empty = Container::from_sorted(&[], SPARSE_BYTES);
            let (mut blocks, mut bits) =
                (vec![empty; (self.segment_rows as usize).div_ceil(BLOCK_BITS)], Block::boxed());
            for (block, container) in rows.containers() {
                bits.clear();
                container.insert_into(&mut bits);
                blocks[usize::from(block)] = Container::from_block(&bits, SPARSE_BYTES);
            }
            blocks
        };
        let blocks = self.blocks.get_or_init(|| Box::new(self.rows().ok().map(by_block)));
        Ok(blocks.as_ref().ok_or_else(|| self.damaged())?[block].view())
    }

    fn damaged(&self) -> bitsift_value::Error {
        bitsift_io::Error::damaged(&self.path, "it is not the file that the manifest names").into()
    }
}
