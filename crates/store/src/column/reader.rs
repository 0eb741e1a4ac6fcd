use std::ops::RangeInclusive;

use bitsift_bitmap::kernel::{as_run, spread_bits};
use bitsift_bitmap::sliced::{Slicer, Slices};
use bitsift_bitmap::{BLOCK_BITS, Block, Container, ContainerView};
use bitsift_value::{Cell, DataType, Result, float_key, sort_key};

use super::coding::unscale;
use super::counts::DeletedCounts;
use super::dictionary::Cursor;
use super::header::Header;
use super::packed::Packed;
use super::row_numbers::RowNumbers;
use super::symbols::Symbols;
use super::tags::TagReader;
use super::{Coding, TrigramReader, Zone};
use crate::{Region, Span};

/// A column of a mapped segment.
pub struct ColumnReader {
    /// Its coding, its zones, and where its bitmaps are.
    pub header: Header,
    pub(super) region: Region,
    pub(super) rows: u32,
    /// What the keys in a table are multiplied by, since the column was widened.
    pub(super) factor: i128,
    /// For `rowid`.
    row_numbers: Option<RowNumbers>,
    symbols: Option<Box<Symbols>>,
    nulls: u64,
    pub(super) deleted_counts: DeletedCounts,
}

/// The codes of some rows.
#[derive(Default)]
pub struct Codes {
    /// A NULL row's is arbitrary.
    pub codes: Vec<u64>,
    /// Empty if none of the rows can be NULL.
    pub present: Vec<bool>,
}

impl Codes {
    /// The code in the place `at`, unless that row is NULL.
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
    fn new(header: Header, region: Region, rows: u32) -> Self {
        let present = header.zones.iter().map(|zone| u64::from(zone.present)).sum();
        let nulls = u64::from(rows).saturating_sub(present);
        let (row_numbers, symbols, deleted_counts) = Default::default();
        ColumnReader {
            header,
            region,
            rows,
            factor: 1,
            row_numbers,
            symbols,
            nulls,
            deleted_counts,
        }
    }

    /// Reads and checks the `header` of a column of `data_type`.
    pub fn open(region: Region, header: Span, rows: u32, data_type: DataType) -> Result<Self> {
        let malformed = || region.damaged("a column's header is malformed");
        let parsed = Header::parse(region.read(header, 0, header.length)?);
        let header = parsed.filter(|it| it.is_sound(rows, data_type)).ok_or_else(malformed)?;
        let symbols = header.symbols.map(|it| region.entry::<Symbols>(it, 0)).transpose()?;
        if symbols.as_ref().is_some_and(|it| !it.is_sound()) {
            return Err(malformed());
        }
        Ok(ColumnReader {
            symbols: symbols.map(Box::new),
            ..ColumnReader::new(header, region, rows)
        })
    }

    /// A column that the table got after the segment was written.
    pub fn of_nulls(region: Region, rows: u32, data_type: DataType) -> Self {
        let coding = if data_type.has_bytes() {
            Coding::Text(Default::default())
        } else {
            Coding::default()
        };
        let zones = vec![Zone::default(); (rows as usize).div_ceil(BLOCK_BITS)];
        ColumnReader::new(Header { coding, zones, ..Header::default() }, region, rows)
    }

    /// The `rowid` column, which behaves as a sliced one and so needs no cases of its own elsewhere.
    pub fn of_row_numbers(region: Region, first: u64, rows: u32, deleted: Vec<Container>) -> Self {
        let (numbers, zones) = RowNumbers::new(rows, deleted);
        let (coding, max_code) =
            (Coding::Offset { base: first.into(), step: 1 }, zones.last().map_or(0, |it| it.max));
        let header = Header { coding, max_code, zones, ..Header::default() };
        ColumnReader { row_numbers: Some(numbers), ..ColumnReader::new(header, region, rows) }
    }

    /// The summary of one block.
    #[inline]
    pub fn zone(&self, block: usize) -> &Zone {
        &self.header.zones[block]
    }

    /// The number of bits in a code.
    #[inline]
    pub fn width(&self) -> u32 {
        u64::BITS - self.header.max_code.leading_zeros()
    }

    /// Whether any row of `block` is NULL.
    #[inline]
    pub fn has_nulls(&self, block: usize) -> bool {
        (self.zone(block).present as usize) < self.block_rows(block)
    }

    #[inline]
    pub(super) fn block_rows(&self, block: usize) -> usize {
        BLOCK_BITS.min(self.rows as usize - block * BLOCK_BITS)
    }

    /// The number of rows in the segment that are NULL.
    pub fn nulls(&self) -> u64 {
        self.nulls
    }

