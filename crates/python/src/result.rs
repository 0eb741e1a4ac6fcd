//! A query's whole result, as Arrow or as Python's own values.

use std::ops::Range;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use bitsift_table::{Answer, Batch, DataType, Field, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDate, PyDateTime, PyDelta, PyTuple, PyTzInfo};
use rayon::prelude::*;

use crate::errors::Result;
use crate::waiting;

/// Each one's name and type.
pub type Columns = Vec<(String, String)>;

pub fn columns(fields: &[Field]) -> Columns {
    fields.iter().map(|it| (it.name.clone(), it.data_type.to_string())).collect()
}

/// What is known of a result beside its rows.
#[pyclass(frozen, get_all, module = "bitsift._native")]
#[derive(Clone)]
pub struct Heading {
    columns: Columns,
    notices: Vec<String>,
    /// Whether its one row is the number of rows that a statement has changed or written.
    is_count: bool,
    is_nothing: bool,
}

impl Heading {
    pub fn of(answer: &Answer) -> Heading {
        Heading {
            columns: columns(answer.fields()),
            notices: answer.notices().to_vec(),
            is_count: answer.is_report() && answer.fields()[0].data_type == DataType::BigInt,
            is_nothing: answer.is_nothing(),
        }
    }
}

#[pyclass(frozen, module = "bitsift._native")]
pub struct Rows {
    #[pyo3(get)]
    pub heading: Heading,
    pub schema: SchemaRef,
    pub batches: Vec<Batch>,
}

impl Rows {
    pub fn of(mut answer: Answer) -> bitsift_table::Result<Rows> {
        let batches = answer.by_ref().collect::<bitsift_table::Result<Vec<_>>>()?;
        Ok(Rows {
            heading: Heading::of(&answer),
            schema: answer.arrow_schema_for(&batches)?,
            batches,
        })
    }
}

#[pymethods]
impl Rows {
    fn count(&self) -> usize {
        self.batches.iter().map(Batch::rows).sum()
    }

    fn stream<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        let batches = waiting::here(py, || {
            let all: Vec<_> = self.batches.par_iter().map(|it| it.to_arrow(&self.schema)).collect();
            Ok(all.into_iter().collect::<bitsift_table::Result<Vec<_>>>()?)
        })?;
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), self.schema.clone());
        Ok(export(py, reader)?)
    }

    fn tuples<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let tuple = |(batch, row): (&Batch, usize)| {
            py.check_signals()?;
            PyTuple::new(
                py,
                batch.row(row).map(|value| object(py, value)).collect::<PyResult<Vec<_>>>()?,
            )
        };
        self.rows(start..stop).map(tuple).collect()
    }

    /// The first rows as they print.
    fn head(&self, count: usize) -> Vec<Vec<String>> {
        let printed =
            |value: Value| if value == Value::Null { "NULL".into() } else { value.to_string() };
        self.rows(0..count).map(|(batch, row)| batch.row(row).map(printed).collect()).collect()
    }
}

impl Rows {
    fn rows(&self, wanted: Range<usize>) -> impl Iterator<Item = (&Batch, usize)> {
        let mut before = 0;
        self.batches.iter().flat_map(move |batch| {
            let own = |row: usize| row.saturating_sub(before).min(batch.rows());
            let rows = own(wanted.start)..own(wanted.end);
            before += batch.rows();
            rows.map(move |row| (batch, row))
        })
    }
}

/// What `__arrow_c_stream__` returns.
pub fn export(
    py: Python<'_>,
    reader: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(reader)),
        c"arrow_array_stream",
    )
}

/// Python's times end at microseconds.
fn object<'py>(py: Python<'py>, value: Value) -> PyResult<Bound<'py, PyAny>> {
    const DAY: i128 = 86_400_000_000_000;
    let delta = |nanos: i128| {
        let (days, micros) = (
            nanos.div_euclid(DAY).clamp(i32::MIN.into(), i32::MAX.into()),
            nanos.rem_euclid(DAY) / 1000,
        );
        PyDelta::new(
            py,
            days as i32,
            (micros / 1_000_000) as i32,
            (micros % 1_000_000) as i32,
            false,
        )
    };
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Boolean(truth) => truth.into_bound_py_any(py),
        Value::Integer(number) => i64::try_from(number)
            .map_or_else(|_| number.into_bound_py_any(py), |it| it.into_bound_py_any(py)),
        Value::Decimal { .. } => {
            py.import("decimal")?.call_method1("Decimal", (value.to_string(),))
        }
        Value::Real(number) => number.into_bound_py_any(py),
        Value::Double(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Date(days) => PyDate::new(py, 1970, 1, 1)?.add(delta(i128::from(days) * DAY)?),
        Value::Timestamp(nanos) => {
            PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, None)?.add(delta(nanos)?)
        }
        Value::TimestampTz(nanos) => {
            PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&*PyTzInfo::utc(py)?))?
                .add(delta(nanos)?)
        }
        Value::Interval(interval) => delta(interval.total_nanos()).map(Bound::into_any),
        Value::List(list) => {
            let mut elements = Vec::new();
            list.for_each(|element| elements.push(object(py, element)));
            elements.into_iter().collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
    }
}
