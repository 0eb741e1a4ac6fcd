//! The rows of one block that are in play, and the buffers for working on them.

use std::cell::RefCell;

use bitsift_bitmap::sliced::Slicer;
use bitsift_bitmap::{BLOCK_BITS, Block, ContainerView, Formula};
use bitsift_store::{Codes, ColumnReader, Segment};
use bitsift_value::Result;

/// Buffers that a thread keeps from block to block and from query to query.
#[derive(Default)]
pub(crate) struct Workspace {
    pub slicer: Slicer,
    pub members: Vec<u16>,
    pub codes: Codes,
    pub expanded: Option<Box<[Block; Formula::MOST_TERMS]>>,
    spare: Vec<Box<Block>>,
    selections: Vec<Selection>,
}

impl Workspace {
    /// Lends `work` buffers of this thread. While it waits for others, the thread may need more.
    pub fn with<T>(work: impl FnOnce(&mut Workspace) -> T) -> T {
        thread_local! {
            static SPARE: RefCell<Vec<Workspace>> = RefCell::default();
        }
        let mut workspace = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        let result = work(&mut workspace);
        SPARE.with_borrow_mut(|spare| spare.push(workspace));
        result
    }

    /// Lends `work` a block with arbitrary contents.
    #[inline]
    pub fn with_block<T>(&mut self, work: impl FnOnce(&mut Block, &mut Workspace) -> T) -> T {
        let mut block = self.spare.pop().unwrap_or_else(Block::boxed);
        let result = work(&mut block, self);
        self.spare.push(block);
        result
    }

    /// Lends `work` a selection with arbitrary contents.
    pub fn with_selection<T>(
        &mut self,
        work: impl FnOnce(&mut Selection, &mut Workspace) -> T,
    ) -> T {
        let mut selection = self.selections.pop().unwrap_or_else(Selection::new);
        let result = work(&mut selection, self);
        self.selections.push(selection);
        result
    }
}

pub(crate) struct Selection {
    pub block: usize,
    /// How many rows, deleted or not, are before the block.
    pub first_row: u64,
    pub count: u32,
    block_rows: u32,
    rows: Box<Block>,
    /// The same rows as a list, once that has been asked for.
    members: Vec<u16>,
}

impl Selection {
    fn new() -> Selection {
        let (rows, members) = (Block::boxed(), Vec::new());
        Selection { block: 0, first_row: 0, count: 0, block_rows: 0, rows, members }
    }

    /// Selects every row of a block that is not deleted, and that `narrow` keeps if it is given.
    pub fn reset(
        &mut self,
        segment: &Segment,
        block: usize,
        narrow: Option<impl FnOnce(&mut Block) -> Result<bool>>,
    ) -> Result<()> {
        self.enter(segment, block);
        self.rows.insert_range(0..self.block_rows as usize);
        self.rows.remove_range(self.block_rows as usize..BLOCK_BITS);
        let deleted = segment.deleted_in(block)?;
        deleted.remove_from(&mut self.rows);
        match narrow {
            Some(narrow) => self.narrow(narrow)?,
            None => self.changed(self.block_rows - deleted.count()),
        }
        Ok(())
    }

    /// Selects the rows of a block that have been `kept` for it.
    pub fn restore(&mut self, segment: &Segment, block: usize, kept: &KeptRows) {
        self.enter(segment, block);
        match kept {
            KeptRows::Marked(rows, count) => {
                *self.rows = **rows;
                self.changed(*count);
            }
            KeptRows::Listed(members) if members.is_empty() => self.changed(0),
            KeptRows::Listed(members) => {
                self.rows.clear();
                members.iter().for_each(|&row| self.rows.insert(row));
                self.changed(members.len() as u32);
                self.members.extend_from_slice(members);
            }
        }
    }

    fn enter(&mut self, segment: &Segment, block: usize) {
        self.block = block;
        self.first_row = segment.first_row + (block * BLOCK_BITS) as u64;
        self.block_rows = segment.block_rows(block);
    }

    pub fn copy_from(&mut self, other: &Selection) {
        (self.block, self.first_row, self.block_rows) =
            (other.block, other.first_row, other.block_rows);
        *self.rows = *other.rows;
        self.changed(other.count);
    }

    /// Lets `narrow` clear rows. It returns false if it knows that none is left.
    pub fn narrow(&mut self, narrow: impl FnOnce(&mut Block) -> Result<bool>) -> Result<()> {
        let count = if narrow(&mut self.rows)? { self.rows.count() } else { 0 };
        self.changed(count);
        Ok(())
    }

    /// Selects the block's other rows, with those that are deleted.
    pub fn invert(&mut self) {
        match self.count {
            0 => *self.rows = *Block::FULL,
            _ => self.rows.bytes_mut().iter_mut().for_each(|byte| *byte = !*byte),
        }
        self.rows.remove_range(self.block_rows as usize..BLOCK_BITS);
        self.changed(self.block_rows - self.count);
    }

    fn changed(&mut self, count: u32) {
        self.count = count;
        self.members.clear();
    }

    /// Meaningful only while `count` is above 0.
    pub fn rows(&self) -> &Block {
        &self.rows
    }

    /// Whether every row of the block is selected, so that the block's stored summaries apply.
    pub fn is_whole(&self) -> bool {
        self.count == self.block_rows
    }

    pub fn members(&mut self) -> &[u16] {
        if self.members.is_empty() && self.is_whole() {
            self.members.extend((0..self.count).map(|row| row as u16));
        } else if self.members.is_empty() {
            self.rows.members(&mut self.members);
        }
        &self.members
    }

    /// The same for the first selected row.
    pub fn first(&self) -> u64 {
        self.first_row + u64::from(self.rows.first().unwrap_or(0))
    }
}

/// The rows that a filter has passed in one block, without the deleted ones.
pub(crate) enum KeptRows {
    Listed(Vec<u16>),
    Marked(Box<Block>, u32),
}

/// Leaves those of `rows` that `container` has. False if none is left.
#[inline]
pub(crate) fn keep(container: ContainerView, rows: &mut Block, work: &mut Workspace) -> bool {
    !container.bytes().is_empty() && work.with_block(|spare, _| rows.and(container.expand(spare)))
}

/// The same for those that are not NULL.
pub(crate) fn keep_present(
    reader: &ColumnReader,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    Ok(reader.present(block)?.is_none_or(|present| keep(present, rows, work)))
}
