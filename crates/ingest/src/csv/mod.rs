//! Delimited text. Chunks of whole rows are parsed in parallel: first for their evidence of the
//! types, and then for their values. [`single_pass`] does both at once.

mod dialect;
mod fields;
mod parse;
mod plain;
mod single_pass;

use bitsift_io::{Input, Term};
use bitsift_value::{Column, DataType, Field, Result, fold_case};

pub(super) use self::dialect::Dialect;
use self::parse::{Parsed, Parser};
use super::ReadOptions;
use super::destination::Destination;
use super::rules::{Conventions, Rules};
use super::schema::Schema;
use super::sink::Output;
use super::sources::Source;
use super::text::{Chunks, ColumnFormat, Decision, Evidence, FileConvention, Waves, decide};
use crate::Context;

/// One input, with what its first lines told.
struct File<'a> {
    source: &'a Source,
    input: &'a Input,
    dialect: Dialect,
    /// Where among the columns of all files each of its own is.
    places: Vec<usize>,
}

/// All the delimited files of a table.
pub(super) struct Csv<'a> {
    files: Vec<File<'a>>,
    fields: Vec<Field>,
    options: &'a ReadOptions,
    /// What is known of each column before any value is seen, and after all that were.
    no_evidence: Vec<Evidence>,
    evidence: Vec<Evidence>,
    formats: Vec<ColumnFormat>,
    /// If there are several files, how each writes the values that could be read in two ways.
    file_conventions: Vec<FileConvention>,
    empty_rows: u64,
}

/// A survey's way through one file.
struct Scan<'a> {
    file: usize,
    waves: Waves<'a>,
    /// That of this file alone.
    evidence: Vec<Evidence>,
}

