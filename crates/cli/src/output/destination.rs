//! Where the results of `query` go.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Result, bail};
use bitsift_io::{AtomicFile, Readers};
use bitsift_table::{Answer, Builder, Database, FileFormat};

use super::screen::Screen;
use super::{Extent, Format};
use crate::arguments::WrongUsage;
use crate::report;
use crate::source::TableOptions;

pub struct Destination<'a> {
    place: Place<'a>,
    format: Format,
    /// Whether `EXPLAIN` and changes print bare lines, which is unless a program asked for a format.
    plain_reports: bool,
    options: &'a TableOptions,
    /// Whether it takes no further result.
    is_full: bool,
}

enum Place<'a> {
    StandardOutput,
    /// Standard output, when it is a terminal that takes tables.
    Screen,
    File(&'a Path, Box<AtomicFile>),
    /// The rows wait for the end of the script, so that one which fails leaves no index.
    Index {
        path: &'a Path,
        replace: bool,
        rows: Option<Box<(Answer, Readers)>>,
    },
}

impl<'a> Destination<'a> {
    pub fn is_index(path: &Path) -> bool {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("sift"))
    }

    /// With no `path`, it is standard output.
    pub fn open(
        path: Option<&'a Path>,
        asked: Option<Format>,
        replace: bool,
        options: &'a TableOptions,
    ) -> Result<Self> {
        let to_terminal = path.is_none() && io::stdout().is_terminal();
        let is_index = path.is_some_and(Self::is_index);
        let format = match (asked, path) {
            (Some(_), _) if is_index => {
                bail!(WrongUsage("-o names an index, which has no --format".into()))
            }
            (Some(format), _) => format,
            (None, Some(path)) if !is_index => Format::of_ending(path)?,
            (None, _) if to_terminal => Format::Table,
            (None, _) => Format::Csv,
        };
        if format.is_binary() && to_terminal {
            bail!(WrongUsage("this format is binary; write it to a file with -o".into()));
        }
        let place = match path {
            None if to_terminal && format == Format::Table => Place::Screen,
            None => Place::StandardOutput,
            Some(path) if is_index && path.exists() && !replace => {
                bail!(bitsift_io::Error::Exists(path.into()))
            }
            Some(path) if is_index => Place::Index { path, replace, rows: None },
            Some(path) => {
                // Each result shuts out those who may not read its sources.
                let on_wait = || report::waiting_for(path);
                Place::File(
                    path,
                    AtomicFile::create(path, replace, &Readers::default(), on_wait)?.into(),
                )
            }
        };
        let plain_reports = asked.is_none() || format == Format::Table;
        Ok(Destination { place, format, plain_reports, options, is_full: false })
    }

    /// Fails if the result of one more statement could not be written.
    pub fn check_room(&self) -> Result<()> {
        if self.is_full {
            bail!("a file of this format holds the result of one statement");
        }
        Ok(())
    }

    /// Writes all rows of an answer of `database`, and flushes them. Only a table on a terminal
    /// keeps to `extent`.
    pub fn write(&mut self, answer: Answer, database: &Database, extent: Extent) -> Result<()> {
        let Destination { format, options, plain_reports, .. } = *self;
        let write = |answer: Answer, output: &mut dyn Write| -> Result<()> {
            match answer.is_report() && plain_reports {
                true => _ = FileFormat::Lines.write(answer, output)??,
                false => format.write(answer, options, output)?,
            }
            Ok(output.flush()?)
        };
        let (written, name) = match &mut self.place {
            Place::Index { rows, .. } if !answer.is_report() => {
                let readers = database.readers_of(&answer);
                (*rows, self.is_full) = (Some((answer, readers).into()), true);
                return Ok(());
            }
            Place::File(path, file) => {
                file.limit_to(&database.readers_of(&answer));
                (file.all_or_nothing(|file| write(answer, file)), *path)
            }
            Place::Screen => {
                let shown = Screen::of_standard_output().show(answer, extent, &mut io::stdout());
                (shown, Path::new("standard output"))
            }
            _ => (write(answer, &mut io::stdout()), Path::new("standard output")),
        };
        written.map_err(|error| match error.is::<io::Error>() {
            true => error.context(format!("cannot write {}", name.display())),
            false => error,
        })?;
        self.is_full = format.is_binary();
        Ok(())
    }

    /// Makes the file or the index appear.
    pub fn finish(self) -> Result<()> {
        match self.place {
            Place::StandardOutput | Place::Screen => Ok(()),
            Place::File(_, file) => Ok(file.commit()?),
            Place::Index { path, rows: None, .. } => {
                bail!("no statement has given rows for {}", path.display())
            }
            Place::Index { path, replace, rows: Some(rows) } => {
                let (answer, readers) = *rows;
                self.options.build(path, |builder| {
                    // These name columns of the data files, which the result need not have.
                    let (layouts, sort_by) = Default::default();
                    Builder { replace, layouts, sort_by, ..builder }
                        .build_from(answer, &readers, path)
                })?;
                Ok(())
            }
        }
    }
}
