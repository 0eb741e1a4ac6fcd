//! A block of unsigned numbers stored as one bitmap per bit: a bit-sliced index.
//!
//! Comparing, summing and ranking run on the slices, 512 rows at a step, and fetch only the
//! slices that they need.
//!
//! ```
//! use bitsift_bitmap::sliced::{Slicer, Slices};
//! use bitsift_bitmap::{Block, Container};
//!
//! let ages = [31, 18, 64, 27];
//! let mut slicer = Slicer::new();
//! let stored = slicer.split(&ages, 7, Container::SMALLEST);
//! let slices = Slices::new(18..=64, |bit| Ok::<_, ()>(stored[bit as usize].view()));
//!
//! let mut rows = Block::boxed();
//! rows.insert_range(0..ages.len());
//! slicer.keep_between(&slices, 25..=34, &mut rows)?;
//! assert_eq!(rows.count(), 2);
//! assert_eq!(slices.sum(&rows)?, 58);
//! # Ok::<(), ()>(())
//! ```

use std::ops::RangeInclusive;

use crate::kernel::{self, Bound, Plane, SLICES_PER_PASS, Ties};
use crate::{BLOCK_BITS, Block, BlockBytes, Container, ContainerView, Formula};

/// After so many slices have been matched, nearly all stripes are empty and can be passed over.
const FORMULA_SLICES: u32 = 16;
/// Searching a sparse slice for one row, and clearing a block, take as long as expanding so many of its bytes.
const SEARCH_BYTES: usize = 16;
const CLEARING_BYTES: usize = 256;

/// The slices of one block, fetched on demand.
pub struct Slices<F> {
    min: u64,
    max: u64,
    fetch: F,
}

impl<'a, E, F: Fn(u32) -> Result<ContainerView<'a>, E>> Slices<F> {
    /// `fetch` returns the rows that have a given bit. Every row that is asked about must hold a
    /// number within `bounds`; the leading bits that the bounds share are never fetched.
    pub fn new(bounds: RangeInclusive<u64>, fetch: F) -> Self {
        Slices { min: *bounds.start(), max: *bounds.end(), fetch }
    }

    /// How many low bits differ among the numbers.
    pub fn width(&self) -> u32 {
        u64::BITS - (self.min ^ self.max).leading_zeros()
    }

    fn shared_bits(&self) -> u64 {
        self.min & !low_bits(self.width())
    }

    /// If the top slices that could bring a number up to `least` are sparse, clears the rows that are
    /// in none. Returns false only if none is left. That is how most blocks fail a top-k's cutoff.
    pub fn keep_reaching(&self, least: u64, rows: &mut Block) -> Result<bool, E> {
        let Some(leading) = least.saturating_sub(self.shared_bits()).checked_ilog2() else {
            return Ok(true);
        };
        let (mut kept, mut count) = ([0; 64], 0);
        for bit in leading..self.width() {
            let ContainerView::Array(members) = (self.fetch)(bit)? else { return Ok(true) };
            for row in members.iter().map(|&member| u16::from_le_bytes(member)) {
                let Some(slot) = kept.get_mut(count) else { return Ok(true) };
                (*slot, count) = (row, count + usize::from(rows.contains(row)));
            }
        }
        rows.clear();
        kept[..count].iter().for_each(|&row| rows.insert(row));
        Ok(count > 0)
    }

    /// The sum of the numbers in `rows`.
    pub fn sum(&self, rows: &Block) -> Result<u128, E> {
        let mut sum = match self.shared_bits() {
            0 => 0,
            shared => u128::from(shared) * u128::from(rows.count()),
        };
        // Groups of even size, so that none is a lone stream.
        let group = self.width().div_ceil(self.width().div_ceil(8).max(1)).max(1);
        for first in (0..self.width()).step_by(group as usize) {
            let (mut dense, mut bits, mut count) = ([Block::EMPTY.bytes(); 8], [0; 8], 0);
            for bit in first..self.width().min(first + group) {
                match (self.fetch)(bit)? {
                    ContainerView::Bitset(slice) => {
                        (dense[count], bits[count], count) = (slice, bit, count + 1)
                    }
                    sparse => sum += u128::from(sparse.count_in(rows)) << bit,
                }
            }
            let counts = kernel::count_in_each(rows, &dense[..count]);
            sum += counts.iter().zip(bits).map(|(&it, bit)| u128::from(it) << bit).sum::<u128>();
        }
        Ok(sum)
    }
}

fn low_bits(width: u32) -> u64 {
    u64::MAX.checked_shr(u64::BITS - width).unwrap_or(0)
}

/// The buffers that operations on slices reuse.
pub struct Slicer {
    expanded: Box<[Block; 8]>,
    plane: Box<Plane>,
    ties: Ties,
}

impl Default for Slicer {
    fn default() -> Self {
        Self::new()
    }
}

impl Slicer {
    /// Allocates the buffers, about 150 KB.
    pub fn new() -> Self {
        let (expanded, plane) = (bytemuck::zeroed_box(), bytemuck::zeroed_box());
        Slicer { expanded, plane, ties: Ties::new() }
    }

