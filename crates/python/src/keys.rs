//! Keys, from any iterable, a NumPy array, an Arrow stream, or the lines of files.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, downcast_integer_array};
use arrow_schema::DataType;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyList, PyString};

use crate::errors::{Result, failure};
use crate::lines::Lines;

#[derive(Clone, Copy)]
pub enum Key<'a> {
    Integer(i128),
    Bytes(&'a [u8]),
}

impl Key<'_> {
    /// An integer is its decimal text, as on a line.
    #[inline(always)]
    pub fn with_bytes<T>(self, take: impl FnOnce(&[u8]) -> T) -> T {
        let mut digits = itoa::Buffer::new();
        take(match self {
            Key::Bytes(bytes) => bytes,
            // A narrower type is written sooner.
            Key::Integer(number) => match (u32::try_from(number), i64::try_from(number)) {
                (Ok(narrow), _) => digits.format(narrow).as_bytes(),
                (_, Ok(narrow)) => digits.format(narrow).as_bytes(),
                _ => digits.format(number).as_bytes(),
            },
        })
    }
}

#[inline(always)]
pub fn with_key<T>(object: &Bound<PyAny>, take: impl FnOnce(Key) -> Result<T>) -> Result<T> {
    if object.is_exact_instance_of::<pyo3::types::PyInt>()
        && let Ok(number) = object.extract::<i64>()
    {
        take(Key::Integer(number.into()))
    } else if let Ok(text) = object.cast_exact::<PyString>()
        && let Ok(text) = text.to_str()
    {
        take(Key::Bytes(text.as_bytes()))
    } else {
        with_rare_key(object, take)
    }
}

#[inline(never)]
fn with_rare_key<T>(object: &Bound<PyAny>, take: impl FnOnce(Key) -> Result<T>) -> Result<T> {
    if let Ok(text) = object.cast::<PyString>() {
        match text.to_str() {
            Ok(text) => take(Key::Bytes(text.as_bytes())),
            Err(_) => take(Key::Bytes(
                text.call_method1("encode", ("utf-8", "surrogateescape"))?
                    .extract::<&[u8]>()
                    .map_err(PyErr::from)?,
            )),
        }
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        take(Key::Bytes(bytes.as_bytes()))
    } else if !object.is_instance_of::<PyBool>()
        && let Ok(number) = object.call_method0("__index__")
    {
        take(Key::Bytes(number.str()?.to_str()?.as_bytes()))
    } else {
        Err(PyTypeError::new_err(format!(
            "a key is a str, bytes or an int, not {}",
            object.get_type().name()?
        ))
        .into())
    }
}

pub fn bytes_of(object: &Bound<PyAny>) -> Result<Vec<u8>> {
    with_key(object, |key| Ok(key.with_bytes(<[u8]>::to_vec)))
}

/// Shows `take` what `encode` makes of the keys, some at a time and without the GIL.
pub fn for_each_batch<T: Send + Sync>(
    keys: &Bound<PyAny>,
    encode: impl Fn(Key) -> Result<T>,
    take: impl FnMut(&[T]) -> Result<()> + Send,
) -> Result<()> {
    // So many stay in the cache.
    for_each_batch_of(1 << 15, keys, encode, take)
}

pub fn for_each_batch_of<T: Send + Sync>(
    size: usize,
    keys: &Bound<PyAny>,
    encode: impl Fn(Key) -> Result<T>,
    mut take: impl FnMut(&[T]) -> Result<()> + Send,
) -> Result<()> {
    let (py, mut batch) = (keys.py(), Vec::new());
    for_each(
        keys,
        #[inline(always)]
        |key| {
            batch.push(encode(key)?);
            if batch.len() == size {
                py.detach(|| take(&batch))?;
                batch.clear();
                py.check_signals()?;
            }
            Ok(())
        },
    )?;
    // Few keys are done sooner than the GIL would come back.
    if batch.len() < 1000 { take(&batch) } else { py.detach(|| take(&batch)) }
}

