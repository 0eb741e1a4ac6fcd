//! Which of a column's bitmaps answer "is the code in these ranges" from the fewest bytes.

use std::sync::{Arc, OnceLock};

use bitsift_bitmap::kernel::{SIEVE_BITS, has_sieve};
use bitsift_bitmap::{BLOCK_BITS, BLOCK_BYTES};
use bitsift_store::{Bin, ColumnReader, Layout, Segment};
use bitsift_value::Result;

/// Costs are in bytes of dense bitmap read.
pub(super) const BITMAP_COST: f64 = BLOCK_BYTES as f64;
/// Finding a container, and setting one member of a sparse one.
const CONTAINER_COST: f64 = 400.0;
const MEMBER_COST: f64 = 8.0;
/// After about this many slices no stripe has a tie left.
const SLICES_UNTIL_SETTLED: u32 = 12;
const DECODE_COST: f64 = 400.0 * BITMAP_COST;

/// About how many of the `bits` of each code a comparison reads.
pub(super) fn bits_compared(reader: &ColumnReader, bits: u32) -> u32 {
    if reader.is_sliced() { bits.min(SLICES_UNTIL_SETTLED) } else { bits }
}

/// That of decoding every row of a block and looking its code up among so many `members`.
pub(super) fn decode_cost(reader: &ColumnReader, members: f64) -> f64 {
    match reader.is_tested_in_vectors() {
        true if has_sieve()
            && (members < SIEVE_BITS as f64 / 2.0 || reader.code_count() <= SIEVE_BITS as u128) =>
        {
            3.0 * f64::from(reader.width()) * BITMAP_COST
        }
        true => DECODE_COST / 4.0,
        false => DECODE_COST,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodeRange {
    pub first: u64,
    pub last: u64,
}

impl CodeRange {
    pub fn single(code: u64) -> CodeRange {
        CodeRange { first: code, last: code }
    }

    pub fn codes(ranges: &[CodeRange]) -> impl Iterator<Item = u64> {
        ranges.iter().flat_map(|range| range.first..=range.last)
    }

    /// Whether Bloom filters are worth asking. With more codes, false positives pass most blocks.
    pub fn are_few(ranges: &[CodeRange]) -> bool {
        CodeRange::codes(ranges).nth(64).is_none()
    }

    /// Adds it after lower ranges, joined to the last if they touch.
    pub fn append_to(self, ranges: &mut Vec<CodeRange>) {
        match ranges.last_mut() {
            Some(last) if self.first.saturating_sub(last.last) <= 1 => last.last = self.last,
            _ => ranges.push(self),
        }
    }

    /// The codes from `min` to `max` that are in none of `ranges`, all of which reach into those.
    pub fn gaps(ranges: &[CodeRange], min: u64, max: u64) -> impl Iterator<Item = CodeRange> {
        let firsts =
            std::iter::once(Some(min)).chain(ranges.iter().map(|range| range.last.checked_add(1)));
        let lasts = ranges.iter().map(|range| range.first.checked_sub(1)).chain([Some(max)]);
        let gaps = firsts
            .zip(lasts)
            .filter_map(|(first, last)| Some(CodeRange { first: first?, last: last? }));
        gaps.filter(|gap| gap.first <= gap.last)
    }
}

pub(crate) struct CodeTest {
    pub column: usize,
    pub reader: Arc<ColumnReader>,
    pub ranges: Vec<CodeRange>,
    pub method: Method,
    /// How many rows pass, deleted or not, if the column has counts.
    pub stored_rows: Option<u64>,
    members: OnceLock<Members>,
}

pub(crate) enum Method {
    /// The union of these bins' bitmaps.
    AnyOf(Vec<usize>),
    /// The rows that are neither NULL nor in these bins' bitmaps.
    NoneOf(Vec<usize>),
    /// The union of differences of range bitmaps.
    Cumulative(Vec<Piece>),
    Slices,
}

/// The rows of the bins from `first` to `last`.
pub(crate) struct Piece {
    pub first: usize,
    pub last: usize,
    /// For a single bin that is only partly wanted, the codes to keep by comparing slices.
    pub recheck: Option<CodeRange>,
}

impl CodeTest {
    /// Also returns the estimated share of rows that pass, and the cost.
    pub(super) fn new(
        column: usize,
        reader: Arc<ColumnReader>,
        ranges: Vec<CodeRange>,
        segment: &Segment,
    ) -> Result<(CodeTest, f64, f64)> {
        let (header, rows) = (&reader.header, f64::from(segment.rows()));
        let codes: f64 = ranges.iter().map(|range| (range.last - range.first) as f64 + 1.0).sum();
        let code_share = (codes / reader.code_count().max(1) as f64).min(1.0);
        let slices = if code_share < 1.0 { bits_compared(&reader, reader.width()) } else { 0 };
        let bitmaps =
            f64::from(slices) * ranges.len() as f64 + f64::from(u8::from(reader.nulls() > 0));
        let mut choice = (Method::Slices, (bitmaps * BITMAP_COST).min(decode_cost(&reader, codes)));
        let mut share = code_share * (1.0 - reader.nulls() as f64 / rows);

        if !header.bins.is_empty() {
            let pieces = pieces(&header.bins, &ranges);
            let touched = pieces.iter().flat_map(|piece| &header.bins[piece.first..=piece.last]);
            share = (touched.map(|bin| f64::from(bin.rows)).sum::<f64>() / rows).min(1.0);
            let (method, cost) = match header.layout {
                Layout::Range => cumulative(pieces),
                _ => equality(&header.bins, &pieces, segment),
            };
            // One range is what the range layout is for, and WAH was asked for to be compared.
            if cost <= choice.1
                || header.layout == Layout::Range && ranges.len() == 1
                || header.layout == Layout::Wah && cost < DECODE_COST
            {
                choice = (method, cost);
            }
        }
        let counts = ranges.iter().map(|range| reader.stored_rows_with(range.first..=range.last));
        let stored_rows = counts.sum::<Result<Option<u64>>>()?;
        let share = stored_rows.map_or(share, |passing| (passing as f64 / rows).min(1.0));
        let ((method, cost), members) = (choice, OnceLock::new());
        Ok((CodeTest { column, reader, ranges, method, stored_rows, members }, share, cost))
    }

    /// The ranges that reach into `min..=max`.
    pub fn ranges_within(&self, min: u64, max: u64) -> &[CodeRange] {
        let from = &self.ranges[self.ranges.partition_point(|range| range.last < min)..];
        &from[..from.partition_point(|range| range.first <= max)]
    }

    /// A bit for each code, if there are not too many codes for that.
    pub fn code_bits(&self) -> Option<&[u64]> {
        let Members { shift, bits } = self.members.get_or_init(|| Members::new(self));
        (*shift == 0).then_some(bits)
    }

    /// A test of decoded codes, for when there are too many ranges to compare slices with.
    pub fn membership(&self) -> impl Fn(u64) -> bool {
        let Members { shift, bits } = self.members.get_or_init(|| Members::new(self));
        move |code| {
            let slot = code >> shift;
            bits.get((slot / 64) as usize).is_some_and(|word| word >> (slot % 64) & 1 != 0)
                && (*shift == 0 || !self.ranges_within(code, code).is_empty())
        }
    }
}

/// A bit for each code without its `shift` lowest bits: exact if there are none, else a first sieve.
struct Members {
    shift: u32,
    bits: Vec<u64>,
}

impl Members {
    fn new(test: &CodeTest) -> Members {
        // At most a byte or so for each row that it may test.
        let rows = test.reader.header.zones.len() * BLOCK_BITS;
        let affordable = (rows.ilog2() + 3).max(test.ranges.len().max(1).ilog2() + 10).min(25);
        let shift = test.reader.width().saturating_sub(affordable);
        let mut bits = vec![0; (1usize << (test.reader.width() - shift)).div_ceil(64)];
        let highest = test.reader.header.max_code;
        for slot in test
            .ranges
            .iter()
            .flat_map(|range| range.first >> shift..=range.last.min(highest) >> shift)
        {
            bits[(slot / 64) as usize] |= 1 << (slot % 64);
        }
        Members { shift, bits }
    }
}

fn pieces(bins: &[Bin], ranges: &[CodeRange]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for &range in ranges {
        let mut inside = bins.partition_point(|bin| bin.last < range.first)
            ..bins.partition_point(|bin| bin.first <= range.last);
        let edge = |bin: usize| Piece { first: bin, last: bin, recheck: Some(range) };
        if !inside.is_empty() && bins[inside.start].first < range.first {
            pieces.extend(inside.next().map(edge));
        }
        if !inside.is_empty() && bins[inside.end - 1].last > range.last {
            pieces.extend(inside.next_back().map(edge));
        }
        if !inside.is_empty() {
            pieces.push(Piece { first: inside.start, last: inside.end - 1, recheck: None });
        }
    }
    pieces
}

fn cumulative(pieces: Vec<Piece>) -> (Method, f64) {
    let bitmaps = |piece: &Piece| {
        1 + u32::from(piece.first > 0) + piece.recheck.map_or(0, |_| SLICES_UNTIL_SETTLED / 2)
    };
    let cost = pieces.iter().map(|piece| f64::from(bitmaps(piece)) * BITMAP_COST).sum();
    (Method::Cumulative(pieces), cost)
}

fn equality(bins: &[Bin], pieces: &[Piece], segment: &Segment) -> (Method, f64) {
    let cost_of = |bin: &Bin| {
        CONTAINER_COST
            + (f64::from(bin.rows) / segment.blocks() as f64 * MEMBER_COST).min(BITMAP_COST)
    };
    let wanted: Vec<usize> = pieces.iter().flat_map(|piece| piece.first..=piece.last).collect();
    let cost: f64 = wanted.iter().map(|&bin| cost_of(&bins[bin])).sum();
    if wanted.len() > 1 {
        let cost_of_others = bins.iter().map(cost_of).sum::<f64>() - cost;
        if cost_of_others < cost {
            let others = (0..bins.len()).filter(|bin| wanted.binary_search(bin).is_err());
            return (Method::NoneOf(others.collect()), cost_of_others);
        }
    }
    (Method::AnyOf(wanted), cost)
}
