use std::ops::RangeInclusive;
use std::sync::LazyLock;

use bitsift_bitmap::sliced::{Slicer, Slices};
use bitsift_bitmap::{BLOCK_BITS, Block, ContainerView};

use super::coding::unscale;
use super::dictionary::Cursor;
use super::header::Header;
use super::tags::TagReader;
use super::{Coding, Zone};
use crate::Result;
use crate::data::{Cell, float_key};
use crate::store::{Region, Span};

/// The slices of the numbers 0 to 65,535.
static COUNTING: LazyLock<Vec<Block>> = LazyLock::new(|| {
    let mut slices = vec![*Block::EMPTY; 16];
    for (bit, slice) in slices.iter_mut().enumerate() {
        (1 << bit..BLOCK_BITS)
            .step_by(2 << bit)
            .for_each(|run| slice.insert_range(run..run + (1 << bit)));
    }
    slices
});

/// A column of a mapped segment.
pub(crate) struct ColumnReader {
    pub header: Header,
    region: Region,
    rows: u32,
    /// Whether this is `rowid`, whose codes are the rows' places in the segment.
    counts_rows: bool,
}

/// The codes of some rows.
#[derive(Default)]
pub(crate) struct Codes {
    /// A NULL row's is arbitrary.
    pub codes: Vec<u64>,
    /// Empty if none of the rows can be NULL.
    pub present: Vec<bool>,
}

impl Codes {
    #[inline]
    pub fn get(&self, at: usize) -> Option<u64> {
        self.present.get(at).is_none_or(|&present| present).then(|| self.codes[at])
    }

    /// Visits the group and code of each of `rows` that is not NULL.
    #[inline]
    pub fn for_each_present(
        &self,
        rows: &[u32],
        groups: &[u32],
        mut visit: impl FnMut(usize, u64) -> Result<()>,
    ) -> Result<()> {
        let mut rows = rows.iter().zip(groups);
        rows.try_for_each(|(&row, &group)| {
            self.get(row as usize).map_or(Ok(()), |code| visit(group as usize, code))
        })
    }
}

impl ColumnReader {
    pub fn open(region: Region, header: Span, rows: u32) -> Result<Self> {
        let is_sound = |header: &Header| {
            header.coding.is_sound()
                && header.zones.len() == (rows as usize).div_ceil(BLOCK_BITS)
                && header
                    .zones
                    .iter()
                    .all(|zone| zone.min <= zone.max && zone.max <= header.max_code)
        };
        let parsed =
            postcard::from_bytes(region.read(header, 0, header.length)?).ok().filter(is_sound);
        let header = parsed.ok_or_else(|| region.damaged("a column's header is malformed"))?;
        Ok(ColumnReader { header, region, rows, counts_rows: false })
    }

    /// The `rowid` column, which behaves as a sliced one and so needs no cases of its own elsewhere.
    pub fn row_numbers(region: Region, first_row: u64, rows: u32) -> Self {
        let zone = |min: u64| {
            let present = (u64::from(rows) - min).min(BLOCK_BITS as u64);
            let max = min + present - 1;
            Zone { present: present as u32, min, max, total: ((min + max) * present / 2).into() }
        };
        let header = Header {
            coding: Coding::Offset { base: first_row.into(), step: 1 },
            max_code: u64::from(rows) - 1,
            zones: (0..rows.into()).step_by(BLOCK_BITS).map(zone).collect(),
            ..Header::default()
        };
        ColumnReader { header, region, rows, counts_rows: true }
    }

    #[inline]
    pub fn zone(&self, block: usize) -> &Zone {
        &self.header.zones[block]
    }

    /// The number of slices.
    pub fn width(&self) -> u32 {
        u64::BITS - self.header.max_code.leading_zeros()
    }

    #[inline]
    pub fn has_nulls(&self, block: usize) -> bool {
        (self.zone(block).present as usize)
            < BLOCK_BITS.min(self.rows as usize - block * BLOCK_BITS)
    }

    /// The number of rows in the segment that are NULL.
    pub fn nulls(&self) -> u64 {
        u64::from(self.rows)
            .saturating_sub(self.header.zones.iter().map(|zone| u64::from(zone.present)).sum())
    }

