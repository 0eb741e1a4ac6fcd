//! `bitsift._native`. The package in `python/` gives these calls their Python manners.

mod arrow;
mod bitmap;
mod errors;
mod keys;
mod lines;
mod result;
mod sketch;
mod table;
mod trees;
mod waiting;

use pyo3::prelude::*;

/// Runs the `bitsift` command, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| bitsift::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    bitsift_io::set_interrupt_check(waiting::is_interrupted);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<errors::Error>())?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(arrow::spool, module)?)?;
    module.add_function(wrap_pyfunction!(lines::write_file, module)?)?;
    module.add_function(wrap_pyfunction!(table::fill_placeholders, module)?)?;
    module.add_function(wrap_pyfunction!(table::data_files, module)?)?;
    module.add_class::<bitmap::Bitmap>()?;
    module.add_class::<lines::Lines>()?;
    module.add_class::<result::Rows>()?;
    module.add_class::<sketch::Sketch>()?;
    module.add_class::<table::Builder>()?;
    module.add_class::<table::Index>()?;
    module.add_class::<trees::Networks>()?;
    module.add_class::<trees::Words>()
}
