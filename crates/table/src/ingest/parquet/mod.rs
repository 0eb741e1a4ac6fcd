//! Parquet files. Columns are decoded in parallel and in step, so that memory does not depend on
//! the size of a row group.

mod file;
mod flat;
mod nested;

use bitsift_io::Input;
use rayon::prelude::*;

use self::file::{ColumnReader, ParquetFile};
use super::destination::Destination;
use super::schema::Found;
use super::writer::Writer;
use crate::Result;
use crate::data::Column;

pub(super) fn outline(input: &Input) -> Result<Vec<Found>> {
    Ok(ParquetFile::open(input)?.outline())
}

/// The file is opened anew, since the metadata of many would not fit in memory.
pub(super) fn write(input: &Input, destination: &Destination, writer: &mut Writer) -> Result<()> {
    let file = ParquetFile::open(input)?;
    let (mut readers, mut rows_read) = (file.column_readers(4 * writer.chunk_bytes())?, 0);
    loop {
        let read = |(at, reader): (usize, &mut ColumnReader)| {
            reader
                .next()?
                .map(|column| destination.conform(at, column, Some(rows_read)))
                .transpose()
        };
        let columns: Vec<Option<Column>> =
            readers.par_iter_mut().enumerate().with_max_len(1).map(read).collect::<Result<_>>()?;
        let lengths = || columns.iter().map(|column| column.as_ref().map_or(0, Column::len));
        let rows = lengths().max().unwrap_or(0);
        if lengths().any(|length| length != rows) {
            return Err(file::malformed(input, "its columns differ in length"));
        } else if rows == 0 {
            break;
        }
        rows_read += rows as u64;
        writer.push(destination.arrange(columns.into_iter().flatten().collect(), rows))?;
        writer.report((input.size() as f64 * rows_read as f64 / file.rows() as f64) as u64)?;
    }
    if rows_read != file.rows() {
        return Err(file::malformed(input, "it has other rows than its footer counts"));
    }
    Ok(())
}
