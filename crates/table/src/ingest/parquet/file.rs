//! The calls into the `parquet` crate.

use std::fmt::Display;
use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType as Arrow, Schema, TimeUnit};
use bitsift_io::Input;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy;
use parquet::file::reader::{ChunkReader, Length};

use super::convert;
use crate::data::Column;
use crate::error::excerpt;
use crate::{DataType, Error, Result};

const MOST_BATCH_ROWS: u64 = 1 << 18;

pub(super) fn malformed(input: &Input, cause: impl Display) -> Error {
    Error::input(input.name(), format!("this is not a sound Parquet file ({cause})"))
}

pub(super) struct ParquetFile<'a> {
    input: &'a Input,
    metadata: ArrowReaderMetadata,
}

impl<'a> ParquetFile<'a> {
    pub fn open(input: &'a Input) -> Result<Self> {
        // Parquet's own types say all that is needed, and are fewer than Arrow's.
        let options = ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            // Statistics are of no use here, and some writers get them wrong.
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata = ArrowReaderMetadata::load(&Source(input.clone()), options);
        let metadata = metadata.map_err(|cause| malformed(input, cause))?;
        if metadata.schema().fields().is_empty() {
            return Err(Error::input(input.name(), "the file has no columns"));
        }
        Ok(ParquetFile { input, metadata })
    }

    pub fn names(&self) -> Vec<String> {
        self.metadata.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    pub fn rows(&self) -> u64 {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.fold(0, |rows, group| rows.saturating_add(group.num_rows() as u64))
    }

    /// `None` for a column that has only NULLs and no type.
    pub fn types(&self) -> Result<Vec<Option<DataType>>> {
        let type_of = |field: &Arc<arrow_schema::Field>| match convert::data_type(field.data_type())
        {
            _ if field.data_type().is_null() => Ok(None),
            None => Err(Error::input(
                self.input.name(),
                format!(
                    "column {} has the type {}, which bitsift does not index; write the file without it",
                    excerpt(field.name()),
                    excerpt(&field.data_type().to_string())
                ),
            )),
            known => Ok(known),
        };
        self.metadata.schema().fields().iter().map(type_of).collect()
    }

    /// A reader for each column, such that a batch from all of them takes about `batch_bytes`.
    pub fn column_readers(&self, batch_bytes: usize) -> Result<Vec<ColumnReader<'a>>> {
        let columns = self.metadata.parquet_schema().columns();
        let groups = self.metadata.metadata().row_groups().iter();
        let stored =
            groups.map(|it| it.total_byte_size() as u64 / it.num_rows().max(1) as u64).max();
        let row_bytes = stored.unwrap_or(0).saturating_add(8 * columns.len() as u64);
        let rows = (batch_bytes as u64 / row_bytes).clamp(1, MOST_BATCH_ROWS) as usize;

        let (fine, coarse) =
            (self.decoded_with(TimeUnit::Nanosecond)?, self.decoded_with(TimeUnit::Millisecond)?);
        let reader = |metadata: &ArrowReaderMetadata, at: usize| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                Source(self.input.clone()),
                metadata.clone(),
            )
            .with_projection(ProjectionMask::leaves(metadata.parquet_schema(), [at]))
            .with_batch_size(rows)
            .build()
            .map_err(|cause| malformed(self.input, cause))
        };
        let column_reader = |at: usize| {
            let is_int96 = columns[at].physical_type() == Physical::INT96;
            Ok(ColumnReader {
                input: self.input,
                values: reader(&fine, at)?,
                milliseconds: is_int96.then(|| reader(&coarse, at)).transpose()?,
                is_uuid: matches!(columns[at].logical_type_ref(), Some(LogicalType::Uuid)),
            })
        };
        (0..columns.len()).map(column_reader).collect()
    }

    /// Asks for text as views, which repeat no bytes, and for INT96 timestamps in `unit`.
    fn decoded_with(&self, unit: TimeUnit) -> Result<ArrowReaderMetadata> {
        let columns =
            self.metadata.schema().fields().iter().zip(self.metadata.parquet_schema().columns());
        let fields = columns.map(|(field, column)| {
            field.as_ref().clone().with_data_type(match field.data_type() {
                Arrow::Utf8 => Arrow::Utf8View,
                Arrow::Binary => Arrow::BinaryView,
                _ if column.physical_type() == Physical::INT96 => Arrow::Timestamp(unit, None),
                other => other.clone(),
            })
        });
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
            .map_err(|cause| malformed(self.input, cause))
    }
}

pub(super) struct ColumnReader<'a> {
    input: &'a Input,
    values: ParquetRecordBatchReader,
    /// INT96 reaches beyond 64 bits of nanoseconds, so it is read a second time, coarsely.
    milliseconds: Option<ParquetRecordBatchReader>,
    is_uuid: bool,
}

impl ColumnReader<'_> {
    /// The next rows; none at the end.
    pub fn next(&mut self) -> Result<Column> {
        let next = |reader: &mut ParquetRecordBatchReader| -> Result<Option<ArrayRef>> {
            let batch = reader.next().transpose().map_err(|cause| malformed(self.input, cause))?;
            Ok(batch.map(|batch| batch.column(0).clone()))
        };
        let milliseconds = self.milliseconds.as_mut().map(next).transpose()?.flatten();
        Ok(match (next(&mut self.values)?, milliseconds) {
            (None, _) => Column::new(DataType::Text, 0),
            (Some(wrapped), Some(milliseconds)) => convert::int96(&wrapped, &milliseconds),
            (Some(values), None) if self.is_uuid => convert::uuids(&values),
            (Some(values), None) => convert::column(&values),
        })
    }
}

struct Source(Input);

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Box<dyn Read>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let reader = self.0.stored(start).map_err(|cause| ParquetError::External(cause.into()))?;
        Ok(BufReader::new(Box::new(reader)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("a part of it lies outside the file".into()));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
