use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bitsift_bitmap::BLOCK_BITS;
use bitsift_io::Mapped;
use bytemuck::{Pod, Zeroable};

use super::pages::{PageWriter, Pages};
use super::{Region, SegmentEntry, Span};
use crate::Result;
use crate::column::{ColumnReader, EncodedColumn};

/// 64 blocks, so that a set of a segment's blocks is one word.
pub(crate) const MAX_SEGMENT_ROWS: usize = 64 * BLOCK_BITS;
/// The column number of `rowid`, which is computed and not stored.
pub(crate) const ROWID: usize = usize::MAX;

/// Where a column is. The data of a segment file ends with one of these for each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Place {
    start: u64,
    header_offset: u64,
    header_length: u64,
}

/// Up to [`MAX_SEGMENT_ROWS`] consecutive rows, in one file that never changes.
pub(crate) struct Segment {
    pub entry: SegmentEntry,
    /// The `rowid` of its first row.
    pub first_row: u64,
    pages: Arc<Pages>,
    columns: Box<[OnceLock<Arc<ColumnReader>>]>,
}

impl Segment {
    pub fn write(
        file: &File,
        number: u64,
        rows: usize,
        columns: &[EncodedColumn],
    ) -> io::Result<SegmentEntry> {
        let mut writer = PageWriter::new(file);
        let mut places = Vec::new();
        for EncodedColumn { blob, header } in columns {
            let start = writer.append(blob.bytes())?;
            places.push(Place {
                start,
                header_offset: header.offset,
                header_length: header.length,
            });
        }
        writer.append(bytemuck::cast_slice(&places))?;
        Ok(SegmentEntry {
            number,
            rows: rows as u32,
            columns: columns.len() as u32,
            seal: writer.finish()?,
        })
    }

    /// Maps the file, and reads none of it.
    pub fn open(
        file: &File,
        path: PathBuf,
        entry: SegmentEntry,
        first_row: u64,
    ) -> Result<Segment> {
        let pages = Arc::new(Pages::new(Mapped::new(file, &path)?, path, entry.seal)?);
        Ok(Segment {
            entry,
            first_row,
            pages,
            columns: vec![OnceLock::new(); entry.columns as usize].into(),
        })
    }

    pub fn rows(&self) -> u32 {
        self.entry.rows
    }

    pub fn blocks(&self) -> usize {
        (self.rows() as usize).div_ceil(BLOCK_BITS)
    }

    /// The set of all its blocks.
    pub fn all_blocks(&self) -> u64 {
        u64::MAX >> (64 - self.blocks())
    }

    pub fn block_rows(&self, block: usize) -> u32 {
        (self.rows() as usize - block * BLOCK_BITS).min(BLOCK_BITS) as u32
    }

    pub fn file_bytes(&self) -> u64 {
        self.pages.file_bytes()
    }

    /// Lets go of the mapped pages, so that a pass over all segments holds only one at a time.
    pub fn release(&self) {
        self.pages.release();
    }

    /// A column by its position in the table, or [`ROWID`].
    pub fn column(&self, column: usize) -> Result<Arc<ColumnReader>> {
        let region = |start| Region { pages: Arc::clone(&self.pages), start };
        let Some(cached) = self.columns.get(column) else {
            return Ok(Arc::new(ColumnReader::row_numbers(region(0), self.first_row, self.rows())));
        };
        if let Some(reader) = cached.get() {
            return Ok(Arc::clone(reader));
        }
        let size = size_of::<Place>() as u64;
        let from_end = size * (self.columns.len() - column) as u64;
        let offset = self.pages.data_bytes().wrapping_sub(from_end);
        let place: Place = bytemuck::pod_read_unaligned(self.pages.read(offset, size)?);
        let header = Span { offset: place.header_offset, length: place.header_length };
        let reader = ColumnReader::open(region(place.start), header, self.rows())?;
        Ok(Arc::clone(cached.get_or_init(|| Arc::new(reader))))
    }

    /// Checks every byte of the file.
    pub fn verify(&self) -> Result<()> {
        self.pages.read(0, self.pages.data_bytes())?;
        (0..self.columns.len()).try_for_each(|column| self.column(column).map(drop))?;
        self.release();
        Ok(())
    }
}
