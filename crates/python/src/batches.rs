//! A query's result, computed as it is read.

use std::sync::{Arc, Mutex, TryLockError};

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use bitsift_table::{Answer, ArrowStream, Batch};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Result, failure};
use crate::result::{Heading, Rows, export};
use crate::waiting;

#[pyclass(frozen, module = "bitsift._native")]
pub struct Batches {
    #[pyo3(get)]
    heading: Heading,
    schema: SchemaRef,
    source: Source,
}

/// The query, and whether it has failed.
#[derive(Clone)]
struct Source(Arc<Mutex<(ArrowStream, bool)>>);

impl Source {
    fn next(&self) -> Result<Option<Batch>> {
        let (stream, has_failed) = &mut *self.0.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => failure("another thread is reading this result"),
            TryLockError::Poisoned(_) => cut_short(),
        })?;
        if *has_failed {
            return Err(cut_short());
        }
        Ok(stream.next_batch()?)
    }

    /// Ctrl-C may come after a batch has been taken, and no later read may pass over that one.
    fn read<T: Send>(&self, py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        waiting::here(py, work).inspect_err(|_| {
            if let Ok(mut source) = self.0.try_lock() {
                source.1 = true;
            }
        })
    }
}

fn cut_short() -> crate::errors::Failure {
    failure("an error has cut this result short; run the statement again")
}

impl Batches {
    pub fn of(answer: Answer) -> bitsift_table::Result<Batches> {
        let (heading, stream) = (Heading::of(&answer), answer.into_arrow()?);
        Ok(Batches {
            heading,
            schema: stream.schema(),
            source: Source(Arc::new((stream, false).into())),
        })
    }
}

#[pymethods]
impl Batches {
    /// So many more batches, or all that are left.
    fn take(&self, py: Python, most: Option<usize>) -> Result<Rows> {
        let batches = self.source.read(py, || {
            let rest = std::iter::from_fn(|| self.source.next().transpose());
            rest.take(most.unwrap_or(usize::MAX)).collect()
        })?;
        Ok(Rows { heading: self.heading.clone(), schema: self.schema.clone(), batches })
    }

    /// All that are left. Readers may ask for one only to learn the schema, so each takes from the same source.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (source, schema) = (self.source.clone(), self.schema.clone());
        let next = move || {
            let next = || Ok(source.next()?.map(|batch| batch.to_arrow(&schema)).transpose()?);
            let read = |py: Python| source.read(py, next).map_err(|it| PyErr::from(it).to_string());
            let batch = Python::try_attach(read).unwrap_or(Err("Python is exiting".into()));
            batch
                .map_err(|problem| ArrowError::ExternalError(problem.replace('\0', "").into()))
                .transpose()
        };
        export(py, RecordBatchIterator::new(std::iter::from_fn(next), self.schema.clone()))
    }
}
