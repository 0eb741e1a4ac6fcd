//! A table's filter in words.

use bitsift_store::{Layout, Segment, Table};
use bitsift_value::{Result, Value, excerpt};

use super::{CodeRange, CodeTest, Filter, KeyTest, Method, Piece, Scan, Step, TagTest};
use crate::plan::{Aggregate, Measure};

/// Segments have codes and layouts of their own, so their filters can differ.
const MOST_VARIANTS: usize = 3;
const MOST_ITEMS: usize = 6;
const AND: &str = "AND, stopping when no row is left";

/// The lines of `EXPLAIN` for the table with this `name`.
pub(crate) fn describe(name: &str, Scan { table, filters, .. }: &Scan) -> Result<Vec<String>> {
    let blocks: usize = table.segments.iter().map(|segment| segment.blocks()).sum();
    let (rows, segments) = (table.rows(), table.segments.len());
    let mut lines =
        vec![format!("table {name}: rows {rows}, blocks {blocks}, segments {segments}")];

    let mut variants: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    for (number, (segment, filter)) in table.segments.iter().zip(filters).enumerate() {
        let mut steps = Vec::new();
        describe_filter(table, segment, filter, 1, &mut steps)?;
        match variants.iter_mut().find(|(known, _)| *known == steps) {
            Some((_, numbers)) => numbers.push(number.to_string()),
            None => variants.push((steps, vec![number.to_string()])),
        }
    }
    let count = variants.len();
    for (steps, numbers) in variants.into_iter().take(MOST_VARIANTS) {
        let place = if count == 1 {
            String::new()
        } else {
            format!(" in segment {}", first_few(numbers, ", "))
        };
        lines.push(format!("filter each block{place}:"));
        lines.extend(steps);
    }
    if count > MOST_VARIANTS {
        lines.push(format!(
            "and {} more such filters for the other segments",
            count - MOST_VARIANTS
        ));
    }
    Ok(lines)
}

/// The first items, and the number of the others.
pub(crate) fn first_few(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(MOST_ITEMS).collect::<Vec<_>>().join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown}{separator}{more} more"),
    }
}

fn describe_filter(
    table: &Table,
    segment: &Segment,
    filter: &Filter,
    depth: usize,
    lines: &mut Vec<String>,
) -> Result<()> {
    let (text, parts) = match &filter.step {
        Step::Settled if filter.surely == segment.all_blocks() => ("every row".into(), &[][..]),
        Step::Settled => ("no row".into(), &[][..]),
        Step::All(parts) => (AND.into(), &parts[..]),
        Step::Any(parts) => ("OR".into(), &parts[..]),
        Step::Shared { rows, rest, is_rest_first } if *is_rest_first || !rows.keeps_rows() => {
            let mut parts = vec![&**rest, &rows.filter];
            parts.rotate_left(usize::from(!is_rest_first));
            parts.retain(|it| {
                it.surely != segment.all_blocks() || !matches!(it.step, Step::Settled)
            });
            let is_both = parts.len() > 1;
            lines.extend(is_both.then(|| "  ".repeat(depth) + AND));
            let depth = depth + usize::from(is_both);
            return parts
                .iter()
                .try_for_each(|it| describe_filter(table, segment, it, depth, lines));
        }
        Step::Shared { rows, rest, .. } => {
            let text = format!("one bitmap, which {} scans share:", rows.scans);
            lines.push("  ".repeat(depth) + &text);
            describe_filter(table, segment, &rows.filter, depth + 1, lines)?;
            if rest.surely != segment.all_blocks() {
                lines.push("  ".repeat(depth) + "and then:");
                describe_filter(table, segment, rest, depth + 1, lines)?;
            }
            return Ok(());
        }
        Step::Null { column, .. } => {
            let name = column_name(table, *column);
            (format!("{name}: NOT bitmap({name} IS NOT NULL)"), &[][..])
        }
        Step::Codes(test) => (describe_test(table, test)?, &[][..]),
        Step::Tags(TagTest { column, bitmaps, all, negated, .. }) => {
            let (name, count) = (column_name(table, *column), bitmaps.len());
            let (not, operation) =
                (if *negated { "NOT " } else { "" }, if *all { "AND" } else { "OR" });
            (format!("{name} (tags): {not}the {operation} of {count} tag bitmaps"), &[][..])
        }
        Step::Grains(test) => {
            let name = column_name(table, test.column);
            (format!("{name}: look up the minute, hour or day of the rows that are left"), &[][..])
        }
        Step::Keys(KeyTest { column, .. }) => (
            format!(
                "{}: look up the codes that are left in a bitmap of keys",
                column_name(table, *column)
            ),
            &[][..],
        ),
        Step::Rows { condition, .. } => {
            let condition = condition.describe(&|column| column_name(table, column));
            (format!("decode the rows that are left, and compute {condition}"), &[][..])
        }
    };
    lines.push("  ".repeat(depth) + &text);
    parts.iter().try_for_each(|part| describe_filter(table, segment, part, depth + 1, lines))
}

