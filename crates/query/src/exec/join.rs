//! Joins. One side is *held* in a table by its keys, and those keys filter the other side, whose rows
//! then *stream* through a [`Probe`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_value::{Batch, Cell, Column, DataType, Result};

use super::Executor;
use super::bands::Bands;
use super::held::{self, Held};
use super::join_filter::JoinFilter;
use super::join_table::{JoinTable, matchable};
use super::pipeline::{Pipeline, Source, Step};
use super::probe::{Doubt, Emit, Probe};
use crate::expr::{Expr, logic};
use crate::keys::{KeyCollector, Keys};
use crate::plan::{ColumnId, Join, JoinKey, JoinKind, Needed, Plan};
use crate::runtime::Stage;

/// With more held rows than this, making a filter of texts takes too long to risk.
const MOST_FILTERED_TEXTS: usize = 200_000;

/// A join's held side.
struct HeldSide {
    /// For an outer join, one more row follows them. It is all NULL, and the partner of rows that have none.
    rows: Arc<Held>,
    len: usize,
    columns: Needed,
    keys: Vec<Column>,
}

/// Whether `column` is one of the table whose rows stream through `plan`.
fn reaches_table(mut plan: &Plan, column: ColumnId) -> bool {
    loop {
        plan = match plan {
            Plan::Scan(scan) => return scan.has(column),
            Plan::Join(join) if !join.builds_left && join.kind != JoinKind::Full => &join.left,
            Plan::Filter { input, .. } | Plan::Project { input, .. } => input,
            _ => return false,
        }
    }
}

