//! Turns a condition on one column into ranges of its codes, so that bitmaps can answer it.

use bitsift_store::{Coding, ColumnReader};
use bitsift_value::Cell;

use super::CodeRange;
use crate::expr::{Expr, Function, Ranges, STRIP, evaluate_codes};

/// So many values are computed in no time, however few rows are asked about.
const ALWAYS_TRIED: f64 = 256.0;
/// Most codes of numbers stand for no row, and scattered ranges of them are slow to compare.
const MOST_NUMBERS: f64 = 65_536.0;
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
    if count as f64 > if is_text { rows } else { rows.min(MOST_NUMBERS) }.max(ALWAYS_TRIED) {
        return None;
    }
    let mut ranges = Vec::new();
    for start in (0..count as u64).step_by(STRIP) {
        let codes = start..(count as u64).min(start + STRIP as u64);
        let truths = evaluate_codes(condition, reader, codes.clone().map(Some)).ok()?;
        for (code, _) in codes.zip(truths.cells()).filter(|&(_, truth)| truth == Cell::Key(1)) {
            CodeRange::single(code).append_to(&mut ranges);
        }
    }
    let for_null = evaluate_codes(condition, reader, std::iter::once(None)).ok()?;
    Some((ranges, for_null.cell(0) == Cell::Key(1)))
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
