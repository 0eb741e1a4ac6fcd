//! A first pass over files of any formats, which finds the table's columns and types.

mod parts;
mod spellings;

use std::collections::{BTreeSet, HashMap};

use bitsift_io::Term;
use bitsift_value::spelling::Moment;
use bitsift_value::{Cell, Column, DataType, Error, Field, Result, fold_case, nesting};

pub(crate) use self::parts::{Agreement, Placement};
use super::csv::{Csv, Dialect};
use super::destination::{Destination, Target};
use super::json::Json;
use super::naming::{Headers, Names, Renamed, seemingly_renamed};
use super::nested_fields::{FieldsOut, Nesting};
use super::origins::Reading;
use super::rules::{Conventions, Rules};
use super::schema::Found;
use super::sink::Output;
use super::sources::{Format, Source};
use super::table_columns::{Columns, FileObjects, KeptFields};
use super::{arrow, parquet};
use crate::Context;

/// What a first pass over all files has found.
pub(super) struct Survey<'a> {
    csv: Csv<'a>,
    json: Json<'a>,
    pub targets: Vec<Target>,
    pub renamed: Renamed,
    files: Vec<File<'a>>,
    /// Of each file.
    kept: Vec<KeptFields>,
    has_respelled_fields: bool,
    /// The columns and fields that hold some file's arrays as text.
    arrays: Vec<String>,
}

struct File<'a> {
    source: &'a Source,
    /// Its place among the files of its format.
    number: usize,
    /// Where in the table its columns are, and after them those of `partition`.
    places: Vec<usize>,
    partition: Vec<Option<&'a str>>,
}

/// Files whose columns have their names, but not yet their types.
struct NamedFiles<'a> {
    sources: &'a [Source],
    csv: Csv<'a>,
    json: Json<'a>,
    /// Of the Parquet and Arrow sources, in their order.
    outlines: Vec<arrow::Outline>,
    /// For each source, its place among those of its format, and the number of its header.
    numbers: Vec<(usize, usize)>,
    names: Names,
    columns: Columns,
}

impl<'a> NamedFiles<'a> {
    /// The files join a table that has `columns` so far. Those that are JSON have been surveyed.
    fn new(
        sources: &'a [Source],
        json: Json<'a>,
        rules: &'a Rules,
        columns: Columns,
        context: &Context,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let of = |format| sources.iter().filter(move |it| it.format == format);
        let (mut numbers, mut counts, mut headers) = (Vec::new(), [0; 4], Headers::default());
        let (mut dialects, mut outlines) = (Vec::new(), Vec::new());
        let known = columns.names();
        for source @ Source { input, format, .. } in sources {
            let number = counts[*format as usize];
            counts[*format as usize] += 1;
            let header = match format {
                _ if let Some((_, found)) = source.share.findings::<crate::csv::Findings>() => {
                    dialects.push_mut(found.dialect(rules, notices)?).names.clone()
                }
                _ if let Some((_, (names, outline))) =
                    source.share.findings::<(Vec<String>, arrow::Outline)>() =>
                {
                    outlines.push(outline.clone());
                    names.clone()
                }
                Format::Csv => {
                    let own = source.own_rules(rules);
                    let rules = own.as_ref().unwrap_or(rules);
                    let dialect = Dialect::detect(input, rules, &known, dialects.last(), notices)?;
                    dialects.push_mut(dialect).names.clone()
                }
                Format::Json => json.header(number),
                Format::Parquet | Format::Arrow => {
                    let (names, outline) = match &source.batches {
                        Some(batches) => arrow::Outline::of(batches.columns()),
                        None => parquet::outline(input)?,
                    };
                    outlines.push(outline);
                    names
                }
            };
            context.check_width(header.len())?;
            numbers.push((number, headers.add(header)));
        }
        let names = headers.name(&known, rules.conventions.renamed.as_ref());
        let delimited =
            of(Format::Csv).zip(dialects).zip(names_of(Format::Csv, sources, &numbers, &names));
        let csv =
            Csv::new(delimited.map(|((source, dialect), names)| (source, dialect, names)), rules);
        Ok(NamedFiles { sources, csv, json, outlines, numbers, names, columns })
    }

