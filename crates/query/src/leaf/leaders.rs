//! Of many groups, those that a `LIMIT` can keep. Their rows are found first, and only those are grouped.

use bitsift_value::{Batch, Cell, Result};

use super::Predicate;
use super::counters::Counters;
use super::group::{Grouping, group_subset};
use super::scan::Scan;
use super::subset::Subset;
use crate::expr::{Expr, Function, Ranges, logic};
use crate::plan::{Aggregate, Leaders};

/// So many groups are soon made in a plain table.
const FEW_GROUPS: u64 = 1 << 15;
/// Of so small a part of the rows, any number are made sooner than all in partitions.
const SMALL_ONE_IN: u64 = 8;
/// The first groups are looked for in so many rows for each.
const ROWS_A_FIRST_GROUP: usize = 64;
/// A few of the fullest counters are so only because several groups share them.
const SPARE_COUNTERS: usize = 4;

/// Whole groups in the order of their first rows, among which are the `leaders`. `None` if too many
/// would be needed.
pub(crate) fn leading_groups(
    scan: &Scan,
    grouping: &Grouping,
    leaders: Leaders,
) -> Result<Option<Batch>> {
    match leaders.by_count {
        Some(aggregate) => largest(scan, grouping, aggregate, leaders),
        None => first(scan, grouping, leaders.groups),
    }
}

/// Only the rows of a counter with as many rows as the last leader counts can be those of a leader.
fn largest(scan: &Scan, grouping: &Grouping, by: usize, leaders: Leaders) -> Result<Option<Batch>> {
    let Grouping { keys, aggregates } = grouping;
    // The groups of `rows`, and what the last leader among them counts.
    let ranked = |rows: &Subset| -> Result<(Batch, u32)> {
        let groups = group_subset(rows, grouping)?;
        let mut counts = groups.columns[keys.len() + by].map_keys(|count| count as u32);
        counts.sort_unstable_by_key(|&it| !it);
        Ok((groups, counts.get(leaders.groups - 1).copied().unwrap_or(0)))
    };
    // Each round keeps the rows of counters with `reached` rows, which so many groups are known to have.
    let (mut rows, mut reached, mut seed) = (Subset::all(scan), 0, 0);
    loop {
        let counters = Counters::new(&rows, keys, seed)?;
        let fullest = counters.fullest(leaders.groups + leaders.groups / 4 + SPARE_COUNTERS)?;
        if fullest.rows > reached.max(1)
            && let (best, ..=FEW_GROUPS) = counters.rows_from(fullest.rows, &fullest)?
        {
            let (groups, last) = ranked(&best)?;
            if last >= fullest.rows {
                return Ok(Some(groups));
            }
            reached = reached.max(last);
        }
        let (before, (kept, count)) = (rows.rows(), counters.rows_from(reached.max(2), &fullest)?);
        (rows, seed) = (kept, seed + 1);
        if count <= FEW_GROUPS {
            break;
        } else if rows.rows() > before / 4 * 3 {
            if rows.rows() > scan.expected_rows() / SMALL_ONE_IN {
                return Ok(None);
            }
            break;
        }
    }
    // Of the groups with one row, the first are enough.
    let takes_single_rows = !leaders.has_other_keys && aggregates[by] == Aggregate::COUNT_ROWS;
    let single_rows = if takes_single_rows && reached < 2 { leaders.groups } else { 0 };
    let (groups, last) = ranked(&rows.with_first(single_rows)?)?;
    Ok((takes_single_rows || last >= 2).then_some(groups))
}

/// The keys of the first `count` groups become a filter.
fn first(scan: &Scan, grouping: &Grouping, count: usize) -> Result<Option<Batch>> {
    let none = Subset::listed(scan, vec![Vec::new(); scan.tasks.len()]);
    let keys_alone = Grouping { keys: grouping.keys.clone(), aggregates: Vec::new() };
    let groups = group_subset(&none.with_first(ROWS_A_FIRST_GROUP * count)?, &keys_alone)?;
    if groups.rows < count || grouping.aggregates.is_empty() {
        return Ok(Some(groups).filter(|it| it.rows >= count));
    }
    let mut tests = Vec::new();
    for (key, values) in grouping.keys.iter().zip(&groups.columns) {
        let Some(column) = stored_column(key) else { continue };
        let (nulls, known): (Vec<Cell>, Vec<Cell>) =
            values.cells().take(count).partition(|&it| it == Cell::Null);
        let known =
            Ranges::union(known.into_iter().map(|it| Ranges::between(it, it, key.data_type)));
        let mut either =
            vec![Predicate::of(&logic::test(Function::Within(known), key.clone())?, true)?];
        either.extend(nulls.first().map(|_| Predicate::Null { column }));
        tests.push(Predicate::combine(false, either));
    }
    if tests.is_empty() {
        return Ok(None);
    }
    let most = scan.runtime.budget.batch_bytes(scan.expected_rows() / SMALL_ONE_IN);
    let rows = Subset::meeting(scan, &Predicate::combine(true, tests), most)?;
    rows.map(|rows| group_subset(&rows, grouping)).transpose()
}

/// The column that `key` is, or has the ordinals of.
fn stored_column(key: &Expr) -> Option<usize> {
    match key.as_call() {
        Some((Function::Ordinal(_), [stored])) => stored.as_column(),
        _ => key.as_column(),
    }
}
