//! Turns a condition on one column into ranges of its codes, so that bitmaps can answer it.

use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{Cell, Result};

use super::CodeRange;
use super::filter::code_ranges;
use crate::expr::{Expr, Function, MOST_NUMBERS, Needle, Pattern, Ranges, STRIP, evaluate_codes};
use crate::runtime::parallel;

/// So many values are computed in no time, however few rows are asked about.
const ALWAYS_TRIED: f64 = 256.0;
/// A dictionary is read in order this many times as fast as one row's text is found in it.
const TEXTS_A_ROW: f64 = 3.0;
const RANGES_AHEAD: usize = 2;
const MOST_SEARCHED_RANGES: usize = 64;

/// The codes for which `condition` is true, and whether it is for NULL. `None` if computing the
/// `rows` that it will be asked about is less work, or if it fails for a value: perhaps none of
/// those rows has that one.
pub(super) fn passing_codes(
    condition: &Expr,
    reader: &ColumnReader,
    rows: f64,
) -> Result<Option<(Vec<CodeRange>, bool)>> {
    let (is_text, count) = (matches!(reader.header.coding, Coding::Text(_)), reader.code_count());
    if let Some((Function::Within(values), [subject])) = condition.as_call()
        && subject.is_rising()
        && !is_text
        && let Some(ranges) = search(subject, values, reader)
    {
        return Ok(Some((ranges, false)));
    }
    let (usual, candidates) = match count.checked_sub(1) {
        None => (false, Vec::new()),
        Some(_) if is_text => candidate_texts(condition, reader)?,
        Some(last) => (false, vec![CodeRange { first: 0, last: last as u64 }]),
    };
    let tried: f64 = candidates.iter().map(|it| (it.last - it.first) as f64 + 1.0).sum();
    if tried
        > if is_text { TEXTS_A_ROW * rows } else { rows.min(MOST_NUMBERS as f64) }.max(ALWAYS_TRIED)
    {
        return Ok(None);
    }
    let unusual = match as_pattern(condition) {
        Some((pattern, _)) => Ok(matching_among(&candidates, pattern, reader)?),
        None => passing_among(&candidates, |codes, unusual| {
            let truths = evaluate_codes(condition, reader, CodeRange::codes(codes).map(Some))?;
            let codes = CodeRange::codes(codes).zip(truths.cells());
            let codes = codes.filter(|&(_, truth)| (truth == Cell::Key(1)) != usual);
            codes.for_each(|(code, _)| CodeRange::single(code).append_to(unusual));
            Ok(())
        }),
    };
    let for_null = evaluate_codes(condition, reader, std::iter::once(None));
    Ok(unusual.ok().zip(for_null.ok()).map(|(unusual, for_null)| {
        let others = || CodeRange::gaps(&unusual, 0, reader.header.max_code).collect();
        (if usual { others() } else { unusual }, for_null.cell(0) == Cell::Key(1))
    }))
}

/// The pattern that a condition tests its column against, and whether it is negated.
fn as_pattern(condition: &Expr) -> Option<(&Pattern, bool)> {
    match condition.as_call()? {
        (Function::Like(pattern), [subject]) => subject.as_column().map(|_| (pattern, false)),
        (Function::Not, [inner]) => as_pattern(inner).map(|(pattern, negated)| (pattern, !negated)),
        _ => None,
    }
}

/// What `condition` is for most texts, and the codes of those for which it may be otherwise.
fn candidate_texts(condition: &Expr, reader: &ColumnReader) -> Result<(bool, Vec<CodeRange>)> {
    let needle = |usual| Some((usual, Needle::of_condition(condition, usual)?));
    let needle = needle(false).or_else(|| needle(true));
    let usual = needle.as_ref().is_some_and(|it| it.0);
    let ranges = match as_pattern(condition) {
        Some((pattern, _)) => code_ranges(reader, pattern.candidates())?,
        None => vec![CodeRange { first: 0, last: reader.code_count() as u64 - 1 }],
    };
    let (Some((_, needle)), Some(trigrams), &[range]) = (needle, reader.trigrams(), &ranges[..])
    else {
        return Ok((usual, ranges));
    };
    let mut candidates = Vec::new();
    for codes in trigrams.codes(&needle.buckets(trigrams)?) {
        let (first, last) = (codes.start.max(range.first), (codes.end - 1).min(range.last));
        if first <= last {
            CodeRange { first, last }.append_to(&mut candidates);
        }
    }
    Ok((usual, candidates))
}

/// Tests the texts where they are decoded, with no column made of them.
fn matching_among(
    ranges: &[CodeRange],
    pattern: &Pattern,
    reader: &ColumnReader,
) -> Result<Vec<CodeRange>> {
    passing_among(ranges, |ranges, matching| {
        let (mut decoder, test) = (reader.decoder(), pattern.test().clone());
        for (at, range) in ranges.iter().enumerate() {
            let last_at = |at: usize| ranges.get(at).map(|it| it.last);
            decoder.prefetch(last_at(at + RANGES_AHEAD), last_at(at + 2 * RANGES_AHEAD))?;
            for code in range.first..=range.last {
                if test.matches(decoder.text(code)?) {
                    CodeRange::single(code).append_to(matching);
                }
            }
        }
        Ok(())
    })
}

/// The codes of `ranges` that `test` finds to pass. It is given a few thousand at a time, on all threads.
fn passing_among(
    ranges: &[CodeRange],
    test: impl Fn(&[CodeRange], &mut Vec<CodeRange>) -> Result<()> + Sync,
) -> Result<Vec<CodeRange>> {
    let (mut strips, mut room) = (Vec::<Vec<CodeRange>>::new(), 0);
    for &CodeRange { mut first, last } in ranges {
        while first <= last {
            if room == 0 {
                strips.push(Vec::new());
                room = STRIP as u64;
            }
            let length = room.min(last - first + 1);
            strips
                .last_mut()
                .into_iter()
                .for_each(|it| it.push(CodeRange { first, last: first + length - 1 }));
            (first, room) = (first + length, room - length);
        }
    }
    let (mut all, own) = (Vec::new(), |at: usize| {
        let mut passing = Vec::new();
        test(&strips[at], &mut passing).map(|()| passing)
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
