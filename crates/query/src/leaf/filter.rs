use std::sync::Arc;

use bitsift_store::{ColumnReader, Segment};
use bitsift_value::Result;

use super::code_test::BITMAP_COST;
use super::operands::{self, Operand};
use super::shared_filters::SharedRows;
use super::{CodeRange, CodeTest, GrainTest, KeyTest, Predicate, computed};
use crate::expr::{Expr, Function, Ranges, Uses};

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
    /// The same as a formula of stored bitmaps, if it is a short one.
    pub operands: Vec<Operand>,
}

pub(crate) enum Step {
    /// `maybe` and `surely` say it all.
    Settled,
    All(Vec<Filter>),
    Any(Vec<Filter>),
    /// A filter that other scans have too, and then the `rest`.
    Shared {
        rows: Arc<SharedRows>,
        rest: Box<Filter>,
        /// If the rest leaves so few rows that it runs first after all, and none is kept.
        is_rest_first: bool,
    },
    Null {
        column: usize,
        reader: Arc<ColumnReader>,
    },
    Codes(Box<CodeTest>),
    Tags(TagTest),
    Keys(KeyTest),
    Grains(Box<GrainTest>),
    /// Computed for each row that is left.
    Rows {
        condition: Expr,
        segment: Arc<Segment>,
    },
}

/// The lists that are in all, or else any, of some tags' bitmaps; if `negated`, the other lists.
pub(crate) struct TagTest {
    pub column: usize,
    pub reader: Arc<ColumnReader>,
    /// `None` for a tag that the segment lacks.
    pub bitmaps: Vec<Option<usize>>,
    pub all: bool,
    pub negated: bool,
}

impl Filter {
    pub fn new(predicate: &Predicate, segment: &Arc<Segment>) -> Result<Filter> {
        Filter::lower(predicate, segment, segment.rows().into())
    }

    /// Those of the `shared` rows that meet `rest`.
    pub(super) fn after(
        shared: &Arc<SharedRows>,
        rest: &Predicate,
        segment: &Arc<Segment>,
    ) -> Result<Filter> {
        let first = &shared.filter;
        let left = if first.maybe == 0 { 0.0 } else { first.share * f64::from(segment.rows()) };
        let rest = Filter::lower(rest, segment, left)?;
        let is_rest_first = rest.cost.is_finite() && rest.share * (shared.scans as f64) < 1.0;
        Ok(Filter {
            in_range: first.in_range & rest.in_range,
            maybe: first.maybe & rest.maybe,
            surely: first.surely & rest.surely,
            share: first.share * rest.share,
            cost: first.cost.min(BITMAP_COST) + rest.cost,
            operands: Vec::new(),
            step: Step::Shared { rows: shared.clone(), rest: rest.into(), is_rest_first },
        })
    }

    /// It will be asked about so many `rows`, roughly.
    fn lower(predicate: &Predicate, segment: &Arc<Segment>, mut rows: f64) -> Result<Filter> {
        match predicate {
            Predicate::Constant(truth) => {
                Ok(Filter::settled(if *truth { segment.all_blocks() } else { 0 }))
            }
            Predicate::All(parts) => {
                let is_plain = |part: &&Predicate| {
                    matches!(part, Predicate::In { .. } | Predicate::Null { .. })
                };
                let mut filters = Vec::new();
                for part in
                    parts.iter().filter(is_plain).chain(parts.iter().filter(|it| !is_plain(it)))
                {
                    let filter = Filter::lower(part, segment, rows)?;
                    rows *= if filter.maybe == 0 { 0.0 } else { filter.share };
                    filters.push(filter);
                }
                Ok(Filter::all(filters, segment))
            }
            Predicate::Any(parts) => {
                let filters = parts.iter().map(|part| Filter::lower(part, segment, rows));
                Ok(Filter::any(filters.collect::<Result<_>>()?))
            }
            &Predicate::Null { column } => Filter::null(column, segment),
            &Predicate::In { column, ref values } => {
                let reader = segment.column(column)?;
                Filter::codes(column, code_ranges(&reader, values)?, reader, segment)
            }
            Predicate::Computed(it) if let Some(filter) = GrainTest::filter(it, segment, rows)? => {
                Ok(filter)
            }
            Predicate::Computed(condition) => Filter::computed(condition, segment, rows),
        }
    }

    fn computed(condition: &Expr, segment: &Arc<Segment>, rows: f64) -> Result<Filter> {
        let unknown = |step, cost| Filter {
            step,
            surely: 0,
            share: 0.5,
            cost,
            ..Filter::settled(segment.all_blocks())
        };
        if let Uses::Column(column) = condition.uses {
            let reader = segment.column(column)?;
            if let Some(test) = TagTest::new(condition, column, &reader)? {
                let cost = BITMAP_COST * test.bitmaps.len() as f64;
                return Ok(unknown(Step::Tags(test), cost));
            } else if let Some(filter) = KeyTest::filter(condition, column, &reader, segment)? {
                return Ok(filter);
            } else if let Some((ranges, takes_null)) =
                computed::passing_codes(condition, &reader, rows)?
            {
                let values = Filter::codes(column, ranges, reader, segment)?;
                return Ok(if takes_null {
                    Filter::any(vec![values, Filter::null(column, segment)?])
                } else {
                    values
                });
            }
        }
        // These come last and in the order written, so what other parts reject cannot fail them.
        Ok(unknown(
            Step::Rows { condition: condition.clone(), segment: segment.clone() },
            f64::INFINITY,
        ))
    }

