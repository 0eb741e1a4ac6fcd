//! Arrow arrays in the types that Parquet is decoded to, at any depth, so that both mean the same.
//! Lengths of time become seconds, whatever their unit.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use arrow_select::nullif::nullif;
use arrow_select::take::{TakeOptions, take};
use bitsift_value::excerpt;

use super::flat;

type Failure = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Failure>;

const DAY: i128 = 86_400_000_000_000;
const DAY_MILLIS: i64 = 86_400_000;
const DEEPEST: usize = 128;

/// What becomes of the texts that rows share, through views or a dictionary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Views {
    /// They stay where they are. The type of the result may then be that of a dictionary.
    Shared,
    /// Only the array's own texts are kept, since a slice would be written with all the others.
    Compact,
}

/// The column `at` of `rows`, or why no column holds it. It is NULL in the rows that are.
pub(super) fn storable(
    rows: &StructArray,
    at: usize,
    views: Views,
) -> std::result::Result<ArrayRef, String> {
    let field = &rows.fields()[at];
    let convert = || -> Result<ArrayRef> {
        let array =
            Column { name: field.name(), views, depth: 0 }.storable(field, rows.column(at))?;
        // Only now can any array be given NULLs, which runs cannot.
        Ok(match rows.nulls() {
            Some(nulls) => nullif(&array, &BooleanArray::new(!nulls.inner(), None))?,
            None => array,
        })
    };
    convert().map_err(|problem| problem.to_string())
}

/// The column that is being converted.
#[derive(Clone, Copy)]
struct Column<'a> {
    name: &'a str,
    views: Views,
    depth: usize,
}

