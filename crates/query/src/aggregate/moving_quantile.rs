//! Quantiles of a window's frames, in logarithmic time for each row that comes or goes.

use std::ops::Range;

use bitsift_value::{Column, Result};

use super::quantile::quantile;
use crate::expr::STRIP;
use crate::plan::Aggregate;
use crate::runtime::{self, Runtime};

/// A set of ranks as a Fenwick tree: entry `i`, from 1, counts those in a run that ends with `i - 1`.
struct Ranks(Vec<u32>);

impl Ranks {
    fn change(&mut self, rank: usize, by: i32) {
        let mut at = rank + 1;
        while let Some(count) = self.0.get_mut(at) {
            *count = count.wrapping_add_signed(by);
            at += at & at.wrapping_neg();
        }
    }

    fn nth(&self, mut skipped: usize) -> usize {
        (0..=self.0.len().ilog2()).rev().fold(0, |at, bit| match self.0.get(at + (1 << bit)) {
            Some(&count) if count as usize <= skipped => {
                skipped -= count as usize;
                at + (1 << bit)
            }
            _ => at,
        })
    }
}

pub(crate) fn moving_quantiles(
    values: &Column,
    frames: &[Range<u32>],
    aggregate: &Aggregate,
    runtime: &Runtime,
) -> Result<Column> {
    let mut sorted: Vec<u32> =
        (0..values.len() as u32).filter(|&row| !values.is_null(row as usize)).collect();
    let key = |&row: &u32| (values.cell(row as usize), row);
    runtime::sort(&mut sorted, |a, b| key(a).cmp(&key(b)), runtime)?;
    let mut rank_of = vec![None; values.len()];
    (0u32..).zip(&sorted).for_each(|(rank, &row)| rank_of[row as usize] = Some(rank));

    let (mut ranks, mut count, mut last) = (Ranks(vec![0; sorted.len() + 1]), 0, 0..0);
    let mut results = Column::new(aggregate.data_type(), frames.len());
    for (at, frame) in frames.iter().enumerate() {
        if at.is_multiple_of(STRIP) {
            runtime.check()?;
        }
        let moves = [
            (last.end..frame.end, 1),
            (frame.start..last.start, 1),
            (last.start..frame.start, -1),
            (frame.end..last.end, -1),
        ];
        for (rows, by) in moves {
            for rank in rows.filter_map(|row| rank_of[row as usize]) {
                ranks.change(rank as usize, by);
                count = usize::wrapping_add_signed(count, by as isize);
            }
        }
        last = frame.clone();
        results.push(
            quantile(aggregate, count, |rank| values.cell(sorted[ranks.nth(rank)] as usize).into())
                .cell(),
        );
    }
    Ok(results)
}
