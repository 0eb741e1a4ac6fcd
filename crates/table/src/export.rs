//! Results as Arrow batches, and as Parquet.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, PrimitiveArray, RecordBatch, StringArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::data::{Cell, Column, ENDLESS_NANOS, sort_key};
use crate::expr::describe_value;
use crate::{Answer, Batch, DataType, Error, Result, Value, unique_names};

/// A row group is written once it takes this much memory, or an eighth of the budget.
const ROW_GROUP_BYTES: u64 = 32 << 20;

impl Answer {
    /// The Arrow schema of its batches. Each column of times is in microseconds, unless the columns
    /// that it comes from have finer ones.
    pub fn arrow_schema(&self) -> Result<SchemaRef> {
        self.arrow_schema_for(&[])
    }

    /// The same, but a column has the other unit if only that holds its times in `batches`.
    pub fn arrow_schema_for(&self, batches: &[Batch]) -> Result<SchemaRef> {
        let names: Vec<&str> = self.fields().iter().map(|field| field.name.as_str()).collect();
        let field = |(at, name): (usize, String)| {
            let data_type = self.fields()[at].data_type;
            let fit = |in_nanos| batches.iter().all(|it| array(&it.columns[at], in_nanos).is_ok());
            let own = data_type.element().unwrap_or(data_type);
            let in_nanos = (own.is_timestamp() || own == DataType::Interval) && {
                let usual = self.has_nanos(at)?;
                if fit(usual) || !fit(!usual) { usual } else { !usual }
            };
            let arrow = array(&Column::new(data_type, 0), in_nanos)?.data_type().clone();
            Ok(ArrowField::new(name, arrow, true))
        };
        let fields = unique_names(&names).into_iter().enumerate().map(field);
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }

    /// Writes the rows as a Parquet file. The inner error is that of `output`.
    pub fn write_parquet(mut self, output: &mut dyn Write) -> Result<std::io::Result<()>> {
        let first = self.next().transpose()?;
        let schema = self.arrow_schema_for(first.as_slice())?;
        let refused =
            |cause| Error::Query(format!("the result cannot be written as Parquet: {cause}"));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).map_err(refused)?;
        let row_group_bytes = ROW_GROUP_BYTES.min(self.memory() / 8) as usize;
        for batch in first.map(Ok).into_iter().chain(self) {
            writer.write(&batch?.to_arrow(&schema)?).map_err(refused)?;
            if writer.memory_size() > row_group_bytes {
                writer.flush().map_err(refused)?;
            }
            if let failed @ Err(_) = output.write_all(&std::mem::take(writer.inner_mut())) {
                return Ok(failed);
            }
        }
        Ok(output.write_all(&writer.into_inner().map_err(refused)?))
    }
}

impl Batch {
    /// The same rows under their answer's [`arrow_schema`](Answer::arrow_schema).
    pub fn to_arrow(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let convert = |(column, field): (&Column, &Arc<ArrowField>)| {
            array(column, is_in_nanos(field.data_type()))
        };
        let arrays =
            self.columns.iter().zip(schema.fields()).map(convert).collect::<Result<_>>()?;
        RecordBatch::try_new(schema.clone(), arrays)
            .map_err(|cause| Error::Query(cause.to_string()))
    }
}

fn is_in_nanos(data_type: &arrow_schema::DataType) -> bool {
    use arrow_schema::DataType::{Duration, List, Timestamp};
    match data_type {
        Timestamp(unit, _) | Duration(unit) => *unit == arrow_schema::TimeUnit::Nanosecond,
        List(element) => is_in_nanos(element.data_type()),
        _ => false,
    }
}

fn array(column: &Column, in_nanos: bool) -> Result<ArrayRef> {
    let present = || column.cells().map(|cell| (cell != Cell::Null).then_some(cell));
    let nanos = |cell: Cell| match Value::of_cell(cell, column.data_type) {
        Value::Interval(interval) => (interval.months == 0).then(|| interval.total_nanos()),
        _ => Some(cell.key()),
    };
    let count = |cell: Cell| match (nanos(cell)?, if in_nanos { 1 } else { 1000 }) {
        (endless, _) if endless.abs() == ENDLESS_NANOS => Some(endless.signum() as i64 * i64::MAX),
        (nanos, unit) => i64::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0),
    };
    let zone = (column.data_type == DataType::TimestampTz).then_some("UTC");
    Ok(match column.data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(present().map(|it| it.map(|it| it.key() != 0))))
        }
        DataType::BigInt => Arc::new(numbers::<Int64Type>(column, |it| it.key().try_into().ok())?),
        DataType::UBigInt => {
            Arc::new(numbers::<UInt64Type>(column, |it| it.key().try_into().ok())?)
        }
        DataType::Decimal { precision, scale } => Arc::new(
            numbers::<Decimal128Type>(column, |it| Some(it.key()))?
                .with_data_type(arrow_schema::DataType::Decimal128(precision, scale as i8)),
        ),
        DataType::Real => Arc::new(numbers::<Float32Type>(column, |it| Some(it.float() as f32))?),
        DataType::Double => Arc::new(numbers::<Float64Type>(column, |it| Some(it.float()))?),
        DataType::Date => Arc::new(numbers::<Date32Type>(column, |it| it.key().try_into().ok())?),
        DataType::Interval if in_nanos => {
            Arc::new(numbers::<DurationNanosecondType>(column, count)?)
        }
        DataType::Interval => Arc::new(numbers::<DurationMicrosecondType>(column, count)?),
        DataType::Timestamp | DataType::TimestampTz => match in_nanos {
            true => {
                Arc::new(numbers::<TimestampNanosecondType>(column, count)?.with_timezone_opt(zone))
            }
            false => Arc::new(
                numbers::<TimestampMicrosecondType>(column, count)?.with_timezone_opt(zone),
            ),
        },
        DataType::Text
            if column.cells().map(|it| it.bytes().len()).sum::<usize>() > i32::MAX as usize =>
        {
            return Err(Error::Query(
                "a batch of the result has over 2 GiB of text, which Arrow does not take".into(),
            ));
        }
        DataType::Text => Arc::new(StringArray::from_iter(present().map(|it| it.map(Cell::text)))),
        DataType::List(element) => {
            let (mut elements, mut spare) = (Column::new(element.data_type(), 0), Vec::new());
            let offsets = OffsetBuffer::from_lengths(column.cells().map(|list| {
                sort_key::split(list.bytes())
                    .map(|it| elements.push_element(it, &mut spare))
                    .count()
            }));
            let (values, valid) = (array(&elements, in_nanos)?, present().map(|it| it.is_some()));
            let field = Arc::new(ArrowField::new_list_field(values.data_type().clone(), true));
            Arc::new(ListArray::new(field, offsets, values, Some(NullBuffer::from_iter(valid))))
        }
    })
}

fn numbers<T: ArrowPrimitiveType>(
    column: &Column,
    convert: impl Fn(Cell) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>> {
    let convert = |cell: Cell| match cell {
        Cell::Null => Ok(None),
        _ => convert(cell).map(Some).ok_or_else(|| {
            let value = describe_value(cell, column.data_type);
            Error::Query(format!("{value} does not fit Arrow's {}; CAST it to text", T::DATA_TYPE))
        }),
    };
    column.cells().map(convert).collect()
}
