//! For each code, how many rows of the segment have a lower one. So the rows in any range of
//! values are counted by two lookups.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_bitmap::sliced::Slicer;
use bitsift_bitmap::{Block, ContainerView};
use bitsift_value::Result;
use once_cell::race::OnceBox;

use super::encode::CodedRows;
use super::{Codes, Coding, ColumnReader};
use crate::{Blob, Span};

/// A table takes at most a bit a row. A text's count is smaller than the text, and may take more.
const ROWS_A_CODE: usize = 32;
const ROWS_A_TEXT: usize = 2;
pub(super) const ALWAYS_COUNTED: usize = 32;

/// How many rows have each code, if the codes are few enough to store that.
pub(super) fn tally(rows: &CodedRows, coding: &Coding) -> Option<Vec<u32>> {
    let rows_each = if matches!(coding, Coding::Text(_)) { ROWS_A_TEXT } else { ROWS_A_CODE };
    (rows.max_code < (rows.len() / rows_each).max(ALWAYS_COUNTED) as u64).then(|| {
        let mut counts = vec![0; rows.max_code as usize + 1];
        (0..rows.blocks())
            .for_each(|it| rows.for_each_present(it, |_, code| counts[code as usize] += 1));
        counts
    })
}

pub(super) fn write(counts: &[u32], blob: &mut Blob) -> Span {
    blob.append(bytemuck::cast_slice(&running_totals(counts)))
}

fn running_totals(counts: &[u32]) -> Vec<u32> {
    let totals = counts.iter().scan(0, |total, count| {
        *total += count;
        Some(*total)
    });
    std::iter::once(0).chain(totals).collect()
}

/// The same table for a segment's deleted rows. It takes longer to make than one count takes on
/// the bitmaps, so a process makes it when it asks for the second time.
#[derive(Default)]
pub(super) struct DeletedCounts {
    was_asked: AtomicBool,
    totals: OnceBox<Vec<u32>>,
}

impl ColumnReader {
    /// How many rows, deleted or not, have these `codes`, if the column stores that.
    pub fn stored_rows_with(&self, codes: RangeInclusive<u64>) -> Result<Option<u64>> {
        let Some(table) = self.header.counts else { return Ok(None) };
        let [start, end] = self.ends(codes).map(|code| self.region.entry::<u32>(table, code));
        Ok(Some(end?.saturating_sub(start?).into()))
    }

    /// The same for each of these `codes` by itself; nothing if the column stores no counts.
    pub fn stored_rows_of_each(
        &self,
        codes: RangeInclusive<u64>,
    ) -> Result<impl Iterator<Item = u32>> {
        let read = |table| {
            let [start, end] = self.ends(codes);
            self.region.read(table, 4 * start, 4 * (end.saturating_sub(start) + 1))
        };
        let totals = self.header.counts.map(read).transpose()?.unwrap_or_default().as_chunks().0;
        let rows = |pair: &[[u8; 4]]| {
            u32::from_le_bytes(pair[1]).saturating_sub(u32::from_le_bytes(pair[0]))
        };
        Ok(totals.windows(2).map(rows))
    }

    /// How many of the rows that are `deleted` in each block have codes in `ranges`, if that is known.
    pub fn deleted_rows_with<'a>(
        &self,
        ranges: impl Iterator<Item = RangeInclusive<u64>>,
        deleted: impl Fn(usize) -> Result<ContainerView<'a>>,
    ) -> Result<Option<u64>> {
        let DeletedCounts { was_asked, totals } = &self.deleted_counts;
        if self.header.counts.is_none() || !was_asked.swap(true, Ordering::Relaxed) {
            return Ok(None);
        }
        let totals = match totals.get() {
            Some(totals) => totals,
            None => self
                .tally_rows(deleted)
                .map(|it| totals.get_or_init(|| running_totals(&it).into()))?,
        };
        let rows =
            |[start, end]: [u64; 2]| u64::from(totals[end as usize] - totals[start as usize]);
        Ok(Some(ranges.map(|codes| rows(self.ends(codes))).sum()))
    }

    fn ends(&self, codes: RangeInclusive<u64>) -> [u64; 2] {
        [*codes.start(), codes.end().saturating_add(1)].map(|it| it.min(self.header.max_code + 1))
    }

    fn tally_rows<'a>(
        &self,
        rows: impl Fn(usize) -> Result<ContainerView<'a>>,
    ) -> Result<Vec<u32>> {
        let (mut slicer, mut bits) = (Slicer::new(), Block::boxed());
        let (mut members, mut codes) = (Vec::new(), Codes::default());
        let mut counts = vec![0; self.header.max_code as usize + 1];
        for block in 0..self.header.zones.len() {
            bitsift_bitmap::kernel::members(rows(block)?.expand(&mut bits), &mut members);
            self.gather(block, &members, &mut slicer, &mut codes)?;
            for code in (0..members.len()).filter_map(|at| codes.get(at)) {
                counts[code.min(self.header.max_code) as usize] += 1;
            }
        }
        Ok(counts)
    }
}
