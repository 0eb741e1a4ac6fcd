//! Quantiles of a stored column over all rows that pass, with no value kept.
//!
//! Each segment's rows are counted in a few thousand *spans* of codes. The spans that can hold a wanted rank
//! are then cut up and counted again, until they are single codes.

use std::sync::Arc;

use bitsift_store::ColumnReader;
use bitsift_value::{Batch, Column, Datum, Result};

use super::scan::Task;
use super::{Grouping, Scan, group};
use crate::aggregate::quantile;
use crate::plan::{Aggregate, Measure};
use crate::runtime::{Stage, parallel};
use crate::selection::keep_present;

/// Fewer values are listed and ranked sooner.
const FEWEST_ROWS: u64 = 50_000;
/// A span is cut into up to so many parts.
const PART_BITS: u32 = 12;
const PARTS: usize = 1 << PART_BITS;
/// A segment with more spans around a rank has narrower ones than another, whose turn it is.
const MOST_CUT: usize = 4;

/// Some codes that rows have.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    last: u64,
    /// With those of the spans before it.
    rows_so_far: u32,
}

impl Span {
    /// Each of its parts has `1 << shift` codes.
    fn shift(self) -> u32 {
        (u64::BITS - (self.last - self.first).leading_zeros()).saturating_sub(PART_BITS)
    }
}

/// What is known of one segment.
struct Known<'a> {
    tasks: &'a [Task],
    reader: Arc<ColumnReader>,
    spans: Vec<Span>,
    /// The places of those that are to be cut, in order.
    wanted: Vec<usize>,
}

/// As [`group`], or `None` if it has keys, or no quantile that this way finds.
pub(super) fn with_quantiles(scan: &Scan, grouping: &Grouping) -> Result<Option<Batch>> {
    let Grouping { keys, aggregates } = grouping;
    if !keys.is_empty()
        || aggregates.iter().all(|it| ranked_column(it).is_none())
        || scan.expected_rows() < FEWEST_ROWS
        || scan.filters.iter().any(|it| it.cost.is_infinite())
        || !scan
            .runtime
            .budget
            .affords((scan.table.segments.len() * PARTS * size_of::<Span>()) as u64)
    {
        return Ok(None);
    }
    let others = aggregates.iter().filter(|it| ranked_column(it).is_none()).cloned();
    let others = others.chain([Aggregate::COUNT_ROWS]).collect();
    let mut others =
        group(scan, &Grouping { keys: Vec::new(), aggregates: others })?.columns.into_iter();
    let mut columns: Vec<Option<Column>> = aggregates
        .iter()
        .map(|it| ranked_column(it).map_or_else(|| others.next(), |_| None))
        .collect();
    while let Some(next) = columns.iter().position(Option::is_none) {
        let column = ranked_column(&aggregates[next]);
        let places = Vec::from_iter(
            (0..columns.len()).filter(|&at| ranked_column(&aggregates[at]) == column),
        );
        let own = Vec::from_iter(places.iter().map(|&at| &aggregates[at]));
        let column = column.expect("the others are known");
        let values = scan.runtime.stats.uncounted(|| quantiles(scan, column, &own))?;
        for (at, value) in places.into_iter().zip(values) {
            columns[at] = Some(Column::repeated(aggregates[at].data_type(), value.cell(), 1));
        }
    }
    Ok(Some(Batch { columns: columns.into_iter().flatten().collect(), rows: 1 }))
}

fn ranked_column(aggregate: &Aggregate) -> Option<usize> {
    let is_plain =
        matches!(aggregate.measure, Measure::Quantile { .. }) && aggregate.filter.is_none();
    aggregate.argument.as_ref().filter(|it| is_plain && !it.data_type.has_bytes())?.as_column()
}

fn quantiles(scan: &Scan, column: usize, aggregates: &[&Aggregate]) -> Result<Vec<Datum>> {
    let (mut segments, mut claim) = (Vec::new(), scan.runtime.budget.claim());
    for tasks in scan.tasks.chunk_by(|a, b| a.segment == b.segment) {
        let reader = scan.segment(tasks[0]).column(column)?;
        let spans = vec![Span { first: 0, last: reader.header.max_code, rows_so_far: 0 }];
        segments.push(Known { tasks, reader, spans, wanted: vec![0] });
    }
    cut(scan, &mut segments)?;
    let count = segments.iter().map(|it| it.rows_before(it.spans.len()) as usize).sum();
    let mut ranks = Vec::new();
    for aggregate in aggregates {
        quantile(aggregate, count, |rank| {
            ranks.push(rank);
            Datum::Key(0)
        });
    }
    ranks.sort_unstable();
    ranks.dedup();
    loop {
        let mut keys = Vec::new();
        for &rank in &ranks {
            scan.runtime.check()?;
            let least = key_at(&segments, rank, |span| span.first)?;
            let greatest = key_at(&segments, rank, |span| span.last)?;
            for segment in segments.iter_mut().filter(|_| least < greatest) {
                segment.want_between(least, greatest)?;
            }
            keys.push(least);
        }
        if segments.iter().all(|it| it.wanted.is_empty()) {
            let nth = |rank| Datum::Key(keys[ranks.partition_point(|&it| it < rank)]);
            return Ok(aggregates.iter().map(|it| quantile(it, count, nth)).collect());
        }
        let spans = segments.iter().map(|it| it.spans.len() + it.most_parts());
        claim.set(spans.sum::<usize>() * size_of::<Span>())?;
        cut(scan, &mut segments)?;
    }
}

