//! JSON Lines, or one JSON array of objects. A first reading finds the columns and their types.

mod records;
mod values;

use std::borrow::Cow;

use bitsift_io::Input;

use self::values::{Place, Reader, Survey};
use super::ReadOptions;
use super::destination::Destination;
use super::rules::Rules;
use super::schema::Found;
use super::text::{
    Chunk, Chunks, Decision, Evidence, Framing, Reading, Waves, check_text, decide, find_encoding,
};
use super::writer::Writer;
use crate::data::{Cell, Column, Interner};
use crate::error::excerpt;
use crate::{DataType, Error, Field, Result};

/// With more, the names are data.
const MOST_COLUMNS: usize = 10_000;

/// Columns by their exact names, in the order that they are first seen.
#[derive(Default)]
struct Columns {
    names: Interner,
    surveys: Vec<Survey>,
}

impl Columns {
    fn place(&mut self, name: &str, new: impl FnOnce() -> Survey) -> usize {
        let place = self.names.intern(name.as_bytes()) as usize;
        self.surveys.extend((place == self.surveys.len()).then(new));
        place
    }

    fn name(&self, place: usize) -> &str {
        Cell::Text(self.names.strings().get(place as u32)).text()
    }
}

struct File<'a> {
    input: &'a Input,
    /// Its own columns' names, and where they are among those of all files.
    names: Interner,
    places: Vec<usize>,
    row_bytes: usize,
}

/// All the JSON files of a table.
pub(super) struct Json<'a> {
    files: Vec<File<'a>>,
    rules: &'a Rules,
    columns: Columns,
    readings: Vec<Reading>,
}

impl<'a> Json<'a> {
    pub fn survey(
        inputs: impl Iterator<Item = &'a Input>,
        rules: &'a Rules,
        writer: &mut Writer,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let mut json =
            Json { files: Vec::new(), rules, columns: Columns::default(), readings: Vec::new() };
        for input in inputs {
            json.survey_file(input, writer)?;
        }
        let field =
            |place| Field { name: json.columns.name(place).into(), data_type: DataType::Text };
        let fields: Vec<Field> = (0..json.columns.surveys.len()).map(field).collect();
        let of_scalars =
            |it: &Survey| if it.is_json() { Default::default() } else { it.evidence.clone() };
        let evidence: Vec<_> = json.columns.surveys.iter().map(of_scalars).collect();
        let Decision { readings, doubt, remarks, .. } = decide(&fields, &evidence, b',');
        doubt.map_or(Ok(()), Err)?;
        notices.extend(remarks);
        Ok(Json { readings, ..json })
    }

    fn survey_file(&mut self, input: &'a Input, writer: &mut Writer) -> Result<()> {
        let mut file = File { input, names: Interner::default(), places: Vec::new(), row_bytes: 0 };
        let (rules, options) = (self.rules, self.rules.options());
        let mut waves = self.waves(input, writer.chunk_bytes(), writer)?;
        let (mut open, mut rows, mut bytes) = (0, 0, 0);
        let survey = |chunk: &Chunk| {
            let (text, mut columns, mut rows) =
                (text_of(chunk, input, options)?, Columns::default(), 0);
            let open = records::for_each(&text, input.name(), chunk.first_line, |record, line| {
                rows += 1;
                record.0.iter().try_for_each(|(name, value)| {
                    let place = columns.place(&name.0, || Survey::new(&name.0, rules));
                    check_width(input, place)?;
                    columns.surveys[place]
                        .add(value.get(), Place { path: input.name(), line, options })
                })
            })?;
            Ok((columns, open, rows, text.len()))
        };
        while let Some(wave) = waves.next(survey)? {
            for (Columns { names, surveys }, more_open, more_rows, more_bytes) in wave {
                (open, rows, bytes) = (open + more_open, rows + more_rows, bytes + more_bytes);
                for (name, survey) in
                    names.strings().iter().map(|name| Cell::Text(name).text()).zip(surveys)
                {
                    let place = self.columns.place(name, || Survey::new(name, rules));
                    check_width(input, place)?;
                    self.columns.surveys[place].absorb(survey);
                    if file.names.intern(name.as_bytes()) as usize == file.places.len() {
                        file.places.push(place);
                    }
                }
            }
            writer.report(waves.position())?;
        }
        if open != 0 {
            return Err(Error::input(
                input.name(),
                "its [ and ] do not pair up; is the file cut short?",
            ));
        }
        writer.end_file(input.size());
        self.files.push(File { row_bytes: bytes / usize::max(rows, 1), ..file });
        Ok(())
    }