impl<'a> Csv<'a> {
    /// Each source comes with the table's names for its columns.
    pub fn new<'n>(
        sources: impl Iterator<Item = (&'a Source, Dialect, &'n [String])>,
        rules: &'a Rules,
    ) -> Self {
        let (mut schema, mut files, options) = (Schema::default(), Vec::new(), &rules.options);
        for (source @ Source { input, .. }, dialect, names) in sources {
            files.push(File { source, input, places: schema.add_file(names), dialect });
        }
        // Tags are split afterwards.
        let (fields, as_written) =
            (schema.fields, |it: DataType| if it.has_bytes() { DataType::Text } else { it });
        let is_alike = rules
            .conventions
            .delimiter
            .is_none_or(|known| files.iter().filter_map(File::delimiter).all(|it| it == known));
        let no_evidence: Vec<Evidence> =
            fields.iter().map(|it| rules.evidence(&it.name, as_written, is_alike)).collect();
        let evidence = no_evidence.clone();
        Csv {
            files,
            fields,
            options,
            no_evidence,
            evidence,
            formats: Vec::new(),
            file_conventions: Vec::new(),
            empty_rows: 0,
        }
    }

    /// Reads every value to find the types.
    pub fn survey(&mut self, context: &Context, notices: &mut Vec<String>) -> Result<()> {
        for file in 0..self.files.len() {
            self.survey_rest(self.scan(file, context)?, context)?;
        }
        self.settle(notices)
    }

    fn scan(&self, file: usize, context: &Context) -> Result<Scan<'a>> {
        Ok(Scan {
            file,
            waves: self.files[file].waves(context)?,
            evidence: self.no_evidence.clone(),
        })
    }

    /// Surveys what `scan` has left of its file.
    fn survey_rest(&mut self, mut scan: Scan, context: &Context) -> Result<()> {
        loop {
            let parser = self.parser(&self.files[scan.file], &scan.evidence, None);
            let Some(wave) = scan.waves.next(|chunk| parser.parse(chunk))? else { break };
            for Parsed { evidence, empty_rows, .. } in wave {
                self.absorb_chunk(&mut scan, evidence, empty_rows);
            }
            context.report(scan.waves.position())?;
        }
        let file = &self.files[scan.file];
        context.end_file(file.input.size());
        if self.files.len() > 1 {
            let alone = decide(&self.fields, &scan.evidence, file.dialect.syntax.delimiter);
            self.file_conventions.extend(FileConvention::of_file(&scan.evidence, &alone));
        }
        Ok(())
    }

    fn absorb_chunk(&mut self, scan: &mut Scan, evidence: Vec<Evidence>, empty_rows: u64) {
        let file = &self.files[scan.file];
        absorb(&mut scan.evidence, file, evidence.clone());
        absorb(&mut self.evidence, file, evidence);
        self.empty_rows += empty_rows;
    }

    /// Decides the types, once all files are surveyed.
    fn settle(&mut self, notices: &mut Vec<String>) -> Result<()> {
        let empty_rows = self.empty_rows;
        let Decision { formats, doubt, remarks, .. } = self.decide(&self.evidence);
        doubt.map_or(Ok(()), Err)?;
        let delimiters = || self.files.iter().map(|file| file.dialect.syntax.delimiter);
        let delimiters_differ = delimiters().min() != delimiters().max();
        for convention in &self.file_conventions {
            convention.check(&self.fields, &formats, delimiters_differ)?;
        }
        notices.extend(remarks);
        if empty_rows > 0 && !self.options.skip_empty_rows {
            notices.push(format!(
                "empty rows (delimiters only) are kept as rows of NULLs, {empty_rows} in all; \
                 {} leaves them out",
                Term::SkipEmptyRows
            ));
        }
        self.formats = formats;
        Ok(())
    }

    /// Each column's name, what its values showed, and how they are read.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Evidence, &ColumnFormat)> {
        let formats = self.evidence.iter().zip(&self.formats);
        self.fields
            .iter()
            .zip(formats)
            .map(|(field, (evidence, format))| (field.name.as_str(), evidence, format))
    }

    /// Adds what only delimited files show.
    pub fn add_conventions(&self, conventions: &mut Conventions) {
        conventions.delimiter =
            conventions.delimiter.or(self.files.iter().find_map(File::delimiter));
        for (name, evidence, format) in self.columns() {
            if evidence.locale_dependent.is_some() && format.data_type.is_number() {
                conventions.decimals.entry(fold_case(name)).or_insert(format.mark);
            }
        }
    }

    /// The type of each column that a file keeps, unless it has only NULLs.
    pub fn types(&self, file: usize) -> Vec<Option<DataType>> {
        let found = |&place: &usize| {
            (!self.evidence[place].is_untyped()).then_some(self.formats[place].data_type)
        };
        let file = &self.files[file];
        file.places[..self.width(file)].iter().map(found).collect()
    }

    /// Delimiters at the end of every line make columns with no name and no value; those go.
    fn width(&self, file: &File) -> usize {
        let is_kept = |(&place, name): (&usize, &String)| {
            self.options.no_header || !name.is_empty() || !self.evidence[place].is_blank()
        };
        file.places.iter().zip(&file.dialect.names).rposition(is_kept).map_or(1, |last| last + 1)
    }

    fn decide(&self, evidence: &[Evidence]) -> Decision {
        let delimiter = self.files.first().map_or(b',', |file| file.dialect.syntax.delimiter);
        decide(&self.fields, evidence, delimiter)
    }

    fn parser<'p>(
        &'p self,
        file: &'p File,
        known: &'p [Evidence],
        formats: Option<&'p [ColumnFormat]>,
    ) -> Parser<'p> {
        Parser { file, fields: &self.fields, options: self.options, known, formats }
    }

    pub fn write(&self, file: usize, destination: &Destination, output: &mut Output) -> Result<()> {
        let (file, mut formats) = (&self.files[file], self.formats.clone());
        let width = self.width(file);
        for (at, &place) in file.places[..width].iter().enumerate() {
            // Read as text, a value stays as it is written.
            if destination.data_type(at).has_bytes() {
                formats[place].data_type = DataType::Text;
            }
        }
        let (mut waves, parser) =
            (file.waves(output.context)?, self.parser(file, &self.evidence, Some(&formats)));
        let parse = |chunk: &_| -> Result<Vec<Column>> {
            let mut columns = parser.parse(chunk)?.columns?;
            columns.truncate(width);
            destination.conform_all(columns)
        };
        while let Some(wave) = waves.next(parse)? {
            for columns in wave {
                let rows = columns[0].len();
                let pieces = columns.into_iter().map(Into::into).enumerate();
                output.push(destination.arrange(pieces, rows))?;
            }
            output.context.report(waves.position())?;
        }
        Ok(())
    }
}

impl<'a> File<'a> {
    /// A file of one column shows none.
    fn delimiter(&self) -> Option<u8> {
        (self.places.len() > 1).then_some(self.dialect.syntax.delimiter)
    }

    fn waves(&self, context: &Context) -> Result<Waves<'a>> {
        Waves::new(
            Chunks::open(self.input, self.dialect.framing(), context.chunk_bytes())?,
            context.chunks_at_once(self.places.len()),
        )
    }
}

fn absorb(table: &mut [Evidence], file: &File, found: Vec<Evidence>) {
    file.places.iter().zip(found).for_each(|(&place, found)| table[place].absorb(found));
}