    /// The rows of `block` that are not NULL, or `None` if that is all of them.
    #[inline]
    pub fn present(&self, block: usize) -> Result<Option<ContainerView<'_>>> {
        self.has_nulls(block)
            .then(|| self.header.present.container(&self.region, 0, block))
            .transpose()
    }

    /// The slices of `block`, for rows that are not NULL.
    pub fn slices<'a>(&'a self, block: usize) -> Slices<impl Fn(u32) -> Result<ContainerView<'a>>> {
        self.slices_within(block, 0..=u64::MAX)
    }

    /// The same, for rows whose codes are known to be within `bounds`.
    pub fn slices_within<'a>(
        &'a self,
        block: usize,
        bounds: RangeInclusive<u64>,
    ) -> Slices<impl Fn(u32) -> Result<ContainerView<'a>>> {
        let zone = self.zone(block);
        let clamp = |code: &u64| *code.clamp(&zone.min, &zone.max);
        Slices::new(clamp(bounds.start())..=clamp(bounds.end()), move |bit| {
            if self.counts_rows {
                return Ok(ContainerView::Bitset(COUNTING[bit as usize].bytes()));
            }
            self.header.slices.container(&self.region, bit as usize, block)
        })
    }

    /// Sets the rows of `block` that are in the bitmaps of `bins`.
    pub fn insert_bins(&self, bins: &[usize], block: usize, rows: &mut Block) -> Result<()> {
        bins.iter().try_for_each(|&bin| {
            self.header.bin_bitmaps.insert_into(&self.region, bin, block, rows)
        })
    }

    /// The rows of `block` in the bitmap of `bin`, unless the layout is WAH.
    #[inline]
    pub fn bin_rows(&self, bin: usize, block: usize) -> Result<ContainerView<'_>> {
        self.header.bin_bitmaps.container(&self.region, bin, block)
    }

    /// Their number, as stored.
    pub fn bin_members(&self, bin: usize, block: usize) -> Result<u32> {
        self.header.bin_bitmaps.members(&self.region, bin, block)
    }

    /// The bitmaps of a list column's elements, if it has them.
    pub fn tags(&self) -> Option<TagReader<'_>> {
        self.header.tags.as_ref().map(|tags| TagReader { tags, region: &self.region })
    }

    /// The set of blocks whose Bloom filters, if there are any, let them hold `code`.
    pub fn blocks_with(&self, code: u64) -> Result<u64> {
        let blocks = self.header.zones.len();
        self.header
            .blooms
            .map_or(Ok(u64::MAX), |blooms| blooms.blocks_with(&self.region, blocks, code))
    }

    /// Replaces the contents of `codes` with those of these `rows` of `block`.
    pub fn gather(
        &self,
        block: usize,
        rows: &[u16],
        slicer: &mut Slicer,
        codes: &mut Codes,
    ) -> Result<()> {
        slicer.gather(&self.slices(block), rows, &mut codes.codes)?;
        codes.present.clear();
        if let Some(present) = self.present(block)? {
            let mut spare = *Block::EMPTY;
            let present = ContainerView::Bitset(present.expand(&mut spare));
            codes.present.extend(rows.iter().map(|&row| present.contains(row)));
        }
        Ok(())
    }

    pub fn decoder(&self) -> Decoder<'_> {
        let texts = match &self.header.coding {
            Coding::Text(dictionary) => Some(Cursor::new(dictionary, &self.region)),
            _ => None,
        };
        Decoder { column: self, texts }
    }

    /// The key that `code` stands for, in a column that is not text.
    #[inline]
    pub fn key(&self, code: u64) -> Result<i128> {
        match self.header.coding {
            Coding::Offset { base, step } => {
                Ok(base.wrapping_add_unsigned(step.wrapping_mul(code.into())))
            }
            Coding::Scaled { base, step, decimals } => Ok(float_key(unscale(
                base.wrapping_add_unsigned(step.wrapping_mul(code)),
                decimals,
            ))),
            Coding::Ranked(table) => self.region.entry(table, code),
            Coding::Text(_) => Err(self.region.damaged("a column has the wrong type")),
        }
    }

    /// The number of possible codes, which for a 64-bit column is more than a `u64` holds.
    pub fn code_count(&self) -> u128 {
        match self.header.coding {
            Coding::Text(dictionary) => dictionary.texts.into(),
            _ => u128::from(self.header.max_code) + 1,
        }
    }

    /// Whether every key is a multiple of `unit`.
    pub fn has_multiples_of(&self, unit: i128) -> Result<bool> {
        let is_even = matches!(self.header.coding, Coding::Offset { .. });
        let telling = if is_even { self.header.max_code.min(1) } else { self.header.max_code };
        (0..=telling).try_fold(true, |all, code| Ok(all && self.key(code)? % unit == 0))
    }

    /// The mean length of its texts.
    pub fn text_bytes(&self) -> u64 {
        match self.header.coding {
            Coding::Text(dictionary) => dictionary.text_bytes / dictionary.texts.max(1),
            _ => 0,
        }
    }
}

/// Translates between a column's codes and values.
pub(crate) struct Decoder<'a> {
    column: &'a ColumnReader,
    texts: Option<Cursor<'a>>,
}

impl Decoder<'_> {
    /// The value of a code; NULL for none.
    #[inline]
    pub fn cell(&mut self, code: Option<u64>) -> Result<Cell<'_>> {
        match (code, &mut self.texts) {
            (None, _) => Ok(Cell::Null),
            (Some(code), None) => self.column.key(code).map(Cell::Key),
            (Some(code), Some(texts)) => texts.text(code).map(Cell::Text),
        }
    }

    /// The value of a code of a text column.
    #[inline]
    pub fn text(&mut self, code: u64) -> Result<&[u8]> {
        match &mut self.texts {
            Some(texts) => texts.text(code),
            None => Err(self.column.region.damaged("a column has the wrong type")),
        }
    }

    /// The number of codes whose values sort before `cell`.
    pub fn rank(&mut self, cell: Cell) -> Result<u128> {
        let (mut low, mut high) = (0, self.column.code_count());
        match (cell, self.column.header.coding, &mut self.texts) {
            (Cell::Null, ..) => Ok(0),
            (Cell::Text(text), _, Some(texts)) => Ok(texts.rank(text)?.into()),
            (Cell::Key(key), Coding::Offset { base, step }, _) => {
                Ok(if key <= base { 0 } else { key.abs_diff(base).div_ceil(step).min(high) })
            }
            _ => {
                while low < high {
                    let middle = low.midpoint(high);
                    if self.cell(Some(middle as u64))? < cell {
                        low = middle + 1
                    } else {
                        high = middle
                    }
                }
                Ok(low)
            }
        }
    }
}
