//! Building one index on many workers.

use std::path::PathBuf;
use std::sync::Mutex;

use bitsift_table::PartSources;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::builder::Builder;
use crate::errors::{Result, failure};
use crate::waiting;

/// A build that is under way, in the process that hands out its tasks.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Parts {
    builder: bitsift_table::Builder<'static>,
    /// Until they are joined.
    parts: Mutex<Option<bitsift_table::Parts>>,
}

impl Parts {
    fn slot(&self) -> std::sync::MutexGuard<'_, Option<bitsift_table::Parts>> {
        self.parts.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn take(&self) -> Result<bitsift_table::Parts> {
        self.slot().take().ok_or_else(|| failure("this build has ended"))
    }
}

#[pymethods]
impl Parts {
    #[new]
    fn new(
        py: Python,
        builder: &Builder,
        files: Vec<PathBuf>,
        are_spooled: bool,
        folder: PathBuf,
        workers: usize,
        block_bytes: Option<u64>,
    ) -> Result<Parts> {
        let sources =
            if are_spooled { PartSources::Spooled(files) } else { PartSources::Named(files) };
        let builder = builder.0.clone();
        let parts = waiting::alone(py, || {
            Ok(builder.plan_parts(sources, &folder, workers, block_bytes)?)
        })?;
        Ok(Parts { builder, parts: Some(parts).into() })
    }

    /// Each with its stage, given the `reports` of the last ones.
    fn next_tasks(
        &self,
        py: Python,
        reports: Vec<PyBackedBytes>,
    ) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let (mut parts, reports) =
            (self.take()?, Vec::from_iter(reports.iter().map(|it| it.to_vec())));
        let tasks = waiting::aside(py, || Ok(self.builder.next_parts(&mut parts, &reports)?))?;
        *self.slot() = Some(parts);
        Ok(tasks.into_iter().map(|it| (it.stage, it.bytes)).collect())
    }

    /// On a worker.
    #[staticmethod]
    fn run(py: Python, builder: &Builder, task: &[u8], folder: PathBuf) -> Result<Vec<u8>> {
        waiting::aside(py, || Ok(builder.0.run_part(task, &folder)?))
    }

    /// Returns the notices.
    fn join(&self, py: Python, path: PathBuf) -> Result<Vec<String>> {
        let parts = self.take()?;
        waiting::aside(py, || Ok(self.builder.join_parts(parts, path)?.notices))
    }
}
