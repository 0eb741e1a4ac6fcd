//! The codes row by row, beside the slices or in their place. On the slices a row takes a cache line for
//! each bit, and here only one.

use bitsift_bitmap::BLOCK_BITS;
use bitsift_bitmap::kernel::{self, packed_at, prefetch};
use bitsift_value::Result;

use super::encode::CodedRows;
use crate::{Blob, Region, Span};

pub(super) const MOST_BITS: u32 = 32;
/// Up to this many rows, only their own pages are checked.
const FEW_ROWS: usize = 16;
const ROWS_AHEAD: usize = 64;

pub(super) fn write(rows: &CodedRows, blob: &mut Blob) -> Span {
    let width = rows.width();
    let bytes = (rows.len() * width as usize).div_ceil(8);
    // Every code can be read as a whole word.
    blob.append_with(bytes + 8, |output| {
        let (mut at, mut pending, mut bits) = (0, 0, 0);
        for &code in rows.codes() {
            (pending, bits) = (pending | code << bits, bits + width);
            output[at..at + 8].copy_from_slice(&u64::to_le_bytes(pending));
            (at, pending, bits) = (at + bits as usize / 8, pending >> (bits & !7), bits % 8);
        }
    })
}

pub(super) struct Packed<'a> {
    pub region: &'a Region,
    pub span: Span,
    pub width: u32,
}

impl<'a> Packed<'a> {
    /// `length` bytes of the codes of `block`.
    fn read(&self, block: usize, from: usize, length: usize) -> Result<&'a [u8]> {
        let start = block * BLOCK_BITS / 8 * self.width as usize;
        self.region.read(self.span, (start + from) as u64, length as u64)
    }

    /// The codes of `block` up to and with that of `last`.
    pub fn through(&self, block: usize, last: usize) -> Result<&'a [u8]> {
        self.read(block, 0, last * self.width as usize / 8 + 8)
    }

    /// Starts loading the codes of the first `rows` of `block`.
    pub fn prefetch(&self, block: usize, rows: &[u16]) {
        for &row in rows.iter().take(ROWS_AHEAD) {
            let bit = (block * BLOCK_BITS + usize::from(row)) as u64 * u64::from(self.width);
            self.region.prefetch(self.span, bit / 8);
        }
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
