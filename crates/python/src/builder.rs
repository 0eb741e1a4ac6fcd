//! Building indexes, and adding rows to them.

use std::path::PathBuf;

use bitsift_table::{Built, Outline, Repeats};
use pyo3::prelude::*;

use crate::errors::Result;
use crate::table::Index;
use crate::waiting;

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
            .map(|Built { index, notices }| (Index::from(index), notices))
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