    /// Settles the table's types, once the delimited files have been surveyed.
    fn into_survey(
        self,
        rules: &Rules,
        context: &Context,
        notices: &mut Vec<String>,
    ) -> Result<Survey<'a>> {
        let NamedFiles { sources, csv, json, outlines, numbers, names, mut columns } = self;
        let mut outlines = outlines.into_iter();
        let json =
            json.settle(names_of(Format::Json, sources, &numbers, &names), context, notices)?;
        let Names { of_header, renamed } = names;
        let (mut files, mut objects, mut blank_lists) = (Vec::new(), Vec::new(), Vec::new());
        for (source, &(number, header)) in sources.iter().zip(&numbers) {
            let (mut nesting, mut own_blank_lists) = (Nesting::default(), Vec::new());
            let types = match source.format {
                Format::Csv => csv.types(number),
                Format::Json => {
                    nesting = json.nesting(number);
                    json.types(number)
                }
                Format::Parquet | Format::Arrow => {
                    let outline = outlines.next().expect("each has an outline");
                    (nesting, own_blank_lists) = (outline.nesting, outline.blank_lists);
                    outline.types
                }
            };
            let found = of_header[header].iter().cloned().zip(types);
            let mut found: Vec<_> =
                found.map(|(name, data_type)| Found { name, data_type }).collect();
            let mut partition = Vec::new();
            for (name, value) in &source.partition {
                if found.iter().all(|it| fold_case(&it.name) != fold_case(name)) {
                    found.push(Found {
                        name: name.clone(),
                        data_type: value.as_deref().map(type_of),
                    });
                    partition.push(value.as_deref());
                }
            }
            let are_texts =
                Vec::from_iter(found.iter().map(|it| it.data_type == Some(DataType::Text)));
            let places = columns.add_file(source, found);
            blank_lists.extend(own_blank_lists.into_iter().map(|at| places[at]));
            objects.push(FileObjects {
                source,
                columns: places.iter().copied().zip(are_texts).collect(),
                nesting,
            });
            files.push(File { source, number, places, partition });
        }
        blank_lists.into_iter().for_each(|place| columns.add_blank_lists(place));
        let kept = columns.add_fields(&objects, rules, notices);
        let targets = columns.targets(rules, notices)?;
        let has_respelled_fields = objects.iter().zip(&kept).any(|(file, kept)| {
            kept.own.iter().zip(&kept.places).any(|(&own, &place)| {
                let Target { field, is_chosen, .. } = &targets[place];
                let is_text = field.data_type == DataType::Text;
                !rules.options.nulls.is_empty()
                    || if is_text { file.nesting.fields[own].has_fractions } else { *is_chosen }
            })
        });
        let arrays = objects.iter().zip(&kept).flat_map(|(file, kept)| file.arrays(kept));
        let arrays = arrays
            .map(|place| &targets[place])
            .filter(|it| it.field.data_type == DataType::Text && !it.is_chosen)
            .map(|it| it.field.name.clone())
            .collect();
        context.check_width(targets.len())?;
        if targets.is_empty() {
            return Err(Error::input(sources[0].input.name(), "the file has no columns"));
        }
        Ok(Survey { csv, json, targets, renamed, files, kept, has_respelled_fields, arrays })
    }
}

/// The table's names for the columns of each source that has `format`.
fn names_of<'n>(
    format: Format,
    sources: &[Source],
    numbers: &[(usize, usize)],
    names: &'n Names,
) -> impl Iterator<Item = &'n [String]> {
    let own = sources.iter().zip(numbers).filter(move |(it, _)| it.format == format);
    own.map(|(_, &(_, header))| &names.of_header[header][..])
}

impl<'a> Survey<'a> {
    /// Reads every value of the text files, and the footers of the Parquet files.
    pub fn new(
        sources: &'a [Source],
        rules: &'a Rules,
        columns: Columns,
        context: &Context,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        context.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
        let mut json = Json::new(rules);
        json.survey(sources.iter().filter(|it| it.format == Format::Json), context)?;
        let mut files = NamedFiles::new(sources, json, rules, columns, context, notices)?;
        files.csv.survey(context, notices)?;
        files.into_survey(rules, context, notices)
    }

    /// Surveys the CSV files, or else the JSON files, of a new table, and writes their rows in the same pass. Also returns
    /// the table's columns, unless the rows have to be [written](Self::write) again.
    pub fn in_single_pass(
        sources: &'a [Source],
        rules: &'a Rules,
        output: &mut Output,
        notices: &mut Vec<String>,
    ) -> Result<(Self, Option<Vec<Field>>)> {
        let (context, mut json) = (output.context, Json::new(rules));
        context.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
        let is_json = sources.iter().all(|it| it.format == Format::Json);
        let guessed = if is_json { json.survey_and_write(sources.iter(), output)? } else { None };
        let mut files =
            NamedFiles::new(sources, json, rules, Columns::default(), context, notices)?;
        let written = if is_json { None } else { files.csv.survey_and_write(output, notices)? };
        let survey = files.into_survey(rules, context, notices)?;
        let written = written.or_else(|| survey.in_order_of(&guessed?));
        Ok((survey, written))
    }

    /// The table's columns with those that were `written` first, unless one of those was guessed wrongly.
    fn in_order_of(&self, written: &[Field]) -> Option<Vec<Field>> {
        let mut rest: HashMap<&str, &Field> =
            self.targets.iter().map(|it| (&*it.field.name, &it.field)).collect();
        let settled = |guess: &Field| {
            rest.remove(&*guess.name)
                .filter(|it| it.data_type.shares_keys_with(guess.data_type))
                .cloned()
        };
        let first: Vec<Field> = written.iter().map(settled).collect::<Option<_>>()?;
        Some(
            first
                .into_iter()
                .chain(self.fields().into_iter().filter(|it| rest.contains_key(&*it.name)))
                .collect(),
        )
    }

