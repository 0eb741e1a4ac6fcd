//! Delimited text. Chunks of whole rows are parsed in parallel with the types that the first chunk
//! suggests, while [`evidence`] checks those against every value. If a later value overturns them,
//! the rest is only surveyed, and the files are then read again.

mod chunks;
mod decide;
mod dialect;
mod evidence;
mod fields;
mod parse;

use bitsift_io::{Input, Position};
use rayon::prelude::*;

use self::chunks::{Chunk, Chunks};
use self::decide::{Decision, Habit, Reading, decide};
use self::dialect::Dialect;
use self::evidence::Evidence;
use self::parse::{Parsed, Parser};
use super::schema::{Schema, arrange, by_column};
use super::writer::Writer;
use super::{Progress, ReadOptions};
use crate::{Error, Field, Result};

/// One input, with what its first lines told.
struct File<'a> {
    input: &'a Input,
    dialect: Dialect,
    /// Where in the table each of its columns is.
    places: Vec<usize>,
}

struct Reader<'a> {
    files: Vec<File<'a>>,
    fields: Vec<Field>,
    options: &'a ReadOptions,
    /// What is known of each column before any value is seen.
    no_evidence: Vec<Evidence>,
}

/// What one reading of all files found.
struct Survey {
    evidence: Vec<Evidence>,
    habits: Vec<Habit>,
    /// Rows that have only delimiters.
    empty_rows: u64,
    /// Whether the writer got every row.
    complete: bool,
}

/// Writes the rows of `inputs`, and returns their columns.
pub(super) fn read(
    inputs: &[Input],
    options: &ReadOptions,
    writer: &mut Writer,
    notices: &mut Vec<String>,
) -> Result<Vec<Field>> {
    let (mut schema, mut files) = (Schema::default(), Vec::new());
    for input in inputs {
        let dialect = Dialect::detect(input, options, notices)?;
        files.push(File { input, places: schema.add_file(&dialect.names), dialect });
    }
    let forced = by_column(&schema.fields, "--type", &options.types)?;
    let no_evidence = forced.into_iter().map(|forced| Evidence::new(forced, options)).collect();
    let reader = Reader { files, fields: schema.fields, options, no_evidence };

    let survey = reader.read_all(&reader.guess(writer)?, true, writer)?;
    let Decision { readings, doubt, remarks, .. } = reader.decide(&survey.evidence);
    if let Some(doubt) = doubt {
        return Err(doubt);
    }
    let delimiters = || reader.files.iter().map(|file| file.dialect.syntax.delimiter);
    for habit in &survey.habits {
        habit.check(&reader.fields, &readings, delimiters().min() != delimiters().max())?;
    }
    if !survey.complete && !reader.read_all(&readings, false, writer)?.complete {
        return Err(Error::input(inputs[0].name(), "the input changed while it was read"));
    }
    notices.extend(remarks);
    if survey.empty_rows > 0 && !options.skip_empty_rows {
        notices.push(format!(
            "empty rows (delimiters only) are kept as rows of NULLs, {} in all; \
             --skip-empty-rows leaves them out",
            survey.empty_rows
        ));
    }
    let kept = reader.columns_worth_keeping(&survey.evidence);
    let typed = reader.fields.into_iter().zip(readings).take(kept);
    Ok(typed.map(|(field, reading)| Field { data_type: reading.data_type, ..field }).collect())
}

impl Reader<'_> {
    fn decide(&self, evidence: &[Evidence]) -> Decision {
        decide(&self.fields, evidence, self.files[0].dialect.syntax.delimiter, self.options)
    }

    /// Delimiters at the end of every line make columns with no name and no value; those go.
    fn columns_worth_keeping(&self, evidence: &[Evidence]) -> usize {
        let is_named = |column: usize| {
            let mut names =
                self.files.iter().flat_map(|file| file.places.iter().zip(&file.dialect.names));
            self.options.no_header
                || names.any(|(&place, name)| place == column && !name.is_empty())
        };
        (0..evidence.len())
            .rfind(|&at| !evidence[at].is_blank() || is_named(at))
            .map_or(1, |last| last + 1)
    }

    fn guess(&self, writer: &Writer) -> Result<Vec<Reading>> {
        let file = &self.files[0];
        let mut evidence = self.no_evidence.clone();
        let mut chunks =
            Chunks::open(file.input, &file.dialect, writer.chunk_bytes(), &Position::default())?;
        if let Some(chunk) = chunks.next()? {
            let parser = Parser {
                file,
                fields: &self.fields,
                options: self.options,
                known: &self.no_evidence,
                readings: None,
            };
            absorb(&mut evidence, file, parser.parse(&chunk)?.evidence);
        }
        Ok(self.decide(&evidence).readings)
    }

    /// Reads every file, and writes its rows for as long as `readings` hold. Unless they are
    /// only `guessed`, a value that does not fit them is an error.
    fn read_all(&self, readings: &[Reading], guessed: bool, writer: &mut Writer) -> Result<Survey> {
        writer.start(&self.fields)?;
        let mut survey = Survey {
            evidence: self.no_evidence.clone(),
            habits: Vec::new(),
            empty_rows: 0,
            complete: true,
        };
        let total = self.files.iter().map(|file| file.input.size()).sum();
        let (mut finished, at_once) = (0, writer.chunks_at_once());
        for file in &self.files {
            let position = Position::default();
            let mut chunks =
                Chunks::open(file.input, &file.dialect, writer.chunk_bytes(), &position)?;
            let mut wave = chunks.next_wave(at_once, Vec::new())?;
            let (mut spent, mut own) = (Vec::new(), self.no_evidence.clone());
            while !wave.is_empty() {
                let parser = Parser {
                    file,
                    fields: &self.fields,
                    options: self.options,
                    known: &own,
                    readings: survey.complete.then_some(readings),
                };
                let parse = |chunk: &Chunk| parser.parse(chunk);
                let (next, parsed): (_, Vec<Result<Parsed>>) = rayon::join(
                    || chunks.next_wave(at_once, spent),
                    || wave.par_iter().with_max_len(1).map(parse).collect(),
                );
                for parsed in parsed {
                    let Parsed { columns, evidence, empty_rows } = parsed?;
                    absorb(&mut own, file, evidence.clone());
                    absorb(&mut survey.evidence, file, evidence);
                    survey.empty_rows += empty_rows;
                    match columns {
                        Ok(columns) if survey.complete => {
                            writer.push(arrange(
                                columns,
                                &file.places,
                                readings.iter().map(|it| it.data_type),
                            ))?;
                        }
                        Err(misfit) if !guessed => return Err(misfit),
                        _ => survey.complete = false,
                    }
                }
                if guessed && survey.complete {
                    let now = self.decide(&survey.evidence).readings;
                    survey.complete =
                        now.iter().zip(readings).all(|(now, then)| now.agrees_with(then));
                }
                writer.report(Progress { done: finished + position.get(), total })?;
                spent = std::mem::replace(&mut wave, next?);
            }
            finished += file.input.size();
            if self.files.len() > 1 {
                let alone = decide(&self.fields, &own, file.dialect.syntax.delimiter, self.options);
                survey.habits.extend(Habit::of_file(&own, &alone));
            }
        }
        Ok(survey)
    }
}

fn absorb(table: &mut [Evidence], file: &File, found: Vec<Evidence>) {
    file.places.iter().zip(found).for_each(|(&place, found)| table[place].absorb(found));
}
