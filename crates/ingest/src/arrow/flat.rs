//! From Arrow's arrays of single values to columns.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, DictionaryArray, downcast_dictionary_array};
use arrow_schema::{DataType as Arrow, TimeUnit};
use bitsift_value::spelling::write_time;
use bitsift_value::{
    Cell, Column, DataType, ENDLESS_NANOS, Interner, MAX_PRECISION, NANOS_PER_SECOND, float_key,
};

/// The type that holds an Arrow type's values, if one does.
pub(super) fn data_type(arrow: &Arrow) -> Option<DataType> {
    Some(match *arrow {
        Arrow::Boolean => DataType::Boolean,
        Arrow::UInt64 => DataType::UBigInt,
        _ if arrow.is_integer() => DataType::BigInt,
        Arrow::Float16 | Arrow::Float32 => DataType::Real,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal128(precision @ ..=MAX_PRECISION, scale @ 0..)
        | Arrow::Decimal256(precision @ ..=MAX_PRECISION, scale @ 0..) => {
            DataType::Decimal { precision, scale: scale as u8 }
        }
        Arrow::Decimal256(..) => DataType::Text,
        Arrow::Date32 => DataType::Date,
        Arrow::Timestamp(_, Some(ref zone)) if !zone.is_empty() => DataType::TimestampTz,
        Arrow::Timestamp(..) => DataType::Timestamp,
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::Text,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => DataType::Text,
        Arrow::FixedSizeBinary(_) | Arrow::Time32(_) | Arrow::Time64(_) | Arrow::Null => {
            DataType::Text
        }
        _ => return None,
    })
}

/// Converts an array whose type [`data_type`] knows, or [coded text](is_coded_text).
pub(super) fn column(array: &dyn Array) -> Column {
    let data_type = data_type(array.data_type()).unwrap_or(DataType::Text);
    let nanos = |unit: i64| {
        move |count: i64| match count.unsigned_abs() == i64::MAX as u64 {
            true => i128::from(count.signum()) * ENDLESS_NANOS,
            false => i128::from(count) * i128::from(unit),
        }
    };
    let intern = |text: &str, texts: &mut Interner| texts.intern(text.as_bytes());
    match array.data_type() {
        Arrow::Boolean => Column::from_cells(
            data_type,
            array.as_boolean().iter().map(|it| cell(it.map(i128::from))),
        ),
        Arrow::Int8 => keys::<Int8Type>(array, data_type, i128::from),
        Arrow::Int16 => keys::<Int16Type>(array, data_type, i128::from),
        Arrow::Int32 => keys::<Int32Type>(array, data_type, i128::from),
        Arrow::Int64 => keys::<Int64Type>(array, data_type, i128::from),
        Arrow::UInt8 => keys::<UInt8Type>(array, data_type, i128::from),
        Arrow::UInt16 => keys::<UInt16Type>(array, data_type, i128::from),
        Arrow::UInt32 => keys::<UInt32Type>(array, data_type, i128::from),
        Arrow::UInt64 => keys::<UInt64Type>(array, data_type, i128::from),
        Arrow::Float16 => keys::<Float16Type>(array, data_type, |it| float_key(it.to_f64())),
        Arrow::Float32 => keys::<Float32Type>(array, data_type, |it| float_key(it.into())),
        Arrow::Float64 => keys::<Float64Type>(array, data_type, float_key),
        Arrow::Decimal128(..) => keys::<Decimal128Type>(array, data_type, |units| units),
        Arrow::Decimal256(..) if data_type == DataType::Text => {
            let decimals = array.as_primitive::<Decimal256Type>();
            let rows = (0..array.len()).map(|row| array.is_valid(row).then_some(row));
            spelled(rows, |row, text| text.push_str(&decimals.value_as_string(row)))
        }
        Arrow::Decimal256(..) => keys::<Decimal256Type>(array, data_type, |units| units.as_i128()),
        Arrow::Date32 => keys::<Date32Type>(array, data_type, i128::from),
        Arrow::Timestamp(TimeUnit::Second, _) => {
            keys::<TimestampSecondType>(array, data_type, nanos(NANOS_PER_SECOND))
        }
        Arrow::Timestamp(TimeUnit::Millisecond, _) => {
            keys::<TimestampMillisecondType>(array, data_type, nanos(1_000_000))
        }
        Arrow::Timestamp(TimeUnit::Microsecond, _) => {
            keys::<TimestampMicrosecondType>(array, data_type, nanos(1_000))
        }
        Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            keys::<TimestampNanosecondType>(array, data_type, nanos(1))
        }
        Arrow::Time32(TimeUnit::Millisecond) => {
            let counts = array.as_primitive::<Time32MillisecondType>().iter();
            times(counts.map(|count| count.map(i64::from)), 1_000_000)
        }
        Arrow::Time64(TimeUnit::Microsecond) => {
            times(array.as_primitive::<Time64MicrosecondType>().iter(), 1_000)
        }
        Arrow::Time64(TimeUnit::Nanosecond) => {
            times(array.as_primitive::<Time64NanosecondType>().iter(), 1)
        }
        Arrow::Utf8 => texts(array.as_string::<i32>().iter(), intern),
        Arrow::LargeUtf8 => texts(array.as_string::<i64>().iter(), intern),
        Arrow::Utf8View => texts(array.as_string_view().iter(), intern),
        Arrow::Dictionary(..) => downcast_dictionary_array! {
            array => coded_texts(array),
            other => unreachable!("{other} is a dictionary")
        },
        Arrow::Binary => spelled(array.as_binary::<i32>().iter(), write_bytes),
        Arrow::LargeBinary => spelled(array.as_binary::<i64>().iter(), write_bytes),
        Arrow::BinaryView => spelled(array.as_binary_view().iter(), write_bytes),
        Arrow::FixedSizeBinary(_) => spelled(array.as_fixed_size_binary().iter(), write_bytes),
        Arrow::Null => Column::from_cells(data_type, std::iter::repeat_n(Cell::Null, array.len())),
        other => unreachable!("{other} is neither decoded from Parquet nor storable"),
    }
}

