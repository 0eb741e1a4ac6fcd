//! Arrow's C stream, in and out.

use std::ffi::CStr;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::*;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow_schema::{DataType, Field, IntervalUnit, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Result, failure};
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

/// In the types whose meaning Parquet keeps. Lengths of time become seconds, whatever their unit.
fn storable(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    fn seconds<T: ArrowPrimitiveType>(
        array: &ArrayRef,
        nanos: impl Fn(T::Native) -> i128,
    ) -> ArrayRef {
        Arc::new(
            array
                .as_primitive::<T>()
                .unary::<_, Decimal128Type>(nanos)
                .with_data_type(DataType::Decimal128(28, 9)),
        )
    }
    let times = |unit: i128| move |count: i64| unit * i128::from(count);
    Ok(match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            let millis = array
                .as_primitive::<TimestampSecondType>()
                .unary::<_, TimestampMillisecondType>(|it| it.saturating_mul(1000));
            Arc::new(millis.with_timezone_opt(zone.clone()))
        }
        DataType::Time32(TimeUnit::Second) => Arc::new(
            array
                .as_primitive::<Time32SecondType>()
                .unary::<_, Time32MillisecondType>(|it| it.saturating_mul(1000)),
        ),
        DataType::Duration(TimeUnit::Second) => {
            seconds::<DurationSecondType>(array, times(1_000_000_000))
        }
        DataType::Duration(TimeUnit::Millisecond) => {
            seconds::<DurationMillisecondType>(array, times(1_000_000))
        }
        DataType::Duration(TimeUnit::Microsecond) => {
            seconds::<DurationMicrosecondType>(array, times(1000))
        }
        DataType::Duration(TimeUnit::Nanosecond) => {
            seconds::<DurationNanosecondType>(array, times(1))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            if array
                .as_primitive::<IntervalMonthDayNanoType>()
                .iter()
                .flatten()
                .any(|it| it.months != 0)
            {
                return Err(failure(format!(
                    "column {} has months, which are no length of time; cast it to text",
                    field.name()
                )));
            }
            seconds::<IntervalMonthDayNanoType>(array, |it| {
                i128::from(it.days) * 86_400_000_000_000 + i128::from(it.nanoseconds)
            })
        }
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
            let hex =
                |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
            let spelled = |id: &[u8]| {
                [&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex).join("-")
            };
            Arc::new(StringArray::from_iter(
                array.as_fixed_size_binary().iter().map(|id| id.map(spelled)),
            ))
        }
        _ => array.clone(),
    })
}

fn storable_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, array)| Ok((field.name(), storable(field, array)?, true)));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)?)
}

/// Writes a stream as Parquet, since indexing may read its input twice.
#[pyfunction]
pub fn spool(source: &Bound<PyAny>, path: PathBuf) -> Result<()> {
    let batches = read(source)?;
    waiting::here(source.py(), || {
        let properties = WriterProperties::builder()
            .set_coerce_types(true)
            .set_statistics_enabled(EnabledStatistics::None);
        let schema = storable_batch(&RecordBatch::new_empty(batches.schema()))?.schema();
        let mut writer =
            ArrowWriter::try_new(File::create(path)?, schema, Some(properties.build()))?;
        for batch in batches {
            let batch = batch?;
            for start in (0..batch.num_rows()).step_by(1 << 16) {
                bitsift_io::check_interrupt()?;
                writer.write(&storable_batch(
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
