//! Runs a query on many machines: each answers for some segments, and one merges those answers.

mod shared_files;

use std::ops::Range;

use bitsift_query::{Answer, Clock, Parameter, Settings, Split, Statement, is_change, prepare};
use bitsift_value::{Batch, Cell, Column, Error, Field, Result};
use serde::{Deserialize, Serialize};

use self::shared_files::{Locations, SharedFiles};
use crate::database::Tables;
use crate::{Database, Index};

/// A statement, and what its meaning depends on beside its index.
#[derive(Serialize, Deserialize)]
struct Task {
    statement: String,
    parameters: Vec<Parameter>,
    clock: Clock,
    files: Locations,
}

/// The version of the index, and for each batch each column's keys and bytes. It is never stored.
type Partial = (u64, Vec<Vec<Cells>>);
type Cells = Vec<Option<(i128, Vec<u8>)>>;

impl Index {
    /// Its number of segments.
    pub fn segment_count(&self) -> usize {
        self.table.segments.len()
    }

    fn version(&self) -> u64 {
        bitsift_sketch::hash(self.manifest.file_names().collect::<String>().as_bytes())
    }

    /// The task for [`query_part`](Self::query_part) and [`merge_parts`](Self::merge_parts), of the
    /// same release. It holds this process's time, and the paths of the files that `statement` names.
    /// There is none for a join, a window, a quantile, keys from a pipe, or any statement but a query.
    pub fn split_task(&self, statement: &str, parameters: &[Parameter]) -> Result<Option<Vec<u8>>> {
        if is_change(statement) {
            return Ok(None);
        }
        let (statement, clock) = (statement.into(), self.session.settings()?.clock);
        let mut task =
            Task { statement, parameters: parameters.into(), clock, files: Locations::new() };
        Ok(self.split(&mut task)?.map(|_| postcard::to_stdvec(&task).expect("maps have lengths")))
    }

    /// Adds to `task` the files that it does not have yet.
    fn split(&self, task: &mut Task) -> Result<Option<(Split, Settings)>> {
        let settings = Settings { clock: task.clock.clone(), ..self.session.settings()? };
        let database = Database::from(self.clone());
        let catalog = SharedFiles::new(Tables::new(&database), &mut task.files);
        let prepared = prepare(&task.statement, &task.parameters, &catalog, &settings);
        if catalog.is_local() {
            return Ok(None);
        }
        let Statement::Query(query) = prepared? else { return Ok(None) };
        Ok(Split::of(query, &self.table, &settings)?.map(|split| (split, settings)))
    }

    fn split_again(&self, task: &[u8]) -> Result<(Split, Settings)> {
        let foreign = || Error::query("the workers have another release of bitsift");
        self.split(&mut postcard::from_bytes(task).map_err(|_| foreign())?)?.ok_or_else(foreign)
    }

    /// What some `segments` add to the answer.
    pub fn query_part(&self, task: &[u8], segments: Range<usize>) -> Result<Vec<u8>> {
        let cells = |column: &Column| {
            let cell = |it: Cell| (it != Cell::Null).then(|| (it.key(), it.bytes().to_vec()));
            column.cells().map(cell).collect()
        };
        let (split, settings) = self.split_again(task)?;
        let answer = split.run_part(segments, &settings).ok_or_else(changed)??;
        let batches = answer.map(|batch| Ok(batch?.columns.iter().map(cells).collect()));
        let partial: Partial = (self.version(), batches.collect::<Result<_>>()?);
        Ok(postcard::to_stdvec(&partial).expect("vectors have lengths"))
    }

    /// The answer to `task`, from `parts` that cover all segments in their order.
    pub fn merge_parts(&self, task: &[u8], parts: &[impl AsRef<[u8]>]) -> Result<Answer> {
        let ((split, settings), mut batches) = (self.split_again(task)?, Vec::new());
        for part in parts {
            let partial = postcard::from_bytes::<Partial>(part.as_ref()).ok();
            for columns in partial.filter(|it| it.0 == self.version()).ok_or_else(changed)?.1 {
                let columns: Vec<Column> =
                    columns.iter().zip(split.part_fields()).map(column).collect();
                batches.push(Batch { rows: columns[0].len(), columns });
            }
        }
        split.merge(batches, &settings)
    }
}

fn column((cells, field): (&Cells, &Field)) -> Column {
    let cells = cells.iter().map(|cell| match cell {
        None => Cell::Null,
        Some((_, bytes)) if field.data_type.has_bytes() => Cell::Text(bytes),
        Some((key, _)) => Cell::Key(*key),
    });
    Column::from_cells(field.data_type, cells)
}

fn changed() -> Error {
    Error::query("the index was changed while the query ran; run it again")
}
