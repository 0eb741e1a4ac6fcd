//! Arrow's C stream, in and out.

use std::ffi::CStr;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{Array, ArrayReader, ArrayRef, StructArray};
use arrow_schema::{DataType, Fields};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::Result;

const CAPSULE: &CStr = c"arrow_array_stream";

/// The columns of a stream, and its rows, which may be NULL. Values that are no structs are one column.
#[allow(unsafe_code)]
pub fn read(
    source: &Bound<PyAny>,
) -> Result<(Fields, impl Iterator<Item = Result<StructArray>> + Send + use<>)> {
    let capsule =
        source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
    let stream = capsule.pointer_checked(Some(CAPSULE))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds a stream, which this moves out and marks as released.
    let arrays = unsafe { ArrayStreamReader::from_raw(stream.as_ptr()) }?;
    let fields = match arrays.field().data_type() {
        DataType::Struct(fields) => fields.clone(),
        _ => vec![arrays.field().as_ref().clone().with_nullable(true)].into(),
    };
    Ok((
        fields.clone(),
        arrays.map(move |array| {
            let array = array?;
            Ok(match array.as_struct_opt() {
                Some(rows) => rows.clone(),
                None => StructArray::try_new(fields.clone(), vec![array], None)?,
            })
        }),
    ))
}

/// The arrays of a stream that has one column, and `None` for any other.
pub fn read_column(
    source: &Bound<PyAny>,
) -> Result<Option<impl Iterator<Item = Result<ArrayRef>> + use<>>> {
    let (fields, batches) = read(source)?;
    // `flatten` panics for an array that cannot take the NULLs of its rows, as it has no others.
    let column = |rows: StructArray| match rows.column(0) {
        column if column.logical_null_count() == column.len() => column.clone(),
        _ => rows.flatten().1.remove(0),
    };
    Ok((fields.len() == 1).then(|| batches.map(move |rows| rows.map(column))))
}