/// Whether it is a sound dictionary of texts, with few enough that a table of them repays itself.
pub(super) fn is_coded_text(array: &dyn Array) -> bool {
    downcast_dictionary_array! {
        array => {
            let known = array.values().len();
            matches!(array.values().data_type(), Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View)
                && known <= 16 * array.len()
                && array.keys_iter().flatten().all(|at| at < known)
        },
        _ => false
    }
}

/// Each text that rows have is hashed once.
fn coded_texts<K: ArrowDictionaryKeyType>(coded: &DictionaryArray<K>) -> Column {
    let (values, nulls) = (coded.values(), coded.values().nulls());
    let text = |at| match values.data_type() {
        Arrow::Utf8 => values.as_string::<i32>().value(at),
        Arrow::LargeUtf8 => values.as_string::<i64>().value(at),
        _ => values.as_string_view().value(at),
    };
    let keys =
        coded.keys_iter().map(|key| key.filter(|&at| nulls.is_none_or(|it| it.is_valid(at))));
    let mut ids: Vec<Option<u32>> = vec![None; values.len()];
    texts(keys, |at, texts| *ids[at].get_or_insert_with(|| texts.intern(text(at).as_bytes())))
}

/// Times of day, in units of so many nanoseconds. fastparquet stores durations as these, so they
/// have any sign and size, and the least is pandas' NaT.
fn times(counts: impl Iterator<Item = Option<i64>>, unit: i64) -> Column {
    spelled(counts.map(|count| count.filter(|&it| it != i64::MIN)), |count, text| {
        text.extend((count < 0).then_some('-'));
        write_time(i128::from(count.abs()) * i128::from(unit), text);
    })
}

/// Joins nanoseconds that may have wrapped round with the milliseconds of the same timestamps.
pub(super) fn int96(wrapped: &dyn Array, milliseconds: &dyn Array) -> Column {
    let wrapped = wrapped.as_primitive::<TimestampNanosecondType>().iter();
    let milliseconds = milliseconds.as_primitive::<TimestampMillisecondType>().values();
    let keys = wrapped.zip(milliseconds).map(|(wrapped, &milliseconds)| {
        let coarse = i128::from(milliseconds) * 1_000_000;
        cell(wrapped.map(|wrapped| coarse + i128::from(wrapped.wrapping_sub(coarse as i64))))
    });
    Column::from_cells(DataType::Timestamp, keys)
}

pub(super) fn uuids(array: &dyn Array) -> Column {
    let Some(uuids) = array.as_fixed_size_binary_opt() else { return column(array) };
    spelled(uuids.iter(), |bytes: &[u8], text| {
        for (at, byte) in bytes.iter().enumerate() {
            let _ =
                write!(text, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" });
        }
    })
}

/// Parquet's months, days and milliseconds, as text.
pub(super) fn intervals(array: &dyn Array) -> Column {
    let Some(intervals) = array.as_fixed_size_binary_opt() else { return column(array) };
    spelled(intervals.iter(), |bytes: &[u8], text| {
        let [months, days, millis] =
            bytemuck::try_pod_read_unaligned::<[u32; 3]>(bytes).unwrap_or_default();
        let (months, days) = (months as i32, days as i32);
        for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
            if count != 0 {
                let _ = write!(text, "{count} {unit}{} ", if count.abs() == 1 { "" } else { "s" });
            }
        }
        if millis > 0 || text.is_empty() {
            write_time(i128::from(millis) * 1_000_000, text);
        }
        text.truncate(text.trim_end().len());
    })
}

/// Prints bytes as DuckDB does: `\xHH` for all but plain ASCII.
fn write_bytes(bytes: &[u8], text: &mut String) {
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\\'\"".contains(&byte) => text.push(byte.into()),
            _ => drop(write!(text, "\\x{byte:02X}")),
        }
    }
}

fn cell(key: Option<i128>) -> Cell<'static> {
    key.map_or(Cell::Null, Cell::Key)
}

fn keys<T: ArrowPrimitiveType>(
    array: &dyn Array,
    data_type: DataType,
    key: impl Fn(T::Native) -> i128,
) -> Column {
    Column::from_cells(
        data_type,
        array.as_primitive::<T>().iter().map(|value| cell(value.map(&key))),
    )
}

fn texts<T>(
    values: impl Iterator<Item = Option<T>>,
    mut intern: impl FnMut(T, &mut Interner) -> u32,
) -> Column {
    let (mut column, mut texts) =
        (Column::new(DataType::Text, values.size_hint().0), Interner::default());
    for value in values {
        match value {
            Some(value) => column.push_text_id(intern(value, &mut texts)),
            None => column.push_null(),
        }
    }
    column.with_texts(texts)
}

/// A text column of what `write` makes of each value.
pub(super) fn spelled<T>(
    values: impl Iterator<Item = Option<T>>,
    write: impl Fn(T, &mut String),
) -> Column {
    let mut text = String::new();
    texts(values, |value, texts| {
        text.clear();
        write(value, &mut text);
        texts.intern(text.as_bytes())
    })
}