    /// The lowest `width` slices of `numbers`; see [`Container::from_sorted`] for `sparse_bytes`.
    ///
    /// # Panics
    /// If there are more numbers than a block has rows.
    pub fn split(&mut self, numbers: &[u64], width: u32, sparse_bytes: usize) -> Vec<Container> {
        assert!(numbers.len() <= BLOCK_BITS);
        let mut slices = Vec::new();
        self.plane.fill(0);
        for shift in (0..width).step_by(8) {
            for (row, number) in numbers.iter().enumerate() {
                self.plane[kernel::plane_index(row as u16)] = (number >> shift) as u8;
            }
            kernel::split_plane(&self.plane, &mut self.expanded);
            let wanted = self.expanded.iter().take((width - shift) as usize);
            slices.extend(wanted.map(|slice| Container::from_block(slice, sparse_bytes)));
        }
        slices
    }

    /// Clears the rows whose number is outside `wanted`.
    pub fn keep_between<'a, E>(
        &mut self,
        slices: &Slices<impl Fn(u32) -> Result<ContainerView<'a>, E>>,
        wanted: RangeInclusive<u64>,
        rows: &mut Block,
    ) -> Result<(), E> {
        let (low, high) = (slices.min.max(*wanted.start()), slices.max.min(*wanted.end()));
        if low > high {
            rows.clear();
            return Ok(());
        }
        // A bound's last telling bit: no row is below trailing zeros, or above trailing ones.
        let low_end = if low > slices.min { low.trailing_zeros() } else { u64::BITS };
        let high_end = if high < slices.max { high.trailing_ones() } else { u64::BITS };
        let end = low_end.min(high_end);
        let mut top = slices.width();
        // On the bits that the bounds share, a row only has to agree with them.
        let shared_end =
            (u64::BITS - (low ^ high).leading_zeros()).max(top.saturating_sub(FORMULA_SLICES));
        while top > shared_end {
            let mut formula = Formula::default();
            while top > shared_end && formula.room() > 0 {
                top -= 1;
                formula.and((slices.fetch)(top)?, low >> top & 1 == 0);
            }
            if !formula.apply(rows, &mut self.expanded) {
                return Ok(());
            }
        }
        self.ties.restart(rows);
        while top > end && !self.ties.settled() {
            let bottom = top.saturating_sub(SLICES_PER_PASS as u32).max(end);
            // A short pass repeats its last slice, which changes nothing.
            let bits: [u32; SLICES_PER_PASS] =
                std::array::from_fn(|at| (top - 1).saturating_sub(at as u32).max(bottom));
            let mut plain = [Block::EMPTY.bytes(); SLICES_PER_PASS];
            let distinct = (top - bottom) as usize;
            for (at, spare) in self.expanded.iter_mut().enumerate().take(distinct) {
                plain[at..].fill((slices.fetch)(bits[at])?.expand(spare));
            }
            let bound = |number: u64, end: u32| {
                let bits = bits.map(|bit| number >> bit & 1 != 0);
                (top > end).then_some(Bound { bits, continues: bottom > end })
            };
            let (low, high) = (bound(low, low_end), bound(high, high_end));
            kernel::compare_pass(plain, low, high, rows, &mut self.ties);
            top = bottom;
        }
        Ok(())
    }

    /// The number at `rank`, from 0, among those in `rows` sorted upwards or, if `descending`,
    /// downwards. `rows` must have more than `rank` members.
    pub fn nth<'a, E>(
        &mut self,
        slices: &Slices<impl Fn(u32) -> Result<ContainerView<'a>, E>>,
        rows: &Block,
        rank: u32,
        descending: bool,
    ) -> Result<u64, E> {
        let [candidates, spare, ..] = &mut *self.expanded;
        *candidates = *rows;
        let mut remaining = rows.count();
        let mut below = if descending { remaining.saturating_sub(rank + 1) } else { rank };
        let mut number = slices.shared_bits();
        for bit in (0..slices.width()).rev() {
            let slice = (slices.fetch)(bit)?.expand(spare);
            let ones = kernel::count_and(candidates.bytes(), slice) as u32;
            let zeros = remaining - ones;
            if below < zeros {
                candidates.and_not(slice);
                remaining = zeros;
            } else {
                candidates.and(slice);
                (remaining, below) = (ones, below - zeros);
                number |= 1 << bit;
            }
        }
        Ok(number)
    }

    /// Replaces the contents of `numbers` with those of `rows`, which ascend and may repeat.
    pub fn gather<'a, E>(
        &mut self,
        slices: &Slices<impl Fn(u32) -> Result<ContainerView<'a>, E>>,
        rows: &[u16],
        numbers: &mut Vec<u64>,
    ) -> Result<(), E> {
        numbers.clear();
        let (width, shared) = (slices.width(), slices.shared_bits());
        numbers.resize(rows.len(), shared);
        for shift in (0..width).step_by(8) {
            let mut plain: [&BlockBytes; 8] = [Block::EMPTY.bytes(); 8];
            for ((plain, spare), bit) in plain.iter_mut().zip(&mut *self.expanded).zip(shift..width)
            {
                match (slices.fetch)(bit)? {
                    ContainerView::Bitset(bits) => *plain = bits,
                    sparse if rows.len() * SEARCH_BYTES > sparse.bytes().len() + CLEARING_BYTES => {
                        *plain = sparse.expand_between(rows[0], rows[rows.len() - 1], spare)
                    }
                    sparse => numbers.iter_mut().zip(rows).for_each(|(number, &row)| {
                        *number |= u64::from(sparse.contains(row)) << bit
                    }),
                }
            }
            kernel::add_bytes(plain, rows, shift, numbers);
        }
        Ok(())
    }
}
