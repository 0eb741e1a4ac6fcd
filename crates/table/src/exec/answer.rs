use bitsift_value::{Batch, Cell, Column, DataType, Field, Result};

use crate::Index;

pub(super) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The result of a query, as batches of rows that are read from the index as they are asked for.
///
/// No batch is empty, and none follows an error.
pub struct Answer {
    fields: Vec<Field>,
    batches: Option<Batches>,
    is_report: bool,
    notices: Vec<String>,
    index: Index,
    /// For each of its columns, those of the table that it is computed from.
    pub(super) sources: Vec<Vec<usize>>,
}

impl Answer {
    pub(super) fn new(
        index: &Index,
        fields: Vec<Field>,
        batches: Batches,
        notices: Vec<String>,
    ) -> Answer {
        Answer {
            fields,
            batches: Some(batches),
            is_report: false,
            notices,
            index: index.clone(),
            sources: Vec::new(),
        }
    }

    pub(super) fn plan(index: &Index, lines: Vec<String>) -> Answer {
        let column = Column::from_cells(
            DataType::Text,
            lines.iter().map(|line| Cell::Text(line.as_bytes())),
        );
        let batch = Batch { columns: vec![column], rows: lines.len() };
        let fields = vec![Field { name: "plan".into(), data_type: DataType::Text }];
        Answer {
            is_report: true,
            ..Answer::new(index, fields, Box::new(std::iter::once(Ok(batch))), Vec::new())
        }
    }

    pub(crate) fn changed(index: &Index, rows: u64, notices: Vec<String>) -> Answer {
        let batch = Batch {
            columns: vec![Column::repeated(DataType::BigInt, Cell::Key(rows.into()), 1)],
            rows: 1,
        };
        let fields = vec![Field { name: "Count".into(), data_type: DataType::BigInt }];
        Answer {
            is_report: true,
            ..Answer::new(index, fields, Box::new(std::iter::once(Ok(batch))), notices)
        }
    }

    /// The result's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Whether its column `at` is computed from times that microseconds do not hold.
    pub(crate) fn has_nanos(&self, at: usize) -> Result<bool> {
        let is_time = |&&column: &&usize| self.index.field(column).data_type.is_timestamp();
        for &column in self.sources.get(at).into_iter().flatten().filter(is_time) {
            for segment in self.index.segments.iter() {
                if !segment.column(column)?.has_multiples_of(1000)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(crate) fn memory(&self) -> u64 {
        self.index.memory.unwrap_or_else(bitsift_io::default_memory)
    }

    /// Stops counting the index's pages that have been read so far as this process's memory.
    pub fn release_pages(&self) {
        self.index.segments.iter().for_each(|segment| segment.release());
    }

    /// What the user should know, such as that a text exists only in another letter case.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Whether its one column has no data, but the lines of `EXPLAIN` or the number of changed rows.
    pub fn is_report(&self) -> bool {
        self.is_report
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
