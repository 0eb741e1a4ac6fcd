//! Refuses the files of Delta Lake, Iceberg and Hudi tables. Only such a table's log tells which
//! of its files and rows still count.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bitsift_io::parent_of;
use bitsift_value::{Error, Result};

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
            } else if let Some((format, export)) = table_at(above) {
                let problem = format!(
                    "this is part of the {format} table {}, whose files also hold deleted and \
                     replaced rows; export the table and index that, as with {export}",
                    above.display()
                );
                return Err(Error::input(given, problem));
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

/// The format of the table whose top folder this is, and a way to export one.
fn table_at(folder: &Path) -> Option<(&'static str, &'static str)> {
    if folder.join("_delta_log").exists() {
        Some(("Delta Lake", "DuckDB's COPY (FROM delta_scan('TABLE')) TO 'rows.parquet'"))
    } else if folder.join(".hoodie").is_dir() {
        Some(("Hudi", "Spark's spark.read.format('hudi').load('TABLE').write.parquet('rows')"))
    } else {
        let mut metadata = folder.join("metadata").read_dir().ok()?.flatten();
        metadata
            .any(|entry| is_iceberg_version(&entry.file_name().to_string_lossy()))
            .then_some(("Iceberg", "DuckDB's COPY (FROM iceberg_scan('TABLE')) TO 'rows.parquet'"))
    }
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
