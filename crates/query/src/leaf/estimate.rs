//! What an index's stored counts and bounds say about its rows.

use std::sync::Arc;

use bitsift_store::{Codes, Coding, Segment, Table};
use bitsift_value::{Cell, DataType, Result};

use super::{Filter, Predicate};
use crate::expr::{Expr, Function, Uses, evaluate_codes};
use crate::selection::Workspace;

const SAMPLED_SEGMENTS: usize = 8;
const SAMPLED_BLOCKS: usize = 4;
const SAMPLED_ROWS: usize = 256;

/// Whether `condition` only tests columns against constants, so that an index knows its share at once.
pub(crate) fn is_plain(condition: &Expr) -> bool {
    match condition.as_call() {
        Some((Function::And | Function::Or | Function::Not, parts)) => parts.iter().all(is_plain),
        Some((Function::Within(_) | Function::IsNull, [subject])) => subject.is_rising(),
        call => call.is_none(),
    }
}

/// About what share of the rows meets all `conditions`.
pub(crate) fn passing_share(table: &Table, conditions: Vec<Expr>) -> Result<f64> {
    let (predicate, mut passing, mut rows) = (Predicate::of_all(&conditions)?, 0.0, 0.0);
    for segment in
        table.segments.iter().step_by(table.segments.len().div_ceil(SAMPLED_SEGMENTS).max(1))
    {
        let filter = Filter::new(&predicate, segment)?;
        passing += f64::from(segment.rows()) * if filter.maybe == 0 { 0.0 } else { filter.share };
        rows += f64::from(segment.rows());
    }
    Ok(passing / f64::max(rows, 1.0))
}

/// The same for a `condition` on one text column, going by a few rows. `None` for any other.
pub(crate) fn sampled_share(table: &Table, condition: &Expr) -> Result<Option<f64>> {
    let Uses::Column(column) = condition.uses else { return Ok(None) };
    let largest = table.segments.iter().max_by_key(|it| it.rows());
    let Some(segment) = largest.filter(|_| table.field(column).data_type == DataType::Text) else {
        return Ok(None);
    };
    let (reader, mut codes, mut sample) = (segment.column(column)?, Codes::default(), Vec::new());
    let blocks = (0..segment.blocks()).step_by(segment.blocks().div_ceil(SAMPLED_BLOCKS));
    for block in blocks.clone() {
        let (all, wanted) = (segment.block_rows(block) as usize, SAMPLED_ROWS / blocks.len());
        let rows = Vec::from_iter((0..all).step_by(all.div_ceil(wanted) | 1).map(|it| it as u16));
        Workspace::with(|work| reader.gather(block, &rows, &mut work.slicer, &mut codes))?;
        sample.extend((0..rows.len()).map(|at| codes.get(at)));
    }
    let Ok(truths) = evaluate_codes(condition, &reader, sample.into_iter()) else {
        return Ok(None);
    };
    let passing = truths.cells().filter(|&it| it == Cell::Key(1)).count();
    Ok(Some((passing as f64 + 0.5) / (truths.len() as f64 + 0.5)))
}

/// The segments that may have a row that meets all `conditions`.
pub(crate) fn segments_in_range(
    table: &Table,
    conditions: Vec<Expr>,
) -> Result<Vec<&Arc<Segment>>> {
    let (predicate, mut segments) = (Predicate::of_all(&conditions)?, Vec::new());
    for segment in table.segments.iter() {
        if table.segments.len() == 1 || Filter::new(&predicate, segment)?.in_range != 0 {
            segments.push(segment);
        }
    }
    Ok(segments)
}

/// About how many distinct values a column has, and seldom fewer than it has.
pub(crate) fn most_values(table: &Table, column: usize) -> Result<f64> {
    // Segments with few values are taken to have the same ones, and the others to have their own.
    let (mut shared, mut own) = (1.0f64, 0.0);
    let mut ends = Some((i128::MAX, i128::MIN));
    for segment in table.segments.iter() {
        let (reader, rows) = (segment.column(column)?, f64::from(segment.rows()));
        match reader.code_count() as f64 {
            few if 2.0 * few < rows => shared = shared.max(few),
            many => own += many.min(rows),
        }
        ends = match (ends, reader.header.coding) {
            (Some((min, max)), Coding::Offset { .. }) => {
                Some((min.min(reader.key(0)?), max.max(reader.key(reader.header.max_code)?)))
            }
            _ => None,
        };
    }
    Ok(shared.max(own).min(ends.map_or(f64::MAX, |(min, max)| max.abs_diff(min) as f64 + 1.0)))
}

/// No column has more distinct values than this.
pub(super) fn most_codes(table: &Table, column: usize) -> Result<u64> {
    let codes =
        |it: &Arc<Segment>| Ok(it.column(column)?.code_count().min(it.rows().into()) as u64);
    table.segments.iter().map(codes).sum()
}
