//! Several tables under their names.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;

use crate::builder::Builder;
use crate::errors::{Result, in_sql};
use crate::result::Rows;
use crate::table::Index;
use crate::waiting;

#[derive(FromPyObject)]
enum Source<'py> {
    Index(Bound<'py, Index>),
    Path(PathBuf),
}

#[pyclass(frozen, module = "bitsift._native")]
pub struct Database(Mutex<bitsift_table::Database>);

impl Database {
    /// It is locked only with the GIL, which a thread that forks holds, so no child finds it locked.
    fn seen(&self, _: Python) -> MutexGuard<'_, bitsift_table::Database> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

#[pymethods]
impl Database {
    /// `builder` reads the data files, and has the memory budget.
    #[new]
    fn new(
        py: Python,
        source: Option<PathBuf>,
        tables: Vec<(String, Source)>,
        builder: &Builder,
        paths: bool,
    ) -> Result<Database> {
        let mut database = source.map_or(Ok(Default::default()), bitsift_table::Database::open)?;
        for (name, table) in tables {
            database = match table {
                Source::Index(index) => database.with_index(&name, index.get().latest(py)?)?,
                Source::Path(path) => database.with_table(&name, path)?,
            };
        }
        let builder = builder.0.clone();
        let database = builder.memory.into_iter().fold(database, |it, bytes| it.with_memory(bytes));
        let database = builder
            .temporary
            .iter()
            .cloned()
            .fold(database, |it, folder| it.with_temporary(folder));
        let database = database.with_replace(builder.replace).with_paths(paths);
        Ok(Database(database.with_reader(move |read| read(builder.clone())).into()))
    }

    fn table_names(&self, py: Python) -> Result<Vec<String>> {
        let database = self.seen(py).clone();
        Ok(py.detach(|| database.table_names())?)
    }

    fn execute(&self, py: Python, statement: &str) -> Result<Rows> {
        let mut database = self.seen(py).clone();
        py.detach(|| database.refresh())?;
        *self.seen(py) = database.clone();
        let (is_report, rows) = waiting::here(py, || {
            let answer = database.execute(statement, &|_| {}).map_err(in_sql(statement))?;
            Ok((answer.is_report(), Rows::of(answer).map_err(in_sql(statement))?))
        })?;
        // A change or a setting holds for later calls.
        if is_report {
            *self.seen(py) = database;
        }
        Ok(rows)
    }
}
