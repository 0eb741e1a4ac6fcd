use std::path::PathBuf;

use bitsift_store::Table;
use bitsift_value::{Batch, Cell, Column, DataType, Field, Result};

use crate::expr::cast::cast;
use crate::expr::{Expr, evaluate};
use crate::plan::{Lineage, Plan};
use crate::runtime::{Batches, Budget, Lease};
use crate::{Clock, Query};

/// The result of a statement, as batches of rows that are computed as they are asked for.
///
/// No batch is empty, and none follows an error.
pub struct Answer {
    fields: Vec<Field>,
    batches: Option<Batches>,
    is_report: bool,
    notices: Vec<String>,
    files: Vec<PathBuf>,
    /// Its own, if it is a query's.
    query: Option<Box<Query>>,
    pub(crate) budget: Budget,
    /// That of its query.
    clock: Option<Clock>,
}

impl Answer {
    pub(crate) fn of_query(
        mut query: Query,
        batches: Batches,
        mut notices: Vec<String>,
        budget: Budget,
    ) -> Result<Answer> {
        notices.append(&mut query.notices);
        notices.sort();
        notices.dedup();
        let fields = std::mem::take(&mut query.fields);
        Ok(Answer {
            fields,
            batches: Some(batches),
            is_report: false,
            notices,
            files: Vec::new(),
            query: Some(query.into()),
            clock: Some(Clock::current()),
            budget,
        })
    }

    /// Keeps `lease` until its rows have ended.
    pub(crate) fn holding(mut self, lease: Lease) -> Answer {
        let hold = move |_: &Result<Batch>| _ = &lease;
        self.batches = self.batches.map(|batches| Box::new(batches.inspect(hold)) as Batches);
        self
    }

    fn report(name: &str, column: Column) -> Answer {
        let fields = vec![Field { name: name.into(), data_type: column.data_type }];
        let batches =
            Box::new(std::iter::once(Ok(Batch { rows: column.len(), columns: vec![column] })));
        let (notices, files, budget) = (Vec::new(), Vec::new(), Budget::new(None));
        Answer {
            fields,
            batches: Some(batches),
            is_report: true,
            notices,
            files,
            query: None,
            clock: None,
            budget,
        }
    }

    pub(crate) fn of_plan(lines: Vec<String>) -> Answer {
        Answer::report(
            "plan",
            Column::from_cells(
                DataType::Text,
                lines.iter().map(|line| Cell::Text(line.as_bytes())),
            ),
        )
    }

    /// That of a statement which has changed or written so many `rows`.
    pub fn of_count(rows: u64) -> Answer {
        Answer::report("Count", Column::repeated(DataType::BigInt, Cell::Key(rows.into()), 1))
    }

    /// That of a statement which has nothing to tell.
    pub fn of_nothing() -> Answer {
        Answer::report("Success", Column::new(DataType::Boolean, 0))
    }

    /// Adds what the user should know, and the `files` that the statement has read.
    #[must_use]
    pub fn with(mut self, notices: Vec<String>, files: Vec<PathBuf>) -> Answer {
        self.notices.splice(..0, notices);
        self.files.extend(files);
        self
    }

    /// For printing: if its statement has a time zone, each `timestamptz` becomes text in that zone.
    pub fn with_local_times(mut self) -> Result<Answer> {
        let Some(clock) = self.clock.take().filter(|clock| !clock.is_utc()) else {
            return Ok(self);
        };
        let mut texts = Vec::new();
        for (at, field) in
            self.fields.iter_mut().enumerate().filter(|it| it.1.data_type == DataType::TimestampTz)
        {
            texts.push((
                at,
                clock.apply(|| cast(Expr::column(at, field.data_type), DataType::Text))?,
            ));
            field.data_type = DataType::Text;
        }
        let convert = move |batch: Result<Batch>| {
            let mut batch = batch?;
            let rows = Vec::from_iter(0..batch.rows as u32);
            for (at, text) in &texts {
                batch.columns[*at] = evaluate(text, &mut &batch, &rows)?;
            }
            Ok(batch)
        };
        self.batches = self.batches.map(|batches| Box::new(batches.map(convert)) as Batches);
        Ok(self)
    }

    /// The result's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// What the user should know, such as that a text exists only in another letter case.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The indexes, data files and key files that it is computed from.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Whether its one column has no data, but the lines of `EXPLAIN` or the number of changed rows.
    pub fn is_report(&self) -> bool {
        self.is_report
    }

    /// Whether it is that of a statement which has nothing to tell, such as `SET`.
    pub fn is_nothing(&self) -> bool {
        self.is_report && self.fields[0].data_type == DataType::Boolean
    }

    /// Whether its column `at` is computed from times that microseconds do not hold.
    pub(crate) fn has_nanos(&self, at: usize) -> Result<bool> {
        let Some(query) = &self.query else { return Ok(false) };
        let subplans = query.arena.subplans.borrow();
        let sources =
            Lineage::of(&query.root.plan, &subplans).sources(&query.root.outputs[at], &|_| true);
        let has_times = |own: DataType| own.element().unwrap_or(own).is_timestamp();
        for (scan, column) in sources
            .into_iter()
            .filter(|(scan, column)| has_times(scan.table.field(*column).data_type))
        {
            for segment in scan.table.segments.iter() {
                if !segment.column(column)?.has_multiples_of(1000)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Stops counting the indexes' pages that have been read so far as this process's memory.
    pub fn release_pages(&self) {
        let release = |table: &Table| table.segments.iter().for_each(|segment| segment.release());
        if let Some(query) = &self.query {
            query.root.plan.for_each(&mut |plan| {
                if let Plan::Scan(scan) = plan {
                    release(&scan.table);
                }
            });
        }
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
