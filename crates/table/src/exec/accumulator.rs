//! The state of one aggregate for every group. It holds values, never a segment's codes, so the
//! states of any two threads merge.

use std::cmp::Ordering;
use std::sync::Arc;

use super::distinct::{Distinct, Numbering};
use super::extreme::Extremes;
use super::selection::{Selection, Workspace};
use super::sum::{ExactTotal, FloatTotal, Total, is_linear};
use crate::Result;
use crate::column::{Codes, ColumnReader};
use crate::data::{Cell, DataType};
use crate::plan::{Aggregate, Function, Source};

/// With fewer rows than this, decoding them beats counting the bits of every slice.
const FEWEST_ROWS_FOR_SLICES: u32 = 64;

/// A column of one segment.
pub(super) struct Input {
    pub source: Source,
    pub segment: usize,
    pub reader: Arc<ColumnReader>,
}

pub(super) enum Accumulator {
    Count(Vec<u64>),
    ExactSum(Vec<ExactTotal>),
    FloatSum(Vec<FloatTotal>),
    Extreme(Extremes),
    Distinct(Box<Distinct>),
}

impl Accumulator {
    /// `numbering` is for `count(DISTINCT ...)`, and must be given only for that.
    pub fn new(aggregate: Aggregate, numbering: Option<Numbering>) -> Accumulator {
        let is_float = aggregate.argument.is_some_and(|argument| argument.data_type.is_float());
        match (aggregate.function, numbering) {
            (_, Some(numbering)) => Accumulator::Distinct(Box::new(Distinct::new(numbering))),
            (Function::Count | Function::CountDistinct, _) => Accumulator::Count(Vec::new()),
            (Function::Sum | Function::Avg, _) if is_float => Accumulator::FloatSum(Vec::new()),
            (Function::Sum | Function::Avg, _) => Accumulator::ExactSum(Vec::new()),
            (Function::Min, _) => Accumulator::Extreme(Extremes::new(Ordering::Less)),
            (Function::Max, _) => Accumulator::Extreme(Extremes::new(Ordering::Greater)),
        }
    }

    pub fn grow(&mut self, groups: usize) {
        match self {
            Accumulator::Count(counts) => counts.resize(groups, 0),
            Accumulator::ExactSum(totals) => totals.resize(groups, ExactTotal::default()),
            Accumulator::FloatSum(totals) => totals.resize(groups, FloatTotal::default()),
            Accumulator::Extreme(extremes) => extremes.grow(groups),
            Accumulator::Distinct(distinct) => distinct.grow(groups),
        }
    }

    /// Adds all the selected rows to one group, by bit operations where that can be done.
    pub fn add_block(
        &mut self,
        group: usize,
        input: Option<&Input>,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let added = match (&mut *self, input) {
            (Accumulator::Count(counts), input) => {
                counts[group] += u64::from(
                    input.map_or(Ok(selection.count), |input| count_present(input, selection))?,
                );
                true
            }
            (Accumulator::ExactSum(totals), Some(input)) => {
                add_slices(&mut totals[group], input, selection, work)?
            }
            (Accumulator::FloatSum(totals), Some(input)) => {
                add_slices(&mut totals[group], input, selection, work)?
            }
            (Accumulator::Extreme(extremes), Some(input)) => {
                extremes.offer_block(group, input, selection, work)?;
                true
            }
            _ => false,
        };
        if added { Ok(()) } else { self.add_rows(std::iter::repeat(group), input, selection, work) }
    }

    /// Adds each selected row to the next of `groups`.
    pub fn add_rows(
        &mut self,
        groups: impl Iterator<Item = usize>,
        input: Option<&Input>,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let (block, count) = (selection.block, selection.count as usize);
        let needs_codes = |input: &&Input| {
            !matches!(self, Accumulator::Count(_)) || input.reader.has_nulls(block)
        };
        let Some(input) = input.filter(needs_codes) else {
            if let Accumulator::Count(counts) = self {
                groups.take(count).for_each(|group| counts[group] += 1);
            }
            return Ok(());
        };
        let codes = selection.codes(input.source.column, &input.reader, &mut work.slicer)?;
        match self {
            Accumulator::Count(counts) => {
                groups
                    .zip(&codes.present)
                    .for_each(|(group, &present)| counts[group] += u64::from(present));
                Ok(())
            }
            Accumulator::ExactSum(totals) => add_each(totals, input, codes, groups),
            Accumulator::FloatSum(totals) => add_each(totals, input, codes, groups),
            Accumulator::Extreme(extremes) => {
                let mut decoder = input.reader.decoder();
                codes.for_each_present(groups, |group, code| {
                    extremes.offer_code(group, input.segment, code, &mut decoder)
                })
            }
            Accumulator::Distinct(distinct) => distinct.add_rows(input, codes, groups),
        }
    }

