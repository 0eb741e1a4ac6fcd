//! Querying indexes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;

use crate::errors::{Result, in_sql};
use crate::result::{Columns, Rows, columns};
use crate::waiting;

#[pyfunction]
pub fn fill_placeholders(sql: &str, constant: &Bound<PyAny>) -> Result<String> {
    bitsift_table::fill_placeholders(sql, |placeholder| {
        Ok(constant.call1((placeholder,))?.extract::<String>()?)
    })
}

/// The files that `paths` stand for, and what the user should know.
#[pyfunction]
pub fn data_files(py: Python, paths: Vec<PathBuf>) -> Result<(Vec<OsString>, Vec<String>)> {
    let mut notices = Vec::new();
    let files = waiting::alone(py, || Ok(bitsift_table::data_files(&paths, &mut notices)?))?;
    // Python's paths would change the slashes of a URL.
    Ok((files.into_iter().map(PathBuf::into_os_string).collect(), notices))
}

/// The latest version that a call has seen.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Index(Mutex<bitsift_table::Index>);

impl From<bitsift_table::Index> for Index {
    fn from(index: bitsift_table::Index) -> Index {
        Index(index.into())
    }
}

impl Index {
    /// It is locked only with the GIL, which a thread that forks holds, so no child finds it locked.
    fn seen(&self, _: Python) -> MutexGuard<'_, bitsift_table::Index> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn latest(&self, py: Python) -> Result<bitsift_table::Index> {
        let mut index = self.seen(py).clone();
        py.detach(|| index.refresh())?;
        // If another thread has stored a later version meanwhile, the next call reads that again.
        *self.seen(py) = index.clone();
        Ok(index)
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
        Index(self.seen(py).clone().with_paths(false).into())
    }

    /// Its rows, its segments, and its columns.
    fn shape(&self, py: Python) -> Result<(u64, usize, Columns)> {
        let index = self.latest(py)?;
        Ok((index.rows(), index.segment_count(), columns(index.fields())))
    }

    fn count(&self, py: Python, condition: &str) -> Result<(u64, Vec<String>)> {
        self.run(py, |index| index.count_with_notices(condition).map_err(in_sql(condition)))
    }

    fn execute(&self, py: Python, statement: &str) -> Result<Rows> {
        let (later, rows) = self.run(py, |mut index| {
            let answer = index.execute(statement, &|| {}).map_err(in_sql(statement))?;
            Ok((answer.is_report().then_some(index), Rows::of(answer).map_err(in_sql(statement))?))
        })?;
        // A change or a setting holds for later calls.
        if let Some(index) = later {
            *self.seen(py) = index;
        }
        Ok(rows)
    }

    fn info(&self, py: Python) -> Result<String> {
        self.run(py, |index| Ok(serde_json::to_string(&index.info()?)?))
    }

    fn verify(&self, py: Python) -> Result<()> {
        self.run(py, |index| Ok(index.verify()?))
    }
}
