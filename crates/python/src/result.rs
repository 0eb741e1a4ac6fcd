//! A query's whole result, as Arrow or as Python's own values.

use arrow_schema::SchemaRef;
use bitsift_table::{Answer, Batch, Field, Value};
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

#[pyclass(frozen, module = "bitsift._native")]
pub struct Rows {
    #[pyo3(get)]
    columns: Columns,
    #[pyo3(get)]
    notices: Vec<String>,
    schema: SchemaRef,
    batches: Vec<Batch>,
}

impl Rows {
    pub fn of(mut answer: Answer) -> bitsift_table::Result<Rows> {
        let batches = answer.by_ref().collect::<bitsift_table::Result<Vec<_>>>()?;
        Ok(Rows {
            columns: columns(answer.fields()),
            notices: answer.notices().to_vec(),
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
            Ok(all.into_iter().collect::<bitsift_table::Result<_>>()?)
        })?;
        Ok(crate::arrow::export(py, self.schema.clone(), batches)?)
    }

    fn tuples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let tuple = |(batch, row): (&Batch, usize)| {
            py.check_signals()?;
            PyTuple::new(
                py,
                batch.row(row).map(|value| object(py, value)).collect::<PyResult<Vec<_>>>()?,
            )
        };
        self.rows().map(tuple).collect()
    }

    /// The first rows as they print.
    fn head(&self, count: usize) -> Vec<Vec<String>> {
        let printed =
            |value: Value| if value == Value::Null { "NULL".into() } else { value.to_string() };
        self.rows().take(count).map(|(batch, row)| batch.row(row).map(printed).collect()).collect()
    }
}

impl Rows {
    fn rows(&self) -> impl Iterator<Item = (&Batch, usize)> {
        self.batches.iter().flat_map(|batch| (0..batch.rows()).map(move |row| (batch, row)))
    }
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
