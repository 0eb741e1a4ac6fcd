use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_io::{Mapped, PathContext};
use once_cell::race::OnceBox;
use rayon::prelude::*;

use crate::store::{MANIFEST_FILE, Manifest, Segment};
use crate::{
    Answer, Builder, DataType, Error, Field, Info, Result, Value, change, exec, ingest, sql,
};

/// One version of an indexed table, open for queries. It is cheap to clone and safe to share between
/// threads, and stays whole whatever writers do meanwhile.
///
/// See the [crate's documentation](crate) for an example.
#[derive(Clone)]
pub struct Index {
    /// The names that it answers to beside `t`; the first is the source's stem.
    pub(crate) names: Arc<[String]>,
    pub(crate) fields: Arc<[Field]>,
    pub(crate) segments: Arc<[Arc<Segment>]>,
    pub(crate) manifest: Arc<Manifest>,
    /// Its directory, unless it is transient.
    pub(crate) path: Option<Arc<Path>>,
    /// What the manifest's file was when it was read.
    pub(crate) stamp: Option<(u64, u64)>,
    pub(crate) memory: Option<u64>,
}

fn manifest_stamp(index: &Path) -> Option<(u64, u64)> {
    ingest::stamp(&index.join(MANIFEST_FILE).metadata().ok()?)
}

impl Index {
    /// Opens the latest version of the index in the directory `path`. Only its manifest is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        let path = path.as_ref();
        loop {
            let (stamp, bytes) = (manifest_stamp(path), Manifest::read_bytes(path)?);
            match Index::of_manifest(path, Manifest::parse(&bytes, path)?) {
                // A writer has published another version, and removed a file of this one.
                Err(_) if (manifest_stamp(path), Manifest::read_bytes(path)?) != (stamp, bytes) => {
                }
                opened => return opened.map(|index| Index { stamp, ..index }),
            }
        }
    }

    /// Whether `path` is an index, sound or not, and no other folder or file.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        crate::store::is_index(path.as_ref())
    }

    pub(crate) fn of_manifest(path: &Path, manifest: Manifest) -> Result<Index> {
        let map = |file: PathBuf| Mapped::new(&File::open(&file).at("open", &file)?, &file);
        let files = manifest.segments.iter().map(|entry| map(path.join(entry.file_name())));
        let files = files.collect::<bitsift_io::Result<_>>()?;
        Index::assemble(Some(path), manifest, files)
    }

    pub(crate) fn of_nameless(manifest: Manifest, files: Vec<Mapped>) -> Result<Index> {
        Index::assemble(None, manifest, files)
    }

    fn assemble(path: Option<&Path>, manifest: Manifest, files: Vec<Mapped>) -> Result<Index> {
        let (fields, mut segments) =
            (Arc::<[Field]>::from(&manifest.fields[..]), Vec::<Arc<Segment>>::new());
        for (entry, file) in manifest.segments.iter().zip(files) {
            let (directory, before) =
                (path.unwrap_or("".as_ref()), segments.last().map(|it| &**it));
            segments.push(Arc::new(Segment::open(
                file,
                directory,
                entry.clone(),
                fields.clone(),
                before,
            )?));
        }
        let stem = path.and_then(Path::file_stem).map(|stem| stem.to_string_lossy().into_owned());
        Ok(Index {
            names: [manifest.table.clone()].into_iter().chain(stem).collect(),
            fields,
            segments: segments.into(),
            manifest: Arc::new(manifest),
            path: path.map(|path| std::path::absolute(path).unwrap_or(path.into()).into()),
            stamp: None,
            memory: None,
        })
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
        static ROWID: OnceBox<Field> = OnceBox::new();
        let rowid = || Box::new(Field { name: "rowid".into(), data_type: DataType::BigInt });
        self.fields.get(column).unwrap_or_else(|| ROWID.get_or_init(rowid))
    }

    /// The table's number of rows.
    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.entry.live_rows())).sum()
    }

    /// Runs one `SELECT` or `EXPLAIN` statement on this version, on rayon's current thread pool.
    pub fn query(&self, statement: &str) -> Result<Answer> {
        exec::run(self, || sql::bind_statement(self, statement))
    }

    /// Moves on to the latest version, and runs one statement of any kind on it. `DELETE` and
    /// `UPDATE` answer with their number of rows; if another writer has the index, they call
    /// `on_wait` and wait.
    ///
    /// ```
    /// let folder = tempfile::tempdir()?;
    /// let (csv, path) = (folder.path().join("pets.csv"), folder.path().join("pets.sift"));
    /// std::fs::write(&csv, "kind,age\ncat,3\ndog,7\n")?;
    /// let mut index = bitsift_table::Builder::default().build(&[csv], path)?.index;
    /// index.execute("UPDATE t SET age = age + 1 WHERE kind = 'cat'", &|| {})?;
    /// assert_eq!(index.count("age = 4 AND rowid = 1")?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn execute(&mut self, statement: &str, on_wait: &(dyn Fn() + Sync)) -> Result<Answer> {
        let memory = self.memory;
        match (self.path.clone(), sql::is_edit(statement)) {
            (Some(path), true) => {
                let builder = Builder { memory, on_wait: Some(on_wait), ..Builder::default() };
                let (index, answer) = change::edit(&builder, &path, statement)?;
                *self = Index { memory, ..index };
                return Ok(answer);
            }
            (None, true) => {
                let problem = "DELETE and UPDATE change an index, and never a data file; `bitsift index` makes one";
                return Err(Error::Query(problem.into()));
            }
            (_, false) => self.refresh()?,
        }
        self.query(statement)
    }

    /// Moves on to the latest version.
    pub fn refresh(&mut self) -> Result<()> {
        let is_newer =
            |path: &&Path| manifest_stamp(path).is_some_and(|now| Some(now) != self.stamp);
        if let Some(path) = self.path.as_deref().filter(is_newer) {
            *self = Index { memory: self.memory, ..Index::open(path)? };
        }
        Ok(())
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

    /// The files that it was made from, and whose size or time has changed since.
    pub fn changed_sources(&self) -> Vec<PathBuf> {
        ingest::changed_files(&self.manifest.origins)
    }

    /// What the index holds, and where its bytes go.
    pub fn info(&self) -> Result<Info> {
        Info::of(self)
    }

    /// Checks every byte against its checksum; the error names the damaged file.
    pub fn verify(&self) -> Result<()> {
        self.segments.par_iter().try_for_each(|segment| segment.verify())
    }

    /// Whether a `column` of text has no value that another type would not read as NULL.
    pub(crate) fn is_untyped(&self, column: usize) -> Result<bool> {
        self.segments
            .iter()
            .try_fold(true, |all, it| Ok(all && it.column(column)?.has_only_markers()?))
    }

    /// Whether every stored value of `column` can be read, unchanged, as `wider`.
    pub(crate) fn can_widen(&self, column: usize, wider: DataType) -> Result<bool> {
        let own = self.fields[column].data_type;
        self.segments.iter().try_fold(true, |all, it| {
            Ok(all && (own == wider || it.column_as(column, wider)?.is_some()))
        })
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut shown = formatter.debug_struct("Index");
        shown.field("table", &self.names[0]).field("rows", &self.rows()).finish_non_exhaustive()
    }
}
