//! Which bitmaps a column gets and in which forms its codes are stored.

use std::fmt;
use std::str::FromStr;

use bitsift_bitmap::kernel::MOST_TESTED_BITS;
use bitsift_bitmap::{BLOCK_BITS, Block, Container, Wah};
use bitsift_value::Error;
use serde::{Deserialize, Serialize};

use super::bitmaps::{Bitmaps, BitmapsWriter, SPARSE_BYTES};
use super::encode::CodedRows;
use super::{Coding, packed};
use crate::Blob;

/// Equality bitmaps of rare values cost 16 bits a row however many there are, but with more values
/// than this the slices and Bloom filters find one about as fast.
const MOST_EQUALITY_VALUES: usize = 1024;
/// Each range bitmap costs up to a bit a row.
const MOST_RANGE_VALUES: usize = 16;
/// When the range layout is forced on more values than this, they share bins.
const MOST_RANGE_BINS: usize = 64;
/// Fewer slices give a row's code about as quickly as a packed copy.
const FEWEST_PACKED_BITS: u32 = 5;
/// Slices that compress to this, as those of a sorted or nearly empty column do, get no packed copy.
const GOOD_COMPRESSION: f64 = 2.0 / 3.0;
/// A comparison reads a dozen slices or more where none is sparse. Wide packed codes are then read in at
/// most twice the time, which is not worth twice the room.
const NO_COMPRESSION: f64 = 0.9;
const FEWEST_BITS_ONLY_PACKED: u32 = 16;

/// The bitmaps that index a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// A bitmap for each bit of the values' codes.
    #[default]
    Sliced,
    /// A bitmap for each value.
    Equality,
    /// For each value, or bin of values, a bitmap of the rows at or below it.
    Range,
    /// A bitmap for each value, compressed as WAH and not as Roaring. Only on request.
    Wah,
    /// No bitmap: the codes are stored only row by row, and compared in vectors.
    Packed,
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Layout::Sliced => "sliced",
            Layout::Equality => "equality",
            Layout::Range => "range",
            Layout::Wah => "wah",
            Layout::Packed => "packed",
        })
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut layouts =
            [Layout::Equality, Layout::Range, Layout::Sliced, Layout::Packed, Layout::Wah]
                .into_iter();
        layouts.find(|layout| layout.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::Option(format!(
                "there is no layout {name}; the layouts are equality, range, sliced, packed and wah"
            ))
        })
    }
}

/// The codes that share a bitmap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bin {
    /// Its lowest code.
    pub first: u64,
    /// Its highest code.
    pub last: u64,
    /// How many rows of the segment hold them.
    pub rows: u32,
}

/// Picks the layout, unless one is `forced`, and its bins. `counts` has the rows of each code.
pub(super) fn choose(
    rows: &CodedRows,
    counts: Option<&[u32]>,
    coding: &Coding,
    forced: Option<Layout>,
) -> (Layout, Vec<Bin>) {
    let (layout, most_values) = match (forced, coding) {
        (Some(layout @ (Layout::Sliced | Layout::Packed)), _) => return (layout, Vec::new()),
        (Some(layout), _) => (layout, usize::MAX),
        // The one slice is already the bitmap of a value.
        (None, _) if rows.max_code <= 1 => return (Layout::Sliced, Vec::new()),
        (None, Coding::Text(_)) => (Layout::Equality, MOST_EQUALITY_VALUES),
        (None, _) => (Layout::Range, MOST_RANGE_VALUES),
    };
    match (layout, distinct_codes(rows, counts, most_values)) {
        (Layout::Range, Some(values)) if values.len() > MOST_RANGE_BINS => (layout, pool(&values)),
        (_, Some(values)) => (layout, values),
        (_, None) => (Layout::Sliced, Vec::new()),
    }
}

/// The forms in which a column's codes are stored. It has one at least.
pub(super) struct Copies {
    pub slices: bool,
    pub packed: bool,
}

impl Copies {
    /// Also settles whether the `layout` is sliced or packed.
    pub fn choose(rows: &CodedRows, layout: Layout, is_forced: bool) -> (Layout, Copies) {
        const SLICES: Copies = Copies { slices: true, packed: false };
        const PACKED: Copies = Copies { slices: false, packed: true };
        let width = rows.width();
        let can_stand_alone = (1..=MOST_TESTED_BITS).contains(&(width as usize));
        match layout {
            Layout::Packed if can_stand_alone => return (layout, PACKED),
            Layout::Packed => return Copies::choose(rows, Layout::Sliced, is_forced),
            _ if !(FEWEST_PACKED_BITS..=packed::MOST_BITS).contains(&width) => {
                return (layout, SLICES);
            }
            _ => {}
        }
        let compression = rows.compression();
        let is_noise = width >= FEWEST_BITS_ONLY_PACKED && compression >= NO_COMPRESSION;
        match layout {
            _ if compression < GOOD_COMPRESSION => (layout, SLICES),
            Layout::Equality if can_stand_alone => (layout, PACKED),
            Layout::Sliced if can_stand_alone && is_noise && !is_forced => (Layout::Packed, PACKED),
            _ => (layout, Copies { slices: true, packed: true }),
        }
    }
}

