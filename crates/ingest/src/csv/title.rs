//! Finds the rows above a table that are unlike its [shape](super::shape).

use std::collections::HashSet;

use super::sample::{Kind, Row};
use super::shape::{FirstRow, Shape, has_words, numbered_names, usual_width, without_remarks};
use crate::remarks::is_labelled;

/// Not counting comments.
const MOST_TITLE_ROWS: usize = 30;
/// What a row under the header may say of columns, beside signs and abbreviations.
const UNITS: [&str; 9] =
    ["int", "integer", "float", "double", "number", "numeric", "string", "percent", "seconds"];

/// Where among the first `rows` of a file its table starts.
pub(super) fn table_start(rows: &[Row]) -> usize {
    let comments = rows.iter().take_while(|row| row.is_comment()).count();
    let end = comments + first_table_end(&rows[comments..]).unwrap_or(MOST_TITLE_ROWS);
    let starts = comments.saturating_sub(1).max(1)..rows.len().min(end);
    let cuts = |width| starts.clone().filter_map(move |at| Cut::new(rows, at, width));
    // A name above a column of values is the one sure sign of a header.
    let sure = |width| cuts(width).rev().find(Cut::has_title_over_names);
    // A long title may have more rows than a short table.
    let (usual, last) = (usual_width(rows), without_remarks(rows).last().map_or(0, Row::width));
    sure(usual)
        .or_else(|| (last > usual).then(|| sure(last)).flatten())
        .or_else(|| cuts(usual).find(Cut::has_plain_title))
        .map_or(0, |cut| cut.title.len())
}

/// Where a header is first followed by two rows of its own. No title goes on past that, so a
/// summary below a table does not take its place.
fn first_table_end(rows: &[Row]) -> Option<usize> {
    let is_table = |rows: &[Row]| {
        let (header, body) = (&rows[0], &rows[1..]);
        header.width() > 1
            && header.kinds.iter().all(|kind| *kind == Kind::Text)
            && !is_labelled(&header.fields[0])
            && body.iter().all(|row| row.width() == header.width())
            && Shape::of(body, header.width()).named_by(header) > 0
    };
    rows.windows(3).take(MOST_TITLE_ROWS).position(is_table).map(|at| at + 1)
}

/// One way to part a file's first rows.
struct Cut<'a> {
    title: &'a [Row],
    header: &'a Row,
    body: &'a [Row],
    width: usize,
}

impl<'a> Cut<'a> {
    /// If `rows[at]` can be the first of a table of `width`.
    fn new(rows: &'a [Row], at: usize, width: usize) -> Option<Self> {
        let (title, header, body) = (&rows[..at], &rows[at], &rows[at + 1..]);
        let fits = (header.reach()..=header.width()).contains(&width) && !header.is_rule();
        fits.then_some(Cut { title, header, body, width })
    }

    /// Whether the header has too few cells to tell it from a caption.
    fn is_sparse(&self) -> bool {
        let is_boxed = self.title.last().is_some_and(Row::is_rule);
        self.header.is_lone() || 2 * self.header.filled() <= self.width && !is_boxed
    }

    /// A header may have a comment's sign too, as in `#id,name`.
    fn is_comment(&self, row: &Row) -> bool {
        let is_alike = row.width() == self.width && (self.width > 1 || !has_words(row));
        let is_sentence = is_labelled(&row.fields[0]) || row.is_spaced && !self.header.is_spaced;
        row.is_comment() && (!is_alike || is_sentence || row.next_line < self.header.line)
    }

    /// Whether the title is plainly one, whatever the table holds.
    fn has_plain_title(&self) -> bool {
        let Cut { title, header, body, width } = *self;
        if self.is_sparse() {
            let is_text = |row: &Row| self.is_comment(row) && row.fields[0].starts_with("# ");
            return header.width() == width && !header.is_comment() && title.iter().all(is_text);
        }
        let is_apart = |row: &Row| {
            let is_narrow = row.reach() + usize::from(!row.has_values()) < header.reach();
            header.follows_gap && (row.is_lone() || is_narrow) || row.is_lone() && row.width() > 2
        };
        let has_names = !header.has_values() || numbered_names(header, body).is_some();
        let is_remark = header.is_comment()
            && body.first().is_some_and(|next| next.is_comment() || is_labelled(&header.fields[0]));
        !is_remark
            && title
                .iter()
                .all(|row| self.is_comment(row) || row.is_rule() || has_names && is_apart(row))
    }

