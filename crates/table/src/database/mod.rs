//! Several tables under their names, and the statements that run on them.

mod cache;
mod catalog;
mod folder;
mod one_index;
mod pinned;
mod statements;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_ingest::has_data_ending;
use bitsift_io::remote::{Url, is_url};
use bitsift_io::{PathContext, Readers};
use bitsift_query::{Answer, Cancel, SharedMemory};
use bitsift_value::{Error, Field, Result, excerpt, fold_case};

use self::cache::Cache;
pub(crate) use self::catalog::Tables;
use crate::session::Session;
use crate::{Builder, Built, Index, readers_of};

/// Reads a table's data files with the builder that it is given.
pub type ReadFiles<'a> = &'a dyn Fn(Builder) -> Result<Built>;
type Reader = dyn Fn(ReadFiles) -> Result<Built> + Send + Sync;

/// Tables that one statement can join: those of a folder, those that are given names, and any path
/// in quotes. A statement sees one version of each.
///
/// A data file is indexed when a statement first names it, and again once it has changed.
///
/// ```
/// use bitsift_table::{Database, Value};
///
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("pets.csv"), "name,kind\nTom,1\nRex,2\n")?;
/// std::fs::write(folder.path().join("kinds.csv"), "kind,sound\n1,meow\n2,woof\n")?;
/// let database = Database::open(folder.path())?;
/// for batch in database.query("SELECT sound FROM pets JOIN kinds USING (kind) WHERE name = 'Rex'")? {
///     assert_eq!(batch?.value(0, 0), Value::Text("woof"));
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Database {
    /// The table `t`, unless there is a folder.
    main: Option<Source>,
    folder: Option<PathBuf>,
    named: Vec<(String, Source)>,
    reader: Option<Arc<Reader>>,
    refuses_urls: bool,
    pub(crate) session: Session,
    cache: Arc<Cache>,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would cost each statement an allocation")]
enum Source {
    /// An index, a data file, a folder of those or a pattern, as it is at each statement.
    Path(PathBuf),
    /// This version, until [`Database::refresh`].
    Open(Index),
}

impl Database {
    /// The tables of `source`. An index or a data file is the table `t`. In a folder, each index
    /// and data file is a table under its stem, and `t` is all the data files as one.
    pub fn open(source: impl AsRef<Path>) -> Result<Database> {
        let path = source.as_ref();
        if path != "-" && !is_url(path) {
            path.metadata().at("open", path)?;
        }
        Ok(match Database::is_folder(path) {
            true => Database { folder: Some(path.into()), ..Database::default() },
            false => Database { main: Some(Source::Path(path.into())), ..Database::default() },
        })
    }

    /// Whether `source` is a folder of tables. In a bucket, that is anything but a pattern or the
    /// name of a data file.
    pub fn is_folder(source: &Path) -> bool {
        match Url::parse(source) {
            Some(url) if !url.is_in_bucket() || url.first_wildcard().is_some() => false,
            Some(url) => url.folder() == url.key() || !has_data_ending(url.key().as_ref()),
            None => source != "-" && source.is_dir() && !Index::is_at(source),
        }
    }

    /// Adds an index, a data file, a folder of data files or a pattern such as `logs/*.csv`, as the
    /// table `name`. It hides any table of the source that has this name.
    pub fn with_table(self, name: &str, path: impl AsRef<Path>) -> Result<Database> {
        cache::matching(path.as_ref())?;
        self.with_source(name, Source::Path(path.as_ref().into()))
    }

    /// Adds `index` as the table `name`. It stays at its version until [`refresh`](Self::refresh).
    pub fn with_index(self, name: &str, index: Index) -> Result<Database> {
        self.with_source(name, Source::Open(index))
    }

    /// Takes away the table that was added as `name`, if any was.
    #[must_use]
    pub fn without_table(mut self, name: &str) -> Database {
        self.named.retain(|(other, _)| fold_case(other) != fold_case(name));
        self
    }

    fn with_source(mut self, name: &str, source: Source) -> Result<Database> {
        if self.named.iter().any(|(other, _)| fold_case(other) == fold_case(name)) {
            return Err(Error::Option(format!("two tables are called {}", excerpt(name))));
        }
        self.named.push((name.into(), source));
        Ok(self)
    }

    /// Lets `reader` choose the builder for each table of data files. A path in quotes gets its
    /// options for reading and indexing only if the database has no tables of its own.
    ///
    /// ```
    /// use bitsift_table::{Builder, Database};
    ///
    /// let mut builder = Builder::default();
    /// builder.read.nulls.push("-".into());
    /// let database = Database::default().with_reader(move |read| read(builder.clone()));
    /// ```
    #[must_use]
    pub fn with_reader(
        self,
        reader: impl Fn(ReadFiles) -> Result<Built> + Send + Sync + 'static,
    ) -> Database {
        Database { reader: Some(Arc::new(reader)), cache: Arc::default(), ..self }
    }

    /// Limits each query to `bytes` of memory, in place of half of what the machine allows.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Database {
        self.session.memory = Some(bytes);
        self
    }

    /// Makes the statements of this database and of its later clones share `bytes` of memory, or else
    /// half of what the machine allows.
    ///
    /// A query gets up to a third, and spills beyond that. Two such run at once, and others wait
    /// for them, until they are [cancelled](Self::with_cancel). One that needs less than a 24th
    /// waits neither for those nor for an open [`Answer`]. A write, or the indexing of a table's data
    /// files, gets a twelfth and threads of its own. A forked child cannot use such a database.
    ///
    /// glibc keeps freed memory for each thread, so many threads that have run heavy queries can take
    /// the process past the budget. `MALLOC_ARENA_MAX=2` in its environment prevents that.
    #[must_use]
    pub fn with_shared_memory(mut self, bytes: Option<u64>) -> Database {
        let bytes = bytes.unwrap_or_else(bitsift_io::default_memory);
        self.session.shared = Some(SharedMemory::new(bytes));
        self
    }

    /// Lets queries spill to `folder`, in place of the system's folder for temporary files.
    #[must_use]
    pub fn with_temporary(mut self, folder: PathBuf) -> Database {
        self.session.temporary = Some(folder);
        self
    }

    /// What [`with_memory`](Self::with_memory) has set.
    pub fn memory(&self) -> Option<u64> {
        self.session.memory
    }

    /// The folder that queries spill to.
    pub fn temporary(&self) -> PathBuf {
        self.session.temporary.clone().unwrap_or_else(std::env::temp_dir)
    }

    /// Lets `cancel` stop its statements.
    #[must_use]
    pub fn with_cancel(mut self, cancel: Cancel) -> Database {
        self.session.cancel = cancel;
        self
    }

    /// Says whether `COPY` may replace an existing file or index. At first it may not.
    #[must_use]
    pub fn with_replace(mut self, replace: bool) -> Database {
        self.session.replace = replace;
        self
    }

    /// Says whether a statement may name paths. At first it may. If not, it reaches only the tables
    /// that `SHOW TABLES` lists: any file, pattern, URL or `COPY` gives [`Error::Forbidden`], whether
    /// or not it exists. It may still change those tables, unless it is run by [`query`](Self::query).
    ///
    /// ```
    /// use bitsift_table::{Database, Error};
    ///
    /// let database = Database::default().with_paths(false);
    /// let refused = database.query("SELECT 1 IN (FROM 'ids.txt')");
    /// assert!(matches!(refused, Err(Error::Forbidden(_))));
    /// ```
    #[must_use]
    pub fn with_paths(mut self, paths: bool) -> Database {
        self.session.is_confined = !paths;
        self
    }

    /// Says whether a statement that may name [paths](Self::with_paths) may also name a URL, and so
    /// use this process's network and credentials. At first it may.
    #[must_use]
    pub fn with_urls(self, urls: bool) -> Database {
        Database { refuses_urls: !urls, ..self }
    }

    /// Moves each [`Index`] that it was given on to its latest version.
    pub fn refresh(&mut self) -> Result<()> {
        let (cache, cancel) = (self.cache.clone(), self.session.cancel.clone());
        self.open_indexes().try_for_each(|index| cache.refresh(index, &cancel))
    }

    fn open_indexes(&mut self) -> impl Iterator<Item = &mut Index> {
        let sources = self.main.iter_mut().chain(self.named.iter_mut().map(|(_, it)| it));
        sources.filter_map(|source| match source {
            Source::Open(index) => Some(index),
            Source::Path(_) => None,
        })
    }

    /// The `Index` that it was made from, with what statements have changed and set since.
    pub(crate) fn into_index(self) -> Option<Index> {
        let Source::Open(index) = self.main? else { return None };
        Some(Index { session: self.session, ..index })
    }

    /// What `SHOW TABLES` lists.
    pub fn table_names(&self) -> Result<Vec<String>> {
        Tables::new(self).names()
    }

    /// The columns of the table `name`, if those are known without reading data files.
    pub fn known_fields(&self, name: &str) -> Option<Vec<Field>> {
        Tables::new(self).known_fields(name)
    }

    /// The columns of the table or path `name`, if it is an index, has been read, or is one data file
    /// of up to 32 MiB, which is then read. Those of a file that has changed since may be out of date.
    pub fn fields_at_hand(&self, name: &str) -> Option<Vec<Field>> {
        Tables::new(self).fields_at_hand(name)
    }

    /// Those who may read all that `answer` is computed from.
    pub fn readers_of(&self, answer: &Answer) -> Readers {
        let mut readers = readers_of(answer.files());
        self.folder.iter().for_each(|folder| readers.add(folder));
        readers
    }
}

/// A database in which the index is `t`.
impl From<Index> for Database {
    fn from(index: Index) -> Database {
        let (session, main) = (index.session.clone(), Some(Source::Open(index)));
        Database { main, session, ..Database::default() }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Database").field("folder", &self.folder).finish_non_exhaustive()
    }
}