/// The key that would be at `rank` if all rows of each span had the code at one `end` of it.
fn key_at(segments: &[Known], rank: usize, end: fn(&Span) -> u64) -> Result<i128> {
    let (mut low, mut high) = (i128::MAX, i128::MIN);
    for Known { reader, .. } in segments.iter().filter(|it| !it.spans.is_empty()) {
        (low, high) = (low.min(reader.key(0)?), high.max(reader.key(reader.header.max_code)?));
    }
    while low < high {
        let (middle, mut rows) = (low.wrapping_add_unsigned(high.abs_diff(low) / 2), 0);
        for segment in segments {
            rows += segment.rows_before(segment.spans_while(end, |key| key <= middle)?) as usize;
        }
        if rows > rank { high = middle } else { low = middle + 1 }
    }
    Ok(low)
}

/// Counts the parts of each wanted span, which then take its place.
fn cut(scan: &Scan, segments: &mut [Known]) -> Result<()> {
    segments.iter_mut().for_each(|it| {
        it.wanted.sort_unstable();
        it.wanted.dedup()
    });
    let counts = parallel::map_each(usize::MAX, segments.iter(), |it| it.count_parts(scan))?;
    for (segment, counts) in segments.iter_mut().zip(counts) {
        let (wanted, mut spans, mut rows_so_far) =
            (std::mem::take(&mut segment.wanted), Vec::new(), 0);
        let mut cuts = wanted.into_iter().zip(counts.chunks(PARTS)).peekable();
        for (at, &span) in segment.spans.iter().enumerate() {
            let Some((_, counts)) = cuts.next_if(|it| it.0 == at) else {
                rows_so_far = spans.push_mut(span).rows_so_far;
                continue;
            };
            for (part, &rows) in (0u64..).zip(counts).filter(|it| *it.1 > 0) {
                let first = span.first + (part << span.shift());
                let last = first.saturating_add((1 << span.shift()) - 1).min(span.last);
                rows_so_far += rows;
                spans.push(Span { first, last, rows_so_far });
            }
        }
        segment.spans = spans;
    }
    Ok(())
}

impl Known<'_> {
    fn rows_before(&self, span: usize) -> u32 {
        span.checked_sub(1).map_or(0, |before| self.spans[before].rows_so_far)
    }

    fn most_parts(&self) -> usize {
        self.wanted.len() * PARTS
    }

    /// How many of the first spans have a key at one `end` for which a test `holds`.
    fn spans_while(&self, end: fn(&Span) -> u64, holds: impl Fn(i128) -> bool) -> Result<usize> {
        let mut failure = Ok(());
        let count = self.spans.partition_point(|span| {
            self.reader.key(end(span)).map_err(|error| failure = Err(error)).is_ok_and(&holds)
        });
        failure.map(|()| count)
    }

    /// Notes that its spans which reach between two keys are to be cut, if those are few.
    fn want_between(&mut self, least: i128, greatest: i128) -> Result<()> {
        let first = self.spans_while(|span| span.last, |key| key < least)?;
        let reaching = first..self.spans_while(|span| span.first, |key| key <= greatest)?;
        if reaching.len() <= MOST_CUT {
            self.wanted.extend(reaching.filter(|&at| self.spans[at].first < self.spans[at].last));
        }
        Ok(())
    }

    /// The rows in each of [`PARTS`] parts of each wanted span.
    fn count_parts(&self, scan: &Scan) -> Result<Vec<u32>> {
        let (reader, mut counts) = (&*self.reader, vec![0; self.most_parts()]);
        let wanted = Vec::from_iter(self.wanted.iter().map(|&at| self.spans[at]));
        let whole = Span { first: 0, last: reader.header.max_code, rows_so_far: 0 };
        let (shift, mut is_near) = (whole.shift(), [false; PARTS]);
        for span in &wanted {
            is_near[(span.first >> shift) as usize..=(span.last >> shift) as usize].fill(true);
        }
        let reaches = |task: &&Task| {
            let zone = reader.zone(task.block);
            wanted.iter().any(|it| it.first <= zone.max && zone.min <= it.last)
        };
        for &task in self.tasks.iter().filter(reaches) {
            scan.visit(task, Stage::Aggregate, |selection, work| {
                if reader.has_nulls(task.block) {
                    selection.narrow(|rows| keep_present(reader, task.block, rows, work))?;
                }
                if selection.count == 0 {
                    return Ok(());
                }
                let (members, buffers) =
                    (selection.members(), (&mut work.slicer, &mut work.codes.codes));
                let (counts, wanted, is_near) = (&mut counts[..], &wanted[..], &is_near);
                if (wanted[0].first, wanted[0].last) == (whole.first, whole.last) {
                    return reader.for_each_code(
                        (task.block, members),
                        whole.last,
                        buffers,
                        move |_, code| counts[(code >> shift) as usize % PARTS] += 1,
                    );
                }
                reader.for_each_code((task.block, members), whole.last, buffers, move |_, code| {
                    if is_near[(code >> shift) as usize % PARTS]
                        && let at = wanted.partition_point(|it| it.last < code)
                        && let Some(span) = wanted.get(at).filter(|it| it.first <= code)
                    {
                        counts[at * PARTS + ((code - span.first) >> span.shift()) as usize] += 1
                    }
                })
            })?;
        }
        Ok(counts)
    }
}
