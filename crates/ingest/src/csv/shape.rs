//! The shape of a table's rows, which tells where it starts and ends.
//!
//! A table's rows are alike: they have one width, and in each column one kind of value. Its header is
//! the row above them that has names where they have values. What stands above or below, and is
//! unlike them, is a title or a footer.

use super::sample::{Kind, Row};
use crate::remarks::is_marked;

const MOST_FOOTER_ROWS: usize = 30;
const YEARS: std::ops::RangeInclusive<i64> = 1900..=2100;

/// What the rows of a table have in common.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    /// For each column, that of nearly all its values; else `Text`.
    pub kinds: Vec<Kind>,
    has_lone_rows: bool,
    pub has_gaps: bool,
    /// Whether a line of dashes is under the header, as a program draws it for a terminal.
    pub is_ruled: bool,
}

/// How the first row of a table compares with those below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FirstRow {
    Names,
    /// Names, some of which could be values.
    Doubtful,
    Values,
    /// Nothing tells.
    Unknown,
}

impl Shape {
    pub fn of(rows: &[Row], width: usize) -> Shape {
        let rows = without_remarks(rows);
        let has_others = rows.iter().any(|row| !row.is_comment());
        let is_row = |row: &&Row| {
            let is_remark = row.width() != width && has_words(row) && is_marked(&row.fields[0]);
            !(is_remark || row.is_rule() || has_others && row.is_comment())
        };
        let kind = |column: usize| {
            let cells = || {
                let cells = rows.iter().filter(is_row);
                cells.filter_map(|row| row.kinds.get(column)).filter(|it| **it != Kind::Missing)
            };
            let Some(&kind) = cells().find(|it| it.is_value()) else { return Kind::Text };
            let alike = cells().filter(|it| **it == kind).count();
            if 10 * alike >= 9 * cells().count() { kind } else { Kind::Text }
        };
        Shape {
            kinds: (0..width).map(kind).collect(),
            has_lone_rows: rows.iter().any(|row| row.reach() == 1 && !row.is_rule()),
            has_gaps: rows.iter().skip(1).any(|row| row.follows_gap),
            is_ruled: false,
        }
    }

    /// How many columns of values have text in `row`.
    pub fn named_by(&self, row: &Row) -> usize {
        self.kinds
            .iter()
            .zip(&row.kinds)
            .filter(|(own, it)| own.is_value() && **it == Kind::Text)
            .count()
    }

    /// Whether `row`, which is not known to be a row of the table, could be its header.
    pub fn first_row(&self, row: &Row, body: &[Row]) -> FirstRow {
        let pairs = || self.kinds.iter().zip(&row.kinds).filter(|(own, _)| own.is_value());
        let alike = pairs().filter(|(own, it)| own == it).count();
        let unlike = pairs().filter(|(own, it)| own != it && **it != Kind::Missing).count();
        let has_values = row.has_values();
        // pandas has no name for its rows' labels.
        let lacks_label = row.fields[0].is_empty()
            && has_values
            && !body.is_empty()
            && body.iter().all(|it| !it.fields[0].is_empty());
        match numbered_names(row, body) {
            _ if lacks_label && row.filled() + 1 == row.width() => FirstRow::Doubtful,
            Some(verdict) => verdict,
            None if unlike > 0 && alike > 0 => FirstRow::Doubtful,
            None if unlike > 0 => FirstRow::Names,
            None if alike > 0 || has_values && body.is_empty() => FirstRow::Values,
            None if has_values => FirstRow::Doubtful,
            None => FirstRow::Unknown,
        }
    }

    /// Where among the last `rows` of a file its footer starts.
    pub fn footer_start(&self, rows: &[Row]) -> Option<usize> {
        (rows.len().saturating_sub(MOST_FOOTER_ROWS)..rows.len()).find(|&start| {
            let mut is_apart = false;
            rows[start..].iter().any(|row| row.reach() > 0)
                && rows[start..].iter().all(|row| {
                    is_apart |= row.follows_gap && !self.has_gaps;
                    row.reach() == 0
                        || row.is_rule() && self.is_ruled
                        || self.is_unlike(row, is_apart)
                })
        })
    }

