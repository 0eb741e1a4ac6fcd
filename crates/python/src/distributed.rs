//! The steps of a query that workers share.

use std::sync::{LazyLock, Mutex};

use bitsift_table::{Worker, check_all_used};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::database::Database;
use crate::errors::{Result, failure, in_sql};
use crate::parameters::Parameters;
use crate::result::Rows;
use crate::table::Index;
use crate::waiting;

/// It is first used with the GIL, so no forked child finds it half made.
static WORKER: LazyLock<Worker> = LazyLock::new(Worker::default);

#[derive(FromPyObject)]
enum Source<'py> {
    Index(Bound<'py, Index>),
    Database(Bound<'py, Database>),
}

/// The query until it is finished, and its text.
#[pyclass(frozen, module = "bitsift._native")]
pub struct SharedQuery(Mutex<Option<bitsift_table::SharedQuery>>, String);

impl SharedQuery {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut bitsift_table::SharedQuery) -> bitsift_table::Result<T> + Send,
    ) -> Result<T> {
        let mut query = self.take()?;
        let result = waiting::here(py, || work(&mut query).map_err(in_sql(&self.1)))?;
        *self.0.lock().unwrap_or_else(|it| it.into_inner()) = Some(query);
        Ok(result)
    }

    fn take(&self) -> Result<bitsift_table::SharedQuery> {
        let query = self.0.lock().unwrap_or_else(|it| it.into_inner()).take();
        query.ok_or_else(|| failure("the query has ended"))
    }
}

#[pymethods]
impl SharedQuery {
    /// `None` unless the statement only reads.
    #[staticmethod]
    fn of(
        py: Python,
        source: Source,
        statement: &str,
        parameters: &Parameters,
    ) -> Result<Option<SharedQuery>> {
        let database: bitsift_table::Database = match source {
            Source::Index(index) => index.get().0.latest(py)?.into(),
            Source::Database(database) => database.get().0.latest(py)?,
        };
        let share = || {
            check_all_used(statement, &parameters.0)?;
            database.share(statement, &parameters.0)
        };
        let query = waiting::here(py, || share().map_err(in_sql(statement)))?;
        Ok(query.map(|it| SharedQuery(Some(it).into(), statement.into())))
    }

    fn task(&self, py: Python) -> Result<Vec<u8>> {
        self.with(py, |query| Ok(query.task()))
    }

    fn own_tables(&self, py: Python) -> Result<Vec<u64>> {
        self.with(py, |query| Ok(query.own_tables()))
    }

    fn pack(&self, py: Python, version: u64) -> Result<Vec<u8>> {
        self.with(py, |query| Ok(query.pack(version)))?.ok_or_else(|| failure("no such table"))
    }

    fn next_round(&self, py: Python) -> Result<Option<(Vec<u8>, usize)>> {
        self.with(py, |query| query.next_round())
    }

    fn take_parts(&self, py: Python, parts: Vec<PyBackedBytes>) -> Result<()> {
        self.with(py, |query| {
            query.take_parts(&parts);
            Ok(())
        })
    }

    fn finish(&self, py: Python) -> Result<Rows> {
        let query = self.take()?;
        waiting::here(py, || query.finish().and_then(Rows::of).map_err(in_sql(&self.1)))
    }
}

#[pyfunction]
pub fn run_part(
    py: Python,
    task: &[u8],
    round: &[u8],
    tables: Vec<PyBackedBytes>,
    part: (usize, usize),
    memory: Option<u64>,
) -> Result<Vec<u8>> {
    let (worker, tables) = (&*WORKER, Vec::from_iter(tables.iter().map(|it| &it[..])));
    waiting::here(py, || Ok(worker.run(task, round, &tables, part, memory)?))
}
