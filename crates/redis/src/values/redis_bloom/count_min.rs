//! RedisBloom's Count-Min sketch: counters of half the size of bitsift's, and a hash for each row.

use std::io;

use bitsift_sketch::murmur32;

use super::blank;
use super::fields::{Sink, Source};
use crate::Result;
use crate::reply::{BAD_DATA, error};

pub struct CountMin {
    pub width: u64,
    pub depth: u64,
    pub total: u64,
    /// Row by row, and little-endian. They saturate.
    counters: Vec<[u8; 4]>,
}

impl CountMin {
    pub fn new(width: u64, depth: u64) -> Result<CountMin> {
        Ok(CountMin { width, depth, total: 0, counters: blank(width.checked_mul(depth))? })
    }

    fn cells<'a>(&self, item: &'a [u8]) -> impl Iterator<Item = usize> + use<'a> {
        let width = self.width;
        (0..self.depth)
            .map(move |row| (row * width + u64::from(murmur32(item, row as u32)) % width) as usize)
    }

    pub fn estimate(&self, item: &[u8]) -> u64 {
        let counts = self.cells(item).map(|cell| u32::from_le_bytes(self.counters[cell]));
        counts.min().unwrap_or(0).into()
    }

    /// Returns the new estimate.
    pub fn add(&mut self, item: &[u8], count: u64) -> u64 {
        self.total = self.total.saturating_add(count);
        let (cells, count) = (self.cells(item), count.try_into().unwrap_or(u32::MAX));
        let raise = |cell: usize| {
            let raised = u32::from_le_bytes(self.counters[cell]).saturating_add(count);
            self.counters[cell] = raised.to_le_bytes();
            raised
        };
        cells.map(raise).min().unwrap_or(0).into()
    }

    /// Of at least one, all of one size; `None` if a counter leaves its range.
    pub fn weighted_sum(terms: &[(&CountMin, i64)]) -> Result<Option<CountMin>> {
        fn sum_of<T: TryFrom<i128>>(mut terms: impl Iterator<Item = (u64, i64)>) -> Option<T> {
            let add = |sum: i128, (count, weight)| {
                sum.checked_add(i128::from(count) * i128::from(weight))
            };
            terms.try_fold(0, add)?.try_into().ok()
        }
        let mut sum = CountMin::new(terms[0].0.width, terms[0].0.depth)?;
        for (at, counter) in sum.counters.iter_mut().enumerate() {
            let count = |it: &CountMin| u64::from(u32::from_le_bytes(it.counters[at]));
            match sum_of::<u32>(terms.iter().map(|&(it, weight)| (count(it), weight))) {
                Some(count) => *counter = count.to_le_bytes(),
                None => return Ok(None),
            }
        }
        let total = sum_of(terms.iter().map(|&(it, weight)| (it.total, weight)));
        Ok(total.map(|total| CountMin { total, ..sum }))
    }

    /// Encoding 1 has counters of other sizes too, which become 32 bits.
    pub fn read(fields: &mut dyn Source, encoding: u64) -> Result<CountMin> {
        let (width, depth, total) = (fields.number()?, fields.number()?, fields.number()?);
        let size = if encoding == 0 { 4 } else { fields.number()? };
        if width == 0 || depth == 0 || ![1, 2, 4, 8].contains(&size) {
            return Err(BAD_DATA);
        }
        let stored =
            fields.string_of(width.checked_mul(depth).and_then(|it| it.checked_mul(size)))?;
        let mut sketch = CountMin { total, ..CountMin::new(width, depth)? };
        for (counter, stored) in sketch.counters.iter_mut().zip(stored.chunks(size as usize)) {
            let count = stored.iter().rev().fold(0, |count, &byte| count << 8 | u64::from(byte));
            *counter = u32::try_from(count)
                .or(Err(error("ERR a Count-Min sketch with counts from 2^32 up cannot be loaded")))?
                .to_le_bytes();
        }
        Ok(sketch)
    }

    pub fn write(&self, fields: &mut dyn Sink) -> io::Result<()> {
        fields.numbers(&[self.width, self.depth, self.total])?;
        fields.string(self.counters.as_flattened())
    }
}
