//! What a worker does.

use std::ffi::OsString;
use std::path::Path;

use bitsift_value::{Error, Field, Result};
use serde::{Deserialize, Serialize};

use super::cuts;
use super::files::PlannedFile;
use super::findings::{SurveyedFile, SurveyedTable};
use super::origin::WrittenTable;
use crate::csv::Heading;
use crate::rules::Rules;
use crate::share::Stretch;
use crate::sink::Output;
use crate::sources::{Format, Source, while_unchanged};
use crate::survey::{Agreement, Placement, Survey};
use crate::trail::Trail;
use crate::unpack::unpack;
use crate::{Context, Conventions, ReadOptions, Sink, SparseBatch, csv, json, parquet};

/// A step of a [`Plan`](super::Plan), which any machine that sees the files can take, and take again.
#[derive(Serialize, Deserialize)]
pub struct Task(pub(super) Work);

/// What a [`Task`] has to tell its plan.
#[derive(Serialize, Deserialize)]
pub struct Report(pub(super) Outcome);

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    Survey {
        files: Vec<PlannedFile>,
        stretch: Option<Stretch>,
        /// The heading of the last delimited file before these, if there is one, and if that is known.
        previous: Option<Option<Heading>>,
        /// Whether it rests on no guess and follows no fault, so that its own is the table's.
        is_sure: bool,
    },
    Scan {
        file: PlannedFile,
        previous: Option<Heading>,
        step: u64,
    },
    Write {
        agreement: Agreement,
        runs: Vec<Run>,
    },
}

/// Rows of one file that are to be written.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub file: PlannedFile,
    pub stretch: Option<Stretch>,
    /// For each of its tables, with the heading that it was surveyed after.
    pub placements: Vec<(Placement, Option<Heading>)>,
    /// Whether its origin has other rows too.
    pub leaves_trail: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    Failed,
    Surveyed(Vec<SurveyedFile>),
    Cut(Vec<Stretch>),
    Written(Written),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Written {
    pub folder: OsString,
    pub tables: Vec<WrittenTable>,
}

pub(super) fn new_rules(options: &ReadOptions) -> Rules {
    Rules::new(options.clone(), Conventions::default(), Default::default())
}

impl Task {
    /// A word for what it does.
    pub fn stage(&self) -> &'static str {
        match self.0 {
            Work::Survey { .. } => "survey",
            Work::Scan { .. } => "scan",
            Work::Write { .. } => "write",
        }
    }

    /// The table's columns, if this task is to [write](Self::write) rows.
    pub fn fields(&self) -> Option<Vec<Field>> {
        if let Work::Write { agreement, .. } = &self.0 { Some(agreement.fields()) } else { None }
    }

    /// Runs a task that writes nothing. Downloads and the like go to the folder `temporary`.
    pub fn examine(
        self,
        options: &ReadOptions,
        temporary: &Path,
        context: &Context,
    ) -> Result<Report> {
        let rules = &new_rules(options);
        Ok(Report(match self.0 {
            Work::Survey { files, stretch, mut previous, is_sure } => {
                let survey =
                    |file| survey(file, &stretch, &mut previous, rules, temporary, context);
                match files.iter().map(survey).collect() {
                    Ok(files) => Outcome::Surveyed(files),
                    Err(Error::Input { .. }) if !is_sure => Outcome::Failed,
                    Err(error) => return Err(error),
                }
            }
            Work::Scan { file, previous, step } => {
                let sources = file.open(temporary, context)?;
                let (source, size) = (&sources[0], context.chunk_bytes().min(step as usize / 4));
                Outcome::Cut(while_unchanged(&sources, || {
                    let chunks = match source.format {
                        Format::Json => json::chunks(source, options, size)?,
                        _ => csv::chunks(source, previous.as_ref(), rules, size)?,
                    };
                    cuts::scan(source, chunks, step, context)
                })?)
            }
            Work::Write { .. } => return Err(Error::Option("this task writes rows".into())),
        }))
    }

    /// Gives `sink` the task's rows. `folder` is this attempt's own, and must last until the plan is finished.
    pub fn write(
        self,
        options: &ReadOptions,
        temporary: &Path,
        context: &Context,
        sink: &mut dyn Sink,
        folder: &Path,
    ) -> Result<Report> {
        let Work::Write { agreement, runs } = self.0 else {
            return Err(Error::Option("this task writes no rows".into()));
        };
        let (rules, fields, mut tables) = (new_rules(options), agreement.fields(), Vec::new());
        context.check_width(fields.len())?;
        sink.start(&fields)?;
        let mut sink = Started(sink);
        for Run { file, stretch, placements, leaves_trail } in runs {
            let mut sources = file.open(temporary, context)?;
            sources[0].share.stretch = stretch;
            let sources = unpack(&sources, options, context, &mut Vec::new())?;
            if sources.len() != placements.len() {
                return Err(file.changed());
            }
            for (source, (placement, previous)) in sources.iter().zip(&placements) {
                let mut output = Output::new(context, &mut sink);
                let trail = || Trail::create(folder.join(format!("{}.hashes", tables.len())));
                output.trail = leaves_trail.then(trail).transpose()?;
                while_unchanged(std::slice::from_ref(source), || {
                    Survey::agreed(source, &agreement, placement, previous.as_ref(), &rules)?
                        .write(&[0], &mut output)
                })?;
                tables.push(WrittenTable::of(source, output)?);
            }
        }
        Ok(Report(Outcome::Written(Written { folder: folder.into(), tables })))
    }
}

fn survey(
    file: &PlannedFile,
    stretch: &Option<Stretch>,
    previous: &mut Option<Option<Heading>>,
    rules: &Rules,
    temporary: &Path,
    context: &Context,
) -> Result<SurveyedFile> {
    let (mut sources, mut notices) = (file.open(temporary, context)?, Vec::new());
    sources[0].share.stretch.clone_from(stretch);
    let Source { input, format, packed, stamp, .. } = &sources[0];
    let row_groups = match (format, packed, file.local_size()) {
        (Format::Parquet, None, Some(_)) => parquet::row_groups(input)?,
        _ => Vec::new(),
    };
    let unpacked = unpack(&sources, &rules.options, context, &mut notices)?;
    let tables = while_unchanged(&unpacked, || {
        unpacked.iter().map(|it| SurveyedTable::of(it, previous, rules, context)).collect()
    })?;
    Ok(SurveyedFile { stamp: *stamp, notices, tables, row_groups })
}

/// A sink that goes on from file to file.
struct Started<'a>(&'a mut dyn Sink);

impl Sink for Started<'_> {
    fn start(&mut self, _: &[Field]) -> Result<()> {
        Ok(())
    }

    fn push(&mut self, batch: SparseBatch) -> Result<()> {
        self.0.push(batch)
    }
}
