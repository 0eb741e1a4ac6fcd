//! `bitsift._native`. The package in `python/` gives these calls their Python manners.

mod arrow;
mod batches;
mod bitmap;
mod builder;
mod database;
mod distributed;
mod errors;
mod exceptions;
mod explore;
mod frame;
mod inserts;
mod keys;
mod lines;
mod parameters;
mod parts;
mod result;
mod sketch;
mod statements;
mod table;
mod threads;
mod trees;
mod waiting;

use bitsift_io::{Interface, set_interface};
use pyo3::prelude::*;

/// Runs the `bitsift` command, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> errors::Result<u8> {
    let run = || {
        let status = bitsift::run(arguments);
        set_interface(Interface::Python);
        status
    };
    threads::with_pool(py, |pool| {
        Ok(py.detach(|| match pool {
            Some(pool) => pool.install(run),
            None => run(),
        }))
    })
}

/// Half of the memory that this process may use.
#[pyfunction]
fn default_memory() -> u64 {
    bitsift_io::default_memory()
}

#[pyfunction]
fn is_url(path: std::path::PathBuf) -> bool {
    bitsift_io::remote::is_url(&path)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    bitsift_io::set_interrupt_check(waiting::is_interrupted);
    set_interface(Interface::Python);
    bitsift_remote::install();
    threads::prepare_for_forks()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<errors::Error>())?;
    exceptions::add_to(module)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(default_memory, module)?)?;
    module.add_function(wrap_pyfunction!(is_url, module)?)?;
    module.add_function(wrap_pyfunction!(frame::spool, module)?)?;
    module.add_function(wrap_pyfunction!(inserts::insert_parts, module)?)?;
    module.add_function(wrap_pyfunction!(distributed::run_part, module)?)?;
    module.add_function(wrap_pyfunction!(lines::write_file, module)?)?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<bitmap::Bitmap>()?;
    module.add_class::<database::Database>()?;
    module.add_class::<explore::Explorer>()?;
    module.add_class::<frame::Frame>()?;
    module.add_class::<distributed::SharedQuery>()?;
    module.add_class::<lines::Lines>()?;
    module.add_class::<parameters::Parameters>()?;
    module.add_class::<parameters::Typed>()?;
    module.add_class::<parts::Parts>()?;
    module.add_class::<result::Heading>()?;
    module.add_class::<result::Rows>()?;
    module.add_class::<sketch::Sketch>()?;
    module.add_class::<builder::Builder>()?;
    module.add_class::<table::Index>()?;
    module.add_class::<trees::Networks>()?;
    module.add_class::<trees::Words>()
}
