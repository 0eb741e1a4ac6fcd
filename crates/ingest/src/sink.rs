//! Where the rows go.

use bitsift_value::{Field, Result};

use crate::origins::OriginTracker;
use crate::{Context, SparseBatch};

/// Takes the rows of a table, in their order.
pub trait Sink: Send {
    /// Begins the table. A later call discards all rows so far, and begins it again with other types.
    fn start(&mut self, fields: &[Field]) -> Result<()>;

    /// Adds rows.
    fn push(&mut self, batch: SparseBatch) -> Result<()>;
}

/// What readers write to: a [`Sink`], and the record of which file gave which rows.
pub(crate) struct Output<'a> {
    pub context: &'a Context<'a>,
    pub origins: OriginTracker,
    /// What the user should know of the rows that were written since the start.
    pub notices: Vec<String>,
    sink: &'a mut dyn Sink,
    fields: Vec<Field>,
}

impl<'a> Output<'a> {
    pub fn new(context: &'a Context<'a>, sink: &'a mut dyn Sink) -> Self {
        let (origins, notices, fields) = Default::default();
        Output { context, origins, notices, sink, fields }
    }

    /// See [`Sink::start`].
    pub fn start(&mut self, fields: Vec<Field>) -> Result<()> {
        self.fields = fields;
        self.origins.restart();
        self.notices.clear();
        self.sink.start(&self.fields)
    }

    /// Adds rows of the current file, less those that are passed over.
    pub fn push(&mut self, batch: SparseBatch) -> Result<()> {
        match self.origins.add(&self.fields, &batch) {
            0 => self.sink.push(batch),
            skipped => self.sink.push(batch.slice(skipped..batch.rows)),
        }
    }
}
