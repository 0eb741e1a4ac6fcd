//! Parquet files. Columns are decoded in parallel and in step, so that memory does not depend on
//! the size of a row group.

mod file;
mod flat;
mod nested;

use arrow_schema::DataType as Arrow;
use bitsift_io::Input;
use bitsift_value::{Column, DataType, Result};
use rayon::prelude::*;

use self::file::{ColumnReader, ParquetFile};
use super::destination::Destination;
use super::nested_fields::{FieldsOut, Nesting};
use super::sink::Output;

/// About what a column takes while its decoder is open, beside its page.
const DECODER_BYTES: u64 = 12 << 10;
/// How often a file is decoded, at most, if the budget has no room for all its decoders.
const MOST_PASSES: u64 = 32;

/// What a file's footer says of its columns.
#[derive(Default)]
pub(super) struct Outline {
    /// Of each, unless it has only NULLs or is among the `blank_lists`, whose elements have no type.
    pub types: Vec<Option<DataType>>,
    pub blank_lists: Vec<usize>,
    pub nesting: Nesting,
}

/// Also returns their names.
pub(super) fn outline(input: &Input) -> Result<(Vec<String>, Outline)> {
    let (file, mut outline) = (ParquetFile::open(input)?, Outline::default());
    for (at, column) in file.columns().iter().enumerate() {
        let (arrow, nesting) = (column.data_type(), &mut outline.nesting);
        let is_blank_list = matches!(arrow, Arrow::List(element) if element.data_type().is_null());
        outline.types.push(nested::data_type(arrow).filter(|_| !is_blank_list));
        outline.blank_lists.extend(is_blank_list.then_some(at));
        nesting.are_arrays.push(matches!(arrow, Arrow::List(_)) && !is_blank_list);
        nesting.are_split.push(nested::add_fields(arrow, at, "", &mut nesting.fields));
    }
    Ok((file.columns().iter().map(|it| it.name().clone()).collect(), outline))
}

/// The file is opened anew, since the metadata of many would not fit in memory.
pub(super) fn write(
    input: &Input,
    destination: &Destination,
    fields: &FieldsOut,
    output: &mut Output,
) -> Result<()> {
    let (file, context) = (ParquetFile::open(input)?, output.context);
    let (stays_open, batch_rows) = match context.check_room(file.width(), DECODER_BYTES) {
        Ok(()) => (true, file.rows_in(4 * context.chunk_bytes())),
        Err(refusal) => match file.rows_in(8 * context.chunk_bytes()) {
            rows if file.rows() <= MOST_PASSES * rows as u64 => (false, rows),
            _ => return Err(refusal),
        },
    };
    let (mut readers, mut rows_read) = (file.column_readers(batch_rows)?, 0);
    // The file's fields, in the order of the columns that they are in.
    let mut nested = Vec::new();
    for (at, column) in file.columns().iter().enumerate() {
        nested::add_fields(column.data_type(), at, "", &mut nested);
    }
    loop {
        let read = |reader: &mut ColumnReader| {
            let (mut columns, mut pieces) = (Vec::new(), Vec::new());
            for (at, (column, own_fields)) in (reader.first..).zip(reader.next(rows_read)?) {
                columns.push(destination.conform(at, column, Some(rows_read))?);
                for (own, field) in (nested.partition_point(|it| it.root < at)..).zip(own_fields) {
                    let (Ok(at), to) = (fields.kept.binary_search(&own), &fields.destination)
                    else {
                        continue;
                    };
                    pieces.push((to.places[at], to.conform(at, field, Some(rows_read))?.into()));
                }
            }
            if !stays_open {
                reader.close();
            }
            Ok((columns, pieces))
        };
        let (columns, field_pieces): (Vec<Vec<Column>>, Vec<Vec<_>>) =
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
        let mut batch = destination.arrange(pieces, rows);
        batch.pieces.extend(field_pieces.into_iter().flatten());
        output.push(batch)?;
        context.report((input.size() as f64 * rows_read as f64 / file.rows() as f64) as u64)?;
    }
    if rows_read != file.rows() {
        return Err(file::malformed(input, "it has other rows than its footer counts"));
    }
    Ok(())
}