/// A bin for each code in use, unless there are more than `most`.
fn distinct_codes(rows: &CodedRows, counts: Option<&[u32]>, most: usize) -> Option<Vec<Bin>> {
    let bin = |(code, rows)| Bin { first: code, last: code, rows };
    if let Some(counts) = counts {
        let used = (0..).zip(counts.iter().copied()).filter(|&(_, count)| count > 0);
        return Some(used.map(bin).collect()).filter(|bins: &Vec<Bin>| bins.len() <= most);
    }
    let mut counts = foldhash::HashMap::<u64, u32>::default();
    for block in 0..rows.blocks() {
        rows.for_each_present(block, |_, code| *counts.entry(code).or_default() += 1);
        if counts.len() > most {
            return None;
        }
    }
    let mut bins: Vec<Bin> = counts.into_iter().map(bin).collect();
    bins.sort_unstable_by_key(|bin| bin.first);
    Some(bins)
}

/// Pools neighbouring values into bins of about equally many rows.
fn pool(values: &[Bin]) -> Vec<Bin> {
    let depth = values.iter().map(|value| value.rows).sum::<u32>().div_ceil(MOST_RANGE_BINS as u32);
    let mut bins: Vec<Bin> = Vec::new();
    for value in values {
        match bins.last_mut() {
            Some(bin) if bin.rows < depth => {
                (bin.last, bin.rows) = (value.last, bin.rows + value.rows)
            }
            _ => bins.push(*value),
        }
    }
    bins
}

pub(super) fn write_bitmaps(
    rows: &CodedRows,
    layout: Layout,
    bins: &[Bin],
    blob: &mut Blob,
) -> Bitmaps {
    if bins.is_empty() {
        return Bitmaps::default();
    }
    let mut writer = BitmapsWriter::new(blob);
    let sorted = sort_rows_by_bin(rows, bins);
    let (mut unwritten, mut members) = (&sorted[..], Vec::new());
    let cumulative_blocks = if layout == Layout::Range { rows.blocks() } else { 0 };
    let mut cumulative = vec![*Block::EMPTY; cumulative_blocks];
    for bin in bins {
        let own;
        (own, unwritten) = unwritten.split_at(bin.rows as usize);
        let blocks = own
            .chunk_by(|a, b| a >> 16 == b >> 16)
            .map(|rows| (rows[0] as usize / BLOCK_BITS, rows));
        match layout {
            Layout::Range => {
                own.iter()
                    .for_each(|&row| cumulative[row as usize / BLOCK_BITS].insert(row as u16));
                writer.add(
                    cumulative
                        .iter()
                        .map(|bits| Container::from_block(bits, SPARSE_BYTES))
                        .enumerate(),
                );
            }
            Layout::Wah => writer.add_wah(blocks.map(|(block, rows)| {
                (
                    block,
                    Wah::from_sorted(
                        rows.iter().map(|&row| (row as u16).into()),
                        BLOCK_BITS as u64,
                    ),
                )
            })),
            _ => writer.add(blocks.map(|(block, rows)| {
                members.clear();
                members.extend(rows.iter().map(|&row| row as u16));
                (block, Container::from_sorted(&members, SPARSE_BYTES))
            })),
        }
    }
    writer.finish()
}

/// The rows that are not NULL, bin by bin and ascending within each.
fn sort_rows_by_bin(rows: &CodedRows, bins: &[Bin]) -> Vec<u32> {
    let mut total = 0;
    let start = |bin: &Bin| {
        total += bin.rows;
        total - bin.rows
    };
    let mut next: Vec<u32> = bins.iter().map(start).collect();
    let mut sorted = Vec::new();
    bitsift_bitmap::kernel::resize_in_huge_pages(&mut sorted, total as usize, 0);
    let search = |code| bins.partition_point(|bin| bin.last < code);
    let small_codes: Vec<usize> = (0..MOST_EQUALITY_VALUES as u64).map(search).collect();
    for block in 0..rows.blocks() {
        rows.for_each_present(block, |row, code| {
            let bin = small_codes.get(code as usize).copied().unwrap_or_else(|| search(code));
            sorted[next[bin] as usize] = (block * BLOCK_BITS + row) as u32;
            next[bin] += 1;
        });
    }
    sorted
}
