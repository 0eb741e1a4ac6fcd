//! Arrow's C stream, in and out.

use std::ffi::CStr;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::*;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{DataType, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::Result;
use crate::waiting;

const CAPSULE: &CStr = c"arrow_array_stream";
const ROW_GROUP_BYTES: usize = 32 << 20;

#[allow(unsafe_code)]
pub fn read(source: &Bound<PyAny>) -> Result<RecordBatchStreamReader> {
    let capsule =
        source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
    let stream = capsule.pointer_checked(Some(CAPSULE))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds a stream, which this moves out and marks as released.
    Ok(unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) }?)
}

pub fn export(
    py: Python<'_>,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
) -> PyResult<Bound<'_, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(
        batches.into_iter().map(Ok),
        schema,
    )));
    PyCapsule::new_with_value(py, stream, CAPSULE)
}

/// Parquet has no unit of seconds.
fn storable(batch: &RecordBatch) -> Result<RecordBatch> {
    let convert = |array: &ArrayRef| -> ArrayRef {
        match array.data_type() {
            DataType::Timestamp(TimeUnit::Second, zone) => {
                let seconds = array.as_primitive::<TimestampSecondType>();
                Arc::new(
                    seconds
                        .unary::<_, TimestampMillisecondType>(|it| it.saturating_mul(1000))
                        .with_timezone_opt(zone.clone()),
                )
            }
            DataType::Time32(TimeUnit::Second) => Arc::new(
                array
                    .as_primitive::<Time32SecondType>()
                    .unary::<_, Time32MillisecondType>(|it| it.saturating_mul(1000)),
            ),
            _ => array.clone(),
        }
    };
    let schema = batch.schema();
    let columns = schema
        .fields()
        .iter()
        .zip(batch.columns())
        .map(|(field, array)| (field.name(), convert(array), true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// Writes a stream as Parquet, since indexing may read its input twice.
#[pyfunction]
pub fn spool(source: &Bound<PyAny>, path: PathBuf) -> Result<()> {
    let batches = read(source)?;
    waiting::here(source.py(), || {
        let properties = WriterProperties::builder()
            .set_coerce_types(true)
            .set_statistics_enabled(EnabledStatistics::None);
        let schema = storable(&RecordBatch::new_empty(batches.schema()))?.schema();
        let mut writer =
            ArrowWriter::try_new(File::create(path)?, schema, Some(properties.build()))?;
        for batch in batches {
            let batch = batch?;
            for start in (0..batch.num_rows()).step_by(1 << 16) {
                bitsift_io::check_interrupt()?;
                writer.write(&storable(
                    &batch.slice(start, (batch.num_rows() - start).min(1 << 16)),
                )?)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush()?;
                }
            }
        }
        Ok(writer.close().map(drop)?)
    })
}
