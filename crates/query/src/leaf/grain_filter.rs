//! A condition on parts of a timestamp, such as its hour, is computed once for each of its [`Grains`].

use std::sync::Arc;

use bitsift_bitmap::{Block, kernel};
use bitsift_store::{ColumnReader, Segment};
use bitsift_value::{Cell, Result};

use super::refine::refine;
use super::{CodeRange, Filter, Step};
use crate::expr::{DECODED_ROWS, Expr, Function, Grains, STRIP, Uses, evaluate_codes};
use crate::selection::Workspace;

/// Grains pay if there is at most one for so many rows, or if they are very few.
const ROWS_A_GRAIN: f64 = 8.0;
const ALWAYS_TRIED: f64 = 256.0;
/// With more ranges in a block, looking up each row's grain is quicker than comparing slices.
const MOST_COMPARED_RANGES: usize = 8;

pub(crate) struct GrainTest {
    pub column: usize,
    reader: Arc<ColumnReader>,
    grains: Grains,
    /// Whether each passes, and last whether NULL does.
    passing: Vec<bool>,
    /// The same as ranges of codes.
    by_ranges: Filter,
    /// The blocks that many of those reach into, as they do where the column is not sorted.
    scattered: u64,
}

/// The timestamp column that `condition` takes apart, unless a search finds its codes at once.
pub(super) fn tested_column(condition: &Expr) -> Option<usize> {
    let mut timestamp = None;
    if let Uses::Column(_) = condition.uses {
        condition.for_each_column(&mut |it, own| timestamp = own.is_timestamp().then_some(it));
    }
    timestamp.filter(
        |_| !matches!(condition.as_call(), Some((Function::Within(_), [it])) if it.is_rising()),
    )
}

impl GrainTest {
    /// `None` if `condition` is no such test, or if computing so many `rows` is less work.
    pub(super) fn filter(condition: &Expr, segment: &Segment, rows: f64) -> Result<Option<Filter>> {
        let Some(column) = tested_column(condition) else { return Ok(None) };
        let reader = segment.column(column)?;
        let grains = Grains::of(std::slice::from_ref(condition), column, &reader);
        if !grains.are_coarse() || grains.count as f64 > (rows / ROWS_A_GRAIN).max(ALWAYS_TRIED) {
            return Ok(None);
        }
        let (count, mut passing, mut ranges) = (grains.count as u64, Vec::new(), Vec::new());
        for first in (0..=count).step_by(STRIP) {
            let numbers = first..(count + 1).min(first + STRIP as u64);
            let codes = numbers.map(|it| (it < count).then(|| grains.first_code(it)));
            // It may fail for a grain that no row has.
            let Ok(truths) = evaluate_codes(condition, &reader, codes) else { return Ok(None) };
            passing.extend(truths.cells().map(|truth| truth == Cell::Key(1)));
        }
        for (number, _) in (0..count).zip(&passing).filter(|it| *it.1) {
            let (first, last) = (grains.first_code(number), grains.last_code(number));
            CodeRange { first, last }.append_to(&mut ranges);
        }
        let mut scattered = 0;
        for (block, zone) in reader.header.zones.iter().enumerate() {
            let later = ranges.partition_point(|it| it.last < zone.min) + MOST_COMPARED_RANGES;
            scattered |=
                u64::from(ranges.get(later).is_some_and(|it| it.first <= zone.max)) << block;
        }
        let mut by_ranges = Filter::codes(column, ranges, reader.clone(), segment)?;
        if passing[count as usize] {
            by_ranges = Filter::any(vec![by_ranges, Filter::null(column, segment)?]);
        }
        if scattered == 0 {
            return Ok(Some(by_ranges));
        }
        let Filter { in_range, maybe, surely, share, cost, .. } = by_ranges;
        let step = Step::Grains(
            GrainTest { column, reader, grains, passing, by_ranges, scattered }.into(),
        );
        Ok(Some(Filter { step, in_range, maybe, surely, share, cost, operands: Vec::new() }))
    }

    /// As [`refine`].
    #[inline(never)]
    pub(super) fn refine(
        &self,
        block: usize,
        rows: &mut Block,
        work: &mut Workspace,
    ) -> Result<bool> {
        if self.scattered >> block & 1 == 0 {
            return refine(&self.by_ranges, block, rows, work);
        }
        let Workspace { slicer, members, codes, .. } = work;
        rows.members(members);
        let all = Vec::from_iter(0..members.len().min(DECODED_ROWS) as u32);
        for members in members.chunks(DECODED_ROWS) {
            self.reader.gather(block, members, slicer, codes)?;
            let numbers = self.grains.numbers(codes, &all[..members.len()]);
            rows.keep_marked(members, &kernel::look_up(&self.passing, &numbers));
        }
        Ok(!rows.is_empty())
    }
}
