//! The state of one aggregate for every group. It holds values, never a segment's codes, so the
//! states of any two threads merge.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use bitsift_bitmap::Block;
use bitsift_bitmap::kernel::{as_run, look_up, resize_in_huge_pages};
use bitsift_sketch::{HyperLogLog, Merge};
use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{Cell, Column, DataType, Datum, Result};

use super::contenders::Contenders;
use super::distinct::{Distinct, Numbering};
use super::extreme::Extremes;
use super::funnel::Funnel;
use super::ordered::Ordered;
use super::quantile::Collected;
use super::scatter::{count_rows, for_each_key};
use super::slide::slide;
use super::sum::{self, ExactTotal, FloatTotal, Total, is_linear};
use super::tally::{self, Tally};
use super::variance::{CoSpread, Spread};
use crate::expr::{BlockRows, Cached, Expr, Source, rows_where};
use crate::plan::{Aggregate, Measure};
use crate::selection::{Selection, Workspace, keep_present};

/// A standard error of 0.81%, in at most 16 KiB a group.
const ESTIMATE_PRECISION: u32 = 14;

/// A stored column of one segment.
pub(crate) struct StoredColumn {
    pub column: usize,
    pub data_type: DataType,
    pub segment: usize,
    pub reader: Arc<ColumnReader>,
}

#[derive(Clone)]
pub(crate) enum Accumulator {
    Count(Vec<u64>),
    ExactSum(Vec<ExactTotal>),
    FloatSum(Vec<FloatTotal>),
    Extreme(Extremes),
    Distinct(Box<Distinct>),
    Collected(Collected),
    Spread(Vec<Spread>),
    CoSpread(Vec<CoSpread>),
    Ordered(Ordered, Contenders),
    Tally(Tally),
    Funnel(Funnel),
    /// With the number of values that were added.
    Estimate(Vec<HyperLogLog>, usize),
}

impl Accumulator {
    /// `numbering` is for `count(DISTINCT ...)`, where more is known of its values.
    pub fn new(aggregate: &Aggregate, numbering: Option<Numbering>) -> Accumulator {
        let argument = aggregate.argument_type();
        match (aggregate.measure, numbering) {
            (Measure::Count, numbering) if aggregate.distinct => Accumulator::Distinct(Box::new(
                Distinct::new(numbering.unwrap_or(Numbering::AS_MET)),
            )),
            _ if aggregate.is_weighted() => Accumulator::Tally(Tally::new(argument)),
            (Measure::Moments, _) if aggregate.second.is_none() => Accumulator::Spread(Vec::new()),
            (Measure::Covariance { .. } | Measure::Moments | Measure::Pooled { .. }, _) => {
                Accumulator::CoSpread(Vec::new())
            }
            (Measure::First | Measure::Last | Measure::List, _) => {
                Accumulator::Ordered(Ordered::new(aggregate), Contenders::default())
            }
            (Measure::Mode | Measure::Histogram, _) => Accumulator::Tally(Tally::new(argument)),
            (Measure::Funnel { window }, _) => Accumulator::Funnel(Funnel::new(window)),
            (Measure::Count, _) => Accumulator::Count(Vec::new()),
            (Measure::Estimate, _) => Accumulator::Estimate(Vec::new(), 0),
            (Measure::Min, _) => Accumulator::Extreme(Extremes::new(Ordering::Less, argument)),
            (Measure::Max, _) => Accumulator::Extreme(Extremes::new(Ordering::Greater, argument)),
            (Measure::Variance { .. }, _) => Accumulator::Spread(Vec::new()),
            (Measure::Sum | Measure::Avg, _) if !aggregate.distinct => match argument.is_float() {
                true => Accumulator::FloatSum(Vec::new()),
                false => Accumulator::ExactSum(Vec::new()),
            },
            _ => Accumulator::Collected(Collected::new(argument)),
        }
    }

