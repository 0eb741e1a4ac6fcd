//! Runs a query. [`scan`] takes one block at a time through the whole filter, and hands the rows
//! that pass to [`stream`], [`sort`] or [`group`].

mod accumulator;
mod answer;
mod budget;
mod code_counts;
mod distinct;
mod extreme;
mod fetch;
mod group;
mod group_keys;
mod group_table;
mod groups;
mod partial;
mod quantile;
mod refine;
mod scan;
mod selection;
mod share;
mod sort;
mod sorter;
mod stats;
mod stream;
mod sum;
mod tag_counts;
mod variance;

use std::time::Instant;

pub use answer::Answer;
pub(crate) use budget::{Budget, Claim};

use self::answer::Batches;
use self::scan::Scan;
use self::stats::{Stage, Stats};
use bitsift_value::{Error, Result};

use crate::Index;
use crate::plan::{Mode, Query, explain, near_misses};

/// Runs the query that `bind` makes.
pub(crate) fn run(index: &Index, bind: impl FnOnce() -> Result<Query>) -> Result<Answer> {
    let start = Instant::now();
    let query = bind()?;
    if query.mode == Mode::Edit {
        return Err(Error::query("this call only reads; `execute` runs DELETE and UPDATE"));
    }
    let stats = Stats::new(query.mode == Mode::Analyze);
    stats.add_time(Stage::Parse, start);
    let scan = std::sync::Arc::new(Scan::new(index, &query.filter, stats)?);
    if query.mode == Mode::Run {
        let batches = execute(&scan, &query)?;
        return answer(index, query, batches);
    }
    let mut analysis = Vec::new();
    if query.mode == Mode::Analyze {
        let rows =
            execute(&scan, &query)?.map(|batch| Ok(batch?.rows() as u64)).sum::<Result<u64>>()?;
        analysis = scan.stats.report(rows, start.elapsed());
    }
    let plan = explain(index, &query, &scan.filters)?;
    Ok(Answer::plan(index, plan.into_iter().chain([scan.skipping()]).chain(analysis).collect()))
}

/// For each segment the rows that an edit matches, and what an update makes of them.
pub(crate) fn run_edit(
    index: &Index,
    query: Query,
) -> Result<(Vec<bitsift_bitmap::Roaring>, Answer)> {
    let scan = std::sync::Arc::new(Scan::new(index, &query.filter, Stats::new(false))?);
    let batches = execute(&scan, &query)?;
    Ok((scan.passing_rows()?, answer(index, query, batches)?))
}

fn answer(index: &Index, query: Query, batches: Batches) -> Result<Answer> {
    let sources = query.outputs.iter().map(|output| query.sources(output)).collect();
    let mut notices = query.notices;
    for (rows, notice) in near_misses(index, &query.filter)? {
        // A dictionary also has the texts of deleted rows.
        let is_live = index.segments.iter().all(|it| it.entry.deleted.is_none())
            || Scan::new(index, &rows, Stats::new(false))?
                .passing_rows()?
                .iter()
                .any(|it| !it.is_empty());
        notices.extend(is_live.then_some(notice));
    }
    let mut answer = Answer::new(index, query.fields, batches, notices);
    answer.sources = sources;
    Ok(answer)
}

fn execute(scan: &std::sync::Arc<Scan>, query: &Query) -> Result<Batches> {
    Ok(match &query.grouping {
        _ if query.limit == Some(0) => Box::new(std::iter::empty()),
        Some(grouping) => Box::new(std::iter::once(Ok(group::run(scan, query, grouping)?))),
        None if query.order.is_empty() => Box::new(stream::run(scan.clone(), query)?),
        None => Box::new(sort::run(scan.clone(), query)?),
    })
}
