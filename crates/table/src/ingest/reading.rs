//! Reads files of any formats as one table: first their columns and types, and then their rows.

use super::csv::Csv;
use super::destination::{Destination, Target};
use super::json::Json;
use super::origins::{Intake, Likeness, Origin, Overlap};
use super::parquet;
use super::rules::{Recipe, Rules};
use super::schema::Found;
use super::sources::{Format, Source};
use super::table_columns::Columns;
use super::writer::Writer;
use crate::data::{Cell, Column, fold_case};
use crate::error::excerpt;
use crate::spelling::Moment;
use crate::{DataType, Error, Field, Index, Repeats, Result};

/// What an index records of a reading.
pub(crate) struct Taken {
    pub fields: Vec<Field>,
    pub recipe: Recipe,
    pub origins: Vec<Origin>,
}

/// Writes the rows of a new index.
pub(super) fn read(
    sources: &[Source],
    recipe: Recipe,
    writer: &mut Writer,
    notices: &mut Vec<String>,
) -> Result<Taken> {
    // Delimited text alone is written while its types are still being checked.
    let is_plain = sources.iter().all(|it| it.format == Format::Csv && it.partition.is_empty())
        && recipe.read.tags.is_empty()
        && recipe.read.types.iter().all(|(_, data_type)| data_type.element().is_none());
    let rules = Rules { recipe, fixed: Default::default() };
    let survey = Survey::new(sources, &rules, Columns::default(), is_plain, writer, notices)?;
    let fields = match survey.csv.written_fields() {
        Some(fields) => fields,
        None => survey.write(&vec![0; sources.len()], writer).map(|_| survey.fields())?,
    };
    Ok(Taken { fields, recipe: survey.recipe(&rules), origins: writer.intake.take() })
}

/// Each column's name, and its type unless it has only NULLs.
pub(super) fn outline(
    sources: &[Source],
    recipe: Recipe,
    writer: &mut Writer,
) -> Result<Vec<(String, Option<DataType>)>> {
    let rules = Rules { recipe, fixed: Default::default() };
    let survey = Survey::new(sources, &rules, Columns::default(), false, writer, &mut Vec::new())?;
    let column =
        |Target { field, is_typed, .. }: Target| (field.name, is_typed.then_some(field.data_type));
    Ok(survey.targets.into_iter().map(column).collect())
}

/// Writes more rows for `index`.
pub(crate) fn read_more(
    sources: &[Source],
    index: &Index,
    recipe: Recipe,
    repeats: Repeats,
    writer: &mut Writer,
    notices: &mut Vec<String>,
) -> Result<Taken> {
    let is_widest = |(_, it): &(&str, DataType)| {
        matches!(it, DataType::Text | DataType::Double | DataType::List(_))
    };
    let fixed = Columns::of_index(index)?
        .typed()
        .filter(is_widest)
        .map(|(name, it)| (fold_case(name), it))
        .collect();
    let (mut rules, known_notices) = (Rules { recipe, fixed }, notices.len());
    // A column that cannot widen as the files need is read again in its own type, which finds the
    // first value that does not fit.
    let survey = loop {
        notices.truncate(known_notices);
        let survey =
            Survey::new(sources, &rules, Columns::of_index(index)?, false, writer, notices)?;
        let mut unfit = Vec::new();
        for (column, (old, new)) in index.fields.iter().zip(survey.fields()).enumerate() {
            unfit.extend(
                (new.data_type.has_bytes() && !old.data_type.has_bytes()
                    || !index.can_widen(column, new.data_type)?)
                .then(|| (fold_case(&old.name), old.data_type)),
            );
        }
        if unfit.is_empty() {
            break survey;
        }
        drop(survey);
        rules.fixed.extend(unfit);
    };
    let fields = survey.fields();
    tell_of_changes(&index.fields, &fields, notices);

    if repeats != Repeats::Force {
        survey.check_shared_columns(index.fields.len())?;
        writer.intake = Intake::comparing(&index.manifest.origins, index.fields.len());
    }
    // To resume, a first reading only finds how many rows to pass over.
    let first_skip = if repeats == Repeats::Resume { u64::MAX } else { 0 };
    let mut skips = Vec::new();
    for (source, (rows, overlap)) in
        sources.iter().zip(survey.write(&vec![first_skip; sources.len()], writer)?)
    {
        skips.push(match overlap {
            None => 0,
            Some(Overlap { earlier, kind: Likeness::Start }) if repeats == Repeats::Resume => {
                earlier.rows
            }
            Some(overlap) => return Err(refusal(source, rows, overlap)),
        });
    }
    if repeats == Repeats::Resume {
        survey.write(&skips, writer)?;
    }
    Ok(Taken { fields, recipe: survey.recipe(&rules), origins: writer.intake.take() })
}

