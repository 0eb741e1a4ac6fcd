//! Where a source's record batches are, and the copying of those that cannot be read from there.

use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::{Array, RecordBatch, StructArray};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, FieldRef, Fields, Schema};
use bitsift_io::{Expansion, Input, Spool};
use bitsift_value::{Error, Result};

use super::ipc::IpcReader;
use super::slices::slices;
use super::storable::{Views, storable};
use crate::Context;

type Stream = Box<dyn Iterator<Item = std::result::Result<StructArray, ArrowError>> + Send>;

pub(super) enum Place {
    Memory(Vec<StructArray>),
    /// Until it is read.
    Stream(Mutex<Option<Stream>>),
    /// A user's file, of which so many bytes may be held.
    File(Input, u64),
    /// What [`Batches::write_to`] wrote.
    Spill(Input),
}

pub(crate) struct Batches {
    name: PathBuf,
    /// The columns as they come, and once they are [`storable`].
    given: Fields,
    columns: Fields,
    place: Place,
}

impl Batches {
    /// Refuses the types that no column holds.
    pub(super) fn new(name: &Path, given: Fields, place: Place) -> Result<Self> {
        if given.is_empty() {
            return Err(Error::input(name, "it has no columns"));
        }
        let none = StructArray::new_null(given.clone(), 0);
        let column = |(at, field): (usize, &FieldRef)| {
            let array = storable(&none, at, Views::Compact).map_err(|it| Error::input(name, it))?;
            Ok(Field::new(field.name(), array.data_type().clone(), true))
        };
        let columns = given.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?.into();
        Ok(Batches { name: name.into(), given, columns, place })
    }

    /// Those of a file, and the input that they are read from. A batch may take all of `memory`;
    /// one that leaves too little for indexing is first cut up, in `spool`.
    pub fn of_file(
        input: Input,
        memory: u64,
        context: &Context,
        spool: &mut Spool,
    ) -> Result<(Input, Self)> {
        let (reader, place) =
            (IpcReader::open(&input, memory)?, Place::File(input.clone(), memory));
        let batches = Batches::new(input.name(), reader.fields(), place)?;
        if reader.most_bytes_held()? > memory / 4 {
            return batches.spilled(context, spool, Expansion::ANY);
        }
        Ok((input, batches))
    }

    /// With the types that they are converted from.
    pub fn columns(&self) -> &Fields {
        &self.columns
    }

    /// Reads them to count their rows.
    pub fn count_rows(&self, context: &Context) -> Result<u64> {
        let mut count = 0;
        self.for_each_slice(context, |rows, _| {
            count += rows.len() as u64;
            Ok(())
        })?;
        Ok(count)
    }

    /// A copy in `spool`, and the input that it is read from.
    pub(super) fn spilled(
        &self,
        context: &Context,
        spool: &mut Spool,
        limit: Expansion,
    ) -> Result<(Input, Self)> {
        let copy = spool.add(&self.name, limit, |output| self.write_to(output, context))?;
        Ok((copy.clone(), Batches::new(&self.name, self.columns.clone(), Place::Spill(copy))?))
    }

    /// Shows `take` all rows in slices, each with how many bytes of a file have then been read.
    pub(super) fn for_each_slice(
        &self,
        context: &Context,
        mut take: impl FnMut(StructArray, u64) -> Result<()>,
    ) -> Result<()> {
        let failed = |cause| self.failure("read", cause);
        let mut take = |batch: &StructArray, bytes_read: u64| {
            self.check(batch)?;
            slices(batch, context.batch_bytes()).try_for_each(|rows| take(rows, bytes_read))?;
            // A stream may have any number of empty batches.
            context.check()
        };
        match &self.place {
            Place::Memory(batches) => batches.iter().try_for_each(|batch| take(batch, 0)),
            Place::Stream(stream) => {
                let stream = stream.lock().ok().and_then(|mut it| it.take());
                let mut stream = stream.ok_or_else(|| self.refusal("it can be read only once"))?;
                stream.try_for_each(|batch| take(&batch.map_err(failed)?, 0))
            }
            Place::File(input, memory) => {
                let mut reader = IpcReader::open(input, *memory)?;
                while let Some(batch) = reader.next()? {
                    take(&batch.into(), reader.bytes_read())?;
                }
                Ok(())
            }
            Place::Spill(input) => {
                let bytes = BufReader::new(input.stored(0)?).take(input.size());
                let mut reader = StreamReader::try_new(bytes, None).map_err(failed)?;
                while let Some(batch) = reader.next() {
                    take(&batch.map_err(failed)?.into(), input.size() - reader.get_ref().limit())?;
                }
                Ok(())
            }
        }
    }

    /// Writes them in Arrow's stream format, in slices, and with nothing that rows share.
    pub(super) fn write_to(
        &self,
        output: &mut (dyn Write + Send),
        context: &Context,
    ) -> Result<()> {
        let failed = |cause| self.failure("copy", cause);
        let schema = Arc::new(Schema::new(self.columns.clone()));
        let mut writer = StreamWriter::try_new(output, &schema).map_err(failed)?;
        self.for_each_slice(context, |rows, _| {
            let column = |at| storable(&rows, at, Views::Compact).map_err(|it| self.refusal(&it));
            let columns = (0..rows.num_columns()).map(column).collect::<Result<_>>()?;
            let rows = RecordBatch::try_new(schema.clone(), columns).map_err(failed)?;
            writer.write(&rows).map_err(failed)?;
            context.check()
        })?;
        writer.finish().map_err(failed)
    }

    /// Nothing holds a reader to the schema that it has stated.
    fn check(&self, batch: &StructArray) -> Result<()> {
        fn meaning(field: &FieldRef) -> impl PartialEq {
            (field.name(), field.data_type(), field.extension_type_name())
        }
        match batch.fields().iter().map(meaning).eq(self.given.iter().map(meaning)) {
            true => Ok(()),
            false => Err(self.refusal("a batch has other columns or types than the schema")),
        }
    }

    pub(super) fn refusal(&self, problem: &str) -> Error {
        Error::input(&self.name, problem)
    }

    /// The stream may be a query's answer, whose error is one of ours.
    fn failure(&self, action: &'static str, cause: ArrowError) -> Error {
        match cause {
            ArrowError::ExternalError(cause) => match cause.downcast::<Error>() {
                Ok(ours) => *ours,
                Err(other) => self.refusal(&other.to_string()),
            },
            ArrowError::IoError(_, cause) => {
                let path = bitsift_io::remote::without_secrets(&self.name).into();
                bitsift_io::Error::System { action, path, cause }.into()
            }
            other => self.refusal(&other.to_string()),
        }
    }
}
