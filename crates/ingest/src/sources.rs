//! From the paths that a user gives to files of known formats.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_io::{Input, PathContext, has_compressed_ending, is_hidden};
use bitsift_value::{Error, Result};
use percent_encoding::percent_decode_str;

use super::arrow::Batches;
use super::lakehouse::PlainFolders;
use super::rotation;
use super::rules::Rules;
use super::signature::{Content, identify};
use crate::ReadOptions;

const TEXT_ENDINGS: [&str; 5] = ["csv", "tsv", "tab", "psv", "txt"];
pub(crate) const JSON_ENDINGS: [&str; 3] = ["jsonl", "ndjson", "json"];
pub(crate) const PARQUET_ENDINGS: [&str; 2] = ["parquet", "pq"];
pub(crate) const ARROW_ENDINGS: [&str; 4] = ["arrow", "arrows", "feather", "ipc"];
const WORKBOOK_ENDINGS: [&str; 2] = ["xlsx", "xlsm"];
/// Those of files that always name their columns.
const SCHEMA_ENDINGS: [&[&str]; 4] =
    [&JSON_ENDINGS, &PARQUET_ENDINGS, &ARROW_ENDINGS, &WORKBOOK_ENDINGS];
/// A link to a folder above it would otherwise never end.
const DEEPEST_FOLDER: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    Json,
    Parquet,
    Arrow,
}

/// An open data file of a known format, or Arrow's record batches.
#[derive(Clone)]
pub struct Source {
    pub(crate) input: Input,
    pub(crate) format: Format,
    /// Where its rows are, if its format is Arrow.
    pub(crate) batches: Option<Arc<Batches>>,
    /// What it is and the folder for its tables, until it is [unpacked](crate::unpack). Only then
    /// does `format` hold.
    pub(crate) packed: Option<(Content, PathBuf)>,
    /// Whether it is the text that was made of a workbook's sheet.
    pub(crate) is_sheet: bool,
    /// Its absolute path, and its size and time before it was read; none for a pipe.
    pub(crate) path: Option<String>,
    pub(crate) stamp: Option<(u64, u64)>,
    /// The columns that folders such as `year=2025` give all its rows.
    pub(crate) partition: Vec<(String, Option<String>)>,
    pub(crate) share: crate::share::Share,
}

impl Source {
    pub(crate) fn batches(&self) -> &Batches {
        self.batches.as_ref().expect("its format is Arrow")
    }

    /// For a sheet, `rules` with the options that say how its text was written, whatever other files need.
    pub(crate) fn own_rules(&self, rules: &Rules) -> Option<Rules> {
        self.is_sheet.then(|| {
            let options = ReadOptions {
                delimiter: Some(b','),
                escape: Some(b'"'),
                no_quotes: false,
                encoding: None,
                comment: None,
                pattern: None,
                ..rules.options.clone()
            };
            Rules::new(options, rules.conventions.clone(), rules.fixed.clone())
        })
    }
}

fn is_zip(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"))
}

/// A zip counts as compression after a data file's ending, as in `flights.csv.zip`.
pub(super) fn uncompressed(file: &Path) -> &Path {
    let stem = Path::new(file.file_stem().unwrap_or_default());
    let is_zipped = is_zip(file) && !is_zip(stem) && has_data_ending(stem);
    if is_zipped || has_compressed_ending(file) { stem } else { file }
}

/// The name of the table in a file: its stem, so `flights` for `data/flights.csv.gz`.
pub fn table_name(file: &Path) -> String {
    let file = &*bitsift_io::remote::without_secrets(file);
    let whole = file.canonicalize().ok().filter(|_| file.file_name().is_none());
    match uncompressed(whole.as_deref().unwrap_or(file)).file_stem() {
        Some(stem) if stem != "-" => stem.to_string_lossy().into_owned(),
        _ => "stdin".into(),
    }
}

/// A file's ending in lower case, so `csv` for `A.CSV.gz`, and for the rotated `a.csv.2.gz`.
pub fn ending(file: &Path) -> Option<String> {
    let name = rotation::split(file).map_or_else(|| uncompressed(file), |(live, _)| live.as_ref());
    Some(name.extension()?.to_string_lossy().to_lowercase())
}

/// Whether files with this ending are written a line at a time.
pub(super) fn is_line_ending(ending: &str) -> bool {
    ending == "log" || TEXT_ENDINGS.contains(&ending) || JSON_ENDINGS.contains(&ending)
}

/// Whether the path alone shows that it is a table with named columns.
pub fn has_schema(path: &Path) -> bool {
    is_folder(path) || is_zip(path) || SCHEMA_ENDINGS.iter().any(|it| has_ending(path, it))
}

/// Whether its ending is that of a data file.
pub fn has_data_ending(file: &Path) -> bool {
    // Excel keeps such a file beside a workbook that it has open.
    let is_lock = file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"~$"));
    !is_lock && SCHEMA_ENDINGS.iter().chain([&&TEXT_ENDINGS[..]]).any(|it| has_ending(file, it))
}

/// Whether its ending is that of delimited text or of JSON.
pub(super) fn is_text(file: &Path) -> bool {
    has_ending(file, &TEXT_ENDINGS) || has_ending(file, &JSON_ENDINGS)
}