    /// A row that is cut short or has a stray value is unlike the others too, but it has no words
    /// where they start, or is unlike them in only one way.
    fn is_unlike(&self, row: &Row, is_apart: bool) -> bool {
        let (width, is_marked) = (self.kinds.len(), is_marked(&row.fields[0]));
        let is_mistyped = matches!(self.kinds[0], Kind::Number | Kind::Moment);
        let is_padded = row.is_lone() && width > 1 && !self.has_lone_rows;
        has_words(row)
            && match row.width() {
                1 if self.is_ruled => width > 1 || is_marked,
                own if own != width => is_mistyped || is_apart || is_marked,
                // It could be read as a row, so it takes more to leave it out.
                _ if is_apart => is_mistyped || is_padded,
                _ => is_mistyped && (row.is_comment() || is_padded && (width > 2 || is_marked)),
            }
    }
}

pub(super) fn has_words(row: &Row) -> bool {
    row.kinds[0] == Kind::Text && row.fields[0].contains(' ')
}

/// `rows` without those at their end that may be a footer.
pub(super) fn without_remarks(rows: &[Row]) -> &[Row] {
    let is_wide = rows.iter().any(|row| !row.is_lone());
    let may_be_remark = |row: &Row| {
        row.reach() == 0
            || row.is_rule()
            || has_words(row)
                && (row.is_lone() && is_wide || row.follows_gap || is_marked(&row.fields[0]))
    };
    let count = rows.iter().rev().take_while(|row| may_be_remark(row)).count();
    if count < rows.len() && count <= MOST_FOOTER_ROWS { &rows[..rows.len() - count] } else { rows }
}

/// Years, or numbers that count up, name columns unless the rows below have such too.
pub(super) fn numbered_names(row: &Row, body: &[Row]) -> Option<FirstRow> {
    let columns: Vec<usize> = (0..row.width()).filter(|&at| row.kinds[at].is_value()).collect();
    let numbers = |row: &Row| -> Option<Vec<i64>> {
        columns.iter().map(|&at| row.fields.get(at)?.parse::<u32>().ok().map(i64::from)).collect()
    };
    let are_years = |it: &[i64]| it.iter().all(|year| YEARS.contains(year));
    let are_even = |it: &[i64]| {
        it.len() >= 3
            && it[0] < it[1]
            && it.windows(2).all(|pair| pair[1] - pair[0] == it[1] - it[0])
    };
    let ascend = |it: &[i64]| it.is_sorted_by(|a, b| a < b);
    let below = |test: &dyn Fn(&[i64]) -> bool| {
        2 * body.iter().filter_map(numbers).filter(|it| test(it)).count() >= body.len().max(1)
    };
    match &numbers(row)?[..] {
        [] => None,
        [_] if columns[0] == 0 => None,
        years @ [_] if are_years(years) && !below(&are_years) => Some(FirstRow::Doubtful),
        years if are_years(years) && !below(&are_years) => {
            let is_in_order = ascend(years) || years.is_sorted_by(|a, b| a > b);
            Some(if is_in_order { FirstRow::Names } else { FirstRow::Doubtful })
        }
        steps if are_even(steps) && (steps.len() > 3 || steps[0] == 0) && !below(&are_even) => {
            Some(FirstRow::Doubtful)
        }
        // The categories of a cross table, after the name of its rows.
        codes
            if columns[0] == 1
                && columns.len() + 1 == row.width()
                && ascend(codes)
                && !below(&ascend) =>
        {
            (codes.len() > 2 || codes == [0, 1]).then_some(FirstRow::Doubtful)
        }
        _ => None,
    }
}

/// The width of most rows.
pub(super) fn usual_width(rows: &[Row]) -> usize {
    let comments = rows.iter().take_while(|row| row.is_comment()).count();
    let rows = without_remarks(if comments < rows.len() { &rows[comments..] } else { rows });
    let mut widths: Vec<usize> = rows.iter().filter(|it| !it.is_rule()).map(Row::width).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}