    pub fn grow(&mut self, groups: usize) {
        match self {
            Accumulator::Count(counts) => resize_in_huge_pages(counts, groups, 0),
            Accumulator::ExactSum(totals) => {
                resize_in_huge_pages(totals, groups, ExactTotal::default())
            }
            Accumulator::FloatSum(totals) => {
                resize_in_huge_pages(totals, groups, FloatTotal::default())
            }
            Accumulator::Extreme(extremes) => extremes.grow(groups),
            Accumulator::Distinct(distinct) => distinct.grow(groups),
            Accumulator::Collected(collected) => collected.grow(groups),
            Accumulator::Spread(spreads) => spreads.resize(groups, Spread::default()),
            Accumulator::CoSpread(spreads) => spreads.resize(groups, CoSpread::default()),
            Accumulator::Ordered(ordered, contenders) => {
                ordered.grow(groups);
                contenders.grow(groups)
            }
            Accumulator::Tally(_) => {}
            Accumulator::Funnel(funnel) => funnel.grow(groups),
            Accumulator::Estimate(sketches, _) => sketches.resize_with(groups, || {
                HyperLogLog::new(ESTIMATE_PRECISION).expect("the precision is valid")
            }),
        }
    }

    /// Adds rows to a `count(*)`.
    #[inline]
    pub fn add_count(&mut self, group: u32, count: u64) {
        if let Accumulator::Count(counts) = self {
            counts[group as usize] += count;
        }
    }

    /// Adds to a count or a sum so many `values` of a stored column, whose codes sum to `codes`. Returns false
    /// if it cannot.
    #[inline]
    pub fn add_codes(&mut self, group: u32, coding: &Coding, values: u32, codes: u64) -> bool {
        let (group, codes) = (group as usize, codes.into());
        match self {
            Accumulator::Count(counts) => {
                counts[group] += u64::from(values);
                true
            }
            Accumulator::ExactSum(totals) => {
                totals[group].add_codes(coding, values, codes).is_some()
            }
            Accumulator::FloatSum(totals) => {
                totals[group].add_codes(coding, values, codes).is_some()
            }
            _ => false,
        }
    }

    /// Whether [`add_block`](Self::add_block) can ever take a stored column.
    pub fn takes_bitmaps(&self) -> bool {
        use Accumulator::{Count, ExactSum, Extreme, FloatSum};
        matches!(self, Count(_) | ExactSum(_) | FloatSum(_) | Extreme(_))
    }

