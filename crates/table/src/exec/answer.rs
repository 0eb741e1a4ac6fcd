use crate::data::{Cell, Column};
use crate::{Batch, DataType, Field, Result};

pub(super) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The result of a query, as batches of rows that are read from the index as they are asked for.
///
/// No batch is empty, and none follows an error.
pub struct Answer {
    fields: Vec<Field>,
    batches: Option<Batches>,
    is_plan: bool,
}

impl Answer {
    pub(super) fn new(fields: Vec<Field>, batches: Batches) -> Answer {
        Answer { fields, batches: Some(batches), is_plan: false }
    }

    pub(super) fn plan(lines: Vec<String>) -> Answer {
        let column = Column::from_cells(
            DataType::Text,
            lines.iter().map(|line| Cell::Text(line.as_bytes())),
        );
        let batch = Batch { columns: vec![column], rows: lines.len() };
        let fields = vec![Field { name: "plan".into(), data_type: DataType::Text }];
        Answer { fields, batches: Some(Box::new(std::iter::once(Ok(batch)))), is_plan: true }
    }

    /// The result's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Whether this comes from `EXPLAIN`, and so has one column with a line of text in each row.
    pub fn is_plan(&self) -> bool {
        self.is_plan
    }
}

impl Iterator for Answer {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let next =
            self.batches.as_mut()?.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.rows == 0));
        if !matches!(next, Some(Ok(_))) {
            self.batches = None;
        }
        next
    }
}

impl std::fmt::Debug for Answer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Answer").field("fields", &self.fields).finish_non_exhaustive()
    }
}
