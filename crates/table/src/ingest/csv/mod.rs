//! Delimited text. Chunks of whole rows are parsed in parallel with the types that the first chunk
//! suggests, while evidence checks those against every value. If a later value overturns them,
//! the rest is only surveyed, and the files are then read again.

mod dialect;
mod fields;
mod parse;
mod plain;

use bitsift_io::Input;
use bitsift_value::{Column, DataType, Field, Result};

pub(super) use self::dialect::Dialect;
use self::parse::{Parsed, Parser};
use super::ReadOptions;
use super::destination::Destination;
use super::rules::Rules;
use super::schema::{Schema, by_column};
use super::sources::Source;
use super::sparse::SparseBatch;
use super::text::{Chunks, Decision, Evidence, Habit, Reading, Waves, decide};
use super::writer::Writer;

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
    readings: Vec<Reading>,
    /// Whether the writer has every row so far.
    is_written: bool,
}

impl<'a> Csv<'a> {
    /// Reads every value to find the types. Each source comes with the table's names for its
    /// columns. If it `writes`, the rows go to the writer on the way.
    pub fn survey<'n>(
        sources: impl Iterator<Item = (&'a Source, Dialect, &'n [String])>,
        rules: &'a Rules,
        writes: bool,
        writer: &mut Writer,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let (mut schema, mut files, options) = (Schema::default(), Vec::new(), rules.options());
        for (source @ Source { input, .. }, dialect, names) in sources {
            files.push(File { source, input, places: schema.add_file(names), dialect });
        }
        // Tags are split afterwards.
        let (fields, as_written) =
            (schema.fields, |it: DataType| if it.has_bytes() { DataType::Text } else { it });
        let is_alike = rules
            .recipe
            .delimiter
            .is_none_or(|known| files.iter().filter_map(File::delimiter).all(|it| it == known));
        let no_evidence: Vec<Evidence> =
            fields.iter().map(|it| rules.evidence(&it.name, as_written, is_alike)).collect();
        let evidence = no_evidence.clone();
        let mut csv = Csv {
            files,
            fields,
            options,
            no_evidence,
            evidence,
            readings: Vec::new(),
            is_written: writes,
        };
        if writes {
            by_column(&csv.fields, "--type", &options.types)?;
            csv.readings = csv.guess(writer)?;
            writer.start(&csv.typed_fields().collect::<Vec<_>>())?;
        }
        let (mut habits, mut empty_rows) = (Vec::new(), 0);
        for at in 0..csv.files.len() {
            let own = csv.survey_file(at, &mut empty_rows, writer)?;
            if csv.files.len() > 1 {
                let alone = decide(&csv.fields, &own, csv.files[at].dialect.syntax.delimiter);
                habits.extend(Habit::of_file(&own, &alone));
            }
        }
        let Decision { readings, doubt, remarks, .. } = csv.decide(&csv.evidence);
        doubt.map_or(Ok(()), Err)?;
        let delimiters = || csv.files.iter().map(|file| file.dialect.syntax.delimiter);
        let delimiters_differ = delimiters().min() != delimiters().max();
        for habit in &habits {
            habit.check(&csv.fields, &readings, delimiters_differ)?;
        }
        notices.extend(remarks);
        if empty_rows > 0 && !options.skip_empty_rows {
            notices.push(format!(
                "empty rows (delimiters only) are kept as rows of NULLs, {empty_rows} in all; \
                 --skip-empty-rows leaves them out"
            ));
        }
        Ok(Csv { readings, ..csv })
    }

    /// The columns, if the survey has written all rows with their final types.
    pub fn written_fields(&self) -> Option<Vec<Field>> {
        let kept = self
            .files
            .iter()
            .flat_map(|file| &file.places[..self.width(file)])
            .max()
            .map_or(0, |last| last + 1);
        self.is_written.then(|| self.typed_fields().take(kept).collect())
    }

    fn typed_fields(&self) -> impl Iterator<Item = Field> {
        let typed = self.fields.iter().zip(&self.readings);
        typed.map(|(field, it)| Field { name: field.name.clone(), data_type: it.data_type })
    }

    /// Each column's name, what its values showed, and how they are read.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Evidence, &Reading)> {
        let readings = self.evidence.iter().zip(&self.readings);
        self.fields
            .iter()
            .zip(readings)
            .map(|(field, (evidence, reading))| (field.name.as_str(), evidence, reading))
    }

    pub fn delimiter(&self) -> Option<u8> {
        self.files.iter().find_map(File::delimiter)
    }

    /// The type of each column that a file keeps, unless it has only NULLs.
    pub fn types(&self, file: usize) -> Vec<Option<DataType>> {
        let found = |&place: &usize| {
            (!self.evidence[place].is_untyped()).then_some(self.readings[place].data_type)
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
        readings: Option<&'p [Reading]>,
    ) -> Parser<'p> {
        Parser { file, fields: &self.fields, options: self.options, known, readings }
    }

    fn guess(&self, writer: &Writer) -> Result<Vec<Reading>> {
        let (file, mut evidence) = (&self.files[0], self.no_evidence.clone());
        if let Some(chunk) =
            Chunks::open(file.input, file.dialect.framing(), writer.chunk_bytes())?.next()?
        {
            absorb(
                &mut evidence,
                file,
                self.parser(file, &self.no_evidence, None).parse(&chunk)?.evidence,
            );
        }
        Ok(self.decide(&evidence).readings)
    }

    /// Writes its rows for as long as the guess holds, and returns its own evidence.
    fn survey_file(
        &mut self,
        at: usize,
        empty_rows: &mut u64,
        writer: &mut Writer,
    ) -> Result<Vec<Evidence>> {
        let (file, mut own) = (&self.files[at], self.no_evidence.clone());
        let mut waves = file.waves(writer)?;
        writer.intake.begin(file.source, 0);
        let mut batches = Vec::new();
        loop {
            let parser = self.parser(file, &own, self.is_written.then_some(&self.readings));
            // Each fills the other's gaps.
            let (pushed, wave) = rayon::join(
                || batches.drain(..).try_for_each(|batch| writer.push(batch)),
                || waves.next(|chunk| parser.parse(chunk)),
            );
            let Some(wave) = pushed.and(wave)? else { break };
            for Parsed { columns, evidence, empty_rows: more } in wave {
                absorb(&mut own, file, evidence.clone());
                absorb(&mut self.evidence, file, evidence);
                *empty_rows += more;
                match columns {
                    Ok(columns) if self.is_written => {
                        let rows = columns[0].len();
                        batches.push(SparseBatch::new(columns, rows, &file.places))
                    }
                    _ => self.is_written = false,
                }
            }
            if self.is_written {
                let now = self.decide(&self.evidence).readings;
                self.is_written =
                    now.iter().zip(&self.readings).all(|(now, then)| now.agrees_with(then));
            }
            writer.report(waves.position())?;
        }
        writer.end_file(file.input.size());
        writer.intake.end();
        Ok(own)
    }

    pub fn write(&self, file: usize, destination: &Destination, writer: &mut Writer) -> Result<()> {
        let (file, mut readings) = (&self.files[file], self.readings.clone());
        let width = self.width(file);
        for (at, &place) in file.places[..width].iter().enumerate() {
            // Read as text, a value keeps its spelling.
            if destination.data_type(at).has_bytes() {
                readings[place].data_type = DataType::Text;
            }
        }
        let (mut waves, parser) =
            (file.waves(writer)?, self.parser(file, &self.evidence, Some(&readings)));
        let parse = |chunk: &_| -> Result<Vec<Column>> {
            let mut columns = parser.parse(chunk)?.columns?;
            columns.truncate(width);
            destination.conform_all(columns)
        };
        while let Some(wave) = waves.next(parse)? {
            for columns in wave {
                let rows = columns[0].len();
                let pieces = columns.into_iter().map(Into::into).enumerate();
                writer.push(destination.arrange(pieces, rows))?;
            }
            writer.report(waves.position())?;
        }
        Ok(())
    }
}

impl<'a> File<'a> {
    /// A file of one column shows none.
    fn delimiter(&self) -> Option<u8> {
        (self.places.len() > 1).then_some(self.dialect.syntax.delimiter)
    }

    fn waves(&self, writer: &Writer) -> Result<Waves<'a>> {
        Waves::new(
            Chunks::open(self.input, self.dialect.framing(), writer.chunk_bytes())?,
            writer.chunks_at_once(self.places.len()),
        )
    }
}

fn absorb(table: &mut [Evidence], file: &File, found: Vec<Evidence>) {
    file.places.iter().zip(found).for_each(|(&place, found)| table[place].absorb(found));
}
