//! From a statement's text to something that can run.

use std::sync::Arc;
use std::time::Instant;

use bitsift_value::{Batch, DataType, Error, Fault, Field, Result};

use crate::bind::{Binder, Placeholders};
use crate::exec::Executor;
use crate::leaf::SharedFilters;
use crate::ordinals::Ordinals;
use crate::runtime::{Runtime, Stage};
use crate::{
    Answer, Catalog, Change, Parameter, Query, Settings, TableName, explain, rewrite, sql,
};

/// A statement with its names resolved and its types checked.
pub enum Statement {
    /// One that only reads.
    Query(Query),
    /// `EXPLAIN`.
    Explain {
        /// What is explained.
        query: Query,
        /// For `ANALYZE`: when the statement was begun.
        started: Option<Instant>,
    },
    /// `INSERT`, `DELETE` or `UPDATE`, and the table that it changes.
    Change(TableName, Change),
    /// `COPY ... TO`.
    Copy(Query, CopyTo),
    /// `SET TimeZone`, with the zone's name.
    SetTimeZone(String),
}

/// Where `COPY` writes, and how.
pub struct CopyTo {
    /// The file.
    pub path: String,
    /// In lower case, if it is not left to the file's ending.
    pub format: Option<String>,
    /// The character between fields, if one is given.
    pub delimiter: Option<u8>,
    /// Whether delimited text starts with the names.
    pub has_header: bool,
}

/// What a statement takes and gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The type of each placeholder, from `$1` on. It is text where nothing asks for another.
    pub parameters: Vec<DataType>,
    /// What running it does.
    pub effect: Effect,
}

/// What running a statement does.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// It only reads, and gives rows with these columns.
    Rows(Vec<Field>),
    /// `INSERT`.
    Insert,
    /// `DELETE`.
    Delete,
    /// `UPDATE`.
    Update,
    /// `COPY`.
    Copy,
    /// `SET`.
    Set,
}

/// Parses and binds one statement. Only the values that `PIVOT` makes columns of are read.
pub fn prepare(
    text: &str,
    parameters: &[Parameter],
    catalog: &dyn Catalog,
    settings: &Settings,
) -> Result<Statement> {
    let (started, placeholders) = (Instant::now(), Placeholders::of_values(parameters));
    sql::parse(text, parameters, settings, sql::statement, |syntax, samples| {
        bind(Binder::new(catalog, samples, &placeholders), settings, |it| {
            it.statement(syntax, started)
        })
    })
}

/// The same without values. A placeholder whose type is not `declared` takes the one that its place asks for.
pub fn describe(
    text: &str,
    declared: &[Option<DataType>],
    catalog: &dyn Catalog,
    settings: &Settings,
) -> Result<Description> {
    let (started, placeholders) = (Instant::now(), Placeholders::of_types(declared));
    let statement = sql::parse(text, &[], settings, sql::statement, |syntax, samples| {
        let once = || {
            let binder = Binder::new(catalog, samples, &placeholders);
            bind(binder, settings, |it| it.statement(syntax, started))
        };
        // A placeholder may have been selected before a later use gave it its type.
        let statement = once()?;
        if placeholders.types().is_empty() { Ok(statement) } else { once() }
    })?;
    let effect = match statement {
        Statement::Query(query) => Effect::Rows(query.fields),
        Statement::Explain { .. } => Effect::Rows(Answer::of_plan(Vec::new()).fields().into()),
        Statement::Change(_, Change::Insert(_)) => Effect::Insert,
        Statement::Change(_, Change::Delete(_)) => Effect::Delete,
        Statement::Change(_, Change::Update(_)) => Effect::Update,
        Statement::Copy(..) => Effect::Copy,
        Statement::SetTimeZone(_) => Effect::Set,
    };
    Ok(Description { parameters: placeholders.types(), effect })
}

/// `SELECT count(*) FROM t WHERE condition`, built so that the condition can be nothing more.
pub fn prepare_count(
    condition: &str,
    parameters: &[Parameter],
    catalog: &dyn Catalog,
    settings: &Settings,
) -> Result<Query> {
    sql::parse(condition, parameters, settings, sql::condition, |syntax, samples| {
        bind(Binder::new(catalog, samples, &Placeholders::of_values(parameters)), settings, |it| {
            it.count(syntax)
        })
    })
}

