//! Turns a condition on one column into ranges of its codes, so that bitmaps can answer it.

use std::ops::Range;

use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{Cell, Result};

use super::CodeRange;
use crate::expr::{Expr, Function, Ranges, STRIP, evaluate_codes};
use crate::runtime::parallel;

/// So many values are computed in no time, however few rows are asked about.
const ALWAYS_TRIED: f64 = 256.0;
/// Most codes of numbers stand for no row, and scattered ranges of them are slow to compare.
const MOST_NUMBERS: f64 = 65_536.0;
/// A dictionary is read in order this many times as fast as one row's text is found in it.
const TEXTS_A_ROW: f64 = 3.0;
const MOST_SEARCHED_RANGES: usize = 64;

/// The codes for which `condition` is true, and whether it is for NULL. `None` if computing the
/// `rows` that it will be asked about is less work, or if it fails for a value: perhaps none of
/// those rows has that one.
pub(super) fn passing_codes(
    condition: &Expr,
    reader: &ColumnReader,
    rows: f64,
) -> Option<(Vec<CodeRange>, bool)> {
    let (is_text, count) = (matches!(reader.header.coding, Coding::Text(_)), reader.code_count());
    if let Some((Function::Within(values), [subject])) = condition.as_call()
        && subject.is_rising()
        && !is_text
        && let Some(ranges) = search(subject, values, reader)
    {
        return Some((ranges, false));
    }
    if count as f64
        > if is_text { TEXTS_A_ROW * rows } else { rows.min(MOST_NUMBERS) }.max(ALWAYS_TRIED)
    {
        return None;
    }
    let all = (count > 0).then(|| CodeRange { first: 0, last: count as u64 - 1 });
    let ranges = passing_among(all.as_slice(), |codes, passing| {
        let truths = evaluate_codes(condition, reader, codes.clone().map(Some))?;
        let codes = codes.zip(truths.cells()).filter(|&(_, truth)| truth == Cell::Key(1));
        codes.for_each(|(code, _)| CodeRange::single(code).append_to(passing));
        Ok(())
    });
    let ranges = ranges.ok()?;
    let for_null = evaluate_codes(condition, reader, std::iter::once(None)).ok()?;
    Some((ranges, for_null.cell(0) == Cell::Key(1)))
}

/// The codes of `ranges` that `test` finds to pass. It is given a few thousand at a time, on all threads.
pub(super) fn passing_among(
    ranges: &[CodeRange],
    test: impl Fn(Range<u64>, &mut Vec<CodeRange>) -> Result<()> + Sync,
) -> Result<Vec<CodeRange>> {
    let starts = ranges
        .iter()
        .flat_map(|it| (it.first..=it.last).step_by(STRIP).map(|start| (start, it.last)));
    let strips: Vec<Range<u64>> =
        starts.map(|(start, last)| start..(last + 1).min(start + STRIP as u64)).collect();
    let (mut all, own) = (Vec::new(), |at: usize| {
        let mut passing = Vec::new();
        test(strips[at].clone(), &mut passing).map(|()| passing)
    });
    parallel::map(strips.len(), own)?
        .into_iter()
        .flatten()
        .for_each(|range| range.append_to(&mut all));
    Ok(all)
}

/// A rising expression, such as `date_trunc('day', ts)`, is within a range for one run of codes.
fn search(rising: &Expr, values: &Ranges, reader: &ColumnReader) -> Option<Vec<CodeRange>> {
    let value =
        |code: u128| match evaluate_codes(rising, reader, std::iter::once(Some(code as u64))) {
            Ok(values) if !values.is_null(0) => Some(values.cell(0).key()),
            _ => None,
        };
    let rank = |edge: Cell| {
        let (mut low, mut high) = (0, reader.code_count());
        while low < high {
            let middle = low.midpoint(high);
            if Cell::Key(value(middle)?) < edge { low = middle + 1 } else { high = middle }
        }
        Some(low)
    };
    // What has a value at both ends has one between them.
    value(0)
        .and(value(reader.code_count() - 1))
        .filter(|_| values.iter().len() <= MOST_SEARCHED_RANGES)?;
    let mut ranges = Vec::new();
    for (start, end) in values.iter() {
        let (start, end) = (rank(start)?, end.map_or(Some(reader.code_count()), rank)?);
        if start < end {
            CodeRange { first: start as u64, last: (end - 1) as u64 }.append_to(&mut ranges);
        }
    }
    Some(ranges)
}
