//! Reads files of any formats as one table: first their columns and types, and then their rows.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bitsift_io::Term;
use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case, nesting};

use super::keys::KeyCheck;
use super::origins::{FEW_ROWS, Origin, OriginTracker, Overlap, OverlapKind};
use super::repeats::Comparison;
use super::rotation::oldest_first;
use super::rules::{Conventions, Rules};
use super::sink::Output;
use super::sources::{Format, Source, while_unchanged};
use super::spellings::Spellings;
use super::strays::{asked_as_text, changed_to_text};
use super::survey::Survey;
use super::table_columns::Columns;
use super::unfinished::leave_unfinished_lines;
use super::unpack::unpack;
use crate::{Context, ReadOptions, Sink};

/// What is known of a table once its sink has all rows.
pub struct Loaded {
    /// Its columns. Their keys are those of the types that the sink was last started with.
    pub fields: Vec<Field>,
    /// How its files write values and names.
    pub conventions: Conventions,
    /// The files that were read.
    pub origins: Vec<Origin>,
}

/// A table that more files are added to.
pub trait ExistingTable {
    /// Its columns.
    fn fields(&self) -> &[Field];

    /// How its files wrote values and names.
    fn conventions(&self) -> &Conventions;

    /// The files that it has taken in.
    fn origins(&self) -> &[Origin];

    /// The columns by which the new rows replace stored ones; none if they are only added.
    fn key(&self) -> &[usize];

    /// Whether a `column` of text has only NULLs and markers such as `NA`.
    fn is_untyped(&self, column: usize) -> Result<bool>;

    /// Whether every value of `column` can be read, unchanged, as `wider`.
    fn can_widen(&self, column: usize, wider: DataType) -> Result<bool>;
}

/// What an append does with a file that begins with all the rows of an earlier one, or is itself
/// the beginning of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeats {
    /// Fails, and changes nothing.
    #[default]
    Refuse,
    /// Takes only the rows after those.
    Resume,
    /// Takes all its rows.
    Force,
}

/// Gives `sink` the rows of a new table. `notices` gets what the user should know.
pub fn load(
    sources: &[Source],
    options: ReadOptions,
    context: &Context,
    sink: &mut dyn Sink,
    notices: &mut Vec<String>,
) -> Result<Loaded> {
    let sources = &*unpack(sources, &options, context, notices)?;
    let are_all = |format| sources.iter().all(|it| it.format == format && it.partition.is_empty());
    let is_plain = (are_all(Format::Csv) || are_all(Format::Json))
        && options.tags.is_empty()
        && options.types.iter().all(|(_, data_type)| data_type.element().is_none());
    let rules = Rules::new(options, Conventions::default(), Default::default());
    let mut output = Output::new(context, sink);
    while_unchanged(sources, || {
        let (survey, written) = match is_plain {
            true => Survey::in_single_pass(sources, &rules, &mut output, notices)?,
            false => (Survey::new(sources, &rules, Columns::default(), context, notices)?, None),
        };
        let fields = match written {
            Some(fields) => fields,
            None => survey.write(&vec![0; sources.len()], &mut output).map(|_| survey.fields())?,
        };
        notices.append(&mut output.notices);
        let spellings = Some(Spellings::default().with_files(&survey, None)?);
        let conventions = Conventions { spellings, ..survey.conventions(&rules) };
        Ok(Loaded { fields, conventions, origins: output.origins.take() })
    })
}

/// Gives `sink` more rows for `table`, whose columns may grow in number and widen.
pub fn load_more(
    sources: &[Source],
    options: ReadOptions,
    table: &dyn ExistingTable,
    repeats: Repeats,
    context: &Context,
    sink: &mut dyn Sink,
    notices: &mut Vec<String>,
) -> Result<Loaded> {
    let mut sources = sources.to_vec();
    // A footer is counted from the last line.
    if repeats == Repeats::Resume && options.skip_footer.is_none() {
        leave_unfinished_lines(&mut sources, table.origins(), notices)?;
    }
    let mut sources = unpack(&sources, &options, context, notices)?;
    // The last row with a key wins, and a rotated log's rows are older than the live one's.
    if !table.key().is_empty() {
        sources = oldest_first(&sources).into();
    }
    let sources = &*sources;
    let (spellings, known_notices) = (Spellings::of(table), notices.len());
    let as_text = asked_as_text(&options, table, &spellings)?;
    let mut more = MoreRows { sources, options: &options, table, repeats, context, as_text };
    while_unchanged(sources, || {
        let (loaded, reasons) = match more.load(sink, notices) {
            Err(Failure::Reading(error)) => {
                let changed =
                    changed_to_text(error, sources, &options, table, &spellings, context)?;
                more.as_text.extend(changed.iter().map(|it| it.0));
                notices.truncate(known_notices);
                (more.load(sink, notices), changed)
            }
            loaded => (loaded, Vec::new()),
        };
        let loaded = loaded.map_err(|(Failure::Reading(it) | Failure::Refused(it))| it)?;
        tell_of_changes(table.fields(), &loaded.fields, reasons, notices);
        Ok(loaded)
    })
}

