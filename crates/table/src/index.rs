use std::fs::File;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use bitsift_io::PathContext;
use rayon::prelude::*;

use crate::store::{Manifest, Segment};
use crate::{Answer, DataType, Field, Info, Result, Value, exec, sql};

/// An indexed table, open for queries. It is cheap to clone and safe to share between threads.
///
/// See the [crate's documentation](crate) for an example.
#[derive(Clone)]
pub struct Index {
    /// The names that it answers to beside `t`; the first is the source's stem.
    pub(crate) names: Arc<[String]>,
    pub(crate) fields: Arc<[Field]>,
    pub(crate) segments: Arc<[Arc<Segment>]>,
    pub(crate) manifest_bytes: u64,
    pub(crate) memory: Option<u64>,
}

impl Index {
    /// Opens the index in the directory `path`. Only its manifest is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        let path = path.as_ref();
        let (manifest, manifest_bytes) = Manifest::read(path)?;
        let (mut segments, mut rows) = (Vec::new(), 0);
        for &entry in &manifest.segments {
            let path = path.join(entry.file_name());
            let file = File::open(&path).at("open", &path)?;
            segments.push(Arc::new(Segment::open(&file, path, entry, rows)?));
            rows += u64::from(entry.rows);
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let names = [manifest.table.clone(), stem].into();
        Ok(Index { names, manifest_bytes, ..Index::new(manifest, segments) })
    }

    /// Whether `path` is an index, sound or not, and no other folder or file.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        crate::store::is_index(path.as_ref())
    }

    pub(crate) fn new(manifest: Manifest, segments: Vec<Arc<Segment>>) -> Index {
        Index {
            names: [manifest.table].into(),
            fields: manifest.fields.into(),
            segments: segments.into(),
            manifest_bytes: 0,
            memory: None,
        }
    }

    /// Limits each query to `bytes` of memory, in place of half of what the machine allows.
    #[must_use]
    pub fn with_memory(self, bytes: u64) -> Index {
        Index { memory: Some(bytes), ..self }
    }

    /// The table's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// A column by its position, or `rowid`.
    pub(crate) fn field(&self, column: usize) -> &Field {
        static ROWID: LazyLock<Field> =
            LazyLock::new(|| Field { name: "rowid".into(), data_type: DataType::BigInt });
        self.fields.get(column).unwrap_or_else(|| &ROWID)
    }

    /// The table's number of rows.
    pub fn rows(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.first_row + u64::from(last.rows()))
    }

    /// Runs one `SELECT` or `EXPLAIN` statement, on rayon's current thread pool.
    pub fn query(&self, statement: &str) -> Result<Answer> {
        exec::run(self, || sql::bind_statement(self, statement))
    }

    /// The number of rows for which an SQL `condition` is true.
    pub fn count(&self, condition: &str) -> Result<u64> {
        self.count_with_notices(condition).map(|(count, _)| count)
    }

    /// The same, with what [`Answer::notices`] would have.
    pub fn count_with_notices(&self, condition: &str) -> Result<(u64, Vec<String>)> {
        let mut answer = exec::run(self, || sql::bind_count(self, condition))?;
        match answer.next().transpose()?.as_ref().map(|batch| batch.value(0, 0)) {
            Some(Value::Integer(count)) => Ok((count as u64, answer.notices().to_vec())),
            _ => unreachable!("count(*) has one row with one integer"),
        }
    }

    /// What the index holds, and where its bytes go.
    pub fn info(&self) -> Result<Info> {
        Info::of(self)
    }

    /// Checks every byte against its checksum; the error names the damaged file.
    pub fn verify(&self) -> Result<()> {
        self.segments.par_iter().try_for_each(|segment| segment.verify())
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut shown = formatter.debug_struct("Index");
        shown.field("table", &self.names[0]).field("rows", &self.rows()).finish_non_exhaustive()
    }
}