    /// The test of one column that is all there is to it in this segment.
    pub(super) fn sole_test(&self, segment: &Segment) -> Option<&CodeTest> {
        match &self.step {
            Step::Codes(test) => Some(test),
            Step::All(parts) => {
                let mut open = parts.iter().filter(|part| part.surely != segment.all_blocks());
                open.next().filter(|_| open.next().is_none())?.sole_test(segment)
            }
            Step::Shared { rows, rest, .. } if rest.surely == segment.all_blocks() => {
                rows.filter.sole_test(segment)
            }
            Step::Shared { rows, rest, .. } if rows.filter.surely == segment.all_blocks() => {
                rest.sole_test(segment)
            }
            _ => None,
        }
    }

    /// Whether the rows that pass can be counted without a bit operation.
    pub fn has_stored_count(&self, segment: &Segment) -> bool {
        let is_counted =
            |test: &CodeTest| test.stored_rows.is_some() && segment.entry.deleted.is_none();
        self.maybe == 0
            || self.surely == segment.all_blocks()
            || self.sole_test(segment).is_some_and(is_counted)
    }

    /// How many rows of the segment pass, if counts tell.
    pub fn known_count(&self, segment: &Segment) -> Result<Option<u64>> {
        match self.sole_test(segment) {
            _ if self.surely == segment.all_blocks() => Ok(Some(segment.entry.live_rows().into())),
            Some(test) if segment.entry.deleted.is_some() => {
                let ranges = test.ranges.iter().map(|range| range.first..=range.last);
                let deleted = test.reader.deleted_rows_with(ranges, |it| segment.deleted_in(it))?;
                Ok(test.stored_rows.zip(deleted).map(|(all, deleted)| all.saturating_sub(deleted)))
            }
            test => Ok(test.and_then(|test| test.stored_rows)),
        }
    }

    /// Adds the columns that it tests, unless they are there.
    pub fn list_columns(&self, columns: &mut Vec<usize>) {
        let column = match &self.step {
            Step::Settled => return,
            Step::All(parts) | Step::Any(parts) => {
                return parts.iter().for_each(|it| it.list_columns(columns));
            }
            Step::Shared { rows, rest, .. } => {
                return [&rows.filter, rest].iter().for_each(|it| it.list_columns(columns));
            }
            Step::Rows { condition, .. } => return condition.list_columns(columns),
            Step::Codes(test) => test.column,
            Step::Grains(test) => test.column,
            Step::Null { column, .. }
            | Step::Tags(TagTest { column, .. })
            | Step::Keys(KeyTest { column, .. }) => *column,
        };
        columns.extend((!columns.contains(&column)).then_some(column));
    }

    /// Its cost in passes over a block's bits.
    pub fn passes(&self) -> f64 {
        1.0 + self.cost / BITMAP_COST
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
            operands: Vec::new(),
        }
    }

    /// Runs first what rejects the most rows for its cost.
    pub(super) fn all(mut parts: Vec<Filter>, segment: &Segment) -> Filter {
        // Later parts gain little until few rows are left, so each halving of the rows counts alike.
        let rank = |part: &Filter| part.cost / -part.share.clamp(1e-9, 1.0 - 1e-9).ln();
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
    pub(super) fn any(mut parts: Vec<Filter>) -> Filter {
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
        let step = Step::Any(parts);
        Filter { operands: operands::of(&step), step, ..any }
    }

    pub fn null(column: usize, segment: &Segment) -> Result<Filter> {
        let reader = segment.column(column)?;
        let maybe = blocks_where(segment, |block| reader.has_nulls(block));
        let surely = blocks_where(segment, |block| reader.zone(block).present == 0);
        let share = reader.nulls() as f64 / f64::from(segment.rows());
        let step = Step::Null { column, reader };
        Ok(Filter {
            operands: operands::of(&step),
            step,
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
            let reaching = match &ranges[..] {
                [only] => Some(only).filter(|it| it.last >= zone.min),
                _ => ranges.get(ranges.partition_point(|range| range.last < zone.min)),
            };
            if let Some(range) = reaching.filter(|range| range.first <= zone.max) {
                in_range |= 1 << block;
                let covers = range.first <= zone.min && zone.max <= range.last;
                surely |= u64::from(covers && !reader.has_nulls(block)) << block;
            }
        }
        let maybe = in_range & blooms_pass(&reader, &ranges, in_range)?;
        let (test, share, cost) = CodeTest::new(column, reader, ranges, segment)?;
        let step = Step::Codes(Box::new(test));
        Ok(Filter { operands: operands::of(&step), step, in_range, maybe, surely, share, cost })
    }
}

impl TagTest {
    fn new(condition: &Expr, column: usize, reader: &Arc<ColumnReader>) -> Result<Option<TagTest>> {
        let (negated, call) = match condition.as_call() {
            Some((Function::Not, [inner])) => (true, inner.as_call()),
            call => (false, call),
        };
        match (call, reader.tags()) {
            (Some((&Function::HasTags { all, ref tags }, [list])), Some(stored))
                if list.as_column().is_some() =>
            {
                let bitmaps = tags.iter().map(|tag| stored.find(tag)).collect::<Result<_>>()?;
                Ok(Some(TagTest { column, reader: reader.clone(), bitmaps, all, negated }))
            }
            _ => Ok(None),
        }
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

pub(super) fn code_ranges(reader: &ColumnReader, values: &Ranges) -> Result<Vec<CodeRange>> {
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
