//! Turns the rows of a column into its stored bytes.

use bitsift_bitmap::sliced::Slicer;
use bitsift_bitmap::{BLOCK_BITS, Block, Container};
use bitsift_value::Column;
use rayon::prelude::*;

use super::bitmaps::{Bitmaps, BitmapsWriter, SPARSE_BYTES};
use super::bloom::Blooms;
use super::header::Header;
use super::layout::Copies;
use super::tags::Tags;
use super::{Coding, Layout, Zone, counts, layout, packed};
use crate::{Blob, Span};

const SAMPLED_BLOCKS_APART: usize = 9;

/// A column of a segment, ready to be written.
pub struct EncodedColumn {
    /// Its bytes.
    pub blob: Blob,
    /// Where its header is among those.
    pub header: Span,
}

/// The codes of a segment's rows.
pub(super) struct CodedRows {
    codes: Vec<u64>,
    /// For each block that has a NULL, its other rows.
    present: Vec<Option<Box<Block>>>,
    pub max_code: u64,
}

impl CodedRows {
    fn new(codes: Vec<u64>, pieces: &[Column]) -> Self {
        let mut present = vec![None; codes.len().div_ceil(BLOCK_BITS)];
        let mut start = 0;
        for piece in pieces {
            let nullable = if piece.has_nulls() { piece.len() } else { 0 };
            for row in (0..nullable).filter(|&row| piece.is_null(row)).map(|row| start + row) {
                let block = present[row / BLOCK_BITS].get_or_insert_with(|| {
                    let mut block = Block::boxed();
                    block.insert_range(0..codes.len() - row / BLOCK_BITS * BLOCK_BITS);
                    block
                });
                block.remove(row as u16);
            }
            start += piece.len();
        }
        CodedRows { codes, present, max_code: 0 }
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// A NULL row's is 0.
    pub fn codes(&self) -> &[u64] {
        &self.codes
    }

    pub fn width(&self) -> u32 {
        u64::BITS - self.max_code.leading_zeros()
    }

    pub fn blocks(&self) -> usize {
        self.present.len()
    }

    fn block(&self, block: usize) -> &[u64] {
        &self.codes[block * BLOCK_BITS..self.codes.len().min((block + 1) * BLOCK_BITS)]
    }

    /// Visits the rows of `block` that are not NULL, with their places in it and their codes.
    #[inline]
    pub fn for_each_present(&self, block: usize, mut visit: impl FnMut(usize, u64)) {
        let rows = self.block(block).iter().enumerate();
        match &self.present[block] {
            None => rows.for_each(|(row, &code)| visit(row, code)),
            Some(present) => {
                rows.filter(|&(row, _)| present.contains(row as u16))
                    .for_each(|(row, &code)| visit(row, code));
            }
        }
    }

    fn zone(&self, block: usize) -> Zone {
        let mut zone = Zone { min: u64::MAX, ..Zone::default() };
        self.for_each_present(block, |_, code| {
            zone.present += 1;
            (zone.min, zone.max) = (zone.min.min(code), zone.max.max(code));
            zone.total += u128::from(code);
        });
        if zone.present == 0 { Zone::default() } else { zone }
    }

    /// The size of its slices over that of its packed codes, going by some of its blocks.
    pub fn compression(&self) -> f64 {
        let (width, mut slicer) = (self.width(), Slicer::new());
        let (mut slice_bytes, mut rows) = (0, 0);
        for codes in self.codes.chunks(BLOCK_BITS).step_by(SAMPLED_BLOCKS_APART) {
            let slices = slicer.split(codes, width, SPARSE_BYTES);
            slice_bytes += slices.iter().map(|it| it.view().bytes().len()).sum::<usize>();
            rows += codes.len();
        }
        (8 * slice_bytes) as f64 / (rows * width as usize) as f64
    }

    fn write_slices(&self, blob: &mut Blob) -> Bitmaps {
        let width = self.width();
        let blocks: Vec<Vec<Container>> = (self.codes.par_chunks(BLOCK_BITS))
            .map_init(Slicer::new, |slicer, codes| slicer.split(codes, width, SPARSE_BYTES))
            .collect();
        let mut writer = BitmapsWriter::new(blob);
        for bit in 0..width as usize {
            writer.add(blocks.iter().map(|slices| &slices[bit]).enumerate());
        }
        writer.finish()
    }

    fn write_present(&self, blob: &mut Blob) -> Bitmaps {
        let mut writer = BitmapsWriter::new(blob);
        writer.add(self.present.iter().enumerate().filter_map(|(block, present)| {
            Some((block, Container::from_block(present.as_ref()?, SPARSE_BYTES)))
        }));
        writer.finish()
    }
}

/// A number for each row of `pieces` that sorts as its value does, with NULL last.
pub fn ranks(pieces: &[Column]) -> Vec<u64> {
    let mut codes = Coding::codes_of(pieces);
    let nulls = pieces.iter().flat_map(|piece| (0..piece.len()).map(|row| piece.is_null(row)));
    codes
        .iter_mut()
        .zip(nulls)
        .filter(|(_, is_null)| *is_null)
        .for_each(|(code, _)| *code = u64::MAX);
    codes
}

/// Encodes the rows of `pieces`, of which there is at least one, as one column of a segment.
pub fn encode(pieces: Vec<Column>, forced: Option<Layout>) -> EncodedColumn {
    let mut blob = Blob::default();
    let (coding, codes, aids) = Coding::assign(&pieces, &mut blob);
    let mut rows = CodedRows::new(codes, &pieces);
    let (tags, data_type) = (Tags::write(&pieces, &mut blob), pieces[0].data_type);
    drop(pieces);
    let zones: Vec<Zone> =
        (0..rows.blocks()).into_par_iter().map(|block| rows.zone(block)).collect();
    rows.max_code = zones.iter().map(|zone| zone.max).max().unwrap_or(0);

    let counts = counts::tally(&rows, &coding);
    let (layout, bins) = layout::choose(&rows, counts.as_deref(), &coding, forced);
    let (layout, copies) = Copies::choose(&rows, layout, forced.is_some());
    // Lists and measurements are not looked up by their value.
    let is_looked_up = data_type.element().is_none()
        && !data_type.is_float()
        && data_type.scale().is_none_or(|scale| scale == 0);
    let header = Header {
        coding,
        max_code: rows.max_code,
        present: rows.write_present(&mut blob),
        slices: if copies.slices { rows.write_slices(&mut blob) } else { Bitmaps::default() },
        packed: copies.packed.then(|| packed::write(&rows, &mut blob)),
        bin_bitmaps: layout::write_bitmaps(&rows, layout, &bins, &mut blob),
        blooms: (matches!(layout, Layout::Sliced | Layout::Packed) && is_looked_up)
            .then(|| Blooms::write(&rows, &zones, &mut blob))
            .flatten(),
        lengths: aids.lengths,
        symbols: aids.symbols,
        trigrams: aids.trigrams,
        zones,
        layout,
        bins,
        tags,
        counts: counts.map(|counts| counts::write(&counts, &mut blob)),
    };
    let header = postcard::to_stdvec(&header).expect("a header has only sized fields");
    EncodedColumn { header: blob.append(&header), blob: blob.shrunk() }
}
