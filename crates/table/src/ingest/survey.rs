//! A first reading of files of any formats, which finds the table's columns and types.

use bitsift_value::spelling::Moment;
use bitsift_value::{Cell, Column, DataType, Error, Field, Result, fold_case};

use super::csv::{Csv, Dialect};
use super::destination::{Destination, Target};
use super::json::Json;
use super::naming::{Headers, Names, Renamed, seemingly_renamed};
use super::origins::Overlap;
use super::parquet;
use super::rules::{Recipe, Rules};
use super::schema::Found;
use super::sources::{Format, Source};
use super::table_columns::Columns;
use super::writer::Writer;

/// What a first reading of all files has found.
pub(super) struct Survey<'a> {
    pub csv: Csv<'a>,
    json: Json<'a>,
    pub targets: Vec<Target>,
    pub renamed: Renamed,
    files: Vec<File<'a>>,
}

struct File<'a> {
    source: &'a Source,
    /// Its place among the files of its format.
    number: usize,
    /// Where in the table its columns are, and after them those of `partition`.
    places: Vec<usize>,
    partition: Vec<Option<&'a str>>,
}

impl<'a> Survey<'a> {
    pub fn new(
        sources: &'a [Source],
        rules: &'a Rules,
        mut columns: Columns,
        writes: bool,
        writer: &mut Writer,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let of = |format| sources.iter().filter(move |it| it.format == format);
        writer.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
        let json = Json::survey(of(Format::Json).map(|it| &it.input), rules, writer)?;

        // For each source, its place among those of its format, and the number of its header.
        let (mut numbers, mut counts, mut headers) = (Vec::new(), [0; 3], Headers::default());
        let (mut dialects, mut parquet_types) = (Vec::new(), Vec::<Vec<_>>::new());
        for Source { input, format, .. } in sources {
            let number = counts[*format as usize];
            counts[*format as usize] += 1;
            let header = match format {
                Format::Csv => dialects
                    .push_mut(Dialect::detect(input, rules.options(), notices)?)
                    .names
                    .clone(),
                Format::Json => json.header(number),
                Format::Parquet => {
                    let found = parquet::outline(input)?;
                    parquet_types.push(found.iter().map(|it| it.data_type).collect());
                    found.into_iter().map(|it| it.name).collect()
                }
            };
            writer.check_width(header.len())?;
            numbers.push((number, headers.add(header)));
        }
        let Names { of_header, renamed } =
            headers.name(&columns.names(), rules.recipe.renamed.as_ref());
        let names_of = |format| {
            let own = sources.iter().zip(&numbers).filter(move |(it, _)| it.format == format);
            own.map(|(_, &(_, header))| &of_header[header][..])
        };

        let delimited = of(Format::Csv).zip(dialects).zip(names_of(Format::Csv));
        let delimited = delimited.map(|((source, dialect), names)| (source, dialect, names));
        let csv = Csv::survey(delimited, rules, writes, writer, notices)?;
        let json = json.settle(names_of(Format::Json), writer, notices)?;
        let mut files = Vec::new();
        for (source, &(number, header)) in sources.iter().zip(&numbers) {
            let types = match source.format {
                Format::Csv => csv.types(number),
                Format::Json => json.types(number),
                Format::Parquet => std::mem::take(&mut parquet_types[number]),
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
            files.push(File { source, number, places: columns.add_file(source, found), partition });
        }
        let targets = columns.targets(rules, notices)?;
        writer.check_width(targets.len())?;
        if targets.is_empty() {
            return Err(Error::input(sources[0].input.name(), "the file has no columns"));
        }
        Ok(Survey { csv, json, targets, renamed, files })
    }

    pub fn fields(&self) -> Vec<Field> {
        self.targets.iter().map(|target| target.field.clone()).collect()
    }

    /// A file with none of the first `known` columns is of another table, or has no header.
    pub fn check_shared_columns(&self, known: usize) -> Result<()> {
        let is_foreign = |File { places, partition, .. }: &&File| {
            places[..places.len() - partition.len()]
                .iter()
                .min()
                .is_some_and(|&first| first >= known)
        };
        let problem = "it has no column of the index; give it the header that it may lack, or --force adds its columns";
        self.files
            .iter()
            .find(is_foreign)
            .map_or(Ok(()), |it| Err(Error::input(it.source.input.name(), problem)))
    }

    /// The rules, with what the files have shown of their conventions.
    pub fn recipe(&self, rules: &Rules) -> Recipe {
        let mut recipe = rules.recipe.clone();
        let names: Vec<&str> = self.targets.iter().map(|it| &*it.field.name).collect();
        recipe.renamed = Some(self.renamed.clone())
            .filter(|it| !it.is_empty() || !seemingly_renamed(&names).is_empty());
        recipe.delimiter = recipe.delimiter.or(self.csv.delimiter());
        for (name, evidence, reading) in self.csv.columns().chain(self.json.columns()) {
            if evidence.telling.is_some() && reading.data_type.is_moment() {
                recipe.date_orders.entry(fold_case(name)).or_insert(reading.order);
            }
        }
        for (name, evidence, reading) in self.csv.columns() {
            if evidence.telling.is_some() && reading.data_type.is_number() {
                recipe.decimals.entry(fold_case(name)).or_insert(reading.mark);
            }
        }
        recipe
    }

    /// Passes over so many rows of each file. Returns each one's rows, and what it repeats.
    pub fn write(&self, skips: &[u64], writer: &mut Writer) -> Result<Vec<(u64, Option<Overlap>)>> {
        writer.expect_bytes(self.files.iter().map(|it| it.source.input.size()).sum());
        writer.start(&self.fields())?;
        let write = |(File { source, number, places, partition }, &skip): (&File, &u64)| {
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
            writer.intake.begin(source, skip);
            match source.format {
                Format::Csv => self.csv.write(*number, &destination, writer)?,
                Format::Json => self.json.write(*number, &destination, writer)?,
                Format::Parquet => parquet::write(&source.input, &destination, writer)?,
            }
            writer.end_file(source.input.size());
            Ok(writer.intake.end())
        };
        self.files.iter().zip(skips).map(write).collect()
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
