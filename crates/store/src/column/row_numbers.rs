//! The slices of `rowid`, which are computed and not stored.

use bitsift_bitmap::sliced::Slicer;
use bitsift_bitmap::{BLOCK_BITS, Block, Container, ContainerView};
use once_cell::race::OnceBox;

use super::Zone;

/// The slices of the numbers 0 to 65,535.
static COUNTING: OnceBox<Vec<Block>> = OnceBox::new();

fn counting() -> Vec<Block> {
    let mut slices = vec![*Block::EMPTY; 16];
    for (bit, slice) in slices.iter_mut().enumerate() {
        (1 << bit..BLOCK_BITS)
            .step_by(2 << bit)
            .for_each(|run| slice.insert_range(run..run + (1 << bit)));
    }
    slices
}

/// A row's code is the number of rows before it in its segment that are not deleted.
pub(super) struct RowNumbers {
    /// For each block its deleted rows, and its slices once those are needed.
    blocks: Vec<(Container, OnceBox<Vec<Container>>)>,
}

impl RowNumbers {
    /// `deleted` has a container for each block. Also returns their zones.
    pub fn new(rows: u32, deleted: Vec<Container>) -> (RowNumbers, Vec<Zone>) {
        let mut before = 0;
        let zone = |(block, deleted): (usize, &Container)| {
            let present = (rows as usize - block * BLOCK_BITS).min(BLOCK_BITS) as u32;
            let (min, live) = (before, u64::from(present - deleted.count()));
            before += live;
            let max = min + live.saturating_sub(1);
            Zone { present, min, max, total: ((min + max) * live / 2).into() }
        };
        let zones = deleted.iter().enumerate().map(zone).collect();
        (RowNumbers { blocks: deleted.into_iter().map(|it| (it, OnceBox::new())).collect() }, zones)
    }

    /// Whether none of the block's rows is deleted.
    pub fn has_all_rows(&self, block: usize) -> bool {
        self.blocks[block].0.count() == 0
    }

    pub fn slice(&self, block: usize, zone: &Zone, bit: u32) -> ContainerView<'_> {
        let (deleted, slices) = &self.blocks[block];
        if deleted.count() == 0 && zone.min.is_multiple_of(BLOCK_BITS as u64) {
            return ContainerView::Bitset(
                COUNTING.get_or_init(|| counting().into())[bit as usize].bytes(),
            );
        }
        let slices = slices.get_or_init(|| {
            let (mut spare, mut next) = (Block::boxed(), zone.min);
            let deleted = ContainerView::Bitset(deleted.view().expand(&mut spare));
            let code = |row: u32| {
                let code = next.min(zone.max);
                next += u64::from(!deleted.contains(row as u16));
                code
            };
            let codes: Vec<u64> = (0..zone.present).map(code).collect();
            Slicer::new().split(&codes, u64::BITS - zone.max.leading_zeros(), 0).into()
        });
        slices[bit as usize].view()
    }
}
