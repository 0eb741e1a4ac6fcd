//! A bitmap for each element of a list column.

use bitsift_bitmap::{BLOCK_BITS, Container, ContainerView};
use bitsift_value::{Column, DataType, Interner, Result, sort_key};
use serde::{Deserialize, Serialize};

use super::bitmaps::{Bitmaps, BitmapsWriter, SPARSE_BYTES};
use super::dictionary::{Cursor, Dictionary, Entry};
use crate::{Blob, Region};

/// With more, the elements are measurements or ids and not tags, and lists are searched one by one.
const MOST_TAGS: usize = 1 << 20;

/// A tag that a list repeats has a further bitmap for each copy, so that counts are exact.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tags {
    /// For each bitmap, the element's sort key and then the number of copies before it.
    names: Dictionary,
    bitmaps: Bitmaps,
}

fn write_name(element: &[u8], copy: u32, name: &mut Vec<u8>) {
    name.clear();
    name.extend_from_slice(element);
    // The first copy's name is short enough to be hashed as a number.
    name.extend(copy.to_be_bytes().into_iter().filter(|_| copy > 0));
}

impl Tags {
    pub(super) fn write(pieces: &[Column], blob: &mut Blob) -> Option<Tags> {
        pieces[0].data_type.element().filter(|element| !element.is_float())?;
        let (mut names, mut name) = (Interner::default(), Vec::new());
        // For each name its rows, and for a first copy how many more the last of those has.
        let mut found: Vec<(Vec<u32>, u32)> = Vec::new();
        for (row, list) in (0..).zip(pieces.iter().flat_map(Column::cells)) {
            for element in sort_key::split(list.bytes()) {
                let mut id = names.intern(element) as usize;
                if let Some((rows, copies)) = found.get_mut(id) {
                    *copies = if rows.last() == Some(&row) { *copies + 1 } else { 0 };
                    if *copies > 0 {
                        write_name(element, *copies, &mut name);
                        id = names.intern(&name) as usize;
                    }
                }
                match found.get_mut(id) {
                    Some((rows, _)) => rows.push(row),
                    None if id == MOST_TAGS => return None,
                    None => found.push((vec![row], 0)),
                }
            }
        }
        let mut sorted: Vec<_> = names.strings().iter().zip(found).collect();
        sorted.sort_unstable_by_key(|&(name, _)| name);
        let names = Entry::all(&Vec::from_iter(sorted.iter().map(|&(name, _)| name)));
        let names = Dictionary::write(&names, None, blob);
        let (mut writer, mut members) = (BitmapsWriter::new(blob), Vec::new());
        for (_, (rows, _)) in sorted {
            writer.add(rows.chunk_by(|a, b| a >> 16 == b >> 16).map(|rows| {
                members.clear();
                members.extend(rows.iter().map(|&row| row as u16));
                (rows[0] as usize / BLOCK_BITS, Container::from_sorted(&members, SPARSE_BYTES))
            }));
        }
        Some(Tags { names, bitmaps: writer.finish() })
    }

    pub fn bytes(&self) -> u64 {
        self.names.bytes().saturating_add(self.bitmaps.bytes())
    }
}

/// The tags of a mapped column.
#[derive(Clone, Copy)]
pub struct TagReader<'a> {
    pub(super) tags: &'a Tags,
    pub(super) region: &'a Region,
}

impl<'a> TagReader<'a> {
    /// The number of bitmaps.
    #[inline]
    pub fn count(self) -> usize {
        self.tags.names.texts as usize
    }

    /// The bitmap of the rows that have the element with this sort key.
    pub fn find(self, element: &[u8]) -> Result<Option<usize>> {
        let mut names = Cursor::new(&self.tags.names, None, self.region);
        let rank = names.rank(element)?;
        Ok((rank < self.tags.names.texts && names.text(rank)? == element).then_some(rank as usize))
    }

    /// The element of each bitmap.
    pub fn elements(self, data_type: DataType) -> Result<Column> {
        let (mut names, mut spare) = (Cursor::new(&self.tags.names, None, self.region), Vec::new());
        let mut elements = Column::new(data_type, 0);
        for bitmap in 0..self.tags.names.texts {
            elements.push_element(names.text(bitmap)?, &mut spare);
        }
        Ok(elements)
    }

    /// The rows of `block` that are in `bitmap`.
    #[inline]
    pub fn rows(self, bitmap: usize, block: usize) -> Result<ContainerView<'a>> {
        self.tags.bitmaps.container(self.region, bitmap, block)
    }

    /// Visits those that it has in a set of `blocks`, each with its block.
    #[inline]
    pub fn for_each_container(
        self,
        bitmap: usize,
        blocks: u64,
        visit: impl FnMut(usize, ContainerView<'a>),
    ) -> Result<()> {
        self.tags.bitmaps.for_each_container(self.region, (bitmap, blocks), visit)
    }

    /// Their number, as stored.
    #[inline]
    pub fn members(self, bitmap: usize, block: usize) -> Result<u32> {
        self.tags.bitmaps.members(self.region, bitmap, block)
    }
}
