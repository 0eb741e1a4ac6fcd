//! Joins beyond memory. Both sides are dealt to the same buckets, by the hash of their keys.
//!
//! A morsel is a slice of a left bucket. It stays in memory, with what is known of each of its rows, while
//! the slices of the right bucket are held in turn. So neither bucket has to fit.

use std::sync::Arc;

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Cell, Column, DataType, Datum, Result};

use super::buckets::{self, Keying, Rows, are_small};
use super::splitters::Splitters;
use super::{Deferred, Emit, Spool, places_in};
use crate::exec::bands::Bands;
use crate::exec::chunk::{Chunk, place};
use crate::exec::held::Held;
use crate::exec::join_table::{JoinTable, matchable};
use crate::exec::pipeline::{MORSEL_ROWS, Pipeline, Source, StepState};
use crate::exec::probe::{self, Doubt, Probe};
use crate::exec::subquery::several_rows;
use crate::exec::{Executor, partitions};
use crate::expr::{Expr, logic};
use crate::plan::{ColumnId, Join, JoinKey, JoinKind, Needed};
use crate::runtime::{Runtime, Stage};

/// What a row takes in a [`JoinTable`].
const WORKING_BYTES: u64 = 48;
/// In place of a hash: a NULL keeps the row from matching, or leaves `IN` in doubt. As the least
/// splitters they get the buckets 1 and 3.
const UNMATCHABLE: i64 = i64::MIN;
const DOUBTFUL: i64 = UNMATCHABLE + 1;

/// A join whose expressions read the left columns as part 1, and the right ones as part 2. The first
/// columns of each side are its keys.
struct Task {
    kind: JoinKind,
    keys: Vec<JoinKey>,
    /// See [`Doubt`].
    certain: usize,
    tested: Option<(Expr, bool)>,
    residual: Option<Expr>,
    outputs: Vec<Expr>,
}

impl Executor<'_> {
    /// The `needed` columns of `join`, whose left and right rows are in `sides`.
    pub(in crate::exec) fn join_on_disk(
        &self,
        join: &Join,
        sides: [&Pipeline; 2],
        needed: &Needed,
    ) -> Result<Pipeline> {
        let (runtime, offered) = (&*self.runtime, [join.left.columns(), join.right.columns()]);
        let (mut keys, residual) = JoinKey::split(&join.conditions, &offered[0]);
        if join.kind == JoinKind::Full && residual.iter().any(Expr::is_volatile) {
            // The right rows that nothing matches are found by a second pass, which would draw again.
            return Err(runtime.budget.exceeded().in_step("a FULL JOIN on a random condition"));
        }
        let certain = keys.len();
        keys.extend(JoinKey::split(&join.tested, &offered[0]).0);
        let mut outputs = needed.within(&offered[0]);
        if !matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_)) {
            outputs.0.extend(needed.within(&offered[1]).0);
        }
        let mut carried = Needed::by(residual.iter().chain(&join.tested));
        carried.0.extend(outputs.0.clone());
        // The side of each carried column, and its place there.
        let (mut places, mut inputs) = (foldhash::HashMap::<ColumnId, _>::default(), Vec::new());
        for (side, pipeline) in sides.into_iter().enumerate() {
            let own = carried.within(&offered[side]);
            let mut columns =
                self.compile_all(keys.iter().map(|it| [&it.left, &it.right][side]), pipeline)?;
            let own_places = places_in(&mut columns, self.compile_all(&own.exprs(), pipeline)?);
            places.extend(own.ids().into_iter().zip(own_places.into_iter().map(|at| (side, at))));
            inputs.push(Rows::new(pipeline, columns));
        }
        let task = |kind: JoinKind, is_flipped: bool| -> Result<Arc<Task>> {
            let placed = |expr: &Expr| {
                expr.map_columns(&|id| {
                    place(1 + (places[&id].0 ^ usize::from(is_flipped)), places[&id].1)
                })
            };
            let all_of = |conditions: &[Expr]| match conditions {
                [] => Ok(None),
                _ => self.resolve(&logic::all(conditions.to_vec())?).map(|it| Some(placed(&it))),
            };
            Ok(Arc::new(Task {
                kind,
                keys: keys.clone(),
                certain,
                tested: all_of(&join.tested)?
                    .map(|it| (it, keys.len() - certain == join.tested.len())),
                residual: all_of(&residual)?,
                outputs: outputs.exprs().iter().map(placed).collect(),
            }))
        };
        let (forth, back) = (task(join.kind, false)?, task(JoinKind::Anti, true)?);
        let like =
            [inputs[0].spool(WORKING_BYTES, runtime)?, inputs[1].spool(WORKING_BYTES, runtime)?];
        let mut dealt = forth.deal([&inputs[0], &inputs[1]], &like, runtime)?;
        let [doubtful, unmatchable] =
            [3, 1].map(|at| std::mem::replace(&mut dealt[at], like.clone()));
        let mut buckets = Vec::new();
        forth.refine(dealt, &mut buckets, &like, runtime)?;

        let (mut joined, [_, nothing]) = (Deferred::default(), &like);
        let all_right =
            buckets.iter().map(|it| &it[1]).chain([&doubtful[1]]).flat_map(|it| &it.pages);
        forth.defer(
            &doubtful[0],
            [nothing, &nothing.with(all_right.copied().collect())],
            &mut joined,
        );
        forth.defer(&unmatchable[0], [nothing, nothing], &mut joined);
        for [left, right] in &buckets {
            forth.defer(left, [right, &doubtful[1]], &mut joined);
        }
        if join.kind == JoinKind::Full {
            back.defer(&unmatchable[1], [&like[0], &like[0]], &mut joined);
            buckets
                .iter()
                .for_each(|[left, right]| back.defer(right, [left, &like[0]], &mut joined));
        }
        let mark = if let JoinKind::Mark(mark) = join.kind { Some(mark) } else { None };
        Ok(Pipeline::new(Source::Deferred(joined), outputs.ids().into_iter().chain(mark)))
    }
}

