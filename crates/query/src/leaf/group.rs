//! `GROUP BY` and aggregates. A block's rows are either split into a bitmap for each group, which
//! the aggregates then take whole, or decoded and added one by one, whichever is less work.

use bitsift_bitmap::{Block, kernel};
use bitsift_value::{Batch, Result};

use super::estimate::most_codes;
use super::group_keys::SegmentKeys;
use super::refine::refine;
use super::scan::{Scan, Task};
use super::subset::Subset;
use super::{CodeRange, Filter, Predicate, code_counts, quantiles, total_by_slots};
use crate::aggregate::{Accumulator, Groups, Numbering, StoredColumn};
use crate::bounds::Bounds;
use crate::expr::{Cached, DECODED_ROWS, Evaluator, Expr, Function};
use crate::plan::Aggregate;
use crate::runtime::{Claim, Stage, parallel};
use crate::selection::{Selection, Workspace};

/// Costs in nanoseconds: one pass over a block's bits, and decoding and adding one value.
const PASS_COST: u64 = 200;
const VALUE_COST: f64 = 3.0;
/// The most values of a key for which splitting is considered.
const MOST_PARTS: u64 = 1024;

pub(crate) struct Grouping {
    /// With none, all rows are one group, even if there are no rows.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
}

impl Grouping {
    fn only_counts_rows(&self) -> bool {
        self.aggregates.iter().all(|it| *it == Aggregate::COUNT_ROWS)
    }
}

/// How the selected rows of one block get to their groups.
enum Route {
    /// They are all in this one.
    Whole(u32),
    /// They are split into a bitmap for each code of the keys' one column.
    Split,
    /// Only the rows of each such code are counted.
    CodeCounts,
    /// Each is decoded.
    Rows,
}

/// The keys and then the aggregates of each group.
pub(crate) fn group(scan: &Scan, grouping: &Grouping) -> Result<Batch> {
    if let Some(groups) = total_by_slots(scan, grouping, None)? {
        return Ok(groups);
    } else if let Some(totals) = quantiles::with_quantiles(scan, grouping)? {
        return Ok(totals);
    }
    let (known, blocks) = if grouping.keys.is_empty() && grouping.only_counts_rows() {
        scan.known_count()?
    } else {
        (0, Vec::from_iter(0..scan.tasks.len()))
    };
    group_blocks(&Subset::all(scan), &blocks, known, grouping)
}

/// The same for some of the rows.
pub(super) fn group_subset(rows: &Subset, grouping: &Grouping) -> Result<Batch> {
    group_blocks(rows, &Vec::from_iter(0..rows.scan.tasks.len()), 0, grouping)
}

/// Of these `blocks` of `rows`. So many more rows are `known` to be in the one group.
fn group_blocks(rows: &Subset, blocks: &[usize], known: u64, grouping: &Grouping) -> Result<Batch> {
    let (scan, has_keys) = (rows.scan, !grouping.keys.is_empty());
    let numbering = |aggregate: &Aggregate| {
        let Some(counted) = aggregate.counted_once() else { return Ok(None) };
        let bounds = match (counted.as_column(), counted.as_call()) {
            (Some(column), _) => Bounds::of_column(&scan.table, column)?,
            (_, Some((Function::Ordinal(ordinals), _))) => Some(ordinals.bounds()),
            _ => None,
        };
        let values = counted.as_column().map(|it| most_codes(&scan.table, it)).transpose()?;
        Ok(Some(Numbering::new(bounds, values, has_keys)))
    };
    let numberings = grouping.aggregates.iter().map(numbering).collect::<Result<Vec<_>>>()?;
    let key_types: Vec<_> = grouping.keys.iter().map(|key| key.data_type).collect();
    let most_slots = scan.runtime.budget.most_slots(rows.rows());
    let start = || {
        let accumulators = grouping
            .aggregates
            .iter()
            .zip(&numberings)
            .map(|(it, &numbering)| Accumulator::new(it, numbering));
        let groups = Groups::new(accumulators.collect(), key_types.clone(), most_slots);
        (Grouper { scan, grouping, groups, claim: scan.runtime.budget.claim() }, None)
    };

    let visit = |(grouper, current): &mut (Grouper, Option<InSegment>), at: usize| {
        grouper.visit(rows, blocks[at], current)
    };
    let groupers = parallel::fold(blocks.len(), start, visit)?;
    scan.runtime.stats.measure(Stage::Aggregate, || {
        let mut all = Groups::merged(groupers.into_iter().map(|(grouper, _)| grouper.groups));
        if known > 0 {
            all.add_count(0, known);
        }
        all.finish(grouping.aggregates.iter())
    })
}

/// One thread's share of the blocks.
struct Grouper<'a> {
    scan: &'a Scan,
    grouping: &'a Grouping,
    groups: Groups,
    claim: Claim,
}

