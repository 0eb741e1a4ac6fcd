//! JSON Lines, or one JSON array of objects. A first pass finds the columns and their types.

mod records;
mod values;

use std::borrow::Cow;
use std::collections::HashMap;

use bitsift_io::Input;
use bitsift_value::{Cell, DataType, Error, Field, Interner, Result, excerpt, fold_case};

use self::values::{Place, Reader, Survey};
use super::ReadOptions;
use super::destination::Destination;
use super::rules::Rules;
use super::sink::Output;
use super::sparse::Piece;
use super::text::{
    Chunk, Chunks, ColumnFormat, Decision, Evidence, Framing, Waves, check_text, decide,
    find_encoding,
};
use crate::Context;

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
}

/// All the JSON files of a table.
pub(super) struct Json<'a> {
    files: Vec<File<'a>>,
    rules: &'a Rules,
    columns: Columns,
    /// The table's names for those, where it has others.
    renamed: HashMap<String, String>,
    formats: Vec<ColumnFormat>,
}

impl<'a> Json<'a> {
    /// Finds the files' names and values. The types wait for [`settle`](Self::settle).
    pub fn survey(
        inputs: impl Iterator<Item = &'a Input>,
        rules: &'a Rules,
        context: &Context,
    ) -> Result<Self> {
        let (files, columns, renamed, formats) = Default::default();
        let mut json = Json { files, rules, columns, renamed, formats };
        for input in inputs {
            json.survey_file(input, context)?;
        }
        Ok(json)
    }

    /// A file's names, as written.
    pub fn header(&self, file: usize) -> Vec<String> {
        self.files[file].places.iter().map(|&place| self.columns.name(place).into()).collect()
    }

