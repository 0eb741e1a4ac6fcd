//! Runs the steps. Rows travel in the form of spill files, which is a column at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use bitsift_store::Table;
use bitsift_value::{Batch, Error, Result};

use super::{Place, Split, reached};
use crate::expr::{Expr, Function, Subquery};
use crate::keys::{self, KeyCollector, Keys};
use crate::leaf::{self, SharedFilters};
use crate::plan::{Plan, Projection, Scan};
use crate::runtime::Runtime;
use crate::runtime::encoding::{Decoder, Encoder, read_number};
use crate::{Answer, Query, Settings, rewrite};

impl Split {
    /// Runs the caller's steps that are ready. Returns what each worker needs for the next round, or
    /// `None` once only [`finish`](Self::finish) is left.
    pub fn next_round(&mut self, settings: &Settings) -> Result<Option<Vec<u8>>> {
        let is_own = |at: &usize| !matches!(self.places[*at], Place::Workers { .. });
        let own = Vec::from_iter((0..self.places.len()).filter(is_own));
        while let Some(&at) = own.iter().find(|&&at| self.is_ready(at)) {
            self.known[at] = Some(settings.clock.apply(|| self.run_here(at, settings))?);
        }
        self.running = (0..self.places.len()).filter(|&at| self.is_ready(at)).collect();
        if self.running.is_empty() {
            return Ok(None);
        }
        let (mut round, mut sent) = (Encoder::default(), BTreeSet::new());
        round.write_number(self.running.len() as u64);
        for at in self.running.clone() {
            round.write_number(at as u64);
            sent.extend(self.inputs_of(at));
            let notices = settings.clock.apply(|| self.near_misses(at, settings))?;
            self.notices.extend(notices);
        }
        for at in sent {
            round.write_number(at as u64);
            write_bytes(&mut round, self.known[at].as_deref().expect("its reader is ready"));
        }
        Ok(Some(round.bytes))
    }

    /// The most parts that the round under way can be cut into.
    pub fn most_parts(&self) -> usize {
        let steps = self.query.arena.subplans.borrow();
        let segments = |&at: &usize| shared_scan(&steps[at].plan).table.segments.len();
        self.running.iter().map(segments).max().unwrap_or(1)
    }

    /// On a worker: one of so many `parts` of a `round`, which must be that of a split with the same
    /// [`fingerprint`](Self::fingerprint). It fails if its rows have over `most_bytes`.
    pub fn run_part(
        mut self,
        mut round: &[u8],
        part: (usize, usize),
        most_bytes: u64,
        settings: &Settings,
    ) -> Result<Vec<u8>> {
        let count = read_number(&mut round);
        let steps = Vec::from_iter((0..count).map(|_| read_number(&mut round) as usize));
        while !round.is_empty() {
            let at = read_number(&mut round) as usize;
            self.known[at] = Some(read_bytes(&mut round).into());
        }
        let mut results = Encoder::default();
        for at in steps {
            let room = most_bytes.saturating_sub(results.bytes.len() as u64);
            let rows = settings.clock.apply(|| self.run_share(at, part, room, settings))?;
            write_bytes(&mut results, &rows);
        }
        Ok(results.bytes)
    }

    /// Ends the round under way with what [`run_part`](Self::run_part) gave for all its parts, in order.
    pub fn take_parts(&mut self, parts: &[impl AsRef<[u8]>]) {
        let mut parts = Vec::from_iter(parts.iter().map(|it| it.as_ref()));
        for at in std::mem::take(&mut self.running) {
            self.known[at] = Some(Vec::from_iter(parts.iter_mut().map(read_bytes)).concat());
        }
    }

    /// The answer, once no round is left.
    pub fn finish(self, settings: &Settings) -> Result<Answer> {
        settings.clock.apply(|| {
            let last = self.filled(self.query.root.clone(), settings)?;
            let answer = last.start_under(settings, false, Query::start)?;
            let (notices, budget) =
                ([answer.notices(), &self.notices].concat(), answer.budget.clone());
            // Only the whole query tells which stored columns a result comes from.
            Answer::of_query(self.whole, Box::new(answer), notices, budget)
        })
    }

    /// The steps whose rows a step reads.
    pub(super) fn inputs_of(&self, step: usize) -> BTreeSet<usize> {
        let steps = self.query.arena.subplans.borrow();
        let is_inside = |at: usize| self.places[at] == Place::Reader;
        reached(&steps[step], &steps, &is_inside).into_iter().filter(|&at| !is_inside(at)).collect()
    }

