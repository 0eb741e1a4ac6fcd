use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bitsift_bitmap::{BLOCK_BITS, Block, Container, ContainerView, Roaring};
use bitsift_io::{Mapped, PathContext};
use bitsift_value::{DataType, Field, Result};
use bytemuck::{Pod, Zeroable};
use once_cell::race::OnceBox;

use super::deleted::Deleted;
use super::pages::{PageWriter, Pages, Seal};
use super::{Derived, FORMAT, Region, SegmentEntry, Span};
use crate::column::{ColumnReader, EncodedColumn};

/// 64 blocks, so that a set of a segment's blocks is one word.
pub const MAX_SEGMENT_ROWS: usize = 64 * BLOCK_BITS;

/// Where a column is. The data of a segment file ends with one of these for each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Place {
    start: u64,
    header_offset: u64,
    header_length: u64,
}

/// Up to [`MAX_SEGMENT_ROWS`] consecutive rows, in one file that never changes.
pub struct Segment {
    /// What the manifest says of it.
    pub entry: SegmentEntry,
    /// How many rows are before it, with the deleted ones and without.
    pub first_row: u64,
    /// In the first segment, what queries have made of the table.
    pub derived: Derived,
    first_rowid: u64,
    fields: Arc<[Field]>,
    deleted: Option<Deleted>,
    pages: Arc<Pages>,
    /// The file of each column that has become text.
    texts: Vec<(usize, Arc<Pages>)>,
    /// Caches of an index take no lock, which a forked process might find held for ever.
    columns: Box<[OnceBox<Arc<ColumnReader>>]>,
    row_numbers: OnceBox<Arc<ColumnReader>>,
}

