//! Runs a query on many machines: each answers for some segments, and one merges those answers.

use std::ops::Range;

use crate::data::{Cell, Column};
use crate::ingest::{Recipe, Writer};
use crate::plan::{Query, split};
use crate::store::{Draft, Manifest};
use crate::{Answer, Batch, Builder, Error, Index, Result, sql};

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

    /// Whether [`query_part`](Self::query_part) takes `statement`: any `SELECT` without a quantile or a variance.
    pub fn can_split(&self, statement: &str) -> Result<bool> {
        Ok(split(&sql::bind_statement(self, statement)?)?.is_some())
    }

    fn split(&self, statement: &str) -> Result<(Query, Query)> {
        split(&sql::bind_statement(self, statement)?)?
            .ok_or_else(|| Error::Unsupported("this statement, in parts,".into()))
    }

    /// What some `segments` add to the answer, for [`merge_parts`](Self::merge_parts) of the same release.
    pub fn query_part(&self, statement: &str, segments: Range<usize>) -> Result<Vec<u8>> {
        let part = Index {
            segments: self.segments.get(segments).ok_or_else(changed)?.into(),
            ..self.clone()
        };
        let cells = |column: &Column| {
            column
                .cells()
                .map(|it| (it != Cell::Null).then(|| (it.key(), it.bytes().to_vec())))
                .collect()
        };
        let batches = super::run(&part, || Ok(self.split(statement)?.0))?
            .map(|batch| Ok(batch?.columns.iter().map(cells).collect()));
        let partial: Partial = (self.version(), batches.collect::<Result<_>>()?);
        Ok(postcard::to_stdvec(&partial).expect("vectors have lengths"))
    }

    /// The answer to `statement`, from `parts` that cover all segments in their order.
    pub fn merge_parts(&self, statement: &str, parts: &[impl AsRef<[u8]>]) -> Result<Answer> {
        let ((Query { fields, .. }, last), builder) =
            (self.split(statement)?, Builder { memory: self.memory, ..Builder::default() });
        let (mut draft, recipe) = (Draft::transient(std::env::temp_dir()), Recipe::default());
        let mut writer = Writer::new(&mut draft.files, &builder, &recipe);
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
            recipe,
            origins: Vec::new(),
        };
        super::run(&draft.publish(manifest, &|| {})?, || Ok(last))
    }
}

fn changed() -> Error {
    Error::Query("the index was changed while the query ran; run it again".into())
}
