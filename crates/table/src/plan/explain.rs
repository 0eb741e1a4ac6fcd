//! A plan in words.

use bitsift_store::{Layout, Segment};
use bitsift_value::{Result, Value, excerpt};

use super::{CodeRange, CodeTest, Filter, Measure, Method, Piece, Query, SortKey, Step, TagTest};
use crate::Index;
use crate::expr::{ELEMENT, Expr, POSITION};

/// Segments have codes and layouts of their own, so their filters can differ.
const MOST_VARIANTS: usize = 3;
const MOST_ITEMS: usize = 6;

/// The lines of `EXPLAIN`, given the filter of each segment.
pub(crate) fn explain(index: &Index, query: &Query, filters: &[Filter]) -> Result<Vec<String>> {
    let blocks: usize = index.segments.iter().map(|segment| segment.blocks()).sum();
    let (table, rows, segments) = (excerpt(&index.names[0]), index.rows(), index.segments.len());
    let mut lines =
        vec![format!("table {table}: rows {rows}, blocks {blocks}, segments {segments}")];

    let mut variants: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    for (number, (segment, filter)) in index.segments.iter().zip(filters).enumerate() {
        let mut steps = Vec::new();
        describe_filter(index, segment, filter, 1, &mut steps)?;
        match variants.iter_mut().find(|(known, _)| *known == steps) {
            Some((_, numbers)) => numbers.push(number.to_string()),
            None => variants.push((steps, vec![number.to_string()])),
        }
    }
    let count = variants.len();
    for (steps, numbers) in variants.into_iter().take(MOST_VARIANTS) {
        let place =
            if count == 1 { String::new() } else { format!(" in segment {}", list(numbers, ", ")) };
        lines.push(format!("filter each block{place}:"));
        lines.extend(steps);
    }
    if count > MOST_VARIANTS {
        lines.push(format!(
            "and {} more such filters for the other segments",
            count - MOST_VARIANTS
        ));
    }
    let are_counted =
        filters.iter().zip(index.segments.iter()).all(|(it, segment)| it.has_stored_count(segment));
    describe_result(index, query, are_counted, &mut lines);
    Ok(lines)
}

fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(MOST_ITEMS).collect::<Vec<_>>().join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown}{separator}{more} more"),
    }
}

fn describe_filter(
    index: &Index,
    segment: &Segment,
    filter: &Filter,
    depth: usize,
    lines: &mut Vec<String>,
) -> Result<()> {
    let (text, parts) = match &filter.step {
        Step::Settled if filter.surely == segment.all_blocks() => ("every row".into(), &[][..]),
        Step::Settled => ("no row".into(), &[][..]),
        Step::All(parts) => ("AND, stopping when no row is left".into(), &parts[..]),
        Step::Any(parts) => ("OR".into(), &parts[..]),
        Step::Null { column, .. } => {
            let name = column_name(index, *column);
            (format!("{name}: NOT bitmap({name} IS NOT NULL)"), &[][..])
        }
        Step::Codes(test) => (describe_test(index, test)?, &[][..]),
        Step::Tags(TagTest { column, bitmaps, all, negated, .. }) => {
            let (name, count) = (column_name(index, *column), bitmaps.len());
            let (not, operation) =
                (if *negated { "NOT " } else { "" }, if *all { "AND" } else { "OR" });
            (format!("{name} (tags): {not}the {operation} of {count} tag bitmaps"), &[][..])
        }
        Step::Rows { condition, .. } => {
            let condition = condition.describe(&|column| column_name(index, column));
            (format!("decode the rows that are left, and compute {condition}"), &[][..])
        }
    };
    lines.push("  ".repeat(depth) + &text);
    parts.iter().try_for_each(|part| describe_filter(index, segment, part, depth + 1, lines))
}

fn column_name(index: &Index, column: usize) -> String {
    match column {
        ELEMENT => "element".into(),
        POSITION => "position".into(),
        _ => excerpt(&index.field(column).name),
    }
}

