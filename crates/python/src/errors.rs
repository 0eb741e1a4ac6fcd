//! From the crates' errors to exceptions.

use pyo3::exceptions::{PyFileExistsError, PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    bitsift,
    Error,
    PyValueError,
    "A file, a query or a structure cannot be used as asked."
);

/// An exception that any of the crates' errors turns into.
pub enum Failure {
    Raised(Box<PyErr>),
    Statement { sqlstate: &'static str, message: String },
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn failure(problem: impl ToString) -> Failure {
    Failure::from(Error::new_err(problem.to_string()))
}

/// The exception is made when it is raised, since this thread may not have the GIL.
fn with_sqlstate(error: &bitsift_table::Error, message: String) -> Failure {
    Failure::Statement { sqlstate: error.sqlstate(), message }
}

/// Adds the line of `sql` to an error that has a place in it.
pub fn in_sql(sql: &str) -> impl Fn(bitsift_table::Error) -> Failure {
    move |error| match error.place() {
        Some(_) => with_sqlstate(&error, error.describe_in(sql)),
        None => error.into(),
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        match failure {
            Failure::Raised(error) => *error,
            Failure::Statement { sqlstate, message } => Python::attach(|py| {
                let error = crate::exceptions::for_sqlstate(sqlstate, message);
                error.value(py).setattr("sqlstate", sqlstate).err().unwrap_or(error)
            }),
        }
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure::Raised(Box::new(error))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        PyErr::from(error).into()
    }
}

impl From<bitsift_io::Error> for Failure {
    fn from(error: bitsift_io::Error) -> Failure {
        match &error {
            bitsift_io::Error::System { cause, .. } => {
                std::io::Error::new(cause.kind(), error.to_string()).into()
            }
            bitsift_io::Error::Exists(_) => PyFileExistsError::new_err(error.to_string()).into(),
            bitsift_io::Error::Interrupted => Failure::from(PyKeyboardInterrupt::new_err(())),
            _ => failure(error),
        }
    }
}

impl From<bitsift_table::Error> for Failure {
    fn from(error: bitsift_table::Error) -> Failure {
        match error {
            bitsift_table::Error::File(cause) => (*cause).into(),
            bitsift_table::Error::Memory(_) => {
                Failure::from(PyMemoryError::new_err(error.to_string()))
            }
            _ => with_sqlstate(&error, error.to_string()),
        }
    }
}

impl From<bitsift_lines::Error> for Failure {
    fn from(error: bitsift_lines::Error) -> Failure {
        match error {
            bitsift_lines::Error::Input(cause) => cause.into(),
            bitsift_lines::Error::Output(cause) => cause.into(),
            _ => failure(error),
        }
    }
}

impl From<bitsift_sketch::Error> for Failure {
    fn from(error: bitsift_sketch::Error) -> Failure {
        if error == bitsift_sketch::Error::Memory {
            Failure::from(PyMemoryError::new_err(error.to_string()))
        } else {
            failure(error)
        }
    }
}

macro_rules! plain_failures {
    ($($error:ty),*) => {
        $(impl From<$error> for Failure {
            fn from(error: $error) -> Failure {
                failure(error)
            }
        })*
    };
}

plain_failures!(bitsift_tree::Error, arrow_schema::ArrowError, serde_json::Error);