/// The binder runs nothing. It stops at a `PIVOT` whose values it lacks, and starts again with them.
fn bind<T>(
    mut binder: Binder,
    settings: &Settings,
    bind: impl Fn(&Binder) -> Result<T>,
) -> Result<T> {
    loop {
        let bound = settings.clock.apply(|| settings.cancel.apply(|| bind(&binder)));
        let Some(values) = binder.wanted_values() else {
            return bound.map_err(|error| error.because(Fault::Mismatch));
        };
        binder = binder.again_with(values.run(settings)?.collect::<Result<Vec<Batch>>>()?);
    }
}

impl Query {
    /// Starts it. Whatever needs all its input, such as a sort, is done before this returns.
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        settings.clock.apply(|| rewrite::optimize(self)?.start_under(settings, false, Query::start))
    }

    /// Starts each in turn. A filter that several have is computed once.
    pub fn run_together(queries: Vec<Query>, settings: &Settings) -> Vec<Result<Answer>> {
        settings.clock.apply(|| {
            let queries = Vec::from_iter(queries.into_iter().map(rewrite::optimize));
            let filters = SharedFilters::of(queries.iter().flatten(), &settings.budget());
            let start = |query: Query, runtime| query.start_sharing(&filters, runtime);
            queries.into_iter().map(|it| it?.start_under(settings, false, start)).collect()
        })
    }

    /// Has `start` run it. Where memory is shared, it may have to wait and then start again.
    pub(crate) fn start_under(
        self,
        settings: &Settings,
        is_measured: bool,
        start: impl Fn(Query, Arc<Runtime>) -> Result<Answer>,
    ) -> Result<Answer> {
        let start = |query, runtime| settings.cancel.apply(|| start(query, runtime));
        let Some(shared) = &settings.shared else {
            return start(self, Runtime::new(settings, is_measured));
        };
        let limit = settings.memory.unwrap_or(u64::MAX).min(shared.query_bytes());
        let (answer, lease) = shared.run(limit, &settings.cancel, |grant| {
            start(self.clone(), Runtime::with_grant(settings, is_measured, Some(grant)))
        })?;
        Ok(lease.into_iter().fold(answer, Answer::holding))
    }

    /// Starts one that has been optimized.
    pub(crate) fn start(self, runtime: Arc<Runtime>) -> Result<Answer> {
        let filters = SharedFilters::of([&self], &runtime.budget);
        self.start_sharing(&filters, runtime)
    }

    fn start_sharing(mut self, filters: &SharedFilters, runtime: Arc<Runtime>) -> Result<Answer> {
        let ordinals = rewrite::specialize(&mut self, &runtime.budget)?;
        self.execute(&ordinals, filters, runtime)
    }

    pub(crate) fn execute(
        self,
        ordinals: &[Arc<Ordinals>],
        filters: &SharedFilters,
        runtime: Arc<Runtime>,
    ) -> Result<Answer> {
        let mut kept_rows = runtime.budget.claim();
        kept_rows.set(filters.bytes as usize)?;
        for ordinals in ordinals {
            runtime.stats.measure(Stage::Ordinals, || ordinals.prepare(&runtime))?;
        }
        let (batches, notices) = {
            let subplans = self.arena.subplans.borrow();
            let executor = Executor::new(runtime.clone(), &self.root, &subplans, filters);
            (executor.stream(&self.root)?, executor.notices.take())
        };
        // Scans that stream go on filling the shared rows.
        let batches = match filters.bytes {
            0 => batches,
            _ => Box::new(batches.inspect(move |_| _ = &kept_rows)),
        };
        let batches = runtime.cancel.clone().apply_to(batches);
        Answer::of_query(self, batches, notices, runtime.budget.clone())
    }

    /// Its plan in words. If the time at which it was `started` is given, it is also run and measured.
    pub fn explain(self, settings: &Settings, started: Option<Instant>) -> Result<Answer> {
        let explain = |mut query: Query, runtime: Arc<Runtime>| {
            let filters = SharedFilters::of([&query], &runtime.budget);
            let ordinals = rewrite::specialize(&mut query, &runtime.budget)?;
            let mut analysis = Vec::new();
            if let Some(started) = started {
                runtime.stats.add_time(Stage::Parse, started);
                let rows = query
                    .clone()
                    .execute(&ordinals, &filters, runtime.clone())?
                    .map(|batch| Ok::<_, Error>(batch?.rows as u64))
                    .sum::<Result<u64>>()?;
                analysis = runtime.stats.report(rows, started.elapsed());
            }
            let lines = explain::explain(&query, &filters, &Runtime::new(settings, false))?;
            Ok(Answer::of_plan(lines.into_iter().chain(analysis).collect()))
        };
        settings
            .clock
            .apply(|| rewrite::optimize(self)?.start_under(settings, started.is_some(), explain))
    }
}
