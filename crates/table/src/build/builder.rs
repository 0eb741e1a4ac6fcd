use std::path::{Path, PathBuf};

use bitsift_ingest::{
    Context, Loaded, Observer, Origin, ReadOptions, Repeats, Source, load, open_sources, open_urls,
    table_name,
};
use bitsift_io::remote::{Url, is_url, require_local};
use bitsift_store::{Draft, Layout};
use bitsift_value::{Error, Result};

use super::files::{Run, runs};
use super::{BuildSettings, Writer, data_files, readers_of};
use crate::Index;
use crate::index::Manifest;

/// Indexes CSV, TSV, JSON Lines or Parquet files, or folders of them, as one table, on rayon's current thread pool.
/// Once `bitsift_remote::install` has been called, a file or a folder may be a URL. It takes Arrow's
/// record batches too: see [`build_from_arrow`](Self::build_from_arrow).
///
/// ```
/// use bitsift_table::{Builder, Layout};
///
/// let folder = tempfile::tempdir()?;
/// let csv = folder.path().join("scores.csv");
/// std::fs::write(&csv, "name;score\nAda;9,5\nAlan;-\n")?;
///
/// let mut builder = Builder::default();
/// builder.read.nulls.push("-".into());
/// builder.layouts.push(("score".into(), Layout::Range));
/// let index = builder.build_transient(&[csv])?.index;
/// assert_eq!(index.count("score > 9.25")?, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Builder<'a> {
    /// How to read the files.
    pub read: ReadOptions,
    /// Columns, by name, that must have a given layout.
    pub layouts: Vec<(String, Layout)>,
    /// Columns, by name, that the rows of each segment are sorted by.
    pub sort_by: Vec<String>,
    /// The memory budget in bytes; by default half of what the machine allows.
    pub memory: Option<u64>,
    /// Where pipes and transient indexes are put; by default the system's temporary directory.
    pub temporary: Option<PathBuf>,
    /// Whether an existing index may be replaced.
    pub replace: bool,
    /// The most rows in a segment, if fewer than the format's 4,194,304.
    pub segment_rows: Option<usize>,
    /// Called now and then; breaking abandons the build with [`Error::Interrupted`].
    pub observer: Option<&'a Observer<'a>>,
    /// Called before waiting for another writer of the same index.
    pub on_wait: Option<&'a (dyn Fn() + Sync)>,
}

/// A finished build.
#[derive(Debug)]
pub struct Built {
    /// The index.
    pub index: Index,
    /// What the user should know about how the files were read.
    pub notices: Vec<String>,
}

impl Builder<'_> {
    /// Builds the index of `files`, where `-` is standard input, in the directory `path`.
    /// After an error or a crash, what was at `path` is unchanged. The index is no more readable
    /// than the files, or than what it replaces.
    pub fn build(&self, files: &[impl AsRef<Path>], path: impl AsRef<Path>) -> Result<Built> {
        self.fill(files, self.draft(files, path.as_ref())?)
    }

    /// Starts the index of `sources` at `path`.
    pub(super) fn draft(&self, sources: &[impl AsRef<Path>], path: &Path) -> Result<Draft> {
        require_local(path)?;
        Draft::create(path, self.replace, &readers_of(sources), &|| self.tell_of_waiting())
    }

    /// Builds an index in temporary files that have no names and go when it is dropped.
    pub fn build_transient(&self, files: &[impl AsRef<Path>]) -> Result<Built> {
        self.fill(files, Draft::transient(self.temporary_directory()))
    }

    pub(crate) fn temporary_directory(&self) -> PathBuf {
        self.temporary.clone().unwrap_or_else(std::env::temp_dir)
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context::new(self.memory.unwrap_or_else(bitsift_io::default_memory), self.observer)
    }

    pub(crate) fn tell_of_waiting(&self) {
        self.on_wait.inspect(|tell| tell());
    }

    pub(crate) fn open_sources(
        &self,
        files: &[impl AsRef<Path>],
        notices: &mut Vec<String>,
    ) -> Result<Vec<Source>> {
        self.open_untaken(files, &[], notices)
    }

    /// The sources of an append to the index at `path`. To resume, the objects that it has are
    /// left in their buckets, so there may be none.
    pub(crate) fn open_more_sources(
        &self,
        files: &[impl AsRef<Path>],
        path: &Path,
        repeats: Repeats,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Source>> {
        require_local(path)?;
        if !files.iter().any(|file| is_url(file.as_ref())) {
            return self.open_sources(files, notices);
        }
        // A wrong path is found before anything is downloaded.
        let origins = &Index::open(path)?.manifest.origins;
        self.open_untaken(files, if repeats == Repeats::Resume { origins } else { &[] }, notices)
    }

    fn open_untaken(
        &self,
        files: &[impl AsRef<Path>],
        taken: &[Origin],
        notices: &mut Vec<String>,
    ) -> Result<Vec<Source>> {
        if files.is_empty() {
            return Err(Error::Option("there is no file to read".into()));
        }
        let (mut sources, temporary) = (Vec::new(), self.temporary_directory());
        for run in runs(files) {
            sources.extend(match run {
                Run::Local(paths) => open_sources(&data_files(paths, notices)?, &temporary)?,
                Run::Urls(urls) => open_urls(&urls, taken, &temporary, &self.context(), notices)?,
            });
        }
        Ok(sources)
    }

    /// `settings` with what this builder sets.
    pub(crate) fn amend(&self, settings: BuildSettings) -> BuildSettings {
        let mut layouts = settings.layouts;
        layouts.retain(|it| !self.layouts.contains(it));
        layouts.extend_from_slice(&self.layouts);
        let sort_by = if self.sort_by.is_empty() { settings.sort_by } else { self.sort_by.clone() };
        BuildSettings { read: settings.read.amended(&self.read), layouts, sort_by, ..settings }
    }

    fn fill(&self, files: &[impl AsRef<Path>], draft: Draft) -> Result<Built> {
        let mut notices = Vec::new();
        let sources = self.open_sources(files, &mut notices)?;
        let mut built = self.fill_from(&sources, table_name(files[0].as_ref()), draft, notices)?;
        if built.index.path.is_none() {
            let absolute = |file: &Path| match Url::parse(file) {
                Some(url) => Some(url.marked().into()),
                None => std::path::absolute(file).ok().filter(|_| file != "-"),
            };
            let files = files.iter().map(AsRef::as_ref);
            built.index.files =
                files.map(|file| absolute(file).unwrap_or_else(|| file.into())).collect();
        }
        Ok(built)
    }

    /// Publishes `draft` with the rows of `sources`, as the table called `table`.
    pub(super) fn fill_from(
        &self,
        sources: &[Source],
        table: String,
        mut draft: Draft,
        mut notices: Vec<String>,
    ) -> Result<Built> {
        let (settings, context) = (self.amend(BuildSettings::default()), self.context());
        let mut writer = Writer::new(&mut draft.files, &context, &settings, self.segment_rows);
        let Loaded { fields, conventions, origins } =
            load(sources, settings.read.clone(), &context, &mut writer, &mut notices)?;
        writer.finish()?;
        let settings = BuildSettings { conventions, ..settings };
        let manifest = Manifest { table, fields, segments: Vec::new(), settings, origins };
        let index = draft.publish(manifest, &|| self.tell_of_waiting()).map(Index::new)?;
        Ok(Built { index: index.with_budget(self.memory), notices })
    }
}
