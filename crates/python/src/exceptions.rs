//! The classes of DB-API 2.0 below `Error`.

use pyo3::prelude::*;

use crate::errors::Error;

macro_rules! classes {
    ($($name:ident($base:ident): $doc:literal,)*) => {
        $(pyo3::create_exception!(bitsift, $name, $base, $doc);)*

        pub fn add_to(module: &Bound<PyModule>) -> PyResult<()> {
            $(module.add(stringify!($name), module.py().get_type::<$name>())?;)*
            module.py().get_type::<Error>().setattr("sqlstate", module.py().None())
        }
    };
}

classes! {
    InterfaceError(Error): "A connection or a cursor is closed.",
    DatabaseError(Error): "A statement has failed.",
    DataError(DatabaseError): "A value cannot be cast, computed or used as asked.",
    OperationalError(DatabaseError): "A file cannot be read, or a statement was stopped.",
    IntegrityError(DatabaseError): "The standard asks for it; tables have no constraints.",
    InternalError(DatabaseError): "The standard asks for it; nothing raises it.",
    ProgrammingError(DatabaseError): "A statement has a wrong name, syntax or parameter.",
    NotSupportedError(DatabaseError): "bitsift does not have what is asked for.",
}

/// A SQLSTATE's first two characters tell its class.
pub fn for_sqlstate(sqlstate: &str, message: String) -> PyErr {
    match sqlstate.get(..2) {
        Some("0A") => NotSupportedError::new_err(message),
        Some("22") => DataError::new_err(message),
        Some("21" | "42") => ProgrammingError::new_err(message),
        Some("53" | "54" | "55" | "57" | "58") => OperationalError::new_err(message),
        _ => DatabaseError::new_err(message),
    }
}
