//! Several tables under their names.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::batches::Batches;
use crate::builder::Builder;
use crate::errors::Result;
use crate::parameters::Parameters;
use crate::result::Rows;
use crate::statements::Session;
use crate::table::Index;

#[derive(FromPyObject)]
enum Source<'py> {
    Index(Bound<'py, Index>),
    Path(PathBuf),
}

impl Source<'_> {
    fn add_to(
        self,
        py: Python,
        database: bitsift_table::Database,
        name: &str,
    ) -> Result<bitsift_table::Database> {
        Ok(match self {
            Source::Index(index) => database.with_index(name, index.get().latest(py)?)?,
            Source::Path(path) => database.with_table(name, path)?,
        })
    }
}

#[pyclass(frozen, module = "bitsift._native")]
pub struct Database(pub Session<bitsift_table::Database>);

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
            database = table.add_to(py, database, &name)?;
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

    /// A database with `table`, or none, in place of the one that was added as `name`. It is a new
    /// one, since a running statement stores back the tables that it began with.
    fn with_table(&self, py: Python, name: &str, table: Option<Source>) -> Result<Database> {
        let mut database = self.0.seen(py).without_table(name);
        if let Some(table) = table {
            database = table.add_to(py, database, name)?;
        }
        Ok(Database(self.0.with(py, database)))
    }

    fn table_names(&self, py: Python) -> Result<Vec<String>> {
        let database = self.0.seen(py);
        Ok(py.detach(|| database.table_names())?)
    }

    fn execute(&self, py: Python, statement: &str, parameters: &Parameters) -> Result<Rows> {
        self.0.execute(py, statement, parameters, Rows::of)
    }

    fn start(&self, py: Python, statement: &str, parameters: &Parameters) -> Result<Batches> {
        self.0.execute(py, statement, parameters, Batches::of)
    }

    fn interrupt(&self, py: Python) {
        self.0.interrupt(py);
    }
}
