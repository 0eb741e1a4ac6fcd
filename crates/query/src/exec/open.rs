//! From each operator of a plan to a pipeline.

use std::sync::Arc;

use bitsift_value::{Cell, Result, excerpt};

use super::held::{self, Held};
use super::join_filter::JoinFilter;
use super::pipeline::{Pipeline, Source, Step};
use super::series::Series;
use super::spilled::{self, GroupOrder, Rows};
use super::{Executor, fingerprint, reduce};
use crate::expr::{Expr, logic};
use crate::keys::Keys;
use crate::leaf;
use crate::plan::{Aggregate, ColumnId, ManyGroups, Needed, Plan, Projection, Scan};
use crate::stack::deeper;

impl Executor<'_> {
    /// The rows of `plan`, with those of the `needed` columns that it has. It may leave out rows that
    /// fail `filters`.
    pub(super) fn open(
        &self,
        plan: &Plan,
        needed: &Needed,
        filters: &[JoinFilter],
    ) -> Result<Pipeline> {
        self.runtime.check()?;
        let opened =
            deeper(|| self.runtime.budget.in_full(|| self.open_operator(plan, needed, filters)));
        opened.map_err(|error| error.in_step(step_name(plan)))
    }

    fn open_operator(
        &self,
        plan: &Plan,
        needed: &Needed,
        filters: &[JoinFilter],
    ) -> Result<Pipeline> {
        let below = |input: &Plan, filters: &[JoinFilter]| {
            self.open(input, &plan.input_needs(needed), filters)
        };
        let without =
            |id: ColumnId| filters.iter().filter(|it| it.column != id).cloned().collect::<Vec<_>>();
        let with_column = |mut pipeline: Pipeline, id: ColumnId, step: Step| {
            pipeline.add_part([id]);
            pipeline.push(step);
            pipeline
        };
        Ok(match plan {
            Plan::Scan(scan) => {
                let (rows, joined) = self.scan(scan, filters)?;
                Pipeline::of_table(scan, needed, rows, joined)
            }
            Plan::IdSets(sets) => self.open_id_sets(sets, filters)?,
            Plan::Values { batch, columns } => {
                Pipeline::of_batch((**batch).clone(), columns.iter().copied(), &self.runtime)?
            }
            Plan::Series { column, arguments, includes_end } => {
                let arguments = arguments
                    .iter()
                    .map(|it| self.resolve(it)?.folded())
                    .collect::<Result<Vec<_>>>()?;
                Pipeline::new(Source::Series(Series::new(&arguments, *includes_end)?), [*column])
            }
            Plan::Shared { subplan, columns } => {
                let mut pipeline = Pipeline::new(self.shared(*subplan)?, []);
                columns.iter().for_each(|&(id, at)| pipeline.alias(id, super::chunk::place(1, at)));
                for filter in filters.iter().filter(|it| {
                    it.keys.is_quick_for_values() && columns.iter().any(|own| own.0 == it.column)
                }) {
                    pipeline.push(Step::Filter(pipeline.place(&filter.condition()?), None));
                }
                pipeline
            }
            Plan::TagCounts { scan, list, element, count } => {
                let counts = leaf::count_tags(&self.scan(scan, &[])?.0, &scan.localize(list))?;
                Pipeline::of_batch(counts, [*element, *count], &self.runtime)?
            }
            Plan::Filter { input, conditions } => {
                let condition = self.resolve(&logic::all(conditions.clone())?)?;
                if condition.as_constant().is_some_and(|truth| truth != Cell::Key(1)) {
                    return Pipeline::empty(&needed.within(&plan.columns()), &self.runtime);
                }
                let mut pipeline = below(input, filters)?;
                pipeline.push(Step::Filter(
                    pipeline.place(&condition),
                    self.removed_by("where", conditions),
                ));
                pipeline
            }
            Plan::Project { input, columns, keeps_input } => {
                let pipeline = below(input, &JoinFilter::through(filters, columns, *keeps_input))?;
                self.project(pipeline, columns)?
            }
            Plan::Unnest { input, list, element } => {
                let pipeline = below(input, &without(*element))?;
                let step = Step::Unnest(self.compile(list, &pipeline)?);
                with_column(pipeline, *element, step)
            }
            Plan::Draw { input, column, seed } => {
                with_column(below(input, &[])?, *column, Step::Draw { seed: *seed })
            }
            Plan::Join(join) => self.join(join, needed, &plan.input_needs(needed), filters)?,
            Plan::Aggregate { input, keys, aggregates, many } => {
                let rows = below(input, &JoinFilter::through(filters, keys, false))?;
                let ids = keys.iter().map(|it| it.0).chain(aggregates.iter().map(|it| it.0));
                let groups = self.groups((input, &rows), keys, aggregates, *many)?;
                Pipeline::new(groups, ids.chain(many.and_then(|it| it.rank)))
            }
            Plan::Window { input, functions, .. } if functions.is_empty() => {
                self.open(input, needed, &[])?
            }
            Plan::Window { input, window, functions } => {
                let is_whole = |filter: &&JoinFilter| {
                    window.partition.iter().any(|it| it.as_column() == Some(filter.column))
                };
                let pipeline =
                    below(input, &filters.iter().filter(is_whole).cloned().collect::<Vec<_>>())?;
                self.window(
                    &pipeline,
                    &plan.input_needs(needed).within(&input.columns()),
                    window,
                    functions,
                )?
            }
            Plan::Sort { .. } | Plan::Limit { .. } => {
                self.order(plan, &needed.within(&plan.columns()))?
            }
            Plan::Union { inputs, columns } => {
                let input = |input: &Projection| {
                    let definitions: Vec<_> =
                        columns.iter().copied().zip(input.outputs.iter().cloned()).collect();
                    self.open_projection(input, &JoinFilter::through(filters, &definitions, false))
                };
                Pipeline::new(
                    Source::Union(inputs.iter().map(input).collect::<Result<_>>()?),
                    columns.iter().copied(),
                )
            }
            Plan::Recursive { start, step, columns, is_distinct } => Pipeline::of_batch(
                self.recurse(start, step, columns[0], *is_distinct)?,
                columns.iter().copied(),
                &self.runtime,
            )?,
            Plan::Working { recursion, columns } => {
                Pipeline::new(Source::Held(self.working_rows(*recursion)), columns.iter().copied())
            }
        })
    }

    /// A table's filter, made ready for each segment, and the keys of the joins that it does in full.
    pub(super) fn scan(
        &self,
        scan: &Scan,
        filters: &[JoinFilter],
    ) -> Result<(Arc<leaf::Scan>, Vec<Arc<Keys>>)> {
        let mut conditions =
            Vec::from_iter(self.conditions_of(scan)?.iter().map(|it| scan.localize(it)));
        let own = leaf::Predicate::of_all(&conditions)?;
        self.notices.borrow_mut().extend(leaf::near_misses(&scan.table, &own, &self.runtime)?);
        let mut applied = Vec::new();
        for filter in filters.iter().filter(|it| scan.has(it.column)) {
            if filter.pays(scan)? {
                conditions.push(scan.localize(&filter.condition()?));
                applied.push(filter);
            }
        }
        let all = if conditions.len() > scan.filter.len() {
            leaf::Predicate::of_all(&conditions)?
        } else {
            own
        };
        // A join's keys usually leave fewer rows than a shared filter would be computed for.
        let shared = match applied.is_empty() {
            true => leaf::Scan::sharing(&scan.table, &conditions, self.filters, &self.runtime)?,
            false => None,
        };
        let mut rows = match shared {
            Some(rows) => rows,
            None => leaf::Scan::new(&scan.table, &all, self.runtime.clone())?,
        };
        if self.names.is_some()
            && let owner = fingerprint((scan.first, &scan.filter))
            && let Some(removed) =
                self.runtime.stats.removed(owner, format!("table {}", excerpt(&scan.name)))
        {
            rows.count_into(
                removed,
                applied.iter().map(|it| (scan.position(it.column), it.keys.len())).collect(),
            )?;
        }
        let joined = applied.into_iter().filter(|it| it.is_whole_join).map(|it| it.keys.clone());
        Ok((Arc::new(rows), joined.collect()))
    }

    /// A column that is only renamed takes no step.
    fn project(&self, mut pipeline: Pipeline, columns: &[(ColumnId, Expr)]) -> Result<Pipeline> {
        let values = self.compile_all(columns.iter().map(|it| &it.1), &pipeline)?;
        let (mut ids, mut computed) = (Vec::new(), Vec::new());
        for (&(id, ref written), value) in columns.iter().zip(values) {
            match value.as_column() {
                _ if written.as_column().is_some_and(|it| pipeline.alias_ordinal(id, it)) => {}
                Some(place) => pipeline.alias(id, place),
                None => {
                    ids.push(id);
                    computed.push(value);
                }
            }
        }
        if !computed.is_empty() {
            pipeline.add_part(ids);
            pipeline.push(Step::Compute(computed));
        }
        Ok(pipeline)
    }

    /// `ORDER BY`, `LIMIT`, or both.
    fn order(&self, plan: &Plan, columns: &Needed) -> Result<Pipeline> {
        let (input, offset, limit) = match plan {
            Plan::Limit { input, offset, limit } => (&**input, *offset, *limit),
            other => (other, 0, None),
        };
        let (outputs, end) =
            (columns.exprs(), limit.map_or(u64::MAX, |limit| limit.saturating_add(offset)));
        let types = || columns.0.values().copied();
        let runtime = &*self.runtime;
        let listed = || {
            let Some(batches) = self.rows_of_table(plan, &outputs)? else { return Ok(None) };
            let mut claim = runtime.budget.claim();
            let batches = batches.map(|batch| {
                batch.and_then(|batch| claim.add(held::memory(&batch)).map(|()| batch))
            });
            let rows = held::concatenate(batches.collect::<Result<_>>()?, types());
            drop(claim);
            Held::new(rows, runtime).map(Some)
        };
        let source = match (runtime.attempt(listed)?.flatten(), input) {
            (Some(rows), _) => Source::Held(rows),
            _ if limit == Some(0) => return Pipeline::empty(columns, runtime),
            (None, Plan::Sort { input: unsorted, keys }) => self.sort(
                &self.open(unsorted, &input.input_needs(columns), &[])?,
                &outputs,
                keys,
                offset..end,
            )?,
            (None, _) => self.limit(&self.open(input, columns, &[])?, &outputs, offset..end)?,
        };
        Ok(Pipeline::new(source, columns.ids()))
    }

    /// The groups of `input`, in memory or else on disk. See [`Plan::Aggregate`] for the rest.
    fn groups(
        &self,
        input @ (plan, rows): (&Plan, &Pipeline),
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        many: Option<ManyGroups>,
    ) -> Result<Source> {
        let runtime = &*self.runtime;
        let in_memory = || match self.aggregate(input, keys, aggregates, many)? {
            Source::Groups(groups) => groups.into_source(runtime),
            groups => Ok(groups),
        };
        if let Some(groups) = runtime.attempt(in_memory)? {
            return Ok(groups);
        }
        let order = match many {
            Some(ManyGroups { rank: Some(_), .. }) => GroupOrder::Ranked,
            Some(_) => GroupOrder::Any,
            None => GroupOrder::FirstRows,
        };
        let grouping = reduce::grouping(keys, aggregates, |it| self.compile(it, rows))?;
        let rows = Rows::new(rows, Vec::new());
        let mut values = aggregates.iter().flat_map(|it| it.1.exprs());
        let is_volatile = plan.is_volatile() || values.any(Expr::is_volatile);
        match keys.is_empty() {
            true => spilled::total(rows, &grouping, is_volatile, runtime),
            false => spilled::groups(rows, &grouping, order, runtime),
        }
        .map(Source::Deferred)
    }
}

/// What a message calls the operator that needs too much memory.
fn step_name(plan: &Plan) -> &'static str {
    match plan {
        Plan::Aggregate { .. } => "an aggregate",
        Plan::Join(_) => "a join",
        Plan::Window { .. } => "a window function",
        Plan::Sort { .. } | Plan::Limit { .. } => "ORDER BY or LIMIT",
        Plan::Recursive { .. } => "the rows of WITH RECURSIVE",
        Plan::IdSets(_) => "a set of ids",
        _ => "the rows of a table or a subquery",
    }
}
