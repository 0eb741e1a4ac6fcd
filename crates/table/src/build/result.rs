//! Indexes the result of a query.

use std::path::Path;

use bitsift_ingest::{Sink, table_name};
use bitsift_io::Readers;
use bitsift_query::{Answer, quote_name};
use bitsift_store::Draft;
use bitsift_value::{DataType, Error, Field, Result, nesting, unique_names};

use super::{BuildSettings, Writer, readers_of};
use crate::index::Manifest;
use crate::{Builder, Index};

impl Builder<'_> {
    /// Builds the index of `answer`'s rows at `path`, as [`build`](Self::build) does that of files.
    /// Only those among `readers` who may read the answer's files will be able to read it.
    pub fn build_from(
        &self,
        answer: Answer,
        readers: &Readers,
        path: impl AsRef<Path>,
    ) -> Result<Index> {
        let (path, fields) = (path.as_ref(), storable(answer.fields())?);
        let mut limits = readers_of(answer.files());
        limits.narrow(readers);
        let mut draft = Draft::create(path, self.replace, &limits, &|| self.tell_of_waiting())?;
        let (layouts, sort_by) = (self.layouts.clone(), self.sort_by.clone());
        let (settings, context) =
            (BuildSettings { layouts, sort_by, ..Default::default() }, self.context());
        let mut writer = Writer::new(&mut draft.files, &context, &settings, self.segment_rows);
        writer.start(&fields)?;
        answer.into_iter().try_for_each(|batch| writer.push_fetched(batch?))?;
        writer.finish()?;
        let (table, segments, origins) = (table_name(path), Vec::new(), Vec::new());
        let manifest = Manifest { table, fields, segments, settings, origins };
        draft.publish(manifest, &|| self.tell_of_waiting()).map(Index::new)
    }
}

/// `fields` under distinct names.
fn storable(fields: &[Field]) -> Result<Vec<Field>> {
    let names: Vec<String> = fields.iter().map(|it| nesting::top_level(&it.name)).collect();
    let field = |(name, &Field { data_type, .. }): (String, &Field)| {
        if data_type.element().unwrap_or(data_type) != DataType::Interval {
            return Ok(Field { name, data_type });
        }
        let error = Error::unsupported(format!("indexing {}, an interval,", quote_name(&name)));
        Err(error.with_help("store its seconds, as epoch(value)"))
    };
    unique_names(&names).into_iter().zip(fields).map(field).collect()
}
