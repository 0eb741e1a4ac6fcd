//! Parquet files. Columns are decoded in parallel and in step, so that memory does not depend on
//! the size of a row group.

mod cast;
mod convert;
mod file;

use bitsift_io::Input;
use rayon::prelude::*;

use self::file::ParquetFile;
use super::schema::{Schema, arrange, by_column};
use super::writer::Writer;
use super::{Progress, ReadOptions};
use crate::data::Column;
use crate::error::excerpt;
use crate::{DataType, Error, Field, Result};

/// Writes the rows of `inputs`, and returns their columns.
pub(super) fn read(
    inputs: &[Input],
    options: &ReadOptions,
    writer: &mut Writer,
) -> Result<Vec<Field>> {
    let (mut schema, mut files) = (Schema::default(), Vec::new());
    for input in inputs {
        // Only the outline is kept, since the metadata of many files would not fit in memory.
        let file = ParquetFile::open(input)?;
        files.push((schema.add_file(&file.names()), file.types()?, file.rows()));
    }
    let mut fields = schema.fields;
    let forced = by_column(&fields, "--type", &options.types)?;
    let mut types = forced.clone();
    for (input, (places, own_types, _)) in inputs.iter().zip(&files) {
        for (&place, &own) in
            places.iter().zip(own_types).filter(|(place, _)| forced[**place].is_none())
        {
            if let (Some(earlier), Some(own)) = (types[place], own)
                && earlier != own
            {
                let name = excerpt(&fields[place].name);
                return Err(Error::input(
                    input.name(),
                    format!(
                        "column {name} is {own} here and {earlier} in an earlier file; choose one with --type"
                    ),
                ));
            }
            types[place] = types[place].or(own);
        }
    }
    for (field, data_type) in fields.iter_mut().zip(types) {
        field.data_type = data_type.unwrap_or(DataType::Text);
    }

    writer.start(&fields)?;
    let total = files.iter().fold(0, |total: u64, (.., rows)| total.saturating_add(*rows));
    let mut done = 0;
    for (input, (places, ..)) in inputs.iter().zip(&files) {
        let file = ParquetFile::open(input)?;
        let mut readers = file.column_readers(4 * writer.chunk_bytes())?;
        let mut rows_read = 0;
        loop {
            let read = |(reader, &place): (&mut file::ColumnReader, &usize)| {
                cast::cast(reader.next()?, &fields[place], input.name(), rows_read)
            };
            let columns: Vec<Column> = readers
                .par_iter_mut()
                .zip(places)
                .with_max_len(1)
                .map(read)
                .collect::<Result<_>>()?;
            let rows = columns[0].len();
            if columns.iter().any(|column| column.len() != rows) {
                return Err(file::malformed(input, "its columns differ in length"));
            } else if rows == 0 {
                break;
            }
            writer.push(arrange(columns, places, fields.iter().map(|field| field.data_type)))?;
            rows_read += rows as u64;
            writer.report(Progress { done: done + rows_read, total })?;
        }
        if rows_read != file.rows() {
            return Err(file::malformed(input, "it has other rows than its footer counts"));
        }
        done += rows_read;
    }
    Ok(fields)
}