/// What a thread keeps while it is in one segment.
struct InSegment {
    segment: usize,
    evaluator: Evaluator,
    keys: SegmentKeys,
    /// For each aggregate, its argument if that is a stored column, and its `FILTER`.
    arguments: Vec<Option<StoredColumn>>,
    filters: Vec<Option<Filter>>,
    /// For each code of a column that blocks are split by, and for NULL, the filter for its rows.
    parts: foldhash::HashMap<usize, Vec<(Option<u64>, Filter)>>,
}

impl Grouper<'_> {
    fn visit(&mut self, rows: &Subset, at: usize, current: &mut Option<InSegment>) -> Result<()> {
        rows.visit(at, |task, selection, work| {
            let current = match current {
                Some(current) if current.segment == task.segment => current,
                _ => current.insert(self.enter(task)?),
            };
            current.keys.enter(task.block);
            match self.route(current, selection)? {
                Route::Whole(group) => self.add_block(group, current, selection, work)?,
                Route::Split => self.add_parts(task, current, selection, work)?,
                Route::CodeCounts => code_counts::add(
                    &mut current.keys,
                    &current.filters,
                    selection,
                    &mut self.groups,
                    work,
                )?,
                Route::Rows => self.add_rows(
                    None,
                    &Vec::from_iter(0..self.grouping.aggregates.len()),
                    current,
                    selection,
                    work,
                )?,
            }
            self.claim.set(self.groups.memory() + current.keys.memory())
        })
    }

    fn route(&mut self, current: &InSegment, selection: &Selection) -> Result<Route> {
        let (keys, aggregates) = (&current.keys, &self.grouping.aggregates);
        if self.grouping.keys.is_empty() {
            return Ok(Route::Whole(0));
        } else if let Some(group) = keys.group_of_block(selection, &mut self.groups)? {
            return Ok(Route::Whole(group));
        }
        let counts_rows = aggregates.iter().all(|it| it.argument.is_none());
        let (decoding, values_a_row) = match counts_rows && code_counts::pay(keys, selection) {
            true => {
                (Route::CodeCounts, 2.0 * code_counts::decodings(keys, &current.filters, selection))
            }
            false => (Route::Rows, 1.0 + aggregates.len() as f64),
        };
        Ok(if self.splitting_pays(current, selection, values_a_row) {
            Route::Split
        } else {
            decoding
        })
    }

    fn enter(&self, task: Task) -> Result<InSegment> {
        let (segment, Grouping { keys, aggregates, .. }) = (self.scan.segment(task), self.grouping);
        let input = |column: usize| -> Result<StoredColumn> {
            let (data_type, reader) =
                (self.scan.table.field(column).data_type, segment.column(column)?);
            Ok(StoredColumn { column, data_type, segment: task.segment, reader })
        };
        let argument =
            |it: &Aggregate| it.argument.as_ref().and_then(Expr::as_column).map(input).transpose();
        let filter = |it: &Aggregate| {
            it.filter.as_ref().map(|it| Filter::new(&Predicate::of(it, true)?, segment)).transpose()
        };
        let mut key_columns = Vec::new();
        keys.iter().for_each(|key| key.list_columns(&mut key_columns));
        Ok(InSegment {
            segment: task.segment,
            evaluator: self.scan.evaluator(task),
            keys: SegmentKeys::new(
                keys.clone(),
                key_columns.into_iter().map(input).collect::<Result<_>>()?,
                self.scan.filters[task.segment].share * f64::from(segment.rows()),
            )?,
            arguments: aggregates.iter().map(argument).collect::<Result<_>>()?,
            filters: aggregates.iter().map(filter).collect::<Result<_>>()?,
            parts: Default::default(),
        })
    }

    /// Adds all the selected rows to one group, by bit operations where that can be done.
    fn add_block(
        &mut self,
        group: u32,
        current: &mut InSegment,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let mut left = Vec::new();
        for (at, accumulator) in self.groups.accumulators.iter_mut().enumerate() {
            let input = current.arguments[at].as_ref();
            let is_added = match &current.filters[at] {
                _ if input.is_none() && self.grouping.aggregates[at].argument.is_some() => false,
                None => accumulator.add_block(group as usize, input, selection, work)?,
                Some(filter) => work.with_selection(|part, work| {
                    part.copy_from(selection);
                    part.narrow(|rows| refine(filter, selection.block, rows, work))?;
                    Result::Ok(
                        part.count == 0
                            || accumulator.add_block(group as usize, input, part, work)?,
                    )
                })?,
            };
            left.extend((!is_added).then_some(at));
        }
        if left.is_empty() {
            Ok(())
        } else {
            self.add_rows(Some(group), &left, current, selection, work)
        }
    }

    /// Decodes the selected rows, and adds each to these `aggregates` of its own group or of `group`.
    fn add_rows(
        &mut self,
        group: Option<u32>,
        aggregates: &[usize],
        current: &mut InSegment,
        selection: &mut Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        // The aggregates with one `FILTER` share the rows that pass it, and the values in those.
        let (all, mut alike) =
            (&self.grouping.aggregates, Vec::<(Option<Box<Block>>, Vec<usize>)>::new());
        for &at in aggregates {
            if let Some((_, others)) =
                alike.iter_mut().find(|it| all[it.1[0]].filter == all[at].filter)
            {
                others.push(at);
                continue;
            }
            let mut passing = None;
            if let Some(filter) =
                current.filters[at].as_ref().filter(|it| it.surely >> selection.block & 1 == 0)
            {
                let rows = passing.insert(Box::new(*selection.rows()));
                if !refine(filter, selection.block, rows, work)? {
                    rows.clear();
                }
            }
            alike.push((passing, vec![at]));
        }
        let block = selection.block;
        for members in selection.members().chunks(DECODED_ROWS) {
            let mut source = current.evaluator.rows(block, members, &mut work.slicer);
            let strip = &source.all();
            self.claim.set(self.groups.memory() + current.keys.memory())?;
            let groups = match group {
                Some(group) => vec![group; strip.len()],
                None => current.keys.groups_of_rows(&mut source, strip, &mut self.groups)?,
            };
            for (passing, aggregates) in &alike {
                let kept = passing.as_ref().map(|passing| {
                    let rows = kernel::keep(strip, |row| passing.contains(members[row]));
                    (kernel::look_up(&groups, &rows), rows)
                });
                let (groups, rows) = kept.as_ref().map_or((&groups, strip), |it| (&it.0, &it.1));
                let mut strip = Cached::new(&mut source, rows);
                for &at in aggregates {
                    let argument = (&all[at], current.arguments[at].as_ref());
                    self.groups.accumulators[at].add_rows(argument, &mut strip, groups)?;
                }
            }
        }
        Ok(())
    }

    /// Otherwise so many values would be decoded and added for each row.
    fn splitting_pays(
        &self,
        current: &InSegment,
        selection: &Selection,
        values_a_row: f64,
    ) -> bool {
        let Some(key) = current.keys.sole().filter(|key| key.reader.header.max_code < MOST_PARTS)
        else {
            return false;
        };
        let zone = key.reader.zone(selection.block);
        let to_split = if key.reader.header.bins.is_empty() { 3 + key.reader.width() } else { 4 };
        let to_add: u32 =
            current.arguments.iter().flatten().map(|argument| argument.reader.width()).sum();
        let to_filter: f64 = current.filters.iter().flatten().map(Filter::passes).sum();
        let mut aggregates = self.grouping.aggregates.iter().zip(&current.arguments);
        let values = f64::from(selection.count) * values_a_row;
        self.groups.accumulators.iter().all(Accumulator::takes_bitmaps)
            && aggregates.all(|(aggregate, input)| aggregate.argument.is_some() == input.is_some())
            && ((zone.max - zone.min + 1) * PASS_COST) as f64
                * (f64::from(to_split + to_add) + to_filter)
                < values * VALUE_COST
    }

    fn add_parts(
        &mut self,
        task: Task,
        current: &mut InSegment,
        selection: &Selection,
        work: &mut Workspace,
    ) -> Result<()> {
        let Some(&StoredColumn { column, ref reader, .. }) = current.keys.sole() else {
            unreachable!("only a sole column is split")
        };
        let mut parts = current.parts.remove(&column).unwrap_or_default();
        if parts.is_empty() {
            let segment = self.scan.segment(task);
            parts.push((None, Filter::null(column, segment)?));
            for code in 0..=reader.header.max_code {
                let filter =
                    Filter::codes(column, vec![CodeRange::single(code)], reader.clone(), segment)?;
                parts.push((Some(code), filter));
            }
        }
        work.with_selection(|part, work| {
            for (code, filter) in
                parts.iter().filter(|(_, filter)| filter.maybe >> task.block & 1 != 0)
            {
                part.copy_from(selection);
                part.narrow(|rows| refine(filter, task.block, rows, work))?;
                if part.count > 0 {
                    let (keys, groups) = (&mut current.keys, &mut self.groups);
                    let known = keys.groups_of_codes()(*code);
                    let group = match known {
                        Some(group) => group,
                        None => keys.meet_codes(&[(*code, part.first())], groups)?[0],
                    };
                    self.add_block(group, current, part, work)?;
                }
            }
            Result::Ok(())
        })?;
        current.parts.insert(column, parts);
        Ok(())
    }
}
