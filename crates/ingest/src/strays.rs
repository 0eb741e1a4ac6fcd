//! Values of another kind than their column's, such as "timeout" among numbers. They are looked for
//! only once an append has failed, so that no other append reads its files more often.

use bitsift_io::Term;
use bitsift_value::spelling::{DecimalMark, Moment, Number, is_null_marker, parse_boolean};
use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case, nesting};

use crate::rules::Rules;
use crate::sink::Output;
use crate::sources::Format;
use crate::spellings::Spellings;
use crate::survey::Survey;
use crate::table_columns::Columns;
use crate::{Context, ExistingTable, ReadOptions, Sink, Source, SparseBatch};

const RESPELLED: &str = "its stored values may not print as they were written, as with 1.5 beside 1.25, 1,200 or NA; index the files anew";

/// The first of a column in a file.
struct Stray<'a> {
    source: &'a Source,
    field: &'a Field,
    text: String,
}

/// Whether the file itself says that a value is text. In delimited text, a stray is more often a
/// broken row, and text would answer `max` and `>` differently for good.
fn states_kinds(source: &Source) -> bool {
    matches!(source.format, Format::Json | Format::Parquet | Format::Arrow)
}

/// The types that the user has given `field`, now and earlier.
fn chosen<'a>(options: &'a ReadOptions, field: &Field) -> impl Iterator<Item = DataType> + 'a {
    let name = fold_case(&nesting::dotted(&field.name));
    options.types.iter().filter(move |it| fold_case(&it.0) == name).map(|it| it.1)
}

/// The columns of `table` that the user now asks to have as text.
pub(super) fn asked_as_text<'a>(
    options: &ReadOptions,
    table: &'a dyn ExistingTable,
    spellings: &Spellings,
) -> Result<Vec<&'a Field>> {
    let is_asked = |field: &&Field| {
        let is_text = chosen(options, field).map(|it| it == DataType::Text).reduce(|a, b| a && b);
        is_text == Some(true) && !field.data_type.has_bytes() && !nesting::is_retired(&field.name)
    };
    let asked: Vec<&Field> = table.fields().iter().filter(is_asked).collect();
    match asked.iter().find(|it| !spellings.is_as_written(it)) {
        None => Ok(asked),
        Some(Field { name, data_type }) => Err(Error::Option(format!(
            "column {} is {data_type} in the index, and cannot become text, since {RESPELLED}",
            excerpt(name)
        ))),
    }
}

/// The columns that must become text, each with a notice of why, after reading `sources` has
/// ended in `error`. If that would be no cure, the error stands, with what more is known of it.
pub(super) fn changed_to_text<'a>(
    error: Error,
    sources: &'a [Source],
    options: &ReadOptions,
    table: &'a dyn ExistingTable,
    spellings: &Spellings,
    context: &Context,
) -> Result<Vec<(&'a Field, String)>> {
    let Error::Input { path, line, problem } = &error else { return Err(error) };
    let extended = |more: String| Error::Input {
        path: path.clone(),
        line: *line,
        problem: format!("{problem}. {more}").into(),
    };
    let mut changed = Vec::<(&Field, String)>::new();
    for source in sources.iter().filter(|it| states_kinds(it) || it.input.name() == &**path) {
        let strays = match find(source, options, table, context) {
            Ok(strays) => strays,
            Err(Error::Input { .. }) => return Err(error),
            Err(other) => return Err(other),
        };
        for Stray { source, field, text } in strays {
            let (name, own) = (excerpt(&field.name), field.data_type);
            if changed.iter().any(|it| it.0.name == field.name) {
                continue;
            } else if !spellings.is_as_written(field) {
                return Err(extended(format!(
                    "Column {name} cannot become text, since {RESPELLED}"
                )));
            } else if !states_kinds(source) {
                return Err(extended(format!(
                    "To keep it, {} widens the column",
                    Term::AsText(&name)
                )));
            }
            let path = source.input.name().display();
            let notice = format!(
                "column {name} was {own}, and is now text, because {path} has \"{text}\"; \
                 it compares and sorts as text, and TRY_CAST gives the earlier values"
            );
            changed.push((field, notice));
        }
    }
    if changed.is_empty() { Err(error) } else { Ok(changed) }
}

/// Reads `source` with the table's columns as text, but for those whose types were chosen.
fn find<'a>(
    source: &'a Source,
    options: &ReadOptions,
    table: &'a dyn ExistingTable,
    context: &Context,
) -> Result<Vec<Stray<'a>>> {
    let (fields, mut options) = (table.fields(), options.clone());
    // The others may be those of another file.
    let is_stored = |name: &str| {
        fields.iter().any(|it| fold_case(&nesting::dotted(&it.name)) == fold_case(name))
    };
    options.types.retain(|it| is_stored(&it.0));
    options.tags.retain(|it| is_stored(&it.0));
    let is_open = |it: &Field| !it.data_type.has_bytes() && chosen(&options, it).next().is_none();
    let open: Vec<Option<&Field>> = fields.iter().map(|it| is_open(it).then_some(it)).collect();
    let fixed = open.iter().flatten().map(|it| (fold_case(&it.name), DataType::Text)).collect();
    let rules = Rules::new(options, table.conventions().clone(), fixed);
    let (sources, columns) = (std::slice::from_ref(source), Columns::of_table(table)?);
    let mut finder = Finder { source, open, strays: Vec::new() };
    Survey::new(sources, &rules, columns, context, &mut Vec::new())?
        .write(&[0], &mut Output::new(context, &mut finder))?;
    Ok(finder.strays)
}

struct Finder<'a> {
    source: &'a Source,
    /// The columns that are still looked at.
    open: Vec<Option<&'a Field>>,
    strays: Vec<Stray<'a>>,
}

impl Sink for Finder<'_> {
    fn start(&mut self, _: &[Field]) -> Result<()> {
        Ok(())
    }

    fn push(&mut self, batch: SparseBatch) -> Result<()> {
        let source = self.source;
        for (place, piece) in &batch.pieces {
            let Some(&Some(field)) = self.open.get(*place) else { continue };
            let is_stray = |text: &[u8]| {
                // JSON has a NULL of its own.
                let is_null =
                    text.is_empty() || source.format != Format::Json && is_null_marker(text);
                !is_null && !is_of_kind(text, field.data_type)
            };
            if let Some(cell) = piece.values.cells().find(|it| is_stray(it.bytes().trim_ascii())) {
                self.strays.push(Stray { source, field, text: excerpt(cell.text()) });
                self.open[*place] = None;
            }
        }
        Ok(())
    }
}

/// Whether `text` is a number, a moment or a truth, as the values of `data_type` are.
fn is_of_kind(text: &[u8], data_type: DataType) -> bool {
    let is_number = |mark| Number::parse(text, mark).is_some_and(|it| !it.is_code);
    match data_type {
        DataType::Boolean => parse_boolean(text, false).is_some(),
        _ if data_type.is_number() => {
            is_number(DecimalMark::Point) || is_number(DecimalMark::Comma)
        }
        _ => Moment::parse(text).is_some(),
    }
}
