//! Querying indexes.

use std::path::PathBuf;

use bitsift_table::check_all_used;
use pyo3::prelude::*;

use crate::batches::Batches;
use crate::errors::{Result, in_sql};
use crate::parameters::Parameters;
use crate::result::{Columns, Rows, columns};
use crate::statements::Session;
use crate::waiting;

#[pyclass(frozen, module = "bitsift._native")]
pub struct Index(pub Session<bitsift_table::Index>);

impl From<bitsift_table::Index> for Index {
    fn from(index: bitsift_table::Index) -> Index {
        Index(index.into())
    }
}

impl Index {
    pub fn latest(&self, py: Python) -> Result<bitsift_table::Index> {
        self.0.latest(py)
    }

    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(bitsift_table::Index) -> Result<T> + Send,
    ) -> Result<T> {
        let index = self.latest(py)?;
        waiting::here(py, || work(index))
    }
}

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python, path: PathBuf, memory: Option<u64>) -> Result<Index> {
        let index = py.detach(|| bitsift_table::Index::open(path))?;
        Ok(Index(memory.into_iter().fold(index, bitsift_table::Index::with_memory).into()))
    }

    /// The same index, whose statements reach nothing else.
    fn without_paths(&self, py: Python) -> Index {
        Index(self.0.seen(py).with_paths(false).into())
    }

    /// Its rows, its segments, and its columns.
    fn shape(&self, py: Python) -> Result<(u64, usize, Columns)> {
        let index = self.latest(py)?;
        Ok((index.rows(), index.segment_count(), columns(index.fields())))
    }

    fn count(
        &self,
        py: Python,
        condition: &str,
        parameters: &Parameters,
    ) -> Result<(u64, Vec<String>)> {
        let values = &parameters.0;
        self.run(py, |index| {
            let count = |()| bitsift_table::Database::from(index).count_with(condition, values);
            check_all_used(condition, values).and_then(count).map_err(in_sql(condition))
        })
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

    fn info(&self, py: Python) -> Result<String> {
        self.run(py, |index| Ok(serde_json::to_string(&index.info()?)?))
    }

    fn verify(&self, py: Python) -> Result<()> {
        self.run(py, |index| Ok(index.verify()?))
    }
}