/// The files of an append, and how they are to be read.
struct MoreRows<'a> {
    sources: &'a [Source],
    options: &'a ReadOptions,
    table: &'a dyn ExistingTable,
    repeats: Repeats,
    context: &'a Context<'a>,
    /// The columns of the table that become text.
    as_text: Vec<&'a Field>,
}

enum Failure {
    /// A value that does not fit its column may be the cause.
    Reading(Error),
    /// The files were read, and their rows are not wanted.
    Refused(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Reading(error)
    }
}

impl MoreRows<'_> {
    fn load(
        &self,
        sink: &mut dyn Sink,
        notices: &mut Vec<String>,
    ) -> std::result::Result<Loaded, Failure> {
        let MoreRows { sources, table, context, .. } = *self;
        let is_widest = |(_, it): &(&str, DataType)| {
            matches!(it, DataType::Text | DataType::Double | DataType::List(_))
        };
        let mut fixed: HashMap<_, _> = Columns::of_table(table)?
            .typed()
            .filter(is_widest)
            .map(|(name, it)| (fold_case(name), it))
            .collect();
        let mut spellings = Spellings::of(table);
        for Field { name, data_type } in &self.as_text {
            fixed.insert(fold_case(name), DataType::Text);
            spellings.former_types.insert(fold_case(name), *data_type);
        }
        let (mut rules, known_notices) =
            (Rules::new(self.options.clone(), table.conventions().clone(), fixed), notices.len());
        let numbers = table.fields().iter().filter(|it| it.data_type.is_number());
        rules.stored_numbers = numbers.map(|it| fold_case(&it.name)).collect();
        // A column that cannot widen as the files need is read again in its own type, which finds the
        // first value that does not fit.
        let survey = loop {
            notices.truncate(known_notices);
            let survey = Survey::new(sources, &rules, Columns::of_table(table)?, context, notices)?;
            let mut unfit = Vec::new();
            for (column, (old, new)) in table.fields().iter().zip(survey.fields()).enumerate() {
                let fits = self.as_text.iter().any(|it| it.name == old.name)
                    // Only JSON and Parquet fill a field, and they state each value's kind.
                    || nesting::is_field(&old.name)
                        && new.data_type == DataType::Text
                        && spellings.is_as_written(old)
                    || (old.data_type.has_bytes() || !new.data_type.has_bytes())
                        && table.can_widen(column, new.data_type)?;
                unfit.extend((!fits).then(|| (fold_case(&old.name), old.data_type)));
            }
            if unfit.is_empty() {
                break survey;
            }
            drop(survey);
            rules.fixed.extend(unfit);
        };
        let fields = survey.fields();

        let mut checked = KeyCheck::new(sink, table.key());
        let output = &mut Output::new(context, &mut checked);
        let former = |it: &Field| spellings.former_types.get(&fold_case(&it.name)).copied();
        output.former_types =
            fields.iter().map(|it| former(it).filter(|_| it.data_type == DataType::Text)).collect();
        let taken = write_new_rows(&survey, sources, table, self.repeats, output)?;
        notices.append(&mut output.notices);
        let origins = output.origins.take();
        checked.finish(&fields, sources.iter().zip(taken), notices).map_err(Failure::Refused)?;
        let spellings = Some(spellings.with_files(&survey, Some(table))?);
        let conventions = Conventions { spellings, ..survey.conventions(&rules) };
        Ok(Loaded { fields, conventions, origins })
    }
}

