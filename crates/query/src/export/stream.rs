//! An answer as a stream of Arrow batches.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use bitsift_value::{Batch, Column, Result};

use crate::Answer;

/// An index's pages are given back each time so many bytes of rows have been read.
const BYTES_BETWEEN_RELEASES: usize = 32 << 20;

/// The rows of an [`Answer`] as Arrow batches, which are computed as they are read. What has been
/// read takes no memory here, and dropping it ends the query.
///
/// As an iterator, it gives bitsift's errors inside [`ArrowError::ExternalError`].
#[derive(Debug)]
pub struct ArrowStream {
    answer: Answer,
    schema: SchemaRef,
    /// Read ahead, to choose the unit of its times.
    first: Option<Batch>,
    bytes_read: usize,
}

impl Answer {
    /// Its remaining rows as an Arrow `RecordBatchReader`. The first batch is computed now.
    pub fn into_arrow(mut self) -> Result<ArrowStream> {
        let first = self.next().transpose()?;
        let schema = self.arrow_schema_for(first.as_slice())?;
        Ok(ArrowStream { answer: self, schema, first, bytes_read: 0 })
    }
}

impl ArrowStream {
    /// The next rows, not yet turned into Arrow.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.bytes_read > BYTES_BETWEEN_RELEASES {
            self.answer.release_pages();
            self.bytes_read = 0;
        }
        let batch = self.first.take().map(Ok).or_else(|| self.answer.next()).transpose()?;
        self.bytes_read +=
            batch.iter().flat_map(|it| &it.columns).map(Column::memory).sum::<usize>();
        Ok(batch)
    }
}

impl Iterator for ArrowStream {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch().transpose()?.and_then(|it| it.to_arrow(&self.schema));
        Some(batch.map_err(|error| ArrowError::ExternalError(error.into())))
    }
}

impl RecordBatchReader for ArrowStream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