impl Column<'_> {
    fn refusal(self, what: &str) -> Failure {
        format!("column {} has {what}; cast it to text", excerpt(self.name)).into()
    }

    /// The type of the result depends on that of `array` alone, if it is [compact](Views::Compact).
    fn storable(mut self, field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
        self.depth += 1;
        match array.data_type() {
            _ if self.depth > DEEPEST => {
                Err(self.refusal(&format!("values that nest over {DEEPEST} levels deep")))
            }
            DataType::Dictionary(..)
                if self.views == Views::Shared && self.depth == 1 && flat::is_coded_text(array) =>
            {
                Ok(array.clone())
            }
            DataType::Dictionary(..) => {
                let (coded, checked) =
                    (array.as_any_dictionary(), TakeOptions { check_bounds: true });
                self.storable(field, &take(coded.values(), coded.keys(), Some(checked))?)
            }
            DataType::RunEndEncoded(ends, element) => {
                let values = match ends.data_type() {
                    DataType::Int16 => expanded(array.as_run::<Int16Type>()),
                    DataType::Int32 => expanded(array.as_run::<Int32Type>()),
                    _ => expanded(array.as_run::<Int64Type>()),
                };
                self.storable(element, &values?)
            }
            DataType::List(element) => self.offset_list(element, array.as_list::<i32>()),
            DataType::LargeList(element) => self.offset_list(element, array.as_list::<i64>()),
            DataType::ListView(element) => self.list_view(element, array.as_list_view::<i32>()),
            DataType::LargeListView(element) => {
                self.list_view(element, array.as_list_view::<i64>())
            }
            DataType::FixedSizeList(element, size) => {
                let (values, size) = (array.as_fixed_size_list().values(), *size as usize);
                self.list(element, array, values, |row| row * size..(row + 1) * size)
            }
            DataType::Map(..) => self.map(array.as_map()),
            DataType::Struct(fields) if fields.is_empty() => {
                Err(self.refusal("structs with no fields"))
            }
            DataType::Struct(_) => self.record(array.as_struct()),
            DataType::Union(..) => Err(self.refusal("unions, whose values are of several types")),
            _ => self.single_values(field, array),
        }
    }

    fn offset_list<O: OffsetSizeTrait>(
        self,
        element: &Field,
        list: &GenericListArray<O>,
    ) -> Result<ArrayRef> {
        let offsets = list.value_offsets();
        self.list(element, list, list.values(), |row| {
            offsets[row].as_usize()..offsets[row + 1].as_usize()
        })
    }

    fn list_view<O: OffsetSizeTrait>(
        self,
        element: &Field,
        list: &GenericListViewArray<O>,
    ) -> Result<ArrayRef> {
        self.list(element, list, list.values(), |row| {
            let start = list.value_offset(row).as_usize();
            start..start + list.value_size(row).as_usize()
        })
    }

    /// `range` gives each row's part of `values`.
    fn list(
        self,
        element: &Field,
        list: &dyn Array,
        values: &dyn Array,
        range: impl Fn(usize) -> Range<usize>,
    ) -> Result<ArrayRef> {
        let (offsets, values) = self.elements(list, values, range)?;
        let values = self.storable(element, &values)?;
        let element = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(element, offsets, values, list.nulls().cloned())?))
    }

    /// Only those that rows have: a slice keeps the others, and so may a NULL.
    fn elements(
        self,
        list: &dyn Array,
        values: &dyn Array,
        range: impl Fn(usize) -> Range<usize>,
    ) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let ranges =
            || (0..list.len()).map(|row| if list.is_valid(row) { range(row) } else { 0..0 });
        if ranges().map(|range| range.len()).sum::<usize>() > i32::MAX as usize {
            return Err(self.refusal("lists that are too long"));
        }
        let places = UInt64Array::from_iter_values(ranges().flatten().map(|at| at as u64));
        let offsets = OffsetBuffer::from_lengths(ranges().map(|range| range.len()));
        Ok((offsets, take(values, &places, None)?))
    }

    fn map(self, map: &MapArray) -> Result<ArrayRef> {
        let ends = map.value_offsets();
        let (offsets, entries) =
            self.elements(map, map.entries(), |row| ends[row] as usize..ends[row + 1] as usize)?;
        let part = |at: usize, name, nullable| -> Result<_> {
            let entries = entries.as_struct();
            let values = self.storable(&entries.fields()[at], entries.column(at))?;
            Ok((Arc::new(Field::new(name, values.data_type().clone(), nullable)), values))
        };
        let entries = StructArray::from(vec![part(0, "key", false)?, part(1, "value", true)?]);
        let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
        Ok(Arc::new(MapArray::try_new(entry, offsets, entries, map.nulls().cloned(), false)?))
    }

    fn record(self, records: &StructArray) -> Result<ArrayRef> {
        let member = |(field, array): (&FieldRef, &ArrayRef)| {
            let values = self.storable(field, array)?;
            Ok((Field::new(field.name(), values.data_type().clone(), true), values))
        };
        let members = records.fields().iter().zip(records.columns()).map(member);
        let (fields, columns): (Vec<_>, _) = members.collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new(fields.into(), columns, records.nulls().cloned())?))
    }

    fn single_values(self, field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
        let times = |unit: i128| move |count: i64| unit * i128::from(count);
        let months = || self.refusal("months, which are no length of time");
        Ok(match *array.data_type() {
            DataType::Timestamp(TimeUnit::Second, ref zone) => {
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
            DataType::Interval(IntervalUnit::YearMonth) => return Err(months()),
            DataType::Interval(IntervalUnit::DayTime) => {
                seconds::<IntervalDayTimeType>(array, |it| {
                    i128::from(it.days) * DAY + i128::from(it.milliseconds) * 1_000_000
                })
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                let mut intervals =
                    array.as_primitive::<IntervalMonthDayNanoType>().iter().flatten();
                if intervals.any(|it| it.months != 0) {
                    return Err(months());
                }
                seconds::<IntervalMonthDayNanoType>(array, |it| {
                    i128::from(it.days) * DAY + i128::from(it.nanoseconds)
                })
            }
            DataType::Decimal32(_, ..0)
            | DataType::Decimal64(_, ..0)
            | DataType::Decimal128(_, ..0)
            | DataType::Decimal256(_, ..0) => {
                return Err(self.refusal("decimals with a negative scale"));
            }
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale)
                if precision < (scale as u8).max(1) =>
            {
                return Err(self.refusal("decimals whose scale is over their precision"));
            }
            DataType::Decimal32(precision, scale) => {
                decimals::<Decimal32Type>(array, precision, scale, i128::from)
            }
            DataType::Decimal64(precision, scale) => {
                decimals::<Decimal64Type>(array, precision, scale, i128::from)
            }
            DataType::Date64 => {
                let days = |millis: i64| i32::try_from(millis.div_euclid(DAY_MILLIS));
                let dates = array.as_primitive::<Date64Type>().try_unary::<_, Date32Type, _>(days);
                Arc::new(dates.map_err(|_| self.refusal("dates that are out of range"))?)
            }
            DataType::Utf8View if self.views == Views::Compact => {
                Arc::new(array.as_string_view().gc())
            }
            DataType::BinaryView if self.views == Views::Compact => {
                Arc::new(array.as_binary_view().gc())
            }
            DataType::Int8 if field.extension_type_name() == Some("arrow.bool8") => {
                Arc::new(BooleanArray::from_unary(array.as_primitive::<Int8Type>(), |it| it != 0))
            }
            DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
                Arc::new(StringArray::from_iter(
                    array.as_fixed_size_binary().iter().map(|id| id.map(uuid)),
                ))
            }
            ref other if flat::data_type(other).is_none() => {
                return Err(self.refusal(&format!("values of the type {other}")));
            }
            _ => array.clone(),
        })
    }
}

fn expanded<R: RunEndIndexType>(runs: &RunArray<R>) -> Result<ArrayRef> {
    let places = (0..runs.len()).map(|row| runs.get_physical_index(row) as u64);
    Ok(take(runs.values(), &UInt64Array::from_iter_values(places), None)?)
}

fn seconds<T: ArrowPrimitiveType>(array: &ArrayRef, nanos: impl Fn(T::Native) -> i128) -> ArrayRef {
    decimals::<T>(array, 28, 9, nanos)
}

fn decimals<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    precision: u8,
    scale: i8,
    units: impl Fn(T::Native) -> i128,
) -> ArrayRef {
    let decimals = array.as_primitive::<T>().unary::<_, Decimal128Type>(units);
    Arc::new(decimals.with_data_type(DataType::Decimal128(precision, scale)))
}

fn uuid(id: &[u8]) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    [&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex).join("-")
}