    fn is_ready(&self, step: usize) -> bool {
        self.places[step] != Place::Reader
            && self.known[step].is_none()
            && self.inputs_of(step).into_iter().all(|at| self.known[at].is_some())
    }

    fn run_here(&mut self, step: usize, settings: &Settings) -> Result<Vec<u8>> {
        let budget = settings.budget();
        if let Place::File(Subquery::InFile { path, column, .. }, subject) = &self.places[step] {
            let keys = KeyCollector::new(*subject, &budget);
            return keys::pack_file(path, column.as_deref(), keys, &mut self.notices);
        }
        let own = self.query.arena.subplans.borrow()[step].clone();
        let answer = self.filled_step(own, settings)?.start_under(settings, false, Query::start)?;
        self.notices.extend_from_slice(answer.notices());
        let (mut rows, mut claim) = (Encoder::default(), budget.claim());
        for batch in answer {
            rows.write_batch(&batch?);
            claim.set(rows.bytes.len()).map_err(|it| it.in_step("the rows for the workers"))?;
        }
        Ok(rows.bytes)
    }

    fn run_share(
        &self,
        step: usize,
        part: (usize, usize),
        most_bytes: u64,
        settings: &Settings,
    ) -> Result<Vec<u8>> {
        let mut own = self.query.arena.subplans.borrow()[step].clone();
        let table = &shared_scan(&own.plan).table;
        let Some(share) = table.with_segments(share_of(table, part)).filter(|it| it.rows() > 0)
        else {
            return Ok(Vec::new());
        };
        narrow_to(&mut own.plan, &share);
        let in_order = self.places[step] == Place::Workers { in_order: true };
        let start = |mut query: Query, runtime: Arc<Runtime>| {
            let filters = SharedFilters::of([&query], &runtime.budget);
            let ordinals = rewrite::specialize_for(&mut query, in_order, &runtime.budget)?;
            query.execute(&ordinals, &filters, runtime)
        };
        let mut rows = Encoder::default();
        for batch in self.filled_step(own, settings)?.start_under(settings, false, start)? {
            rows.write_batch(&batch?);
            if rows.bytes.len() as u64 > most_bytes {
                return Err(Error::memory(most_bytes).in_step("the rows of one worker"));
            }
        }
        Ok(rows.bytes)
    }

    /// A worker cannot tell that no other segment has a text, so the caller looks.
    fn near_misses(&self, step: usize, settings: &Settings) -> Result<Vec<String>> {
        let (steps, mut scans) = (self.query.arena.subplans.borrow(), Vec::new());
        steps[step].plan.for_each(&mut |plan| {
            if let Plan::Scan(scan) | Plan::TagCounts { scan, .. } = plan {
                scans.push(scan);
            }
        });
        let (runtime, mut notices) = (Runtime::new(settings, false), Vec::new());
        for scan in scans {
            let known =
                scan.filter.iter().flat_map(crate::expr::conjuncts).filter(|it| !it.has_subquery());
            let own = leaf::Predicate::of_all(&Vec::from_iter(known.map(|it| scan.localize(&it))))?;
            notices.extend(leaf::near_misses(&scan.table, &own, &runtime)?);
        }
        Ok(notices)
    }

    /// A step as a query of its own, whose rows have a column even if none is read.
    fn filled_step(&self, mut step: Projection, settings: &Settings) -> Result<Query> {
        step.outputs.extend(step.outputs.is_empty().then(|| Expr::boolean(true)));
        Ok(Query { fields: Vec::new(), notices: Vec::new(), ..self.filled(step, settings)? })
    }

    /// A query for `root`, with the rows of the steps that it reads written in.
    fn filled(&self, mut root: Projection, settings: &Settings) -> Result<Query> {
        let (query, steps) = (self.query.clone(), self.query.arena.subplans.borrow());
        let (mut rows, mut files) = (BTreeMap::new(), BTreeMap::new());
        let mut subplans = vec![Projection::default(); steps.len()];
        let mut unknown = Vec::new();
        for at in reached(&root, &steps, &|at| self.known[at].is_none()) {
            match (&self.known[at], &self.places[at]) {
                (None, _) => unknown.push(at),
                (Some(bytes), Place::File(_, subject)) => {
                    let keys = KeyCollector::new(*subject, &settings.budget());
                    files.insert(at, keys::unpack_file(bytes, keys)?);
                }
                (Some(bytes), _) => {
                    let batch = Arc::new(decode(bytes, &steps[at]));
                    let ids = query.arena.ids(batch.columns.iter().map(|it| it.data_type));
                    let outputs = ids.clone().map(|id| query.arena.expr(id)).collect();
                    let plan = Plan::Values { batch: batch.clone(), columns: ids.collect() };
                    subplans[at] = Projection { plan, outputs };
                    rows.insert(at, batch);
                }
            }
        }
        for at in unknown {
            subplans[at] = steps[at].clone();
            write_in(&mut subplans[at], &rows, &files)?;
        }
        write_in(&mut root, &rows, &files)?;
        *query.arena.subplans.borrow_mut() = subplans;
        Ok(Query { root, ..query })
    }
}

