//! A second copy of the codes, row by row. On the slices a row takes a cache line for each bit, and
//! here only one.

use bitsift_bitmap::kernel::{self, packed_at, prefetch};
use bitsift_bitmap::{BLOCK_BITS, Block};
use bitsift_value::Result;

use super::encode::CodedRows;
use crate::{Blob, Region, Span};

/// Fewer slices are read as quickly, and more are too large to store twice.
const WIDTHS: std::ops::RangeInclusive<u32> = 5..=32;
/// Up to this many rows, only their own pages are checked.
const FEW_ROWS: usize = 16;
const ROWS_AHEAD: usize = 64;

/// Unless the slices compress well, as those of a sorted or nearly empty column do.
pub(super) fn write(rows: &CodedRows, slice_bytes: u64, blob: &mut Blob) -> Option<Span> {
    let width = rows.width();
    let bytes = (rows.len() * width as usize).div_ceil(8);
    if !WIDTHS.contains(&width) || bytes as u64 > slice_bytes * 3 / 2 {
        return None;
    }
    // Every code can be read as a whole word.
    Some(blob.append_with(bytes + 8, |output| {
        let (mut at, mut pending, mut bits) = (0, 0, 0);
        for &code in rows.codes() {
            (pending, bits) = (pending | code << bits, bits + width);
            output[at..at + 8].copy_from_slice(&u64::to_le_bytes(pending));
            (at, pending, bits) = (at + bits as usize / 8, pending >> (bits & !7), bits % 8);
        }
    }))
}

pub(super) struct Packed<'a> {
    pub region: &'a Region,
    pub span: Span,
    pub width: u32,
}

impl Packed<'_> {
    pub fn is_sound(width: u32) -> bool {
        WIDTHS.contains(&width)
    }

    /// `length` bytes of the codes of `block`.
    fn read(&self, block: usize, from: usize, length: usize) -> Result<&[u8]> {
        let start = block * BLOCK_BITS / 8 * self.width as usize;
        self.region.read(self.span, (start + from) as u64, length as u64)
    }

    /// The codes of `block` up to and with that of `last`.
    fn through(&self, block: usize, last: usize) -> Result<&[u8]> {
        self.read(block, 0, last * self.width as usize / 8 + 8)
    }

    /// Replaces the contents of `codes` with those of ascending `rows` of `block`.
    pub fn gather(&self, block: usize, rows: &[u16], codes: &mut Vec<u64>) -> Result<()> {
        debug_assert!(rows.is_sorted());
        let width = self.width as usize;
        codes.resize(rows.len(), 0);
        if rows.len() > FEW_ROWS {
            let bytes = self.through(block, rows[rows.len() - 1].into())?;
            match kernel::as_run(rows) {
                Some(run) => kernel::unpack(bytes, width, run.start, codes),
                None => pick(bytes, width, rows, codes),
            }
            return Ok(());
        }
        for (code, bit) in codes.iter_mut().zip(rows.iter().map(|&row| usize::from(row) * width)) {
            *code = packed_at(self.read(block, bit / 8, 8)?, bit % 8, width);
        }
        Ok(())
    }

    /// See [`kernel::keep_among`]. The block has so many rows in all.
    pub fn keep_among(
        &self,
        (block, block_rows): (usize, usize),
        set: &[u64],
        offset: i64,
        rows: &mut Block,
    ) -> Result<()> {
        let bytes = self.through(block, block_rows - 1)?;
        kernel::keep_among(bytes, self.width as usize, set, offset, rows);
        Ok(())
    }
}

#[inline(never)]
fn pick(bytes: &[u8], width: usize, rows: &[u16], codes: &mut [u64]) {
    let bit = |row: u16| usize::from(row) * width;
    // Further where a cache line has several of the rows.
    let ahead = (ROWS_AHEAD * (1 + rows.len() * 32 / bytes.len())).min(rows.len());
    let later = &rows[ahead..];
    rows[..ahead].iter().for_each(|&row| prefetch(bytes, bit(row) / 8));
    for ((code, &row), &later) in codes.iter_mut().zip(rows).zip(later) {
        prefetch(bytes, bit(later) / 8);
        *code = packed_at(bytes, bit(row), width);
    }
    let rest = codes.iter_mut().zip(rows).skip(later.len());
    rest.for_each(|(code, &row)| *code = packed_at(bytes, bit(row), width));
}
