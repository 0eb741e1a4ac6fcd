//! Runs a plan.
//!
//! Opening an operator gives a [`Pipeline`]: a source of rows, and the steps that each chunk of them
//! takes on one thread. An operator that needs all its input first, as a sort does, runs the pipeline
//! below it at once and becomes the source of the next.

mod bands;
mod chunk;
mod held;
mod id_sets;
mod join;
mod join_filter;
mod join_table;
mod many_groups;
mod memo;
mod narrowed;
mod open;
mod partitions;
mod pipeline;
mod probe;
mod recursion;
mod reduce;
mod series;
mod sort;
mod spilled;
mod stream;
mod subquery;
mod window;
mod window_aggregate;
mod window_frames;

use std::cell::RefCell;
use std::sync::Arc;

use bitsift_value::Result;

use self::held::Held;
use self::join_filter::JoinFilter;
use self::pipeline::Pipeline;
use crate::expr::Expr;
use crate::leaf;
use crate::plan::{ColumnId, Lineage, Needed, Plan, Projection};
use crate::runtime::Batches;
use crate::runtime::{Removed, Runtime};

/// Each is named by its first column.
type Recursions = Vec<ColumnId>;

/// One run of a query, on the thread that opens its operators.
pub(crate) struct Executor<'a> {
    pub runtime: Arc<Runtime>,
    subplans: &'a [Projection],
    filters: &'a leaf::SharedFilters,
    /// What has been found for each subplan, and the recursions whose last step that depends on.
    found: RefCell<Vec<Option<(Found, Recursions)>>>,
    /// The last step's rows of each recursion that is running.
    working: RefCell<Vec<(ColumnId, Arc<Held>)>>,
    /// Those that the subplan which is being run has read.
    working_reads: RefCell<Recursions>,
    pub notices: RefCell<Vec<String>>,
    /// For `EXPLAIN ANALYZE`, what columns are called.
    names: Option<Lineage<'a>>,
}

#[derive(Clone)]
enum Found {
    Rows(Arc<Held>),
    Spooled(spilled::Spool),
    Value(Expr),
    Keys(Arc<crate::keys::Keys>),
    TooManyKeys,
}

impl<'a> Executor<'a> {
    pub fn new(
        runtime: Arc<Runtime>,
        root: &'a Projection,
        subplans: &'a [Projection],
        filters: &'a leaf::SharedFilters,
    ) -> Self {
        let (working, working_reads, notices) = Default::default();
        Executor {
            names: runtime.stats.is_enabled().then(|| Lineage::of(&root.plan, subplans)),
            runtime,
            subplans,
            filters,
            found: vec![None; subplans.len()].into(),
            working,
            working_reads,
            notices,
        }
    }

    /// The outputs, in batches that are computed as they are asked for where that can be done.
    pub fn stream(&self, projection: &Projection) -> Result<Batches> {
        let Projection { plan, outputs } = projection;
        match self.rows_of_table(plan, outputs)? {
            Some(batches) => Ok(batches),
            None if let Plan::Aggregate { input, keys, aggregates, many: None } = plan
                && let Plan::Scan(scan) = &**input
                && outputs.iter().map(Expr::as_column).eq(keys
                    .iter()
                    .map(|it| it.0)
                    .chain(aggregates.iter().map(|it| it.0))
                    .map(Some))
                && let Some(groups) =
                    self.runtime.attempt(|| self.aggregate_table(scan, keys, aggregates))? =>
            {
                // The groups are the answer as they are.
                Ok(Box::new(std::iter::once(Ok(groups))))
            }
            None => {
                let (pipeline, outputs) = self.open_projection(projection, &[])?;
                Ok(stream::stream(pipeline, outputs, self.runtime.clone()))
            }
        }
    }

    /// The leaf that lists one table's rows, if that is all `plan` does and their sort keys fit in memory.
    /// It decodes only those that are shown.
    fn rows_of_table(&self, plan: &Plan, outputs: &[Expr]) -> Result<Option<Batches>> {
        let Some((scan, order, offset, limit)) = leaf::as_listing(plan) else { return Ok(None) };
        let local = |expr: &Expr| self.resolve(expr).map(|it| scan.localize(&it));
        let listing = leaf::Listing {
            outputs: outputs.iter().map(local).collect::<Result<_>>()?,
            order: order
                .iter()
                .map(|key| Ok(crate::plan::SortKey { expr: local(&key.expr)?, ..key.clone() }))
                .collect::<Result<_>>()?,
            offset,
            limit,
        };
        let rows = self.scan(scan, &[])?.0;
        if !order.is_empty()
            && limit.is_none()
            && !sort::may_fit(rows.expected_rows(), &self.runtime)
        {
            return Ok(None);
        }
        self.runtime.attempt(|| leaf::list(rows, listing))
    }

    /// All rows of a projection.
    fn hold(&self, projection: &Projection) -> Result<Arc<Held>> {
        let (pipeline, outputs) = self.open_projection(projection, &[])?;
        pipeline.collect(&outputs, &self.runtime)
    }

    /// Its rows, and its outputs as they read those.
    fn open_projection(
        &self,
        Projection { plan, outputs }: &Projection,
        filters: &[JoinFilter],
    ) -> Result<(Pipeline, Vec<Expr>)> {
        let pipeline = self.open(plan, &Needed::by(outputs), filters)?;
        self.compile_all(outputs, &pipeline).map(|outputs| (pipeline, outputs))
    }

    /// For `EXPLAIN ANALYZE`, where an operator counts the rows that `conditions` remove.
    fn removed_by(&self, verb: &str, conditions: &[Expr]) -> Option<Arc<Removed>> {
        let names = self.names.as_ref()?;
        let words = conditions.iter().map(|it| it.describe(&|id| names.name(id)));
        self.runtime
            .stats
            .removed(fingerprint(conditions), format!("{verb} {}", leaf::first_few(words, " AND ")))
    }

    /// `expr` with its subqueries answered, as it reads the chunks of `pipeline`.
    fn compile(&self, expr: &Expr, pipeline: &Pipeline) -> Result<Expr> {
        Ok(pipeline.place(&self.resolve(expr)?))
    }

    fn compile_all<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        pipeline: &Pipeline,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.compile(expr, pipeline)).collect()
    }
}

fn fingerprint(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::fast::FixedState::default(), value)
}
