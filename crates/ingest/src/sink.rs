//! Where the rows go.

use bitsift_value::{DataType, Field, Result};

use crate::origins::OriginTracker;
use crate::spellings::as_formerly;
use crate::trail::Trail;
use crate::{Context, SparseBatch};

/// Takes the rows of a table, in their order.
pub trait Sink: Send {
    /// Begins the table. A later call discards all rows so far, and begins it again with other types.
    fn start(&mut self, fields: &[Field]) -> Result<()>;

    /// Gives the table more columns, which are NULL in the rows so far. Returns false if it cannot.
    fn add_columns(&mut self, _more: &[Field]) -> bool {
        false
    }

    /// Adds rows.
    fn push(&mut self, batch: SparseBatch) -> Result<()>;
}

/// What readers write to: a [`Sink`], and the record of which file gave which rows.
pub(crate) struct Output<'a> {
    pub context: &'a Context<'a>,
    pub origins: OriginTracker,
    /// What the user should know of the rows that were written since the start.
    pub notices: Vec<String>,
    /// By place: the type that a column had before it became text.
    pub former_types: Vec<Option<DataType>>,
    /// If it is set, the rows go on from others, and it takes their hashes in place of `origins`.
    pub trail: Option<Trail>,
    sink: &'a mut dyn Sink,
    fields: Vec<Field>,
}

impl<'a> Output<'a> {
    pub fn new(context: &'a Context<'a>, sink: &'a mut dyn Sink) -> Self {
        let (origins, notices, former_types, fields) = Default::default();
        Output { context, origins, notices, former_types, trail: None, sink, fields }
    }

    /// See [`Sink::start`].
    pub fn start(&mut self, fields: Vec<Field>) -> Result<()> {
        self.fields = fields;
        self.origins.restart();
        self.notices.clear();
        self.sink.start(&self.fields)
    }

    /// See [`Sink::add_columns`].
    pub fn add_columns(&mut self, more: &[Field]) -> bool {
        self.fields.extend_from_slice(more);
        self.sink.add_columns(more)
    }

    /// Adds rows of the current file, less those that are passed over.
    pub fn push(&mut self, mut batch: SparseBatch) -> Result<()> {
        if let Some(trail) = &mut self.trail {
            trail.add(&self.fields, &batch)?;
            return self.sink.push(batch);
        }
        let former = |place: usize| self.former_types.get(place).copied().flatten();
        let widened: Vec<_> = batch.pieces.extract_if(.., |it| former(it.0).is_some()).collect();
        let others = batch.pieces.len();
        for (place, piece) in &widened {
            let pieces = former(*place).map(|it| as_formerly(piece, it));
            batch.pieces.extend(pieces.into_iter().flatten().map(|it| (*place, it)));
        }
        let skipped = self.origins.add(&self.fields, &batch);
        batch.pieces.splice(others.., widened);
        match skipped {
            0 => self.sink.push(batch),
            skipped => self.sink.push(batch.slice(skipped..batch.rows)),
        }
    }
}
