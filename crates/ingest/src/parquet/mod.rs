//! Parquet files. Columns are decoded in parallel and in step, so that memory does not depend on
//! the size of a row group.

mod file;

use bitsift_io::Input;
use bitsift_value::Result;
use rayon::prelude::*;

use self::file::{ColumnReader, ParquetFile};
use super::arrow::{Outline, Placed, Placer};
use super::destination::Destination;
use super::nested_fields::FieldsOut;
use super::sink::Output;
use super::sources::Source;

/// About what a column takes while its decoder is open, beside its page.
const DECODER_BYTES: u64 = 12 << 10;
/// How often a file is decoded, at most, if the budget has no room for all its decoders.
const MOST_PASSES: u64 = 32;

/// What a file's footer says of its columns, and their names.
pub(super) fn outline(input: &Input) -> Result<(Vec<String>, Outline)> {
    Ok(Outline::of(ParquetFile::open(input)?.columns()))
}

/// The rows and the stored bytes of each.
pub(super) fn row_groups(input: &Input) -> Result<Vec<(u64, u64)>> {
    Ok(ParquetFile::open(input)?.row_groups())
}

/// The file is opened anew, since the metadata of many would not fit in memory.
pub(super) fn write(
    Source { input, share, .. }: &Source,
    destination: &Destination,
    fields: &FieldsOut,
    output: &mut Output,
) -> Result<()> {
    let (mut file, context, mut before) = (ParquetFile::open(input)?, output.context, 0);
    if let Some(stretch) = &share.stretch {
        (file, before) = (file.only(stretch.range.clone())?, stretch.before);
    }
    let (stays_open, batch_rows) = match context.check_room(file.width(), DECODER_BYTES) {
        Ok(()) => (true, file.rows_in(context.batch_bytes())),
        Err(refusal) => match file.rows_in(2 * context.batch_bytes()) {
            rows if file.rows() <= MOST_PASSES * rows as u64 => (false, rows),
            _ => return Err(refusal),
        },
    };
    let (mut readers, mut rows_read) = (file.column_readers(batch_rows)?, 0);
    let placer = Placer::new(file.columns(), destination, fields);
    loop {
        let read = |reader: &mut ColumnReader| {
            let columns = (reader.first..).zip(reader.next(rows_read)?);
            if !stays_open {
                reader.close();
            }
            columns.map(|(at, column)| placer.place(at, column, before + rows_read)).collect()
        };
        let columns: Vec<Vec<Placed>> =
            readers.par_iter_mut().with_max_len(1).map(read).collect::<Result<_>>()?;
        let lengths = || columns.iter().map(|group| group.first().map_or(0, |it| it.column.len()));
        let rows = lengths().max().unwrap_or(0);
        if lengths().any(|length| length != rows) {
            return Err(file::malformed(input, "its columns differ in length"));
        } else if rows == 0 {
            break;
        }
        rows_read += rows as u64;
        output.push(placer.batch(columns.into_iter().flatten().collect(), rows))?;
        context.report((input.size() as f64 * rows_read as f64 / file.rows() as f64) as u64)?;
    }
    if rows_read != file.rows() {
        return Err(file::malformed(input, "it has other rows than its footer counts"));
    }
    Ok(())
}
