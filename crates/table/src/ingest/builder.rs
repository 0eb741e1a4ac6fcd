use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::writer::Writer;
use super::{ReadOptions, reading, sources};
use crate::store::Draft;
use crate::{Error, Index, Layout, Result};

/// How far a reading of the input has come, as `done` out of `total`. It starts again from 0 if
/// the input has to be read a second time.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The work done.
    pub done: u64,
    /// All the work.
    pub total: u64,
}

pub(super) type Observer<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

/// Indexes CSV, TSV, JSON Lines or Parquet files, or folders of them, as one table, on rayon's current thread pool.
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
    /// After an error or a crash, what was at `path` is unchanged.
    pub fn build(&self, files: &[impl AsRef<Path>], path: impl AsRef<Path>) -> Result<Built> {
        self.fill(files, Draft::create(path.as_ref(), self.replace)?)
    }

    /// Builds an index in temporary files that have no names and go when it is dropped.
    pub fn build_transient(&self, files: &[impl AsRef<Path>]) -> Result<Built> {
        self.fill(files, Draft::transient(self.temporary_directory()))
    }

    fn temporary_directory(&self) -> PathBuf {
        self.temporary.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn fill(&self, files: &[impl AsRef<Path>], draft: Draft) -> Result<Built> {
        let first =
            files.first().ok_or_else(|| Error::Option("there is no file to index".into()))?;
        let mut notices = Vec::new();
        let sources = sources::open_all(files, &self.temporary_directory(), &mut notices)?;
        let mut writer = Writer::new(draft, self);
        let fields = reading::read(&sources, &self.read, &mut writer, &mut notices)?;
        let index = writer.finish(sources::table_name(first.as_ref()), fields)?;
        Ok(Built { index: Index { memory: self.memory, ..index }, notices })
    }
}
