//! Python's values as the parameters of a statement.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayAccessor, Int64Array, downcast_integer_array};
use arrow_schema::{DataType as Arrow, TimeUnit};
use bitsift_table::{Interval, Parameter, Value};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString};

use crate::bitmap::Bitmap;
use crate::errors::{Result, failure};

#[pyclass(frozen, module = "bitsift._native")]
pub struct Parameters(pub Vec<Parameter>);

#[pymethods]
impl Parameters {
    /// `simplify` turns any value that is not taken here into one that is.
    #[new]
    fn new(values: Vec<(Option<String>, Bound<PyAny>)>, simplify: &Bound<PyAny>) -> Result<Self> {
        let named = |(name, value): (Option<String>, Bound<PyAny>)| {
            let value = parameter(&value, simplify, false)?;
            Ok(name.iter().fold(value, |value, name| value.named(name)))
        };
        values.into_iter().map(named).collect::<Result<_>>().map(Parameters)
    }
}

/// A value that is made already.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Typed(Parameter);

#[pymethods]
impl Typed {
    #[staticmethod]
    fn spelled(text: String, data_type: &str) -> Result<Typed> {
        Ok(Typed(Parameter::spelled(text, data_type.parse()?)))
    }

    #[staticmethod]
    fn duration(nanos: i128) -> Typed {
        Typed(duration(nanos).into())
    }

    /// A list, from a buffer of 64-bit integers.
    #[staticmethod]
    fn integers(py: Python, array: PyBuffer<i64>) -> Result<Typed> {
        Ok(Typed(array.to_vec(py)?.into_iter().collect()))
    }

    /// A list, from an Arrow stream of one column.
    #[staticmethod]
    fn column(stream: &Bound<PyAny>) -> Result<Typed> {
        let arrays = crate::arrow::read_column(stream)?.ok_or_else(|| {
            PyTypeError::new_err("a table is a parameter only if it has one column")
        })?;
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let values = arrays.iter().map(|it| values(it)).collect::<Result<Vec<_>>>()?;
        let all = arrays.iter().zip(&values).flat_map(|(array, value)| (0..array.len()).map(value));
        Ok(Typed(all.collect()))
    }
}

fn duration<'a>(nanos: i128) -> Value<'a> {
    Value::Interval(Interval { nanos, ..Interval::default() })
}

/// What gives the value of each row of `array`.
fn values<'a>(array: &'a dyn Array) -> Result<Box<dyn Fn(usize) -> Value<'a> + 'a>> {
    fn of<'a, A: ArrayAccessor + 'a>(
        array: A,
        value: impl Fn(A::Item) -> Value<'a> + 'a,
    ) -> Box<dyn Fn(usize) -> Value<'a> + 'a> {
        Box::new(move |row| if array.is_null(row) { Value::Null } else { value(array.value(row)) })
    }
    let counts = |unit: &TimeUnit, value: fn(i128) -> Value<'a>| {
        let data = array.to_data().into_builder().data_type(Arrow::Int64).build();
        let counts = Int64Array::from(data.expect("times are 64-bit integers"));
        let nanos: i128 = match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        Box::new(move |row: usize| match counts.is_null(row) {
            true => Value::Null,
            false => value(i128::from(counts.value(row)) * nanos),
        })
    };
    Ok(downcast_integer_array!(
        array => of(array, |it| Value::Integer(it.into())),
        Arrow::Boolean => of(array.as_boolean(), Value::Boolean),
        Arrow::Float32 => of(array.as_primitive::<Float32Type>(), Value::Real),
        Arrow::Float64 => of(array.as_primitive::<Float64Type>(), Value::Double),
        Arrow::Decimal128(_, 0) => of(array.as_primitive::<Decimal128Type>(), Value::Integer),
        Arrow::Decimal128(_, scale @ 1..) => {
            let scale = *scale as u8;
            of(array.as_primitive::<Decimal128Type>(), move |units| Value::Decimal { units, scale })
        }
        Arrow::Utf8 => of(array.as_string::<i32>(), Value::Text),
        Arrow::LargeUtf8 => of(array.as_string::<i64>(), Value::Text),
        Arrow::Utf8View => of(array.as_string_view(), Value::Text),
        Arrow::Date32 => of(array.as_primitive::<Date32Type>(), |days| Value::Date(days.into())),
        Arrow::Timestamp(unit, None) => counts(unit, Value::Timestamp),
        Arrow::Timestamp(unit, Some(_)) => counts(unit, Value::TimestampTz),
        Arrow::Duration(unit) => counts(unit, duration),
        _ if array.logical_null_count() == array.len() => Box::new(|_| Value::Null),
        Arrow::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (value, places) = (values(dictionary.values())?, dictionary.normalized_keys());
            Box::new(move |row| if array.is_null(row) { Value::Null } else { value(places[row]) })
        }
        other => return Err(PyTypeError::new_err(format!("an array of {other} cannot be a parameter")).into()),
    ))
}

fn parameter(value: &Bound<PyAny>, simplify: &Bound<PyAny>, is_element: bool) -> Result<Parameter> {
    Ok(if value.is_none() {
        Value::Null.into()
    } else if let Ok(truth) = value.cast::<PyBool>() {
        truth.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        let whole = value.extract::<i64>().map(i128::from).or_else(|_| value.extract());
        Value::Integer(whole.map_err(|_| failure("a parameter has over 38 digits"))?).into()
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(typed) = value.cast::<Typed>() {
        typed.get().0.clone()
    } else if let Ok(bitmap) = value.cast::<Bitmap>() {
        bitmap.try_borrow().map_err(PyErr::from)?.as_parameter()
    } else if let Ok(list) = value.cast::<PyList>() {
        if is_element {
            return Err(PyTypeError::new_err("a list of lists cannot be a parameter").into());
        }
        // pandas has NaN for a missing text.
        let has_texts = list.iter().any(|it| it.is_instance_of::<PyString>());
        let element = |it: Bound<PyAny>| match it.cast::<PyFloat>() {
            Ok(number) if has_texts && number.value().is_nan() => Ok(Value::Null.into()),
            _ => parameter(&it, simplify, true),
        };
        list.iter().map(element).collect::<Result<Parameter>>()?
    } else {
        parameter(&simplify.call1((value,))?, simplify, is_element)?
    })
}
