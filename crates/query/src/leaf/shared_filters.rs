//! Filters that several scans have in common. The rows that pass are found by the first scan to reach a
//! block, and kept for the others.

use std::sync::{Arc, OnceLock};

use bitsift_bitmap::Block;
use bitsift_store::{Segment, Table};
use bitsift_value::Result;
use foldhash::HashMap;

use super::code_test::BITMAP_COST;
use super::refine::refine;
use super::{Filter, Predicate};
use crate::expr::Expr;
use crate::expr::conjuncts;
use crate::plan::{Plan, Query, Scan};
use crate::runtime::{Budget, parallel};
use crate::selection::KeptRows;
use crate::selection::Workspace;

/// So many rows of a block are kept as a list, which is what their readers want.
const MOST_LISTED: u32 = 1024;
/// Below this share of the rows, a list is quicker than even one stored bitmap.
const LISTED_SHARE: f64 = 1.0 / 128.0;

/// Those of some queries.
#[derive(Default)]
pub(crate) struct SharedFilters {
    filters: Vec<SharedFilter>,
    /// The most that their rows can take.
    pub bytes: u64,
}

pub(crate) struct SharedFilter {
    table: Table,
    /// As they read the table's columns by their positions.
    conditions: Vec<Expr>,
    scans: usize,
    segments: OnceLock<Vec<Arc<SharedRows>>>,
}

/// The rows of one segment that pass a shared filter.
pub(crate) struct SharedRows {
    pub filter: Filter,
    pub scans: usize,
    segment: Arc<Segment>,
    /// Empty if the filter is as quick as a copy of its rows.
    blocks: Vec<OnceLock<KeptRows>>,
}

fn address(table: &Table) -> usize {
    Arc::as_ptr(&table.segments).addr()
}

impl SharedFilters {
    /// For `queries` whose conditions have been moved into their scans.
    pub fn of<'a>(queries: impl IntoIterator<Item = &'a Query>, budget: &Budget) -> Self {
        let mut scans: Vec<Scan> = Vec::new();
        for query in queries {
            for projection in query.arena.subplans.borrow().iter().chain([&query.root]) {
                projection.plan.for_each(&mut |plan| match plan {
                    Plan::Scan(scan) | Plan::TagCounts { scan, .. } if !scan.filter.is_empty() => {
                        scans.push(scan.clone())
                    }
                    _ => {}
                });
            }
        }
        let mut shared = SharedFilters::default();
        if scans.len() < 2 {
            return shared;
        }
        for filter in common_parts(&scans).into_iter().filter(|it| it.scans > 1) {
            let blocks: usize = filter.table.segments.iter().map(|it| it.blocks()).sum();
            let bytes = shared.bytes + (blocks * size_of::<Block>()) as u64;
            if budget.affords(bytes) {
                shared.bytes = bytes;
                shared.filters.push(filter);
            }
        }
        shared
    }

    /// The one that does the most of these `conditions`, and those that it leaves.
    pub fn find(&self, table: &Table, conditions: &[Expr]) -> Option<(&SharedFilter, Vec<Expr>)> {
        let own = self.filters.iter().filter(|it| address(&it.table) == address(table));
        let fitting = own.filter_map(|it| Some((it, it.leaves(conditions)?)));
        fitting.min_by_key(|(_, rest)| rest.len())
    }
}

