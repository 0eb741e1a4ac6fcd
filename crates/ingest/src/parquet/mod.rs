//! Parquet files. Columns are decoded in parallel and in step, so that memory does not depend on
//! the size of a row group.

mod file;
mod flat;
mod nested;

use bitsift_io::Input;
use bitsift_value::{Column, Result};
use rayon::prelude::*;

use self::file::{ColumnReader, ParquetFile};
use super::destination::Destination;
use super::schema::Found;
use super::sink::Output;

/// About what a column takes while its decoder is open, beside its page.
const DECODER_BYTES: u64 = 12 << 10;
/// How often a file is decoded, at most, if the budget has no room for all its decoders.
const MOST_PASSES: u64 = 32;

pub(super) fn outline(input: &Input) -> Result<Vec<Found>> {
    Ok(ParquetFile::open(input)?.outline())
}

/// The file is opened anew, since the metadata of many would not fit in memory.
pub(super) fn write(input: &Input, destination: &Destination, output: &mut Output) -> Result<()> {
    let (file, context) = (ParquetFile::open(input)?, output.context);
    let (stays_open, batch_rows) = match context.check_room(file.width(), DECODER_BYTES) {
        Ok(()) => (true, file.rows_in(4 * context.chunk_bytes())),
        Err(refusal) => match file.rows_in(8 * context.chunk_bytes()) {
            rows if file.rows() <= MOST_PASSES * rows as u64 => (false, rows),
            _ => return Err(refusal),
        },
    };
    let (mut readers, mut rows_read) = (file.column_readers(batch_rows)?, 0);
    loop {
        let read = |reader: &mut ColumnReader| {
            let columns = (reader.first..).zip(reader.next(rows_read)?);
            if !stays_open {
                reader.close();
            }
            columns.map(|(at, column)| destination.conform(at, column, Some(rows_read))).collect()
        };
        let columns: Vec<Vec<Column>> =
            readers.par_iter_mut().with_max_len(1).map(read).collect::<Result<_>>()?;
        let lengths = || columns.iter().map(|group| group.first().map_or(0, Column::len));
        let rows = lengths().max().unwrap_or(0);
        if lengths().any(|length| length != rows) {
            return Err(file::malformed(input, "its columns differ in length"));
        } else if rows == 0 {
            break;
        }
        rows_read += rows as u64;
        let pieces = columns.into_iter().flatten().map(Into::into).enumerate();
        output.push(destination.arrange(pieces, rows))?;
        context.report((input.size() as f64 * rows_read as f64 / file.rows() as f64) as u64)?;
    }
    if rows_read != file.rows() {
        return Err(file::malformed(input, "it has other rows than its footer counts"));
    }
    Ok(())
}
