//! Data frames and Arrow streams, on their way to an index.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use arrow_array::StructArray;
use arrow_schema::{ArrowError, Schema};
use bitsift_table::ArrowRows;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::errors::Result;
use crate::{arrow, waiting};

/// The rows of an Arrow stream, and then those of `more` streams with the same columns.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Frame {
    first: Py<PyAny>,
    more: Option<Py<PyIterator>>,
    /// Whether all rows are in memory anyway, so that holding them costs nothing.
    is_held: bool,
}

#[pymethods]
impl Frame {
    #[new]
    fn new(first: Py<PyAny>, more: Option<Py<PyIterator>>, is_held: bool) -> Frame {
        Frame { first, more, is_held }
    }
}

impl Frame {
    /// Runs `work` on the rows, without the GIL. A stream is pulled by this thread, one batch ahead,
    /// since its source may be tied to it, as a cursor of SQLite is.
    pub fn feed<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(ArrowRows) -> Result<T> + Send,
    ) -> Result<T> {
        let (fields, mut current) = arrow::read(self.first.bind(py))?;
        let schema = Schema::new(fields);
        let mut pull = move || -> Result<Option<StructArray>> {
            loop {
                let (batch, more) = (current.next().transpose()?, self.more.as_ref());
                let (None, Some(more)) = (&batch, more) else { return Ok(batch) };
                let next = Python::attach(|py| {
                    let stream = more.bind(py).clone().next().transpose()?;
                    stream.map(|it| arrow::read(&it)).transpose()
                })?;
                let Some((_, next)) = next else { return Ok(None) };
                current = next;
            }
        };
        if self.is_held {
            let all = || std::iter::from_fn(|| pull().transpose()).collect::<Result<Vec<_>>>();
            let rows = ArrowRows::held(&schema, py.detach(all)?);
            return waiting::aside(py, || work(rows.named("the data frame")));
        }
        let ((ask, asked), (give, given)) = (mpsc::channel(), mpsc::channel());
        let batches = std::iter::from_fn(move || {
            // Only `None` ends the rows. A feeder that is gone has failed, and tells why.
            let batch: Option<Option<StructArray>> = ask.send(()).ok().and(given.recv().ok());
            let stopped = || ArrowError::ExternalError(bitsift_table::Error::Interrupted.into());
            batch.ok_or_else(stopped).transpose()
        });
        let feed = move || {
            let mut ahead = None;
            while waiting::receive(&asked) {
                let batch = ahead.take().map_or_else(&mut pull, Ok)?;
                let is_last = batch.is_none();
                if give.send(batch).is_err() || is_last {
                    break;
                }
                ahead = Some(pull()?);
            }
            Ok(())
        };
        waiting::beside(py, || work(ArrowRows::stream(&schema, batches)), feed)
    }
}

/// Writes a stream as an Arrow file, which another process can read.
#[pyfunction]
pub fn spool(source: &Bound<PyAny>, path: PathBuf) -> Result<()> {
    Frame::new(source.clone().unbind(), None, false).feed(source.py(), |rows| {
        let mut file = BufWriter::new(File::create(path)?);
        rows.write_to(&mut file)?;
        Ok(file.flush()?)
    })
}
