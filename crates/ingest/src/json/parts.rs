//! JSON files that are surveyed and written [in parts](crate::parts).

use std::collections::{HashMap, HashSet};

use bitsift_value::Result;
use serde::{Deserialize, Serialize};

use super::survey::Survey;
use super::{File, Json};
use crate::Context;
use crate::rules::Rules;
use crate::share::Recalled;
use crate::sources::Source;
use crate::text::ColumnFormat;

/// What a file, or a stretch of one, adds to a survey.
#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    /// Each field after its parent. A name recurs for each stretch.
    columns: Vec<(String, Survey)>,
    open: i64,
    pub end_line: u64,
}

impl Findings {
    /// Also returns the number of rows.
    pub fn of(source: &Source, rules: &Rules, context: &Context) -> Result<(Findings, u64)> {
        let (mut json, mut rows) = (Json::new(rules), 0);
        let mut scan = json.scan(source, context)?;
        while let Some(wave) =
            scan.waves.next(|it| json.parse(source, it, &|name| json.surveying(name)))?
        {
            for parsed in wave {
                rows += parsed.rows as u64;
                json.absorb(&mut scan, parsed, context)?;
            }
            context.check()?;
        }
        Ok((Findings { columns: json.named(), open: scan.open, end_line: scan.waves.line() }, rows))
    }

    /// Adds those of the next stretch, whose numbers of `lines` are so many too low.
    pub fn absorb(&mut self, later: Findings, lines: u64) {
        for (name, mut survey) in later.columns {
            survey.evidence = survey.evidence.moved_down(lines);
            self.columns.push((name, survey));
        }
        (self.open, self.end_line) = (self.open + later.open, later.end_line + lines);
    }
}

/// How the columns and fields of all JSON files are read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Agreed {
    columns: Vec<(String, Survey)>,
    parents: Vec<Option<usize>>,
    renamed: HashMap<String, String>,
    formats: Vec<ColumnFormat>,
}

impl<'a> Json<'a> {
    fn named(&self) -> Vec<(String, Survey)> {
        let surveys = self.columns.surveys.iter().enumerate();
        surveys.map(|(place, it)| (self.columns.name(place).into(), it.clone())).collect()
    }

    /// In place of surveying `source`.
    pub(super) fn recall(
        &mut self,
        source: &'a Source,
        recalled: &Recalled,
        found: &Findings,
        context: &Context,
    ) -> Result<()> {
        let mut file = File { source, places: Vec::new(), fields: Vec::new() };
        let mut seen = HashSet::new();
        for (name, survey) in &found.columns {
            let start = self.surveying(name).survey;
            recalled.note_rules(survey.evidence.has_rules_of(&start.evidence));
            self.absorb_column(&mut file, &mut seen, name, survey.clone());
        }
        self.check_width(source, context)?;
        self.end_file(file, found.open)
    }

    pub fn agreed(&self) -> Agreed {
        Agreed {
            columns: self.named(),
            parents: self.columns.parents.clone(),
            renamed: self.renamed.clone(),
            formats: self.formats.clone(),
        }
    }

    /// Where among those of all files a file's columns are, and its fields.
    pub fn places(&self, file: usize) -> [Vec<usize>; 2] {
        [self.files[file].places.clone(), self.files[file].fields.clone()]
    }

    /// Ready to write just `source`, whose columns and fields have these places.
    pub fn resume(
        agreed: &Agreed,
        source: &'a Source,
        [places, fields]: [Vec<usize>; 2],
        rules: &'a Rules,
    ) -> Self {
        let mut json = Json {
            files: vec![File { source, places, fields }],
            renamed: agreed.renamed.clone(),
            formats: agreed.formats.clone(),
            ..Json::new(rules)
        };
        json.columns.parents.clone_from(&agreed.parents);
        for (name, survey) in &agreed.columns {
            json.columns.names.intern(name.as_bytes());
            json.columns.surveys.push(survey.clone());
        }
        json
    }
}
