//! Delimited files that are surveyed and written [in parts](crate::parts).

use bitsift_value::{Field, Result};
use serde::{Deserialize, Serialize};

use super::access_log::OPTIONAL;
use super::fields::Syntax;
use super::log::Log;
use super::rows::Irregular;
use super::shape::Shape;
use super::{Csv, Dialect, File, absorb};
use crate::Context;
use crate::naming::Headers;
use crate::rules::Rules;
use crate::share::Recalled;
use crate::sources::Source;
use crate::text::{Chunks, ColumnFormat, Evidence, Example};

/// As much of a dialect as bears on other files, and on the table's types.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    names: Vec<String>,
    has_header: bool,
    delimiter: u8,
    splitting: Splitting,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Splitting {
    Delimiters,
    AccessLog([bool; OPTIONAL.len()]),
    Pattern,
}

impl Heading {
    fn of(dialect: &Dialect) -> Heading {
        let splitting = match dialect.log {
            None => Splitting::Delimiters,
            Some(Log::Access(has)) => Splitting::AccessLog(has),
            Some(Log::Pattern(..)) => Splitting::Pattern,
        };
        let (has_header, delimiter) = (dialect.has_header, dialect.syntax.delimiter);
        Heading { names: dialect.names.clone(), has_header, delimiter, splitting }
    }

    /// What it is likely to be if its file comes after one with `previous`.
    pub fn after(&self, previous: &Heading) -> Heading {
        let goes_on = !self.has_header
            && [self.splitting, previous.splitting] == [Splitting::Delimiters; 2]
            && self.names.len() == previous.names.len();
        Heading { names: if goes_on { previous } else { self }.names.clone(), ..*self }
    }

    /// One that no rows are read with.
    fn dialect(&self, rules: &Rules) -> Result<Dialect> {
        let log = match self.splitting {
            Splitting::Delimiters => None,
            Splitting::AccessLog(has) => Some(Log::Access(has)),
            Splitting::Pattern => {
                rules.options.pattern.as_deref().map(Log::of_pattern).transpose()?
            }
        };
        Ok(Dialect {
            encoding: None,
            syntax: Syntax::new(self.delimiter, b'\n'),
            log,
            names: self.names.clone(),
            has_header: self.has_header,
            shape: Shape::default(),
            footer: None,
            data_offset: 0,
            data_line: 1,
        })
    }
}

/// It comes from the file's first lines, whichever stretch is read.
fn detect(
    source: &Source,
    previous: Option<&Heading>,
    rules: &Rules,
    notices: &mut Vec<String>,
) -> Result<Dialect> {
    let (own, previous) =
        (source.own_rules(rules), previous.map(|it| it.dialect(rules)).transpose()?);
    Dialect::detect(&source.input, own.as_ref().unwrap_or(rules), &[], previous.as_ref(), notices)
}

/// The file's rows, in chunks of about `size` bytes.
pub(crate) fn chunks<'a>(
    source: &'a Source,
    previous: Option<&Heading>,
    rules: &Rules,
    size: usize,
) -> Result<Chunks<'a>> {
    let dialect = detect(source, previous, rules, &mut Vec::new())?;
    Ok(Chunks::open(&source.input, &source.share, dialect.framing(), size)?
        .with_ending(dialect.footer))
}

/// What a file, or a stretch of one, adds to a survey.
#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    pub heading: Heading,
    /// That of the file which it was taken to come after.
    pub previous: Option<Heading>,
    /// Those of its first lines.
    notices: Vec<String>,
    /// Of its own columns.
    evidence: Vec<Evidence>,
    irregular: Irregular,
    footer: Option<Example>,
    pub lines: u64,
    pub end_line: u64,
}

impl Findings {
    /// If `previous` is not known, the file is taken to come after one like itself.
    pub fn of(
        source: &Source,
        previous: Option<Option<Heading>>,
        rules: &Rules,
        context: &Context,
    ) -> Result<Findings> {
        let previous = match previous {
            Some(known) => known,
            None => Some(Heading::of(&detect(source, None, rules, &mut Vec::new())?)),
        };
        let (mut notices, mut headers) = (Vec::new(), Headers::default());
        let dialect = detect(source, previous.as_ref(), rules, &mut notices)?;
        let heading = Heading::of(&dialect);
        context.check_width(heading.names.len())?;
        headers.add(heading.names.clone());
        let names = headers.name(&[], None).of_header;
        let mut csv = Csv::new(std::iter::once((source, dialect, &names[0][..])), rules);
        let mut scan = csv.scan(0, context)?;
        csv.survey_waves(&mut scan, context)?;
        let (footer, end_line) = (scan.waves.footer().cloned(), scan.waves.line());
        let lines = end_line - source.share.stretch.as_ref().map_or(0, |it| it.before);
        let (evidence, irregular) = (scan.evidence, csv.irregular);
        Ok(Findings { heading, previous, notices, evidence, irregular, footer, lines, end_line })
    }

    /// Adds those of the next stretch, whose numbers of `lines` are so many too low.
    pub fn absorb(&mut self, mut later: Findings, lines: u64) {
        for (own, later) in self.evidence.iter_mut().zip(later.evidence) {
            own.absorb(later.moved_down(lines));
        }
        later.irregular.first_bad = later.irregular.first_bad.map(|it| it.moved_down(lines));
        self.irregular.absorb(later.irregular);
        self.footer = later.footer.map(|it| it.moved_down(lines));
        self.end_line = later.end_line + lines;
    }

    /// In place of [`Dialect::detect`].
    pub fn dialect(&self, rules: &Rules, notices: &mut Vec<String>) -> Result<Dialect> {
        notices.extend_from_slice(&self.notices);
        self.heading.dialect(rules)
    }
}

/// How the columns of all delimited files are read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Agreed {
    fields: Vec<Field>,
    evidence: Vec<Evidence>,
    formats: Vec<ColumnFormat>,
}

impl<'a> Csv<'a> {
    /// In place of surveying a `file`.
    pub(super) fn recall(&mut self, file: usize, recalled: &Recalled, found: &Findings) {
        let (own, mut alone) = (&self.files[file], self.no_evidence.clone());
        let mut columns = own.places.iter().zip(&found.evidence);
        recalled.note_rules(columns.all(|(&place, it)| it.has_rules_of(&alone[place])));
        absorb(&mut alone, own, found.evidence.clone());
        absorb(&mut self.evidence, own, found.evidence.clone());
        self.irregular.absorb(found.irregular.clone());
        self.end_file(file, &alone, found.footer.as_ref());
    }

    pub fn agreed(&self) -> Agreed {
        let Csv { fields, evidence, formats, .. } = self;
        Agreed { fields: fields.clone(), evidence: evidence.clone(), formats: formats.clone() }
    }

    /// Where among the columns of all files those of one are.
    pub fn places(&self, file: usize) -> Vec<usize> {
        self.files[file].places.clone()
    }

    /// Ready to write just `source`, whose columns have these `places`.
    pub fn resume(
        agreed: &Agreed,
        source: &'a Source,
        places: Vec<usize>,
        previous: Option<&Heading>,
        rules: &'a Rules,
    ) -> Result<Self> {
        let dialect = detect(source, previous, rules, &mut Vec::new())?;
        if dialect.names.len() != places.len() {
            return Err(bitsift_io::Error::Changed(source.input.name().into()).into());
        }
        Ok(Csv {
            files: vec![File { source, input: &source.input, dialect, places }],
            fields: agreed.fields.clone(),
            evidence: agreed.evidence.clone(),
            formats: agreed.formats.clone(),
            ..Csv::new(std::iter::empty(), rules)
        })
    }
}