impl Executor<'_> {
    /// `needed` is asked of the join, and `needs` of its sides.
    pub(super) fn join(
        &self,
        join: &Join,
        needed: &Needed,
        needs: &Needed,
        filters: &[JoinFilter],
    ) -> Result<Pipeline> {
        let left_columns = join.left.columns();
        let (mut keys, residual) = JoinKey::split(&join.conditions, &left_columns);
        let (mut to_held, mut to_streamed) = (Vec::new(), Vec::new());
        for filter in filters.iter().filter(|_| join.kind != JoinKind::Full) {
            let is_on = |value: &Expr| value.as_column() == Some(filter.column);
            if left_columns.contains(filter.column) {
                to_streamed.push(filter.clone());
                to_held.extend(
                    keys.iter()
                        .filter(|key| is_on(&key.left))
                        .filter_map(|key| filter.on(&key.right)),
                );
            } else if join.kind == JoinKind::Inner {
                to_held.push(filter.clone());
                to_streamed.extend(
                    keys.iter()
                        .filter(|key| is_on(&key.right))
                        .filter_map(|key| filter.on(&key.left)),
                );
            }
        }
        // From here on, the right of a key is the held side.
        let (mut streamed, mut held) = (&join.left, &join.right);
        if join.builds_left {
            (streamed, held, to_streamed, to_held) = (held, streamed, to_held, to_streamed);
            keys = keys.into_iter().map(JoinKey::flipped).collect();
        }
        let certain = keys.len();
        keys.extend(JoinKey::split(&join.tested, &left_columns).0);
        // The one key, if a filter by it is all that the join does where no held row repeats or is read.
        let sole_key = match (&keys[..], join.kind) {
            _ if join.builds_left || !residual.is_empty() || !join.tested.is_empty() => None,
            ([key], JoinKind::Inner | JoinKind::Semi | JoinKind::Anti) => Some(key),
            _ => None,
        };
        if let (Some(key), Plan::IdSets(sets), JoinKind::Semi | JoinKind::Anti) =
            (sole_key, held, join.kind)
            && key.right.as_column() == Some(sets.column)
        {
            let set = self.members(sets, &to_held)?.set;
            let has_null = set.has_null;
            return self.join_by_filter(
                join,
                key,
                (set.into_keys(key.left.data_type), has_null),
                needs,
                to_streamed,
            );
        }
        let mut carried = Needed::by(residual.iter().chain(&join.tested));
        carried.0.extend(needed.0.clone());
        let is_outer = matches!(join.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single);
        let held_rows = self.open(held, needs, &to_held)?;
        let build = || {
            let side =
                self.hold_side(&held_rows, carried.within(&held.columns()), &keys, is_outer)?;
            // What is made of them later must fit too: tables for doubt, or the rows that are left over.
            let mut later = self.runtime.budget.claim();
            if join.builds_left || join.kind == JoinKind::Full || !join.tested.is_empty() {
                later.set(held::memory(&side.rows.batch))?;
            }
            let table = self.runtime.stats.measure(Stage::Join, || {
                JoinTable::new(
                    &side.keys,
                    side.len,
                    matchable(&side.keys, side.len, &keys),
                    &self.runtime,
                )
            })?;
            let ids = side.columns.ids();
            let place = |id| ids.binary_search(&id).ok();
            let bands = keys
                .is_empty()
                .then(|| Bands::new(&residual, (&side.rows.batch, side.len), &place, &self.runtime))
                .flatten();
            later.add(bands.as_ref().map_or(0, Bands::memory))?;
            Ok((side, table, bands))
        };
        let Some((side, table, mut bands)) = self.runtime.attempt(build)? else {
            let streamed_rows = self.open(streamed, needs, &to_streamed)?;
            let mut sides = [&streamed_rows, &held_rows];
            sides.rotate_left(join.builds_left.into());
            return self.join_on_disk(join, sides, needed);
        };
        drop(held_rows);
        let drops_unmatched = join.filters_streamed_side();
        let sole_key = sole_key.filter(|_| {
            join.kind != JoinKind::Inner || table.is_unique() && side.columns.0.is_empty()
        });
        let mut pipeline = if drops_unmatched && table.len() == 0 {
            Pipeline::empty(&needs.within(&streamed.columns()), &self.runtime)?
        } else {
            for (key, values) in
                keys.iter().zip(&side.keys).filter(|_| drops_unmatched || sole_key.is_some())
            {
                let Some(column) = key.left.as_column() else { continue };
                let Some(held_keys) = self.keys_of(values, &table)? else { continue };
                let has_null = values.nulls().contains(&true);
                if sole_key.is_some() && held_keys.is_dense() && reaches_table(streamed, column) {
                    return self.join_by_filter(
                        join,
                        key,
                        (held_keys, has_null),
                        needs,
                        to_streamed,
                    );
                }
                let filter = JoinFilter::new(
                    held_keys,
                    column,
                    key.left.data_type,
                    key.nulls_match && has_null,
                );
                to_streamed.extend(drops_unmatched.then_some(filter));
            }
            let limited = bands.iter().filter(|_| drops_unmatched);
            to_streamed.extend(limited.flat_map(|it| it.filters(&self.runtime.budget)));
            self.open(streamed, needs, &to_streamed)?
        };
        for limit in bands.iter_mut().flat_map(|it| &mut it.limits) {
            limit.streamed = self.compile(&limit.streamed, &pipeline)?;
        }

        let probed = self.compile_all(keys.iter().map(|key| &key.left), &pipeline)?;
        pipeline.add_part(side.columns.ids());
        let all_of = |conditions: &[Expr]| {
            (!conditions.is_empty())
                .then(|| self.compile(&logic::all(conditions.to_vec())?, &pipeline))
                .transpose()
        };
        let doubt = match all_of(&join.tested)? {
            Some(tested) => Some(Doubt::new(
                (&side.keys, side.len),
                &keys[..certain],
                tested,
                keys.len() - certain == join.tested.len(),
                &self.runtime,
            )?),
            None => None,
        };
        let emit = match (join.kind, join.builds_left) {
            (JoinKind::Full, _) | (JoinKind::Left, false) => Emit::Outer,
            (JoinKind::Inner, _) | (JoinKind::Left, true) => Emit::Pairs,
            (JoinKind::Single, _) => Emit::Single,
            (_, true) => Emit::Nothing,
            (JoinKind::Semi, _) => Emit::Matched,
            (JoinKind::Anti, _) => Emit::Unmatched,
            (JoinKind::Mark(_), _) => Emit::Mark,
        };
        let tracks = join.kind == JoinKind::Full || join.builds_left;
        let matched: Arc<[AtomicBool]> =
            (0..if tracks { side.len + 1 } else { 0 }).map(|_| AtomicBool::new(false)).collect();
        let probe = Probe {
            keys: probed,
            table,
            bands,
            held: side.rows.clone(),
            residual: all_of(&residual)?,
            doubt,
            emit,
            matched: matched.clone(),
            removed: self.removed_by("join on", &join.conditions).filter(|_| drops_unmatched),
        };
        if !matches!(emit, Emit::Pairs | Emit::Outer | Emit::Single) {
            pipeline.drop_part();
        }
        if let (Emit::Mark, JoinKind::Mark(mark)) = (emit, join.kind) {
            pipeline.add_part([mark]);
        }
        pipeline.push(Step::Probe(Box::new(probe)));
        match join.kind {
            _ if !tracks => Ok(pipeline),
            JoinKind::Left | JoinKind::Full => self.with_unmatched(
                pipeline,
                streamed.is_volatile() || residual.iter().any(Expr::is_volatile),
                &side,
                &needed.within(&streamed.columns()),
                &matched,
            ),
            kind => self.finish_held(kind, &pipeline, &side, &matched),
        }
    }

    /// A join that only keeps the left rows whose `key` is among some keys, or is not. With those comes
    /// whether the right side has a NULL.
    fn join_by_filter(
        &self,
        join: &Join,
        key: &JoinKey,
        (keys, has_null): (Keys, bool),
        needs: &Needed,
        mut filters: Vec<JoinFilter>,
    ) -> Result<Pipeline> {
        let (is_negated, column) = (join.kind == JoinKind::Anti, key.left.as_column());
        let keeps_null = (key.nulls_match && has_null) != is_negated;
        let filter =
            JoinFilter::new(keys, column.unwrap_or(ColumnId::MAX), key.left.data_type, keeps_null);
        let filter = JoinFilter { is_negated, is_whole_join: true, ..filter };
        filters.extend(column.map(|_| filter.clone()));
        let mut pipeline = self.open(&join.left, needs, &filters)?;
        if !pipeline.has_joined(&filter.keys) {
            let condition = self.compile(&filter.test(key.left.clone())?, &pipeline)?;
            pipeline.push(Step::Filter(condition, self.removed_by("join on", &join.conditions)));
        }
        Ok(pipeline)
    }

    fn hold_side(
        &self,
        pipeline: &Pipeline,
        columns: Needed,
        keys: &[JoinKey],
        is_outer: bool,
    ) -> Result<HeldSide> {
        let outputs = self.compile_all(
            columns.exprs().iter().chain(keys.iter().map(|key| &key.right)),
            pipeline,
        )?;
        let mut batch = Held::into_batch(pipeline.collect(&outputs, &self.runtime)?);
        let keys = batch.columns.split_off(columns.0.len());
        let len = batch.rows;
        if is_outer {
            batch.columns.iter_mut().for_each(Column::push_null);
            batch.rows += 1;
        }
        Ok(HeldSide { rows: Held::new(batch, &self.runtime)?, len, columns, keys })
    }

    /// The held `values` of a key, if they can filter the other side.
    fn keys_of(&self, values: &Column, table: &JoinTable) -> Result<Option<Keys>> {
        let (data_type, budget) = (values.data_type, &self.runtime.budget);
        if data_type.has_equal_keys() || data_type.has_bytes() && values.len() > MOST_FILTERED_TEXTS
        {
            return Ok(None);
        }
        self.runtime.stats.measure(Stage::Join, || match table.bitmap() {
            Some(bitmap) => {
                let mut claim = budget.claim();
                claim.set(bitmap.memory())?;
                Ok(Some(Keys::of_bitmap(bitmap.clone(), false, data_type, claim)))
            }
            None => KeyCollector::of_join(values, budget),
        })
    }

    /// The pairs, and then the held rows that have no match beside NULLs. A first run finds those, so
    /// that no pair need be held, unless a second run could give other pairs.
    fn with_unmatched(
        &self,
        probing: Pipeline,
        is_volatile: bool,
        side: &HeldSide,
        streamed: &Needed,
        matched: &[AtomicBool],
    ) -> Result<Pipeline> {
        let (runtime, ids) = (&*self.runtime, [side.columns.ids(), streamed.ids()].concat());
        let columns = [side.columns.exprs(), streamed.exprs()].concat();
        let pairs = match is_volatile {
            true => Pipeline::new(
                Source::Held(probing.collect(&self.compile_all(&columns, &probing)?, runtime)?),
                ids.clone(),
            ),
            false => probing
                .fold(0..probing.morsels(), runtime, || (), |(), _| Ok(true))
                .map(|_| probing)?,
        };
        let unmatched =
            (0..side.len as u32).filter(|&row| !matched[row as usize].load(Ordering::Relaxed));
        let mut alone = held::take(&side.rows.batch, &unmatched.collect::<Vec<_>>());
        alone.columns.extend(
            streamed
                .0
                .values()
                .map(|&data_type| Column::repeated(data_type, Cell::Null, alone.rows)),
        );
        let inputs = [pairs, Pipeline::of_batch(alone, ids.clone(), runtime)?]
            .map(|it| self.compile_all(&columns, &it).map(|outputs| (it, outputs)));
        Ok(Pipeline::new(Source::Union(inputs.into_iter().collect::<Result<_>>()?), ids))
    }

    /// Runs a probe that notes which held rows it matches, and then gives what a semi, anti or mark join
    /// makes of those.
    fn finish_held(
        &self,
        kind: JoinKind,
        probing: &Pipeline,
        side: &HeldSide,
        matched: &[AtomicBool],
    ) -> Result<Pipeline> {
        let is_matched = |row: &u32| matched[*row as usize].load(Ordering::Relaxed);
        let (all, mut ids) = (0..side.len as u32, side.columns.ids());
        probing.fold(0..probing.morsels(), &self.runtime, || (), |(), _| Ok(true))?;
        let is_kept = |row: &u32| {
            matches!(kind, JoinKind::Mark(_)) || is_matched(row) == (kind == JoinKind::Semi)
        };
        let mut batch: Batch =
            held::take(&side.rows.batch, &all.clone().filter(is_kept).collect::<Vec<_>>());
        if let JoinKind::Mark(mark) = kind {
            batch.columns.push(Column::from_keys(
                DataType::Boolean,
                all.map(|row| is_matched(&row).into()).collect(),
                Vec::new(),
            ));
            ids.push(mark);
        }
        Pipeline::of_batch(batch, ids, &self.runtime)
    }
}