/// Of each scan, the conditions that another has too. Those with the most scans come first.
fn common_parts(scans: &[Scan]) -> Vec<SharedFilter> {
    let parts = |scan: &Scan| {
        Vec::from_iter(scan.filter.iter().flat_map(|it| conjuncts(&scan.localize(it))))
    };
    let (all, mut uses) = (Vec::from_iter(scans.iter().map(parts)), HashMap::default());
    for (scan, conditions) in scans.iter().zip(&all) {
        for condition in conditions.iter().filter(|it| !it.is_volatile() && !it.has_subquery()) {
            *uses.entry((address(&scan.table), condition)).or_insert(0) += 1;
        }
    }
    let (mut places, mut filters) = (HashMap::default(), Vec::new());
    for (Scan { table, .. }, own) in scans.iter().zip(&all) {
        let is_common = |it: &&Expr| uses.get(&(address(table), *it)).is_some_and(|&it| it > 1);
        let mut conditions = Vec::from_iter(own.iter().filter(is_common).cloned());
        if conditions.len() < own.len() {
            conditions.retain(Expr::cannot_fail);
        }
        if conditions.is_empty() {
            continue;
        }
        let at = *places.entry((address(table), conditions.clone())).or_insert(filters.len());
        if at == filters.len() {
            let (table, segments) = (table.clone(), OnceLock::new());
            filters.push(SharedFilter { table, conditions, scans: 0, segments });
        }
        filters[at].scans += 1;
    }
    filters.sort_by_key(|it| !it.scans);
    filters
}

impl SharedFilter {
    /// The other `conditions`, if all its own are among those. One that can fail must not run before
    /// another that was to keep rows from it.
    fn leaves(&self, conditions: &[Expr]) -> Option<Vec<Expr>> {
        let (mut own, all) = (self.conditions.iter().peekable(), conditions.iter());
        let rest =
            Vec::from_iter(all.flat_map(conjuncts).filter(|it| own.next_if_eq(&it).is_none()));
        let is_safe = rest.is_empty() || self.conditions.iter().all(Expr::cannot_fail);
        (own.peek().is_none() && is_safe).then_some(rest)
    }

    /// It is made ready for each segment only once.
    pub(super) fn segments(&self) -> Result<&[Arc<SharedRows>]> {
        if let Some(known) = self.segments.get() {
            return Ok(known);
        }
        let predicate = Predicate::of_all(&self.conditions)?;
        let made = parallel::map(self.table.segments.len(), |at| {
            let segment = self.table.segments[at].clone();
            let filter = Filter::new(&predicate, &segment)?;
            let pays = filter.maybe != filter.surely
                && (filter.cost >= 2.0 * BITMAP_COST || filter.share < LISTED_SHARE);
            let blocks = (0..if pays { segment.blocks() } else { 0 }).map(|_| OnceLock::new());
            let blocks = blocks.collect();
            Ok(Arc::new(SharedRows { filter, scans: self.scans, segment, blocks }))
        })?;
        Ok(self.segments.get_or_init(|| made))
    }
}

impl SharedRows {
    /// Whether its rows are kept at all.
    pub fn keeps_rows(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// `None` where the filter is as quick.
    pub(super) fn kept(&self, block: usize, work: &mut Workspace) -> Result<Option<&KeptRows>> {
        let Some(place) = self.blocks.get(block).filter(|_| self.filter.surely >> block & 1 == 0)
        else {
            return Ok(None);
        };
        if let Some(known) = place.get() {
            return Ok(Some(known));
        }
        let found = work.with_selection(|passing, work| {
            let narrow = |rows: &mut Block| refine(&self.filter, block, rows, work);
            passing.reset(&self.segment, block, Some(narrow))?;
            Result::Ok(match passing.count {
                0 => KeptRows::Listed(Vec::new()),
                1..=MOST_LISTED => KeptRows::Listed(passing.members().to_vec()),
                count => KeptRows::Marked(Block::copy_of(passing.rows().bytes()), count),
            })
        })?;
        Ok(Some(place.get_or_init(|| found)))
    }

    /// As [`refine`].
    pub(super) fn refine(
        &self,
        block: usize,
        rows: &mut Block,
        work: &mut Workspace,
    ) -> Result<bool> {
        Ok(match self.kept(block, work)? {
            None => refine(&self.filter, block, rows, work)?,
            Some(KeptRows::Marked(kept, _)) => rows.and(kept.bytes()),
            Some(KeptRows::Listed(kept)) => work.with_block(|marked, _| {
                marked.clear();
                kept.iter().for_each(|&row| marked.insert(row));
                rows.and(marked.bytes())
            }),
        })
    }
}
