//! From a segment's codes to the slots that their rows are counted in.

use std::ops::RangeInclusive;

use bitsift_bitmap::kernel;
use bitsift_store::ColumnReader;
use bitsift_value::Result;

use crate::expr::width_bucket::Edges;

/// Up to here, counting each code is quicker than looking up its bucket.
const FEW_CODES: u128 = 4096;
/// The most and the fewest cells that are worth a table.
const MOST_CELLS: u64 = 1 << 16;
const FREE_CELLS: u64 = 256;

/// Runs of neighbouring codes, numbered from 0. NULL has one more slot after them.
pub(super) struct Slots {
    pub count: usize,
    pub finder: Finder,
    /// The first code of each but the first, unless each is one code.
    starts: Vec<u64>,
    max_code: u64,
}

pub(super) enum Finder {
    /// A code is its own slot.
    Code,
    /// The codes are cut into cells of `1 << shift`, in none of which two slots start. A code plus its
    /// cell's offset has the slot in its high bits. Codes above `last` are in the same slot as that.
    Cells { offsets: Vec<u64>, shift: u32, last: u64 },
    /// By a binary search of the starts.
    Search,
}

impl Slots {
    /// One for each code, of which there must be few.
    pub fn of_codes(reader: &ColumnReader) -> Slots {
        let max_code = reader.header.max_code;
        Slots { count: max_code as usize + 1, finder: Finder::Code, starts: Vec::new(), max_code }
    }

    /// Such that no slot has codes of two buckets. About so many `rows` will be counted.
    pub fn of_buckets(reader: &ColumnReader, edges: &Edges, rows: u64) -> Result<Slots> {
        if reader.code_count() <= FEW_CODES.min(rows.into()) {
            return Ok(Slots::of_codes(reader));
        }
        let (mut decoder, mut starts) = (reader.decoder(), Vec::new());
        for edge in edges.cells() {
            let code = decoder.rank(edge)?;
            starts.extend((1..reader.code_count()).contains(&code).then_some(code as u64));
        }
        starts.dedup();
        let finder = Finder::of(&starts, (rows / 4).clamp(FREE_CELLS, MOST_CELLS));
        Ok(Slots { count: starts.len() + 1, finder, starts, max_code: reader.header.max_code })
    }

    #[inline]
    pub fn of(&self, code: u64) -> usize {
        match self.finder {
            Finder::Code => code.min(self.max_code) as usize,
            _ => self.starts.partition_point(|&start| start <= code),
        }
    }

    /// Higher codes are in the same slot as this one.
    pub fn most(&self) -> u64 {
        if let Finder::Cells { last, .. } = self.finder { last } else { self.max_code }
    }

    pub fn codes(&self, slot: usize) -> RangeInclusive<u64> {
        if let Finder::Code = self.finder {
            return slot as u64..=slot as u64;
        }
        let first = slot.checked_sub(1).map_or(0, |before| self.starts[before]);
        first..=self.starts.get(slot).map_or(self.max_code, |next| next - 1)
    }
}

impl Finder {
    fn of(starts: &[u64], most_cells: u64) -> Finder {
        let last = starts.last().copied().unwrap_or(0);
        let narrowest = starts.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(u64::MAX);
        // The slot has to fit above the shift.
        let shift = narrowest.ilog2().min((starts.len() as u64 + 1).leading_zeros());
        if last >> shift >= most_cells {
            return Finder::Search;
        }
        let (size, mut slot) = (1u64 << shift, 0);
        let offset = |cell: u64| {
            let first = cell << shift;
            slot += starts[slot..].iter().take_while(|&&start| start <= first).count();
            let within = starts.get(slot).map(|next| next - first).filter(|&it| it < size);
            let carry = within.map_or(0, |within| size - within);
            (((slot as u64) << shift) + carry).wrapping_sub(first)
        };
        Finder::Cells { offsets: (0..=last >> shift).map(offset).collect(), shift, last }
    }
}

/// Runs `$body` with `$slot_of` as the function from a code to its slot, compiled once for each [`Finder`].
/// No code may be above [`Slots::most`].
macro_rules! with_finder {
    ($slots:expr, $slot_of:ident => $body:expr) => {
        match $slots.finder {
            Finder::Code => {
                let $slot_of = |code: u64| code as usize;
                $body
            }
            Finder::Cells { ref offsets, shift, .. } => {
                let offsets = &offsets[..];
                let $slot_of = move |code: u64| {
                    (offsets[(code >> shift) as usize].wrapping_add(code) >> shift) as usize
                };
                $body
            }
            Finder::Search => {
                let $slot_of = |code: u64| $slots.of(code);
                $body
            }
        }
    };
}
pub(super) use with_finder;

impl Slots {
    pub fn of_each(&self, codes: &[u64]) -> Vec<u32> {
        let most = self.most();
        with_finder!(self, slot_of => kernel::map_lookups(codes, move |it| slot_of(it.min(most)) as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_find_the_slot_that_a_search_does() {
        let (mut random, mut with_cells) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let max_code = u64::MAX >> random.u32(0..62);
            let mut starts =
                Vec::from_iter((0..random.usize(0..9)).map(|_| random.u64(1..=max_code)));
            starts.sort_unstable();
            starts.dedup();
            let finder = Finder::of(&starts, FREE_CELLS);
            with_cells += usize::from(matches!(finder, Finder::Cells { .. }));
            let slots = Slots { count: starts.len() + 1, finder, starts, max_code };
            let near = slots.starts.iter().flat_map(|&it| [it - 1, it, it.saturating_add(1)]);
            for code in near.chain([0, max_code, random.u64(..=max_code)]) {
                assert_eq!(
                    with_finder!(slots, slot_of => slot_of(code.min(slots.most()))),
                    slots.of(code)
                );
            }
        }
        assert!(with_cells > 1000, "{with_cells}");
    }
}
