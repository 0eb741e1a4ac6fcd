//! Arrow data as Parquet, which can be read twice and a column at a time.

mod ipc;
mod storable;

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericByteArray, StructArray, make_array, types::ByteArrayType};
use arrow_schema::{DataType, Fields};
use bitsift_io::{Expansion, Input, Spool};
use bitsift_value::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use self::ipc::IpcReader;
use self::storable::storable_batch;

const ROW_GROUP_BYTES: usize = 32 << 20;
const MOST_ROWS_AT_ONCE: usize = 1 << 16;

/// Writes Arrow data as a Parquet file that is read back with the same meaning. What cannot be
/// written is an [`Error::Option`].
pub struct ArrowToParquet<W: Write + Send>(ArrowWriter<W>);

fn refused(cause: impl ToString) -> Error {
    Error::Option(cause.to_string())
}

impl<W: Write + Send> ArrowToParquet<W> {
    /// Starts a file with these columns.
    pub fn new(fields: Fields, output: W) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_coerce_types(true)
            .set_statistics_enabled(EnabledStatistics::None);
        let schema = storable_batch(&StructArray::new_null(fields, 0)).map_err(refused)?.schema();
        let writer = ArrowWriter::try_new(output, schema, Some(properties.build()));
        writer.map(ArrowToParquet).map_err(refused)
    }

    /// Adds `rows`. One that is NULL is NULL in each column.
    pub fn write(&mut self, rows: &StructArray) -> Result<()> {
        let step = (ROW_GROUP_BYTES / widest(rows).max(1)).clamp(1, MOST_ROWS_AT_ONCE);
        for start in (0..rows.len()).step_by(step) {
            bitsift_io::check_interrupt()?;
            let rows = rows.slice(start, step.min(rows.len() - start));
            self.0.write(&storable_batch(&rows).map_err(refused)?).map_err(refused)?;
            if self.0.memory_size() > ROW_GROUP_BYTES {
                self.0.flush().map_err(refused)?;
            }
        }
        Ok(())
    }

    /// Ends the file.
    pub fn finish(self) -> Result<()> {
        self.0.close().map(drop).map_err(refused)
    }
}

/// The length of the longest text in `array`, summed over its fields. A dictionary holds once what
/// each of its rows will have a copy of.
fn widest(array: &dyn Array) -> usize {
    fn longest<T: ByteArrayType>(texts: &GenericByteArray<T>) -> usize {
        texts.offsets().lengths().max().unwrap_or(0)
    }
    match array.data_type() {
        DataType::Utf8 => longest(array.as_string::<i32>()),
        DataType::LargeUtf8 => longest(array.as_string::<i64>()),
        DataType::Binary => longest(array.as_binary::<i32>()),
        DataType::LargeBinary => longest(array.as_binary::<i64>()),
        DataType::Utf8View => array.as_string_view().lengths().max().unwrap_or(0) as usize,
        DataType::BinaryView => array.as_binary_view().lengths().max().unwrap_or(0) as usize,
        _ => array.to_data().child_data().iter().map(|it| widest(&make_array(it.clone()))).sum(),
    }
}

/// An Arrow file or stream, of which no more than `memory` is held at once.
pub(super) fn as_parquet(input: &Input, memory: u64, spool: &mut Spool) -> Result<Input> {
    let path = input.name();
    let mut batches = IpcReader::open(input, memory)?;
    let written = spool.add(path, Expansion::ANY, |output| {
        let mut parquet = ArrowToParquet::new(batches.fields(), output)?;
        while let Some(batch) = batches.next()? {
            parquet.write(&batch.into())?;
        }
        parquet.finish()
    });
    written.map_err(|error| match error {
        Error::Option(problem) => Error::input(path, problem),
        other => other,
    })
}