/// Puts the known `rows` in the place of their readers, and the keys of `files` in that of their names.
fn write_in(
    projection: &mut Projection,
    rows: &BTreeMap<usize, Arc<Batch>>,
    files: &BTreeMap<usize, Keys>,
) -> Result<()> {
    projection.plan.try_rewrite(&mut |plan| {
        if let Plan::Shared { subplan, columns } = plan
            && let Some(all) = rows.get(&*subplan)
        {
            let places = || columns.iter().map(|it| it.1);
            let batch = match places().eq(0..all.columns.len()) {
                true => all.clone(),
                false => {
                    let columns = places().map(|at| all.columns[at].clone()).collect();
                    Arc::new(Batch { columns, rows: all.rows })
                }
            };
            *plan = Plan::Values { batch, columns: columns.iter().map(|it| it.0).collect() };
        }
        let mut outcome = Ok(());
        plan.for_each_expr_mut(&mut |expr| match with_keys(expr, files) {
            Ok(new) => *expr = new,
            Err(error) => outcome = Err(error),
        });
        outcome
    })?;
    projection.outputs.iter_mut().try_for_each(|it| with_keys(it, files).map(|new| *it = new))
}

fn with_keys(expr: &Expr, files: &BTreeMap<usize, Keys>) -> Result<Expr> {
    expr.transform(&mut |expr| match expr.as_call() {
        _ if files.is_empty() || !expr.has_subquery() => Ok(Some(expr.clone())),
        Some((Function::Subquery(Subquery::InFile { slot, .. }), [subject]))
            if let Some(keys) = files.get(slot) =>
        {
            keys.test(with_keys(subject, files)?).map(Some)
        }
        _ => Ok(None),
    })
}

fn decode(mut bytes: &[u8], step: &Projection) -> Batch {
    let mut types = Vec::from_iter(step.outputs.iter().map(|it| it.data_type));
    types.extend(types.is_empty().then_some(bitsift_value::DataType::Boolean));
    let mut decoder = Decoder::new(&types, 0);
    while !bytes.is_empty() {
        decoder.read_batch(&mut bytes);
    }
    decoder.finish()
}

fn write_bytes(encoder: &mut Encoder, bytes: &[u8]) {
    encoder.write_number(bytes.len() as u64);
    encoder.bytes.extend_from_slice(bytes);
}

fn read_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = read_number(bytes) as usize;
    bytes.split_off(..length).expect("they follow their length")
}

/// The table whose segments are shared out in a step of the workers.
pub(super) fn shared_scan(mut plan: &Plan) -> &Scan {
    loop {
        match plan {
            Plan::Scan(scan) | Plan::TagCounts { scan, .. } => return scan,
            _ => plan = plan.inputs()[0],
        }
    }
}

/// Puts `share` in the place of that table, which each input of a union has.
fn narrow_to(plan: &mut Plan, share: &Table) {
    let mut pending = vec![plan];
    while let Some(plan) = pending.pop() {
        match plan {
            Plan::Scan(scan) | Plan::TagCounts { scan, .. } => {
                (scan.table, scan.rows) = (share.clone(), Default::default())
            }
            Plan::Join(join) => pending.push(&mut join.left),
            other => pending.extend(other.inputs_mut()),
        }
    }
}

/// The segments of one of so many `parts`, which have about as many rows each.
fn share_of(table: &Table, (part, parts): (usize, usize)) -> Range<usize> {
    let rows: u128 = table.segments.iter().map(|it| u128::from(it.rows())).sum();
    let start = |part: usize| {
        table.segments.partition_point(|it| {
            let middle = u128::from(it.first_row) + u128::from(it.rows() / 2);
            middle * (parts as u128) < rows * part as u128
        })
    };
    start(part)..start(part + 1)
}