fn describe_test(index: &Index, test: &CodeTest) -> Result<String> {
    let (name, data_type) = (column_name(index, test.column), index.field(test.column).data_type);
    let header = &test.reader.header;
    let mut decoder = test.reader.decoder();
    let mut value = |code| -> Result<String> {
        let shown = excerpt(&Value::of_cell(decoder.cell(Some(code))?, data_type).to_string());
        Ok(if data_type.is_number() { shown } else { format!("'{shown}'") })
    };
    let mut equalities = |bins: &[usize]| -> Result<String> {
        let bitmaps =
            bins.iter().map(|&bin| Ok(format!("bitmap({})", value(header.bins[bin].first)?)));
        Ok(list(bitmaps.collect::<Result<Vec<_>>>()?, " OR "))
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
            (header.layout, list(pieces.iter().map(piece).collect::<Result<Vec<_>>>()?, " OR "))
        }
        Method::Slices => {
            let range = |range: &CodeRange| match range.first == range.last {
                true => value(range.first),
                false => Ok(format!("{} to {}", value(range.first)?, value(range.last)?)),
            };
            let ranges = list(test.ranges.iter().map(range).collect::<Result<Vec<_>>>()?, ", ");
            let has_blooms = header.blooms.is_some() && CodeRange::are_few(&test.ranges);
            let first = if has_blooms { "Bloom filter, then " } else { "" };
            (
                Layout::Sliced,
                format!("{first}compare up to {} bit slices with {ranges}", test.reader.width()),
            )
        }
    };
    Ok(format!("{name} ({layout}): {operations}"))
}

fn describe_result(index: &Index, query: &Query, are_counted: bool, lines: &mut Vec<String>) {
    let column = |expr: &Expr| expr.describe(&|column| column_name(index, column));
    let mut slots = Vec::new();
    if let Some(grouping) = &query.grouping {
        lines.extend(grouping.unnest.as_ref().map(|unnest| {
            format!(
                "unnest {}: popcount of each tag's bitmap, or decode the lists",
                column(&unnest.list)
            )
        }));
        slots.extend(grouping.keys.iter().map(column));
        if !slots.is_empty() {
            lines.push(format!(
                "group by {}: split by bitmaps, or by codes from the slices",
                list(slots.clone(), ", ")
            ));
        }
        for aggregate in &grouping.aggregates {
            let is_stored = aggregate.argument.as_ref().is_none_or(|it| it.as_column().is_some());
            let how = match (aggregate.measure, aggregate.distinct) {
                _ if are_counted && grouping.is_one_count() => "stored counts",
                (Measure::Count, false) if is_stored => "popcount",
                (Measure::Count, true) if is_stored => "a set of codes from the slices",
                (Measure::Sum | Measure::Avg, false) if is_stored => {
                    "popcount of each slice, or codes from the slices"
                }
                (Measure::Min, _) if is_stored => "block minimums, then slices from the top",
                (Measure::Max, _) if is_stored => "block maximums, then slices from the top",
                _ => "values from the slices",
            };
            let call = aggregate.describe(&|column| column_name(index, column));
            lines.push(format!("{call}: {how}"));
            slots.push(call);
        }
    }
    let result = |expr: &Expr| match query.grouping {
        Some(_) => expr.describe(&|slot| slots[slot].clone()),
        None => column(expr),
    };
    let having = query.grouping.as_ref().and_then(|grouping| grouping.having.as_ref());
    lines.extend(having.map(|having| format!("having {}", result(having))));
    if !query.order.is_empty() {
        let key = |SortKey { expr, descending, .. }: &SortKey| {
            result(expr) + if *descending { " DESC" } else { "" }
        };
        let ranks = query.limit.is_some()
            && query.grouping.is_none()
            && query.order[0].expr.as_column().is_some();
        let how =
            if ranks { ": top rows by slices, skipping blocks that cannot place" } else { "" };
        lines.push(format!("order by {}{how}", list(query.order.iter().map(key), ", ")));
    }
    lines.extend((query.offset > 0).then(|| format!("offset {}", query.offset)));
    lines.extend(query.limit.map(|limit| format!("limit {limit}")));
    if query.grouping.is_none() {
        lines.push(format!(
            "fetch {} from the slices",
            list(query.outputs.iter().map(column), ", ")
        ));
    }
}
