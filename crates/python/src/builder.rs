//! Building indexes, and adding rows to them.

use std::path::PathBuf;

use bitsift_table::{ArrowRows, Built, Repeats};
use pyo3::prelude::*;

use crate::errors::Result;
use crate::frame::Frame;
use crate::table::Index;
use crate::waiting;

enum Input {
    Files(Vec<PathBuf>),
    Rows(ArrowRows),
}

/// Runs `work` without the GIL.
fn with_input<T: Send>(
    source: &Bound<PyAny>,
    work: impl FnOnce(Input) -> bitsift_table::Result<T> + Send,
) -> Result<T> {
    if let Ok(frame) = source.cast::<Frame>() {
        return frame.get().feed(source.py(), |rows| Ok(work(Input::Rows(rows))?));
    }
    let files = source.extract::<Vec<PathBuf>>()?;
    waiting::aside(source.py(), || Ok(work(Input::Files(files))?))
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

    /// `source` is a [`Frame`], or files. With no `path`, the index lasts as long as it is open.
    fn build(&self, source: &Bound<PyAny>, path: Option<PathBuf>) -> Result<(Index, Vec<String>)> {
        let Built { index, notices } = with_input(source, |input| match (input, path) {
            (Input::Files(files), Some(path)) => self.0.build(&files, path),
            (Input::Files(files), None) => self.0.build_transient(&files),
            (Input::Rows(rows), Some(path)) => self.0.build_from_arrow(rows, path),
            (Input::Rows(rows), None) => self.0.build_transient_from_arrow(rows),
        })?;
        Ok((Index::from(index), notices))
    }

    fn append(
        &self,
        source: &Bound<PyAny>,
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
        let Some(key) = key else {
            let done = with_input(source, |input| match input {
                Input::Files(files) => self.0.append(&files, path, repeats),
                Input::Rows(rows) => self.0.append_from_arrow(rows, path, repeats),
            })?;
            return Ok((done.rows, done.notices));
        };
        let done = with_input(source, |input| match input {
            Input::Files(files) => self.0.upsert(&files, path, &key, repeats),
            Input::Rows(rows) => self.0.upsert_from_arrow(rows, path, &key, repeats),
        })?;
        Ok((done.rows, done.notices))
    }

    fn compact(&self, py: Python, path: PathBuf) -> Result<()> {
        waiting::aside(py, || Ok(self.0.compact(path).map(drop)?))
    }
}
