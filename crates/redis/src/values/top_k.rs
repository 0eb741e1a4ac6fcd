//! A Top-K of either layout. The cells are the same in both, and only the lists differ.

use std::io;

use bitsift_sketch::HeavyKeeper;

use super::footprint;
use super::redis_bloom::fields::{Sink, Source};
use super::redis_bloom::heap::Heap;
use crate::{Keyspace, Layout, Result, pace};

const CELL_BYTES: u64 = 8;

pub struct TopKValue {
    pub keeper: HeavyKeeper,
    /// In RedisBloom's layout, it takes the place of the keeper's list.
    pub heap: Option<Box<Heap>>,
}

impl TopKValue {
    pub fn new(
        (k, width, depth, decay): (u32, u32, u32, f64),
        layout: Layout,
        keys: &dyn Keyspace,
    ) -> Result<TopKValue> {
        let slots = (layout == Layout::RedisBloom).then_some(k);
        let cells = (u64::from(width) * u64::from(depth)).saturating_mul(CELL_BYTES);
        keys.reserve(
            cells.saturating_add(u64::from(slots.unwrap_or(0)) * Heap::SLOT_BYTES as u64),
        )?;
        let heap = slots.map(Heap::new).transpose()?.map(Box::new);
        Ok(TopKValue { keeper: HeavyKeeper::new(k, width, depth, decay)?, heap })
    }

    pub fn memory(&self) -> usize {
        footprint::of_top_k(&self.keeper) + self.heap.as_ref().map_or(0, |heap| heap.memory())
    }

    pub fn lists_over(&self, count: usize) -> bool {
        let in_keeper = || self.keeper.leaders().nth(count).is_some();
        self.heap.as_ref().map_or_else(in_keeper, |heap| heap.len() > count)
    }

    /// The most nanoseconds for one item, if each row takes `work` besides finding its cell.
    pub fn pace(&self, work: u64) -> u64 {
        let access = pace::of_access(self.keeper.state().0.len() as u64);
        u64::from(self.keeper.shape().2) * (work + access)
    }

    /// Returns the item that this pushes off the list.
    pub fn add(&mut self, item: &[u8], count: u32) -> Option<Vec<u8>> {
        match &mut self.heap {
            Some(heap) => heap.offer(item, self.keeper.count(item, count)).map(|it| it.to_vec()),
            None => self.keeper.add(item, count).map(Vec::from),
        }
    }

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.heap.as_ref().map_or_else(|| self.keeper.is_listed(item), |heap| heap.has(item))
    }

    /// RedisBloom gives 0 for a listed item whose cells have worn down below all of the list.
    pub fn estimate(&self, item: &[u8]) -> u32 {
        match (self.keeper.estimate(item), &self.heap) {
            (estimate, Some(heap)) if estimate < heap.least() && heap.has(item) => 0,
            (estimate, _) => estimate,
        }
    }

    /// Highest count first.
    pub fn leaders(&self) -> Vec<(&[u8], u32)> {
        self.heap.as_ref().map_or_else(|| self.keeper.leaders().collect(), |heap| heap.leaders())
    }

    pub fn read_fields(fields: &mut dyn Source) -> Result<TopKValue> {
        let (k, width, depth) = (fields.narrow()?, fields.narrow()?, fields.narrow()?);
        let decay = fields.double()?;
        let cells =
            fields.string_of((u64::from(width) * u64::from(depth)).checked_mul(CELL_BYTES))?;
        let mut keeper = HeavyKeeper::new(k, width, depth, decay)?;
        keeper.state_mut().0.copy_from_slice(cells);
        let (heap, random) = Heap::read(fields, k)?;
        *keeper.state_mut().1 = random;
        Ok(TopKValue { keeper, heap: Some(Box::new(heap)) })
    }

    /// The random state goes along, so that a replica of this module stays the same as its primary.
    pub fn write_fields(&self, heap: &Heap, fields: &mut dyn Sink) -> io::Result<()> {
        let ((k, width, depth, decay), (cells, random)) =
            (self.keeper.shape(), self.keeper.state());
        fields.numbers(&[k, width, depth].map(u64::from))?;
        fields.double(decay)?;
        fields.string(cells)?;
        heap.write(fields, random)
    }
}
