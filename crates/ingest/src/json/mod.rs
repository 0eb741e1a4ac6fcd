//! JSON Lines, or one JSON array of objects. Chunks of whole rows are parsed in parallel: first for their
//! names and their evidence of the types, and then for their values. [`single_pass`] does both at once.
//!
//! An object is kept as JSON text, and its fields are columns too.

mod parse;
mod parts;
mod records;
mod single_pass;
mod survey;
mod values;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use bitsift_value::nesting::{self, MOST_KEYS};
use bitsift_value::{Cell, DataType, Error, Field, Interner, Result, fold_case};

use self::parse::{Parsed, parse};
pub(super) use self::parts::{Agreed, Findings};
use self::survey::Survey;
pub use self::survey::type_of_json;
use self::values::ColumnParser;
use super::destination::Destination;
use super::nested_fields::{FieldsOut, Nested, Nesting};
use super::rules::Rules;
use super::sink::Output;
use super::sources::Source;
use super::sparse::Piece;
use super::text::{
    Chunk, Chunks, ColumnFormat, Decision, Evidence, Framing, Waves, decide, find_encoding,
};
use crate::{Context, ReadOptions};

/// With more, the names are data.
const MOST_COLUMNS: usize = 10_000;
/// With those of objects that prove to be maps. An object that would add one more stays text.
const MOST_FOLLOWED_FIELDS: usize = 5_000;

/// Columns and fields by their exact names, in the order that they are first seen.
#[derive(Default)]
struct Columns {
    names: Interner,
    surveys: Vec<Survey>,
    /// Of each, where its parent is if it is a field, and how many fields it has.
    parents: Vec<Option<usize>>,
    keys: Vec<usize>,
    fields: usize,
}

impl Columns {
    fn find(&self, name: &str) -> Option<usize> {
        self.names.find(name.as_bytes()).map(|place| place as usize)
    }

    fn name(&self, place: usize) -> &str {
        Cell::Text(self.names.strings().get(place as u32)).text()
    }

    /// Where `name` is, unless it is a key of a map.
    fn place(&mut self, name: &str, new: impl FnOnce() -> Survey) -> Option<usize> {
        if let Some(known) = self.find(name) {
            return Some(known);
        }
        let parent = nesting::split(name).map(|(parent, _)| self.find(parent));
        if let Some(parent) = parent {
            let (parent, is_full) = (parent?, self.fields == MOST_FOLLOWED_FIELDS);
            self.surveys[parent].is_opaque |= is_full || self.keys[parent] == MOST_KEYS;
            if self.surveys[parent].is_opaque {
                return None;
            }
            self.keys[parent] += 1;
            self.fields += 1;
        }
        self.parents.push(parent.flatten());
        self.keys.push(0);
        self.surveys.push(new());
        Some(self.names.intern(name.as_bytes()) as usize)
    }

    /// Whether it is in no object that has proved to be a map.
    fn is_followed(&self, place: usize) -> bool {
        std::iter::successors(self.parents[place], |&it| self.parents[it])
            .all(|parent| !self.surveys[parent].is_opaque)
    }
}

struct File<'a> {
    source: &'a Source,
    /// Where its own columns, and its own fields, are among those of all files.
    places: Vec<usize>,
    fields: Vec<usize>,
}

/// A survey's way through one file.
struct Scan<'a> {
    file: File<'a>,
    waves: Waves<'a>,
    seen: HashSet<usize>,
    open: i64,
}

/// All the JSON files of a table.
pub(super) struct Json<'a> {
    files: Vec<File<'a>>,
    rules: &'a Rules,
    columns: Columns,
    /// The table's names for the top-level columns, where it has others.
    renamed: HashMap<String, String>,
    formats: Vec<ColumnFormat>,
    /// The table's names for the fields, once the types are settled.
    field_names: Vec<(usize, String)>,
}