fn tell_of_changes(before: &[Field], after: &[Field], notices: &mut Vec<String>) {
    for (column, Field { name, data_type }) in after.iter().enumerate() {
        notices.push(match before.get(column) {
            None => format!("column {} is new, and NULL in earlier rows", excerpt(name)),
            Some(old) if old.data_type != *data_type => {
                format!("column {} was {}, and is now {data_type}", excerpt(name), old.data_type)
            }
            Some(_) => continue,
        });
    }
}

fn refusal(source: &Source, rows: u64, Overlap { earlier, kind }: Overlap) -> Error {
    let (name, count) = (earlier.path.as_deref().unwrap_or("an earlier input"), earlier.rows);
    Error::input(
        source.input.name(),
        match kind {
            Likeness::Edited => {
                "it has rows that were already taken in, but no longer begins with them all; \
                index it anew, or --force takes all its rows again"
                    .into()
            }
            Likeness::Torn => format!(
                "its row {count} was cut short when it was taken in; index it anew, or --force takes all its rows again"
            ),
            Likeness::Start if rows == count => format!(
                "its rows were already taken in, from {name}; --resume passes over it, and --force takes them again"
            ),
            Likeness::Start => format!(
                "its first {count} rows were already taken in, from {name}; --resume takes only the new ones, and --force all"
            ),
        },
    )
}

/// What a first reading of all files has found.
struct Survey<'a> {
    csv: Csv<'a>,
    json: Json<'a>,
    targets: Vec<Target>,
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
    fn new(
        sources: &'a [Source],
        rules: &'a Rules,
        mut columns: Columns,
        writes: bool,
        writer: &mut Writer,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let of = |format| sources.iter().filter(move |it| it.format == format);
        writer.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
        let csv = Csv::survey(of(Format::Csv), rules, writes, writer, notices)?;
        let json = Json::survey(of(Format::Json).map(|it| &it.input), rules, writer, notices)?;
        let (mut files, mut counts) = (Vec::new(), [0; 3]);
        for source in sources {
            let number = counts[source.format as usize];
            counts[source.format as usize] += 1;
            let mut found = match source.format {
                Format::Csv => csv.outline(number),
                Format::Json => json.outline(number),
                Format::Parquet => parquet::outline(&source.input)?,
            };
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
        if targets.is_empty() {
            return Err(Error::input(sources[0].input.name(), "the file has no columns"));
        }
        Ok(Survey { csv, json, targets, files })
    }

    fn fields(&self) -> Vec<Field> {
        self.targets.iter().map(|target| target.field.clone()).collect()
    }

    /// A file with none of the first `known` columns is of another table, or has no header.
    fn check_shared_columns(&self, known: usize) -> Result<()> {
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
    fn recipe(&self, rules: &Rules) -> Recipe {
        let mut recipe = rules.recipe.clone();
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
    fn write(&self, skips: &[u64], writer: &mut Writer) -> Result<Vec<(u64, Option<Overlap>)>> {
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