impl Segment {
    /// Writes `columns` to `file`, and returns their entry for the manifest.
    pub fn write(
        file: &File,
        number: u64,
        rows: usize,
        columns: &[EncodedColumn],
        full: bool,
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
            version: FORMAT.version,
            rows: rows as u32,
            columns: columns.len() as u32,
            seal: writer.finish()?,
            full,
            earlier_types: Vec::new(),
            deleted: None,
            texts: Vec::new(),
        })
    }

    /// Reads none of its `file`, which is in `directory`. It follows the segment `before`.
    pub fn open(
        file: Mapped,
        directory: &Path,
        entry: SegmentEntry,
        fields: Arc<[Field]>,
        before: Option<&Segment>,
    ) -> Result<Segment> {
        let deleted = entry.deleted_file_name().zip(entry.deleted);
        let text = |&(column, seal): &(usize, Seal)| {
            let path = directory.join(entry.text_file_name(seal));
            let file = Mapped::new(&File::open(&path).at("open", &path)?, &path)?;
            Ok((column, Arc::new(Pages::new(file, path, seal)?)))
        };
        Ok(Segment {
            texts: entry.texts.iter().map(text).collect::<Result<_>>()?,
            first_row: before.map_or(0, |it| it.first_row + u64::from(it.rows())),
            first_rowid: before.map_or(0, |it| it.first_rowid + u64::from(it.entry.live_rows())),
            deleted: deleted
                .map(|(name, it)| Deleted::open(directory.join(name), it, entry.rows))
                .transpose()?,
            pages: Arc::new(Pages::new(file, directory.join(entry.file_name()), entry.seal)?),
            columns: vec![OnceBox::new(); fields.len()].into(),
            row_numbers: OnceBox::new(),
            derived: Derived::default(),
            fields,
            entry,
        })
    }

    /// Its deleted rows.
    pub fn deleted_rows(&self) -> Result<Roaring> {
        self.deleted.as_ref().map_or(Ok(Roaring::new()), Deleted::rows)
    }

    /// The deleted rows of one block.
    #[inline]
    pub fn deleted_in(&self, block: usize) -> Result<ContainerView<'_>> {
        self.deleted.as_ref().map_or(Ok(ContainerView::EMPTY), |deleted| deleted.in_block(block))
    }

    /// With the deleted ones.
    #[inline]
    pub fn rows(&self) -> u32 {
        self.entry.rows
    }

    /// Its number of blocks.
    #[inline]
    pub fn blocks(&self) -> usize {
        (self.rows() as usize).div_ceil(BLOCK_BITS)
    }

    /// The set of all its blocks.
    #[inline]
    pub fn all_blocks(&self) -> u64 {
        u64::MAX >> (64 - self.blocks())
    }

    /// The number of rows in `block`, with the deleted ones.
    #[inline]
    pub fn block_rows(&self, block: usize) -> u32 {
        (self.rows() as usize - block * BLOCK_BITS).min(BLOCK_BITS) as u32
    }

    /// The bytes of the file that it was written as.
    pub(crate) fn file(&self) -> &[u8] {
        self.pages.file()
    }

    /// The size of its files.
    pub fn file_bytes(&self) -> u64 {
        self.files().map(|it| it.file_bytes()).sum::<u64>()
            + self.deleted.as_ref().map_or(0, Deleted::file_bytes)
    }

    /// Lets go of the mapped pages, so that a pass over all segments holds only one at a time.
    pub fn release(&self) {
        self.files().for_each(|it| it.release());
    }

    /// Those that hold its columns.
    fn files(&self) -> impl Iterator<Item = &Arc<Pages>> {
        self.texts.iter().map(|it| &it.1).chain([&self.pages])
    }

    /// A column by its position in the table. The one past the last is `rowid`.
    #[inline]
    pub fn column(&self, column: usize) -> Result<Arc<ColumnReader>> {
        let cached = self.columns.get(column).unwrap_or(&self.row_numbers);
        if let Some(reader) = cached.get() {
            return Ok(Arc::clone(reader));
        }
        let reader = self.open_column(column)?;
        Ok(Arc::clone(cached.get_or_init(|| Box::new(Arc::new(reader)))))
    }

    /// The same, but not kept, for a pass over all columns of all segments.
    pub fn open_column(&self, column: usize) -> Result<ColumnReader> {
        let reader = match self.fields.get(column) {
            Some(field) => self.column_as(column, field.data_type)?,
            None => Some(self.row_numbers()?),
        };
        reader.ok_or_else(|| self.pages.damaged("a column has the wrong type"))
    }

    /// A column read as `data_type`, unless that would change a value.
    pub fn column_as(&self, column: usize, data_type: DataType) -> Result<Option<ColumnReader>> {
        let Some(columns_from_here @ 1..) = (self.entry.columns as usize).checked_sub(column)
        else {
            return Ok(Some(ColumnReader::of_nulls(self.region(), self.rows(), data_type)));
        };
        let stored = self.entry.earlier_type(column).unwrap_or(self.fields[column].data_type);
        let (pages, columns_from_here, stored) = match self.texts.iter().find(|it| it.0 == column) {
            Some((_, text)) => (text, 1, DataType::Text),
            None => (&self.pages, columns_from_here, stored),
        };
        let size = size_of::<Place>() as u64;
        let offset = pages.data_bytes().wrapping_sub(size * columns_from_here as u64);
        let place: Place = bytemuck::pod_read_unaligned(pages.read(offset, size)?);
        let header = Span { offset: place.header_offset, length: place.header_length };
        let region = Region { pages: Arc::clone(pages), start: place.start };
        ColumnReader::open(region, header, self.rows(), stored)?.widened(stored, data_type)
    }

    fn row_numbers(&self) -> Result<ColumnReader> {
        let mut bits = Block::boxed();
        let deleted = |block| {
            let deleted = self.deleted_in(block)?;
            if deleted.bytes().is_empty() {
                return Ok(Container::from_sorted(&[], Container::SMALLEST));
            }
            bits.clear();
            deleted.insert_into(&mut bits);
            Ok(Container::from_block(&bits, Container::SMALLEST))
        };
        let deleted = (0..self.blocks()).map(deleted).collect::<Result<_>>()?;
        Ok(ColumnReader::of_row_numbers(self.region(), self.first_rowid, self.rows(), deleted))
    }

    fn region(&self) -> Region {
        Region { pages: Arc::clone(&self.pages), start: 0 }
    }

    /// Checks every byte of its files.
    pub fn verify(&self) -> Result<()> {
        self.files().try_for_each(|it| it.read(0, it.data_bytes()).map(drop))?;
        (0..self.columns.len()).try_for_each(|column| self.open_column(column).map(drop))?;
        self.release();
        self.deleted_rows().map(drop)
    }
}
