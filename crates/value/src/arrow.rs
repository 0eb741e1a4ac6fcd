//! Batches as Arrow arrays.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, ListArray, PrimitiveArray,
    RecordBatch, StringArray, UInt32Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{Field as ArrowField, SchemaRef};

use crate::{
    Batch, Cell, Column, DataType, ENDLESS_NANOS, Error, Interval, Result, Values, describe_value,
    float_of_key, sort_key,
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

    /// The same values for a Parquet writer of `field`. It hashes each text of a dictionary array only
    /// once, but fills its pages from one without a look at their size, so long texts stay plain.
    pub fn to_arrow_for_parquet(&self, field: &ArrowField) -> Result<ArrayRef> {
        const LONG_TEXT: usize = 1024;
        match &self.values {
            Values::Text { strings, ids } if strings.len() > ids.len() => {
                self.clone().without_unused_texts().to_arrow_for_parquet(field)
            }
            Values::Text { strings, ids }
                if self.data_type == DataType::Text
                    && !strings.is_empty()
                    && self.unshared_bytes() < LONG_TEXT * ids.len() =>
            {
                let ids = UInt32Array::new(ids.clone().into(), validity(self));
                Ok(Arc::new(DictionaryArray::new(ids, texts(|| strings.iter(), None)?)))
            }
            _ => array(self, is_in_nanos(field.data_type())),
        }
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
    let count = |nanos: i128| match i64::try_from(nanos) {
        Ok(nanos) if in_nanos => Some(nanos),
        Ok(nanos) => (nanos % 1000 == 0).then_some(nanos / 1000),
        _ if nanos.unsigned_abs() == ENDLESS_NANOS as u128 => {
            Some(nanos.signum() as i64 * i64::MAX)
        }
        _ => i64::try_from(nanos / 1000).ok().filter(|_| !in_nanos && nanos % 1000 == 0),
    };
    let length = |key: i128| {
        Some(Interval::of_key(key))
            .filter(|it| it.months == 0)
            .and_then(|it| count(it.total_nanos()))
    };
    let zone = (column.data_type == DataType::TimestampTz).then_some("UTC");
    Ok(match column.data_type {
        DataType::Boolean => {
            let truths = column.cells().map(|it| it.key() != 0).collect();
            Arc::new(BooleanArray::new(truths, validity(column)))
        }
        DataType::BigInt => Arc::new(numbers::<Int64Type>(column, |it| it.try_into().ok())?),
        DataType::UBigInt => Arc::new(numbers::<UInt64Type>(column, |it| it.try_into().ok())?),
        DataType::Decimal { precision, scale } => Arc::new(
            numbers::<Decimal128Type>(column, Some)?
                .with_data_type(arrow_schema::DataType::Decimal128(precision, scale as i8)),
        ),
        DataType::Real => {
            Arc::new(numbers::<Float32Type>(column, |it| Some(float_of_key(it) as f32))?)
        }
        DataType::Double => Arc::new(numbers::<Float64Type>(column, |it| Some(float_of_key(it)))?),
        DataType::Date => Arc::new(numbers::<Date32Type>(column, |it| it.try_into().ok())?),
        DataType::Interval if in_nanos => {
            Arc::new(numbers::<DurationNanosecondType>(column, length)?)
        }
        DataType::Interval => Arc::new(numbers::<DurationMicrosecondType>(column, length)?),
        DataType::Timestamp | DataType::TimestampTz => match in_nanos {
            true => {
                Arc::new(numbers::<TimestampNanosecondType>(column, count)?.with_timezone_opt(zone))
            }
            false => Arc::new(
                numbers::<TimestampMicrosecondType>(column, count)?.with_timezone_opt(zone),
            ),
        },
        DataType::Text => match &column.values {
            Values::Text { strings, ids } if !column.has_nulls() => {
                texts(|| ids.iter().map(|&id| strings.get(id)), None)?
            }
            _ => texts(|| column.cells().map(Cell::bytes), validity(column))?,
        },
        DataType::List(element) => {
            let (mut elements, mut spare) = (Column::new(element.data_type(), 0), Vec::new());
            let offsets = OffsetBuffer::from_lengths(column.cells().map(|list| {
                sort_key::split(list.bytes())
                    .map(|it| elements.push_element(it, &mut spare))
                    .count()
            }));
            let values = array(&elements, in_nanos)?;
            let field = Arc::new(ArrowField::new_list_field(values.data_type().clone(), true));
            Arc::new(ListArray::new(field, offsets, values, validity(column)))
        }
    })
}

fn validity(column: &Column) -> Option<NullBuffer> {
    let valid = || BooleanBuffer::collect_bool(column.len(), |row| !column.is_null(row)).into();
    column.has_nulls().then(valid)
}

fn numbers<T: ArrowPrimitiveType>(
    column: &Column,
    convert: impl Fn(i128) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>> {
    let mut all_fit = true;
    let mut value = |key: i128| {
        let value = convert(key);
        all_fit &= value.is_some();
        value.unwrap_or_default()
    };
    let values: Vec<T::Native> = match column.narrow() {
        Some(keys) => keys.iter().map(|&key| value(key.into())).collect(),
        None => column.cells().map(|cell| value(cell.key())).collect(),
    };
    // The key of a NULL need not fit.
    let is_misfit = |cell: &Cell| matches!(*cell, Cell::Key(key) if convert(key).is_none());
    if !all_fit && let Some(cell) = column.cells().find(is_misfit) {
        let value = describe_value(cell, column.data_type);
        let problem = format!("{value} does not fit Arrow's {}; CAST it to text", T::DATA_TYPE);
        return Err(Error::query(problem));
    }
    Ok(PrimitiveArray::new(values.into(), validity(column)))
}

/// It goes through `all` twice, to allocate once.
fn texts<'a, I: Iterator<Item = &'a [u8]>>(
    all: impl Fn() -> I,
    validity: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let (mut offsets, mut end) = (vec![0], 0);
    offsets.extend(all().map(|text| {
        end += text.len();
        end as i32
    }));
    if end > i32::MAX as usize {
        let problem = "a batch of the result has over 2 GiB of text, which Arrow does not take";
        return Err(Error::query(problem));
    }
    let mut bytes = Vec::with_capacity(end);
    all().for_each(|text| bytes.extend_from_slice(text));
    let array = StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), validity);
    Ok(Arc::new(array.map_err(|cause| Error::query(cause.to_string()))?))
}
