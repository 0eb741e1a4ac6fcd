//! Splits a query into *steps*, so that machines can share the work on its large tables.
//!
//! A step is a subplan. Either the *workers* run it, each for some segments, or the *caller* runs it once.
//! Its rows then stand in its readers as constants. The workers' steps that are ready together are a *round*.
//!
//! No plan is sent, since expressions hold closures. Each worker binds and splits the statement itself.
//! So nothing here may depend on more than the statement and its tables, such as on a memory budget.

mod cut;
mod describe;
mod groups;
mod joins;
mod partials;
mod run;

use std::collections::BTreeSet;
use std::sync::Arc;

use bitsift_store::{MAX_SEGMENT_ROWS, Table};
use bitsift_value::{DataType, Result};

use self::cut::Cutter;
use crate::expr::{Expr, Function, Subquery};
use crate::plan::{ColumnId, Needed, Plan, Projection};
use crate::rewrite::{self, Order};
use crate::{Query, Settings};

/// A table with several segments is large if it has this share of the rows of the largest.
const LARGE_ONE_IN: u64 = 4;

/// A query in steps, and the rows of those that have been run.
pub struct Split {
    /// As one process would run it.
    whole: Query,
    /// What is left for the caller to do last. Its subplans are the steps.
    query: Query,
    places: Vec<Place>,
    /// The encoded rows, or keys, of each step.
    known: Vec<Option<Vec<u8>>>,
    /// The steps of the round that is under way.
    running: Vec<usize>,
    /// Why some of the work is not shared.
    reasons: Vec<String>,
    notices: Vec<String>,
}

/// Where a subplan runs.
#[derive(Clone, PartialEq)]
enum Place {
    /// As in one process: when its reader first needs it.
    Reader,
    Caller,
    /// The caller reads the keys of this [`Subquery::InFile`], for a subject of this type.
    File(Subquery, DataType),
    Workers {
        /// Whether its groups must come in the order of their first rows.
        in_order: bool,
    },
}

impl Split {
    /// `is_stored` tells the tables that the workers can open. The others must be sent to them.
    pub fn of(
        query: Query,
        is_stored: &dyn Fn(&Table) -> bool,
        settings: &Settings,
    ) -> Result<Split> {
        settings.clock.apply(|| settings.cancel.apply(|| Split::cut(query, is_stored)))
    }

    fn cut(query: Query, is_stored: &dyn Fn(&Table) -> bool) -> Result<Split> {
        let whole = rewrite::optimize(query)?;
        let mut query = whole.clone();
        let subplans = query.arena.subplans.take();
        let read = reached(&query.root, &subplans, &|_| true);
        let all = || read.iter().map(|&at| &subplans[at]).chain([&query.root]);
        let (large, reasons) = match large_tables(all(), is_stored) {
            Ok(large) => (large, Vec::new()),
            Err(reason) => (Vec::new(), vec![reason.into()]),
        };
        let (uses, is_looping) = (subqueries(all()), looping(&subplans));
        let places = vec![Place::Reader; subplans.len()];
        let mut cutter = Cutter { arena: &query.arena, subplans, places, large, reasons };
        for at in read.into_iter().filter(|&at| !is_looping[at]) {
            let mut subplan = std::mem::take(&mut cutter.subplans[at]);
            let asked = uses.iter().find(|it| number(&it.0) == at).map(|it| &it.0);
            let order = only_what_is_asked(&mut subplan, asked, &cutter)?;
            cutter.visit(&mut subplan.plan, &Needed::by(&subplan.outputs), order, false)?;
            cutter.subplans[at] = subplan;
        }
        let needed = Needed::by(&query.root.outputs);
        cutter.visit(&mut query.root.plan, &needed, Order::SEEN, true)?;
        let Cutter { subplans, mut places, reasons, .. } = cutter;
        // What a step reads runs once before it, so that all its readers see the same rows.
        let steps = subplans.iter().skip(is_looping.len());
        for at in BTreeSet::from_iter(steps.flat_map(|it| reached(it, &subplans, &|_| true))) {
            if is_looping.get(at) == Some(&false) {
                places[at] = match uses.iter().find(|it| number(&it.0) == at) {
                    Some((file @ Subquery::InFile { .. }, own)) => Place::File(file.clone(), *own),
                    _ if is_given(&subplans[at]) => Place::Reader,
                    _ => Place::Caller,
                };
            }
        }
        let known = vec![None; subplans.len()];
        *query.arena.subplans.get_mut() = subplans;
        let (running, notices) = Default::default();
        Ok(Split { whole, query, places, known, running, reasons, notices })
    }

    /// Whether the workers have anything to do.
    pub fn is_shared(&self) -> bool {
        self.places.iter().any(|it| matches!(it, Place::Workers { .. }))
    }
}

