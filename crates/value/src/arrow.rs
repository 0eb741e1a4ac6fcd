//! Batches as Arrow arrays.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, PrimitiveArray, RecordBatch, StringArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field as ArrowField, SchemaRef};

use crate::{
    Batch, Cell, Column, DataType, ENDLESS_NANOS, Error, Result, Value, describe_value, sort_key,
};

impl Batch {
    /// The same rows under `schema`, which is their answer's `arrow_schema`.
    pub fn to_arrow(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let convert = |(column, field): (&Column, &Arc<ArrowField>)| {
            array(column, is_in_nanos(field.data_type()))
        };
        let arrays =
            self.columns.iter().zip(schema.fields()).map(convert).collect::<Result<_>>()?;
        RecordBatch::try_new(schema.clone(), arrays)
            .map_err(|cause| Error::query(cause.to_string()))
    }
}

impl Column {
    /// The same values in Arrow. Times are in nanoseconds if `in_nanos`, and else in microseconds.
    pub fn to_arrow(&self, in_nanos: bool) -> Result<ArrayRef> {
        array(self, in_nanos)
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
            return Err(Error::query(
                "a batch of the result has over 2 GiB of text, which Arrow does not take",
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
            Error::query(format!("{value} does not fit Arrow's {}; CAST it to text", T::DATA_TYPE))
        }),
    };
    column.cells().map(convert).collect()
}
