//! The steps of a query that workers share.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{Result, in_sql};
use crate::parameters::Parameters;
use crate::result::Rows;
use crate::table::Index;
use crate::waiting;

#[pyfunction]
pub fn split_task(
    py: Python,
    index: &Index,
    statement: &str,
    parameters: &Parameters,
) -> Result<Option<Vec<u8>>> {
    let index = index.latest(py)?;
    waiting::here(py, || index.split_task(statement, &parameters.0).map_err(in_sql(statement)))
}

#[pyfunction]
pub fn query_part(
    py: Python,
    index: &Index,
    task: &[u8],
    first: usize,
    end: usize,
) -> Result<Vec<u8>> {
    let index = index.latest(py)?;
    waiting::here(py, || Ok(index.query_part(task, first..end)?))
}

#[pyfunction]
pub fn merge_parts(
    py: Python,
    index: &Index,
    task: &[u8],
    parts: Vec<PyBackedBytes>,
) -> Result<Rows> {
    let index = index.latest(py)?;
    waiting::here(py, || Ok(Rows::of(index.merge_parts(task, &parts)?)?))
}
