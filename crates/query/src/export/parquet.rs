//! A result as Parquet, whose columns are encoded side by side.

use std::collections::VecDeque;
use std::io::{self, Write};

use arrow_schema::SchemaRef;
use bitsift_value::{Batch, Column, Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{
    DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT, DEFAULT_MAX_ROW_GROUP_ROW_COUNT, WriterProperties,
};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::encode_and_write;
use crate::Answer;

/// A row group is written once it takes this much memory, or an eighth of the budget.
const ROW_GROUP_BYTES: u64 = 32 << 20;
/// It is also written once it has both so many rows and bytes, so that the disk has work early.
const ENOUGH_ROWS: usize = 1 << 17;
const ENOUGH_BYTES: usize = 4 << 20;
/// The file's bytes wait in pieces of this size, and leave a few at a time between the parts.
const PIECE_BYTES: usize = 64 << 10;
const PIECES_AT_ONCE: usize = 64;
/// Batches are gathered until they have this many bytes, and then encoded together.
const PART_BYTES: u64 = 8 << 20;
/// Numbers that overflow a dictionary of this size are stored plainly, which is faster and no larger.
const NUMBER_DICTIONARY_BYTES: usize = 192 << 10;

impl Answer {
    /// Writes the rows as a Parquet file. The inner error is that of `output`.
    pub fn write_parquet(self, output: &mut dyn Write) -> Result<io::Result<()>> {
        Ok(self.write_parquet_rows(output)?.map(drop))
    }

    /// The same, with the number of rows.
    pub fn write_parquet_rows(mut self, output: &mut dyn Write) -> Result<io::Result<u64>> {
        let (first, mut rows) = (self.next().transpose()?, 0);
        let most_bytes = ROW_GROUP_BYTES.min(self.budget.limit() / 8) as usize;
        let mut encoder = Encoder::new(self.arrow_schema_for(first.as_slice())?, most_bytes)?;
        let part_bytes = self.budget.batch_bytes(PART_BYTES) as usize;
        let mut batches = first.map(Ok).into_iter().chain(self);
        let mut next_part = || {
            let (mut part, mut bytes) = (Vec::new(), 0);
            while let Some(batch) = batches.next().transpose()? {
                rows += batch.rows as u64;
                bytes += batch.columns.iter().map(Column::unshared_bytes).sum::<usize>();
                part.push(batch);
                if bytes >= part_bytes {
                    break;
                }
            }
            Ok((!part.is_empty()).then_some((part, bytes)))
        };
        let parts = std::iter::from_fn(|| next_part().transpose());
        Ok(match encode_and_write(parts, |part| encoder.add(&part), output)? {
            Ok(()) => {
                encoder.finish()?.0.iter().try_for_each(|it| output.write_all(it)).map(|()| rows)
            }
            Err(error) => Err(error),
        })
    }
}

fn refused(cause: ParquetError) -> Error {
    Error::query(format!("the result cannot be written as Parquet: {cause}"))
}

#[derive(Default)]
struct Pieces(VecDeque<Vec<u8>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let open = self.0.pop_back_if(|last| last.len() < PIECE_BYTES);
        let mut piece = open.unwrap_or_else(|| Vec::with_capacity(PIECE_BYTES));
        let taken = bytes.len().min(PIECE_BYTES - piece.len());
        piece.extend_from_slice(&bytes[..taken]);
        self.0.push_back(piece);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Encoder {
    schema: SchemaRef,
    file: SerializedFileWriter<Pieces>,
    factory: ArrowRowGroupWriterFactory,
    /// Those of the open row group. No type has more than one leaf, so there is one for each field.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
    most_bytes: usize,
}

impl Encoder {
    fn new(schema: SchemaRef, most_bytes: usize) -> Result<Encoder> {
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for field in schema.fields().iter().filter(|it| it.data_type().is_primitive()) {
            let path = field.name().as_str().into();
            properties =
                properties.set_column_dictionary_page_size_limit(path, NUMBER_DICTIONARY_BYTES);
        }
        let (file, factory) =
            ArrowWriter::try_new(Pieces::default(), schema.clone(), Some(properties.build()))
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(refused)?;
        Ok(Encoder { schema, file, factory, columns: Vec::new(), rows: 0, most_bytes })
    }

    /// Returns the next pieces of the file. At most one row group's are held back.
    fn add(&mut self, batches: &[Batch]) -> Result<Vec<Vec<u8>>> {
        if self.columns.is_empty() {
            let row_group = self.file.flushed_row_groups().len();
            self.columns = self.factory.create_column_writers(row_group).map_err(refused)?;
        }
        let encode = |(at, writer): (usize, &mut ArrowColumnWriter)| {
            let field = self.schema.field(at);
            batches.iter().try_for_each(|batch| {
                let array = batch.columns[at].to_arrow_for_parquet(field)?;
                let leaves = compute_leaves(field, &array).map_err(refused)?;
                leaves.iter().try_for_each(|leaf| writer.write(leaf)).map_err(refused)
            })
        };
        let outcomes: Vec<Result<()>> =
            self.columns.par_iter_mut().with_max_len(1).enumerate().map(encode).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
        self.rows += batches.iter().map(Batch::rows).sum::<usize>();
        let mut due = PIECES_AT_ONCE;
        if self.is_row_group_full() {
            due = due.max(self.file.inner().0.len());
            self.end_row_group().map_err(refused)?;
        }
        let waiting = &mut self.file.inner_mut().0;
        Ok(waiting.drain(..due.min(waiting.len())).collect())
    }

    fn is_row_group_full(&self) -> bool {
        // A writer's own count of its memory varies from run to run, and so would the row groups.
        let open_pages = 16 * self.columns.len() * self.rows.min(DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT);
        let bytes: usize = self.columns.iter().map(|it| it.get_estimated_total_bytes()).sum();
        bytes + open_pages > self.most_bytes
            || (self.rows >= ENOUGH_ROWS && bytes >= ENOUGH_BYTES)
            || self.rows >= DEFAULT_MAX_ROW_GROUP_ROW_COUNT
    }

    fn end_row_group(&mut self) -> parquet::errors::Result<()> {
        let columns = std::mem::take(&mut self.columns).into_par_iter().with_max_len(1);
        let chunks: Vec<_> = columns.map(ArrowColumnWriter::close).collect();
        let mut row_group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk?.append_to_row_group(&mut row_group))?;
        self.rows = 0;
        row_group.close().map(drop)
    }

    fn finish(mut self) -> Result<Pieces> {
        if self.rows > 0 {
            self.end_row_group().map_err(refused)?;
        }
        self.file.into_inner().map_err(refused)
    }
}