impl<'a> Json<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        let (files, columns, renamed, formats, field_names) = Default::default();
        Json { files, rules, columns, renamed, formats, field_names }
    }

    /// Finds the files' names and values. The types wait for [`settle`](Self::settle).
    pub fn survey(
        &mut self,
        sources: impl Iterator<Item = &'a Source>,
        context: &Context,
    ) -> Result<()> {
        for source in sources {
            match source.share.findings() {
                Some((it, found)) => self.recall(source, it, found, context),
                _ => self.survey_rest(self.scan(source, context)?, context),
            }?;
        }
        Ok(())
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
            let files = std::mem::take(&mut self.files);
            self.survey(files.iter().map(|it| it.source), context)?;
        }
        let Decision { formats, doubt, remarks, .. } = self.decide();
        doubt.map_or(Ok(()), Err)?;
        notices.extend(remarks);
        let fields = (0..formats.len()).filter(|&place| self.columns.parents[place].is_some());
        let field_names = fields.map(|place| (place, self.name(place))).collect();
        Ok(Json { formats, field_names, ..self })
    }

    fn decide(&self) -> Decision {
        let Columns { surveys, parents, .. } = &self.columns;
        let top_level = || (0..surveys.len()).filter(|&place| parents[place].is_none());
        let field = |place| Field { name: self.name(place), data_type: DataType::Text };
        let evidence = Vec::from_iter(top_level().map(|place| surveys[place].telling_evidence()));
        let mut decision = decide(&Vec::from_iter(top_level().map(field)), &evidence, b',');
        let mut formats = vec![ColumnFormat::TEXT; surveys.len()];
        top_level().zip(&decision.formats).for_each(|(place, format)| formats[place] = *format);
        for place in
            (0..surveys.len()).filter(|&it| parents[it].is_some() && self.columns.is_followed(it))
        {
            let own = surveys[place].decide_alone(&self.name(place));
            formats[place] = own.formats[0];
            decision.doubt = decision.doubt.or(own.doubt);
            decision.remarks.extend(own.remarks);
        }
        Decision { formats, ..decision }
    }

    /// The table's name for a column or a field.
    fn name(&self, place: usize) -> String {
        self.table_name(self.columns.name(place))
    }

    fn table_name(&self, written: &str) -> String {
        let (root, below) = written.split_at(nesting::root(written).len());
        [self.renamed.get(root).map_or(root, |name| name), below].concat()
    }

    fn parse(
        &self,
        source: &Source,
        chunk: &Chunk,
        start: &dyn Fn(&str) -> ColumnParser,
    ) -> Result<Parsed> {
        parse(chunk, source.input.name(), &self.rules.options, start)
    }

    /// One that only gathers evidence.
    fn surveying(&self, name: &str) -> ColumnParser {
        ColumnParser::new(match self.columns.find(name) {
            Some(place) => self.columns.surveys[place].continuation(),
            None => Survey::new(&self.table_name(name), self.rules),
        })
    }

    fn scan(&self, source: &'a Source, context: &Context) -> Result<Scan<'a>> {
        Ok(Scan {
            file: File { source, places: Vec::new(), fields: Vec::new() },
            waves: self.waves(source, MOST_COLUMNS, context)?,
            seen: HashSet::new(),
            open: 0,
        })
    }

    /// Surveys what `scan` has left of its file.
    fn survey_rest(&mut self, mut scan: Scan<'a>, context: &Context) -> Result<()> {
        let source = scan.file.source;
        while let Some(wave) =
            scan.waves.next(|it| self.parse(source, it, &|name| self.surveying(name)))?
        {
            wave.into_iter().try_for_each(|parsed| self.absorb(&mut scan, parsed, context))?;
            context.report(scan.waves.position())?;
        }
        context.end_file(source.input.size());
        self.end_file(scan.file, scan.open)
    }

    /// It has left so many arrays `open`.
    fn end_file(&mut self, file: File<'a>, open: i64) -> Result<()> {
        if open != 0 {
            let problem = "its [ and ] do not pair up; is the file cut short?";
            return Err(Error::input(file.source.input.name(), problem));
        }
        self.files.push(file);
        Ok(())
    }

    fn absorb(&mut self, scan: &mut Scan, parsed: Parsed, context: &Context) -> Result<()> {
        scan.open += parsed.open;
        for (name, ColumnParser { survey, .. }) in parsed.columns {
            self.absorb_column(&mut scan.file, &mut scan.seen, &name, survey);
        }
        scan.waves.resize(context.chunks_at_once(scan.seen.len()));
        self.check_width(scan.file.source, context)
    }

    /// `seen` are the places that `file` has so far.
    fn absorb_column(
        &mut self,
        file: &mut File,
        seen: &mut HashSet<usize>,
        name: &str,
        survey: Survey,
    ) {
        let new = self.columns.find(name).is_none().then(|| self.surveying(name).survey);
        let Some(place) = self.columns.place(name, || new.expect("it is new")) else { return };
        self.columns.surveys[place].absorb(survey);
        let File { places, fields, .. } = file;
        let own = if self.columns.parents[place].is_some() { fields } else { places };
        own.extend(seen.insert(place).then_some(place));
    }

    fn check_width(&self, source: &Source, context: &Context) -> Result<()> {
        let width = self.columns.surveys.len() - self.columns.fields;
        if width > MOST_COLUMNS {
            return Err(too_wide(source.input.name()));
        }
        context.check_width(width)
    }

    /// Each top-level column's name, what its values showed, and how they are read.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Evidence, &ColumnFormat)> {
        let top_level = (0..self.formats.len()).filter(|&it| self.columns.parents[it].is_none());
        top_level.map(|place| {
            let written = self.columns.name(place);
            let name = self.renamed.get(written).map_or(written, |name| name);
            (name, &self.columns.surveys[place].evidence, &self.formats[place])
        })
    }

    /// Each field's name in the table, and what its values showed.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Evidence)> {
        self.field_names
            .iter()
            .map(|(place, name)| (&**name, &self.columns.surveys[*place].evidence))
    }

    /// Unless it has only NULLs.
    fn data_type(&self, place: usize) -> Option<DataType> {
        self.columns.surveys[place].data_type(self.formats[place].data_type)
    }

    /// The type of each of a file's columns, unless it has only NULLs.
    pub fn types(&self, file: usize) -> Vec<Option<DataType>> {
        self.files[file].places.iter().map(|&place| self.data_type(place)).collect()
    }

    pub fn nesting(&self, file: usize) -> Nesting {
        let (File { places, fields, .. }, surveys) = (&self.files[file], &self.columns.surveys);
        let roots: HashMap<&str, usize> =
            places.iter().map(|&it| self.columns.name(it)).zip(0..).collect();
        let nested = |&place: &usize| {
            let name = self.columns.name(place);
            let (root, path) = name.split_at(nesting::root(name).len());
            let Survey { is_opaque, has_fractions, .. } = surveys[place];
            let data_type = self.data_type(place);
            Nested {
                root: roots[root],
                path: path.into(),
                data_type,
                is_split: !is_opaque,
                is_array: surveys[place].is_array(),
                has_fractions,
            }
        };
        let are_split = places.iter().map(|&place| !surveys[place].is_opaque).collect();
        let are_arrays = places.iter().map(|&place| surveys[place].is_array()).collect();
        Nesting { are_split, are_arrays, fields: fields.iter().map(nested).collect() }
    }

    pub fn write(
        &self,
        file: usize,
        destination: &Destination,
        fields_out: &FieldsOut,
        output: &mut Output,
    ) -> Result<()> {
        let File { source, places, fields } = &self.files[file];
        let kept = (0..)
            .zip(fields_out.kept)
            .map(|(at, &own)| (fields[own], (&fields_out.destination, at)));
        let ways: HashMap<usize, (&Destination, usize)> =
            (0..).zip(places).map(|(at, &place)| (place, (destination, at))).chain(kept).collect();
        let way = |name: &str| {
            let place = self.columns.find(name)?;
            Some((place, *ways.get(&place)?))
        };
        let start = |name: &str| match way(name) {
            Some((place, (to, at))) => ColumnParser::reading(
                &self.columns.surveys[place],
                self.formats[place],
                to.data_type(at),
            ),
            None => self.surveying(name),
        };
        let read = |chunk: &Chunk| {
            let Parsed { columns, rows, .. } = self.parse(source, chunk, &start)?;
            let mut batch = destination.arrange(std::iter::empty(), rows);
            for (name, mut column) in columns {
                let Some((place, (to, at))) = way(&name) else { continue };
                if let Some(Piece { values, rows }) =
                    column.piece(&self.name(place), rows).transpose()?
                {
                    batch.pieces.push((
                        to.places[at],
                        Piece { values: to.conform(at, values, None)?, rows },
                    ));
                }
            }
            Ok(batch)
        };
        let mut waves = self.waves(source, places.len() + fields.len(), output.context)?;
        let mut batches = Vec::new();
        loop {
            // Each fills the other's gaps.
            let (pushed, wave) = rayon::join(
                || batches.drain(..).try_for_each(|batch| output.push(batch)),
                || waves.next(read),
            );
            let Some(wave) = pushed.and(wave)? else { return Ok(()) };
            batches = wave;
            output.context.report(waves.position())?;
        }
    }

    fn waves(&self, source: &'a Source, columns: usize, context: &Context) -> Result<Waves<'a>> {
        let chunks = chunks(source, &self.rules.options, context.chunk_bytes())?;
        Waves::new(chunks, context.chunks_at_once(columns))
    }
}

/// The file's rows, in chunks of about `size` bytes.
pub(super) fn chunks<'a>(
    source: &'a Source,
    options: &ReadOptions,
    size: usize,
) -> Result<Chunks<'a>> {
    let (encoding, last_end) = (find_encoding(options)?, Box::new(records::last_end));
    let framing = Framing {
        encoding,
        offset: 0,
        line: 1,
        line_end: b'\n',
        delimiter: b',',
        last_end,
        is_json: true,
    };
    Chunks::open(&source.input, &source.share, framing, size)
}

fn too_wide(path: &Path) -> Error {
    Error::input(
        path,
        format!("its objects have over {MOST_COLUMNS} names, and each would be a column"),
    )
}
