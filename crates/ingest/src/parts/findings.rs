//! What a task finds in a file, or in a stretch of one.

use std::ffi::OsString;
use std::fs::File;
use std::sync::Arc;

use bitsift_io::Input;
use bitsift_value::Result;
use serde::{Deserialize, Serialize};

use crate::csv::Heading;
use crate::rules::Rules;
use crate::share::{Recalled, Share};
use crate::sources::{Format, Source, open_input};
use crate::{Context, arrow, csv, json, parquet};

/// Of one file, which has several tables if it is an archive.
#[derive(Serialize, Deserialize)]
pub(super) struct SurveyedFile {
    pub stamp: Option<(u64, u64)>,
    /// Those of unpacking it.
    pub notices: Vec<String>,
    pub tables: Vec<SurveyedTable>,
    /// The rows and bytes of each row group, if those can be read apart.
    pub row_groups: Vec<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SurveyedTable {
    name: OsString,
    partition: Vec<(String, Option<String>)>,
    is_sheet: bool,
    pub bytes: u64,
    /// Of delimited text, its lines.
    pub rows: u64,
    pub findings: Findings,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Findings {
    Csv(csv::Findings),
    Json(json::Findings),
    /// Its names, and the types that it states.
    Typed(Vec<String>, arrow::Outline),
}

impl Findings {
    /// The number of the line after the last; text that starts a stretch may count from 1.
    pub fn end_line(&self) -> u64 {
        match self {
            Findings::Csv(found) => found.end_line,
            Findings::Json(found) => found.end_line,
            Findings::Typed(..) => 1,
        }
    }

    /// Adds those of the next stretch, whose numbers of lines are so many too low.
    pub fn absorb(&mut self, later: Findings, lines: u64) {
        match (self, later) {
            (Findings::Csv(own), Findings::Csv(later)) => own.absorb(later, lines),
            (Findings::Json(own), Findings::Json(later)) => own.absorb(later, lines),
            _ => unreachable!("the stretches of a text have one format"),
        }
    }
}

impl SurveyedTable {
    /// `previous` is that of the last delimited file before, if it is known. It is made that of this one.
    pub fn of(
        source: &Source,
        previous: &mut Option<Option<Heading>>,
        rules: &Rules,
        context: &Context,
    ) -> Result<SurveyedTable> {
        let (findings, rows) = match source.format {
            Format::Csv => {
                let found = csv::Findings::of(source, previous.take(), rules, context)?;
                *previous = Some(Some(found.heading.clone()));
                let lines = found.lines;
                (Findings::Csv(found), lines)
            }
            Format::Json => {
                let (found, rows) = json::Findings::of(source, rules, context)?;
                (Findings::Json(found), rows)
            }
            Format::Parquet => {
                let (names, outline) = parquet::outline(&source.input)?;
                let rows = parquet::row_groups(&source.input)?
                    .iter()
                    .map(|it| it.0)
                    .fold(0, u64::saturating_add);
                (Findings::Typed(names, outline), rows)
            }
            Format::Arrow => {
                let (names, outline) = arrow::Outline::of(source.batches().columns());
                (Findings::Typed(names, outline), source.batches().count_rows(context)?)
            }
        };
        let stretch = source.share.stretch.as_ref();
        Ok(SurveyedTable {
            name: source.input.name().into(),
            partition: source.partition.clone(),
            is_sheet: source.is_sheet,
            bytes: stretch.map_or(source.input.size(), |it| it.range.end - it.range.start),
            rows,
            findings,
        })
    }

    pub fn delimited(&self) -> Option<&csv::Findings> {
        if let Findings::Csv(found) = &self.findings { Some(found) } else { None }
    }

    /// A source that a survey does not read. Its bytes are those of an `empty` file.
    pub fn into_stand_in(self, empty: &Arc<File>) -> Result<Source> {
        let SurveyedTable { name, partition, is_sheet, findings, .. } = self;
        let (format, recalled) = match findings {
            Findings::Csv(found) => (Format::Csv, Recalled::new(found)),
            Findings::Json(found) => (Format::Json, Recalled::new(found)),
            Findings::Typed(names, outline) => (Format::Parquet, Recalled::new((names, outline))),
        };
        let share = Share { stretch: None, recalled: Some(recalled) };
        let input = Input::part_of(empty.clone(), 0..0, name.into());
        Ok(Source { input, format, partition, is_sheet, share, ..empty_source(empty)? })
    }
}

pub(super) fn empty_source(empty: &Arc<File>) -> Result<Source> {
    open_input(Input::part_of(empty.clone(), 0..0, "".into()), "".as_ref(), "".as_ref())
}
