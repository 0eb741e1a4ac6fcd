//! Reads files of any formats as one table: first their columns and types, and then their rows.

use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case};

use super::destination::Target;
use super::origins::{Intake, Likeness, Origin, Overlap};
use super::rules::{Recipe, Rules};
use super::sources::{Format, Source, while_unchanged};
use super::survey::Survey;
use super::table_columns::Columns;
use super::writer::Writer;
use crate::{Index, Repeats};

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
    let rules = Rules::new(recipe, Default::default());
    while_unchanged(sources, || {
        let survey = Survey::new(sources, &rules, Columns::default(), is_plain, writer, notices)?;
        let fields = match survey.csv.written_fields() {
            Some(fields) => fields,
            None => survey.write(&vec![0; sources.len()], writer).map(|_| survey.fields())?,
        };
        Ok(Taken { fields, recipe: survey.recipe(&rules), origins: writer.intake.take() })
    })
}

/// Each column's name as the files write it, and its type unless it has only NULLs.
pub(super) fn outline(
    sources: &[Source],
    recipe: Recipe,
    writer: &mut Writer,
) -> Result<Vec<(String, Option<DataType>)>> {
    let rules = Rules::new(recipe, Default::default());
    let Survey { targets, mut renamed, .. } = while_unchanged(sources, || {
        Survey::new(sources, &rules, Columns::default(), false, writer, &mut Vec::new())
    })?;
    let column = |Target { field, is_typed, .. }: Target| {
        (renamed.remove(&field.name).unwrap_or(field.name), is_typed.then_some(field.data_type))
    };
    Ok(targets.into_iter().map(column).collect())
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
    while_unchanged(sources, || {
        let is_widest = |(_, it): &(&str, DataType)| {
            matches!(it, DataType::Text | DataType::Double | DataType::List(_))
        };
        let fixed = Columns::of_index(index)?
            .typed()
            .filter(is_widest)
            .map(|(name, it)| (fold_case(name), it))
            .collect();
        let (mut rules, known_notices) = (Rules::new(recipe, fixed), notices.len());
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
    })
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
