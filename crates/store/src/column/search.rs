//! Compares, sums and ranks the codes of a block: on the slices or, where there are none, on the packed codes.
//! No row that is asked about may be NULL.

use std::ops::RangeInclusive;

use bitsift_bitmap::Block;
use bitsift_bitmap::kernel::{self, MOST_TESTED_BITS, has_sieve};
use bitsift_bitmap::sliced::Slicer;
use bitsift_value::Result;

use super::ColumnReader;

impl ColumnReader {
    /// The packed codes of `block`, if they are all that is stored.
    fn only_packed(&self, block: usize) -> Result<Option<&[u8]>> {
        let packed = self.packed().filter(|_| !self.is_sliced());
        packed.map(|it| it.through(block, self.block_rows(block) - 1)).transpose()
    }

    /// How many bits of each row's code a pass over `block` reads at most.
    #[inline]
    pub fn bits_read(&self, block: usize) -> u32 {
        if self.is_sliced() { self.slices(block).width() } else { self.width() }
    }

    /// Clears the `rows` whose codes are outside `wanted`.
    #[inline]
    pub fn keep_between(
        &self,
        block: usize,
        wanted: RangeInclusive<u64>,
        rows: &mut Block,
        slicer: &mut Slicer,
    ) -> Result<()> {
        self.keep_between_within(block, 0..=u64::MAX, wanted, rows, slicer)
    }

    /// The same, for rows whose codes are known to be within `bounds`.
    pub fn keep_between_within(
        &self,
        block: usize,
        bounds: RangeInclusive<u64>,
        wanted: RangeInclusive<u64>,
        rows: &mut Block,
        slicer: &mut Slicer,
    ) -> Result<()> {
        let Some(bytes) = self.only_packed(block)? else {
            return slicer.keep_between(&self.slices_within(block, bounds), wanted, rows);
        };
        let [first, last] =
            [wanted.start(), wanted.end()].map(|&it| it.min(u32::MAX.into()) as u32);
        kernel::keep_packed_between(bytes, self.width() as usize, first..=last, rows);
        Ok(())
    }

    /// Clears `rows` whose codes are below `least`, if sparse slices show them. Returns false only if none is left.
    #[inline]
    pub fn keep_reaching(&self, block: usize, least: u64, rows: &mut Block) -> Result<bool> {
        Ok(!self.is_sliced() || self.slices(block).keep_reaching(least, rows)?)
    }

    /// The sum of the codes of `rows`.
    pub fn sum(&self, block: usize, rows: &Block) -> Result<u128> {
        match self.only_packed(block)? {
            Some(bytes) => Ok(kernel::sum_packed(bytes, self.width() as usize, rows).into()),
            None => self.slices(block).sum(rows),
        }
    }

    /// The code at `rank`, from 0, among those of `rows` sorted upwards or, if `descending`, downwards. There
    /// must be more rows than `rank`.
    pub fn nth(
        &self,
        block: usize,
        rows: &Block,
        (rank, descending): (u32, bool),
        slicer: &mut Slicer,
    ) -> Result<u64> {
        if self.is_sliced() {
            return slicer.nth(&self.slices(block), rows, rank, descending);
        }
        let (mut members, mut codes) = (Vec::new(), Vec::new());
        rows.members(&mut members);
        self.gather_codes(block, &members, slicer, &mut codes)?;
        let place = if descending { codes.len() - 1 - rank as usize } else { rank as usize };
        Ok(*codes.select_nth_unstable(place).1)
    }

    /// Whether [`keep_among`](Self::keep_among) can test its codes in vectors.
    pub fn is_tested_in_vectors(&self) -> bool {
        self.header.packed.is_some() && self.width() as usize <= MOST_TESTED_BITS
    }

    /// Clears each of `rows` of `block` whose code, plus `offset`, is no set bit of `set`. A NULL row's
    /// code is arbitrary. `members` and `codes` are buffers.
    pub fn keep_among(
        &self,
        block: usize,
        (set, offset): (&[u64], i64),
        rows: &mut Block,
        (slicer, members, codes): (&mut Slicer, &mut Vec<u16>, &mut Vec<u64>),
    ) -> Result<()> {
        // Vectors test so many rows in the time that it takes to pick out and test one.
        let (all, for_one_picked) = (self.block_rows(block), if has_sieve() { 16 } else { 5 });
        if let Some(packed) = self.packed().filter(|_| self.is_tested_in_vectors())
            && rows.count() as usize > all / for_one_picked
        {
            let bytes = packed.through(block, all - 1)?;
            kernel::keep_among(bytes, self.width() as usize, set, offset, rows);
            return Ok(());
        }
        rows.members(members);
        self.gather_codes(block, members, slicer, codes)?;
        rows.keep_members(members, |at| {
            let bit = codes[at].wrapping_add_signed(offset);
            set.get((bit / 64) as usize).unwrap_or(&0) >> (bit % 64) & 1 != 0
        });
        Ok(())
    }

    /// Up to how many rows of a block are decoded sooner than so many `slices`, or bits of all packed codes, are read.
    #[inline]
    pub fn rows_as_quick_as(&self, slices: u32) -> u32 {
        if self.header.packed.is_some() { 32 * slices } else { 32 }
    }
}