    /// The rows of `block` that are not NULL, or `None` if that is all of them.
    #[inline]
    pub fn present(&self, block: usize) -> Result<Option<ContainerView<'_>>> {
        if self.zone(block).present == 0 {
            return Ok(Some(ContainerView::EMPTY));
        }
        self.has_nulls(block)
            .then(|| self.header.present.container(&self.region, 0, block))
            .transpose()
    }

    /// The slices of `block`, for rows that are not NULL.
    #[inline]
    pub(super) fn slices<'a>(
        &'a self,
        block: usize,
    ) -> Slices<impl Fn(u32) -> Result<ContainerView<'a>>> {
        self.slices_within(block, 0..=u64::MAX)
    }

    /// The same, for rows whose codes are known to be within `bounds`.
    pub(super) fn slices_within<'a>(
        &'a self,
        block: usize,
        bounds: RangeInclusive<u64>,
    ) -> Slices<impl Fn(u32) -> Result<ContainerView<'a>>> {
        let zone = self.zone(block);
        let clamp = |code: &u64| *code.clamp(&zone.min, &zone.max);
        Slices::new(clamp(bounds.start())..=clamp(bounds.end()), move |bit| {
            if let Some(numbers) = &self.row_numbers {
                return Ok(numbers.slice(block, zone, bit));
            }
            self.slice(bit, block)
        })
    }

    /// The rows of `block` whose stored codes have this `bit`.
    #[inline]
    pub fn slice(&self, bit: u32, block: usize) -> Result<ContainerView<'_>> {
        self.header.slices.container(&self.region, bit as usize, block)
    }

    /// Whether it has slices, and not only packed codes.
    #[inline]
    pub fn is_sliced(&self) -> bool {
        self.header.packed.is_none() || self.header.slices.bytes() > 0
    }

    /// Whether it is stored, and has two codes.
    #[inline]
    pub fn has_one_slice(&self) -> bool {
        self.header.max_code == 1 && self.row_numbers.is_none() && self.is_sliced()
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
    #[inline]
    pub fn bin_members(&self, bin: usize, block: usize) -> Result<u32> {
        self.header.bin_bitmaps.members(&self.region, bin, block)
    }

    /// The bitmaps of a list column's elements, if it has them.
    pub fn tags(&self) -> Option<TagReader<'_>> {
        self.header.tags.as_ref().map(|tags| TagReader { tags, region: &self.region })
    }

    /// The trigram filters of a text column's dictionary, if it has them.
    pub fn trigrams(&self) -> Option<TrigramReader<'_>> {
        let (Coding::Text(dictionary), Some(trigrams)) =
            (self.header.coding, &self.header.trigrams)
        else {
            return None;
        };
        Some(TrigramReader { trigrams, texts: dictionary.texts, region: &self.region })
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
        self.gather_codes(block, rows, slicer, &mut codes.codes)?;
        codes.present.clear();
        if let Some(present) = self.present(block)? {
            let mut spare = *Block::EMPTY;
            let present = present.expand(&mut spare);
            match as_run(rows).filter(|run| run.start % 8 == 0) {
                Some(run) => codes.present = spread_bits(&present[run.start / 8..], run.len()),
                None => codes.present.extend(
                    rows.iter().map(|&row| present[usize::from(row / 8)] >> (row % 8) & 1 != 0),
                ),
            }
        }
        Ok(())
    }

    /// The same, where it does not matter which rows are NULL. Their codes are arbitrary.
    pub fn gather_codes(
        &self,
        block: usize,
        rows: &[u16],
        slicer: &mut Slicer,
        codes: &mut Vec<u64>,
    ) -> Result<()> {
        if let Some(packed) = self.packed() {
            return packed.gather(block, rows, codes);
        } else if self.row_numbers.as_ref().is_some_and(|it| it.has_all_rows(block)) {
            codes.clear();
            codes.extend(rows.iter().map(|&row| self.zone(block).min + u64::from(row)));
            return Ok(());
        }
        slicer.gather(&self.slices(block), rows, codes)
    }

    /// Starts loading what these `rows` of `block` will be gathered from.
    pub fn prefetch(&self, block: usize, rows: &[u16]) {
        self.packed().inspect(|packed| packed.prefetch(block, rows));
    }

    pub(super) fn packed(&self) -> Option<Packed<'_>> {
        self.header.packed.map(|span| Packed { region: &self.region, span, width: self.width() })
    }

    /// What turns its codes into values.
    pub fn decoder(&self) -> Decoder<'_> {
        let texts = match &self.header.coding {
            Coding::Text(dictionary) => {
                Some(Cursor::new(dictionary, self.symbols.as_deref(), &self.region))
            }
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
            Coding::Ranked(table) => {
                Ok(self.region.entry::<i128>(table, code)?.wrapping_mul(self.factor))
            }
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

    /// Whether every key is a multiple of `unit`. In a column of lists, those are the elements.
    pub fn has_multiples_of(&self, unit: i128) -> Result<bool> {
        if let Coding::Text(dictionary) = self.header.coding {
            let (mut lists, mut spare) = (self.decoder(), Vec::new());
            let mut fits = |mut it: &[u8]| sort_key::read(&mut it, &mut spare).key() % unit == 0;
            return (0..dictionary.texts).try_fold(true, |all, code| {
                Ok(all && sort_key::split(lists.text(code)?).all(&mut fits))
            });
        }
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
pub struct Decoder<'a> {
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

    /// Starts loading the texts of codes that will be asked for `soon`, and `later`.
    #[inline]
    pub fn prefetch(&self, soon: Option<u64>, later: Option<u64>) -> Result<()> {
        let Some(texts) = &self.texts else { return Ok(()) };
        later.inspect(|&code| texts.prefetch_place(code));
        soon.map_or(Ok(()), |code| texts.prefetch(code))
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