    /// Adds all the selected rows of a stored column to one group by bit operations, or returns
    /// false. Without a column, it counts the rows.
    pub fn add_block(
        &mut self,
        group: usize,
        input: Option<&StoredColumn>,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<bool> {
        match (self, input) {
            (Accumulator::Count(counts), input) => {
                let count =
                    input.map_or(Ok(selection.count), |input| count_present(input, selection))?;
                counts[group] += u64::from(count);
                Ok(true)
            }
            (Accumulator::ExactSum(totals), Some(input)) => {
                add_slices(&mut totals[group], input, selection, work)
            }
            (Accumulator::FloatSum(totals), Some(input)) => {
                add_slices(&mut totals[group], input, selection, work)
            }
            (Accumulator::Extreme(extremes), Some(input)) => {
                extremes.offer_block(group, input, selection, work).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Adds each row of `strip` to its group. `input` is the argument, if that is a stored column.
    pub fn add_rows(
        &mut self,
        (aggregate, input): (&Aggregate, Option<&StoredColumn>),
        strip: &mut Cached<BlockRows>,
        groups: &[u32],
    ) -> Result<()> {
        let rows = strip.rows;
        match (self, input) {
            (Accumulator::Count(counts), Some(input)) => {
                let nulls = strip.source.codes(input.column)?.nulls_at(rows);
                count_rows(counts, groups, &nulls);
                Ok(())
            }
            (Accumulator::Extreme(extremes), Some(input)) if input.data_type.has_bytes() => {
                let mut decoder = input.reader.decoder();
                strip.source.codes(input.column)?.for_each_present(rows, groups, |group, code| {
                    extremes.offer_code(group, input.segment, code, &mut decoder)
                })
            }
            (Accumulator::Distinct(distinct), Some(input)) => {
                distinct.add_codes(input, strip.source.codes(input.column)?, rows, groups)
            }
            (Accumulator::Collected(collected), Some(input)) => {
                if !collected.add_codes(input, strip.source.codes(input.column)?, rows, groups) {
                    collected
                        .add(strip.values(&Expr::column(input.column, input.data_type))?, groups);
                }
                Ok(())
            }
            (accumulator, _) => accumulator.add_strip(aggregate, strip, groups),
        }
    }

    /// The same for any rows, of which only those count that pass the aggregate's `FILTER`.
    pub fn add_passing(
        &mut self,
        aggregate: &Aggregate,
        strip: &mut Cached<impl Source>,
        groups: &[u32],
    ) -> Result<()> {
        let Some(filter) = &aggregate.filter else {
            return self.add_strip(aggregate, strip, groups);
        };
        let (all, passing) = (strip.rows, rows_where(filter, strip.source, strip.rows)?);
        let groups: Vec<u32> = match as_run(all) {
            Some(run) => passing.iter().map(|&row| groups[row as usize - run.start]).collect(),
            None => {
                let (mut pending, all) = (passing.iter().peekable(), all.iter().zip(groups));
                all.filter_map(|(row, &group)| pending.next_if_eq(&row).map(|_| group)).collect()
            }
        };
        self.add_strip(aggregate, &mut Cached::new(strip.source, &passing), &groups)
    }

    fn add_strip(
        &mut self,
        aggregate: &Aggregate,
        strip: &mut Cached<impl Source>,
        groups: &[u32],
    ) -> Result<()> {
        match (self, &aggregate.argument, &aggregate.second) {
            (Accumulator::Count(counts), None, _) => count_rows(counts, groups, &[]),
            (Accumulator::CoSpread(spreads), Some(first), Some(second)) => {
                let first = strip.values(first)?.clone();
                CoSpread::add_each(spreads, [&first, strip.values(second)?], groups)
            }
            (Accumulator::CoSpread(spreads), Some(states), None) => {
                CoSpread::absorb_each(spreads, strip.values(states)?, groups)
            }
            (Accumulator::Tally(tally), Some(argument), Some(weights)) => {
                let weights = strip.values(weights)?.clone();
                tally.add_weighted((strip.values(argument)?.clone(), &weights), groups, |at| {
                    strip.position(strip.rows[at])
                })
            }
            (Accumulator::Funnel(funnel), Some(time), Some(steps)) => {
                funnel.add(&strip.values(time)?.clone(), strip.values(steps)?, groups)
            }
            (Accumulator::Ordered(ordered, contenders), Some(argument), _) => {
                let Some(places) = contenders.among(aggregate, strip, groups)? else {
                    return ordered.add(aggregate, &strip.values(argument)?.clone(), strip, groups);
                };
                let [rows, groups] = [strip.rows, groups].map(|all| look_up(all, &places));
                let mut strip = Cached::new(strip.source, &rows);
                ordered.add(aggregate, &strip.values(argument)?.clone(), &mut strip, &groups)?
            }
            (Accumulator::Tally(tally), Some(argument), _) => {
                tally.add(strip.values(argument)?.clone(), groups, |at| {
                    strip.position(strip.rows[at])
                })
            }
            (accumulator, Some(argument), _) => {
                accumulator.add_values(strip.values(argument)?, groups)
            }
            _ => unreachable!("only count(*) has no argument"),
        }
        Ok(())
    }

    /// With a row in each group: one with a group for each of `frames` of those rows. `None` if its
    /// states are too large to copy.
    pub fn slide(&self, frames: &[Range<u32>]) -> Option<Accumulator> {
        use Accumulator::*;
        Some(match self {
            Count(rows) => Count(slide(rows, frames, 0, |all, row| *all += row)),
            ExactSum(rows) => ExactSum(slide(rows, frames, ExactTotal::default(), Total::absorb)),
            FloatSum(rows) => FloatSum(slide(rows, frames, FloatTotal::default(), Total::absorb)),
            Spread(rows) => {
                Spread(slide(rows, frames, Default::default(), |all, row| all.absorb(*row)))
            }
            CoSpread(rows) => {
                CoSpread(slide(rows, frames, Default::default(), |all, row| all.absorb(*row)))
            }
            Extreme(rows) => Extreme(rows.slide(frames)),
            _ => return None,
        })
    }

    fn add_values(&mut self, values: &Column, groups: &[u32]) {
        match self {
            Accumulator::Count(counts) => count_rows(counts, groups, values.nulls()),
            Accumulator::ExactSum(totals) => sum::add_each(totals, values, groups),
            Accumulator::FloatSum(totals) => sum::add_each(totals, values, groups),
            Accumulator::Extreme(extremes) => extremes.offer_all(values, groups),
            Accumulator::Distinct(distinct) => distinct.add_values(values, groups),
            Accumulator::Collected(collected) => collected.add(values, groups),
            Accumulator::Spread(spreads) => Spread::add_each(spreads, values, groups),
            Accumulator::CoSpread(_)
            | Accumulator::Ordered(..)
            | Accumulator::Tally(_)
            | Accumulator::Funnel(_) => {
                unreachable!("these need more than values")
            }
            Accumulator::Estimate(sketches, added) => {
                *added += groups.len();
                for_each_key(sketches, values, groups, |sketch, it| sketch.insert_hash(it as u64))
            }
        }
    }

    /// Adds each group of `other`, for the same aggregate, to the one at its place in `groups`.
    pub fn absorb(&mut self, other: Accumulator, groups: &[u32]) {
        use Accumulator::*;
        let places = groups.iter().map(|&group| group as usize);
        match (self, other) {
            (Count(own), Count(other)) => places.zip(other).for_each(|(at, it)| own[at] += it),
            (ExactSum(own), ExactSum(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(&it))
            }
            (FloatSum(own), FloatSum(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(&it))
            }
            (Spread(own), Spread(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(it))
            }
            (Extreme(own), Extreme(other)) => {
                places.enumerate().for_each(|(from, at)| own.offer(at, other.value(from)));
            }
            (CoSpread(own), CoSpread(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(it))
            }
            (Ordered(own, _), Ordered(other, _)) => own.absorb(other, groups),
            (Tally(own), Tally(other)) => own.absorb(other, groups),
            (Funnel(own), Funnel(other)) => own.absorb(other, groups),
            (Distinct(own), Distinct(other)) => own.absorb(*other, groups),
            (Collected(own), Collected(other)) => own.absorb(other, groups),
            (Estimate(own, _), Estimate(other, _)) => places
                .zip(other)
                .for_each(|(at, it)| own[at].merge(&it).expect("the precisions are the same")),
            _ => unreachable!("threads run the same aggregates"),
        }
    }

    /// The results of these groups.
    pub fn values(&mut self, aggregate: &Aggregate, groups: &[u32]) -> Result<Column> {
        let (data_type, argument) = (aggregate.data_type(), aggregate.argument_type());
        let of_sample = matches!(
            aggregate.measure,
            Measure::Variance { of_sample: true }
                | Measure::Covariance { of_sample: true }
                | Measure::Pooled { of_sample: true }
        );
        let each = Results { data_type, groups };
        match self {
            Accumulator::Count(counts) => each.cell(|group| Ok(Cell::Key(counts[group].into()))),
            Accumulator::ExactSum(totals) => each.cell(|it| sum::finish(&totals[it], aggregate)),
            Accumulator::FloatSum(totals) => each.cell(|it| sum::finish(&totals[it], aggregate)),
            Accumulator::Extreme(extremes) => each.cell(|group| Ok(extremes.value(group))),
            Accumulator::Distinct(distinct) => {
                each.cell(|it| Ok(Cell::Key(distinct.count(it).into())))
            }
            Accumulator::Collected(collected) => {
                each.datum(|group| collected.value(group, aggregate))
            }
            Accumulator::Spread(spreads) if aggregate.measure == Measure::Moments => {
                each.datum(|it| Ok(Datum::Text(spreads[it].to_bytes())))
            }
            Accumulator::CoSpread(spreads) if aggregate.measure == Measure::Moments => {
                each.datum(|it| Ok(Datum::Text(spreads[it].to_bytes())))
            }
            Accumulator::Spread(spreads) => each.cell(|it| Ok(spreads[it].variance(of_sample))),
            Accumulator::CoSpread(spreads) => each.cell(|it| Ok(spreads[it].covariance(of_sample))),
            Accumulator::Ordered(ordered, _) => each.datum(|group| Ok(ordered.value(group))),
            Accumulator::Tally(all) => {
                Ok(all.results(groups, data_type, |values| match aggregate.measure {
                    Measure::Mode => tally::mode(values, !aggregate.order.is_empty()),
                    Measure::Histogram => tally::histogram(values, argument),
                    _ => tally::quantile(values, aggregate),
                }))
            }
            Accumulator::Funnel(funnel) => {
                Ok(Column::from_keys(data_type, funnel.levels(groups), Vec::new()))
            }
            Accumulator::Estimate(sketches, _) => {
                each.cell(|group| Ok(Cell::Key(sketches[group].estimate().round() as i128)))
            }
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Accumulator::Count(counts) => size_of_val(&counts[..]),
            Accumulator::ExactSum(totals) => size_of_val(&totals[..]),
            Accumulator::FloatSum(totals) => size_of_val(&totals[..]),
            Accumulator::Spread(spreads) => size_of_val(&spreads[..]),
            Accumulator::CoSpread(spreads) => size_of_val(&spreads[..]),
            Accumulator::Ordered(ordered, contenders) => ordered.memory() + contenders.memory(),
            Accumulator::Tally(tally) => tally.memory(),
            Accumulator::Funnel(funnel) => funnel.memory(),
            Accumulator::Extreme(extremes) => extremes.memory(),
            Accumulator::Distinct(distinct) => distinct.memory(),
            Accumulator::Collected(collected) => collected.memory(),
            Accumulator::Estimate(sketches, added) => {
                size_of_val(&sketches[..]) + (8 * added).min(sketches.len() << ESTIMATE_PRECISION)
            }
        }
    }
}

/// Makes a column with a result for each of some groups.
struct Results<'a> {
    data_type: DataType,
    groups: &'a [u32],
}

impl Results<'_> {
    #[inline]
    fn cell<'c>(self, mut result: impl FnMut(usize) -> Result<Cell<'c>>) -> Result<Column> {
        let mut column = Column::new(self.data_type, self.groups.len());
        self.groups
            .iter()
            .try_for_each(|&group| result(group as usize).map(|it| column.push(it)))?;
        Ok(column)
    }

    fn datum(self, mut result: impl FnMut(usize) -> Result<Datum>) -> Result<Column> {
        let mut column = Column::new(self.data_type, self.groups.len());
        self.groups
            .iter()
            .try_for_each(|&it| result(it as usize).map(|it| column.push(it.cell())))?;
        Ok(column)
    }
}

fn count_present(input: &StoredColumn, selection: &Selection) -> Result<u32> {
    if selection.is_whole() {
        return Ok(input.reader.zone(selection.block).present);
    }
    let present = input.reader.present(selection.block)?;
    Ok(present.map_or(selection.count, |present| present.count_in(selection.rows())))
}

/// Adds the selected rows by the sum of their codes, or returns false.
fn add_slices(
    total: &mut impl Total,
    input: &StoredColumn,
    selection: &Selection,
    work: &mut Workspace,
) -> Result<bool> {
    if !is_linear(&input.reader, input.data_type) {
        return Ok(false);
    }
    let (count, codes) = sum_codes(&input.reader, selection, work)?;
    Ok(total.add_codes(&input.reader.header.coding, count, codes).is_some())
}

/// How many of the selected rows are not NULL, and the sum of their codes.
pub(crate) fn sum_codes(
    reader: &ColumnReader,
    selection: &Selection,
    work: &mut Workspace,
) -> Result<(u32, u128)> {
    let block = selection.block;
    let sum = |rows: &Block, count: u32, work: &mut Workspace| -> Result<(u32, u128)> {
        let Workspace { slicer, members, codes, .. } = work;
        if count > reader.rows_as_quick_as(reader.bits_read(block)) {
            return Ok((count, reader.sum(block, rows)?));
        }
        rows.members(members);
        reader.gather_codes(block, members, slicer, &mut codes.codes)?;
        Ok((count, codes.codes.iter().map(|&code| u128::from(code)).sum()))
    };
    Ok(if selection.is_whole() {
        (reader.zone(block).present, reader.zone(block).total)
    } else if reader.has_nulls(block) {
        work.with_block(|rows, work| -> Result<_> {
            *rows = *selection.rows();
            let any = keep_present(reader, block, rows, work)?;
            if any { sum(rows, rows.count(), work) } else { Ok((0, 0)) }
        })?
    } else {
        sum(selection.rows(), selection.count, work)?
    })
}