impl Task {
    /// The left and right rows of each bucket.
    fn deal(
        &self,
        sides: [&Rows; 2],
        like: &[Spool; 2],
        runtime: &Runtime,
    ) -> Result<Vec<[Spool; 2]>> {
        let hash = |rows: &Batch| {
            let keys = &rows.columns[..self.keys.len()];
            let mut hashes =
                kernel::map(&partitions::hashes(keys, rows.rows), |it| it.max(DOUBTFUL + 1));
            for at in (0..keys.len()).rev().filter(|&at| !self.keys[at].nulls_match) {
                let special = if at < self.certain { UNMATCHABLE } else { DOUBTFUL };
                kernel::fill_marked(&mut hashes, keys[at].nulls(), special);
            }
            vec![Column::from_keys(DataType::BigInt, hashes, Vec::new())]
        };
        let keying = Keying { directions: vec![Default::default()], keys: Box::new(hash) };
        let required = [UNMATCHABLE, DOUBTFUL].map(|it| vec![Datum::Key(it.into())]).into();
        let splitters = buckets::splitters(
            &[0, 1].map(|at| (sides[at], &like[at])),
            &keying,
            required,
            runtime,
        )?;
        let deal = |at: usize| sides[at].deal(&keying, &splitters, &like[at], runtime);
        Ok(deal(0)?.into_iter().zip(deal(1)?).map(Into::into).collect())
    }

    /// Adds what has been `dealt` to `buckets`. Where both sides are large it is dealt again, if it has
    /// several keys.
    fn refine(
        &self,
        dealt: Vec<[Spool; 2]>,
        buckets: &mut Vec<[Spool; 2]>,
        like: &[Spool; 2],
        runtime: &Runtime,
    ) -> Result<()> {
        for (at, sides) in dealt.into_iter().enumerate() {
            if !sides.iter().any(Spool::fits) && !Splitters::is_uniform(at) {
                let pipelines = sides.each_ref().map(|it| it.to_source().into_pipeline());
                let rows = [0, 1].map(|at| Rows::of_spool(&pipelines[at], &sides[at]));
                self.refine(self.deal(rows.each_ref(), like, runtime)?, buckets, like, runtime)?;
            } else if let Some(last) = buckets.last_mut()
                && are_small(last.iter().chain(&sides).map(Spool::cost).sum(), runtime)
            {
                last.iter_mut().zip(sides).for_each(|(last, more)| last.pages.extend(more.pages));
            } else {
                buckets.push(sides);
            }
        }
        Ok(())
    }

    /// Adds the morsels for the `left` rows of a bucket. They may match the first of `others`, and be left
    /// in doubt by the second.
    fn defer(self: &Arc<Self>, left: &Spool, others: [&Spool; 2], joined: &mut Deferred) {
        if others[0].pages.is_empty() && matches!(self.kind, JoinKind::Inner | JoinKind::Semi) {
            return;
        }
        let others = Arc::new(others.map(Spool::clone));
        for slice in left.slices(1) {
            let (task, others) = (self.clone(), others.clone());
            joined.push(slice.rows(), move |runtime, emit| {
                runtime
                    .stats
                    .measure(Stage::Join, || task.run(slice.load()?, &others, runtime, emit))
            });
        }
    }

