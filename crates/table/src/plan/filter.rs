use std::sync::Arc;

use regex::bytes::Regex;

use super::code_test::BITMAP_COST;
use super::{CodeRange, CodeTest, Predicate, Ranges};
use crate::Result;
use crate::column::ColumnReader;
use crate::store::Segment;

/// A predicate as one segment runs it. Sets of blocks have a bit for each.
pub(crate) struct Filter {
    pub step: Step,
    /// The blocks that their minimums and maximums do not rule out.
    pub in_range: u64,
    /// Those of them that Bloom filters do not rule out either.
    pub maybe: u64,
    /// The blocks in which every row passes.
    pub surely: u64,
    /// The estimated share of rows that pass.
    pub share: f64,
    /// The estimated work for a block, in bytes read.
    pub cost: f64,
}

pub(crate) enum Step {
    /// `maybe` and `surely` say it all.
    Settled,
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Null {
        column: usize,
        reader: Arc<ColumnReader>,
    },
    Codes(Box<CodeTest>),
}

impl Filter {
    pub fn new(predicate: &Predicate, segment: &Segment) -> Result<Filter> {
        let lower = |parts: &[Predicate]| {
            parts.iter().map(|part| Filter::new(part, segment)).collect::<Result<_>>()
        };
        match predicate {
            Predicate::Constant(truth) => {
                Ok(Filter::settled(if *truth { segment.all_blocks() } else { 0 }))
            }
            Predicate::All(parts) => Ok(Filter::all(lower(parts)?, segment)),
            Predicate::Any(parts) => Ok(Filter::any(lower(parts)?)),
            &Predicate::Null { column } => Filter::null(column, segment),
            &Predicate::In { column, ref values } => {
                let reader = segment.column(column)?;
                Filter::codes(column, code_ranges(&reader, values)?, reader, segment)
            }
            &Predicate::Like { column, ref candidates, ref test, negated } => {
                let reader = segment.column(column)?;
                let mut passing = passing_codes(&reader, candidates, test)?;
                if negated {
                    passing = CodeRange::gaps(&passing, 0, reader.header.max_code).collect();
                }
                Filter::codes(column, passing, reader, segment)
            }
        }
    }

    fn settled(blocks: u64) -> Filter {
        let share = f64::from(u8::from(blocks != 0));
        Filter {
            step: Step::Settled,
            in_range: blocks,
            maybe: blocks,
            surely: blocks,
            share,
            cost: 0.0,
        }
    }

    /// Runs first what rejects the most rows for its cost.
    fn all(mut parts: Vec<Filter>, segment: &Segment) -> Filter {
        let rank = |part: &Filter| part.cost / (1.0 - part.share).max(f64::EPSILON);
        parts.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let mut all = Filter::settled(segment.all_blocks());
        for part in &parts {
            all.in_range &= part.in_range;
            all.maybe &= part.maybe;
            all.surely &= part.surely;
            (all.share, all.cost) = (all.share * part.share, all.cost + part.cost);
        }
        Filter { step: Step::All(parts), ..all }
    }

    /// Runs first what accepts the most rows for its cost.
    fn any(mut parts: Vec<Filter>) -> Filter {
        let rank = |part: &Filter| part.cost / part.share.max(f64::EPSILON);
        parts.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let mut any = Filter::settled(0);
        for part in &parts {
            any.in_range |= part.in_range;
            any.maybe |= part.maybe;
            any.surely |= part.surely;
            (any.share, any.cost) =
                (any.share + (1.0 - any.share) * part.share, any.cost + part.cost);
        }
        Filter { step: Step::Any(parts), ..any }
    }

    pub fn null(column: usize, segment: &Segment) -> Result<Filter> {
        let reader = segment.column(column)?;
        let maybe = blocks_where(segment, |block| reader.has_nulls(block));
        let surely = blocks_where(segment, |block| reader.zone(block).present == 0);
        let share = reader.nulls() as f64 / f64::from(segment.rows());
        Ok(Filter {
            step: Step::Null { column, reader },
            in_range: maybe,
            maybe,
            surely,
            share,
            cost: BITMAP_COST,
        })
    }

    /// The rows whose codes are in `ranges`, which ascend and do not touch.
    pub fn codes(
        column: usize,
        ranges: Vec<CodeRange>,
        reader: Arc<ColumnReader>,
        segment: &Segment,
    ) -> Result<Filter> {
        let (mut in_range, mut surely) = (0, 0);
        for (block, zone) in
            reader.header.zones.iter().enumerate().filter(|(_, zone)| zone.present > 0)
        {
            let reaching = ranges.get(ranges.partition_point(|range| range.last < zone.min));
            if let Some(range) = reaching.filter(|range| range.first <= zone.max) {
                in_range |= 1 << block;
                let covers = range.first <= zone.min && zone.max <= range.last;
                surely |= u64::from(covers && !reader.has_nulls(block)) << block;
            }
        }
        let maybe = in_range & blooms_pass(&reader, &ranges, in_range)?;
        let (test, share, cost) = CodeTest::new(column, reader, ranges, segment);
        Ok(Filter { step: Step::Codes(Box::new(test)), in_range, maybe, surely, share, cost })
    }
}

fn blocks_where(segment: &Segment, holds: impl Fn(usize) -> bool) -> u64 {
    (0..segment.blocks()).fold(0, |set, block| set | u64::from(holds(block)) << block)
}

/// The blocks whose Bloom filters let them hold one of a few codes.
fn blooms_pass(reader: &ColumnReader, ranges: &[CodeRange], in_range: u64) -> Result<u64> {
    if in_range == 0 || reader.header.blooms.is_none() || !CodeRange::are_few(ranges) {
        return Ok(in_range);
    }
    CodeRange::codes(ranges).try_fold(0, |passed, code| Ok(passed | reader.blocks_with(code)?))
}

fn code_ranges(reader: &ColumnReader, values: &Ranges) -> Result<Vec<CodeRange>> {
    let (mut decoder, mut ranges) = (reader.decoder(), Vec::new());
    for (start, end) in values.iter() {
        let start = decoder.rank(start)?;
        let end = end.map_or(Ok(reader.code_count()), |end| decoder.rank(end))?;
        if start < end {
            CodeRange { first: start as u64, last: (end - 1) as u64 }.append_to(&mut ranges);
        }
    }
    Ok(ranges)
}

/// Tests each distinct text once.
fn passing_codes(
    reader: &ColumnReader,
    candidates: &Ranges,
    test: &Regex,
) -> Result<Vec<CodeRange>> {
    // A clone has its own scratch space, which threads would otherwise contend for.
    let (mut decoder, mut passing, test) = (reader.decoder(), Vec::new(), test.clone());
    for code in CodeRange::codes(&code_ranges(reader, candidates)?) {
        if test.is_match(decoder.text(code)?) {
            CodeRange::single(code).append_to(&mut passing);
        }
    }
    Ok(passing)
}
