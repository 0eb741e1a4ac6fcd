use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_ingest::Origin;
use bitsift_query::Cancel;
use bitsift_store::{MANIFEST_FILE, Stamp, Table};
use bitsift_value::{Field, Result, nesting};
use rayon::prelude::*;

use crate::Info;
use crate::build::BuildSettings;
use crate::session::Session;

pub(crate) type Manifest = bitsift_store::Manifest<BuildSettings, Origin>;
pub(crate) type Revision = bitsift_store::Revision<BuildSettings, Origin>;
type Snapshot = bitsift_store::Snapshot<BuildSettings, Origin>;

/// One version of an indexed table, open for queries. It is cheap to clone and safe to share between
/// threads, and stays whole whatever writers do meanwhile.
///
/// See the [crate's documentation](crate) for an example.
#[derive(Clone)]
pub struct Index {
    /// The names that it answers to beside `t`; the first is the source's stem.
    pub(crate) names: Arc<[String]>,
    pub(crate) table: Table,
    /// Its columns without the fields of their objects.
    pub(crate) top_level: Arc<[Field]>,
    pub(crate) manifest: Arc<Manifest>,
    /// Its directory, unless it is transient.
    pub(crate) path: Option<Arc<Path>>,
    /// What the manifest's file was when it was read.
    pub(crate) stamp: Option<Stamp>,
    /// Its directory without links, or else the data files and folders that it was read from.
    pub(crate) files: Arc<[PathBuf]>,
    pub(crate) session: Session,
}

impl Index {
    /// Opens the latest version of the index in the directory `path`. Only its manifest is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        Snapshot::open(path.as_ref()).map(Index::new)
    }

    pub(crate) fn new(Snapshot { table, manifest, path, stamp }: Snapshot) -> Index {
        let stem = path.as_deref().and_then(Path::file_stem);
        let stem = stem.map(|stem| stem.to_string_lossy().into_owned());
        let is_field = |it: &Field| nesting::is_field(&it.name);
        Index {
            top_level: match table.fields.iter().any(is_field) {
                true => table.fields.iter().filter(|it| !is_field(it)).cloned().collect(),
                false => table.fields.clone(),
            },
            names: [manifest.table.clone()].into_iter().chain(stem).collect(),
            table,
            manifest: Arc::new(manifest),
            files: path
                .iter()
                .map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()))
                .collect(),
            path: path.map(|path| std::path::absolute(&path).unwrap_or(path).into()),
            stamp,
            session: Session::default(),
        }
    }

    /// Whether `path` is an index, sound or not, and no other folder or file.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        bitsift_store::is_index(path.as_ref())
    }

    /// Limits each query to `bytes` of memory, in place of half of what the machine allows.
    #[must_use]
    pub fn with_memory(self, bytes: u64) -> Index {
        self.with_budget(Some(bytes))
    }

    pub(crate) fn with_budget(mut self, memory: Option<u64>) -> Index {
        self.session.memory = memory;
        self
    }

    /// Lets queries spill to `folder`, in place of the system's folder for temporary files.
    #[must_use]
    pub fn with_temporary(mut self, folder: PathBuf) -> Index {
        self.session.temporary = Some(folder);
        self
    }

    /// Lets `cancel` stop its statements.
    #[must_use]
    pub fn with_cancel(mut self, cancel: Cancel) -> Index {
        self.session.cancel = cancel;
        self
    }

    /// Says whether a statement may reach anything but this table; see [`Database::with_paths`](crate::Database::with_paths).
    #[must_use]
    pub fn with_paths(mut self, paths: bool) -> Index {
        self.session.is_confined = !paths;
        self
    }

    /// Whether both are versions of one stored index.
    pub(crate) fn is_version_of(&self, other: &Index) -> bool {
        self.path.is_some() && other.path.is_some() && self.files == other.files
    }

    /// Whether no later version is stored, or `None` if none at all is.
    pub(crate) fn is_latest(&self) -> Option<bool> {
        let path = self.path.as_deref()?;
        match &self.stamp {
            Some(stamp) => stamp.is_latest(path),
            None => path.join(MANIFEST_FILE).exists().then_some(false),
        }
    }

    /// Becomes a `later` version, under the same path and with the same settings.
    pub(crate) fn move_to(&mut self, later: Index) {
        let names = later.names.iter().take(1).chain(self.names.iter().skip(1)).cloned().collect();
        *self = Index { names, path: self.path.take(), session: self.session.clone(), ..later };
    }

    /// The table's columns, as `SELECT *` gives them. [`info`](Self::info) also has the fields of their objects.
    pub fn fields(&self) -> &[Field] {
        &self.top_level
    }

    /// The table's number of rows.
    pub fn rows(&self) -> u64 {
        self.table.rows()
    }

    /// Its number of segments.
    pub fn segment_count(&self) -> usize {
        self.table.segments.len()
    }

    /// Moves on to the latest version.
    pub fn refresh(&mut self) -> Result<()> {
        if let Some(path) = self.path.as_deref().filter(|_| self.is_latest() == Some(false)) {
            self.move_to(Index::open(path)?);
        }
        Ok(())
    }

    /// The files that it was made from, and whose size or time has changed since.
    pub fn changed_sources(&self) -> Vec<PathBuf> {
        bitsift_ingest::changed_files(&self.manifest.origins)
    }

    /// What the index holds, and where its bytes go.
    pub fn info(&self) -> Result<Info> {
        Info::of(self)
    }

    /// Checks every byte against its checksum; the error names the damaged file.
    pub fn verify(&self) -> Result<()> {
        self.table.segments.par_iter().try_for_each(|segment| segment.verify())
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut shown = formatter.debug_struct("Index");
        shown.field("table", &self.names[0]).field("rows", &self.rows()).finish_non_exhaustive()
    }
}
