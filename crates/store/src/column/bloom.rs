//! A Bloom filter of each block's codes, for columns whose minimum and maximum rule nothing out.
//!
//! The filters are interleaved bucket by bucket, so testing a code against every block of a
//! segment is one sequential read.

use bitsift_sketch::filter::{BUCKET_BYTES, BlockedBloom, Insert, bucket_contains, bucket_of};
use bitsift_value::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Zone;
use super::encode::CodedRows;
use crate::{Blob, Region, Span};

/// About 10 bits a value. A false positive costs only the scan of one block.
const FALSE_POSITIVES: f64 = 0.015;
/// With fewer codes a block holds nearly all of them.
const FEWEST_CODES: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Blooms {
    buckets: u32,
    span: Span,
}

fn hash(code: u64) -> u64 {
    bitsift_sketch::hash(&code.to_le_bytes())
}

impl Blooms {
    /// Writes the filters, unless they would seldom skip a block that `zones` do not.
    pub(super) fn write(rows: &CodedRows, zones: &[Zone], blob: &mut Blob) -> Option<Blooms> {
        let spread: u128 = zones.iter().map(|zone| u128::from(zone.max - zone.min)).sum();
        let is_clustered = spread <= u128::from(rows.max_code) * 3 / 2;
        if rows.max_code < FEWEST_CODES || is_clustered {
            return None;
        }
        let hashes = |block: usize| {
            let mut hashes = Vec::with_capacity(zones[block].present as usize);
            rows.for_each_present(block, |_, code| hashes.push(hash(code)));
            hashes
        };
        let blocks = || (0..zones.len()).into_par_iter();

        let capacity = blocks().map(|block| estimate_distinct(&hashes(block))).max()?;
        if capacity > rows.max_code / 2 {
            return None;
        }
        let empty = BlockedBloom::new(capacity, FALSE_POSITIVES).ok()?;
        let filled = blocks().map(|block| {
            let mut filter = empty.clone();
            filter.insert_hashes(&hashes(block)).ok().map(|()| filter)
        });
        let filters: Vec<BlockedBloom> = filled.collect::<Option<_>>()?;
        blob.align();
        let (start, buckets) = (blob.end(), empty.buckets().len());
        for bucket in 0..buckets {
            for filter in &filters {
                blob.append(&filter.buckets()[bucket]);
            }
        }
        Some(Blooms { buckets: buckets as u32, span: blob.since(start) })
    }

    /// The set of blocks, of the segment's `blocks`, that may hold `code`.
    pub fn blocks_with(&self, region: &Region, blocks: usize, code: u64) -> Result<u64> {
        let (hash, stride) = (hash(code), (blocks * BUCKET_BYTES) as u64);
        let bucket = bucket_of(hash, self.buckets as usize) as u64;
        let buckets = region.read(self.span, bucket * stride, stride)?.as_chunks().0;
        let found = buckets.iter().map(|bucket| u64::from(bucket_contains(bucket, hash)));
        Ok(found.rev().fold(0, |set, found| set << 1 | found))
    }

    pub fn bytes(&self) -> u64 {
        self.span.length
    }
}

/// Linear counting: the share of slots that no hash hits tells how many distinct ones there are.
fn estimate_distinct(hashes: &[u64]) -> u64 {
    let mut hit = bitsift_bitmap::Block::boxed();
    hashes.iter().for_each(|&hash| hit.insert(hash as u16));
    let slots = bitsift_bitmap::BLOCK_BITS as f64;
    ((-slots * (1.0 - f64::from(hit.count()) / slots).ln()) as u64).min(hashes.len() as u64)
}