pub(super) fn column_name(table: &Table, column: usize) -> String {
    excerpt(&table.field(column).name)
}

fn describe_test(table: &Table, test: &CodeTest) -> Result<String> {
    let (name, data_type) = (column_name(table, test.column), table.field(test.column).data_type);
    let header = &test.reader.header;
    let mut decoder = test.reader.decoder();
    let mut value = |code| -> Result<String> {
        let shown = excerpt(&Value::of_cell(decoder.cell(Some(code))?, data_type).to_string());
        Ok(if data_type.is_number() { shown } else { format!("'{shown}'") })
    };
    let mut equalities = |bins: &[usize]| -> Result<String> {
        let bitmaps =
            bins.iter().map(|&bin| Ok(format!("bitmap({})", value(header.bins[bin].first)?)));
        Ok(first_few(bitmaps.collect::<Result<Vec<_>>>()?, " OR "))
    };
    let not_null = format!("bitmap({name} IS NOT NULL)");
    let (layout, operations) = match &test.method {
        _ if test.ranges.is_empty() => return Ok(format!("{name}: no value matches")),
        Method::AnyOf(bins) => (header.layout, equalities(bins)?),
        Method::NoneOf(bins) if bins.is_empty() => (header.layout, not_null),
        Method::NoneOf(bins) => {
            (header.layout, format!("{not_null} AND NOT ({})", equalities(bins)?))
        }
        Method::Cumulative(pieces) => {
            let piece = |piece: &Piece| {
                let mut text = format!("bitmap(<= {})", value(header.bins[piece.last].last)?);
                if let Some(below) = piece.first.checked_sub(1) {
                    text += &format!(" AND NOT bitmap(<= {})", value(header.bins[below].last)?);
                }
                Ok(text + if piece.recheck.is_some() { ", rechecked on slices" } else { "" })
            };
            (
                header.layout,
                first_few(pieces.iter().map(piece).collect::<Result<Vec<_>>>()?, " OR "),
            )
        }
        Method::Slices => {
            let range = |range: &CodeRange| match range.first == range.last {
                true => value(range.first),
                false => Ok(format!("{} to {}", value(range.first)?, value(range.last)?)),
            };
            let ranges =
                first_few(test.ranges.iter().map(range).collect::<Result<Vec<_>>>()?, ", ");
            let has_blooms = header.blooms.is_some() && CodeRange::are_few(&test.ranges);
            let first = if has_blooms { "Bloom filter, then " } else { "" };
            let (layout, codes) = match test.reader.is_sliced() {
                true => (Layout::Sliced, format!("up to {} bit slices", test.reader.width())),
                false => (Layout::Packed, format!("codes of {} bits", test.reader.width())),
            };
            (layout, format!("{first}compare {codes} with {ranges}"))
        }
    };
    Ok(format!("{name} ({layout}): {operations}"))
}

/// How an aggregate on a table is computed. If it `is_counted`, no block is read.
pub(crate) fn describe_method(aggregate: &Aggregate, is_counted: bool) -> &'static str {
    let is_stored = aggregate.argument.as_ref().is_none_or(|it| it.as_column().is_some());
    match (aggregate.measure, aggregate.distinct) {
        _ if is_counted => "stored counts",
        (Measure::Count, false) if is_stored => "popcount",
        (Measure::Count, true) if is_stored => "a set of codes from the slices",
        (Measure::Sum | Measure::Avg, false) if is_stored => {
            "popcount of each slice, or codes from the slices"
        }
        (Measure::Min, _) if is_stored => "block minimums, then slices from the top",
        (Measure::Max, _) if is_stored => "block maximums, then slices from the top",
        _ => "values from the slices",
    }
}