    /// What looks up left rows in some `right` ones.
    fn probe(
        &self,
        left: &Batch,
        right: &Spool,
        emit: probe::Emit,
        runtime: &Runtime,
    ) -> Result<Probe> {
        let held = Held::new(right.load()?, runtime)?;
        let (keys, rows) = (&held.batch.columns[..self.keys.len()], held.batch.rows);
        let doubt = self.tested.clone().map(|(tested, are_all_keys)| {
            Doubt::new((keys, rows), &self.keys[..self.certain], tested, are_all_keys, runtime)
        });
        let right_column = |it: usize| it.checked_sub(place(2, 0));
        let bands =
            || Bands::new(self.residual.as_slice(), (&held.batch, rows), &right_column, runtime);
        let own_key = |at: usize| Expr::column(place(1, at), left.columns[at].data_type);
        Ok(Probe {
            keys: (0..keys.len()).map(own_key).collect(),
            table: JoinTable::new(keys, rows, matchable(keys, rows, &self.keys), runtime)?,
            bands: keys.is_empty().then(bands).flatten(),
            residual: self.residual.clone(),
            doubt: doubt.transpose()?,
            emit,
            matched: Arc::default(),
            removed: None,
            held,
        })
    }

    fn run(
        &self,
        mut left: Batch,
        others: &[Spool; 2],
        runtime: &Runtime,
        emit: &mut Emit,
    ) -> Result<()> {
        use JoinKind::*;
        let (all, gives_pairs) =
            (0..left.rows as u32, matches!(self.kind, Inner | Left | Full | Single));
        let number = Expr::column(place(1, left.columns.len()), DataType::BigInt);
        left.columns.push(Column::from_keys(
            DataType::BigInt,
            (0..left.rows as i64).collect(),
            Vec::new(),
        ));
        // What is wanted of each row that a probe gives: which left one it is, and its outputs or its mark.
        let (how, mut wanted) = match gives_pairs {
            true => (probe::Emit::Pairs, self.outputs.clone()),
            false => (probe::Emit::Mark, vec![Expr::column(place(2, 0), DataType::Boolean)]),
        };
        wanted.push(number);
        let (mut matched, mut unknown) = (vec![false; left.rows], vec![false; left.rows]);
        for (can_match, right) in [true, false].into_iter().zip(others) {
            for right in right.slices(1) {
                let is_open = |&row: &u32| {
                    gives_pairs || !matched[row as usize] && (can_match || !unknown[row as usize])
                };
                let open: Vec<u32> = all.clone().filter(is_open).collect();
                if open.is_empty() {
                    break;
                }
                let (probe, mut state) =
                    (self.probe(&left, &right, how, runtime)?, StepState::default());
                let mut take = |chunk: &mut Chunk| {
                    let mut columns =
                        chunk.evaluate_all(&wanted, &Vec::from_iter(0..chunk.rows as u32))?;
                    let numbers = columns.pop().expect("the number is wanted");
                    for (at, &row) in numbers.narrow().unwrap_or_default().iter().enumerate() {
                        match if gives_pairs { Cell::Key(1) } else { columns[0].cell(at) } {
                            Cell::Key(1) if self.kind == Single && matched[row as usize] => {
                                return Err(several_rows());
                            }
                            Cell::Key(1) => matched[row as usize] = true,
                            mark => unknown[row as usize] |= mark == Cell::Null,
                        }
                    }
                    if gives_pairs { emit(&Batch { columns, rows: chunk.rows }) } else { Ok(true) }
                };
                for rows in open.chunks(MORSEL_ROWS) {
                    runtime.check()?;
                    let mut chunk = Chunk::of_length(rows.len()).with(&left.columns, Some(rows));
                    if !probe.run(&mut chunk, &mut state, runtime, &mut take)? {
                        return Ok(());
                    }
                }
            }
        }
        let is_kept = |&row: &u32| match self.kind {
            Inner => false,
            Mark(_) => true,
            kind => matched[row as usize] == (kind == Semi),
        };
        let rows: Vec<u32> = all.filter(is_kept).collect();
        let alone = |output: &Expr| match output
            .as_column()
            .and_then(|it| left.columns.get(it.wrapping_sub(place(1, 0))))
        {
            Some(column) => column.take(&rows),
            None => Column::repeated(output.data_type, Cell::Null, rows.len()),
        };
        let mut columns: Vec<Column> = self.outputs.iter().map(alone).collect();
        if let Mark(_) = self.kind {
            let nulls = unknown
                .iter()
                .zip(&matched)
                .map(|(&unknown, &matched)| unknown && !matched)
                .collect();
            columns.push(Column::from_keys(
                DataType::Boolean,
                matched.into_iter().map(i64::from).collect(),
                nulls,
            ));
        }
        emit(&Batch { columns, rows: rows.len() }).map(drop)
    }
}
