//! Reads files of any formats as one table: first their columns and types, and then their rows.

use super::csv::Csv;
use super::destination::{Destination, Target};
use super::json::Json;
use super::schema::{Found, Schema, by_column};
use super::sources::{Format, Source};
use super::writer::Writer;
use super::{ReadOptions, parquet};
use crate::data::{Cell, Column, fold_case};
use crate::error::excerpt;
use crate::spelling::Moment;
use crate::{DataType, Error, Field, Result};

/// Writes the rows of `sources`, and returns their columns.
pub(super) fn read(
    sources: &[Source],
    options: &ReadOptions,
    writer: &mut Writer,
    notices: &mut Vec<String>,
) -> Result<Vec<Field>> {
    let inputs = |format| sources.iter().filter(move |it| it.format == format).map(|it| &it.input);
    // Delimited text alone is written while its types are still being checked.
    let is_plain = sources.iter().all(|it| it.format == Format::Csv && it.partition.is_empty())
        && options.tags.is_empty()
        && options.types.iter().all(|(_, data_type)| data_type.element().is_none());
    writer.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
    let csv = Csv::survey(inputs(Format::Csv), options, is_plain, writer, notices)?;
    if let Some(fields) = csv.written_fields() {
        return Ok(fields);
    }
    let json = Json::survey(inputs(Format::Json), options, writer, notices)?;

    let (mut columns, mut files, mut counts) = (Columns::default(), Vec::new(), [0; 3]);
    for source in sources {
        let number = counts[source.format as usize];
        counts[source.format as usize] += 1;
        let mut found = match source.format {
            Format::Csv => csv.outline(number),
            Format::Json => json.outline(number),
            Format::Parquet => parquet::outline(&source.input)?,
        };
        let is_new = |(name, _): &&(String, _)| {
            found.iter().all(|it| fold_case(&it.name) != fold_case(name))
        };
        let partition: Vec<_> = source.partition.iter().filter(is_new).collect();
        found.extend(partition.iter().map(|(name, value)| Found {
            name: name.clone(),
            data_type: value.as_deref().map(type_of),
        }));
        files.push((source, number, columns.add_file(source, found), partition));
    }
    let targets = columns.targets(options, notices)?;
    let fields: Vec<Field> = targets.iter().map(|target| target.field.clone()).collect();
    if fields.is_empty() {
        return Err(Error::input(sources[0].input.name(), "the file has no columns"));
    }

    writer.expect_bytes(sources.iter().map(|it| it.input.size()).sum());
    writer.start(&fields)?;
    for (source, number, places, partition) in files {
        let mut destination = Destination {
            path: source.input.name(),
            targets: &targets,
            places,
            constants: Vec::new(),
        };
        for (at, (_, value)) in (destination.places.len() - partition.len()..).zip(partition) {
            let cell = value.as_ref().map_or(Cell::Null, |value| Cell::Text(value.as_bytes()));
            destination.constants.push(destination.conform(
                at,
                Column::repeated(DataType::Text, cell, 1),
                None,
            )?);
        }
        match source.format {
            Format::Csv => csv.write(number, &destination, writer)?,
            Format::Json => json.write(number, &destination, writer)?,
            Format::Parquet => parquet::write(&source.input, &destination, writer)?,
        }
        writer.end_file(source.input.size());
    }
    Ok(fields)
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

/// The columns of all files so far.
#[derive(Default)]
struct Columns {
    schema: Schema,
    /// For each, the type that holds all its values, and why that is text if its files disagree.
    types: Vec<(Option<DataType>, Option<String>)>,
}

impl Columns {
    /// Returns where in the table each of a file's columns is.
    fn add_file(&mut self, source: &Source, found: Vec<Found>) -> Vec<usize> {
        let places =
            self.schema.add_file(&found.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
        self.types.resize(self.schema.fields.len(), (None, None));
        for (&place, Found { name, data_type: own }) in places.iter().zip(found) {
            let (known, remark) = &mut self.types[place];
            let Some((earlier, own)) = known.zip(own) else {
                *known = known.or(own);
                continue;
            };
            let of_texts =
                DataType::Text.list().filter(|_| earlier.element().and(own.element()).is_some());
            let fallback = of_texts.unwrap_or(DataType::Text);
            *known = earlier.widened(own).or_else(|| {
                let (name, path) = (excerpt(&name), source.input.name().display());
                remark.get_or_insert(format!(
                    "column {name} is {fallback}, because it is {own} in {path} and {earlier} before; --type changes that"
                ));
                Some(fallback)
            });
        }
        places
    }

    fn targets(self, options: &ReadOptions, notices: &mut Vec<String>) -> Result<Vec<Target>> {
        let fields = self.schema.fields;
        let settings = by_column(&fields, "--type", &options.types)?.into_iter().zip(by_column(
            &fields,
            "--tags",
            &options.tags,
        )?);
        let target = |((field, (found, remark)), (forced, tags)): (
            (Field, (Option<DataType>, _)),
            (Option<DataType>, Option<_>),
        )| {
            notices.extend(Option::filter(remark, |_| forced.is_none() && tags.is_none()));
            let own = forced
                .or(found.filter(|it| tags.is_none() || it.element().is_some()))
                .unwrap_or(DataType::Text);
            let data_type = own.list().filter(|_| tags.is_some()).unwrap_or(own);
            Target {
                field: Field { data_type, ..field },
                is_forced: forced.is_some(),
                separator: tags.flatten(),
            }
        };
        Ok(fields.into_iter().zip(self.types).zip(settings).map(target).collect())
    }
}
