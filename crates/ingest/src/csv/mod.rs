//! Delimited text and logs. Chunks of whole rows are parsed in parallel: first for their evidence of the
//! types, and then for their values. [`single_pass`] does both at once.

mod access_log;
mod dialect;
mod fields;
mod footer;
mod log;
mod parse;
mod parts;
mod plain;
mod rows;
mod sample;
mod shape;
mod single_pass;
mod title;

use bitsift_io::{Input, Term};
use bitsift_value::{Column, DataType, Field, Result, fold_case};

pub(super) use self::dialect::Dialect;
use self::parse::{Parsed, Parser};
pub(super) use self::parts::{Agreed, Findings, Heading, chunks};
use self::rows::Irregular;
use super::ReadOptions;
use super::destination::Destination;
use super::rules::{Conventions, Rules};
use super::schema::Schema;
use super::sink::Output;
use super::sources::Source;
use super::text::{
    Chunks, ColumnFormat, Decision, Evidence, Example, FileConvention, Waves, decide, letter,
};
use crate::Context;
use crate::last_row::LastRow;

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
    irregular: Irregular,
    /// Of the footers that were left out.
    remarks: Vec<String>,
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
        // A sheet's numbers have no decimal comma, whatever the table's earlier files had.
        let is_alike = is_alike
            && !(files.iter().any(|it| it.source.is_sheet) && rules.conventions.has_commas());
        let mut no_evidence: Vec<Evidence> =
            fields.iter().map(|it| rules.evidence(&it.name, as_written, is_alike)).collect();
        for File { dialect, places, .. } in &files {
            for (at, &place) in places.iter().enumerate() {
                let given = dialect.log.as_ref().and_then(|log| log.data_type(at));
                if given.is_some() && no_evidence[place].forced.is_none() {
                    no_evidence[place] = Evidence::new(given, false, None, None);
                }
            }
        }
        let evidence = no_evidence.clone();
        Csv {
            files,
            fields,
            options,
            no_evidence,
            evidence,
            formats: Vec::new(),
            file_conventions: Vec::new(),
            irregular: Irregular::default(),
            remarks: Vec::new(),
        }
    }

    /// Reads every value to find the types.
    pub fn survey(&mut self, context: &Context, notices: &mut Vec<String>) -> Result<()> {
        for file in 0..self.files.len() {
            let source = self.files[file].source;
            match source.share.findings() {
                Some((it, found)) => self.recall(file, it, found),
                _ => self.survey_rest(self.scan(file, context)?, context)?,
            }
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
        self.survey_waves(&mut scan, context)?;
        context.end_file(self.files[scan.file].input.size());
        self.end_file(scan.file, &scan.evidence, scan.waves.footer());
        Ok(())
    }

    fn survey_waves(&mut self, scan: &mut Scan, context: &Context) -> Result<()> {
        loop {
            let parser = self.parser(&self.files[scan.file], &scan.evidence, None);
            let Some(wave) = scan.waves.next(|chunk| parser.parse(chunk))? else { return Ok(()) };
            for Parsed { evidence, irregular, .. } in wave {
                self.absorb_chunk(scan, evidence, irregular);
            }
            context.report(scan.waves.position())?;
        }
    }

    /// `evidence` is that of this `file` alone.
    fn end_file(&mut self, file: usize, evidence: &[Evidence], footer: Option<&Example>) {
        if let Some(footer) = footer {
            self.remarks.push(format!(
                "{}: the lines from \"{}\" on line {} are skipped as a footer; {} sets their number",
                footer.path.display(),
                footer.text,
                footer.line,
                Term::SkipFooter
            ));
        }
        if self.files.len() > 1 {
            let alone = decide(&self.fields, evidence, self.files[file].dialect.syntax.delimiter);
            self.file_conventions.extend(FileConvention::of_file(evidence, &alone));
        }
    }

    fn absorb_chunk(&mut self, scan: &mut Scan, evidence: Vec<Evidence>, irregular: Irregular) {
        let file = &self.files[scan.file];
        absorb(&mut scan.evidence, file, evidence.clone());
        absorb(&mut self.evidence, file, evidence);
        self.irregular.absorb(irregular);
    }

    /// Decides the types, once all files are surveyed.
    fn settle(&mut self, notices: &mut Vec<String>) -> Result<()> {
        let Irregular { empty_rows, bad_lines, first_bad } = std::mem::take(&mut self.irregular);
        let Decision { formats, doubt, remarks, .. } = self.decide(&self.evidence);
        doubt.map_or(Ok(()), Err)?;
        let delimiters = || self.files.iter().map(|file| file.dialect.syntax.delimiter);
        let delimiters_differ = delimiters().min() != delimiters().max();
        for convention in &self.file_conventions {
            convention.check(&self.fields, &formats, delimiters_differ)?;
        }
        notices.append(&mut self.remarks);
        notices.extend(remarks);
        if let Some(first) = first_bad {
            let (path, line, text) = (first.path.display(), first.line, &first.text);
            notices.push(format!(
                "lines that do not fit are left out, {bad_lines} in all; the first is line {line} of {path}: {text}"
            ));
        }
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
            if let Some(symbol) = evidence.symbol.filter(|_| format.data_type.is_number()) {
                conventions.symbols.insert(fold_case(name), symbol.into());
            }
            if evidence.is_untyped() && evidence.placeholders > 0 {
                conventions.placeholders.insert(fold_case(name));
            }
            conventions.has_letters |=
                format.data_type == DataType::Boolean && evidence.letters & letter::BOTH != 0;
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
            !file.dialect.has_header || !name.is_empty() || !self.evidence[place].is_blank()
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
        let mut last_row = LastRow::default();
        while let Some(wave) = waves.next(parse)? {
            for columns in wave {
                last_row.add(&columns);
                let rows = columns[0].len();
                let pieces = columns.into_iter().map(Into::into).enumerate();
                output.push(destination.arrange(pieces, rows))?;
            }
            output.context.report(waves.position())?;
        }
        self.tell_of(last_row, file, output);
        Ok(())
    }

    fn tell_of(&self, last_row: LastRow, file: &File, output: &mut Output) {
        match &mut output.trail {
            _ if file.dialect.log.is_some() || self.options.skip_footer.is_some() => {}
            Some(trail) => trail.last_row = Some(last_row),
            None => output.notices.extend(last_row.notice(file.input.name())),
        }
    }
}

impl<'a> File<'a> {
    /// A log, or a file of one column, shows none.
    fn delimiter(&self) -> Option<u8> {
        (self.places.len() > 1 && self.dialect.log.is_none())
            .then_some(self.dialect.syntax.delimiter)
    }

    fn chunks(&self, context: &Context) -> Result<Chunks<'a>> {
        let chunks = Chunks::open(
            &self.source.input,
            &self.source.share,
            self.dialect.framing(),
            context.chunk_bytes(),
        )?;
        Ok(chunks.with_ending(self.dialect.footer.clone()))
    }

    fn waves(&self, context: &Context) -> Result<Waves<'a>> {
        Waves::new(self.chunks(context)?, context.chunks_at_once(self.places.len()))
    }
}

fn absorb(table: &mut [Evidence], file: &File, found: Vec<Evidence>) {
    file.places.iter().zip(found).for_each(|(&place, found)| table[place].absorb(found));
}
