use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bitsift_io::{Input, PathContext};

use super::writer::Writer;
use super::{ReadOptions, csv, parquet};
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

/// Indexes CSV, TSV or Parquet files as one table, on rayon's current thread pool.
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
        let temporary = self.temporary_directory();
        let open = |file: &_| Input::open(AsRef::as_ref(file), &temporary);
        let inputs = files.iter().map(open).collect::<bitsift_io::Result<Vec<Input>>>()?;
        let is_parquet = inputs.iter().map(is_parquet).collect::<Result<Vec<bool>>>()?;
        if let Some(odd) = is_parquet.iter().position(|&it| it != is_parquet[0]) {
            let problem = "Parquet and text files cannot be mixed in one index";
            return Err(Error::input(inputs[odd].name(), problem));
        }
        let mut writer = Writer::new(draft, self);
        let mut notices = Vec::new();
        let fields = if is_parquet[0] {
            parquet::read(&inputs, &self.read, &mut writer)?
        } else {
            csv::read(&inputs, &self.read, &mut writer, &mut notices)?
        };
        let index = writer.finish(table_name(first.as_ref()), fields)?;
        Ok(Built { index: Index { memory: self.memory, ..index }, notices })
    }
}

/// The name of the table in a file: its stem, so `flights` for `data/flights.csv.gz`.
pub fn table_name(file: &Path) -> String {
    let is_compressed = file.extension().is_some_and(|ending| ending == "gz" || ending == "zst");
    let file = if is_compressed { Path::new(file.file_stem().unwrap_or_default()) } else { file };
    match file.file_stem() {
        Some(stem) if stem != "-" => stem.to_string_lossy().into_owned(),
        _ => "stdin".into(),
    }
}

/// Tells Parquet from text by the first bytes, and names the formats that are neither.
fn is_parquet(input: &Input) -> Result<bool> {
    let mut head = Vec::new();
    input
        .decompressed(&Default::default())?
        .take(64)
        .read_to_end(&mut head)
        .at("read", input.name())?;
    let ending = input.name().extension().unwrap_or_default().to_ascii_lowercase();
    let problem = match head.trim_ascii_start() {
        // A header may begin with the same four letters, but no control character follows there.
        [b'P', b'A', b'R', b'1', ..=8 | 11..=12 | 14..=31, ..] => return Ok(true),
        _ if ending == "parquet" => return Ok(true),
        [b'P', b'K', 3, 4, ..] if ending == "zip" => "this is a zip archive; unzip it first",
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "this is a spreadsheet workbook; export the sheet as CSV (UTF-8) and index that"
        }
        [b'{', b'"', ..] | [b'[', b'{' | b'\n', ..] => {
            "this is JSON; the formats read are CSV, TSV and Parquet"
        }
        _ => return Ok(false),
    };
    Err(Error::input(input.name(), problem))
}
