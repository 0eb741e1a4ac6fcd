//! What the one machine does that hands out the tasks.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bitsift_io::PathContext;
use bitsift_value::{Error, Field, Result};
use rayon::prelude::*;

use super::files::PlannedFile;
use super::findings::empty_source;
use super::origin::{WrittenTable, follow};
use super::packing::{Sharing, Unit};
use super::surveys::Surveys;
use super::task::{Outcome, Report, Run, Task, Work, new_rules};
use crate::origins::drop_old_marks;
use crate::rules::Rules;
use crate::sources::while_unchanged;
use crate::spellings::Spellings;
use crate::survey::Survey;
use crate::table_columns::Columns;
use crate::unpack::unpack;
use crate::{Context, Conventions, Loaded, ReadOptions, Source};

/// Hands out rounds of tasks that together read some files as one table.
pub struct Plan {
    files: Vec<PlannedFile>,
    are_named: bool,
    rules: Rules,
    sharing: Sharing,
    temporary: PathBuf,
    /// What stand-ins have for their bytes.
    empty: Arc<File>,
    /// Until the table is settled.
    surveys: Option<Surveys>,
    settled: Option<(Vec<Field>, Conventions)>,
    /// How many reports the next call must bring.
    awaited: usize,
    folders: Vec<PathBuf>,
    written: Vec<WrittenTable>,
    notices: Vec<String>,
}

impl Plan {
    /// Unless the `files` `are_named` by the user, they are the parts of one stream of rows. The plan
    /// puts a file of its own in `folder`, and any downloads in `temporary`.
    pub fn new(
        files: &[PathBuf],
        are_named: bool,
        options: &ReadOptions,
        sharing: Sharing,
        [folder, temporary]: [&Path; 2],
        context: &Context,
    ) -> Result<Plan> {
        if files.is_empty() {
            return Err(Error::Option("there is no file to read".into()));
        }
        let planned = |file: &PathBuf| context.check().and(PlannedFile::new(file, are_named));
        let files = files.iter().map(planned).collect::<Result<Vec<_>>>()?;
        Ok(Plan {
            surveys: Some(Surveys::new(&files, options, &sharing, temporary, context)?),
            files,
            are_named,
            rules: new_rules(options),
            sharing,
            temporary: temporary.into(),
            empty: Arc::new(File::create_new(folder.join("empty")).at("create a file in", folder)?),
            settled: None,
            awaited: 0,
            folders: Vec::new(),
            written: Vec::new(),
            notices: Vec::new(),
        })
    }

    /// The tasks that can now run side by side, given the `reports` of the last ones in their order.
    /// There are none once all rows are written.
    pub fn next_tasks(&mut self, reports: Vec<Report>, context: &Context) -> Result<Vec<Task>> {
        let mismatch = || Error::Option("the reports are not those of the last tasks".into());
        if reports.len() != self.awaited {
            return Err(mismatch());
        }
        let (outcomes, mut works) = (reports.into_iter().map(|it| it.0), Vec::new());
        if let Some(mut surveys) = self.surveys.take() {
            surveys.take(outcomes);
            works = surveys.next(&self.files);
            match works.is_empty() {
                true => works = self.settle(surveys, context)?,
                false => self.surveys = Some(surveys),
            }
        } else {
            for outcome in outcomes {
                let Outcome::Written(written) = outcome else { return Err(mismatch()) };
                self.folders.push(written.folder.into());
                self.written.extend(written.tables);
            }
        }
        self.awaited = works.len();
        Ok(works.into_iter().map(Task).collect())
    }

    /// Decides the table, and divides the writing of it.
    fn settle(&mut self, surveys: Surveys, context: &Context) -> Result<Vec<Work>> {
        let (found, units) = surveys.finish(&self.sharing);
        let (mut sources, mut headings, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for (file, found) in self.files.iter_mut().zip(found) {
            file.stamp = found.stamp;
            self.notices.extend(found.notices);
            tables.push(sources.len()..sources.len() + found.tables.len());
            for table in found.tables {
                headings.push(table.delimited().and_then(|it| it.previous.clone()));
                sources.push(table.into_stand_in(&self.empty)?);
            }
        }
        let (rules, mut notices, real) = (&self.rules, Vec::new(), &mut Vec::new());
        let mut survey = Survey::new(&sources, rules, Columns::default(), context, &mut notices);
        if sources.iter().filter_map(|it| it.share.recalled.as_ref()).any(|it| it.is_misread()) {
            *real = self.open_all(context)?;
            notices.clear();
            let real = &*real;
            survey = while_unchanged(real, || {
                Survey::new(real, rules, Columns::default(), context, &mut notices)
            });
        }
        let survey = survey?;
        let spellings = Some(Spellings::default().with_files(&survey, None)?);
        self.settled =
            Some((survey.fields(), Conventions { spellings, ..survey.conventions(rules) }));
        self.notices.append(&mut notices);
        let run = |Unit { file, stretch, .. }: Unit| Run {
            file: self.files[file].clone(),
            placements: Vec::from_iter(
                tables[file].clone().map(|at| (survey.placement(at), headings[at].clone())),
            ),
            leaves_trail: stretch.is_some() || !self.are_named,
            stretch,
        };
        let write = |units: Vec<Unit>| Work::Write {
            agreement: survey.agreement(),
            runs: units.into_iter().map(run).collect(),
        };
        Ok(self.sharing.pack(units).into_iter().map(write).collect())
    }

    fn open_all(&self, context: &Context) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for file in &self.files {
            sources.extend(file.open(&self.temporary, context)?);
        }
        Ok(unpack(&sources, &self.rules.options, context, &mut Vec::new())?.into_owned())
    }

    /// The table, and the folders of the tasks that wrote its rows, in order.
    pub fn finish(
        mut self,
        context: &Context,
        notices: &mut Vec<String>,
    ) -> Result<(Loaded, Vec<PathBuf>)> {
        let Some((fields, conventions)) = self.settled.filter(|_| self.awaited == 0) else {
            return Err(Error::Option("not all tasks have been run".into()));
        };
        let (empty, are_named) = (empty_source(&self.empty)?, self.are_named);
        let files = self.written.par_chunk_by(|_, later| later.is_continued || !are_named);
        let (mut origins, told): (Vec<_>, Vec<_>) =
            files.map(|it| follow(it, are_named, &empty, context)).collect::<Result<_>>()?;
        drop_old_marks(&mut origins);
        notices.append(&mut self.notices);
        notices.extend(told.into_iter().flatten());
        Ok((Loaded { fields, conventions, origins }, self.folders))
    }
}
