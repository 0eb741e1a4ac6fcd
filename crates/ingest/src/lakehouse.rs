//! Refuses the files of Delta Lake, Iceberg and Hudi tables. Only such a table's log tells which
//! of its files and rows still count.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bitsift_io::parent_of;
use bitsift_value::{Error, Result};

/// In a bucket, the keys below a table's top folder that show it begin with one of these.
pub(super) const LOG_PREFIXES: [&str; 4] = ["_delta_log/", ".hoodie/", "metadata/0", "metadata/v"];

#[derive(Clone, Copy)]
pub(super) enum TableFormat {
    Delta,
    Hudi,
    Iceberg,
}

impl TableFormat {
    /// For what is `given` of the table whose folder is `top`.
    pub fn refusal(self, given: &Path, top: &Path) -> Error {
        let (format, export) = match self {
            Self::Delta => {
                ("Delta Lake", "DuckDB's COPY (FROM delta_scan('TABLE')) TO 'rows.parquet'")
            }
            Self::Hudi => {
                ("Hudi", "Spark's spark.read.format('hudi').load('TABLE').write.parquet('rows')")
            }
            Self::Iceberg => {
                ("Iceberg", "DuckDB's COPY (FROM iceberg_scan('TABLE')) TO 'rows.parquet'")
            }
        };
        let problem = format!(
            "this is part of the {format} table {}, whose files also hold deleted and replaced \
             rows; export the table and index that, as with {export}",
            top.display()
        );
        Error::input(given, problem)
    }
}

/// The folders that are known to be in no such table.
#[derive(Default)]
pub(super) struct PlainFolders(HashSet<PathBuf>);

impl PlainFolders {
    pub fn check_file(&mut self, file: &Path) -> Result<()> {
        let target = file.is_symlink().then(|| file.canonicalize().ok()).flatten();
        target.map_or(Ok(()), |target| self.check(parent_of(&target), file))?;
        self.check(parent_of(file), file)
    }

    pub fn check_folder(&mut self, folder: &Path) -> Result<()> {
        self.check(folder, folder)
    }

    /// A `folder` that cannot be found is left for its reader to tell of.
    fn check(&mut self, folder: &Path, given: &Path) -> Result<()> {
        if self.0.contains(folder) {
            return Ok(());
        }
        let Ok(real) = folder.canonicalize() else { return Ok(()) };
        for above in real.ancestors() {
            if !self.0.insert(above.to_owned()) {
                break;
            } else if let Some(format) = table_at(above) {
                return Err(format.refusal(given, above));
            }
        }
        self.0.insert(folder.to_owned());
        Ok(())
    }
}

/// Refuses an `archive` whose `files`, by their paths in it, are those of such a table.
pub(super) fn check_archived<'a>(
    archive: &Path,
    files: impl Iterator<Item = &'a str>,
) -> Result<()> {
    for file in files {
        let parts: Vec<&str> = file.split('/').collect();
        let format = match parts[..] {
            _ if parts.contains(&"_delta_log") => "a Delta Lake",
            _ if parts.contains(&".hoodie") => "a Hudi",
            [.., "metadata", name] if is_iceberg_version(name) => "an Iceberg",
            _ => continue,
        };
        let problem = format!(
            "this holds {format} table, whose files also hold deleted and replaced rows; export \
             the table and index that"
        );
        return Err(Error::input(archive, problem));
    }
    Ok(())
}

/// The format of the table whose top folder this is.
fn table_at(folder: &Path) -> Option<TableFormat> {
    if folder.join("_delta_log").exists() {
        Some(TableFormat::Delta)
    } else if folder.join(".hoodie").is_dir() {
        Some(TableFormat::Hudi)
    } else {
        let mut metadata = folder.join("metadata").read_dir().ok()?.flatten();
        metadata
            .any(|entry| is_iceberg_version(&entry.file_name().to_string_lossy()))
            .then_some(TableFormat::Iceberg)
    }
}

/// If the object `key` is part of a table's log: the table's top folder with its slash, and its format.
pub(super) fn table_shown_by(key: &str) -> Option<(&str, TableFormat)> {
    let mut start = 0;
    for name in key.split('/') {
        let (top, below) = (&key[..start], key.get(start + name.len() + 1..).unwrap_or_default());
        match name {
            "_delta_log" => return Some((top, TableFormat::Delta)),
            ".hoodie" => return Some((top, TableFormat::Hudi)),
            "metadata" if is_iceberg_version(below) => return Some((top, TableFormat::Iceberg)),
            _ => start += name.len() + 1,
        }
    }
    None
}

/// Such as `v3.metadata.json` or `00003-UUID.gz.metadata.json`.
fn is_iceberg_version(name: &str) -> bool {
    const ENDINGS: [&str; 3] = [".gz.metadata.json", ".metadata.json", ".metadata.json.gz"];
    let Some(stem) = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) else {
        return name == "version-hint.text";
    };
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let is_uuid = |text: &str| {
        text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && text.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit())
    };
    match stem.split_once('-') {
        Some((number, uuid)) => number.len() >= 5 && is_number(number) && is_uuid(uuid),
        None => stem.strip_prefix('v').is_some_and(is_number),
    }
}
