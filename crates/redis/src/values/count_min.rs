//! A Count-Min sketch of either layout.

use bitsift_sketch::CountMin;

use super::{footprint, redis_bloom};
use crate::reply::error;
use crate::{Layout, Result, pace};

/// Where RedisBloom's counts stop, and so what clients expect.
pub const MOST_COUNT: u64 = u32::MAX as u64;

pub enum CountMinValue {
    Own(CountMin),
    RedisBloom(redis_bloom::count_min::CountMin),
}

impl CountMinValue {
    pub fn new(width: u64, depth: u64, layout: Layout) -> Result<CountMinValue> {
        Ok(match layout {
            Layout::Bitsift => Self::Own(CountMin::with_size(width, depth)?),
            Layout::RedisBloom => {
                Self::RedisBloom(redis_bloom::count_min::CountMin::new(width, depth)?)
            }
        })
    }

    pub fn bytes_for(width: u64, depth: u64, layout: Layout) -> u64 {
        width.saturating_mul(depth).saturating_mul(if layout == Layout::Bitsift { 8 } else { 4 })
    }

    pub fn layout(&self) -> Layout {
        if let Self::Own(_) = self { Layout::Bitsift } else { Layout::RedisBloom }
    }

    /// Its width and depth.
    pub fn shape(&self) -> (u64, u64) {
        match self {
            Self::Own(it) => (it.width(), it.depth()),
            Self::RedisBloom(it) => (it.width, it.depth),
        }
    }

    pub fn total(&self) -> u64 {
        match self {
            Self::Own(it) => it.total(),
            Self::RedisBloom(it) => it.total,
        }
    }

    pub fn size(&self) -> u64 {
        Self::bytes_for(self.shape().0, self.shape().1, self.layout())
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Own(_) => footprint::of_buffer(self.size() as usize),
            Self::RedisBloom(_) => footprint::of_bytes(self.size() as usize),
        }
    }

    /// The most nanoseconds for one item.
    pub fn pace(&self) -> u64 {
        self.shape().1 * 3 * pace::of_access(self.size())
    }

    pub fn estimate(&self, item: &[u8]) -> u64 {
        match self {
            Self::Own(it) => it.estimate(item),
            Self::RedisBloom(it) => it.estimate(item),
        }
    }

    /// Returns the new estimate.
    pub fn add(&mut self, item: &[u8], count: u64) -> u64 {
        match self {
            Self::Own(it) => {
                let (hash, before) = (bitsift_sketch::hash(item), it.estimate(item));
                let count = count.min(MOST_COUNT.saturating_sub(before));
                it.add_hash(hash, count);
                before + count
            }
            Self::RedisBloom(it) => it.add(item, count),
        }
    }

    /// Of at least one, all of one shape. An empty sketch goes with either layout.
    pub fn weighted_sum(terms: &[(&CountMinValue, i64)]) -> Result<CountMinValue> {
        let (mut own, mut theirs) = (Vec::new(), Vec::new());
        terms.iter().for_each(|&(term, weight)| match term {
            Self::Own(it) => own.push((it, weight)),
            Self::RedisBloom(it) => theirs.push((it, weight)),
        });
        let has_counts =
            |layout| terms.iter().any(|(it, _)| it.layout() == layout && it.total() > 0);
        let sum = match (has_counts(Layout::Bitsift), has_counts(Layout::RedisBloom)) {
            (true, true) => Err(error(
                "CMS: a sketch in RedisBloom's layout cannot be merged with one in bitsift's",
            ))?,
            (false, _) if !theirs.is_empty() => {
                redis_bloom::count_min::CountMin::weighted_sum(&theirs)?.map(Self::RedisBloom)
            }
            _ => CountMin::weighted_sum(&own, MOST_COUNT)?.map(Self::Own),
        };
        sum.ok_or(error("CMS: MERGE overflow"))
    }
}