/// Writes the rows that `repeats` lets through, and returns which those are in each file.
fn write_new_rows(
    survey: &Survey,
    sources: &[Source],
    table: &dyn ExistingTable,
    repeats: Repeats,
    output: &mut Output,
) -> std::result::Result<Vec<Range<u64>>, Failure> {
    // Rows that replace their like are never doubled, and a file may well set earlier values again.
    let has_key = !table.key().is_empty();
    let repeats = if has_key && repeats == Repeats::Refuse { Repeats::Force } else { repeats };
    let (none, all) = (vec![0; sources.len()], vec![u64::MAX; sources.len()]);
    if repeats == Repeats::Force {
        return Ok(survey.write(&none, output)?.iter().map(|it| 0..it.origin.rows).collect());
    }
    survey.check_shared_columns(table.fields().len()).map_err(Failure::Refused)?;
    output.origins = OriginTracker::comparing(table.origins(), table.fields().len());
    let resumes = repeats == Repeats::Resume;
    let shortest_prefix = if resumes { 1 } else { FEW_ROWS + 1 };
    let compare = |skips: &[u64], output: &mut Output| -> Result<Vec<_>> {
        let readings = survey.write(skips, output)?;
        let overlaps = Comparison::new(table.origins(), &readings, has_key, shortest_prefix)
            .overlaps(&output.origins.probes);
        Ok(readings.iter().map(|it| it.origin.content()).zip(overlaps).collect())
    };
    // To resume, a first pass only finds how many rows to pass over.
    let mut found = compare(if resumes { &all } else { &none }, output)?;
    // Where the marks leave a doubt, one more pass looks for the shorter files in the longer ones.
    let is_unsure = |it: &Overlap| it.kind == OverlapKind::Unsure;
    let unsure = found.iter().filter(|it| it.1.as_ref().is_some_and(is_unsure));
    let probes: HashSet<_> = unsure.map(|it| it.0).collect();
    let is_written = !resumes && probes.is_empty();
    if !probes.is_empty() {
        output.origins.probes = probes;
        found = compare(&all, output)?;
    }
    let mut taken = Vec::new();
    for (source, ((rows, _), overlap)) in sources.iter().zip(found) {
        let skip = match overlap {
            None => 0,
            Some(Overlap { earlier, kind: OverlapKind::Start | OverlapKind::Prefix })
                if resumes =>
            {
                earlier.rows.min(rows)
            }
            Some(overlap) => return Err(Failure::Refused(refusal(source, rows, overlap))),
        };
        taken.push(skip..rows);
    }
    if !is_written {
        survey.write(&Vec::from_iter(taken.iter().map(|rows| rows.start)), output)?;
    }
    Ok(taken)
}

/// `reasons` are the notices of the columns that have changed kind.
fn tell_of_changes(
    before: &[Field],
    after: &[Field],
    reasons: Vec<(&Field, String)>,
    notices: &mut Vec<String>,
) {
    for (column, Field { name, data_type }) in after.iter().enumerate() {
        notices.push(match before.get(column) {
            None if nesting::is_retired(name) => continue,
            None => format!("column {} is new, and NULL in earlier rows", excerpt(name)),
            Some(_) if let Some(reason) = reasons.iter().find(|it| it.0.name == *name) => {
                reason.1.clone()
            }
            Some(old) if old.data_type != *data_type => {
                format!("column {} was {}, and is now {data_type}", excerpt(name), old.data_type)
            }
            Some(_) => continue,
        });
    }
}

fn refusal(source: &Source, rows: u64, Overlap { earlier, kind }: Overlap) -> Error {
    let (name, count) = (earlier.path.as_deref().unwrap_or("an earlier input"), earlier.rows);
    let (force, resume) = (Term::Force, Term::Resume);
    Error::input(
        source.input.name(),
        match kind {
            OverlapKind::Edited => format!(
                "it has rows that were already taken in, but no longer begins with them all; \
                index it anew, or {force} takes all its rows again"
            ),
            OverlapKind::Torn => format!(
                "its row {count} was cut short when it was taken in; index it anew, or {force} takes all its rows again"
            ),
            OverlapKind::Unsure => format!(
                "it begins as {name} did, which had {count} rows when it was taken in, so its {rows} may all be there; \
                leave it out, or name that file too so that they are compared, or {force} takes all its rows"
            ),
            OverlapKind::Start | OverlapKind::Prefix if rows <= count => format!(
                "its rows were already taken in, from {name}; {resume} passes over it, and {force} takes them again"
            ),
            OverlapKind::Start | OverlapKind::Prefix => format!(
                "its first {count} rows were already taken in, from {name}; {resume} takes only the new ones, and {force} all"
            ),
        },
    )
}