    pub fn fields(&self) -> Vec<Field> {
        self.targets.iter().map(|target| target.field.clone()).collect()
    }

    /// What the values of each column have shown, in each format of text that has it.
    pub fn evidence(&self) -> impl Iterator<Item = (&str, &crate::text::Evidence)> {
        let columns = self.csv.columns().chain(self.json.columns());
        columns.map(|(name, evidence, _)| (name, evidence)).chain(self.json.fields())
    }

    /// A file with none of the first `known` columns is of another table, or has no header.
    pub fn check_shared_columns(&self, known: usize) -> Result<()> {
        let is_foreign = |File { places, partition, .. }: &&File| {
            places[..places.len() - partition.len()]
                .iter()
                .min()
                .is_some_and(|&first| first >= known)
        };
        let problem = format!(
            "it has no column of the index; name only the files that belong in it, as in logs/access.log*, \
            or give this one the header that it may lack; {} would add its columns to the index",
            Term::Force
        );
        self.files
            .iter()
            .find(is_foreign)
            .map_or(Ok(()), |it| Err(Error::input(it.source.input.name(), problem)))
    }

    /// The conventions of `rules`, with those that the files have shown.
    pub fn conventions(&self, rules: &Rules) -> Conventions {
        let mut conventions = rules.conventions.clone();
        let names: Vec<&str> = self
            .targets
            .iter()
            .map(|it| &*it.field.name)
            .filter(|it| !nesting::is_field(it))
            .collect();
        conventions.arrays.extend(self.arrays.iter().cloned());
        conventions.has_respelled_fields |= self.has_respelled_fields;
        conventions.renamed = Some(self.renamed.clone())
            .filter(|it| !it.is_empty() || !seemingly_renamed(&names).is_empty());
        self.csv.add_conventions(&mut conventions);
        let is_typed = |it: &&File| matches!(it.source.format, Format::Parquet | Format::Arrow);
        let places = self.files.iter().filter(is_typed).flat_map(|it| &it.places);
        let fields = BTreeSet::from_iter(places).into_iter().map(|&at| &self.targets[at].field);
        let texts = fields.filter(|it| it.data_type == DataType::Text);
        conventions.stated_texts.extend(texts.map(|it| fold_case(&it.name)));
        for (name, evidence, format) in self.csv.columns().chain(self.json.columns()) {
            if evidence.locale_dependent.is_some() && format.data_type.is_moment() {
                conventions.date_orders.entry(fold_case(name)).or_insert(format.order);
            }
        }
        conventions
    }

    /// Passes over so many rows of each file. Returns what each one was found to be.
    pub fn write(&self, skips: &[u64], output: &mut Output) -> Result<Vec<Reading>> {
        output.context.expect_bytes(self.files.iter().map(|it| it.source.input.size()).sum());
        output.start(self.fields())?;
        let write = |((file, kept), &skip): ((&File, &KeptFields), &u64)| {
            let File { source, number, places, partition } = file;
            let path = source.input.name();
            let mut destination =
                Destination { path, targets: &self.targets, places, constants: Vec::new() };
            for (at, value) in (places.len() - partition.len()..).zip(partition) {
                let number = value
                    .and_then(|it| it.parse::<i64>().ok())
                    .filter(|_| destination.data_type(at).is_number());
                let text = number.map(|number| number.to_string()).or(value.map(String::from));
                let cell = text.as_ref().map_or(Cell::Null, |text| Cell::Text(text.as_bytes()));
                destination.constants.push(destination.conform(
                    at,
                    Column::repeated(DataType::Text, cell, 1),
                    None,
                )?);
            }
            let fields = FieldsOut {
                kept: &kept.own,
                destination: Destination {
                    places: &kept.places,
                    constants: Vec::new(),
                    ..destination
                },
            };
            output.origins.begin(source, skip);
            match source.format {
                Format::Csv => self.csv.write(*number, &destination, output)?,
                Format::Json => self.json.write(*number, &destination, &fields, output)?,
                Format::Parquet => parquet::write(source, &destination, &fields, output)?,
                Format::Arrow => arrow::write(source.batches(), &destination, &fields, output)?,
            }
            output.context.end_file(source.input.size());
            Ok(output.origins.end())
        };
        self.files.iter().zip(&self.kept).zip(skips).map(write).collect()
    }
}

/// The type of the value in a folder's name. `month=03` is a number.
fn type_of(value: &str) -> DataType {
    let is_padded = value.len() > 2 && value.starts_with('0');
    match Moment::parse(value.as_bytes()) {
        Some(moment) if value.as_bytes()[4] == b'-' && moment.time.is_none() => DataType::Date,
        _ if value.parse::<i64>().is_ok() && !is_padded && !value.starts_with('+') => {
            DataType::BigInt
        }
        _ => DataType::Text,
    }
}