    /// Decides the types, given the table's `names` for each file's columns.
    pub fn settle<'n>(
        mut self,
        names: impl Iterator<Item = &'n [String]>,
        context: &Context,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        for (&place, name) in self.files.iter().flat_map(|it| &it.places).zip(names.flatten()) {
            let written = self.columns.name(place);
            if written != name && fold_case(written) != fold_case(name) {
                self.renamed.insert(written.into(), name.clone());
            }
        }
        // Those columns were read under the rules of their namesakes.
        if !self.renamed.is_empty() {
            self.columns = Columns::default();
            for File { input, .. } in std::mem::take(&mut self.files) {
                self.survey_file(input, context)?;
            }
        }
        let field = |place| Field { name: self.name(place).into(), data_type: DataType::Text };
        let fields: Vec<Field> = (0..self.columns.surveys.len()).map(field).collect();
        let of_scalars =
            |it: &Survey| if it.is_json() { Default::default() } else { it.evidence.clone() };
        let evidence: Vec<_> = self.columns.surveys.iter().map(of_scalars).collect();
        let Decision { formats, doubt, remarks, .. } = decide(&fields, &evidence, b',');
        doubt.map_or(Ok(()), Err)?;
        notices.extend(remarks);
        Ok(Json { formats, ..self })
    }

    /// The table's name for a column.
    fn name(&self, place: usize) -> &str {
        let written = self.columns.name(place);
        self.renamed.get(written).map_or(written, |name| name)
    }

    fn survey_file(&mut self, input: &'a Input, context: &Context) -> Result<()> {
        let mut file = File { input, names: Interner::default(), places: Vec::new() };
        let (rules, options) = (self.rules, &self.rules.options);
        let (mut waves, mut open) = (self.waves(input, MOST_COLUMNS, context)?, 0);
        let new = |name: &str| Survey::new(self.renamed.get(name).map_or(name, |it| it), rules);
        let survey = |chunk: &Chunk| {
            let (text, mut columns) = (text_of(chunk, input, options)?, Columns::default());
            let open = records::for_each(&text, input.name(), chunk.first_line, |record, line| {
                record.0.iter().try_for_each(|(name, value)| {
                    let place = columns.place(&name.0, || new(&name.0));
                    check_width(input, place)?;
                    columns.surveys[place]
                        .add(value.get(), Place { path: input.name(), line, options })
                })
            })?;
            Ok((columns, open))
        };
        while let Some(wave) = waves.next(survey)? {
            for (Columns { names, surveys }, more_open) in wave {
                open += more_open;
                for (name, survey) in
                    names.strings().iter().map(|name| Cell::Text(name).text()).zip(surveys)
                {
                    let place = self.columns.place(name, || new(name));
                    check_width(input, place)?;
                    self.columns.surveys[place].absorb(survey);
                    if file.names.intern(name.as_bytes()) as usize == file.places.len() {
                        file.places.push(place);
                    }
                }
            }
            context.check_width(self.columns.surveys.len())?;
            waves.resize(context.chunks_at_once(file.places.len()));
            context.report(waves.position())?;
        }
        if open != 0 {
            return Err(Error::input(
                input.name(),
                "its [ and ] do not pair up; is the file cut short?",
            ));
        }
        context.end_file(input.size());
        self.files.push(file);
        Ok(())
    }

    /// Each column's name, what its values showed, and how they are read.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Evidence, &ColumnFormat)> {
        let surveys = self.columns.surveys.iter().zip(&self.formats).enumerate();
        surveys.map(|(place, (survey, format))| (self.name(place), &survey.evidence, format))
    }

    /// The type of each of a file's columns, unless it has only NULLs.
    pub fn types(&self, file: usize) -> Vec<Option<DataType>> {
        let found =
            |&place: &usize| self.columns.surveys[place].data_type(self.formats[place].data_type);
        self.files[file].places.iter().map(found).collect()
    }

    pub fn write(&self, file: usize, destination: &Destination, output: &mut Output) -> Result<()> {
        let (File { input, names, places }, options) = (&self.files[file], &self.rules.options);
        let path = input.name();
        let reader = |at: usize| {
            let (place, wanted) = (places[at], destination.data_type(at));
            let survey = &self.columns.surveys[place];
            Box::new(Reader::new(self.name(place), survey, self.formats[place], wanted))
        };
        let read = |chunk: &Chunk| {
            // A chunk may have few of the file's names.
            let mut readers: Vec<Option<Box<Reader>>> = places.iter().map(|_| None).collect();
            let (text, mut rows) = (text_of(chunk, input, options)?, 0);
            records::for_each(&text, path, chunk.first_line, |record, line| {
                for (name, value) in record.0 {
                    let at = names.find(name.0.as_bytes()).map(|at| at as usize);
                    let reader = at.map(|at| readers[at].get_or_insert_with(|| reader(at)));
                    let reader =
                        reader.filter(|reader| !reader.has_row(rows)).ok_or_else(|| {
                            let problem = format!("this object has \"{}\" twice", excerpt(&name.0));
                            Error::at_line(path, line, problem)
                        })?;
                    reader.add(rows, value.get(), Place { path, line, options })?;
                }
                rows += 1;
                Ok(())
            })?;
            let mut pieces = Vec::new();
            for (at, reader) in readers.into_iter().enumerate() {
                if let Some(Piece { values, rows }) = reader.map(|it| it.finish()) {
                    pieces
                        .push((at, Piece { values: destination.conform(at, values, None)?, rows }));
                }
            }
            Ok(destination.arrange(pieces.into_iter(), rows as usize))
        };
        let mut waves = self.waves(input, places.len(), output.context)?;
        while let Some(wave) = waves.next(read)? {
            wave.into_iter().try_for_each(|batch| output.push(batch))?;
            output.context.report(waves.position())?;
        }
        Ok(())
    }

    fn waves(&self, input: &'a Input, columns: usize, context: &Context) -> Result<Waves<'a>> {
        let (encoding, last_end) =
            (find_encoding(&self.rules.options)?, Box::new(records::last_end));
        let framing =
            Framing { encoding, offset: 0, line: 1, line_end: b'\n', delimiter: b',', last_end };
        Waves::new(
            Chunks::open(input, framing, context.chunk_bytes())?,
            context.chunks_at_once(columns),
        )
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