    /// Each column's name, what its values showed, and how they are read.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Evidence, &Reading)> {
        let surveys = self.columns.surveys.iter().zip(&self.readings).enumerate();
        surveys
            .map(|(place, (survey, reading))| (self.columns.name(place), &survey.evidence, reading))
    }

    pub fn outline(&self, file: usize) -> Vec<Found> {
        let found = |&place: &usize| {
            let data_type = self.columns.surveys[place].data_type(self.readings[place].data_type);
            Found { name: self.columns.name(place).into(), data_type }
        };
        self.files[file].places.iter().map(found).collect()
    }

    pub fn write(&self, file: usize, destination: &Destination, writer: &mut Writer) -> Result<()> {
        let (File { input, names, places, row_bytes }, options) =
            (&self.files[file], self.rules.options());
        let read = |chunk: &Chunk| -> Result<(Vec<Column>, usize)> {
            let reader = |(at, &place): (usize, &usize)| {
                Reader::new(
                    self.columns.name(place),
                    &self.columns.surveys[place],
                    self.readings[place],
                    destination.data_type(at),
                )
            };
            let (mut readers, mut rows): (Vec<Reader>, _) =
                (places.iter().enumerate().map(reader).collect(), 0);
            records::for_each(
                &text_of(chunk, input, options)?,
                input.name(),
                chunk.first_line,
                |record, line| {
                    for (name, value) in record.0 {
                        let reader =
                            names.find(name.0.as_bytes()).map(|at| &mut readers[at as usize]);
                        let reader =
                            reader.filter(|reader| reader.rows() <= rows).ok_or_else(|| {
                                Error::at_line(
                                    input.name(),
                                    line,
                                    format!("this object has \"{}\" twice", excerpt(&name.0)),
                                )
                            })?;
                        reader.fill_to(rows);
                        reader.add(value.get(), Place { path: input.name(), line, options })?;
                    }
                    rows += 1;
                    Ok(())
                },
            )?;
            readers.iter_mut().for_each(|reader| reader.fill_to(rows));
            Ok((destination.conform_all(readers.into_iter().map(Reader::finish).collect())?, rows))
        };
        // A column takes room in the rows that lack it too.
        let size = writer
            .chunk_bytes()
            .min(writer.chunk_bytes() * (row_bytes + 1) / (4 * places.len() + 1) + 1);
        let mut waves = self.waves(input, size, writer)?;
        while let Some(wave) = waves.next(read)? {
            wave.into_iter()
                .try_for_each(|(columns, rows)| writer.push(destination.arrange(columns, rows)))?;
            writer.report(waves.position())?;
        }
        Ok(())
    }

    fn waves(&self, input: &'a Input, size: usize, writer: &Writer) -> Result<Waves<'a>> {
        let (encoding, last_end) =
            (find_encoding(self.rules.options())?, Box::new(records::last_end));
        let framing =
            Framing { encoding, offset: 0, line: 1, line_end: b'\n', delimiter: b',', last_end };
        Waves::new(Chunks::open(input, framing, size)?, writer.chunks_at_once())
    }
}

fn text_of<'a>(chunk: &'a Chunk, input: &Input, options: &ReadOptions) -> Result<Cow<'a, str>> {
    check_text(&chunk.text, find_encoding(options)?, b'\n', input.name(), chunk.first_line)?;
    Ok(records::with_specials_quoted(Cell::Text(&chunk.text).text()))
}

fn check_width(input: &Input, place: usize) -> Result<()> {
    let problem =
        || format!("its objects have over {MOST_COLUMNS} names, and each would be a column");
    (place < MOST_COLUMNS).then_some(()).ok_or_else(|| Error::input(input.name(), problem()))
}