    /// Adds each group of `other`, for the same aggregate, to the one at its place in `groups`.
    pub fn absorb(&mut self, other: Accumulator, groups: &[u32]) {
        let places = groups.iter().map(|&group| group as usize);
        match (self, other) {
            (Accumulator::Count(own), Accumulator::Count(other)) => {
                places.zip(other).for_each(|(at, it)| own[at] += it)
            }
            (Accumulator::ExactSum(own), Accumulator::ExactSum(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(&it))
            }
            (Accumulator::FloatSum(own), Accumulator::FloatSum(other)) => {
                places.zip(other).for_each(|(at, it)| own[at].absorb(&it))
            }
            (Accumulator::Extreme(own), Accumulator::Extreme(other)) => {
                places.enumerate().for_each(|(from, at)| own.offer(at, other.value(from)));
            }
            (Accumulator::Distinct(own), Accumulator::Distinct(other)) => {
                own.absorb(*other, groups)
            }
            _ => unreachable!("threads run the same aggregates"),
        }
    }

    pub fn value(&self, group: usize, aggregate: Aggregate) -> Result<Cell<'_>> {
        match self {
            Accumulator::Count(counts) => Ok(Cell::Key(counts[group].into())),
            Accumulator::ExactSum(totals) => finish(&totals[group], aggregate),
            Accumulator::FloatSum(totals) => finish(&totals[group], aggregate),
            Accumulator::Extreme(extremes) => Ok(extremes.value(group)),
            Accumulator::Distinct(distinct) => Ok(Cell::Key(distinct.count(group).into())),
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Accumulator::Count(counts) => size_of_val(&counts[..]),
            Accumulator::ExactSum(totals) => size_of_val(&totals[..]),
            Accumulator::FloatSum(totals) => size_of_val(&totals[..]),
            Accumulator::Extreme(extremes) => extremes.memory(),
            Accumulator::Distinct(distinct) => distinct.memory(),
        }
    }
}

fn count_present(input: &Input, selection: &Selection) -> Result<u32> {
    if selection.is_whole() {
        return Ok(input.reader.zone(selection.block).present);
    }
    let present = input.reader.present(selection.block)?;
    Ok(present.map_or(selection.count, |present| present.count_in(selection.rows())))
}

/// Adds the selected rows without decoding them, or returns false.
fn add_slices(
    total: &mut impl Total,
    input: &Input,
    selection: &Selection,
    work: &mut Workspace,
) -> Result<bool> {
    let (reader, block) = (&*input.reader, selection.block);
    if !is_linear(reader, input.source.data_type) || selection.count < FEWEST_ROWS_FOR_SLICES {
        return Ok(false);
    }
    let (count, codes) = if selection.is_whole() {
        (reader.zone(block).present, reader.zone(block).total)
    } else if reader.has_nulls(block) {
        work.with_block(|rows, work| -> Result<_> {
            *rows = *selection.rows();
            let any = super::refine::keep_present(reader, block, rows, work)?;
            Ok(if any { (rows.count(), reader.slices(block).sum(rows)?) } else { (0, 0) })
        })?
    } else {
        (selection.count, reader.slices(block).sum(selection.rows())?)
    };
    Ok(total.add_codes(&reader.header.coding, count, codes).is_some())
}

fn add_each(
    totals: &mut [impl Total],
    input: &Input,
    codes: &Codes,
    groups: impl Iterator<Item = usize>,
) -> Result<()> {
    codes.for_each_present(groups, |group, code| {
        input.reader.key(code).map(|key| totals[group].add(key))
    })
}

fn finish(total: &impl Total, aggregate: Aggregate) -> Result<Cell<'static>> {
    let argument = aggregate.argument.map_or(DataType::BigInt, |argument| argument.data_type);
    if aggregate.function == Function::Avg {
        Ok(total.average(argument))
    } else {
        total.sum(aggregate.data_type())
    }
}
