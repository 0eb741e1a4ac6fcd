//! Record batches that a program hands over.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_array::{RecordBatchReader, StructArray};
use arrow_schema::{ArrowError, Fields, Schema};
use bitsift_io::{Expansion, Spool};
use bitsift_value::{Error, Result};

use super::batches::{Batches, Place};
use crate::Context;
use crate::sources::{Format, Source};

/// A budget whose batches are large enough to read fast, and leave room under the least budget.
const MIDDLING_MEMORY: u64 = 512 << 20;
/// A stream has no stored size to compare its rows with.
const UNLIMITED: Expansion = Expansion { times: 0, least: u64::MAX };

/// A table as Arrow's record batches. Any [`RecordBatchReader`] converts into one.
///
/// A batch may also be a [`StructArray`], whose NULL rows are NULL in each column.
pub struct ArrowRows {
    name: PathBuf,
    fields: Fields,
    place: Place,
}

impl<R: RecordBatchReader + Send + 'static> From<R> for ArrowRows {
    fn from(reader: R) -> Self {
        ArrowRows::stream(&reader.schema(), reader)
    }
}

impl ArrowRows {
    /// Batches that are in memory. They are read in place, however often that is needed.
    pub fn held(schema: &Schema, batches: impl IntoIterator<Item: Into<StructArray>>) -> Self {
        let place = Place::Memory(batches.into_iter().map(Into::into).collect());
        ArrowRows { name: "the record batches".into(), fields: schema.fields().clone(), place }
    }

    /// Batches that come once, and are each dropped before the next is asked for.
    pub fn stream<B: Into<StructArray>>(
        schema: &Schema,
        mut batches: impl Iterator<Item = std::result::Result<B, ArrowError>> + Send + 'static,
    ) -> Self {
        let batches = std::iter::from_fn(move || Some(batches.next()?.map(Into::into)));
        let place = Place::Stream(Mutex::new(Some(Box::new(batches))));
        ArrowRows { name: "the Arrow stream".into(), fields: schema.fields().clone(), place }
    }

    /// The same rows, which messages call `name`.
    pub fn named(self, name: &str) -> Self {
        ArrowRows { name: name.into(), ..self }
    }

    /// A source for [`load`](crate::load), which reads it once.
    pub fn into_source(self, temporary: &Path) -> Result<Source> {
        // A source has a name and bytes, of which this has none.
        let nothing = |_: &mut (dyn Write + Send)| Ok::<(), Error>(());
        let input = Spool::new(temporary, 0).add(&self.name, Expansion::ANY, nothing)?;
        Ok(Source {
            input,
            format: Format::Arrow,
            batches: Some(Batches::new(&self.name, self.fields, self.place)?.into()),
            packed: None,
            is_sheet: false,
            path: None,
            stamp: None,
            share: Default::default(),
            partition: Vec::new(),
        })
    }

    /// A source for [`load_more`](crate::load_more), which may read it several times. So a stream
    /// is copied into the folder `temporary`, as a pipe is.
    pub fn into_lasting_source(self, temporary: &Path, context: &Context) -> Result<Source> {
        let is_stream = matches!(self.place, Place::Stream(_));
        let source = self.into_source(temporary)?;
        if !is_stream {
            return Ok(source);
        }
        let mut spool = Spool::new(temporary, 0);
        let (input, batches) = source.batches().spilled(context, &mut spool, UNLIMITED)?;
        Ok(Source { input, batches: Some(batches.into()), ..source })
    }

    /// Writes the rows in Arrow's stream format, in batches that any budget has room for.
    pub fn write_to(self, output: &mut (dyn Write + Send)) -> Result<()> {
        let context = Context::new(MIDDLING_MEMORY, None);
        Batches::new(&self.name, self.fields, self.place)?.write_to(output, &context)
    }
}
