//! Building and querying indexes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use bitsift_table::{Built, Outline, Repeats};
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

#[pyclass(frozen, module = "bitsift._native")]
pub struct Builder(pub bitsift_table::Builder<'static>);

#[pymethods]
impl Builder {
    /// `read` is the crate's `ReadOptions` as JSON, with types by their names.
    #[new]
    fn new(
        read: &str,
        layouts: Vec<(String, String)>,
        sort_by: Vec<String>,
        memory: Option<u64>,
        tmp: Option<PathBuf>,
        force: bool,
    ) -> Result<Builder> {
        let layouts =
            layouts.into_iter().map(|(name, it)| Ok((name, it.parse()?))).collect::<Result<_>>()?;
        let read = serde_json::from_str(read)?;
        Ok(Builder(bitsift_table::Builder {
            read,
            layouts,
            sort_by,
            memory,
            temporary: tmp,
            replace: force,
            ..Default::default()
        }))
    }

    /// With no `path`, the index lasts as long as it is open.
    fn build(
        &self,
        py: Python,
        files: Vec<PathBuf>,
        path: Option<PathBuf>,
    ) -> Result<(Index, Vec<String>)> {
        let build = || {
            path.map_or_else(|| self.0.build_transient(&files), |path| self.0.build(&files, path))
        };
        waiting::aside(py, || Ok(build()?))
            .map(|Built { index, notices }| (Index(index.into()), notices))
    }

    fn append(
        &self,
        py: Python,
        files: Vec<PathBuf>,
        path: PathBuf,
        key: Option<Vec<String>>,
        resume: bool,
    ) -> Result<(u64, Vec<String>)> {
        let repeats = if self.0.replace {
            Repeats::Force
        } else if resume {
            Repeats::Resume
        } else {
            Repeats::Refuse
        };
        waiting::aside(py, || {
            Ok(match key {
                None => self.0.append(&files, path, repeats).map(|it| (it.rows, it.notices))?,
                Some(key) => {
                    self.0.upsert(&files, path, &key, repeats).map(|it| (it.rows, it.notices))?
                }
            })
        })
    }

    fn compact(&self, py: Python, path: PathBuf) -> Result<()> {
        waiting::aside(py, || Ok(self.0.compact(path).map(drop)?))
    }

    fn outline(&self, py: Python, files: Vec<PathBuf>) -> Result<String> {
        Ok(serde_json::to_string(&waiting::aside(py, || Ok(self.0.outline(&files)?))?)?)
    }

    #[staticmethod]
    fn join_outlines(outlines: Vec<String>) -> Result<String> {
        let outlines = outlines
            .iter()
            .map(|it| serde_json::from_str(it))
            .collect::<serde_json::Result<Vec<_>>>()?;
        Ok(serde_json::to_string(&Outline::join(outlines))?)
    }

    fn build_part(
        &self,
        py: Python,
        files: Vec<PathBuf>,
        outline: &str,
        path: PathBuf,
    ) -> Result<Vec<String>> {
        waiting::aside(py, || {
            Ok(self.0.build_part(&files, &serde_json::from_str(outline)?, path)?.notices)
        })
    }

    fn join_parts(
        &self,
        py: Python,
        sources: Vec<PathBuf>,
        parts: Vec<PathBuf>,
        path: PathBuf,
    ) -> Result<()> {
        waiting::aside(py, || Ok(self.0.join_parts(&sources, &parts, path).map(drop)?))
    }
}

/// The latest version that a call has seen.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Index(Mutex<bitsift_table::Index>);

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
