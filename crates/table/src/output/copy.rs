//! `COPY ... TO`.

use std::path::Path;

use bitsift_io::{AtomicFile, PathContext, Readers, parent_of};
use bitsift_query::{Answer, CopyTo};
use bitsift_value::{Error, Result, excerpt};

use super::FileFormat;
use crate::session::Session;
use crate::{Builder, Index};

/// Writes all of `answer` or nothing, for `readers` only, and returns its number of rows.
pub(crate) fn copy(
    answer: Answer,
    to: &CopyTo,
    readers: &Readers,
    session: &Session,
    on_wait: &(dyn Fn(&Path) + Sync),
) -> Result<u64> {
    let (path, &Session { replace, ref temporary, ref cancel, .. }) =
        (Path::new(&to.path), session);
    let (format, on_wait) = (format_of(to)?, || on_wait(path));
    check_place(path, &answer)?;
    let Some(format) = format else {
        let builder = Builder { replace, on_wait: Some(&on_wait), ..Builder::default() };
        return session.build(builder, false, |builder| {
            cancel.ending_waits(|| Ok(builder.build_from(answer, readers, path)?.rows()))
        });
    };
    let mut file =
        cancel.ending_waits(|| Ok(AtomicFile::create(path, replace, readers, on_wait)?))?;
    let temporary = temporary.clone().unwrap_or_else(std::env::temp_dir);
    let rows = format.write_within(answer, &temporary, &mut file)?.at("write", path)?;
    file.commit()?;
    Ok(rows)
}

/// `None` for an index.
fn format_of(to: &CopyTo) -> Result<Option<FileFormat>> {
    let refused = |name: &str| {
        Error::unsupported(format!("the format {} of COPY", excerpt(name)))
            .with_help("the formats are csv, tsv, jsonl, parquet and xlsx, or the ending .sift")
    };
    let format = match (&to.format, FileFormat::of_ending(to.path.as_ref())) {
        (None, Err(ending)) if ending == "sift" => None,
        (_, Err(ending)) => return Err(refused(&ending)),
        (Some(name), _) => Some(FileFormat::named(name).ok_or_else(|| refused(name))?),
        (None, Ok(format)) => Some(format),
    };
    match format {
        Some(FileFormat::Delimited { delimiter, .. }) => {
            let delimiter = to.delimiter.unwrap_or(delimiter);
            Ok(Some(FileFormat::Delimited { delimiter, has_header: to.has_header }))
        }
        _ if to.delimiter.is_some() || !to.has_header => {
            Err(Error::query("DELIMITER and HEADER are options of csv and tsv only"))
        }
        other => Ok(other),
    }
}

fn check_place(path: &Path, answer: &Answer) -> Result<()> {
    let real = path.canonicalize().ok();
    let is_read = |file: &std::path::PathBuf| {
        real.as_ref()
            .zip(file.canonicalize().ok())
            .is_some_and(|(real, file)| real.starts_with(file))
    };
    let problem = match real.as_deref().unwrap_or(path) {
        _ if path == "-" => "COPY writes a file; leave it out to get the rows",
        _ if answer.files().iter().any(is_read) => "COPY would write over a table that it reads",
        real if Index::is_at(parent_of(real)) => "COPY would write into an index",
        _ => return Ok(()),
    };
    Err(Error::input(path, problem))
}