/// A dash is standard input, whatever the directory holds.
fn is_folder(path: &Path) -> bool {
    path != "-" && path.is_dir()
}

pub(crate) fn has_ending(file: &Path, endings: &[&str]) -> bool {
    ending(file).is_some_and(|ending| endings.contains(&ending.as_str()))
}

/// Opens `files`, where `-` is standard input. Pipes are copied into the folder `temporary`.
pub fn open_sources(files: &[impl AsRef<Path>], temporary: &Path) -> Result<Vec<Source>> {
    files.iter().map(|file| open(file.as_ref(), temporary)).collect()
}

/// Runs `read`, and fails if a source was overwritten meanwhile. That is then the cause of any
/// fault that `read` found, too.
pub(super) fn while_unchanged<T>(
    sources: &[Source],
    read: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let result = read();
    if !matches!(result, Err(Error::Interrupted)) {
        for source in sources {
            bitsift_io::check_interrupt()?;
            source.input.check_unchanged()?;
        }
    }
    result
}

/// `paths`, with each folder replaced by the files that it stands for. A folder that `is_index` holds
/// no data files.
pub fn data_files(
    paths: &[impl AsRef<Path>],
    is_index: fn(&Path) -> bool,
    notices: &mut Vec<String>,
) -> Result<Vec<PathBuf>> {
    let (mut files, mut plain) = (Vec::new(), PlainFolders::default());
    for path in paths.iter().map(AsRef::as_ref) {
        if is_folder(path) {
            files.extend(files_in(path, is_index, &mut plain, notices)?);
            continue;
        }
        // Text beside a table's files is none of them.
        if path != "-" && !is_text(path) {
            plain.check_file(path)?;
        }
        files.push(path.to_owned());
    }
    Ok(files)
}

fn files_in(
    folder: &Path,
    is_index: fn(&Path) -> bool,
    plain: &mut PlainFolders,
    notices: &mut Vec<String>,
) -> Result<Vec<PathBuf>> {
    if is_index(folder) {
        return Err(Error::input(folder, "this is an index, and no data file"));
    }
    let mut files = Vec::new();
    list(folder, 0, is_index, plain, &mut files)?;
    if files.is_empty() {
        return Err(Error::input(folder, "this folder is no index, and has no data file"));
    }
    Ok(only_data_files(files, |file| file, notices))
}

/// Those whose `path` has a data file's ending or, if there is none, all of them.
pub(crate) fn only_data_files<T>(
    files: Vec<T>,
    path: impl Fn(&T) -> &PathBuf,
    notices: &mut Vec<String>,
) -> Vec<T> {
    let (data, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| has_data_ending(path(file)));
    if data.is_empty() {
        return others;
    } else if let Some(first) = others.first() {
        notices.push(format!(
            "files with no data file's ending are left out, {} in all, from {} on",
            others.len(),
            path(first).display()
        ));
    }
    data
}

/// Leaves out what writers put beside their data: `_SUCCESS`, `.crc` files, empty parts, indexes.
fn list(
    folder: &Path,
    depth: usize,
    is_index: fn(&Path) -> bool,
    plain: &mut PlainFolders,
    files: &mut Vec<PathBuf>,
) -> Result<()> {
    if depth > DEEPEST_FOLDER {
        return Err(Error::input(folder, format!("folders nest over {DEEPEST_FOLDER} deep here")));
    }
    plain.check_folder(folder)?;
    let entries =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.at("read", folder)?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_hidden(&name) {
            continue;
        } else if !path.is_dir() {
            plain.check_file(&path)?;
            files.extend((path.metadata().at("open", &path)?.len() > 0).then_some(path));
        } else if !is_index(&path) {
            list(&path, depth + 1, is_index, plain, files)?;
        }
    }
    Ok(())
}

pub(crate) fn partition(folders: &Path) -> Vec<(String, Option<String>)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folders
        .iter()
        .filter_map(|folder| folder.to_str()?.split_once('='))
        .filter(|(name, _)| !name.is_empty());
    let is_null = |value| matches!(value, "NULL" | "__HIVE_DEFAULT_PARTITION__");
    pairs.map(|(name, value)| (decode(name), (!is_null(value)).then(|| decode(value)))).collect()
}

fn open(path: &Path, temporary: &Path) -> Result<Source> {
    let stamp = path
        .metadata()
        .ok()
        .filter(|_| path != "-" && !path.starts_with("/dev/fd") && path != "/dev/stdin")
        .and_then(|it| bitsift_io::stamp(&it));
    let source = open_input(Input::open(path, temporary)?, path, temporary)?;
    let path =
        stamp.and(std::path::absolute(path).ok()).map(|path| path.to_string_lossy().into_owned());
    Ok(Source { path, stamp, ..source })
}

/// A source that has no origin yet. Its columns of folders are those of `path`.
pub(super) fn open_input(input: Input, path: &Path, temporary: &Path) -> Result<Source> {
    input.note_end()?;
    let (format, packed) = match identify(&input)? {
        Content::Table(format) => (format, None),
        content => (Format::Csv, Some((content, temporary.to_owned()))),
    };
    let partition = path.parent().map(partition).unwrap_or_default();
    let (batches, path, stamp, share) = Default::default();
    Ok(Source { input, format, batches, packed, is_sheet: false, path, stamp, partition, share })
}