fn for_each(keys: &Bound<PyAny>, mut visit: impl FnMut(Key) -> Result<()>) -> Result<()> {
    fn numbers<T: Element + Into<i128>>(
        keys: &Bound<PyAny>,
        visit: &mut impl FnMut(Key) -> Result<()>,
    ) -> Option<Result<()>> {
        let buffer = PyBuffer::<T>::get(keys)
            .ok()
            .filter(|it| it.dimensions() == 1 && !it.format().to_bytes().starts_with(b">"))?;
        Some(
            buffer
                .to_vec(keys.py())
                .ok()?
                .iter()
                .try_for_each(|number| visit(Key::Integer((*number).into()))),
        )
    }
    if keys.is_instance_of::<PyList>() {
        in_iterable(keys, visit)
    } else if keys.is_instance_of::<PyString>() || keys.is_instance_of::<PyBytes>() {
        Err(PyTypeError::new_err("this takes many keys, and was given one; put it in a list")
            .into())
    } else if let Ok(lines) = keys.cast::<Lines>() {
        lines.get().for_each(keys.py(), |key| visit(Key::Bytes(key)))
    } else if keys.hasattr("__arrow_c_stream__")? {
        let several = || failure("keys are one column, and this table has several");
        let mut arrays = crate::arrow::read_column(keys)?.ok_or_else(several)?;
        arrays.try_for_each(|array| in_arrow(&array?, &mut visit))
    } else {
        let done = numbers::<i64>(keys, &mut visit).or_else(|| numbers::<u64>(keys, &mut visit));
        let done = done
            .or_else(|| numbers::<i32>(keys, &mut visit))
            .or_else(|| numbers::<u32>(keys, &mut visit));
        done.unwrap_or_else(|| in_iterable(keys, visit))
    }
}

#[allow(clippy::redundant_closure, reason = "`&mut visit` would not be inlined")]
fn in_iterable(keys: &Bound<PyAny>, mut visit: impl FnMut(Key) -> Result<()>) -> Result<()> {
    for key in keys.try_iter()? {
        with_key(
            &key?,
            #[inline(always)]
            |key| visit(key),
        )?;
    }
    Ok(())
}

fn in_arrow<'a>(array: &'a dyn Array, visit: &mut impl FnMut(Key) -> Result<()>) -> Result<()> {
    fn integers<'a, T: ArrowPrimitiveType<Native: Into<i128>>>(
        array: &'a arrow_array::PrimitiveArray<T>,
    ) -> Box<dyn Fn(usize) -> Key<'a> + 'a> {
        Box::new(|at| Key::Integer(array.value(at).into()))
    }
    if array.logical_null_count() > 0 {
        return Err(failure("a null is no key; drop the nulls first"));
    }
    let dictionary = array.as_any_dictionary_opt().filter(|_| !array.is_empty());
    let (values, places) =
        dictionary.map_or((array, None), |it| (it.values(), Some(it.normalized_keys())));
    let key: Box<dyn Fn(usize) -> Key<'a> + 'a> = downcast_integer_array!(
        values => integers(values),
        DataType::Utf8 => Box::new(|at| Key::Bytes(values.as_string::<i32>().value(at).as_bytes())),
        DataType::LargeUtf8 => Box::new(|at| Key::Bytes(values.as_string::<i64>().value(at).as_bytes())),
        DataType::Utf8View => Box::new(|at| Key::Bytes(values.as_string_view().value(at).as_bytes())),
        DataType::Binary => Box::new(|at| Key::Bytes(values.as_binary::<i32>().value(at))),
        DataType::LargeBinary => Box::new(|at| Key::Bytes(values.as_binary::<i64>().value(at))),
        DataType::BinaryView => Box::new(|at| Key::Bytes(values.as_binary_view().value(at))),
        _ if array.is_empty() => return Ok(()),
        other => return Err(PyTypeError::new_err(format!("keys are texts, bytes or integers, not {other}")).into()),
    );
    (0..array.len()).try_for_each(|at| visit(key(places.as_ref().map_or(at, |places| places[at]))))
}
