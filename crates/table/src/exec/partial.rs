//! Runs a query on many machines: each answers for some segments, and one merges those answers.

use std::ops::Range;

use bitsift_ingest::Sink;
use bitsift_store::Draft;
use bitsift_value::{Batch, Cell, Column, Error, Result};

use crate::build::{BuildSettings, Writer};
use crate::index::Manifest;
use crate::plan::{Query, split};
use crate::sql::{self, Setting};
use crate::{Answer, Builder, Index};

/// The version of the index, and for each batch each column's keys and bytes. It is never stored.
type Partial = (u64, Vec<Vec<Cells>>);
type Cells = Vec<Option<(i128, Vec<u8>)>>;

impl Index {
    /// Its number of segments.
    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    fn version(&self) -> u64 {
        bitsift_sketch::hash(self.manifest.file_names().collect::<String>().as_bytes())
    }

    /// The task for [`query_part`](Self::query_part) and [`merge_parts`](Self::merge_parts), of the
    /// same release. It holds this process's time, and the paths of the files that `statement` names.
    /// There is none for a quantile, a variance, keys from a pipe, or any statement but `SELECT`.
    pub fn split_task(&self, statement: &str) -> Result<Option<Vec<u8>>> {
        let mut setting = Setting::shared();
        let query = sql::bind_in(&mut setting, self, statement);
        if setting.is_local || split(&query?)?.is_none() {
            return Ok(None);
        }
        Ok(Some(postcard::to_stdvec(&(statement, setting)).expect("maps have lengths")))
    }

    fn split(&self, task: &[u8]) -> Result<(Query, Query)> {
        let foreign = || Error::query("the workers have another release of bitsift");
        let (statement, mut setting) = postcard::from_bytes(task).map_err(|_| foreign())?;
        split(&sql::bind_in(&mut setting, self, statement)?)?.ok_or_else(foreign)
    }

    /// What some `segments` add to the answer.
    pub fn query_part(&self, task: &[u8], segments: Range<usize>) -> Result<Vec<u8>> {
        let part = Index {
            table: self.table.with_segments(segments).ok_or_else(changed)?,
            ..self.clone()
        };
        let cells = |column: &Column| {
            column
                .cells()
                .map(|it| (it != Cell::Null).then(|| (it.key(), it.bytes().to_vec())))
                .collect()
        };
        let batches = super::run(&part, || Ok(self.split(task)?.0))?
            .map(|batch| Ok(batch?.columns.iter().map(cells).collect()));
        let partial: Partial = (self.version(), batches.collect::<Result<_>>()?);
        Ok(postcard::to_stdvec(&partial).expect("vectors have lengths"))
    }

    /// The answer to `task`, from `parts` that cover all segments in their order.
    pub fn merge_parts(&self, task: &[u8], parts: &[impl AsRef<[u8]>]) -> Result<Answer> {
        let ((Query { fields, .. }, last), builder) =
            (self.split(task)?, Builder { memory: self.memory, ..Builder::default() });
        let (mut draft, settings) =
            (Draft::transient(std::env::temp_dir()), BuildSettings::default());
        let context = builder.context();
        let mut writer = Writer::new(&mut draft.files, &context, &settings, None);
        writer.start(&fields)?;
        for part in parts {
            let partial = postcard::from_bytes::<Partial>(part.as_ref())
                .ok()
                .filter(|it| it.0 == self.version());
            for columns in partial.ok_or_else(changed)?.1 {
                let column = |(cells, field): (&Cells, &crate::Field)| {
                    let has_bytes = field.data_type.has_bytes();
                    let cells = cells.iter().map(|it| {
                        it.as_ref().map_or(Cell::Null, |(key, bytes)| {
                            if has_bytes { Cell::Text(bytes) } else { Cell::Key(*key) }
                        })
                    });
                    Column::from_cells(field.data_type, cells)
                };
                writer.push_fetched(Batch {
                    rows: columns[0].len(),
                    columns: columns.iter().zip(&fields).map(column).collect(),
                })?;
            }
        }
        writer.finish()?;
        let manifest = Manifest {
            table: "t".into(),
            fields,
            segments: Vec::new(),
            settings,
            origins: Vec::new(),
        };
        super::run(&Index::new(draft.publish(manifest, &|| {})?), || Ok(last))
    }
}

fn changed() -> Error {
    Error::query("the index was changed while the query ran; run it again")
}