    /// Whether the header names the values below it, and the title is unlike both.
    fn has_title_over_names(&self) -> bool {
        let Cut { title, header, body, width } = *self;
        let is_named = |shape: &Shape| {
            shape.named_by(header) > 0 && !header.kinds[0].is_value()
                || shape.kinds.contains(&Kind::Number)
                    && shape.first_row(header, body) == FirstRow::Names
        };
        // The row under a header may give units.
        let mut shapes =
            (0..2).map(|units| Shape::of(body.get(units..).unwrap_or_default(), width));
        let Some(shape) = (!self.is_sparse()).then(|| shapes.find(is_named)).flatten() else {
            return false;
        };
        let is_apart = header.follows_gap && !shape.has_gaps;
        let has_only_names = shape.first_row(header, body) == FirstRow::Names;
        let is_unlike = |row: &Row| {
            let is_padded = row.width() == width && header.filled() == width;
            let is_sparse = row.width() < width || 2 * row.filled() <= width;
            let is_narrow = row.width() != width && row.reach() < width;
            row.is_lone()
                || row.is_comment()
                || row.is_rule()
                || is_sparse && (header.follows_gap || is_padded)
                || has_only_names && (is_narrow || is_apart || self.outranks(row, &shape))
        };
        // Rows of the table itself are no title, however a later row looks.
        let is_row = |row: &Row| {
            row.width() == width
                && !row.is_comment()
                && shape.first_row(row, body) == FirstRow::Values
        };
        title.iter().all(is_unlike) && (is_apart || !title[1..].iter().any(is_row))
    }

    /// Whether the header is rather one than the `upper` row, which is as wide. If that one were,
    /// this would be a row of units, or a row with stray text.
    fn outranks(&self, upper: &Row, shape: &Shape) -> bool {
        let Cut { header, body, width, .. } = *self;
        let is_unit = |cell: &String| {
            let is_abbreviation = cell.len() < 3 && !cell.eq_ignore_ascii_case("id");
            is_abbreviation
                || !cell.chars().all(|it| it.is_alphanumeric() || " _-.".contains(it))
                || UNITS.iter().any(|unit| cell.eq_ignore_ascii_case(unit))
        };
        let names = header.fields.iter().zip(&shape.kinds).filter(|(_, kind)| kind.is_value());
        let is_distinct = header.fields.iter().collect::<HashSet<_>>().len() == width;
        let is_text = header.kinds.iter().all(|kind| *kind == Kind::Text);
        // One hand writes a header, with capitals or without. A title has one.
        let are_small =
            |row: &Row| row.fields.iter().filter(|it| it.starts_with(char::is_lowercase)).count();
        let is_of_one_hand = [0, width].contains(&are_small(header)) && are_small(upper) < width;
        let are_names =
            is_distinct && is_text && is_of_one_hand && !names.map(|it| it.0).any(is_unit);
        let starts_small = |row: &Row, at: usize| {
            row.fields.get(at).is_some_and(|it| it.starts_with(char::is_lowercase))
        };
        let differs_in_case = |at: usize| {
            shape.kinds[at] == Kind::Text
                && starts_small(header, at)
                && !without_remarks(body).iter().any(|row| starts_small(row, at))
        };
        let words =
            |row: &Row| row.fields.iter().map(|it| it.split(' ').count()).max().unwrap_or(0);
        let is_sentence =
            upper.is_spaced && !header.is_spaced && words(upper) > 1 && is_of_one_hand
                || is_labelled(&upper.fields[0])
                || upper.kinds.contains(&Kind::Moment)
                    && shape.first_row(upper, body) != FirstRow::Values;
        is_sentence
            || are_names
                && (shape.named_by(header) > 1
                    || (0..width).any(differs_in_case)
                    || words(upper) >= words(header) + 2)
    }
}