/// The tables whose segments are shared out, or why there is none.
fn large_tables<'a>(
    projections: impl Iterator<Item = &'a Projection>,
    is_stored: &dyn Fn(&Table) -> bool,
) -> std::result::Result<Vec<Table>, &'static str> {
    let mut tables = Vec::<&Table>::new();
    for projection in projections {
        projection.plan.for_each(&mut |plan| {
            if let Plan::Scan(scan) | Plan::TagCounts { scan, .. } = plan {
                tables.push(&scan.table);
            }
        });
    }
    let (stored, own): (Vec<&Table>, Vec<&Table>) =
        tables.into_iter().partition(|it| is_stored(it));
    let Some(&largest) = stored.iter().max_by_key(|it| it.rows()).filter(|it| it.rows() > 0) else {
        return Err("the statement reads no rows of a stored index");
    };
    let segment = MAX_SEGMENT_ROWS as u64;
    if own.iter().any(|it| it.rows() > largest.rows().max(segment)) {
        return Err("its largest table is no stored index, and so exists only in the caller");
    }
    let is_large = |table: &&Table| {
        let is_long = table.rows() > segment || LARGE_ONE_IN * table.rows() >= largest.rows();
        Arc::ptr_eq(&table.segments, &largest.segments) || table.segments.len() > 1 && is_long
    };
    Ok(stored.iter().copied().filter(is_large).cloned().collect())
}

/// Drops the rows of a subplan that make no difference to what is `asked` of it. Returns who sees their order.
fn only_what_is_asked(
    subplan: &mut Projection,
    asked: Option<&Subquery>,
    cutter: &Cutter,
) -> Result<Order> {
    let plan = std::mem::take(&mut subplan.plan);
    subplan.plan = match asked {
        Some(Subquery::Exists(_)) if !cutter.large.is_empty() => plan.limit(0, Some(1)),
        // A second row is an error.
        Some(Subquery::Scalar(_)) if !cutter.large.is_empty() => plan.limit(0, Some(2)),
        Some(Subquery::In(_)) if cutter.flows(&plan)? => {
            let keys;
            (keys, subplan.outputs) = cutter.arena.define(std::mem::take(&mut subplan.outputs));
            plan.aggregate(keys, Vec::new())
        }
        _ => plan,
    };
    Ok(if let Some(Subquery::In(_)) = asked { Order::Unseen } else { Order::SEEN })
}

/// Whether the statement and its parameters have its rows, so that each worker has them too.
fn is_given(Projection { plan, outputs }: &Projection) -> bool {
    matches!(plan, Plan::Values { .. })
        && !outputs.iter().any(|it| it.has_subquery() || it.is_volatile())
}

fn number(subquery: &Subquery) -> usize {
    let (Subquery::Scalar(at)
    | Subquery::Exists(at)
    | Subquery::In(at)
    | Subquery::InFile { slot: at, .. }
    | Subquery::InBitmap { slot: at, .. }) = *subquery;
    at
}

/// Each with the type of its subject, or else its own.
fn subqueries<'a>(projections: impl Iterator<Item = &'a Projection>) -> Vec<(Subquery, DataType)> {
    let mut found = Vec::new();
    let mut note = |expr: &Expr| {
        let mut pending = vec![expr];
        while let Some(expr) = pending.pop() {
            let Some((function, arguments)) = expr.as_call().filter(|_| expr.has_subquery()) else {
                continue;
            };
            if let Function::Subquery(subquery) = function {
                found.push((subquery.clone(), arguments.first().unwrap_or(expr).data_type));
            }
            pending.extend(arguments);
        }
    };
    projections.for_each(|it| it.for_each_expr(&mut note));
    found
}

/// The subplans that it names.
fn named(projection: &Projection) -> Vec<usize> {
    let mut named = Vec::new();
    projection.for_each_expr(&mut |it| it.for_each_subquery(&mut |it| named.push(number(it))));
    projection.plan.for_each(&mut |plan| {
        if let Plan::Shared { subplan, .. } = plan {
            named.push(*subplan);
        }
    });
    named
}

/// Those, and in turn the ones that are named by any that `is_followed`.
fn reached(
    projection: &Projection,
    subplans: &[Projection],
    is_followed: &dyn Fn(usize) -> bool,
) -> BTreeSet<usize> {
    let (mut pending, mut reached) = (named(projection), BTreeSet::new());
    while let Some(at) = pending.pop() {
        if reached.insert(at) && is_followed(at) {
            pending.extend(named(&subplans[at]));
        }
    }
    reached
}

/// Whether each reads the rows of a recursion around it, and so runs once a step of that.
fn looping(subplans: &[Projection]) -> Vec<bool> {
    let mut read = Vec::<BTreeSet<ColumnId>>::new();
    for subplan in subplans {
        let earlier = named(subplan).into_iter().filter_map(|at| read.get(at));
        let (mut own, mut inside) = (BTreeSet::from_iter(earlier.flatten().copied()), Vec::new());
        subplan.plan.for_each(&mut |plan| match plan {
            Plan::Working { recursion, .. } => _ = own.insert(*recursion),
            Plan::Recursive { columns, .. } => inside.push(columns[0]),
            _ => {}
        });
        own.retain(|it| !inside.contains(it));
        read.push(own);
    }
    read.iter().map(|it| !it.is_empty()).collect()
}
